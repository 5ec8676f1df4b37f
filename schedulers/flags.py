"""Whose value SCC, VCC and M0 hold, so that a forgotten lock is an error and never a wrong answer.

A value is a stream's own if its write comes before the stream under every schedule.
"""

from asyncgen.errors import LockError, RaceError
from asyncgen.ir.instruction import Instruction, cite
from asyncgen.ir.locks import Lock
from schedulers.strands import SETTLED_RIVAL, SETTLED_STRAND, Strand, precedes
from schedulers.stream import Stream


class Flag:
    """SCC, M0 or half of VCC."""

    def __init__(self, lock: Lock, mask: int) -> None:
        self.lock = lock
        self.mask = mask
        self._writes: dict[Strand, Instruction] = {}
        """Each strand's last write."""
        self._strand: Strand | None = None
        """That of the value that it holds."""
        self._rivals: dict[int, int] = {}
        """By chain, the strand whose write would have been the last under another schedule."""
        self._unset_reads: dict[Strand, Instruction] = {}
        self._foreign: Instruction | None = None
        """Another stream's write that still reaches here, by a branch over the stream's own."""
        self._foreign_at: dict[str, Instruction] = {}
        self._heads: list[str] = []
        """The labels since it was last read or written."""
        self._first_reads: dict[str, Instruction] = {}
        """By label, what reads the value that arrives there."""

    def is_own(self, stream: Stream) -> bool:
        return self._strand is not None and precedes(self._strand, stream.before)

    def read(self, stream: Stream, may_race: bool) -> None:
        """Raises LockError or RaceError unless it holds the value that the stream means."""
        if self._heads:
            self._first_reads.update(dict.fromkeys(self._heads, stream.instruction))
            self._heads.clear()
        self._check(stream, stream.instruction, may_race)

    def branch(self, stream: Stream, label: str, backward: bool, may_race: bool) -> None:
        if backward:
            if label in self._first_reads:
                self._check(stream, self._first_reads[label], may_race)
        elif self._strand and not self.is_own(stream):
            self._foreign_at[label] = self._writes[self._strand]
        elif self._foreign:
            self._foreign_at[label] = self._foreign

    def label(self, name: str, in_hold: bool) -> None:
        self._foreign = self._foreign_at.pop(name, self._foreign)
        if in_hold:
            self._heads.append(name)

    def _check(self, stream: Stream, reader: Instruction, may_race: bool) -> None:
        if self._foreign and self.is_own(stream):
            raise LockError(
                f"on one path {cite(reader)} reads the {self.lock} that {cite(self._foreign)} in "
                f"another stream wrote; hold Lock.Branch from its own stream's write to the read"
            )
        if self._strand is None:
            if not may_race:
                self._unset_reads[stream.strand] = reader
        elif not self.is_own(stream):
            current = self._writes[self._strand]
            meant = [strand for strand in self._writes if precedes(strand, stream.before)]
            if meant:
                raise LockError(
                    f"{cite(reader)} reads the {self.lock} that "
                    f"{cite(self._writes[meant[-1]])} wrote, but {cite(current)} in another "
                    f"stream has overwritten it; hold Lock.{self.lock} from the write to the read"
                )
            if not may_race:
                raise self._race(reader, current)
        elif self._rivals and not may_race and (rivals := self._rivals_before(stream)):
            raise RaceError(
                f"race: {cite(reader)} reads {self.lock} from either "
                f"{cite(self._writes[rivals[-1]])} or "
                f"{cite(self._writes[self._strand])}, since nothing orders their streams"
            )

    def write(self, stream: Stream) -> None:
        self._foreign = None
        if self._heads:
            self._heads.clear()
        if self._unset_reads:
            for strand, reader in self._unset_reads.items():
                if not precedes(strand, stream.before):
                    raise self._race(reader, stream.instruction)
        if self._strand is not stream.strand:
            if self._strand:
                self._rivals[self._strand[0]] = self._strand[1]
            for chain, _ in self._rivals_before(stream):
                del self._rivals[chain]
            self._strand = stream.strand
        elif self._strand is SETTLED_STRAND:
            self._rivals.clear()
        self._writes[stream.strand] = stream.instruction

    def _rivals_before(self, stream: Stream) -> list[Strand]:
        rivals, before, found = self._rivals, stream.before, []
        for chain in rivals if len(rivals) < len(before) else before:
            if chain in rivals and rivals[chain] <= before.get(chain, 0):
                found.append((chain, rivals[chain]))
        return found

    def settle(self) -> None:
        """All strands have joined. Two stand for the last writer and for any rival."""
        self._unset_reads.clear()
        if self._strand:
            writes = {SETTLED_STRAND: self._writes[self._strand]}
            if self._rivals:
                writes[SETTLED_RIVAL] = self._writes[self._rivals.popitem()]
                self._rivals = dict([SETTLED_RIVAL])
            self._writes, self._strand = writes, SETTLED_STRAND

    def _race(self, reader: Instruction, writer: Instruction) -> RaceError:
        return RaceError(
            f"race: {cite(reader)} reads {self.lock}, which its own stream has not written and "
            f"{cite(writer)} in another stream does; put both in one stream, under Lock.{self.lock}"
        )
