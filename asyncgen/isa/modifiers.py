"""Checking and printing the modifiers that follow an instruction's operands."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from asyncgen.errors import InstructionError, suggestion
from asyncgen.isa.numbers import as_integer

DPP_CONTROLS = (
    "quad_perm", "row_mirror", "row_half_mirror", "row_shl", "row_shr", "row_ror", "row_share",
    "row_xmask", "row_newbcast", "wave_shl", "wave_shr", "wave_rol", "wave_ror", "row_bcast",
)  # fmt: skip
EXCLUSIVE = (DPP_CONTROLS, ("mul", "div"))
"""An instruction takes at most one of each."""

_SWIZZLE = (
    r"swizzle\((QUAD_PERM(,[0-3]){4}|BITMASK_PERM,\"[01pi]{5}\"|SWAP,(1|2|4|8|16)"
    r"|REVERSE,(2|4|8|16|32)|BROADCAST,(?P<group>2|4|8|16|32),(?P<lane>0|[1-9][0-9]?)"
    r"|(FFT|ROTATE,[01]),([12]?[0-9]|3[01]))\)"
)


class Domain(NamedTuple):
    """The values that a modifier takes in one encoding."""

    kind: str
    """"flag"; "choice" (one of `values`); "range" (`values` are its ends); "bits" (a list of 0 and
    1, with `values` the places that may be 1); or "lanes" (a list of `values[0]` lane numbers)."""
    values: Sequence[Any] = ()


def spell_modifier(name: str, value: object) -> str:
    """A checked modifier as the assembler reads it."""
    if value is True:
        return name
    if isinstance(value, tuple):
        return f"{name}:[{','.join(map(str, value))}]"
    return f"{name}:{value}"


def bit_mask(bits: Sequence[int]) -> int:
    """The number that a list such as op_sel's stands for."""
    return sum(bit << place for place, bit in enumerate(bits))


def check_modifier(name: str, value: object, domain: Domain) -> bool | int | str | tuple[int, ...]:
    """Return the value in its one plain form. Raises InstructionError if it is not allowed."""
    kind, values = domain
    number = 1 if value is True and name in ("bound_ctrl", "fi") else as_integer(value)
    if kind == "flag":
        if value is True:
            return True
        expected = "True or False"
    elif kind == "choice":
        choice = value if isinstance(value, str) else number
        if choice is not None and choice in values:
            return choice
        expected = f"one of {', '.join(map(str, values))}"
    elif kind == "range":
        if number is not None and values[0] <= number <= values[1]:
            return number
        expected = f"an integer from {values[0]} to {values[1]}"
    elif kind == "lanes":
        lanes, count = _integers(value), values[0]
        if len(lanes) == count and all(0 <= lane < count for lane in lanes):
            return lanes
        expected = f"a list of {count} lanes from 0 to {count - 1}"
    else:
        bits = _integers(value)
        allowed = [(0, 1) if place in values else (0,) for place in range(4)]
        if 0 < len(bits) <= 4 and all(bit in allowed[place] for place, bit in enumerate(bits)):
            return bits
        ones = f"a 1 only at index {', '.join(map(str, values))}" if values else "no 1"
        expected = f"a list of up to four 0s and 1s, with {ones}"
    raise InstructionError(f"{name} is {value!r}, but must be {expected}")


def _integers(value: object) -> tuple[int, ...]:
    """The items of a list of integers, or nothing if it is anything else."""
    items = list(map(as_integer, value)) if isinstance(value, tuple | list) else []
    return () if None in items else tuple(item for item in items if item is not None)


def check_swizzle(text: str) -> str:
    """Check the offset of ds_swizzle_b32, given as swizzle(...)."""
    match = re.fullmatch(_SWIZZLE, re.sub(r" *([(),]) *", r"\1", text))
    if not match or (match["lane"] and int(match["lane"]) >= int(match["group"])):
        raise InstructionError(
            f"{text!r} is not a swizzle; write swizzle(QUAD_PERM,0,1,2,3), swizzle(SWAP,16), "
            'swizzle(REVERSE,8), swizzle(BROADCAST,8,0), swizzle(BITMASK_PERM,"01pip"), '
            "swizzle(FFT,5) or swizzle(ROTATE,0,8), with groups that are powers of two"
        )
    return match[0]


def check_format(text: str, known: Mapping[str, int]) -> str:
    """Check a typed buffer's format, given as [NAME] or [DATA_NAME,NUMBER_NAME]."""
    names = [name.strip(" ") for name in text.removeprefix("[").removesuffix("]").split(",")]
    for name in names:
        if name not in known:
            raise InstructionError(f"{name!r} is not a buffer format{suggestion(name, known)}")
    if len({name.split("_")[1] for name in names}) < len(names):
        raise InstructionError(f"{text!r} gives a format twice")
    return f"[{','.join(names)}]"
