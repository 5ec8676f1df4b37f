"""The tree of running schedulers and streams: starting them, ending them, and where to choose."""

import functools
from collections import deque

from asyncgen.errors import AsyncgenError, LockError, RaceError
from asyncgen.ir.instruction import cite
from schedulers.current import running_engine
from schedulers.host import NO_STEP
from schedulers.rules import Rules
from schedulers.scheduler import Scheduler
from schedulers.sources import open_source
from schedulers.strands import NOTHING, Before, absorb, joined
from schedulers.stream import Stream
lazy from schedulers.engine import Engine


class Tree:
    def __init__(self, engine: Engine, rules: Rules) -> None:
        self._engine = engine
        self._rules = rules
        self._races = rules.races
        self.root = Stream(())
        """It outlives each schedule, so that a lock can span calls of `emit` and `schedule`."""
        self.root.engine = engine
        self.root.leading = None
        self.focus = self.root
        """Only this stream, or one nested in it, can go. Above it there is nothing to choose."""
        self.running = self.root
        """The stream whose producer is running, or ran last."""
        self.leaves = {self.root: None}
        """The streams that are running and have no group."""
        self.to_resume = deque[Stream]()
        """Streams whose producers must run before the next choice, the next one last."""
        self.is_placed = False
        """It is iterated by hand, by a stream that an `ordered` scheduler places."""
        self._side_by_side = 0
        self._added_after: dict[Stream, tuple[int, Before]] = {}
        """For those added to a Sequential, the episode and strands of their adder."""

    def refocus(self) -> None:
        if self._side_by_side:  # Otherwise it is on the only leaf, whoever holds a lock.
            self._descend(self._rules.locks.only_runner() or self.root)

    def _descend(self, stream: Stream) -> None:
        while stream.group and len(stream.group.streams) == 1:
            stream.group.last = only = stream.group.streams[0]
            stream = only
        self.focus = stream

    def enter(self, stream: Stream, group: Scheduler) -> None:
        """The stream has yielded a scheduler."""
        if group.owner or group.finished:
            raise AsyncgenError(f"this {type(group).__name__} has been used; a scheduler runs once")
        if group.ctx is not self._engine.host:
            raise AsyncgenError(f"this {type(group).__name__} was made for another context")
        if self.is_placed and group.concurrent and not group.ordered and group.ctx.strict:
            raise RaceError(
                f"this {type(group).__name__} is iterated by hand within a Pattern, which would "
                "take its choices for the author's order and hide races; yield it instead"
            )
        del group.ctx.unused_schedulers[group]
        group.owner, stream.group = stream, group
        stream.step, stream.floor, stream.turn = NO_STEP, 0, -1
        del self.leaves[stream]
        group.before = dict(stream.before)
        if group.concurrent:
            self._side_by_side += 1
            self._races.active = True
        self._continue(stream, group)

    def added(self, group: Scheduler, stream: Stream) -> None:
        """A stream was added to a running scheduler. It comes after what the adder has done."""
        assert group.owner is not None
        adder = self._adder(group)
        before = adder.before if adder else NOTHING
        if group.concurrent:
            self._start_added(group, joined(group.owner.before, before), adder)
            self.to_resume.appendleft(stream)
            self.refocus()
        elif adder:
            races, (episode, earlier) = self._races, group.adders
            races.check_adding(adder, earlier if episode == races.episode else NOTHING)
            group.adders = self._added_after[stream] = (races.episode, before)
            races.new_strand(adder, before)

    def check_adding(self, group: Scheduler) -> None:
        """Raises RaceError if the turn at which an `ordered` one gets a stream is not fixed."""
        stream = self._adder(group)
        while stream and stream.parent and stream.parent is not group:
            is_fixed = stream.parent.ordered or not stream.parent.concurrent
            stream = stream.outer if is_fixed else None
        if not (stream and stream.parent) and group.ctx.strict:
            raise RaceError(
                f"race: when this {type(group).__name__} gets the added stream depends on the "
                "schedule; add it before the start, or from a stream that it places"
            )

    def _adder(self, group: Scheduler) -> Stream | None:
        """None for another task, which nothing orders against any stream."""
        return self.running if running_engine(group.ctx) else None

    def _start_added(self, group: Scheduler, before: Before, adder: Stream | None) -> None:
        # Whichever gets its strand first stays on the chain. That should be the one that will go
        # on adding: in a relay the new stream, but one that has added before is the likelier.
        if adder and adder.has_added:
            self._races.new_strand(adder, adder.before)
        self._start(group.unstarted.pop(), group, before)
        if adder and not adder.has_added:
            self._races.new_strand(adder, adder.before)
            adder.has_added = True

    def going(self, leaf: Stream) -> None:
        """A placed stream is about to issue, after all that was placed before it."""
        stream, settled, earlier = leaf, True, []
        while stream.placed and stream.parent and stream.outer:
            group = stream.parent
            if group.ordered:
                group.went(stream)
                # Among the streams of a free scheduler, which one has the turn is not fixed.
                if settled and group.previous is not leaf:
                    earlier += [group.before, group.previous.before if group.previous else NOTHING]
                    group.previous = leaf
            elif group.concurrent:
                settled = False
            stream = stream.outer
        if earlier:
            self._races.new_strand(leaf, functools.reduce(absorb, earlier, {**leaf.before}))

    def finish(self, stream: Stream) -> None:
        """The stream's producer has ended."""
        group, outer = stream.parent, stream.outer
        assert group is not None and outer is not None
        if hold := self._rules.locks.own(stream):
            raise LockError(
                f"{stream} ended while holding the {hold.lock} of {cite(hold.instruction)}"
            )
        stream.ended, stream.step = True, NO_STEP
        del self.leaves[stream], group.streams[stream.position]
        for later in group.streams[stream.position :]:
            later.position -= 1
        group.lots.close_gap(stream.position)
        last = group.last
        if last and last.ended and last.position > stream.position:
            last.position -= 1
        absorb(group.before, stream.before)
        if not stream.placed:  # Otherwise the next to go may still come after it.
            stream.before = NOTHING
        if self.focus is stream:
            self.focus = outer
        self._continue(outer, group)

    def _continue(self, owner: Stream, group: Scheduler) -> None:
        """Start the streams that are due, or go back to the owner if none is left."""
        if group.unstarted:
            count = len(group.unstarted) if group.concurrent else 1
            for _ in range(count):
                self._start(group.unstarted.popleft(), group, group.before)
            self.to_resume.extend(reversed(group.streams))
        elif not group.streams:
            group.finished, owner.group, owner.leaf = True, None, owner
            self.leaves[owner] = None
            self._side_by_side -= group.concurrent
            if self._races.active and not self._side_by_side:
                self._rules.settle()
            self._races.new_strand(owner, group.before)
            self.to_resume.append(owner)
        if self.focus is owner:
            self._descend(owner)

    def _start(self, stream: Stream, group: Scheduler, before: Before) -> None:
        stream.engine, stream.outer, stream.position = self._engine, group.owner, len(group.streams)
        stream.placed = group.ordered or bool(group.owner and group.owner.placed)
        group.streams.append(stream)
        self.leaves[stream] = None
        episode, added_after = self._added_after.pop(stream, (-1, NOTHING))
        if episode == self._races.episode:
            before = joined(before, added_after)
        if group.ordered:  # It gets a strand when it goes, on the chain of the one that went last.
            stream.before = {**before}
        else:
            self._races.new_strand(stream, before)
        open_source(stream, stream.producer)
