"""The estimated cycles of each loop of a file."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from asyncgen.asm.loops import Loop, loops_of
from asyncgen.asm.program import Assembly, Program, listing_of
from asyncgen.asm.workgroups import Workgroups
from asyncgen.errors import AsyncgenError
from asyncgen.ir.source import Source
from observers.blocks import Block
from observers.cycles import DEFAULT_WAVES, CycleModel, Estimate, steady_state, straight_line

_Weight = tuple[int, int]
"""Cycles of matrix work, and wait states."""


class Trip(NamedTuple):
    """The path round a loop that has the most work."""

    loop: Loop
    blocks: list[Block]
    waves: int


class LoopEstimate(NamedTuple):
    """One trip of a loop."""

    name: str
    source: Source
    waves: int
    """In a workgroup."""
    statements: list[int]
    """The path, as indexes into the listing. The positions in `estimate` are indexes into this."""
    estimate: Estimate
    repeats: bool = True
    """False for code that runs once; see `estimate_whole`."""

    @property
    def cycles(self) -> float:
        return self.estimate.cycles

    @property
    def matrix_busy(self) -> float:
        return self.estimate.matrix_busy

    @property
    def weight(self) -> tuple[int, float]:
        """Ranks loops by matrix work, an inner one above its outer; without any, by length."""
        matrix = self.estimate.work["matrix"]
        return matrix, -self.cycles if matrix else self.cycles


def estimate(
    assembly: Assembly,
    arch: str | None = None,
    *,
    waves: int | None = None,
    include: Sequence[str | os.PathLike[str]] = (),
) -> list[LoopEstimate]:
    """The loops of some text, or of a Path to a text file or code object, in the order written.

    `waves` in a workgroup defaults to what the kernel's metadata allows, or else to four.
    """
    return estimate_loops(Program(listing_of(assembly, arch, include)), waves)


def main_loop(loops: Sequence[LoopEstimate]) -> LoopEstimate:
    """The one of greatest weight."""
    return max(loops, key=lambda loop: loop.weight)


def trips_of(program: Program, waves: int | None = None) -> list[Trip]:
    """Raises AsyncgenError for a target or a number of waves that the model does not cover."""
    code, blocks = program.code, program.blocks
    try:
        model = CycleModel(program.listing.target, DEFAULT_WAVES if waves is None else waves)
    except AsyncgenError as error:
        raise AsyncgenError(f"{program.listing.name}: {error}") from None
    weights = [
        (sum(model.demands[e.form].matrix for e in part), sum(e.wait_states for e in part))
        for part in (code[block.start : block.stop] for block in blocks)
    ]
    workgroups = Workgroups(program)
    trips = []
    for loop in loops_of(program):
        path = [blocks[n] for n in _heaviest_path(loop.header, set(loop.body), blocks, weights)]
        # Not at its start, since the kernel's own label may stand among those of the header.
        trips.append(Trip(loop, path, waves or workgroups.waves_at(path[0].stop - 1)))
    return trips


def estimate_loops(program: Program, waves: int | None = None) -> list[LoopEstimate]:
    target, code = program.listing.target, program.code
    estimates = []
    for loop, path, count in trips_of(program, waves):
        statements = [index for block in path for index in range(block.start, block.stop)]
        figures = steady_state(target, [code[index] for index in statements], count)
        estimates.append(LoopEstimate(loop.name, loop.source, count, statements, figures))
    return estimates


def estimate_whole(program: Program, waves: int | None = None) -> LoopEstimate:
    """Every instruction once, in the order of the text, as suits code that has no loop."""
    listing = program.listing
    count = waves or Workgroups(program).waves_at(len(program.code))
    figures = straight_line(listing.target, program.code, count)
    statements = list(range(len(program.code)))
    return LoopEstimate("", Source(listing.name, 1), count, statements, figures, repeats=False)


def _heaviest_path(
    header: int, body: set[int], blocks: Sequence[Block], weights: Sequence[_Weight]
) -> list[int]:
    """From the header back to it, entering no block twice, so an inner loop counts once at most."""
    best: dict[int, tuple[_Weight, int]] = {}
    """For each block that leads back, the weight from it on and the block that comes next."""
    entered, stack = {header}, [header]
    while stack:
        number = stack[-1]
        successors = [n for n in blocks[number].successors if n in body]
        if fresh := [n for n in successors if n not in entered]:
            entered.add(fresh[0])
            stack.append(fresh[0])
            continue
        stack.pop()
        ways = [
            ((0, 0) if n == header else best[n][0], n)
            for n in successors
            if n == header or n in best
        ]
        if ways:
            (matrix, length), following = max(ways)
            best[number] = (matrix + weights[number][0], length + weights[number][1]), following
    path = [header]
    while (following := best[path[-1]][1]) != header:
        path.append(following)
    return path
