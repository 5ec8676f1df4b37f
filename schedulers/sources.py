"""A stream's stack of open producers. Only the innermost runs, so nesting costs nothing."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from types import AsyncGeneratorType, FrameType, TracebackType

from asyncgen.errors import AsyncgenError
from asyncgen.ir.instruction import Instruction
from asyncgen.ir.registers import Register
from schedulers.scheduler import Scheduler
from schedulers.stream import Stream


class Items:
    """A plain iterable, as an async iterator."""

    def __init__(self, items: Iterable[object]) -> None:
        self.rest: Iterator[object] = iter(items)
        self.items = items

    def __aiter__(self) -> Items:
        return self

    async def __anext__(self) -> object:
        for item in self.rest:
            return item
        raise StopAsyncIteration


def open_source(stream: Stream, producer: object) -> None:
    """Go on with `producer` until it ends. Raises AsyncgenError if it is not one."""
    source: AsyncIterator[object]
    if type(producer) is AsyncGeneratorType:
        if producer.ag_frame is None:
            raise AsyncgenError(f"the generator {producer.__name__} has been used; call it again")
        source = producer
    elif type(producer) is list or type(producer) is tuple:  # Spares the slow checks below.
        source = Items(producer)
    elif isinstance(producer, Instruction | Scheduler):
        source = Items((producer,))
    elif isinstance(producer, AsyncIterable):
        source = aiter(producer)
    elif isinstance(producer, set | frozenset):
        raise AsyncgenError("a set has no order that repeats; yield a list")
    elif isinstance(producer, Iterable) and not isinstance(producer, str | bytes | Register):
        source = Items(producer)
    else:
        hint = f"; call {getattr(producer, '__name__', 'it')} first" if callable(producer) else ""
        raise AsyncgenError(
            f"a stream is made of instructions, iterables and other streams, not {producer!r}{hint}"
        )
    stream.sources.append(source)
    stream.source = source


def blame(error: BaseException, stream: Stream) -> None:
    """Put the lines at which the stream and those around it have yielded into a traceback."""
    trace, current = None, stream
    while True:
        for source in reversed(current.sources):
            if frame := _frame(source):
                trace = TracebackType(trace, frame, frame.f_lasti, frame.f_lineno)
        if current.outer is None:
            break
        current = current.outer
    if trace is None:
        return
    if isinstance(error, AsyncgenError) or error.__traceback__ is None:
        # Our own frames say nothing about the user's mistake.
        error.__traceback__ = trace
    else:
        last = trace
        while last.tb_next:
            last = last.tb_next
        last.tb_next, error.__traceback__ = error.__traceback__, trace


def _frame(source: object) -> FrameType | None:
    if isinstance(source, Items):
        return getattr(source.rest, "gi_frame", None)
    return getattr(source, "ag_frame", None)
