"""Finding and running LLVM 22's programs, and our own that prints its opcode descriptions."""

import functools
import hashlib
import itertools
import json
import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

LLVM_CONFIG = os.environ.get("LLVM_CONFIG", "llvm-config-22")
TRIPLE = "amdgcn-amd-amdhsa"

Opcode = dict[str, Any]  # one line of llvm_opcodes.cpp's output


class OracleError(Exception):
    """LLVM could not be run, or could not judge the text."""


def run(command: Sequence[str | Path], stdin: str = "") -> str:
    """Return a program's output. Raises OracleError if it fails."""
    try:
        done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    except OSError as error:
        raise OracleError(f"cannot run {command[0]}: {error}") from error
    if done.returncode:
        complaints = re.findall(r"^\*\*\* Bad machine code.*(?:\n- .*)*", done.stderr, re.M)
        detail = "\n".join(complaints) or done.stderr
        raise OracleError(f"{Path(command[0]).name} failed:\n{detail[:2000]}")
    return done.stdout


@functools.cache
def _llvm_config(*options: str) -> str:
    return run([LLVM_CONFIG, *options]).strip()


def llvm_tool(name: str) -> str:
    """Return the path of an LLVM program such as llc."""
    return os.path.join(_llvm_config("--bindir"), name)


@functools.cache
def _opcode_printer() -> Path:
    """Build llvm_opcodes.cpp unless a build of this source and LLVM is cached."""
    source, version = Path(__file__).with_name("llvm_opcodes.cpp"), _llvm_config("--version")
    if not version.startswith("22."):
        raise OracleError(f"LLVM 22 is required, but {LLVM_CONFIG} reports {version}")
    key = hashlib.sha256(source.read_bytes() + version.encode()).hexdigest()[:16]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    program = cache / "llvm_oracle" / f"llvm_opcodes-{key}"
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        partial = program.with_suffix(f".{os.getpid()}")
        flags = _llvm_config("--cxxflags", "--ldflags", "--link-static", "--libs", "amdgpudesc")
        compiler = os.environ.get("CXX", "c++")
        run([compiler, source, "-O1", "-o", partial, "-Wl,--gc-sections", *flags.split()])
        partial.replace(program)
    return program


def opcodes(cpu: str, names: Iterable[str] = ()) -> dict[str, Opcode]:
    """Describe the named encoded opcodes, or all of them if none is named."""
    rows = map(json.loads, run([_opcode_printer(), cpu, *names]).splitlines())
    return {row["name"]: row for row in rows}


def opcode_examples(cpu: str) -> list[Opcode]:
    """The name, pseudo names and a line of assembly of each opcode of every GPU generation."""
    return list(map(json.loads, run([_opcode_printer(), cpu, "--examples"]).splitlines()))


def pseudos_by_closeness(encoded: Opcode) -> list[Opcode]:
    """The opcodes that LLVM's passes may use for an encoded one, the likeliest first."""

    def closeness(pseudo: Opcode) -> tuple[int, int]:
        pairs = zip(pseudo["name"] + "_", encoded["name"], strict=False)
        shared = itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)
        return -len(list(shared)), len(pseudo["name"])

    # Dual-issue opcodes have no pseudo: LLVM's passes use the encoded form.
    dual = encoded["name"].startswith("V_DUAL_")
    return [encoded] if dual else sorted(encoded["pseudos"], key=closeness)


def target_options(arch: str) -> list[str]:
    """Turn a target ID such as gfx942 or gfx90a:xnack- into LLVM's options."""
    if not re.fullmatch(r"gfx(908|90a|942|950|120[01]|1250)(:(xnack|sramecc)[+-])*", arch):
        raise OracleError(f"unsupported architecture {arch!r}")
    cpu, *features = arch.split(":")
    return [f"-mcpu={cpu}", *(f"-mattr={f[-1]}{f[:-1]}" for f in features)]
