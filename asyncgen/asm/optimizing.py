"""Reorders a file for speed, and derives its nops and register waits anew."""

import itertools
import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from asyncgen.asm.checking import check_program
from asyncgen.asm.estimating import LoopEstimate, Trip, estimate_loops, estimate_whole, trips_of
from asyncgen.asm.listing import Listing
from asyncgen.asm.movable import Item, Movable
from asyncgen.asm.program import Assembly, Program, listing_of
from asyncgen.asm.reading import read_text
from asyncgen.asm.repair import repair_program
from asyncgen.asm.workgroups import Workgroups
from asyncgen.errors import AsyncgenError
from asyncgen.ir import pseudo
from asyncgen.ir.effects import Effects
from observers.blocks import Block, falls_through
from observers.flow import Walk, follow
from observers.padding import explain
from schedulers.reordering.improving import best_order
from schedulers.reordering.judging import Judge, Line
from schedulers.reordering.kinds import join_guards, require_reorderable
from schedulers.reordering.verification import ReorderingError, verify

_MOST_BLOCKS_IN_A_TRIP = 8
"""In a longer loop, each block is judged by itself."""
_FEWEST_TRIALS, _MOST_TRIALS, _TRIAL_WORK = 4, 12, 12_000
"""How often the whole file is written and measured, and the statements that this may add up to."""
_WRITE_BACK = "s_dcache_wb"

_Orders = dict[Block, list[Item]]
_Rounds = dict[Block, tuple[list[Block], int]]
"""For each block of a loop, the shortest trip from it back to it, and the waves that run it."""


class Version(NamedTuple):
    """Some text, and what the cycle model makes of it."""

    text: bytes
    program: Program
    loops: list[LoopEstimate]
    whole: LoopEstimate
    """Every instruction once."""

    def is_no_slower_than(self, other: Version) -> bool:
        """No loop is slower; nor is the whole, unless that buys a faster loop."""
        gains = [old.cycles - new.cycles for old, new in zip(other.loops, self.loops, strict=True)]
        whole_is_fine = self.whole.cycles <= other.whole.cycles or any(gains)
        return whole_is_fine and all(gain >= 0 for gain in gains)


class Optimized(NamedTuple):
    before: Version
    """The input, with the nops and waits put in if `check` finds errors in it."""
    after: Version

    @property
    def text(self) -> bytes:
        return self.after.text


def optimize(
    assembly: Assembly,
    arch: str | None = None,
    *,
    seed: int = 0,
    steps: int | None = None,
    include: Sequence[str | os.PathLike[str]] = (),
) -> Optimized:
    """Reorder some text, or a Path to a text file or code object. Raises AsyncgenError.

    `steps` is how many orders to try for each block. By default a larger file gets fewer, and a
    block is left once its search stops gaining.
    """
    listing = listing_of(assembly, arch, include)
    require_reorderable(listing.target)
    if steps is not None and (type(steps) is not int or steps < 0):
        raise AsyncgenError(f"steps counts orders from 0 up, not {steps!r}")
    # Blocks are taken from the input, so that no wait that `repair` adds passes for the author's.
    program = Program(listing)
    text, repaired = listing.with_insertions({}), repair_program(program)
    safe = _measured(repaired, program if repaired == text else _reread(repaired, listing))
    movable, trips = Movable(program), trips_of(program)
    after = _fastest(movable, trips, safe, *_proposals(movable, trips, seed, steps))
    if after is not safe:
        verify_files(program, after.program)
    # What generation adds as a margin must not make a correct input slower.
    before = safe if repaired == text or _has_errors(program) else _measured(text, program)
    return Optimized(before, after if after.is_no_slower_than(before) else before)


def verify_files(before: Program, after: Program) -> None:
    """Raises ReorderingError unless they do the same, and `after` lacks no nop or wait."""
    old, new = list(_stretches(before)), list(_stretches(after))
    if len(old) != len(new):
        raise ReorderingError("reordering would change the labels or branches")
    for one, other in zip(old, new, strict=True):
        if [(e.text, e.tokens) for e in one] != [(e.text, e.tokens) for e in other]:
            # The observers add the write-back that scalar stores lack.
            had_write_back = any(e.form.name == _WRITE_BACK for e in one)
            verify(one, [e for e in other if had_write_back or e.form.name != _WRITE_BACK])
    if _has_errors(after):
        raise ReorderingError("reordering would leave out a nop or a wait")


def _stretches(program: Program) -> Iterator[list[Effects]]:
    """The code between labels and branches."""
    stretch: list[Effects] = []
    for effects in program.code:
        form = effects.form
        if form.name == pseudo.LABEL or "branch" in form.traits or not falls_through(form):
            yield stretch
            stretch = []
        elif form.name != pseudo.COMMENT:
            stretch.append(effects)
    yield stretch


def _has_errors(program: Program) -> bool:
    return any(finding.level == "error" for finding in check_program(program))


def _reread(text: bytes, original: Listing) -> Program:
    return Program(read_text(text, name=original.name, arch=original.target.id))


def _measured(text: bytes, program: Program) -> Version:
    return Version(text, program, estimate_loops(program), estimate_whole(program))


def _proposals(
    movable: Movable, trips: Sequence[Trip], seed: int, steps: int | None
) -> tuple[_Orders, _Orders]:
    """A faster order for each block that has one: those in loops, and the others."""
    program, blocks = movable.program, movable.blocks
    target, panel = program.listing.target, program.panel(checking=False)
    # Without back edges, since what comes round them changes with the order.
    forward = [
        block._replace(successors=tuple(later for later in block.successors if later > number))
        for number, block in enumerate(blocks)
    ]
    walk = Walk(panel, program.code, program.instructions, forward, None)
    walk.run(panel.idle)
    rounds, workgroups = _rounds(trips), Workgroups(program)
    sharing = _sharing(movable, rounds)
    in_loops: _Orders = {}
    others: _Orders = {}

    def current(chosen: Iterable[Block]) -> list[Line]:
        items = (in_loops.get(b) or movable.items(b, as_written=True) for b in chosen)
        return _lines(program, [item for some in items for item in some])

    for number, block in enumerate(blocks):
        items, looped = movable.items(block), block in rounds
        if not items:
            continue
        trip, waves = rounds.get(block, ([block], workgroups.waves_at(block.stop - 1)))
        judge = Judge(target, panel, walk.entries[number], looped, current(trip[1:]), waves)
        instructions = [program.instructions[item.statement] for item in items]
        graph = movable.dependences(items)
        order = best_order(graph, instructions, judge, seed, steps, sharing[block])
        proposal = [items[index] for index in order]
        if judge.score(_lines(program, proposal)).cycles < judge.score(current([block])).cycles:
            (in_loops if looped else others)[block] = proposal
    return in_loops, others


def _rounds(trips: Sequence[Trip]) -> _Rounds:
    rounds: _Rounds = {}
    short = [trip for trip in trips if len(trip.blocks) <= _MOST_BLOCKS_IN_A_TRIP]
    for _, path, waves in sorted(short, key=lambda t: -sum(b.stop - b.start for b in t.blocks)):
        rounds |= {block: (path[n:] + path[:n], waves) for n, block in enumerate(path)}
    return rounds


def _sharing(movable: Movable, rounds: _Rounds) -> dict[Block, int]:
    """For each block, the instructions among which its search shares a budget.

    Loops that multiply have one to themselves, so that no long epilogue can starve them. Other
    loops share one with all loops, and the remaining blocks with the whole file.
    """
    code = movable.program.code
    lengths = {block: len(movable.items(block)) for block in movable.blocks}
    judged = {block: sum(map(lengths.__getitem__, trip)) for block, (trip, _) in rounds.items()}
    multiplies = {b for b in rounds if any(e.form.passes for e in code[b.start : b.stop])}
    return (
        dict.fromkeys(lengths, sum(lengths.values()))
        | dict.fromkeys(judged, sum(judged.values()))
        | dict.fromkeys(multiplies, sum(map(judged.__getitem__, multiplies)))
    )


def _lines(program: Program, items: Iterable[Item]) -> list[Line]:
    return [(effects, program.instructions[index]) for index, effects in items]


def _fastest(
    movable: Movable, trips: Sequence[Trip], version: Version, *groups: _Orders
) -> Version:
    """Take each group of orders that makes the whole file no slower, or else try its parts.

    Those are the blocks outside and inside the loops that it slowed, or failing that its halves.
    """
    taken: _Orders = {}
    waiting = deque(filter(None, groups))
    trials = _TRIAL_WORK // (1 + len(movable.program.code))
    for _ in range(min(max(trials, _FEWEST_TRIALS), _MOST_TRIALS)):
        if not waiting:
            break
        group = waiting.popleft()
        text = _rewritten(movable, taken | group)
        trial = _measured(text, _reread(text, movable.program.listing))
        if trial.is_no_slower_than(version):
            version, taken = trial, taken | group
        elif len(group) > 1:
            loops = zip(trips, version.loops, trial.loops, strict=True)
            slowed = {b for trip, old, new in loops if new.cycles > old.cycles for b in trip.blocks}
            others = {block: order for block, order in group.items() if block not in slowed}
            if not 0 < len(others) < len(group):
                others = dict(itertools.islice(group.items(), len(group) // 2))
            waiting += [others, {block: group[block] for block in group if block not in others}]
    return version


def _rewritten(movable: Movable, orders: _Orders) -> bytes:
    """The text with these orders, padded for every path through all of it."""
    program = movable.program
    items: list[Item] = []
    code: list[Effects] = []
    # `find_blocks` would put a guard that stands before a label into the label's block.
    blocks = []
    for block in movable.blocks:
        own = orders.get(block) or movable.items(block, as_written=True)
        blocks.append(block._replace(start=len(items), stop=len(items) + len(own)))
        items += own
        code += join_guards([item.effects for item in own])
    panel = program.panel(checking=False)
    instructions = [program.instructions[item.statement] for item in items]
    lacks = follow(panel, code, instructions, panel.idle, blocks=blocks)
    pads = {index: list(map(explain, lack.pads)) for index, lack in lacks.items()}
    return movable.text(orders, ((item, pads.get(n, ())) for n, item in enumerate(items)))
