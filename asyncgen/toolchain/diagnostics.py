"""What LLVM says when it refuses its input."""

import re
from collections.abc import Collection
from typing import NamedTuple

from asyncgen.ir.source import Source

_MESSAGE = re.compile(
    r"^(?:(.*?):(\d+):(?:\d+:)? |\S*: )?(error|note): (.*)(?:\n(.*)\n[ \t~]*\^)?", re.MULTILINE
)


class Complaint(NamedTuple):
    message: str
    place: Source | None
    """Inside a macro, the line that called it."""
    line: str
    """The text that it refuses, if it shows any."""


def first_complaint(stderr: bytes, status: int, files: Collection[str] = ()) -> Complaint:
    """The first error in a tool's output, placed in one of `files` if it names any."""
    text = stderr.decode(errors="replace")
    message, place, shown = "", None, ""
    for file, line, kind, words, quoted in (match.groups("") for match in _MESSAGE.finditer(text)):
        if kind == "error":
            if message:
                break
            message, shown = words.strip(), quoted.strip()
        if message and place is None and file in files:
            place = Source(file, int(line))
    first_line = text.strip().partition("\n")[0]
    return Complaint(message or first_line or f"it ended with status {status}", place, shown)
