"""Applies the hazard rules.

Each kind of cause has a window of its recent instructions. Most instructions find every window
that concerns them closed, or holding other registers, and never reach a rule. A window is not even
looked at until a form that can open it has been seen.
"""

import functools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import or_

from asyncgen.ir import masks
from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction
from asyncgen.isa.form import Form
from observers.blocks import Block
from observers.hazards.joins import JOIN, JoinSearch
from observers.hazards.rule import Cause, Forms, Registers, Rule, forms
from observers.memo import Memo
from observers.protocol import (
    JUMP,
    NOPS,
    Aged,
    Clock,
    FlowObserver,
    Need,
    Observe,
    Peek,
    Severity,
    youngest,
)

_LEAVING = Forms("jump | call | indirect -s_movrel.*")

_Event = tuple[int, int, Effects, Instruction]
"""When it ended, the registers that it left unsafe, and what it was."""
_Candidate = tuple[int, Callable[[Effects, Effects], bool] | None, Registers, Rule]
State = Aged[tuple[int, int, Effects]]


class _Window:
    __slots__ = (
        "cause",
        "closes",
        "events",
        "implied",
        "reach",
        "registers",
        "replaces",
        "rules",
        "stretches",
    )

    def __init__(self, cause: Cause) -> None:
        self.cause = cause
        self.replaces = cause.replaces
        self.rules: list[Rule] = []
        self.reach = 0
        self.stretches = False
        self.implied = 0
        self.events = deque[_Event]()
        self.registers = 0
        """At least those of all events that still matter."""
        self.closes = 0

    def reach_for(self, second: Form) -> int:
        """How far back this form has to look."""
        return max((rule.reach for rule in self.rules if second in forms(rule.second)), default=0)

    def fill(self, events: list[_Event]) -> None:
        # One event a wait state can follow these before they have all expired.
        self.events = deque(sorted(events, key=lambda event: event[0]), len(events) + self.reach)
        self.closes = self.events[-1][0] + self.reach if events else -1
        self.registers = 0
        for event in events:
            self.registers |= event[1]


class Hazards(FlowObserver[State]):
    """Asks for wait states by a table of rules."""

    _jump_states = 1
    """The wait states that a jump itself gives."""

    def __init__(self, rules: Iterable[Rule], clock: Clock) -> None:
        self._clock = clock
        self._windows: dict[Cause, _Window] = {}
        self._rules = list(rules)
        for rule in self._rules:
            window = self._windows.setdefault(rule.first, _Window(rule.first))
            window.rules.append(rule)
            window.reach = max(window.reach, rule.reach)
            window.stretches |= rule.longest_passes
            window.implied |= rule.implied
            if rule.across:
                between = self._windows.setdefault(rule.across, _Window(rule.across))
                between.reach = max(between.reach, 1)
        for window in self._windows.values():
            window.fill([])
        self._joined = 0
        """Events up to this time may come from different paths."""
        self._awake: list[_Window] = []
        self._checked: dict[Form, list[tuple[_Window, int]]] = {}
        """For each form seen, the windows to look in, and how far back."""
        self._form_rules = Memo(self._rules_between)

    def peek_for(self, form: Form) -> Peek | None:
        if form in _LEAVING:
            return self._before_leaving
        if not any(form in forms(rule.second) for rule in self._rules):
            return None
        if form not in self._checked:
            self._checked[form] = [(w, reach) for w in self._awake if (reach := w.reach_for(form))]
        checked, clock = self._checked[form], self._clock

        def peek(effects: Effects) -> Sequence[Need]:
            needs: Sequence[Need] = ()
            now = clock.now
            for window, reach in checked:
                if window.closes > now and (window.registers & effects.touched or window.implied):
                    needs = self._search(window, reach, effects, needs)
            return needs

        return peek

    def observe_for(self, form: Form) -> Observe | None:
        opened = [
            (window, getattr(window.cause.registers, "within", 0), window.cause.registers)
            for window in self._windows.values()
            if form in window.cause.forms
        ]
        for window, _, _ in opened:
            if window not in self._awake:
                self._awake.append(window)
                for second, checked in self._checked.items():
                    if reach := window.reach_for(second):
                        checked.append((window, reach))
        clock = self._clock

        def observe(effects: Effects, instruction: Instruction) -> None:
            now = clock.now
            for window, written, registers_of in opened:
                registers = effects.writes & written if written else registers_of(effects)
                if not (registers or window.stretches):
                    continue
                if window.closes < now:
                    window.registers = registers
                else:
                    window.registers |= registers
                window.events.append((now, registers, effects, instruction))
                window.closes = now + window.reach

        return observe if opened else None

    def save(self) -> State:
        now = self._clock.now
        state: State = {}
        for number, window in enumerate(self._windows.values()):
            if window.closes <= now:
                continue
            unclaimed = masks.REGISTERS
            for time, registers, effects, instruction in reversed(window.events):
                if now - time >= window.reach:
                    break
                if registers & unclaimed or window.stretches:
                    key = (number, registers & unclaimed, effects)
                    state.setdefault(key, (now - time, effects, instruction))
                if window.replaces and time > self._joined:
                    unclaimed &= ~registers
        return state

    def restore(self, state: State) -> None:
        now = self._joined = self._clock.now
        events: dict[int, list[_Event]] = {}
        for (number, registers, _), (age, effects, instruction) in state.items():
            events.setdefault(number, []).append((now - age, registers, effects, instruction))
        for number, window in enumerate(self._windows.values()):
            if number in events or window.events:
                window.fill(events.get(number, []))

    def merge(self, one: State, other: State) -> State:
        return youngest(one, other)

    def margins(
        self,
        code: Sequence[Effects],
        blocks: Sequence[Block],
        entries: Sequence[State],
        start: State,
        padding: list[int],
    ) -> Iterator[tuple[int, Need]]:
        searches = []
        for number, window in enumerate(self._windows.values()):
            if window.cause.llvm_limit and window in self._awake:
                earlier = [event[:2] for key, event in start.items() if key[0] == number]
                search = JoinSearch(window.cause, window.rules, code, blocks, padding, earlier)
                searches.append((number, search))
        # Padding changes what other searches see, so go on until none finds any more.
        settled = not searches
        while not settled:
            settled = True
            for block, entry in enumerate(entries):
                for number, search in searches:
                    unsafe = functools.reduce(or_, (k[1] for k in entry if k[0] == number), 0)
                    for index, states, first in search.shortfalls(block, unsafe) if unsafe else ():
                        padding[index] += states
                        settled = False
                        yield index, Need(NOPS, states, JOIN, 0, first)

    def _search(
        self, window: _Window, reach: int, second: Effects, needs: Sequence[Need]
    ) -> Sequence[Need]:
        """Add what `second` needs on account of this window to `needs`."""
        now = self._clock.now
        expired = now - reach
        used = second.touched | window.implied if window.implied else second.touched
        unclaimed = window.registers & used
        for event in reversed(window.events):
            if event[0] <= expired:
                break
            shared = event[1] & unclaimed
            if not shared:
                continue
            first = event[2]
            age = now - event[0]
            for states, when, uses, rule in self._form_rules[window, first.form, second.form]:
                if states > age and (not when or when(first, second)) and uses(second) & shared:
                    needs = [*needs, *self._apply(window, rule, event, shared, second)]
            if window.replaces and event[0] > self._joined:
                if shared == unclaimed:
                    break
                unclaimed ^= shared
        return needs

    def _apply(
        self, window: _Window, rule: Rule, event: _Event, shared: int, second: Effects
    ) -> list[Need]:
        time, registers, first, instruction = event
        severity = rule.severity
        if rule.across and not self._saw(rule.across, within=1):
            if time > self._joined or not self._saw(rule.across, within=rule.reach):
                return []
            severity = Severity.MARGIN  # LLVM combines what it meets on different paths.
        shared &= 0 if registers == masks.REGISTERS else rule.uses(second)
        age = self._clock.now - time
        asked = [(rule.states_after(first.form.passes), severity)]
        if rule.longest_passes:
            asked.append((rule.states_after(self._longest_since(window, time)), Severity.MARGIN))
        return [
            Need(NOPS, states - age, rule.reason(severity), shared, first, instruction)
            for states, severity in asked
            if states > age
        ]

    def _saw(self, cause: Cause, *, within: int) -> bool:
        """Whether fewer than so many wait states have passed since one of these."""
        events = self._windows[cause].events
        return bool(events) and self._clock.now - events[-1][0] < within

    def _longest_since(self, window: _Window, time: int) -> int:
        if self._joined > self._clock.now - window.reach:
            time = self._clock.now - window.reach  # Across a join, LLVM looks down every path.
        return max(event[2].form.passes for event in window.events if event[0] >= time)

    def _before_leaving(self, effects: Effects) -> Sequence[Need]:
        after = self._clock.now + self._jump_states
        return [
            Need(NOPS, window.closes - after, JUMP, 0, *window.events[-1][2:])
            for window in self._awake
            if window.closes > after
        ]

    def _rules_between(self, key: tuple[_Window, Form, Form]) -> list[_Candidate]:
        """The rules that may hold between two forms, and the most that each could ask."""
        window, first, second = key
        return [
            (states, rule.when, rule.uses, rule)
            for rule in window.rules
            if second in forms(rule.second) and first in forms(rule.only)
            if (states := rule.reach if rule.longest_passes else rule.states_after(first.passes))
        ]
