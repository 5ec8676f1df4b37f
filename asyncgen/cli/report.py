"""`asyncgen report`."""

from pathlib import Path
from typing import Annotated

import typer

from asyncgen.cli.options import Arch, Files, Include, Json, read, write, write_json
from asyncgen.errors import AsyncgenError
lazy from asyncgen.asm import report as reporting

_PAGE_SUFFIXES = (".html", ".htm")

Waves = Annotated[
    int | None, typer.Option(help="Waves in a workgroup. Default: the metadata's, or else 4.")
]
PageOrText = Annotated[
    Path | None, typer.Option("-o", "--output", help="Write here; x.html gets the timeline.")
]


def report(
    files: Files,
    waves: Waves = None,
    as_json: Json = False,
    arch: Arch = None,
    include: Include = None,
    output: PageOrText = None,
) -> None:
    """Estimate each loop's cycles, how busy it keeps the matrix unit, and its largest stalls.

    With -o x.html, write one page with a timeline beside the assembly.
    """
    wants_page = output is not None and output.suffix.lower() in _PAGE_SUFFIXES
    if wants_page and as_json:
        raise AsyncgenError(f"--json asks for JSON, but {output} for a page; choose one")
    reports = [reporting.report(read(file, arch, include), waves=waves) for file in files]
    if as_json:
        write_json(reporting.as_json(*reports), output)
    else:
        write((reporting.as_html if wants_page else reporting.as_text)(*reports), output)
