"""What one instruction takes of each unit, when every wave of a workgroup issues it."""

import enum
import functools
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from asyncgen.errors import AsyncgenError
from asyncgen.isa.form import Form
from asyncgen.isa.targets import GFX9
from observers import figures
from observers.figures import CYCLES_PER_STATE, Row, latency
from observers.hazards.rule import forms
from observers.memo import Memo

_LANES, _DWORD = 64, 4
_MOST_WAVES = 16


class Unit(enum.StrEnum):
    """Where an instruction runs."""

    MATRIX = "matrix"
    VALU = "VALU"
    LDS = "LDS"
    MEMORY = "memory"
    SCALAR = "scalar"
    CONTROL = "control"


class Demand(NamedTuple):
    """The cycles for which an instruction keeps each thing from others."""

    unit: Unit
    wave: int = CYCLES_PER_STATE
    matrix: int = 0
    valu: int = 0
    lds: int = 0
    memory: int = 0
    latency: int = 0
    """From the end of a transfer until its counter falls."""


@functools.cache
def demands(target: str, waves: int) -> Memo[Form, Demand]:
    """The demand of each form. Raises AsyncgenError for what the model does not cover."""
    if target not in GFX9.split():
        covered = ", ".join(GFX9.split())
        raise AsyncgenError(f"there is no cycle model for {target}, only for {covered}")
    if not isinstance(waves, int) or not 1 <= waves <= _MOST_WAVES:
        raise AsyncgenError(f"a workgroup has 1 to {_MOST_WAVES} waves, not {waves!r}")
    return Memo(functools.partial(_demand, target, waves))


def _demand(target: str, waves: int, form: Form) -> Demand:
    traits = form.traits
    sharing_simd = math.ceil(waves / figures.SIMDS)
    if form.passes:
        cycles = form.passes * CYCLES_PER_STATE
        shut_out = min(cycles, _look_up(figures.VALU_SHUT_OUT, target, form))
        return Demand(Unit.MATRIX, matrix=cycles * sharing_simd, valu=shut_out * sharing_simd)
    if "valu" in traits:
        return Demand(Unit.VALU, valu=_look_up(figures.VALU_CYCLES, target, form) * sharing_simd)
    if "ds" in traits:
        return _lds_demand(target, waves, form)
    if "vmem" in traits:
        moved = _lane_bytes(form) * _LANES * waves
        lds = moved // figures.LDS_BYTES if "to_lds" in traits else 0
        memory = moved // figures.MEMORY_BYTES
        return Demand(Unit.MEMORY, lds=lds, memory=memory, latency=latency(form))
    if form in forms("branch | jump | call | end | barrier | wait | nop"):
        return Demand(Unit.CONTROL)
    return Demand(Unit.SCALAR, latency=latency(form) if form.counters else 0)


def _lds_demand(target: str, waves: int, form: Form) -> Demand:
    size = _lane_bytes(form)
    if "data" in form.roles:
        rate, size = figures.LDS_BYTES, size + _DWORD
        wave = size * _LANES * figures.LDS_PORTS // rate
    else:
        rate = _look_up(figures.LDS_READ_BYTES, target, form)
        wave = figures.WIDE_LDS_READ if size >= 16 else CYCLES_PER_STATE
    sharing_port = math.ceil(waves / figures.LDS_PORTS)
    cycles = size * _LANES * figures.LDS_PORTS // rate * sharing_port
    return Demand(Unit.LDS, wave, lds=cycles, latency=latency(form))


def _lane_bytes(form: Form) -> int:
    """What an access moves for each lane. Less than a dword takes as long as a dword."""
    name = form.name
    if dwords := re.search(r"(?:dword|_)x(\d)", name):
        return int(dwords[1]) * _DWORD
    if channels := re.search(r"format_(x\w*)", name):
        return len(channels[1]) * _DWORD
    bits = re.search(r"_[biuf](\d+)", name)
    size = max(_DWORD, int(bits[1]) // 8) if bits else _DWORD
    return size * 2 if re.match(r"ds_(read|write|wrxchg)2", name) else size


def _look_up(rows: Sequence[Row], target: str, form: Form) -> int:
    return next(r.value for r in rows if target in r.targets.split() and form in forms(r.forms))
