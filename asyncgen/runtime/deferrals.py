"""Keeps what a producer does to its context in stream order, while the producer runs ahead."""

import functools
from collections.abc import Callable
from contextvars import ContextVar

from asyncgen.errors import AsyncgenError

Action = Callable[[], None]


class Deferrals:
    """Each context has its own, so a task that runs ahead of one can still use another."""

    def __init__(self) -> None:
        self._queue: ContextVar[list[Action] | None] = ContextVar("deferred", default=None)
        self.put_off_free: Callable[[int, Action], None] | None = None
        """Set by whoever holds instructions back. It gets a value's registers and its freeing."""

    def collect(self, queue: list[Action]) -> None:
        """From now on this task runs ahead, and its actions go to `queue`."""
        self._queue.set(queue)

    def do[*Arguments](self, action: Callable[[*Arguments], None], *arguments: *Arguments) -> None:
        """Act now or, in a task that runs ahead, once the schedule has caught up."""
        queue = self._queue.get()
        if queue is None:
            action(*arguments)
        else:
            queue.append(functools.partial(action, *arguments))

    def refuse(self, what: str) -> None:
        """Raises AsyncgenError in a task that runs ahead. For calls whose answer cannot wait."""
        if self._queue.get() is not None:
            raise AsyncgenError(
                f"{what} would depend on how far this producer has run ahead; "
                "call it beforehand, or in a nested stream that the producer yields"
            )
