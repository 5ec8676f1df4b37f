"""Closes producers, innermost first, so that none is left to the garbage collector."""

from collections import deque
from collections.abc import Collection, Iterator

lazy import anyio

from schedulers.scheduler import Scheduler
from schedulers.sources import Items
from schedulers.stream import Stream


async def close_all(*roots: object, cause: BaseException | None = None) -> None:
    """Close everything under these streams, schedulers or producers, even while cancelled.

    If closing raises, the rest are closed all the same. The error becomes a note on `cause`,
    which came first. It is raised if there is none, or if it is an interrupt or a cancellation.
    """
    first: BaseException | None = None
    for producer in _innermost_first(roots):
        try:
            if hasattr(producer, "aclose"):
                with anyio.CancelScope(shield=True):
                    await producer.aclose()
            elif hasattr(producer, "close"):
                producer.close()
        except BaseException as error:
            if cause is None or not isinstance(error, Exception):
                cause = first = error
            else:
                cause.add_note(f"Closing {producer!r} then raised {error!r}")
    if first:
        raise first


def _innermost_first(roots: tuple[object, ...]) -> Iterator[object]:
    stack = list(reversed(roots))
    while stack:
        node = stack.pop()
        if isinstance(node, Stream):
            stack += node.sources if node.sources or node.ended else [node.producer]
            stack += [node.group] if node.group else []
            node.sources, node.group, node.ended = [], None, True
        elif isinstance(node, Scheduler):
            node.finished = True
            node.ctx.unused_schedulers.pop(node, None)
            stack += reversed(node.members)
        elif isinstance(node, Items):
            stack += (
                reversed(list(node.rest)) if isinstance(node.items, Collection) else [node.rest]
            )
        elif isinstance(node, list | tuple | deque):
            stack += reversed(node)
        else:
            yield node
