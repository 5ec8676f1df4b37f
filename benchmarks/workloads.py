"""The workloads on which rocRoller was measured, as given and with instructions that seldom repeat.

Each builds its instructions inside its generators, runs with default settings, and returns how
many instructions it yielded once the text exists.
"""

import functools
import itertools
import random
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import NamedTuple

from asyncgen import Context, Instruction, Register, op, reg
from schedulers import Cooperative, Priority, Random, RoundRobin, Scheduler, Sequential
from schedulers.costs import LinearWeighted, min_nops

TARGET = "gfx90a"
Instructions = AsyncIterator[Instruction]
MakeScheduler = Callable[..., Scheduler]


async def waits(scale: float, varied: bool) -> int:
    count = int(1_000_000 * scale)

    async def same() -> Instructions:
        for _ in range(count):
            yield op.s_waitcnt(vmcnt=1, comment="Comment")

    async def different() -> Instructions:
        for i in range(count):
            yield op.s_waitcnt(vmcnt=i % 63, comment=f"wait {i}")

    ctx = Context(TARGET)
    await ctx.schedule(different() if varied else same())
    ctx.output()
    return count


async def copies(scale: float, varied: bool) -> int:
    count = int(1_000_000 * scale)
    ctx = Context(TARGET)

    async def same() -> Instructions:
        a, b = ctx.vgpr(), ctx.vgpr()
        yield a.allocate()
        yield b.allocate()
        for _ in range(count):
            yield op.v_mov_b32(a, b, comment="Comment")

    async def different() -> Instructions:
        registers = list(reg("v[0:255]"))
        pairs = itertools.cycle(itertools.product(registers, registers))
        for a, b in itertools.islice(pairs, count):
            yield op.v_mov_b32(a, b, comment="Comment")

    await ctx.schedule(different() if varied else same())
    ctx.output()
    return count


class _Body(NamedTuple):
    acc: list[Register]
    ring: list[Register]
    halves: list[tuple[Register, Register]]
    stage: list[Register]
    addr: list[Register]
    step: Register
    offset: int


def _body(vgprs: list[int], agprs: list[int], offset: int) -> _Body:
    """`vgprs` and `agprs` say where each group of 4 and of 16 registers lies."""
    fours: list[Register] = [reg(f"v[{4 * group}:{4 * group + 3}]") for group in vgprs]
    acc: list[Register] = [reg(f"a[{16 * group}:{16 * group + 15}]") for group in agprs]
    halves = [(four[0:2], four[2:4]) for four in fours[:8]]
    return _Body(
        acc, fours[:8], halves, fours[8:12], [*fours[12], *fours[13]], fours[14][0], offset
    )


def _bodies(varied: bool) -> Iterator[_Body]:
    if not varied:
        return itertools.repeat(_body(list(range(15)), list(range(4)), 0))
    draw = random.Random(0)
    return (
        _body(draw.sample(range(64), 15), draw.sample(range(16), 4), 16 * draw.randrange(200))
        for _ in itertools.count()
    )


async def _multiply(body: _Body) -> Instructions:
    acc, halves = body.acc, body.halves
    for i in range(64):
        a, b = halves[i // 2 % 8]
        yield op.v_mfma_f32_32x32x8f16(acc[i % 4], a, b, acc[i % 4])


async def _read(body: _Body) -> Instructions:
    ring, addr, offset = body.ring, body.addr, body.offset
    for i in range(32):
        yield op.ds_read_b128(ring[i % 8], addr[i % 4], offset=offset + 16 * i)


async def _stage(body: _Body) -> Instructions:
    stage, addr, offset, descriptor = body.stage, body.addr, body.offset, reg("s[0:3]")
    for i in range(16):
        at = offset + 16 * i
        yield op.buffer_load_dwordx4(
            stage[i % 4], addr[4 + i % 2], descriptor, 0, offen=True, offset=at
        )
        yield op.ds_write_b128(addr[6 + i % 2], stage[(i + 2) % 4], offset=at)


async def _advance(body: _Body) -> Instructions:
    addr, step = body.addr, body.step
    for i in range(32):
        yield op.v_add_u32(addr[i % 8], addr[i % 8], step)


async def gemm_body(scheduler: MakeScheduler, scale: float, varied: bool) -> int:
    count = int(625 * scale)
    ctx = Context(TARGET)
    ctx.allow_races(reg("v[0:255]"))
    for body in itertools.islice(_bodies(varied), count):
        streams = _multiply(body), _read(body), _stage(body), _advance(body)
        await ctx.schedule(scheduler(ctx, *streams))
    ctx.output()
    return count * 160


async def many_streams(scheduler: MakeScheduler, each: int, scale: float, varied: bool) -> int:
    count = int(each * scale)
    steps = list(reg("v[128:255]")) if varied else [reg("v128")]

    async def add(total: Register) -> Instructions:
        for step in itertools.islice(itertools.cycle(steps), count):
            yield op.v_add_u32(total, total, step)

    ctx = Context(TARGET)
    await ctx.schedule(scheduler(ctx, *map(add, reg("v[0:127]"))))
    ctx.output()
    return count * 128


class Workload(NamedTuple):
    name: str
    scheduler: str
    rocroller: int
    """Ticks an instruction."""
    target: int
    run: Callable[[float, bool], Awaitable[int]]


_COOPERATIVE = functools.partial(Cooperative, cost=min_nops)
_PRIORITY = functools.partial(Priority, cost=min_nops)
_WEIGHTED = functools.partial(Priority, cost=LinearWeighted())

WORKLOADS = [
    Workload("waits", "none", 36, 18, waits),
    Workload("copies", "none", 79, 39, copies),
    *(
        Workload("gemm-body", name, rocroller, target, functools.partial(gemm_body, scheduler))
        for name, rocroller, target, scheduler in (
            ("Sequential", 564, 94, Sequential),
            ("RoundRobin", 404, 80, RoundRobin),
            ("Random", 539, 89, Random),
            ("Cooperative, min_nops", 814, 101, _COOPERATIVE),
            ("Priority, min_nops", 810, 101, _PRIORITY),
            ("Priority, LinearWeighted", 884, 147, _WEIGHTED),
        )
    ),
    *(
        Workload("128 streams", name, *figures, functools.partial(many_streams, scheduler, each))
        for name, figures, scheduler, each in (
            ("Priority, min_nops", (132, 66), _PRIORITY, 800),
            ("Priority, LinearWeighted", (2239, 223), _WEIGHTED, 200),
        )
    ),
]
