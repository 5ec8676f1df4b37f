"""Spreads a loop's other work evenly between its multiplies.

A scheduler looks one instruction ahead and cannot see round the back edge. It would issue copies
in bursts, and a barrier right behind the LDS accesses that it has to wait for.
"""

import bisect
import itertools
from collections import Counter
from dataclasses import dataclass

from asyncgen.graph.chains import MultiplyChain
from asyncgen.graph.control import ControlGraph
from asyncgen.graph.operations import (
    Assign,
    Barrier,
    LDSTransfer,
    LoadLDSTile,
    LoadTileToLDS,
    Loop,
    Multiply,
    Operation,
    SlideWindow,
    StoreLDSTile,
    Transfer,
)
from asyncgen.kernel.resources import divide_up

_STRETCHES = (1, 0.8, 0.64, 0.5, 0.4, 0.3, 0.2, 0.1, 0)
"""The gap between two transfers of a kind, as a share of what would fill the whole loop."""
_INSTRUCTIONS: dict[type[Operation], int] = {Assign: 2, LoadTileToLDS: 2, SlideWindow: 3}
"""About how many a node takes, where that is more than one."""


@dataclass(frozen=True)
class SpreadTransfers:
    """Adds an edge to each node from the multiply that it should follow, in loops with barriers.

    It takes the thinnest spread that still has every fragment and barrier on time.
    """

    lead: int = 4
    """How many multiplies an LDS access takes to complete."""

    def apply(self, graph: ControlGraph) -> ControlGraph:
        spread = graph.copy()
        for loop in graph.nodes(Loop):
            chain = MultiplyChain(graph, loop)
            if chain.is_ordered() and any(isinstance(graph[n], Barrier) for n in chain.body):
                for node, slot in _Spreader(graph, chain, self.lead).best().items():
                    if (position := min(slot, chain.deadlines[node] - 1)) >= 0:
                        spread.add_sequence(chain.multiplies[position], node)
        return spread


def _instructions(operation: Operation) -> int:
    if isinstance(operation, StoreLDSTile) and operation.column is not None:
        return 1 + operation.bits // operation.tile.type.bits  # About one for each element.
    return _INSTRUCTIONS.get(type(operation), 1)


class _Spreader:
    """A node's slot is the position of the multiply that it follows."""

    def __init__(self, graph: ControlGraph, chain: MultiplyChain, lead: int) -> None:
        self._graph, self._chain, self._lead = graph, chain, lead
        self._order = [node for node in chain.body if not isinstance(graph[node], Multiply)]
        self._kinds = Counter(type(graph[node]) for node in self._order)
        self._sizes = {node: _instructions(graph[node]) for node in self._order}
        self._instructions = sum(self._sizes.values())
        self._earliest = dict.fromkeys(chain.body, 0)
        for position, multiply in enumerate(chain.multiplies):
            for node in graph.successors(multiply):
                self._earliest[node] = position
        # A store stays in its own trip, and so a whole trip behind the load that it waits for.
        for node in self._order:
            if isinstance(graph[node], StoreLDSTile):
                self._earliest[node] = max(self._earliest[node], self._written_at(node))
        self._latest = {node: self._last_good_slot(node) for node in self._order}
        soonest = self._place(0, self._instructions)
        self._order.sort(key=lambda node: (soonest[node], chain.deadlines[node]))

    def best(self) -> dict[int, int]:
        least = divide_up(self._instructions, len(self._chain.multiplies))
        choices = itertools.product(_STRETCHES, range(least, least + 3))
        tried = []
        for slots in itertools.starmap(self._place, choices):
            if not self._lateness(slots):
                return slots
            tried.append(slots)
        return min(tried, key=self._lateness)

    def _place(self, stretch: float, capacity: int) -> dict[int, int]:
        graph, length = self._graph, len(self._chain.multiplies)
        ready, filled = dict(self._earliest), Counter[int]()
        next_turn = dict.fromkeys(self._kinds, 0.0)
        slots = {}
        for node in self._order:
            operation = graph[node]
            kind = type(operation)
            start = max(ready[node], next_turn[kind])
            slot = int(start)
            size = self._sizes[node]
            while filled[slot] and filled[slot] + size > capacity:
                slot += 1
            slots[node] = slot
            filled[slot] += size
            if isinstance(operation, Transfer):
                next_turn[kind] = start + stretch * length / self._kinds[kind]
            for later in graph.successors(node):
                waits = isinstance(operation, LDSTransfer) and isinstance(graph[later], Barrier)
                ready[later] = max(ready[later], slot + self._lead * waits)
        return slots

    def _lateness(self, slots: dict[int, int]) -> int:
        return sum(max(slot - self._latest[node], 0) for node, slot in slots.items())

    def _last_good_slot(self, node: int) -> int:
        operation, needed = self._graph[node], self._chain.needed_at(node)
        if isinstance(operation, LoadLDSTile):
            needed -= self._lead
        elif isinstance(operation, LoadTileToLDS):
            # The barrier that waits for it is in the next trip; it needs all the time until then.
            needed = min(needed, self._written_at(node))
        # The very last slot is kept for the loop's own instructions.
        return min(needed - 1, len(self._chain.multiplies) - 2)

    def _written_at(self, node: int) -> int:
        """How many multiplies came before it while the body was one chain."""
        return bisect.bisect(self._chain.multiplies, node)
