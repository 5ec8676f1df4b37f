"""What cannot be judged on gfx12, and so is refused."""

from collections.abc import Callable
from typing import NamedTuple

from asyncgen.errors import InstructionError
from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction, cite
from asyncgen.isa.form import Form
from asyncgen.isa.targets import GFX12, Target
from observers.hazards.hardware_registers import MODE, SCHED_MODE, hardware_field
from observers.hazards.rule import forms
from observers.padding import is_inserted
from observers.protocol import FlowObserver, Observe, Observer

_VGPR_MSB_BITS, _EXPERT_BITS = 0xFF << 12, 0b11
_HIGH_VGPRS = "it may make register numbers mean VGPRs above v255, which asyncgen does not follow"


class Refusal(NamedTuple):
    targets: str
    forms: str
    when: Callable[[Effects], bool]
    why: str


def _may_set(setreg: Effects, register: int, wanted: int) -> bool:
    """Whether it may set any of these bits of a hardware register."""
    named, bits = hardware_field(setreg)
    value = setreg.operands[-1] if isinstance(setreg.operands[-1], int) else -1
    return named == register and bool((value & (1 << len(bits)) - 1) << bits.start & wanted)


def _sets_vgpr_msb(setreg: Effects) -> bool:
    # Whatever field of MODE it names, an immediate's own bits 12 to 19 land there.
    # Source: handleSetregMode in AMDGPULowerVGPREncoding.cpp of LLVM 22.
    value = setreg.operands[-1]
    spills = isinstance(value, int) and value & _VGPR_MSB_BITS != 0
    return _may_set(setreg, MODE, _VGPR_MSB_BITS) or (spills and hardware_field(setreg)[0] == MODE)


def _selects_high_vgprs(effects: Effects) -> bool:
    # The upper byte only records the setting before.
    return not all(isinstance(value, int) and not value & 0xFF for value in effects.operands)


REFUSALS = [
    Refusal("gfx1250", "s_set_vgpr_msb", _selects_high_vgprs, _HIGH_VGPRS),
    Refusal("gfx1250", "s_setreg.*", _sets_vgpr_msb, _HIGH_VGPRS),
    Refusal(
        GFX12,
        "s_setreg.*",
        lambda setreg: _may_set(setreg, SCHED_MODE, _EXPERT_BITS),
        "it may enter expert scheduling mode, which turns off interlocks that asyncgen relies on",
    ),
]


class Refusals(Observer):
    def __init__(self, target: Target) -> None:
        self._target = target
        self._rows = [row for row in REFUSALS if target.name in row.targets.split()]

    def observe_for(self, form: Form) -> Observe | None:
        rows = [row for row in self._rows if form in forms(row.forms)]

        def observe(effects: Effects, instruction: Instruction) -> None:
            for row in rows:
                if effects.operands and row.when(effects):
                    raise InstructionError(
                        f"{cite(instruction)} cannot be judged on {self._target.name}: {row.why}"
                    )

        return observe if rows else None


class PcOffsets(FlowObserver[tuple[int, int]]):
    """An offset like `table@rel32@lo+4` counts the bytes since `s_getpc`, so no wait fits there."""

    def __init__(self) -> None:
        self._pc = 0
        """The registers that hold the program counter, with no offset added yet."""
        self._displaced = 0
        """Those since whose `s_getpc` something has been inserted."""

    def observe_for(self, form: Form) -> Observe | None:
        if form in forms("s_get_?pc_[bi]64"):
            return self._get_pc
        return self.observe if form in forms("salu | v_nop | v_mov_b32") else None

    def _get_pc(self, effects: Effects, instruction: Instruction) -> None:
        self._pc |= effects.writes
        self._displaced &= ~effects.writes

    def observe(self, effects: Effects, instruction: Instruction) -> None:
        if not self._pc:
            return
        if is_inserted(instruction):
            self._displaced = self._pc
        elif "@rel" in effects.text or "@gotpcrel" in effects.text:
            if effects.reads & self._displaced:
                raise InstructionError(
                    f"{cite(instruction)} counts the bytes since its s_getpc, but a wait is "
                    "missing between the two; write it there, and add its 4 bytes to the offset"
                )
            self._pc &= ~effects.writes
        else:
            self._pc &= ~effects.writes | effects.reads
        self._displaced &= self._pc

    def save(self) -> tuple[int, int]:
        return self._pc, self._displaced

    def restore(self, state: tuple[int, int]) -> None:
        self._pc, self._displaced = state

    def merge(self, one: tuple[int, int], other: tuple[int, int]) -> tuple[int, int]:
        return one[0] | other[0], one[1] | other[1]
