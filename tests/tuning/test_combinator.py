"""`reordered`, with the values, locks and other streams that it meets."""

import numpy as np
import pytest

from asyncgen import AsyncgenError, Context, Lock, Signal, comment, generate, op, reg
from asyncgen.asm.checking import check
from asyncgen.asm.estimating import estimate
from asyncgen.emulator import launch
from asyncgen.errors import RegisterError
from asyncgen.kernel import Kernel, copy, if_lanes, repeat
from schedulers import Random, RoundRobin, Sequential
from schedulers.reordering import reordered
from tests.support import code, stream

V0, S0 = reg("v0"), reg("s[0:1]")


def context(arch="gfx942", seed=0):
    ctx = Context(arch, seed)
    ctx.reserve(V0, S0)
    return ctx


async def pairs(ctx, sums, count):
    for n in range(count):
        with ctx.vgpr(4) as x:
            yield op.ds_read_b128(x, V0, offset=16 * n)
            yield op.v_mfma_f32_32x32x8f16(sums[n % 2], x[0:2], x[2:4], sums[n % 2])


def loop_of_pairs(wrap, count=12):
    ctx = context("gfx90a")
    sums = [ctx.agpr(16), ctx.agpr(16)]
    start = [copy(ctx, block, 0) for block in sums]
    return generate(ctx, start, repeat(ctx, 4, wrap(ctx, pairs(ctx, sums, count))))


def test_temporaries_overlap_and_the_loop_gets_faster():
    plain = loop_of_pairs(lambda ctx, body: body)
    fast = loop_of_pairs(lambda ctx, body: reordered(ctx, body, loop=True))
    assert estimate(plain, "gfx90a")[0].matrix_busy < 0.7
    assert estimate(fast, "gfx90a")[0].matrix_busy > 0.88
    assert check(fast, "gfx90a") == []


@pytest.mark.parametrize(("spare", "most"), [(0, 1), (8, 3), (10_000, 63)])
def test_registers_held_back_are_bounded_and_never_run_out(spare, most):
    text = loop_of_pairs(lambda ctx, body: reordered(ctx, body, spare=spare), 70)
    assert len({line.split()[1] for line in code(text) if line.startswith("ds_read")}) == most


def sums_kernel(wrap, scheduler, seed):
    ctx = Context("gfx942", seed)
    kernel = Kernel(ctx, "sums", {"data": "u32*"})
    data, at, totals = kernel.args["data"], ctx.vgpr(), [ctx.vgpr(), ctx.vgpr()]

    async def add_rows(total, first):
        for row in range(first, first + 4):
            with ctx.vgpr() as x, ctx.sgpr(2) as s:
                yield op.global_load_dword(x, at, data, offset=256 * row)
                yield op.s_add_u32(s[0], -1, row).lock(Lock.SCC)
                yield op.s_addc_u32(s[1], row, 0).unlock()
                yield [op.v_mad_u32_u24(total, total, 3, x), op.v_xor_b32(total, s[1], total)]
                with ctx.vgpr() as y:
                    yield op.global_load_dword(y, at, data, offset=256 * row + 1024)
                    yield stream(op.v_add_u32(total, y, total))

    def both():
        return scheduler(ctx, *(wrap(ctx, add_rows(t, 4 * n)) for n, t in enumerate(totals)))

    odd = [op.v_and_b32(totals[0], 1, kernel.lane_id.x), op.v_cmp_eq_u32("vcc", 1, totals[0])]
    program = kernel.define(
        op.v_lshlrev_b32(at, 2, kernel.lane_id.x),
        copy(ctx, totals[1], 5),
        if_lanes(ctx, odd, both()),
        repeat(ctx, 2, both()),
        [op.global_store_dword(at, t, data, offset=256 * n) for n, t in enumerate(totals)],
    )
    return generate(ctx, program)


@pytest.mark.parametrize("scheduler", [Sequential, RoundRobin, Random])
def test_it_computes_the_same_beside_other_streams(scheduler):
    def run(assembly):
        data = np.random.default_rng(1).integers(0, 2**32, 1024, np.uint32)
        launch(assembly, 1, 64, [data])
        return data.tobytes()

    plain = sums_kernel(lambda ctx, body: body, Sequential, 0)
    fast = sums_kernel(reordered, scheduler, 3)
    assert fast != plain and run(fast) == run(plain)


def test_comments_follow_their_instruction_and_written_waits_stay():
    ctx = context()
    x, y = reg("v1"), reg("v2")
    body = [op.global_store_dword(V0, V0, S0), op.s_waitcnt(vmcnt=0), op.v_exp_f32(y, V0)]
    body += [op.v_exp_f32(y, y), op.ds_read_b32(x, V0), comment("of the read"), op.v_mov_b32(x, x)]
    lines = generate(ctx, reordered(ctx, body)).splitlines()
    read = lines.index("ds_read_b32 v1, v0")
    assert lines[read - 1 : read + 2 : 2] == ["s_waitcnt vmcnt(0)", "// of the read"]
    assert lines.index("v_exp_f32 v2, v0") < read - 1


def test_nothing_crosses_a_signal():
    ctx, written = context(), Signal()
    x = reg("v1")
    first = reordered(ctx, op.v_mov_b32(x, 1), written.post())
    second = reordered(ctx, written.wait(), op.ds_read_b32(reg("v2"), x))
    assert code(generate(ctx, RoundRobin(ctx, second, first)))[0] == "v_mov_b32 v1, 1"


def test_mistakes_with_values_are_still_errors():
    async def use_after_free(ctx):
        with ctx.vgpr() as x:
            yield op.v_mov_b32(x, 1)
        yield op.v_mov_b32(V0, x)

    async def read_unwritten(ctx):
        x = ctx.vgpr(2)
        yield op.v_mov_b32(x[0], 1)
        yield op.v_mov_b32(V0, x[1])

    for body, message in ((use_after_free, "after it was freed"), (read_unwritten, "before any")):
        ctx = context()
        with pytest.raises(RegisterError, match=message):
            generate(ctx, reordered(ctx, body(ctx)))


def test_every_producer_is_closed_after_a_failure():
    closed = []

    async def producer(name, *items):
        try:
            for item in items:
                yield item
        finally:
            closed.append(name)

    ctx, unstarted = context(), producer("never started")
    inner = producer("inner", op.v_mov_b32(V0, 1), op.v_mov_b32(V0))
    with pytest.raises(AsyncgenError, match="test_combinator"):
        generate(ctx, reordered(ctx, producer("outer", inner)), reordered(ctx, unstarted))
    assert closed == ["inner", "outer"] and unstarted.ag_frame is None


def test_refusals():
    with pytest.raises(AsyncgenError, match="gfx1250 cannot be reordered"):
        reordered(Context("gfx1250"))
    ctx = context()
    with pytest.raises(AsyncgenError, match="cannot be nested"):
        generate(ctx, reordered(ctx, reordered(ctx, op.v_mov_b32(V0, 1))))
    ctx = context()
    with pytest.raises(AsyncgenError, match="peek cannot see"):
        generate(ctx, reordered(ctx, map(ctx.peek, [op.v_mov_b32(V0, 1)])))


def test_a_loop_inside_it_is_reordered_between_its_label_and_its_branch():
    async def body():
        with ctx.vgpr() as x, ctx.vgpr() as y:
            for value in (x, y):
                yield op.ds_read_b32(value, V0)
                yield op.v_mul_f32(value, value, value)

    ctx = context()
    lines = code(generate(ctx, reordered(ctx, repeat(ctx, 2, body()))))
    kinds = [line[:2] for line in lines if line.startswith((".L", "ds_", "v_", "s_cbranch"))]
    assert kinds == [".L", "ds", "ds", "v_", "v_", "s_"]


async def test_it_cannot_be_collected_for_later():
    ctx = context()
    with pytest.raises(AsyncgenError, match="before taking the next"):
        [item async for item in reordered(ctx, op.v_mov_b32(ctx.vgpr(), 1))]
