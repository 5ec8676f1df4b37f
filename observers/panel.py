"""Several observers, asked and told as one."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

from asyncgen.errors import AsyncgenError
from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction
from asyncgen.isa.form import Form
from observers.memo import Memo
from observers.padding import Pad, Padder
from observers.protocol import Clock, FlowObserver, Need, Observer

States = list[Any]


class Route:
    """The methods of the observers that one form concerns."""

    __slots__ = ("observes", "peeks")

    def __init__(self, observers: Sequence[Observer], form: Form) -> None:
        self.peeks = tuple(filter(None, [observer.peek_for(form) for observer in observers]))
        self.observes = tuple(filter(None, [observer.observe_for(form) for observer in observers]))

    def needs(self, effects: Effects) -> Sequence[Need]:
        needs: Sequence[Need] = ()
        for peek in self.peeks:
            if found := peek(effects):
                needs = [*needs, *found] if needs else found
        return needs


class Panel:
    def __init__(self, observers: Iterable[Observer], clock: Clock, padder: Padder) -> None:
        self.observers = tuple(observers)
        self.clock = clock
        self.padder = padder
        self.routes = Memo(functools.partial(Route, self.observers))
        self.flow_observers = [o for o in self.observers if isinstance(o, FlowObserver)]
        self.idle = self.save()
        """The state where a program starts."""

    def needs(self, effects: Effects) -> Sequence[Need]:
        """What must come before this instruction if it is issued now."""
        return self.routes[effects.form].needs(effects)

    def observe(self, effects: Effects, instruction: Instruction) -> None:
        self.clock.now += effects.wait_states
        for observe in self.routes[effects.form].observes:
            observe(effects, instruction)

    def pad(self, needs: Sequence[Need]) -> list[Pad]:
        """Issue what meets these needs, and return it."""
        pads = []
        for pad in self.padder.meet(needs):
            effects, instruction, met = pad
            # Padding other than nops and waits may need padding of its own.
            if type(met[0].what) is not str and (own := self.needs(effects)):
                pads += self.pad(own)
            self.observe(effects, instruction)
            pads.append(pad)
        return pads

    def followed(self) -> Panel:
        """Just the observers that can follow branches."""
        return Panel(self.flow_observers, self.clock, self.padder)

    def save(self) -> States:
        return [observer.save() for observer in self.flow_observers]

    def restore(self, states: States) -> None:
        for observer, state in zip(self.flow_observers, states, strict=True):
            observer.restore(state)

    def merge(self, one: States, other: States) -> States:
        return [o.merge(a, b) for o, a, b in zip(self.flow_observers, one, other, strict=True)]


def as_observer(given: object) -> Observer:
    """Accept any object that has `peek` or `observe`."""
    if isinstance(given, Observer):
        return given
    methods = {name: getattr(given, name) for name in ("peek", "observe") if hasattr(given, name)}
    if isinstance(given, type) or not methods:
        raise AsyncgenError(f"an observer is an object with peek or observe, not {given!r}")
    observer = Observer()
    vars(observer).update(methods)
    return observer
