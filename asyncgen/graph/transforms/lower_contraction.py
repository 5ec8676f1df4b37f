"""Turns a contraction into loops of multiplies, and moves the loads that feed it into them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from asyncgen.graph.control import ControlGraph
from asyncgen.graph.data import Buffer, Storage, Tile, Window
from asyncgen.graph.errors import GraphError
from asyncgen.graph.expressions import Index, Var, select
from asyncgen.graph.operations import (
    AssignTile,
    Conditional,
    Contraction,
    LoadLDSTile,
    LoadTile,
    LoadTileToLDS,
    Loop,
    Multiply,
    Operation,
    Scope,
)
from asyncgen.graph.outline import Block, Body, nest, rewrite_bodies
from asyncgen.graph.tiling import WIDEST, Tiling

_TRIP, _SLICE = Var("trip"), Var("slice")
_STEP, _PART, _ROW, _COLUMN = Var("step"), Var("part"), Var("row"), Var("column")


@dataclass(frozen=True)
class LowerContraction:
    """The main loop takes whole tiles of the depth, so its loads need no checks along it.

    A tail loop takes what is left, one MFMA deep, from global memory with every element checked.
    """

    tiling: Tiling

    def apply(self, graph: ControlGraph) -> ControlGraph:
        if len(graph.nodes(Contraction)) > 1:
            raise GraphError("a kernel can have one contraction, since it has one tiling")
        return rewrite_bodies(graph, self._lower)

    def _lower(self, body: Body) -> Iterator[Block]:
        operations = [block.operation for block in body]
        contraction = next((op for op in operations if isinstance(op, Contraction)), None)
        feeders = _feeders(contraction, operations) if contraction else []
        for block in body:
            if block.operation is contraction:
                yield from self._loops(contraction, feeders)
            elif block.operation not in feeders:
                yield block

    def _loops(self, contraction: Contraction, feeders: list[Operation]) -> Iterator[Block]:
        tiling, depth = self.tiling, self.tiling.depth
        inputs = (*contraction.factors, *contraction.scales)
        writers = {datum: op for op in feeders for datum in op.writes}
        loads = [op for op in map(writers.get, inputs) if isinstance(op, LoadTile | LoadLDSTile)]
        if len(loads) < len(inputs):
            raise GraphError("the inputs of a contraction must be loaded in the same body")
        windows = {d.tensor: d for op in feeders for d in op.reads if isinstance(d, Window)}
        copies = [op for op in feeders if op not in loads]
        trips = self._whole_tiles(copies)

        def on_trip(item: Any) -> Any:
            return self._along(item, _TRIP * depth.tile) if isinstance(item, Window) else item

        clear = AssignTile(self._accumulator(contraction, _ROW), 0)
        yield nest(
            Scope("clear the accumulators", in_order=True),
            nest(Loop(_ROW, tiling.accumulators), clear),
        )

        loads = [load.mapped(on_trip) for load in loads]
        steps = nest(Loop(_STEP, tiling.steps), self._multiplies(contraction, loads, tiling.parts))
        main = nest(Loop(_TRIP, trips), *(copy.mapped(on_trip) for copy in copies), steps)
        yield nest(Conditional(trips, "whole tiles"), main)

        done, deep = trips * depth.tile, tiling.mfma.depth
        checked = []
        for load in loads:
            window = self._along(windows[load.tensor], done + _SLICE * deep)
            window = replace(window, name=f"{window.name}.tail", ragged=(*window.ragged, depth))
            checked.append(LoadTile(load.tile._replace(name=f"{load.tile.name}.tail"), window))
        step = nest(Loop(_STEP, 1), self._multiplies(contraction, checked, parts=1))
        tail = nest(Loop(_SLICE, (depth.size - done + (deep - 1)) // deep), step)
        yield nest(Conditional(depth.size - done, "the rest of the depth"), tail)

    def _whole_tiles(self, copies: Sequence[Operation]) -> Index:
        """None, in a workgroup where a wide load of a transposed factor would cross its edge."""
        trips = self.tiling.depth.size // self.tiling.depth.tile
        for copy in copies:
            if isinstance(copy, LoadTile | LoadTileToLDS):
                window, axis = copy.window, copy.window.tensor.axes[1]
                if axis in window.ragged:
                    room, together = window.room(axis), WIDEST * 8 // window.tensor.type.bits
                    trips = select(select(axis.tile - room, axis.size % together, 0), 0, trips)
        return trips

    def _along(self, window: Window, start: Index) -> Window:
        row, column = window.origin
        is_first = window.tensor.axes[0] == self.tiling.depth
        return replace(window, origin=(start, column) if is_first else (row, start))

    def _accumulator(self, contraction: Contraction, number: Index) -> Tile:
        results = self.tiling.mfma.results
        return contraction.result._replace(
            elements=results, at=(number,), storage=Storage.ACCUMULATOR
        )

    def _multiplies(
        self, contraction: Contraction, loads: Sequence[LoadTile | LoadLDSTile], parts: int
    ) -> Block:
        """Each multiply loads its own inputs. RemoveDuplicates later keeps one load of each."""
        tiling, mfma = self.tiling, self.tiling.mfma
        fragments = []
        for number, load in enumerate(loads):
            elements = mfma.inputs * parts if number < 2 else 1
            tile = load.tile._replace(elements=elements, at=(_STEP, (_ROW, _COLUMN)[number % 2]))
            fragments.append(replace(load, tile=tile))
        a, b, *scales = (load.tile for load in fragments)
        across = tiling.blocks(tiling.columns)
        accumulator = self._accumulator(contraction, _ROW * across + _COLUMN)
        multiply = Multiply(accumulator, (a, b), tuple(scales), _PART, mfma)
        columns = nest(Loop(_COLUMN, across), *fragments, multiply)
        # Parts go outermost, so that no MFMA waits for the one before it.
        return nest(Loop(_PART, parts), nest(Loop(_ROW, tiling.blocks(tiling.rows)), columns))


def _feeders(contraction: Contraction, operations: list[Operation]) -> list[Operation]:
    """The operations from which its inputs come, in order."""
    wanted = set(contraction.reads)
    found = []
    for operation in reversed(operations[: operations.index(contraction)]):
        if any(isinstance(d, Tile | Buffer) and d in wanted for d in operation.writes):
            found.append(operation)
            wanted.update(operation.reads)
    return found[::-1]
