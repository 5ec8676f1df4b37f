"""The observers that make each target's code safe."""

from asyncgen.isa.targets import Target
from observers.hazards import general, matrix
from observers.hazards.clauses import Clauses
from observers.hazards.observer import Hazards
from observers.hazards.rule import applying
from observers.hazards.vccz import Vccz
from observers.hazards.write_back import WriteBack
from observers.protocol import Clock, Observer
from observers.waits.observer import Waits
lazy from observers.gfx12 import gfx12_observers

RULES = [*general.RULES, *matrix.RULES]


def safety_observers(
    target: Target, clock: Clock, *, checking: bool = False, trusting: bool = False
) -> list[Observer]:
    """With `checking`, leave out the margins that only generation keeps. `trusting` is Waits'."""
    if target.generation == 12:
        return gfx12_observers(target, clock, checking, trusting)
    rules = applying(RULES, target, checking)
    waits = Waits(target, clock, exact=checking, trusting=trusting)
    observers: list[Observer] = [Hazards(rules, clock), waits, Vccz(), WriteBack()]
    return observers if "xnack-" in target.features else [*observers, Clauses(clock)]
