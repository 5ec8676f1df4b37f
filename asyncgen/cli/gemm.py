"""`asyncgen gemm`."""

import sys
from typing import Annotated, Any

import typer

from asyncgen.cli.options import (
    COST,
    FAILED,
    SCHEDULER,
    Json,
    Output,
    Seed,
    dimensions,
    write,
    write_json,
    write_program,
)
from asyncgen.errors import AsyncgenError
lazy from asyncgen.emulator import EmulatorError
lazy from asyncgen.graph import gemm as gemms
lazy from asyncgen.graph import to_dot
lazy from asyncgen.graph.gemm import GemmKernel
lazy from asyncgen.graph.gemm.verification import verify

_PATHS = "global, lds (through registers) or direct (straight to LDS)."


def _sizes(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def gemm(
    arch: Annotated[str, typer.Option(help="The target, such as gfx942 or gfx90a:xnack-.")],
    type: Annotated[str, typer.Option(help="f32, f16, bf16, fp8 or mxfp4.")] = "f16",
    output_type: Annotated[str | None, typer.Option(help="Of C and D: f32, f16 or bf16.")] = None,
    tile: Annotated[str | None, _sizes("MxNxK", "What a workgroup multiplies at once.")] = None,
    mfma: Annotated[str | None, _sizes("MxNxK", "The matrix instruction's shape.")] = None,
    waves: Annotated[str | None, _sizes("MxN", "The waves of a workgroup.")] = None,
    transpose_a: Annotated[bool, typer.Option("--transpose-a", help="A is [K, M].")] = False,
    transpose_b: Annotated[bool, typer.Option("--transpose-b", help="B is [K, N].")] = False,
    load_a: Annotated[str | None, typer.Option(help=_PATHS)] = None,
    load_b: Annotated[str | None, typer.Option(help=_PATHS)] = None,
    load_scales: Annotated[str | None, typer.Option(help=_PATHS)] = None,
    prefetch: Annotated[int, typer.Option(help="How many tiles loads run ahead, 0 to 4.")] = 2,
    prefetch_fragments: Annotated[
        bool, typer.Option(help="Read the next trip's first fragments from LDS ahead of time.")
    ] = True,
    name: Annotated[str, typer.Option(help="The kernel's symbol.")] = "gemm",
    scheduler: Annotated[str | None, SCHEDULER] = None,
    cost: Annotated[str | None, COST] = None,
    seed: Seed = None,
    verify: Annotated[str | None, _sizes("MxNxK", "Run this size in the emulator.")] = None,
    dot: Annotated[bool, typer.Option("--dot", help="Print the graph, for Graphviz.")] = False,
    as_json: Json = False,
    output: Output = None,
) -> None:
    """Generate a kernel for D = alpha * A * B + beta * C. With -o k.hsaco, assemble and link.

    With --verify or --json the report goes to standard output, and the kernel only to -o. The exit
    status is 1 if its result differs from NumPy's.
    """
    config = gemms.Gemm(
        arch,
        type,
        output_type=output_type,
        tile=dimensions("--tile", tile, "MxNxK"),
        mfma=dimensions("--mfma", mfma, "MxNxK"),
        waves=dimensions("--waves", waves, "MxN"),
        transpose_a=transpose_a,
        transpose_b=transpose_b,
        load_a=load_a,
        load_b=load_b,
        load_scales=load_scales,
        prefetch=prefetch,
        prefetch_fragments=prefetch_fragments,
        name=name,
    )
    size = dimensions("--verify", verify, "MxNxK")
    if dot:
        if size or as_json:
            raise AsyncgenError(
                "--dot generates no kernel, so goes with neither --verify nor --json"
            )
        write(to_dot(gemms.lower_gemm(config)), output)
        return
    kernel = gemms.generate_gemm(
        config, scheduler or gemms.DEFAULT_SCHEDULER, cost or gemms.DEFAULT_COST, seed
    )
    verdict = _verify(kernel, size) if size else None
    passed = verdict is None or verdict["passed"]
    if passed and (output or not (verdict or as_json)):
        write_program(kernel.assembly, arch, output)
    # Standard output may hold the kernel already.
    is_taken = passed and str(output) == "-"
    if as_json and not is_taken:
        write_json({**kernel.as_json(), "verification": verdict}, None)
    elif verdict:
        print(verdict["summary"], file=sys.stderr if is_taken else sys.stdout)
    if not passed:
        raise typer.Exit(FAILED)


def _verify(kernel: GemmKernel, size: tuple[int, int, int]) -> dict[str, object]:
    try:
        result = verify(kernel, size)
    except EmulatorError as error:
        return {"size": size, "passed": False, "summary": f"the emulator stopped: {error}"}
    return {**result._asdict(), "passed": result.passed, "summary": str(result)}
