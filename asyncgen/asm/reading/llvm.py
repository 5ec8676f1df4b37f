"""What the reader asks of LLVM's assembler and disassembler."""

import contextlib
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from asyncgen.asm.listing import decode, encode
from asyncgen.asm.reading import limits
from asyncgen.errors import ReadError, ToolchainError
from asyncgen.ir.source import Source
from asyncgen.isa.targets import Target
from asyncgen.toolchain.bounded import run_bounded
from asyncgen.toolchain.diagnostics import Complaint, first_complaint
from asyncgen.toolchain.finding import Installation, Tool, find

_ADDRESS = re.compile(r"([\dA-F]{8,}):( 00000000$)?")


class Disassembled(NamedTuple):
    text: str
    address: int
    is_zero: bool


def require(tool: Tool, target: Target, place: Source | str, need: str) -> Installation:
    """An LLVM with `tool`. Raises ReadError, which says that `place` has this `need` of it."""
    try:
        return find(tool, target)
    except ToolchainError as error:
        raise ReadError(f"{place}: {need}, but {error}") from None


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="asyncgen-") as folder:
        yield Path(folder)


def assemble(llvm: Installation, target: Target, text: str) -> bytes | Complaint:
    with scratch_folder() as folder:
        given, made = folder / "input.s", folder / "output.o"
        given.write_bytes(encode(text))
        command = [*llvm.assembler(target, "obj"), str(given), "-o", str(made)]
        outcome = run_bounded(command, limits.FILE_BYTES)
        if outcome.status:
            return first_complaint(outcome.stderr, outcome.status, [str(given)])
        return made.read_bytes()


def inspect(llvm: Installation, tool: Tool, data: bytes, place: Source | str, *options: str) -> str:
    """What llvm-objdump or llvm-readelf prints for an object."""
    with scratch_folder() as folder:
        given = folder / "object"
        given.write_bytes(data)
        outcome = run_bounded([*llvm.tools[tool], *options, given], limits.FILE_BYTES)
    if outcome.exceeded:
        raise ReadError(f"{place}: its disassembly is larger than {limits.FILE_BYTES >> 20} MiB")
    if outcome.status:
        message = first_complaint(outcome.stderr, outcome.status).message
        raise ReadError(
            f"{place}: {tool} cannot read it: {message.replace(f'{given!s}', str(place))}"
        )
    return decode(outcome.stdout)


def disassembled(line: str) -> Disassembled | None:
    """The instruction on a line of llvm-objdump's output, or the `.long` in its place."""
    code, _, comment = line.partition("// ")
    match = _ADDRESS.match(comment) if code.strip() else None
    return match and Disassembled(code.strip(), int(match[1], 16), bool(match[2]))
