"""Puts the multiplies of each body in one order, and the transfers that feed them in the same."""

from dataclasses import dataclass

from asyncgen.graph.control import ControlGraph
from asyncgen.graph.operations import (
    LoadLDSTile,
    LoadTile,
    Multiply,
    Operation,
    StoreLDSTile,
    is_gather,
)

_ELEMENTS_IN_FLIGHT = 16


@dataclass(frozen=True)
class OrderMultiplies:
    """Waits count loads in order, so loads must be issued in the order in which they are needed."""

    def apply(self, graph: ControlGraph) -> ControlGraph:
        ordered = graph.copy()
        multiplies = graph.operations(Multiply).values()
        factors = {tile.name for op in multiplies for tile in op.factors + op.scales}
        staged = {store.tile for store in graph.operations(StoreLDSTile).values()}

        def chain_of(operation: Operation) -> str | type[Operation] | None:
            match operation:
                case LoadTile(tile) | LoadLDSTile(tile) if tile.name in factors:
                    return tile.name
                case LoadTile(tile) | StoreLDSTile(tile) if tile in staged:
                    return type(operation)
            return Multiply if isinstance(operation, Multiply) else None

        for parent in graph.containers():
            chains: dict[object, list[int]] = {}
            for node in graph.in_order(parent):
                if key := chain_of(graph[node]):
                    chain, distance = chains.setdefault(key, []), _overlap(graph[node])
                    if len(chain) >= distance:
                        ordered.add_sequence(chain[-distance], node)
                    chain.append(node)
        return ordered


def _overlap(operation: Operation) -> int:
    """A gather waits for its elements, so a few may run at once, as far as registers allow."""
    if isinstance(operation, LoadTile | LoadLDSTile) and is_gather(operation):
        return max(_ELEMENTS_IN_FLIGHT // len(operation.addresses), 1)
    return 1
