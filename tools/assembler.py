"""Asks llvm-mc about many instructions at once, each judged by itself."""

import re
import subprocess
import tempfile
from collections.abc import Iterable
from typing import NamedTuple

from tools.llvm_tools import TRIPLE, llvm_tool, target_options


class Answer(NamedTuple):
    """What the assembler made of one line."""

    error: str = ""
    """Its first error or warning. If there is one, the other fields are empty."""
    printed: str = ""
    opcode: str = ""
    listing: str = ""

    @property
    def operands(self) -> list[str]:
        """The encoded opcode's operands, such as "Reg:VGPR0" and "Imm:4"."""
        return re.findall(r"<MCOperand (.*?)>+$", self.listing, re.M)


def assemble(arch: str, lines: Iterable[str]) -> dict[str, Answer]:
    """Return the answer for each line."""
    unique = list(dict.fromkeys(lines))
    # After some errors the parser swallows the next line, so each is followed by an empty one.
    text = "".join(f"{line}\n\n.byte 0\n" for line in unique)
    command = [llvm_tool("llvm-mc"), f"-triple={TRIPLE}", *target_options(arch), "--show-inst"]
    with tempfile.TemporaryFile("w+") as errors:  # It writes them unbuffered; a pipe is slow.
        done = subprocess.run(command, input=text, stdout=subprocess.PIPE, stderr=errors, text=True)
        errors.seek(0)
        found = re.findall(r"^<stdin>:(\d+):\d+: (?:error|warning): (.*)", errors.read(), re.M)
    listings = done.stdout.split("\t.byte\t0\n")[:-1]
    if done.returncode < 0 or len(listings) != len(unique):
        if len(unique) == 1:
            return {unique[0]: Answer("the assembler crashed or lost its place")}
        half = len(unique) // 2
        return assemble(arch, unique[:half]) | assemble(arch, unique[half:])
    complaints = {(int(number) - 1) // 3: message for number, message in reversed(found)}
    return {
        line: Answer(complaints[index]) if index in complaints else _accepted(listing)
        for index, (line, listing) in enumerate(zip(unique, listings, strict=True))
    }


def _accepted(listing: str) -> Answer:
    instructions = re.findall(r"^\t(.*); <MCInst #\d+ (\w+)", listing, re.M)
    if len(instructions) != 1:
        return Answer(f"the line holds {len(instructions)} instructions")
    [(printed, opcode)] = instructions
    return Answer("", printed.strip(), opcode, listing)
