"""Looks for the best order within a budget of steps: a few list schedules, then small changes."""

import math
import random
from collections.abc import Callable, Sequence

from asyncgen.ir.instruction import Instruction
from schedulers.reordering.dependences import Dependences
from schedulers.reordering.judging import Judge, Line
from schedulers.reordering.list_scheduling import demands_of, list_schedule, urgencies

_WORK = 12_000
"""How many instructions are judged in all, by default."""
_SLACKS = (16, math.inf, 64)
_FEWEST_STEPS = len(_SLACKS)
_LIST_SCHEDULE_EVERY = 8
_NOISE_CYCLES = 64
_PATIENCE_STEPS, _PATIENCE_WORK = 3 * _LIST_SCHEDULE_EVERY, 1_200
"""By default, a search ends once so many steps and judged instructions have gained nothing."""


def _default_steps(instructions: int) -> int:
    """The orders to try, if judging one means running this many instructions."""
    # One small change does little for a long stretch, so that gets less than its share.
    return max(_FEWEST_STEPS, _WORK // (1 + instructions + instructions**2 // 400))


def best_order(
    graph: Dependences,
    instructions: Sequence[Instruction],
    judge: Judge,
    seed: int = 0,
    steps: int | None = None,
    among: int = 0,
) -> list[int]:
    """The best of `steps` orders, or program order if none is better.

    By default it has a budget, which it shares `among` so many instructions, its own included.
    It leaves the rest of that unspent once it stops gaining.
    """
    count = len(graph.code)
    best = given = list(range(count))
    if all(index - 1 in graph.before[index] for index in range(1, count)):
        return given  # There is no other.
    draw = random.Random(seed).random  # Only `random` gives the same numbers in every Python.

    def lines(order: Sequence[int]) -> list[Line]:
        return [(graph.code[index], instructions[index]) for index in order]

    scores = {tuple(given): judge.score(lines(given))}
    patience, last_gain = math.inf, 0
    if steps is None:
        among = max(count, among)
        steps = _default_steps(among)
        patience = max(_PATIENCE_STEPS, _PATIENCE_WORK // among)
    for step in range(min(steps, 8 * count * count)):
        if step - last_gain > patience:
            break
        if step < _FEWEST_STEPS or step % _LIST_SCHEDULE_EVERY == 0:
            rehearsal = judge.rehearsal(lines(best))
            # First with the units' work queued as given, then not queued, then as in the best.
            queued = () if step == 1 or (step > 2 and draw() < 0.25) else best
            urgency = urgencies(graph, demands_of(graph, rehearsal.model), queued)
            slack = _SLACKS[step] if step < _FEWEST_STEPS else _NOISE_CYCLES * 4 * draw() * draw()
            if step >= _FEWEST_STEPS:
                noise = _NOISE_CYCLES * draw()
                urgency = [height + noise * draw() for height in urgency]
            order = list_schedule(graph, instructions, rehearsal, urgency, slack)
        else:
            order = _moved(graph, best, draw)
        score = scores[tuple(order)] = judge.score(lines(order))
        to_beat = scores[tuple(best)]
        if score.cost < to_beat.cost:
            last_gain = step
        # An equal one is taken too, since a better one may lie just beyond it.
        if score <= to_beat:
            best = order
    # The first that was found with that score, which no aimless change has shuffled.
    no_slower = (o for o, score in scores.items() if score.cycles <= scores[tuple(given)].cycles)
    return list(min(no_slower, key=scores.__getitem__))


def _moved(graph: Dependences, order: list[int], draw: Callable[[], float]) -> list[int]:
    """The order with one instruction moved, along with what must stay on that side of it."""
    origin = int(draw() * len(order))
    distance = 1 + int(draw() * draw() * min(len(order), 48))
    earlier = draw() < 0.5
    low, high = (max(origin - distance, 0), origin) if earlier else (origin, origin + distance)
    stretch = order[low : high + 1]
    edges = graph.before if earlier else graph.after
    moving = {order[origin]}
    for index in reversed(stretch) if earlier else stretch:
        if index in moving:
            moving.update(edges[index])
    stretch.sort(key=lambda index: (index in moving) != earlier)
    return [*order[:low], *stretch, *order[high + 1 :]]
