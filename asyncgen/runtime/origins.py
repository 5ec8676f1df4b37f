"""Which line of Python made a line of assembly, for the lines that can still fail to assemble.

Those are the ones with text that only the assembler can judge: directives, labels and symbols.
They are found again by their text, so that writing the others costs nothing.
"""

from asyncgen.ir.instruction import Instruction
from asyncgen.ir.source import Source


class Origins:
    def __init__(self) -> None:
        self._makers: dict[str, list[Instruction]] = {}

    def note(self, text: str, instruction: Instruction) -> None:
        self._makers.setdefault(_without_comment(text), []).append(instruction)

    def find(self, output: str, number: int) -> Source | None:
        """The source of the line of `output` that has this number, from 1."""
        lines = [_without_comment(line) for line in output.split("\n")[: max(number, 0)]]
        if not 1 <= number == len(lines):
            return None
        makers, repeats = self._makers.get(lines[-1], []), lines.count(lines[-1])
        return makers[repeats - 1].source if repeats <= len(makers) else None


def _without_comment(line: str) -> str:
    return line.partition(" //")[0].strip()
