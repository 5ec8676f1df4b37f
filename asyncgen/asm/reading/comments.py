"""Telling code from comments, and reading the comments that name memory tokens."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from asyncgen.asm.listing import BYTE_ORDER_MARK
from asyncgen.asm.reading.directives import METADATA_ENDS
from asyncgen.asm.reading.expressions import QUOTED
from asyncgen.errors import ReadError
from asyncgen.ir import pseudo
from asyncgen.ir.instruction import TOKENS
from asyncgen.ir.tokens import Token, ring

# A string that is never closed runs to the end of its line, so that no text is scanned twice.
_MARK = re.compile(rf"{QUOTED}?|'\\?.'|(;|//|/\*|^\s*#)")
_PREPROCESSOR = re.compile(r"(include|define|undef|if|ifdef|ifndef|elif|else|endif)(\s|$)")
ANNOTATION = re.compile(r";\s*@(lds|advance|wait_for)\s++((?:[^;/]|/(?!/))+)")
"""At the start of a comment. A name alone is none, since clang writes `lds: ; @lds`."""
_TOKEN = re.compile(r"(\S+?)(?:\[(\d{1,4})/(\d{1,4})\])?", re.ASCII)
_RING = re.compile(r"(\S+)/(\d{1,4})", re.ASCII)


class Comment(NamedTuple):
    text: str = ""
    annotation: str = ""
    """TOKENS, pseudo.ADVANCE, pseudo.WAIT_FOR or nothing."""
    tokens: tuple[Token, ...] = ()


class Uncommented(NamedTuple):
    lines: list[str]
    """The lines, with each `/* */` blanked out and its text moved to a `//` comment."""
    begun_in_comment: set[int]
    unclosed: int | None
    """The line of a `/*` that nothing closes."""


def without_blocks(original: Sequence[str]) -> Uncommented:
    """Make each line readable on its own, keeping its code in the same columns."""
    lines = list(original)
    if lines and lines[0].startswith(BYTE_ORDER_MARK):
        lines[0] = " " + lines[0][1:]
    begun_in_comment = set()
    opened = None
    metadata_end = ""
    for index, line in enumerate(lines):
        if opened is not None:
            begun_in_comment.add(index)
        elif metadata_end:
            metadata_end = "" if metadata_end in line else metadata_end
            continue
        elif "/*" not in line:
            if "_metadata" in line:
                metadata_end = METADATA_ENDS.get(split_comment(line)[0].strip(), "")
            continue
        lines[index], inside = _blank_blocks(line.rstrip("\r\n"), opened is not None)
        opened = (index if opened is None or "*/" in line else opened) if inside else None
    return Uncommented(lines, begun_in_comment, opened)


def _blank_blocks(line: str, inside: bool) -> tuple[str, bool]:
    code, texts = [], []
    at = 0
    while at < len(line):
        if inside:
            end = line.find("*/", at)
            inside = end < 0
            stop = len(line) if inside else end + 2
            texts.append(line[at:stop].removesuffix("*/").strip(" \t*"))
            code.append(" " * (stop - at))
            at = stop
        elif (mark := _first_mark(line, at)) is None or mark[1] != "/*":
            if not texts:
                return line, False
            code.append(line[at : mark.start() if mark else None])
            texts.append(line[mark.end() :].strip() if mark else "")
            break
        else:
            code.append(line[at : mark.start()] + "  ")
            at, inside = mark.end(), True
    return f"{''.join(code)} // {' '.join(filter(None, texts))}", inside


def _first_mark(line: str, start: int) -> re.Match[str] | None:
    return next((mark for mark in _MARK.finditer(line, start) if mark[1]), None)


def split_comment(line: str) -> tuple[str, str, str]:
    """The code of a line that has no `/* */`, what starts its comment, and the rest."""
    mark = _first_mark(line, 0)
    if mark is None:
        return line, "", ""
    return line[: mark.start()], mark[1].strip(), line[mark.end() :]


def read_comment(mark: str, text: str) -> Comment:
    """Take apart the last two results of `split_comment`."""
    if mark == "#" and (command := _PREPROCESSOR.match(text)):
        raise ReadError(f"#{command[1]} needs the C preprocessor; run the file through it first")
    match = ANNOTATION.match(mark + text)
    if match is None:
        return Comment(text.strip())
    names, remark = match[2], text[match.end() - len(mark) :].lstrip(";/").strip()
    if match[1] != "advance":
        tokens = tuple(_token(name.strip()) for name in names.split(","))
        return Comment(remark, TOKENS if match[1] == "lds" else pseudo.WAIT_FOR, tokens)
    if spelled := _RING.fullmatch(names.strip()):
        return Comment(remark, pseudo.ADVANCE, tuple(ring(spelled[1], int(spelled[2]))))
    raise ReadError(f"@advance takes a ring's name and size, as in ring/2, not {names.strip()!r}")


def _token(text: str) -> Token:
    match = _TOKEN.fullmatch(text)
    if match is None or int(match[2] or 0) >= int(match[3] or 1):
        raise ReadError(f"{text!r} is not a token; write a name, or name[slot/slots] for a ring")
    return ring(match[1], int(match[3] or 1))[int(match[2] or 0)]
