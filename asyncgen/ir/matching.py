"""Choosing the encoding that the assembler would, or saying why there is none."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from asyncgen.errors import InstructionError, suggestion
from asyncgen.ir.constraints import Match, violations
from asyncgen.ir.operands import INLINE_CONSTANT, INPUT_MODIFIERS, describe, fits, spell
from asyncgen.ir.registers import Fixed, Modified, reg
from asyncgen.isa.modifiers import check_format, check_modifier, check_swizzle
from asyncgen.isa.opcodes import Encoding, Slot, table
from asyncgen.isa.targets import Target

# The checks in the order that they are made. The encoding that passes most was probably meant.
_COUNT, _NAMES, _OPERANDS, _REQUIRED, _VALUES, _RULES = range(6)


class Mismatch(NamedTuple):
    """Why one encoding does not fit."""

    progress: tuple[int, int]
    """The check that failed, and at which operand or modifier."""
    encoding: Encoding
    reason: str = ""
    """Empty where the reason is best told from all the encodings that got as far."""
    slot: Slot | None = None


def choose(
    encodings: Sequence[Encoding],
    operands: tuple[Any, ...],
    modifiers: Mapping[str, Any],
    target: Target,
) -> Match | list[Mismatch]:
    """The first encoding that fits these plain operands, or else those that came closest."""
    failures = []
    for encoding in encodings:
        missing = len(encoding.slots) - len(operands)
        omissions = [absent for absent in ([], *encoding.optional) if len(absent) == missing]
        if not omissions:
            failures.append(Mismatch((_COUNT, 0), encoding))
        for absent in omissions:
            outcome = _try(encoding, absent, operands, modifiers, target)
            if isinstance(outcome, Match):
                return outcome
            failures.append(outcome)
    furthest = max(failure.progress for failure in failures)
    return [failure for failure in failures if failure.progress == furthest]


def _try(
    encoding: Encoding,
    absent: list[int],
    operands: tuple[Any, ...],
    modifiers: Mapping[str, Any],
    target: Target,
) -> Match | Mismatch:
    if not modifiers.keys() <= encoding.modifiers.keys():
        return Mismatch((_NAMES, len(modifiers.keys() & encoding.modifiers.keys())), encoding)
    slots = [slot for index, slot in enumerate(encoding.slots) if index not in absent]
    for place, (slot, operand) in enumerate(zip(slots, operands, strict=True)):
        try:
            if not fits(operand, slot, target):
                return Mismatch((_OPERANDS, place), encoding, slot=slot)
        except InstructionError as error:
            return Mismatch((_OPERANDS, place), encoding, str(error))
    for choices in encoding.required:
        if modifiers.keys().isdisjoint(choices):
            needs = " or ".join(_needed(name, encoding) for name in choices)
            return Mismatch((_REQUIRED, 0), encoding, f"with these operands it needs {needs}")
    checked: dict[str, Any] = {}
    for name in filter(modifiers.__contains__, encoding.modifiers):
        try:
            checked[name] = _check_modifier(name, modifiers[name], encoding, target)
        except InstructionError as error:
            return Mismatch((_VALUES, len(checked)), encoding, str(error))
    filled = list(operands)
    for index in absent:
        vcc = reg("vcc" if target.wave_size == 64 else "vcc_lo")
        filled.insert(index, 0 if encoding.slots[index].span else vcc)
    match = Match(encoding, tuple(filled), absent, checked)
    reason = next(violations(match, target), "")
    return Mismatch((_RULES, 0), encoding, reason) if reason else match


def _needed(name: str, encoding: Encoding) -> str:
    kind, values = encoding.modifiers[name]
    return " or ".join(f"{name}:{value}" for value in values) if kind == "choice" else name


def _check_modifier(name: str, value: object, encoding: Encoding, target: Target) -> object:
    if isinstance(value, str) and name == "format":
        return check_format(value, table(target.name).symbols("format"))
    if isinstance(value, str) and encoding.name == "ds_swizzle_b32" and name == "offset":
        return check_swizzle(value)
    return check_modifier(name, value, encoding.modifiers[name])


def explain(
    failures: Sequence[Mismatch], operands: tuple[Any, ...], modifiers: Mapping[str, Any]
) -> str:
    """What is wrong, given what `choose` returned for these operands and modifiers."""
    check, place = failures[0].progress
    if reason := next((failure.reason for failure in failures if failure.reason), ""):
        return reason
    if check == _COUNT:
        encodings = [failure.encoding for failure in failures]
        counts = " or ".join(map(str, sorted({len(encoding.slots) for encoding in encodings})))
        forms = dict.fromkeys(", ".join(slot.role for slot in e.slots) or "none" for e in encodings)
        noun = "operand" if counts == "1" else "operands"
        return f"it takes {counts} {noun} ({'; or '.join(forms)}), not {len(operands)}"
    if check == _NAMES:
        known = {name: None for failure in failures for name in failure.encoding.modifiers}
        unknown = [name for name in modifiers if name not in known]
        if not unknown:
            return f"no encoding takes {' and '.join(modifiers)} together"
        hint = suggestion(str(unknown[0]), known) or f"; it takes {', '.join(known) or 'none'}"
        return f"it has no modifier {unknown[0]}{hint}"
    slots = [failure.slot for failure in failures if failure.slot]
    phrases = dict.fromkeys(phrase for slot in slots for phrase in describe(slot))
    if "a number" in phrases:
        phrases.pop(INLINE_CONSTANT, None)
    reason = f"operand {place + 1} is {spell(operands[place])}, but must be {' or '.join(phrases)}"
    if type(operands[place]) is Modified:
        allowed = [word for word in INPUT_MODIFIERS if any(word in slot.takes for slot in slots)]
        reason += f"; {' and '.join(allowed) or 'no input modifier'} can apply to a register there"
        return reason
    return reason + _remedy(operands[place], slots)


def _remedy(operand: Any, slots: Sequence[Slot]) -> str:
    """Where to put a number or an AGPR that a source cannot take as it is."""
    sources = [slot for slot in slots if slot.access == "read"]
    files = {kind.partition(":")[0] for slot in sources for kind in slot.takes}
    is_number = type(operand) in (int, float)
    if is_number and "s" in files:
        return "; put it in an SGPR first"
    is_agpr = type(operand) is Fixed and operand.file == "a" and "a" not in files
    return "; copy it to a VGPR first" if (is_number or is_agpr) and "v" in files else ""
