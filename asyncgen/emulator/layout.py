"""Where instructions and labels lie, for branches and for code that computes addresses."""

import re

from asyncgen.asm.listing import Listing, Statement
from asyncgen.emulator.errors import Fault
from asyncgen.emulator.memory import CODE_BASE, GlobalMemory
from asyncgen.emulator.variables import Variables
from asyncgen.ir import pseudo

_SPACING = 1 << 16
"""Between addresses. Sizes are unknown, so an offset in bytes must not hit another instruction."""
_RELATIVE = re.compile(r"(.+)@rel32@(lo|hi)([+-]\d+)?")


class Layout:
    def __init__(self, listing: Listing, memory: GlobalMemory) -> None:
        self._variables = Variables(listing, memory)
        self.statements: list[Statement] = []
        """The instructions, and whatever ends a run of them. An index into this is a place."""
        self.labels: dict[str, int] = {}
        """Those that lead to code."""
        waiting = []
        for statement in listing.statements:
            if statement.instruction.name == pseudo.LABEL:
                waiting.append(str(statement.instruction.operands[0]))
            elif statement.effects or not statement.falls_through:
                self.labels |= dict.fromkeys(waiting, len(self.statements))
                self.statements.append(statement)
                waiting.clear()

    def address(self, place: int) -> int:
        return CODE_BASE + place * _SPACING

    def place(self, address: int) -> int:
        place, rest = divmod(address - CODE_BASE, _SPACING)
        if rest or not 0 <= place < len(self.statements):
            raise Fault("it jumps to an address that is neither a label nor a return address")
        return place

    def find(self, label: str) -> int:
        if label not in self.labels:
            raise Fault(f"{label} is no label of an instruction here; the emulator links nothing")
        return self.labels[label]

    def evaluate(self, expression: str, place: int) -> int:
        """An operand that the assembler or linker would fill in, of the instruction at `place`."""
        if match := _RELATIVE.fullmatch(expression):
            name, high, addend = match[1], match[2] == "hi", int(match[3] or 0)
            is_code = name in self.labels
            start = self.address(self.labels[name]) if is_code else self._variables.address(name)
            # In an s_getpc_b64, s_add_u32 and s_addc_u32, the literals lie 4 and 12 bytes on.
            distance = start + addend - (12 if high else 4) - self.address(place - high)
            return distance >> 32 * high
        for later in range(place, len(self.statements)):
            statement = self.statements[later]
            if not statement.effects or "salu" not in statement.effects.form.traits:
                break
            if statement.jumps_to and "jump" in statement.effects.form.traits:
                return 0  # It is the offset of a long branch, which the reader has followed.
        raise Fault(f"the emulator cannot work out {expression}")
