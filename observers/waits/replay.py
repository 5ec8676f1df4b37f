"""gfx1250's xcnt: an access is replayed after a page fault, and so needs its sources unchanged.

It counts accesses whose addresses are not yet translated, which other events imply too. Whether a
fault is replayed that way depends on the wave's mode, so `check` only warns.
Source: applyWaitcnt, simplifyXcnt and updateByEvent in SIInsertWaitcnts.cpp of LLVM 22.
"""

from collections.abc import Sequence

from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction
from asyncgen.ir.masks import SCALAR, SCC
from asyncgen.isa.form import Form
from asyncgen.isa.targets import Target
from observers.hazards.hard_clauses import S_CLAUSE
from observers.protocol import Clock, Need, Observe, Peek, Reason, Severity, ask_both, tell_both
from observers.waits.counter import Counter
from observers.waits.observer import State
from observers.waits.split import SplitWaits

REPLAY = Reason("replay", "a source is overwritten while XNACK may replay it", Severity.WARNING)
_ATOMIC = Reason("atomic-replay", "XNACK may replay an atomic with its group", Severity.WARNING)
_LLVM_SCC = Reason("llvm-scc", "LLVM looks for a barrier's SCC on xcnt too", Severity.MARGIN)


class ReplayWaits(SplitWaits):
    """Paths can join with scalar accesses pending on one and vector accesses on the other.

    Generation then takes nothing but a wait on xcnt to complete either, which keeps it from being
    looser than LLVM whichever way that resolves the mixture.
    """

    def __init__(self, target: Target, clock: Clock, *, exact: bool, trusting: bool) -> None:
        super().__init__(target, clock, exact=exact, trusting=trusting)
        self._xcnt = self._named["xcnt"]
        self._storing = False
        """A store was in flight at the last vector access, so that loadcnt implies nothing."""
        self._barrier_wrote_scc = False

    def peek_for(self, form: Form) -> Peek | None:
        peek = super().peek_for(form)
        if peek is None:
            return None
        if "vmem" in form.traits and "atomic" in form.traits:
            # Source: finalizeStore in SIMemoryLegalizer.cpp.
            peek = ask_both(peek, lambda _: self._for_all([self._xcnt], _ATOMIC))

        def simplified(effects: Effects) -> Sequence[Need]:
            needs = peek(effects)
            if self._barrier_wrote_scc and effects.writes & SCC:
                needs = [*needs, *self._for_all([self._xcnt], _LLVM_SCC)]
            if len(needs) < 2:
                return needs
            implied = [self._implied(str(need.what), need.count) for need in needs]
            left = min((count for count in implied if count is not None), default=self._xcnt.limit)
            return [need for need in needs if need.what != "xcnt" or need.count < left]

        return simplified

    def observe_for(self, form: Form) -> Observe | None:
        observe = super().observe_for(form)
        if observe is None:
            return None
        if "xcnt" in form.counters:
            start = self._start_vector if "vmem" in form.traits else self._start_scalar
            return tell_both(start, observe)
        if "storecnt" in form.counters:
            return tell_both(observe, self._store_started)
        if form.name in ("s_barrier_signal_isfirst", "s_barrier_leave") and not self._exact:
            return tell_both(observe, self._scc_requested)
        return observe

    def _implied(self, name: str, left: int) -> int | None:
        """How many accesses a wait on another counter leaves on xcnt, if that is known."""
        xcnt = self._xcnt
        if name == "kmcnt" and not left and not xcnt.youngest:
            return 0
        if name == "loadcnt" and not self._storing and not xcnt.unordered:
            return left
        return None

    def _wait(self, effects: Effects, instruction: Instruction) -> None:
        super()._wait(effects, instruction)
        if self._exact and not self._named["storecnt"].youngest:
            self._storing = False
        for name, count in effects.waits:
            left = self._implied(name, count)
            if left is not None:
                self._leave(left)

    def _leave(self, left: int) -> None:
        if left:
            self._xcnt.complete(left)
        else:
            self._xcnt.drain()

    def _start_scalar(self, effects: Effects, instruction: Instruction) -> None:
        xcnt = self._xcnt
        if xcnt.youngest and (self._exact or not xcnt.unordered):
            xcnt.drain()  # The hardware waits between a group of one kind and one of the other.

    def _start_vector(self, effects: Effects, instruction: Instruction) -> None:
        xcnt = self._xcnt
        if xcnt.unordered and (self._exact or not xcnt.youngest):
            xcnt.drain()
        elif self._exact and (overwritten := xcnt.guard(effects.writes)):
            self._leave(xcnt.issued - overwritten[0])
        stores = "storecnt" in effects.form.counters
        self._storing = stores or self._named["storecnt"].youngest is not None

    def _store_started(self, effects: Effects, instruction: Instruction) -> None:
        self._storing = True

    def _scc_requested(self, effects: Effects, instruction: Instruction) -> None:
        # LLVM compares this write's number on kmcnt with those on xcnt at each later write of SCC.
        self._barrier_wrote_scc = True

    def _for_registers(self, counter: Counter, effects: Effects, in_order: bool) -> list[Need]:
        if counter is not self._xcnt:
            return super()._for_registers(counter, effects, in_order)
        if "vmem" in effects.form.traits and "xcnt" in effects.form.counters:
            return []  # Vector accesses are translated in order.
        written = effects.writes
        if effects.form.name == S_CLAUSE:  # It stands for its members.
            written &= SCALAR
        scalar = (access for access in counter.unordered.values() if access[1] & written)
        access = next(scalar, None) or counter.guard(written)
        return [self._need(counter, access, REPLAY, access[1] & written)] if access else []

    def save(self) -> State:
        counters, flags = super().save()
        return counters, (*flags, not self._storing, not self._barrier_wrote_scc)

    def restore(self, state: State) -> None:
        counters, (*flags, no_store, no_scc) = state
        super().restore((counters, tuple(flags)))
        self._storing, self._barrier_wrote_scc = not no_store, not no_scc
