"""Removes loads and assignments that would only put back what is there already."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from asyncgen.graph.control import ControlGraph
from asyncgen.graph.data import Datum, Tensor
from asyncgen.graph.operations import Assign, AssignTile, LoadLDSTile, LoadTile, Operation
from asyncgen.graph.outline import Block, Body, rewrite_bodies, walk


@dataclass(frozen=True)
class RemoveDuplicates:
    """One is dropped if its body has had an equal one, and nothing it touches has changed since."""

    def apply(self, graph: ControlGraph) -> ControlGraph:
        return rewrite_bodies(graph, _without_duplicates)


def _without_duplicates(body: Body) -> Iterator[Block]:
    versions = Counter[Datum | type[Tensor]]()
    seen: dict[Operation, list[int]] = {}

    def state(operation: Operation) -> list[int]:
        return [versions[_memory(datum)] for datum in operation.reads + operation.writes]

    for block in body:
        operation = block.operation
        can_repeat = isinstance(operation, LoadTile | LoadLDSTile | Assign | AssignTile)
        if can_repeat and seen.get(operation) == state(operation):
            continue
        versions.update(_memory(datum) for inner in walk([block]) for datum in inner.writes)
        if can_repeat and not any(datum in operation.reads for datum in operation.writes):
            seen[operation] = state(operation)
        yield block


def _memory(datum: Datum) -> Datum | type[Tensor]:
    """Two tensors may be one array."""
    return Tensor if isinstance(datum, Tensor) else datum
