"""An instruction as its producer wrote it, for no target in particular."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from types import CodeType
from typing import TYPE_CHECKING, Any, NamedTuple

from asyncgen.errors import InstructionError, LockError
from asyncgen.ir.locks import Lock
from asyncgen.ir.registers import Modified, Register
from asyncgen.ir.source import Source, locate
from asyncgen.ir.tokens import Token


class Expression(NamedTuple):
    """A value that only the assembler or linker can work out, such as `table@rel32@lo+4`."""

    text: str

    def __repr__(self) -> str:
        return self.text


type Operand = Register | Modified | Expression | Instruction | int | float | str
"""A string is a symbol, a register's name, `off`, or a form such as `hwreg(HW_REG_MODE)`.
An Instruction must be a label, and stands for its name."""
type ModifierValue = bool | int | str | Sequence[int]

type Spelling = tuple[Any, ...]
"""`(name, operands, *pairs)`. The pairs are modifiers, and marks, whose keys start with "@"."""

LOCKS = "@locks"
"""The locks that it takes, in order; None stands for an unlock."""
TOKENS = "@tokens"
DESTINATIONS = "@dst"
"""How many of the operands were given as destinations."""
VERBATIM = "@text"
"""The text that it had in a file, to be printed unchanged."""


class Instruction:
    """An immutable, reusable instruction. `op.NAME(...)` is the usual way to make one.

    It is checked when a context issues it, since only the context knows the target.
    """

    # The issuing path reads these slots directly: a property would double its cost.
    __slots__ = ("_comment", "_origin", "_position", "_spelling")
    _spelling: Spelling
    _comment: str
    _origin: CodeType | str
    _position: int

    def __init__(
        self,
        name: str,
        dst: Iterable[Operand] = (),
        src: Iterable[Operand] = (),
        comment: str = "",
        **modifiers: ModifierValue,
    ) -> None:
        if not isinstance(name, str) or not name.isprintable() or name[:1] in ("", "@"):
            raise InstructionError(f"{name!r} cannot be the name of an instruction")
        written, read = _operand_tuple(dst), _operand_tuple(src)
        self._spelling = (name, written + read, *modifiers.items(), (DESTINATIONS, len(written)))
        self._comment = comment
        caller = sys._getframe(1)
        self._origin, self._position = caller.f_code, caller.f_lasti

    @property
    def name(self) -> str:
        """The mnemonic as written. Labels, comments and the like have one that starts with "@"."""
        name: str = self._spelling[0]
        return name

    @property
    def operands(self) -> tuple[Operand, ...]:
        """The operands in assembly order."""
        operands: tuple[Operand, ...] = self._spelling[1]
        return operands

    @property
    def modifiers(self) -> dict[str, ModifierValue]:
        return {key: value for key, value in self._spelling[2:] if key[0] != "@"}

    @property
    def comment(self) -> str:
        return self._comment

    @property
    def source(self) -> Source:
        """The line that made it."""
        return locate(self._origin, self._position)

    @property
    def locks(self) -> tuple[Lock | None, ...]:
        """The locks that it takes, in order; None stands for an unlock."""
        locks: tuple[Lock | None, ...] = dict(self._spelling[2:]).get(LOCKS, ())
        return locks

    @property
    def tokens(self) -> tuple[Token, ...]:
        tokens: tuple[Token, ...] = dict(self._spelling[2:]).get(TOKENS, ())
        return tokens

    def lock(self, lock: Lock, comment: str = "") -> Instruction:
        """A copy that takes `lock` as it is issued."""
        if not isinstance(lock, Lock):
            raise LockError(f"{lock!r} is not a lock; use Lock.Branch, M0, VCC or SCC")
        return self._marked(LOCKS, (lock,), comment)

    def unlock(self, comment: str = "") -> Instruction:
        """A copy that releases the stream's top lock once it is issued."""
        return self._marked(LOCKS, (None,), comment)

    def on(self, *tokens: Token) -> Instruction:
        """A copy that promises to touch no LDS but these buffers."""
        for token in tokens:
            if not isinstance(token, Token):
                raise InstructionError(f"{token!r} is not a token; use token(name) or ring[slot]")
        return self._marked(TOKENS, tokens, "")

    def _marked(self, mark: str, added: tuple[object, ...], comment: str) -> Instruction:
        """A copy with these added to what the mark holds."""
        spelling, earlier = self._spelling, self._comment
        pairs = dict(spelling[2:])
        pairs[mark] = pairs.get(mark, ()) + added
        comment = f"{earlier}; {comment}" if earlier and comment else earlier or comment
        return spelled(spelling[0], spelling[1], pairs, comment, self._origin, self._position)

    def __repr__(self) -> str:
        operands = ", ".join(map(str, self.operands))
        modifiers = (
            key if value is True else f"{key}:{value}" for key, value in self.modifiers.items()
        )
        return " ".join(filter(None, (self.name.removeprefix("@"), operands, *modifiers)))


class Made(Instruction):
    """What `op` makes. Calling a class with no `__init__` is the quickest way to an instance."""

    __slots__ = ()
    if TYPE_CHECKING:

        def __init__(self) -> None: ...

    else:
        __init__ = object.__init__


def _operand_tuple(operands: Iterable[Operand]) -> tuple[Operand, ...]:
    # A lone register is iterable, but is meant as one operand.
    if isinstance(operands, Register | Modified | Expression | str | int | float):
        return (operands,)
    return tuple(operands or ())


def spelled(
    name: str,
    operands: tuple[object, ...],
    pairs: Mapping[str, object],
    comment: str,
    origin: CodeType | str,
    position: int,
) -> Instruction:
    """Make an instruction from its parts. `origin` and `position` are as for `locate`."""
    instruction = Made()
    instruction._spelling = (name, operands, *pairs.items())
    instruction._comment = comment
    instruction._origin = origin
    instruction._position = position
    return instruction


def cite(instruction: Instruction) -> str:
    """An instruction and its line, for an error message."""
    return f"`{instruction}` ({instruction.source})"
