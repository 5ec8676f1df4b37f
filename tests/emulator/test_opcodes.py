"""Opcodes and modifiers that the compiled kernels do not reach, with values worked out by hand."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from asyncgen.emulator import EmulatorError, floats, opcodes
from asyncgen.isa.opcodes import table
from tests.emulator.helpers import result, run

L = np.arange(64)
BUFFER = "s_mov_b32 s10, 1024 / s_mov_b32 s11, 0x20000"
INF, NAN = 0x7F800000, 0x7FC00000


def f32(value):
    return int(np.float32(value).view(np.uint32))


def f16(low, high=0):
    return int(np.array([low, high], np.float16).view(np.uint32)[0])


# v2 starts as 0xAAAABBBB, and v3 to v5 hold the sources.
VECTOR = [
    ("v_add_u32 v2, v3, v4 clamp", [-2, 5], -1),
    ("v_sub_i32 v2, v3, v4 clamp", [-(2**31), 5], -(2**31)),
    ("v_add_u16 v2, v3, v4", [0x1FFFF, 2], 1),
    ("v_mad_u16 v2, v3, v4, v5", [3, 4, 5], 0xAAAA0011),
    ("v_mad_u16 v2, v3, v4, v5 op_sel:[1,0,0,1]", [0x20003, 4, 5], 0x000DBBBB),
    ("v_mad_i32_i16 v2, v3, v4, v5", [-300, 300, 1], -89999),
    ("v_mul_hi_i32_i24 v2, v3, v4", [0x800000, 0x1000], -8),
    ("v_med3_i32 v2, v3, v4, v5", [7, -9, 2], 2),
    ("v_bfe_i32 v2, v3, 4, 0", [-1], 0),
    ("v_bfe_i32 v2, v3, 28, 8", [0xE0000000], -2),
    ("v_bfm_b32 v2, 3, 4", [], 0x70),
    ("v_ffbh_i32 v2, v3", [-5], 29),
    ("v_ffbl_b32 v2, v3", [0], -1),
    ("v_perm_b32 v2, v3, v4, v5", [0x11223344, 0x8000, 0x0D0C0805], 0xFF00FF33),
    ("v_alignbyte_b32 v2, v3, v4, 1", [0x11, 0x22334455], 0x11223344),
    ("v_sad_u8 v2, v3, v4, 1", [0x0A000A00, 0x01000F03], 18),
    ("v_lerp_u8 v2, v3, v4, v5", [0xFF0101, 0xFF0202, 1], 0xFF0102),
    ("v_dot8_i32_i4 v2, v3, v4, 1", [0xF2, 0x33], 4),
    ("v_dot2_u32_u16 v2, v3, v4, 1", [0x2FFFF, 0x30002], 131077),
    ("v_bitop3_b32 v2, v3, v4, v5 bitop3:0x6d", [0xF0, 0xCC, 0xAA], 0xFFFFFF6D),
    ("v_cvt_pk_i16_i32 v2, v3, v4", [70000, -5], 0xFFFB7FFF),
    ("v_ashr_pk_u8_i32 v2, v3, v4, 1", [600, 8], 0xAAAA04FF),
    ("v_add_u32_sdwa v2, sext(v3), v4 dst_sel:BYTE_1 src0_sel:BYTE_1", [0xFF00, 3], 0xAAAA02BB),
    ("v_mov_b32_sdwa v2, v3 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT", [0x80], 0xFFFF8000),
    ("v_cvt_f16_f32_sdwa v2, v3 dst_sel:WORD_1 dst_unused:UNUSED_PAD", [f32(2)], f16(0, 2)),
    ("v_cndmask_b32_e64 v2, v3, -|v4|, exec", [1, f32(2)], f32(-2)),
    ("v_add_f32 v2, v3, v4 clamp", [NAN, 0], 0),
    ("v_min_f32 v2, v3, v4", [0, 1 << 31], 1 << 31),
    ("v_max_f32 v2, v3, v4", [NAN, f32(-1)], f32(-1)),
    ("v_mul_legacy_f32 v2, 0, v3", [INF], 0),
    ("v_fma_f32 v2, v3, v3, v4", [f32(1 + 2**-12), f32(2**-80)], f32(1 + 2**-11 + 2**-23)),
    ("v_fmamk_f32 v2, v3, 0x40400000, v4", [f32(2), f32(1)], f32(7)),
    ("v_fract_f32 v2, v3", [f32(-1e-20)], 0x3F7FFFFF),
    ("v_frexp_exp_i32_f32 v2, v3", [f32(8)], 4),
    ("v_sin_f32 v2, v3", [f32(-1.25)], f32(-1)),
    ("v_cos_f32 v2, v3", [f32(0.5)], f32(-1)),
    ("v_log_f32 v2, v3", [1], f32(-np.inf)),
    ("v_trig_preop_f64 v[6:7], 1.0, 0 / v_cvt_f32_f64 v2, v[6:7]", [], f32(2 / np.pi)),
    ("v_cvt_i32_f32 v2, v3", [INF], 2**31 - 1),
    ("v_cvt_u32_f32 v2, v3", [NAN], 0),
    ("v_cvt_pkrtz_f16_f32 v2, v3, v4", [f32(1e9), f32(-2049.9)], f16(65504, -2048)),
    ("v_cvt_pk_bf16_f32 v2, v3, v4", [0x3F818000, 0x3F808000], 0x3F803F82),
    ("v_pack_b32_f16 v2, v3, v4 op_sel:[1,0,0]", [f16(1, 2), f16(3, 4)], f16(2, 3)),
    ("v_pk_add_f16 v2, v3, 1.0 op_sel:[1,0] op_sel_hi:[0,0] neg_hi:[1,0]", [f16(5, 7)], f16(8, -4)),
    ("v_pk_lshlrev_b16 v2, v3, v4", [0x10004, 0x8001F001], 0x00020010),
    ("v_pk_mov_b32 v[2:3], v[4:5], v[4:5] op_sel:[1,0]", [0, 8, 9], 9),
    ("v_fma_mixhi_f16 v2, v3, v4, 1.0 op_sel_hi:[1,0,0]", [f16(3), f32(2)], f16(0, 7) | 0xBBBB),
    ("v_cvt_f32_fp8_sdwa v2, v3 src0_sel:BYTE_2", [0x380000], f32(1)),
    ("v_cvt_pk_f32_bf8_sdwa v[2:3], v3 src0_sel:WORD_1", [0xC00000], f32(-2)),
    ("v_cvt_pk_fp8_f32 v2, v3, v4 op_sel:[0,0,1]", [f32(1), f32(448)], 0x7E38BBBB),
    ("v_cvt_scalef32_pk_fp4_f32 v2, v3, v4, 2.0 op_sel:[0,0,1,0]", [f32(3), f32(-99)], 0xAAAAF3BB),
    ("v_cvt_scalef32_pk_f16_fp4 v2, v3, 4.0 op_sel:[0,1,0]", [0x7B0000], f16(-6, 24)),
    ("v_cvt_scalef32_f16_fp8 v2, v3, 0.5 op_sel:[1,0,1]", [0x3800], f16(0, 0.5) | 0xBBBB),
]

# s20 and s21 hold the sources, and SCC starts set. The results are s22 and SCC.
SCALAR = [
    ("s_add_i32 s22, s20, s21", [2**31 - 1, 1], -(2**31), 1),
    ("s_add_i32 s22, s20, s21", [-1, 1], 0, 0),
    ("s_subb_u32 s22, s20, s21", [5, 5], -1, 1),
    ("s_max_i32 s22, s20, s21", [-1, 1], 1, 0),
    ("s_absdiff_i32 s22, s20, s21", [-2, 5], 7, 1),
    ("s_lshl2_add_u32 s22, s20, s21", [2**30, 3], 3, 1),
    ("s_lshl_b32 s22, s20, 33", [2**31], 0, 0),
    ("s_bfe_i32 s22, s20, 0x40004", [0xE0], -2, 1),
    ("s_flbit_i32 s22, s20", [-5], 29, 1),
    ("s_ff0_i32_b32 s22, s20", [7], 3, 1),
    ("s_wqm_b32 s22, s20", [0x204], 0xF0F, 1),
    ("s_movk_i32 s22, 0x8000 / s_addk_i32 s22, 0xffff", [], -32769, 0),
    ("s_mov_b32 s22, 0 / s_cmpk_eq_u32 s20, 0xffff", [-1], 0, 0),
    ("s_pack_lh_b32_b16 s22, s20, s21", [0x10002, 0x30004], 0x30002, 1),
    ("s_bitreplicate_b64_b32 s[22:23], s20", [5], 0x33, 1),
    ("s_mov_b32 m0, 1 / s_movrels_b32 s22, s20", [4, 9], 9, 1),
    ("s_mov_b64 s[22:23], 0x80000000 / s_mov_b32 s22, s23", [], 0, 1),
    (
        "s_call_b64 s[24:25], f / s_branch e / f: s_mov_b32 s22, 3 / s_setpc_b64 s[24:25] / e:",
        [],
        3,
        1,
    ),
    (
        "s_mov_b32 s22, 3 / s_getpc_b64 s[24:25] / p: s_add_u32 s24, s24, (e-p)&4294967295"
        " / s_addc_u32 s25, s25, (e-p)>>32 / s_setpc_b64 s[24:25] / s_mov_b32 s22, 4 / e:",
        [],
        3,
        0,
    ),
    (f"{BUFFER} / s_buffer_load_dwordx2 s[22:23], s[8:11], 1020 / s_waitcnt 0", [], 255, 1),
    (f"{BUFFER} / s_buffer_load_dword s22, s[8:11], 1024 / s_waitcnt 0", [], 0, 1),
    ("s_mov_b32 s22, 1 / s_atomic_add s22, s[8:9], 28 glc / s_waitcnt 0", [], 7, 1),
]

# The argument holds 0 to 255.
BY_LANE = [
    (
        "v_add_u32 v2, 64, v0 / v_mov_b32 v3, v0 / v_permlane32_swap_b32 v2, v3",
        L % 32 + 64 * (L < 32),
    ),
    (
        "v_add_u32 v3, 64, v0 / v_mov_b32 v2, v0 / v_permlane16_swap_b32 v3, v2",
        L + 64 * (L & 16 == 0) | 16,
    ),
    ("v_mov_b32 v2, 0 / v_writelane_b32 v2, 7, 5", 7 * (L == 5)),
    ("v_mov_b32_dpp v2, v0 row_newbcast:3", L // 16 * 16 + 3),
    (
        "v_mov_b32 v2, 9 / s_bitset0_b32 exec_lo, 0 / v_mov_b32_dpp v2, v0 wave_shr:1",
        [9, 9, *L[1:-1]],
    ),
    (
        "ds_write2st64_b32 v1, v0, v1 offset0:1 offset1:3 / ds_read2_b32 v[2:3], v1 offset0:192",
        4 * L,
    ),
    ("s_mov_b32 m0, 8 / ds_write_addtid_b32 v0 offset:4 / ds_read_b32 v2, v1 offset:12", L),
    ("v_not_b32 v3, v0 / ds_write_b8_d16_hi v1, v3 / ds_read_i8_d16_hi v2, v1", 0xFFFF0000),
    (
        "ds_write_b32 v1, v0 / v_mov_b32 v3, 5 / ds_cmpst_b32 v1, v3, v1 / ds_read_b32 v2, v1",
        L + 15 * (L == 5),
    ),
    ("v_mov_b32 v3, 0 / v_mov_b32 v4, 4 / global_atomic_inc v2, v3, v4, s[8:9] sc0", L % 5),
    (
        f"{BUFFER} / v_mov_b32 v2, 0 / buffer_atomic_swap v2, v1, s[8:11], 0 offen offset:900 sc0",
        (L + 225) * (L < 31),
    ),
    (
        f"{BUFFER} / s_mov_b32 s10, 9 / s_bitset1_b32 s9, 19"
        " / buffer_load_dword v2, v0, s[8:11], 0 idxen / s_bitset0_b32 s9, 19",
        2 * L * (L < 9),
    ),
    (
        f"{BUFFER} / s_mov_b32 s10, 10 / buffer_load_dword v2, v1, s[8:11], 16 offen",
        (L + 4) * (L < 2),
    ),
    (
        "s_mov_b32 m0, 0 / v_lshlrev_b32 v3, 4, v0 / global_load_lds_dwordx3 v3, s[8:9] offset:4"
        " / s_waitcnt 0 / ds_read_b32 v2, v3 offset:12",
        4 * L + 3,
    ),
]


def _set(first, values):
    file = "v" if first[0] == "v" else "s"
    start = int(first[1:])
    return [f"{file}_mov_b32 {file}{start + n}, {x % 2**32}" for n, x in enumerate(values)]


@pytest.mark.parametrize(("body", "sources", "expected"), VECTOR)
def test_vector(body, sources, expected):
    lines = [*_set("v2", [0xAAAABBBB, *sources]), body]
    assert hex(result(" / ".join(lines), arch="gfx950")[9]) == hex(expected % 2**32)


@pytest.mark.parametrize(("body", "sources", "expected", "scc"), SCALAR)
def test_scalar(body, sources, expected, scc):
    report = "v_mov_b32 v2, s22 / s_cselect_b32 s23, 1, 0 / v_writelane_b32 v2, s23, 1"
    lines = [*_set("s20", sources), "s_cmp_eq_u32 0, 0", body, report]
    assert list(result(" / ".join(lines))[:2]) == [expected % 2**32, scc]


@pytest.mark.parametrize(("body", "expected"), BY_LANE)
def test_by_lane(body, expected):
    assert_array_equal(result(body, arch="gfx950"), expected)


def test_gfx942_has_the_fnuz_formats():
    assert result("v_mov_b32 v3, 0x40 / v_cvt_f32_fp8 v2, v3", arch="gfx942")[0] == f32(1)


@pytest.mark.parametrize(("arch", "other_half"), [("gfx90a", 0), ("gfx90a:sramecc-", 7)])
def test_a_d16_load_keeps_the_other_half_only_without_ecc(arch, other_half):
    body = "v_mov_b32 v2, 7 / global_load_short_d16_hi v2, v1, s[8:9]"
    assert_array_equal(result(body, arch=arch), L << 16 | other_half)


@pytest.mark.parametrize(("bits", "dtype"), [(16, np.uint16), (8, np.uint8)])
def test_a_transposed_read_gives_each_lane_a_column(bits, dtype, rng):
    matrices = rng.integers(0, 256, (4, 64 // bits, 16), dtype)
    body = (
        "v_lshlrev_b32 v1, 3, v0 / global_load_dwordx2 v[2:3], v1, s[8:9] / s_waitcnt 0"
        f" / ds_write_b64 v1, v[2:3] / ds_read_b64_tr_b{bits} v[2:3], v1 / s_waitcnt 0"
        " / global_store_dwordx2 v1, v[2:3], s[8:9]"
    )
    columns = run(body, matrices.copy(), arch="gfx950").reshape(4, 16, -1)
    assert_array_equal(columns, matrices.swapaxes(1, 2))


def test_a_sparse_mfma_picks_by_its_indexes(rng):
    # A is all ones and picks values 1 and 3 of each four; abid chooses the second set of indexes.
    b = rng.integers(0, 9, (64, 8)).astype(np.float16)
    body = (
        "v_lshlrev_b32 v1, 4, v0 / global_load_dwordx4 v[8:11], v1, s[8:9] / s_waitcnt 0"
        f" / {' / '.join(_set('v2', [f16(1, 1), f16(1, 1), 0, 0, 0, 0]))} / v_mov_b32 v12, 0xdd44"
        " / v_smfmac_f32_16x16x32_f16 v[4:7], v[2:3], v[8:11], v12 abid:1"
        " / global_store_dwordx4 v1, v[4:7], s[8:9]"
    )
    columns = b.reshape(4, 16, 8)[..., 1::2].sum(axis=(0, 2))
    assert_array_equal(run(body, b).view(np.float32)[:, 0], np.tile(columns, 4))


LACKING = re.compile(
    r"format|src2|gws|ordered|condxchg|store_lds|_sr_|qsad|cube|screen|ld_scale|fork|join|_rfe_"
    r"|s_scratch|discard|sendmsg|s_set(halt|kill|vskip)|endpgm_saved"
)


def _example(encoding):
    """An instruction with plain registers, or None if it needs more."""
    operands = []
    for place, slot in enumerate(encoding.slots):
        kinds = sorted((kind.split(":") for kind in slot.takes if ":" in kind), reverse=True)
        kinds = [(file, int(width)) for file, width, _ in kinds if file in ("v", "s", "a", "vcc")]
        if kinds:
            file, width = next((kind for kind in kinds if kind[0] != "vcc"), kinds[0])
            first = 16 if file == "s" else 32 * (place > 0)
            first = 0 if place == 3 and "mfma" in encoding.traits else first
            operands.append(file if file == "vcc" else f"{file}[{first}:{first + width - 1}]")
        else:
            operands.append("off" if "off" in slot.takes else "0")
    return f"{encoding.name} {', '.join(operands)}"


def test_every_other_opcode_runs_or_reports_a_fault_of_the_program(arch):
    known = table(arch)
    encodings = {each.name: each for m in known.mnemonics() for each in known.encodings(m)[:1]}
    lacking = {name for name in encodings if not opcodes.find(name)}
    assert lacking == set(filter(LACKING.search, encodings))
    # The operands hold poison, so memory opcodes fail for their addresses.
    allowed = (
        r"outside|unbound|swizzling|hardware register|past the last|opcode v_smfmac|multiple of"
    )
    for name in encodings.keys() - lacking:
        encoding = next(each for each in known.encodings(name) if not each.required)
        if not encoding.traits & {"branch", "jump", "call"} and name != "s_trap":
            try:
                run(_example(encoding), arch=arch)
            except EmulatorError as error:
                assert re.search(allowed, str(error)), error


def test_a_fused_product_is_rounded_once_where_f64_lands_on_a_tie():
    # The product is 2**-24 - 2**-60, which f64 would round to half a step of c.
    a, b, c = np.float32([[2**-12 + 2**-30], [2**-12 - 2**-30], [1 + 2**-23]])
    assert floats.fma(a, b, c) == c
