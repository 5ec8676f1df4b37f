"""Merges neighbouring loops, so that a piece is used up before the next is made."""

from dataclasses import dataclass

from asyncgen.graph.control import ControlGraph
from asyncgen.graph.data import Datum, Tile
from asyncgen.graph.operations import Loop
from asyncgen.graph.outline import Block, Body, rewrite_bodies, walk


@dataclass(frozen=True)
class FuseLoops:
    """Equal loops are merged if all that passes between them is each trip's own piece of a tile."""

    def apply(self, graph: ControlGraph) -> ControlGraph:
        return rewrite_bodies(graph, _fuse)


def _fuse(body: Body) -> list[Block]:
    fused: list[Block] = []
    for block in body:
        if fused and _can_fuse(fused[-1], block):
            block = block._replace(body=fused.pop().body + block.body)
        fused.append(block)
    return fused


def _can_fuse(first: Block, second: Block) -> bool:
    loop = first.operation
    if not isinstance(loop, Loop) or loop != second.operation:
        return False
    for writer, user in ((first, second), (second, first)):
        used = [datum for op in walk(user.body) for datum in op.reads + op.writes]
        for written in (datum for op in walk(writer.body) for datum in op.writes):
            is_own = isinstance(written, Tile) and loop.counter in written.at
            if any(_may_be(written, other) and not (is_own and other == written) for other in used):
                return False
    return True


def _may_be(one: Datum, other: Datum) -> bool:
    if isinstance(one, Tile) and isinstance(other, Tile):
        return one.name == other.name
    return one == other
