"""Barriers between a workgroup's waves, and fences that order memory."""

from typing import Literal, NamedTuple, get_args

from asyncgen import op
from asyncgen.errors import AsyncgenError
from asyncgen.ir.instruction import Instruction
from asyncgen.ir.pseudo import pseudo
from asyncgen.kernel.checks import require_gfx9
from asyncgen.runtime.context import Context

Scope = Literal["wavefront", "workgroup", "agent", "system"]
Order = Literal["acquire", "release", "acq_rel"]


class _Caches(NamedTuple):
    write_back: tuple[Instruction, ...]
    invalidate: tuple[Instruction, ...]


# From LLVM 22's SIMemoryLegalizer.cpp, for workgroups that are not split between compute units.
_L1 = _Caches((), (op.buffer_wbinvl1_vol(),))
_CDNA3 = {
    "agent": _Caches((op.buffer_wbl2(sc1=True),), (op.buffer_inv(sc1=True),)),
    "system": _Caches((op.buffer_wbl2(sc0=True, sc1=True),), (op.buffer_inv(sc0=True, sc1=True),)),
}
_CACHES = {
    "gfx908": {"agent": _L1, "system": _L1},
    "gfx90a": {
        "agent": _L1,
        "system": _Caches((op.buffer_wbl2(),), (op.buffer_invl2(), *_L1.invalidate)),
    },
    "gfx942": _CDNA3,
    "gfx950": _CDNA3,
}


def barrier(ctx: Context, comment: str = "") -> Instruction:
    """Wait for the workgroup's other waves. It orders LDS; for global memory, add fences."""
    require_gfx9(ctx, "barrier")
    return pseudo("s_barrier", comment=comment)  # Placed at the caller's line, for race reports.


def fence(ctx: Context, scope: Scope, order: Order = "acq_rel") -> tuple[Instruction, ...]:
    """Order this wave's vector memory and LDS accesses, as the waves within `scope` see them.

    A release goes before the store or barrier that tells another wave to go on, and an acquire
    after the load or barrier that tells this one.
    """
    require_gfx9(ctx, "fence")
    for what, given, known in (("scope", scope, Scope), ("order", order, Order)):
        if given not in get_args(known):
            raise AsyncgenError(
                f"a fence's {what} is one of {', '.join(get_args(known))}, not {given!r}"
            )
    if scope == "wavefront":
        return ()
    why = f"{scope} {order} fence"
    if scope == "workgroup":  # Its waves share one vector cache, which keeps their order.
        return (op.s_waitcnt(lgkmcnt=0, comment=why),)
    caches = _CACHES[ctx.target.name][scope]
    return (
        *(caches.write_back if order != "acquire" else ()),
        op.s_waitcnt(vmcnt=0, lgkmcnt=0, comment=why),
        *(caches.invalidate if order != "release" else ()),
    )
