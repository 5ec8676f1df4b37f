"""One wait counter: which registers and LDS buffers its accesses in flight still guard."""

from collections.abc import Callable, Iterator

from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction
from asyncgen.ir.tokens import Token
from observers.protocol import Aged
from observers.waits.facts import FACTS

Access = tuple[int, int, Effects, Instruction]
"""Its number on the counter, the registers that it guards, and what it was."""
Buffer = tuple[Token | None, bool]
"""An LDS buffer, or None for any, and whether it is written."""

# What the entries of a saved counter stand for.
_ORDERED, _UNORDERED, _BUFFER, _YOUNGEST = range(4)
Saved = Aged[tuple[int, int | Buffer, object]]
"""Of accesses that guard the same, a join keeps the youngest, so states stay small."""

UNORDERED = -1
"""The number of an access that may complete at any time, which only a wait for zero covers."""


class Counter:
    """Accesses complete in order, but for those added as unordered."""

    __slots__ = (
        "buffers",
        "completed",
        "facts",
        "issued",
        "limit",
        "name",
        "ordered",
        "registers",
        "unordered",
        "youngest",
    )

    def __init__(self, name: str, limit: int) -> None:
        self.name = name
        self.limit = limit
        self.facts = FACTS[name]
        self.issued = self.completed = 0
        """The ordered accesses are numbered from 1, and those up to `completed` are done."""
        self.ordered: list[Access] = []
        """Oldest first. Only the youngest access to a register guards it."""
        self.unordered: dict[Effects, Access] = {}
        self.registers = 0
        """All that any access guards."""
        self.buffers: dict[Buffer, Access] = {}
        """The youngest access to each, which may have completed."""
        self.youngest: Access | None = None
        """The last ordered access, if it is still in flight."""

    def add(self, registers: int, effects: Effects, instruction: Instruction) -> Access:
        self.issued += 1
        access = self.youngest = (self.issued, registers, effects, instruction)
        if registers:
            if registers & self.registers:
                self._take_over(registers)
            self.ordered.append(access)
            self.registers |= registers
        return access

    def add_unordered(self, registers: int, effects: Effects, instruction: Instruction) -> Access:
        if not registers and len(self.unordered) > self.limit:
            # Stores guard nothing, so one of each form says all that there is to say.
            kept = {a[2] if a[1] else a[2].form: a for a in self.unordered.values()}
            self.unordered = {access[2]: access for access in kept.values()}
        access = self.unordered[effects] = (UNORDERED, registers, effects, instruction)
        self.registers |= registers
        return access

    def _take_over(self, registers: int) -> None:
        for index in reversed(range(len(self.ordered))):
            number, guarded, effects, instruction = self.ordered[index]
            if guarded & registers:
                if guarded & ~registers:
                    self.ordered[index] = (number, guarded & ~registers, effects, instruction)
                else:
                    del self.ordered[index]
                if guarded == registers:
                    return

    def drain(self) -> None:
        self.completed = self.issued
        self.registers = 0
        self.youngest = None
        self.ordered.clear()
        self.unordered.clear()
        self.buffers.clear()

    def complete(self, left: int) -> None:
        """Note that at most `left` ordered accesses are still in flight, and at least one."""
        completed = self.issued - left
        if completed <= self.completed:
            return
        self.completed = completed
        ordered = self.ordered
        while ordered and ordered[0][0] <= completed:
            self.registers ^= ordered.pop(0)[1]
        if self.unordered:
            for access in self.unordered.values():
                self.registers |= access[1]

    def forget(self, unordered: Effects) -> None:
        """Note that this unordered access has completed."""
        del self.unordered[unordered]
        self.registers = 0
        for access in (*self.ordered, *self.unordered.values()):
            self.registers |= access[1]

    def guard(self, registers: int) -> Access | None:
        """The last ordered access that guards any of these."""
        found = None
        registers &= self.registers
        for access in self.ordered:
            if access[1] & registers:
                found = access
                if access[1] | registers == access[1]:
                    break
        return found

    def pending_buffers(self) -> Iterator[tuple[Buffer, Access]]:
        for buffer, access in self.buffers.items():
            if access[0] > self.completed or access[0] == UNORDERED:
                yield buffer, access

    def rename(self, new_name: Callable[[Token], Token]) -> None:
        renamed = {(t and new_name(t), written): a for (t, written), a in self.buffers.items()}
        self.buffers.clear()
        self.buffers.update(renamed)

    def save(self) -> Saved:
        if not (self.youngest or self.unordered or self.ordered or self.buffers):
            return {}
        entries: list[tuple[int, int | Buffer, Access]] = [
            *((_ORDERED, access[1], access) for access in self.ordered),
            *((_UNORDERED, access[1], access) for access in self.unordered.values()),
            *((_BUFFER, buffer, access) for buffer, access in self.pending_buffers()),
            *([(_YOUNGEST, 0, self.youngest)] if self.youngest else []),
        ]
        return {
            (kind, guarded, kind == _UNORDERED and _sort(effects)): (
                self._age(number),
                effects,
                instruction,
            )
            for kind, guarded, (number, _, effects, instruction) in entries
        }

    def _age(self, number: int) -> int:
        return UNORDERED if number == UNORDERED else min(self.issued - number, self.limit - 1)

    def restore(self, saved: Saved) -> None:
        self.drain()
        if not saved:
            return
        self.issued += self.limit
        oldest_first = sorted(saved.items(), key=lambda entry: (entry[1][0] < 0, -entry[1][0]))
        for (kind, guarded, _), (age, effects, instruction) in oldest_first:
            number = UNORDERED if age == UNORDERED else self.issued - age
            if not isinstance(guarded, int):
                self.buffers[guarded] = (number, 0, effects, instruction)
            elif kind == _UNORDERED:
                self.add_unordered(guarded, effects, instruction)
            elif kind == _YOUNGEST:
                self.youngest = (number, 0, effects, instruction)
            else:
                if guarded & self.registers:
                    self._take_over(guarded)
                self.ordered.append((number, guarded, effects, instruction))
                self.registers |= guarded


def _sort(unordered: Effects) -> object:
    """What tells it from another unordered access that guards the same registers."""
    return unordered if "barrier" in unordered.form.traits else unordered.form
