"""`s_clause` binds the instructions after it together, and no wait may stand among them.

Source: getHardClauseType in SIInsertHardClauses.cpp of LLVM 22.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from asyncgen.errors import InstructionError
from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction, cite
from asyncgen.isa.form import Form
from observers.padding import is_inserted
from observers.protocol import FlowObserver

S_CLAUSE = "s_clause"
_UNITS = frozenset({"vmem", "smem", "ds", "valu"})
_FILLERS = ("s_nop", "s_sleep", "s_delay_alu", "s_trap", "s_set_vgpr_msb")
_FORESEEN = Form(S_CLAUSE, frozenset(), ("other",))


def _length(clause: Effects) -> int:
    operands = clause.operands
    return (operands[0] & 63) + 1 if operands and isinstance(operands[0], int) else 0


def clause_spans(code: Sequence[Effects]) -> Iterator[tuple[int, int]]:
    """The index of each `s_clause`, and that of its last member."""
    for index, effects in enumerate(code):
        if effects.form.name == S_CLAUSE:
            later = (n for n in range(index + 1, len(code)) if code[n].wait_states)
            yield index, max(itertools.islice(later, _length(effects)), default=index)


def foresee_clauses(code: Sequence[Effects]) -> list[Effects]:
    """The same code, with each `s_clause` needing the waits for its members' registers."""
    foreseen = list(code)
    for index, last in clause_spans(code):
        reads = writes = 0
        for member in code[index + 1 : last + 1]:
            reads, writes = reads | member.reads, writes | member.writes
        clause = code[index]
        foreseen[index] = Effects(_FORESEEN, clause.text, clause.operands, {}, reads, writes)
    return foreseen


class _Open(NamedTuple):
    start: Instruction
    left: int
    unit: frozenset[str] | None = None


class HardClauses(FlowObserver[_Open | None]):
    """Refuses to put anything in a clause that does not belong there."""

    def __init__(self) -> None:
        self._open: _Open | None = None

    def observe(self, effects: Effects, instruction: Instruction) -> None:
        if self._open:
            self._extend(self._open, effects.form, instruction)
        elif effects.form.name == S_CLAUSE and _length(effects):
            self._open = _Open(instruction, _length(effects))

    def _extend(self, clause: _Open, form: Form, instruction: Instruction) -> None:
        unit = form.traits & _UNITS
        fits = (unit == clause.unit or form.name in _FILLERS) if clause.unit else bool(unit)
        if not fits and is_inserted(instruction):
            raise InstructionError(
                f"the clause of {cite(clause.start)} needs {form.name} inside it, where none may "
                "stand; wait before the s_clause, or leave the s_clause out"
            )
        if not fits:
            raise InstructionError(
                f"{cite(instruction)} may not stand in the clause of {cite(clause.start)}; a "
                "clause holds one kind of instruction, and Lock.Branch keeps other streams out"
            )
        rest = _Open(clause.start, clause.left - 1, clause.unit or unit)
        self._open = rest if rest.left else None

    def save(self) -> _Open | None:
        return self._open

    def restore(self, state: _Open | None) -> None:
        self._open = state

    def merge(self, one: _Open | None, other: _Open | None) -> _Open | None:
        return one or other
