"""The vocabulary in which hazard rules are written."""

import functools
import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, Protocol

from asyncgen.ir import masks
from asyncgen.ir.effects import Effects
from asyncgen.isa.form import TRAITS, Form
from asyncgen.isa.targets import Target
from observers.memo import Memo
from observers.protocol import Reason, Severity

Registers = Callable[[Effects], int]
_DESTINATIONS = frozenset({"dst", "sdst"})


class Forms:
    """A set of forms, written like "valu -mfma | ds".

    A form is in it if it fits every word of one alternative. A word is a trait, the role of a
    destination or a pattern for the mnemonic, and a minus sign turns it round.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self._alternatives = [_Alternative(words.split()) for words in text.split(" | ")]
        self._holds = Memo(self._fits)

    def __contains__(self, form: Form) -> bool:
        return self._holds[form]

    def _fits(self, form: Form) -> bool:
        for alternative in self._alternatives:  # noqa: SIM110 - `any` would slow every start
            if alternative.fits(form):
                return True
        return False


class _Alternative:
    def __init__(self, words: list[str]) -> None:
        self._traits = TRAITS.intersection(words)
        self._excluded = TRAITS.intersection(word[1:] for word in words if word[0] == "-")
        self._others = [
            (word.lstrip("-"), not word.startswith("-"))
            for word in words
            if word.lstrip("-") not in TRAITS
        ]
        for word, _ in self._others:
            if word not in _DESTINATIONS and "_" not in word:
                raise ValueError(f"{word!r} is neither a trait nor a mnemonic")

    def fits(self, form: Form) -> bool:
        if not (self._traits <= form.traits and self._excluded.isdisjoint(form.traits)):
            return False
        return not self._others or all(_has(form, word) == wanted for word, wanted in self._others)


forms = functools.cache(Forms)


def _has(form: Form, word: str) -> bool:
    if word in _DESTINATIONS:
        return word in form.roles
    # Comparing the pattern's plain start first spares compiling most of them.
    if "unknown" in form.traits or ("|" not in word and not form.name.startswith(_start(word))):
        return False
    return re.fullmatch(word, form.name) is not None


@functools.cache
def _start(pattern: str) -> str:
    return re.split(r"\w?[?*]|\W", pattern, maxsplit=1)[0]


class Cause(NamedTuple):
    """A kind of instruction that leaves some registers unsafe for a while."""

    forms: Forms
    registers: Registers
    replaces: bool = False
    """A later one takes over the registers that it shares with an earlier one."""
    llvm_limit: int = 0
    """How far back LLVM looks for it, if that search mixes paths up; see `joins`."""


class Rule(NamedTuple):
    """After `first`, `second` must wait `states` before it uses the same registers."""

    name: str
    targets: str
    first: Cause
    second: str
    """Forms, as `Forms` reads them."""
    uses: Registers
    """The registers of `second` that matter."""
    states: int | Mapping[int, int]
    """A number, or one for each number of passes that `first` may take."""
    source: str
    severity: Severity = Severity.ERROR
    only: str = ""
    """Narrows the forms of `first`."""
    when: Callable[[Effects, Effects], bool] | None = None
    across: Cause | None = None
    """It holds only if one of these comes just before `second`."""
    implied: int = 0
    """Registers among `uses` that `second` may neither read nor write."""
    longest_passes: bool = False
    """Generation counts the passes of the longest MFMA issued since `first`."""

    def states_after(self, passes: int) -> int:
        return self.states if isinstance(self.states, int) else self.states.get(passes, 0)

    def reason(self, severity: Severity) -> Reason:
        return Reason(self.name, self.source, severity)

    @property
    def reach(self) -> int:
        """How far back this rule can look."""
        return self.states if isinstance(self.states, int) else max(self.states.values())


class _Row(Protocol):
    @property
    def targets(self) -> str: ...

    @property
    def severity(self) -> Severity: ...


def applying[Row: _Row](rows: Iterable[Row], target: Target, checking: bool) -> list[Row]:
    """The rows of a table that hold for this target. Checking leaves out the margins."""
    return [
        row
        for row in rows
        if target.name in row.targets.split() and not (checking and row.severity is Severity.MARGIN)
    ]


def reads(within: int = masks.REGISTERS) -> Registers:
    return lambda effects: effects.reads & within


class writes:
    """As `reads`. It is a class so that the observer can use `within` without a call."""

    def __init__(self, within: int = masks.REGISTERS) -> None:
        self.within = within

    def __call__(self, effects: Effects) -> int:
        return effects.writes & self.within


def role(*roles: str) -> Registers:
    return lambda effects: effects.mask(*roles)


def touched(effects: Effects) -> int:
    return effects.touched


def inputs(effects: Effects) -> int:
    """What it computes from, as opposed to a destination that it keeps part of."""
    return effects.reads & ~effects.kept


def everything(effects: Effects) -> int:
    """For a hazard that no register carries."""
    return masks.REGISTERS
