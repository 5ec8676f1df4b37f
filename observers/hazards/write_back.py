"""Scalar stores stay in the scalar cache, and are lost or land late unless it is written back.

Source: the end of SIInsertWaitcnts::run in LLVM 22.
"""

from collections.abc import Sequence

from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction
from asyncgen.isa.form import Form
from observers.hazards.rule import Forms
from observers.protocol import FlowObserver, Need, Observe, Peek, Reason

WRITE_BACK = Reason("scalar-write-back", "a scalar store is not written back when the program ends")
_FLUSH = Instruction("s_dcache_wb")
_CHANGES = Forms("smem store | s_dcache_wb")

State = tuple[Effects, Instruction] | None


class WriteBack(FlowObserver[State]):
    def __init__(self) -> None:
        self._store: State = None

    def peek_for(self, form: Form) -> Peek | None:
        return self.peek if "end" in form.traits and "pseudo" not in form.traits else None

    def observe_for(self, form: Form) -> Observe | None:
        return self.observe if form in _CHANGES else None

    def peek(self, effects: Effects) -> Sequence[Need]:
        return [Need(_FLUSH, 1, WRITE_BACK, 0, *self._store)] if self._store else ()

    def observe(self, effects: Effects, instruction: Instruction) -> None:
        self._store = None if effects.form.name == _FLUSH.name else (effects, instruction)

    def save(self) -> State:
        return self._store

    def restore(self, state: State) -> None:
        self._store = state

    def merge(self, one: State, other: State) -> State:
        return one or other
