"""Cuts a workgroup's LDS into named buffers, each with its token."""

from typing import NamedTuple

from asyncgen.errors import AsyncgenError
from asyncgen.ir.tokens import Ring, Token, ring
from asyncgen.isa.numbers import as_integer
from asyncgen.isa.targets import Target
from asyncgen.kernel.resources import COMPUTE_UNITS, round_up


class LdsBuffer(NamedTuple):
    """One buffer, or a ring of equal ones that lie one after another."""

    offset: int
    """The address of its first byte."""
    stride: int
    """The bytes from one slot to the next: the size, rounded up to the alignment."""
    ring: Ring
    """A token for each slot."""

    @property
    def token(self) -> Token:
        """Mark each access with `instruction.on(buffer.token)`. In a ring, this trip's slot."""
        return self.ring[0]


class Lds:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._buffers: dict[str, LdsBuffer] = {}
        self.size = 0

    def allocate(self, name: str, size: int, slots: int, align: int) -> LdsBuffer:
        size, slots = _positive("size", size), _positive("number of slots", slots)
        align = _positive("alignment", align)
        if align & align - 1:
            raise AsyncgenError(f"an alignment is a power of two, not {align}")
        if name in self._buffers:
            raise AsyncgenError(f"there is an LDS buffer named {name} already")
        buffer = LdsBuffer(round_up(self.size, align), round_up(size, align), ring(name, slots))
        end = buffer.offset + buffer.stride * (slots - 1) + size
        if end > (limit := COMPUTE_UNITS[self._target.name].lds):
            others = "".join(f"; {other} is at {b.offset}" for other, b in self._buffers.items())
            raise AsyncgenError(
                f"out of LDS: {name} would end at byte {end}, and {self._target.name} has {limit}"
                + others
            )
        self._buffers[name], self.size = buffer, end
        return buffer


def _positive(what: str, given: object) -> int:
    number = as_integer(given)
    if number is None or number < 1:
        raise AsyncgenError(f"an LDS buffer's {what} is a positive integer, not {given!r}")
    return number
