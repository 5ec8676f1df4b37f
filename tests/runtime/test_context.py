import io
import subprocess
import sys

import anyio
import numpy as np
import pytest

from asyncgen import (
    AsyncgenError,
    Context,
    Instruction,
    Lock,
    advance,
    comment,
    directive,
    label,
    op,
    reg,
    ring,
    token,
    wait_for,
)
from asyncgen.errors import InstructionError
from asyncgen.toolchain import assemble
from tests.support import code

v0, v1 = reg("v0"), reg("v1")
MOVE = op.v_mov_b32(v0, 1)


@pytest.fixture
def ctx():
    return Context("gfx90a")


@pytest.mark.parametrize("package", ["asyncgen", "observers", "schedulers"])
def test_each_package_imports_first_and_loads_nothing_heavy(package):
    script = f"import sys, {package}; from asyncgen import Context; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert {"numpy", "typer", "rich", "rustworkx"}.isdisjoint(loaded.stdout.split())


def test_instructions_are_immutable_and_know_their_line():
    instruction, line = op.s_nop(0, comment="x"), sys._getframe().f_lineno
    locked = instruction.lock(Lock.SCC)
    assert (instruction.locks, locked.locks, locked.source) == ((), (Lock.SCC,), (__file__, line))
    with pytest.raises(AttributeError):
        instruction.comment = "y"


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(AsyncgenError, match="did you mean v_mov_b32"):
        op.v_mvo_b32(v0, v1)
    assert not hasattr(op, "v_mvo_b32")


def test_equal_numbers_of_different_types_stay_different(ctx):
    numbers = [1, 1, 1, 1, 1.0, 1.0, 1.0, 1, 0, 0, 0, -0.0, 0.0, -0.0]
    for number in numbers:
        ctx.emit(op.v_mov_b32(v0, number))
    assert [line.split()[-1] for line in code(ctx)] == list(map(str, numbers))


async def test_numpys_numbers_are_operands(ctx):
    numbers = [1, 1, 1, np.float32(1), np.int64(1), np.float16(0.25), np.float32(0.1)]
    await ctx.schedule([op.v_mov_b32(reg("v0"), number) for number in numbers])
    spelled = [line.split()[-1] for line in code(ctx)]
    assert spelled[:-1] == ["1", "1", "1", "1.0", "1", "0.25"]
    assert np.float32(spelled[-1]) == numbers[-1]


def test_what_other_contexts_have_issued_changes_no_verdict(ctx):
    def add(bits):
        return op.v_pk_add_f16(reg("v0"), reg("v1"), reg("v2"), op_sel=bits)

    Context(ctx.target).emit(add([1, 0]))
    with pytest.raises(InstructionError, match="op_sel"):
        ctx.emit(add([1.0, 0]))
    fewer = ctx.target._replace(registers={**ctx.target.registers, "s": 32})
    with pytest.raises(InstructionError, match="32 SGPRs"):
        Context(fewer).emit(op.s_mov_b32(reg("s50"), 0))


def test_a_slice_with_gaps_is_shown_as_typed():
    with pytest.raises(AsyncgenError, match=r"\[0::4\] of a\[0:15\] is not"):
        reg("a[0:15]")[0::4]


async def test_lists_are_modifiers_however_often_they_repeat(ctx):
    await ctx.schedule(op.v_mov_b32(v0, v1, quad_perm=[1, 0, 3, 2]) for _ in range(4))
    assert code(ctx).count("v_mov_b32 v0, v1 quad_perm:[1,0,3,2]") == 4


def test_a_refused_instruction_changes_nothing(ctx):
    with pytest.raises(InstructionError, match=r"test_context.py:\d+: ds_read_b32"):
        ctx.emit(op.ds_read_b32(ctx.vgpr(), v0, offset=1 << 16))
    ctx.emit(op.v_mov_b32(ctx.vgpr(), 1))
    assert code(ctx) == ["v_mov_b32 v0, 1"]


@pytest.mark.llvm
@pytest.mark.parametrize(
    "text", ["a\ns_endpgm", "a\rs_endpgm", "/* a", "a \\", "\0\x85\u2028é\ud800"]
)
async def test_a_comment_stays_a_comment(ctx, text):
    await ctx.schedule([comment(text), label("here", text), op.s_nop(0, comment=text), MOVE])
    plain = "here:\ns_nop 0\nv_mov_b32 v0, 1\n"
    assert await assemble(ctx.output(), "gfx90a") == await assemble(plain, "gfx90a")


@pytest.mark.parametrize("name", ["", "1st", "a b", "a:\ns_endpgm", "v0", "vcc", "."])
def test_an_invalid_symbol_is_refused(name):
    with pytest.raises(InstructionError, match="symbol"):
        label(name)


@pytest.mark.parametrize("text", ["s_endpgm", ".text\ns_endpgm", ".rept 2", ".if 0", ".text /*"])
def test_a_directive_cannot_hide_or_add_instructions(text):
    with pytest.raises(InstructionError):
        directive(text)


async def test_data_goes_only_where_it_is_not_run(ctx):
    word = directive(".long 0")
    await ctx.schedule([directive(".rodata"), word, directive(".text"), op.s_endpgm(), word])
    with pytest.raises(InstructionError, match="would be run"):
        await ctx.schedule([label("entry"), word])


async def test_tokens_are_written_as_comments(ctx):
    tiles = ring("tiles", 2)
    read = op.ds_read_b32(v1, v0, comment="why").on(tiles[1], token("a"))
    await ctx.schedule([read, advance(tiles), wait_for(tiles[0])])
    assert [line.split(" // token")[0] for line in ctx.output().splitlines()] == [
        "ds_read_b32 v1, v0 ; @lds tiles[1/2], a // why",
        "; @advance tiles/2",
        "s_waitcnt lgkmcnt(0)",
        "; @wait_for tiles[0/2]",
    ]
    with pytest.raises(InstructionError, match="touches no LDS"):
        ctx.emit(MOVE.on(token("a")))


async def test_a_barrier_learns_of_a_reader_in_a_later_call():
    ctx, buffer = Context("gfx950"), token("a")
    await ctx.schedule([op.global_load_lds_dword(v0, reg("s[0:1]")).on(buffer), op.s_barrier()])
    assert len(code(ctx)) == 2
    ctx.emit(op.ds_read_b32(v1, v0).on(buffer))
    assert code(ctx)[1:3] == ["s_waitcnt vmcnt(0)", "s_barrier"]


def test_seeds_and_names(ctx, monkeypatch):
    assert [ctx.unique("loop"), ctx.unique("loop")] == ["loop_0", "loop_1"]
    assert Context("gfx90a").unique("loop") == "loop_0"
    monkeypatch.setenv("ASYNCGEN_SEED", "x")
    ctx = Context("gfx90a")
    with pytest.raises(AsyncgenError, match="ASYNCGEN_SEED"):
        ctx.random.random()
    ctx.reseed(3)
    assert ctx.seed == 3


def test_strictness_decides_on_unknown_opcodes(ctx):
    with pytest.raises(InstructionError):
        ctx.emit(Instruction("made_up"))
    with pytest.raises(AsyncgenError, match="the targets are"):
        Context("gfx1")


async def test_a_file_appears_whole_or_not_at_all(tmp_path):
    path = tmp_path / "k.s"
    path.write_text("old")
    with pytest.raises(InstructionError):
        async with Context("gfx90a", sink=path) as ctx:
            await ctx.schedule([[MOVE] * 5000, Instruction("made_up")])
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
    async with Context("gfx90a", sink=str(path)) as ctx:
        await ctx.schedule([MOVE] * 5000)
        ctx.emit(op.s_endpgm())
        assert path.read_text() == "old"
    assert path.read_text() == "v_mov_b32 v0, 1\n" * 5000 + "s_endpgm\n"
    assert list(tmp_path.iterdir()) == [path]


async def test_a_failure_caught_inside_the_block_commits_nothing(tmp_path):
    with pytest.raises(AsyncgenError, match="failed"):
        async with Context("gfx90a", sink=tmp_path / "k.s") as ctx:
            with pytest.raises(InstructionError):
                await ctx.schedule([MOVE, Instruction("made_up")])
    assert list(tmp_path.iterdir()) == []


async def test_a_path_needs_the_block(tmp_path):
    with pytest.raises(AsyncgenError, match="async with"):
        await Context("gfx90a", sink=tmp_path / "k.s").schedule(MOVE)


async def test_straight_line_code_streams_and_a_loop_is_held_back():
    file, sizes = io.StringIO(), []

    async def program():
        yield [MOVE] * 5000
        sizes.append(file.getvalue().count("\n"))
        yield [label("top").lock(Lock.Branch), [MOVE] * 5000]
        sizes.append(file.getvalue().count("\n"))
        yield op.s_cbranch_scc1("top").unlock()

    async with Context("gfx90a", sink=file) as ctx:
        await ctx.schedule(program())
    assert 3000 < sizes[0] <= sizes[1] <= 5000
    assert file.getvalue().count("\n") == 10002


async def test_a_slow_receiver_holds_the_producer_back():
    send, receive = anyio.create_memory_object_stream(0)
    produced = 0

    async def producer():
        nonlocal produced
        for produced in range(1, 20001):  # noqa: B007
            yield MOVE

    async def generate():
        async with Context("gfx90a", sink=send) as ctx:
            await ctx.schedule(producer())

    async with anyio.create_task_group() as group, receive:
        group.start_soon(generate)
        await anyio.wait_all_tasks_blocked()
        assert 0 < produced < 3000
        text = "".join([chunk async for chunk in receive])
    assert text == "v_mov_b32 v0, 1\n" * 20000
