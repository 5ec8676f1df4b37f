"""Follows what EXEC holds, well enough to tell restoring it from changing it."""

from typing import NamedTuple

from asyncgen.ir import masks
from asyncgen.ir.effects import Effects

_EVERY_LANE = sentinel("_EVERY_LANE")
_HALVES = (masks.SPECIAL["exec_lo"], masks.SPECIAL["exec_hi"])

Value = tuple[object, ...]
"""For each half of EXEC, an object that stands for one mask of lanes."""


class _Saved(NamedTuple):
    value: object
    exact: bool
    """Otherwise it holds lanes that were taken from that value, for `s_or` to put back."""


class Lanes:
    """Give it each branch and label, and all that touches EXEC or `saved_in`, in text order."""

    def __init__(self, wave_size: int) -> None:
        self._halves = _HALVES[: wave_size // 32]
        self.every: Value = (_EVERY_LANE,) * len(self._halves)
        self.now: Value = self.every
        self.indexing = False
        """s_set_gpr_idx_on has changed what VGPR numbers mean, which is as much everyone's."""
        self._saved: dict[int, _Saved] = {}
        """By the mask of one SGPR."""
        self.saved_in = 0
        self._at_branches: dict[str, list[Value]] = {}
        self._reachable = True

    def note(self, effects: Effects) -> None:
        traits, name = effects.form.traits, effects.form.name
        if name.startswith("s_set_gpr_idx_o"):
            self.indexing = name.endswith("_on")
        if "conditional" not in traits and not traits.isdisjoint(("branch", "jump", "end")):
            self._reachable = False
        if "salu" in traits and effects.touched & (masks.EXEC | self.saved_in):
            self._follow(effects)
            return
        if effects.writes & masks.EXEC:
            self.now = tuple(object() for _ in self._halves)
        for register in _each(effects.writes & self.saved_in):
            self._save(register, None)

    def branch(self, label: str) -> None:
        """A branch to a label that is still to come."""
        self._at_branches.setdefault(label, []).append(self.now)

    def label(self, name: str) -> None:
        values = self._at_branches.pop(name, []) + [self.now] * self._reachable
        if values:
            self.now = tuple(
                v[0] if len(set(v)) == 1 else object() for v in zip(*values, strict=True)
            )
        self._reachable = True

    def _follow(self, effects: Effects) -> None:
        name, before = effects.form.name, dict(zip(self._halves, self.now, strict=True))
        after = dict(before)
        sources = [_each(effects.mask(role)) for role in ("src0", "src1")]
        results = _each(effects.mask("dst", "sdst"))
        implicit = self._halves if "saveexec" in name or "wrexec" in name else ()
        saves: dict[int, _Saved | None] = dict.fromkeys(_each(effects.writes & self.saved_in))
        for place in range(max(len(results), len(implicit))):
            read = [source[place] for source in sources if place < len(source)]
            known = next((self._saved[r] for r in read if r in self._saved), None)
            lanes = next((before[r] for r in read if r in before), None)
            result = results[place] if place < len(results) else 0
            half = implicit[place] if place < len(implicit) else result
            if half not in before:
                saves[result] = _derived(name, known, lanes)
                continue
            reads_itself = bool(implicit) or half in read
            after[half] = _new_exec(effects, known, reads_itself)
            if "saveexec" in name:
                is_else = known and result in read  # It keeps lanes of the same outer value.
                saves[result] = (
                    _Saved(known.value, False) if known and is_else else _Saved(before[half], True)
                )
            elif reads_itself and not known and name.startswith(("s_andn", "s_and_not", "s_xor")):
                saves |= {r: _Saved(before[half], False) for r in read if r not in before}
        self.now = tuple(after.values())
        for register, saved in saves.items():
            self._save(register, saved)

    def _save(self, register: int, saved: _Saved | None) -> None:
        if saved and register:
            self._saved[register] = saved
            self.saved_in |= register
        elif self._saved.pop(register, None):
            self.saved_in ^= register


def _derived(name: str, known: _Saved | None, lanes: object) -> _Saved | None:
    """What an SGPR holds that was computed from EXEC or from a saved register."""
    if name.startswith("s_mov_b"):
        return _Saved(lanes, True) if lanes else known
    if known and name.startswith(("s_xor", "s_or_", "s_andn", "s_and_not")):
        return _Saved(known.value, False)
    return None


def _new_exec(effects: Effects, known: _Saved | None, reads_itself: bool) -> object:
    name = effects.form.name
    if name.startswith("s_mov_b"):
        ones = 0xFFFF_FFFF if name.endswith("32") else 0xFFFF_FFFF_FFFF_FFFF
        if effects.operands[-1] in (-1, ones):
            return _EVERY_LANE
        return known.value if known and known.exact else object()
    return known.value if known and reads_itself and name.startswith("s_or_") else object()


def _each(registers: int) -> list[int]:
    return [1 << bit for run in masks.runs(registers) for bit in run]
