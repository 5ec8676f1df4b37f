"""Searches, their recipes, and sweeps on each kind of executor."""

import json
import multiprocessing
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from asyncgen import AsyncgenError, op, reg
from asyncgen.graph.gemm import Gemm
from asyncgen.search import RecipeError, from_streams, read_recipe, replay, search
from asyncgen.search.executors import LocalProcesses, dask_cluster
from asyncgen.search.recipes import parse_recipe
from asyncgen.search.tuning import replay_gemm, tune
from schedulers import Priority

GEMMS = [Gemm("gfx942", tile=tile) for tile in ((32, 32, 16), (33, 32, 16), (64, 64, 16))]
STEPS = 2


def chains(length=4):
    async def chain(ctx, offset):
        for _ in range(length):
            x = ctx.vgpr()
            yield op.ds_read_b32(x, reg("v0"), offset=offset)
            yield op.v_exp_f32(x, x)

    def streams(ctx, scheduler):
        ctx.reserve(reg("v0"))
        return scheduler(ctx, *(chain(ctx, 4 * n) for n in range(3)))

    return from_streams("gfx942", streams)


@pytest.fixture(scope="module")
def found():
    return search(chains(), steps=12, seed=5)


@pytest.fixture(scope="module")
def sweep():
    with ThreadPoolExecutor(1) as executor:
        return tune(GEMMS, executor, steps=STEPS)


def test_a_search_repeats_and_its_recipe_replays(found, tmp_path, monkeypatch):
    monkeypatch.setenv("ASYNCGEN_SEED", "77")
    assert search(chains(), steps=12, seed=5).recipe == found.recipe
    assert found.main.cycles < search(chains(), steps=1).main.cycles
    assert found.recipe.choice.order_seed is not None
    found.recipe.save(tmp_path / "r.json")
    assert replay(chains(), read_recipe(tmp_path / "r.json")) == found.assembly


def test_a_search_starts_from_the_default_schedule():
    assert search(chains(), steps=1).assembly == chains().assembly(Priority, 0)


def test_replay_says_what_has_changed(found):
    with pytest.raises(RecipeError, match="the streams have changed"):
        replay(chains(5), found.recipe)
    with pytest.raises(RecipeError, match="reordering has changed"):
        replay(chains(), found.recipe._replace(output="0" * 64))


def test_a_search_in_which_all_fail_gives_the_first_error():
    with pytest.raises(AsyncgenError, match="v_mov_b32"):
        search(from_streams("gfx942", lambda ctx, scheduler: op.v_mov_b32()), 3)


@pytest.mark.parametrize(
    "change",
    [
        {"format": 2},
        {"format": True},
        {"scheduler": ["priority"]},
        {"weights": {"nops": 1}},
        {"seed": 1.5},
        {"streams": "abc"},
        {"surplus": 1},
    ],
)
def test_a_bad_field_is_named_with_its_line(found, change):
    [key] = change
    text = json.dumps(found.recipe.as_json() | change, indent=2)
    line = 1 + next(n for n, line in enumerate(text.splitlines()) if f'"{key}"' in line)
    with pytest.raises(RecipeError, match=f"r.json:{line}: '{key}'"):
        parse_recipe(text.encode(), "r.json")


def test_damaged_recipes_give_a_recipe_or_our_own_error(found):
    good, draw = json.dumps(found.recipe.as_json()).encode(), random.Random(0)
    for data in (b"", b"[" * 60_000, b"9" * 60_000, b" " * 70_000, b"\xff\xfe", b"[]"):
        with pytest.raises(RecipeError, match=r"<recipe>:\d"):
            parse_recipe(data)
    pieces = [b"NaN", b"-", b"1e999", b"null", b"[", b"{}", b'"', b"\xff", b"true", b""]
    for _ in range(3000):
        at = draw.randrange(len(good))
        try:
            recipe = parse_recipe(good[:at] + draw.choice(pieces) + good[at + draw.randrange(3) :])
        except RecipeError:
            continue
        assert all(0 <= weight <= 1e6 for weight in recipe.choice.weights.values())


def test_a_sweep_ranks_and_goes_on_after_a_failure(sweep):
    assert [outcome.gemm for outcome in sweep] == [GEMMS[2], GEMMS[0], GEMMS[1]]
    assert "33" in sweep[2].error
    assert "v_mfma" in replay_gemm(sweep[0].recipe)


@pytest.mark.parametrize("value", [None, 7, "x", [], [[1]], {"a": 1}, 1.5])
def test_a_recipe_with_a_wrong_gemm_is_refused(sweep, value):
    recipe = sweep[1].recipe
    fields = recipe.notes["gemm"]
    for name in [name for name in fields if value is not None or name in ("arch", "prefetch")]:
        with pytest.raises(AsyncgenError):
            replay_gemm(recipe._replace(notes={"gemm": fields | {name: value}}))


def test_an_interrupted_sweep_resumes(sweep, tmp_path):
    class Counting(ThreadPoolExecutor):
        def submit(self, function, gemm, *rest):
            searched.append(gemm)
            return super().submit(function, gemm, *rest)

    def interrupt(outcome):
        if outcome.recipe:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), ThreadPoolExecutor(1) as executor:
        tune(GEMMS, executor, steps=STEPS, folder=tmp_path, report=interrupt)
    searched = []
    with Counting(1) as executor:
        resumed = tune(GEMMS, executor, steps=STEPS, folder=tmp_path)
    assert searched == GEMMS[1:]
    assert [outcome._replace(path=None) for outcome in resumed] == sweep


def test_a_worker_that_dies_fails_alone_and_none_is_left():
    with LocalProcesses(2) as executor:
        dying, living = executor.submit(os._exit, 9), executor.submit(pow, 2, 5)
        with pytest.raises(AsyncgenError, match="status 9"):
            dying.result()
        assert living.result() == 32
        executor.submit(time.sleep, 600)
        with pytest.raises(ZeroDivisionError):
            executor.submit(divmod, 1, 0).result()
    assert multiprocessing.active_children() == []


def test_a_dask_cluster_gives_the_same_results(sweep):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        dask_cluster(cluster.scheduler_address) as executor,
    ):
        assert tune(GEMMS, executor, steps=STEPS) == sweep


def test_the_command_sweeps_in_processes_and_replays(sweep, tmp_path):
    def run(*options):
        command = [sys.executable, "-m", "asyncgen", "tune", *options]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)

    tiles = ["--tile", "32x32x16, 33x32x16,", "--tile", "64x64x16"]
    result = run("--arch", "gfx942", *tiles, "--steps", str(STEPS))
    _, best, *_, failure = result.stdout.splitlines()
    assert result.returncode == 0 and "[3/3]" in result.stderr
    assert best.split()[:2] == ["1", "64x64x16"] and failure.startswith("failed: tile 33x32x16")
    assert run("--replay", best.split()[-1]).stdout == replay_gemm(sweep[0].recipe)
    assert "is for gfx942" in run("--replay", best.split()[-1], "--arch", "gfx950").stderr
    missing = run("--replay", "none.json")
    assert missing.returncode == 2 and missing.stderr.startswith("asyncgen: none.json: ")
