"""Gives the event loop a turn now and then, without a look at the clock for every instruction."""

import time
from collections.abc import Iterable

lazy from anyio.lowlevel import checkpoint

_SECONDS_BETWEEN_TURNS = 0.005
_SECONDS_BETWEEN_LOOKS = 0.002
# The first turn loads anyio, which a small program can then do without.
_SECONDS_BEFORE_FIRST_TURN = 0.025
_LONGEST_STRIDE = 256


class Pacer:
    def __init__(self) -> None:
        self.stride = 1
        """How many items to take before the next look."""
        self._looked = time.monotonic()
        self._due = self._looked + _SECONDS_BEFORE_FIRST_TURN

    async def look(self) -> None:
        now = time.monotonic()
        pace = _SECONDS_BETWEEN_LOOKS / max(now - self._looked, 1e-6)
        self.stride = max(1, min(int(self.stride * min(pace, 2)), _LONGEST_STRIDE))
        if now > self._due:
            await checkpoint()
            now = time.monotonic()
            self._due = now + _SECONDS_BETWEEN_TURNS
        self._looked = now

    async def work_off(self, pieces: Iterable[None]) -> None:
        """Do a long job that comes in pieces."""
        for _ in pieces:
            await self.look()
