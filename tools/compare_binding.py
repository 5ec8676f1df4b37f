"""Compare what `Binder` accepts with what llvm-mc accepts, on random instructions.

    python -m tools.compare_binding gfx942 --count 200000 --seed 1

Each instruction starts as a valid one and is then changed at random. Exit status: 0 if the two
always agree, leaving aside what the binder refuses on purpose; otherwise 1.
"""

import argparse
import itertools
import random
import re
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from asyncgen.errors import InstructionError
from asyncgen.ir import masks
from asyncgen.ir.binding import Binder
from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Expression
from asyncgen.ir.operands import spell
from asyncgen.ir.registers import CONSTANT_SOURCES, Fixed, Modified, numbered, reg
from asyncgen.isa.modifiers import Domain
from asyncgen.isa.opcodes import SUFFIXES, Encoding, Slot, split_suffix, table
from asyncgen.isa.targets import TARGETS, Target
from tools.assembler import Answer, assemble
from tools.opcode_examples import Example
from tools.opcode_modifiers import MODIFIERS

_SPECIALS = [reg(n) for n in (*masks.SPECIAL, *CONSTANT_SOURCES) if n not in ("mode", "lds_direct")]
_INTEGERS = [0, 1, 64, 65, -16, -17, 1000, 0x3C00, 0x3F80, 0xFFFF, 0x10000, -0x8000, -0x8001]
_INTEGERS += [0x3F800000, 0xFFFFFFFF, 1 << 32, -(1 << 31), -(1 << 31) - 1, 0x3FF << 52, 1 << 20]
_FLOATS = [0.0, -0.0, 1.0, -4.0, 0.5, 0.15915494, 1.5, 0.1, 3.0, 1e-05, 1e5, 1e39, 1e-42]
# The assembler takes these, but makes other code of them than was written, or none that is valid.
_ON_PURPOSE = re.compile(
    r"is a float, but the operand is an integer"
    r"|is -?\d\S*(\.\d+|e[-+]\d+), but must be (.* or )?an integer from"
    r"|an integer from -32768 to 65535|it takes one 16-bit integer|from -2147483648 to"
    r"|^t?buffer_.*offset is .* from 0 to 4095"
    r"|needs a float or the _e64 encoding|is (sext|-?abs|neg)\([-\d.]+\), but"
    r"|f8f6f4.* not overlap it"
    r"|_atomic_.* th is '\w+RETURN'"
    r"|^s_\w*barrier.* is (src_\w+|null), but"
    r"|does not fit in (32 bits|a 32-bit literal)|is 65535, but must be .* an inline constant"
    r"|no opcode v_nop_"
    r"|^v_dual.* is [Ss]omewhere"
    r"|^v_\w+rev_[bi]64\w* on gfx1250: the constant bus"
)


class Case(NamedTuple):
    """The arguments of `Binder.bind`, and where a dual instruction's second half starts."""

    name: str
    operands: tuple[Any, ...]
    modifiers: dict[str, Any]
    second_half: int

    def __str__(self) -> str:
        operands = tuple(map(spell, self.operands))
        return str(Example(self.name, operands, self.modifiers, self.second_half))


def _operand(slot: Slot, rng: random.Random) -> Any:
    """A random operand that fits the slot."""
    kinds = sorted(kind for kind in slot.takes if ":" in kind)
    numbered_kinds = [kind for kind in kinds if kind[:2] in ("v:", "a:", "s:")]
    if slot.span and not slot.number:
        return rng.choice([*slot.span, 0, rng.randint(*slot.span)])
    if slot.number and (not kinds or rng.random() < 0.2):
        return rng.choice([1234, 2.5]) if "literal" in slot.takes else rng.randint(-16, 64)
    if not kinds:
        return "off"
    file, width, first = rng.choice(numbered_kinds or kinds).split(":")
    if file not in masks.FILES:
        return reg(file)
    return numbered(file, int(first) + 4 * rng.randrange(1 if file == "ttmp" else 16), int(width))


def _value(domain: Domain, rng: random.Random) -> Any:
    kind, values = domain
    if kind == "range":
        return rng.choice([*values, rng.randint(*values)])
    if kind == "bits":
        return tuple(rng.randrange(2) * (place in values) for place in range(rng.randint(1, 4)))
    if kind == "lanes":
        return tuple(rng.randrange(values[0]) for _ in range(values[0]))
    return rng.choice(values) if kind == "choice" else True


def plausible(name: str, encoding: Encoding, rng: random.Random) -> Case:
    """An instruction whose every part fits the encoding, though the whole may not."""
    names = [rng.choice(choices) for choices in encoding.required]
    optional = [
        name for name in encoding.modifiers if not any(name in c for c in encoding.required)
    ]
    names += rng.sample(optional, min(len(optional), rng.choice([0, 0, 1, 2, 4])))
    modifiers = {name: _value(encoding.modifiers[name], rng) for name in names}
    operands = tuple(_operand(slot, rng) for slot in encoding.slots)
    return Case(name, operands, modifiers, encoding.second_half)


def instance(binder: Binder, arch: str, name: str, rng: random.Random) -> Effects:
    """A random valid instruction with this mnemonic."""
    for _ in range(1000):
        case = plausible(name, rng.choice(table(arch).encodings(name)), rng)
        if isinstance(outcome := _bind(binder, case), Effects):
            return outcome
    raise InstructionError(f"found no valid {name}; the last try was `{case}`: {outcome}")


def _other_operand(old: Any, case: Case, rng: random.Random) -> Any:
    width = old.width if type(old) is Fixed else 1
    width = rng.choice([width] * 4 + [1, 2, 3, 4, 8, 16])
    file = rng.choice(["v", "v", "a", "s", "s", "ttmp"])
    last = max(masks.FILE_SIZE[file] - width, 0)
    index = rng.choice([rng.randint(0, last), rng.randint(0, last) & ~3, min(100, last), last])
    register = numbered(file, index, min(width, masks.FILE_SIZE[file]))
    source = rng.choice([old if type(old) is Fixed else register] * 3 + [2.0, 1.5, 7])
    neg, absolute, sext = rng.choice([(1, 0, 0), (0, 1, 0), (1, 1, 0), (0, 0, 1)])
    modified = Modified(source, bool(neg), bool(absolute), bool(sext))
    symbol = rng.choice(["off", "Somewhere", Expression("somewhere@rel32@lo+4")])
    numbers = [rng.choice(_INTEGERS), rng.choice(_FLOATS)]
    others = [rng.choice(_SPECIALS), rng.choice(case.operands), modified, symbol]
    return rng.choice([register, register, *numbers, *others])


def _mutate(case: Case, rng: random.Random) -> Case:
    name, operands, modifiers, second_half = case
    roll, place = rng.random(), rng.randrange(len(operands) or 1)
    before, after = operands[:place], operands[place + 1 :]
    if roll < 0.6 and operands:
        return case._replace(operands=(*before, _other_operand(operands[place], case, rng), *after))
    if roll < 0.67 and not second_half:
        return case._replace(operands=before + after)
    if roll < 0.75 and name.startswith("v_") and not second_half:
        return case._replace(name=split_suffix(name)[0] + rng.choice(["", *SUFFIXES]))
    if roll < 0.8:
        return case._replace(modifiers=dict(list(modifiers.items())[1:]))
    key = rng.choice([*MODIFIERS, *list(modifiers) * 10])
    kind, values = MODIFIERS[key]
    value = rng.choice(values)
    return case._replace(
        modifiers={**modifiers, key: rng.choice(value) if kind == "range" else value}
    )


def cases(target: Target, seed: int) -> Iterator[Case]:
    """An endless stream of valid and nearly valid instructions."""
    rng, opcodes = random.Random(seed), table(target.name)
    # Draw by shape first, or the hundreds of compares would crowd out the odd opcodes.
    by_shape: dict[object, list[tuple[str, Encoding]]] = {}
    for name in opcodes.mnemonics():
        for encoding in opcodes.encodings(name):
            shape = "dual" if encoding.second_half else (encoding.slots, *encoding.modifiers)
            by_shape.setdefault((shape, encoding.any_parity), []).append((name, encoding))
    groups = list(by_shape.values())
    groups += [group for group in groups if group[0][1].second_half] * 20
    while True:
        case = plausible(*rng.choice(rng.choice(groups)), rng)
        for _ in range(3):  # Near relatives share a shape, which exercises the shortcuts.
            yield case
            case = _mutate(case, rng)


def _bind(binder: Binder, case: Case) -> Effects | str:
    try:
        return binder.bind(case.name, case.operands, case.modifiers)
    except InstructionError as error:
        return str(error)


def _misread(case: Case, answer: Answer) -> bool:
    """Whether the assembler took `off` or a modifier for an operand, or missed a wrong width."""
    if "Invalid register" in answer.printed:
        return True
    words = re.findall(r"\w+", " ".join(x for x in answer.operands if x.startswith("Expr")))
    return bool({"off", *case.modifiers} & {*words}) or (
        "scc" in case.modifiers and "src_scc" in answer.printed
    )


def _disagreement(case: Case, outcome: Effects | str, answer: Answer) -> str:
    if isinstance(outcome, str):
        agreed = answer.error or _ON_PURPOSE.search(outcome) or _misread(case, answer)
        return "" if agreed else f"refused `{case}`, read as `{answer.printed}`: {outcome}"
    if answer.error:
        return f"accepted `{outcome.text}`: {answer.error}"
    for trait in ("dpp", "sdwa"):
        if (trait in outcome.form.traits) != (f"_{trait}" in answer.opcode):
            return f"bound `{outcome.text}` as {outcome.form}, not {answer.opcode}"
    return ""


def compare(target: Target, count: int, seed: int) -> list[str]:
    """Describe each instruction on which the binder and the assembler disagree."""
    binder = Binder(target)
    outcomes = [
        (case, _bind(binder, case)) for case in itertools.islice(cases(target, seed), count)
    ]
    lines = [str(case if isinstance(bound, str) else bound) for case, bound in outcomes]
    answers = assemble(target.name, lines)
    found = (
        _disagreement(*pair, answers[line]) for pair, line in zip(outcomes, lines, strict=True)
    )
    return [text for text in found if text]


def main() -> int:
    parser = argparse.ArgumentParser(description="Compare the binder with llvm-mc.")
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    found = compare(TARGETS[args.target], args.count, args.seed)
    print(*found, f"{len(found)} disagreements in {args.count} instructions", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
