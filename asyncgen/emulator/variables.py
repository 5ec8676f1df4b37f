"""The global variables and constant tables that a file defines in its data sections."""

import re
import struct
from collections.abc import Iterator

import numpy as np

from asyncgen.asm.listing import Listing, encode
from asyncgen.asm.reading.directives import DIRECTIVE
from asyncgen.asm.reading.expressions import QUOTED, Symbols
from asyncgen.asm.reading.sections import SWITCHES, Sections
from asyncgen.emulator.errors import Fault
from asyncgen.emulator.memory import GlobalMemory
from asyncgen.errors import ReadError
from asyncgen.ir import pseudo

_INTEGERS = {".byte": 1, ".short": 2, ".long": 4, ".int": 4, ".quad": 8}
_FLOATS = {".float": "<f", ".double": "<d"}
_FILLS = (".zero", ".space", ".skip")
_STRINGS = {".ascii": b"", ".asciz": b"\0", ".string": b"\0"}
_ENDS = {*SWITCHES, ".size", ".type", ".p2align", ".amdhsa_kernel", ".amdgpu_metadata", ".ident"}
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9a-fA-F]+)|(.))")
_LETTERS = dict(zip(b"bfnrt", b"\b\f\n\r\t", strict=True))
_LARGEST = 1 << 30


class Variables:
    """Each is an array of its own, made when first named, so leaving one is out of bounds."""

    def __init__(self, listing: Listing, memory: GlobalMemory) -> None:
        self._listing, self._memory = listing, memory
        self._definitions: dict[str, tuple[str, list[tuple[str, str]]]] | None = None
        self._addresses: dict[str, int] = {}

    def address(self, name: str) -> int:
        """Raises Fault if the file does not define it, or in a way that cannot be read."""
        if name not in self._addresses:
            if self._definitions is None:
                self._definitions = dict(_definitions(self._listing))
            if name not in self._definitions:
                raise Fault(f"{name} is not defined in this file; the emulator links nothing")
            section, directives = self._definitions[name]
            array = np.frombuffer(_contents(name, directives), np.uint8)
            array.flags.writeable = not section.startswith(".rodata")
            self._addresses[name] = self._memory.map(f"the variable {name}", array)
        return self._addresses[name]


def _definitions(listing: Listing) -> Iterator[tuple[str, tuple[str, list[tuple[str, str]]]]]:
    """Each name, with its section and the directives that fill it."""
    sections, filling = Sections(), list[tuple[str, str]]()
    for statement in listing.statements:
        text = statement.text if statement.instruction.name == pseudo.DIRECTIVE else ""
        if text.endswith(":"):
            filling = []
            yield text[:-1], (sections.current, filling)
        elif match := DIRECTIVE.match(text):
            directive, arguments = match.groups()
            if directive in SWITCHES:
                sections.switch(directive, arguments)
            if directive in (".comm", ".lcomm") and "," in arguments:
                name, size = arguments.split(",")[:2]
                yield name.strip(), (".bss", [(".zero", size)])
            if directive in _ENDS:
                filling = []
            else:
                filling.append((directive, arguments))


def _contents(name: str, directives: list[tuple[str, str]]) -> bytearray:
    data = bytearray()
    for directive, arguments in directives:
        try:
            data += _bytes(directive, arguments, _LARGEST - len(data))
        except ValueError, OverflowError, ReadError:
            raise Fault(
                f"the emulator cannot work out `{directive} {arguments}` in {name}"
            ) from None
    return data


def _bytes(directive: str, arguments: str, room: int) -> bytes:
    """Raises ValueError for what is not plain data."""
    if directive in _STRINGS:
        strings = (encode(match[0][1:-1]) for match in re.finditer(QUOTED, arguments))
        return b"".join(_ESCAPE.sub(_unescape, each) + _STRINGS[directive] for each in strings)
    if directive in _FLOATS:
        return b"".join(struct.pack(_FLOATS[directive], float(x)) for x in arguments.split(","))
    given = Symbols().evaluate_list(arguments)
    numbers = [number for number in given if number is not None]
    if numbers and numbers == given:
        if size := _INTEGERS.get(directive):
            return b"".join((n % 256**size).to_bytes(size, "little") for n in numbers)
        count, filler, *_ = *numbers, 0
        if directive in _FILLS and count <= room:
            return bytes([filler % 256]) * count
    raise ValueError(directive)


def _unescape(match: re.Match[bytes]) -> bytes:
    octal, hexadecimal, letter = match.groups()
    if letter:
        return bytes([_LETTERS.get(letter[0], letter[0])])
    return bytes([(int(octal, 8) if octal else int(hexadecimal, 16)) % 256])
