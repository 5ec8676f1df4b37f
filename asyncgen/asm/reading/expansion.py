"""Macros, `.rept`, `.if` and `.include`, expanded by LLVM and traced back to the user's lines."""

from pathlib import Path

from asyncgen.asm.listing import decode, encode
from asyncgen.asm.reading import limits, llvm
from asyncgen.asm.reading.comments import ANNOTATION
from asyncgen.asm.reading.directives import BLOCK_ENDS, DATA
from asyncgen.asm.reading.marking import DEPTH, MARKER, Line, MarkedFiles
from asyncgen.errors import ReadError
from asyncgen.ir.source import Source
from asyncgen.isa.targets import Target
from asyncgen.toolchain.bounded import run_bounded
from asyncgen.toolchain.diagnostics import first_complaint


class Expansion:
    """LLVM's output without the markers, and with the user's comments put back."""

    def __init__(self, marking: MarkedFiles, output: str) -> None:
        self.lines: list[str] = []
        self.sources: list[Source] = []
        self.macro_lines: dict[int, Source] = {}
        self._current = Line(Source(marking.files[0].name, 1), "", True)
        self._calls: list[Line] = []
        block_end = ""
        for text in output.split("\n"):
            word = "".join(text.split(None, 1)[:1])
            if block_end or word in BLOCK_ENDS:
                block_end = "" if word == block_end else block_end or BLOCK_ENDS[word]
                self._add(text)
            elif word == ".ident" and (marker := MARKER.match(text)):
                self._reach(marking.marked[int(marker[1])], marker[2], marker[3])
            # LLVM 22 prints .no_dead_strip after each .set, but cannot read it.
            elif word and word != ".no_dead_strip" and DEPTH not in text:
                is_code = text[0].isspace() and (word[0] != "." or word in DATA)
                self._add(text + self._comments() if is_code else text)

    def _reach(self, line: Line, bracket: str, annotation: str) -> None:
        if annotation:
            line = line._replace(comment=ANNOTATION.sub(lambda _: annotation, line.comment, 1))
        self._current = line
        if bracket == "(":
            self._calls.append(line)
        elif bracket == ")":
            del self._calls[-1:]
        elif not line.has_statement:
            self._add(f"\t{line.comment}")

    def _comments(self) -> str:
        """Those of the line and of the calls around it, with the innermost annotation first."""
        lines = dict.fromkeys((self._current, *reversed(self._calls)))
        comments = [line.comment for line in lines if line.comment]
        comments.sort(key=lambda comment: not ANNOTATION.match(comment))
        return "".join(f" {comment}" for comment in comments)

    def _add(self, text: str) -> None:
        if self._calls:
            self.macro_lines[len(self.lines)] = self._current.source
        self.lines.append(text + "\n")
        self.sources.append((self._calls[0] if self._calls else self._current).source)


def expand(marking: MarkedFiles, target: Target, place: Source) -> Expansion:
    """Run LLVM. `place` is the first line that needs it."""
    tools = llvm.require("assembler", target, place, "this line needs LLVM to expand it")
    with llvm.scratch_folder() as folder:
        # LLVM looks in the working directory first, so these names must be no user's.
        names = [f"{folder.name}-{number}.s" for number in range(len(marking.files))]
        origins: dict[str, list[Source]] = {}
        size = 0
        for number, name in enumerate(names):
            lines = list(marking.copy(number, names))
            origins[str(folder / name)] = [source for source, _ in lines]
            size += Path(folder, name).write_bytes(encode("".join(f"{t}\n" for _, t in lines)))
        search = [f"-I{each}" for each in (folder, marking.files[0].folder, *marking.folders)]
        command = [*tools.assembler(target, "asm"), *search, str(folder / names[0]), "-o", "-"]
        seconds = limits.EXPANSION_SECONDS + (size >> 20)
        outcome = run_bounded(command, 2 * size + limits.EXPANSION_BYTES, seconds)
    if not outcome.status:
        return Expansion(marking, decode(outcome.stdout))
    message, where, line = first_complaint(outcome.stderr, outcome.status, origins)
    if where:
        *_, place = origins[where.file][: where.line]
        message += f" in `{line}`" if line and not line.startswith(".error") else ""
    elif outcome.exceeded:
        message = (
            f"the expansion is too large; macros may add at most {limits.EXPANSION_BYTES >> 20} "
            f"MiB to a file, in {seconds} seconds"
        )
        if reached := MARKER.findall(decode(outcome.stdout[-4096:])):
            place = marking.marked[int(reached[-1][0])].source
    raise ReadError(f"{place}: {message}")
