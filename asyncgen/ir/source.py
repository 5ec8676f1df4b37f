"""Where an instruction was written."""

from types import CodeType
from typing import NamedTuple


class Source(NamedTuple):
    """A line of a Python or assembly file."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def locate(origin: CodeType | str, position: int) -> Source:
    """Turn code and a bytecode offset, or a file name and a line, into a Source.

    Finding a frame's line is slow, so instructions keep the offset until someone asks.
    """
    if isinstance(origin, str):
        return Source(origin, position)
    lines = (line for start, end, line in origin.co_lines() if start <= position < end)
    return Source(origin.co_filename, next(lines, None) or origin.co_firstlineno)
