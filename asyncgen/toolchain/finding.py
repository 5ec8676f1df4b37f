"""Which LLVM to use: the first on this machine that has a tool and knows the target."""

import functools
import importlib.util
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from asyncgen.errors import ToolchainError
from asyncgen.isa.targets import Target
from asyncgen.toolchain.bounded import run_bounded

TRIPLE = "amdgcn-amd-amdhsa"
type Command = tuple[str, ...]
type Tool = Literal["assembler", "ld.lld", "llvm-objdump", "llvm-readelf"]

_PROBE = Path(__file__).with_name("probe.s")
_ASSEMBLER = re.compile(r"(?:llvm-mc|clang)(?:-(\d+))?(?:\.exe)?")
_PROBE_BYTES = 1 << 20


class Installation(NamedTuple):
    """The programs of one LLVM."""

    tools: dict[Tool, Command]

    def assembler(self, target: Target, output: Literal["obj", "asm"]) -> Command:
        """A command that still needs its input and `-o`. With "asm" it only expands macros."""
        program = self.tools["assembler"]
        features = [feature[-1] + feature[:-1] for feature in target.features]
        if program[-1] != "-cc1as":
            options = ["-mcpu", target.name, *(f"-mattr={feature}" for feature in features)]
        else:
            options = ["-target-cpu", target.name]
            options += [word for feature in features for word in ("-target-feature", feature)]
        return (*program, "-triple", TRIPLE, *options, "-filetype", output)

    def probe(self, target: Target) -> Command:
        """A command that succeeds without a complaint if it knows the target."""
        return (*self.assembler(target, "asm"), str(_PROBE), "-o", "-")


def find(tool: Tool, target: Target) -> Installation:
    """The first LLVM that has `tool` and knows `target`. Raises ToolchainError if none does."""
    for installation in _installations():
        has_tools = {"assembler", tool} <= installation.tools.keys()
        if has_tools and _succeeds(installation.probe(target)):
            return installation
    raise _missing(tool, target)


@functools.cache
def _succeeds(probe: Command) -> bool:
    try:
        outcome = run_bounded(probe, _PROBE_BYTES)
    except OSError:
        return False
    return not (outcome.status or outcome.stderr)


def _missing(tool: Tool, target: Target) -> ToolchainError:
    wanted = (
        f"{'llvm-mc or clang' if tool == 'assembler' else tool} of an LLVM that knows {target.name}"
    )
    if chosen := os.environ.get("ASYNCGEN_LLVM"):
        return ToolchainError(f"ASYNCGEN_LLVM is {chosen}, which has no {wanted}")
    advice = "install LLVM 22 (on Debian, llvm-22 and lld-22) or ROCm"
    if tool in ("assembler", "ld.lld"):
        advice = f"run `pip install 'asyncgen[llvm]'`, or {advice}"
    return ToolchainError(f"found no {wanted}; {advice}")


def _installations() -> Iterator[Installation]:
    chosen = os.environ.get("ASYNCGEN_LLVM")
    if chosen and chosen != "ziglang":
        yield from (_in_folder(Path(chosen, part)) for part in ("", "bin", "llvm/bin"))
        return
    if not chosen:
        yield from _on_path()
        yield _in_folder(Path(os.environ.get("ROCM_PATH") or "/opt/rocm", "llvm", "bin"))
    package = importlib.util.find_spec("ziglang")
    if package and package.origin:
        # Not through `python -m`, which would pass on Python's deafness to file size limits.
        zig = str(Path(package.origin).with_name("zig"))
        yield Installation({"assembler": (zig, "clang", "-cc1as"), "ld.lld": (zig, "ld.lld")})


def _on_path() -> Iterator[Installation]:
    """In the order of PATH; within a folder the plain names, then the newest version first."""
    for folder in map(Path, os.get_exec_path()):
        try:
            matches = filter(None, map(_ASSEMBLER.fullmatch, os.listdir(folder)))
            versions = {int(match[1]) for match in matches if match[1]}
        except OSError:
            continue
        for suffix in ("", *(f"-{version}" for version in sorted(versions, reverse=True))):
            yield _in_folder(folder, suffix)


def _in_folder(folder: Path, suffix: str = "") -> Installation:
    tools: dict[Tool, Command] = {}
    if path := shutil.which("llvm-mc" + suffix, path=folder):
        tools["assembler"] = (path,)
    elif path := shutil.which("clang" + suffix, path=folder):
        tools["assembler"] = (path, "-cc1as")
    else:
        return Installation(tools)
    # A link on PATH often leads to a folder that holds the rest of its release.
    home = Path(path).resolve().parent
    others: tuple[Tool, ...] = ("ld.lld", "llvm-objdump", "llvm-readelf")
    for tool in others:
        if found := shutil.which(tool, path=home) or shutil.which(tool + suffix, path=folder):
            tools[tool] = (found,)
    return Installation(tools)
