"""A cache whose hits cost one subscript."""

from collections.abc import Callable

_CAPACITY = 4096


class Memo[Key, Result](dict[Key, Result]):
    """`memo[key]` is `compute(key)`. It starts afresh when full, which keeps memory flat."""

    def __init__(self, compute: Callable[[Key], Result]) -> None:
        self._compute = compute

    def __missing__(self, key: Key) -> Result:
        if len(self) >= _CAPACITY:
            self.clear()
        result = self[key] = self._compute(key)
        return result
