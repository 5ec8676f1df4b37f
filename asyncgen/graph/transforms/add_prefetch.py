"""Software pipelining: a trip multiplies one tile while it loads later ones."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from asyncgen.graph.control import ControlGraph
from asyncgen.graph.data import Buffer, Datum, Tile
from asyncgen.graph.expressions import Index, Substitution
from asyncgen.graph.operations import (
    LoadLDSTile,
    LoadTile,
    LoadTileToLDS,
    Loop,
    Multiply,
    Operation,
    SlideWindow,
    StoreLDSTile,
)
from asyncgen.graph.outline import Block, Body, blocks, nest, rewrite_blocks
from asyncgen.graph.tiling import Path

_Staged = tuple[Operation, int]
"""An operation, and how many trips ahead of the multiplies it works."""


def buffers_for(path: Path, depth: int) -> int:
    """How many LDS buffers a tensor takes."""
    if path is Path.GLOBAL:
        return 0
    return 1 if not depth else max(depth, 2) if path is Path.DIRECT else 2


def register_sets_for(path: Path, depth: int) -> int:
    """How many trips' worth of registers its loads from global memory fill."""
    return 0 if path is Path.DIRECT else max(depth - (path is Path.LDS), 1)


@dataclass(frozen=True)
class AddPrefetch:
    """The loop is unrolled until each buffer and set of registers has had its turn.

    That keeps every LDS address constant. Trips past the last add zeros; see OpenWindows.
    """

    depth: int
    """How many tiles global loads run ahead. At 0, nothing changes."""
    fragments: bool = True
    """Whether a trip also reads the first fragments of the next from LDS."""

    def apply(self, graph: ControlGraph) -> ControlGraph:
        return rewrite_blocks(graph, self._pipeline)

    def _pipeline(self, block: Block) -> Body:
        loop, operations = block.operation, [inner.operation for inner in block.body]
        if not self.depth or not isinstance(loop, Loop) or not _is_main_loop(loop, operations):
            return (block,)
        trip = self._trip(operations)
        sets = self._sets(trip)
        copies = math.lcm(*sets.values())

        def instance(operation: Operation, number: int, counter: Index) -> Operation:
            def rotate(item: Any) -> Any:
                if isinstance(item, Buffer):
                    return replace(item, slot=number % sets[item])
                if isinstance(item, Tile) and item in loaded:
                    # What does not outlive its trip gets fresh registers each time.
                    return item._replace(at=(*item.at, number % sets.get(item, copies)))
                return item

            if isinstance(operation, SlideWindow):
                return operation.substituted(Substitution({loop.counter: counter + number}))
            return operation.mapped(rotate)

        def trips(numbers: range, counter: Index) -> Iterator[Operation]:
            for number in numbers:
                for operation, lead in trip:
                    if number + lead >= 0:
                        yield instance(operation, number + lead, counter)

        loaded = {op.tile for op in operations if isinstance(op, LoadTile | LoadLDSTile)}
        steady = nest(replace(loop, step=copies), *trips(range(copies), loop.counter))
        return blocks(*trips(range(-self.depth, 0), 0), steady)

    def _trip(self, operations: list[Operation]) -> list[_Staged]:
        """A trip's operations, in an order that lets one barrier serve them all."""
        stores: dict[Tile, list[_Staged]] = {}
        for op in operations:
            if isinstance(op, StoreLDSTile):
                stores.setdefault(op.tile, []).append((op, 1))
        early: list[_Staged] = []
        work: list[_Staged] = []
        after: list[_Staged] = []
        last: list[_Staged] = []
        deep = self.depth > 1
        for op in operations:
            match op:
                case LoadTile(tile) if tile in stores and deep:
                    early += [*stores[tile], (op, self.depth)]
                case LoadTile(tile) if tile in stores:
                    early.append((op, 1))
                    after += stores[tile]
                case LoadTileToLDS():
                    # A deep one refills the buffer that this trip reads.
                    (after if deep else early).append((op, self.depth))
                case LoadLDSTile(tile) if self.fragments and tile.at[0] == 0:
                    after.append((op, 1))
                case LoadTile() | SlideWindow():
                    last.append((op, self.depth))
                case LoadLDSTile() | Multiply():
                    work.append((op, 0))
        return early + work + after + last

    def _sets(self, trip: list[_Staged]) -> dict[Datum, int]:
        """How many there are of each buffer, and of each tile that crosses the back edge."""
        staged = {op.tile for op, _ in trip if isinstance(op, StoreLDSTile)}
        sets: dict[Datum, int] = {}
        for op, lead in trip:
            match op:
                case StoreLDSTile():
                    sets[op.buffer] = buffers_for(Path.LDS, self.depth)
                case LoadTileToLDS():
                    sets[op.buffer] = buffers_for(Path.DIRECT, self.depth)
                case LoadTile(tile):
                    path = Path.LDS if tile in staged else Path.GLOBAL
                    sets[tile] = register_sets_for(path, self.depth)
                case LoadLDSTile(tile) if lead:
                    sets[tile] = 1
        return sets


def _is_main_loop(loop: Loop, operations: list[Operation]) -> bool:
    """Whether it only loads and multiplies, with addresses that do not change from trip to trip."""
    kinds = (LoadTile, LoadTileToLDS, StoreLDSTile, LoadLDSTile, Multiply)
    others = [op for op in operations if not isinstance(op, SlideWindow)]
    is_steady = all(isinstance(op, kinds) and loop.counter not in op.reads for op in others)
    return is_steady and loop.step == 1 and len(others) < len(operations)
