"""`asyncgen optimize`."""

import sys
from typing import Annotated

import typer

from asyncgen.cli.options import Arch, Include, Json, Output, Seed, read, write_json, write_program
lazy from asyncgen.asm import optimizing
lazy from asyncgen.asm.estimating import LoopEstimate
lazy from asyncgen.asm.listing import decode
lazy from asyncgen.runtime.context import Context

File = Annotated[
    str, typer.Argument(metavar="FILE", help="Assembly or a code object; - is standard input.")
]


def optimize(
    file: File,
    seed: Seed = None,
    steps: Annotated[
        int | None, typer.Option(help="Orders to try for each block. Default: while it gains.")
    ] = None,
    as_json: Json = False,
    arch: Arch = None,
    include: Include = None,
    output: Output = None,
) -> None:
    """Reorder for speed, and derive nops and register waits anew.

    The estimated cycles before and after go to standard error. With -o k.hsaco, assemble and link.
    --json prints them with the text, and -o still gets the program unless it is named x.json.
    """
    listing = read(file, arch, include)
    seed = Context(listing.target).seed if seed is None else seed
    before, after = optimizing.optimize(listing, seed=seed, steps=steps)
    pairs = list(zip(before.loops or [before.whole], after.loops or [after.whole], strict=True))
    if not as_json:
        write_program(after.text, listing.target.id, output)
        sys.stderr.writelines(f"{listing.name}: {_as_text(*pair)}\n" for pair in pairs)
        return
    if output and str(output) != "-" and output.suffix.lower() != ".json":
        write_program(after.text, listing.target.id, output)
        output = None
    estimates = [_as_json(*pair) for pair in pairs]
    write_json({"estimates": estimates, "assembly": decode(after.text)}, output)


def _as_text(old: LoopEstimate, new: LoopEstimate) -> str:
    what = f"loop '{old.name}'" if old.repeats else "the whole code"
    cycles = " -> ".join(f"{each.cycles:.1f}".removesuffix(".0") for each in (old, new))
    busy = f", matrix unit {old.matrix_busy:.1%} -> {new.matrix_busy:.1%} busy"
    return f"{what}: an estimated {cycles} cycles{busy if old.matrix_busy else ''}"


def _as_json(old: LoopEstimate, new: LoopEstimate) -> dict[str, object]:
    return {
        "loop": old.name or None,
        "cycles": {"before": old.cycles, "after": new.cycles},
        "matrix_busy": {"before": old.matrix_busy, "after": new.matrix_busy},
    }
