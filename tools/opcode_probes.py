"""Learns what an encoded opcode accepts by changing its example, one part at a time."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from asyncgen.ir import masks
from asyncgen.ir.registers import CONSTANT_SOURCES, numbered, parse_register, reg
from asyncgen.isa.modifiers import DPP_CONTROLS
from asyncgen.isa.opcodes import SUFFIXES, split_suffix
from tools.assembler import Answer, assemble
from tools.llvm_tools import Opcode
from tools.opcode_examples import Example
from tools.opcode_modifiers import MODIFIERS, RANGES, plausible_modifiers

_SPECIALS = [
    reg(name)
    for name in (*masks.SPECIAL, *CONSTANT_SOURCES, "src_vccz", "src_execz")
    # lds_direct reads LDS in a way that no observer follows.
    if name not in ("mode", "lds_direct")
]
_NUMBERS = {
    "inline": "1",
    "literal": "1234",
    "literal64": "0x123456789",
    "neg_number": "neg(1.0)",
    "abs_number": "|1.0|",
}
# The number format of each of LLVM's source operand types, in the order of its enumeration.
_FORMATS = """
    b32 i64 i16 b32 f64 bf16 f16 v2bf16 v2f16 v2f16 b32 v2f16! b32 b32
    i16 b32 i64 bf16 f16 b32 f64 b32 v2bf16 v2f16 b32 b32! f16! f64! b32 b32 f64
"""  # "!" marks those that have no inline constants.
_NUMBER_FORMATS = dict(enumerate(_FORMATS.split()))
# These depend on the other operands, so `asyncgen.ir.constraints` checks them.
_JOINT_ERRORS = re.compile("constant bus|one unique literal|invalid op_sel operand")


class Operand(NamedTuple):
    """What one operand accepts, and which operands of the encoded opcode it sets."""

    takes: list[str]
    number: str
    span: tuple[int, int] | None
    fields: set[int]


class Syntax(NamedTuple):
    """What an encoded opcode accepts."""

    suffixes: list[str]
    operands: list[Operand]
    modifiers: dict[str, tuple[str, list[Any]]]
    """The kind and values of each."""
    optional: list[list[int]]
    """The sets of operands that may be left out: VCC, or a scalar memory offset."""
    selections: dict[tuple[str, int], list[str]]
    """The encoded operands with each one bit of op_sel or op_sel_hi, and with none, ("", 0)."""


def probe_all(arch: str, cases: Sequence[tuple[Opcode, Example]]) -> list[Syntax]:
    """Probe these opcodes, with one run of the assembler."""
    lines: list[str] = []

    def collect(example: Example) -> Answer:
        lines.append(str(example))
        return Answer("not asked yet")

    for opcode, example in cases:
        _Probe(opcode, example, collect).syntax()
    answers = assemble(arch, lines)
    return [_Probe(*case, lambda example: answers[str(example)]).syntax() for case in cases]


class _Probe:
    """Questions about one opcode. Which lines are asked about must never depend on an answer."""

    def __init__(self, opcode: Opcode, example: Example, ask: Callable[[Example], Answer]) -> None:
        self._opcode, self._example, self._ask = opcode, example, ask

    def syntax(self) -> Syntax:
        operands = [self._operand(index) for index in range(len(self._example.operands))]
        plausible = plausible_modifiers(self._opcode["name"])
        modifiers = {name: domain for name in plausible if (domain := self._domain(name))}
        return Syntax(self._suffixes(), operands, modifiers, self._optional(), self._selections())

    def _fits(self, example: Example) -> bool:
        # A twin with this suffix differs only in spelling out vcc_lo.
        own: str = self._opcode["name"]
        return self._ask(example).opcode.replace("_w32", "") == own.replace("_w32", "")

    def _with(self, **modifiers: Any) -> Example:
        kept = dict(self._example.modifiers)
        if modifiers.keys() & DPP_CONTROLS:
            kept = {name: value for name, value in kept.items() if name not in DPP_CONTROLS}
        if "BYPASS" in str(modifiers.get("th")):
            kept["scope"] = "SCOPE_SYS"
        return self._example._replace(modifiers=kept | modifiers)

    def _suffixes(self) -> list[str]:
        mnemonic, _ = split_suffix(self._example.mnemonic)
        if self._example.second_half or not mnemonic.startswith("v_"):
            return []
        return [s for s in SUFFIXES if self._fits(self._example._replace(mnemonic=mnemonic + s))]

    def _operand(self, index: int) -> Operand:
        text = self._example.operands[index]
        if text == "off":
            return Operand(["off"], "", None, set())
        base = self._ask(self._example).operands
        takes, fields = set(), set()
        for word, probe in self._operand_probes(text):
            example = self._example.with_operand(index, probe)
            if example.second_half and text == "0x0":  # The two halves share one literal.
                shared = (probe if other == text else other for other in example.operands)
                example = example._replace(operands=tuple(shared))
            answer = self._ask(example)
            if answer.opcode == self._opcode["name"]:
                takes.add(word)
                if ":" in word or word in ("inline", "literal"):
                    pairs = enumerate(zip(base, answer.operands, strict=True))
                    fields |= {field for field, (old, new) in pairs if old != new}
            elif _JOINT_ERRORS.search(answer.error):
                takes.add(word)
        ranges = [] if parse_register(text) else RANGES
        spans = self._spans(ranges, lambda end: self._example.with_operand(index, str(end)))
        types = (self._opcode["operands"][field]["type"] for field in sorted(fields))
        number = next((_NUMBER_FORMATS[kind] for kind in types if kind in _NUMBER_FORMATS), "")
        if number.endswith("!"):
            takes.discard("inline")
        if not number:
            takes -= _NUMBERS.keys()
        if "(" in text:
            takes.add(text.partition("(")[0])
        if any(word.startswith("v:") for word in takes):
            takes ^= {"v128"}
            if self._example.second_half:  # Banks depend on the other half, so allow them all.
                width = reg(text).width
                takes |= {numbered("v", bank, width).kind for bank in range(0, 4, width)}
        words = sorted(word.replace("v128", "below_v128") for word in takes)
        return Operand(
            words, number.rstrip("!"), spans[0] if spans and not number else None, fields
        )

    def _operand_probes(self, text: str) -> Iterator[tuple[str, str]]:
        yield from _NUMBERS.items()
        yield "symbol", "somewhere"
        register = parse_register(text)
        if register is None:
            return
        yield from ((special.kind, special.text) for special in _SPECIALS)
        yield from {"neg": f"-{text}", "abs": f"|{text}|", "sext": f"sext({text})"}.items()
        for file, first in (("v", 32), ("a", 32), ("s", 32), ("ttmp", 0)):
            for index in range(first, min(first + 4, masks.FILE_SIZE[file] - register.width + 1)):
                probe = numbered(file, index, register.width)
                yield probe.kind, probe.text
        high = 128 + register.index if register.file == "v" else 128
        yield "v128", masks.spell("v", high, register.width)

    def _spans(
        self, spans: list[tuple[int, int]], example: Callable[[int], Example]
    ) -> list[tuple[int, int]]:
        fits = {end: self._fits(example(end)) for span in spans for end in span}
        return [(least, greatest) for least, greatest in spans if fits[least] and fits[greatest]]

    def _domain(self, name: str) -> tuple[str, list[Any]] | None:
        kind, candidates = MODIFIERS[name]
        if kind == "range":
            spans = self._spans(candidates, lambda end: self._with(**{name: end}))
            return (kind, list(spans[0])) if spans else None
        values = [value for value in candidates if self._fits(self._with(**{name: value}))]
        if not values:
            return None
        if kind == "bits":
            return kind, [bits.index(1) for bits in values if 1 in bits]
        if kind == "lanes":
            return kind, [len(values[0])]
        return kind, values if kind == "choice" else []

    def _optional(self) -> list[list[int]]:
        if self._example.second_half:
            return []
        operands = self._example.operands
        carries = [index for index, text in enumerate(operands) if text.startswith("vcc")]
        sets = [[index] for index in carries] + [carries] * (len(carries) > 1)
        sets += [[index] for index, text in enumerate(operands) if text == "0x0"]

        def without(absent: list[int]) -> Example:
            kept = (text for index, text in enumerate(operands) if index not in absent)
            return self._example._replace(operands=tuple(kept))

        return [absent for absent in sets if self._fits(without(absent))]

    def _selections(self) -> dict[tuple[str, int], list[str]]:
        examples = {("", 0): self._example} | {
            (name, 1 << bits.index(1)): self._with(**{name: bits})
            for name in ("op_sel", "op_sel_hi")
            for bits in MODIFIERS[name].values[1:]
        }
        return {key: self._ask(line).operands for key, line in examples.items() if self._fits(line)}
