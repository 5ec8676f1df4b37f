"""Sets up each window's descriptor, and moves it on by additions where a loop moves its origin."""

from collections.abc import Iterator
from dataclasses import dataclass

from asyncgen.graph.control import ControlGraph
from asyncgen.graph.data import OPEN, Window
from asyncgen.graph.errors import GraphError
from asyncgen.graph.expressions import Index, Substitution, select, terms_of
from asyncgen.graph.operations import Loop, OpenWindow, SlideWindow
from asyncgen.graph.outline import Block, Body, blocks, build, outline


@dataclass(frozen=True)
class OpenWindows:
    """A window that slides closes after the loop's last trip.

    Loads may then run any number of trips ahead: past the end they touch nothing and give zeros.
    """

    def apply(self, graph: ControlGraph) -> ControlGraph:
        return build(_open(outline(graph), ()))


def _open(body: Body, outer: tuple[Window, ...]) -> Iterator[Block]:
    opened = list(outer)
    for block in body:
        operation = block.operation
        loop = operation if isinstance(operation, Loop) else None
        users = [inner.operation for inner in block.body] if loop else [operation]
        windows = dict.fromkeys(d for user in users for d in user.reads if isinstance(d, Window))
        slides: list[SlideWindow] = []
        for window in (window for window in windows if window not in opened):
            opened.append(window)
            tensor = window.tensor
            row, column = map(Substitution({loop.counter: 0} if loop else {}), window.origin)
            reach = select(tensor.needed, OPEN, 0)
            along = tensor.bytes_along(column)
            yield Block(OpenWindow(window, row, tensor.stride_bytes, along, reach))
            if loop and (distance := _distance(window, loop)):
                trips_left = loop.stop - loop.counter - loop.step
                slides.append(SlideWindow(window, distance, select(trips_left, reach, 0)))
        yield Block(operation, (*_open(block.body, tuple(opened)), *blocks(*slides)))


def _distance(window: Window, loop: Loop) -> Index:
    """The bytes that its origin moves in one trip."""
    one_trip_on = Substitution({loop.counter: loop.counter + loop.step})
    moves = [one_trip_on(index) - index for index in window.origin]
    if any(terms_of(move)[0] for move in moves):
        raise GraphError(f"the origin of {window} must move by a constant in each trip")
    return moves[0] * window.tensor.stride_bytes + window.tensor.bytes_along(moves[1])
