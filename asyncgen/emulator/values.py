"""The types that registers hold, and the ways between bits, lanes and numbers."""

import functools
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]

WAVE_SIZE = 64
LANES = np.arange(WAVE_SIZE)
ALL_LANES = (1 << WAVE_SIZE) - 1
WORD = 0xFFFFFFFF

POISON = 0x7FFB7FAD
"""What fills memory that nothing wrote: a NaN in f64, f32, f16 and bf16, and a wild offset."""

TYPES: dict[str, np.dtype[Any]] = {
    **{
        f"{letter}{bits}": np.dtype(f"{kind}{bits // 8}")
        for letter, kind in zip("buif", "uuif", strict=True)
        for bits in (16, 32, 64)
    },
    "u8": np.dtype(np.uint8),
    "i8": np.dtype(np.int8),
    "bf16": np.dtype(ml_dtypes.bfloat16),
}
"""By the names that opcodes give them."""

_SMALL_FLOATS: dict[str, type] = {
    "fp8": ml_dtypes.float8_e4m3fn,
    "bf8": ml_dtypes.float8_e5m2,
    "fp6": ml_dtypes.float6_e2m3fn,
    "bf6": ml_dtypes.float6_e3m2fn,
    "fp4": ml_dtypes.float4_e2m1fn,
}
_GFX942_FLOATS: dict[str, type] = {
    "fp8": ml_dtypes.float8_e4m3fnuz,
    "bf8": ml_dtypes.float8_e5m2fnuz,
}


def element_type(name: str, target: str) -> np.dtype[Any]:
    """One of TYPES or a small float. gfx942 has the FNUZ 8-bit formats, and gfx950 the OCP ones."""
    if name in TYPES:
        return TYPES[name]
    return np.dtype((_GFX942_FLOATS if target == "gfx942" else _SMALL_FLOATS)[name])


@functools.cache
def bits_in(dtype: np.dtype[Any]) -> int:
    """NumPy pads the 4- and 6-bit floats to a byte, and registers do not."""
    return {"float4": 4, "float6": 6}.get(dtype.name.partition("_")[0], 8 * dtype.itemsize)


def poisoned(size: int) -> Array:
    """So many bytes of POISON."""
    return np.full(-(-size // 4), POISON, np.uint32).view(np.uint8)[:size]


def signed(value: int, bits: int) -> int:
    """The low bits of a number, in two's complement."""
    sign = 1 << bits - 1
    return (value + sign) % (2 * sign) - sign


def lanes_of(mask: int) -> Array:
    """A 64-bit mask as one bool a lane."""
    octets = np.frombuffer(mask.to_bytes(8, "little"), np.uint8)
    return np.unpackbits(octets, bitorder="little").view(bool)


def mask_of(lanes: Array) -> int:
    return int.from_bytes(np.packbits(lanes, bitorder="little").tobytes(), "little")


def lane_bytes(registers: Array) -> Array:
    """Registers, one a row, as the bytes of each lane, one lane a row."""
    return registers.T.copy().view(np.uint8)


def split_fields(octets: Array, bits: int) -> Array:
    """Each row of bytes as fields of so many bits, lowest first."""
    if bits % 8 == 0:
        return octets.view(f"u{bits // 8}")
    stream = np.unpackbits(octets, axis=1, bitorder="little").reshape(len(octets), -1, bits)
    return np.packbits(stream, axis=2, bitorder="little")[..., 0]


def join_fields(fields: Array, bits: int) -> Array:
    """The inverse of `split_fields`."""
    if bits % 8 == 0:
        return np.ascontiguousarray(fields).view(np.uint8)
    stream = np.unpackbits(fields[..., None], axis=2, count=bits, bitorder="little")
    return np.packbits(stream.reshape(len(fields), -1), axis=1, bitorder="little")


def unpack(octets: Array, dtype: np.dtype[Any]) -> Array:
    """Each row of bytes as the numbers that are packed in it, in f64."""
    bits = bits_in(dtype)
    if bits in (4, 8):
        return _numbers_in_byte(dtype).take(octets, axis=0).reshape(len(octets), -1)
    return split_fields(octets, bits).view(dtype).astype(np.float64)


def pack(numbers: Array, dtype: np.dtype[Any]) -> Array:
    """The inverse of `unpack`, rounding to nearest."""
    return join_fields(numbers.astype(dtype).view(f"u{dtype.itemsize}"), bits_in(dtype))


@functools.cache
def _numbers_in_byte(dtype: np.dtype[Any]) -> Array:
    every_byte = np.arange(256, dtype=np.uint8)[:, None]
    return split_fields(every_byte, bits_in(dtype)).view(dtype).astype(np.float64)
