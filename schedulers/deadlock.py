"""The error for when no stream can go."""

from asyncgen.errors import AsyncgenError, DeadlockError
from asyncgen.ir.instruction import cite
from schedulers.host import Preparer
from schedulers.rules import Rules
from schedulers.sources import blame

_MOST_STREAMS_LISTED = 20


def deadlock(rules: Rules, preparer: Preparer) -> AsyncgenError:
    """Who holds the registers if a stream has run out, and otherwise who waits for what."""
    tree = rules.tree
    stuck = [stream for stream in tree.leaves if stream.is_inside(tree.focus)]
    error: AsyncgenError
    for stream in stuck:
        if stream.step.pending and stream.step.pending.homeless:
            error = preparer.shortage(stream.step.pending)
            blame(error, stream)
            return error
    waiting = [(stream, obstacle) for stream in stuck if (obstacle := rules.obstacle(stream))]
    lines = [
        f"{stream}, at {cite(stream.instruction)}, waits for {obstacle()}"
        for stream, obstacle in waiting[:_MOST_STREAMS_LISTED]
    ]
    if len(lines) < len(waiting):
        lines.append(f"{len(waiting) - len(lines)} more wait likewise")
    if len(waiting) < len(stuck):
        lines.append("the others come later in a Pattern")
    if len(stuck) < len(tree.leaves):
        lines.append(f"the others are kept out by a lock of {rules.locks.only_runner()}")
    error = DeadlockError("\n  ".join(["no stream can go:", *lines]))
    blame(error, stuck[0])
    return error
