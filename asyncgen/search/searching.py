"""Tries schedulers, weights and orders on the same streams. The cycle model picks the winner."""

import hashlib
import random
from collections.abc import Callable
from typing import NamedTuple

from asyncgen.asm.estimating import LoopEstimate, estimate_loops, estimate_whole, main_loop
from asyncgen.asm.listing import decode, encode
from asyncgen.asm.optimizing import optimize
from asyncgen.asm.program import Program, listing_of
from asyncgen.errors import AsyncgenError
from asyncgen.runtime.blocking import generate
from asyncgen.runtime.context import Context
from asyncgen.search.recipes import (
    CLASS_WEIGHTS,
    FORECAST_WEIGHTS,
    WEIGHTS,
    Choice,
    Recipe,
    RecipeError,
)
from schedulers import Producer, Scheduler
from schedulers.costs import LinearWeighted, min_nops
from schedulers.policies import scheduler_maker

DEFAULT_STEPS = 16
# The default comes first, so that no search is worse than none.
_FIRST_TRIED = (
    ("priority", min_nops),
    ("priority", LinearWeighted()),
    ("cooperative", min_nops),
    ("sequential", min_nops),
    ("round-robin", min_nops),
    ("random", min_nops),
)
_MUTATED = ("priority", "priority", "priority", "cooperative", "cooperative", "random")
_WEIGHT_VALUES = (0, 0.25, 0.5, 1, 2, 4, 8, 16, 32)
_REORDERING_SHARE = 4
"""One step in so many is spent on reordering."""

type MakeScheduler = Callable[..., Scheduler]
"""Called like a scheduler's class, with the context and any streams."""


class Build(NamedTuple):
    """What is searched."""

    arch: str
    assembly: Callable[[MakeScheduler, int], str]
    """Generates the text afresh, with this scheduler and this seed."""


class Found(NamedTuple):
    assembly: str
    recipe: Recipe
    main: LoopEstimate
    """The main loop, or all the code if it has none."""
    program: Program


def from_streams(arch: str, streams: Callable[[Context, MakeScheduler], Producer]) -> Build:
    """`streams(ctx, scheduler)` makes the whole program, using `scheduler` where order is free."""

    def assembly(scheduler: MakeScheduler, seed: int) -> str:
        ctx = Context(arch)
        ctx.reseed(seed)
        return generate(ctx, streams(ctx, scheduler))

    return Build(arch, assembly)


def search(build: Build, steps: int = DEFAULT_STEPS, seed: int = 0) -> Found:
    """The fastest of `steps` candidates. The same arguments always give the same one.

    A candidate that fails is passed over; if all do, the first one's AsyncgenError is raised.
    """
    require_steps(steps)
    draw = random.Random(seed).random
    reorderings = steps // _REORDERING_SHARE
    best: Found | None = None
    errors = []
    tried: set[str] = set()
    for step in range(steps - reorderings):
        scheduler, cost = _FIRST_TRIED[step % len(_FIRST_TRIED)]
        choice = Choice(scheduler, _weights_of(cost), seed)
        if step >= len(_FIRST_TRIED):
            choice = _mutated(best.recipe.choice if best else choice, draw)
        try:
            text = _generated(build, choice)
        except AsyncgenError as error:
            errors.append(error)
            continue
        if text not in tried:  # Many choices give the same one.
            tried.add(text)
            found = _finished(build, choice, text)
            best = min(best or found, found, key=_cycles)
    if best is None:
        raise errors[0]
    choice, text = best.recipe.choice, best.assembly
    for _ in range(reorderings):
        found = _finished(build, choice._replace(order_seed=_new_seed(draw)), text)
        best = min(best, found, key=_cycles)
    return best


def require_steps(steps: int) -> None:
    """Raises AsyncgenError unless a search can take that many."""
    if type(steps) is not int or steps < 1:
        raise AsyncgenError(f"a search takes one step or more, not {steps!r}")


def replay(build: Build, recipe: Recipe) -> str:
    """The bytes that the search found. Raises RecipeError if they would be any others."""
    text = _generated(build, recipe.choice)
    if _digest(text) != recipe.streams:
        raise RecipeError("the streams have changed since this recipe was saved; search again")
    if recipe.choice.order_seed is not None:
        text = _finished(build, recipe.choice, text).assembly
    if _digest(text) != recipe.output:
        raise RecipeError("reordering has changed since this recipe was saved; search again")
    return text


def _weights_of(cost: LinearWeighted) -> dict[str, float]:
    weights = {name: getattr(cost, name) for name in FORECAST_WEIGHTS}
    return weights | {name: cost.classes.get(name, 0) for name in CLASS_WEIGHTS}


def _mutated(choice: Choice, draw: Callable[[], float]) -> Choice:
    weights = dict(choice.weights)
    for _ in range(1 + int(draw() * 4)):
        name = WEIGHTS[int(draw() * len(WEIGHTS))]
        weights[name] = _WEIGHT_VALUES[int(draw() * len(_WEIGHT_VALUES))]
    return Choice(_MUTATED[int(draw() * len(_MUTATED))], weights, _new_seed(draw))


def _new_seed(draw: Callable[[], float]) -> int:
    return int(draw() * 2**31)


def _generated(build: Build, choice: Choice) -> str:
    weights = choice.weights
    cost = LinearWeighted(
        **{name: weights[name] for name in FORECAST_WEIGHTS},
        classes={name: weights[name] for name in CLASS_WEIGHTS},
    )
    return build.assembly(scheduler_maker(choice.scheduler, cost), choice.seed)


def _finished(build: Build, choice: Choice, generated: str) -> Found:
    """The generated text, reordered if that is the choice, with its estimate."""
    if choice.order_seed is None:
        text, program = generated, Program(listing_of(generated, build.arch))
        loops = estimate_loops(program)
    else:
        data, program, loops, _ = optimize(generated, build.arch, seed=choice.order_seed).after
        text = decode(data)
    main = main_loop(loops) if loops else estimate_whole(program)
    return Found(text, Recipe(choice, _digest(generated), _digest(text), {}), main, program)


def _cycles(found: Found) -> float:
    return found.main.cycles


def _digest(text: str) -> str:
    return hashlib.sha256(encode(text)).hexdigest()
