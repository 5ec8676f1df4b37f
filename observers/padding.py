"""The nops and waits that meet a set of needs."""

import functools
from collections.abc import Sequence
from typing import Any

from asyncgen.errors import AsyncgenError
from asyncgen.ir.annotations import with_comment
from asyncgen.ir.binding import binder_for
from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction, spelled
from asyncgen.isa.targets import Target
from observers.memo import Memo
from observers.protocol import NOPS, Need

_INSERTED = "<inserted>"

Pad = tuple[Effects, Instruction, Sequence[Need]]
"""An inserted instruction and the needs that it meets."""
_Made = tuple[Effects, Instruction]


def is_inserted(instruction: Instruction) -> bool:
    """Whether asyncgen added this instruction to meet a need."""
    return instruction._origin is _INSERTED


def explain(pad: Pad) -> str:
    """An inserted instruction as a line of assembly, with why it is there."""
    effects, _, needs = pad
    why = needs[0].why() if len(needs) == 1 else "; ".join(need.why() for need in needs)
    if "\n" in why or "\r" in why:
        return with_comment(effects.text, why)
    return f"{effects.text} // {why}"


class Padder:
    """Makes padding for one target."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self.binder = binder_for(target)
        self._waits = Memo(self._make_waits)
        self._alu_waits = Memo[frozenset[str], _Made](
            lambda fields: self._make("s_wait_alu", (), dict.fromkeys(sorted(fields), 0))
        )
        self._lone_waits: dict[object, Memo[int, _Made]] = {
            name: Memo(functools.partial(self._lone_wait, name)) for name in target.counters
        }
        self._nops = Memo(self._make_nops)
        self._others = Memo[Instruction, _Made](
            lambda given: self._make(given.name, given.operands, given.modifiers)
        )

    def meet(self, needs: Sequence[Need]) -> list[Pad]:
        """Waits, then other instructions, then nops for the wait states that those left over."""
        if len(needs) == 1:
            need = needs[0]
            if need.what in self._lone_waits:
                effects, instruction = self._lone_waits[need.what][need.count]
                return [(effects, instruction, needs)]
        tightest: dict[str | Instruction, Need] = {}
        for need in needs:
            if need.what not in tightest or exceeds(need, tightest[need.what]):
                tightest[need.what] = need
        nops = tightest.pop(NOPS, None)
        pads = self._meet_counted(list(tightest.values())) if tightest else []
        if nops is not None and nops.count > len(pads):
            pads += [(*made, (nops,)) for made in self._nops[nops.count - len(pads)]]
        return pads

    def _meet_counted(self, needs: list[Need]) -> list[Pad]:
        waits = [need for need in needs if isinstance(need.what, str)]
        pads: list[Pad] = []
        if waits:
            counts = tuple((str(need.what), need.count) for need in waits)
            made = self._waits[counts]
            for effects, wait in made:
                met = [n for n in waits if n.what in dict(effects.waits)] if made[1:] else waits
                pads.append((effects, wait, met))
        alu_waits = []
        for need in needs:
            if isinstance(need.what, Instruction):
                if need.what.name == "s_wait_alu":
                    alu_waits.append((need, need.what.modifiers))
                else:
                    pads += [(*self._others[need.what], (need,))] * need.count
        if alu_waits:
            fields = frozenset(field for _, given in alu_waits for field in given)
            pads.append((*self._alu_waits[fields], [need for need, _ in alu_waits]))
        return pads

    def _make(self, name: str, operands: tuple[object, ...], modifiers: dict[str, Any]) -> _Made:
        instruction = spelled(name, operands, modifiers, "", _INSERTED, 0)
        return self.binder.bind(name, operands, dict(modifiers)), instruction

    def _make_waits(self, counts: tuple[tuple[str, int], ...]) -> list[_Made]:
        for name, _ in counts:
            if name not in self._target.counters:
                raise AsyncgenError(
                    f"an observer asked for {name}, which {self._target.name} lacks"
                )
        left = dict(counts)
        if self._target.generation == 9:
            return [self._make("s_waitcnt", (), left)]
        made = []
        for name in ("loadcnt", "storecnt"):
            if name in left and "dscnt" in left:
                both = left.pop(name) << 8 | left.pop("dscnt")
                made.append(self._make(f"s_wait_{name}_dscnt", (both,), {}))
        return made + [self._make(f"s_wait_{name}", (count,), {}) for name, count in left.items()]

    def _lone_wait(self, counter: str, count: int) -> _Made:
        return self._make_waits(((counter, count),))[0]

    def _make_nops(self, states: int) -> list[_Made]:
        longest = self._target.longest_nop
        lengths = [min(left, longest) for left in range(states, 0, -longest)]
        return [self._make("s_nop", (length - 1,), {}) for length in lengths]


def exceeds(need: Need, other: Need) -> bool:
    """Whether it asks for more than another of its kind. For a wait, that is a lower count."""
    is_wait = isinstance(need.what, str) and need.what != NOPS
    return need.count < other.count if is_wait else need.count > other.count


def summarize(pads: Sequence[Pad]) -> tuple[int, tuple[tuple[str, int], ...]]:
    """The wait states that the nops among these give, and the waits."""
    nops = 0
    waits: tuple[tuple[str, int], ...] = ()
    for effects, _, _ in pads:
        if effects.waits:
            waits += effects.waits
        else:
            nops += effects.wait_states
    return nops, waits
