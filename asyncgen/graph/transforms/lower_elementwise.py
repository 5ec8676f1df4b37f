"""Divides operations on whole result tiles as the accumulators are divided."""

import itertools
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from asyncgen.graph.addressing import global_address
from asyncgen.graph.control import ControlGraph
from asyncgen.graph.data import WORKGROUP, Storage, Tile, Window
from asyncgen.graph.expressions import Index, Var
from asyncgen.graph.operations import (
    AssignTile,
    Conditional,
    Kernel,
    LoadTile,
    Loop,
    Multiply,
    Operation,
    StoreTile,
)
from asyncgen.graph.outline import Block, Body, nest, rewrite_bodies
from asyncgen.graph.tiling import RUN, Tiling

_BLOCK, _BAND = Var("block"), Var("band")


@dataclass(frozen=True)
class LowerElementwise:
    """Each operation becomes a loop over a wave's blocks, in two versions.

    A workgroup whose tile lies within the columns moves four elements at a time. One at the edge
    moves and checks each element. That would be half of a large kernel's code, so it stays a loop
    over bands, each a row of blocks.
    """

    tiling: Tiling

    def apply(self, graph: ControlGraph) -> ControlGraph:
        multiplies = graph.operations(Multiply).values()
        accumulators = {multiply.accumulator.name: multiply.accumulator for multiply in multiplies}
        tiling, columns = self.tiling, self.tiling.columns
        overhang = (WORKGROUP[0] + 1) * columns.tile - columns.size
        band = tiling.blocks(columns) if _has_one_epilogue(graph) else tiling.accumulators
        bands = Loop(_BAND, tiling.accumulators // band, unroll=False)

        def lower(body: Body) -> Iterator[Block]:
            for is_whole, group in itertools.groupby(body, lambda b: _is_whole(b.operation)):
                if not is_whole:
                    yield from group
                    continue
                run = [block.operation for block in group]
                inside = (self._piece(op, accumulators, _BLOCK, at_edge=False) for op in run)
                yield nest(
                    Conditional(1 - overhang, "inside"), *_loops(inside, tiling.accumulators)
                )
                block = _BAND * band + _BLOCK
                edge = (self._piece(op, accumulators, block, at_edge=True) for op in run)
                trip = (*self._bring_down(accumulators.values(), band), *_loops(edge, band))
                yield nest(Conditional(overhang, "edge"), nest(bands, *trip))

        return rewrite_bodies(graph, lower)

    def _bring_down(self, accumulators: Collection[Tile], band: int) -> Iterator[Block]:
        """Registers cannot be indexed, so each band in turn takes the place of the first."""
        for number in range(1, self.tiling.accumulators // band):
            moves = (
                AssignTile(tile._replace(at=(_BLOCK,)), tile._replace(at=(number * band + _BLOCK,)))
                for tile in accumulators
            )
            yield nest(Conditional(1 - (_BAND ^ number), f"band {number}"), *_loops(moves, band))

    def _piece(
        self, whole: Operation, accumulators: Collection[str], block: Index, at_edge: bool
    ) -> Operation:
        tiling = self.tiling
        suffix, storage = (".edge", Storage.SPREAD) if at_edge else ("", Storage.PACKED)

        def divide(item: Any) -> Any:
            if isinstance(item, Window):
                ragged = tuple(axis for axis in item.ragged if at_edge or axis != tiling.columns)
                return replace(item, name=item.name + suffix, ragged=ragged)
            if not isinstance(item, Tile):
                return item
            piece = item._replace(elements=tiling.mfma.results, at=(_BLOCK,))
            if item.name in accumulators:
                return piece._replace(storage=Storage.ACCUMULATOR)
            return piece._replace(name=item.name + suffix, storage=storage)

        operation = whole.mapped(divide)
        if isinstance(operation, LoadTile | StoreTile):
            together = 1 if at_edge else RUN
            addresses = tuple(
                global_address(operation.window, tiling.result(block, element))
                for element in range(0, tiling.mfma.results, together)
            )
            bits = together * operation.tile.type.bits
            operation = replace(operation, addresses=addresses, bits=bits)
        return operation


def _loops(operations: Iterable[Operation], blocks: int) -> Iterator[Block]:
    return (nest(Loop(_BLOCK, blocks), operation) for operation in operations)


def _is_whole(operation: Operation) -> bool:
    return isinstance(operation, LoadTile | AssignTile | StoreTile) and not operation.tile.elements


def _has_one_epilogue(graph: ControlGraph) -> bool:
    """Whether the operations on whole tiles all end the kernel, and so may use accumulators up."""
    count = sum(_is_whole(graph[node]) for node in graph.nodes())
    return any(
        all(_is_whole(graph[node]) for node in graph.in_order(kernel)[-count:])
        for kernel in graph.nodes(Kernel)
    )
