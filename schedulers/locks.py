"""The lock table. No stream takes a lock while one beside it holds any, so it is one stack."""

from asyncgen.errors import LockError
from asyncgen.ir import masks
from asyncgen.ir.instruction import Instruction, cite
from asyncgen.ir.locks import Lock
from schedulers.lanes import Value
from schedulers.stream import Stream

GUARDED = {Lock.M0: masks.M0, Lock.VCC: masks.VCC, Lock.SCC: masks.SCC}
_EXCLUSIVE = (Lock.Branch, Lock.SCC)


class Hold:
    """One lock, from when it is taken until it is released."""

    __slots__ = ("bound", "exclusive", "instruction", "lanes", "lock", "stream", "unresolved")

    def __init__(self, lock: Lock, stream: Stream, bound: Hold | None) -> None:
        self.lock = lock
        self.stream = stream
        self.instruction = stream.instruction
        self.exclusive = lock in _EXCLUSIVE
        self.bound = bound or (self if self.exclusive else None)
        """The stream's outermost Branch or SCC hold, within which its branches must stay."""
        self.unresolved: dict[str, Instruction] = {}
        """Branches whose labels have not come yet."""
        self.lanes: tuple[Value, bool] = ((), False)
        """EXEC, and whether VGPRs were indexed, when it was taken."""


class LockTable:
    def __init__(self) -> None:
        self.holds: list[Hold] = []

    def own(self, stream: Stream) -> Hold | None:
        """The top lock of a stream that is able to issue."""
        return self.holds[-1] if self.holds and self.holds[-1].stream is stream else None

    def own_exclusive(self, stream: Stream) -> Hold | None:
        """Its innermost Branch or SCC hold."""
        for hold in reversed(self.holds):
            if hold.stream is stream and hold.exclusive:
                return hold
        return None

    def holder_around(self, stream: Stream) -> Stream | None:
        """The innermost stream that holds a lock and is, or encloses, this one."""
        for hold in reversed(self.holds):
            if stream.is_inside(hold.stream):
                return hold.stream
        return None

    def only_runner(self) -> Stream | None:
        """The stream that keeps out all but those nested in it, if there is one."""
        for hold in reversed(self.holds):
            if hold.exclusive:
                return hold.stream
        return None

    def against(self, stream: Stream, writes: int, taking: bool) -> Hold | None:
        """Another stream's hold that keeps this one from these writes, or from taking a lock."""
        for hold in reversed(self.holds):
            if stream.is_inside(hold.stream):
                break
            if taking or writes & GUARDED.get(hold.lock, 0):
                return hold
        return None

    def take(self, stream: Stream, lock: Lock) -> Hold:
        top = self.own(stream)
        if top and lock < top.lock:
            raise LockError(
                f"{cite(stream.instruction)} takes {lock} while its stream holds {top.lock}; "
                f"take locks in the order {', '.join(map(str, Lock))}"
            )
        self.holds.append(Hold(lock, stream, top.bound if top else None))
        return self.holds[-1]

    def release(self, stream: Stream) -> Hold:
        if not self.own(stream):
            raise LockError(f"{cite(stream.instruction)} unlocks, but {stream} holds no lock")
        return self.holds.pop()
