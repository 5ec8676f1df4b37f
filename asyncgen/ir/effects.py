"""An instruction as the observers see it: on one target, with its registers placed."""

from collections.abc import Mapping
from typing import Any

from asyncgen.ir.locks import Lock
from asyncgen.ir.registers import Fixed, Modified
from asyncgen.ir.tokens import Token
from asyncgen.isa.form import Form


class Effects:
    """What issuing an instruction does. Equal instructions share one, so treat it as read-only.

    Sets of registers are masks; see `asyncgen.ir.masks`.
    """

    __slots__ = (
        "form",
        "kept",
        "locks",
        "modifiers",
        "operands",
        "reads",
        "text",
        "tokens",
        "touched",
        "wait_states",
        "waits",
        "writes",
    )

    def __init__(
        self,
        form: Form,
        text: str,
        operands: tuple[Any, ...],
        modifiers: Mapping[str, Any],
        reads: int,
        writes: int,
        wait_states: int = 1,
        waits: tuple[tuple[str, int], ...] = (),
        kept: int = 0,
    ) -> None:
        self.form = form
        self.text = text
        """The line of assembly, without a comment."""
        self.operands = operands
        """One for each of `form.roles`. Registers are Fixed, and a branch's target is a str."""
        self.modifiers = modifiers
        self.reads = reads
        """Includes implicit operands, and a destination that it keeps part of or adds to."""
        self.kept = kept
        """The part of `reads` that it only may leave unchanged, and does not compute from."""
        self.writes = writes
        self.touched = reads | writes
        self.wait_states = wait_states
        """1, but N + 1 for `s_nop N` and 0 for a pseudo instruction."""
        self.waits = waits
        """For a wait, each counter that it limits and how many it leaves in flight."""
        self.locks: tuple[Lock | None, ...] = ()
        self.tokens: tuple[Token, ...] = ()

    def mask(self, *roles: str) -> int:
        """The registers of the operands that have these roles."""
        mask = 0
        for index in self.form.places(roles):
            operand = self.operands[index]
            register = operand.operand if type(operand) is Modified else operand
            if type(register) is Fixed:
                mask |= register.mask
        return mask

    def __repr__(self) -> str:
        return self.text
