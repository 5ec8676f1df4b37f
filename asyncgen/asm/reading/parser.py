"""Lines that need no expansion, as statements."""

import copy
import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from asyncgen.asm.listing import Listing, Statement
from asyncgen.asm.reading import directives
from asyncgen.asm.reading.comments import Comment, read_comment, split_comment
from asyncgen.asm.reading.directives import BLOCK_ENDS
from asyncgen.asm.reading.expressions import Symbols, is_local_reference
from asyncgen.asm.reading.operands import OperandReader
from asyncgen.asm.reading.sections import SWITCHES, Sections
from asyncgen.errors import AsyncgenError, InstructionError, ReadError
from asyncgen.ir import masks, pseudo
from asyncgen.ir.binding import Binder
from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import TOKENS, spelled
from asyncgen.ir.source import Source
from asyncgen.ir.tokens import Token
from asyncgen.isa.targets import find_target

type Bound = tuple[str, tuple[Any, ...], dict[str, Any], Effects]
"""A mnemonic, operands, modifiers and marks, and what they do."""

# A mnemonic that is no label or symbol being defined, and no quote that could hide a comment mark.
_is_bare_instruction = re.compile(r"""[a-zA-Z]\w*+\s++(?![:=])[^'"]*+""").fullmatch
_COUNTED_FILES = {".amdgcn.next_free_vgpr": "v", ".amdgcn.next_free_sgpr": "s"}


@functools.cache
def _binder_for(target_id: str) -> Binder:
    """A binder learns each shape of instruction once, which then serves every file."""
    return Binder(find_target(target_id))


class Parser:
    """Fills a listing's statements, kernels and metadata. Branches are left as written."""

    def __init__(
        self, listing: Listing, lines: Sequence[str], sources: Sequence[Source] | None
    ) -> None:
        """`sources` says where each printable line came from, unless from the same line."""
        self.listing = listing
        self.lines = lines
        """The printable lines, without their `/* */` comments."""
        self.symbols = Symbols()
        self.data: dict[Statement, list[int | None]] = {}
        """Each data directive in a code section, with the values of its arguments."""
        self.switches: dict[Statement, str] = {}
        """Each directive that goes from one code section to another, with the new one's name."""
        self.symbol_types: dict[str, str] = {}
        """What `.type` says of each symbol; "global" if there is only a `.globl`."""
        self._sources = sources
        self._operands = OperandReader(self.symbols, listing.target)
        self.binder = _binder_for(listing.target.id)
        self._known: dict[str, Bound] = {}
        self._sections = Sections()
        self._code_section = self._sections.current
        self._rows = enumerate(lines)
        self._row = 0
        self._counted = 0
        """How many statements `_count_registers` has seen."""

    def parse(self) -> None:
        try:
            self._read_lines()
            for fields in self.listing.kernels.values():
                for field, value in fields.items():
                    fields[field] = self._field_value(value) if isinstance(value, str) else value
        except (AsyncgenError, ValueError) as error:  # `int` refuses thousands of digits.
            raise ReadError(f"{self._source(self._row)}: {error}") from None
        except RecursionError:
            raise ReadError(f"{self._source(self._row)}: its symbols nest too deeply") from None

    def bind(self, code: str) -> Bound:
        """Read one instruction, given without label or comment."""
        name, operands, modifiers = self._operands.read(code)
        try:
            effects = self.binder.bind(name, operands, modifiers)
        except InstructionError:
            if not (operands and is_local_reference(str(operands[-1]))):
                raise
            # It is bound again once `1b` has a name.
            effects = self.binder.bind(name, (*operands[:-1], "local"), modifiers)
        bound = self._known[code] = name, operands, modifiers, effects
        return bound

    def _read_lines(self) -> None:
        # This loop takes the common line, an instruction and perhaps a comment, by the short way.
        append, known, bind = self.listing.statements.append, self._known.get, self.bind
        sources, file = self._sources, self.listing.name
        in_code = True
        for row, line in self._rows:
            code, mark, comment = line.partition(";")
            if "//" in code:
                code, mark, comment = line.partition("//")
            code = code.strip()
            bound = known(code)
            if bound is None and in_code and _is_bare_instruction(code):
                self._row = row
                bound = bind(code)
            if bound is None or not in_code or (mark and "@" in comment):
                if code or mark:
                    self._row = row
                    self._read_line(line)
                    in_code = self._sections.in_code
                continue
            name, operands, modifiers, effects = bound
            number = row + 1
            if sources:
                file, number = sources[row]
            instruction = spelled(name, operands, modifiers, comment.strip(), file, number)
            append(Statement(instruction, effects, code, row, line.find(code[0])))

    def _source(self, row: int) -> Source:
        return self._sources[row] if self._sources else Source(self.listing.name, row + 1)

    def _add(
        self,
        name: str,
        operands: tuple[Any, ...],
        text: str,
        column: int,
        comment: str = "",
        pairs: dict[str, Any] | None = None,
        effects: Effects | None = None,
    ) -> Statement:
        instruction = spelled(name, operands, pairs or {}, comment, *self._source(self._row))
        statement = Statement(instruction, effects, text, self._row, column)
        self.listing.statements.append(statement)
        return statement

    def _read_line(self, line: str) -> None:
        code, mark, rest = split_comment(line)
        comment = read_comment(mark, rest)
        labels, after = directives.split_labels(code)
        text = code[after:].strip()
        column = len(code) - len(code[after:].lstrip())
        for label in labels:
            remark = comment.text if label is labels[-1] and not text else ""
            written = f"{label[1]}:"
            if self._sections.in_code:
                self._add(pseudo.LABEL, (label[1],), written, label.start(1), remark)
            else:
                self._add(pseudo.DIRECTIVE, (written,), written, label.start(1), remark)
        assignment = directives.ASSIGNMENT.fullmatch(text)
        if text and not assignment and text[0] != ".":
            self._instruction(text, column, comment)
            return
        if comment.annotation == TOKENS:
            raise ReadError("@lds belongs on the line of the instruction that it marks")
        if comment.annotation:
            if text:
                raise ReadError(f"{comment.annotation} needs a line of its own")
            self._add(comment.annotation, (), "", column, comment.text, {TOKENS: comment.tokens})
        elif text:
            statement = self._add(pseudo.DIRECTIVE, (text,), text, column, comment.text)
            if assignment:
                self._define(*(part for part in assignment.groups() if part is not None))
            else:
                self._directive(statement)
        elif not labels:
            original = self.listing.printable[self._row]
            start = len(original) - len(original.lstrip(" \t\ufeff"))
            self._add(pseudo.COMMENT, (), "", start, comment.text)

    def _instruction(self, text: str, column: int, comment: Comment) -> None:
        if not self._sections.in_code:
            raise ReadError(
                f"`{text[:80]}` is in the section {self._sections.current}, which holds no code; "
                "put .text before it"
            )
        name, operands, pairs, effects = self._known.get(text) or self.bind(text)
        if comment.annotation == TOKENS:
            pairs, effects = pairs | {TOKENS: comment.tokens}, marked(effects, comment.tokens)
        elif comment.annotation:
            raise ReadError(f"{comment.annotation} needs a line of its own")
        self._add(name, operands, text, column, comment.text, pairs, effects)

    def _define(self, name: str, text: str) -> None:
        if name == ".":
            raise ReadError("moving the location counter is not supported; use .p2align")
        if name in _COUNTED_FILES or ".amdgcn.next_free" in text:
            self._count_registers()
        self.symbols.define(name, text)
        if name in self._operands.symbols_used:
            self._operands.forget()
            self._known.clear()

    def _count_registers(self) -> None:
        """Bring up to date the symbols in which the assembler counts the registers used."""
        touched = 0
        for statement in self.listing.statements[self._counted :]:
            touched |= statement.effects.touched if statement.effects else 0
        self._counted = len(self.listing.statements)
        for symbol, file in _COUNTED_FILES.items():
            used = ((touched & masks.FILES[file]) >> masks.FIRST_BIT[file]).bit_length()
            self.symbols.define(symbol, str(max(used, self.symbols.lookup(symbol) or 0)))

    def _directive(self, statement: Statement) -> None:
        match = directives.DIRECTIVE.fullmatch(statement.text)
        assert match, "the text starts with a dot"
        name, arguments = match[1].lower(), match[2]
        if name in SWITCHES:
            self._sections.switch(name, arguments)
            if self._sections.in_code and self._sections.current != self._code_section:
                self._code_section = self.switches[statement] = self._sections.current
        elif name == ".amdhsa_kernel":
            self._kernel(arguments)
        elif name in BLOCK_ENDS:
            text = "".join(line.rstrip("\r\n") + "\n" for line in self._block(name))
            if name == ".amdgpu_metadata":
                self.listing.metadata += text
        elif name == ".type":
            symbol, _, kind = arguments.partition(",")
            self.symbol_types[symbol.strip()] = kind.strip().lower()
        elif name in (".globl", ".global"):
            self.symbol_types.setdefault(arguments, "global")
        elif name in (".set", ".equ", ".equiv"):
            raise ReadError(f"{name} takes a name, a comma and a value")
        elif self._sections.in_code and name in directives.DATA:
            countable = name in directives.VALUE_BYTES or name == ".fill"
            self.data[statement] = self.symbols.evaluate_list(arguments) if countable else [None]
        elif self._sections.in_code and not directives.is_harmless(name):
            raise ReadError(f"cannot tell what the directive {name[:80]} does to the code")

    def _block(self, opening: str) -> Iterator[str]:
        """Each line up to the directive that ends a block. All become opaque directives."""
        first = self._row
        for row, line in self._rows:
            self._row = row
            text = line.rstrip()
            if text:
                self._add(pseudo.DIRECTIVE, (text,), text, 0)
            if split_comment(text)[0].strip() == BLOCK_ENDS[opening]:
                return
            yield line
        self._row = first
        raise ReadError(f"{opening} has no {BLOCK_ENDS[opening]}")

    def _kernel(self, name: str) -> None:
        self._count_registers()
        fields = self.listing.kernels[name.strip('"')] = {}
        for line in self._block(".amdhsa_kernel"):
            if code := split_comment(line)[0].strip():
                match = directives.DIRECTIVE.fullmatch(code)
                if match is None or not match[1].startswith(".amdhsa_"):
                    raise ReadError(f"expected an .amdhsa_ directive, not `{code[:80]}`")
                fields[match[1].removeprefix(".amdhsa_")] = self._field_value(match[2])

    def _field_value(self, text: str) -> int | str:
        value = self.symbols.evaluate(text)
        return text if value is None else value


def marked(effects: Effects, tokens: tuple[Token, ...]) -> Effects:
    """A copy of `effects`, which equal instructions share, with these tokens."""
    effects = copy.copy(effects)
    effects.tokens = tokens
    return effects
