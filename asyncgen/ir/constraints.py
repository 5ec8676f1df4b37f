"""The assembler's rules that involve several operands or modifiers at once."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from asyncgen.ir import masks
from asyncgen.ir.operands import FILE_NAMES, encode, spell, unwrap
from asyncgen.ir.registers import Fixed, Modified, reg
from asyncgen.isa.modifiers import EXCLUSIVE, bit_mask
from asyncgen.isa.numbers import FORMATS
from asyncgen.isa.opcodes import Encoding
from asyncgen.isa.targets import Target

_SOURCES = ("src0", "src1", "src2")
_ON_THE_BUS = ("vcc", "vcc_lo", "m0", "flat_scratch")
# These hints share their bits with BYPASS, which is what the bits mean at system scope.
_NOT_AT_SYSTEM_SCOPE = ("TH_LOAD_LU", "TH_STORE_WB", "TH_ATOMIC_NT_RETURN")


class Match(NamedTuple):
    """An instruction whose operands and modifiers each fit an encoding."""

    encoding: Encoding
    operands: tuple[Any, ...]
    """One for each slot."""
    absent: list[int]
    """The operands that were left out, and have been filled in."""
    modifiers: Mapping[str, Any]
    """In the order that the assembler needs."""


def violations(match: Match, target: Target) -> Iterator[str]:
    """Why the assembler would refuse the instruction all the same."""
    yield from _register_limits(match, target)
    yield from _scalar_limits(match, target)
    yield from _modifier_conflicts(match)
    if pair := whole_or_apart(match):
        result, addend = (match.operands[index] for index in pair)
        if result is not addend and result.mask & addend.mask:
            yield f"{addend} must be {result} itself, or not overlap it"
    if 0 in match.absent and type(match.operands[1]) is Modified and not match.modifiers:
        yield f"the assembler cannot read {match.operands[1]} as the first operand; put VCC first"
    if match.encoding.second_half:
        yield from _bank_conflicts(match, target)
    if target.generation == 12 and match.encoding.name.startswith("v_pk_"):
        yield from _packed_scalars(match)


def _register_limits(match: Match, target: Target) -> Iterator[str]:
    for register in map(unwrap, match.operands):
        if type(register) is Fixed and register.file in target.registers:
            count = target.registers[register.file]
            if register.index + register.width > count:
                yield f"{target.name} has {count} {FILE_NAMES[register.file]}s, so no {register}"


def literals(match: Match) -> dict[int, object]:
    """For each operand that needs a literal, a value that is equal only if they can share it."""
    found: dict[int, object] = {}
    for index, (slot, operand) in enumerate(zip(match.encoding.slots, match.operands, strict=True)):
        inner = unwrap(operand)
        if not slot.number or type(inner) is Fixed:
            continue
        if not isinstance(inner, int | float):
            found[index] = object()
        elif (encoded := encode(operand, slot)).needs != "inline":
            # For scalar opcodes alone, the assembler sees that -1000 and 0xfffffc18 are the same.
            same_bits = encoded.needs == "literal" and not match.encoding.bus
            found[index] = encoded.value & 0xFFFFFFFF if same_bits else encoded.value
    return found


def scalar_sources(match: Match) -> list[Fixed]:
    """The registers that a vector instruction reads over the constant bus, repeats included."""
    encoding = match.encoding
    named = [
        register
        for slot, register in zip(encoding.slots, map(unwrap, match.operands), strict=True)
        # A slot that takes nothing but VCC only spells out an implicit read.
        if slot.role in _SOURCES and type(register) is Fixed and len(slot.takes) > 1
        if not register.mask & masks.VECTOR and register.file != "null"
    ]
    return named + [reg(name) for name in encoding.reads if name in _ON_THE_BUS]


def _scalar_limits(match: Match, target: Target) -> Iterator[str]:
    encoding, needed = match.encoding, literals(match)
    numbers = [spell(match.operands[index]) for index in needed]
    if len(set(needed.values())) > 1:
        yield f"it can hold one literal, but {' and '.join(numbers)} need one each"
    if not encoding.bus:
        return
    writes_lane = target.generation == 9 and encoding.name == "v_writelane_b32"
    if writes_lane and match.operands[2] is reg("m0"):  # This lane number bypasses the bus.
        return
    # One literal counts twice if it is read both as 32 and as 64 bits.
    sizes = {FORMATS[encoding.slots[index].number].bits == 64 for index in needed}
    values = [*map(str, dict.fromkeys(scalar_sources(match))), *numbers[: len(sizes)]]
    if len(values) > encoding.bus:
        yield (
            f"the constant bus carries {encoding.bus} scalar value{'s' * (encoding.bus > 1)}, "
            f"but it reads {' and '.join(values)}; copy one to a VGPR first"
        )


def _modifier_conflicts(match: Match) -> Iterator[str]:
    modifiers = match.modifiers
    for group in EXCLUSIVE:
        if len(given := [name for name in modifiers if name in group]) > 1:
            yield f"it cannot take both {given[0]} and {given[1]}"
    hint, system = modifiers.get("th", ""), modifiers.get("scope") == "SCOPE_SYS"
    if hint.endswith("BYPASS") and not system:
        yield f"th:{hint} needs scope:SCOPE_SYS"
    if hint in _NOT_AT_SYSTEM_SCOPE and system:
        yield f"th:{hint} cannot have scope:SCOPE_SYS"


def whole_or_apart(match: Match) -> tuple[int, int] | None:
    """The places of an MFMA's result and its C input, if they may not overlap in part."""
    roles = [slot.role for slot in match.encoding.slots]
    if "mfma" not in match.encoding.traits or "src2" not in roles:
        return None
    addend = roles.index("src2")
    wide = type(match.operands[addend]) is Fixed and match.operands[0].width > 4
    return (0, addend) if wide else None


def _bank_conflicts(match: Match, target: Target) -> Iterator[str]:
    encoding, cut = match.encoding, match.encoding.second_half
    halves = []
    for places in (range(cut), range(cut, len(encoding.slots))):
        half = {encoding.slots[index].role: unwrap(match.operands[index]) for index in places}
        if encoding.slots[places[0]].access == "update":
            half["src2"] = half["dst"]
        halves.append({role: x for role, x in half.items() if type(x) is Fixed and x.file == "v"})
    first, second = halves
    if first["dst"].mask & second["dst"].mask:
        yield f"the destinations {first['dst']} and {second['dst']} overlap"
    if not encoding.any_parity and first["dst"].index % 2 == second["dst"].index % 2:
        yield "one destination must be even and the other odd"
    if encoding.name == "v_dual_mov_b32::v_dual_mov_b32":
        return
    for role in (role for role in _SOURCES if role in first and role in second):
        x, y = first[role], second[role]
        banks = 2 if role == "src2" and not encoding.any_parity else 4
        shared = {part.index % banks for part in x} & {part.index % banks for part in y}
        if shared and not (x is y and target.name == "gfx1250"):
            yield f"{x} and {y} are both {role}, so their numbers must differ modulo {banks}"


def _packed_scalars(match: Match) -> Iterator[str]:
    if match.encoding.name.endswith("_f32") and match.operands[0].width == 2:
        high = bit_mask(match.modifiers.get("op_sel", ()))
        high |= bit_mask(match.modifiers.get("op_sel_hi", (1, 1, 1)))
        for place, source in enumerate(match.operands[1:]):
            if type(source) is Fixed and source.file != "v" and high >> place & 1:
                yield f"only the low half of {source} can be read; clear its op_sel and op_sel_hi"
