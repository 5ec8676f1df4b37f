"""Which instructions of a stretch of code must come before which."""

from collections.abc import Collection, Sequence

from asyncgen.ir.effects import Effects
from schedulers.reordering.kinds import Kind, bits, buffers, kind_of

_ANY_MEMORY: object = "memory"


class Dependences:
    """A graph on the indexes of `code`. Every edge leads to a higher one.

    `fixed` are boundaries whatever their kind. `counted` are accesses at which a wait's count
    ends: each keeps its place on its counter, so that the wait still covers the same accesses.
    """

    def __init__(
        self, code: Sequence[Effects], fixed: Collection[int] = (), counted: Collection[int] = ()
    ) -> None:
        self.code = code
        self.before: list[list[int]] = []
        self.after: list[list[int]] = [[] for _ in code]
        writer: dict[object, int] = {}
        readers: dict[object, list[int]] = {}
        memory = {_ANY_MEMORY: None}
        """With each buffer that has been named since something last wrote to all of it."""
        for index, effects in enumerate(code):
            for token in effects.tokens:
                if token not in memory:
                    memory[token] = None
                    readers[token] = [*readers.get(_ANY_MEMORY, ())]
                    if _ANY_MEMORY in writer:
                        writer[token] = writer[_ANY_MEMORY]
            kind = Kind.BOUNDARY if index in fixed else kind_of(effects)
            read, written = _resources(effects, kind, memory, index in counted)
            earlier = {writer[r] for r in (*read, *written) if r in writer}
            for resource in written:
                earlier.update(readers.pop(resource, ()))
                writer[resource] = index
            if writer.get(_ANY_MEMORY) == index:
                memory = {_ANY_MEMORY: None}
            for resource in read:
                readers.setdefault(resource, []).append(index)
            self.before.append(sorted(earlier))
            for other in earlier:
                self.after[other].append(index)


def _resources(
    effects: Effects, kind: Kind, memory: Collection[object], counted: bool
) -> tuple[list[object], list[object]]:
    """What it only reads, and what it writes: registers, memory, counters and its region."""
    read: list[object] = [*bits(effects.reads & ~effects.writes)]
    written: list[object] = [*bits(effects.writes)]
    (written if kind is Kind.BOUNDARY else read).append("region")
    (written if counted else read).extend(effects.form.counters)
    if kind is Kind.FENCE:
        written += memory
    elif kind in (Kind.READ, Kind.WRITE):
        (read if kind is Kind.READ else written).extend(buffers(effects) or memory)
    return read, written
