"""Lets a slow producer run ahead of the schedule, in a task of its own.

The text must not depend on how far ahead it gets. So what the producer does to the context between
two yields travels with the second, and happens when the engine asks for it. A nested stream runs in
the schedule's task, and the producer waits for its end.
"""

from collections.abc import AsyncIterable, AsyncIterator
from types import TracebackType
from typing import NamedTuple

import anyio

from asyncgen.errors import AsyncgenError
from asyncgen.ir.instruction import Instruction
from asyncgen.runtime.context import Context
from asyncgen.runtime.deferrals import Action
from schedulers.closing import close_all
from schedulers.scheduler import Scheduler
from schedulers.stream import Producer


class _Message(NamedTuple):
    actions: list[Action]
    item: Producer = ()
    taken: anyio.Event | None = None
    """For a nested stream: set once all of it has been issued."""
    last: bool = False
    error: Exception | None = None


class RunAhead:
    """What `run_ahead` returns."""

    def __init__(self, ctx: Context, producer: AsyncIterable[Producer], capacity: int) -> None:
        self._deferrals = ctx.deferrals
        self._source = aiter(producer)
        self._capacity = capacity
        self._actions: list[Action] = []
        self._nested: Producer = ()
        """The stream that the producer is waiting for."""
        self._entered = False

    async def __aenter__(self) -> AsyncIterator[Producer]:
        if self._entered:
            raise AsyncgenError("this run_ahead has been used; a producer runs once")
        self._entered = True
        self._send, self._receive = anyio.create_memory_object_stream[_Message](self._capacity)
        self._tasks = anyio.create_task_group()
        await self._tasks.__aenter__()
        self._tasks.start_soon(self._produce)
        return self._relay()

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._tasks.cancel_scope.cancel()
        try:
            # The group is not told of the block's error, which it would wrap in an exception group.
            await self._tasks.__aexit__(None, None, None)
        finally:
            self._send.close()
            self._receive.close()
            await close_all(self._nested, self._source, cause=error)

    async def _produce(self) -> None:
        self._deferrals.collect(self._actions)
        error = None
        with self._send:
            try:
                async for item in self._source:
                    await self._pass_on(item)
            except Exception as raised:
                error = raised
            await self._send.send(_Message(self._take_actions(), last=True, error=error))

    async def _pass_on(self, item: Producer) -> None:
        if isinstance(item, Instruction):
            await self._send.send(_Message(self._take_actions(), item))
        elif isinstance(item, list | tuple) and all(isinstance(i, Instruction) for i in item):
            # The producer may go on to refill its list.
            await self._send.send(_Message(self._take_actions(), tuple(item)))
        else:
            self._nested, taken = item, anyio.Event()
            await self._send.send(_Message(self._take_actions(), item, taken))
            await taken.wait()
            self._nested = ()

    def _take_actions(self) -> list[Action]:
        actions = self._actions.copy()
        self._actions.clear()
        return actions

    async def _relay(self) -> AsyncIterator[Producer]:
        while True:
            try:
                message = await self._receive.receive()
            except anyio.EndOfStream, anyio.ClosedResourceError:
                raise AsyncgenError(
                    "this producer was stopped before its end; "
                    "schedule it inside its `async with run_ahead(...)` block"
                ) from None
            for action in message.actions:
                self._deferrals.do(action)
            if message.error:
                raise message.error
            if message.last:
                return
            yield message.item
            if message.taken:
                message.taken.set()


def run_ahead(ctx: Context, producer: AsyncIterable[Producer], capacity: int = 64) -> RunAhead:
    """`async with` this for a stream whose producer may be up to `capacity` items ahead.

    The producer's errors are raised from the schedule, at their place in the stream. Leaving the
    block stops and closes it.
    """
    if not isinstance(ctx, Context):
        raise AsyncgenError(f"run_ahead takes the context first, not {ctx!r}")
    if isinstance(producer, Scheduler) or not isinstance(producer, AsyncIterable):
        raise AsyncgenError(f"only an async generator or iterator can run ahead, not {producer!r}")
    if type(capacity) is not int or capacity < 1:
        raise AsyncgenError(f"a capacity is a positive integer, not {capacity!r}")
    return RunAhead(ctx, producer, capacity)
