"""Spares asking each level of nested schedulers, while all would stay with the same stream."""

from collections.abc import Sequence

from schedulers.policies import Cooperative, Priority
from schedulers.rating import Rater
from schedulers.stream import Stream


class Streak:
    """Every scheduler from `focus` down takes `anchor` again while its offer costs nothing."""

    __slots__ = ("anchor", "focus", "rater")

    def __init__(self, focus: Stream) -> None:
        self.focus = self.anchor = focus
        self.rater: Rater | None = None

    def survivor(self) -> Stream:
        """The anchor or, if that has ended, the nearest stream around it."""
        while self.anchor.ended and self.anchor.outer:
            self.anchor = self.anchor.outer
        return self.anchor

    def extend(self, path: Sequence[Stream]) -> None:
        """These have been chosen, innermost first, the last within the anchor."""
        for stream in reversed(path):
            group = stream.parent
            # A subclass may choose otherwise.
            if not (
                type(group) is Cooperative or (type(group) is Priority and not stream.position)
            ):
                return
            if self.rater and self.rater.cost is not group.rater.cost:
                return
            self.anchor, self.rater = stream, group.rater
