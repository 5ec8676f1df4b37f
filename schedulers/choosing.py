"""Asks the tree of schedulers which stream goes next."""

from collections.abc import Callable

from schedulers.deadlock import deadlock
from schedulers.lots import FEWEST_STREAMS
from schedulers.streaks import Streak
from schedulers.stream import Stream
lazy from schedulers.engine import Engine

_DEEPEST_CHOICE = 32


class _TooDeep(Exception):
    """Asks for a nested stream's choice to be made first, from the top of the call stack."""


class Chooser:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._preparer = engine.host.preparer
        self._rules = engine.rules
        self._tree = engine.tree
        self.turn = 0
        """Counts the choices. What was worked out for one holds only during it."""
        self._depth = 0
        self._streak: Streak | None = None

    def choose(self) -> Stream:
        """The stream that goes next. Raises if none can."""
        self.turn += 1
        focus = self._tree.focus
        group = focus.group
        if group is None:
            if focus.can_go():
                return focus
            raise deadlock(self._rules, self._preparer)
        if self._streak and (leaf := self._go_on(self._streak, focus)):
            return leaf
        try:
            chosen = group.choose()
        except _TooDeep as deep:
            chosen = self._ask_deeply(group.choose, deep.args[0])
        if chosen is None:
            raise deadlock(self._rules, self._preparer)
        if chosen.group is None:
            group.last = chosen
            return chosen
        assert chosen.leaf is not None
        streak = Streak(focus)
        streak.extend(_take(chosen.leaf, focus))
        if streak.rater:
            self._streak = streak
        return chosen.leaf

    def _go_on(self, streak: Streak, focus: Stream) -> Stream | None:
        """The stream that goes next if the streak holds. Otherwise it is over."""
        anchor = streak.survivor()
        if streak.focus is focus and anchor is not focus and streak.rater:
            try:
                can_go = anchor.can_go()
            except _TooDeep as deep:
                can_go = self._ask_deeply(anchor.can_go, deep.args[0])
            if can_go and (leaf := anchor.leaf) and streak.rater.is_free(leaf):
                if leaf is not anchor:
                    streak.extend(_take(leaf, anchor))
                return leaf
        self._streak = None
        return None

    def _ask_deeply[Answer](self, ask: Callable[[], Answer], first: Stream) -> Answer:
        """Choose from the bottom up, so that no depth of nesting meets the recursion limit."""
        unknown = [first]
        while True:
            self._depth = 0
            try:
                if not unknown:
                    return ask()
                self.offers(unknown[-1])
                unknown.pop()
            except _TooDeep as deep:
                unknown.append(deep.args[0])

    def offers(self, stream: Stream) -> bool:
        """`can_go` for a stream that has a group, or whose step is not plain."""
        group = stream.group
        if group is None:
            if stream.step.pending and not self._preparer.is_current(stream.step.pending):
                self._engine.hold(stream, stream.instruction)
            if self._rules.obstacle(stream) is None:
                return True
            if not stream.lot and stream.parent and len(stream.parent.streams) >= FEWEST_STREAMS:
                self._rules.park(stream, stream.parent.lots)
            return False
        if stream.turn != self.turn:
            if self._depth == _DEEPEST_CHOICE:
                raise _TooDeep(stream)
            self._depth += 1
            chosen = group.choose()
            self._depth -= 1
            stream.leaf, stream.turn = chosen and chosen.leaf, self.turn
        return stream.leaf is not None


def _take(leaf: Stream, top: Stream) -> list[Stream]:
    """Tell the schedulers within `top` that `leaf` goes. Returns their streams, innermost first."""
    path, stream = [], leaf
    while stream is not top:
        assert stream.parent is not None and stream.outer is not None
        path.append(stream)
        stream.parent.last, stream = stream, stream.outer
    return path
