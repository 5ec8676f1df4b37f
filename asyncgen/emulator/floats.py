"""Floating-point arithmetic that NumPy lacks, or rounds differently."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from asyncgen.emulator.values import Array

_SAFE_EXPONENT = 400
"""Within this, no term of an exact f64 product overflows or underflows."""
_BELOW_TIE = np.uint64(2**28 - 1)
"""These bits are zero in an f64 that lies halfway between two f32, or two narrower floats."""


def bits_of(values: Array) -> Array:
    return values.view(f"u{values.itemsize}")


def is_denormal(values: Array) -> Any:
    return (values != 0) & (np.abs(values) < np.finfo(values.dtype).smallest_normal)


def flush(values: Array) -> Array:
    """Denormals become zeros of their sign."""
    return np.where(is_denormal(values), values * 0, values)


def exponent(values: Array) -> Any:
    """The biased exponent, as it is stored."""
    info = np.finfo(values.dtype)
    return (bits_of(values) >> info.nmant & (1 << info.nexp) - 1).astype(np.int32)


def _exact_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum, and what rounding lost."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _sum_to_odd(a: Array, b: Array) -> Array:
    """An f64 sum whose last bit says that it is inexact, so that it can safely be rounded again."""
    total, lost = _exact_sum(a, b)
    moves = (np.abs(lost) > 0) & (bits_of(total) & 1 == 0)
    if not np.count_nonzero(moves):
        return total
    return np.where(moves, np.nextafter(total, np.copysign(np.inf, lost)), total)


def _halves(values: Array) -> tuple[Array, Array]:
    spread = values * (2.0**27 + 1)
    high = spread - (spread - values)
    return high, values - high


def fma(a: Array, b: Array, c: Array, scale: Array | None = None) -> Array:
    """(a * b + c) * 2**scale, rounded once."""
    if c.itemsize < 8:
        product = np.multiply(a, b, dtype=np.float64)
        if scale is None:
            # Rounding twice can go wrong only where the first lands on a tie of the second.
            total = product + c
            rounded: Array = total.astype(c.dtype)
            if not np.count_nonzero((rounded != total) & (bits_of(total) & _BELOW_TIE == 0)):
                return rounded
        total = _sum_to_odd(product, c.astype(np.float64))
        return (total if scale is None else np.ldexp(total, scale)).astype(c.dtype)
    # Boldo and Melquiond's method, with Dekker's exact product.
    (a_high, a_low), (b_high, b_low), product = _halves(a), _halves(b), a * b
    rest = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    total, lost = _exact_sum(c, product)
    tail = _sum_to_odd(lost, rest)
    result = np.where(tail == 0, total, total + tail)
    sources = np.array([a, b, c])
    finite = np.isfinite(sources)
    result = np.where(finite.all(axis=0), result, np.where(finite[0] & finite[1], c, product + c))
    extreme = (np.abs(np.frexp(sources)[1]) > _SAFE_EXPONENT).any(axis=0)
    scale = np.zeros(len(c), int) if scale is None else scale
    for lane in np.flatnonzero(finite.all(axis=0) & (extreme | (scale != 0))):
        exact = Fraction(a[lane]) * Fraction(b[lane]) + Fraction(c[lane])
        result[lane] = _nearest(exact * Fraction(2) ** int(scale[lane])) if exact else total[lane]
    return result


def _nearest(exact: Fraction) -> float:
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def minimum(a: Array, b: Array) -> Array:
    """Passes over a NaN, and takes -0 as less than +0."""
    return np.where((a < b) | (b != b) | ((a == b) & np.signbit(a)), a, b)


def maximum(a: Array, b: Array) -> Array:
    return -minimum(-a, -b)


def toward_zero(values: Array, dtype: Any) -> Array:
    nearest = values.astype(dtype)
    return np.where(np.abs(nearest) > np.abs(values), np.nextafter(nearest, dtype(0)), nearest)
