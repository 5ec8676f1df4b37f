"""Running a schedule from synchronous code."""

import functools
from concurrent.futures import ThreadPoolExecutor

import anyio

from asyncgen.runtime.context import Context
from schedulers.stream import Producer


def generate(ctx: Context, *streams: Producer, backend: str = "trio") -> str:
    """Schedule these streams, one after another, and return all the context's text.

    The producers run in an event loop of their own, on `backend` ("trio" or "asyncio"). This
    blocks, so async code should await `ctx.schedule` instead.
    """
    run = functools.partial(anyio.run, ctx.schedule, streams, backend=backend)
    if _in_event_loop():  # A notebook's cells are, and a thread can only run one loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(run).result()
    else:
        run()
    return ctx.output()


def _in_event_loop() -> bool:
    try:
        anyio.current_time()
    except RuntimeError:
        return False
    return True
