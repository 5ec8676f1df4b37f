"""Rewrites assembly as LLVM's machine IR, with one basic block for each label or branch."""

import dataclasses
import re

from tools.llvm_tools import (
    TRIPLE,
    Opcode,
    OracleError,
    llvm_tool,
    opcodes,
    pseudos_by_closeness,
    run,
    target_options,
)

# Bit fields of the wait instructions: counter -> (shift, width) pieces, low piece first.
_PACKED_WAITS: dict[str, dict[str, list[tuple[int, int]]]] = {
    "S_WAITCNT": {"vmcnt": [(0, 4), (14, 2)], "expcnt": [(4, 3)], "lgkmcnt": [(8, 4)]},
    "S_WAIT_LOADCNT_DSCNT": {"loadcnt": [(8, 6)], "dscnt": [(0, 6)]},
    "S_WAIT_STORECNT_DSCNT": {"storecnt": [(8, 6)], "dscnt": [(0, 6)]},
    "S_WAITCNT_DEPCTR": {
        "va_vdst": [(12, 4)], "va_sdst": [(9, 3)], "va_ssrc": [(8, 1)],
        "vm_vsrc": [(2, 3)], "va_vcc": [(1, 1)], "sa_sdst": [(0, 1)],
    },
}  # fmt: skip
COUNTER_WAIT = re.compile(r"S_WAITCNT|S_WAIT_(\w+CNT)")
_NO_FALL_THROUGH = "S_(BRANCH|ENDPGM|CODE_END)"
# Indirect jumps hide the control flow; the last two change what register numbers mean.
_UNSUPPORTED = re.compile(
    r"S_(SET_?PC|SWAP_?PC|ADD_PC|CALL|RFE|CBRANCH_(._FORK|JOIN)|SET_GPR_IDX|SET_VGPR_MSB)"
)


@dataclasses.dataclass
class Translated:
    line: int
    text: str
    labels: list[str]
    encoded: str
    operands: list[tuple[str, str]]  # (kind, value) from llvm-mc; kind is Reg, Imm or Expr
    pseudo: Opcode = dataclasses.field(default_factory=dict)

    @property
    def name(self) -> str:
        return str(self.pseudo["name"])

    @property
    def target(self) -> str | None:
        return self.operands[0][1] if re.match("S_C?BRANCH", self.name) else None

    def error(self, why: str) -> OracleError:
        return OracleError(f"line {self.line}: cannot translate `{self.text}`: {why}")


def _parse(assembly: str, arch: str) -> list[Translated]:
    """Parse the text with llvm-mc, which expands macros and resolves aliases."""
    # With -g, llvm-mc numbers the instructions, unless the text has line tables of its own.
    assembly = re.sub(r"(?m)^[ \t]*\.(file|loc)\b.*$", "", assembly)
    command = [llvm_tool("llvm-mc"), f"-triple={TRIPLE}", *target_options(arch)]
    listing = run([*command, "-g", "--show-inst"], assembly)
    program: list[Translated] = []
    labels: list[str] = []
    line, in_code = 0, True
    for row in listing.splitlines():
        if match := re.search(r"; <MCInst #\d+ (\w+)", row):
            program.append(Translated(line, row[: match.start()].strip(), labels, match[1], []))
            labels = []
        elif match := re.search(r"<MCOperand (\w+):(.*?)>+$", row):
            program[-1].operands.append((match[1], match[2]))
        elif match := re.match(r"\s*\.loc\s+\d+ (\d+)", row):
            line = int(match[1])
        elif match := re.match(r"\s*\.(text|data|bss|section)\b(.*)", row):
            in_code = match[1] == "text" or bool(re.search(r'\.text|,"\w*x', match[2]))
        elif in_code and (match := re.match(r"(\S+):", row)):
            labels.append(match[1])
        elif in_code and re.match(r"\s*\.(byte|short|long|quad|ascii|asciz|zero|fill)\b", row):
            after_end = program and re.match(_NO_FALL_THROUGH, program[-1].encoded)
            if not (".fill" in row and after_end):
                raise OracleError(f"after line {line}: raw data among instructions: {row.strip()}")
    if not program:
        raise OracleError("the text has no instructions")
    if labels:  # give a branch to the very end somewhere to land
        program += [dataclasses.replace(_parse("s_endpgm", arch)[0], line=line, labels=labels)]
    return program


def _choose_pseudo(inst: Translated, encoded: Opcode) -> Opcode:
    """Pick the pseudo opcode, and put the operands in the order that it expects."""
    roles = (slot["role"] for slot in encoded["operands"])
    by_role = dict(zip(roles, inst.operands, strict=False))
    for pseudo in pseudos_by_closeness(encoded):
        operands: list[tuple[str, str]] = []
        same_shape = len(pseudo["operands"]) == len(encoded["operands"])
        for index, slot in enumerate(pseudo["operands"]):
            in_place = dict(enumerate(inst.operands)).get(index)
            value = in_place if same_shape else by_role.get(slot["role"])
            if slot["tied"] >= 0 and (value is None or value[0] != "Reg"):
                if "twoaddr" in pseudo["name"]:
                    break  # a constant accumulator needs the three-address form
                value = operands[slot["tied"]]  # llvm-mc leaves a placeholder here
            elif value is None and "class" not in slot:
                value = ("Imm", "0")  # a modifier that this encoding lacks
            if value is None or (slot["tied"] >= 0 and value != operands[slot["tied"]]):
                break
            operands.append(value)
        else:
            inst.operands = operands
            return dict(pseudo)
    raise inst.error(f"no pseudo opcode of {inst.encoded} takes these operands")


def translate(assembly: str, arch: str) -> list[Translated]:
    program = _parse(assembly, arch)
    table = opcodes(arch.split(":")[0], {inst.encoded for inst in program})
    labels = {label for inst in program for label in inst.labels}
    longest_nop = 127 if arch.startswith("gfx12") else 15
    for inst in program:
        if _UNSUPPORTED.match(inst.encoded):
            raise inst.error("indirect jumps and indirect registers are not supported")
        inst.pseudo = _choose_pseudo(inst, table[inst.encoded])
        if inst.name == "S_NOP" and int(inst.operands[0][1]) not in range(longest_nop + 1):
            raise inst.error(f"the hardware ignores count bits above {longest_nop}; LLVM does not")
        if inst.target is not None and inst.target not in labels:
            raise inst.error("the target is not a label of this text")
    return program


def untranslatable(assembly: str, arch: str) -> set[int]:
    """The lines of straight-line code for which LLVM has no pseudo opcode."""
    program = _parse(assembly, arch)
    table = opcodes(arch.split(":")[0], {inst.encoded for inst in program})
    lines = set()
    for inst in program:
        try:
            _choose_pseudo(inst, table[inst.encoded])
        except OracleError:
            lines.add(inst.line)
    return lines


def _register(name: str) -> str:
    return "$" + re.sub(r"_(vi|ci|gfx9plus|gfxpre11|gfx11plus)$", "", name).lower()


def _mir_line(inst: Translated, index: int, block_of: dict[str, int], lds_aliases: bool) -> str:
    pseudo = inst.pseudo
    # An unresolved symbol becomes a literal: its value matters to neither pass.
    words = [
        _register(value) if kind == "Reg" else value if kind == "Imm" else "4096"
        for kind, value in inst.operands
    ]
    if inst.target is not None:
        words[0] = f"%bb.{block_of[inst.target]}"
    elif re.match("S_(SETREG|(MOV|CMOV|ADD|MUL|CMP)K_.*I32)", inst.name):
        words[-1] = str((int(words[-1]) + 0x8000) % 0x10000 - 0x8000)  # MIR wants these signed
    defs, uses = words[: pseudo["defs"]], words[pseudo["defs"] :]
    uses += [f"implicit-def {_register(name)}" for name in pseudo["implicit_defs"]]
    uses += [f"implicit {_register(name)}" for name in pseudo["implicit_uses"]]
    if "UNUSED_PRESERVE" in inst.text:  # SDWA that keeps part of its destination
        uses.append(f"implicit {defs[0]}(tied-def 0)")
    if counters_of(inst.name, 0) is None:
        uses.append(f"debug-instr-number {index + 1}")  # a tag that survives the passes
    text = f"{', '.join(defs)}{' = ' if defs else ''}{inst.name} {', '.join(uses)}"
    # A direct-to-LDS load is waited for only by instructions known to touch LDS.
    if lds_aliases and inst.name.startswith(("DS_", "FLAT_")):
        space = 3 if inst.name.startswith("DS_") else 0
        if pseudo["loads"] or pseudo["stores"]:
            text += f" :: ({'load' if pseudo['loads'] else 'store'} (s32), addrspace {space})"
    return text


def to_mir(program: list[Translated], omit: set[int], lds_aliases: bool) -> str:
    """Write the program as one MIR function, leaving out the instructions in `omit`."""
    targets = {inst.target for inst in program}
    blocks: list[list[int]] = [[]]  # block 0 is an artificial entry
    for index, inst in enumerate(program):
        after_jump = re.match(f"S_CBRANCH|{_NO_FALL_THROUGH}", program[index - 1].name)
        if index == 0 or after_jump or targets.intersection(inst.labels):
            blocks.append([])
        blocks[-1].append(index)
    block_of = {name: n for n, b in enumerate(blocks) if b for name in program[b[0]].labels}
    successors: list[set[int]] = [set() for _ in blocks]
    for number, block in enumerate(blocks[1:], 1):
        last = program[block[-1]]
        if last.target is not None:
            successors[number].add(block_of[last.target])
        if not re.match(_NO_FALL_THROUGH, last.name):
            successors[number].add(number + 1)

    # LLVM ignores unreachable code, so each further kernel hangs off the entry block.
    reached: set[int] = set()
    for root in range(1, len(blocks)):
        if root not in reached:
            successors[0].add(root)
            pending = [root]
            while pending:
                if (number := pending.pop()) not in reached and number < len(blocks):
                    reached.add(number)
                    pending += successors[number]

    # Every block also gets an edge to an empty last block. This stops LLVM from hoisting
    # waits out of loops, which is an optimisation and would read as a missing wait.
    end = len(blocks)
    body: list[str] = []
    for number, block in enumerate(blocks):
        marked = " (inlineasm-br-indirect-target)" if number in successors[0] else ""
        edges = ", ".join(f"%bb.{n}" for n in sorted(successors[number] | {end}))
        body += [f"bb.{number}{marked}:", f"  successors: {edges}"]
        body += [
            "  " + _mir_line(program[i], i, block_of, lds_aliases) for i in block if i not in omit
        ]
    body.append(f"bb.{end} (inlineasm-br-indirect-target):")
    header = (
        "--- |\n  define amdgpu_kernel void @kernel() { ret void }\n...\n---\nname: kernel\n"
        "machineFunctionInfo: { isEntryFunction: true }\nbody: |\n"
    )
    return header + "".join(f"  {row}\n" for row in body) + "...\n"


def counters_of(name: str, immediate: int) -> dict[str, int] | None:
    """Decode a wait instruction into the counters it limits; None for anything else."""
    if name in _PACKED_WAITS:
        limits = {}
        for counter, pieces in _PACKED_WAITS[name].items():
            value = bits = 0
            for shift, width in pieces:
                value |= (immediate >> shift & (1 << width) - 1) << bits
                bits += width
            if value != (1 << bits) - 1:  # all ones means "do not wait"
                limits[counter] = value
        return limits
    match = COUNTER_WAIT.fullmatch(name)
    return {match[1].lower(): immediate} if match else None
