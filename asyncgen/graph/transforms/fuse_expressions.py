"""Merges assignments of tiles, so that values in between need no tile of their own."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from asyncgen.graph.control import ControlGraph
from asyncgen.graph.data import F32, Elementwise, Formula, Tile
from asyncgen.graph.operations import AssignTile
from asyncgen.graph.outline import Block, Body, rewrite_bodies, walk


@dataclass(frozen=True)
class FuseExpressions:
    """A tile that one assignment writes and one other reads is replaced by its formula.

    A sum of a product becomes one fused multiply-add, which rounds once.
    """

    def apply(self, graph: ControlGraph) -> ControlGraph:
        reads = Counter(datum for node in graph.nodes() for datum in graph[node].reads)
        writes = Counter(datum for node in graph.nodes() for datum in graph[node].writes)

        def fuse(body: Body) -> Iterator[Block]:
            assigns = [b.operation for b in body if isinstance(b.operation, AssignTile)]
            read_here = {datum for assign in assigns for datum in assign.reads}
            written_at = {d: n for n, b in enumerate(body) for op in walk([b]) for d in op.writes}
            formulas: dict[Tile, Elementwise] = {}
            for place, block in enumerate(body):
                assign = block.operation
                if not isinstance(assign, AssignTile):
                    yield block
                    continue
                tile, value = assign.tile, _inline(assign.value, formulas)
                is_passed_on = tile in read_here and reads[tile] == writes[tile] == 1
                is_steady = all(written_at.get(datum, -1) < place for datum in assign.reads)
                # Storing a narrower type rounds, which the formula would not.
                if is_passed_on and is_steady and tile.type == F32:
                    formulas[tile] = value
                else:
                    yield Block(AssignTile(tile, value))

        return rewrite_bodies(graph, fuse)


def _inline(value: Elementwise, formulas: dict[Tile, Elementwise]) -> Elementwise:
    if isinstance(value, Tile):
        return formulas.get(value, value)
    if not isinstance(value, Formula):
        return value
    operands = tuple(_inline(operand, formulas) for operand in value.operands)
    if value.function == "add":
        for product, addend in (operands, operands[::-1]):
            if isinstance(product, Formula) and product.function == "mul":
                return Formula("fma", (*product.operands, addend))
    return Formula(value.function, operands)
