"""What an order costs: the observers pad it, and the cycle model runs the result."""

from collections.abc import Sequence
from typing import NamedTuple

from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction
from asyncgen.isa.targets import Target
from observers.blocks import Block
from observers.cycles import DEFAULT_WAVES, CycleModel, steady_state, straight_line
from observers.flow import follow
from observers.padding import Padder, summarize
from observers.panel import Panel, States
from observers.protocol import Clock, Need
from observers.safety import safety_observers
from schedulers.reordering.kinds import join_guards

_EXPOSURE = 0.25

Line = tuple[Effects, Instruction]


class Score(NamedTuple):
    """Lower is better."""

    cost: float
    """The cycles, and a share of those spent on issuing while the matrix unit is idle.

    Work that hides in a stall stays hidden only if the model's latency is right.
    """
    cycles: float
    padding: int
    """The nops' wait states, and the waits."""


class Judge:
    """Judges the orders of one stretch of code."""

    def __init__(
        self,
        target: Target,
        panel: Panel,
        entry: States,
        loop: bool = False,
        rest: Sequence[Line] = (),
        waves: int = DEFAULT_WAVES,
    ) -> None:
        """`entry` is what the observers know where the code starts.

        In a loop, `rest` is what runs between its end and its next start.
        """
        self.target, self.panel, self.entry = target, panel, entry
        self.loop, self.rest, self.waves = loop, rest, waves
        self._scores: dict[tuple[Effects, ...], Score] = {}

    @classmethod
    def after(cls, target: Target, states: States, loop: bool) -> Judge:
        """For what a context issues next. `states` are those of its observers."""
        clock = Clock()
        panel = Panel(safety_observers(target, clock), clock, Padder(target))
        return cls(target, panel, states[: len(panel.idle)], loop)

    def score(self, lines: Sequence[Line]) -> Score:
        code = tuple([effects for effects, _ in lines])
        if code not in self._scores:
            self._scores[code] = self._score([*lines, *self.rest])
        return self._scores[code]

    def _score(self, lines: Sequence[Line]) -> Score:
        code = join_guards([effects for effects, _ in lines])
        blocks = [Block(0, len(code), (0, 1) if self.loop else (1,))]
        lacks = follow(self.panel, code, [line[1] for line in lines], self.entry, blocks=blocks)
        padded = []
        for index, effects in enumerate(code):
            if index in lacks:
                padded += [pad[0] for pad in lacks[index].pads]
            padded.append(effects)
        estimate = (steady_state if self.loop else straight_line)(self.target, padded, self.waves)
        issuing = sum([e.idle - e.exposed if e.stall else e.idle for e in estimate.events])
        padding = sum([e.wait_states for e in padded if e.waits or "nop" in e.form.traits])
        return Score(estimate.cycles + _EXPOSURE * issuing, estimate.cycles, padding)

    def rehearsal(self, last_trip: Sequence[Line]) -> Rehearsal:
        """A wave at the start of the code. In a loop, it has been round once in this order."""
        self.panel.restore(self.entry)
        rehearsal = Rehearsal(self.panel, CycleModel(self.target, self.waves))
        trip = [*last_trip, *self.rest] if self.loop else []
        for number, line in enumerate(trip, 1):
            rehearsal.issue(*line, taken=number == len(trip) and "branch" in line[0].form.traits)
        return rehearsal


class Rehearsal:
    """Issues instructions one by one, with their padding, to observers and a model of its own."""

    def __init__(self, panel: Panel, model: CycleModel) -> None:
        self._panel = panel
        self.model = model

    def ready_if_padded(self, effects: Effects, guards: Sequence[Effects]) -> int | None:
        """When it could issue, after these guards and its padding. None if it needs none."""
        needs: Sequence[Need] = self._panel.needs(effects)
        for guard in guards:
            needs = [*needs, *self._panel.needs(guard)]
        if not needs:
            return None
        nops, waits = summarize(self._panel.padder.meet(needs))
        return self.model.ready(effects, waits, nops)

    def issue(self, effects: Effects, instruction: Instruction, *, taken: bool = False) -> None:
        if needs := self._panel.needs(effects):
            for pad, _, _ in self._panel.pad(needs):
                self.model.issue(pad)
        self._panel.observe(effects, instruction)
        self.model.issue(effects, taken=taken)
