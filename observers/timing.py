"""Estimates the cycles that an instruction would stall for the matrix unit or a memory queue.

Only costs use it; safety never does. Times are kept in wait states. An instruction issues, and an
MFMA makes a pass, in each. It runs for every instruction that is issued, so it takes only the
latencies, and leaves throughput and the other waves to `observers.cycles`.
"""

from collections import deque
from collections.abc import Sequence

from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction
from asyncgen.isa.form import Form
from asyncgen.isa.targets import Target
from observers.figures import CYCLES_PER_STATE, latency
from observers.protocol import Clock, Observe, Observer


class Timing(Observer):
    """Follows one wave in the order of the text."""

    def __init__(self, target: Target, clock: Clock) -> None:
        self._clock = clock
        self._stalled = 0
        self._matrix_free = 0
        self._queues = {name: deque[int](maxlen=limit) for name, limit in target.counters.items()}
        """When each of the latest accesses completes, oldest first."""
        self._in_flight = False

    def now(self) -> int:
        """When the next instruction could issue."""
        return self._clock.now + self._stalled + 1

    def ready(self, effects: Effects, waits: Sequence[tuple[str, int]]) -> int:
        """When this one could, after these waits. It gets no earlier as others are issued."""
        form = effects.form
        ready = self._matrix_free if form.passes else 0
        if form.counters:
            queue = self._queues[form.counters[0]]
            ready = queue[0] if len(queue) == queue.maxlen else 0
        waits = waits or effects.waits
        if waits and (completion := self._completion(waits)) > ready:
            return completion
        return ready

    def stall_cycles(self, effects: Effects, waits: Sequence[tuple[str, int]]) -> int:
        return max(0, self.ready(effects, waits) - self.now()) * CYCLES_PER_STATE

    def queue_depth(self, form: Form) -> int:
        """How many accesses would be ahead of this one."""
        if not form.counters:
            return 0
        queue, now = self._queues[form.counters[0]], self._clock.now + self._stalled
        while queue and queue[0] <= now:
            queue.popleft()
        return len(queue)

    def observe_for(self, form: Form) -> Observe | None:
        if form.passes:
            return self._multiply
        if form.counters:
            return self._access(self._queues[form.counters[0]], latency(form) // CYCLES_PER_STATE)
        return self._wait if "wait" in form.traits else None

    def _multiply(self, effects: Effects, instruction: Instruction) -> None:
        start = self._clock.now + self._stalled
        if self._matrix_free > start:
            self._stalled += self._matrix_free - start
            start = self._matrix_free
        self._matrix_free = start + effects.form.passes

    def _access(self, queue: deque[int], states: int) -> Observe:
        depth = queue.maxlen

        def observe(effects: Effects, instruction: Instruction) -> None:
            start = self._clock.now + self._stalled
            if len(queue) == depth and queue[0] > start:
                self._stalled += queue[0] - start
                start = queue[0]
            queue.append(start + states)
            self._in_flight = True

        return observe

    def _wait(self, effects: Effects, instruction: Instruction) -> None:
        if self._in_flight:
            stall = self._completion(effects.waits) - self._clock.now - self._stalled
            if stall > 0:
                self._stalled += stall

    def _completion(self, waits: Sequence[tuple[str, int]]) -> int:
        ready = 0
        for counter, left in waits:
            queue = self._queues[counter]
            if len(queue) > left and queue[~left] > ready:
                ready = queue[~left]
        return ready
