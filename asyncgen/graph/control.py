"""The control graph: operations, joined by body and sequence edges."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import rustworkx

from asyncgen.graph.errors import GraphError
from asyncgen.graph.operations import Container, Operation
from asyncgen.graph.ordering import NodeOrdering, Orderings


class ControlGraph:
    """Nodes are numbers, counted up as they are added.

    A body edge puts a node in the body of a container. A sequence edge orders two nodes of one
    body, with all that is nested in them. Nodes that no path orders may run interleaved.
    """

    def __init__(self) -> None:
        self._operations: dict[int, Operation] = {}
        self._parents: dict[int, int | None] = {}
        self._bodies: dict[int | None, dict[int, None]] = {None: {}}
        self._successors: dict[int, dict[int, None]] = {}
        self._predecessors: dict[int, dict[int, None]] = {}
        self._next = 0
        self._orderings: Orderings | None = None

    def add(
        self, operation: Operation, parent: int | None = None, after: Sequence[int] = ()
    ) -> int:
        """Add a node to the body of `parent`, with a sequence edge from each node of `after`."""
        if parent is not None and not isinstance(self[parent], Container):
            raise GraphError(f"{self.describe(parent)} has no body")
        for earlier in after:
            self._check_in_body(earlier, parent)
        node, self._next = self._next, self._next + 1
        self._operations[node], self._parents[node], self._successors[node] = operation, parent, {}
        self._predecessors[node] = dict.fromkeys(after)
        self._bodies[parent][node] = None
        if isinstance(operation, Container):
            self._bodies[node] = {}
        for earlier in after:
            self._successors[earlier][node] = None
        self._orderings = None
        return node

    def remove(self, node: int) -> None:
        """Remove a node with its body. What came before it still comes before what came after."""
        del self._bodies[self.parent(node)][node]
        earlier, later = self.predecessors(node), self.successors(node)
        for first, second in itertools.product(earlier, later):
            if node not in (first, second):
                self.add_sequence(first, second)
        for first in earlier:
            del self._successors[first][node]
        for second in later:
            del self._predecessors[second][node]
        removed = [node]
        for each in removed:
            removed += self._bodies.pop(each, ())
            del self._operations[each], self._parents[each]
            del self._successors[each], self._predecessors[each]
        self._orderings = None

    def add_sequence(self, first: int, second: int) -> None:
        """Raises GraphError unless both are in one body."""
        self._check_in_body(first, self.parent(second))
        self._successors[first][second] = self._predecessors[second][first] = None
        self._orderings = None

    def remove_sequence(self, first: int, second: int) -> None:
        if second not in self.successors(first):
            raise GraphError(f"no sequence edge leads from {self.describe(first)} to {second}")
        del self._successors[first][second], self._predecessors[second][first]
        self._orderings = None

    def _check_in_body(self, node: int, parent: int | None) -> None:
        if self.parent(node) != parent:
            raise GraphError(
                f"a sequence edge joins nodes of one body, but {self.describe(node)} is in "
                "another; order their containers instead"
            )

    def copy(self, *, sequences: bool = True) -> ControlGraph:
        """A graph with the same node numbers, and optionally without the sequence edges."""
        other = ControlGraph()
        other._operations, other._parents = dict(self._operations), dict(self._parents)
        other._bodies = {node: dict(body) for node, body in self._bodies.items()}
        other._successors, other._predecessors = (
            {node: dict(others) if sequences else {} for node, others in edges.items()}
            for edges in (self._successors, self._predecessors)
        )
        other._next = self._next
        return other

    def __getitem__(self, node: int) -> Operation:
        try:
            return self._operations[node]
        except KeyError:
            raise GraphError(f"the graph has no node {node!r}") from None

    def __len__(self) -> int:
        return len(self._operations)

    def nodes(self, kind: type[Operation] = Operation) -> list[int]:
        return list(self.operations(kind))

    def operations[Kind: Operation](self, kind: type[Kind]) -> dict[int, Kind]:
        """The nodes of one kind, each with its operation."""
        return {node: op for node, op in self._operations.items() if isinstance(op, kind)}

    def parent(self, node: int) -> int | None:
        self[node]
        return self._parents[node]

    def body(self, parent: int | None) -> list[int]:
        """The nodes directly in a container, or in none, as they were added."""
        return list(self._bodies.get(parent, ()))

    def containers(self) -> list[int | None]:
        """Whatever has a body, starting with None for the nodes that are in none."""
        return list(self._bodies)

    def successors(self, node: int) -> list[int]:
        self[node]
        return list(self._successors[node])

    def predecessors(self, node: int) -> list[int]:
        self[node]
        return list(self._predecessors[node])

    def sequence_edges(self) -> list[tuple[int, int]]:
        return [(first, second) for first, later in self._successors.items() for second in later]

    def body_edges(self) -> list[tuple[int, int]]:
        return [(parent, node) for node, parent in self._parents.items() if parent is not None]

    def _sequence_graph(self, parent: int | None) -> rustworkx.PyDiGraph[int, None]:
        """One body for rustworkx, with node numbers as payloads. Raises GraphError for a cycle."""
        graph: rustworkx.PyDiGraph[int, None] = rustworkx.PyDiGraph()
        body = self.body(parent)
        places = dict(zip(body, graph.add_nodes_from(body), strict=True))
        graph.add_edges_from_no_data(
            [(places[node], places[later]) for node in body for later in self._successors[node]]
        )
        if not rustworkx.is_directed_acyclic_graph(graph):
            cycle = next(iter(rustworkx.simple_cycles(graph)))
            names = " -> ".join(self.describe(graph[place]) for place in [*cycle, cycle[0]])
            raise GraphError(f"the sequence edges form a cycle: {names}")
        return graph

    def in_order(self, parent: int | None) -> list[int]:
        """A body in an order that its edges allow, and otherwise as it was added."""
        body = self.body(parent)
        if all(later > node for node in body for later in self._successors[node]):
            return body
        return rustworkx.lexicographical_topological_sort(
            self._sequence_graph(parent), key=lambda node: f"{node:012}"
        )

    def compare(self, left: int, right: int) -> NodeOrdering:
        """Takes constant time, apart from the first call after an edit.

        Raises GraphError for a node that is not there, or if the graph has a cycle.
        """
        self[left], self[right]
        if self._orderings is None:
            self._orderings = Orderings(self)
        return self._orderings.compare(left, right)

    def describe(self, node: int) -> str:
        return f"{type(self[node]).__name__} {node}"


class TopologicalCompare:
    """Compares nodes for sorting: `sorted(nodes, key=TopologicalCompare(graph).key)`."""

    def __init__(self, graph: ControlGraph) -> None:
        self._graph = graph
        self.key: Callable[[int], Any] = functools.cmp_to_key(self)

    def __call__(self, left: int, right: int) -> int:
        """Negative if `left` comes first. Raises GraphError if neither does."""
        ordering = self._graph.compare(left, right)
        if ordering is NodeOrdering.LEFT_FIRST:
            return -1
        if ordering is NodeOrdering.RIGHT_FIRST:
            return 1
        if left == right:
            return 0
        pair = f"{self._graph.describe(left)} and {self._graph.describe(right)}"
        raise GraphError(f"{pair} cannot be sorted: {ordering.value}")
