"""Natural loops: a header, and the blocks that can reach it again without leaving."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import rustworkx

from asyncgen.asm.program import Program, reversed_edges
from asyncgen.asm.reading import limits
from asyncgen.errors import AsyncgenError
from asyncgen.ir import pseudo
from asyncgen.ir.source import Source
from observers.blocks import branch_target


class Loop(NamedTuple):
    name: str
    """The label by which it comes round."""
    source: Source
    header: int
    body: list[int]
    """The numbers of its blocks, with those of the loops nested in it."""


def loops_of(program: Program) -> list[Loop]:
    """In the order written. Raises AsyncgenError if they nest too deeply."""
    successors = [block.successors for block in program.blocks]
    return [
        Loop(*_heading(program, header, body), header, body)
        for header, body in natural_loops(successors, program.listing.name).items()
    ]


def _heading(program: Program, header: int, body: Iterable[int]) -> tuple[str, Source]:
    code, blocks = program.code, program.blocks
    start, stop, _ = blocks[header]
    latches = (code[blocks[n].stop - 1] for n in body if header in blocks[n].successors)
    named = {branch_target(latch) for latch in latches if "branch" in latch.form.traits}
    labels = [index for index in range(start, stop) if code[index].form.name == pseudo.LABEL]
    index = next((n for n in labels if code[n].operands[0] in named), (*labels, start)[0])
    source = program.instructions[index].source
    return (code[index].operands[0] if labels else f"line {source.line}"), source


def natural_loops(successors: Sequence[Sequence[int]], place: str) -> dict[int, list[int]]:
    """The blocks of each loop, by its header. Successors past the last block are ignored.

    Raises AsyncgenError, which names `place`, if they nest too deeply.
    """
    count = len(successors)
    successors = [[head for head in heads if head < count] for heads in successors]
    predecessors = reversed_edges(successors)[:count]
    dominated = _dominated(successors)
    depths = [0] * count
    loops = {}
    for header, tails in enumerate(predecessors):
        if latches := [tail for tail in tails if dominated[tail].start in dominated[header]]:
            loops[header] = sorted(_reach(latches, predecessors, {header}))
            for block in loops[header]:
                depths[block] += 1
                if depths[block] > limits.LOOP_NESTING:
                    raise AsyncgenError(
                        f"{place}: loops may nest at most {limits.LOOP_NESTING} deep to be "
                        "analysed; `check` and `schedule` have no such limit"
                    )
    return loops


def _dominated(successors: Sequence[Sequence[int]]) -> list[range]:
    """Numbers the blocks so that each dominates a range of numbers, which starts with its own."""
    if not (count := len(successors)):
        return []
    # One more node leads to every piece of code that nothing else does, such as a second kernel.
    graph: rustworkx.PyDiGraph[None, None] = rustworkx.PyDiGraph()
    leads_to = [*successors, list(_roots(successors))]
    graph.extend_from_edge_list([(n, head) for n, heads in enumerate(leads_to) for head in heads])
    dominator = rustworkx.immediate_dominators(graph, count)
    downwards = [block for _, block in rustworkx.dfs_edges(graph, count)]
    sizes = [1] * (count + 1)
    for block in reversed(downwards):
        sizes[dominator[block]] += sizes[block]
    dominated, unused = [range(0)] * count, {count: 0}
    for block in downwards:
        first = unused[dominator[block]]
        dominated[block] = range(first, first + sizes[block])
        unused[dominator[block]], unused[block] = dominated[block].stop, first + 1
    return dominated


def _roots(successors: Sequence[Sequence[int]]) -> Iterator[int]:
    reached: set[int] = set()
    for block in range(len(successors)):
        if block not in reached:
            yield block
            _reach([block], successors, reached)


def _reach(pending: list[int], edges: Sequence[Sequence[int]], reached: set[int]) -> set[int]:
    """Add all that these lead to without passing a block that has been reached already."""
    while pending:
        if (block := pending.pop()) not in reached:
            reached.add(block)
            pending += edges[block]
    return reached
