"""A graph as a nested program, for the transforms that rewrite its structure.

Reading a graph this way picks one of the orders that its edges allow. Building a graph back chains
each body in that order, until RelaxOrderings frees what no data ties together.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from asyncgen.graph.control import ControlGraph
from asyncgen.graph.errors import GraphError
from asyncgen.graph.operations import Operation

DEEPEST_NESTING = 128
"""Transforms recurse. A wave has too few SGPRs to count this many nested loops anyway."""


class Block(NamedTuple):
    operation: Operation
    body: Body = ()


type Body = tuple[Block, ...]


def blocks(*items: Block | Operation) -> Body:
    return tuple(item if isinstance(item, Block) else Block(item) for item in items)


def nest(container: Operation, *items: Block | Operation) -> Block:
    return Block(container, blocks(*items))


def outline(graph: ControlGraph) -> Body:
    """Raises GraphError if containers nest more than DEEPEST_NESTING deep."""

    def read(parent: int | None, depth: int) -> Body:
        if depth > DEEPEST_NESTING and parent is not None:
            raise GraphError(
                f"transforms take containers nested up to {DEEPEST_NESTING} deep, "
                f"and {graph.describe(parent)} is deeper"
            )
        return tuple(
            Block(graph[node], read(node, depth + 1) if graph.body(node) else ())
            for node in graph.in_order(parent)
        )

    return read(None, 0)


def build(body: Iterable[Block]) -> ControlGraph:
    """The graph in which every body runs in the order given."""
    graph = ControlGraph()

    def add(body: Iterable[Block], parent: int | None) -> None:
        previous: tuple[int, ...] = ()
        for block in body:
            previous = (graph.add(block.operation, parent, previous),)
            add(block.body, previous[0])

    add(body, None)
    return graph


def walk(body: Iterable[Block]) -> Iterator[Operation]:
    """Every operation, at any depth, in order."""
    for block in body:
        yield block.operation
        if block.body:
            yield from walk(block.body)


def rewrite_bodies(graph: ControlGraph, change: Callable[[Body], Iterable[Block]]) -> ControlGraph:
    """A new graph with each body changed, innermost first."""

    def visit(body: Body) -> Body:
        return tuple(change(tuple(b._replace(body=visit(b.body)) if b.body else b for b in body)))

    return build(visit(outline(graph)))


def rewrite_blocks(graph: ControlGraph, change: Callable[[Block], Iterable[Block]]) -> ControlGraph:
    """A new graph with each block replaced by any number of others, innermost first."""
    return rewrite_bodies(graph, lambda body: (new for block in body for new in change(block)))
