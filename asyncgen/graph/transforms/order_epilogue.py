"""Makes results leave block by block, so that no schedule holds them all in registers."""

from dataclasses import dataclass

from asyncgen.graph.control import ControlGraph
from asyncgen.graph.operations import AssignTile, LoadTile, StoreTile

_COMPUTED_AT_ONCE = 2
_LOADING_REGISTERS = 48
"""About how many may wait for loads, which thus run some blocks ahead."""


@dataclass(frozen=True)
class OrderEpilogue:
    """A block is a store and the nodes since the store before it."""

    def apply(self, graph: ControlGraph) -> ControlGraph:
        ordered = graph.copy()
        for parent in graph.containers():
            stores: list[int] = []
            for node in graph.in_order(parent):
                operation = graph[node]
                if isinstance(operation, StoreTile):
                    stores.append(node)
                elif isinstance(operation, LoadTile | AssignTile):
                    ahead = _COMPUTED_AT_ONCE
                    if isinstance(operation, LoadTile):
                        # A load also holds an address while it runs.
                        ahead = max(ahead, _LOADING_REGISTERS // (operation.tile.registers + 1))
                    if len(stores) >= ahead:
                        ordered.add_sequence(stores[-ahead], node)
        return ordered
