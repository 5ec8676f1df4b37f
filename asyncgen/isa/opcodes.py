"""The opcode tables, which `python -m tools.opcode_tables` generates from LLVM.

A table is a text file of `key json` lines. A mnemonic's line gives its own spelling and the keys
of its encodings; those name their operands and modifiers by further keys, since many opcodes share
them. A line is found and decoded only when it is first needed.
"""

import functools
import json
import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from asyncgen.isa.modifiers import Domain

DIRECTORY = os.path.join(os.path.dirname(__file__), "tables")
SUFFIXES = ("_e64_dpp", "_e32", "_e64", "_sdwa", "_dpp")
LEFT_OUT = re.compile(r"image_|bvh|exp(ort)?$|v_interp_|l?ds_(param|direct)_load")
"""Graphics opcodes, which no table holds."""


class Slot(NamedTuple):
    """One operand of an encoding."""

    role: str
    access: str
    """"read", "write", "update" (both) or "keep" (a write that may keep part of the old value)."""
    takes: frozenset[str]
    """Each `Fixed.kind` that fits, and these words where they apply:

    "off"; "inline", "literal" and "literal64" numbers; "symbol"; "neg", "abs" and "sext" on a
    register; "neg_number" and "abs_number"; "below_v128"; "hwreg", "sendmsg" and "gpr_idx".
    """
    number: str = ""
    """How a source reads a number; see `asyncgen.isa.numbers`."""
    span: tuple[int, int] | None = None
    """The least and greatest value of an immediate field."""


class Encoding(NamedTuple):
    """One way to write an opcode: its operands and modifiers, and what it then does."""

    name: str
    suffixes: tuple[str, ...]
    slots: tuple[Slot, ...]
    modifiers: Mapping[str, Domain]
    """In the order that the assembler needs."""
    traits: frozenset[str]
    required: tuple[list[str], ...] = ()
    """One modifier of each list must be given."""
    optional: tuple[list[int], ...] = ()
    """Each list is a set of operands that may be left out together."""
    reads: tuple[str, ...] = ()
    """The special registers that it reads without naming them."""
    writes: tuple[str, ...] = ()
    counters: tuple[str, ...] = ()
    passes: int = 0
    bus: int = 0
    """How many scalar values a vector instruction can read."""
    partial: tuple[tuple[str, int, int], ...] = ()
    """(modifier, bits, its default): with any of these bits set, the write is partial."""
    second_half: int = 0
    """For dual issue, where the second instruction's operands start."""
    any_parity: bool = False
    """Whether this is gfx1250's longer dual encoding, whose destinations may share a parity."""


class Table:
    """One target's opcodes."""

    def __init__(self, target: str) -> None:
        self._text = _read(target)
        self._records: dict[str, Any] = {}
        self._encodings: dict[str, tuple[Encoding, ...]] = {}

    def _record(self, key: str) -> Any:
        if key not in self._records:
            start = self._text.find(f"\n{key} ")
            if start < 0:
                return None
            end = self._text.index("\n", start + 1)
            self._records[key] = json.loads(self._text[start + len(key) + 2 : end])
        return self._records[key]

    def encodings(self, spelling: str) -> tuple[Encoding, ...]:
        """What a mnemonic may stand for, in the order that the assembler tries; none if unknown."""
        if spelling not in self._encodings:
            mnemonic, suffix = split_suffix(spelling.lower())
            entry = re.fullmatch(r"[a-z][\w:]*", mnemonic) and self._record(mnemonic)
            if not entry or not spelling.isascii():
                return ()
            name, *keys = entry
            self._encodings[spelling] = tuple(
                self._decode(name, key)
                for key in keys
                if not suffix or suffix in self._record(key)["suffixes"]
            )
        return self._encodings[spelling]

    def _decode(self, name: str, key: str) -> Encoding:
        fields: dict[str, Any] = {
            field: tuple(value) if isinstance(value, list) else value
            for field, value in self._record(key).items()
        }
        domains = self._record(fields["modifiers"])
        fields["modifiers"] = {modifier: Domain(*domain) for modifier, *domain in domains}
        fields["slots"] = tuple(self._slot(*slot) for slot in fields["slots"])
        fields["traits"] = frozenset(fields["traits"])
        return Encoding(name, **fields)

    def _slot(self, role: str, access: str, key: str) -> Slot:
        takes, number, span = self._record(key)
        return Slot(role, access, frozenset(takes.split()), number, span and tuple(span))

    def symbols(self, form: str) -> Mapping[str, int]:
        """The names that "hwreg", "sendmsg" or "format" takes, with their values."""
        symbols: dict[str, int] = self._record(f"#{form}")
        return symbols

    def mnemonics(self) -> list[str]:
        """Every spelling that the target accepts."""
        spellings = []
        for mnemonic in re.findall(r"(?m)^[a-z]\S*", self._text):
            keys = self._record(mnemonic)[1:]
            suffixes = {suffix for key in keys for suffix in self._record(key)["suffixes"]}
            spellings += [mnemonic + suffix for suffix in ("", *sorted(suffixes))]
        return spellings


def _read(name: str) -> str:
    with open(os.path.join(DIRECTORY, f"{name}.txt"), "rb") as file:
        return file.read().decode()


@functools.cache
def table(target: str) -> Table:
    """The table of a target, by its name without features."""
    return Table(target)


@functools.cache
def all_mnemonics() -> frozenset[str]:
    """Every spelling that some target accepts."""
    return frozenset(_read("mnemonics").split())


def split_suffix(spelling: str) -> tuple[str, str]:
    """A mnemonic, and the suffix that forces an encoding or ""."""
    suffix = next((suffix for suffix in SUFFIXES if spelling.endswith(suffix)), "")
    return spelling.removesuffix(suffix), suffix
