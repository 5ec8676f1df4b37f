"""What is refused, and whether the message says what would be right."""

import pytest

from asyncgen.errors import InstructionError
from asyncgen.ir.instruction import Expression
from asyncgen.ir.registers import Modified, reg
from tests.isa.helpers import bind, refusal

LOAD = "buffer_load_dword v0, v1, s[0:3], 0"
F8F6F4 = "v_mfma_f32_16x16x128_f8f6f4 a[0:3], v[0:3], v[8:15], 0"

CASES = [
    ("gfx942", "v_ad_f32 v0, v1, v2", {}, "did you mean v_add_f32?"),
    ("gfx90a", "v_mfma_f32_16x16x8_xf32", {}, "gfx942 has it"),
    ("gfx1250", "s_waitcnt 0", {}, "gfx1250 has no opcode s_waitcnt"),
    ("gfx942", "v_fma_f32_e32 v0, v1, v2, v3", {}, "write v_fma_f32, which has no _e32"),
    ("gfx90a", "image_load v0, v1, s[0:7]", {}, "image_load is a graphics opcode"),
    ("gfx942", "v_add_f32 v0, v1", {}, "takes 3 operands (dst, src0, src1), not 2"),
    ("gfx942", "v_add_f32 s0, v1, v2", {}, "operand 1 is s0, but must be a VGPR"),
    ("gfx942", "ds_read_b128 v[0:1], v4", {}, "must be 4 VGPRs starting at a multiple of 2"),
    ("gfx90a", "ds_read_b64 v[1:2], v4", {}, "must be 2 VGPRs starting at a multiple of 2"),
    ("gfx908", "s_load_dwordx4 s[2:5], s[0:1], 0", {}, "4 SGPRs starting at a multiple of 4"),
    ("gfx908", "ds_read_b32 a0, v4", {}, "operand 1 is a0, but must be a VGPR"),
    ("gfx942", "s_mov_b32 s102, 0", {}, "gfx942 has 102 SGPRs, so no s102"),
    ("gfx1200", "s_mov_b32 s106, 0", {}, "gfx1200 has 106 SGPRs"),
    ("gfx942", "v_mov_b32 v0, 4294967296", {}, "does not fit in 32 bits"),
    ("gfx942", "v_fma_f32 v0, v1, v2, 65", {}, "an inline constant (-16 to 64"),
    ("gfx942", "v_perm_b32 v0, v1, v2, 1000", {}, "put it in an SGPR first"),
    ("gfx942", "v_mul_f32 v0, s1, a0", {}, "copy it to a VGPR first"),
    ("gfx942", "ds_write_b32 v0, 1", {}, "copy it to a VGPR first"),
    ("gfx942", "s_add_u32 s0, 100, 200", {}, "one literal, but 100 and 200"),
    ("gfx942", "v_add_f32 v0, s1, s2", {}, "it reads s1 and s2; copy one to a VGPR"),
    ("gfx942", "v_cndmask_b32 v0, s1, v2, vcc", {}, "it reads s1 and vcc"),
    ("gfx942", "s_movk_i32 s0, 65536", {}, "an integer from -32768 to 65535"),
    ("gfx942", LOAD, {}, "with these operands it needs"),
    ("gfx942", LOAD, {"offen": True, "ofset": 4}, "did you mean offset?"),
    ("gfx942", LOAD, {"offen": True, "glc": True}, "sc0, nt, sc1"),
    ("gfx942", LOAD, {"offen": True, "offset": 4096}, "an integer from 0 to 4095"),
    ("gfx942", LOAD, {"offen": True, "offset": True}, "an integer from 0 to 4095"),
    ("gfx942", LOAD, {"offen": "yes"}, "must be True or False"),
    ("gfx90a", "global_atomic_add v0, v1, v2, s[0:1]", {}, "it needs glc"),
    ("gfx942", "v_mov_b32 v0, v1", {"dst_sel": "WORD_2"}, "WORD_0, WORD_1, DWORD"),
    ("gfx942", "v_mov_b32 v0, v1", {"quad_perm": [0, 1, 2, 4]}, "4 lanes from 0 to 3"),
    ("gfx942", "v_mov_b32 v0, v1", {"row_shl": 1, "row_shr": 1}, "both row_shl and row_shr"),
    ("gfx942", "v_mov_b32 v0, v1", {"row_shl": 1, "dst_sel": "DWORD"}, "together"),
    ("gfx942", "v_pk_add_f16 v0, v1, v2", {"op_sel": [2]}, "0s and 1s"),
    ("gfx942", "v_mfma_f32_32x32x8f16 a[0:15], v[0:1], v[2:3], a[8:23]", {}, "or not overlap it"),
    ("gfx942", "v_mfma_f32_4x4x1f32 a[0:3], v0, v1, v[4:7]", {}, "must be 4 AGPRs"),
    ("gfx950", F8F6F4, {}, "it needs cbsz:4"),
    ("gfx942", "s_waitcnt", {}, "some of vmcnt, lgkmcnt, expcnt"),
    ("gfx942", "s_waitcnt", {"vmcnt": 64}, "an integer from 0 to 63"),
    ("gfx942", "s_waitcnt", {"vscnt": 0}, "it takes vmcnt, lgkmcnt, expcnt"),
    ("gfx942", "s_getreg_b32 s0, hwreg(HW_REG_MOD)", {}, "did you mean HW_REG_MODE?"),
    ("gfx942", "ds_swizzle_b32 v0, v1", {"offset": "swizzle(SWAP,3)"}, "powers of two"),
    ("gfx1200", "global_load_b32 v0, v1, s[0:1]", {"th": "TH_LOAD_BYPASS"}, "scope:SCOPE_SYS"),
    ("gfx1200", "v_dual_mov_b32::v_dual_mov_b32 v0, v1, v2, v3", {}, "even and the other odd"),
    ("gfx1200", "v_dual_add_f32::v_dual_mov_b32 v0, v1, v2, v3, v5", {}, "differ modulo 4"),
]  # fmt: skip


@pytest.mark.parametrize(("arch", "line", "modifiers", "advice"), CASES)
def test_the_message_says_what_would_be_right(arch, line, modifiers, advice):
    assert advice in refusal(arch, line, **modifiers)


@pytest.mark.parametrize(
    ("line", "operand", "advice"),
    [
        ("v_mov_b32 v0", float("inf"), "give its bits as an integer"),
        ("v_cvt_f32_f16 v0", 1e6, "too large for f16"),
        ("v_rcp_f64 v[0:1]", 0.1, "does not fit in a 32-bit literal"),
        ("s_mov_b64 s[0:1]", 1.5, "the operand is an integer"),
        ("s_mov_b32 s0", -reg("s1"), "no input modifier"),
        ("v_mov_b32 v0", True, "cannot be an operand"),
        ("v_mov_b32 v0", None, "cannot be an operand"),
        ("v_mov_b32 v0", "v256", "no target has the register"),
        ("v_mov_b32 v0", "v1.h", "v1.h is not supported"),
        ("v_rcp_f32 v0", Modified("x", neg=True), "cannot take neg"),
    ],
)
def test_bad_operands(line, operand, advice):
    assert advice in refusal("gfx942", line, operand)


@pytest.mark.parametrize(
    "tail", ["\ns_endpgm", "\rs_endpgm", " ; x", " // x", " /* x", "\n", ", 1"]
)
def test_text_cannot_add_an_instruction_or_a_comment(tail):
    swizzle, typed = "ds_swizzle_b32 v0, v1", "tbuffer_load_format_x v0, off, s[0:3], 0"
    for attempt in [
        lambda tail: bind("gfx942", "s_branch", "top" + tail),
        lambda tail: bind("gfx942", "s_mov_b32 s0", Expression("top+4" + tail)),
        lambda tail: bind("gfx942", "s_getreg_b32 s0", "hwreg(HW_REG_MODE)" + tail),
        lambda tail: bind("gfx942", "s_getreg_b32 s0", f"hwreg(HW_REG_MODE{tail})"),
        lambda tail: bind("gfx942", "s_sendmsg", "sendmsg(MSG_INTERRUPT)" + tail),
        lambda tail: bind("gfx942", swizzle, offset="swizzle(SWAP,16)" + tail),
        lambda tail: bind("gfx942", typed, format="[BUF_DATA_FORMAT_32]" + tail),
        lambda tail: bind("gfx942", "v_mov_b32 v0, v1", dst_sel="WORD_1" + tail),
    ]:
        attempt("")
        with pytest.raises(InstructionError):
            attempt(tail)


@pytest.mark.parametrize("text", ["v1", "-v1", "(vcc)", "m0+0", "v300+1", "a)+(b", "x y", ""])
def test_an_expression_cannot_hide_a_register(text):
    refusal("gfx942", "v_mov_b32 v0", Expression(text))
