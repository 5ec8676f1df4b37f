"""Operands in their plain forms, and whether one fits a slot of an encoding."""

import re
from numbers import Real
from typing import Any

from asyncgen.errors import InstructionError, RegisterError
from asyncgen.ir import masks
from asyncgen.ir.instruction import Expression
from asyncgen.ir.pseudo import check_symbol
from asyncgen.ir.registers import Fixed, Modified, parse_register
from asyncgen.isa import immediates, numbers
from asyncgen.isa.opcodes import Slot
from asyncgen.isa.targets import Target

LOW_VGPRS = masks.span("v", 0, 128)
FILE_NAMES = {"v": "VGPR", "s": "SGPR", "a": "AGPR"}
INLINE_CONSTANT = "an inline constant (-16 to 64, or 0.5, 1.0, 2.0 or 4.0 of either sign)"
INPUT_MODIFIERS = ("neg", "abs", "sext")
_FORMS = ("hwreg", "sendmsg", "gpr_idx")
_NUMBER = r"0[xX][\da-fA-F]+|0|[1-9]\d*"
_LOCAL_LABEL = re.compile(r"[0-9]+[bf]")
_TERM = rf"[-+~! (]*({_NUMBER}|[0-9]+[bf]|[A-Za-z_.$][\w.$]*(@\w+)*)[ )]*"
_EXPRESSION = rf"lit(64)?\(({_NUMBER})\)|{_TERM}((<<|>>|[-+*/%&|^]){_TERM})*"


def plain(operand: object) -> Any:
    """A register's name as the register, and any kind of number as an int or a float."""
    if type(operand) is Fixed or type(operand) is int:
        return operand
    if isinstance(operand, Modified):
        inner = plain(operand.operand)
        if not isinstance(inner, Fixed | int | float):
            raise InstructionError(f"{inner!r} cannot take neg, abs or sext")
        return Modified(inner, *map(bool, operand[1:])) if any(operand[1:]) else inner
    if isinstance(operand, Expression):
        return _expression(operand)
    if isinstance(operand, str):
        return _register(operand) or str(operand)
    if (number := numbers.as_integer(operand)) is not None:
        return number
    if isinstance(operand, Real) and not isinstance(operand, bool):
        return float(operand)
    raise InstructionError(f"{operand!r} cannot be an operand")


def _register(text: str) -> Fixed | None:
    try:
        return parse_register(text)
    except RegisterError as error:
        raise InstructionError(str(error)) from None


def _expression(expression: Expression) -> Expression:
    text = expression.text
    depth, balanced = 0, True
    for character in text:
        depth += (character == "(") - (character == ")")
        balanced &= depth >= 0
    if depth or not balanced or not re.fullmatch(_EXPRESSION, text, re.ASCII):
        raise InstructionError(f"{text!r} is not an expression of symbols and integers")
    for symbol in re.findall(r"(?<![\w.$@])[A-Za-z_.$][\w.$]*", text):
        if _register(symbol):
            raise InstructionError(f"{text!r} would hide the register {symbol}; name it by itself")
        if symbol != ".":
            check_symbol(symbol)
    return expression


def spell(operand: Any) -> str:
    """A plain operand as the assembler reads it."""
    return numbers.spell_number(operand) if type(operand) is int else str(operand)


def unwrap(operand: Any) -> Any:
    """A plain operand without its neg, abs or sext."""
    return operand.operand if type(operand) is Modified else operand


def encode(operand: Any, slot: Slot) -> numbers.Encoded:
    """How a source holds a number, modified or not. Raises InstructionError if it cannot."""
    number = unwrap(operand)
    if type(operand) is Modified and not slot.takes & {"neg", "sext"}:
        # With no bits for modifiers, the assembler applies them to the number itself.
        if type(number) is not float:
            raise InstructionError(f"{operand} needs a float or the _e64 encoding")
        number = abs(number) if operand.abs else number
        number = -number if operand.neg else number
    encoded = numbers.encode(number, slot.number)
    if encoded.needs == "inline" and "inline" not in slot.takes:
        return encoded._replace(needs="literal")
    return encoded


def fits(operand: Any, slot: Slot, target: Target) -> bool:
    """Whether the slot takes a plain operand. Raises InstructionError if there is more to say."""
    takes, inner = slot.takes, unwrap(operand)
    if type(operand) is Modified:
        ending = "" if type(inner) is Fixed else "_number"
        if any(getattr(operand, word) and word + ending not in takes for word in INPUT_MODIFIERS):
            return False
    if type(inner) is Fixed:
        too_high = "below_v128" in takes and inner.mask & masks.VGPRS & ~LOW_VGPRS
        return inner.kind in takes and not too_high
    if isinstance(inner, int | float):
        if slot.number:
            needs_word = encode(operand, slot).needs
            if needs_word == "literal64" and "literal" in takes and needs_word not in takes:
                raise InstructionError(f"{spell(inner)} does not fit in a 32-bit literal")
            return needs_word in takes
        return type(inner) is int and bool(slot.span and slot.span[0] <= inner <= slot.span[1])
    if inner == "off":
        return "off" in takes
    if form := special_form(slot):
        return type(inner) is str and immediates.evaluate(target, form, inner) >= 0
    if "symbol" in takes and type(inner) is str and not _LOCAL_LABEL.fullmatch(inner):
        check_symbol(inner)
    return "symbol" in takes and (type(inner) is str or slot.role != "target")


def special_form(slot: Slot) -> str:
    """Which of hwreg, sendmsg and gpr_idx the slot takes, if any."""
    return next((form for form in _FORMS if form in slot.takes), "")


def describe(slot: Slot) -> list[str]:
    """What a slot takes, as phrases for an error message."""
    phrases = []
    kinds = [kind.split(":") for kind in sorted(slot.takes) if ":" in kind]
    for file, name in FILE_NAMES.items():
        if own := [kind for kind in kinds if kind[0] == file]:
            width, step = own[0][1], 4 // len(own)
            phrase = (
                f"{width} {name}s" if width != "1" else f"{'a' if file == 'v' else 'an'} {name}"
            )
            phrase += f" starting at a multiple of {step}" if step > 1 else ""
            phrases.append(phrase + " below v128" * (file == "v" and "below_v128" in slot.takes))
    phrases = phrases or [kind[0] for kind in kinds]
    if "literal" in slot.takes:
        phrases.append("a number")
    elif "inline" in slot.takes:
        phrases.append(INLINE_CONSTANT)
    if form := special_form(slot):
        phrases.append(f"{form}(...)")
    if slot.role == "target":
        phrases.append("a label")
    if slot.span:
        phrases.append(f"an integer from {slot.span[0]} to {slot.span[1]}")
    return phrases + ["off"] * ("off" in slot.takes)
