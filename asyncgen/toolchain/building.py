"""Assembling and linking, without blocking the event loop."""

import tempfile
from collections.abc import Callable
from pathlib import Path

lazy import anyio
lazy import anyio.to_thread

from asyncgen.errors import ToolchainError
from asyncgen.ir.source import Source
from asyncgen.isa.targets import Target, find_target
from asyncgen.toolchain.diagnostics import Complaint, first_complaint
from asyncgen.toolchain.finding import Command, Installation, Tool, find

type Sources = Callable[[int], Source | None]
"""Given the number of a line of assembly, from 1, where that line was produced."""


async def assemble(text: str, target: str | Target, *, sources: Sources | None = None) -> bytes:
    """Assemble `text` to a relocatable object.

    Raises ToolchainError if no LLVM knows the target, or if the assembler refuses a line.
    """
    gpu = find_target(target)
    return await _assemble(await _find("assembler", gpu), text, gpu, sources)


async def build(text: str, target: str | Target, *, sources: Sources | None = None) -> bytes:
    """Assemble and link `text` to a code object, the contents of an .hsaco file.

    Raises ToolchainError as `assemble` does, or if the linker fails.
    """
    gpu = find_target(target)
    llvm = await _find("ld.lld", gpu)
    code = await _assemble(llvm, text, gpu, sources)
    result = await _convert((*llvm.tools["ld.lld"], "-shared", "--no-undefined"), code)
    if isinstance(result, Complaint):
        raise ToolchainError(f"the linker failed: {result.message}")
    return result


async def _find(tool: Tool, target: Target) -> Installation:
    # A probe that is abandoned still ends by itself, and leaves no file.
    return await anyio.to_thread.run_sync(find, tool, target, abandon_on_cancel=True)


async def _assemble(
    llvm: Installation, text: str, target: Target, sources: Sources | None
) -> bytes:
    # LLVM refuses a byte-order mark.
    data = text.removeprefix("\ufeff").encode("utf-8", "surrogateescape")
    result = await _convert(llvm.assembler(target, "obj"), data)
    if not isinstance(result, Complaint):
        return result
    if result.place is None:
        raise ToolchainError(f"the assembler failed: {result.message}")
    number, line = result.place.line, result.line
    where = f"line {number} of the assembly"
    if sources and (source := sources(number)):
        raise ToolchainError(
            f"{source}: the assembler refuses `{line}` ({where}): {result.message}"
        )
    raise ToolchainError(f"{where}: the assembler refuses `{line}`: {result.message}")


async def _convert(command: Command, data: bytes) -> bytes | Complaint:
    """Run a tool from one file to another. If cancelled, anyio kills it and waits for its end."""
    with tempfile.TemporaryDirectory(prefix="asyncgen-") as folder:
        given, made = Path(folder, "input"), Path(folder, "output")
        given.write_bytes(data)
        result = await anyio.run_process([*command, given, "-o", made], check=False)
        if result.returncode:
            return first_complaint(result.stderr, result.returncode, [str(given)])
        return made.read_bytes()
