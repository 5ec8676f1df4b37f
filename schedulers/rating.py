"""Finds the cheapest waiting instruction, pricing as few as it can."""

import math
import numbers
from collections.abc import Iterable, Sequence
from typing import Any

from asyncgen.errors import AsyncgenError
from asyncgen.ir.instruction import cite
from observers.figures import CYCLES_PER_STATE
from observers.padding import summarize
from schedulers.costs import Cost, LinearWeighted, cost_named
from schedulers.scheduler import Scheduler
from schedulers.stream import Stream


class Rater:
    """Prices with any function."""

    def __init__(self, cost: Cost, group: Scheduler) -> None:
        self.cost = cost
        self._group = group
        self._least = math.inf
        """The cost of what `cheapest` last returned."""

    def rate(self, leaf: Stream) -> float:
        price = self.cost(self._group.ctx.peek(leaf.instruction))
        if not (isinstance(price, numbers.Real) and float(price) >= 0):
            raise AsyncgenError(
                f"a cost is a number and never negative, but {cite(leaf.instruction)} got {price}"
            )
        return float(price)

    def is_free(self, leaf: Stream) -> bool:
        return not self.rate(leaf)

    def cheapest(self, streams: Iterable[Stream]) -> Stream | None:
        """The first of those that cost least."""
        best, least = None, math.inf
        for stream in streams:
            if stream.floor < least and stream.can_go():
                cost = self.rate(stream.leaf or stream)
                if not cost:
                    self._least = 0
                    return stream
                if cost < least or best is None:
                    best, least = stream, cost
        self._least = least
        return best


class WeightedRater(Rater):
    """The prices of a LinearWeighted, from only the figures that have a weight.

    It leaves on each stream what the observers said, and bounds that spare pricing it again.
    """

    def __init__(self, cost: LinearWeighted, group: Scheduler) -> None:
        super().__init__(cost, group)
        ctx = group.ctx
        self._weights = cost
        self._timing = ctx.timing
        self._meet = ctx.panel.padder.meet
        self._counters = ctx.target.counters
        self._now = 0
        self._stall_weight = cost.stall_cycles * CYCLES_PER_STATE

    def rate(self, leaf: Stream) -> float:
        step, weights = leaf.step, self._weights
        effects = step.effects
        form = effects.form
        needs = leaf.needs = step.route.needs(effects)
        leaf.turn = leaf.engine.chooser.turn
        cost = floor = weights.class_weights[form]
        if step.pending:
            cost += weights.registers * step.pending.allocates
        waits: Sequence[tuple[Any, int]] = ()
        if needs:
            need = needs[0]
            if len(needs) == 1 and need.what in self._counters:
                waits = ((need.what, need.count),)  # The usual case, without making the wait.
                cost += weights.waits
                leaf.awaits = step, need
            else:
                nops, waits = summarize(self._meet(needs))
                cost += weights.nops * nops + weights.waits * len(waits)
        if leaf.parent is self._group:  # A nested scheduler has weights of its own.
            leaf.floor = floor
        if form.counters and weights.queue_depth:
            cost += weights.queue_depth * self._timing.queue_depth(form)
        if self._stall_weight:
            ready = leaf.ready = self._timing.ready(effects, waits)
            if ready > self._now:
                cost += self._stall_weight * (ready - self._now)
        return cost


class StallRater(WeightedRater):
    def __init__(self, cost: LinearWeighted, group: Scheduler) -> None:
        super().__init__(cost, group)
        self._persists = group.ctx.waits.persists

    def is_free(self, leaf: Stream) -> bool:
        self._now = self._timing.now()
        return not self.rate(leaf)

    def cheapest(self, streams: Iterable[Stream]) -> Stream | None:
        # Those known to stall or to need a wait go last, when a cheap one may have ruled them out.
        now = self._now = self._timing.now()
        cheap, dear, first = [], [], None
        for stream in streams:
            first = first or stream
            step, need = stream.awaits
            bound = self._weights.waits if step is stream.step and self._persists(need) else 0
            if stream.ready > now and not stream.group:
                bound += self._stall_weight * (stream.ready - now)
            if bound:
                dear.append((bound + stream.floor, stream.position, stream))
            else:
                cheap.append(stream)
        best, least = Rater.cheapest(self, cheap), self._least
        dear.sort()
        for bound, _, stream in dear:
            if bound > least:
                break
            if stream.can_go():
                cost = self.rate(stream)
                if not best or cost < least or (cost == least and _precedes(stream, best, first)):
                    best, least = stream, cost
        return best


def _precedes(one: Stream, other: Stream, first: Stream | None) -> bool:
    """Whether it is met sooner, going round from `first`."""
    start = first.position if first else 0
    return (one.position < start, one.position) < (other.position < start, other.position)


def rater(cost: Cost | str, group: Scheduler) -> Rater:
    function = cost_named(cost) if isinstance(cost, str) else cost
    if type(function) is LinearWeighted:
        return (StallRater if function.stall_cycles else WeightedRater)(function, group)
    if isinstance(function, type) or not callable(function):
        raise AsyncgenError(f"a cost is a function or a name, such as LinearWeighted(); not {cost}")
    return Rater(function, group)
