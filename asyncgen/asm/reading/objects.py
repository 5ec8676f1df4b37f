"""Object files (.hsaco, .co, .o) as assembly text, through llvm-objdump and llvm-readelf."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from asyncgen.asm.reading import llvm
from asyncgen.asm.reading.expressions import is_name
from asyncgen.asm.reading.target import choose_target
from asyncgen.errors import ReadError
from asyncgen.isa.targets import SPECIAL_SGPRS, TARGETS, Target
from asyncgen.toolchain.finding import TRIPLE

_PROCESSOR = re.compile(r"^\s*Flags:\s+0x\w+, (gfx[\w-]+)(.*)", re.MULTILINE)
_ABI_VERSION = re.compile(r"ABI Version:\s+(\d+)")
_METADATA = re.compile(r"^\s*---\n(.*?)^\.\.\.$", re.MULTILINE | re.DOTALL)
_SYMBOL = re.compile(r"^[\da-f]+ (.{7}) (\S+)\t[\da-f]+ (?:\.[a-z]+ )?(.*)$", re.MULTILINE)
_DESCRIPTOR = re.compile(r"^\.amdhsa_kernel .*?^\.end_amdhsa_kernel$", re.MULTILINE | re.DOTALL)
_SECTION = re.compile(r"Disassembly of section (.*):")
_LABEL = re.compile(r"([\da-f]+) <(.*)>:")
_RELOCATION = re.compile(r"\s+[\da-f]+:\s+R_AMDGPU_(\w+)\s+([^+-]*)(.*)")
_KERNEL_ALIGNMENT = 256


class Disassembly(NamedTuple):
    target: Target
    lines: list[str]
    addresses: dict[int, int]
    """Of the lines that hold labels and instructions."""
    has_relocations: bool


def disassemble(name: str, data: bytes, arch: str | None) -> Disassembly:
    need = "an object file needs LLVM to read it"
    any_target = next(iter(TARGETS.values()))
    tools = llvm.require("llvm-readelf", any_target, name, need)
    header = llvm.inspect(tools, "llvm-readelf", data, name, "--file-header", "--notes")
    version = _code_object_version(header)
    target = _target(name, header, version, arch)
    tools = llvm.require("llvm-objdump", target, name, need)
    dump = llvm.inspect(tools, "llvm-objdump", data, name, "-dztr", "--show-all-symbols")
    symbols = {match[3]: (match[1], match[2]) for match in _SYMBOL.finditer(dump)}
    lines = [f'.amdgcn_target "{TRIPLE}--{target.id}"']
    if version >= 4:
        lines.append(f".amdhsa_code_object_version {version}")
    addresses, has_relocations = _add_code(name, dump, symbols, lines)
    if holders := {section for symbol, (_, section) in symbols.items() if symbol.endswith(".kd")}:
        sections = (f"--section={section}" for section in sorted(holders))
        descriptors = llvm.inspect(tools, "llvm-objdump", data, name, "-D", *sections)
        lines.append(".rodata")
        for descriptor in _DESCRIPTOR.findall(descriptors):
            lines += [".p2align 6", *_assemblable(descriptor, target)]
    for metadata in _METADATA.findall(header):
        lines += [".amdgpu_metadata", "---", *metadata.splitlines(), "...", ".end_amdgpu_metadata"]
    return Disassembly(target, [line + "\n" for line in lines], addresses, has_relocations)


def _assemblable(descriptor: str, target: Target) -> Iterator[str]:
    """The disassembler counts the special SGPRs among the others, and may so pass their limit."""
    for line in descriptor.split("\n"):
        field, _, value = line.partition(" ")
        if field.endswith("next_free_sgpr"):
            yield f"{field} {min(int(value) - SPECIAL_SGPRS, target.registers['s'])}"
        elif ".amdhsa_reserve_" not in field:
            yield line


def _code_object_version(header: str) -> int:
    match = _ABI_VERSION.search(header)
    return int(match[1]) + 2 if match else 0


def _target(name: str, header: str, version: int, arch: str | None) -> Target:
    match = _PROCESSOR.search(header)
    if match is None:
        raise ReadError(f"{name}: this object is not for an AMD GPU that llvm-readelf knows")
    # From version 4 on, a feature without a sign stands for either.
    stated = re.findall(r"(xnack|sramecc)([+-]?)", match[2])
    features = [feature + (sign or "+") for feature, sign in stated if sign or version < 4]
    target = choose_target(name, arch, [(name, ":".join((match[1], *features)))])
    if target.name != match[1]:
        raise ReadError(f"{name}: this object is for {match[1]}, not {target.name}")
    return target


def _add_code(
    name: str, dump: str, symbols: dict[str, tuple[str, str]], lines: list[str]
) -> tuple[dict[int, int], bool]:
    addresses: dict[int, int] = {}
    has_relocations = False
    labels: set[str] = set()
    symbol, start = "", 0
    texts = dump[dump.find("\nDisassembly of section") :].splitlines()
    for text, instruction in zip(texts, _instructions(texts), strict=True):
        if instruction:
            addresses[len(lines)] = instruction.address
            lines.append(f"\t{instruction.text} // {symbol}+{instruction.address - start:#x}")
        elif match := _SECTION.fullmatch(text):
            lines.append(f'.section "{match[1]}","ax",@progbits')
        elif match := _LABEL.fullmatch(text):
            symbol, start = match[2], int(match[1], 16)
            # Linking can bring together local symbols of one name. A section's name is no label.
            if symbol in symbols and symbol not in labels and symbols[symbol][0][5] != "d":
                labels.add(symbol)
                lines += _declaration(symbol, symbols[symbol][0], start)
                addresses[len(lines) - 1] = start
        elif match := _RELOCATION.fullmatch(text):
            has_relocations = True
            lines[-1] = _relocated(lines[-1], *match.groups())
        elif text.strip():
            raise ReadError(
                f"{name}: llvm-objdump finds no instruction after {symbol}: {text.strip()}"
            )
    if not addresses:
        raise ReadError(f"{name}: this object holds no code")
    return addresses, has_relocations


def _instructions(texts: list[str]) -> list[llvm.Disassembled | None]:
    """What each line holds. The zeros with which a linker pads a function become `s_nop`."""
    instructions = list(map(llvm.disassembled, texts))
    at_end = True
    for index, each in reversed(list(enumerate(instructions))):
        at_end = each is None or (at_end and each.is_zero)
        if each and at_end:
            instructions[index] = each._replace(text="s_nop 0")
    return instructions


def _declaration(symbol: str, flags: str, address: int) -> list[str]:
    """The lines that define a symbol, given its flags in llvm-objdump's table."""
    name = symbol if is_name(symbol) else f'"{symbol}"'
    lines = [f".globl {name}", f".protected {name}"] if flags[0] != "l" else []
    if flags[-1] == "F":
        lines.append(f".type {name},@function")
        if address % _KERNEL_ALIGNMENT == 0:
            lines.append(f".balign {_KERNEL_ALIGNMENT}")
    return [*lines, f"{name}:"]


def _relocated(line: str, kind: str, symbol: str, addend: str) -> str:
    """Name the symbol in place of the last operand, which is only a placeholder."""
    code, mark, comment = line.partition(" //")
    suffix = "" if kind == "REL16" else "@" + kind.lower().replace("_", "@")
    offset = f"{int(addend, 0):+}" if addend else ""
    return f"{code.rpartition(' ')[0]} {symbol}{suffix}{offset}{mark}{comment}"
