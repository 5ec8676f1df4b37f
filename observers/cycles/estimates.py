"""Runs the model over a block or round a loop, and sums up where the cycles go."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from asyncgen.ir import pseudo
from asyncgen.ir.effects import Effects
from asyncgen.isa.targets import Target
from observers.blocks import branch_target, falls_through
from observers.cycles.model import Cause, CycleModel, Event
from observers.figures import DEFAULT_WAVES

ISSUE = "issue"
"""Stands beside the units and causes for the wave's own time in issuing instructions."""

# A loop settles in a few trips, unless a queue is filling slowly.
_FEWEST_TRIPS, _MOST_STEPS = 8, 50_000


class Stall(NamedTuple):
    """Cycles in which the wave does no work and the matrix unit has none."""

    position: int
    cycles: int
    cause: Cause
    blocker: int | None


class Estimate(NamedTuple):
    """Estimated clock cycles for a block, or for one trip of a loop."""

    cycles: float
    work: dict[str, int]
    """The cycles that each unit is busy, and those of ISSUE, without nops and waits."""
    events: list[Event]
    """One for each machine instruction, with times from the start of the block or trip."""

    @property
    def matrix_busy(self) -> float:
        """The share of the cycles in which the matrix unit works, from 0 to 1."""
        return self.work["matrix"] / self.cycles if self.cycles else 0.0

    @property
    def bottleneck(self) -> str:
        """What has the most work."""
        return max(self.work, key=self.work.__getitem__)

    @property
    def lower_bound(self) -> int:
        """No order of these instructions takes fewer cycles."""
        return self.work[self.bottleneck]

    @property
    def stalls(self) -> list[Stall]:
        """The largest first. A stall that an MFMA covers costs nothing, and is left out."""
        found = [
            Stall(event.position, event.exposed, event.cause, event.blocker)
            for event in self.events
            if event.exposed
        ]
        return sorted(found, key=lambda stall: -stall.cycles)

    @property
    def idle(self) -> dict[str, int]:
        """The cycles in which the matrix unit has no work, by cause, the largest first."""
        totals = Counter[str]()
        for event in self.events:
            if exposed := event.exposed:
                totals[event.cause.value] += exposed
            totals[ISSUE] += event.idle - exposed
        return dict((+totals).most_common())


def straight_line(
    target: str | Target, code: Sequence[Effects], waves: int = DEFAULT_WAVES
) -> Estimate:
    """Run `code` once on an idle machine, until every unit has finished with it."""
    model = CycleModel(target, waves)
    events, work = _run(model, _steps(code, loops=False)), _work(model, code)
    return Estimate(max(model.now, *work.values(), *(e.end for e in events)), work, events)


def steady_state(
    target: str | Target, code: Sequence[Effects], waves: int = DEFAULT_WAVES
) -> Estimate:
    """Go round `code`, which is one trip of a loop, until the trips repeat."""
    model = CycleModel(target, waves)
    steps, work = _steps(code, loops=True), _work(model, code)
    seen = {model.outlook(): (0, 0)}
    for trip in range(1, max(_FEWEST_TRIPS, _MOST_STEPS // (len(steps) + 1)) + 1):
        start = model.now
        events = _run(model, steps)
        first_trip, first_time = seen.setdefault(model.outlook(), (trip, model.now))
        if first_trip < trip:
            cycles = (model.now - first_time) / (trip - first_trip)
            break
    else:
        cycles = max(model.now - start, *work.values())
    return Estimate(cycles, work, [_since(start, event) for event in events])


_Step = tuple[Effects, int, bool]


def _steps(code: Sequence[Effects], *, loops: bool) -> list[_Step]:
    """A branch is taken if it must be, if its label comes next, or if it ends a bare body."""
    steps: list[_Step] = []
    head = itertools.takewhile(lambda effects: not effects.wait_states, code if loops else ())
    labels = {effects.operands[0] for effects in head if effects.form.name == pseudo.LABEL}
    comes_round = loops and not labels
    for position in reversed(range(len(code))):
        effects = code[position]
        form = effects.form
        if effects.wait_states:
            taken = "branch" in form.traits and (
                not falls_through(form) or branch_target(effects) in labels or comes_round
            )
            steps.append((effects, position, taken or not form.traits.isdisjoint(("jump", "call"))))
            labels, comes_round = set(), False
        elif form.name == pseudo.LABEL:
            labels.add(effects.operands[0])
    return steps[::-1]


def _run(model: CycleModel, steps: Sequence[_Step]) -> list[Event]:
    return [model.issue(effects, position, taken=taken) for effects, position, taken in steps]


def _work(model: CycleModel, code: Sequence[Effects]) -> dict[str, int]:
    work = dict.fromkeys(("matrix", "VALU", "LDS", "memory", ISSUE), 0)
    for form, count in Counter(e.form for e in code if e.wait_states).items():
        if form.traits.isdisjoint(("nop", "wait")):
            demand = model.demands[form]
            cycles = (demand.matrix, demand.valu, demand.lds, demand.memory, demand.wave)
            for name, each in zip(work, cycles, strict=True):
                work[name] += count * each
    return work


def _since(zero: int, event: Event) -> Event:
    position, unit, arrival, issue, after, start, end, done, *rest = event
    times = (arrival - zero, issue - zero, after - zero, start - zero, end - zero, done - zero)
    return Event._make((position, unit, *times, *rest))
