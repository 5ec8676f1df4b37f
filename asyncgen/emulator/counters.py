"""What a wave has in flight, and what its waits prove to be complete.

A load takes effect at once. Its registers then stay out of bounds until the counters show that it
would have arrived under every timing, so a missing wait is an error and never a lucky answer.
"""

from collections import deque
from collections.abc import Iterator, Mapping

from asyncgen.emulator.errors import Fault
from asyncgen.ir import masks
lazy from asyncgen.emulator.lds import Access
lazy from asyncgen.emulator.program import Step


class Flight:
    """One execution of an instruction that raises a counter."""

    __slots__ = ("lds_accesses", "step")

    def __init__(self, step: Step) -> None:
        self.step = step
        self.lds_accesses: dict[tuple[int, bytes], Access] = {}
        """By use and addresses, so that a loop that never waits does not pile them up."""


class Counters:
    latest: Flight

    def __init__(self, capacities: Mapping[str, int]) -> None:
        # A full counter holds the next instruction back until the oldest is complete.
        self._ordered = {name: deque[Flight](maxlen=most) for name, most in capacities.items()}
        self._unordered: dict[str, dict[Step, Flight]] = {name: {} for name in capacities}
        self.pending = 0
        """The registers that may still be loading, and perhaps more."""

    def issue(self, step: Step) -> None:
        # Only a wait for zero ends what is unordered, so the trips of a loop can share an entry.
        flight = self.latest = self._unordered["lgkmcnt"].get(step) or Flight(step)
        self.pending |= step.writes
        for name in step.counters:
            if step.in_order:
                self._ordered[name].append(flight)
            else:
                self._unordered[name][step] = flight

    def wait(self, name: str, count: int) -> None:
        # Whatever is unordered may have finished first, so it does not help to reach the count.
        ordered = self._ordered[name]
        while len(ordered) > count:
            ordered.popleft()
        if count == 0:
            self._unordered[name].clear()
        self._refresh()

    def _refresh(self) -> None:
        pending = 0
        for flight in self._flights():
            pending |= flight.step.writes
        self.pending = pending

    def _flights(self) -> Iterator[Flight]:
        for name, ordered in self._ordered.items():
            yield from reversed(ordered)
            yield from self._unordered[name].values()

    def lds_accesses(self) -> Iterator[Access]:
        """Those in flight. A flat instruction's LDS half needs only lgkmcnt."""
        for flight in (*reversed(self._ordered["vmcnt"]), *self._ordered["lgkmcnt"]):
            yield from flight.lds_accesses.values()
        for flight in self._unordered["lgkmcnt"].values():
            yield from flight.lds_accesses.values()

    def check(self, step: Step) -> None:
        """Raises Fault if `step` uses a register that may still be loading."""
        for flight in self._flights():
            load = flight.step
            lands_later = step.in_order and load.in_order and step.counters == load.counters
            if used := load.writes & (step.inputs if lands_later else step.touched):
                verb = "reads" if used & step.inputs else "overwrites"
                raise Fault(
                    f"it {verb} {masks.describe(used & step.inputs or used)}, which {load} may "
                    f"still be loading; it needs {self.wait_for(flight)} first"
                )
        self._refresh()

    def wait_for(self, flight: Flight) -> str:
        """The loosest wait that completes it."""
        counts = []
        for name, ordered in self._ordered.items():
            if flight in ordered:
                counts.append(f"{name}({len(ordered) - 1 - ordered.index(flight)})")
            elif flight.step in self._unordered[name]:
                counts.append(f"{name}(0)")
        return " ".join(("s_waitcnt", *counts))
