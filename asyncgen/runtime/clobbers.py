"""Fixed registers that a value wrote before they were named. Reading one needs a sure write."""

from asyncgen.errors import RegisterError
from asyncgen.ir import masks
from asyncgen.ir.instruction import Instruction, cite
from asyncgen.isa.form import Form
from observers.hazards.rule import Forms

_ANY_LANE = Forms("dpp | mfma | wmma | v_readlane_b32 | v_permlane.* | ds_.*(permute|swizzle).*")
"""These may read a lane that is not active."""


class Clobbers:
    """Give it each read, write, branch, label and change of EXEC in the order of the text."""

    def __init__(self) -> None:
        self.registers = 0
        self._restored = 0
        """Written since, on every path and in every active lane."""
        self._in_some_lanes = 0
        self._read = 0
        self._at_branches: dict[str, int] = {}
        self._at_labels: dict[str, int] = {}

    def read(self, registers: int, form: Form, instruction: Instruction) -> None:
        """Raises RegisterError if one may still hold what a value wrote."""
        registers &= self.registers
        sure = self._restored & ~self._in_some_lanes if form in _ANY_LANE else self._restored
        _refuse(registers & ~sure, instruction, "reads")
        self._read |= registers

    def write(self, registers: int, every_lane: bool) -> None:
        registers &= self.registers
        if every_lane:
            self._in_some_lanes &= ~registers
        else:
            self._in_some_lanes |= registers & ~self._restored & masks.VECTOR
        self._restored |= registers

    def lanes_change(self) -> None:
        self._restored &= ~self._in_some_lanes

    def branch(self, label: str, instruction: Instruction) -> None:
        if label in self._at_labels:
            if lost := self._at_labels[label] & ~self._restored:
                _refuse(lost & self._read, instruction, "goes back to code that may read")
                self._at_branches = {name: r & ~lost for name, r in self._at_branches.items()}
        else:
            self._at_branches[label] = self._at_branches.get(label, -1) & self._restored

    def label(self, name: str, falls_into: bool) -> None:
        if name in self._at_branches:
            arriving = self._at_branches.pop(name)
            self._restored = self._restored & arriving if falls_into else arriving
        self._at_labels[name] = self._restored


def _refuse(registers: int, instruction: Instruction, does: str) -> None:
    if registers:
        raise RegisterError(
            f"{cite(instruction)} {does} {masks.describe(registers)}, which a value wrote last on "
            "some path or in some lane; call ctx.reserve on fixed registers before allocating any"
        )
