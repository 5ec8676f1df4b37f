"""The three opcodes around the Newton-Raphson steps of a division.

The cases are those of V_DIV_SCALE, V_DIV_FMAS and V_DIV_FIXUP in AMD's CDNA4 ISA guide. Where its
pseudocode would not give the IEEE quotient, the comments say what is done instead.
"""

from typing import Any

import numpy as np

from asyncgen.emulator import floats
from asyncgen.emulator.values import Array

# By size in bytes: the power of two that scales, and the gap of exponents that needs it.
_SCALE = {4: 64, 8: 128}
_GREAT_GAP = {4: 96, 8: 768}
_TINY_EXPONENT = {4: 23, 8: 53}


def scale(value: Array, denominator: Array, numerator: Array) -> tuple[Array, Any]:
    """`value` is one of the other two. The mask says that the quotient has to be scaled back."""
    size, least = value.itemsize, np.finfo(value.dtype).smallest_normal
    is_denominator, is_numerator = value == denominator, value == numerator
    huge_denominator = np.abs(denominator) > 1 / least
    tiny_quotient = np.abs(numerator / denominator) < least
    gap = floats.exponent(numerator) - floats.exponent(denominator)
    # A condition, the direction in which it scales, and whether that changes the quotient.
    cases = [
        (gap >= _GREAT_GAP[size], 1 * is_denominator, True),
        (floats.is_denormal(denominator), 1, False),
        # The guide scales up here, which would overflow.
        (huge_denominator & tiny_quotient, -1 * is_denominator, True),
        (huge_denominator, -1, False),
        (tiny_quotient, 1 * is_numerator, True),
        (floats.exponent(numerator) <= _TINY_EXPONENT[size], 1, False),
    ]
    conditions, directions, changes = zip(*cases, strict=True)
    scaled = np.ldexp(value, _SCALE[size] * np.select(conditions, directions))
    has_zero = (numerator == 0) | (denominator == 0)
    return np.where(has_zero, np.nan, scaled), np.select(conditions, changes, False) & ~has_zero


def fmas(a: Array, b: Array, quotient: Array, was_scaled: Array) -> Array:
    # The guide gives one fixed factor, but a quotient that was made larger has to shrink again.
    direction = np.where(np.abs(quotient) >= 2, 1, -1)
    return floats.fma(a, b, quotient, was_scaled * direction * _SCALE[quotient.itemsize])


def fixup(quotient: Array, denominator: Array, numerator: Array) -> Array:
    """Zeros, infinities and NaNs, in the sources or as the result, are those of IEEE division."""
    exact = numerator / denominator
    special = (exact == 0) | ~np.isfinite(exact)
    return np.where(special, exact, np.copysign(quotient, exact))
