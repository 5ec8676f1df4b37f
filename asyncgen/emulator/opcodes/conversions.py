"""Conversions between types, down to the packed 8-, 6- and 4-bit floats."""

import re
from typing import Any

import numpy as np

from asyncgen.emulator import floats, mode
from asyncgen.emulator.decoding import (
    Decoder,
    Decoding,
    Reader,
    Run,
    vector_rows,
    vector_writer,
    words_of,
)
from asyncgen.emulator.errors import Fault
from asyncgen.emulator.opcodes.vector import (
    Function,
    Operation,
    family,
    result_writer,
    saturate,
    source,
)
from asyncgen.emulator.values import TYPES, Array, bits_in, element_type, lane_bytes, pack, unpack
from asyncgen.emulator.wave import Wave
from asyncgen.isa.modifiers import bit_mask


def _to_integer(kind: str, rounding: Function = np.trunc) -> Function:
    return lambda values: saturate(np.nan_to_num(rounding(values.astype(np.float64))), kind)


def _normalised(kind: str) -> Function:
    most = np.iinfo(TYPES[kind]).max
    return _to_integer(kind, lambda values: np.rint(np.clip(values, -1, 1) * most))


def _pair(convert: Function) -> Function:
    return lambda low, high: np.stack([convert(low), convert(high)], axis=1).view(np.uint32)[:, 0]


def _byte_to_float(byte: int) -> dict[str, Operation]:
    return family(f"cvt_f32_ubyte{byte}", "", "f32 = u32", lambda a: a >> 8 * byte & 255)


def _insert_byte(value: Array, byte: Array, old: Array) -> Any:
    shift = 8 * (byte & 3)
    return old & ~(255 << shift) | _to_integer("u8", np.rint)(value).astype(np.uint32) << shift


def _cast(kind: str) -> Function:
    return lambda values: values.astype(TYPES[kind])


# fmt: off
_OPERATIONS: dict[str, Operation] = {
    **family("cvt_f16_T", "f32 i16 u16", "f16 = T", _cast("f16")),
    **family("cvt_f32_T", "f16 bf16 f64 i32 u32", "f32 = T", _cast("f32")),
    **family("cvt_f64_T", "f32 i32 u32", "f64 = T", _cast("f64")),
    **family("cvt_i32_T", "f32 f64", "i32 = T", _to_integer("i32")),
    **family("cvt_u32_T", "f32 f64", "u32 = T", _to_integer("u32")),
    **family("cvt_i16_T", "f16", "i16 = T", _to_integer("i16")),
    **family("cvt_u16_T", "f16", "u16 = T", _to_integer("u16")),
    **family("cvt_flr_i32_T", "f32", "i32 = T", _to_integer("i32", np.floor)),
    **family("cvt_rpi_i32_T", "f32", "i32 = T", _to_integer("i32", lambda a: np.floor(a + 0.5))),
    **family("cvt_off_f32_i4", "", "f32 = i32", lambda a: (a << 28 >> 28) / 16),
    **family("cvt_norm_i16_T", "f16", "i16 = T", _normalised("i16")),
    **family("cvt_norm_u16_T", "f16", "u16 = T", _normalised("u16")),
    **_byte_to_float(0), **_byte_to_float(1), **_byte_to_float(2), **_byte_to_float(3),

    **family("pack_b32_T", "f16", "b32 = T T", _pair(_cast("f16"))),
    **family("cvt_pk_f16_T", "f32", "b32 = T T", _pair(_cast("f16"))),
    **family("cvt_pk_bf16_T", "f32", "b32 = T T", _pair(_cast("bf16"))),
    **family("cvt_pkrtz_f16_T", "f32", "b32 = T T",
             _pair(lambda a: floats.toward_zero(a, np.float16))),
    **family("cvt_pknorm_i16_T", "f16 f32", "b32 = T T", _pair(_normalised("i16"))),
    **family("cvt_pknorm_u16_T", "f16 f32", "b32 = T T", _pair(_normalised("u16"))),
    **family("cvt_pk_u8_T cvt_pkaccum_u8_T", "f32", "b32 = T u32 u32", _insert_byte),
}
# fmt: on

_SMALL = re.compile(r"v_cvt_(scalef32_)?(pk_|pk32_|2xpk16_)?(\w+)_(\w+)")
_COUNTS = {None: 1, "pk_": 2, "pk32_": 32, "2xpk16_": 32}


def _bytes_reader(instruction: Decoding, operand: Any, kind: str, count: int) -> Reader:
    """Reads the bytes of an operand that holds `count` values."""
    if count > 2:
        rows = vector_rows(operand)
        return lambda wave: lane_bytes(wave.vectors[rows])
    number = f"v2{kind}" if kind in ("f16", "bf16") else "b32"
    read = source(instruction, operand, "b32", number=number)
    return lambda wave: lane_bytes(read(wave)[None])


def _small_floats(instruction: Decoding) -> Run:
    """To or from fp8, bf8, fp6, bf6 or fp4. A scale multiplies on the way up, and divides down."""
    match = _SMALL.fullmatch(instruction.name)
    assert match
    is_scaled, packing, to_kind, from_kind = match.groups()
    count, widens = _COUNTS[packing], to_kind in TYPES
    to_type, from_type = (element_type(x, instruction.target.name) for x in (to_kind, from_kind))
    mode.require_usual_rounding(instruction.mode, to_kind)
    destination, *operands = instruction.operands
    read_scale = source(instruction, operands.pop(), "b32") if is_scaled else None
    readers = [_bytes_reader(instruction, operand, from_kind, count) for operand in operands]

    # op_sel's first two bits pick a part of a narrow source, and the later ones of the result.
    op_sel = instruction.take_bits("op_sel")
    sdwa = instruction.take("src0_sel", "DWORD")
    parts_of_source = max(32 // (count * bits_in(from_type)), 1) if widens else 1
    first = count * bit_mask(op_sel[:2])
    if sdwa != "DWORD":
        first = int(sdwa[-1]) * (2 if sdwa.startswith("WORD") else 1)
    width = count * bits_in(to_type)
    place = bit_mask(op_sel[2:]) >> (width == 16 and len(instruction.operands) == 4)
    if bit_mask(op_sel[:2]) >= parts_of_source or place >= max(32 // width, 1):
        raise Fault("op_sel picks a part that this conversion does not have")
    write_words = vector_writer(destination)
    write_part = result_writer(destination, "b32", (place * width, width))

    def run(wave: Wave) -> None:
        # With two sources, their values alternate.
        parts = [unpack(read(wave), from_type) for read in readers]
        values = np.stack(parts, axis=2).reshape(len(parts[0]), -1)[:, first : first + count]
        if read_scale:
            scale = power_of_two(read_scale(wave) >> 23)[:, None]
            values = values * scale if widens else values / scale
        octets = pack(values, to_type)
        if width >= 32:
            write_words(wave, words_of(octets), wave.active)
        else:
            write_part(wave, octets.view(f"u{width // 8}")[:, 0], wave.active)

    return run


_POWERS = np.append(np.ldexp(1.0, np.arange(255) - 127), np.nan)


def power_of_two(exponents: Array) -> Array:
    """The values of the E8M0 scales in the low bytes."""
    return np.asarray(_POWERS.take(exponents & 255))


_SMALL_NAMES = [
    *(f"{pk}f32_{small}" for pk in ("", "pk_") for small in ("fp8", "bf8")),
    *(f"pk_{small}_f32" for small in ("fp8", "bf8")),
    *(f"scalef32_{wide}_{small}" for wide in ("f16", "f32") for small in ("fp8", "bf8")),
    *(f"scalef32_2xpk16_{small}_f32" for small in ("fp6", "bf6")),
    *(
        f"scalef32_{'pk32' if small.endswith('6') else 'pk'}_{to_kind}_{from_kind}"
        for wide in ("f16", "bf16", "f32")
        for small in ("fp8", "bf8", "fp6", "bf6", "fp4")
        for to_kind, from_kind in ((wide, small), (small, wide))
    ),
]

DECODERS: dict[str, Decoder] = {
    **_OPERATIONS,
    **{f"v_cvt_{name}": _small_floats for name in _SMALL_NAMES},
}
