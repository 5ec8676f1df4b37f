"""Basic blocks: the stretches of code between labels and branches."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from asyncgen.ir import pseudo
from asyncgen.ir.effects import Effects
from asyncgen.isa.form import Form
from observers.memo import Memo

_ENDS_BLOCK = Memo[Form, bool](lambda form: not form.traits.isdisjoint(("branch", "jump", "end")))


class Block(NamedTuple):
    """The instructions from `start` up to `stop`."""

    start: int
    stop: int
    successors: tuple[int, ...]
    """Numbers of blocks. One past the last stands for the code that follows."""


def branch_target(branch: Effects) -> str:
    """The label that a branch goes to."""
    roles = branch.form.roles
    return str(branch.operands[roles.index("target")]) if "target" in roles else ""


def falls_through(form: Form) -> bool:
    return "conditional" in form.traits or not _ENDS_BLOCK[form]


def find_blocks(code: Sequence[Effects]) -> list[Block]:
    """Split code after each branch, and at each place that a branch names."""
    starts = {0}
    labels: dict[str, list[int]] = {}
    targets: dict[int, str] = {}
    gap = 0  # Labels with nothing between them are one place.
    for index, effects in enumerate(code):
        form = effects.form
        if effects.wait_states or effects.tokens or _ENDS_BLOCK[form]:
            gap = index + 1
        if _ENDS_BLOCK[form]:
            starts.add(index + 1)
            if "branch" in form.traits:
                targets[index] = branch_target(effects)
        elif form.name == pseudo.LABEL:
            labels.setdefault(effects.operands[0], []).append(gap)
    starts.update(index for name in targets.values() for index in labels.get(name, ()))
    bounds = sorted(starts | {len(code)})
    number_at = {start: number for number, start in enumerate(bounds)}
    blocks = []
    for start, stop in itertools.pairwise(bounds):
        following = [stop] if falls_through(code[stop - 1].form) else []
        following += labels.get(targets.get(stop - 1, ""), ())
        blocks.append(Block(start, stop, tuple(dict.fromkeys(number_at[at] for at in following))))
    return blocks
