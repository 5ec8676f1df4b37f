"""What a matched instruction does: its form, the registers that it touches, and its text."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from asyncgen.ir import masks
from asyncgen.ir.operands import unwrap
from asyncgen.ir.registers import Fixed
from asyncgen.isa.modifiers import bit_mask
from asyncgen.isa.opcodes import Encoding


class Behaviour(NamedTuple):
    """An encoding as its modifiers change it."""

    traits: frozenset[str]
    counters: tuple[str, ...]
    accesses: tuple[str, ...]
    """For each operand, as `Slot.access`."""
    reads: int
    """The registers that it reads without naming them."""
    writes: int


def behaviour(encoding: Encoding, modifiers: Mapping[str, Any]) -> Behaviour:
    """`modifiers` have been checked."""
    traits, counters = encoding.traits, encoding.counters
    reads, writes = _special(encoding.reads), _special(encoding.writes)
    if "gds" in modifiers and "gds" not in traits:
        traits, counters, reads = traits | {"gds"}, (*counters, "expcnt"), reads | masks.M0
    partial = {
        name
        for name, bits, default in encoding.partial
        if bits & (bit_mask(modifiers[name]) if name in modifiers else default)
    }
    if partial or modifiers.get("dst_sel", "DWORD") != "DWORD":
        traits |= {"partial_write"}
    # SDWA preserves unless it is told otherwise.
    preserves = "dst_unused" in encoding.modifiers and (
        modifiers.get("dst_unused", "UNUSED_PRESERVE") == "UNUSED_PRESERVE"
    )
    accesses = [slot.access for slot in encoding.slots]
    if (preserves or "op_sel" in partial) and accesses[0] == "write":
        accesses[0] = "keep"
    return Behaviour(traits, counters, tuple(accesses), reads, writes)


def _special(names: Iterable[str]) -> int:
    return sum(masks.SPECIAL[name] for name in names)


def touched(behaviour: Behaviour, operands: Sequence[Any]) -> tuple[int, int, int]:
    """The registers that it reads, that it writes, and that it reads only to keep."""
    used = {"read": behaviour.reads, "write": behaviour.writes, "update": 0, "keep": 0}
    for access, register in zip(behaviour.accesses, map(unwrap, operands), strict=True):
        if type(register) is Fixed:
            used[access] |= register.mask
    inputs = used["read"] | used["update"]
    writes = used["write"] | used["update"] | used["keep"]
    return inputs | used["keep"], writes, used["keep"] & ~inputs


def line(name: str, operands: Sequence[str], modifiers: Iterable[str], second_half: int = 0) -> str:
    """Put an instruction's text together from its parts."""
    if second_half:
        first, second = name.split("::")
        halves = line(first, operands[:second_half], ()), line(second, operands[second_half:], ())
        return " ".join((" :: ".join(halves), *modifiers))
    return " ".join(filter(None, (name, ", ".join(operands), *modifiers)))
