"""Costs, by which Priority and Cooperative compare waiting instructions.

A cost is any function from a Forecast to a number that is not negative.
"""

import math
import numbers
from collections.abc import Callable, Mapping

from asyncgen.errors import AsyncgenError, suggestion
from asyncgen.isa.form import TRAITS, Form
from observers.forecast import Forecast
from observers.memo import Memo
from schedulers.naming import look_up

type Cost = Callable[[Forecast], float]


class LinearWeighted:
    """A weighted sum of a Forecast's figures.

    `classes` prices instructions by trait, such as "valu" or "ds". The defaults start memory
    accesses and MFMAs early, and fill their stalls with arithmetic.
    """

    def __init__(
        self,
        *,
        nops: float = 4,
        waits: float = 4,
        stall_cycles: float = 1,
        queue_depth: float = 0.25,
        registers: float = 0.25,
        classes: Mapping[str, float] | None = None,
    ) -> None:
        self.nops = nops
        self.waits = waits
        self.stall_cycles = stall_cycles
        self.queue_depth = queue_depth
        self.registers = registers
        self.classes = dict({"valu": 2, "salu": 2, "mfma": 0} if classes is None else classes)
        for trait in self.classes:
            if trait not in TRAITS:
                raise AsyncgenError(f"{trait!r} is no class{suggestion(trait, TRAITS)}")
        for weight in (nops, waits, stall_cycles, queue_depth, registers, *self.classes.values()):
            if not (isinstance(weight, numbers.Real) and 0 <= weight < math.inf):
                raise AsyncgenError(
                    f"a weight must be finite and not negative, but one is {weight}"
                )
        self.class_weights = Memo(self._class_weight)

    def _class_weight(self, form: Form) -> float:
        """The last class listed that fits, so that "mfma" can follow and override "valu"."""
        return next((w for t, w in reversed(self.classes.items()) if t in form.traits), 0)

    def __call__(self, forecast: Forecast) -> float:
        return (
            self.class_weights[forecast.effects.form]
            + self.registers * forecast.registers
            + (self.nops * forecast.nops + self.waits * len(forecast.waits))
            + self.queue_depth * forecast.queue_depth
            + self.stall_cycles * forecast.stall_cycles
        )


def _only(nops: float = 0, waits: float = 0) -> LinearWeighted:
    return LinearWeighted(
        nops=nops, waits=waits, stall_cycles=0, queue_depth=0, registers=0, classes={}
    )


uniform = _only()
"""Everything costs the same."""
min_nops = _only(nops=1)
"""The wait states that `s_nop` would have to supply."""
waitcnt_nops = _only(nops=1, waits=32)
"""As `min_nops`, with each counter waited on dearer than the longest hazard."""

COSTS: dict[str, Cost] = {
    "uniform": uniform,
    "min-nops": min_nops,
    "waitcnt-nops": waitcnt_nops,
    "linear-weighted": LinearWeighted(),
}


def cost_named(name: str) -> Cost:
    """The cost called "min-nops", "MinNops" or the like. Raises AsyncgenError."""
    return look_up("cost", name, COSTS)
