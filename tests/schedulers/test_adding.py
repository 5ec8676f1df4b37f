"""Adding streams, and iterating by hand, where the order matters."""

import pytest
import trio

from asyncgen import Context, Lock, op, reg
from asyncgen.errors import RaceError
from schedulers import Pattern, Random, RoundRobin, Sequential
from tests.support import code

v0, v1 = reg("v[0:1]")
WRITE, READ, NOP = op.v_mov_b32(v0, 1), op.v_mov_b32(v1, v0), op.s_nop(0)


@pytest.fixture
def ctx():
    return Context("gfx90a")


async def by_hand(scheduler):
    async for instruction in scheduler:
        yield instruction


@pytest.mark.parametrize("place", ["beside", "in a free scheduler", "placed"])
async def test_only_a_stream_that_it_places_adds_to_a_running_pattern(ctx, place):
    def adder():
        yield NOP
        pattern.add(READ)

    inside = {"placed": Sequential(ctx, adder()), "in a free scheduler": Random(ctx, adder())}
    pattern = Pattern(ctx, [WRITE] * 4, inside.get(place, ()), counts=(1, 1))
    whole = RoundRobin(ctx, pattern, adder() if place == "beside" else ())
    if place == "placed":
        await ctx.schedule(whole)
        assert code(ctx)[2] == "v_mov_b32 v1, v0"
    else:
        with pytest.raises(RaceError, match="gets the added stream"):
            await ctx.schedule(whole)


async def test_a_pattern_does_not_take_a_free_schedulers_choices_for_an_order(ctx):
    await ctx.schedule(Pattern(ctx, by_hand(Sequential(ctx, WRITE)), READ, counts=(1, 1)))
    assert code(ctx) == ["v_mov_b32 v0, 1", "v_mov_b32 v1, v0"]
    with pytest.raises(RaceError, match="iterated by hand within a Pattern"):
        await ctx.schedule(Pattern(ctx, by_hand(Random(ctx, WRITE, NOP)), READ, counts=(1, 1)))


async def test_what_another_task_adds_follows_no_stream(ctx, autojump_clock):
    async def slow(instruction):
        for _ in range(2):
            await trio.sleep(2)
            yield instruction

    async def add(scheduler, *instructions):
        for instruction in instructions:
            await trio.sleep(1.5)
            scheduler.add(instruction)

    queue = Sequential(ctx, [NOP] * 9)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(add, queue, WRITE, READ)
        await ctx.schedule(RoundRobin(ctx, queue, slow(NOP), slow(NOP)))
    assert code(ctx)[-2:] == ["v_mov_b32 v0, 1", "v_mov_b32 v1, v0"]

    free = RoundRobin(ctx, [WRITE, slow(NOP)])
    async with trio.open_nursery() as nursery:
        nursery.start_soon(add, free, READ)
        with pytest.raises(RaceError):
            await ctx.schedule(free)


async def test_by_hand_a_copy_of_exec_is_followed_to_its_real_register(ctx):
    async def masked():
        with ctx.sgpr(2) as saved:
            yield op.s_and_saveexec_b64(saved, reg("vcc")).lock(Lock.Branch)
            yield op.s_mov_b64(reg("exec"), saved).unlock()

    await ctx.schedule(
        RoundRobin(ctx, op.s_mov_b64(ctx.sgpr(2), 0), by_hand(Random(ctx, masked())))
    )
    assert code(ctx)[-1] == "s_mov_b64 exec, s[2:3]"
