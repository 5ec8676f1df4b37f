"""What limits an instruction's movement, besides the registers that it touches."""

import enum
import functools
from collections.abc import Sequence

from asyncgen.errors import AsyncgenError
from asyncgen.ir import masks, pseudo
from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Expression
from asyncgen.ir.registers import Fixed, Modified
from asyncgen.ir.tokens import Token
from asyncgen.isa.form import Form
from asyncgen.isa.targets import Target
from observers.hazards.rule import Forms
from observers.waits.facts import FACTS


class Kind(enum.Enum):
    ARITHMETIC = enum.auto()
    """Only its registers hold it."""
    READ = enum.auto()
    """It passes other reads. It passes a write only if the tokens of both say that it may."""
    WRITE = enum.auto()
    FENCE = enum.auto()
    """No memory access crosses it."""
    BOUNDARY = enum.auto()
    """Nothing crosses it."""


GUARD = Form("@guard", frozenset())
"""Stands for a wait that was taken out. It leaves no text, but reads the registers of a load, so
that the observers have the load complete before the next write, fence or boundary."""

_SIDE_EFFECTS = Forms(
    "end | gds | export | indirect | unknown | s_setprio.* | s_sleep.* | s_sethalt | s_setkill"
    " | s_trap | s_wakeup | s_sendmsg.* | s_ttracedata.* | s_[gs]etreg.* | s_setvskip"
    " | s_mem(real)?time | s_get_shader_cycles_u64 | s_icache_inv | s_(inc|dec)perflevel"
    " | s_get_?pc_[bi]64 | s_wait_(alu|event) | s_clause | s_delay_alu | s_alloc_vgpr"
    " | s_monitor_sleep | s_barrier_(init|join|leave) | s_get_barrier_state | s_wakeup_barrier"
)
_CONTROL = Forms("branch | jump | call | nop")
_FENCES = Forms("barrier | wait | cache | atomic")
# On gfx942 and gfx950 the scope is sc0 and sc1, and `nt` is only a hint. Before, it was `slc`.
_COHERENT = ("glc", "scc", "sc0", "sc1")
_CHANGING_SOURCES = ("lds_direct", "src_pops_exiting_wave_id")

CHANGES_WHAT_FOLLOWS = Forms("s_getpc_b64 | s_set_gpr_idx_.* | v_mfma_ld_scale_b32")
"""The instructions after one of these may depend on their place in a way that no operand shows."""


def require_reorderable(target: Target) -> None:
    """Raises AsyncgenError for a target that has no cycle model."""
    if target.generation != 9:
        raise AsyncgenError(
            f"code for {target.name} cannot be reordered; only gfx908, gfx90a, gfx942 and gfx950 "
            "have a cycle model"
        )


def guard(registers: int) -> Effects:
    return Effects(GUARD, "", (), {}, registers, 0, wait_states=0)


def join_guards(code: Sequence[Effects]) -> list[Effects]:
    """The same code, with the first of each run of guards reading for all, so one wait serves."""
    joined = list(code)
    for index in reversed(range(len(code) - 1)):
        if joined[index].form is GUARD and joined[index + 1].form is GUARD:
            joined[index] = guard(joined[index].reads | joined[index + 1].reads)
    return joined


def has_side_effect(effects: Effects) -> bool:
    """Whether it reads or changes some state of the wave that no operand shows."""
    return bool(effects.writes & masks.MODE) or _always_has_side_effect(effects.form)


_always_has_side_effect = functools.cache(_SIDE_EFFECTS.__contains__)


def kind_of(effects: Effects) -> Kind:
    kind = _kind_of_form(effects.form)
    if effects.locks or has_side_effect(effects) or any(map(_is_unsteady, effects.operands)):
        return Kind.BOUNDARY
    if kind is Kind.ARITHMETIC and not effects.writes:
        return Kind.BOUNDARY  # It is there for some other effect, as v_clrexcp is.
    if kind in (Kind.READ, Kind.WRITE) and any(map(effects.modifiers.get, _COHERENT)):
        return Kind.FENCE
    return kind


@functools.lru_cache(maxsize=4096)
def bits(mask: int) -> tuple[int, ...]:
    """A number for each of these registers."""
    return tuple(bit for run in masks.runs(mask) for bit in run)


@functools.cache
def is_in_order(form: Form, counter: str) -> bool:
    """Whether it completes in order with others that do, so that a count can cover it."""
    return form in FACTS[counter].ordered


def buffers(effects: Effects) -> tuple[Token, ...]:
    """All that a read or write touches, or nothing if that may be any memory."""
    traits = effects.form.traits
    return () if "flat" in traits or "from_lds" in traits else effects.tokens


@functools.cache
def _kind_of_form(form: Form) -> Kind:
    traits = form.traits
    if form is GUARD:
        return Kind.READ
    if "pseudo" in traits:
        named = {pseudo.ADVANCE: Kind.WRITE, pseudo.WAIT_FOR: Kind.FENCE}
        return named.get(form.name, Kind.BOUNDARY)
    if form in _CONTROL:
        return Kind.BOUNDARY
    if form in _FENCES:
        return Kind.FENCE
    if "store" in traits or "to_lds" in traits:
        return Kind.WRITE
    # A permute reads no memory, but waits count it.
    return Kind.READ if form.counters else Kind.ARITHMETIC


def _is_unsteady(operand: object) -> bool:
    """Whether its value may depend on where or when the instruction is."""
    operand = operand.operand if type(operand) is Modified else operand
    if type(operand) is Fixed:
        return operand.file in _CHANGING_SOURCES
    return type(operand) is Expression or operand == "."
