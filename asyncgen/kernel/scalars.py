"""The scalar types of arguments and constants."""

import math
import numbers
import struct
from typing import NamedTuple

from asyncgen.errors import AsyncgenError, InstructionError
from asyncgen.isa.numbers import as_integer

_PACKING = {"f16": "<e", "f32": "<f", "f64": "<d"}
_BF16_PRECISION, _BF16_LEAST_STEP = 8, -133


class Scalar(NamedTuple):
    name: str
    size: int
    """In bytes."""

    @property
    def signed(self) -> bool:
        return self.name[0] == "i"

    def pack(self, number: float) -> bytes:
        """A number as memory holds it. Raises InstructionError if this type cannot."""
        try:
            if self.name[0] in "iu":
                if (integer := as_integer(number)) is not None:
                    return integer.to_bytes(self.size, "little", signed=self.signed)
            elif isinstance(number, numbers.Real):
                if self.name == "bf16":
                    return struct.pack("<f", _nearest_bf16(float(number)))[2:]
                return struct.pack(_PACKING[self.name], float(number))
        except OverflowError:
            pass
        raise InstructionError(f"{self.name} cannot hold {number!r}")


SCALARS = {
    name: Scalar(name, int(name.lstrip("biuf")) // 8)
    for name in ("i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "bf16", "f32", "f64")
}


def find_scalar(name: str) -> Scalar:
    if not isinstance(name, str) or name not in SCALARS:
        raise AsyncgenError(f"unknown type {name!r}; the types are {', '.join(SCALARS)}")
    return SCALARS[name]


def _nearest_bf16(number: float) -> float:
    """Rounds once, to even. Going by way of f32 would round twice."""
    if not math.isfinite(number):
        return number
    step = max(math.frexp(number)[1] - _BF16_PRECISION, _BF16_LEAST_STEP)
    return math.copysign(math.ldexp(round(math.ldexp(number, -step)), step), number)
