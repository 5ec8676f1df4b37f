"""Which of two nodes comes first, from a table with a bit for each pair."""

import enum

lazy from asyncgen.graph.control import ControlGraph


class NodeOrdering(enum.Enum):
    LEFT_FIRST = "the left one comes first"
    RIGHT_FIRST = "the right one comes first"
    LEFT_IN_BODY_OF_RIGHT = "the left one is in the body of the right one"
    RIGHT_IN_BODY_OF_LEFT = "the right one is in the body of the left one"
    UNDEFINED = "nothing orders them"


class Orderings:
    """The answers for a graph as it is now."""

    def __init__(self, graph: ControlGraph) -> None:
        # Containers come before their bodies here, and each body is in order.
        nodes = graph.in_order(None)
        for node in nodes:
            nodes += graph.in_order(node)
        self._places = {node: place for place, node in enumerate(nodes)}
        inside = dict.fromkeys(nodes, 0)
        later = dict.fromkeys(nodes, 0)
        for node in reversed(nodes):
            for member in graph.body(node):
                inside[node] |= inside[member] | 1 << self._places[member]
            for successor in graph.successors(node):
                later[node] |= later[successor] | inside[successor] | 1 << self._places[successor]
        for node in nodes:
            for member in graph.body(node):
                later[member] |= later[node]
        # Testing a bit of an int takes longer as it grows; indexing bytes does not.
        size = len(nodes) // 8 + 1
        self._inside = {node: bits.to_bytes(size, "little") for node, bits in inside.items()}
        self._later = {node: bits.to_bytes(size, "little") for node, bits in later.items()}

    def compare(self, left: int, right: int) -> NodeOrdering:
        if self._has(self._later[left], right):
            return NodeOrdering.LEFT_FIRST
        if self._has(self._later[right], left):
            return NodeOrdering.RIGHT_FIRST
        if self._has(self._inside[right], left):
            return NodeOrdering.LEFT_IN_BODY_OF_RIGHT
        if self._has(self._inside[left], right):
            return NodeOrdering.RIGHT_IN_BODY_OF_LEFT
        return NodeOrdering.UNDEFINED

    def _has(self, row: bytes, node: int) -> bool:
        byte, bit = divmod(self._places[node], 8)
        return bool(row[byte] >> bit & 1)
