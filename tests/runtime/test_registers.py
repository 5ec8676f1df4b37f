import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asyncgen import Context, Lock, label, lock, op, reg, unlock
from asyncgen.errors import InstructionError, RegisterError
from schedulers import RoundRobin
from tests.support import code

TOP, AGAIN = label("top").lock(Lock.Branch), op.s_cbranch_scc1("top").unlock()


@pytest.fixture
def ctx():
    return Context("gfx90a")


def placed(ctx, value):
    ctx.emit(value.allocate())
    return str(value)


@pytest.mark.parametrize(
    ("arch", "places"), [("gfx908", "v0 v[1:2] v3 v[4:6]"), ("gfx90a", "v0 v[2:3] v1 v[4:6]")]
)
def test_the_lowest_free_aligned_place(arch, places):
    ctx = Context(arch)
    assert [placed(ctx, ctx.vgpr(width)) for width in (1, 2, 1, 3)] == places.split()
    assert [placed(ctx, ctx.sgpr(width)) for width in (1, 4, 2)] == ["s0", "s[4:7]", "s[2:3]"]
    assert placed(ctx, ctx.vgpr(align=8)) == "v8"


def test_values_are_placed_when_first_issued_and_peeking_places_nothing(ctx):
    early, late = ctx.vgpr(), ctx.vgpr(4)
    assert ctx.peek(op.v_mov_b32(early, 0)).registers == 1
    ctx.emit(op.v_mov_b32(late[-1], 0))
    ctx.emit(op.v_add_f32(early, -late[3], abs(late[2:][1])))
    assert code(ctx) == ["v_mov_b32 v3, 0", "v_add_f32 v4, -v3, |v3|"]


def test_a_freed_value_gives_way_and_cannot_be_used(ctx):
    with ctx.vgpr() as x:
        write = op.v_mov_b32(x, 1)
        for _ in range(4):
            ctx.emit(write)
    assert placed(ctx, ctx.vgpr()) == "v0"
    with pytest.raises(RegisterError, match="after it was freed"):
        ctx.emit(write)
    with pytest.raises(RegisterError, match="already"):
        x.free()
    with pytest.raises(RegisterError, match="only part"):
        ctx.vgpr(2)[0].free()


def test_dropping_the_last_reference_frees_nothing(ctx):
    assert [placed(ctx, ctx.vgpr()) for _ in range(2)] == ["v0", "v1"]


@pytest.mark.parametrize(("file", "limit"), [("v", 256), ("a", 256), ("s", 102)])
def test_running_out_lists_the_holders(ctx, file, limit):
    make = getattr(ctx, f"{file}gpr")
    with pytest.raises(RegisterError, match=f"has {limit}"):
        make(limit + 1)
    ctx.emit(make(limit - 1, name="big").allocate())
    ctx.emit(make().allocate())
    with pytest.raises(RegisterError, match=rf"(?s)out of.*big, the {file}gpr.*test_registers"):
        ctx.emit(make().allocate())


async def test_a_stream_that_would_run_out_waits_for_one_that_frees(ctx):
    async def hungry(mark):
        with ctx.vgpr(200) as x:
            yield [op.v_mov_b32(x[0], mark)] * 2

    await ctx.schedule(RoundRobin(ctx, hungry(1), hungry(2)))
    assert [line[-1] for line in code(ctx)] == list("1122")


def test_fixed_registers_are_never_handed_out(ctx):
    ctx.reserve(reg("v0"))
    ctx.emit(op.v_mov_b32(ctx.vgpr(), reg("v1")))
    assert code(ctx) == ["v_mov_b32 v2, v1"]
    with pytest.raises(RegisterError, match="held by"):
        ctx.reserve(reg("v2"))
    with pytest.raises(RegisterError, match="has no s102"):
        ctx.reserve(reg("s102"))


@pytest.mark.parametrize("name", [reg("v0"), "v0", -reg("v0")])
def test_naming_a_register_that_a_value_holds(ctx, name):
    ctx.emit(ctx.vgpr().allocate())
    with pytest.raises(RegisterError, match="held by"):
        ctx.emit(op.v_add_f32(reg("v9"), name, 0))


@pytest.mark.parametrize("rewritten", [True, False])
def test_reading_a_register_that_a_value_last_wrote(ctx, rewritten):
    with ctx.vgpr() as x:
        ctx.emit(op.v_mov_b32(x, 1))
    if rewritten:
        ctx.emit(op.v_mov_b32(reg("v0"), 2))
        ctx.emit(op.v_mov_b32(reg("v1"), reg("v0")))
        assert code(ctx)[-1] == "v_mov_b32 v1, v0"
    else:
        with pytest.raises(RegisterError, match="a value wrote last"):
            ctx.emit(op.v_mov_b32(reg("v1"), reg("v0")))


V0, EXEC, SAVED = reg("v0"), reg("exec"), reg("s[0:1]")
PIECES = {
    "write": op.v_mov_b32(V0, 2),
    "read": op.v_mov_b32(reg("v1"), V0),
    "write-a-lane": op.v_writelane_b32(V0, 1, 0),
    "write-half": op.ds_read_u16_d16(V0, reg("v2")),
    "read-a-lane": op.v_readlane_b32(reg("s4"), V0, 63),
    "narrow": op.s_and_saveexec_b64(SAVED, reg("s[2:3]")),
    "widen": op.s_mov_b64(EXEC, SAVED),
    **{f"{name}:": label(name) for name in "xyz"},
    **{f"{name}?": op.s_cbranch_scc1(name) for name in "xyz"},
    **{f"{name}!": op.s_branch(name) for name in "xyz"},
}


@pytest.mark.parametrize(
    ("program", "sure"),
    [
        ("x? write x: read", False),
        ("x? write read read read x: read", False),
        ("x? write read x:", True),
        ("write x? write x: read", True),
        ("x? write y! x: write y: read", True),
        ("x? write y! x: y: read", False),
        ("x? y! x: write y: read", False),
        ("x: write read x? read", True),
        ("write x: read x?", True),
        ("x? write y: read x: y?", False),
        ("x? write y: z? x: y! z: read", False),
        ("write-a-lane read", False),
        ("write-half read", False),
        ("write write-half read-a-lane read", True),
        ("narrow write read-a-lane widen", False),
        ("narrow write read widen", True),
        ("narrow write widen read", False),
        ("write narrow write widen read", True),
        ("narrow write widen write narrow read widen read", True),
    ],
)
async def test_only_a_write_on_every_path_and_lane_makes_up_for_a_value(ctx, program, sure):
    with ctx.vgpr() as x:
        ctx.emit(op.v_mov_b32(x, 1))
    items = [lock(Lock.Branch), *(PIECES[word] for word in program.split()), unlock()]
    refused = pytest.raises(RegisterError, match="v0, which a value wrote last")
    with contextlib.nullcontext() if sure else refused:
        await ctx.schedule(items)
        assert "v_mov_b32 v1, v0" in code(ctx)


def test_reading_an_unwritten_part(ctx):
    pair = ctx.vgpr(2)
    ctx.emit(op.v_mov_b32(pair[0], reg("v9"), row_shr=1))
    with pytest.raises(RegisterError, match="reads v1 before"):
        ctx.emit(op.ds_write_b64(reg("v9"), pair))


def test_a_value_belongs_to_one_context(ctx):
    with pytest.raises(RegisterError, match="another context"):
        ctx.emit(op.v_mov_b32(Context("gfx90a").vgpr(), 0))


def test_a_misaligned_part_is_refused(ctx):
    with pytest.raises(InstructionError, match="multiple of 2"):
        ctx.emit(op.ds_read_b64(ctx.vgpr(4)[1:3], reg("v9")))


async def test_a_value_from_before_a_loop_shares_nothing_in_it(ctx):
    async def loop():
        freed_inside, issued_inside = ctx.vgpr(), ctx.vgpr()
        yield op.v_mov_b32(freed_inside, 1)
        yield TOP
        freed_inside.free()
        for mark in (2, 3):
            with ctx.vgpr() as temporary:
                yield op.v_mov_b32(temporary, mark)
        yield op.v_mov_b32(issued_inside, 4)
        yield AGAIN
        yield op.v_mov_b32(ctx.vgpr(), 5)

    await ctx.schedule(loop())
    moves = [line.split(" ", 1)[1] for line in code(ctx) if line.startswith("v_mov")]
    assert moves == ["v0, 1", "v1, 2", "v1, 3", "v2, 4", "v0, 5"]


def test_a_shift_amount_in_the_last_register_of_a_block_brings_the_next_into_use(ctx):
    ctx.emit(op.v_lshlrev_b64(reg("v[0:1]"), reg("v7"), reg("v[0:1]")))
    assert code(ctx)[0] == "v_mov_b32 v8, v8"
    assert ctx.pressure.extent["v"] == 9
    with pytest.raises(RegisterError, match="use another"):
        ctx.emit(op.v_lshlrev_b64(reg("v[0:1]"), reg("v255"), reg("v[0:1]")))


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.integers(1, 40), st.sampled_from([1, 2, 8]), st.booleans()), max_size=20)
)
def test_placement_agrees_with_trying_every_place(requests):
    ctx, free, live = Context("gfx908"), set(range(256)), []
    for width, align, free_oldest in requests:
        if free_oldest and live:
            oldest, registers = live.pop(0)
            oldest.free()
            free |= registers
        value = ctx.vgpr(width, align=align)
        places = [set(range(start, start + width)) for start in range(0, 256, align)]
        expected = next((place for place in places if place <= free), None)
        if expected is None:
            with pytest.raises(RegisterError, match="out of VGPRs"):
                ctx.emit(value.allocate())
        else:
            assert placed(ctx, value) == str(reg(f"v[{min(expected)}:{max(expected)}]"))
            free -= expected
            live.append((value, expected))
