"""Checks that two orders of straight-line code compute the same thing.

It runs both on symbols, and knows nothing of the dependence graph or of how the order was found.
It shares with them the opcode tables and `kinds`, so cannot catch a mistake there.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from asyncgen.errors import AsyncgenError
from asyncgen.ir import masks
from asyncgen.ir.effects import Effects
from asyncgen.ir.tokens import Token
from schedulers.reordering.kinds import Kind, bits, buffers, is_in_order, kind_of

_Class = tuple[Kind, tuple[Token, ...]]
_END = -1
"""The term of the end of the code."""


class ReorderingError(AsyncgenError):
    """A new order failed its check. That is a fault in asyncgen, and not in the input."""


class _Outcome(NamedTuple):
    places: dict[int, int]
    """Where each term stands. A term is a number for an instruction and all that it depends on."""
    kinds: dict[int, Kind]
    """Of the terms that are not arithmetic."""
    completed: dict[int, int]
    """By term, where each access has been waited for."""


def verify(before: Sequence[Effects], after: Sequence[Effects]) -> None:
    """Raises ReorderingError unless `after` does what `before` does. Nops and waits may differ.

    Each instruction must get the same register values and follow the same conflicting accesses.
    An access that was complete before a write, a fence, a boundary or the end must still be, and
    so must any but a read that was complete before a read.
    """
    names: dict[object, int] = {}
    texts: dict[int, str] = {_END: "the end of the block"}
    old, new = _run(before, names, texts), _run(after, names, texts)
    for one, other in ((new, old), (old, new)):
        for term in one.places:
            if term not in other.places:
                raise ReorderingError(f"reordering would change what `{texts[term]}` computes")
    for access, term in _lost_waits(old, new):
        raise ReorderingError(
            f"reordering would lose the wait for `{texts[access]}` before `{texts[term]}`"
        )


def _lost_waits(old: _Outcome, new: _Outcome) -> Iterator[tuple[int, int]]:
    """Each access that is complete before some term in the old order only, with that term."""
    # Of the terms that have been passed on the way back, the first in the new order.
    first = first_but_reads = _END
    terms = list(old.kinds)
    for access, place in reversed(old.completed.items()):
        while terms and old.places[terms[-1]] > place:
            term = terms.pop()
            first = min(first, term, key=new.places.__getitem__)
            if old.kinds[term] is not Kind.READ:
                first_but_reads = min(first_but_reads, term, key=new.places.__getitem__)
        term = first_but_reads if old.kinds[access] is Kind.READ else first
        if new.completed.get(access, math.inf) > new.places[term]:
            yield access, term


def _run(code: Sequence[Effects], names: dict[object, int], texts: dict[int, str]) -> _Outcome:
    outcome = _Outcome({_END: len(code)}, {}, {})
    values: dict[int, int] = {}
    history = _History()
    twins: dict[object, int] = {}
    ordered, unordered = defaultdict[str, deque[int]](deque), defaultdict[str, deque[int]](deque)
    for place, effects in enumerate(code):
        form = effects.form
        for counter, left in effects.waits:
            for queue in (ordered[counter],) if left else (ordered[counter], unordered[counter]):
                while len(queue) > left:
                    outcome.completed.setdefault(queue.popleft(), place)
        if "wait" in form.traits or "nop" in form.traits or _only_rewrites_vcc(effects):
            continue
        own = kind_of(effects), buffers(effects)
        # A write counts as a read too, since it leaves the inactive lanes as they were.
        inputs = tuple(map(values.get, bits(effects.touched)))
        meaning = (form.name, effects.text, effects.tokens, inputs, history.followed_by(own))
        twin = twins[meaning] = twins.get(meaning, 0) + 1
        term = names.setdefault((meaning, twin), len(names))
        texts[term] = effects.text or form.name
        outcome.places[term] = place
        values |= dict.fromkeys(bits(effects.writes), term)
        history.add(own, term)
        for counter in form.counters:
            (ordered if is_in_order(form, counter) else unordered)[counter].append(term)
        if own[0] is not Kind.ARITHMETIC:
            outcome.kinds[term] = own[0]
    return outcome


class _History:
    """What has been run. The term of a boundary or a fence stands for all that it follows."""

    def __init__(self) -> None:
        self._boundary = self._fence = _END
        self._arithmetic = 0
        self._accesses = Counter[_Class]()

    def followed_by(self, own: _Class) -> Hashable:
        """All of it that an instruction of this class may not pass."""
        if own[0] is Kind.ARITHMETIC:
            return self._boundary
        accesses = frozenset(item for item in self._accesses.items() if _conflict(own, item[0]))
        return self._fence, accesses, self._arithmetic if own[0] is Kind.BOUNDARY else None

    def add(self, own: _Class, term: int) -> None:
        if own[0] is Kind.ARITHMETIC:
            self._arithmetic += 1
        elif own[0] in (Kind.READ, Kind.WRITE):
            self._accesses[own] += 1
        else:
            self._fence = term
            self._accesses.clear()
            if own[0] is Kind.BOUNDARY:
                self._boundary = term


def _only_rewrites_vcc(effects: Effects) -> bool:
    """The observers insert this before a branch, and it changes no value."""
    return effects.form.name == "s_mov_b64" and effects.reads == effects.writes == masks.VCC


def _conflict(one: _Class, access: _Class) -> bool:
    if one[0] is access[0] is Kind.READ:
        return False
    if one[0] in (Kind.FENCE, Kind.BOUNDARY) or not one[1] or not access[1]:
        return True
    return not set(one[1]).isdisjoint(access[1])
