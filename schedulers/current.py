"""Which engine, if any, is running the code of this task."""

from contextvars import ContextVar

lazy from schedulers.engine import Engine
lazy from schedulers.host import Host

ENGINE: ContextVar[Engine | None] = ContextVar("engine", default=None)


def running_engine(host: Host) -> Engine | None:
    """None in a task other than that of the context's schedule."""
    engine = ENGINE.get()
    return engine if engine and engine.host is host else None
