"""`reordered`: a stream in program order goes in, and comes out in a faster order.

Values are placed as their instructions are collected, so that dependences and cycles are those of
the real registers. Frees are put off until the region has been issued. That keeps each buffered
instruction valid, and gives temporaries registers of their own, so that they can overlap.
"""

from collections.abc import AsyncIterator, Callable, Iterator
from typing import TYPE_CHECKING

from asyncgen.errors import AsyncgenError
from asyncgen.ir import pseudo
from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction
from asyncgen.ir.locks import Lock
from schedulers.closing import close_all
from schedulers.reordering.dependences import Dependences
from schedulers.reordering.improving import best_order
from schedulers.reordering.judging import Judge
from schedulers.reordering.kinds import CHANGES_WHAT_FOLLOWS, Kind, kind_of, require_reorderable
from schedulers.reordering.verification import verify
from schedulers.scheduler import Scheduler
from schedulers.sources import blame, open_source
from schedulers.stream import Producer, Stream

if TYPE_CHECKING:
    from asyncgen.runtime.context import Context

_LONGEST_REGION = 4096
_END = sentinel("_END")


def reordered(
    ctx: Context, *producers: Producer, loop: bool = False, spare: int = 64
) -> AsyncIterator[Producer]:
    """The producers, one after another, with each region put in the fastest order found.

    `loop` says that this is a loop's body, to be judged by its steady state. A region ends early
    once `spare` registers are waiting to be freed. Raises AsyncgenError on gfx12.
    """
    if not hasattr(ctx, "engines"):
        raise AsyncgenError(f"reordered takes the context first, not {ctx!r}")
    if type(spare) is not int or spare < 0:
        raise AsyncgenError(f"spare is a number of registers, not {spare!r}")
    require_reorderable(ctx.target)
    return _Reordered(ctx, producers, loop, spare)


class _Reordered:
    """Not a generator itself, so that closing it before its start closes the producers too."""

    def __init__(self, ctx: Context, producers: Producer, loop: bool, spare: int) -> None:
        self._ctx, self._spare = ctx, spare
        self._region = _Region(ctx, loop)
        self._input = Stream(producers)
        self._frozen = False
        self._output = self._run()

    def __aiter__(self) -> _Reordered:
        return self

    async def __anext__(self) -> Producer:
        return await anext(self._output)

    async def aclose(self) -> None:
        await close_all(self._output, self._input)

    async def _run(self) -> AsyncIterator[Producer]:
        self._ctx.deferrals.refuse("reordering")
        stream = self._input
        open_source(stream, stream.producer)
        while stream.sources:
            item = await self._next_item()
            try:
                for output in self._take(item):
                    yield output
            except AsyncgenError as error:
                blame(error, stream)
                raise
        stream.ended = True

    async def _next_item(self) -> object:
        deferrals = self._ctx.deferrals
        if deferrals.put_off_free:
            raise AsyncgenError("`reordered` cannot be nested in another")
        deferrals.put_off_free = self._region.put_off_free
        try:
            return await anext(self._input.sources[-1], _END)
        finally:
            deferrals.put_off_free = None

    def _take(self, item: object) -> Iterator[Producer]:
        stream, region = self._input, self._region
        if region.freed.bit_count() > self._spare or len(region.code) >= _LONGEST_REGION:
            yield from region.issue()
        if item is _END:
            stream.sources.pop()
            if not stream.sources:
                yield from region.issue()
        elif isinstance(item, Instruction):
            yield from self._collect(item)
        elif isinstance(item, Scheduler):
            yield from region.issue()
            yield item
        else:
            open_source(stream, item)

    def _collect(self, instruction: Instruction) -> Iterator[Producer]:
        region, prepare = self._region, self._ctx.preparer.prepare
        if instruction.name == pseudo.COMMENT and region.code and not instruction.locks:
            region.comments[-1].append(instruction)
            return
        step = prepare(instruction)
        if step.effects.touched & region.freed or (step.pending and step.pending.homeless):
            yield from region.issue()
            step = prepare(instruction)
        self._frozen |= step.effects.form in CHANGES_WHAT_FOLLOWS
        if step.effects.form.name == pseudo.ALLOCATE and not instruction.locks:
            yield instruction
        elif self._frozen or kind_of(step.effects) is Kind.BOUNDARY:
            yield from region.issue()
            yield instruction
        else:
            if step.pending:
                yield pseudo.placing(instruction)
                step = prepare(instruction)
            if step.pending and step.pending.placements:
                raise AsyncgenError("issue each item of `reordered` before taking the next")
            region.add(instruction, step.effects)


class _Region:
    """The instructions that have been collected, and the frees that wait for them."""

    def __init__(self, ctx: Context, loop: bool) -> None:
        self._ctx, self._loop = ctx, loop
        self._clear()

    def _clear(self) -> None:
        self.code: list[Effects] = []
        self.comments: list[list[Instruction]] = []
        self.freed = 0
        self._instructions: list[Instruction] = []
        self._frees: list[Callable[[], None]] = []

    def add(self, instruction: Instruction, effects: Effects) -> None:
        self._instructions.append(instruction)
        self.code.append(effects)
        self.comments.append([])

    def put_off_free(self, registers: int, free: Callable[[], None]) -> None:
        if self.code:
            self.freed |= registers
            self._frees.append(free)
        else:
            free()

    def issue(self) -> Iterator[Producer]:
        """All that has been collected, under a lock so that no other stream upsets its order."""
        if self.code:
            order = self._order()
            for index in order:
                instruction = self._instructions[index]
                # SCC ranks highest, so it can be taken whatever the stream holds.
                instruction = instruction.lock(Lock.SCC) if index == order[0] else instruction
                yield instruction.unlock() if index == order[-1] else instruction
                yield from self.comments[index]
        for free in self._frees:
            free()
        self._clear()

    def _order(self) -> list[int]:
        ctx, code = self._ctx, self.code
        counted_on = {name for effects in code for name, left in effects.waits if left}
        counted = {n for n, e in enumerate(code) if not counted_on.isdisjoint(e.form.counters)}
        judge = Judge.after(ctx.target, ctx.panel.save(), self._loop)
        graph = Dependences(code, counted=counted)
        order = best_order(graph, self._instructions, judge, ctx.seed)
        verify(code, [code[index] for index in order])
        return order
