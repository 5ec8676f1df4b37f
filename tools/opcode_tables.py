"""Regenerate the opcode tables and `asyncgen/op.pyi` from LLVM 22.

python -m tools.opcode_tables [TARGET...]
"""

import argparse
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from asyncgen.ir.registers import parse_register
from asyncgen.isa.modifiers import DPP_CONTROLS
from asyncgen.isa.opcodes import DIRECTORY, Encoding, Table, split_suffix
from asyncgen.isa.targets import TARGETS, Target
from tools.llvm_tools import Opcode, opcodes
from tools.opcode_examples import Example, find_aliases, find_examples, find_symbolic_names
from tools.opcode_facts import Facts
from tools.opcode_probes import Syntax, probe_all

Record = dict[str, Any]

_HEADER = "# Generated from LLVM 22 by `python -m tools.opcode_tables`. Do not edit."
_STUB = f"""{_HEADER}
from typing import Protocol

from asyncgen.ir.instruction import Instruction, ModifierValue, Operand

class _Constructor(Protocol):
    def __call__(
        self, *operands: Operand, comment: str = "", **modifiers: ModifierValue
    ) -> Instruction: ...

"""
# The assembler treats these unlike opcodes whose descriptions look the same, so they share probes
# only where the matching text is equal too.
_SINGLED_OUT = re.compile(
    r"permlane\w+|writelane|div_scale|gws\w+|_tr\w+|accvgpr\w+|_pk_\w+_f32|mfma_f64|ldexp|class"
    r"|dot\dc_\w+|pk_fmac|cvt_f\d+_b?f\d+|^s_[a-z_]+$|^s_cmpk_.._u|^tensor_\w+"
)


def _signature(opcode: Opcode, example: Example) -> str:
    """Opcodes with one signature accept the same operands, so one is probed for them all."""
    singled_out = _SINGLED_OUT.search(example.mnemonic)
    shape = example._replace(mnemonic=split_suffix(example.mnemonic)[1])
    described = [opcode[key] for key in ("operands", "flags", "loads", "stores")]
    return repr((singled_out and singled_out[0], shape, described))


def _describe(
    target: Target, name: str, opcode: Opcode, example: Example, syntax: Syntax
) -> Record:
    """The fields of an `Encoding`."""
    facts = Facts(target, name, opcode, to_lds="lds" in example.modifiers)
    operands = syntax.operands
    roles = facts.roles([operand.fields for operand in operands], example.second_half)
    slots: list[list[Any]] = []
    for text, (role, access), operand in zip(example.operands, roles, operands, strict=True):
        span, number = operand.span, facts.number_format(role, operand.number)
        if text == "off":
            role, access = "other", "read"
        elif span and "salu" in facts.traits and not (slots and "imm32" in name):
            # The assembler would silently cut a larger number to the field's 16 bits.
            span = max(span[0], -0x8000), min(span[1], 0xFFFF)
        slots.append([role, access, [" ".join(operand.takes), number, span]])
    modifiers = _narrow(syntax.modifiers, facts, target)
    controls = [control for control in DPP_CONTROLS if control in modifiers]
    registers = map(parse_register, example.operands)
    return {
        "suffixes": syntax.suffixes,
        "slots": slots,
        "modifiers": [[modifier, *domain] for modifier, domain in modifiers.items()],
        "traits": sorted(facts.traits),
        "required": [controls if key in controls else [key] for key in example.modifiers],
        "optional": syntax.optional,
        "reads": facts.implicit("uses"),
        "writes": facts.implicit("defs"),
        "counters": facts.counters(),
        "passes": facts.passes([register.width if register else 0 for register in registers]),
        "bus": facts.bus(),
        "partial": _partial_writes(facts, syntax),
        "second_half": example.second_half,
        "any_parity": "vopd3" in facts.flags,
    }


def _narrow(modifiers: Record, facts: Facts, target: Target) -> Record:
    """Leave out values that the assembler takes but turns into other code than was meant."""
    modifiers = dict(modifiers)
    if "buffer" in facts.traits and "offset" in modifiers and target.generation == 9:
        modifiers["offset"] = ("range", [0, 4095])  # It takes 16 bits, and encodes 12.
    if "no_return" in facts.flags and "th" in modifiers:  # This would write to v0.
        modifiers["th"] = ("choice", [hint for hint in modifiers["th"][1] if "RETURN" not in hint])
    return modifiers


def _partial_writes(facts: Facts, syntax: Syntax) -> list[tuple[str, int, int]]:
    bits: dict[str, int] = {}
    by_default = False
    for field, flag in facts.partial_write_bits():
        flagged = [
            key for key, fields in syntax.selections.items() if int(fields[field][4:]) & flag
        ]
        by_default |= ("", 0) in flagged
        # Only op_sel_hi has bits that are set by default, and then op_sel cannot clear them.
        for modifier, bit in flagged:
            if modifier == "op_sel_hi" or ("", 0) not in flagged:
                bits[modifier] = bits.get(modifier, 0) | bit
    if by_default:
        return [("op_sel_hi", bits.get("op_sel_hi", 1), 15)]
    return [(modifier, mask, 0) for modifier, mask in bits.items()]


def _trial_order(record: Record) -> tuple[bool, bool, bool, bool, str]:
    traits = record["traits"]
    long = (
        any("e64" in suffix for suffix in record["suffixes"]) and "_e32" not in record["suffixes"]
    )
    return "dpp" in traits, "sdwa" in traits, long, record["any_parity"], repr(record["required"])


def _encodings(target: Target, examples: Mapping[str, Example]) -> dict[str, list[Record]]:
    """Each mnemonic's encodings, in the order that the assembler tries them."""
    described = opcodes(target.name, examples)
    signatures = {name: _signature(described[name], examples[name]) for name in examples}
    cases = {signatures[name]: (described[name], examples[name]) for name in examples}
    syntax = dict(zip(cases, probe_all(target.name, list(cases.values())), strict=True))
    encodings: dict[str, list[Record]] = {}
    for name, example in examples.items():
        mnemonic = split_suffix(example.mnemonic)[0]
        record = _describe(target, mnemonic, described[name], example, syntax[signatures[name]])
        encodings.setdefault(mnemonic, []).append(record)
    return {name: sorted(records, key=_trial_order) for name, records in encodings.items()}


def table_text(target: Target) -> str:
    """A target's table, in the format that `asyncgen.isa.opcodes` reads."""
    examples = find_examples(target.name, target.wave_size)
    encodings = _encodings(target, examples)
    shared: dict[str, str] = {}

    def compact(value: object) -> str:
        return json.dumps(value, separators=(",", ":"))

    def share(value: object) -> str:
        return shared.setdefault(compact(value), str(len(shared)))

    def key(record: Record) -> str:
        fields = {
            field: value
            for field, value in record.items()
            if value or field not in Encoding._field_defaults
        }
        slots = [[role, access, share(takes)] for role, access, takes in record["slots"]]
        return share(fields | {"slots": slots, "modifiers": share(record["modifiers"])})

    entries = {
        name: [name, *dict.fromkeys(map(key, records))]
        for name, records in sorted(encodings.items())
    }
    for alias, (name,) in find_aliases(target.name, examples).items():
        entries[alias] = entries[name]
    lines = [f"{name} {compact(entry)}" for name, entry in sorted(entries.items())]
    lines += [
        f"#{form} {compact(names)}" for form, names in find_symbolic_names(target.name).items()
    ]
    lines += [f"{number} {text}" for text, number in shared.items()]
    return _lines([_HEADER, *lines])


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def derived_files() -> dict[Path, str]:
    """The files that follow from the tables on disk."""
    mnemonics = sorted({name for target in TARGETS for name in Table(target).mnemonics()})
    stub = _STUB + _lines(f"{name}: _Constructor" for name in mnemonics if name.isidentifier())
    tables = Path(DIRECTORY)
    return {tables / "mnemonics.txt": _lines(mnemonics), tables.parents[1] / "op.pyi": stub}


def main() -> None:
    parser = argparse.ArgumentParser(description="Regenerate the opcode tables from LLVM 22.")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="all of them by default")
    names = parser.parse_args().targets or TARGETS
    for name in names:
        if name not in TARGETS:
            parser.error(f"unknown target {name!r}")
        Path(DIRECTORY, f"{name}.txt").write_text(table_text(TARGETS[name]))
    for path, text in derived_files().items():
        path.write_text(text)


if __name__ == "__main__":
    main()
