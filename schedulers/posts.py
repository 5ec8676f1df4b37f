"""What one signal has counted, and which strands each count comes after."""

from asyncgen.errors import RaceError
from asyncgen.ir.instruction import Instruction, cite
from schedulers.strands import SETTLED, Before, includes, joined
from schedulers.stream import Stream


class Posts:
    """A wait for n posts is sound only if the same n come first under every schedule."""

    def __init__(self, strict: bool) -> None:
        self._strict = strict
        self.count = 0
        self.sleepers: dict[int, list[Stream]] = {}
        """The streams that are parked until it reaches each count."""
        self._before: list[Before] = []
        """For each post that has not settled, the strands before it and all earlier posts."""
        self._overtakers: list[tuple[int, Before, Instruction]] = []
        """Posts that an earlier one does not precede: their index, strands and instruction."""
        self._awaited: tuple[int, Instruction] | None = None
        """The largest count waited for."""

    def post(self, stream: Stream) -> None:
        earlier, before = self._through(self.count), stream.before
        if not includes(before, earlier):
            if self._strict:
                self._overtakers.append((self.count, before, stream.instruction))
                if self._awaited:
                    self._check(*self._awaited, self._overtakers[-1:])
            before = joined(before, earlier)
        if before is not SETTLED:
            self._before.append(before)
        self.count += 1

    def wait(self, stream: Stream, count: int) -> Before:
        """The strands that the stream now comes after."""
        if self._overtakers and count < self.count:
            self._check(count, stream.instruction, self._overtakers)
        if not self._awaited or count > self._awaited[0]:
            self._awaited = (count, stream.instruction)
        return self._through(count)

    def settle(self) -> None:
        self._before.clear()
        self._overtakers.clear()

    def _through(self, count: int) -> Before:
        """The strands before the first `count` posts."""
        later = self.count - count
        return self._before[~later] if later < len(self._before) else SETTLED

    def _check(
        self, count: int, wait: Instruction, posts: list[tuple[int, Before, Instruction]]
    ) -> None:
        needed = self._through(count)
        for index, before, post in reversed(posts):
            if index < count:
                break
            if not includes(before, needed):
                raise RaceError(
                    f"race: {cite(post)} may or may not be among the posts that {cite(wait)} "
                    "counts; wait for them all, or give each stream a signal of its own"
                )
