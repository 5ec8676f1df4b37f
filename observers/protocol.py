"""What an observer is. Generating, checking and repairing all ask the same ones."""

import abc
import enum
from collections.abc import Callable, Sequence
from typing import NamedTuple

from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction
from asyncgen.ir.masks import describe
from asyncgen.isa.form import Form
from observers.memo import Memo

NOPS = "wait states"
_NAMES = Memo(describe)


class Severity(enum.IntEnum):
    """How sure a need is. Generation meets all three; `check` reports the last two."""

    MARGIN = 0
    WARNING = 1
    ERROR = 2


class Reason(NamedTuple):
    """The rule behind a need."""

    name: str
    summary: str = ""
    severity: Severity = Severity.ERROR


JUMP = Reason("jump", "nothing may be pending where code cannot be followed", Severity.MARGIN)


class Need:
    """Something that must come before an instruction, and why."""

    __slots__ = ("cause", "cause_effects", "count", "reason", "registers", "what")

    def __init__(
        self,
        what: str | Instruction,
        count: int,
        reason: Reason,
        registers: int = 0,
        cause_effects: Effects | None = None,
        cause: Instruction | None = None,
    ) -> None:
        self.what = what
        """NOPS, the name of a counter to wait on, or an instruction to insert."""
        self.count = count
        """Wait states, accesses that may stay in flight, or copies of the instruction."""
        self.reason = reason
        self.registers = registers
        self.cause_effects = cause_effects
        self.cause = cause
        """The earlier instruction that makes it necessary."""

    def why(self) -> str:
        """The rule, the registers and the instruction behind it."""
        cause = self.cause_effects
        if cause is None:
            return self.reason.name
        if self.registers:
            return f"{self.reason.name}: {_NAMES[self.registers]} of {cause.text}"
        return f"{self.reason.name}: after {cause.text}"

    def __repr__(self) -> str:
        return f"<Need {self.what} {self.count} ({self.why()})>"


Peek = Callable[[Effects], Sequence[Need]]
Observe = Callable[[Effects, Instruction], None]


def ask_both(first: Peek, second: Peek) -> Peek:
    def peek(effects: Effects) -> Sequence[Need]:
        some, more = first(effects), second(effects)
        return [*some, *more] if some and more else some or more

    return peek


def tell_both(first: Observe, second: Observe) -> Observe:
    def observe(effects: Effects, instruction: Instruction) -> None:
        first(effects, instruction)
        second(effects, instruction)

    return observe


class Observer:
    """Override `peek`, `observe` or both, and pass an instance to `Context(observers=...)`.

    It sees each instruction once, in the order of the text, with the nops and waits that were
    inserted. An exception from it ends the schedule.
    """

    def peek(self, effects: Effects) -> Sequence[Need]:
        """Say what must come before this instruction if it is issued now. Change nothing."""
        return ()

    def observe(self, effects: Effects, instruction: Instruction) -> None:
        """Take note that this instruction has been issued."""

    def peek_for(self, form: Form) -> Peek | None:
        """What to call for `peek` on instructions of this form, or None for nothing.

        Override this and `observe_for` to skip forms, or to work a form's rules out once.
        """
        return self.peek if self.overrides("peek") and "pseudo" not in form.traits else None

    def observe_for(self, form: Form) -> Observe | None:
        return self.observe if self.overrides("observe") and "pseudo" not in form.traits else None

    def overrides(self, method: str) -> bool:
        return getattr(getattr(self, method), "__func__", None) is not getattr(Observer, method)


class FlowObserver[State](Observer, abc.ABC):
    """An observer that is followed along every path, and so may see an instruction many times.

    A state is never changed once made, compares with `==`, and takes finitely many values.
    """

    @abc.abstractmethod
    def save(self) -> State:
        """All that it remembers."""

    @abc.abstractmethod
    def restore(self, state: State) -> None:
        """Forget everything else, and go on from this state."""

    @abc.abstractmethod
    def merge(self, one: State, other: State) -> State:
        """A state that needs all that either needs; equal to `one` if `other` adds nothing."""


class Clock:
    """Counts wait states for all observers, so that most instructions need not reach most."""

    __slots__ = ("now",)

    def __init__(self) -> None:
        self.now = 0


type Aged[Key] = dict[Key, tuple[int, Effects, Instruction]]
"""Events, each with how long ago it happened and what it was."""


def youngest[Key](one: Aged[Key], other: Aged[Key]) -> Aged[Key]:
    """The events of two paths. The more recent an event is, the more it needs."""
    merged = dict(one)
    for key, event in other.items():
        if key not in merged or event[0] < merged[key][0]:
            merged[key] = event
    return merged
