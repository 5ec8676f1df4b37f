"""Registers as operands: fixed ones that a user names, and values that a context places."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple, Self

from asyncgen.errors import RegisterError, suggestion
from asyncgen.ir import masks

# Operands that hold no state which an instruction could change, with their widths.
CONSTANT_SOURCES = {
    "null": 1,
    "lds_direct": 1,
    "src_shared_base": 2,
    "src_shared_limit": 2,
    "src_private_base": 2,
    "src_private_limit": 2,
    "src_pops_exiting_wave_id": 1,
    "src_flat_scratch_base_lo": 2,
    "src_flat_scratch_base_hi": 1,
}
_CONDITIONS = {"src_scc": masks.SCC, "src_vccz": masks.VCC, "src_execz": masks.EXEC}
_UNSUPPORTED = re.compile(r"v\d+\.[lh]|(tba|tma)(_lo|_hi)?")
_NUMBERED = re.compile(r"(v|s|a|acc|ttmp)(?:(\d+)|\[\s*(\d+)\s*(?::\s*(\d+)\s*)?\])", re.ASCII)


class Register:
    """One or more consecutive registers. Indexing and slicing follow Python."""

    __slots__ = ("_parts", "file", "width")

    def __init__(self, file: str, width: int) -> None:
        self.file = file
        """"v", "s", "a", "ttmp", or the name of a special register such as "vcc"."""
        self.width = width
        self._parts: dict[object, Self] = {}

    def _part(self, start: int, width: int) -> Self:
        raise NotImplementedError

    def __getitem__(self, key: int | slice) -> Self:
        # The same part is always the same object, so that equal instructions look equal.
        known = (key.start, key.stop, key.step) if type(key) is slice else key
        part = self._parts.get(known)
        if part is None:
            part = self._parts[known] = self._select(key)
        return part

    def _select(self, key: int | slice) -> Self:
        try:
            chosen = range(self.width)[key]
        except IndexError:
            raise RegisterIndexError(f"{self} has no register {key}") from None
        if isinstance(chosen, int):
            chosen = range(chosen, chosen + 1)
        if not chosen or (len(chosen) > 1 and chosen.step != 1):
            assert isinstance(key, slice)
            ends = (key.start, key.stop) if key.step is None else (key.start, key.stop, key.step)
            typed = ":".join("" if end is None else str(end) for end in ends)
            raise RegisterIndexError(
                f"[{typed}] of {self} is not one or more consecutive registers; "
                "slice list(...) of it for single ones"
            )
        return self if len(chosen) == self.width else self._part(chosen[0], len(chosen))

    def __len__(self) -> int:
        return self.width

    def __iter__(self) -> Iterator[Self]:
        return (self[index] for index in range(self.width))

    def __neg__(self) -> Modified:
        return Modified(self, neg=True)

    def __abs__(self) -> Modified:
        return Modified(self, abs=True)


class RegisterIndexError(RegisterError, IndexError):
    """An index or slice lies outside the register."""


class Fixed(Register):
    """Physical registers. Make them with `reg`, which gives one object for each."""

    __slots__ = ("index", "kind", "mask", "text")

    def __init__(self, file: str, index: int, width: int, mask: int, text: str) -> None:
        super().__init__(file, width)
        self.index = index
        self.mask = mask
        self.text = text
        self.kind = f"{file}:{width}:{index % 4}"
        """Registers of one kind fit the same operands, if the target has that many."""

    def _part(self, start: int, width: int) -> Fixed:
        if self.file in masks.FILES:
            return numbered(self.file, self.index + start, width)
        return reg(self.file + ("_lo", "_hi")[start])

    def __repr__(self) -> str:
        return self.text


class Modified(NamedTuple):
    """A source operand with input modifiers: `-x`, `abs(x)` or `sext(x)`."""

    operand: Register | int | float
    neg: bool = False
    abs: bool = False
    sext: bool = False

    def __neg__(self) -> Modified:
        return self._replace(neg=not self.neg)

    def __abs__(self) -> Modified:
        return self._replace(neg=False, abs=True)

    def __repr__(self) -> str:
        text = str(self.operand)
        if self.sext:
            text = f"sext({text})"
        if self.abs:
            # The assembler cannot read |1.5| as the first operand.
            text = f"|{text}|" if isinstance(self.operand, Register) else f"abs({text})"
        if self.neg:
            # A minus sign before a number would be read as part of the number.
            text = f"-{text}" if self.abs or isinstance(self.operand, Register) else f"neg({text})"
        return text


def sext(operand: Register | int) -> Modified:
    """Sign-extend the part of an SDWA source that its `src_sel` picks."""
    return Modified(operand, sext=True)


@functools.cache
def numbered(file: str, index: int, width: int) -> Fixed:
    """The registers of `file` from `index` on. Raises RegisterError if no target has them."""
    text = masks.spell(file, index, width)
    if width < 1:
        raise RegisterError(f"{file}[{index}:{index + width - 1}] ends before it starts")
    if index < 0 or index + width > masks.FILE_SIZE[file]:
        raise RegisterError(f"no target has the register {text}")
    return Fixed(file, index, width, masks.span(file, index, width), text)


@functools.cache
def _special(name: str) -> Fixed:
    if name in masks.SPECIAL:
        mask = masks.SPECIAL[name]
        return Fixed(name, 0, mask.bit_count(), mask, name)
    return Fixed(name, 0, CONSTANT_SOURCES.get(name, 1), _CONDITIONS.get(name, 0), name)


_SPECIAL_NAMES = {
    spelling: name
    for name in (*masks.SPECIAL, *CONSTANT_SOURCES, *_CONDITIONS)
    for spelling in (name, name.removeprefix("src_"))
    if name != "mode"
} | {"scc": "src_scc", "src_lds_direct": "lds_direct"}


def parse_register(text: str) -> Fixed | None:
    """The register that `text` spells, or None if it is not spelled like one."""
    if _UNSUPPORTED.fullmatch(text):  # These must not pass for symbols.
        raise RegisterError(f"{text} is not supported: neither 16-bit halves nor TBA and TMA are")
    if match := _NUMBERED.fullmatch(text):
        file, single, first, last = match.groups()
        index = int(single or first)
        return numbered("a" if file == "acc" else file, index, int(last or index) - index + 1)
    return _special(_SPECIAL_NAMES[text]) if text in _SPECIAL_NAMES else None


@functools.lru_cache(maxsize=8192)
def reg(text: str) -> Fixed:
    """A fixed register, spelled as in assembly: "v0", "s[4:7]", "vcc".

    Raises RegisterError if there is no such register.
    """
    register = parse_register(text.strip()) if isinstance(text, str) else None
    if register is None:
        hint = suggestion(str(text), _SPECIAL_NAMES) or "; write it like v0, s[4:7], a[0:15] or vcc"
        raise RegisterError(f"{text!r} is not a register{hint}")
    return register
