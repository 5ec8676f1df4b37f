"""`asyncgen check`."""

from typing import Annotated

import typer

from asyncgen.cli.options import (
    FAILED,
    INVALID,
    Arch,
    Files,
    Include,
    Json,
    Output,
    complain,
    read,
    write,
    write_json,
)
from asyncgen.errors import AsyncgenError
lazy from asyncgen.asm import checking
lazy from asyncgen.asm.findings import LEVELS, NOT_CHECKED, describe


def check(
    files: Files,
    notes: Annotated[
        bool, typer.Option("--notes", help="Also note needless nops and waits.")
    ] = False,
    every: Annotated[bool, typer.Option("--all", help="List every warning of each rule.")] = False,
    as_json: Json = False,
    arch: Arch = None,
    include: Include = None,
    output: Output = None,
) -> None:
    """Report missing wait states and waits. The exit status is 1 if any surely is."""
    findings = []
    unread = []
    for file in files:
        try:
            findings += checking.check(read(file, arch, include), notes=notes)
        except (AsyncgenError, OSError) as error:
            complain(error)
            unread.append(file)
    if as_json:
        totals = {f"{level}s": sum(f.level == level for f in findings) for level in LEVELS}
        listed = [finding.as_json() for finding in findings]
        write_json({"findings": listed, **totals, "unread": unread, "limits": NOT_CHECKED}, output)
    elif findings or not unread:
        write("".join(f"{line}\n" for line in describe(findings, every_warning=every)), output)
    if unread or any(finding.level == "error" for finding in findings):
        raise typer.Exit(INVALID if unread else FAILED)
