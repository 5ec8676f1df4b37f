"""A report as text and as JSON."""

from collections.abc import Iterator

from asyncgen.asm.report.building import Line, Report, Section
from asyncgen.asm.report.liveness import FILES
from observers.cycles import Stall

CAVEAT = "Every figure is an estimate from asyncgen's cycle model, not a measurement."
LARGEST = 5
"""How many stalls the text and the page list."""


def as_text(*reports: Report) -> str:
    """What `asyncgen report` prints."""
    lines = [
        line for report in reports for part in report.sections for line in _describe(report, part)
    ]
    return "".join(f"{line}\n" for line in (*lines, CAVEAT))


def as_json(*reports: Report) -> dict[str, object]:
    """What `asyncgen report --json` prints, with every stall and every instruction's times."""
    loops = [_loop_json(report, section) for report in reports for section in report.sections]
    return {"note": CAVEAT, "loops": loops}


def cycles_text(cycles: float) -> str:
    """A mean over trips that differ need not be whole."""
    return f"{cycles:,.1f}".removesuffix(".0")


def setting(report: Report, section: Section) -> str:
    waves, count = section.loop.waves, len(section.lines)
    return (
        f"{report.target}, {waves} wave{'s' * (waves != 1)} a workgroup, "
        f"{count:,} instruction{'s' * (count != 1)}"
    )


def idle_heading(section: Section) -> str:
    return "matrix idle for" if section.has_matrix_work else "cycles go to"


def place(line: Line, section: Section) -> str:
    source = line.source
    return f"line {source.line}" if source.file == section.loop.source.file else str(source)


def _describe(report: Report, section: Section) -> Iterator[str]:
    loop, estimate = section.loop, section.loop.estimate
    yield f"{loop.source}: {section.title} ({setting(report, section)})"
    yield f"  estimated cycles  {cycles_text(loop.cycles)}{' a trip' * loop.repeats}"
    if section.has_matrix_work:
        yield f"  matrix unit       {estimate.matrix_busy:.1%} busy"
    yield f"  lower bound       {estimate.lower_bound:,} ({estimate.bottleneck})"
    yield f"  work              {_listed(estimate.work)}"
    if idle := estimate.idle:
        yield f"  {idle_heading(section):18}{_listed(idle)}"
    peaks = {FILES[file]: count for file, count in section.peak_live.items()}
    yield f"  live at most      {_listed(peaks)}"
    if stalls := estimate.stalls[:LARGEST]:
        yield "  largest stalls"
        yield from (f"  {stall.cycles:7,}  {_stall_text(stall, section)}" for stall in stalls)


def _listed(figures: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in figures.items() if count) or "none"


def _stall_text(stall: Stall, section: Section) -> str:
    line, blocker = section.lines[stall.position], section.blocker(stall)
    text = f"{place(line, section)}: `{line.text}`: {stall.cause}"
    if blocker:
        return f"{text}, after `{blocker.text}` ({place(blocker, section)})"
    return f"{text} ({line.reason})" if line.reason else text


def _cited(line: Line) -> dict[str, object]:
    return {**line.source._asdict(), "instruction": line.text}


def _loop_json(report: Report, section: Section) -> dict[str, object]:
    loop, estimate = section.loop, section.loop.estimate
    stalls = [
        _cited(section.lines[stall.position])
        | {"cycles": stall.cycles, "cause": stall.cause.value}
        | {"after": (blocker := section.blocker(stall)) and _cited(blocker)}
        for stall in estimate.stalls
    ]
    return {
        "name": loop.name if loop.repeats else None,
        **loop.source._asdict(),
        "target": report.target,
        "waves": loop.waves,
        "estimated_cycles": loop.cycles,
        "matrix_busy": estimate.matrix_busy,
        "lower_bound": estimate.lower_bound,
        "bottleneck": estimate.bottleneck,
        "work": estimate.work,
        "matrix_idle": estimate.idle,
        "peak_live": section.peak_live,
        "stalls": stalls,
        "instructions": [_line_json(line) for line in section.lines.values()],
    }


def _line_json(line: Line) -> dict[str, object]:
    event = line.event
    return _cited(line) | {
        "stream": line.stream,
        "unit": event.unit.value,
        "issue": event.issue,
        "done": event.done,
        "stall": event.stall,
        "matrix_idle": event.idle,
        "cause": event.cause.value or None,
        "reason": line.reason or None,
        "live": line.live,
    }
