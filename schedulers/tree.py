"""The tree of running schedulers and streams: starting them, ending them, and where to choose."""

from __future__ import annotations

import functools
from collections import deque
from typing import TYPE_CHECKING

from asyncgen.errors import AsyncgenError, LockError
from asyncgen.ir.instruction import cite
from schedulers.host import NO_STEP
from schedulers.rules import Rules
from schedulers.scheduler import Scheduler
from schedulers.sources import open_source
from schedulers.strands import NOTHING, Before, absorb, joined
from schedulers.stream import Stream

if TYPE_CHECKING:
    from schedulers.engine import Engine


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
        adder, races = self.running, self._races
        if not group.concurrent:
            episode, earlier = group.adders
            races.check_adding(adder, earlier if episode == races.episode else NOTHING)
            group.adders = self._added_after[stream] = (races.episode, adder.before)
            races.new_strand(adder, adder.before)
            return
        before = joined(group.owner.before, adder.before)
        # Whichever gets its strand first stays on the chain. That should be the one that will go
        # on adding: in a relay the new stream, but one that has added before is the likelier.
        if adder.has_added:
            races.new_strand(adder, adder.before)
        self._start(group.unstarted.pop(), group, before)
        if not adder.has_added:
            races.new_strand(adder, adder.before)
        adder.has_added = True
        self.to_resume.appendleft(stream)
        self.refocus()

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
