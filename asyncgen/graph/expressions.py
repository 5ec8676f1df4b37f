"""Index expressions: 32-bit integers, simplified as they are built.

A constant is a plain int. Sums are kept flat, so that an address falls apart into what differs
between lanes, what does not, and a constant. `//` and `%` take operands that are not negative.
A condition is an index too, and holds where it is positive.
"""

from collections.abc import Callable, Iterable, Mapping

from asyncgen.graph.errors import GraphError

type Index = Expr | int
type Terms = tuple[tuple[Expr, int], ...]


class Expr:
    """Immutable. Two expressions are equal if they read the same."""

    __slots__ = ("text", "variables", "varying")
    text: str
    variables: tuple[Var, ...]
    varying: bool
    """Whether the lanes of a wave can differ."""

    def _derive(self, text: str, parts: Iterable[Index]) -> None:
        variables, varying = {}, False
        for part in parts:
            if isinstance(part, Expr):
                varying |= part.varying
                for var in part.variables:
                    variables[var.text] = var
        self.text, self.variables, self.varying = text, tuple(variables.values()), varying

    def __repr__(self) -> str:
        return self.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.text == other.text

    def __add__(self, other: Index) -> Index:
        if isinstance(other, int):
            core, constant = without_constant(self)
            return _offset(core, constant + other) if other else self
        return total(((self, 1), (other, 1)))

    __radd__ = __add__

    def __sub__(self, other: Index) -> Index:
        return self + other * -1

    def __rsub__(self, other: Index) -> Index:
        return total(((other, 1), (self, -1)))

    def __mul__(self, other: Index) -> Index:
        if isinstance(other, int):
            return self if other == 1 else total(((self, other),))
        (left, a), (right, b) = without_constant(self), without_constant(other)
        return total(((Call("mul", left, right), 1), (left, b), (right, a)), a * b)

    __rmul__ = __mul__

    def __floordiv__(self, divisor: int) -> Index:
        whole, rest = _divide(self, divisor)
        return whole if isinstance(rest, int) else whole + Call("div", rest, divisor)

    def __mod__(self, divisor: int) -> Index:
        rest = _divide(self, divisor)[1]
        return rest if isinstance(rest, int) else Call("mod", rest, divisor)

    def __xor__(self, other: Index) -> Index:
        return Call("xor", self, other) if other else self

    __rxor__ = __xor__

    def __and__(self, other: Index) -> Index:
        return Call("and", self, other)

    __rand__ = __and__


class Var(Expr):
    """A kernel argument, a hardware id, a coordinate, or what an Assign writes."""

    __slots__ = ()

    def __init__(self, name: str, varying: bool = False) -> None:
        self.text, self.variables, self.varying = name, (self,), varying


class Call(Expr):
    """What cannot be written as a sum. The operators and functions here build these."""

    __slots__ = ("arguments", "function")

    def __init__(self, function: str, *arguments: Index) -> None:
        self.function, self.arguments = function, arguments
        self._derive(f"{function}({', '.join(map(str, arguments))})", arguments)
        self.varying &= function != "first_lane"


class Sum(Expr):
    """Multiples of variables and calls. Build one with `total`."""

    __slots__ = ("terms",)

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        words = [term.text if factor == 1 else f"{factor}*{term.text}" for term, factor in terms]
        self._derive(" + ".join(words), [term for term, _ in terms])


class Offset(Expr):
    """Any other expression and a constant. Addresses come in long series that differ only here."""

    __slots__ = ("constant", "core")

    def __init__(self, core: Expr, constant: int) -> None:
        self.core, self.constant = core, constant
        self.text = f"{core.text} + {constant}"
        self.variables, self.varying = core.variables, core.varying


def _offset(core: Index, constant: int) -> Index:
    if isinstance(core, int):
        return core + constant
    return Offset(core, constant) if constant else core


def terms_of(index: Index) -> tuple[Terms, int]:
    if isinstance(index, int):
        return (), index
    core, constant = (index.core, index.constant) if isinstance(index, Offset) else (index, 0)
    return core.terms if isinstance(core, Sum) else ((core, 1),), constant


def total(parts: Iterable[tuple[Index, int]], constant: int = 0) -> Index:
    """The sum of so many times each part, and a constant."""
    # By text, which hashes and sorts faster than an expression.
    found: dict[str, tuple[Expr, int]] = {}
    for part, times in parts:
        inner, offset = terms_of(part)
        constant += offset * times
        for term, factor in inner:
            text = term.text
            found[text] = term, factor * times + (found[text][1] if text in found else 0)
    terms = tuple([pair for _, pair in sorted(found.items()) if pair[1]])
    if not terms:
        return constant
    return _offset(terms[0][0] if len(terms) == 1 and terms[0][1] == 1 else Sum(terms), constant)


def without_constant(index: Index) -> tuple[Index, int]:
    if isinstance(index, Offset):
        return index.core, index.constant
    return (0, index) if isinstance(index, int) else (index, 0)


def separate(index: Index, chosen: Callable[[Expr], bool]) -> tuple[Index, Index]:
    """The sum of the chosen terms, and that of the others with the constant."""
    terms, constant = terms_of(index)
    others = [pair for pair in terms if not chosen(pair[0])]
    if not others:
        return without_constant(index)
    if len(others) == len(terms):
        return 0, index
    return total(pair for pair in terms if chosen(pair[0])), total(others, constant)


def _divide(index: Expr, divisor: int) -> tuple[Index, Index]:
    """`whole` and `rest`, such that the index is `whole * divisor + rest`."""
    if not isinstance(divisor, int) or divisor < 1:
        raise GraphError(f"{index} can only be divided by a positive constant, not by {divisor}")
    terms, constant = terms_of(index)
    if constant < 0 or any(factor < 0 for _, factor in terms):
        # What remained might be negative.
        return (index, 0) if divisor == 1 else (0, index)
    whole = total(((t, f // divisor) for t, f in terms if not f % divisor), constant // divisor)
    return whole, total(((t, f) for t, f in terms if f % divisor), constant % divisor)


def select(condition: Index, chosen: Index, otherwise: Index) -> Index:
    """`chosen` where the condition is positive."""
    if isinstance(condition, int):
        return chosen if condition > 0 else otherwise
    return Call("select", condition, chosen, otherwise)


def first_lane(index: Index) -> Index:
    """The value in a wave's first lane, which a scalar register can hold."""
    return Call("first_lane", index) if is_varying(index) else index


def is_varying(index: Index) -> bool:
    return isinstance(index, Expr) and index.varying


_BUILDERS: dict[str, Callable[..., Index]] = {
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a // b,
    "mod": lambda a, b: a % b,
    "xor": lambda a, b: a ^ b,
    "and": lambda a, b: a & b,
    "select": select,
    "first_lane": first_lane,
}


class Substitution:
    """Puts values in place of variables, and simplifies anew. Shared parts are rebuilt once."""

    def __init__(self, values: Mapping[Var, Index]) -> None:
        self._results = {var.text: value for var, value in values.items()}
        self._names = frozenset(self._results)

    def __call__(self, index: Index) -> Index:
        if isinstance(index, int):
            return index
        if index.text not in self._results:
            self._results[index.text] = self._rebuild(index)
        return self._results[index.text]

    def _rebuild(self, index: Expr) -> Index:
        if isinstance(index, Offset):
            return self(index.core) + index.constant
        if self._names.isdisjoint([var.text for var in index.variables]):
            return index
        if isinstance(index, Call):
            return _BUILDERS[index.function](*map(self, index.arguments))
        return total([(self(term), factor) for term, factor in terms_of(index)[0]])
