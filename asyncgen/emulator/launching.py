"""The emulator's entry point."""

import itertools
import os
from collections.abc import Sequence

import numpy as np

from asyncgen.asm.listing import Listing
from asyncgen.asm.reading import read_file, read_text
from asyncgen.emulator.dispatch import Dispatch
from asyncgen.emulator.errors import EmulatorError
from asyncgen.emulator.kernel import Kernel
from asyncgen.emulator.program import Program
from asyncgen.emulator.workgroup import Workgroup
from asyncgen.isa.numbers import as_integer

MAX_STEPS = 500_000
"""How many instructions the waves of one workgroup may run, in all."""


def launch(
    assembly: str | bytes | os.PathLike[str],
    grid: int | Sequence[int],
    block: int | Sequence[int],
    args: Sequence[object] = (),
    *,
    kernel: str | None = None,
    dynamic_lds: int = 0,
    max_steps: int = MAX_STEPS,
) -> None:
    """Run a kernel on the CPU.

    `assembly` is text, a code object's bytes, or the path of either. `grid` counts workgroups and
    `block` the lanes of each, in up to three dimensions. `args` holds a NumPy array for each
    pointer, which is updated in place, and a NumPy scalar for each other argument; a Python number
    will do where a `Kernel` has declared the type. `kernel` chooses among several, and
    `dynamic_lds` adds bytes to the LDS that the descriptor asks for.

    Raises EmulatorError for a launch that does not suit the kernel, and with the line for what the
    kernel does wrong. Raises ReadError if the assembly cannot be read.
    """
    groups, lanes = _shape("grid", grid), _shape("block", block)
    dynamic_lds, max_steps = _count("dynamic_lds", dynamic_lds), _count("max_steps", max_steps)
    if any(count * size >= 2**32 for count, size in zip(groups, lanes, strict=True)):
        raise EmulatorError(f"a grid of {groups} blocks of {lanes} has 2**32 lanes along an axis")
    chosen = Kernel(_read(assembly), kernel)
    dispatch = Dispatch(chosen, groups, lanes, args, dynamic_lds)
    program = Program(chosen, dispatch.memory)
    with np.errstate(all="ignore"):  # Overflow and NaN are ordinary results here.
        for z, y, x in itertools.product(*map(range, reversed(groups))):
            Workgroup(program, (x, y, z), dispatch.waves((x, y, z))).run(max_steps)


def _read(assembly: object) -> Listing:
    # No kernel fits on one line, so a string without a line end is a path.
    if isinstance(assembly, os.PathLike) or (isinstance(assembly, str) and "\n" not in assembly):
        return read_file(assembly)
    if isinstance(assembly, str | bytes):
        return read_text(assembly)
    raise EmulatorError(f"assembly must be text, bytes or a path, not {type(assembly).__name__}")


def _shape(name: str, given: object) -> tuple[int, ...]:
    items = given if isinstance(given, Sequence) else [given]
    sizes = [as_integer(item) or 0 for item in items]
    if not 1 <= len(sizes) <= 3 or min(sizes) < 1:
        raise EmulatorError(f"{name} is {given!r}, but must be one to three positive integers")
    return (*sizes, 1, 1)[:3]


def _count(name: str, given: object) -> int:
    count = as_integer(given)
    if count is None or count < 0:
        raise EmulatorError(f"{name} is {given!r}, but must be an integer that is not negative")
    return count
