"""What the commands share: their options, their input and their output."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated, Any, BinaryIO, TextIO

import typer
lazy import trio

from asyncgen.errors import AsyncgenError
lazy from asyncgen.asm.listing import Listing, decode, encode
lazy from asyncgen.asm.reading import read_file, read_text
lazy from asyncgen.runtime.sinks import whole_file
lazy from asyncgen.toolchain import assemble, build

FAILED, INVALID = 1, 2
"""Exit statuses: a missing nop or wait, or a failed verification; a job that cannot be done."""

_LINKED_SUFFIXES, _OBJECT_SUFFIX = (".hsaco", ".co"), ".o"

Files = Annotated[
    list[str],
    typer.Argument(metavar="FILE...", help="Assembly or code objects; - is standard input."),
]
Arch = Annotated[
    str | None,
    typer.Option(help="The target, such as gfx942 or gfx90a:xnack-. Default: the file's."),
]
Include = Annotated[
    list[Path] | None, typer.Option("-I", "--include", help="A folder to search for .include.")
]
Output = Annotated[
    Path | None, typer.Option("-o", "--output", help="Write here instead of standard output.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Seed = Annotated[int | None, typer.Option(help="Overrides ASYNCGEN_SEED.")]
# Spelled out, since importing the schedulers for their names would slow every command.
SCHEDULER = typer.Option(help="sequential, round-robin, random, cooperative or priority.")
COST = typer.Option(help="uniform, min-nops, waitcnt-nops or linear-weighted.")


def _standard(stream: TextIO | None, name: str) -> BinaryIO:
    if stream is None:
        raise AsyncgenError(f"standard {name} is closed")
    return stream.buffer


def read(file: str, arch: str | None, include: list[Path] | None) -> Listing:
    if file == "-":
        return read_text(
            _standard(sys.stdin, "input").read(), name="<stdin>", arch=arch, include=include or ()
        )
    return read_file(file, arch=arch, include=include or ())


def write(result: bytes | str, output: Path | None) -> None:
    data = encode(result) if isinstance(result, str) else result
    if output is None or str(output) == "-":
        try:
            left = memoryview(data)
            while left:  # Unbuffered, a write may take only part.
                left = left[_standard(sys.stdout, "output").write(left) :]
            sys.stdout.buffer.flush()
        except BrokenPipeError:  # Typer would exit with 1, which means a finding.
            raise AsyncgenError("standard output was closed") from None
    else:
        with whole_file(output) as file:
            file.write(data)


def write_program(text: bytes | str, target: str, output: Path | None) -> None:
    """Assembly, or an object if the output is named like one."""
    suffix = output.suffix.lower() if output else ""
    if suffix in (*_LINKED_SUFFIXES, _OBJECT_SUFFIX):
        convert = assemble if suffix == _OBJECT_SUFFIX else build
        text = trio.run(convert, decode(text) if isinstance(text, bytes) else text, target)
    write(text, output)


def write_json(result: object, output: Path | None) -> None:
    write(json.dumps(result, indent=2) + "\n", output)


def complain(error: Exception) -> None:
    if isinstance(error, OSError) and error.strerror:
        message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    else:
        message = str(error)
    print(f"asyncgen: {message}", file=sys.stderr)


def dimensions(option: str, text: str | None, form: str) -> Any:
    """The numbers of a text that is written as `form`, such as MxNxK."""
    if text is None:
        return None
    if not re.fullmatch(re.sub("[MNK]", "[0-9]{1,10}", form), text.lower()):
        raise AsyncgenError(f"{option} takes whole numbers as {form}, not {text!r}")
    return tuple(map(int, text.lower().split("x")))
