"""gfx1200 and gfx1201: once a VALU has read a pair of SGPRs, writes to it are not interlocked.

Whatever reads the new value then needs `s_wait_alu`. Source: AMDGPUWaitSGPRHazards.cpp of LLVM 22.
"""

from collections.abc import Sequence
from typing import NamedTuple

from asyncgen.ir import masks
from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction
from asyncgen.ir.masks import VCC
from asyncgen.isa.form import Form
from observers.hazards.alu_wait import NAME, SALU_SGPR, VALU_SGPR, VALU_VCC, alu_wait, drained
from observers.hazards.rule import Forms
from observers.protocol import JUMP, FlowObserver, Need, Observe, Peek, Reason, Severity

SGPR_READ = Reason("sgpr-read", "LLVM AMDGPUWaitSGPRHazards")
_DOUBTFUL = SGPR_READ._replace(severity=Severity.WARNING)
_TTMP = Reason("llvm-ttmp", "LLVM takes a ttmp register for s0", Severity.MARGIN)

_NUMBERED = masks.FILES["s"] | masks.FILES["ttmp"]
_SGPRS = _NUMBERED | VCC
_EVEN = _NUMBERED & (1 << masks.REGISTER_BITS) // 3
_DS_NOPS_THAT_FORGET = 4
_COMMITS_ALL = Forms("smem | buffer")
_LEAVING = Forms("jump | call")


class _Write(NamedTuple):
    field: str
    """The field of `s_wait_alu` that waits for it."""
    registers: int
    sure: bool = True
    """False once something has gone by that commits it on some paths."""


_Pending = dict[_Write, tuple[Effects, Instruction]]


class State(NamedTuple):
    exposed: int
    """The pairs that a VALU has read on some path."""
    always_exposed: int
    pending: _Pending


def _pairs(registers: int) -> int:
    even = (registers | registers >> 1) & _EVEN
    return even | even << 1 | (VCC if registers & VCC else 0)


def _taken_for(registers: int) -> int:
    """s0 or s[0:1] if these include trap temporaries, to which LLVM gives the number 0."""
    temporaries = registers & masks.FILES["ttmp"]
    return masks.span("s", 0, min(temporaries.bit_count(), 2)) if temporaries else 0


def _read(effects: Effects) -> int:
    kept = effects.kept if effects.form.name.startswith("s_cmov") else 0
    return effects.reads & _SGPRS & ~kept


class SgprReads(FlowObserver[State]):
    def __init__(self) -> None:
        self._exposed = self._always_exposed = self._ds_nops = 0
        self._pending: _Pending = {}

    def peek_for(self, form: Form) -> Peek | None:
        if form in _LEAVING:
            return self._before_leaving
        if "valu" in form.traits or "salu" in form.traits:
            return self.peek
        return None

    def observe_for(self, form: Form) -> Observe | None:
        if "pseudo" in form.traits:
            return None
        if form.name == "ds_nop":
            return self._ds_nop
        if form.name == NAME:
            return self._wait
        if form in _COMMITS_ALL:
            return self._commit_all
        if "call" in form.traits:
            return self._call
        if "valu" in form.traits:
            return self._valu
        return self._salu if "salu" in form.traits else self._other

    def peek(self, effects: Effects) -> Sequence[Need]:
        if not self._pending:
            return ()
        read = _read(effects)
        aliased = _taken_for(read) & self._exposed
        read = (read | VCC if read & VCC else read) & self._exposed
        needs = []
        for (field, registers, sure), cause in self._pending.items():
            if field != SALU_SGPR and "valu" not in effects.form.traits:
                continue
            if registers & read:
                reason = SGPR_READ if sure else _DOUBTFUL
                needs.append(Need(alu_wait(field), 1, reason, registers & read, *cause))
            elif registers & aliased:
                needs.append(Need(alu_wait(field), 1, _TTMP, 0, *cause))
        return needs

    def _before_leaving(self, effects: Effects) -> Sequence[Need]:
        rest = (Need(alu_wait(w.field), 1, JUMP, 0, *cause) for w, cause in self._pending.items())
        return [*self.peek(effects), *rest]

    def _valu(self, effects: Effects, instruction: Instruction) -> None:
        self._ds_nops = 0
        if read := effects.reads & _SGPRS:
            pairs = _pairs(read)
            self._exposed |= pairs | _pairs(_taken_for(read))
            self._always_exposed |= pairs
        if effects.writes & _SGPRS:
            self._write(VALU_SGPR, VALU_VCC, (effects, instruction))

    def _salu(self, effects: Effects, instruction: Instruction) -> None:
        self._ds_nops = 0
        if self._pending and (read := _read(effects)):
            self._salu_reads(VALU_SGPR, read & _NUMBERED)
            self._salu_reads(VALU_VCC, read & VCC)
        self._write(SALU_SGPR, SALU_SGPR, (effects, instruction))

    def _salu_reads(self, field: str, read: int) -> None:
        """Reading an exposed register, the SALU waits for all VALU writes of its kind."""
        if read & self._always_exposed:
            self._commit(field)
        elif (read | _taken_for(read)) & self._exposed:
            self._pending = {
                write._replace(sure=False) if write.field == field else write: cause
                for write, cause in self._pending.items()
                if write.field != field or not write.registers & read
            }

    def _write(self, field: str, vcc_field: str, cause: tuple[Effects, Instruction]) -> None:
        written = (cause[0].writes | _taken_for(cause[0].writes)) & self._exposed
        if written & VCC:  # Only the last write to VCC counts.
            self._pending = {w: c for w, c in self._pending.items() if not w.registers & VCC}
            self._pending[_Write(vcc_field, written & VCC)] = cause
        if written & _NUMBERED:
            self._pending[_Write(field, written & _NUMBERED)] = cause

    def _commit(self, *fields: str) -> None:
        self._pending = {w: c for w, c in self._pending.items() if w.field not in fields}

    def _wait(self, effects: Effects, instruction: Instruction) -> None:
        self._ds_nops = 0
        self._commit(*drained(effects))

    def _commit_all(self, effects: Effects, instruction: Instruction) -> None:
        self._ds_nops = 0
        self._pending = {}

    def _call(self, effects: Effects, instruction: Instruction) -> None:
        self._exposed = _SGPRS
        self._salu(effects, instruction)

    def _ds_nop(self, effects: Effects, instruction: Instruction) -> None:
        self._ds_nops = min(self._ds_nops + 1, _DS_NOPS_THAT_FORGET)
        self._always_exposed = 0
        if self._ds_nops == _DS_NOPS_THAT_FORGET:
            self._exposed = 0

    def _other(self, effects: Effects, instruction: Instruction) -> None:
        self._ds_nops = 0

    def save(self) -> State:
        # LLVM counts ds_nop within one block.
        return State(self._exposed, self._always_exposed, dict(self._pending))

    def restore(self, state: State) -> None:
        self._exposed, self._always_exposed = state.exposed, state.always_exposed
        self._pending = dict(state.pending)
        self._ds_nops = 0

    def merge(self, one: State, other: State) -> State:
        always = one.always_exposed & other.always_exposed
        return State(one.exposed | other.exposed, always, other.pending | one.pending)
