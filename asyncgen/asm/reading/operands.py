"""The operands and modifiers of one instruction."""

import functools
import re
from typing import Any

from asyncgen.asm.reading.expressions import Scanner, Symbols, is_name, is_real, real
from asyncgen.errors import AsyncgenError, ReadError
from asyncgen.ir.instruction import Expression, ModifierValue
from asyncgen.ir.registers import Fixed, Modified, numbered, parse_register
from asyncgen.isa.targets import Target

# Any bare word after an operand is a modifier. After a comma, only these are.
_FLAGS = frozenset(
    """offen idxen glc slc dlc scc sc0 sc1 nt nv lds gds tfe swz clamp high row_mirror
    row_half_mirror scale_offset matrix_a_reuse matrix_b_reuse""".split()  # noqa: SIM905
)
_FILES = {"v": "v", "s": "s", "a": "a", "acc": "a", "ttmp": "ttmp"}
_FORMS = ("hwreg", "sendmsg", "gpr_idx", "swizzle")
_WITH_FIELDS = frozenset(("s_waitcnt", "s_wait_alu", "s_waitcnt_depctr", "s_delay_alu"))
_NUMBER_MODIFIER = re.compile(r"([a-z_]\w*):(0|[1-9]\d{0,9}|0x[\da-fA-F]{1,8})", re.ASCII)
_HALF_REGISTER = re.compile(r"-?v\d+\.[lh]")
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,9}|0x[\da-fA-F]{1,8})", re.ASCII)


type Parts = tuple[str, tuple[Any, ...], dict[str, ModifierValue]]
"""A mnemonic, operands and modifiers."""


class OperandReader:
    """Takes instructions apart. Lines seldom repeat but their words do, so it remembers those."""

    def __init__(self, symbols: Symbols, target: Target) -> None:
        self._symbols = symbols
        self._target = target
        self._operand_for = functools.cache(self._lone_operand)
        self._modifier_for = functools.cache(self._lone_modifier)
        self.symbols_used: set[str] = set()
        """What it remembers holds until one of these is defined anew."""

    def forget(self) -> None:
        self._operand_for.cache_clear()
        self._modifier_for.cache_clear()
        self.symbols_used.clear()

    def read(self, code: str) -> Parts:
        """Take apart an instruction that is given without label or comment."""
        if "::" in code:
            return self._read_pair(code)
        try:
            name, rest = code.split(None, 1)
            name = name.lower()
            if name.isidentifier() and name not in _WITH_FIELDS:
                pieces = rest.split(", " if ", " in rest else ",")
                last, *words = pieces[-1].split()
                pieces[-1] = last
                operands = tuple(map(self._operand_for, pieces))
                modifiers = dict(map(self._modifier_for, words)) if words else {}
                if len(modifiers) == len(words):
                    return name, operands, modifiers
        except ValueError, AsyncgenError:
            pass  # It is not just words that make sense on their own.
        return self._read_tokens(Scanner(code, self._lookup))

    def _read_pair(self, code: str) -> Parts:
        halves = code.split("::")
        if len(halves) > 2:
            raise ReadError("dual issue takes two instructions, with one :: between them")
        names, operands, modifiers = zip(*map(self.read, halves), strict=True)
        return "::".join(names), operands[0] + operands[1], modifiers[0] | modifiers[1]

    def _lookup(self, name: str) -> int | None:
        self.symbols_used.add(name)
        return self._symbols.lookup(name)

    def _lone_operand(self, text: str) -> Any:
        if _NUMBER.fullmatch(text):
            return int(text, 0)
        scanner = Scanner(text, self._lookup)
        if self._at_modifier(scanner, after_comma=True):
            raise scanner.unexpected("an operand")
        operand = self._operand(scanner)
        scanner.expect("")
        return operand

    def _lone_modifier(self, text: str) -> tuple[str, ModifierValue]:
        if match := _NUMBER_MODIFIER.fullmatch(text):
            return match[1], int(match[2], 0)
        scanner = Scanner(text, self._lookup)
        if not self._at_modifier(scanner, after_comma=False):
            raise scanner.unexpected("a modifier")
        modifier = self._modifier(scanner)
        scanner.expect("")
        return modifier

    def _read_tokens(self, scanner: Scanner) -> Parts:
        if not is_name(scanner.peek()):
            raise scanner.unexpected("an instruction, a label or a directive")
        name = scanner.take().lower()
        if name in _WITH_FIELDS and is_name(scanner.peek()) and scanner.peek(1) == "(":
            return name, (), self._fields(scanner)
        operands = []
        modifiers: dict[str, ModifierValue] = {}
        after_comma = True
        while scanner.peek():
            # `scc` is a cache policy on a memory instruction, and a source on any other.
            is_source = scanner.peek() == "scc" and name.startswith(("s_", "v_"))
            if not is_source and self._at_modifier(scanner, after_comma):
                _add(modifiers, *self._modifier(scanner))
            else:
                operands.append(self._operand(scanner))
            after_comma = scanner.accept(",")
        return name, tuple(operands), modifiers

    def _fields(self, scanner: Scanner) -> dict[str, ModifierValue]:
        """Read `vmcnt(0) & lgkmcnt(1)` and the like."""
        fields: dict[str, ModifierValue] = {}
        while scanner.peek():
            name = scanner.take()
            scanner.expect("(")
            if name.startswith("inst"):
                fields[name] = scanner.take()
            elif name.endswith("_sat") and name[:-4] in self._target.counters:
                fields[name[:-4]] = min(scanner.constant(), self._target.counters[name[:-4]])
            else:
                fields[name] = scanner.constant()
            scanner.expect(")")
            if scanner.peek() in ("&", ",", "|"):
                scanner.take()
        return fields

    def _at_modifier(self, scanner: Scanner, after_comma: bool) -> bool:
        word = scanner.peek()
        if not is_name(word):
            return False
        if scanner.peek(1) == ":":
            return True
        if word.removeprefix("no") in _FLAGS:
            return not after_comma or self._lookup(word) is None
        if after_comma or scanner.peek(1) in ("(", "[") or word == "off":
            return False
        return parse_register(word) is None and self._lookup(word) is None

    def _modifier(self, scanner: Scanner) -> tuple[str, ModifierValue]:
        name = scanner.take()
        if not scanner.accept(":"):
            negated = name.startswith("no") and name[2:] in _FLAGS
            return (name[2:], False) if negated else (name, True)
        if not scanner.accept("["):
            return name, self._argument(scanner)
        values = self._arguments(scanner, "]")
        numbers = tuple(value for value in values if isinstance(value, int))
        return name, numbers if len(numbers) == len(values) else f"[{','.join(map(str, values))}]"

    def _argument(self, scanner: Scanner) -> int | str:
        """A number, or a name that the assembler knows, such as WORD_1."""
        if scanner.peek() in _FORMS and scanner.peek(1) == "(":
            name = scanner.take()
            scanner.take()
            separator = "," if name in ("swizzle", "gpr_idx") else ", "
            return f"{name}({separator.join(map(str, self._arguments(scanner, ')')))})"
        start = scanner.at
        value = scanner.expression()
        return scanner.since(start) if value is None else value

    def _arguments(self, scanner: Scanner, closing: str) -> list[int | str]:
        values: list[int | str] = []
        while scanner.peek() != closing:
            if values:
                scanner.expect(",")
            if scanner.peek() in _FORMS:
                raise scanner.unexpected("a value")
            values.append(self._argument(scanner))
        scanner.take()
        return values

    def _operand(self, scanner: Scanner) -> Any:
        if scanner.peek() in _FORMS and scanner.peek(1) == "(":
            return self._argument(scanner)
        closings = []
        marks = {}
        if scanner.peek() == "-" and (
            scanner.peek(1) in ("|", "abs") or self._at_register(scanner, 1)
        ):
            marks["neg"] = bool(scanner.take())
        for function in ("neg", "abs", "sext"):
            if scanner.peek() == function and scanner.peek(1) == "(" and function not in marks:
                scanner.at += 2
                marks[function] = True
                closings.append(")")
        if "abs" not in marks and scanner.accept("|"):
            marks["abs"] = True
            closings.append("|")
        operand = self._plain_operand(scanner, between_bars="|" in closings)
        for closing in reversed(closings):
            scanner.expect(closing)
        if marks and isinstance(operand, str | Expression):
            raise ReadError(f"{operand} has no value here, so it cannot take neg, abs or sext")
        return Modified(operand, **marks) if marks else operand

    def _plain_operand(self, scanner: Scanner, between_bars: bool) -> Any:
        if self._at_register(scanner, 0):
            return self._register(scanner)
        negative = scanner.peek() == "-"
        if is_real(scanner.peek(negative)):
            scanner.at += negative
            return real(scanner.take()) * (-1 if negative else 1)
        start = scanner.at
        value = scanner.primary() if between_bars else scanner.expression()
        if value is not None:
            return value
        text = scanner.since(start)
        if _HALF_REGISTER.fullmatch(text):
            raise ReadError(f"16-bit halves of registers, such as {text}, are not supported")
        return text if is_name(text) else Expression(text)

    def _at_register(self, scanner: Scanner, ahead: int) -> bool:
        if scanner.peek(ahead) == "[":
            ahead += 1
        word = scanner.peek(ahead)
        if word in _FILES and scanner.peek(ahead + 1) == "[":
            return True
        return parse_register(word) is not None

    def _register(self, scanner: Scanner) -> Fixed:
        if not scanner.accept("["):
            return self._range(scanner)
        parts = [self._range(scanner)]
        while scanner.accept(","):
            parts.append(self._range(scanner))
        scanner.expect("]")
        first = parts[0]
        if first.file in _FILES:
            whole: Fixed | None = numbered(first.file, first.index, len(parts))
        else:
            whole = first if len(parts) == 1 else parse_register(first.text.removesuffix("_lo"))
        if whole is None or list(whole) != parts:
            raise ReadError(f"{parts} is not a list of consecutive single registers")
        return whole

    def _range(self, scanner: Scanner) -> Fixed:
        word = scanner.peek()
        if register := parse_register(word):
            scanner.take()
            return register
        if word not in _FILES:
            raise scanner.unexpected("a register")
        scanner.take()
        scanner.expect("[")
        first = scanner.constant()
        last = scanner.constant() if scanner.accept(":") else first
        scanner.expect("]")
        return numbered(_FILES[word], first, last - first + 1)


def _add(modifiers: dict[str, ModifierValue], name: str, value: ModifierValue) -> None:
    if name in modifiers:
        raise ReadError(f"the modifier {name} is given twice")
    modifiers[name] = value
