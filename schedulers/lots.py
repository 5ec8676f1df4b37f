"""Where a scheduler's held-back streams are parked, so that a choice need not ask each again."""

from collections.abc import Hashable, Iterator, Sequence

from asyncgen.ir import masks
lazy from schedulers.stream import Stream

FEWEST_STREAMS = 9
"""Fewer are quicker to ask."""
ASLEEP = "asleep"
"""The lot of those that wait for a signal, which wakes them."""


class Lots(dict[Hashable, int]):
    """For each lot, a bit at the position of each of its streams.

    The streams of any lot but ASLEEP want the same locks and flags, so one answers for all.
    """

    def park(self, stream: Stream, lot: Hashable) -> None:
        stream.lot = lot
        self[lot] = self.get(lot, 0) | 1 << stream.position

    def unpark(self, stream: Stream) -> None:
        lot, stream.lot = stream.lot, None
        self[lot] ^= 1 << stream.position
        if not self[lot]:
            del self[lot]

    def close_gap(self, position: int) -> None:
        """The stream that was there has ended."""
        for lot, parked in self.items():
            self[lot] = parked >> position + 1 << position | parked & (1 << position) - 1

    def others(self, streams: Sequence[Stream], first: int) -> Iterator[Stream]:
        """The streams that may be able to go, from `first` on round."""
        free = (1 << len(streams)) - 1
        for lot, parked in self.items():
            one = streams[parked.bit_length() - 1]
            if lot is ASLEEP or one.engine.rules.contention(one):
                free ^= parked
        for part in (free >> first << first, free & (1 << first) - 1):
            for run in masks.runs(part):
                yield from map(streams.__getitem__, run)
