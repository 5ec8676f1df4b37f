"""Follows the observers along every path, until nothing new reaches any block."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction
from observers.blocks import Block, find_blocks
from observers.hazards.observer import Hazards
from observers.padding import Pad
from observers.panel import Panel, States
from observers.protocol import Need

Meets = Callable[[Need, Instruction], bool]
PIECE = 256
"""How many instructions a long job deals with between pauses."""


class Lack(NamedTuple):
    """What one instruction needs, and the padding that was assumed before it."""

    needs: Sequence[Need]
    pads: Sequence[Pad]


def follow(
    panel: Panel,
    code: Sequence[Effects],
    instructions: Sequence[Instruction],
    entry: States,
    *,
    blocks: Sequence[Block] | None = None,
    meets: Meets | None = None,
) -> dict[int, Lack]:
    """Find what each instruction needs on any path, by its index.

    Needs count as met from there on, unless `meets` says otherwise. Code that nothing reaches,
    such as a second kernel, starts idle. The panel is left in the state after the code.
    """
    blocks = find_blocks(code) if blocks is None else blocks
    walk = Walk(panel, code, instructions, blocks, meets)
    walk.run(entry)
    return walk.findings(entry)


def finish(pieces: Iterable[None]) -> None:
    """Do at once a job that comes in pieces."""
    for _ in pieces:
        pass


class Walk:
    """States at the starts of blocks only grow, while padding is worked out afresh each visit."""

    def __init__(
        self,
        panel: Panel,
        code: Sequence[Effects],
        instructions: Sequence[Instruction],
        blocks: Sequence[Block],
        meets: Meets | None,
    ) -> None:
        self._panel = panel
        self._code = code
        self._instructions = instructions
        self._blocks = blocks
        self._meets = meets
        self._last_latch = {
            header: number
            for number, block in enumerate(blocks)
            for header in block.successors
            if header <= number
        }
        self.entries: dict[int, States] = {}
        self.lacks: list[dict[int, Lack]] = [{} for _ in blocks]

    def run(self, entry: States) -> None:
        finish(self.running(entry))

    def running(self, entry: States) -> Iterator[None]:
        self.entries[0] = entry
        for root in range(len(self._blocks)):
            if not root or root not in self.entries:
                self.entries.setdefault(root, self._panel.idle)
                yield from self._settle(root)
        self._panel.restore(self.entries.get(len(self._blocks), self._panel.idle))

    def findings(self, entry: States) -> dict[int, Lack]:
        """Once it has run from `entry`, what each instruction needs, by its index."""
        lacks: dict[int, Lack] = {}
        for found in self.lacks:
            for index, lack in found.items():
                if index in lacks:  # Blocks may be copies of one another.
                    lack = lack._replace(needs=[*lacks[index].needs, *lack.needs])
                lacks[index] = lack
        if self._meets is None:
            self._add_join_margins(entry, lacks)
        return lacks

    def _add_join_margins(self, start: States, lacks: dict[int, Lack]) -> None:
        panel, code, blocks = self._panel, self._code, self._blocks
        padding = [0] * len(code)
        for index, lack in lacks.items():
            padding[index] = sum(effects.wait_states for effects, _, _ in lack.pads)
        for place, observer in enumerate(panel.flow_observers):
            if isinstance(observer, Hazards):
                states = [self.entries[number][place] for number in range(len(blocks))]
                for index, need in observer.margins(code, blocks, states, start[place], padding):
                    needs, pads = lacks.get(index, ((), ()))
                    lacks[index] = Lack([*needs, need], [*pads, *panel.padder.meet([need])])

    def _settle(self, root: int) -> Iterator[None]:
        # A loop settles before the code after it is looked at. It is gone through to its end each
        # time, since starting again at every back edge would take a pass for each of them.
        queue, queued = [root], {root, len(self._blocks)}
        again: list[int] = []
        visited = loop_end = 0
        while queue or again:
            if again and (not queue or queue[0] > loop_end):
                while again:
                    heapq.heappush(queue, again.pop())
            number = heapq.heappop(queue)
            queued.remove(number)
            loop_end = max(loop_end, self._last_latch.get(number, 0))
            block = self._blocks[number]
            self._panel.restore(self.entries[number])
            lacks = self.lacks[number] = {}
            for start in range(block.start, block.stop, PIECE):
                piece = range(start, min(start + PIECE, block.stop))
                self._visit(piece, lacks)
                visited += len(piece)
                if visited >= PIECE:
                    visited = 0
                    yield
            state = self._panel.save()
            for successor in block.successors:
                known = self.entries.get(successor)
                merged = state if known is None else self._panel.merge(known, state)
                if merged != known:
                    self.entries[successor] = merged
                    if successor not in queued:
                        queued.add(successor)
                        if successor > number:
                            heapq.heappush(queue, successor)
                        else:
                            again.append(successor)

    def _visit(self, piece: range, lacks: dict[int, Lack]) -> None:
        panel, meets = self._panel, self._meets
        routes, clock = panel.routes, panel.clock
        for index in piece:
            effects, instruction = self._code[index], self._instructions[index]
            route = routes[effects.form]
            if needs := route.needs(effects):
                met = [need for need in needs if meets(need, instruction)] if meets else needs
                lacks[index] = Lack(needs, panel.pad(met))
            clock.now += effects.wait_states
            for observe in route.observes:
                observe(effects, instruction)
