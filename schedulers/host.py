"""What the engine needs from a context."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol
lazy from random import Random

from asyncgen.errors import RegisterError
from asyncgen.ir import pseudo
from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction, Spelling
from asyncgen.isa.form import Form
from asyncgen.isa.targets import Target
from observers.forecast import Forecast
from observers.panel import Panel, Route
from observers.protocol import Need
from observers.timing import Timing
from observers.waits.observer import Waits
lazy from schedulers.engine import Engine

if TYPE_CHECKING:
    from asyncgen.runtime.deferrals import Deferrals


class Step:
    """An instruction that is ready to issue. Equal instructions share one once it has settled."""

    __slots__ = ("constants", "effects", "ordinary", "pending", "plain", "reads", "route", "writes")

    def __init__(self, effects: Effects, route: Route, plain: bool) -> None:
        self.effects = effects
        self.route = route
        self.plain = plain
        """Nothing can hold it back, and issuing it involves only observers and the race check."""
        self.ordinary = plain
        """It would be plain but for locks, tokens, the allocator, and SCC, VCC or M0."""
        self.reads = effects.reads
        self.writes = effects.writes
        """With `reads`, what the race check sees: registers, and bits that stand for LDS."""
        self.constants: tuple[int, ...] = ()
        """Where its integer operands are. 1 equals 1.0 in a dict, so a lookup checks their type."""
        self.pending: Pending | None = None

    def serves(self, spelling: Spelling) -> bool:
        """Whether it is right for a spelling that equals its own."""
        for index in self.constants:  # noqa: SIM110 - `all` takes twice as long
            if type(spelling[1][index]) is not int:
                return False
        return True


NO_STEP = Step(pseudo.pseudo_effects(pseudo.COMMENT), Route((), Form("", frozenset())), False)
"""What a comment is, and what a stream has while no instruction of its own is waiting."""


class Pending:
    """What issuing a step would change in the context's registers."""

    __slots__ = ("allocates", "free_text", "homeless", "named", "placements", "version")

    def __init__(self, version: int, named: int) -> None:
        self.version = version
        """It holds until the context's registers change."""
        self.named = named
        """The fixed registers among its operands."""
        self.placements: dict[Any, int] = {}
        self.allocates = 0
        self.free_text = False
        """An operand is a symbol, expression or directive, which only the assembler can judge."""
        self.homeless: Any = None
        """A value for which there is no place, and the registers that it had to avoid."""


class Preparer(Protocol):
    """Turns instructions into steps."""

    settled: dict[Spelling, Step]
    """Steps that the engine may take without asking, if their constants are integers."""

    def prepare(self, instruction: Instruction) -> Step: ...

    def is_current(self, pending: Pending) -> bool: ...

    def shortage(self, pending: Pending) -> RegisterError:
        """The error that lists who holds what the homeless value needs."""

    def check_alive(self, instruction: Instruction) -> None:
        """Raises RegisterError if one of its values has been freed since it was prepared."""

    def watch(self, registers: int) -> None:
        """These hold a copy of EXEC, so no step that could move or spoil it is ordinary."""

    def may_race(self) -> int:
        """The bits that streams may touch in any order."""

    free_for_all: int
    """Those of them that belong to no value, and so will never be otherwise."""


class Outlet(Protocol):
    """Where the chosen instructions go."""

    backlog: Iterator[None] | None
    """Work in pieces that ending a hold has left, to be done before anything else is issued."""

    def commit(self, step: Step, instruction: Instruction, every_lane: bool) -> None:
        """Called before `issue` for a step that is not plain."""

    def issue(self, step: Step, instruction: Instruction, needs: Sequence[Need] | None) -> None:
        """`needs` is what the observers just said of it, if they were asked."""

    def open_region(self, hold: object, at_label: bool) -> None:
        """A label or branch follows, which `hold` bounds."""

    def close_region(self, hold: object) -> bool:
        """`hold` has ended. Returns whether registers were kept back for a loop in it."""

    async def flush(self) -> None:
        """Send on the text that is complete."""


class Host(Protocol):
    """The context, as schedulers and costs see it."""

    target: Target
    strict: bool
    panel: Panel
    timing: Timing
    waits: Waits
    unused_schedulers: dict[object, None]

    # A protocol evaluates its fields' annotations at once, which would import these too soon.
    @property
    def engines(self) -> list[Engine]:
        """The context's own, then those of schedulers that are being iterated by hand."""

    @property
    def deferrals(self) -> Deferrals: ...

    @property
    def random(self) -> Random: ...

    @property
    def preparer(self) -> Preparer: ...

    def peek(self, instruction: Instruction) -> Forecast: ...
