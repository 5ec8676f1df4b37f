"""What all streams share: EXEC, the flags on every path, the section and the program's end."""

import pytest

from asyncgen import AsyncgenError, Context, Lock, Signal, directive, label, lock, op, reg, unlock
from asyncgen.errors import InstructionError, LockError, RaceError
from schedulers import Random, RoundRobin, Sequential
from tests.support import code

s0, s1 = reg("s[0:1]")
outer, inner, condition = reg("s[2:3]"), reg("s[4:5]"), reg("s[8:9]")
v0, v1, v2 = reg("v[0:2]")
m0, vcc, exec_ = reg("m0"), reg("vcc"), reg("exec")
NOP = op.s_nop(0)


@pytest.fixture
def ctx():
    return Context("gfx942")


def held(*instructions):
    return [lock(Lock.Branch), *instructions, unlock()]


@pytest.mark.parametrize(
    "body",
    [
        [op.s_and_saveexec_b64(outer, condition), op.s_or_b64(exec_, exec_, outer)],
        [op.s_or_saveexec_b64(outer, -1), NOP, op.s_mov_b64(exec_, outer)],
        [op.s_mov_b64(outer, exec_), op.v_cmpx_eq_u32(vcc, v0, v1), op.s_mov_b64(exec_, outer)],
        [op.s_mov_b64(exec_, 1), op.s_mov_b64(exec_, -1)],
        [
            op.s_and_saveexec_b64(outer, condition),
            op.s_cbranch_execz("skip"),
            op.s_and_saveexec_b64(inner, condition),
            op.s_or_b64(exec_, exec_, inner),
            label("skip"),
            op.s_or_b64(exec_, exec_, outer),
        ],
    ],
)
async def test_ways_to_restore_exec(ctx, body):
    await ctx.schedule(RoundRobin(ctx, held(*body), [op.v_mov_b32(v2, 7)]))
    assert code(ctx)[-1] == "v_mov_b32 v2, 7"


@pytest.mark.parametrize(
    "body",
    [
        [
            op.s_and_saveexec_b64(outer, condition),
            op.s_and_saveexec_b64(inner, condition),
            op.s_or_b64(exec_, exec_, inner),
        ],
        [op.s_and_b64(outer, exec_, condition), op.s_mov_b64(exec_, outer)],
        [op.s_mov_b64(exec_, 1), op.s_mov_b32(reg("exec_lo"), -1)],
        [op.s_mov_b64(outer, exec_), op.s_mov_b64(outer, 1), op.s_mov_b64(exec_, outer)],
        [op.s_mov_b64(exec_, 0xFFFF_FFFF)],
        [
            op.s_and_saveexec_b64(outer, condition),
            op.s_cbranch_execz("skip"),
            op.s_mov_b64(exec_, outer),
            label("skip"),
        ],
    ],
)
async def test_what_only_looks_like_restoring_exec(ctx, body):
    with pytest.raises(LockError, match="not restored on every path"):
        await ctx.schedule(RoundRobin(ctx, held(*body), [NOP]))


@pytest.mark.parametrize("spoil", [op.s_mov_b64(outer, 1), op.v_readfirstlane_b32(outer[1], v0)])
async def test_a_familiar_instruction_still_spoils_a_copy_of_exec(ctx, spoil):
    body = held(op.s_and_saveexec_b64(outer, condition), spoil, op.s_mov_b64(exec_, outer))
    with pytest.raises(LockError, match="not restored on every path"):
        await ctx.schedule([[spoil] * 4, body])


async def test_a_waiting_instruction_still_spoils_a_copy_of_exec(ctx):
    saving = [op.s_mov_b64(outer, exec_), held(op.s_mov_b64(exec_, 1), op.s_mov_b64(exec_, outer))]
    ctx.allow_races(outer)
    ctx.reserve(outer)
    spoiling = [NOP, op.s_mov_b64(outer, 1)]
    with pytest.raises(LockError, match="not restored on every path"):
        await ctx.schedule(RoundRobin(ctx, spoiling, saving))


async def test_every_lane_is_not_what_a_masked_region_had(ctx):
    inside = RoundRobin(ctx, held(op.s_mov_b64(exec_, 1), op.s_mov_b64(exec_, -1)), [NOP])
    with pytest.raises(LockError, match="not restored"):
        await ctx.schedule(
            held(op.s_and_saveexec_b64(outer, condition), inside, op.s_mov_b64(exec_, outer))
        )


async def test_a_write_that_can_be_skipped_does_not_hide_another_streams(ctx):
    skips = [op.s_cbranch_execz("skip"), op.s_mov_b32(m0, 2), label("skip"), op.s_mov_b32(s1, m0)]
    with pytest.raises(LockError, match=r"on one path .* reads the M0"):
        await ctx.schedule(
            RoundRobin(ctx, [op.s_mov_b32(m0, 1), held(*skips)], [op.s_mov_b32(m0, 99)])
        )


async def test_writing_half_of_vcc_does_not_hide_another_streams_write(ctx):
    halves = [op.s_mov_b64(vcc, 0), op.s_mov_b32(reg("vcc_lo"), 1), op.s_mov_b64(outer, vcc)]
    with pytest.raises(LockError, match="reads the VCC"):
        await ctx.schedule(RoundRobin(ctx, halves, [op.s_mov_b64(vcc, -1)]))


async def test_rival_writes_reach_a_read_round_a_loop(ctx):
    rivals = RoundRobin(ctx, [op.s_mov_b32(m0, 2)], [op.s_mov_b32(m0, 3)])
    loop = held(label("top"), op.s_mov_b32(s1, m0), rivals, op.s_cbranch_execz("top"))
    with pytest.raises(RaceError, match="reads M0 from either"):
        await ctx.schedule([op.s_mov_b32(m0, 1), loop])


async def test_an_early_exit_cannot_cut_another_stream_short(ctx):
    leaves = held(op.s_cbranch_execz("go"), op.s_endpgm(), label("go"))
    with pytest.raises(LockError, match="must wait for RoundRobin stream 1"):
        await ctx.schedule(RoundRobin(ctx, leaves, [op.v_mov_b32(v0, 1)]))


@pytest.mark.parametrize("first", [op.s_set_gpr_idx_on(s0, 1), op.s_getpc_b64(outer)])
async def test_what_bears_on_the_next_instructions_needs_a_hold(ctx, first):
    with pytest.raises(LockError, match="and what follows must lie within one hold"):
        await ctx.schedule(RoundRobin(ctx, [first, NOP], [NOP]))


async def test_unordered_streams_cannot_both_add_to_a_sequential(ctx):
    queue = Sequential(ctx, [NOP] * 6)

    async def adds(value):
        yield NOP
        queue.add([op.v_mov_b32(v1, value)])

    with pytest.raises(RaceError, match="both add to one Sequential"):
        await ctx.schedule(RoundRobin(ctx, queue, adds(1), adds(2)))


@pytest.mark.parametrize("seed", range(6))
async def test_waiting_for_one_of_two_posts_orders_nothing(seed):
    ctx, ready = Context("gfx942", seed=seed), Signal("ready")
    writes, reads = [op.v_mov_b32(v1, 1), ready.post()], [ready.wait(1), op.v_mov_b32(v2, v1)]
    with pytest.raises(RaceError):
        await ctx.schedule(Random(ctx, writes, [NOP, ready.post()], reads))


async def test_an_instruction_cannot_land_in_another_streams_data(ctx):
    data = [directive(".section .rodata"), directive(".long 5"), directive(".text")]
    with pytest.raises(InstructionError, match="not in a code section"):
        await ctx.schedule(RoundRobin(ctx, data, [NOP] * 3))


async def test_a_set_of_instructions_is_refused(ctx):
    with pytest.raises(AsyncgenError, match="a set has no order"):
        await ctx.schedule({op.v_mov_b32(v0, 1), op.v_mov_b32(v1, 1)})


async def test_a_context_cannot_end_with_a_lock_held():
    with pytest.raises(LockError, match="the context ended with the Branch"):
        async with Context("gfx942") as ctx:
            ctx.emit(lock(Lock.Branch))


async def test_a_streams_own_write_does_not_excuse_its_read_of_an_unset_flag(ctx):
    reads_first = [op.s_cselect_b32(s0, 1, 0), op.s_cmp_eq_u32(0, 0)]
    with pytest.raises(RaceError, match="has not written"):
        await ctx.schedule(RoundRobin(ctx, reads_first, [NOP, NOP, op.s_cmp_eq_u32(1, 1)]))
