"""Holds LDS loads back until multiplies have freed registers for them.

Left alone, a scheduler may issue every load of a trip before its first multiply.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from asyncgen.graph.chains import MultiplyChain
from asyncgen.graph.control import ControlGraph
from asyncgen.graph.data import Tile
from asyncgen.graph.operations import LoadLDSTile, Multiply


@dataclass(frozen=True)
class ScheduleMultiplyAndLDS:
    """Adds sequence edges from a body's chain of multiplies to its loads of each type of tile.

    The first loads have a head start. Each later one follows the multiply that makes last use of
    one more tile of its type. A load that refills a tile takes no new registers, and is not held.
    A body whose multiplies are not all ordered is left alone.
    """

    lead: int = 4
    """The head start is the least that puts each load this many multiplies before its use."""

    def apply(self, graph: ControlGraph) -> ControlGraph:
        scheduled = graph.copy()
        for parent in graph.containers():
            chain = MultiplyChain(graph, parent)
            if chain.is_ordered():
                for loads, last_uses in _by_type(graph, chain):
                    for position, load in self._pairs(chain, loads, last_uses):
                        scheduled.add_sequence(chain.multiplies[position], load)
        return scheduled

    def _pairs(
        self, chain: MultiplyChain, loads: list[int], last_uses: list[int]
    ) -> list[tuple[int, int]]:
        for head_start in range(1, len(loads)):
            held = zip(last_uses, loads[head_start:], strict=False)
            pairs = [(free, load) for free, load in held if not chain.is_refill(load)]
            if all(chain.needed_at(load) - free > max(self.lead, 0) for free, load in pairs):
                return pairs
        return []


def _by_type(graph: ControlGraph, chain: MultiplyChain) -> Iterator[tuple[list[int], list[int]]]:
    """For each type of tile, its loads, and the positions of the last uses of its tiles."""
    loads: dict[str, list[int]] = {}
    filled_by: dict[Tile, int] = {}
    last_uses: dict[tuple[Tile, int | None], int] = {}
    for node in chain.body:
        operation = graph[node]
        if isinstance(operation, LoadLDSTile):
            loads.setdefault(operation.tile.name, []).append(node)
            filled_by[operation.tile] = node
        elif isinstance(operation, Multiply):
            for tile in operation.factors + operation.scales:
                last_uses[tile, filled_by.get(tile)] = chain.deadlines[node]
    for name, nodes in loads.items():
        yield nodes, sorted(last for (tile, _), last in last_uses.items() if tile.name == name)
