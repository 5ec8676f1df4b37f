"""The five schedulers."""

import functools
from collections.abc import Callable

from schedulers.costs import Cost, cost_named, min_nops
from schedulers.host import Host
from schedulers.naming import look_up
from schedulers.rating import rater
from schedulers.scheduler import Scheduler
from schedulers.stream import Producer, Stream

_STREAMS_PER_REDRAW = 128
"""Among many streams, drawing again is quicker than listing those that can go."""


class Sequential(Scheduler):
    """Concatenation: each stream starts when the one before has ended."""

    concurrent = False

    def choose(self) -> Stream | None:
        return self.streams[0] if self.streams[0].can_go() else None


class RoundRobin(Scheduler):
    """One instruction from each stream in turn."""

    def choose(self) -> Stream | None:
        streams, last = self.streams, self.last
        first = 0 if last is None else last.position + (not last.ended)
        following = streams[first if first < len(streams) else 0]
        if following.can_go():
            return following
        return next((s for s in self.hopefuls(first) if s.can_go()), None)


class Random(Scheduler):
    """Any stream that can go, drawn from the context's seed."""

    def choose(self) -> Stream | None:
        # Of the generator's methods, only `random` gives the same numbers in every Python.
        draw, streams = self.ctx.random.random, self.streams
        stream = streams[int(draw() * len(streams))]
        if stream.can_go():
            return stream
        for _ in range(len(streams) // _STREAMS_PER_REDRAW):
            if (stream := streams[int(draw() * len(streams))]).can_go():
                return stream
        ready = [stream for stream in self.hopefuls() if stream.can_go()]
        return ready[int(draw() * len(ready))] if ready else None


class ByCost(Scheduler):
    """A scheduler that compares what the waiting instructions would cost."""

    def __init__(self, ctx: Host, *producers: Producer, cost: Cost | str = min_nops) -> None:
        super().__init__(ctx, *producers)
        self.rater = rater(cost, self)


class Priority(ByCost):
    """The cheapest waiting instruction; ties go to the earliest stream."""

    def choose(self) -> Stream | None:
        return self.rater.cheapest(self.hopefuls() if self.lots else self.streams)


class Cooperative(ByCost):
    """Stays with a stream while it costs nothing, then takes the cheapest from there on round."""

    def choose(self) -> Stream | None:
        return self.rater.cheapest(self.hopefuls(self.last.position if self.last else 0))


SCHEDULERS: dict[str, type[Scheduler]] = {
    "sequential": Sequential,
    "round-robin": RoundRobin,
    "random": Random,
    "cooperative": Cooperative,
    "priority": Priority,
}


def scheduler_named(name: str) -> type[Scheduler]:
    """The scheduler called "round-robin", "RoundRobin" or the like. Raises AsyncgenError."""
    return look_up("scheduler", name, SCHEDULERS)


def scheduler_maker(name: str, cost: Cost | str) -> Callable[..., Scheduler]:
    """The named scheduler, with this cost if it takes one. Raises AsyncgenError for either name."""
    policy = scheduler_named(name)
    price = cost_named(cost) if isinstance(cost, str) else cost
    return functools.partial(policy, cost=price) if issubclass(policy, ByCost) else policy
