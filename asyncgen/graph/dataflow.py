"""What each node reads and writes, with all that is nested in it."""

from typing import NamedTuple

from asyncgen.graph.control import ControlGraph
from asyncgen.graph.data import Datum


class Footprint(NamedTuple):
    reads: tuple[Datum, ...]
    writes: tuple[Datum, ...]

    @property
    def touches(self) -> tuple[Datum, ...]:
        return tuple(dict.fromkeys(self.reads + self.writes))


def footprints(graph: ControlGraph) -> dict[int, Footprint]:
    found: dict[int, Footprint] = {}
    for node in reversed(graph.nodes()):  # A container is added before its body.
        own = Footprint(graph[node].reads, graph[node].writes)
        if parts := [found[member] for member in graph.body(node)]:
            reads = dict.fromkeys(datum for part in (own, *parts) for datum in part.reads)
            writes = dict.fromkeys(datum for part in (own, *parts) for datum in part.writes)
            own = Footprint(tuple(reads), tuple(writes))
        found[node] = own
    return found
