"""`asyncgen tune`."""

import contextlib
import dataclasses
import itertools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
lazy from rich.console import Console
lazy from rich.progress import MofNCompleteColumn, Progress

from asyncgen.cli.options import Json, Output, dimensions, write, write_json, write_program
from asyncgen.errors import AsyncgenError
lazy from asyncgen.graph.gemm import Gemm
lazy from asyncgen.graph.gemm.config import settle, spell
lazy from asyncgen.isa.targets import find_target
lazy from asyncgen.search import executors, read_recipe, searching, tuning
lazy from asyncgen.search.tuning import Outcome

_USUAL_TILES = ((128, 128), (256, 128), (128, 256), (256, 256))
_HEADINGS = ("Tile", "MFMA", "Waves", "Prefetch", "Loads")


def _swept(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=f"{help} Repeat it, or use commas.")


def tune(
    arch: Annotated[str | None, typer.Option(help="The target, such as gfx942.")] = None,
    type: Annotated[str, typer.Option(help="f32, f16, bf16, fp8 or mxfp4.")] = "f16",
    tile: Annotated[list[str] | None, _swept("MxNxK", "Tiles to try; by default, four.")] = None,
    mfma: Annotated[list[str] | None, _swept("MxNxK", "Matrix instructions to try.")] = None,
    waves: Annotated[list[str] | None, _swept("MxN", "Layouts of waves to try.")] = None,
    prefetch: Annotated[list[str] | None, _swept("N", "Depths of prefetch to try.")] = None,
    load: Annotated[list[str] | None, _swept("PATH", "global, lds or direct, for A and B.")] = None,
    steps: Annotated[
        int | None, typer.Option(help="Schedules to try for each. Default: 16.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The search's seed.")] = 0,
    recipes: Annotated[
        Path, typer.Option(help="The folder for recipes. A sweep resumes from those in it.")
    ] = Path("asyncgen-recipes"),
    jobs: Annotated[int | None, typer.Option(help="Local processes. Default: one a core.")] = None,
    dask: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's cluster.")
    ] = None,
    replay: Annotated[
        Path | None, typer.Option(metavar="RECIPE", help="Print this recipe's kernel instead.")
    ] = None,
    as_json: Json = False,
    output: Output = None,
) -> None:
    """Search the schedules of each GEMM configuration, and rank them by estimated speed."""
    swept = (tile, mfma, waves, prefetch, load)
    if replay:
        if any(swept) or as_json or steps is not None:
            raise AsyncgenError(
                "--replay prints the recipe's kernel, so takes no option of a sweep"
            )
        _replay(replay, arch, output)
        return
    if arch is None:
        raise AsyncgenError("tune needs --arch, or a recipe to --replay")
    if dask and jobs is not None:
        raise AsyncgenError("--jobs counts local processes, so does not go with --dask")
    gemms = _configurations(arch, type, *swept)
    with contextlib.ExitStack() as stack:
        place = executors.dask_cluster(dask) if dask else executors.LocalProcesses(jobs)
        outcomes = tuning.tune(
            gemms,
            stack.enter_context(place),
            steps=searching.DEFAULT_STEPS if steps is None else steps,
            seed=seed,
            folder=recipes,
            report=stack.enter_context(_progress(len(gemms))),
        )
    if as_json:
        write_json({"candidates": list(map(_as_json, outcomes))}, output)
    else:
        write(_table(outcomes), output)
    if outcomes[0].error:
        raise AsyncgenError("every candidate failed")


def _replay(path: Path, arch: str | None, output: Path | None) -> None:
    recipe = read_recipe(path)
    try:
        kernel = tuning.replay_gemm(recipe)
    except AsyncgenError as error:
        raise AsyncgenError(f"{path}: {error}") from None
    target = find_target(recipe.notes["gemm"]["arch"])
    if arch is not None and find_target(arch) != target:
        raise AsyncgenError(f"{path}: this recipe is for {target.id}, not {arch}")
    write_program(kernel, target.id, output)


def _configurations(arch: str, type: str, *swept: list[str] | None) -> list[Gemm]:
    tiles, mfmas, layouts, depths, paths = (
        " ".join(given or ()).replace(",", " ").split() for given in swept
    )
    usual = Gemm(arch, type)
    usual_tiles = [(m, n, settle(usual).tile[2]) for m, n in _USUAL_TILES]
    load_paths: list[str | None] = [*paths] if paths else [None]
    choices: Any = itertools.product(
        [dimensions("--tile", text, "MxNxK") for text in tiles] or usual_tiles,
        [dimensions("--mfma", text, "MxNxK") for text in mfmas] or [None],
        [dimensions("--waves", text, "MxN") for text in layouts] or [None],
        [dimensions("--prefetch", text, "N")[0] for text in depths] or [usual.prefetch],
        load_paths,
    )
    gemms = (
        Gemm(arch, type, tile=tile, mfma=mfma, waves=waves, prefetch=n, load_a=path, load_b=path)
        for tile, mfma, waves, n, path in choices
    )
    return list(dict.fromkeys(gemms))


@contextlib.contextmanager
def _progress(total: int) -> Iterator[Callable[[Outcome], None]]:
    """A bar on standard error if that is a terminal, and otherwise a line for each candidate."""
    done = itertools.count(1)

    def line(outcome: Outcome) -> str:
        verdict = "failed" if outcome.error else "done"
        return f"[{next(done)}/{total}] {_name(outcome.gemm)}: {verdict}"

    if not sys.stderr.isatty():
        yield lambda outcome: print(line(outcome), file=sys.stderr)
        return
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task("Tuning", total=total)

        def report(outcome: Outcome) -> None:
            bar.advance(task)
            text = line(outcome)
            if outcome.error:
                console.print(text)

        yield report


def _settings(gemm: Gemm) -> list[str]:
    """One for each of _HEADINGS."""
    settings = settle(gemm)
    sizes = map(spell, (settings.tile, settings.mfma, settings.waves))
    return [*sizes, str(gemm.prefetch), settings.paths["A"].value]


def _name(gemm: Gemm) -> str:
    return ", ".join(f"{h.lower()} {v}" for h, v in zip(_HEADINGS, _settings(gemm), strict=True))


def _as_json(outcome: Outcome) -> dict[str, object]:
    return {
        "gemm": dataclasses.asdict(outcome.gemm),
        "estimate": outcome.figures and outcome.figures._asdict(),
        "recipe": outcome.path and str(outcome.path),
        "error": outcome.error or None,
    }


def _table(outcomes: list[Outcome]) -> str:
    rows = [["Rank", *_HEADINGS, "Cycles", "Matrix busy", "FLOP/cycle", "Schedule", "Recipe"]]
    for rank, (gemm, recipe, figures, path, _) in enumerate(outcomes, 1):
        if recipe and figures:
            cycles, busy, flops = figures
            how = recipe.choice.scheduler + ", reordered" * (recipe.choice.order_seed is not None)
            estimates = [f"{cycles:g}", f"{busy:.1%}", f"{flops:.0f}"]
            rows.append([str(rank), *_settings(gemm), *estimates, how, str(path)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
    lines.append("The figures are estimates for one workgroup and one trip of the main loop.")
    failures = [f"failed: {_name(o.gemm)}: {o.error}" for o in outcomes if o.error]
    return "".join(f"{line}\n" for line in (lines if rows[1:] else []) + failures)
