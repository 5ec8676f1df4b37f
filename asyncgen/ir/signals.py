"""Ordering between streams while they are being scheduled. A signal leaves nothing in the text."""

from asyncgen.errors import AsyncgenError
from asyncgen.ir import pseudo
from asyncgen.ir.instruction import Instruction


class Signal:
    """Counts the times that streams have passed a point. Each context counts for itself."""

    def __init__(self, name: str = "a signal") -> None:
        self.name = name

    def post(self) -> Instruction:
        """Yield this to count one more."""
        return pseudo.pseudo(pseudo.POST, self)

    def wait(self, count: int = 1) -> Instruction:
        """Yield this to be held until there have been `count` posts in all.

        What the stream does afterwards is ordered after what came before those posts.
        """
        if not isinstance(count, int):
            raise AsyncgenError(f"a signal counts whole posts, not {count!r}")
        return pseudo.pseudo(pseudo.AWAIT, self, count)

    def __repr__(self) -> str:
        return self.name
