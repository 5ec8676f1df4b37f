"""Routes loads through LDS, so that a workgroup's waves share what they load."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from asyncgen.graph.control import ControlGraph
from asyncgen.graph.data import Buffer
from asyncgen.graph.operations import LoadLDSTile, LoadTile, LoadTileToLDS, StoreLDSTile
from asyncgen.graph.outline import Block, Body, blocks, rewrite_blocks
from asyncgen.graph.tiling import Path, Tiling


@dataclass(frozen=True)
class AddLDS:
    tiling: Tiling
    paths: Mapping[str, Path]
    """By the tensor's name. A tensor that is not named stays out of LDS."""

    def apply(self, graph: ControlGraph) -> ControlGraph:
        return rewrite_blocks(graph, self._route)

    def _route(self, block: Block) -> Body:
        load = block.operation
        if not isinstance(load, LoadTile):
            return (block,)
        tensor = load.window.tensor
        path = self.paths.get(tensor.name, Path.GLOBAL)
        if path is Path.GLOBAL:
            return (block,)
        size = self.tiling.buffer_size(tensor, path)
        if path is Path.LDS and self.tiling.patch(tensor):
            # LDS holds it transposed, so that a fragment's elements are adjacent.
            tensor = replace(tensor, axes=tensor.axes[::-1])
        buffer = Buffer(tensor, size)
        read = LoadLDSTile(load.tile, buffer)
        if path is Path.DIRECT:
            return blocks(LoadTileToLDS(buffer, load.window), read)
        staged = load.tile._replace(name=f"{load.tile.name}.staged")
        return blocks(LoadTile(staged, load.window), StoreLDSTile(staged, buffer), read)
