"""Leaves out the paths that would need one condition to be both true and false.

A block is copied for each set of known conditions that can reach it, up to a limit. Past the limit
nothing is taken as known, which only keeps more paths.
"""

import collections
import functools
import operator
import re
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from asyncgen.ir import masks
from asyncgen.ir.effects import Effects
from observers.blocks import Block

_MOST_COPIES = 8
_BRANCH = re.compile(r"s_cbranch_(scc|vcc|exec)(0|1|z|nz)")
_TESTED = {"scc": masks.SCC, "vcc": masks.VCC, "exec": masks.EXEC}
_COMPARE = re.compile(r"s_cmpk?_(eq|lg|lt|ge|gt|le)_([iu]\d+)")
_OPPOSITE = {"lg": "eq", "ge": "lt", "le": "gt"}


class _Fact(NamedTuple):
    condition: Hashable
    holds: bool
    inputs: int
    """It is known until one of these is written."""


_Known = frozenset[_Fact]


def feasible_blocks(code: Sequence[Effects], blocks: Sequence[Block]) -> Sequence[Block]:
    """Blocks for the same code, joined only along paths that are not known to be impossible."""
    if any("call" in form.traits or "indirect" in form.traits for form in {e.form for e in code}):
        return blocks  # These write registers that they do not name.
    written = [_written(code, block) for block in blocks]
    ever_written = functools.reduce(operator.or_, written, 0)
    # A loop's own branch is left alone, since a loop that could not end would hide all after it.
    taken = [
        _facts_if_taken(code, block, ever_written) if min(block.successors, default=0) > n else []
        for n, block in enumerate(blocks)
    ]
    tests = collections.Counter(fact.condition for facts in taken for fact in facts)
    last_test = {fact.condition: number for number, facts in enumerate(taken) for fact in facts}
    if max(tests.values(), default=0) < 2:
        return blocks
    copies: dict[tuple[int, _Known], list[tuple[int, _Known]]] = {}
    counts = collections.Counter[int]()
    for root in range(len(blocks)):
        pending = [] if counts[root] else [(root, _Known())]
        while pending:
            number, known = copy = pending.pop()
            if copy in copies:
                continue
            copies[copy] = []
            counts[number] += 1
            if number == len(blocks):
                continue
            successors = blocks[number].successors
            for is_taken, successor in enumerate(successors):
                learned = [f._replace(holds=f.holds == bool(is_taken)) for f in taken[number]]
                if any(fact._replace(holds=not fact.holds) in known for fact in learned):
                    continue
                useful = _Known(
                    fact
                    for fact in known.union(learned)
                    if tests[fact.condition] > 1
                    and last_test[fact.condition] >= successor
                    and not fact.inputs & written[successor]
                )
                following = (successor, useful)
                if following not in copies and counts[successor] >= _MOST_COPIES:
                    following = (successor, _Known())
                copies[copy].append(following)
                pending.append(following)
    # The sort is stable and the walk is in a fixed order, so the result repeats.
    order = sorted((copy for copy in copies if copy[0] < len(blocks)), key=lambda copy: copy[0])
    numbers = {copy: number for number, copy in enumerate(order)}
    return [
        blocks[copy[0]]._replace(
            successors=tuple(numbers.get(following, len(order)) for following in copies[copy])
        )
        for copy in order
    ]


def _written(code: Sequence[Effects], block: Block) -> int:
    written = 0
    for effects in code[block.start : block.stop]:
        written |= effects.writes
    return written


def _facts_if_taken(code: Sequence[Effects], block: Block, ever_written: int) -> list[_Fact]:
    """What taking the block's branch shows: of its flag, and of what computed the flag."""
    match = _BRANCH.fullmatch(code[block.stop - 1].form.name)
    if not match or len(block.successors) != 2 or not _TESTED[match[1]] & ever_written:
        return []
    # In wave32 a branch tests only the low half of VCC, and the other is an ordinary register.
    flag, is_set = _TESTED[match[1]] & code[block.stop - 1].reads, match[2] in ("1", "nz")
    facts = [_Fact(match[1], is_set, flag)]
    written = 0
    for effects in reversed(code[block.start : block.stop]):
        written |= effects.writes
        if effects.writes & flag:
            if "salu" in effects.form.traits and not effects.reads & written:
                facts += _computed(effects, flag, is_set)
            break
    return facts


def _computed(effects: Effects, flag: int, is_set: bool) -> list[_Fact]:
    name = effects.form.name
    if compare := _COMPARE.fullmatch(name):
        relation = _OPPOSITE.get(compare[1], compare[1])
        kind = compare[2][1:] if relation == "eq" and "cmpk" not in name else compare[2]
        condition = (relation, kind, *map(repr, effects.operands))
        return [_Fact(condition, is_set == (relation == compare[1]), effects.reads)]
    if name.startswith(("s_and", "s_or", "s_xor", "s_bitcmp")):
        return [_Fact((flag, effects.text), is_set, effects.reads)]
    return []
