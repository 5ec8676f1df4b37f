"""`asyncgen remarks`."""

from asyncgen.cli.options import Arch, Files, Include, Json, Output, read, write, write_json
lazy from asyncgen.asm import remarks as remarking


def remarks(
    files: Files,
    as_json: Json = False,
    arch: Arch = None,
    include: Include = None,
    output: Output = None,
) -> None:
    """Show each loop's scheduling regions, their boundaries and the cycles lost to nops."""
    loops = [loop for file in files for loop in remarking.remarks(read(file, arch, include))]
    if as_json:
        write_json({"loops": [loop.as_json() for loop in loops]}, output)
    else:
        write(remarking.format_remarks(loops), output)
