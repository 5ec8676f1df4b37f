"""Finds the cheapest waiting instruction, pricing as few as it can."""

import math
import numbers
import operator
from collections.abc import Iterable, Sequence
from typing import Any

from asyncgen.errors import AsyncgenError
from asyncgen.ir.instruction import cite
from observers.figures import CYCLES_PER_STATE
from observers.padding import summarize
from schedulers.costs import Cost, LinearWeighted, cost_named
from schedulers.host import Host
from schedulers.stream import Stream

_READY = operator.attrgetter("ready")


class Rater:
    """Prices with any function."""

    def __init__(self, cost: Cost, ctx: Host) -> None:
        self.cost = cost
        self._ctx = ctx
        self._least = math.inf
        """The cost of what `cheapest` last returned."""

    def rate(self, leaf: Stream) -> float:
        price = self.cost(self._ctx.peek(leaf.instruction))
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
            if stream.floor < least and (stream.step.plain or stream.can_go()):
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

    def __init__(self, cost: LinearWeighted, ctx: Host) -> None:
        super().__init__(cost, ctx)
        self._weights = cost
        self._timing = ctx.timing
        self._meet = ctx.panel.padder.meet
        self._counters = ctx.target.counters
        self._now = 0
        self._stall_weight = cost.stall_cycles * CYCLES_PER_STATE

    def rate(self, leaf: Stream) -> float:
        step, weights = leaf.step, self._weights
        effects = step.effects
        needs = leaf.needs = step.route.needs(effects)
        leaf.turn = leaf.engine.chooser.turn
        cost = leaf.floor = weights.class_weights[effects.form]
        if step.pending:
            cost += weights.registers * step.pending.allocates
        waits: Sequence[tuple[Any, int]] = ()
        if len(needs) == 1 and (counter := needs[0].what) in self._counters:
            waits = ((counter, needs[0].count),)  # The usual case, without making the wait.
            cost += weights.waits
        elif needs:
            nops, waits = summarize(self._meet(needs))
            cost += weights.nops * nops + weights.waits * len(waits)
        if weights.queue_depth and effects.form.counters:
            cost += weights.queue_depth * self._timing.queue_depth(effects.form)
        if self._stall_weight:
            ready = leaf.ready = self._timing.ready(effects, waits)
            if ready > self._now:
                cost += self._stall_weight * (ready - self._now)
        return cost


class StallRater(WeightedRater):
    def is_free(self, leaf: Stream) -> bool:
        self._now = self._timing.now()
        return not self.rate(leaf)

    def cheapest(self, streams: Iterable[Stream]) -> Stream | None:
        # Those known to stall go last, when a cheap one may have ruled them out.
        now = self._now = self._timing.now()
        free, stalled, first = [], [], None
        for stream in streams:
            first = first or stream
            if stream.ready > now and not stream.group:
                stalled.append(stream)
            else:
                free.append(stream)
        best, least = Rater.cheapest(self, free), self._least
        if len(stalled) > 1:
            stalled.sort(key=_READY)
        for stream in stalled:
            bound = self._stall_weight * (stream.ready - now)
            if bound > least:
                break
            if bound + stream.floor <= least and stream.can_go():
                cost = self.rate(stream)
                if not best or cost < least or (cost == least and _precedes(stream, best, first)):
                    best, least = stream, cost
        return best


def _precedes(one: Stream, other: Stream, first: Stream | None) -> bool:
    """Whether it is met sooner, going round from `first`."""
    start = first.position if first else 0
    return (one.position < start, one.position) < (other.position < start, other.position)


def rater(cost: Cost | str, ctx: Host) -> Rater:
    function = cost_named(cost) if isinstance(cost, str) else cost
    if type(function) is LinearWeighted:
        return (StallRater if function.stall_cycles else WeightedRater)(function, ctx)
    if isinstance(function, type) or not callable(function):
        raise AsyncgenError(f"a cost is a function or a name, such as LinearWeighted(); not {cost}")
    return Rater(function, ctx)
