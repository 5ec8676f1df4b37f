"""The assembler's integer expressions, and the symbols that they name."""

import functools
import operator
import re
import struct
from collections.abc import Callable, Mapping

from asyncgen.asm.reading import limits
from asyncgen.errors import ReadError

NAME = r"[A-Za-z_.$][\w.$]*"
QUOTED = r'"(?:[^"\\\r\n]|\\.)*"'
_REAL = (
    r"(?:\d+\.\d*|\.\d+(?![\w.$])|\.\d+(?=[eE]))(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+"
    r"|0[xX][\da-fA-F.]+[pP][-+]?\d+"
)
_TOKEN = re.compile(
    rf"\s*({_REAL}|\d\w*|(?:{NAME}|{QUOTED}?)(?:@\w+)*|'\\?.'|<<|>>|<=|>=|==|!=|<>|&&|\|\||\S)",
    re.ASCII,
)
_INTEGER = re.compile(r"(0x[\da-f]+|0b[01]+|[1-9]\d*|(0[0-7]*))u?l?l?", re.ASCII | re.IGNORECASE)
is_name = re.compile(NAME, re.ASCII).fullmatch
is_real = re.compile(_REAL, re.ASCII).fullmatch
is_local_reference = re.compile(r"\d{1,18}[bf]", re.ASCII).fullmatch
_is_symbol = re.compile(rf"(?:{NAME}|{QUOTED})(?:@\w+)*", re.ASCII).fullmatch


def _divide(left: int, right: int) -> int:
    if not right:
        raise ReadError("division by zero")
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _comparison(holds: Callable[[int, int], bool]) -> Callable[[int, int], int]:
    return lambda left, right: -holds(left, right)


# GNU's precedence, which is not C's: the bitwise operators bind tighter than + and -.
_LEVELS: tuple[dict[str, Callable[[int, int], int]], ...] = (
    {"||": lambda left, right: int(bool(left or right))},
    {"&&": lambda left, right: int(bool(left and right))},
    {
        "==": _comparison(operator.eq),
        "!=": _comparison(operator.ne),
        "<>": _comparison(operator.ne),
        "<": _comparison(operator.lt),
        "<=": _comparison(operator.le),
        ">": _comparison(operator.gt),
        ">=": _comparison(operator.ge),
    },
    {"+": operator.add, "-": operator.sub},
    {"|": operator.or_, "&": operator.and_, "^": operator.xor, "!": lambda a, b: a | ~b},
    {
        "*": operator.mul,
        "/": _divide,
        "%": lambda left, right: left - right * _divide(left, right),
        "<<": lambda left, right: left << right % 64,
        ">>": lambda left, right: left % 2**64 >> right % 64,
    },
)
_BINARY = {sign: (level, apply) for level, row in enumerate(_LEVELS) for sign, apply in row.items()}
_UNARY: dict[str, Callable[[int], int]] = {
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
    "!": lambda value: int(not value),
}
_FUNCTIONS: dict[str, Callable[[list[int]], int]] = {
    "max": max,
    "or": lambda values: functools.reduce(operator.or_, values),
    "alignto": lambda values: _divide(values[0] + values[-1] - 1, values[-1]) * values[-1],
}
_PREDEFINED = {  # For s_version.
    "UC_VERSION_GFX7": 0,
    "UC_VERSION_GFX10": 4,
    "UC_VERSION_GFX11": 6,
    "UC_VERSION_GFX12": 9,
    "UC_VERSION_W64_BIT": 0x2000,
    "UC_VERSION_W32_BIT": 0x4000,
    "UC_VERSION_MDP_BIT": 0x8000,
}
_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\r": "\r", "\\b": "\b", "\\f": "\f"}


def _wrap(value: int) -> int:
    return (value + 2**63) % 2**64 - 2**63


def real(token: str) -> float:
    try:
        return float.fromhex(token) if token[1:2] in ("x", "X") else float(token)
    except ValueError, OverflowError:
        raise ReadError(f"{token} is not a number") from None


def _number(token: str) -> int:
    if is_real(token):
        bits: int = struct.unpack("q", struct.pack("d", real(token)))[0]
        return bits
    match = _INTEGER.fullmatch(token) if len(token) < 80 else None
    if match is None or (value := int(match[1], 8 if match[2] else 0)) >> 64:
        raise ReadError(f"{token} is not a number of at most 64 bits")
    return _wrap(value)


class Scanner:
    """The tokens of one statement, and a place among them."""

    def __init__(self, text: str, lookup: Callable[[str], int | None]) -> None:
        if len(text) > limits.LINE_LENGTH:
            raise ReadError(f"a statement may have at most {limits.LINE_LENGTH} characters")
        # Two empty tokens end the list, so that one can always look ahead.
        self.tokens: list[str] = [*_TOKEN.findall(text.rstrip()), "", ""]
        self.at = 0
        self.unknown = ""
        """The last symbol met that has no value."""
        self._lookup = lookup
        self._depth = 0

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[self.at + ahead]

    def take(self) -> str:
        token = self.tokens[self.at]
        self.at += bool(token)
        return token

    def accept(self, token: str) -> bool:
        """Take the next token if it is this one."""
        return self.tokens[self.at] == token and bool(self.take())

    def expect(self, token: str) -> None:
        if self.peek() != token:
            raise self.unexpected(repr(token) if token else "the end of the line")
        self.take()

    def unexpected(self, wanted: str) -> ReadError:
        found = repr(self.peek()[:40]) if self.peek() else "the end of the line"
        return ReadError(f"expected {wanted}, not {found}")

    def since(self, start: int) -> str:
        """The text of the tokens taken from `start` on."""
        return "".join(self.tokens[start : self.at])

    def constant(self) -> int:
        """Take an expression that must have a value."""
        value = self.expression()
        if value is None:
            raise ReadError(f"{self.unknown} has no value here; define it first, with .set")
        return value

    def expression(self, lowest: int = 0) -> int | None:
        """Take an expression. None if only the assembler or the linker knows its value."""
        left = self.primary()
        while (binary := _BINARY.get(self.tokens[self.at])) and binary[0] >= lowest:
            self.at += 1
            right = self.expression(binary[0] + 1)
            left = None if left is None or right is None else _wrap(binary[1](left, right))
        return left

    def expressions(self) -> list[int | None]:
        """Take expressions with commas between them."""
        values = [self.expression()]
        while self.accept(","):
            values.append(self.expression())
        return values

    def primary(self) -> int | None:
        """Take an expression that has no binary operator outside brackets."""
        token = self.tokens[self.at]
        if token in _UNARY or token in ("(", "[") or (is_name(token) and self.peek(1) == "("):
            self._depth += 1
            if self._depth > limits.NESTING:
                raise ReadError(f"an expression may nest at most {limits.NESTING} deep")
            value = self._nested(self.take())
            self._depth -= 1
            return value
        if is_local_reference(token):
            value = None
        elif "0" <= token[:1] <= "9" or is_real(token):
            value = _number(token)
        elif _is_symbol(token):
            value = self._lookup(token)
        elif len(token) > 2 and token[0] == "'":
            value = ord(_ESCAPES.get(token[1:-1], token[-2]))
        else:
            raise self.unexpected("a value")
        if value is None:
            self.unknown = token
        self.at += 1
        return value

    def _nested(self, opening: str) -> int | None:
        if opening in _UNARY:
            value = self.primary()
            return None if value is None else _wrap(_UNARY[opening](value))
        if opening in ("(", "["):
            value = self.expression()
            self.expect(")" if opening == "(" else "]")
            return value
        self.expect("(")
        arguments = self.expressions()
        self.expect(")")
        values = [value for value in arguments if value is not None]
        if opening not in _FUNCTIONS:
            self.unknown = opening
            return None
        return _wrap(_FUNCTIONS[opening](values)) if values == arguments else None


class Symbols:
    """The values that `.set` has given so far."""

    def __init__(self) -> None:
        self._values: dict[str, int | _Deferred] = dict(_PREDEFINED)
        self._first: dict[str, int | _Deferred] = {}
        self._depth = 0

    def define(self, name: str, text: str) -> None:
        seen: dict[str, int | _Deferred] = {}

        def lookup(symbol: str) -> int | None:
            if symbol in self._values:
                seen[symbol] = self._values[symbol]
            return self.lookup(symbol)

        value = _evaluate(text, lookup)
        self._values[name] = _Deferred(text, seen) if value is None else value
        self._first.setdefault(name, self._values[name])

    def evaluate(self, text: str) -> int | None:
        """The value of a whole expression, if it has one yet."""
        return _evaluate(text, self.lookup)

    def evaluate_list(self, text: str) -> list[int | None]:
        """The values of expressions with commas between them."""
        scanner = Scanner(text, self.lookup)
        values = scanner.expressions() if text else []
        scanner.expect("")
        return values

    def spell_out(self, name: str) -> str:
        """What a symbol that has no value, such as another name for a label, was defined as."""
        entry = self._values.get(name)
        return "".join(entry.text.split()) if isinstance(entry, _Deferred) else name

    def lookup(self, name: str) -> int | None:
        return self._resolve(self._values.get(name))

    def _resolve(self, entry: int | _Deferred | None) -> int | None:
        if not isinstance(entry, _Deferred):
            return entry
        # A failure stands until there is a new symbol, which also ends a circular definition.
        if entry.value is None and entry.tried_at != len(self._first):
            if self._depth >= limits.NESTING:
                return None
            entry.tried_at = len(self._first)
            self._depth += 1
            entry.value = _evaluate(
                entry.text, lambda name: self._resolve(entry.seen.get(name, self._first.get(name)))
            )
            self._depth -= 1
        return entry.value


class _Deferred:
    """A definition that names a symbol not yet defined, and means that one's first value."""

    def __init__(self, text: str, seen: Mapping[str, int | _Deferred]) -> None:
        self.text = text
        self.seen = seen
        self.value: int | None = None
        self.tried_at = -1


def _evaluate(text: str, lookup: Callable[[str], int | None]) -> int | None:
    scanner = Scanner(text, lookup)
    value = scanner.expression()
    scanner.expect("")
    return value
