"""A file and all that it includes, rewritten so that LLVM's expansion can be traced back.

The copies have a numbered `.ident` before each line. LLVM passes those through, so its output
tells which line each statement came from, and through which calls of macros.
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from asyncgen.asm.listing import decode
from asyncgen.asm.reading import limits
from asyncgen.asm.reading.comments import ANNOTATION, split_comment
from asyncgen.asm.reading.directives import BLOCK_ENDS, without_labels
from asyncgen.asm.reading.files import File, read_bytes
from asyncgen.ir.source import Source

MARKER = re.compile(r'\s*\.ident\s+"#(\d+)([()]?)(.*)"')
"""A line's number; "(" or ")" around a call; and an annotation, with macro arguments put in."""
DEPTH = ".Lasyncgen_depth"
"""The symbol that counts how deep `.include` has gone."""

_INCLUDE = re.compile(r'\.include\s*"([^"\\]*)"', re.IGNORECASE)
_REPEAT = re.compile(r"\.rept?(?![\w.$])(.*)", re.IGNORECASE | re.DOTALL)
_REPETITION = re.compile(r"\s*\.(?:(rept?|irpc?)|endr)(?![\w.$])", re.IGNORECASE)
_MACRO = re.compile(r"\s*\.macro\s+([^\s,]+)", re.IGNORECASE)
# The caller may have chosen another target, and .print would write into the expansion.
_LEFT_OUT = (".amdgcn_target", ".print")


class Line(NamedTuple):
    """What a marker stands for."""

    source: Source
    comment: str
    has_statement: bool


class MarkedFiles:
    def __init__(self, main: File, folders: Sequence[Path]) -> None:
        self.files = [main]
        self.folders = [*folders, Path()]
        self.marked: list[Line] = []
        """Indexed by the markers' numbers."""
        self._included: dict[tuple[int, int], int] = {}
        """For the file and row of each `.include`, the file that it names."""
        numbers: dict[Path, int] = {}
        for number, file in enumerate(self.files):  # It grows meanwhile.
            for row, line in enumerate(file.plain):
                if ".include" in line.lower() and (path := self._find_included(file, line)):
                    if numbers.setdefault(path.resolve(), len(self.files)) == len(self.files):
                        self.files.append(File(str(path), decode(read_bytes(path)), path.parent))
                    self._included[number, row] = numbers[path.resolve()]
        named = (_MACRO.match(line) for file in self.files for line in file.plain)
        self._macros = {match[1].lower() for match in named if match}

    def _find_included(self, file: File, line: str) -> Path | None:
        """None leaves it to LLVM, which complains only if the line is reached."""
        match = _INCLUDE.fullmatch(without_labels(split_comment(line)[0]))
        paths = (folder / match[1] for folder in (file.folder, *self.folders)) if match else ()
        return next(filter(os.path.isfile, paths), None)

    def copy(self, number: int, names: Sequence[str]) -> Iterator[tuple[Source, str]]:
        """The lines of a file's copy, each with its origin. `names` are those of all the copies."""
        file = self.files[number]
        if not number:
            yield Source(file.name, 1), f".set {DEPTH}, 0"
        bodies = _body_lengths(file.plain)
        block_end = ""
        for row, line in enumerate(file.plain):
            source = Source(file.name, row + 1)
            line = line.rstrip("\r\n")
            code, mark, comment = split_comment(line)
            statement = without_labels(code)
            word = "".join(statement.lower().split(None, 1)[:1])
            if block_end:
                block_end = "" if word == block_end else block_end
                yield source, line
                continue
            block_end = BLOCK_ENDS.get(word, "")
            texts = []
            if labels := code.strip().removesuffix(statement):
                texts += [self._marker(Line(source, "", True)), labels]
            marked = Line(source, mark + comment, bool(statement))
            if word in self._macros or "\\" in word:
                texts += [self._marker(marked, "("), statement, self._marker(marked, ")")]
            elif (included := self._included.get((number, row))) is not None:
                texts += _guarded_include(names[included])
            elif word not in _LEFT_OUT and (statement or mark):
                texts += [self._marker(marked), *_guarded_repeat(statement, bodies.get(row, 1))]
            yield from ((source, text) for text in texts)

    def _marker(self, line: Line, bracket: str = "") -> str:
        self.marked.append(line)
        annotation = ANNOTATION.match(line.comment)
        to_fill_in = annotation[0] if annotation and "\\" in annotation[0] else ""
        return f'.ident "#{len(self.marked) - 1}{bracket}{to_fill_in}"'


def _body_lengths(lines: Sequence[str]) -> dict[int, int]:
    """For each row that opens a repetition, the lines up to its `.endr`."""
    lengths, opened = {}, []
    for row, match in enumerate(map(_REPETITION.match, lines)):
        if match and match[1]:
            opened.append(row)
        elif match and opened:
            start = opened.pop()
            lengths[start] = row - start
    return lengths


def _guarded_repeat(statement: str, body_lines: int) -> list[str]:
    """The statement; for a `.rept`, with what makes LLVM refuse a great count at once."""
    repeat = _REPEAT.fullmatch(statement)
    if repeat is None:
        return [statement]
    count, most = f"({repeat[1]})", min(limits.REPEATS, limits.LINES // body_lines)
    return [
        f".if {count} > {most}",
        f'.error "this .rept may repeat at most {most} times"',
        ".endif",
        f".rept {count} & ({count} <= {most})",
    ]


def _guarded_include(name: str) -> list[str]:
    return [
        f".if {DEPTH} < {limits.NESTING}",
        f".set {DEPTH}, {DEPTH} + 1",
        f'.include "{name}"',
        f".set {DEPTH}, {DEPTH} - 1",
        ".else",
        f'.error "files may include each other at most {limits.NESTING} deep"',
        # So that nothing more is included on the way out.
        f".set {DEPTH}, 1 << 30",
        ".endif",
    ]
