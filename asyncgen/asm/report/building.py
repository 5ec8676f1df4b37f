"""Gathers what a report says, before it is put as text, JSON or a page."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from asyncgen.asm.estimating import LoopEstimate, estimate_loops, estimate_whole
from asyncgen.asm.program import Assembly, Program, listing_of
from asyncgen.asm.report.liveness import FILES, count_by_file, live_registers
from asyncgen.asm.report.reasons import Reasons
from asyncgen.asm.report.streams import StreamNames, class_name, producer_name
from asyncgen.ir.source import Source
from observers.cycles import Event, Stall
from observers.protocol import Need

NO_REASON = "no rule that asyncgen knows asks for it"
PADDING = "nops and waits"
"""Their stream, whoever wrote them."""


class Line(NamedTuple):
    """One instruction of a trip."""

    text: str
    """As written, unless it was given as data."""
    comment: str
    source: Source
    stream: str
    reason: str
    """Why it is there, if it is a nop or a wait."""
    live: dict[str, int]
    """The registers of each file ("v", "a" and "s") that are in use."""
    event: Event


class Section(NamedTuple):
    """A loop, or all of a file that has none."""

    loop: LoopEstimate
    lines: dict[int, Line]
    """By the positions that events and stalls name, in the order of the trip."""

    @property
    def title(self) -> str:
        return f"loop '{self.loop.name}'" if self.loop.repeats else "straight-line code"

    @property
    def has_matrix_work(self) -> bool:
        return self.loop.estimate.work["matrix"] > 0

    @property
    def peak_live(self) -> dict[str, int]:
        lines = self.lines.values()
        return {file: max((line.live[file] for line in lines), default=0) for file in FILES}

    def blocker(self, stall: Stall | Event) -> Line | None:
        """The instruction that it waited for."""
        return None if stall.blocker is None else self.lines[stall.blocker]


class Report(NamedTuple):
    name: str
    target: str
    sections: list[Section]


def report(
    assembly: Assembly,
    arch: str | None = None,
    *,
    waves: int | None = None,
    streams: StreamNames | None = None,
    include: Sequence[str | os.PathLike[str]] = (),
) -> Report:
    """Estimate each loop of some text, or of a Path to a text file or code object.

    Without `streams`, instructions are grouped by source file if a loop has several, and otherwise
    by class. Raises AsyncgenError for what cannot be read, and for a target other than gfx9.
    """
    program = Program(listing_of(assembly, arch, include))
    listing = program.listing
    loops = estimate_loops(program, waves) or [estimate_whole(program, waves)]
    names = streams.of([statement.effects for statement in listing.statements]) if streams else []
    reasons, live = Reasons(program), live_registers(program)

    def section(loop: LoopEstimate) -> Section:
        needs = reasons.along(loop.statements, repeats=loop.repeats)
        events = {loop.statements[event.position]: event for event in loop.estimate.events}
        has_files = len({program.instructions[index].source.file for index in events}) > 1
        lines = {}
        for index, event in events.items():
            effects, instruction = program.code[index], program.instructions[index]
            if index in needs:
                stream, reason = PADDING, _why(needs[index])
            else:
                known = names[index] if names else producer_name(instruction) if has_files else ""
                stream, reason = known or class_name(effects, event.unit), ""
            registers = count_by_file(live[index])
            written = listing.statements[index].text
            text = effects.text if written[:1] in ("", ".") else " ".join(written.split())
            comment, source = instruction.comment, instruction.source
            lines[event.position] = Line(text, comment, source, stream, reason, registers, event)
        return Section(loop, lines)

    return Report(listing.name, listing.target.id, [section(loop) for loop in loops])


def _why(needs: Sequence[Need]) -> str:
    return "; ".join(need.why() for need in needs) or NO_REASON
