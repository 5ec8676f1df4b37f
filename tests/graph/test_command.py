"""`asyncgen gemm`."""

import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from asyncgen.cli.main import app
from asyncgen.errors import AsyncgenError
from asyncgen.graph import gemm as gemms

SMALL = ("gemm", "--arch", "gfx942", "--type", "f16", "--tile", "32x32x32")


def invoke(*arguments):
    return CliRunner().invoke(app, [*SMALL, *arguments], catch_exceptions=False)


def process(*arguments, **environment):
    command = [sys.executable, "-m", "asyncgen", *SMALL, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def test_another_process_prints_the_same_kernel():
    options = ("--scheduler", "Random", "--seed", "3", "--transpose-b", "--load-a", "direct")
    gemm = gemms.Gemm("gfx942", "f16", tile=(32, 32, 32), transpose_b=True, load_a="direct")
    printed = process(*options, PYTHONHASHSEED="1", ASYNCGEN_SEED="9")
    assert printed.returncode == 0
    assert printed.stdout == gemms.generate_gemm(gemm, "random", seed=3).assembly


def test_verify_reports_and_writes_the_kernel(tmp_path):
    result = invoke("--verify", "33x20x45", "-o", str(tmp_path / "k.s"))
    assert result.exit_code == 0
    assert result.stdout.startswith("33x20x45 matches NumPy")
    assert "v_mfma" in (tmp_path / "k.s").read_text()


def test_json():
    report = json.loads(invoke("--verify", "5x5x5", "--json").stdout)
    assert (report["mfma"], report["waves"], report["block"]) == ([16, 16, 16], [2, 2], 256)
    assert report["usage"]["agprs"] == 4
    assert report["verification"]["passed"]


@pytest.mark.parametrize(
    ("old", "new"), [("s_barrier", "s_nop 0"), ("v_fma_mixlo_f16", "v_fma_mixhi_f16")]
)
def test_a_failed_verification_exits_with_1_and_writes_nothing(old, new, monkeypatch, tmp_path):
    generate = gemms.generate_gemm

    def broken(*arguments):
        kernel = generate(*arguments)
        return kernel._replace(assembly=kernel.assembly.replace(old, new))

    monkeypatch.setattr(gemms, "generate_gemm", broken)
    assert invoke("--verify", "32x32x64", "-o", str(tmp_path / "k.s")).exit_code == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.llvm
def test_a_code_object(tmp_path):
    assert invoke("-o", str(tmp_path / "k.hsaco")).exit_code == 0
    assert (tmp_path / "k.hsaco").read_bytes().startswith(b"\x7fELF")


def test_dot():
    assert invoke("--dot").stdout.startswith("digraph control {")


def test_a_broken_limit_exits_with_2():
    result = process("--mfma", "16x16x1")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("asyncgen: gfx942 has no 16x16x1 MFMA")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("--tile", "32x32"), "--tile takes whole numbers as MxNxK"),
        (("--verify", "0x4x4"), "M and N are positive"),
        (("--verify", "99999x99999x4"), "too large to emulate"),
        (
            ("--arch", "gfx950", "--type", "mxfp4", "--tile", "16x16x128", "--verify", "4x4x40"),
            "32",
        ),
        (("--scheduler", "fastest"), "fastest"),
        (("--name", "a b"), "cannot name a kernel"),
    ],
)
def test_mistakes(arguments, complaint):
    with pytest.raises(AsyncgenError, match=complaint):
        invoke(*arguments)
