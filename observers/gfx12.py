"""The observers that make gfx12 code safe."""

from asyncgen.isa.targets import Target
from observers.hazards import gfx12
from observers.hazards.clauses import ScalarClauses
from observers.hazards.escorts import ESCORTS, Escorts
from observers.hazards.hard_clauses import HardClauses
from observers.hazards.refusals import PcOffsets, Refusals
from observers.hazards.rule import applying
from observers.hazards.sgpr_reads import SgprReads
from observers.hazards.spacing import Spacing
from observers.protocol import Clock, Observer
from observers.waits.replay import ReplayWaits
from observers.waits.split import SplitWaits


def gfx12_observers(target: Target, clock: Clock, checking: bool, trusting: bool) -> list[Observer]:
    observers: list[Observer] = [Refusals(target)]
    for measure, rows in gfx12.RULES.items():
        if rules := applying(rows, target, checking):
            observers.append(Spacing(rules, measure, exact=checking))
    observers.append(Escorts(applying(ESCORTS, target, checking), exact=checking))
    if target.name == "gfx1250":
        observers.append(ReplayWaits(target, clock, exact=checking, trusting=trusting))
        if "xnack-" not in target.features:
            observers.append(ScalarClauses(clock))
    else:
        observers += [SplitWaits(target, clock, exact=checking, trusting=trusting), SgprReads()]
    return observers if checking else [*observers, PcOffsets(), HardClauses()]
