"""What gfx12's split counters and barriers need beyond the facts of each counter."""

from collections.abc import Sequence

from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction
from asyncgen.isa.form import Form
from observers.hazards.rule import Forms
from observers.protocol import Need, Observe, Peek
from observers.waits.lds import BARRIER_WAIT, touches_lds
from observers.waits.observer import FLUSH, Waits

# LLVM counts neither, so generation does not.
_WAITS_FOR_ALL = ("s_wait_idle", "s_waitcnt")
_STORES = Forms("vmem store -atomic")


class SplitWaits(Waits):
    def observe_for(self, form: Form) -> Observe | None:
        if form.name == BARRIER_WAIT:
            return self._barrier_passed if self._exact else None
        if form.name in _WAITS_FOR_ALL and self._exact:
            return self._drain
        return super().observe_for(form)

    def _barrier_passed(self, wait: Effects, instruction: Instruction) -> None:
        """The SCC that signalling this barrier returns has arrived."""
        kmcnt = self._named["kmcnt"]
        for signal in list(kmcnt.unordered):
            if "barrier" in signal.form.traits and signal.operands == wait.operands:
                kmcnt.forget(signal)

    def _other_needs(self, form: Form) -> Peek | None:
        if form.name == BARRIER_WAIT:
            return None
        if touches_lds(form) and any(c.name in form.counters for c in self._copiers):
            return self._before_copy(form)
        if form in _STORES and not self._copiers:  # gfx1200 and gfx1201.
            return self._before_store
        return super()._other_needs(form)

    def _before_store(self, store: Effects) -> Sequence[Need]:
        """Source: insertWaitsBeforeSystemScopeStore in LLVM 22."""
        if store.modifiers.get("scope") != "SCOPE_SYS":
            return ()
        return self._for_all([c for c in self._counters if c.name != "dscnt"], FLUSH)

    def _before_copy(self, form: Form) -> Peek:
        """Copies keep their order only on one counter and in one direction."""
        outward = "from_lds" in form.traits
        counters = [*self._copiers, *([self._named["dscnt"]] if outward else [])]

        def peek(effects: Effects) -> Sequence[Need]:
            return [
                need
                for counter in counters
                for need in self._for_conflicts(counter, effects)
                if outward or counter.name not in form.counters or _is_outward(need.cause_effects)
            ]

        return peek


def _is_outward(copy: Effects | None) -> bool:
    return copy is not None and "from_lds" in copy.form.traits
