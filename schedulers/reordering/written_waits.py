"""Works out what each wait of a program is for, by following every path back from it."""

import enum
from collections.abc import Sequence
from typing import NamedTuple

from asyncgen.ir.effects import Effects
from observers.blocks import Block
from schedulers.reordering.kinds import Kind, is_in_order, kind_of

_FARTHEST = 128
"""How many blocks and earlier waits a search may pass. Without a limit, every wait of a long row
of conditionals would look back over all the others."""


class Purpose(NamedTuple):
    """What one wait completes on any path, as indexes into the code."""

    accesses: list[int]
    youngest: list[int]
    """Those at which a count other than zero ends."""
    unseen: bool
    """It may be there for accesses that the code does not show, such as a caller's."""
    registers_alone: bool
    """All that it completes are plain loads into registers."""
    untraced: list[str]
    """The counters on which its count ends too far back to be found."""


class _End(enum.Enum):
    """How a search back from a wait ends."""

    SEEN = enum.auto()
    UNSEEN = enum.auto()
    """Some path leaves the visible code."""
    TOO_FAR = enum.auto()


class WrittenWaits:
    def __init__(
        self, code: Sequence[Effects], blocks: Sequence[Block], predecessors: Sequence[list[int]]
    ) -> None:
        self._code, self._blocks, self._predecessors = code, blocks, predecessors
        self._may_be_called = any("jump" in effects.form.traits for effects in code)

    def purpose(self, block: int, index: int) -> Purpose:
        """That of the wait at `index`, which lies in this block."""
        accesses: set[int] = set()
        youngest: set[int] = set()
        unseen, untraced = False, []
        for counter, left in self._code[index].waits:
            end = self._trace(block, index, counter, left, accesses, youngest)
            unseen |= end is not _End.SEEN
            if left and end is _End.TOO_FAR:
                untraced.append(counter)
        unseen |= not accesses
        alone = not unseen and all(_is_plain_load(self._code[at]) for at in accesses)
        return Purpose(sorted(accesses), sorted(youngest), unseen, alone, untraced)

    def _trace(
        self, block: int, index: int, counter: str, left: int, found: set[int], youngest: set[int]
    ) -> _End:
        """Add what it completes on one counter."""
        unseen, passed = False, 0
        # `skip` accesses in order stay in flight (-1 once the count has ended), and an earlier
        # wait has completed all but `reach` of them.
        pending: list[tuple[int, int, int, int | None]] = [(block, index, left or -1, None)]
        visited = set(pending)
        while pending:
            number, stop, skip, reach = pending.pop()
            for at in reversed(range(self._blocks[number].start, stop)):
                effects = self._code[at]
                form = effects.form
                earlier = dict(effects.waits).get(counter) if effects.waits else None
                if earlier is not None:
                    reach = earlier if reach is None else min(reach, earlier)
                    passed += 1
                if earlier == 0 or (left and reach == 0):
                    break
                if passed > _FARTHEST:
                    return _End.TOO_FAR
                unseen |= "call" in form.traits or "unknown" in form.traits
                # The tables give some cache operations no counter, though waits cover them.
                counted = counter in form.counters
                if "cache" in form.traits or (counted and not is_in_order(form, counter)):
                    found.add(at)
                elif counted and reach != 0:
                    if skip <= 0:
                        found.add(at)
                    if skip == 0:
                        youngest.add(at)
                    skip, reach = max(skip - 1, -1), reach and reach - 1
            else:
                before = self._predecessors[number]
                unseen |= self._may_be_called and all(other >= number for other in before)
                places = {(other, self._blocks[other].stop, skip, reach) for other in before}
                pending += places - visited
                visited |= places
                passed += 1
        return _End.UNSEEN if unseen else _End.SEEN


def _is_plain_load(effects: Effects) -> bool:
    fills_registers = kind_of(effects) is Kind.READ and bool(effects.writes)
    return fills_registers and "flat" not in effects.form.traits
