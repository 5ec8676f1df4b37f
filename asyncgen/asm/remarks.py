"""For each loop, the regions within which instructions can move, and the cycles lost to nops."""

import functools
import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from asyncgen.asm.loops import loops_of, natural_loops
from asyncgen.asm.program import Assembly, Program, listing_of
from asyncgen.errors import AsyncgenError
from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction
from asyncgen.ir.source import Source
from observers.waits.lds import touches_lds
from schedulers.reordering.kinds import has_side_effect
from schedulers.stream import Producer
lazy from asyncgen.runtime.context import Context

_WHY = {
    "wait": "memory accesses cannot cross it",
    "barrier": "other waves wait here",
    "call": "it leaves the code that can be seen",
    "branch": "control can leave here",
    "store": "other accesses may touch what it writes",
    "untokenized_mem": "no MemTokenData, so it may touch any LDS; mark it with a token",
    "side_effect": "it changes or reads the wave's state",
}


class CodeBlock(NamedTuple):
    """A basic block built in code. `successors` are the names of blocks."""

    name: str
    instructions: Sequence[Instruction]
    successors: Sequence[str] = ()


class Boundary(NamedTuple):
    """An instruction that others cannot be moved across."""

    kind: str
    instruction: str
    source: Source

    def __str__(self) -> str:
        return f"{self.source}: remark: [{self.kind}] `{self.instruction}`: {_WHY[self.kind]}"


class LoopRemark(NamedTuple):
    """One loop, with those nested in it."""

    name: str
    source: Source | None
    blocks: int
    instructions: int
    regions: list[int]
    """The instructions in each. A block has one region, and one more for each boundary."""
    boundaries: list[Boundary]
    branches: list[Boundary]
    """Those that end its blocks, other than by going round again. They are not boundaries."""
    nops: int
    wasted_cycles: int
    """N + 1 for each `s_nop N`."""

    def __str__(self) -> str:
        summary = (
            f"remark: loop '{self.name}' summary: {self.blocks} blocks, "
            f"{self.instructions} instructions, {len(self.regions)} regions, "
            f"{len(self.boundaries)} boundaries, {self.nops} s_nop, "
            f"{self.wasted_cycles} wasted cycles"
        )
        lines = [f"{self.source}: {summary}" if self.source else summary]
        lines.append(f"  instructions in each region: {', '.join(map(str, self.regions))}")
        marks = sorted([*self.boundaries, *self.branches], key=lambda boundary: boundary.source)
        return "\n".join(lines + [f"  {boundary}" for boundary in marks])

    def as_json(self) -> dict[str, object]:
        def listed(marks: list[Boundary]) -> list[dict[str, object]]:
            return [
                {"kind": m.kind, "instruction": m.instruction, **m.source._asdict()} for m in marks
            ]

        place = self.source._asdict() if self.source else {}
        figures = {key: value for key, value in self._asdict().items() if key != "source"}
        lists = {"boundaries": listed(self.boundaries), "branches": listed(self.branches)}
        return figures | place | lists


class _Block(NamedTuple):
    """What one block adds to the remark of each loop that it is in."""

    successors: Sequence[int]
    instructions: int
    regions: list[int]
    boundaries: list[Boundary]
    branch: Boundary | None
    """The one that ends it."""
    nops: list[int]
    """The wait states of each."""


def remarks(
    assembly: Assembly, arch: str | None = None, *, include: Sequence[str | os.PathLike[str]] = ()
) -> list[LoopRemark]:
    """The remarks on text, or on a Path to a text file or code object."""
    program = Program(listing_of(assembly, arch, include))

    @functools.cache
    def block(number: int) -> _Block:
        start, stop, successors = program.blocks[number]
        return _divided(program.code[start:stop], program.instructions[start:stop], successors)

    return [
        _remark(name, source, header, list(map(block, body)))
        for name, source, header, body in loops_of(program)
    ]


async def stream_remarks(ctx: Context, stream: Producer) -> list[LoopRemark]:
    """Schedule a stream, and remark on the context's output. Lines are those of the output."""
    await ctx.schedule(stream)
    return remarks(ctx.output(), ctx.target.id)


def block_remarks(ctx: Context, blocks: Sequence[CodeBlock]) -> list[LoopRemark]:
    """The remarks on blocks as they stand. `ctx` gives the target, and nothing is issued to it."""
    numbers = {block.name: number for number, block in enumerate(blocks)}
    if len(numbers) < len(blocks):
        raise AsyncgenError("two blocks have the same name")
    for block in blocks:
        for name in block.successors:
            if name not in numbers:
                raise AsyncgenError(f"block {block.name} leads to {name}, which is not a block")
    divided = [
        _divided([ctx.peek(each).effects for each in items], items, [numbers[n] for n in after])
        for _, items, after in blocks
    ]
    loops = []
    for header, body in natural_loops([block.successors for block in divided], "blocks").items():
        name, items, _ = blocks[header]
        source = items[0].source if items else None
        loops.append(_remark(name, source, header, [divided[number] for number in body]))
    return loops


def format_remarks(loops: Iterable[LoopRemark], *, enabled: bool = True) -> str:
    """The text that `asyncgen remarks` prints: nothing if there is no loop, or if not enabled."""
    return "".join(f"{loop}\n" for loop in loops) if enabled else ""


def boundary_kind(effects: Effects) -> str | None:
    """Why this instruction ends a region, if it does.

    Regions are for the author who interleaves by hand, so they also end at waits, barriers and
    accesses that may alias. `optimize` knows more, and moves arithmetic across those.
    """
    form = effects.form
    for trait in ("wait", "barrier", "call", "branch"):
        if trait in form.traits:
            return trait
    if "jump" in form.traits:
        return "branch"
    if has_side_effect(effects) or "cache" in form.traits:
        return "side_effect"
    if touches_lds(form) and "flat" not in form.traits and "from_lds" not in form.traits:
        return None if effects.tokens else "untokenized_mem"
    if "store" in form.traits:
        return "store"
    return "untokenized_mem" if touches_lds(form) and not effects.tokens else None


def _divided(
    code: Sequence[Effects], instructions: Sequence[Instruction], successors: Sequence[int]
) -> _Block:
    pairs = zip(code, instructions, strict=True)
    items = [item for item in pairs if "pseudo" not in item[0].form.traits]
    regions, boundaries, branch, nops = [0], [], None, []
    for position, (effects, instruction) in enumerate(items, 1):
        kind = boundary_kind(effects)
        if kind is None:
            regions[-1] += 1
            nops += [effects.wait_states] if "nop" in effects.form.traits else []
        elif kind == "branch" and position == len(items):
            branch = Boundary(kind, effects.text, instruction.source)
        else:
            boundaries.append(Boundary(kind, effects.text, instruction.source))
            regions.append(0)
    return _Block(successors, len(items), regions, boundaries, branch, nops)


def _remark(name: str, source: Source | None, header: int, body: list[_Block]) -> LoopRemark:
    nops = [states for block in body for states in block.nops]
    return LoopRemark(
        name,
        source,
        blocks=len(body),
        instructions=sum(block.instructions for block in body),
        regions=[count for block in body for count in block.regions],
        boundaries=[boundary for block in body for boundary in block.boundaries],
        branches=[b.branch for b in body if b.branch and header not in b.successors],
        nops=len(nops),
        wasted_cycles=sum(nops),
    )
