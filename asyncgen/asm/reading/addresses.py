"""Where statements lie in memory, for the branches that count bytes."""

import struct
from collections.abc import Mapping

from asyncgen.asm.listing import BYTE_ORDER_MARK, Rewrite, Statement
from asyncgen.asm.reading.parser import Parser
from asyncgen.errors import ReadError
from asyncgen.ir import pseudo
lazy from asyncgen.asm.reading import llvm

_MAGIC = "the addresses that asyncgen asked for"


class Addresses:
    """Asks the assembler, once, when the first address is needed."""

    def __init__(self, parser: Parser, by_line: Mapping[int, int] | None) -> None:
        """`by_line` gives the addresses of the printable lines, if a disassembler has told them."""
        self._parser = parser
        self._by_line = by_line
        self._of: dict[int, tuple[str, int]] = {}
        self._at: dict[tuple[str, int], int] = {}

    def statement_at(self, base: int, distance: int, asker: Statement) -> int | None:
        """The index of the label or instruction `distance` bytes from statement `base`."""
        if not self._of:
            self._locate(asker)
        section, address = self._of.get(base, ("", 0))
        return self._at.get((section, address + distance))

    def _locate(self, asker: Statement) -> None:
        statements = self._parser.listing.statements
        sections = {}
        section = ".text"
        for index, statement in enumerate(statements):
            section = self._parser.switches.get(statement, section)
            is_place = statement.effects or statement.instruction.name == pseudo.LABEL
            if is_place and statement.column >= 0:
                sections[index] = section
        if self._by_line is None:
            addresses = self._measure(sections, asker)
        else:
            addresses = [self._by_line[statements[index].line] for index in sections]
        self._of = dict(zip(sections, zip(sections.values(), addresses, strict=True), strict=True))
        self._at = {place: index for index, place in reversed(self._of.items())}

    def _measure(self, sections: Mapping[int, str], asker: Statement) -> list[int]:
        """Assemble the text with a label at each place and a table of them, and read the table."""
        listing = self._parser.listing
        place, need = asker.instruction.source, "a numeric branch offset needs an assembler"
        tools = llvm.require("assembler", listing.target, place, need)
        firsts = {section: index for index, section in reversed(list(sections.items()))}
        table = [f".long .Lat.{index} - .Lat.{firsts[name]}" for index, name in sections.items()]
        added = {index: [f".Lat.{index}:"] for index in sections}
        added[len(listing.statements)] = [".section .addresses", f'.ascii "{_MAGIC}"', *table]
        # The caller may have chosen another target than the file's.
        dropped = {
            index: Rewrite(len(statement.text), "")
            for index, statement in enumerate(listing.statements)
            if statement.text.startswith(".amdgcn_target")
        }
        text = listing.edited(added, dropped).removeprefix(BYTE_ORDER_MARK)
        data = llvm.assemble(tools, listing.target, text)
        if not isinstance(data, bytes):
            culprit = f" in `{data.line}`" if data.line else ""
            raise ReadError(f"{place}: {need}, and LLVM finds an error{culprit}: {data.message}")
        start = data.rindex(_MAGIC.encode()) + len(_MAGIC)
        return list(struct.unpack_from(f"<{len(sections)}I", data, start))
