"""How a number is encoded as a source operand: as an inline constant, or as a literal."""

import functools
import math
import operator
import struct
from typing import NamedTuple

from asyncgen.errors import InstructionError

INLINE_INTEGERS = range(-16, 65)
INLINE_FLOATS = (0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0)
PLAIN_FLOATS = (2.0**-14, 65504.0)
"""Every format of up to 32 bits takes a float whose size is between these."""
_ONE_OVER_TWO_PI = {"bf16": 0x3E22, "f16": 0x3118, "f32": 0x3E22F983, "f64": 0x3FC45F306DC9C882}
_PACKING = {"bf16": "<f", "f16": "<e", "f32": "<f", "f64": "<d"}
_LEAST_NORMAL = {"bf16": 2.0**-126, "f16": 2.0**-14, "f32": 2.0**-126, "f64": 0.0}


class Format(NamedTuple):
    """How an operand reads numbers."""

    bits: int
    floats: str
    """What a float is converted to."""
    float_literals: bool = True


FORMATS = {
    "b32": Format(32, "f32"),
    "i16": Format(16, "f32", float_literals=False),
    "f16": Format(16, "f16"),
    "bf16": Format(16, "bf16"),
    "v2f16": Format(32, "f16"),
    "v2bf16": Format(32, "bf16"),
    "i64": Format(64, "f64", float_literals=False),
    "f64": Format(64, "f64"),
}


class Encoded(NamedTuple):
    """A number as an operand holds it."""

    needs: str
    """"inline", "literal" or "literal64"."""
    value: int
    """Two operands can share one literal if these are equal."""


def as_integer(value: object) -> int | None:
    """The plain int that `value` stands for, NumPy's included; None for a bool or anything else."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        return None
    return operator.index(value)


def spell_number(number: float) -> str:
    """Decimal, but hexadecimal for what is probably a bit pattern."""
    return hex(number) if type(number) is int and number >= 1 << 20 else repr(number)


def literal_span(number_format: str) -> tuple[int, int]:
    """The least and greatest integer that a literal of up to 32 bits holds, signed or not."""
    bits = min(FORMATS[number_format].bits, 32)
    return -(1 << bits - 1), (1 << bits) - 1


def encode(number: float, number_format: str) -> Encoded:
    """Raises InstructionError if an operand of this format cannot hold the number."""
    bits, floats, float_literals = FORMATS[number_format]
    if isinstance(number, float):
        pattern = _float_bits(number, floats)
        inline = pattern in _inline_patterns(floats) or pattern in INLINE_INTEGERS
        if inline and (number_format != "i16" or number in (0, *INLINE_FLOATS)):
            return Encoded("inline", pattern)
        if not float_literals:
            raise InstructionError(f"{number} is a float, but the operand is an integer")
        if (
            number_format == "bf16"
            and number
            and not PLAIN_FLOATS[0] <= abs(number) <= PLAIN_FLOATS[1]
        ):
            raise InstructionError(f"the assembler holds {number} to f16's range; give its bits")
        if bits < 64:
            return Encoded("literal", pattern)
        # A 32-bit literal gives the high half of a double.
        high, low = divmod(pattern, 1 << 32)
        return Encoded("literal64", pattern) if low else Encoded("literal", high)
    if not -(1 << bits - 1) <= number < 1 << bits:
        raise InstructionError(f"{spell_number(number)} does not fit in {bits} bits")
    pattern = int(number) % (1 << bits)
    signed = pattern - (pattern >> bits - 1 << bits)
    # The assembler takes 0xffff as -1 for a 16-bit float, but not for a 16-bit integer.
    small = (number if number_format == "i16" else signed) in INLINE_INTEGERS
    if small or pattern in _inline_patterns(floats):
        return Encoded("inline", int(number))
    least, greatest = literal_span(number_format)
    return Encoded("literal" if least <= signed <= greatest else "literal64", int(number))


def _float_bits(number: float, floats: str) -> int:
    if not math.isfinite(number):
        raise InstructionError(f"the assembler has no {number}; give its bits as an integer")
    try:
        packed = struct.pack(_PACKING[floats], number)
    except OverflowError:
        raise InstructionError(f"{number} is too large for {floats}") from None
    if abs(number) < _LEAST_NORMAL[floats] and struct.unpack(_PACKING[floats], packed) != (number,):
        raise InstructionError(f"{number} is too small for {floats}")
    pattern = int.from_bytes(packed, "little")
    if floats == "bf16" and number == 0.15915494:  # LLVM prints the inline constant so.
        return _ONE_OVER_TWO_PI[floats]
    if floats == "bf16":
        return pattern + 0x7FFF + (pattern >> 16 & 1) >> 16  # To nearest, ties to even.
    return pattern


@functools.cache
def _inline_patterns(floats: str) -> frozenset[int]:
    patterns = (_float_bits(number, floats) for number in INLINE_FLOATS)
    return frozenset((*patterns, _ONE_OVER_TWO_PI[floats]))
