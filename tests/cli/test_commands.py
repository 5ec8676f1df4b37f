import json
import os
import re
import subprocess
import sys

import pytest

from asyncgen.cli.options import COST, SCHEDULER
from schedulers import SCHEDULERS
from schedulers.costs import COSTS
from tests.support import code

FAULTY = "ds_read_b32 v1, v0\nv_mov_b32 v2, v1\n"
ARCH = ("--arch", "gfx942")


@pytest.fixture
def run(tmp_path):
    for name, text in {
        "faulty.s": FAULTY,
        "clean.s": '.amdgcn_target "amdgcn-amd-amdhsa--gfx942"\ns_endpgm\n',
        "other.s": "".join(f"s_mov_b32 s0, {n}\n" for n in range(9)),
        "loop.s": "top: s_nop 3\ns_cbranch_scc1 top\n",
        "wrong.s": "s_nop 0\nv_mvo_b32 v0, v1\n",
    }.items():
        (tmp_path / name).write_text(text)

    def run(*arguments, stdin="", **environment):
        done = subprocess.run(
            [sys.executable, "-m", "asyncgen", *arguments],
            input=stdin,
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env=os.environ | environment,
        )
        assert "Traceback" not in done.stderr
        return done

    return run


def test_schedule_mends_one_file_from_standard_input(run):
    done = run("schedule", "-", *ARCH, stdin=FAULTY)
    assert (done.returncode, code(done.stdout)[1]) == (0, "s_waitcnt lgkmcnt(0)")


def test_the_seed_option_beats_the_variable(run):
    def order(*seed, variable):
        arguments = ["faulty.s", "other.s", *ARCH, "--scheduler", "Random", *seed]
        return run("schedule", *arguments, ASYNCGEN_SEED=variable).stdout

    assert order("--seed", "1", variable="2") == order(variable="1") != order(variable="2")
    assert order("--seed", "1", variable="malformed") == order(variable="1")


def test_a_failure_leaves_the_output_file_alone(run, tmp_path):
    assert run("schedule", "faulty.s", *ARCH, "-o", "out.s").returncode == 0
    before = (tmp_path / "out.s").read_text()
    assert "s_waitcnt" in before
    assert run("schedule", "wrong.s", *ARCH, "-o", "out.s").returncode == 2
    assert (tmp_path / "out.s").read_text() == before


@pytest.mark.llvm
def test_a_code_object_is_written_and_can_be_checked(run, tmp_path):
    assert run("schedule", "faulty.s", *ARCH, "-o", "k.hsaco").returncode == 0
    assert (tmp_path / "k.hsaco").read_bytes().startswith(b"\x7fELF")
    assert run("check", "k.hsaco").returncode == 0


@pytest.mark.llvm
@pytest.mark.parametrize(("name", "elf_type"), [("k.o", 1), ("K.HSACO", 3)])
def test_the_outputs_name_chooses_the_kind_of_object(run, tmp_path, name, elf_type):
    assert run("schedule", "faulty.s", *ARCH, "-o", name).returncode == 0
    data = (tmp_path / name).read_bytes()
    assert (data[:4], data[16]) == (b"\x7fELF", elf_type)


def test_optimize_writes_the_program_to_its_file_and_json_beside_it(run, tmp_path):
    printed = json.loads(run("optimize", "faulty.s", *ARCH, "--json", "-o", "fast.s").stdout)
    assert (tmp_path / "fast.s").read_text() == printed["assembly"]
    assert run("optimize", "faulty.s", *ARCH, "--json", "-o", "x.json").stdout == ""
    assert json.loads((tmp_path / "x.json").read_text()) == printed


def test_the_help_names_every_scheduler_and_cost():
    assert re.findall(r"[\w-]{3,}", SCHEDULER.help) == list(SCHEDULERS)
    assert re.findall(r"[\w-]{3,}", COST.help) == list(COSTS)


def test_check_exits_by_what_it_finds(run):
    clean, faulty = run("check", "clean.s"), run("check", "faulty.s", "clean.s", *ARCH)
    assert (clean.returncode, faulty.returncode) == (0, 1)
    assert "Races between waves were not checked" in clean.stdout
    assert faulty.stdout.startswith("faulty.s:2: error: ")
    (finding,) = json.loads(run("check", "faulty.s", *ARCH, "--json").stdout)["findings"]
    assert (finding["line"], finding["cause"]["line"], finding["severity"]) == (2, 1, "error")


def test_remarks(run):
    assert "1 s_nop, 4 wasted cycles" in run("remarks", "loop.s", *ARCH).stdout
    assert json.loads(run("remarks", "loop.s", *ARCH, "--json").stdout)["loops"][0]["name"] == "top"
    assert run("remarks", "clean.s").stdout == ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "wrong.s", *ARCH], "wrong.s:2: "),
        (["check", "absent.s", *ARCH], "absent.s"),
        (["check", "faulty.s"], "target"),
        (["schedule", "faulty.s", "--arch", "gfx1"], "gfx942"),
        (["schedule", "faulty.s", *ARCH, "--scheduler", "x"], "round-robin"),
        (["schedule", "faulty.s", "faulty.s", *ARCH], "race"),
        (["schedule", "faulty.s", "faulty.s", *ARCH], "--scheduler sequential"),
        (["report", "loop.s", "--arch", "gfx1201"], "loop.s: there is no cycle model"),
        (["tune", "--replay", "r.json", "--tile", "32x32x16"], "no option of a sweep"),
        (["schedule", "faulty.s", *ARCH, "-o", "no/folder.s"], "no/folder.s"),
        (["schedule", "faulty.s", *ARCH, "-o", "/dev/full"], "No space"),
    ],
)
def test_a_mistake_is_exit_2_with_its_cause(run, arguments, message):
    done = run(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
