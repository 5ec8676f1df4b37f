"""Vector floating-point arithmetic and comparisons."""

import functools
import operator
from typing import Any

import numpy as np

from asyncgen.emulator import floats
from asyncgen.emulator.decoding import Decoder
from asyncgen.emulator.floats import flush, maximum, minimum
from asyncgen.emulator.opcodes import division
from asyncgen.emulator.opcodes.vector import Function, Operation, family
from asyncgen.emulator.values import Array

_FRACTION_BITS = 1201
"""How much of 2/pi `v_trig_preop_f64` knows."""


def _transcendental(function: Function) -> Function:
    """Rounded from f64, where hardware only comes close. The f32 opcodes have no denormals."""

    def rounded(values: Array) -> Any:
        if values.itemsize != 4:
            return function(values.astype(np.float64)).astype(values.dtype)
        return flush(function(flush(values).astype(np.float64)).astype(np.float32))

    return rounded


def _sine_of_turns(turns: Array) -> Any:
    # Folded into the first quarter turn, so that the zeros are exact.
    near = turns - np.rint(turns)
    folded = np.copysign(np.minimum(np.abs(near), 0.5 - np.abs(near)), near)
    return np.sin(2 * np.pi * folded)


def _unfused(multiply: Function) -> Function:
    def multiply_add(a: Array, b: Array, c: Array) -> Array:
        return flush(flush(multiply(flush(a), flush(b))) + flush(c))

    return multiply_add


def _legacy_multiply(a: Array, b: Array) -> Array:
    return np.where((a == 0) | (b == 0), 0, a * b)


def _fraction(values: Array) -> Any:
    below_one = np.nextafter(values.dtype.type(1), values.dtype.type(0))
    return np.minimum(values - np.floor(values), below_one)


def _median(a: Array, b: Array, c: Array) -> Array:
    middle = maximum(minimum(a, b), minimum(maximum(a, b), c))
    return np.where(_has_nan(a, b, c), minimum(minimum(a, b), c), middle)


def _has_nan(*sources: Array) -> Any:
    return np.isnan(np.asarray(sources)).any(axis=0)


def _of_three(choose: Function, spreads_nan: bool = False) -> Function:
    def chosen(a: Array, b: Array, c: Array) -> Array:
        result: Array = choose(choose(a, b), c)
        return np.where(_has_nan(a, b, c), np.nan, result) if spreads_nan else result

    return chosen


def _is_in_class(values: Array, classes: Array) -> Any:
    """The classes are the two NaNs, and then run from minus to plus infinity."""
    size = np.select([values == 0, floats.is_denormal(values), np.isfinite(values)], [0, 1, 2], 3)
    is_quiet = (floats.bits_of(values) >> np.finfo(values.dtype).nmant - 1 & 1).astype(int)
    place = np.where(np.isnan(values), is_quiet, np.where(np.signbit(values), 5 - size, 6 + size))
    return classes >> place & 1 == 1


@functools.cache
def _two_over_pi() -> int:
    """Its first _FRACTION_BITS bits, by Machin's formula."""
    one = 1 << _FRACTION_BITS + 64

    def arc_cotangent(x: int) -> int:
        terms = (one // (n * x**n) for n in range(1, _FRACTION_BITS, 2))
        return sum(-term if index % 2 else term for index, term in enumerate(terms))

    return (2 * one << _FRACTION_BITS) // (16 * arc_cotangent(5) - 4 * arc_cotangent(239))


def _segment_of_two_over_pi(values: Array, segments: Array) -> Any:
    exponents = floats.exponent(values)
    shifts = 53 * (segments & 31).astype(int) + np.maximum(exponents - 1077, 0)
    bits = [(_two_over_pi() << shift + 53 >> _FRACTION_BITS) % 2**53 for shift in shifts.tolist()]
    return np.ldexp(np.array(bits, np.float64), 128 * (exponents >= 1968) - 53 - shifts)


def _negated(relation: Function) -> Function:
    return lambda a, b: ~relation(a, b)


_ORDERED: dict[str, Function] = {
    **{name: getattr(operator, name) for name in ("lt", "eq", "le", "gt", "ge")},
    "lg": lambda a, b: (a < b) | (a > b),
}
_RELATIONS: dict[str, Function] = {
    **_ORDERED,
    **{f"n{name}": _negated(relation) for name, relation in _ORDERED.items()},
    "u": lambda a, b: (a != a) | (b != b),
    "o": _negated(_has_nan),
    "f": lambda a, b: a < a,
    "tru": lambda a, b: ~(a < a),
}
_ALL = "f16 f32 f64"
_MAD = _unfused(np.multiply)

# fmt: off
OPERATIONS: dict[str, Operation] = {
    **family("add_T", _ALL, "T = T T", np.add),
    **family("sub_T", "f16 f32", "T = T T", np.subtract),
    **family("subrev_T", "f16 f32", "T = T T", lambda a, b: b - a),
    **family("mul_T", _ALL, "T = T T", np.multiply),
    **family("mul_legacy_T", "f32", "T = T T", _legacy_multiply),
    **family("fma_T fmac_T", "f32 f64", "T = T T T", floats.fma),
    **family("fmaak_f32 fmamk_f32", "f32", "T = T T T", floats.fma),
    **family("fma_T", "f16", "T = T T T", floats.fma, keeps_half=True),
    **family("fma_legacy_T", "f16", "T = T T T", floats.fma),
    **family("mad_T mac_T madak_T madmk_T", "f32", "T = T T T", _MAD),
    **family("mad_T mac_T", "f16", "T = T T T", _MAD, keeps_half=True),
    **family("mad_legacy_T madak_T madmk_T", "f16", "T = T T T", _MAD),
    **family("mad_legacy_T", "f32", "T = T T T", _unfused(_legacy_multiply)),

    **family("min_T", _ALL, "T = T T", minimum),
    **family("max_T", _ALL, "T = T T", maximum),
    **family("min3_T", "f32", "T = T T T", _of_three(minimum)),
    **family("max3_T", "f32", "T = T T T", _of_three(maximum)),
    **family("med3_T", "f32", "T = T T T", _median),
    **family("min3_T", "f16", "T = T T T", _of_three(minimum), keeps_half=True),
    **family("max3_T", "f16", "T = T T T", _of_three(maximum), keeps_half=True),
    **family("med3_T", "f16", "T = T T T", _median, keeps_half=True),
    **family("minimum3_T", "f16 f32", "T = T T T", _of_three(minimum, spreads_nan=True)),
    **family("maximum3_T", "f16 f32", "T = T T T", _of_three(maximum, spreads_nan=True)),

    **family("floor_T", _ALL, "T = T", np.floor),
    **family("ceil_T", _ALL, "T = T", np.ceil),
    **family("trunc_T", _ALL, "T = T", np.trunc),
    **family("rndne_T", _ALL, "T = T", np.rint),
    **family("fract_T", _ALL, "T = T", _fraction),
    **family("frexp_mant_T", _ALL, "T = T", lambda a: np.frexp(a)[0]),
    **family("frexp_exp_i32_T", "f32 f64", "i32 = T", lambda a: np.frexp(a)[1] * np.isfinite(a)),
    **family("frexp_exp_i16_T", "f16", "i16 = T", lambda a: np.frexp(a)[1] * np.isfinite(a)),
    **family("ldexp_T", "f32 f64", "T = T i32", np.ldexp),
    **family("ldexp_T", "f16", "T = T i16", np.ldexp),

    **family("rcp_T", _ALL, "T = T", _transcendental(np.reciprocal)),
    **family("rcp_iflag_T", "f32", "T = T", _transcendental(np.reciprocal)),
    **family("sqrt_T", _ALL, "T = T", _transcendental(np.sqrt)),
    **family("rsq_T", _ALL, "T = T", _transcendental(lambda a: 1 / np.sqrt(a))),
    **family("exp_T exp_legacy_T", "f16 f32", "T = T", _transcendental(np.exp2)),
    **family("log_T log_legacy_T", "f16 f32", "T = T", _transcendental(np.log2)),
    **family("sin_T", "f16 f32", "T = T", _transcendental(_sine_of_turns)),
    **family("cos_T", "f16 f32", "T = T", _transcendental(lambda a: _sine_of_turns(a % 1 + 0.25))),
    **family("trig_preop_T", "f64", "T = T u32", _segment_of_two_over_pi),

    **family("div_scale_T", "f32 f64", "T mask = T T T", division.scale, keeps_denormals=True),
    **family("div_fmas_T", "f32 f64", "T = T T T mask", division.fmas, keeps_denormals=True),
    **family("div_fixup_T", "f32 f64", "T = T T T", division.fixup),
    **family("div_fixup_T", "f16", "T = T T T", division.fixup, keeps_half=True),
    **family("div_fixup_legacy_T", "f16", "T = T T T", division.fixup),

    **family("cmp_class_T cmpx_class_T", _ALL, "mask = T u32", _is_in_class, keeps_denormals=True),
}
# fmt: on
for _name, _relation in _RELATIONS.items():
    OPERATIONS |= family(f"cmp_{_name}_T cmpx_{_name}_T", _ALL, "mask = T T", _relation)

DECODERS: dict[str, Decoder] = {**OPERATIONS}
