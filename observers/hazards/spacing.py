"""Hazards whose distance is counted in some instructions only, so that `s_nop` does not help."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction
from asyncgen.isa.form import Form
from observers.hazards.observer import Hazards
from observers.hazards.rule import Forms, Rule
from observers.protocol import Clock, Need, Observe, Peek


class Measure(NamedTuple):
    """What the `states` of some rules count."""

    counted: str
    """Forms, as `Forms` reads them."""
    remedy: Callable[[Effects, int], tuple[Instruction, int]]
    """What to put before an instruction that comes so many steps too soon, and how often."""
    steps: Callable[[Effects], int] | None = None
    """How far one of `counted` goes, if not always one step."""
    doubtful: str = ""
    """Forms that LLVM counts too, though they run elsewhere. Generation does not rely on them."""


class Spacing(Hazards):
    """Applies rules by a clock of its own."""

    _jump_states = 0

    def __init__(self, rules: Sequence[Rule], measure: Measure, exact: bool) -> None:
        super().__init__(rules, Clock())
        self._measure = measure
        counted = [measure.counted, measure.doubtful if exact else ""]
        self._counted = Forms(" | ".join(filter(None, counted)))

    def peek_for(self, form: Form) -> Peek | None:
        short_by, remedy = super().peek_for(form), self._measure.remedy
        if short_by is None:
            return None

        def peek(effects: Effects) -> Sequence[Need]:
            needs = short_by(effects)
            for need in needs:
                need.what, need.count = remedy(effects, need.count)
            return needs

        return peek

    def observe_for(self, form: Form) -> Observe | None:
        note, clock, steps = super().observe_for(form), self._clock, self._measure.steps
        if form not in self._counted:
            return note

        def observe(effects: Effects, instruction: Instruction) -> None:
            clock.now += steps(effects) if steps else 1
            if note:
                note(effects, instruction)

        return observe
