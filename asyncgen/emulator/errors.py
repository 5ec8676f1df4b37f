"""How the emulator reports a mistake."""

from asyncgen.errors import AsyncgenError
from asyncgen.ir.source import Source


class EmulatorError(AsyncgenError):
    """The kernel cannot be launched, or did something wrong while it ran."""

    def __init__(self, message: str, source: Source | None = None) -> None:
        super().__init__(f"{source}: {message}" if source else message)
        self.source = source
        """The line at fault; None for a mistake in the launch itself."""


class Fault(Exception):
    """What the current instruction did wrong. The workgroup adds the line and the wave."""
