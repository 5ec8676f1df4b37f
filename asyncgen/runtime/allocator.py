"""Hands out registers at the lowest free aligned place, and keeps values and fixed ones apart."""

import functools
from collections.abc import Callable

from asyncgen.errors import RegisterError
from asyncgen.ir import masks
from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction, cite
from asyncgen.ir.registers import Fixed
from asyncgen.isa.targets import Target
from asyncgen.runtime.clobbers import Clobbers
from asyncgen.runtime.deferrals import Deferrals
from asyncgen.runtime.values import Allocation, Value
from observers.pressure import Pressure
from schedulers.host import Pending

_MOST_HOLDERS_LISTED = 40


class _Loop:
    """The code from a label to the end of its hold, to any of which a branch may yet return."""

    def __init__(self) -> None:
        self.serial = 0
        """Values up to this one were created before its last label."""
        self.vacated = 0
        """Registers that values gave up inside it."""
        self.kept = 0
        """Registers of older values, which the next trip still needs though they are freed."""


class Allocator:
    """`freed` hears of each placed value that is freed."""

    def __init__(self, target: Target, strict: bool, freed: Callable[[Allocation], None]) -> None:
        self._target = target
        self._strict = strict
        self._freed = freed
        self.deferrals = Deferrals()
        self.pressure = Pressure(target)
        self.clobbers = Clobbers()
        self.version = 0
        """Rises whenever a placement might come out differently."""
        self.fixed = masks.REGISTERS & ~sum(masks.FILES[file] for file in target.registers)
        """Registers that are never handed out."""
        self.untrusted = masks.REGISTERS ^ self.fixed
        """All others, and those of them that a value has used."""
        self.unwritten = 0
        """Held by values that nothing has written yet."""
        self.may_race = 0
        self._held = 0
        self._vacated = 0
        self._touched = 0
        self._holders: dict[Allocation, None] = {}
        self._loops: dict[object, _Loop] = {}
        self._serial = 0

    def create(self, file: str, width: int, align: int, name: str) -> Value:
        limit = self._target.registers.get(file, 0)
        if type(width) is not int or not 1 <= width <= limit:
            raise RegisterError(
                f"cannot allocate {width!r} {file.upper()}GPRs; {self._target.name} has {limit}"
            )
        if type(align) is not int or align < 1 or align & align - 1:
            raise RegisterError(f"an alignment is a power of two, not {align!r}")
        alignment = max(align, self._target.alignment(file, width))
        value = Allocation(self, file, width, alignment, name)
        self.deferrals.do(self._number, value)
        return Value(value, 0, width)

    def _number(self, value: Allocation) -> None:
        value.serial = self._serial = self._serial + 1

    def find_place(self, value: Allocation, avoid: int) -> int | None:
        """Where the value would go, if anywhere."""
        taken = self.fixed | self._held | avoid
        for loop in self._loops.values():
            if value.serial <= loop.serial:
                taken |= loop.vacated
        limit = self._target.registers[value.file]
        starts = ~taken >> masks.FIRST_BIT[value.file] & (1 << limit) - 1
        # Keep the bits that begin a free run, doubling its length each time.
        length = 1
        while length < value.width:
            more = min(length, value.width - length)
            starts &= starts >> more
            length += more
        starts &= _multiples(value.alignment, limit)
        return (starts & -starts).bit_length() - 1 if starts else None

    def shortage(self, value: Allocation) -> RegisterError:
        file, limit = value.file, self._target.registers[value.file]
        holders = sorted((h for h in self._holders if h.file == file), key=lambda h: h.index or 0)
        lines = [str(holder) for holder in holders[:_MOST_HOLDERS_LISTED]]
        if len(holders) > len(lines):
            lines.append(f"and {len(holders) - len(lines)} more values")
        in_loops = 0
        for loop in self._loops.values():
            in_loops |= loop.kept | (loop.vacated if value.serial <= loop.serial else 0)
        for what, mask in (("fixed", self.fixed), ("used in this loop", in_loops)):
            if mask & masks.FILES[file]:
                lines.append(f"{what}: {masks.describe(mask & masks.FILES[file])}")
        if in_loops & masks.FILES[file]:
            lines.append("a label may begin a loop until its lock ends, so lock each branch apart")
        return RegisterError(
            f"out of {file.upper()}GPRs: no place, aligned to {value.alignment}, for {value}; "
            f"the {limit} of {self._target.name} are held by:\n  " + "\n  ".join(lines)
        )

    def commit(
        self, pending: Pending, effects: Effects, instruction: Instruction, every_lane: bool
    ) -> None:
        """Make an instruction's use of registers real. Raises RegisterError if it is wrong."""
        self._touched |= effects.touched
        if pending.named and pending.named & self.fixed != pending.named:
            self._fix(pending.named, instruction)
        for value, index in pending.placements.items():
            self._place(value, index)
        inputs = effects.reads & ~effects.kept if effects.kept else effects.reads
        if self.clobbers.registers:
            self.clobbers.read(inputs, effects.form, instruction)
            self.clobbers.write(effects.writes & ~effects.kept, every_lane)
        unset = inputs & self.unwritten
        if unset and self._strict:
            raise RegisterError(
                f"{cite(instruction)} reads {masks.describe(unset)} before anything has written "
                f"it: {self._holder_of(unset)}; write it first, or yield its allocate()"
            )
        self.unwritten &= ~effects.writes

    def reserve(self, register: Fixed) -> None:
        limit = self._target.registers.get(register.file, 0)
        if register.file in ("v", "s", "a") and register.index + register.width > limit:
            raise RegisterError(f"{self._target.name} has no {register}")
        self._fix(register.mask, None)

    def was_used(self, registers: int) -> bool:
        """Whether an instruction is known to have touched these."""
        return bool(registers & self._touched)

    def touch(self, registers: int) -> None:
        """Count these toward what the kernel uses, without holding them."""
        self._touched |= registers
        if not registers & (self.fixed | self._held):
            self.pressure.take(registers)
            self.pressure.give_back(registers)

    def _fix(self, registers: int, naming: Instruction | None) -> None:
        if clash := registers & self._held:
            action = f"{cite(naming)} names" if naming else "cannot reserve"
            raise RegisterError(
                f"{action} {masks.describe(clash)}, which is held by {self._holder_of(clash)}; "
                "call ctx.reserve on fixed registers before allocating any"
            )
        registers &= ~self.fixed
        self.fixed |= registers
        self.untrusted &= ~registers | self._vacated
        self.clobbers.registers |= registers & self._vacated
        self.version += 1
        self.pressure.take(registers)

    def _place(self, value: Allocation, index: int) -> None:
        value.index, value.mask = index, masks.span(value.file, index, value.width)
        for view in value.views:
            view.placed = view.at(index)
        self._holders[value] = None
        self._held |= value.mask
        self.unwritten |= value.mask
        if value.may_race:
            self.allow_races(value, 0)
        self.version += 1
        self.pressure.take(value.mask)

    def allow_races(self, value: Allocation, registers: int) -> None:
        value.may_race |= registers
        if value.index is not None and not value.freed:
            self.may_race |= value.may_race << masks.FIRST_BIT[value.file] + value.index

    def free(self, value: Allocation, if_held: bool) -> None:
        """Raises RegisterError if it has been freed already, unless `if_held`."""
        if self.deferrals.put_off_free and value.mask and not value.freed:
            self.deferrals.put_off_free(value.mask, functools.partial(self._free, value, if_held))
        else:
            self._free(value, if_held)

    def _free(self, value: Allocation, if_held: bool) -> None:
        if value.freed:
            if if_held:
                return
            raise RegisterError(f"{value} has been freed already")
        value.freed = True
        self.version += 1
        if value.index is None:
            return
        while value.views:  # Each refers to the value, and cycles wait for the garbage collector.
            value.views.pop().placed = None
        del self._holders[value]
        self._vacated |= value.mask & ~self.unwritten
        self.unwritten &= ~value.mask
        self.may_race &= ~value.mask
        self._freed(value)
        for loop in self._loops.values():
            if value.serial <= loop.serial:
                loop.kept |= value.mask
                return
        self._give_back(value.mask)

    def _give_back(self, registers: int) -> None:
        self._held &= ~registers
        for loop in self._loops.values():
            loop.vacated |= registers
        self.pressure.give_back(registers)

    def label(self, hold: object) -> None:
        """A loop may start here, and last until `hold` ends."""
        self._loops.setdefault(hold, _Loop()).serial = self._serial
        self.version += 1

    def end_loop(self, hold: object) -> bool:
        """Returns whether any register changed hands in it."""
        loop = self._loops.pop(hold, None)
        if loop is None:
            return False
        self.version += 1
        if loop.kept:
            self._give_back(loop.kept)
        return bool(loop.kept | loop.vacated)

    def _holder_of(self, registers: int) -> str:
        holders = (str(value) for value in self._holders if value.mask & registers)
        return next(holders, "a freed value that the loop still needs")


@functools.cache
def _multiples(step: int, limit: int) -> int:
    return sum(1 << index for index in range(0, limit, step))
