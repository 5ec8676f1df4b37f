"""A body's multiplies as a clock, by which its other nodes can be placed."""

import itertools

from asyncgen.graph.control import ControlGraph
from asyncgen.graph.data import Tile
from asyncgen.graph.operations import LoadLDSTile, Multiply
from asyncgen.graph.ordering import NodeOrdering


class MultiplyChain:
    """A position is an index into `multiplies`."""

    def __init__(self, graph: ControlGraph, parent: int | None) -> None:
        self._graph = graph
        self.body = graph.in_order(parent)
        self.multiplies: list[int] = []
        self._first_uses: dict[Tile, int] = {}
        for node in self.body:
            if isinstance(operation := graph[node], Multiply):
                for tile in operation.factors + operation.scales:
                    self._first_uses.setdefault(tile, len(self.multiplies))
                self.multiplies.append(node)
        self.deadlines = {node: position for position, node in enumerate(self.multiplies)}
        """The first position that must follow each node. An edge from before it closes no cycle."""
        for node in reversed(self.body):
            later = (self.deadlines[successor] for successor in graph.successors(node))
            self.deadlines.setdefault(node, min(later, default=len(self.multiplies)))

    def is_ordered(self) -> bool:
        """Whether there are multiplies, and the graph allows them only one order."""
        graph = self._graph
        return bool(self.multiplies) and all(
            second in graph.successors(first)
            or graph.compare(first, second) is NodeOrdering.LEFT_FIRST
            for first, second in itertools.pairwise(self.multiplies)
        )

    def is_refill(self, node: int) -> bool:
        """Whether it overwrites a tile that a multiply of this body has read before."""
        operation, end = self._graph[node], len(self.multiplies)
        uses = (self._first_uses.get(d, end) for d in operation.writes if isinstance(d, Tile))
        return min(uses, default=end) < self.deadlines[node]

    def needed_at(self, node: int) -> int:
        """Its deadline, counted on into the next trip for a fragment that is read ahead."""
        deadline, operation = self.deadlines[node], self._graph[node]
        if deadline == len(self.multiplies) and isinstance(operation, LoadLDSTile):
            return deadline + self._first_uses.get(operation.tile, 0)
        return deadline
