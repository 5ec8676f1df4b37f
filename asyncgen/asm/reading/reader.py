"""From a file or text to a Listing, by whichever way it needs."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from asyncgen.asm.garbage import uncollected
from asyncgen.asm.listing import Listing, decode
from asyncgen.asm.reading.branches import Branches
from asyncgen.asm.reading.comments import without_blocks
from asyncgen.asm.reading.files import File, check_size, read_bytes
from asyncgen.asm.reading.marking import MarkedFiles
from asyncgen.asm.reading.parser import Parser
from asyncgen.asm.reading.target import choose_target, declared_targets
from asyncgen.asm.reading.words import decode_words
from asyncgen.errors import ReadError
from asyncgen.ir.source import Source
lazy from asyncgen.asm.reading.expansion import expand
lazy from asyncgen.asm.reading.objects import disassemble

_ELF = b"\x7fELF"
_BUNDLES = (b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB")


def read_file(
    path: str | os.PathLike[str],
    *,
    arch: str | None = None,
    include: Sequence[str | os.PathLike[str]] = (),
) -> Listing:
    """Read assembly text or an object file. `include` are folders for `.include`.

    Raises ReadError, as "file:line: cause", for anything that it cannot read.
    """
    return _read(read_bytes(Path(path)), os.fspath(path), Path(path).parent, arch, include)


def read_text(
    text: str | bytes,
    *,
    name: str = "<text>",
    arch: str | None = None,
    include: Sequence[str | os.PathLike[str]] = (),
) -> Listing:
    """As `read_file`, for a file's contents. `name` stands for the file in positions."""
    return _read(text, name, Path(), arch, include)


def _read(
    data: str | bytes,
    name: str,
    folder: Path,
    arch: str | None,
    include: Sequence[str | os.PathLike[str]],
) -> Listing:
    check_size(name, data)
    if isinstance(data, bytes):
        if data.startswith(_ELF):
            return _read_object(name, data, arch)
        if data.startswith(_BUNDLES):
            raise ReadError(
                f"{name}: this is a bundle of objects; take one out with clang-offload-bundler "
                "--unbundle, or compile with --no-gpu-bundle-output"
            )
        data = decode(data)
    file = File(name, data, folder)
    if place := file.first_to_expand():
        return _read_expanded(file, place, arch, list(map(Path, include)))
    target = choose_target(name, arch, declared_targets(name, file.plain))
    listing = Listing(name, target, file.lines, None)
    listing.begun_in_comment = file.begun_in_comment
    return _filled(listing, file.plain)


def _read_expanded(main: File, place: Source, arch: str | None, include: list[Path]) -> Listing:
    marking = MarkedFiles(main, include)
    declared = (each for file in marking.files for each in declared_targets(file.name, file.plain))
    target = choose_target(main.name, arch, declared)
    expansion = expand(marking, target, place)
    listing = Listing(main.name, target, main.lines, expansion.lines)
    listing.macro_lines = expansion.macro_lines
    return _filled(listing, without_blocks(expansion.lines).lines, sources=expansion.sources)


def _read_object(name: str, data: bytes, arch: str | None) -> Listing:
    disassembly = disassemble(name, data, arch)
    listing = Listing(name, disassembly.target, (), disassembly.lines)
    if disassembly.has_relocations:
        listing.incomplete = "it refers to symbols that only a linker can place"
    plain = without_blocks(disassembly.lines).lines
    return _filled(listing, plain, addresses=disassembly.addresses)


def _filled(
    listing: Listing,
    lines: Sequence[str],
    sources: Sequence[Source] | None = None,
    addresses: Mapping[int, int] | None = None,
) -> Listing:
    parser = Parser(listing, lines, sources)
    with uncollected():
        parser.parse()
        if parser.data:
            decode_words(parser)
        Branches(parser, addresses).resolve()
    return listing
