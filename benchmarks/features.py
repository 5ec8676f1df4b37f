"""The cost of each feature of streams, on both event loops: python -m benchmarks.features"""

import functools
import itertools
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator

import anyio

from asyncgen import Context, Instruction, Lock, Signal, comment, label, op, reg, ring, run_ahead
from asyncgen import advance as advance_ring
from asyncgen.ir.effects import Effects
from benchmarks.ticks import ticks_each
from observers import Observer
from schedulers import Pattern, Priority, Producer, Random, RoundRobin

TARGET = "gfx942"
SIZES = (5_000, 50_000)
_V, _S = list(reg("v[0:31]")), list(reg("s[0:15]"))
Stream = AsyncIterator[Producer]
Job = Callable[[Context, int], Awaitable[None]]
JOBS: dict[str, Job] = {}


def _job(name: str) -> Callable[[Job], Job]:
    return lambda job: JOBS.setdefault(name, job)


def _stream(name: str) -> Callable[[Callable[[Context, int], Producer]], Job]:
    return lambda make: _job(name)(lambda ctx, count: ctx.schedule(make(ctx, count)))


def _arithmetic(count: int, first: int = 0) -> Iterator[Instruction]:
    for i in range(count):
        yield op.v_add_u32(_V[first + i % 8], i % 60, _V[first + i % 7])


async def _generated(count: int, first: int = 0) -> Stream:
    for i in range(count):
        yield op.v_add_u32(_V[first + i % 8], i % 60, _V[first + i % 7])


def _four(count: int) -> list[Stream]:
    return [_generated(count // 4, first) for first in range(0, 32, 8)]


@_stream("An async generator")
def _async_generator(ctx: Context, count: int) -> Producer:
    return _generated(count)


@_stream("A plain generator")
def _plain_generator(ctx: Context, count: int) -> Producer:
    return _arithmetic(count)


@_stream("Lists of four")
async def _lists(ctx: Context, count: int) -> Stream:
    for _ in range(count // 4):
        yield list(_arithmetic(4))


@_stream("Inner generators of four")
async def _helpers(ctx: Context, count: int) -> Stream:
    for _ in range(count // 4):
        yield _generated(4)


@_stream("A comment after each")
async def _comments(ctx: Context, count: int) -> Stream:
    for instruction in _arithmetic(count):
        yield instruction
        yield comment("why")


@_job("`emit`")
async def _emit(ctx: Context, count: int) -> None:
    for instruction in _arithmetic(count):
        ctx.emit(instruction)


@_job("`peek`")
async def _peek(ctx: Context, count: int) -> None:
    ctx.reserve(*_V)
    for instruction in _arithmetic(count):
        ctx.peek(instruction)


@_job("A `schedule` for each four")
async def _small_schedules(ctx: Context, count: int) -> None:
    for _ in range(count // 4):
        await ctx.schedule(_generated(4))


@_job("A context for each hundred")
async def _small_contexts(ctx: Context, count: int) -> None:
    for _ in range(count // 100):
        await Context(TARGET).schedule(_generated(100))


@_stream("Temporaries")
async def _temporaries(ctx: Context, count: int) -> Stream:
    ctx.reserve(*_V)
    for i in range(count // 4):
        with ctx.vgpr() as x:
            yield op.ds_read_b32(x, _V[0], offset=4 * (i % 64))
            yield op.v_mul_f32(x, x, _V[1])
            yield op.v_add_f32(x, 1.0, x)
            yield op.ds_write_b32(_V[2], x)


@_stream("Scalar arithmetic, which writes SCC")
async def _scalar(ctx: Context, count: int) -> Stream:
    for i in range(count):
        yield op.s_add_u32(_S[i % 8], _S[i % 8], 16)


@_stream("Compare and select through VCC, two streams")
def _selects(ctx: Context, count: int) -> Producer:
    async def select(x: int) -> Stream:
        for _ in range(count // 4):
            yield op.v_cmp_lt_f32(reg("vcc"), _V[x], _V[x + 1])
            yield op.v_cndmask_b32(_V[x], _V[x], _V[x + 1], reg("vcc"))

    return RoundRobin(ctx, select(0), select(2))


@_stream("Loops of ten")
async def _loops(ctx: Context, count: int) -> Stream:
    for _ in range(count // 10):
        head = label(ctx.unique("loop"))
        yield head.lock(Lock.Branch)
        yield _generated(8)
        yield op.s_cmp_lt_u32(_S[0], _S[1])
        yield op.s_cbranch_scc1(head).unlock()


@_stream("Tokens, with a barrier after each nine")
async def _tokens(ctx: Context, count: int) -> Stream:
    buffers = ring("tile", 2)
    for _ in range(count // 10):
        for i in range(4):
            yield op.ds_read_b32(_V[1 + i], _V[0], offset=4 * i).on(buffers[0])
            yield op.ds_write_b32(_V[0], _V[5 + i], offset=4 * i).on(buffers[1])
        yield advance_ring(buffers)
        yield op.s_barrier()


@_stream("Two streams handing over by signals")
def _signals(ctx: Context, count: int) -> Producer:
    full, empty = Signal(), Signal()

    async def produce() -> Stream:
        for i in range(count // 2):
            yield [empty.wait(i - 1), op.v_mov_b32(_V[i % 2], 1), full.post()]

    async def consume() -> Stream:
        for i in range(count // 2):
            yield [full.wait(i + 1), op.v_add_u32(_V[2], _V[2], _V[i % 2]), empty.post()]

    return Random(ctx, produce(), consume())


@_stream("Schedulers of sixteen, beside another stream")
def _inner_schedulers(ctx: Context, count: int) -> Producer:
    inner = (RoundRobin(ctx, *_four(16)) for _ in range(count // 17))
    return RoundRobin(ctx, inner, itertools.repeat(op.s_nop(0), count // 17))


@_stream("Pattern")
def _pattern(ctx: Context, count: int) -> Producer:
    return Pattern(ctx, *_four(count), counts=(1, 2, 1, 2))


@_stream("Priority with a cost function")
def _own_cost(ctx: Context, count: int) -> Producer:
    return Priority(ctx, *_four(count), cost=lambda forecast: forecast.nops)


@_job("A scheduler iterated by hand")
async def _by_hand(ctx: Context, count: int) -> None:
    async def relay() -> Stream:
        async for instruction in RoundRobin(ctx, *_four(count)):
            yield instruction

    await ctx.schedule(relay())


@_job("An observer of one's own")
async def _observed(ctx: Context, count: int) -> None:
    class Counting(Observer):
        seen = 0

        def observe(self, effects: Effects, instruction: Instruction) -> None:
            self.seen += 1

    await Context(TARGET, observers=[Counting()]).schedule(_generated(count))


@_job("`run_ahead`")
async def _ahead(ctx: Context, count: int) -> None:
    async with run_ahead(ctx, _generated(count)) as stream:
        await ctx.schedule(stream)


@_job("gfx1200")
async def _gfx1200(ctx: Context, count: int) -> None:
    adds = (op.v_add_f32(_V[i % 8], _S[i % 5], _V[i % 7]) for i in range(count))
    await Context("gfx1200").schedule(adds)


async def run(job: Job, count: int) -> int:
    ctx = Context(TARGET)
    await job(ctx, count)
    ctx.output()
    return count


def main() -> None:
    sizes = ", ".join(f"{size:,}" for size in SIZES)
    print(f"| Ticks an instruction at {sizes} | trio | asyncio |\n|---|---|---|")
    for name, job in JOBS.items():
        runs = [functools.partial(run, job, size) for size in SIZES]
        cells = (
            ", ".join(f"{anyio.run(ticks_each, each, 1, backend=backend):.0f}" for each in runs)
            for backend in ("trio", "asyncio")
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
