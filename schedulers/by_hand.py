"""Runs a scheduler that a user iterates with `async for`, on an engine of its own."""

from collections import deque
from collections.abc import Iterator, Sequence

from asyncgen.ir import masks, pseudo
from asyncgen.ir.instruction import Instruction
from observers.protocol import Need
from schedulers.closing import close_all
from schedulers.current import ENGINE, running_engine
from schedulers.engine import Engine
from schedulers.host import Step
from schedulers.scheduler import Scheduler
from schedulers.stream import Stream


class _Relay:
    """An outlet that only collects. Whoever iterates does the issuing."""

    def __init__(self) -> None:
        self.chosen = deque[Instruction]()
        self.backlog: Iterator[None] | None = None

    def commit(self, step: Step, instruction: Instruction, every_lane: bool) -> None:
        pass

    def issue(self, step: Step, instruction: Instruction, needs: Sequence[Need] | None) -> None:
        self.chosen.append(instruction)

    def open_region(self, hold: object, at_label: bool) -> None:
        pass

    def close_region(self, hold: object) -> bool:
        return False

    async def flush(self) -> None:
        pass


class ByHand:
    def __init__(self, scheduler: Scheduler) -> None:
        self._host = scheduler.ctx
        self._relay = _Relay()
        self._engine = Engine(self._host, self._relay)
        self._host.engines.append(self._engine)
        self._engine.open(scheduler)
        self._to_resume: Stream | None = self._engine.tree.root
        self._placing: Stream | None = None

    async def next(self) -> Instruction:
        chosen = self._relay.chosen
        if driver := running_engine(self._host):
            self._engine.tree.is_placed = driver.tree.running.placed or driver.tree.is_placed
        outer = ENGINE.set(self._engine)
        try:
            while not chosen and not self._engine.tree.root.ended:
                await self._advance()
        except BaseException as error:
            await self.close(error)
            raise
        finally:
            ENGINE.reset(outer)
        if not chosen:
            await self.close()
            raise StopAsyncIteration
        return chosen.popleft()

    async def _advance(self) -> None:
        engine, stream = self._engine, self._to_resume
        if self._placing:
            stream, self._placing = self._placing, None
            engine.hold(stream, stream.instruction)
            self._admit(stream)
        elif stream is None and engine.tree.to_resume:
            await engine.resume(engine.tree.to_resume.pop())
        elif stream is None:
            stream = engine.chooser.choose()
            step = stream.step
            if _places_values(step) and not step.ordinary and step.effects.touched & masks.EXEC:
                # A copy of EXEC is followed by its register, which others may yet take first.
                self._placing = stream
                self._relay.chosen.append(pseudo.placing(stream.instruction))
            else:
                self._admit(stream)
        else:
            self._to_resume = None
            if _places_values(stream.step):
                # Only now, once it has been issued, is it known which registers it touches.
                stream.step = self._host.preparer.prepare(stream.instruction)
                if not _places_values(stream.step):
                    engine.check_races(stream)
            await engine.resume(stream)

    def _admit(self, stream: Stream) -> None:
        self._to_resume = stream
        if not _places_values(stream.step):
            self._engine.check_races(stream)
        self._engine.admit(stream)

    async def close(self, cause: BaseException | None = None) -> None:
        if self._engine in self._host.engines:
            self._host.engines.remove(self._engine)
        await close_all(self._engine.tree.root, cause=cause)


def _places_values(step: Step) -> bool:
    return step.pending is not None and bool(step.pending.placements)
