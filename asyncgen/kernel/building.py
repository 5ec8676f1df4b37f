"""From a context to a code object."""

from asyncgen import toolchain
from asyncgen.runtime.context import Context


async def build(ctx: Context) -> bytes:
    """Assemble and link the context's text to the contents of an .hsaco file.

    Raises ToolchainError, which starts with the producer's line if the assembler refuses one.
    """
    return await toolchain.build(ctx.output(), ctx.target, sources=ctx.source_of)
