"""What all schedulers share. A subclass adds only `choose`."""

import abc
from collections import deque
from collections.abc import Iterable
from typing import ClassVar, Self

from asyncgen.errors import AsyncgenError
from asyncgen.ir.instruction import Instruction
from asyncgen.ir.locks import Lock
from schedulers.host import Host
from schedulers.lots import Lots
from schedulers.strands import NOTHING
from schedulers.stream import Producer, Stream
lazy from schedulers.by_hand import ByHand
lazy from schedulers.closing import close_all


class Scheduler(abc.ABC):
    """Interleaves streams. Give it to `Context.schedule`, or yield it from another stream."""

    concurrent: ClassVar[bool] = True
    """Whether its streams all start at once, or each when the one before has ended."""
    ordered: ClassVar[bool] = False
    """Whether the order in which it takes its streams is the author's, and no mere choice."""

    def __init__(self, ctx: Host, *producers: Producer) -> None:
        if not hasattr(ctx, "engines"):
            raise AsyncgenError(f"{type(self).__name__} takes the context first, not {ctx!r}")
        self.ctx = ctx
        ctx.unused_schedulers[self] = None
        self.streams: list[Stream] = []
        """Those that are running, in the order given."""
        self.lots = Lots()
        self.last: Stream | None = None
        """The one that went last."""
        self.previous: Stream | None = None
        """For an `ordered` one, the stream within it that issued last."""
        self.members = [Stream(producer, self, n) for n, producer in enumerate(producers)]
        self.unstarted = deque(self.members)
        self.owner: Stream | None = None
        """The stream that it runs in."""
        self.finished = False
        self.before: dict[int, int] = {}
        """The strands before it, and those of its streams that have ended; see strands.py."""
        self.adders = (-1, NOTHING)
        """The episode and strands of the stream that last added to it."""
        self._by_hand: ByHand | None = None

    @abc.abstractmethod
    def choose(self) -> Stream | None:
        """One of `streams` that can go, or None if none can.

        An enclosing scheduler may ask and then choose another stream; `last` says what happened.
        """

    def hopefuls(self, first: int = 0) -> Iterable[Stream]:
        """Its streams from position `first` on round, but for some known to be held back."""
        streams = self.streams
        if self.lots:
            return self.lots.others(streams, first)
        return streams[first:] + streams[:first] if first else streams

    def went(self, stream: Stream) -> None:  # noqa: B027 - most have nothing to note
        """Tells an `ordered` scheduler that this stream, or one nested in it, goes."""

    def add(self, producer: Producer) -> None:
        """Add a stream, before or while it runs. Raises AsyncgenError once it has finished."""
        self.ctx.deferrals.do(self._add, producer)

    def _add(self, producer: Producer) -> None:
        if self.finished:
            raise AsyncgenError(
                f"this {type(self).__name__} has finished, and takes no more streams"
            )
        if self.ordered and self.owner is not None:
            self.owner.engine.tree.check_adding(self)
        stream = Stream(producer, self, len(self.members))
        self.members.append(stream)
        self.unstarted.append(stream)
        if self.owner is not None:
            self.owner.engine.tree.added(self, stream)

    @property
    def locks(self) -> Locks:
        return Locks(self)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Instruction:
        """Iterating by hand makes it one opaque stream to whatever encloses it."""
        if self._by_hand is None:
            self._by_hand = ByHand(self)
        return await self._by_hand.next()

    async def aclose(self) -> None:
        """Close its producers. Only needed for one that never reaches `Context.schedule`."""
        await (self._by_hand.close() if self._by_hand else close_all(self))


class Locks:
    """The locks held by each stream of a scheduler, with all that is nested in it."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def _held(self, number: int) -> list[Lock]:
        if number not in range(len(self._scheduler.members)):
            raise AsyncgenError(f"this {type(self._scheduler).__name__} has no stream {number!r}")
        stream, owner = self._scheduler.members[number], self._scheduler.owner
        holds = owner.engine.rules.locks.holds if owner else []
        return [hold.lock for hold in holds if hold.stream.is_inside(stream)]

    def depth(self, stream: int) -> int:
        """How many locks that stream holds."""
        return len(self._held(stream))

    def top(self, stream: int) -> Lock | None:
        """The lock that it took last, or None."""
        held = self._held(stream)
        return held[-1] if held else None
