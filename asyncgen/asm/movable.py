"""A file's blocks as reordering takes them, and the way back from new orders to text."""

import copy
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from asyncgen.asm.listing import BYTE_ORDER_MARK
from asyncgen.asm.program import Program
from asyncgen.ir import pseudo
from asyncgen.ir.effects import Effects
from observers.blocks import Block
from schedulers.reordering.dependences import Dependences
from schedulers.reordering.kinds import CHANGES_WHAT_FOLLOWS, GUARD, Kind, guard, kind_of
from schedulers.reordering.written_waits import WrittenWaits


class Item(NamedTuple):
    """An instruction, or a guard that stands for part of the wait at `statement`."""

    statement: int
    effects: Effects


class Movable:
    """Comments on lines of their own, and `.loc`, travel with the instruction after them."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.blocks = program.blocks
        self._own_line = self._with_own_line()
        self._fixed: set[int] = set()
        self._counted: set[int] = set()
        self._replaced: dict[int, list[Effects]] = {}
        """The nops and waits that are derived anew, with the guards that stand for each."""
        self._waits = WrittenWaits(program.code, self.blocks, program.predecessors)
        self._untraced: set[str] = set()
        frozen = self._frozen()
        for number, block in enumerate(self.blocks):
            self._sort_out(number, block, frozen)
        if self._untraced:  # Any access on these counters may be where a count ends.
            code = enumerate(program.code)
            self._counted.update(n for n, e in code if self._untraced.intersection(e.form.counters))

    def items(self, block: Block, *, as_written: bool = False) -> list[Item]:
        """The block in program order, with guards for the padding that is derived anew."""
        code, replaced = self.program.code, {} if as_written else self._replaced
        return [
            Item(index, effects)
            for index in range(block.start, block.stop)
            if not self._is_remark(index)
            for effects in replaced.get(index, (code[index],))
        ]

    def dependences(self, items: Sequence[Item]) -> Dependences:
        def among(statements: set[int]) -> set[int]:
            return {n for n, item in enumerate(items) if item.statement in statements}

        return Dependences([i.effects for i in items], among(self._fixed), among(self._counted))

    def _with_own_line(self) -> set[int]:
        """The statements whose whole line can be moved."""
        listing = self.program.listing
        # A label that the reader made up has no text.
        real = [s for s in listing.statements if s.text or s.instruction.name != pseudo.LABEL]
        sharing = Counter(statement.line for statement in real)
        return {
            index
            for index, statement in enumerate(listing.statements)
            if sharing[statement.line] == 1
            and listing.begun_in_comment.isdisjoint((statement.line, statement.line + 1))
            and statement.column >= 0
            and not listing.printable[statement.line].startswith(BYTE_ORDER_MARK)
        }

    def _frozen(self) -> set[int]:
        """The statements whose place or size something counts on."""
        code = self.program.code
        frozen = {
            index
            for distance in self.program.listing.distances
            if distance.symbolic is None
            for index in (distance.owner, *distance.span)
        }
        special = {form for form in {e.form for e in code} if form in CHANGES_WHAT_FOLLOWS}
        for start, stop, _ in self.blocks:
            if names := [e.form.name for e in code[start:stop] if e.form in special]:
                frozen.update(range(start, stop))
                switches = [name for name in names if name.endswith(("_idx_on", "_idx_off"))]
                if switches and switches[-1].endswith("_on"):
                    return set(range(len(code)))  # Any register number may mean another.
        return frozen

    def _sort_out(self, number: int, block: Block, frozen: set[int]) -> None:
        code = self.program.code
        after_side_effect = False
        for index in range(block.start, block.stop):
            if self._is_remark(index):
                continue
            effects = code[index]
            traits = effects.form.traits
            fixed = index in frozen or index not in self._own_line
            if effects.waits:
                purpose = self._waits.purpose(number, index)
                fixed |= purpose.unseen
                self._untraced.update(purpose.untraced)
                if purpose.registers_alone and not fixed:
                    loaded = dict.fromkeys(code[at].writes for at in purpose.accesses)
                    self._replaced[index] = list(map(guard, loaded))
                    # It stays as written if its own block does, whatever becomes of the others.
                    own = range(block.start, block.stop)
                    self._counted.update(at for at in purpose.youngest if at not in own)
                else:
                    self._counted.update(purpose.youngest)
            # Those after the like of s_icache_inv or s_setreg may be for a rule that is not ours.
            if "nop" in traits and not fixed and not after_side_effect:
                self._replaced[index] = []
            elif kind_of(effects) is Kind.BOUNDARY:
                fixed = True
                after_side_effect |= "pseudo" not in traits
            else:
                after_side_effect = False
            if fixed:
                self._fixed.add(index)

    def _is_remark(self, index: int) -> bool:
        statement = self.program.listing.statements[index]
        name = statement.instruction.name
        return name == pseudo.COMMENT or (
            name == pseudo.DIRECTIVE and statement.text.split()[0] == ".loc"
        )

    def text(self, changed: Iterable[Block], padded: Iterable[tuple[Item, Sequence[str]]]) -> bytes:
        """The file with these blocks rewritten. `padded` is every item, after the lines given."""
        listing = copy.copy(self.program.listing)
        lines, remaining = listing.printable, list(listing.printable)
        statements = listing.statements
        region_of: dict[int, int] = {}
        carried: dict[int, list[str]] = {}
        for block in changed:
            first, remarks = None, list[int]()
            for index in range(block.start, block.stop):
                if self._is_remark(index):
                    remarks += [index] if index in self._own_line else []
                elif index in self._fixed:
                    first, remarks = None, []
                else:
                    rows = [statements[at].line for at in (*remarks, index)]
                    if index in self._replaced:
                        rows = rows[-1:]
                    else:
                        carried[index], remarks = [lines[row].rstrip("\r\n") for row in rows], []
                    first = region_of[index] = index if first is None else first
                    for row in rows:
                        # Lines that are put before this one take its line end, and no indentation.
                        remaining[row] = ""
        added: dict[int, list[str]] = {}
        for (index, effects), pads in padded:
            if index in region_of:
                line = lines[statements[index].line]
                indent = line[: len(line) - len(line.lstrip())]
                own = [] if effects.form is GUARD else carried[index]
                added.setdefault(region_of[index], []).extend([indent + p for p in pads] + own)
            else:
                added.setdefault(index, []).extend(pads)
        listing.printable = remaining
        return listing.with_insertions(added)
