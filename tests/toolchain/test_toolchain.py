import os
import shutil
import struct
import sys
import tempfile

import anyio
import pytest

from asyncgen.errors import ToolchainError
from asyncgen.ir.source import Source
from asyncgen.isa.targets import find_target
from asyncgen.toolchain import assemble, build
from asyncgen.toolchain.finding import find

GFX950 = find_target("gfx950")
RELOCATABLE, SHARED = 1, 3


@pytest.fixture(params=["trio", "asyncio"])
def run(request):
    return lambda function, *arguments: anyio.run(function, *arguments, backend=request.param)


def type_and_flags(data):
    assert data.startswith(b"\x7fELF")
    return struct.unpack_from("<H", data, 16)[0], struct.unpack_from("<I", data, 48)[0]


def test_assemble_and_build(each_llvm, run):
    # The flags hold the processor, then two bits each for xnack and sramecc: any, off or on.
    assert type_and_flags(run(assemble, "s_endpgm", "gfx942")) == (RELOCATABLE, 0x54C)
    data = run(build, "s_endpgm", "gfx90a:sramecc+:xnack-")
    assert type_and_flags(data) == (SHARED, 0xE3F)
    assert struct.pack("<I", 0xBF810000) in data


async def test_the_same_text_gives_the_same_bytes(each_llvm):
    assert await build("k: s_endpgm", "gfx942") == await build("k: s_endpgm", "gfx942")


async def test_a_byte_order_mark_changes_nothing(each_llvm):
    assert await assemble("\ufeffs_endpgm", "gfx942") == await assemble("s_endpgm", "gfx942")


async def test_an_error_points_at_the_line_and_its_producer(each_llvm):
    text = "s_nop 0\n  v_frob v0\ns_endpgm"
    with pytest.raises(ToolchainError, match=r"^line 2 of the assembly: .*`v_frob v0`: invalid"):
        await assemble(text, "gfx942")
    with pytest.raises(ToolchainError, match=r"^kernel\.py:20: .*`v_frob v0`"):
        await build(text, "gfx942", sources=lambda line: Source("kernel.py", 10 * line))


async def test_a_branch_to_nowhere_does_not_link(each_llvm):
    with pytest.raises(ToolchainError, match="nowhere"):
        await build("s_branch nowhere", "gfx942")


def program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    """No LLVM but what a test puts in tmp_path."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("ROCM_PATH", str(tmp_path / "rocm"))
    monkeypatch.delenv("ASYNCGEN_LLVM", raising=False)
    monkeypatch.setitem(sys.modules, "ziglang", None)


def test_without_llvm_the_error_says_what_to_install(bare_machine, run):
    with pytest.raises(ToolchainError, match=r"pip install 'asyncgen\[llvm\]'.*LLVM 22"):
        run(build, "s_endpgm", "gfx950")


def test_the_newest_llvm_that_knows_the_target_is_chosen(bare_machine, tmp_path):
    unaware = "echo \"'gfx950' is not a recognized processor\" >&2"
    rocm = program(tmp_path / "rocm/llvm/bin/clang", "")
    program(tmp_path / "llvm-mc", unaware)
    program(tmp_path / "clang-23", "exit 1")
    assert find("assembler", GFX950).tools["assembler"][0] == rocm
    program(tmp_path / "clang-9", "")
    newer = program(tmp_path / "llvm-mc-21", "")
    assert find("assembler", GFX950).tools["assembler"][0] == newer


def test_the_override_is_never_passed_over(monkeypatch, tmp_path):
    monkeypatch.setenv("ASYNCGEN_LLVM", str(tmp_path))
    with pytest.raises(ToolchainError, match=r"ASYNCGEN_LLVM is .* no llvm-mc or clang"):
        find("assembler", GFX950)
    chosen = program(tmp_path / "bin/clang", "")
    assert find("assembler", GFX950).tools["assembler"][0] == chosen


def test_cancellation_ends_the_assembler_and_leaves_no_files(run, tmp_path, monkeypatch):
    started, scratch = tmp_path / "pid", tmp_path / "scratch"
    hang = f"echo $$ > {started}.new; mv {started}.new {started}; exec {shutil.which('sleep')} 60"
    program(tmp_path / "llvm-mc", f'case "$*" in *"-filetype obj"*) {hang};; esac')
    scratch.mkdir()
    monkeypatch.setenv("ASYNCGEN_LLVM", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))

    async def cancel_once_started():
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(assemble, "s_endpgm", "gfx942")
            while not started.exists():
                await anyio.sleep(0.005)
            assert list(scratch.iterdir())
            tasks.cancel_scope.cancel()

    run(cancel_once_started)
    with pytest.raises(ProcessLookupError):
        os.kill(int(started.read_text()), 0)
    assert not list(scratch.iterdir())
