"""Searches each of many GEMM configurations, and ranks them by the cycle model."""

import contextlib
import dataclasses
import hashlib
import json
import math
import os
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, as_completed
from pathlib import Path
from typing import Any, NamedTuple

from asyncgen.errors import AsyncgenError
from asyncgen.graph.gemm import Gemm, generate_gemm, lower_gemm
from asyncgen.graph.gemm.config import settle
from asyncgen.search.executors import LocalProcesses
from asyncgen.search.recipes import Recipe, RecipeError, read_recipe
from asyncgen.search.searching import (
    DEFAULT_STEPS,
    Build,
    MakeScheduler,
    replay,
    require_steps,
    search,
)


class Figures(NamedTuple):
    """Estimates for one trip of the main loop."""

    cycles: float
    matrix_busy: float
    flops_per_cycle: float
    """Of one workgroup."""


class Outcome(NamedTuple):
    """What became of one configuration: a recipe and its figures, or an error."""

    gemm: Gemm
    recipe: Recipe | None = None
    figures: Figures | None = None
    path: Path | None = None
    """Where the recipe is saved."""
    error: str = ""


def gemm_build(gemm: Gemm) -> Build:
    """Raises ConfigurationError."""
    graph = lower_gemm(gemm)

    def assembly(scheduler: MakeScheduler, seed: int) -> str:
        return generate_gemm(gemm, scheduler, seed=seed, graph=graph).assembly

    return Build(gemm.arch, assembly)


def replay_gemm(recipe: Recipe) -> str:
    """The kernel of a recipe that `tune` made. Raises RecipeError if it would be another."""
    fields = recipe.notes.get("gemm")
    usual = dataclasses.asdict(Gemm("gfx942"))
    if not isinstance(fields, dict) or fields.keys() != usual.keys():
        raise RecipeError("this recipe's notes do not describe a GEMM")
    for name, value in fields.items():
        if usual[name] is not None and type(value) is not type(usual[name]):
            raise RecipeError(f"this recipe's GEMM has the wrong kind of value for {name}")
    return replay(gemm_build(Gemm(**fields)), recipe)


def tune(
    gemms: Iterable[Gemm],
    executor: Executor | None = None,
    *,
    steps: int = DEFAULT_STEPS,
    seed: int = 0,
    folder: str | os.PathLike[str] | None = None,
    report: Callable[[Outcome], None] = lambda outcome: None,
) -> list[Outcome]:
    """The fastest first, and those that failed last. Any executor gives the same result.

    Each recipe is saved in `folder` as it arrives, and one that is there already is not searched
    for again. `report` hears of each outcome at once. The default executor is `LocalProcesses`.
    """
    require_steps(steps)
    if folder is not None:
        os.makedirs(folder, exist_ok=True)
    jobs = {gemm: _job(gemm, steps, seed) for gemm in gemms}
    paths = {g: None if folder is None else Path(folder, _file_name(j)) for g, j in jobs.items()}
    outcomes = {}
    for gemm, path in paths.items():
        if path and (saved := _saved(gemm, jobs[gemm], path)):
            outcomes[gemm] = saved
            report(saved)
    with contextlib.ExitStack() as stack:
        executor = executor or stack.enter_context(LocalProcesses())
        futures = {}
        for gemm in [gemm for gemm in jobs if gemm not in outcomes]:
            future = executor.submit(_search_gemm, gemm, steps, seed)
            futures[future] = gemm
            stack.callback(future.cancel)
        for future in as_completed(futures):
            gemm = futures[future]
            try:
                recipe, figures = future.result()
            except Exception as error:
                reason = str(error) if isinstance(error, AsyncgenError) else repr(error)
                outcomes[gemm] = Outcome(gemm, error=reason)
            else:
                recipe = recipe._replace(notes=jobs[gemm] | figures._asdict())
                outcomes[gemm] = Outcome(gemm, recipe, figures, paths[gemm])
                if path := paths[gemm]:
                    recipe.save(path)
            report(outcomes[gemm])
    return sorted((outcomes[gemm] for gemm in jobs), key=_rank)


def _rank(outcome: Outcome) -> float:
    return -outcome.figures.flops_per_cycle if outcome.figures else math.inf


def _job(gemm: Gemm, steps: int, seed: int) -> dict[str, Any]:
    """What decides a search's result, as JSON would give it back."""
    fields = json.loads(json.dumps(dataclasses.asdict(gemm)))
    return {"gemm": fields, "steps": steps, "search_seed": seed}


def _file_name(job: dict[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(job).encode()).hexdigest()
    return f"{job['gemm']['type']}-{digest[:12]}.json"


def _saved(gemm: Gemm, job: dict[str, Any], path: Path) -> Outcome | None:
    try:
        recipe = read_recipe(path)
    except RecipeError:  # It is missing or damaged, and will be made anew.
        return None
    figures = [recipe.notes.get(name) for name in Figures._fields]
    is_this_job = all(recipe.notes.get(key) == value for key, value in job.items())
    if not is_this_job or not all(type(figure) is float for figure in figures):
        return None
    return Outcome(gemm, recipe, Figures._make(figures), path)


def _search_gemm(gemm: Gemm, steps: int, seed: int) -> tuple[Recipe, Figures]:
    found = search(gemm_build(gemm), steps, seed)
    loop, code = found.main, found.program.code
    multiplies = sum(1 for index in loop.statements if code[index].form.passes)
    flops = 2 * math.prod(settle(gemm).mfma) * multiplies * loop.waves
    return found.recipe, Figures(float(loop.cycles), loop.matrix_busy, flops / loop.cycles)
