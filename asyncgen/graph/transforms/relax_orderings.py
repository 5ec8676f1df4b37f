"""Drops the orderings that no data needs, which leaves the rest to the scheduler."""

import itertools
from dataclasses import dataclass

from asyncgen.graph.control import ControlGraph
from asyncgen.graph.data import Datum
from asyncgen.graph.dataflow import footprints
from asyncgen.graph.operations import Scope


@dataclass(frozen=True)
class RelaxOrderings:
    """Two nodes stay in order only if one writes what the other touches. Nodes keep their numbers.

    Different tensors count as different memory. They may still be one array, as C and D may, if
    each store is computed from the loads that it overwrites.
    """

    def apply(self, graph: ControlGraph) -> ControlGraph:
        relaxed, touched = graph.copy(sequences=False), footprints(graph)
        for parent in graph.containers():
            scope = None if parent is None else graph[parent]
            if isinstance(scope, Scope) and scope.in_order:
                for pair in itertools.pairwise(graph.in_order(parent)):
                    relaxed.add_sequence(*pair)
                continue
            writer: dict[Datum, int] = {}
            readers: dict[Datum, list[int]] = {}
            for node in graph.in_order(parent):
                reads, writes = touched[node]
                earlier = [writer[datum] for datum in reads + writes if datum in writer]
                for datum in reads:
                    readers.setdefault(datum, []).append(node)
                for datum in writes:
                    earlier += readers.pop(datum, ())
                    writer[datum] = node
                for other in earlier:
                    if other != node:
                        relaxed.add_sequence(other, node)
        return relaxed
