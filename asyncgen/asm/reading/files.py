"""A file's bytes as lines."""

import io
import itertools
from pathlib import Path

from asyncgen.asm.reading import directives, limits
from asyncgen.asm.reading.comments import split_comment, without_blocks
from asyncgen.errors import ReadError
from asyncgen.ir.source import Source


def read_bytes(path: Path) -> bytes:
    """The file's contents; past the limit, just enough of them to be refused."""
    try:
        with path.open("rb") as file:
            pieces = iter(lambda: file.read(1 << 20), b"")
            return b"".join(itertools.islice(pieces, (limits.FILE_BYTES >> 20) + 1))
    except OSError as error:
        raise ReadError(f"{path}: {error.strerror}") from None


def check_size(name: str, data: str | bytes) -> None:
    if len(data) > limits.FILE_BYTES:
        raise ReadError(f"{name}: a file may have at most {limits.FILE_BYTES >> 20} MiB")


class File:
    """One file of assembly text."""

    def __init__(self, name: str, text: str, folder: Path) -> None:
        check_size(name, text)
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise ReadError(
                f"{name}:{line}: a NUL byte; this is neither assembly in UTF-8 nor an ELF object"
            )
        self.name = name
        self.folder = folder
        """Where its `.include` looks first."""
        self.lines = list(itertools.islice(io.StringIO(text, newline=""), limits.LINES + 1))
        if len(self.lines) > limits.LINES:
            raise ReadError(
                f"{name}:{len(self.lines)}: a file may have at most {limits.LINES} lines"
            )
        self.plain, self.begun_in_comment, unclosed = without_blocks(self.lines)
        if unclosed is not None:
            raise ReadError(f"{name}:{unclosed + 1}: this /* comment is never closed")
        self._may_expand = bool(directives.EXPANDING.search(text))

    def first_to_expand(self) -> Source | None:
        """The first line that only LLVM can follow."""
        for row, line in enumerate(self.plain if self._may_expand else ()):
            if directives.EXPANDING.match(directives.without_labels(split_comment(line)[0])):
                return Source(self.name, row + 1)
        return None
