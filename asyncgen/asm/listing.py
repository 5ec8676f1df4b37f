"""An assembly file as statements, and the way back from statements to its text."""

import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from asyncgen.errors import ReadError
from asyncgen.ir import pseudo
from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction
from asyncgen.ir.source import Source
from asyncgen.isa.targets import Target

BYTE_ORDER_MARK = "\ufeff"
_VALUES_BEFORE = re.compile(r"(\.\w+)\s[^:]*,\s*$")


def decode(data: bytes) -> str:
    """Text from which `encode` gives back the same bytes, whatever they are."""
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


class Statement:
    """One instruction, label, directive, comment or annotation of a file."""

    __slots__ = ("column", "effects", "falls_through", "instruction", "jumps_to", "line", "text")

    def __init__(
        self, instruction: Instruction, effects: Effects | None, text: str, line: int, column: int
    ) -> None:
        self.instruction = instruction
        self.effects = effects
        """None unless it is a machine instruction."""
        self.text = text
        """As written, without label or comment. Empty for a label that the reader made up."""
        self.line = line
        """An index into `Listing.printable`."""
        self.column = column
        """Where it starts on that line; -1 if it starts inside a value of a data directive."""
        self.jumps_to: str | None = None
        """The label where a branch or a long branch goes, or where a section is continued."""
        self.falls_through = True
        """False for a directive that the next statement does not follow in memory.

        That is data in a code section, or a switch to another code section. Control that
        reaches it goes to `jumps_to`, or nowhere that the file shows.
        """

    def __repr__(self) -> str:
        return f"<{self.instruction.source}: {self.instruction}>"


class Rewrite(NamedTuple):
    """New text for the characters with which a statement starts."""

    length: int
    text: str


class Distance(NamedTuple):
    """Code that holds, as a number, the distance across the statements of `span`."""

    owner: int
    """The statement that would go wrong if something were inserted before one of `span`."""
    span: range
    symbolic: Rewrite | None
    """The owner with a label in place of the number, if it can be written so."""


class Listing:
    """What `read_file` and `read_text` return."""

    def __init__(
        self, name: str, target: Target, lines: Sequence[str], expanded: Sequence[str] | None
    ) -> None:
        self.name = name
        self.target = target
        self.lines = lines
        """The user's lines with their line ends. An object file has none."""
        self.expanded = expanded
        """LLVM's expansion or disassembly, if the file needed one."""
        self.printable = lines if expanded is None else expanded
        """The lines that the statements were read from."""
        self.statements: list[Statement] = []
        self.kernels: dict[str, dict[str, int | str]] = {}
        """Each kernel's `.amdhsa_*` fields, without that prefix. Text where there is no value."""
        self.metadata = ""
        """The YAML between `.amdgpu_metadata` and its end."""
        self.macro_lines: dict[int, Source] = {}
        """For printable lines that came from a macro, the line of its body."""
        self.begun_in_comment: set[int] = set()
        """The printable lines that start inside a `/* */` comment."""
        self.distances: list[Distance] = []
        self.incomplete = ""
        """Why the printable text would not assemble to what was read, if it would not."""

    def with_insertions(self, insertions: Mapping[int, Sequence[str]]) -> bytes:
        """The printable text, with lines put just before the statements that have these indexes.

        The lines come without indentation or line ends; `len(statements)` stands for the end.
        No other line changes, but one that must be split and a numeric branch that would miss
        its aim, which gets a label. Raises ReadError if the code would no longer do the same.
        """
        if self.incomplete:
            raise ReadError(f"{self.name}: cannot be written as assembly, since {self.incomplete}")
        added = {index: list(lines) for index, lines in insertions.items() if lines}
        rewritten = self._mend_distances(added)
        return encode(self.edited(added, rewritten))

    def _mend_distances(self, added: dict[int, list[str]]) -> dict[int, Rewrite]:
        """Return new text for the branches that need it, and add the labels that they name."""
        places = sorted(added)
        rewritten = {}
        for owner, span, symbolic in self.distances:
            if bisect_left(places, span.start) == bisect_left(places, span.stop):
                continue
            if symbolic is None:
                place = self.statements[places[bisect_left(places, span.start)]].instruction
                statement = self.statements[owner]
                raise ReadError(
                    f"{place.source}: nothing can be inserted here, since `{statement.text}` "
                    f"({statement.instruction.source}) counts on the size of this code"
                )
            rewritten[owner] = symbolic
        needed = {self.statements[owner].jumps_to for owner in rewritten}
        for index, statement in enumerate(self.statements if needed else ()):
            if statement.instruction.name == pseudo.LABEL:
                [name] = statement.instruction.operands
                if name in needed and statement.text != f"{name}:":
                    added.setdefault(index, []).append(f"{name}:")
        return rewritten

    def edited(self, added: Mapping[int, Sequence[str]], rewritten: Mapping[int, Rewrite]) -> str:
        """The printable text with lines added before, and new text for, some statements."""
        lines = list(self.printable)
        first = lines[0] if lines else ""
        newline = _line_end(first) or "\n"
        places: dict[tuple[int, int], list[str]] = {}
        for index in sorted(added.keys() - {len(self.statements)}):
            statement = self.statements[index]
            if statement.column < 0:
                raise ReadError(
                    f"{statement.instruction.source}: nothing can be inserted inside this "
                    "directive; write each instruction word as a .long"
                )
            places.setdefault((statement.line, statement.column), []).extend(added[index])
        for index, (length, text) in rewritten.items():
            old = self.statements[index]
            line = lines[old.line]
            lines[old.line] = line[: old.column] + text + line[old.column + length :]
        # From the right, so that the columns of a line's other statements stay true.
        for (row, column), new in reversed(places.items()):
            end = _line_end(self.printable[row]) or newline
            lines[row] = _put_before(lines[row], column, new, end, row in self.begun_in_comment)
        if last := added.get(len(self.statements)):
            if lines and not _line_end(lines[-1]):
                lines.append(newline)
            lines += [line + newline for line in last]
        return "".join(lines)


def _line_end(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


def _put_before(line: str, column: int, new: list[str], end: str, begun_in_comment: bool) -> str:
    mark = BYTE_ORDER_MARK if line.startswith(BYTE_ORDER_MARK) else ""
    head, tail = line[len(mark) : column], line[column:]
    indent = head[: len(head) - len(head.lstrip())]
    code = re.sub(r"/\*.*?\*/", "", head)
    if not begun_in_comment and not code.strip():
        return mark + "".join(indent + text + end for text in new) + head + tail
    head = head.rstrip()
    if values := _VALUES_BEFORE.search(code):
        head, tail = "".join(head.rsplit(",", 1)), f"{values[1]} {tail}"
    indent = indent or "\t"
    return mark + head + end + "".join(indent + text + end for text in new) + indent + tail
