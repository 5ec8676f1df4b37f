"""Finds registers and LDS buffers that unordered streams share.

Whether two accesses are ordered is a matter of their strands, so the verdict does not depend on the
schedule. A stream's `unread` and `unwritten` hold what its strand has yet to touch, and the engine
comes here only for those.
"""

from asyncgen.errors import InstructionError, RaceError
from asyncgen.ir import masks
from asyncgen.ir.instruction import Instruction, cite
from asyncgen.ir.tokens import Token
from observers.memo import Memo
from schedulers.host import Preparer
from schedulers.strands import SETTLED, SETTLED_STRAND, Before, Chains, Strand, includes, precedes
from schedulers.stream import Stream

LDS_ACCESS = 1 << masks.REGISTER_BITS
BARRIER = LDS_ACCESS << 1
_FIRST_TOKEN_BIT = masks.REGISTER_BITS + 2
_BITS = 4096
# Locks, not ordering, keep the flags and EXEC right.
_TRACKED = (1 << _BITS) - 1 & ~(masks.FLAGS | masks.EXEC)
_RIVAL = {
    masks.REGISTER_BITS: masks.REGISTER_BITS + 1,
    masks.REGISTER_BITS + 1: masks.REGISTER_BITS,
}
_BITS_OF = Memo[int, list[int]](lambda mask: [bit for run in masks.runs(mask) for bit in run])

_Access = tuple[Strand, Stream, Instruction]


class TokenBits:
    """The bits that stand for tokens, above those of the registers."""

    def __init__(self) -> None:
        self._rings: dict[str, tuple[int, int]] = {}
        self._next = _FIRST_TOKEN_BIT

    def of(self, token: Token) -> int:
        first, slots = self._rings.setdefault(token.name, (self._next, token.slots))
        if slots != token.slots:
            raise InstructionError(f"{token.name} names rings of {slots} and {token.slots} slots")
        if first + slots > _BITS:
            del self._rings[token.name]
            raise InstructionError(f"a context takes {_BITS - _FIRST_TOKEN_BIT} tokens")
        self._next = max(self._next, first + slots)
        return 1 << first + token.slot


class Races:
    """Orders strands, and checks accesses while any streams run side by side."""

    def __init__(self, strict: bool, preparer: Preparer) -> None:
        self._strict = strict
        self._preparer = preparer
        self.active = False
        self.episode = 0
        """Strands are numbered afresh each time that streams begin to run side by side."""
        self._chains = Chains()
        self._writers: dict[int, _Access] = {}
        self._readers: dict[int, dict[int, _Access]] = {}
        """The last on each chain, which stands for those before it."""

    def new_strand(self, stream: Stream, before: Before) -> None:
        """Go on with `stream` after the strands of `before`."""
        if not self.active:
            stream.strand, stream.before = SETTLED_STRAND, SETTLED
            stream.unread = stream.unwritten = 0
            return
        chain, place = stream.strand = self._chains.after(before, stream.strand[0])
        stream.before = {**before, chain: place}
        if self._strict:
            stream.unread = stream.unwritten = _TRACKED ^ _TRACKED & self._preparer.free_for_all

    def settle(self) -> None:
        """No streams run side by side any more, so all that happened is before all that will."""
        self.active = False
        self._chains = Chains()
        self.episode += 1
        self._writers.clear()
        self._readers.clear()

    def check_adding(self, adder: Stream, earlier: Before) -> None:
        """Raises RaceError unless the strands of `earlier` come before this stream."""
        if self._strict and not includes(adder.before, earlier):
            raise RaceError(
                f"race: {adder} and a stream that nothing orders against it both add to one "
                "Sequential, so the order of what they add would depend on the schedule"
            )

    def record(self, stream: Stream, reads: int, writes: int) -> None:
        """Raises RaceError if the stream's waiting instruction races with an earlier one."""
        writes &= stream.unwritten
        reads &= stream.unread
        stream.unwritten ^= writes
        stream.unread &= ~(reads | writes)
        access, chain = (stream.strand, stream, stream.instruction), stream.strand[0]
        may_race = self._preparer.may_race()
        writers, readers = self._writers, self._readers
        for bit in _BITS_OF[writes & ~may_race]:
            if bit in writers:
                _check(writers[bit], stream, bit)
            if bit in readers:
                for earlier in readers.pop(bit).values():
                    _check(earlier, stream, bit)
            writers[bit] = access
        # What may race is noted as read, so that `release` can find who touched it.
        for bit in _BITS_OF[reads & ~writes | writes & may_race]:
            if bit in writers and not may_race >> bit & 1:
                _check(writers[bit], stream, bit)
            if bit in _RIVAL:
                for earlier in readers.get(_RIVAL[bit], {}).values():
                    _check(earlier, stream, bit)
            readers.setdefault(bit, {})[chain] = access

    def release(self, registers: int) -> None:
        """These were freed. Whatever holds them next is another value."""
        if not (self._writers or self._readers):
            return
        streams = set()
        for bit in _BITS_OF[registers]:
            if bit in self._writers:
                streams.add(self._writers.pop(bit)[1])
            if bit in self._readers:
                streams.update([stream for _, stream, _ in self._readers.pop(bit).values()])
        for stream in streams:
            stream.unread |= registers
            stream.unwritten |= registers


def _check(earlier: _Access, stream: Stream, bit: int) -> None:
    strand, other, instruction = earlier
    if precedes(strand, stream.before):
        return
    if bit in _RIVAL:
        what, remedy = "are an LDS access and a barrier", ""
    else:
        shared = masks.describe(1 << bit) if bit < masks.REGISTER_BITS else "an LDS token"
        what, remedy = f"share {shared}, which one writes", ", or call ctx.allow_races"
    raise RaceError(
        f"race: {cite(instruction)} in {other} and {cite(stream.instruction)} "
        f"in {stream} {what}, and nothing orders them; "
        f"put them in a Sequential or order them with a Signal{remedy}"
    )
