"""The cost of an instruction as a job grows in each direction: python -m benchmarks.scaling"""

import functools
import io
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path

import anyio
import trio

from asyncgen import Context, Lock, Register, Signal, label, op, reg
from benchmarks.ticks import ticks_each
from schedulers import Cooperative, Priority, Producer, Random, RoundRobin, Scheduler, Sequential

TARGET = "gfx942"
_INSTRUCTIONS = 20_000
_V0, _V1, _S0, _VCC = map(reg, ("v0", "v1", "s0", "vcc"))
Job = Callable[[int], Awaitable[int]]


async def _moves(count: int) -> AsyncIterator[Producer]:
    for _ in range(count):
        yield op.v_mov_b32(_V0, _V1)


async def _run(make: Callable[[Context], Producer], count: int = _INSTRUCTIONS) -> int:
    ctx = Context(TARGET)
    ctx.allow_races(_V0, _S0)
    ctx.reserve(_V0, _V1)
    await ctx.schedule(make(ctx))
    ctx.output()
    return count


async def length(count: int) -> int:
    return await _run(lambda _: _moves(count), count)


async def nested_generators(depth: int) -> int:
    async def nest(left: int) -> AsyncIterator[Producer]:
        yield nest(left - 1) if left else _moves(_INSTRUCTIONS)

    return await _run(lambda _: nest(depth))


async def nested_schedulers(policy: type[Scheduler], depth: int) -> int:
    def make(ctx: Context) -> Producer:
        nested: Producer = ()
        for _ in range(depth):
            nested = policy(ctx, nested, _moves(_INSTRUCTIONS // depth))
        return nested

    return await _run(make)


async def streams(policy: type[Scheduler], count: int) -> int:
    each = _INSTRUCTIONS // count
    return await _run(lambda ctx: policy(ctx, *(_moves(each) for _ in range(count))))


async def locking_streams(count: int) -> int:
    async def carries() -> AsyncIterator[Producer]:
        for _ in range(_INSTRUCTIONS // count // 2):
            yield op.s_add_u32(_S0, _S0, 1).lock(Lock.SCC)
            yield op.s_addc_u32(_S0, _S0, 0).unlock()

    return await _run(lambda ctx: RoundRobin(ctx, *(carries() for _ in range(count))))


async def contending_streams(count: int) -> int:
    async def selects() -> AsyncIterator[Producer]:
        for _ in range(_INSTRUCTIONS // count // 2):
            yield op.v_cmp_lt_f32(_VCC, _V0, _V1)
            yield op.v_cndmask_b32(_V0, _V0, _V1, _VCC)

    return await _run(lambda ctx: RoundRobin(ctx, *(selects() for _ in range(count))))


async def waiting_streams(count: int) -> int:
    done = Signal()

    def leg(number: int) -> Producer:
        return done.wait(number), _moves(_INSTRUCTIONS // count), done.post()

    return await _run(lambda ctx: RoundRobin(ctx, *map(leg, range(count))))


async def costly_streams(count: int) -> int:
    async def loads(into: Register) -> AsyncIterator[Producer]:
        for _ in range(_INSTRUCTIONS // count // 2):
            yield op.ds_read_b32(into, _V1)
            yield op.v_add_f32(into, into, into)

    def make(ctx: Context) -> Producer:
        ctx.allow_races(shared := reg("v[16:31]"))
        return Priority(ctx, *(loads(shared[n % 16]) for n in range(count)), cost="waitcnt-nops")

    return await _run(make)


async def allocating_streams(count: int) -> int:
    async def temporaries(ctx: Context) -> AsyncIterator[Producer]:
        for _ in range(_INSTRUCTIONS // count // 2):
            with ctx.vgpr(2) as x:
                yield op.v_mov_b32(x[0], _V1)
                yield op.v_mov_b32(x[1], x[0])

    return await _run(lambda ctx: RoundRobin(ctx, *(temporaries(ctx) for _ in range(count))))


async def signalling(count: int) -> int:
    ready = Signal()
    posts = ((op.v_mov_b32(_V0, _V1), ready.post()) for _ in range(count // 2))
    waits = ((ready.wait(n + 1), op.v_mov_b32(_V0, _V1)) for n in range(count // 2))
    return await _run(lambda ctx: RoundRobin(ctx, posts, waits), count)


async def loop_nest(depth: int) -> int:
    async def loop(level: int) -> AsyncIterator[Producer]:
        yield label(f"loop{level}").lock(Lock.Branch)
        for step in range(_INSTRUCTIONS // depth // 2):
            yield op.v_mov_b32(_V0, _V1)
            yield op.ds_read_b32(reg(f"v{1 + (level + step) % 8}"), _V0)
        yield loop(level + 1) if level + 1 < depth else ()
        yield op.s_cbranch_scc1(f"loop{level}").unlock()

    return await _run(lambda _: loop(0))


async def sinks(kind: int) -> int:
    send, receive = anyio.create_memory_object_stream[str](1000)
    with tempfile.TemporaryDirectory() as folder, send, receive:
        sink = (Path(folder, "out.s"), io.StringIO(), send)[kind - 1]
        async with Context(TARGET, sink=sink) as ctx:
            await ctx.schedule(_moves(_INSTRUCTIONS))
    return _INSTRUCTIONS


_COUNTS = (2, 100, 1000)
JOBS: list[tuple[str, Job, tuple[int, ...]]] = [
    ("Instructions", length, (10_000, 100_000, 1_000_000)),
    ("Depth of generators", nested_generators, _COUNTS),
    *(
        (f"{what} {policy.__name__}", functools.partial(job, policy), _COUNTS)
        for what, job in (("Streams under", streams), ("Depth of", nested_schedulers))
        for policy in (Sequential, RoundRobin, Random, Cooperative, Priority)
    ),
    ("Streams that lock", locking_streams, _COUNTS),
    ("Streams that all want VCC", contending_streams, _COUNTS),
    ("Streams that wait for one another", waiting_streams, _COUNTS),
    ("Streams under Priority, seldom one free", costly_streams, _COUNTS),
    ("Streams that allocate and free", allocating_streams, _COUNTS),
    ("Instructions with a signal each", signalling, (1000, 10_000, 100_000)),
    ("Depth of loops", loop_nest, _COUNTS),
    ("Sink: path, text file, send stream", sinks, (1, 2, 3)),
]


async def _measure() -> None:
    print("| Growing | Sizes | Ticks an instruction |\n|---|---|---|")
    for name, job, sizes in JOBS:
        costs = [await ticks_each(functools.partial(job, size), runs=1) for size in sizes]
        cells = (", ".join(f"{n:,.0f}" for n in row) for row in (sizes, costs))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    trio.run(_measure)


if __name__ == "__main__":
    main()
