"""Makes errors cite the line that called a helper, and not the helper's own."""

import contextlib
import sys
from collections.abc import AsyncGenerator, AsyncIterator
from types import CodeType

from asyncgen.ir.instruction import Instruction, spelled
from schedulers.stream import Producer


def as_callers(stream: AsyncGenerator[Producer]) -> AsyncIterator[Producer]:
    """The same stream, with what the calling module made placed at the line that called it."""
    helper, caller = sys._getframe(1).f_code.co_filename, sys._getframe(2)
    origin, position = caller.f_code, caller.f_lasti

    def moved(item: Instruction) -> Instruction:
        if not isinstance(item._origin, CodeType) or item._origin.co_filename != helper:
            return item
        pairs = dict(item._spelling[2:])
        return spelled(item.name, item.operands, pairs, item.comment, origin, position)

    async def relay() -> AsyncIterator[Producer]:
        async with contextlib.aclosing(stream):
            async for item in stream:
                yield moved(item) if isinstance(item, Instruction) else item

    relay.__name__ = sys._getframe(1).f_code.co_name  # Errors name a stream by its generator.
    return relay()
