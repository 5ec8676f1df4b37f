"""Names for LDS buffers, so that waits can follow one buffer and leave the others in flight."""

import re
from typing import NamedTuple

from asyncgen.errors import AsyncgenError

LONGEST_RING = 64


class Token(NamedTuple):
    """One LDS buffer. Tokens that differ promise that their buffers do not overlap."""

    name: str
    slot: int = 0
    """In a ring, how many advances from now this buffer becomes slot 0."""
    slots: int = 1

    def __str__(self) -> str:
        return self.name if self.slots == 1 else f"{self.name}[{self.slot}/{self.slots}]"


def token(name: str) -> Token:
    """Name an LDS buffer. Mark the accesses to it with `instruction.on(token)`."""
    return ring(name, 1)[0]


class Ring(tuple[Token, ...]):
    """Buffers that are used in turn. `ring[0]` is this trip's and `ring[1]` the next one's."""

    __slots__ = ()


def ring(name: str, slots: int) -> Ring:
    """Name a ring of LDS buffers. Yield `advance(ring)` where the addresses move on."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][\w.]*", name, re.ASCII):
        raise AsyncgenError(f"{name!r} cannot name a token; use letters, digits, _ and .")
    if type(slots) is not int or not 1 <= slots <= LONGEST_RING:
        raise AsyncgenError(f"a ring has 1 to {LONGEST_RING} slots, not {slots}")
    return Ring(Token(name, slot, slots) for slot in range(slots))
