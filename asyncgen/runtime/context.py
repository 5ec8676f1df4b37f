"""The context: one program's target, registers, seed, observers and output."""

import functools
import os
from collections.abc import Iterable
from random import Random
from types import TracebackType
from typing import Self

from asyncgen.errors import AsyncgenError, LockError, RegisterError
from asyncgen.ir.instruction import Instruction, cite
from asyncgen.ir.registers import Fixed, Register
from asyncgen.ir.source import Source
from asyncgen.ir.tokens import Ring, Token
from asyncgen.isa.targets import Target, find_target
from asyncgen.runtime.allocator import Allocator
from asyncgen.runtime.issuing import Issuing
from asyncgen.runtime.outlet import Outlet
from asyncgen.runtime.preparer import Preparer
from asyncgen.runtime.sinks import Destination, Sink, sink_for
from asyncgen.runtime.values import Allocation, Value
from asyncgen.runtime.writer import LINES_PER_CHUNK
from observers.forecast import Forecast
from observers.padding import Padder, summarize
from observers.panel import Panel, as_observer
from observers.protocol import Clock, Observer
from observers.safety import safety_observers
from observers.timing import Timing
from observers.waits.observer import Waits
from schedulers.closing import close_all
from schedulers.engine import Engine
from schedulers.pacing import Pacer
from schedulers.stream import Producer

SEED_VARIABLE = "ASYNCGEN_SEED"


class Context:
    """Owns one program. Use it from one task at a time; any number of contexts can run at once.

    `target` is gfx90a, gfx942:xnack- or the like. `sink` is a path, a text file or an anyio send
    stream, and needs `async with`; without one, `output()` returns the text. `strict=False` lets
    through unknown opcodes, any operands, undefined or repeated labels, races and unwritten values.
    """

    def __init__(
        self,
        target: str | Target,
        seed: int = 0,
        *,
        strict: bool = True,
        sink: Destination = None,
        observers: Iterable[Observer] = (),
    ) -> None:
        self.target = find_target(target)
        self.strict = strict
        self._seed = _checked(seed)
        self._override = os.environ.get(SEED_VARIABLE, "").strip()
        if not isinstance(observers, Iterable):
            raise AsyncgenError(f"observers is a list of observers, not {observers!r}")
        clock = Clock()
        self.timing = Timing(self.target, clock)
        built_in = [*safety_observers(self.target, clock), self.timing]
        self.waits = next(observer for observer in built_in if isinstance(observer, Waits))
        self.panel = Panel([*built_in, *map(as_observer, observers)], clock, Padder(self.target))
        self._allocator = Allocator(self.target, strict, self._freed)
        self.pressure = self._allocator.pressure
        """How many registers are live, were at the peak, and must be asked for."""
        self.deferrals = self._allocator.deferrals
        self.preparer = Preparer(self.target, strict, self._allocator, self.panel)
        self._sink = sink_for(sink)
        self._outlet = Outlet(self.target, self.panel, self._sink, self._allocator)
        self.unused_schedulers: dict[object, None] = {}
        self.engines: list[Engine] = []
        self.engines.append(Engine(self, self._outlet))
        self._names: dict[str, int] = {}
        self._entered = False
        self._may_strand = type(self._sink) is not Sink
        """It has a sink, and no block whose end would write out the rest."""
        self._issuing = Issuing()

    @property
    def seed(self) -> int:
        """The seed in force. Raises AsyncgenError if that is a malformed ASYNCGEN_SEED."""
        try:
            return int(self._override) if self._override else self._seed
        except ValueError:
            raise AsyncgenError(
                f"{SEED_VARIABLE} must be an integer, not {self._override!r}"
            ) from None

    @functools.cached_property
    def random(self) -> Random:
        return Random(self.seed)

    def reseed(self, seed: int) -> None:
        """Start the random numbers afresh from `seed`, whatever ASYNCGEN_SEED says."""
        self._seed, self._override = _checked(seed), ""
        self.random = Random(seed)

    def vgpr(self, count: int = 1, *, align: int = 1, name: str = "") -> Value:
        """A value in `count` consecutive VGPRs, placed when it is first issued."""
        return self._allocator.create("v", count, align, name)

    def sgpr(self, count: int = 1, *, align: int = 1, name: str = "") -> Value:
        """As `vgpr`, in scalar registers."""
        return self._allocator.create("s", count, align, name)

    def agpr(self, count: int = 1, *, align: int = 1, name: str = "") -> Value:
        """As `vgpr`, in accumulator registers."""
        return self._allocator.create("a", count, align, name)

    def reserve(self, *registers: Fixed) -> None:
        """Never hand out these fixed registers. Raises RegisterError if a value holds one."""
        for register in registers:
            if not isinstance(register, Fixed):
                raise RegisterError(
                    f'reserve takes fixed registers like reg("v0"), not {register!r}'
                )
            self.deferrals.do(self._allocator.reserve, register)

    def allow_races(self, *shared: Register | Token | Ring) -> None:
        """Declare that streams may touch these in any order."""
        self.deferrals.do(self._allow_races, shared)

    def _allow_races(self, shared: Iterable[Register | Token | Ring]) -> None:
        for item in shared:
            if isinstance(item, Fixed):
                self.preparer.free_for_all |= item.mask
            elif isinstance(item, Value):
                self._allocator.allow_races(item.whole, (1 << item.width) - 1 << item.offset)
            elif isinstance(item, Token):
                self.preparer.free_for_all |= self.preparer.token_bits.of(item)
            elif isinstance(item, Ring):
                self._allow_races(item)
            else:
                raise RegisterError(f"allow_races takes registers and tokens, not {item!r}")

    def unique(self, name: str) -> str:
        """`name` with a number that this context has not given it before, as for a label."""
        self.deferrals.refuse("ctx.unique")
        number = self._names[name] = self._names.get(name, -1) + 1
        return f"{name}_{number}"

    def peek(self, instruction: Instruction) -> Forecast:
        """What issuing this instruction now would cost. Changes nothing."""
        self.deferrals.refuse("ctx.peek")
        if self.deferrals.put_off_free:
            raise AsyncgenError("ctx.peek cannot see the instructions that `reordered` holds back")
        step = self.preparer.prepare(_one_instruction(instruction))
        if step.pending and step.pending.homeless:
            raise self.preparer.shortage(step.pending)
        effects = step.effects
        needs = self.panel.needs(effects)
        nops, waits = summarize(self.panel.padder.meet(needs))
        stall = self.timing.stall_cycles(effects, waits)
        depth = self.timing.queue_depth(effects.form)
        registers = step.pending.allocates if step.pending else 0
        return Forecast(instruction, effects, nops, dict(waits), stall, depth, registers, needs)

    def emit(self, instruction: Instruction) -> None:
        """Issue one instruction. Inside a producer, yield it instead."""
        self._check_usable()
        # An instruction that is refused outright has changed nothing, and the context goes on.
        self.engines[0].offer_alone(_one_instruction(instruction))
        with self._issuing:
            self.engines[0].issue_alone()
            self._outlet.writer.write(1 if self._may_strand else LINES_PER_CHUNK)
            self._check_nothing_stranded()

    async def schedule(self, stream: Producer) -> None:
        """Issue all that a stream yields. However it ends, every producer is closed."""
        try:
            self._check_usable()
        except AsyncgenError as error:
            await close_all(stream, cause=error)
            raise
        with self._issuing:
            await self.engines[0].schedule(stream)
            await self._outlet.flush(at_least=1)
            self._check_nothing_stranded()

    def output(self) -> str:
        """The text so far. Raises AsyncgenError if it went to a sink, or is not yet known safe."""
        if type(self._sink) is not Sink:
            raise AsyncgenError("this context writes to a sink, and keeps no output")
        self._check_complete()
        self._outlet.writer.write(at_least=1)
        self._sink.chunks = ["".join(self._sink.chunks)]
        return self._sink.chunks[0] + self._outlet.writer.held_text()

    def source_of(self, line: int) -> Source | None:
        """What produced this line of `output()`, from 1, if it has a directive, label or symbol."""
        return self._outlet.origins.find(self.output(), line)

    async def __aenter__(self) -> Self:
        self._check_usable()
        if self._entered:
            raise AsyncgenError("this context's block has begun already")
        self._entered, self._may_strand = True, False
        self._sink.open()
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            await self.engines[0].close(error)
            if error is None:
                self._check_complete()
                for hold in self.engines[0].rules.locks.holds:
                    raise LockError(
                        f"the context ended with the {hold.lock} of {cite(hold.instruction)}"
                    )
                await Pacer().work_off(self._outlet.writer.releasing())
                await self._outlet.flush(at_least=1)
        except BaseException as raised:
            error = raised
            raise
        finally:
            self._issuing.refusal = "this context's block has ended"
            await self._sink.close(error)

    def _check_nothing_stranded(self) -> None:
        """Only the end of the block writes out what a barrier holds back."""
        if not self._may_strand or self._outlet.holds:
            return
        if self._sink.chunks or self._outlet.writer.holds_barrier():
            raise AsyncgenError("a context that writes to a sink needs `async with Context(...)`")

    def _check_usable(self) -> None:
        self.deferrals.refuse("issuing")
        self._issuing.check_not_failed()
        if self._issuing.refusal:
            raise AsyncgenError(self._issuing.refusal)

    def _check_complete(self) -> None:
        self._issuing.check_not_failed()
        for hold in self.engines[0].rules.locks.holds:
            if hold in self._outlet.holds:
                raise LockError(
                    f"the text is held back until the {hold.lock} of {cite(hold.instruction)} "
                    "is released, since a branch may yet change what it needs"
                )

    def _freed(self, value: Allocation) -> None:
        self.preparer.forget(value)
        for engine in self.engines:
            engine.frees += 1
            engine.rules.races.release(value.mask)


def _one_instruction(instruction: Instruction) -> Instruction:
    if not isinstance(instruction, Instruction):
        raise AsyncgenError(f"{instruction!r} is not an instruction; for a stream, use schedule")
    return instruction


def _checked(seed: int) -> int:
    if not isinstance(seed, int):
        raise AsyncgenError(f"a seed is an integer, not {seed!r}")
    return seed
