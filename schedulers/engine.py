"""The one engine that sees every nested scheduler and stream.

It holds one waiting instruction for each stream, chooses at the moment of emission, and resumes a
producer only once its last instruction has gone.
"""

from collections.abc import Iterable
from types import AsyncGeneratorType

from asyncgen.errors import AsyncgenError, LockError
from asyncgen.ir import masks, pseudo
from asyncgen.ir.instruction import Instruction, Made, cite
from observers.flow import finish
from schedulers.choosing import Chooser
from schedulers.closing import close_all
from schedulers.current import ENGINE
from schedulers.host import NO_STEP, Host, Outlet, Step
from schedulers.pacing import Pacer
from schedulers.rules import Rules
from schedulers.scheduler import Scheduler
from schedulers.sources import Items, blame, open_source
from schedulers.stream import Producer, Stream
from schedulers.tree import Tree

_PULL = sentinel("_PULL")
_END = sentinel("_END")
_COMMENT = (pseudo.COMMENT, ())


class Engine:
    def __init__(self, host: Host, outlet: Outlet) -> None:
        self.host = host
        self._outlet = outlet
        self._preparer = host.preparer
        self.rules = Rules(host, outlet)
        self.tree = self.rules.tree = Tree(self, self.rules)
        self.chooser = Chooser(self)
        self.frees = 0
        """Rises when a value is freed, which may be one that a waiting instruction uses."""
        self._pacer = Pacer()
        self._spent: list[object] = []
        """Async iterators that have ended, and unlike generators may still need closing."""
        self._countdown = 1

    def offer_alone(self, instruction: Instruction) -> None:
        """Make ready to issue one instruction while no schedule is running."""
        self.hold(self.tree.root, instruction)
        self.chooser.choose()

    def issue_alone(self) -> None:
        self.admit(self.tree.root, alone=True)
        if self._outlet.backlog:
            finish(self._take_backlog())

    async def schedule(self, producer: Producer) -> None:
        """Run a stream to its end. Every producer is closed, however it ends."""
        root, locks = self.tree.root, self.rules.locks
        held = list(locks.holds)
        outer = ENGINE.set(self)
        try:
            self.open(producer)
            await self.resume(root)
            await self._run()
            if (hold := locks.own(root)) and hold not in held:
                raise LockError(
                    f"{root} ended while holding the {hold.lock} of {cite(hold.instruction)}"
                )
        except BaseException as error:
            await self.close(error)
            raise
        finally:
            ENGINE.reset(outer)
        if len(self.host.engines) > 1 or self._spent:
            await self.close(None)
        self.rules.ended_by = None

    def open(self, producer: Producer) -> None:
        root = self.tree.root
        root.producer, root.ended = producer, False
        open_source(root, producer)

    async def close(self, cause: BaseException | None) -> None:
        """Close every producer, those of schedulers iterated by hand first."""
        by_hand = [engine.tree.root for engine in reversed(self.host.engines[1:])]
        del self.host.engines[1:]
        # After a failure, the schedulers that were made but never yielded will never run.
        unused = list(self.host.unused_schedulers) if cause else []
        spent, self._spent = self._spent, []
        await close_all(*spent, *by_hand, self.tree.root, *unused, cause=cause)

    async def _run(self) -> None:
        """Choose, issue and resume, with the usual case of each written out."""
        tree, issue, settled = self.tree, self._outlet.issue, self._preparer.settled
        to_resume, record, chooser = tree.to_resume, self.rules.races.record, self.chooser
        prepare = self._preparer.prepare
        countdown = await self._breathe()
        item: object
        while True:
            stream = tree.focus
            step, needs = stream.step, None
            if not step.plain:
                if stream.ended:
                    return
                stream = chooser.choose()
                step = stream.step
                if stream.turn == chooser.turn:  # A cost has just asked the observers.
                    needs = stream.needs
            try:
                if step.plain and stream.frees == self.frees:
                    if unwritten := stream.unwritten:
                        reads, writes = step.reads, step.writes
                        if (writes and writes & unwritten) or (reads and reads & stream.unread):
                            record(stream, reads, writes)
                    issue(step, stream.instruction, needs)
                else:
                    self.check_races(stream)
                    self.admit(stream)
                    if self._outlet.backlog:
                        await self._pacer.work_off(self._take_backlog())
            except Exception as error:
                blame(error, stream)
                raise
            tree.running = stream
            async for item in stream.source:  # noqa: B007 - the quickest way to take one item
                break
            else:
                item = _END
            if type(item) is Made and not to_resume:
                try:
                    found = settled.get(item._spelling)
                except TypeError:  # a list among its modifiers
                    found = None
                if found is None or (found.constants and not found.serves(item._spelling)):
                    try:
                        found = prepare(item)
                    except AsyncgenError as error:
                        blame(error, stream)
                        raise
                if found.plain:
                    stream.instruction = item
                    stream.step = found
                    stream.floor = 0
                elif not self.hold(stream, item, found):
                    await self.resume(stream)
            else:
                await self.resume(stream, item)
            countdown -= 1
            if not countdown:
                countdown = await self._breathe()

    async def resume(self, stream: Stream, item: object = _PULL) -> None:
        """Run producers until this stream, and each that it starts, waits or has ended."""
        tree = self.tree
        while True:
            if item is _PULL:
                self._countdown -= 1
                if not self._countdown:
                    self._countdown = await self._breathe(resuming=True)
                tree.running = stream
                item = await anext(stream.source, _END)
            if not self._take(stream, item):
                item = _PULL
            elif tree.to_resume:
                stream, item = tree.to_resume.pop(), _PULL
            else:
                return

    def _take(self, stream: Stream, item: object) -> bool:
        """Act on what a producer yielded. Returns whether the stream is done for now."""
        if isinstance(item, Instruction):
            return self.hold(stream, item)
        try:
            if item is _END:
                return self._end_source(stream)
            if isinstance(item, Scheduler):
                self.tree.enter(stream, item)
                return True
            open_source(stream, item)
        except AsyncgenError as error:
            blame(error, stream)
            raise
        return False

    def _end_source(self, stream: Stream) -> bool:
        spent = stream.sources.pop()
        if type(spent) not in (AsyncGeneratorType, Items):
            self._spent.append(spent)
        if stream.sources:
            stream.source = stream.sources[-1]
            return False
        if stream.outer is None:
            stream.ended, stream.step = True, NO_STEP
            return True
        for comment in stream.leading or ():
            self._comment(stream.outer, comment)
        self.tree.finish(stream)
        return True

    def hold(self, stream: Stream, instruction: Instruction, step: Step | None = None) -> bool:
        """Make it the stream's waiting instruction, unless it is a comment, which takes no turn."""
        if instruction._spelling == _COMMENT and stream.sources:
            self._comment(stream, instruction)
            return False
        try:
            step = step or self._preparer.prepare(instruction)
        except AsyncgenError as error:
            blame(error, stream)
            raise
        stream.instruction, stream.step, stream.floor = instruction, step, 0
        if not step.plain and step.effects.reads & masks.FLAGS:
            self.rules.waiting(stream)
        return True

    def _comment(self, stream: Stream, comment: Instruction) -> None:
        if stream.leading is None:
            self._outlet.issue(NO_STEP, comment, ())
        else:
            stream.leading.append(comment)

    def check_races(self, stream: Stream) -> None:
        if not self.rules.races.active:
            return
        if stream.placed:
            self.tree.going(stream)
        reads, writes = stream.step.reads, stream.step.writes
        if "indirect" in stream.step.effects.form.traits:
            # M0 picks the registers, so any of their file may be meant.
            anywhere = sum(file for file in masks.FILES.values() if writes & file)
            reads, writes = reads | anywhere, writes | anywhere
        if writes & masks.MODE and self.rules.locks.own_exclusive(stream):
            writes ^= masks.MODE
        if writes & stream.unwritten or reads & stream.unread:
            self.rules.races.record(stream, reads, writes)

    def admit(self, stream: Stream, alone: bool = False) -> None:
        """Issue the stream's waiting instruction, with every rule applied."""
        step, instruction = stream.step, stream.instruction
        if stream.leading is not None:
            self._issue_leading(stream)
        if stream.lot:
            stream.unpark()
        if stream.frees != self.frees:
            self._preparer.check_alive(instruction)
        rules = self.rules
        rules.before_issue(stream, alone)
        if not step.plain:
            self._outlet.commit(step, instruction, rules.lanes.now == rules.lanes.every)
        self._outlet.issue(step, instruction, None)
        if None in step.effects.locks:
            rules.release_locks(stream)
        stream.frees = -1 if stream.placed or rules.watchful else self.frees

    def _take_backlog(self) -> Iterable[None]:
        backlog, self._outlet.backlog = self._outlet.backlog, None
        return backlog or ()

    def _issue_leading(self, first: Stream) -> None:
        comments: list[Instruction] = []
        stream: Stream | None = first
        while stream and stream.leading is not None:
            comments[:0], stream.leading = stream.leading, None
            stream = stream.outer
        for comment in comments:
            self._comment(first, comment)

    async def _breathe(self, resuming: bool = False) -> int:
        """Pass on text and let other tasks run. Returns how many items to take until next time."""
        await self._outlet.flush()
        await self._pacer.look()
        if self.tree.to_resume and not resuming:  # Another task has added a stream.
            await self.resume(self.tree.to_resume.pop())
        return self._pacer.stride
