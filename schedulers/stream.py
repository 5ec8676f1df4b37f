"""A stream's place in the tree of schedulers."""

from collections.abc import AsyncIterable, AsyncIterator, Hashable, Iterable, Sequence
from typing import Any

from asyncgen.ir.instruction import Instruction
from observers.protocol import Need
from schedulers.host import NO_STEP, Step
from schedulers.strands import SETTLED, SETTLED_STRAND
lazy from schedulers.engine import Engine
lazy from schedulers.scheduler import Scheduler

type Producer = Instruction | Iterable[Producer] | AsyncIterable[Producer]
"""What a scheduler takes, and what a stream may yield."""


class Stream:
    """A producer, with all that it yields in turn. Policies use `can_go` and `position`."""

    __slots__ = (
        "awaits",
        "before",
        "ended",
        "engine",
        "floor",
        "frees",
        "group",
        "has_added",
        "instruction",
        "leading",
        "leaf",
        "lot",
        "needs",
        "number",
        "outer",
        "parent",
        "placed",
        "position",
        "producer",
        "ready",
        "source",
        "sources",
        "step",
        "strand",
        "turn",
        "unread",
        "unwritten",
    )
    engine: Engine
    instruction: Instruction
    """The one that is waiting, which `step` was prepared from."""
    source: AsyncIterator[object]
    """The last of `sources`."""
    needs: Sequence[Need]

    def __init__(self, producer: Producer, parent: Scheduler | None = None, number: int = 0):
        self.producer = producer
        self.parent = parent
        self.number = number
        """Its index among all the streams that its scheduler was given."""
        self.position = 0
        """Its index among those that are running. Once it has ended, that of the one after it."""
        self.ended = self.has_added = False
        self.placed = False
        """An `ordered` scheduler encloses it."""
        self.outer: Stream | None = None
        """The stream that yielded its scheduler."""
        self.sources: list[AsyncIterator[object]] = []
        """The producers that are open, innermost last."""
        self.step = NO_STEP
        self.group: Scheduler | None = None
        """The scheduler that it has yielded and is waiting for."""
        self.leaf: Stream | None = self
        """The stream that issues if this one is chosen: itself, or one nested in it."""
        self.turn = -1
        """When `needs` was worked out or, with a group, `leaf`."""
        self.lot: Hashable = None
        """Where it is parked, if it is; see lots.py."""
        self.floor = 0.0
        """The waiting instruction cannot cost less than this."""
        self.awaits: tuple[Step | None, Any] = (None, None)
        """The last step that a cost found to need just a wait, and that need."""
        self.ready = 0
        """When it stops stalling, as a cost last saw it; see `Timing.ready`."""
        self.leading: list[Instruction] | None = []
        """Comments that wait for its first instruction; None once that has gone."""
        self.frees = -1
        """The engine's count of frees when its step was last known good, or -1.

        While the two differ, even a plain step takes the careful path.
        """
        # See strands.py and races.py.
        self.strand, self.before = SETTLED_STRAND, SETTLED
        self.unread = self.unwritten = 0

    def can_go(self) -> bool:
        """Whether choosing it now would issue an instruction."""
        return self.step.plain or self.engine.chooser.offers(self)

    def unpark(self) -> None:
        assert self.parent is not None
        self.parent.lots.unpark(self)

    def is_inside(self, other: Stream) -> bool:
        """Whether it is `other`, or nested in it."""
        stream: Stream | None = self
        while stream is not None and stream is not other:
            stream = stream.outer
        return stream is not None

    def __repr__(self) -> str:
        name = getattr(self.producer, "__name__", None)
        if self.parent is None:
            return f"the stream {name}" if name else "the outermost stream"
        return f"{type(self.parent).__name__} stream {self.number}" + (f" ({name})" if name else "")
