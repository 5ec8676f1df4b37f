"""A kernel's arguments: where they lie in the kernarg segment, and how they are loaded."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from asyncgen import op
from asyncgen.errors import AsyncgenError, InstructionError
from asyncgen.ir.instruction import Instruction
from asyncgen.ir.registers import Register, reg
from asyncgen.kernel.checks import check_identifier
from asyncgen.kernel.resources import divide_up, round_up
from asyncgen.kernel.scalars import SCALARS, find_scalar

SEGMENT = reg("s[0:1]")
"""The address of the kernarg segment."""
_POINTER = re.compile(r"(const )?[A-Za-z_]\w* ?\*", re.ASCII)


class Argument(NamedTuple):
    name: str
    type: str
    offset: int
    size: int

    @property
    def is_pointer(self) -> bool:
        return self.type not in SCALARS

    @property
    def width(self) -> int:
        """How many SGPRs hold it."""
        return divide_up(self.size, 4)

    def load(self, into: Register) -> list[Instruction]:
        """One that is narrower than a register is extended, with its sign if it is an `i` type."""
        if not isinstance(into, Register) or (into.file, into.width) != ("s", self.width):
            raise InstructionError(
                f"{self.name} ({self.type}) loads into an sgpr({self.width}), not {into!r}"
            )
        skipped = self.offset % 4
        load = op.s_load_dwordx2 if self.width == 2 else op.s_load_dword
        code = [load(into, SEGMENT, self.offset - skipped, comment=self.name)]
        if self.size < 4:
            extract = op.s_bfe_i32 if SCALARS[self.type].signed else op.s_bfe_u32
            code.append(extract(into, into, self.size * 8 << 16 | skipped * 8))
        return code


def lay_out(types: Mapping[str, str]) -> dict[str, Argument]:
    """Place arguments as C places the fields of a struct."""
    if not isinstance(types, Mapping):
        raise AsyncgenError(f'arguments are given like {{"x": "f32*", "n": "u32"}}, not {types!r}')
    arguments, end = {}, 0
    for name, type in types.items():
        check_identifier("an argument", name)
        size = 8 if _POINTER.fullmatch(str(type)) else find_scalar(type).size
        offset = round_up(end, size)
        arguments[name], end = Argument(name, type, offset, size), offset + size
    return arguments
