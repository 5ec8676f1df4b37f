"""The drawings of the page: a trip to scale, and the same lanes row by row beside the assembly."""

import bisect
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from asyncgen.asm.report.building import Line, Section
from asyncgen.asm.report.liveness import FILES
from asyncgen.asm.report.markup import Markup, tag
from observers.cycles import Unit

LANES = (Unit.MATRIX, Unit.VALU, Unit.LDS, Unit.MEMORY, Unit.SCALAR)
ROW_HEIGHT = 20
"""Of a line of assembly, in pixels."""
LANE_WIDTH = 16
_LANE_HEIGHT, _PRESSURE_HEIGHT = 22, 54
_LEAST_PIXELS_A_CYCLE = 0.25
_MOST_TICKS = 12


class Bar(NamedTuple):
    """A stretch of time in which an instruction has a unit, or an access is on its way back."""

    line: Line
    start: int
    end: int
    in_flight: bool = False


class Charts:
    def __init__(self, section: Section, anchor: str, colours: Mapping[str, str]) -> None:
        self._section = section
        self._anchor = anchor
        self._colours = colours
        self._lines = list(section.lines.values())
        self._arrivals = [line.event.arrival for line in self._lines]
        loop = section.loop
        self._length = self._lines[-1].event.next if loop.repeats else int(loop.cycles)

    def timeline(self) -> Markup:
        """Time runs from left to right, to scale. Each bar links to its line."""
        lanes = [
            self._lane("wave", self._wave()),
            *(self._lane(unit, map(self._across, self._bars(unit))) for unit in LANES),
            self._pressure(),
            tag("div", tag("span", "cycle"), tag("div", self._ticks(), kind="axis"), kind="lane"),
        ]
        width = f"min-width:{self._length * _LEAST_PIXELS_A_CYCLE:.0f}px"
        return tag("div", tag("div", lanes, style=width), kind="timeline")

    def gutter(self) -> Markup:
        """Time runs down, stretched so that each instruction gets one row."""
        bars = [self._down(bar, n) for n, unit in enumerate(LANES) for bar in self._bars(unit)]
        width, height = len(LANES) * LANE_WIDTH, len(self._lines) * ROW_HEIGHT
        return tag("svg", bars, width=width, height=height, kind="gutter")

    def _bars(self, unit: Unit) -> Iterator[Bar]:
        """Accesses in flight come first, so that the others are drawn over them."""
        lines = [line for line in self._lines if line.event.unit is unit]
        for line in lines:
            if line.event.done > line.event.end:
                yield from self._wrapped(Bar(line, line.event.issue, line.event.done, True))
        for line in lines:
            yield from self._wrapped(Bar(line, line.event.start, line.event.end))

    def _wrapped(self, bar: Bar) -> Iterator[Bar]:
        """What runs past the end of a trip is under way at the start of the next."""
        length = self._length
        if not self._section.loop.repeats:
            yield bar._replace(end=min(bar.end, length))
            return
        start = bar.start % length
        end = start + min(bar.end - bar.start, length)
        yield bar._replace(start=start, end=min(end, length))
        if end > length:
            yield bar._replace(start=0, end=end - length)

    def _wave(self) -> Iterator[Markup]:
        for line in self._lines:
            event = line.event
            yield self._across(Bar(line, event.issue, event.next))
        for stall in self._section.loop.estimate.stalls:
            line = self._section.lines[stall.position]
            # What an MFMA covers comes first, and the rest of the stall after it.
            end = line.event.issue if stall.cause.precedes_issue else line.event.next
            box = {"x": end - stall.cycles, "width": stall.cycles, "y": 0, "height": _LANE_HEIGHT}
            note = f"{stall.cycles} cycles: {stall.cause}"
            yield self._linked(line, note, tag("rect", kind="lost", **box))

    def _lane(self, name: str, shapes: Iterator[Markup], height: int = _LANE_HEIGHT) -> Markup:
        box = f"0 0 {self._length} {height}"
        drawing = tag("svg", shapes, viewBox=box, preserveAspectRatio="none", height=height)
        return tag("div", tag("span", name), drawing, kind="lane", data_lane=name)

    def _across(self, bar: Bar) -> Markup:
        margin = _LANE_HEIGHT * (0.4 if bar.in_flight else 0.1)
        box = (bar.start, margin, bar.end - bar.start, _LANE_HEIGHT - 2 * margin)
        return self._shape(bar, *box)

    def _down(self, bar: Bar, lane: int) -> Markup:
        margin = LANE_WIDTH * (0.42 if bar.in_flight else 0.12)
        top, bottom = self._height_of(bar.start), self._height_of(bar.end)
        return self._shape(
            bar, lane * LANE_WIDTH + margin, top, LANE_WIDTH - 2 * margin, bottom - top
        )

    def _height_of(self, time: int) -> float:
        row = bisect.bisect_right(self._arrivals, time) - 1
        event = self._lines[row].event
        return (row + min(1, (time - event.arrival) / (event.next - event.arrival))) * ROW_HEIGHT

    def _shape(self, bar: Bar, x: float, y: float, width: float, height: float) -> Markup:
        event = bar.line.event
        kind = f"{self._colours[bar.line.stream]} {'flight' if bar.in_flight else 'busy'}"
        rectangle = tag("rect", x=x, y=y, width=max(0, width), height=height, kind=kind)
        return self._linked(bar.line, f"cycles {event.issue} to {event.done}", rectangle)

    def _linked(self, line: Line, note: str, shape: Markup) -> Markup:
        title = tag("title", f"{line.text} ({line.stream}; {note})")
        return tag("a", title, shape, href=f"#{self._anchor}-{line.event.position}", tabindex=-1)

    def _pressure(self) -> Markup:
        peaks = self._section.peak_live
        scale = (_PRESSURE_HEIGHT - 6) / max(1, *peaks.values())

        def curve(file: str) -> Markup:
            steps = "".join(
                f"V{_PRESSURE_HEIGHT - 1 - line.live[file] * scale:.1f}H{line.event.next}"
                for line in self._lines
            )
            title = tag("title", f"{FILES[file]} in use: {peaks[file]} at most")
            return tag("path", title, d=f"M0 {steps[1:]}", kind=f"file-{file}")

        return self._lane("registers", (curve(f) for f in FILES if peaks[f]), _PRESSURE_HEIGHT)

    def _ticks(self) -> Iterator[Markup]:
        step = 4
        while self._length > step * _MOST_TICKS:
            step *= 2
        for cycle in range(0, self._length - step // 3, step):
            yield tag("i", f"{cycle:,}", style=f"left:{cycle / self._length:.2%}")
