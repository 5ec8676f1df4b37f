"""Which stream each instruction came from, which the text alone does not say."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction
from observers.cycles import Unit
from observers.padding import is_inserted
from observers.protocol import Observer

_CLASSES = {
    Unit.MATRIX: "MFMA",
    Unit.VALU: "vector arithmetic",
    Unit.SCALAR: "scalar",
    Unit.CONTROL: "control",
}


def producer_name(instruction: Instruction) -> str:
    """The function that made an instruction, or the file that it was read from."""
    origin = instruction._origin
    if isinstance(origin, str):
        return os.path.basename(origin)
    # A comprehension or a lambda is named for the function around it.
    names = [name for name in origin.co_qualname.split(".") if not name.startswith("<")]
    return names[-1] if names else os.path.basename(origin.co_filename)


def class_name(effects: Effects, unit: Unit) -> str:
    """What stands for a stream where none is known."""
    traits = effects.form.traits
    if unit in _CLASSES:
        return _CLASSES[unit]
    if "to_lds" in traits:
        return "load to LDS"
    if unit is Unit.LDS:
        return "LDS write" if "store" in traits else "LDS read"
    return "memory store" if "store" in traits else "memory load"


class StreamNames(Observer):
    """Pass one to `Context(observers=...)` and then to `report`, to colour the page by stream."""

    def __init__(self, name: Callable[[Instruction], str] = producer_name) -> None:
        self._name = name
        self._names = defaultdict[Hashable, list[str]](list)

    def observe(self, effects: Effects, instruction: Instruction) -> None:
        if not is_inserted(instruction):
            self._names[_identity(effects)].append(str(self._name(instruction)))

    def of(self, code: Sequence[Effects | None]) -> list[str]:
        """The stream of each instruction of the output, once it is read back; "" if not known."""
        unused = {identity: iter(names) for identity, names in self._names.items()}
        return [
            next(unused.get(_identity(effects), iter(())), "")
            if effects and effects.form.traits.isdisjoint(("nop", "wait"))
            else ""
            for effects in code
        ]


def _identity(effects: Effects) -> Hashable:
    """What survives being written and read. Instructions that share it keep their order."""
    return effects.form.name, effects.reads, effects.writes
