"""Placing instructions by hand, with nops and waits still derived."""

import itertools
from collections.abc import Iterable, Iterator

from asyncgen.errors import AsyncgenError
from schedulers.host import Host
from schedulers.scheduler import Scheduler
from schedulers.stream import Producer, Stream


class Pattern(Scheduler):
    """Takes from its streams in a given order, which also orders them for the race check.

    `counts=(1, 2)` takes one item of the first stream, then two of the second, and so on round.
    `order=[0, 1, 1, 0]` names the stream for each turn, and is repeated. A stream that has ended
    is skipped, and one that holds a Branch or SCC lock goes on until it unlocks. One that is held
    back is waited for, since letting the next go first could change the result.
    """

    ordered = True

    def __init__(
        self,
        ctx: Host,
        *producers: Producer,
        counts: Iterable[int] | None = None,
        order: Iterable[int] | None = None,
    ) -> None:
        if (counts is None) == (order is None):
            raise AsyncgenError("Pattern takes either counts or order")
        if counts is not None:
            counts = list(counts)
            if len(counts) != len(producers) or not all(type(n) is int and n > 0 for n in counts):
                raise AsyncgenError(f"counts needs a positive number for each stream, not {counts}")
            order = [number for number, count in enumerate(counts) for _ in range(count)]
        self._order = list(order or ())
        if set(self._order) != set(range(len(producers))):
            raise AsyncgenError(f"order must name streams 0 to {len(producers) - 1}, and no others")
        super().__init__(ctx, *producers)
        self._next = self._offered = 0

    def _add(self, producer: Producer) -> None:
        """The stream gets one turn at the end of each round."""
        super()._add(producer)
        self._order.append(len(self.members) - 1)

    def choose(self) -> Stream | None:
        for place in self._places():
            stream = self.members[self._order[place]]
            if not stream.ended:
                self._offered = place
                return stream if stream.can_go() else None
        return None

    def went(self, stream: Stream) -> None:
        if self.members[self._order[self._offered]] is stream:
            self._next = self._offered + 1

    def _places(self) -> Iterator[int]:
        return itertools.chain(range(self._next, len(self._order)), range(self._next))
