"""Each example gives NumPy's answer, links, and satisfies LLVM."""

import re
import runpy
import sys

import anyio
import numpy as np
import pytest

from asyncgen import Context, generate
from asyncgen.emulator import EmulatorError, launch
from asyncgen.kernel import build
from examples import build_many
from examples.attention import attention
from examples.gemm import gemm
from examples.row_sums import row_sums
from examples.softmax import softmax
from examples.vector_add import vector_add
from schedulers import SCHEDULERS, Random
from tests.kernel.helpers import metadata
from tests.support import GFX9, code
from tools.llvm_oracle import additions


def integers(rng, shape, dtype):
    """Small enough that every order of adding gives the same sum."""
    return rng.integers(-8, 9, shape).astype(dtype)


def check_vector_add(assembly, rng, n=300):
    a, b = rng.standard_normal((2, n), np.float32)
    c = np.full(n, np.nan, np.float32)
    launch(assembly, n // 256 + 1, 256, [a.copy(), b.copy(), c, np.uint32(n)])
    np.testing.assert_array_equal(c, a + b)


def check_row_sums(assembly, rng, columns=600):
    matrix, sums = integers(rng, (2, columns), np.float32), np.full(2, np.nan, np.float32)
    launch(assembly, 2, 256, [matrix, sums, np.int32(columns)])
    np.testing.assert_array_equal(sums, matrix.sum(axis=1))


def check_gemm(assembly, rng, m=128, n=128, k=96):
    a, b = integers(rng, (m, k), np.float16), integers(rng, (n, k), np.float16)
    c = np.full((m, n), np.nan, np.float32)
    launch(assembly, (n // 128, m // 128), 256, [a, b, c, np.uint32(n), np.uint32(k)])
    np.testing.assert_array_equal(c, a.astype(np.float32) @ b.astype(np.float32).T)


def check_softmax(assembly, rng, columns=150):
    x, y = (
        30 * rng.standard_normal((2, columns), np.float32),
        np.full((2, columns), np.nan, np.float32),
    )
    launch(assembly, 2, 64, [x, y, np.int32(columns)])
    exact = np.exp(x.astype(float) - x.max(axis=1, keepdims=True))
    np.testing.assert_allclose(y, exact / exact.sum(axis=1, keepdims=True), rtol=1e-4, atol=1e-30)


def check_attention(assembly, rng, queries=32, blocks=3):
    # The spread makes the peak rise from block to block.
    q, k, v = (
        (spread * rng.standard_normal((rows, 64))).astype(np.float16)
        for spread, rows in ((3, queries), (1, 16 * blocks), (1, 16 * blocks))
    )
    out = np.full((queries, 64), np.nan, np.float32)
    launch(assembly, queries // 32, 64, [q, k, v, out, blocks])
    weights = np.exp(q.astype(float) @ k.astype(float).T / 8)
    np.testing.assert_allclose(out, weights @ v / weights.sum(axis=1, keepdims=True), atol=3e-3)


CHECKS = {
    attention: check_attention,
    softmax: check_softmax,
    vector_add: check_vector_add,
    row_sums: check_row_sums,
    gemm: check_gemm,
}
SCHEDULES = [*((kind, 0) for kind in SCHEDULERS.values()), (Random, 1), (Random, 2)]
each_example = pytest.mark.parametrize("example", CHECKS)


def text_of(example, target, *scheduler, seed=0):
    ctx = Context(target, seed)
    return generate(ctx, example(ctx, *scheduler))


@each_example
@pytest.mark.parametrize("target", GFX9)
@pytest.mark.parametrize(("scheduler", "seed"), SCHEDULES)
def test_every_schedule_gives_numpys_answer(example, target, scheduler, seed):
    CHECKS[example](text_of(example, target, scheduler, seed=seed), np.random.default_rng(seed))


@pytest.mark.parametrize(
    ("example", "sizes"),
    [
        (vector_add, (1,)),
        (vector_add, (512,)),
        (softmax, (1,)),
        (softmax, (64,)),
        (attention, (32, 1)),
        (attention, (96, 7)),
        (row_sums, (0,)),
        (row_sums, (3,)),
        (row_sums, (256,)),
        (gemm, (256, 384, 32)),
        (gemm, (128, 256, 128)),
    ],
)
def test_other_sizes(example, sizes):
    CHECKS[example](text_of(example, "gfx942"), np.random.default_rng(1), *sizes)


@pytest.mark.llvm
@each_example
@pytest.mark.parametrize("target", GFX9)
async def test_it_links_and_its_code_object_runs(example, target, tmp_path):
    ctx = Context(target)
    await ctx.schedule(example(ctx))
    code_object = await build(ctx)
    entry = metadata(code_object, tmp_path)
    block = "64" if example in (softmax, attention) else "256"
    assert (entry[".name"], entry[".max_flat_workgroup_size"]) == (example.__name__, block)
    assert [arg[".name"] for arg in entry[".args"]] == list(sys.modules[example.__module__].ARGS)
    CHECKS[example](code_object, np.random.default_rng(2))


@pytest.mark.llvm
@each_example
@pytest.mark.parametrize("target", GFX9)
def test_llvm_would_add_nothing(example, target):
    for scheduler, seed in SCHEDULES:
        assert additions(text_of(example, target, scheduler, seed=seed), target) == []


@each_example
def test_removing_a_needed_wait_fails_in_the_emulator(example):
    lines = text_of(example, "gfx942").splitlines(keepends=True)
    waits = [number for number, line in enumerate(lines) if line.startswith("s_waitcnt")]
    assert waits
    if example is row_sums:  # In later folds, only the first wave's writes are read, by itself.
        barriers = [number for number, line in enumerate(lines) if line.startswith("s_barrier")]
        waits = [number for number in waits if number < barriers[3]]
    for number in waits:
        with pytest.raises(EmulatorError, match="wait"):
            CHECKS[example]("".join(lines[:number] + lines[number + 1 :]), np.random.default_rng(3))


def test_the_gemm_keeps_its_loads_in_flight_round_the_loop():
    loop = re.search(r"^\.Lloop_0:(.*)\.Lloop_0$", text_of(gemm, "gfx942"), re.M | re.S)[1]
    before, _, after = "\n".join(code(loop)).partition("global_load")
    assert "vmcnt" not in after
    assert before.index("v_mfma") < before.index("vmcnt")


@each_example
def test_as_a_script(example, monkeypatch, capsys):
    path = sys.modules[example.__module__].__file__
    monkeypatch.setattr(sys, "argv", [path, "gfx90a"])
    runpy.run_path(path, run_name="__main__")
    assert code(capsys.readouterr().out) == code(text_of(example, "gfx90a"))


@pytest.mark.llvm
@pytest.mark.parametrize("backend", ["trio", "asyncio"])
def test_building_many(backend):
    jobs = [build_many.Job(target, exponent) for exponent, target in enumerate(GFX9)]
    built = anyio.run(build_many.build_all, jobs, backend=backend)
    for job in jobs:
        x = np.arange(128, dtype=np.float32)
        launch(built[job], 2, 64, [x])
        np.testing.assert_array_equal(x, np.arange(128) ** job.exponent)
    assert anyio.run(build_many.build_all, jobs, 2, 0, backend=backend) == {}


async def test_building_many_keeps_to_its_limits(monkeypatch, autojump_clock):
    async def slow_build(ctx):
        await anyio.sleep(100 if ctx.target.name == "gfx908" else 10)
        return b"built"

    monkeypatch.setattr(build_many, "build", slow_build)
    jobs = [build_many.Job(target, 2) for target in GFX9]
    assert set(await build_many.build_all(jobs, at_once=1, seconds=15)) == set(jobs[1:])
    assert anyio.current_time() == 45
