"""Lays the buffers out in LDS, and adds their offsets to the addresses."""

from dataclasses import dataclass, replace

from asyncgen.graph.control import ControlGraph
from asyncgen.graph.data import Buffer
from asyncgen.graph.operations import LoadLDSTile, LoadTileToLDS, StoreLDSTile
from asyncgen.graph.outline import Block, Body, blocks, rewrite_blocks


@dataclass(frozen=True)
class PlaceBuffers:
    """The slots of a tensor lie together, so that one address register reaches them all."""

    def apply(self, graph: ControlGraph) -> ControlGraph:
        used = (d for node in graph.nodes() for d in graph[node].reads + graph[node].writes)
        buffers = dict.fromkeys(datum for datum in used if isinstance(datum, Buffer))
        placed, end = {}, 0
        for buffer in sorted(buffers, key=lambda b: (-b.size, b.tensor.name, b.slot)):
            placed[buffer], end = replace(buffer, offset=end), end + buffer.size

        def place(block: Block) -> Body:
            op = block.operation
            if not isinstance(op, LoadLDSTile | StoreLDSTile | LoadTileToLDS):
                return (block,)
            buffer = placed[op.buffer]
            move = buffer.offset - op.buffer.offset
            if isinstance(op, LoadTileToLDS):
                return blocks(replace(op, buffer=buffer, destination=op.destination + move))
            addresses = tuple(address + move for address in op.addresses)
            return blocks(replace(op, buffer=buffer, addresses=addresses))

        return rewrite_blocks(graph, place)
