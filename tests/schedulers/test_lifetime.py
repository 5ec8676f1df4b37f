"""Cancellation, closing and repeatability, on trio and on asyncio."""

import functools
import inspect
import random
import traceback

import anyio
import pytest

from asyncgen import AsyncgenError, Context, Instruction, Lock, label, op, reg
from observers import FlowObserver
from schedulers import Random, RoundRobin, Sequential
from tests.support import code, named

NOP = op.s_nop(0)


def on_both_loops(test):
    @pytest.mark.parametrize("backend", ["trio", "asyncio"])
    def run(backend):
        anyio.run(test, backend=backend)

    run.__name__ = test.__name__
    return run


async def logged(log, name, *items):
    try:
        for item in items:
            yield item
        await anyio.sleep_forever()
    finally:
        await anyio.lowlevel.checkpoint()
        log.append(name)


@on_both_loops
async def test_cancellation_closes_every_producer_innermost_first():
    ctx, log = Context("gfx90a"), []

    async def cancels():
        yield NOP
        scope.cancel()
        await anyio.sleep_forever()

    unstarted = logged(log, "unstarted")
    inner = RoundRobin(
        ctx, logged(log, "helper's caller", logged(log, "helper", NOP, NOP)), cancels()
    )
    with anyio.CancelScope() as scope:
        await ctx.schedule(Sequential(ctx, logged(log, "outer", inner), unstarted))
    assert scope.cancelled_caught
    assert log == ["helper", "helper's caller", "outer"]
    assert unstarted.ag_frame is None
    with pytest.raises(AsyncgenError, match="this context failed"):
        ctx.output()


@pytest.mark.parametrize("backend", ["trio", "asyncio"])
def test_padding_a_long_loop_can_be_cancelled(backend, monkeypatch):
    monkeypatch.setattr("schedulers.pacing._SECONDS_BEFORE_FIRST_TURN", -1)
    monkeypatch.setattr("schedulers.pacing._SECONDS_BETWEEN_TURNS", -1)

    class CancelsOnSecondSight(FlowObserver):
        seen = 0
        save = restore = merge = lambda *_: None

        def observe(self, effects, instruction):
            self.seen += 1
            if self.seen == 2100:
                self.scope.cancel()

    async def main():
        loop = [label("top").lock(Lock.Branch), [NOP] * 2000, op.s_cbranch_scc1("top").unlock()]
        with anyio.CancelScope() as observer.scope:
            await Context("gfx90a", observers=[observer]).schedule(loop)

    observer = CancelsOnSecondSight()
    anyio.run(main, backend=backend)
    assert 2100 <= observer.seen < 3000


async def test_another_task_cannot_spoil_a_loop_by_asking_for_the_output(monkeypatch):
    monkeypatch.setattr("schedulers.pacing._SECONDS_BEFORE_FIRST_TURN", -1)
    monkeypatch.setattr("schedulers.pacing._SECONDS_BETWEEN_TURNS", -1)
    ctx, refusals = Context("gfx90a"), set()

    async def ask():
        while True:
            try:
                ctx.output()
            except AsyncgenError as error:
                refusals.add(str(error)[:12])
            await anyio.lowlevel.checkpoint()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(ask)
        top = label("top").lock(Lock.Branch)
        await ctx.schedule([NOP, top, [NOP] * 1000, op.s_cbranch_scc1("top").unlock()])
        tasks.cancel_scope.cancel()
    assert "another task" in refusals and len(code(ctx)) == 1003


@on_both_loops
async def test_a_producer_that_never_awaits_can_be_cancelled():
    async def endless():
        while True:
            yield NOP

    producer = endless()
    with anyio.move_on_after(0.02) as scope:
        await Context("gfx90a").schedule(producer)
    assert scope.cancelled_caught
    assert producer.ag_frame is None


@on_both_loops
async def test_the_first_error_is_the_one_raised():
    ctx, log = Context("gfx90a"), []

    async def fails():
        yield NOP
        raise KeyError("first")

    async def fails_to_close():
        try:
            yield [NOP] * 5
        finally:
            raise ValueError("second")

    with pytest.raises(KeyError) as caught:
        await ctx.schedule(
            RoundRobin(ctx, fails_to_close(), fails(), logged(log, "last", NOP, NOP))
        )
    assert "second" in caught.value.__notes__[0]
    assert log == ["last"]


async def jittered(seed, jitter):
    async def producer(register):
        for value in range(20):
            if jitter.random() < 0.3:
                await anyio.sleep(jitter.random() / 2000)
            yield op.v_mov_b32(register, value)

    ctx = Context("gfx90a", seed)
    await ctx.schedule(Random(ctx, *map(producer, reg("v[0:3]"))))
    return ctx.output()


def test_output_depends_on_neither_timing_nor_the_loop_nor_other_contexts():
    async def together():
        outputs = {}

        async def build(seed):
            outputs[seed] = await jittered(seed, random.Random(seed + 100))

        async with anyio.create_task_group() as group:
            for seed in range(4):
                group.start_soon(build, seed)
        return outputs

    alone = {
        seed: anyio.run(functools.partial(jittered, seed, random.Random(0))) for seed in range(4)
    }
    assert len(set(alone.values())) == 4
    assert anyio.run(together, backend="trio") == alone
    assert anyio.run(together, backend="asyncio") == alone


@on_both_loops
async def test_a_scheduler_iterated_by_hand_is_one_stream_and_is_closed():
    ctx, log = Context("gfx90a", strict=False), []
    first, second = map(Instruction, ["a1", "a2"])

    async def three_of(scheduler):
        taken = 0
        async for instruction in scheduler:
            yield instruction
            if (taken := taken + 1) == 3:
                break

    inner = RoundRobin(ctx, logged(log, "a", first, second, second), named("b1", "b2"))
    await ctx.schedule(RoundRobin(ctx, three_of(inner), named("c1", "c2", "c3")))
    assert code(ctx) == ["a1", "c1", "b1", "c2", "a2", "c3"]
    assert log == ["a"]


async def test_iterating_by_hand_keeps_locks_and_finds_races():
    async def relay(scheduler):
        async for instruction in scheduler:
            yield instruction

    ctx = Context("gfx90a")
    pair = [op.s_add_u32(reg("s0"), 1, 2).lock(Lock.SCC), op.s_addc_u32(reg("s1"), 3, 4).unlock()]
    await ctx.schedule(relay(RoundRobin(ctx, pair, NOP)))
    assert code(ctx)[-1] == "s_nop 0"
    x = ctx.vgpr()
    with pytest.raises(AsyncgenError, match="race"):
        await ctx.schedule(relay(RoundRobin(ctx, op.v_mov_b32(x, 0), op.v_mov_b32(ctx.vgpr(), x))))


@pytest.mark.parametrize(
    "fault",
    [
        lambda ctx: op.v_add_f32(reg("v0"), reg("s[0:1]"), 0),
        lambda ctx: op.v_mov_b32(reg("v9"), ctx.vgpr()),
        lambda ctx: op.s_branch("nowhere"),
        lambda ctx: 42,
    ],
)
async def test_a_fault_shows_the_producers_own_yield_and_cannot_be_caught_there(fault):
    ctx, lines = Context("gfx90a"), []

    async def producer():
        lines.append(inspect.currentframe().f_lineno + 2)
        try:
            yield fault(ctx)
        except AsyncgenError:
            yield NOP

    with pytest.raises(AsyncgenError) as caught:
        await ctx.schedule(RoundRobin(ctx, producer(), NOP))
    last = traceback.extract_tb(caught.value.__traceback__)[-1]
    assert (last.name, last.lineno) == ("producer", lines[0])


async def test_a_producer_resumes_only_once_its_instruction_has_gone():
    ctx, seen = Context("gfx90a"), []

    async def producer(register):
        for value in range(2):
            yield op.v_mov_b32(register, value)
            seen.append(code(ctx)[-1] == f"v_mov_b32 {register}, {value}")

    await ctx.schedule(RoundRobin(ctx, producer(reg("v0")), producer(reg("v1"))))
    assert seen == [True] * 4


async def test_plain_generators_are_streams_and_are_closed():
    log = []

    def plain():
        try:
            yield from [NOP, (NOP, [NOP]), "text"]
        finally:
            log.append("closed")

    with pytest.raises(AsyncgenError, match="not 'text'"):
        await Context("gfx90a").schedule(plain())
    assert log == ["closed"]


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda ctx, used: used, "has been used"),
        (lambda ctx, used: named, "call named first"),
        (lambda ctx, used: RoundRobin(Context("gfx90a")), "another context"),
        (lambda ctx, used: [RoundRobin(ctx)] * 2, "runs once"),
        (lambda ctx, used: (ctx.emit(NOP) for _ in range(1)), "yield instructions"),
    ],
)
async def test_misuse_is_named(misuse, message):
    ctx, used = Context("gfx90a"), named()
    await ctx.schedule(used)
    with pytest.raises(AsyncgenError, match=message):
        await ctx.schedule(misuse(ctx, used))
