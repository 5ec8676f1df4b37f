"""What holds a waiting instruction back, and what issuing it changes for the other streams."""

from collections import defaultdict
from collections.abc import Callable

from asyncgen.errors import InstructionError, LockError
from asyncgen.ir import masks, pseudo
from asyncgen.ir.instruction import cite
from asyncgen.ir.signals import Signal
from asyncgen.isa.form import Form
from observers.blocks import branch_target
from observers.memo import Memo
from schedulers.control import Control
from schedulers.flags import Flag
from schedulers.host import Host, Outlet
from schedulers.locks import GUARDED, LockTable
from schedulers.lots import ASLEEP, Lots
from schedulers.posts import Posts
from schedulers.races import Races
from schedulers.strands import joined
from schedulers.stream import Stream
lazy from schedulers.tree import Tree

Obstacle = Callable[[], str]
"""Says what a stream is waiting for. Only a deadlock asks."""


class Rules:
    """Only steps that are not plain come here."""

    tree: Tree

    def __init__(self, host: Host, outlet: Outlet) -> None:
        self._strict = host.strict
        self._preparer = host.preparer
        self.locks = LockTable()
        self.races = Races(host.strict, host.preparer)
        self._control = Control(host, self.locks, outlet)
        self.lanes = self._control.lanes
        self._flags = [
            Flag(lock, 1 << bit) for lock, mask in GUARDED.items() for bit in next(masks.runs(mask))
        ]
        self._flags_in = Memo[int, list[Flag]](
            lambda mask: [flag for flag in self._flags if flag.mask & mask]
        )
        self._readers: dict[Stream, int] = {}
        """The streams whose waiting instruction reads a flag of their own, and which."""
        self._posts = defaultdict[Signal, Posts](lambda: Posts(host.strict))
        self._unsettled: set[Posts] = set()
        self.ended_by: Stream | None = None
        """The stream whose s_endpgm nothing has made up for with a label."""
        self._in_code = True
        self._watched = 0
        """The registers that have held a copy of EXEC."""
        self.watchful = False
        """Even plain steps must come here."""

    def waiting(self, stream: Stream) -> None:
        """The stream has a new waiting instruction, which reads a flag."""
        for flag in self._flags_in[stream.step.effects.reads & masks.FLAGS]:
            if flag.is_own(stream):
                self._readers[stream] = self._readers.get(stream, 0) | flag.mask

    def obstacle(self, stream: Stream) -> Obstacle | None:
        step = stream.step
        effects = step.effects
        if step.pending and step.pending.homeless:
            return lambda: "registers"
        if step.ordinary and not (self._readers or self.locks.holds):
            return None
        if effects.form.name == pseudo.AWAIT:
            signal, count = effects.operands
            posts = self._posts[signal].count
            if posts < count:
                return lambda: f"post {count} of {signal}, which has had {posts}"
        return self.contention(stream)

    def park(self, stream: Stream, lots: Lots) -> None:
        """Put a stream that is held back in the lot for its reason, if there is one."""
        effects = stream.step.effects
        if effects.form.name == pseudo.AWAIT:
            signal, count = effects.operands
            if self._posts[signal].count < count:
                self._posts[signal].sleepers.setdefault(count, []).append(stream)
                lots.park(stream, ASLEEP)
        elif stream not in self._readers and self.locks.holder_around(stream) is not stream:
            wants = (any(effects.locks), effects.writes & masks.FLAGS, _leaves(effects.form))
            if any(wants):
                lots.park(stream, wants)

    def contention(self, stream: Stream) -> Obstacle | None:
        """The locks, readers of flags and unfinished streams that hold it back."""
        step = stream.step
        effects = step.effects
        taking, writes = any(effects.locks), effects.writes & masks.FLAGS
        ending = not step.ordinary and _leaves(effects.form)
        if not (taking or writes or ending):
            return None
        holder = None
        if self.locks.holds:
            if hold := self.locks.against(stream, writes, taking):
                return lambda: (
                    f"{hold.stream} to release the {hold.lock} of {cite(hold.instruction)}"
                )
            holder = self.locks.holder_around(stream)
            if holder is stream:
                return None
        if self._readers and (reader := self._reader_against(stream, writes, taking, holder)):
            flags = self._readers[reader]
            return lambda: (
                f"{reader} to read its {masks.describe(flags)} at {cite(reader.instruction)}"
            )
        if ending and (other := self._unfinished_beside(holder)):
            return lambda: f"{other} to finish"
        return None

    def _reader_against(
        self, stream: Stream, writes: int, taking: bool, holder: Stream | None
    ) -> Stream | None:
        for other, reads in self._readers.items():
            if other is stream or (holder and not other.is_inside(holder)):
                continue
            # If two readers both want a lock, one has to go first.
            tied = stream in self._readers and any(other.step.effects.locks)
            tied |= stream.placed and other.placed  # Their order is the author's.
            if reads & writes or (taking and not tied):
                return other
        return None

    def _unfinished_beside(self, holder: Stream | None) -> Stream | None:
        for other in self.tree.leaves:
            ending = _leaves(other.step.effects.form)
            if not ending and (not holder or other.is_inside(holder)):
                return other
        return None

    def before_issue(self, stream: Stream, alone: bool) -> None:
        """Raises AsyncgenError if the waiting instruction breaks a rule."""
        effects = stream.step.effects
        form = effects.form
        for lock in effects.locks:
            if lock is None:
                break
            self._control.taken(self.locks.take(stream, lock))
            self.tree.refocus()
        if effects.touched & masks.FLAGS:
            self._use_flags(stream, effects.reads & masks.FLAGS, effects.writes & masks.FLAGS)
        if stream.step.ordinary and not self.watchful:
            return
        if "pseudo" in form.traits:
            self._pseudo(stream, form.name)
        else:
            self._check_reachable(stream)
            if "branch" in form.traits:
                backward = self._control.branch(stream, effects)
                for flag in self._flags:
                    flag.branch(stream, branch_target(effects), backward, self._may_share(flag))
            self._control.instruction(stream, alone, self.races.active)
            if self.lanes.saved_in & ~self._watched:
                self._watch_copies_of_exec()
        watchful = bool(self.ended_by) or not self._in_code
        if watchful and not self.watchful:
            for other in self.tree.leaves:
                other.frees = -1
        self.watchful = watchful

    def _watch_copies_of_exec(self) -> None:
        self._watched |= self.lanes.saved_in
        self._preparer.watch(self._watched)
        for leaf in self.tree.leaves:  # Their steps have been prepared already.
            leaf.step.plain = leaf.step.ordinary = False

    def _check_reachable(self, stream: Stream) -> None:
        if not self._in_code:
            raise InstructionError(
                f"{cite(stream.instruction)} is not in a code section; put data after the code, "
                "or keep it together with its .text under Lock.Branch"
            )
        if _leaves(stream.step.effects.form):
            self.ended_by = stream
            if self._strict and (other := self._unfinished_beside(None)):
                raise LockError(
                    f"{cite(stream.instruction)} must wait for {other} to finish, and cannot while "
                    "a lock is held; put it after the scheduler, or its stream last in a Sequential"
                )
        elif self.ended_by and self.ended_by is not stream and self._strict:
            raise LockError(
                f"{cite(stream.instruction)} could never run, since it follows the end of "
                f"{self.ended_by}"
            )

    def release_locks(self, stream: Stream) -> None:
        """The stream has issued an instruction that unlocks."""
        locks = stream.step.effects.locks
        for lock in locks[locks.index(None) :]:
            if lock is None:
                self._control.released(self.locks.release(stream), not self.ended_by)
            else:
                self._control.taken(self.locks.take(stream, lock))
        self.tree.refocus()

    def _use_flags(self, stream: Stream, reads: int, writes: int) -> None:
        if reads:
            self._readers.pop(stream, None)
            for flag in self._flags_in[reads]:
                flag.read(stream, self._may_share(flag))
        for flag in self._flags_in[writes]:
            flag.write(stream)

    def _may_share(self, flag: Flag) -> bool:
        return not self._strict or bool(self._preparer.may_race() & flag.mask)

    def _pseudo(self, stream: Stream, name: str) -> None:
        operands = stream.step.effects.operands
        if name == pseudo.LABEL:
            self.ended_by = None
            self._control.label(stream, operands[0])
            for flag in self._flags:
                flag.label(operands[0], in_hold=bool(self.locks.holds))
        elif name == pseudo.DIRECTIVE:
            self._in_code = pseudo.in_code_after(operands[0], self._in_code)
        elif name == pseudo.POST:
            posts = self._posts[operands[0]]
            posts.post(stream)
            for sleeper in posts.sleepers.pop(posts.count, ()):
                sleeper.unpark()
            self._unsettled.add(posts)
            self.races.new_strand(stream, stream.before)
        elif name == pseudo.AWAIT and operands[1] > 0:
            posted = self._posts[operands[0]].wait(stream, operands[1])
            self.races.new_strand(stream, joined(stream.before, posted))

    def settle(self) -> None:
        """No streams run side by side any more."""
        self.races.settle()
        for flag in self._flags:
            flag.settle()
        while self._unsettled:
            self._unsettled.pop().settle()


def _leaves(form: Form) -> bool:
    """Whether control goes from here to somewhere that is no label."""
    return "end" in form.traits or "jump" in form.traits
