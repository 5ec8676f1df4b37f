"""Follows one wave through time, while the others of its workgroup do the same in step with it."""

import copy
import enum
from collections import deque
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from asyncgen.ir.effects import Effects
from asyncgen.isa.targets import Target, find_target
from observers import figures
from observers.cycles.demands import Demand, Unit, demands
from observers.figures import CYCLES_PER_STATE, DEFAULT_WAVES

Waits = Sequence[tuple[str, int]]


class Cause(enum.StrEnum):
    """Why a wave does no work."""

    NONE = ""
    MATRIX = "matrix unit busy"
    VALU = "VALU busy"
    LDS_WAIT = "wait for LDS"
    MEMORY_WAIT = "wait for memory"
    SCALAR_WAIT = "wait for a scalar load"
    QUEUE = "queue full"
    BARRIER = "barrier"
    NOP = "nop"
    BRANCH = "taken branch"

    @property
    def precedes_issue(self) -> bool:
        """False where the instruction itself is the stall."""
        return self not in _OWN_STALLS


_OWN_STALLS = frozenset((Cause.BARRIER, Cause.NOP, Cause.BRANCH))
# Looking a member up in its enum is slow, and searches issue instructions by the million.
_NO_CAUSE, _VALU_BUSY, _MATRIX_BUSY = Cause.NONE, Cause.VALU, Cause.MATRIX
_CONTROL, _MATRIX = Unit.CONTROL, Unit.MATRIX
_WAITING_FOR = {
    Unit.LDS: Cause.LDS_WAIT,
    Unit.MEMORY: Cause.MEMORY_WAIT,
    Unit.SCALAR: Cause.SCALAR_WAIT,
}


class Event(NamedTuple):
    """The cycles at which things happen to one instruction."""

    position: int
    """Its index in the code; for `CycleModel.issue`, what the caller gave."""
    unit: Unit
    arrival: int
    """The wave reaches it."""
    issue: int
    next: int
    """The wave goes on."""
    start: int
    """Its unit takes it up, which for an access may be after `issue`."""
    end: int
    done: int
    """Its counter falls, or else the same as `end`."""
    stall: int
    """The cycles from `arrival` to `next` that do no work."""
    cause: Cause
    blocker: int | None
    """The position of the instruction that it waited for."""
    idle: int
    """The cycles from `arrival` to `next` in which the matrix unit has nothing to do."""

    @property
    def exposed(self) -> int:
        """The part of the stall that no MFMA covers."""
        if not (self.stall and self.idle):
            return 0
        issues_after = self.cause not in _OWN_STALLS and self.unit is not _MATRIX
        return min(self.stall, max(0, self.idle - (self.next - self.issue) * issues_after))


class _Release(NamedTuple):
    """When something becomes free, and what to say of an instruction that waits for it."""

    time: int
    cause: Cause
    position: int | None


_NEVER_HELD = _Release(0, Cause.NONE, None)


class CycleModel:
    """Step it with `issue`, and ask it with `ready`. All times are clock cycles from the start.

    It takes code as it stands: a result is waited for only where a wait or a nop says so.
    Raises AsyncgenError for a target other than gfx9, or for waves that no workgroup has.
    """

    def __init__(self, target: str | Target, waves: int = DEFAULT_WAVES) -> None:
        self.target = find_target(target)
        self.waves = waves
        self.demands = demands(self.target.name, waves)
        """What each form takes of each unit."""
        self.now = 0
        """When the next instruction issues if nothing holds it up."""
        self._matrix = self._valu = _NEVER_HELD
        self._lds_free = self._memory_free = 0
        self._queues = {name: deque[_Release](maxlen=n) for name, n in self.target.counters.items()}

    @property
    def matrix_free(self) -> int:
        """When the matrix unit runs out of work."""
        return self._matrix.time

    def copy(self) -> CycleModel:
        """A model that goes on from here by itself."""
        twin = copy.copy(self)
        twin._queues = {name: queue.copy() for name, queue in self._queues.items()}
        return twin

    def ready(self, effects: Effects, waits: Waits = (), nops: int = 0) -> int:
        """When it could issue, after one wait for these counts and this many wait states of nops.

        Changes nothing. With no waits, the answer gets no earlier as others are issued.
        """
        now = max(self.now, self._completion(waits).time) + CYCLES_PER_STATE if waits else self.now
        held = self._held_until(effects, self.demands[effects.form]).time
        return max(now + nops * CYCLES_PER_STATE, held)

    def issue(self, effects: Effects, position: int = 0, *, taken: bool = False) -> Event:
        """Issue it as early as can be. `taken` says that it is a branch that is taken."""
        arrival = self.now
        if not effects.wait_states:
            times = (arrival,) * 6
            return Event(position, Unit.CONTROL, *times, 0, Cause.NONE, None, 0)
        form = effects.form
        demand = self.demands[form]
        issue, cause, blocker = self._held_until(effects, demand)
        if issue <= arrival:
            issue, cause, blocker = arrival, _NO_CAUSE, None
        work = length = demand.wave
        if demand.unit is _CONTROL:
            if taken:
                length, cause = figures.TAKEN_BRANCH, Cause.BRANCH
            elif "nop" in form.traits:
                length, work, cause = effects.wait_states * CYCLES_PER_STATE, 0, Cause.NOP
            elif "barrier" in form.traits and self.waves > 1:
                length, work, cause = figures.BARRIER, 0, Cause.BARRIER
        self.now = after = issue + length
        idle = max(0, (issue if demand.matrix else after) - max(arrival, self._matrix.time))
        start, end = self._occupy(demand, issue, position)
        done = self._count(form.counters, demand, end, position) if demand.latency else end
        stall = after - arrival - work
        times = (arrival, issue, after, start, end, done)
        return Event._make((position, demand.unit, *times, stall, cause, blocker, idle))

    def outlook(self) -> Hashable:
        """All that is still under way. Two models with the same outlook go on alike."""
        now = self.now
        units = (self._matrix.time, self._valu.time, self._lds_free, self._memory_free)
        queues = (tuple(r.time - now for r in q if r.time > now) for q in self._queues.values())
        return (*(max(0, time - now) for time in units), *queues)

    def _held_until(self, effects: Effects, demand: Demand) -> _Release:
        if demand.matrix:
            return self._matrix if self._matrix.time >= self._valu.time else self._valu
        if demand.valu:
            return self._valu
        if effects.waits:
            return self._completion(effects.waits)
        held = _NEVER_HELD
        for counter in effects.form.counters:
            queue = self._queues[counter]
            if len(queue) == queue.maxlen and queue[0].time > held.time:
                held = _Release(queue[0].time, Cause.QUEUE, queue[0].position)
        return self._matrix if self.waves > 1 and "barrier" in effects.form.traits else held

    def _completion(self, waits: Waits) -> _Release:
        latest = _NEVER_HELD
        for counter, left in waits:
            queue = self._queues[counter]
            if len(queue) > left and queue[~left].time > latest.time:
                latest = queue[~left]
        return latest

    def _occupy(self, demand: Demand, issue: int, position: int) -> tuple[int, int]:
        """Take the units, and return when its own starts and ends."""
        start, end = issue, self.now
        if demand.valu:
            end = issue + demand.valu
            self._valu = _Release(end, _VALU_BUSY, position)
        if demand.matrix:
            end = issue + demand.matrix
            self._matrix = _Release(end, _MATRIX_BUSY, position)
        if demand.lds:
            start = max(issue, self._lds_free)
            end = self._lds_free = start + demand.lds
        if demand.memory:
            start = max(issue, self._memory_free)
            end = self._memory_free = start + demand.memory
        return start, end

    def _count(self, counters: Sequence[str], demand: Demand, end: int, position: int) -> int:
        done = _Release(end + demand.latency, _WAITING_FOR[demand.unit], position)
        for counter in counters:
            queue = self._queues[counter]
            # A counter cannot tell of one access before it has told of those ahead.
            queue.append(queue[-1] if queue and queue[-1].time > done.time else done)
        return done.time
