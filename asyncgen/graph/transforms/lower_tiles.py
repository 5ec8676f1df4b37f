"""Gives the transfers that feed multiplies their addresses, lane by lane."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from asyncgen.graph.addressing import global_address, guarded, lds_address, swizzle
from asyncgen.graph.control import ControlGraph
from asyncgen.graph.data import NOWHERE, THREAD, WAVE_SIZE, Tensor, Tile, Window
from asyncgen.graph.expressions import Index, select
from asyncgen.graph.operations import LoadLDSTile, LoadTile, LoadTileToLDS, Operation, StoreLDSTile
from asyncgen.graph.outline import Block, Body, blocks, rewrite_blocks
from asyncgen.graph.tiling import (
    TRANSPOSED_BITS,
    TRANSPOSING_LANES,
    WAVE,
    WIDEST,
    Patch,
    Path,
    Place,
    Tiling,
)

_ABREAST = 4


@dataclass(frozen=True)
class LowerTiles:
    """A copy to LDS falls into pieces, in each of which the lanes write LDS side by side.

    A fragment is loaded whole where its elements are adjacent, and otherwise one by one. A
    transposed factor is spared that if LDS can transpose it, or the copy can.
    """

    tiling: Tiling

    def apply(self, graph: ControlGraph) -> ControlGraph:
        staged = {store.tile for store in graph.operations(StoreLDSTile).values()}
        sources = {load.tile: load.tensor for load in graph.operations(LoadTile).values()}

        def lower(block: Block) -> Body:
            match block.operation:
                case LoadTile() | LoadLDSTile() as load if load.tile.at:
                    return blocks(self._fragment(load))
                case LoadTile() | StoreLDSTile() as copy if copy.tile in staged:
                    source = sources.get(copy.tile)
                    if source and (patch := self.tiling.patch(source)):
                        return blocks(*self._patches(copy, source, patch))
                    return blocks(*self._pieces(copy))
                case LoadTileToLDS() as copy:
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

    def _patches(
        self, copy: LoadTile | StoreLDSTile, source: Tensor, patch: Patch
    ) -> Iterator[Operation]:
        tiling, (depth, side), bits = self.tiling, source.axes, source.type.bits
        columns, down = patch.width * 8 // bits, depth.tile // patch.rows
        # A few neighbours load bytes that lie side by side, and the next few store them so.
        abreast = math.gcd(side.tile // columns, _ABREAST)
        for piece in range(patch.pieces):
            unit = piece * tiling.threads + THREAD
            row = unit // abreast % down * patch.rows
            column = (unit // (abreast * down) * abreast + unit % abreast) * columns
            tile = copy.tile._replace(elements=patch.rows * columns, at=(piece,))
            if isinstance(copy, LoadTile):
                places = ({depth: row + n, side: column} for n in range(patch.rows))
                addresses = tuple(global_address(copy.window, place) for place in places)
                yield LoadTile(tile, copy.window, addresses, columns * bits)
            else:
                for n in range(columns):
                    address = lds_address(tiling, copy.tensor, {depth: row, side: column + n})
                    yield StoreLDSTile(tile, copy.buffer, (address,), patch.rows * bits, column=n)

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
        if isinstance(load, LoadLDSTile) and tiling.rows_read_transposed(tensor):
            return self._transposed(load, start)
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

    def _transposed(self, load: LoadLDSTile, start: Place) -> Operation:
        """A lane reads part of a row for its neighbours, and gets its own column from them."""
        tiling, tensor, size = self.tiling, load.tensor, self.tiling.mfma.size
        (depth, side), rows = tensor.axes, tiling.rows_read_transposed(tensor)
        lane, per_row = THREAD % TRANSPOSING_LANES, TRANSPOSING_LANES // rows
        first = start[side] - THREAD % size + (THREAD & size - TRANSPOSING_LANES)
        row, column = start[depth] + lane // per_row, first + lane % per_row * rows
        places = ({depth: row + n, side: column} for n in range(0, load.tile.elements, rows))
        addresses = tuple(lds_address(tiling, tensor, place) for place in places)
        return replace(load, addresses=addresses, bits=TRANSPOSED_BITS, transposed=True)
