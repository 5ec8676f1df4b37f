"""Vector integer arithmetic, logic and comparisons."""

import functools
import operator
from typing import Any

import numpy as np

from asyncgen.emulator.decoding import Decoder, Decoding, Run
from asyncgen.emulator.opcodes.vector import Function, Operation, family, saturate
from asyncgen.emulator.values import LANES, WAVE_SIZE, WORD, Array, join_fields, split_fields

_LANES_BELOW = (np.uint64(1) << LANES.astype(np.uint64)) - np.uint64(1)
_BELOW_IN_HALF = _LANES_BELOW.astype(np.uint32), (_LANES_BELOW >> 32).astype(np.uint32)


def _wide(values: Array) -> Array:
    return values.astype(np.uint64 if values.dtype.kind == "u" else np.int64)


def _count(shift: Array, values: Array) -> Any:
    """The bits of a shift that matter, in the type of what is shifted."""
    return (shift & 8 * values.itemsize - 1).astype(values.dtype, copy=False)


def _u24(values: Array) -> Any:
    return values & 0xFFFFFF


def _i24(values: Array) -> Any:
    return (_u24(values) ^ 0x800000) - 0x800000


def _with_carry(total: Array) -> tuple[Array, Any]:
    return total, (total < 0) | (total > WORD)


def _add(a: Array, b: Array, carry: Any = 0) -> tuple[Array, Any]:
    return _with_carry(a.astype(np.int64) + b + carry)


def _subtract(a: Array, b: Array, borrow: Any = 0) -> tuple[Array, Any]:
    return _with_carry(a.astype(np.int64) - b - borrow)


def _multiply_add_64(a: Array, b: Array, c: Array) -> tuple[Array, Any]:
    """The carry is bit 64 of the exact sum, which for signed numbers is its sign."""
    product = _wide(a) * _wide(b)
    total = product + c
    if c.dtype.kind == "u":
        return total, total < c
    return total, np.where((product < 0) == (c < 0), c < 0, total < 0)


def _bit_field(value: Array, offset: Array, width: Array) -> Any:
    width = width & 31
    field = value >> (offset & 31) & (1 << width) - 1
    sign = (1 << width >> 1) & (1 << width) - 1 if value.dtype.kind == "i" else 0
    return (field ^ sign) - sign


def _bit_length(values: Array) -> Any:
    return np.frexp(values.astype(np.float64))[1]


def _leading_zeros(values: Array) -> Any:
    return np.where(values == 0, -1, 32 - _bit_length(values))


def _fields(values: Array, bits: int) -> Array:
    return split_fields(values.copy().view(np.uint8).reshape(WAVE_SIZE, -1), bits)


def _word(fields: Array, bits: int) -> Array:
    return join_fields(fields.astype(np.uint8), bits).view(np.uint32)[:, 0]


def _funnel(high: Array, low: Array) -> Any:
    return _wide(high) << 32 | low


def _permute_bytes(high: Array, low: Array, selectors: Array) -> Array:
    octets = _fields(_funnel(high, low), 8)
    signs = (octets[:, 1::2] >> 7) * 255
    choices = np.hstack([octets, signs, np.broadcast_to([0, 255], (WAVE_SIZE, 2))])
    return _word(choices[LANES[:, None], np.minimum(_fields(selectors, 8), 13)], 8)


def _differences(bits: int, shift: int = 0, masked: bool = False) -> Function:
    def total(a: Array, b: Array, c: Array) -> Any:
        left, right = (_fields(x.astype(np.uint32), bits).astype(np.int64) for x in (a, b))
        counted = right != 0 if masked else True
        return (np.abs(left - right).sum(axis=1, where=counted) << shift) + c

    return total


def _average_bytes(a: Array, b: Array, rounding: Array) -> Array:
    return _word(_fields(a, 8).astype(int) + _fields(b, 8) + _fields(rounding, 8) % 2 >> 1, 8)


def _dot(bits: int, is_signed: bool) -> Function:
    sign = is_signed << bits - 1

    def dot(a: Array, b: Array, c: Array) -> Any:
        left, right = (
            (_fields(x.astype(np.uint32), bits).astype(np.int64) ^ sign) - sign for x in (a, b)
        )
        return (left * right).sum(axis=1) + c

    return dot


def _pack_saturated(kind: str, low: Array, high: Array) -> Any:
    halves = np.stack([saturate(_wide(x), kind) for x in (low, high)], axis=1)
    return halves.view(f"u{2 * halves.itemsize}")[:, 0]


def _shift_and_pack(kind: str) -> Function:
    return lambda a, b, n: _pack_saturated(kind, a >> (n & 31), b >> (n & 31))


def _median(a: Array, b: Array, c: Array) -> Any:
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))


def _of_three(names: str, function: Function) -> dict[str, Operation]:
    return {
        **family(names, "i32 u32", "T = T T T", function),
        **family(names, "i16 u16", "T = T T T", function, keeps_half=True),
    }


def _multiply_add(a: Array, b: Array, c: Array) -> Any:
    return a.astype(c.dtype) * b + c


_RELATIONS: dict[str, Function] = {
    **{name: getattr(operator, name) for name in ("lt", "eq", "le", "gt", "ne", "ge")},
    "f": lambda a, b: a != a,
    "t": lambda a, b: a == a,
}
_INTEGERS = "i16 u16 i32 u32"
_MOVES = "mov_b32 accvgpr_read_b32 accvgpr_write_b32 accvgpr_mov_b32"

# fmt: off
OPERATIONS: dict[str, Operation] = {
    **family(_MOVES, "", "b32 = b32", lambda a: a),
    **family("mov_b64", "", "b64 = b64", lambda a: a),
    **family("cndmask_b32", "", "b32 = b32 b32 mask", lambda a, b, mask: np.where(mask, b, a)),

    **family("add_T", "u16 i32 u32", "T = T T", np.add, saturates=True),
    **family("sub_T", "u16 i32 u32", "T = T T", np.subtract, saturates=True),
    **family("add_i16", "i16", "T = T T", np.add, saturates=True, keeps_half=True),
    **family("sub_i16", "i16", "T = T T", np.subtract, saturates=True, keeps_half=True),
    **family("subrev_T", "u16 u32", "T = T T", lambda a, b: b - a, saturates=True),
    **family("add_co_T", "u32", "T mask = T T", _add, saturates=True),
    **family("sub_co_T", "u32", "T mask = T T", _subtract, saturates=True),
    **family("subrev_co_T", "u32", "T mask = T T", lambda a, b: _subtract(b, a), saturates=True),
    **family("addc_co_T", "u32", "T mask = T T mask", _add, saturates=True),
    **family("subb_co_T", "u32", "T mask = T T mask", _subtract, saturates=True),
    **family("subbrev_co_T", "u32", "T mask = T T mask", lambda a, b, c: _subtract(b, a, c),
             saturates=True),
    **family("add3_T", "u32", "T = T T T", lambda a, b, c: a + b + c),
    **family("xad_T", "u32", "T = T T T", lambda a, b, c: (a ^ b) + c),
    **family("add_lshl_T", "u32", "T = T T T", lambda a, b, n: a + b << (n & 31)),
    **family("lshl_add_T", "u32", "T = T T T", lambda a, n, c: (a << (n & 31)) + c),
    **family("lshl_add_T", "u64", "T = T u32 T", lambda a, n, c: (a << (n & 7)) + c),

    **family("mul_lo_T", "u16 i32 u32", "T = T T", np.multiply),
    **family("mul_hi_T", "i32 u32", "T = T T", lambda a, b: _wide(a) * b >> 32),
    **family("mul_T_u24", "u32", "T = T T", lambda a, b: _u24(a) * _u24(b), saturates=True),
    **family("mul_T_i24", "i32", "T = T T", lambda a, b: _i24(a) * _i24(b), saturates=True),
    **family("mul_hi_T_u24", "u32", "T = T T", lambda a, b: _wide(_u24(a)) * _u24(b) >> 32),
    **family("mul_hi_T_i24", "i32", "T = T T", lambda a, b: _wide(_i24(a)) * _i24(b) >> 32),
    **family("mad_T_u24", "u32", "T = T T T", lambda a, b, c: _u24(a) * _u24(b) + c,
             saturates=True),
    **family("mad_T_i24", "i32", "T = T T T", lambda a, b, c: _i24(a) * _i24(b) + c,
             saturates=True),
    **family("mad_T", "i16 u16", "T = T T T", _multiply_add, saturates=True, keeps_half=True),
    **family("mad_legacy_T", "i16 u16", "T = T T T", _multiply_add, saturates=True),
    **family("mad_T32_T16", "i u", "T32 = T16 T16 T32", _multiply_add, saturates=True),
    **family("mad_T64_T32", "i u", "T64 mask = T32 T32 T64", _multiply_add_64),
    **family("dot4_i32_i8 dot4c_i32_i8", "", "i32 = b32 b32 i32", _dot(8, True), saturates=True),
    **family("dot8_i32_i4 dot8c_i32_i4", "", "i32 = b32 b32 i32", _dot(4, True), saturates=True),
    **family("dot2c_i32_i16", "", "i32 = b32 b32 i32", _dot(16, True), saturates=True),
    **family("dot4_T_u8", "u32", "T = T T T", _dot(8, False), saturates=True),
    **family("dot8_T_u4", "u32", "T = T T T", _dot(4, False), saturates=True),

    **family("min_T", _INTEGERS, "T = T T", np.minimum),
    **family("max_T", _INTEGERS, "T = T T", np.maximum),
    **_of_three("min3_T", lambda a, b, c: np.minimum(np.minimum(a, b), c)),
    **_of_three("max3_T", lambda a, b, c: np.maximum(np.maximum(a, b), c)),
    **_of_three("med3_T", _median),

    **family("not_T", "b32", "T = T", np.invert),
    **family("and_T", "b32", "T = T T", np.bitwise_and),
    **family("or_T", "b32", "T = T T", np.bitwise_or),
    **family("xor_T", "b32", "T = T T", np.bitwise_xor),
    **family("xnor_T", "b32", "T = T T", lambda a, b: ~(a ^ b)),
    **family("or3_T", "b32", "T = T T T", lambda a, b, c: a | b | c),
    **family("and_or_T", "b32", "T = T T T", lambda a, b, c: a & b | c),
    **family("lshl_or_T", "b32", "T = T T T", lambda a, n, c: a << (n & 31) | c),
    **family("lshlrev_T", "b16 b32 b64", "T = u32 T", lambda n, a: a << _count(n, a)),
    **family("lshrrev_T", "b16 b32 b64", "T = u32 T", lambda n, a: a >> _count(n, a)),
    **family("ashrrev_T", "i16 i32 i64", "T = u32 T", lambda n, a: a >> _count(n, a)),

    **family("bfe_T", "i32 u32", "T = T T T", _bit_field),
    **family("bfi_T", "b32", "T = T T T", lambda mask, a, b: mask & a | ~mask & b),
    **family("bfm_T", "b32", "T = T T", lambda n, at: (1 << (n & 31)) - 1 << (at & 31)),
    **family("bfrev_T", "b32", "T = T", lambda a: _word(_fields(a, 1)[:, ::-1], 1)),
    **family("bcnt_u32_T", "b32", "T = T T", lambda a, b: np.bitwise_count(a) + b),
    **family("mbcnt_lo_u32_T", "b32", "T = T T",
             lambda a, b: np.bitwise_count(a & _BELOW_IN_HALF[0]) + b),
    **family("mbcnt_hi_u32_T", "b32", "T = T T",
             lambda a, b: np.bitwise_count(a & _BELOW_IN_HALF[1]) + b),
    **family("ffbh_u32", "", "i32 = u32", _leading_zeros),
    **family("ffbh_i32", "", "i32 = i32", lambda a: _leading_zeros(a ^ a >> 31)),
    **family("ffbl_b32", "", "i32 = u32", lambda a: _bit_length(a & -a) - 1),
    **family("alignbit_T", "b32", "T = T T T", lambda a, b, n: _funnel(a, b) >> (n & 31)),
    **family("alignbyte_T", "b32", "T = T T T", lambda a, b, n: _funnel(a, b) >> 8 * (n & 3)),
    **family("perm_T", "b32", "T = T T T", _permute_bytes),
    **family("prng_T", "b32", "T = T", lambda a: a << 1 ^ (a >> 31) * 197),

    **family("sad_u8", "u32", "T = T T T", _differences(8), saturates=True),
    **family("sad_u16", "u32", "T = T T T", _differences(16), saturates=True),
    **family("sad_u32", "u32", "T = T T T", _differences(32), saturates=True),
    **family("sad_hi_u8", "u32", "T = T T T", _differences(8, shift=16), saturates=True),
    **family("msad_u8", "u32", "T = T T T", _differences(8, masked=True), saturates=True),
    **family("lerp_u8", "u32", "T = T T T", _average_bytes),

    **family("cvt_pk_i16_T", "i32", "b32 = T T", functools.partial(_pack_saturated, "i16")),
    **family("cvt_pk_u16_T", "u32", "b32 = T T", functools.partial(_pack_saturated, "u16")),
    **family("sat_pk_u8_i16", "", "b32 = i32",
             lambda a: _pack_saturated("u8", a << 16 >> 16, a >> 16)),
    **family("ashr_pk_i8_T", "i32", "b16 = T T T", _shift_and_pack("i8"), keeps_half=True),
    **family("ashr_pk_u8_T", "i32", "b16 = T T T", _shift_and_pack("u8"), keeps_half=True),
}
# fmt: on
for _name, _relation in _RELATIONS.items():
    _names = f"cmp_{_name}_T cmpx_{_name}_T"
    OPERATIONS |= family(_names, f"{_INTEGERS} i64 u64", "mask = T T", _relation)


def _by_truth_table(instruction: Decoding) -> Run:
    table, kind = instruction.take("bitop3", 0), instruction.name[-3:]

    def apply(a: Array, b: Array, c: Array) -> Array:
        result = np.zeros_like(a)
        for row in range(8):
            if table >> row & 1:
                result |= (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
        return result

    return Operation((kind,), (kind,) * 3, apply, keeps_half=kind == "b16")(instruction)


DECODERS: dict[str, Decoder] = {
    **OPERATIONS,
    "v_bitop3_b16": _by_truth_table,
    "v_bitop3_b32": _by_truth_table,
}
