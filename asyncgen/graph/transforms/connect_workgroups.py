"""Finds the parallel dimensions, and gives each workgroup its own tile of them."""

from dataclasses import dataclass, replace
from typing import Any

from asyncgen.graph.control import ControlGraph
from asyncgen.graph.data import WORKGROUP, Window
from asyncgen.graph.errors import GraphError
from asyncgen.graph.operations import StoreTile
from asyncgen.graph.outline import rewrite_blocks


@dataclass(frozen=True)
class ConnectWorkgroups:
    """A dimension is parallel if the stores have it. The grid's x runs along their rows."""

    def apply(self, graph: ControlGraph) -> ControlGraph:
        shapes = [store.window.tensor.axes for store in graph.operations(StoreTile).values()]
        if any(axes != shapes[0] for axes in shapes):
            raise GraphError("the stores have different dimensions, so no one grid suits them")
        parallel = reversed(shapes[0] if shapes else ())
        starts = {axis: id * axis.tile for axis, id in zip(parallel, WORKGROUP, strict=False)}

        def connect(item: Any) -> Any:
            if not isinstance(item, Window):
                return item
            rows, columns = axes = item.tensor.axes
            origin = (starts.get(rows, 0), starts.get(columns, 0))
            return replace(item, origin=origin, ragged=tuple(a for a in axes if a in starts))

        return rewrite_blocks(graph, lambda b: [b._replace(operation=b.operation.mapped(connect))])
