"""Looks ahead from each barrier, so that it waits only for the buffers used before the next."""

from collections.abc import Sequence

from asyncgen.ir import pseudo
from asyncgen.ir.effects import Effects
from observers.blocks import Block, falls_through, find_blocks
from observers.memo import Memo
from observers.waits.counter import Buffer
from observers.waits.lds import BARRIER_WAIT, ForeseenBarrier, buffers_of, touches_lds

_WORKGROUP_BARRIER = (-1, 0xFFFF, 0xFFFF_FFFF)
_IS_ACCESS = Memo(touches_lds)
_Ahead = tuple[frozenset[Buffer], frozenset[Buffer]]
"""The accesses until the wave next waits at a barrier, and those from there until it does again."""


def foresee_barriers(code: Sequence[Effects]) -> Sequence[Effects]:
    """The same code, with each barrier knowing the LDS accesses that can follow it."""
    blocks = find_blocks(code)
    if _waves_may_part(code, blocks) or any(map(_is_other_barrier, code)):
        return code
    foreseen = list(code)
    at_start: list[_Ahead] = [(frozenset(), frozenset())] * (len(blocks) + 1)
    loops = any(after <= n for n, block in enumerate(blocks) for after in block.successors)
    changed = True
    while changed:
        changed = False
        for number, block in reversed(list(enumerate(blocks))):
            upcoming = {buffer for after in block.successors for buffer in at_start[after][0]}
            beyond = {buffer for after in block.successors for buffer in at_start[after][1]}
            for index in reversed(range(block.start, block.stop)):
                effects = code[index]
                if _IS_ACCESS[effects.form]:
                    upcoming.update(buffers_of(effects))
                elif "barrier" in effects.form.traits:
                    if not effects.form.name.startswith("s_barrier_signal"):
                        beyond, upcoming = upcoming, set()
                    if effects.form.name != BARRIER_WAIT:
                        foreseen[index] = ForeseenBarrier(effects, frozenset(beyond))
                elif "call" in effects.form.traits or "jump" in effects.form.traits:
                    upcoming.add((None, True))
                    beyond.add((None, True))
                elif effects.form.name == pseudo.ADVANCE:
                    ring = effects.tokens
                    before = {token: ring[(token.slot + 1) % len(ring)] for token in ring}
                    upcoming = {(t and before.get(t, t), written) for t, written in upcoming}
                    beyond = {(t and before.get(t, t), written) for t, written in beyond}
            ahead = (frozenset(upcoming), frozenset(beyond))
            if ahead != at_start[number]:
                at_start[number], changed = ahead, loops
    return foreseen


def _is_other_barrier(effects: Effects) -> bool:
    """A named or cluster barrier, at which waves that run other code may meet this one."""
    is_split = "barrier" in effects.form.traits and bool(effects.operands)
    return is_split and effects.operands[0] not in _WORKGROUP_BARRIER


def _waves_may_part(code: Sequence[Effects], blocks: Sequence[Block]) -> bool:
    """Whether barriers stand in both arms of a choice.

    Waves in one arm may then read what those in the other load, and no path shows it.
    """
    with_barrier = [
        number
        for number, block in enumerate(blocks)
        if any("barrier" in effects.form.traits for effects in code[block.start : block.stop])
    ]
    for number, block in enumerate(blocks):
        if falls_through(code[block.stop - 1].form):
            continue
        resumes = max(block.successors, default=len(blocks))
        after = [other for other in with_barrier if other > number]
        if after and after[0] < resumes and with_barrier[0] <= number:
            return True
    return False
