"""Removes the sequence edges that other edges imply."""

from dataclasses import dataclass

from asyncgen.graph.control import ControlGraph


@dataclass(frozen=True)
class Simplify:
    """Every pair of nodes compares as before. Raises GraphError for a cycle."""

    def apply(self, graph: ControlGraph) -> ControlGraph:
        simplified = graph.copy(sequences=False)
        for parent in graph.containers():
            body = graph.in_order(parent)
            places = {node: place for place, node in enumerate(body)}
            reaches = dict.fromkeys(body, 0)
            for node in reversed(body):
                # Whatever implies an edge leads through an earlier successor.
                for later in sorted(graph.successors(node), key=places.__getitem__):
                    if not reaches[node] >> places[later] & 1:
                        simplified.add_sequence(node, later)
                        reaches[node] |= reaches[later] | 1 << places[later]
        return simplified
