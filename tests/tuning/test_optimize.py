"""`optimize` on files: what may move, what may not, and that results stay the same."""

import json
import subprocess
import sys

import pytest

from asyncgen import AsyncgenError
from asyncgen.asm.optimizing import optimize, verify_files
from asyncgen.asm.program import Program, listing_of
from asyncgen.toolchain import build
from benchmarks.schedules import exhaustive_cycles, naive_loop, small_region
from schedulers.reordering.verification import ReorderingError
from tests.kernels import compile_kernel
from tests.support import GFX9, code
from tests.tuning.programs import random_kernel, results
from tools import mca
from tools.llvm_oracle import additions

SLOW_START = "v_exp_f32 v20, v21 / v_exp_f32 v22, v21 / v_exp_f32 v23, v21"
"""Work that a load would gladly go ahead of."""


def text_of(short):
    return short.replace(" / ", "\n") + "\n"


def optimized(short, arch="gfx942"):
    return code(optimize(text_of(short), arch).text)


def place(lines, start):
    [index] = [n for n, line in enumerate(lines) if line.startswith(start)]
    return index


@pytest.mark.parametrize("seed", range(16))
def test_random_kernels_give_the_same_bits(seed):
    text = random_kernel(seed, GFX9[seed % 4])
    result = optimize(text, seed=seed, steps=3)
    assert result.text.decode() != text
    assert results(result.text.decode()) == results(text)
    for before, after in zip(result.before.loops, result.after.loops, strict=True):
        assert after.cycles <= before.cycles


@pytest.mark.llvm
@pytest.mark.parametrize("arch", GFX9)
def test_the_oracle_adds_nothing(arch):
    for text in (random_kernel(99, arch), compile_kernel("gemm_f16_lds", arch)):
        result = optimize(text, steps=3).text.decode()
        assert additions(result.partition(".amdgpu_metadata")[0], arch) == []


@pytest.mark.llvm
def test_a_naive_loop_keeps_the_matrix_unit_busy():
    before, after = optimize(naive_loop(), "gfx942")
    assert mca.matrix_busy(before.text, "gfx942") < 0.75
    assert mca.matrix_busy(after.text, "gfx942") >= 0.95


def test_a_long_epilogue_takes_no_effort_from_the_loop_that_multiplies():
    epilogue = "after:\n" + "v_add_u32 v1, v1, v1\n" * 2000 + "s_cbranch_scc1 after\ns_endpgm"
    texts = naive_loop(), naive_loop().replace("s_endpgm", epilogue)
    alone, followed = (optimize(text, "gfx942").text.partition(b"s_cbranch")[0] for text in texts)
    assert followed == alone


@pytest.mark.parametrize("seed", range(6))
def test_small_regions_come_near_the_best_order(seed):
    text = small_region(seed, 6)
    assert optimize(text, "gfx942").after.whole.cycles <= 1.03 * exhaustive_cycles(text, "gfx942")


@pytest.mark.parametrize(
    ("other", "passes"),
    [
        ("global_load_dword v5, v0, s[0:1]", True),
        ("ds_read_b32 v5, v0", True),
        ("global_load_dword v5, v0, s[0:1] sc1", False),
        ("global_store_dword v0, v5, s[0:1]", False),
        ("ds_write_b32 v0, v5", False),
        ("ds_add_u32 v0, v5", False),
        ("s_barrier", False),
        ("s_setprio 1", False),
        ("buffer_wbl2 sc1", False),
        ("buffer_inv sc1", False),
        ("s_setreg_b32 hwreg(HW_REG_MODE, 0, 4), s4", False),
        ("s_mov_b64 exec, s[4:5]", False),
        ("s_memtime s[4:5]", False),
        ("s_sendmsg sendmsg(MSG_INTERRUPT)", False),
        ("s_setvskip s4, 0", False),
    ],
)
def test_what_a_read_passes(other, passes):
    # The other is held up by a long chain where it can be, so that the read gains by going first.
    chain = "v_exp_f32 v0, v0 / v_exp_f32 v0, v0"
    use = "global_load_dword v9, v8, s[0:1] / s_waitcnt vmcnt(0) / v_mov_b32 v9, v9"
    lines = optimized(f"{SLOW_START} / {chain} / {other} / {use}")
    assert (place(lines, "global_load_dword v9") < lines.index(other)) == passes


@pytest.mark.parametrize(("token", "passes"), [("b", True), ("a", False)])
def test_tokens_let_a_read_pass_a_write_to_another_buffer(token, passes):
    write = "global_load_dword v5, v0, s[0:1] / s_waitcnt vmcnt(0) / ds_write_b32 v0, v5 ; @lds a"
    lines = optimized(f"{write} / ds_read_b32 v9, v8 ; @lds {token} / v_mov_b32 v9, v9")
    assert (place(lines, "ds_read") < place(lines, "ds_write")) == passes


@pytest.mark.parametrize(
    "earlier",
    [
        "global_store_dword v0, v5, s[0:1]",
        "global_load_dword v5, v0, s[0:1] sc1",
        "buffer_wbl2 sc1",
    ],
)
def test_a_wait_that_may_order_memory_stays_even_from_another_block(earlier):
    start = f"global_load_dword v6, v0, s[0:1] / {earlier} / s_cbranch_scc0 next / next:"
    read = "ds_read_b32 v9, v8 / v_mov_b32 v9, v9"
    lines = optimized(f"{start} / s_waitcnt vmcnt(0) / {SLOW_START} / {read}")
    assert (
        lines.index("s_waitcnt vmcnt(0)") < place(lines, "ds_read") < place(lines, "v_exp_f32 v23")
    )


def test_a_load_that_was_complete_before_a_store_still_is():
    load = "s_load_dword s4, s[0:1], 0 / s_waitcnt lgkmcnt(0)"
    lines = optimized(f"{load} / {SLOW_START} / global_store_dword v0, v1, s[0:1]")
    assert 1 < place(lines, "s_waitcnt lgkmcnt(0)") < place(lines, "global_store")


@pytest.mark.parametrize("first", ["global_store_dword v0, v5, s[0:1]", "v_mov_b32 v7, 0"])
def test_a_count_in_another_block_covers_the_same_loads(first):
    loads = "global_load_dword v1, v0, s[0:1] / global_load_dword v2, v8, s[0:1]"
    start = f"{first} / v_exp_f32 v0, v0 / v_exp_f32 v0, v0 / {loads}"
    end = "s_cbranch_scc0 next / next: / {} / s_barrier"
    free = optimized(f"{start} / {end.format('s_nop 0')}")
    held = optimized(f"{start} / {end.format('s_waitcnt vmcnt(1)')}")
    assert place(free, "global_load_dword v2") < place(free, "global_load_dword v1")
    assert place(held, "global_load_dword v1") < place(held, "global_load_dword v2")


def test_a_count_that_ends_far_back_covers_the_same_loads():
    loads = "global_load_dword v1, v0, s[0:1] / global_load_dword v2, v8, s[0:1]"
    between = " / ".join(f"s_cbranch_scc0 l{n} / l{n}:" for n in range(200))
    start = f"v_exp_f32 v0, v0 / v_exp_f32 v0, v0 / {loads} / {between}"
    free, held = (optimized(f"{start} / {wait}") for wait in ("s_nop 0", "s_waitcnt vmcnt(1)"))
    assert place(free, "global_load_dword v2") < place(free, "global_load_dword v1")
    assert place(held, "global_load_dword v1") < place(held, "global_load_dword v2")
    assert held[-1] == "s_waitcnt vmcnt(1)"


def test_a_function_still_waits_for_its_callers_loads_first():
    wait = "s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)"
    body = f"{SLOW_START} / ds_read_b32 v9, v8 / v_mov_b32 v9, v9"
    lines = optimized(f"f: / {wait} / {body} / s_setpc_b64 s[30:31]")
    assert lines[:3] == ["f:", wait, "ds_read_b32 v9, v8"]


@pytest.mark.parametrize(
    "special",
    [
        "s_getpc_b64 s[4:5] / s_add_u32 s4, s4, t@rel32@lo+4 / s_addc_u32 s5, s5, t@rel32@hi+12",
        "s_set_gpr_idx_on s4, gpr_idx(SRC0) / s_cbranch_scc0 next / next:",
    ],
)
def test_code_that_counts_on_its_place_is_left_alone(special):
    short = f"{special} / {SLOW_START} / ds_read_b32 v9, v8 / s_waitcnt 0 / v_mov_b32 v9, v9"
    assert optimized(short) == code(text_of(short))


def test_what_the_input_lacks_is_added():
    use = "ds_read_b32 v9, v8 / v_mov_b32 v9, v9"
    lines = optimized(f"{SLOW_START} / {use} / s_store_dword s4, s[0:1], 0 / s_endpgm")
    assert lines[0] == "ds_read_b32 v9, v8" and lines[-2] == "s_dcache_wb"
    assert place(lines, "s_waitcnt lgkmcnt(0)") < place(lines, "v_mov_b32")


def test_a_wait_before_a_loop_does_not_stand_in_for_one_inside():
    load = "global_load_dword v9, v0, s[0:1]"
    start = f"{SLOW_START} / {load} / s_waitcnt vmcnt(0)"
    lines = optimized(f"{start} / loop: / v_mov_b32 v1, v9 / {load} / s_cbranch_scc1 loop")
    assert lines[0] == load and lines[lines.index("loop:") + 1] == "s_waitcnt vmcnt(0)"


def test_comments_and_line_ends_are_kept():
    body = (
        f"{SLOW_START} / ; caf\xe9 / \tds_read_b32 v9, v8 // why / s_waitcnt 0 / v_mov_b32 v9, v9"
    )
    data = ("; top\n.text\n" + text_of(body)).replace("\n", "\r\n").encode("latin-1")
    result = optimize(data, "gfx942").text
    assert result.startswith(b"; top\r\n.text\r\n; caf\xe9\r\n\tds_read_b32 v9, v8 // why\r\n")
    assert result.count(b"\n") == result.count(b"\r\n") == data.count(b"\n")


@pytest.mark.llvm
async def test_a_code_object_and_numeric_branches(tmp_path):
    path = tmp_path / "k.hsaco"
    path.write_bytes(await build(compile_kernel("gemm_f16_lds", "gfx942"), "gfx942"))
    before, after = optimize(path, steps=3)
    assert after.loops[0].cycles < before.loops[0].cycles
    numeric = f"s_cbranch_scc0 7 / {SLOW_START} / ds_read_b32 v9, v8 / s_waitcnt 0 / s_nop 7"
    lines = optimized(f"{numeric} / s_endpgm")
    assert lines[-2:] == [f"{lines[0].split()[1]}:", "s_endpgm"] and "s_nop 7" not in lines


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("v_mov_b32 v1, v0 / v_mov_b32 v0, 1", "v_mov_b32 v0, 1 / v_mov_b32 v1, v0"),
        ("v_mov_b32 v0, 2 / v_mov_b32 v0, 1", "v_mov_b32 v0, 1 / v_mov_b32 v0, 2"),
        ("v_mov_b32 v1, 1 / s_mov_b64 exec, 1", "s_mov_b64 exec, 1 / v_mov_b32 v1, 1"),
        ("ds_write_b32 v0, v1 / ds_read_b32 v2, v3", "ds_read_b32 v2, v3 / ds_write_b32 v0, v1"),
        ("ds_read_b32 v2, v3 / s_barrier", "s_barrier / ds_read_b32 v2, v3"),
        ("v_mov_b32 v0, 1 / v_mov_b32 v1, 1", "v_mov_b32 v0, 1"),
        ("v_mov_b32 v0, 1 / x:", "x: / v_mov_b32 v0, 1"),
        ("ds_write_b32 v0, v1 / s_waitcnt 0 / s_sleep 1", "ds_write_b32 v0, v1 / s_sleep 1"),
        (
            "ds_read_b32 v2, v3 / s_waitcnt 0 / ds_write_b32 v0, v1 / s_waitcnt 0",
            "ds_read_b32 v2, v3 / ds_write_b32 v0, v1 / s_waitcnt 0",
        ),
        ("v_mov_b32 v0, 1 / s_sleep 1", "s_sleep 1 / v_mov_b32 v0, 1"),
        ("s_barrier / s_sleep 1", "s_sleep 1 / s_barrier"),
        ("v_exp_f32 v0, v1 / s_nop 0 / v_mov_b32 v2, v0", "v_exp_f32 v0, v1 / v_mov_b32 v2, v0"),
    ],
)
def test_the_check_refuses_a_wrong_order(before, after):
    programs = [Program(listing_of(text_of(short), "gfx942")) for short in (before, after)]
    with pytest.raises(ReorderingError):
        verify_files(*programs)


def test_gfx12_is_refused_by_name():
    with pytest.raises(AsyncgenError, match="gfx1201 cannot be reordered"):
        optimize("s_endpgm\n", "gfx1201")


def test_the_command_repeats_under_any_hash_seed(monkeypatch):
    def run(hash_seed, *options):
        monkeypatch.setenv("PYTHONHASHSEED", hash_seed)
        command = [sys.executable, "-m", "asyncgen", "optimize", "-", "--steps", "9", *options]
        text = random_kernel(3, "gfx942")
        return subprocess.run(command, input=text, capture_output=True, text=True, check=True)

    plain, figures = run("1"), json.loads(run("2", "--json").stdout)
    assert figures["assembly"] == plain.stdout and "an estimated" in plain.stderr
    assert any(e["cycles"]["after"] < e["cycles"]["before"] for e in figures["estimates"])
