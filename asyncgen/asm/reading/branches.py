"""Giving every branch a label to go to."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from asyncgen.asm.listing import Distance, Rewrite, Statement
from asyncgen.asm.reading import directives
from asyncgen.asm.reading.addresses import Addresses
from asyncgen.asm.reading.comments import split_comment
from asyncgen.asm.reading.labels import Labels
from asyncgen.asm.reading.long_branches import ADD_PC, GET_PC, Walk, label_difference, signed_number
from asyncgen.asm.reading.parser import Parser, marked
from asyncgen.errors import ReadError, suggestion
from asyncgen.ir import pseudo
from asyncgen.ir.instruction import TOKENS, spelled

_ONE_WORD = re.compile(r"\.(long|int|4byte)\s[^,]*", re.IGNORECASE)
_WORD = 4
"""The size of a branch and of `s_getpc`, which count from their own end."""


class _Counted(NamedTuple):
    """A Distance whose ends are not yet indexes, since labels are still to be put in."""

    owner: Statement
    start: Statement | str
    end: Statement | str
    rewrite: Rewrite | None = None


class Branches:
    def __init__(self, parser: Parser, addresses: Mapping[int, int] | None) -> None:
        """`addresses` are those of the printable lines, if they came from an object file."""
        self._parser = parser
        self._statements = parser.listing.statements
        self._labels = Labels(self._statements)
        self._addresses = Addresses(parser, addresses)
        self._from_object = addresses is not None
        self._counted: list[_Counted] = []

    def resolve(self) -> None:
        uses: Counter[str] = Counter()
        starts = []
        for index, statement in enumerate(self._statements):
            if effects := statement.effects:
                if "target" in effects.form.roles:
                    uses[self._branch(index, statement)] += 1
                elif effects.form.name in GET_PC:
                    starts.append(index)
                elif effects.form.name == ADD_PC and (label := self._added_to_pc(index, statement)):
                    statement.jumps_to = label
                    uses[label] += 1
        for start in starts:
            self._long_branch(start, Walk(self._statements, self._labels, uses, start))
        self._join_sections()
        self._labels.insert_made_up()
        if self._counted:
            self._record_distances()

    def _branch(self, index: int, statement: Statement) -> str:
        old = statement.instruction
        *others, written = old.operands
        if isinstance(written, int):
            label = self._numeric(index, statement, written)
        else:
            label = self._named(index, statement, str(written))
        statement.jumps_to = label
        if label != written:
            operands = (*others, label)
            effects = self._parser.binder.bind(old.name, operands, old.modifiers)
            pairs = {TOKENS: old.tokens} if old.tokens else {}
            statement.instruction = spelled(old.name, operands, pairs, old.comment, *old.source)
            statement.effects = marked(effects, old.tokens)
        return label

    def _named(self, index: int, statement: Statement, written: str) -> str:
        name = self._parser.symbols.spell_out(written)
        if label := self._labels.find(name, index):
            return label
        raise ReadError(
            f"{statement.instruction.source}: the branch target {written} is not a label in code"
            + suggestion(name, self._labels.places)
        )

    def _numeric(self, index: int, statement: Statement, words: int) -> str:
        distance = _WORD + _WORD * ((words + 2**15) % 2**16 - 2**15)
        goal = self._addresses.statement_at(index, distance, statement)
        if goal is None:
            raise ReadError(
                f"{statement.instruction.source}: `{statement.text}` does not land on the start "
                "of an instruction"
            )
        label = self._labels.before(goal)
        self._counted.append(_Counted(statement, statement, label, self._rewrite(statement, label)))
        return label

    def _rewrite(self, branch: Statement, label: str) -> Rewrite | None:
        """None if it shares a data directive with other words."""
        rest = self._parser.lines[branch.line][branch.column :] if branch.column >= 0 else ""
        written = split_comment(rest)[0].rstrip()
        if written != branch.text and not _ONE_WORD.fullmatch(written):
            return None
        return Rewrite(len(written), re.sub(r"^([^,]*,|\w+).*", rf"\1 {label}", branch.text))

    def _added_to_pc(self, index: int, jump: Statement) -> str | None:
        """Where an `s_add_pc_i64`, which counts from its own end, goes."""
        statements = self._statements
        if difference := label_difference(statements, self._labels, index, index):
            self._counted.append(_Counted(jump, jump, statements[difference[1]]))
            return difference[0]
        offset = signed_number(jump.instruction.operands[0])
        if offset is None:
            return None
        end = next(
            (at for at in range(index + 1, len(statements)) if statements[at].effects), index
        )
        goal = self._addresses.statement_at(end, offset, jump) if end > index else None
        if goal is None:
            return None
        label = self._labels.before(goal)
        self._counted.append(_Counted(jump, jump, label))
        return label

    def _long_branch(self, start: int, walk: Walk) -> None:
        statements = self._statements
        getpc = statements[start]
        if walk.last_pinned > start:
            self._counted.append(_Counted(getpc, getpc, statements[walk.last_pinned]))
        for index, (label, offset) in walk.jumps.items():
            jump = statements[index]
            if offset or not label:
                base, skip = (self._labels.places[label], 0) if label else (start, _WORD)
                goal = self._addresses.statement_at(base, offset + skip, jump)
                if goal is None:
                    continue
                label = self._labels.before(goal)
                self._counted.append(_Counted(jump, statements[base], label))
            jump.jumps_to = label
        if not any(statements[index].jumps_to for index in walk.jumps):
            if self._from_object:
                reason = f"{getpc.instruction.source} takes an address that only a linker can mend"
                self._parser.listing.incomplete = reason
            elif walk.adds_number:
                self._counted.append(_Counted(getpc, statements[0], statements[-1]))

    def _join_sections(self) -> None:
        """Where a file leaves a code section, point at the place where it takes it up again."""
        if not self._parser.switches:
            return
        section = ".text"
        left: dict[str, Statement] = {}
        for index, statement in enumerate(self._statements):
            if statement in self._parser.switches:
                statement.falls_through = False
                left.setdefault(section, statement)
                section = self._parser.switches[statement]
            elif section in left and (
                statement.effects
                or statement in self._parser.data
                or statement.instruction.name == pseudo.LABEL
            ):
                left.pop(section).jumps_to = self._labels.before(index)

    def _record_distances(self) -> None:
        places: dict[Statement | str, int] = {}
        alignments = [0]
        """How many alignments precede each statement."""
        for index, statement in enumerate(self._statements):
            places[statement] = index
            if statement.instruction.name == pseudo.LABEL:
                places[str(statement.instruction.operands[0])] = index
            words = statement.text.lower().split(None, 1)
            alignments.append(alignments[-1] + (bool(words) and words[0] in directives.ALIGNING))
        for owner, start, end, rewrite in self._counted:
            first, last = sorted((places[start], places[end]))
            # The size of padding depends on all that precedes it.
            padded = alignments[first] != alignments[last]
            span = range(0 if padded else first + 1, last + 1)
            self._parser.listing.distances.append(Distance(places[owner], span, rewrite))
