"""Works out the locks that a file needs in order to be interleaved with others."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from asyncgen.ir import masks, pseudo
from asyncgen.ir.effects import Effects
from asyncgen.ir.locks import Lock
from observers.blocks import branch_target
from observers.hazards.hard_clauses import clause_spans
from schedulers.lanes import Lanes
from schedulers.locks import GUARDED


class Span(NamedTuple):
    """A lock from one index to another, both included."""

    first: int
    last: int
    lock: Lock


def infer_locks(code: Sequence[Effects], wave_size: int) -> list[Span]:
    """Spans in order, none overlapping. Where several locks would, Branch stands for them all."""
    jumps = _merged([*_branches(code)])
    clauses = (Span(first, last, Lock.Branch) for first, last in clause_spans(code))
    return _merged([*jumps, *clauses, *_exec_changes(code, wave_size), *_flag_values(code, jumps)])


def tail_start(spans: Sequence[Span], first_final: int) -> int:
    """Where the part begins that holds the item at this index, and all the locks around it."""
    return next((s.first for s in spans if s.first <= first_final <= s.last), first_final)


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and span.first <= merged[-1].last:
            earlier = merged.pop()
            lock = span.lock if span.lock is earlier.lock else Lock.Branch
            span = Span(earlier.first, max(earlier.last, span.last), lock)
        merged.append(span)
    return merged


def _branches(code: Sequence[Effects]) -> Iterator[Span]:
    labels = {e.operands[0]: index for index, e in enumerate(code) if e.form.name == pseudo.LABEL}
    for index, effects in enumerate(code):
        if "branch" in effects.form.traits:
            label = labels.get(branch_target(effects), index)
            yield Span(min(index, label), max(index, label), Lock.Branch)


def _exec_changes(code: Sequence[Effects], wave_size: int) -> Iterator[Span]:
    """From each change of EXEC, or of VGPR indexing, to its restoring or past the end."""
    lanes, first = Lanes(wave_size), None
    for index, effects in enumerate(code):
        if effects.form.name == pseudo.LABEL:
            lanes.label(effects.operands[0])
        elif "branch" in effects.form.traits:
            lanes.branch(branch_target(effects))
        lanes.note(effects)
        changed = lanes.now != lanes.every or lanes.indexing
        if first is None and (changed or effects.writes & masks.EXEC):
            first = index
        if first is not None and not changed:
            yield Span(first, index, Lock.Branch)
            first = None
    if first is not None:
        yield Span(first, len(code), Lock.Branch)


def _flag_values(code: Sequence[Effects], jumps: list[Span]) -> Iterator[Span]:
    skippable = {index for span in jumps for index in range(span.first, span.last + 1)}
    for lock, flag in GUARDED.items():
        written = None
        for index, effects in enumerate(code):
            if effects.reads & flag and written is not None:
                yield Span(written, index, lock)
            # The value before lives on, if this write may be jumped over or is of half of VCC.
            replaces = effects.writes & flag == flag and index not in skippable
            if replaces or (effects.writes & flag and written is None):
                written = index
