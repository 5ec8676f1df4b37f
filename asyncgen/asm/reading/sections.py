"""Which section a file is writing to, and whether that holds code."""

import re

from asyncgen.errors import ReadError

SWITCHES = frozenset(
    """.text .hsatext .data .rodata .bss .tdata .tbss .section .pushsection .popsection
    .previous""".split()  # noqa: SIM905
)
_NAMED = re.compile(r'("[^"]*"|[^\s,]+)\s*(?:,\s*("[^"]*"|[#\w,\s]*))?')


class Sections:
    def __init__(self) -> None:
        self.current = self._previous = ".text"
        self._stack: list[tuple[str, str]] = []
        self._code = {".text", ".hsatext"}

    @property
    def in_code(self) -> bool:
        return self.current in self._code

    def switch(self, directive: str, arguments: str) -> None:
        """Follow one of SWITCHES."""
        if directive == ".popsection":
            if not self._stack:
                raise ReadError(".popsection has no .pushsection before it")
            self.current, self._previous = self._stack.pop()
            return
        if directive == ".pushsection":
            self._stack.append((self.current, self._previous))
        if directive == ".previous":
            name = self._previous
        elif directive.endswith("section"):
            name = self._declare(arguments)
        elif arguments in ("", "0"):
            name = directive
        else:
            raise ReadError("subsections are not supported; use a section of its own")
        self.current, self._previous = name, self.current

    def _declare(self, arguments: str) -> str:
        match = _NAMED.match(arguments)
        if match is None:
            raise ReadError("a section needs a name")
        name, flags = match[1].strip('"'), match[2] or ""
        if name.startswith(".text.") or "x" in flags.replace("#exclude", ""):
            self._code.add(name)
        return name
