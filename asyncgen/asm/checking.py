"""Finds the wait states and waits that assembly lacks."""

import functools
import os
import re
from collections.abc import Iterator, Mapping, Sequence

from asyncgen.asm.feasible import feasible_blocks
from asyncgen.asm.findings import Finding, Level, grouped
from asyncgen.asm.garbage import uncollected
from asyncgen.asm.program import Assembly, Program, listing_of
from asyncgen.asm.redundancy import redundant_padding
from asyncgen.asm.shifts import unsafe_shifts
from asyncgen.ir.instruction import Instruction
from asyncgen.ir.masks import describe
from observers.blocks import Block
from observers.flow import Lack, follow
from observers.hazards.shifts import SHIFT
from observers.padding import Padder, exceeds
from observers.protocol import NOPS, Need, Severity

_WAIVER = re.compile(r"asyncgen:\s*ignore(?:\[([^\]]*)\]|(?![\w\[]))")
_UNFOLLOWED = "not-followed"
_described = functools.lru_cache(4096)(describe)


def check(
    assembly: Assembly,
    arch: str | None = None,
    *,
    include: Sequence[str | os.PathLike[str]] = (),
    notes: bool = False,
) -> list[Finding]:
    """What is missing on any path, errors first. `notes` adds the nops and waits not needed.

    `assembly` is text, or a Path to a text file or code object. Raises AsyncgenError if any of it
    cannot be read or judged. Races between waves are not checked.
    """
    return check_program(Program(listing_of(assembly, arch, include)), notes=notes)


@uncollected()
def check_program(program: Program, *, notes: bool = False) -> list[Finding]:
    code, instructions = program.code, program.instructions
    panel = program.panel(checking=True)

    def is_error(need: Need, instruction: Instruction) -> bool:
        return need.reason.severity is Severity.ERROR and not _is_waived(need, instruction)

    # Only errors count as mended from there on, so that no warning can hide one.
    def missing(blocks: Sequence[Block]) -> list[Finding]:
        lacks = follow(panel, code, instructions, panel.idle, blocks=blocks, meets=is_error)
        return list(_findings(lacks, program, panel.padder))

    blocks = program.blocks
    findings = missing(blocks)
    if any(finding.level == "error" for finding in findings):
        feasible = feasible_blocks(code, blocks)
        if feasible is not blocks:
            findings = _doubting(findings, missing(feasible))
    findings += [*_unfollowed(program), *_shifts(program)]
    if notes:
        findings += redundant_padding(program)
    return grouped(findings)


def _findings(lacks: Mapping[int, Lack], program: Program, padder: Padder) -> Iterator[Finding]:
    warned: set[tuple[str, Instruction | None]] = set()
    for index in sorted(lacks):
        for need in _worst(lacks[index].needs, program.instructions[index]):
            if need.reason.severity is Severity.WARNING:
                if (need.reason.name, need.cause) in warned:
                    continue
                warned.add((need.reason.name, need.cause))
            yield _missing(need, program, index, padder)


def _doubting(on_any_path: list[Finding], on_feasible_paths: list[Finding]) -> list[Finding]:
    """Errors that only an impossible path shows become warnings."""
    real = {(finding.source, finding.rule) for finding in on_feasible_paths}
    why = ", but only on a path that takes one condition both ways"
    return on_feasible_paths + [
        finding._replace(level="warning", message=finding.message + why)
        for finding in on_any_path
        if finding.level == "error" and (finding.source, finding.rule) not in real
    ]


def _waives(instruction: Instruction | None, rule: str) -> bool:
    waiver = _WAIVER.search(instruction.comment) if instruction else None
    return bool(waiver and (waiver[1] is None or rule in re.split(r"[\s,]+", waiver[1])))


def _is_waived(need: Need, instruction: Instruction) -> bool:
    return _waives(instruction, need.reason.name) or _waives(need.cause, need.reason.name)


def _worst(needs: Sequence[Need], instruction: Instruction) -> Iterator[Need]:
    """The need that asks most of each kind, and a warning only if it asks more than the error."""
    most: dict[object, Need] = {}
    for severity in (Severity.ERROR, Severity.WARNING):
        for need in needs:
            if need.reason.severity is not severity or _is_waived(need, instruction):
                continue
            if need.what not in most or exceeds(need, most[need.what]):
                most[need.what] = need
        yield from (need for need in most.values() if need.reason.severity is severity)


def _missing(need: Need, program: Program, index: int, padder: Padder) -> Finding:
    instruction, text = program.instructions[index], program.code[index].text
    fix = "; ".join(effects.text for effects, _, _ in padder.meet([need]))
    lacks = (
        f"{need.count} more wait state{'s' * (need.count > 1)}" if need.what == NOPS else "a wait"
    )
    if isinstance(need.what, Instruction):
        lacks = need.what.name
    here, cause, source = instruction.source, "", None
    if need.cause and need.cause_effects:
        cause, source = need.cause_effects.text, need.cause.source
        place = f"line {source.line}" if source.file == here.file else str(source)
        registers = f"for {_described(need.registers)} of" if need.registers else "after"
        lacks += f" {registers} `{cause}` ({place})"
    name, basis, severity = need.reason
    level: Level = "error" if severity is Severity.ERROR else "warning"
    message = f"`{text}` {'needs' if level == 'error' else 'may need'} {lacks}"
    listing = program.listing
    if body := listing.macro_lines.get(listing.statements[index].line):
        message += f", in a macro at {body}"
    return Finding(level, name, here, text, message, fix, cause, source, basis)


def _shifts(program: Program) -> Iterator[Finding]:
    for index in unsafe_shifts(program):
        instruction, text = program.instructions[index], program.code[index].text
        if not _waives(instruction, SHIFT.name):
            message = f"`{text}`: {SHIFT.summary}; move it to another register"
            yield Finding("error", SHIFT.name, instruction.source, text, message)


def _unfollowed(program: Program) -> Iterator[Finding]:
    traits = ("jump", "call", "indirect")
    forms = {form for form in {e.form for e in program.code} if not form.traits.isdisjoint(traits)}
    said = set()
    for effects, instruction in zip(program.code, program.instructions, strict=True):
        if effects.form in forms and effects.text not in said:
            said.add(effects.text)
            if _waives(instruction, _UNFOLLOWED):
                continue
            what = (
                "which registers it means" if "indirect" in effects.form.traits else "where it goes"
            )
            message = f"`{effects.text}` is not followed, since only a register says {what}"
            yield Finding("warning", _UNFOLLOWED, instruction.source, effects.text, message)
