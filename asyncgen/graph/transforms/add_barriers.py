"""Orders LDS accesses between waves, with barriers derived from what is read and written."""

from dataclasses import dataclass

from asyncgen.graph.control import ControlGraph
from asyncgen.graph.data import Buffer
from asyncgen.graph.operations import Barrier, Conditional, Loop
from asyncgen.graph.outline import Block, Body, build, outline

_Accesses = frozenset[tuple[Buffer, bool]]
"""The buffers touched since the last barrier, each with whether it was written."""


@dataclass(frozen=True)
class AddBarriers:
    """A barrier goes as late as it can between a read and a write of one buffer, on every path.

    Writes with no read between them are taken to fill different parts of the buffer.
    """

    def apply(self, graph: ControlGraph) -> ControlGraph:
        return build(_separate(outline(graph), frozenset())[0])


def _separate(body: Body, pending: _Accesses) -> tuple[Body, _Accesses]:
    separated = []
    for block in body:
        operation = block.operation
        if block.body:
            inner, after = _separate(block.body, pending)
            while isinstance(operation, Loop) and not after <= pending:
                pending |= after
                inner, after = _separate(block.body, pending)
            block = block._replace(body=inner)
            pending = pending | after if isinstance(operation, Conditional) else after
        elif isinstance(operation, Barrier):
            pending = frozenset()
        else:
            accesses = {(d, False) for d in operation.reads if isinstance(d, Buffer)}
            accesses |= {(d, True) for d in operation.writes if isinstance(d, Buffer)}
            if any((buffer, not written) in pending for buffer, written in accesses):
                separated.append(Block(Barrier()))
                pending = frozenset()
            pending |= accesses
        separated.append(block)
    return tuple(separated), pending
