"""Random instructions of every class, crowded into a few registers so that they interact."""

import random
import re
from collections.abc import Iterator, Sequence
from typing import Any

from asyncgen.errors import InstructionError
from asyncgen.ir.binding import Binder
from asyncgen.ir.registers import Fixed, numbered, reg
from asyncgen.isa.opcodes import Encoding, table
from asyncgen.isa.targets import Target, find_target
from observers.hazards import gfx12
from observers.hazards.alu_wait import EVERY_FIELD
from observers.hazards.escorts import ESCORTS
from observers.hazards.rule import forms
from observers.safety import RULES
from tools import llvm_oracle
from tools.assembler import assemble
from tools.compare_binding import plausible
from tools.llvm_tools import OracleError
from tools.machine_ir import untranslatable

_CONTROL = {"branch", "jump", "call", "end", "indirect", "export"}
# Graphics, debugging and traps, and the shifts that no wait can mend.
_LEFT_OUT = re.compile(
    r"v_interp|s_sendmsg|s_set(halt|kill)|s_trap|s_atc|s_code_end|s_clause|ds_gws|ds_ordered"
    r"|v_\w+rev_[bi]64|s_wait_event|s_alloc_vgpr|s_set_gpr_idx"
)
_COMMON = {
    9: {"mfma": 6, "ds": 2, "vmem": 2, "wait": 3},
    12: {"valu": 2, "wmma": 3, "trans": 4, "dual": 4, "smem": 3, "salu": 2},
}


def classes(target: Target) -> list[list[tuple[str, Encoding]]]:
    """The target's encodings, in groups that no trait, count or rule tells apart."""
    opcodes = table(target.name)
    if target.generation == 9:
        sets = [f"{rule.second} {rule.only}" for rule in RULES]
    else:
        sets = [f"{r.second} {r.only}" for rules in gfx12.RULES.values() for r in rules]
        sets += [*(row.forms for row in ESCORTS), "ds_nop s_wait_alu s_cmov.* s_wait_.*_dscnt"]
        sets += [f"s_wait_{counter}" for counter in target.counters]
    named = {word for text in sets for word in text.split() if "_" in word}
    patterns = [*sorted(word.lstrip("-") for word in named), "s_setreg.*", "buffer_wbinv.*"]
    groups: dict[object, list[tuple[str, Encoding]]] = {}
    for name in sorted(opcodes.mnemonics()):
        for encoding in opcodes.encodings(name):
            if encoding.name != name or encoding.traits & _CONTROL or _LEFT_OUT.match(name):
                continue
            roles = {slot.role for slot in encoding.slots} & {"dst", "sdst"}
            fits = tuple(bool(re.fullmatch(pattern, name)) for pattern in patterns)
            facts = (encoding.traits, encoding.passes, encoding.counters, encoding.writes)
            key = (*facts, bool(encoding.partial), frozenset(roles), fits)
            groups.setdefault(key, []).append((name, encoding))
    return list(groups.values())


def _crowded(operand: Any, target: Target, rng: random.Random) -> Any:
    if type(operand) is not Fixed or operand.file not in ("v", "a", "s"):
        return operand
    if operand.file == "s" and rng.random() < 0.25:
        if target.wave_size == 32 and operand.width == 1:
            return reg(rng.choice(["vcc_lo", "vcc_lo", "exec_lo", "m0"]))
        if operand.width <= 2:
            return reg(
                rng.choice([["m0", "m0", "vcc_lo"], ["vcc", "vcc", "exec"]][operand.width - 1])
            )
    if (
        operand.file == "s"
        and target.name == "gfx1250"
        and operand.width == 1
        and rng.random() < 0.2
    ):
        return reg(rng.choice(["s102", "s103", "src_flat_scratch_base_lo"]))
    step = target.alignment(operand.file, operand.width)
    start = rng.choice([0, 0, 0, step, 4, 32] if operand.file != "s" else [0, 0, 4])
    return numbered(operand.file, start, operand.width)


def _attempts(target: Target, group: Sequence[tuple[str, Encoding]], seed: int) -> Iterator[str]:
    binder, rng = Binder(target), random.Random(seed)
    for _ in range(200):
        name, operands, modifiers, _ = plausible(*rng.choice(group), rng)
        operands = tuple(_crowded(operand, target, rng) for operand in operands)
        if name == "s_nop":
            operands = (rng.randrange(4),)
        elif name == "s_wait_alu":
            operands, modifiers = (), dict.fromkeys(rng.sample(EVERY_FIELD, 3), 0)
        elif name.endswith("cnt_dscnt"):
            operands = (rng.randrange(3) << 8 | rng.randrange(3),)
        elif name.endswith("f8f6f4") and target.generation == 9:
            modifiers = {k: v % 5 if k in ("cbsz", "blgp") else v for k, v in modifiers.items()}
        elif name == "s_waitcnt":
            operands, modifiers = (), {rng.choice(["vmcnt", "lgkmcnt"]): rng.randrange(3)}
        elif re.fullmatch(r"s_wait_[a-z]+cnt", name):
            operands = (rng.randrange(3),)
        elif name.startswith(("s_setreg", "s_getreg")):
            field = (
                f"hwreg({rng.choice([1, 1, 3] if target.generation == 9 else [1, 2, 20])}, 0, 4)"
            )
            operands = (field, operands[1]) if "set" in name else (operands[0], field)
        if name.startswith("s_setreg_imm") and target.generation == 12:
            operands = (operands[0], 1)  # Higher bits may select VGPRs above v255.
        try:
            effects = binder.bind(name, operands, modifiers)
        except InstructionError:
            continue
        results = (effects.operands[place] for place in effects.form.places(("dst", "sdst")))
        if any(str(result).startswith("src_") for result in results):
            continue  # The assembler takes it for a destination, though nothing can write it.
        if effects.form not in forms("gds") or rng.random() < 0.1:
            yield effects.text


def pool(arch: str, seed: int, copies: int = 1) -> list[str]:
    """Instructions that the oracle can judge: `copies` of each class, and more of common ones."""
    target, rng = find_target(arch), random.Random(seed)
    lines = []
    for group in classes(target):
        weight = max(_COMMON[target.generation].get(trait, 1) for trait in group[0][1].traits)
        attempts = _attempts(target, group, rng.getrandbits(32))
        lines += [line for _, line in zip(range(copies * weight), attempts, strict=False)]
    answers = assemble(arch, lines)
    return _judgeable([line for line, answer in answers.items() if not answer.error], arch)


def _judgeable(lines: list[str], arch: str) -> list[str]:
    """Leave out what assembles, but cannot be translated or fails LLVM's own verifier."""
    refused = untranslatable("\n".join(lines), arch)
    while True:
        lines = [line for number, line in enumerate(lines, 1) if number not in refused]
        try:
            llvm_oracle.additions("\n".join(lines), arch, checks=["hazards"])
        except OracleError as error:
            refused = {int(tag) for tag in re.findall(r"debug-instr-number (\d+)", str(error))}
            if not refused:  # It crashed, and halving finds on what.
                half = len(lines) // 2
                halves = (lines[:half], lines[half:]) if half else ()
                return [line for part in halves for line in _judgeable(part, arch)]
        else:
            return lines
