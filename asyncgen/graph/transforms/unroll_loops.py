"""Unrolls the loops whose trips are known, since registers cannot be indexed at run time."""

from dataclasses import dataclass

from asyncgen.graph.control import ControlGraph
from asyncgen.graph.operations import Loop, SetCoordinate
from asyncgen.graph.outline import Block, Body, rewrite_blocks


@dataclass(frozen=True)
class UnrollLoops:
    """Each trip becomes a copy of the body, under a SetCoordinate for the counter."""

    def apply(self, graph: ControlGraph) -> ControlGraph:
        return rewrite_blocks(graph, _unroll)


def _unroll(block: Block) -> Body:
    loop = block.operation
    if not isinstance(loop, Loop) or not isinstance(loop.stop, int) or not loop.unroll:
        return (block,)
    values = range(0, max(loop.stop, 1), loop.step)
    return tuple(Block(SetCoordinate(loop.counter, value), block.body) for value in values)
