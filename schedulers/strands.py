"""Which pieces of streams come before which, under every schedule.

A stream is cut into strands wherever it starts a scheduler, posts or is let through by a signal.
Strands that follow one another lie on a chain, so all that comes before one is a place on each
chain: a vector clock. Its size depends on how many streams run side by side, not on how long.
"""

from collections.abc import Mapping

Strand = tuple[int, int]
"""A chain, and a place on it from 1."""
Before = Mapping[int, int]
"""The last place reached on each chain. Streams share these, so none is ever changed."""

NOTHING: Before = frozendict()
SETTLED_RIVAL: Strand = (0, 1)
SETTLED_STRAND: Strand = (0, 2)
SETTLED: Before = frozendict([SETTLED_STRAND])
"""Two strands stand for all that happened before streams began to run side by side."""


def precedes(strand: Strand, before: Before) -> bool:
    return before.get(strand[0], 0) >= strand[1]


def includes(before: Before, other: Before) -> bool:
    for chain, place in other.items():  # noqa: SIM110 - `all` takes twice as long
        if before.get(chain, 0) < place:
            return False
    return True


def absorb(before: dict[int, int], other: Before) -> dict[int, int]:
    for chain, place in other.items():
        if before.get(chain, 0) < place:
            before[chain] = place
    return before


def joined(one: Before, other: Before) -> Before:
    return absorb({**one}, other) if len(one) >= len(other) else absorb({**other}, one)


class Chains:
    """Hands out strands."""

    def __init__(self) -> None:
        self._ends = [SETTLED_STRAND[1]]

    def after(self, before: Before, usual: int) -> Strand:
        """Extend a chain that ends within `before`, `usual` if that does, or else begin one."""
        ends, chain = self._ends, usual
        if before.get(usual) != ends[usual]:
            chain = next((c for c, place in before.items() if place == ends[c]), len(ends))
            if chain == len(ends):
                ends.append(0)
        ends[chain] += 1
        return chain, ends[chain]
