"""Which LDS buffers an instruction touches, and which accesses in flight that conflicts with."""

from collections.abc import Iterable

from asyncgen.ir.effects import Effects
from asyncgen.isa.form import Form
from observers.waits.counter import Buffer

BARRIER_WAIT = "s_barrier_wait"
"""The second half of a split barrier. Accesses must have completed by the first, its signal."""


def touches_lds(form: Form) -> bool:
    traits = form.traits
    if "to_lds" in traits or "from_lds" in traits:
        return True
    reaches_lds = "flat" in traits or ("ds" in traits and "gds" not in traits)
    return reaches_lds and ("load" in traits or "store" in traits)


def writes_to_lds(form: Form) -> bool:
    return "to_lds" in form.traits or ("store" in form.traits and "from_lds" not in form.traits)


def buffers_of(effects: Effects) -> list[Buffer]:
    """The buffers that an LDS access touches."""
    written = writes_to_lds(effects.form)
    return [(token, written) for token in effects.tokens or (None,)]


def conflicts(pending: Buffer, later: Iterable[Buffer]) -> bool:
    """Whether any later access may touch the same bytes, with one of the two writing."""
    token, written = pending
    return any(
        (written or also_written) and (token is None or other is None or other == token)
        for other, also_written in later
    )


class ForeseenBarrier(Effects):
    """A barrier for which the LDS accesses between it and the next barrier are known."""

    __slots__ = ("upcoming",)

    def __init__(self, barrier: Effects, upcoming: frozenset[Buffer]) -> None:
        for name in Effects.__slots__:
            setattr(self, name, getattr(barrier, name))
        self.upcoming = upcoming
