"""Values: registers that a context places when they are first issued."""

import sys
from typing import Self

from asyncgen.errors import RegisterError
from asyncgen.ir import pseudo
from asyncgen.ir.instruction import Instruction
from asyncgen.ir.registers import Fixed, Register, numbered
from asyncgen.ir.source import Source, locate
lazy from asyncgen.runtime.allocator import Allocator


class Value(Register):
    """What `ctx.vgpr`, `ctx.sgpr` and `ctx.agpr` return, or a part of it."""

    __slots__ = ("offset", "placed", "whole")

    def __init__(self, whole: Allocation, offset: int, width: int) -> None:
        super().__init__(whole.file, width)
        self.whole = whole
        self.offset = offset
        self.placed: Fixed | None = None
        """Its registers, while it has any."""
        whole.views.append(self)
        if whole.index is not None and not whole.freed:
            self.placed = self.at(whole.index)

    def _part(self, start: int, width: int) -> Value:
        return Value(self.whole, self.offset + start, width)

    def at(self, index: int) -> Fixed:
        """Its registers if the whole value starts at `index`."""
        return numbered(self.file, index + self.offset, self.width)

    def allocate(self) -> Instruction:
        """Yield this to place the value now, and to allow reading it before any write."""
        return pseudo.pseudo(pseudo.ALLOCATE, self)

    def free(self) -> None:
        """Give its registers back. Raises RegisterError for a part, or if it has been freed."""
        self._free(if_held=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._free(if_held=True)

    def _free(self, if_held: bool) -> None:
        whole = self.whole
        if self.width != whole.width:
            raise RegisterError(f"{self} is only part of {whole}; free the whole value")
        whole.allocator.deferrals.do(whole.allocator.free, whole, if_held)

    def __repr__(self) -> str:
        whole = self.whole
        if whole.index is not None:
            return self.at(whole.index).text
        part = "" if self.width == whole.width else f"[{self.offset}:{self.offset + self.width}]"
        return f"<{whole.name or whole.kind}>{part}"


class Allocation:
    """What a value and all its parts share."""

    __slots__ = (
        "_origin",
        "alignment",
        "allocator",
        "file",
        "freed",
        "index",
        "mask",
        "may_race",
        "name",
        "serial",
        "views",
        "width",
    )

    def __init__(
        self, allocator: Allocator, file: str, width: int, alignment: int, name: str
    ) -> None:
        self.allocator = allocator
        self.file = file
        self.width = width
        self.alignment = alignment
        self.name = name
        self.serial = 0
        """Values are numbered as they are created, which tells those that precede a loop."""
        self.index: int | None = None
        self.mask = 0
        self.freed = False
        self.may_race = 0
        """A bit for each of its registers that streams may touch in any order."""
        self.views: list[Value] = []
        creator = sys._getframe(3)
        self._origin = (creator.f_code, creator.f_lasti)

    @property
    def kind(self) -> str:
        return f"{self.file}gpr({self.width})"

    @property
    def source(self) -> Source:
        return locate(*self._origin)

    def __repr__(self) -> str:
        place = "" if self.index is None else f" in {numbered(self.file, self.index, self.width)}"
        return f"{self.name + ', ' if self.name else ''}the {self.kind} of {self.source}{place}"
