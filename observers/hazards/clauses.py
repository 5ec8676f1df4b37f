"""Memory clauses.

With XNACK, a run of scalar or of vector memory instructions is replayed from its start after a
page fault. It must then not have overwritten its own inputs, or stored over what it loaded.
Source: checkSoftClauseHazards in LLVM 22.
"""

from collections.abc import Sequence
from typing import NamedTuple

from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction
from asyncgen.isa.form import Form
from observers.protocol import NOPS, Clock, FlowObserver, Need, Observe, Peek, Reason, Severity

CLAUSE = Reason("clause", "a memory clause that cannot be replayed under XNACK", Severity.WARNING)


class Clause(NamedTuple):
    scalar: bool
    reads: int
    writes: int
    last: tuple[Effects, Instruction]


class Clauses(FlowObserver[Clause | None]):
    """Breaks a clause with one wait state before it becomes unsafe to replay."""

    _units: tuple[str, ...] = ("vmem", "smem")

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._time = -1
        """When the clause last grew. Any other instruction since then has ended it."""
        self._scalar = False
        self._reads = self._writes = 0
        self._last: tuple[Effects, Instruction]

    def peek_for(self, form: Form) -> Peek | None:
        return None if form.traits.isdisjoint(self._units) else self.peek

    def observe_for(self, form: Form) -> Observe | None:
        return None if form.traits.isdisjoint(self._units) else self.observe

    def peek(self, effects: Effects) -> Sequence[Need]:
        if self._time != self._clock.now or not self._writes:
            return ()
        traits = effects.form.traits
        if self._scalar != ("smem" in traits):
            return ()
        overwritten = (self._writes | effects.writes) & (self._reads | effects.reads)
        if overwritten or "store" in traits or "to_lds" in traits:
            return [Need(NOPS, 1, CLAUSE, overwritten, *self._last)]
        return ()

    def observe(self, effects: Effects, instruction: Instruction) -> None:
        scalar = "smem" in effects.form.traits
        if self._time == self._clock.now - 1 and scalar == self._scalar:
            self._reads |= effects.reads
            self._writes |= effects.writes
        else:
            self._scalar, self._reads, self._writes = scalar, effects.reads, effects.writes
        self._time = self._clock.now
        self._last = (effects, instruction)

    def save(self) -> Clause | None:
        if self._time != self._clock.now:
            return None
        return Clause(self._scalar, self._reads, self._writes, self._last)

    def restore(self, state: Clause | None) -> None:
        self._time = self._clock.now if state else -1
        if state:
            self._scalar, self._reads, self._writes, self._last = state

    def merge(self, one: Clause | None, other: Clause | None) -> Clause | None:
        # A branch ends a clause, so only the path that falls through can bring one.
        if one is None or other is None:
            return one or other
        return one._replace(reads=one.reads | other.reads, writes=one.writes | other.writes)


class ScalarClauses(Clauses):
    """On gfx1250, LLVM breaks scalar clauses only, and takes a prefetch for a store."""

    _units = ("smem",)

    def peek_for(self, form: Form) -> Peek | None:
        peek = super().peek_for(form)
        return self._before_prefetch if peek and "prefetch" in form.name else peek

    def _before_prefetch(self, effects: Effects) -> Sequence[Need]:
        clause = self.save()
        return [Need(NOPS, 1, CLAUSE, 0, *clause.last)] if clause and clause.writes else ()
