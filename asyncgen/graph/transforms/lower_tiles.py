"""Gives the transfers that feed multiplies their addresses, lane by lane."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from asyncgen.graph.addressing import global_address, guarded, lds_address, swizzle
from asyncgen.graph.control import ControlGraph
from asyncgen.graph.data import NOWHERE, THREAD, WAVE_SIZE, Tile, Window
from asyncgen.graph.expressions import Index, select
from asyncgen.graph.operations import LoadLDSTile, LoadTile, LoadTileToLDS, Operation, StoreLDSTile
from asyncgen.graph.outline import Block, Body, blocks, rewrite_blocks
from asyncgen.graph.tiling import WAVE, WIDEST, Path, Tiling


@dataclass(frozen=True)
class LowerTiles:
    """A copy to LDS falls into pieces, in each of which the lanes write LDS side by side.

    A fragment is loaded whole where its elements are adjacent, and otherwise one by one.
    """

    tiling: Tiling

    def apply(self, graph: ControlGraph) -> ControlGraph:
        staged = {store.tile for store in graph.operations(StoreLDSTile).values()}

        def lower(block: Block) -> Body:
            match block.operation:
                case LoadTile() | LoadLDSTile() as load if load.tile.at:
                    return blocks(self._fragment(load))
                case LoadTile() as load if load.tile in staged:
                    return blocks(*self._pieces(load))
                case StoreLDSTile() | LoadTileToLDS() as copy:
                    return blocks(*self._pieces(copy))
            return (block,)

        return rewrite_blocks(graph, lower)

    def _pieces(self, copy: LoadTile | StoreLDSTile | LoadTileToLDS) -> Iterator[Operation]:
        path = Path.DIRECT if isinstance(copy, LoadTileToLDS) else Path.LDS
        pieces, width = self.tiling.copy(copy.tensor, path)
        for piece in range(pieces):
            first = piece * self.tiling.threads
            if isinstance(copy, StoreLDSTile):
                address = (first + THREAD) * width
            else:
                address = self._source(copy.window, first, width)
            lowered = replace(copy, addresses=(address,), bits=width * 8)
            if isinstance(lowered, LoadTileToLDS):
                yield replace(lowered, destination=(first + WAVE * WAVE_SIZE) * width)
            else:
                tile: Tile = lowered.tile
                elements = width * 8 // tile.type.bits
                yield replace(lowered, tile=tile._replace(elements=elements, at=(piece,)))

    def _source(self, window: Window, first: int, width: int) -> Index:
        """The address of what each lane puts in unit `first + thread` of a buffer."""
        tensor = window.tensor
        rows, length = tensor.tile_shape
        unit, units = first + THREAD, length // width
        row = unit // units
        byte = swizzle(self.tiling, tensor, row, unit % units * width)
        column = byte * 8 // tensor.type.bits * tensor.block
        offset = row * tensor.stride_bytes + byte
        if first + self.tiling.threads > rows * units:
            offset = select(rows - row, offset, NOWHERE)
        return guarded(window, dict(zip(tensor.axes, (row, column), strict=True)), offset)

    def _fragment(self, load: LoadTile | LoadLDSTile) -> Operation:
        tiling, tile, tensor, depth = self.tiling, load.tile, load.tensor, self.tiling.depth
        step, block = tile.at
        span = tile.elements * tensor.block
        start = tiling.fragment_start(tiling.side(tensor), block, step, span)
        is_cut = isinstance(load, LoadTile) and depth in load.window.ragged
        is_whole = tensor.axes[1] == depth and not (is_cut and depth.multiple % span)
        together = min(tile.elements, WIDEST * 8 // tile.type.bits) if is_whole else 1
        places = (
            start | {depth: start[depth] + element * tensor.block}
            for element in range(0, tile.elements, together)
        )
        if isinstance(load, LoadTile):
            addresses = tuple(global_address(load.window, place) for place in places)
        else:
            addresses = tuple(lds_address(tiling, tensor, place) for place in places)
        bits = together * tile.type.bits
        shift = start[tensor.axes[1]] % 2 * 4 if bits == 4 else 0
        return replace(load, addresses=addresses, bits=bits, shift=shift)
