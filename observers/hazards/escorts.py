"""Instructions that must have a certain other one right beside them, whatever came before."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from asyncgen.ir import pseudo
from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction
from asyncgen.isa.form import Form
from asyncgen.isa.targets import GFX120X
from observers.hazards.alu_wait import EVERY_FIELD, MEMORY_SOURCES, NAME, alu_wait, drained
from observers.hazards.gfx12 import V_NOP
from observers.hazards.hardware_registers import (
    EXCP_FLAG_PRIV,
    EXCP_FLAG_USER,
    MODE,
    STATE_PRIV,
    STATUS,
    hardware_field,
)
from observers.hazards.rule import forms
from observers.protocol import FlowObserver, Need, Observe, Peek, Reason, Severity

_REPLAY_BIT, _DEALLOC_VGPRS = 25, 3
_STATUS_REGISTERS = (STATUS, STATE_PRIV, EXCP_FLAG_PRIV, EXCP_FLAG_USER)


class Escort(NamedTuple):
    """`copies` of `instruction` come just before `forms`."""

    name: str
    targets: str
    forms: str
    instruction: Instruction
    copies: int
    source: str
    when: Callable[[Effects], bool] = lambda _: True
    severity: Severity = Severity.ERROR
    also_after: bool = False

    def need(self, count: int, cause: tuple[Effects, Instruction] | None = None) -> Need:
        reason = Reason(self.name, self.source, self.severity)
        return Need(self.instruction, count, reason, 0, *cause or (None, None))

    def is_given_by(self, effects: Effects) -> bool:
        if effects.form.name != self.instruction.name:
            return False
        return effects.form.name != NAME or self.instruction.modifiers.keys() <= drained(effects)


def _sets_mode(setreg: Effects) -> bool:
    """Other than the replay bit, which each kernel of LLVM's sets with no escort as it starts."""
    register, bits = hardware_field(setreg)
    return register == MODE and bits != range(_REPLAY_BIT, _REPLAY_BIT + 1)


# fmt: off
ESCORTS = [
    Escort("getreg-idle", "gfx1250", "s_getreg_b32", alu_wait(*EVERY_FIELD), 1,
           "LLVM fixGetRegWaitIdle", lambda e: hardware_field(e)[0] in _STATUS_REGISTERS),
    Escort("setreg-mode", "gfx1250", "s_setreg.*", V_NOP, 2, "LLVM fixSetRegMode",
           lambda e: hardware_field(e) == (MODE, range(1))),
    Escort("setreg-mode", "gfx1250", "s_setreg.*", V_NOP, 2,
           "as LLVM fixSetRegMode asks for bit 0", _sets_mode, Severity.MARGIN),
    Escort("async-arrive", "gfx1250", "ds_atomic_async_barrier_arrive_b64",
           alu_wait(MEMORY_SOURCES), 1, "LLVM fixDsAtomicAsyncBarrierArriveB64", also_after=True),
    Escort("dealloc", GFX120X, "s_sendmsg", Instruction("s_nop", src=[0]), 1,
           "LLVM requiresNopBeforeDeallocVGPRs", lambda e: e.operands == (_DEALLOC_VGPRS,)),
]
# fmt: on


class State(NamedTuple):
    given: tuple[int, ...]
    """For each row, how many of its instruction have just gone by."""
    owed: tuple[Escort, tuple[Effects, Instruction]] | None = None


def _is_padding(form: Form) -> bool:
    """These may stand between an instruction and its escort, since they may be inserted there."""
    return form.name == NAME or (form.name.endswith("cnt") and "wait" in form.traits)


class Escorts(FlowObserver[State]):
    """LLVM puts an escort in the same block. `exact` lets a label come between."""

    def __init__(self, rows: Sequence[Escort], exact: bool) -> None:
        self._rows = rows
        self._exact = exact
        self._state = self._alone = State((0,) * len(rows))

    def _parts(self, form: Form) -> bool:
        if "pseudo" in form.traits:
            return form.name == pseudo.LABEL and not self._exact
        return not _is_padding(form)

    def _rows_of(self, form: Form) -> list[tuple[int, Escort]]:
        return [(n, row) for n, row in enumerate(self._rows) if form in forms(row.forms)]

    def peek_for(self, form: Form) -> Peek | None:
        rows = self._rows_of(form)
        if not self._parts(form) or not (rows or any(row.also_after for row in self._rows)):
            return None

        def peek(effects: Effects) -> Sequence[Need]:
            given, owed = self._state
            needs = [owed[0].need(1, owed[1])] if owed else []
            for number, row in rows:
                if given[number] < row.copies and row.when(effects):
                    needs.append(row.need(row.copies - given[number]))
            return needs

        return peek

    def observe_for(self, form: Form) -> Observe | None:
        if any(form.name == row.instruction.name for row in self._rows):
            return self._give
        for _, row in self._rows_of(form):
            if row.also_after:
                return lambda *cause: self.restore(State(self._alone.given, (row, cause)))
        return self._part if self._parts(form) else None

    def _part(self, effects: Effects, instruction: Instruction) -> None:
        self._state = self._alone

    def _give(self, effects: Effects, instruction: Instruction) -> None:
        had, owed = self._state
        keeps = _is_padding(effects.form)
        given = tuple(
            min(count + 1, row.copies) if row.is_given_by(effects) else count * keeps
            for count, row in zip(had, self._rows, strict=True)
        )
        self._state = State(given, owed if owed and not owed[0].is_given_by(effects) else None)

    def save(self) -> State:
        return self._state

    def restore(self, state: State) -> None:
        self._state = state

    def merge(self, one: State, other: State) -> State:
        return State(tuple(map(min, one.given, other.given, strict=True)), one.owed or other.owed)
