"""Puts constant coordinates into the expressions that use them, and clears up what that decides."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from asyncgen.graph.control import ControlGraph
from asyncgen.graph.data import Tile
from asyncgen.graph.expressions import Expr, Substitution, Var
from asyncgen.graph.operations import Conditional, Container, Kernel, Loop, Operation, SetCoordinate
from asyncgen.graph.outline import Block, Body, build, outline

_Known = tuple[tuple[Var, int], ...]


@dataclass(frozen=True)
class PropagateConstants:
    """Also removes conditionals that are decided, loops of one trip, and empty containers."""

    def apply(self, graph: ControlGraph) -> ControlGraph:
        # Unrolled copies repeat, and so do the values that matter to each.
        uses = functools.cache(_variables)
        substitution = functools.cache(lambda known: Substitution(dict(known)))
        fold = functools.cache(lambda operation, known: operation.substituted(substitution(known)))

        def folded(operation: Operation, known: dict[Var, int]) -> Operation:
            relevant: _Known = tuple((var, known[var]) for var in uses(operation) if var in known)
            return fold(operation, relevant) if relevant else operation

        return build(_propagate(outline(graph), {}, folded))


def _propagate(
    body: Body, known: dict[Var, int], folded: Callable[[Operation, dict[Var, int]], Operation]
) -> Iterator[Block]:
    for block in body:
        rebound = block.operation.writes
        visible = {var: value for var, value in known.items() if var not in rebound}
        match operation := folded(block.operation, visible):
            case SetCoordinate(coordinate, int(value)):
                yield from _propagate(block.body, known | {coordinate: value}, folded)
            case Loop(counter, int(stop), step) if stop <= step:
                yield from _propagate(block.body, known | {counter: 0}, folded)
            case Conditional(int(condition)):
                yield from _propagate(block.body if condition > 0 else (), known, folded)
            case Container():
                inner = tuple(_propagate(block.body, visible, folded))
                if inner or isinstance(operation, Kernel):
                    yield Block(operation, inner)
            case _:
                yield Block(operation)


def _variables(operation: Operation) -> tuple[Var, ...]:
    """Those that it reads, and those that choose its tiles."""
    tiles = (datum for datum in operation.reads + operation.writes if isinstance(datum, Tile))
    chosen_by = (v for tile in tiles for i in tile.at if isinstance(i, Expr) for v in i.variables)
    return tuple(dict.fromkeys((*(d for d in operation.reads if isinstance(d, Var)), *chosen_by)))
