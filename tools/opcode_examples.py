"""Finds the encoded opcodes and the names that a target's assembler knows.

LLVM lists the opcodes of all GPU generations together. A target has an opcode if its assembler
produces that opcode from the example that LLVM prints for it.
"""

import functools
import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from asyncgen.isa.modifiers import spell_modifier
from asyncgen.isa.opcodes import LEFT_OUT, split_suffix
from tools.assembler import assemble
from tools.llvm_tools import Opcode, opcode_examples
from tools.opcode_modifiers import MATRIX_FORMATS, ORDER

# Aliases that are neither another generation's mnemonic nor the name of a pseudo opcode.
_MORE_ALIASES = """
    v_accvgpr_read v_accvgpr_write v_add3_nc_u32 v_xor_add_u32 v_fma_mix_f32_f16
    ds_subrev_u32 ds_subrev_rtn_u32 ds_subrev_u64 ds_subrev_rtn_u64
    ds_load_tr_b64 ds_load_tr_b128
    ds_load_b64_tr_b4 ds_load_b64_tr_b8 ds_load_b96_tr_b6 ds_load_b128_tr_b16
    global_load_b64_tr_b4 global_load_b64_tr_b8 global_load_b96_tr_b6 global_load_b128_tr_b16
"""
_OPERAND = re.compile(r"\w+\(.*?\)|[^\s,]+")
_TOKENS = ("idxen", "offen", "lds", "tfe", "gds")


class Example(NamedTuple):
    """One instruction, in parts that a probe can change."""

    mnemonic: str
    """For dual issue, both joined by "::"."""
    operands: tuple[str, ...]
    modifiers: Mapping[str, Any]
    second_half: int = 0
    """For dual issue, where the second instruction's operands start."""

    def __str__(self) -> str:
        first, _, second = self.mnemonic.partition("::")
        cut = self.second_half or len(self.operands)
        words = [first, ", ".join(self.operands[:cut])]
        if second:
            words += ["::", second, ", ".join(self.operands[cut:])]
        names = sorted(self.modifiers, key=ORDER.__getitem__)
        return " ".join(words + [spell_modifier(name, self.modifiers[name]) for name in names])

    def with_operand(self, index: int, text: str) -> Example:
        return self._replace(operands=(*self.operands[:index], text, *self.operands[index + 1 :]))


def _parse(text: str) -> Example:
    """Keep the mnemonic, the operands, and those modifiers that select the opcode."""
    if "::" in text:
        first, second = map(_parse, text.split("::"))
        name = f"{first.mnemonic}::{second.mnemonic}"
        return Example(name, first.operands + second.operands, {}, len(first.operands))
    mnemonic, *words = _OPERAND.findall(re.sub(r"/\*.*?\*/| \w+:\S+", "", text))
    operands = [word for word in words if word not in ORDER]
    if operands and re.match(r"\w+cnt\(|depctr", operands[0]):
        operands = ["0"]
    return Example(mnemonic, tuple(operands), {word: True for word in words if word in _TOKENS})


def _attempts(opcode: str, example: Example, wave_size: int) -> Iterator[Example]:
    """Zero operands and no modifiers do not suit every opcode, so try what else it may need."""
    needs: list[dict[str, Any]] = [{}]
    if "dpp8" in opcode:
        needs = [{"dpp8": (0,) * 8}]
    elif "_dpp" in opcode:
        needs = [{"quad_perm": (0,) * 4}, {"row_newbcast": 1}, {"row_share": 1}]
    elif "ATOMIC" in opcode:
        needs += [{"glc": True}, {"sc0": True}, {"th": "TH_ATOMIC_RETURN"}]
    elif "F8F6F4" in opcode:
        fields = ("cbsz", "blgp") if "MFMA" in opcode else ("matrix_a_fmt", "matrix_b_fmt")
        formats = range(5) if "MFMA" in opcode else MATRIX_FORMATS
        for pair in itertools.product((0, 2, 4), repeat=2):
            needs.append({field: formats[n] for field, n in zip(fields, pair, strict=True) if n})
    if "SGPR_IMM" in opcode:
        needs += [{**need, "offset": 4} for need in needs]
    choices = [example.operands]
    if example.second_half:
        # The halves need different banks. Destinations of one parity select the longer encoding.
        first, moved = example.operands[: example.second_half], {"v0": "v3", "v[0:1]": "v[2:3]"}
        second = tuple(moved.get(operand, operand) for operand in example.operands[len(first) :])
        choices = [first + second, (*first, second[0].replace("v3", "v2"), *second[1:])]
    if opcode.startswith("V_"):  # LLVM's class for a lane mask holds both sizes.
        wrong, right = ("s0", "s[0:1]") if wave_size == 64 else ("s[0:1]", "s0")
        for operands in list(choices):
            options = [(text, right) if text == wrong else (text,) for text in operands]
            choices += list(itertools.product(*options))[1:]
    names = [example.mnemonic] + [example.mnemonic + "_e64"] * ("_e64" in opcode)
    for name, operands, need in itertools.product(names, choices, needs):
        yield Example(name, operands, {**example.modifiers, **need}, example.second_half)


@functools.cache
def _printed(arch: str) -> list[Opcode]:
    # A half register such as v0.l cannot be named, and each such opcode has a twin without.
    # gfx1250 has no v_dot2acc, but its assembler takes one in a pair and then misjudges it.
    unwanted = r"v0\.l|^$" + "|dot2acc" * (arch == "gfx1250")
    return [row for row in opcode_examples(arch) if not re.search(unwanted, row["example"])]


@functools.cache
def known_names(arch: str) -> list[str]:
    """The mnemonics that the assembler knows, without suffixes, aliases included."""
    names = set(_MORE_ALIASES.split())
    for row in _printed(arch):
        names.add(split_suffix(row["example"].split()[0])[0])
        names.update(re.sub("_[a-z].*", "", name).lower() for name in row["pseudos"])
    for name in [name for name in names if "mfma" in name]:  # Each also has a closed-up spelling.
        names.add(re.sub(r"(?<=[0-9])_(?=[bfi])|_1k", "", name))
    answers = assemble(arch, sorted(name for name in names if not LEFT_OUT.match(name)))
    unknown = re.compile("invalid instruction|instruction not supported")
    return [name for name, answer in answers.items() if not unknown.match(answer.error)]


def find_examples(arch: str, wave_size: int) -> dict[str, Example]:
    """For each encoded opcode of the target, the plainest line that produces it."""
    known = set(known_names(arch))
    attempts = [
        (row["name"], attempt)
        for row in _printed(arch)
        if split_suffix(row["example"].split()[0])[0] in known
        for attempt in _attempts(row["name"], _parse(row["example"]), wave_size)
    ]
    answers = assemble(arch, (str(attempt) for _, attempt in attempts))
    found: dict[str, Example] = {}
    for opcode, attempt in attempts:
        if answers[str(attempt)].opcode == opcode:
            found.setdefault(opcode, attempt)
    return found


def find_aliases(arch: str, examples: Mapping[str, Example]) -> dict[str, set[str]]:
    """For each other name that the assembler knows, the mnemonics that it can stand for."""
    own = {opcode: split_suffix(example.mnemonic)[0] for opcode, example in examples.items()}
    tails: dict[str, dict[str, Example]] = {}
    for example in {own[opcode]: examples[opcode] for opcode in sorted(own, reverse=True)}.values():
        if not example.second_half:
            tail = example._replace(mnemonic="")
            tails.setdefault(example.mnemonic.split("_")[0], {})[str(tail)] = tail
    attempts = {
        str(tail._replace(mnemonic=name)): name
        for name in sorted(set(known_names(arch)) - set(own.values()))
        for tail in tails.get(name.split("_")[0], {}).values()
    }
    aliases: dict[str, set[str]] = {}
    for line, answer in assemble(arch, attempts).items():
        if answer.opcode in own:
            aliases.setdefault(attempts[line], set()).add(own[answer.opcode])
    return aliases


def find_symbolic_names(arch: str) -> dict[str, Any]:
    """The names inside hwreg(), sendmsg() and format:[], as the assembler prints and reads them."""

    def printed(template: str, count: int, pattern: str) -> list[str]:
        answers = assemble(arch, map(template.format, range(count))).values()
        return [name for answer in answers for name in re.findall(pattern, answer.printed)]

    def values(template: str, names: list[str], mask: int) -> dict[str, int]:
        answers = assemble(arch, map(template.format, names))
        return {
            name.replace(" ", ""): int(answer.operands[-1].removeprefix("Imm:")) & mask
            for name in names
            if not (answer := answers[template.format(name)]).error
        }

    getreg, tbuffer = "s_getreg_b32 s0, hwreg({})", "tbuffer_load_format_x v0, off, s[0:3], s0 "
    registers = printed(getreg, 64, r"HW_REG_\w+")
    registers += [name.replace("_WAVE_", "_") for name in registers]
    messages = printed("s_sendmsg {}", 1024, r"\((MSG.*)\)")
    # The printer leaves out the default format.
    defaults = ["BUF_DATA_FORMAT_8", "BUF_NUM_FORMAT_UNORM", "BUF_FMT_8_UNORM"]
    formats = set(printed(tbuffer + "format:{}", 128, r"BUF_\w+"))
    formats |= {name for name in defaults if any(name[:8] == other[:8] for other in formats)}
    return {
        "hwreg": values(getreg, registers, 63),
        "sendmsg": values("s_sendmsg sendmsg({})", messages, 0xFFFF),
        "format": dict.fromkeys(sorted(formats), 0),
    }
