"""Immediates that are made of fields: hwreg(), sendmsg(), gpr_idx(), and those of the waits."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from asyncgen.errors import InstructionError, suggestion
from asyncgen.isa.numbers import as_integer
from asyncgen.isa.opcodes import table
from asyncgen.isa.targets import Target


class Field(NamedTuple):
    """Some bits of an immediate, which assembly sets as `name(value)`."""

    pieces: tuple[tuple[int, int], ...]
    """(shift, width), the low piece first."""
    words: tuple[str, ...] = ()
    """The names of its values. Such a field defaults to 0, and any other to its greatest value."""

    @property
    def greatest(self) -> int:
        return (1 << sum(width for _, width in self.pieces)) - 1

    def read(self, immediate: int) -> int:
        value = 0
        for shift, width in reversed(self.pieces):
            value = value << width | immediate >> shift & (1 << width) - 1
        return value

    def place(self, value: int) -> int:
        immediate = 0
        for shift, width in self.pieces:
            value, piece = divmod(value, 1 << width)
            immediate |= piece << shift
        return immediate


def _field(shift: int, width: int, words: str = "") -> Field:
    return Field(((shift, width),), tuple(words.split()))


_DELAYS = (
    "NO_DEP VALU_DEP_1 VALU_DEP_2 VALU_DEP_3 VALU_DEP_4 TRANS32_DEP_1 TRANS32_DEP_2 TRANS32_DEP_3 "
    "FMA_ACCUM_CYCLE_1 SALU_CYCLE_1 SALU_CYCLE_2 SALU_CYCLE_3"
)
FIELDS = {
    (9, "s_waitcnt"): {
        "vmcnt": Field(((0, 4), (14, 2))),
        "lgkmcnt": _field(8, 4),
        "expcnt": _field(4, 3),
    },
    (12, "s_waitcnt"): {"vmcnt": _field(10, 6), "lgkmcnt": _field(4, 6), "expcnt": _field(0, 3)},
    (12, "s_wait_alu"): {
        "depctr_hold_cnt": _field(7, 1),
        "depctr_sa_sdst": _field(0, 1),
        "depctr_va_vdst": _field(12, 4),
        "depctr_va_sdst": _field(9, 3),
        "depctr_va_ssrc": _field(8, 1),
        "depctr_va_vcc": _field(1, 1),
        "depctr_vm_vsrc": _field(2, 3),
    },
    (12, "s_delay_alu"): {
        "instid0": _field(0, 4, _DELAYS),
        "instskip": _field(4, 3, "SAME NEXT SKIP_1 SKIP_2 SKIP_3 SKIP_4"),
        "instid1": _field(7, 4, _DELAYS),
    },
}
"""By generation and opcode, the fields that may be given as modifiers in place of the operand."""

_GPR_INDEX_MODES = ("SRC0", "SRC1", "SRC2", "DST")
_EXAMPLES = {
    "hwreg": "hwreg(HW_REG_MODE) or hwreg(HW_REG_MODE, offset 0 to 31, size 1 to 32)",
    "sendmsg": "sendmsg(MSG_INTERRUPT)",
    "gpr_idx": "gpr_idx(SRC0,DST)",
}


def pack(name: str, fields: Mapping[str, Field], given: Mapping[str, object]) -> tuple[int, str]:
    """The immediate and the text for these field values. Raises InstructionError for a bad one."""
    for key in given:
        if key not in fields:
            raise InstructionError(f"{name} has no {key}; it takes {', '.join(fields)}")
    immediate, parts = 0, []
    for key, field in fields.items():
        number = 0 if field.words else field.greatest
        if key in given:
            number = _field_value(f"{name}: {key}", field, given[key])
            parts.append(f"{key}({given[key] if field.words else number})")
        immediate |= field.place(number)
    return immediate, (" | " if name == "s_delay_alu" else " ").join(parts)


def _field_value(what: str, field: Field, value: object) -> int:
    if value in field.words:
        return field.words.index(value)
    number = as_integer(value)
    if number is not None and not field.words and 0 <= number <= field.greatest:
        return number
    words = ", ".join(field.words)
    expected = f"one of {words}" if words else f"an integer from 0 to {field.greatest}"
    raise InstructionError(f"{what} is {value!r}, but must be {expected}")


def waits(target: Target, name: str, immediate: int) -> tuple[tuple[str, int], ...]:
    """The counters that a wait limits, and how many it leaves in flight on each.

    On gfx12, `s_waitcnt` and `s_wait_idle` limit none, since LLVM does not count them either.
    """
    if target.generation == 9:
        counts = [(counter, field.read(immediate)) for counter, field in FIELDS[9, name].items()]
    else:
        counters = name.removeprefix("s_wait_").split("_")
        numbers = (immediate >> 8 & 63, immediate & 63) if counters[1:] else (immediate & 0xFFFF,)
        counts = list(zip(counters, numbers, strict=True))
    return tuple(pair for pair in counts if pair[1] < target.counters.get(pair[0], 0))


def evaluate(target: Target, form: str, text: str) -> int:
    """The value of `text`, a use of "hwreg", "sendmsg" or "gpr_idx". Raises InstructionError."""
    match = re.fullmatch(rf"{form} *\(([\w, ]*)\)", text, re.ASCII)
    value = None
    if match:
        arguments = [argument.strip() for argument in match[1].split(",")]
        value = {"hwreg": _hwreg, "sendmsg": _message, "gpr_idx": _modes}[form](target, arguments)
    if value is None:
        raise InstructionError(f"{text!r} is not valid on {target.name}; write {_EXAMPLES[form]}")
    return value


def _numbers(arguments: list[str], *ranges: range) -> list[int] | None:
    # A leading zero would make the assembler read it as octal.
    if not all(re.fullmatch(r"0|[1-9]\d{0,8}|0[xX][\da-fA-F]+", text) for text in arguments):
        return None
    numbers = [int(text, 0) for text in arguments]
    fits = len(numbers) <= len(ranges) and all(
        map(range.__contains__, ranges, numbers, strict=False)
    )
    return numbers if fits else None


def _hwreg(target: Target, arguments: list[str]) -> int | None:
    names = table(target.name).symbols("hwreg")
    name, *bits = arguments
    if name[:1].isalpha() and name not in names:
        raise InstructionError(f"{target.name} has no {name}{suggestion(name, names)}")
    given = [str(names.get(name, name)), *(bits or ["0", "32"])]
    numbers = _numbers(given, range(64), range(32), range(1, 33))
    if numbers is None or len(numbers) != 3:
        return None
    register, offset, size = numbers
    return register | offset << 6 | size - 1 << 11


def _message(target: Target, arguments: list[str]) -> int | None:
    names, key = table(target.name).symbols("sendmsg"), ",".join(arguments)
    if key[:1].isalpha():
        return names.get(key, names.get(f"{key},0"))
    numbers = _numbers(arguments, range(16 if target.generation == 9 else 256), range(8), range(4))
    return None if numbers is None else sum(n << 4 * place for place, n in enumerate(numbers))


def _modes(target: Target, arguments: list[str]) -> int | None:
    modes = [] if arguments == [""] else arguments
    if len(set(modes) & set(_GPR_INDEX_MODES)) < len(modes):
        return None
    return sum(1 << _GPR_INDEX_MODES.index(mode) for mode in modes)
