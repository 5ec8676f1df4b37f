"""GEMMs, from the configuration to the emulator's result."""

import dataclasses
import re

import ml_dtypes
import numpy as np
import pytest
import trio

from asyncgen.emulator import EmulatorError, launch
from asyncgen.graph import ConfigurationError
from asyncgen.graph.gemm import Gemm, build_graph, check_limits, generate_gemm, lower_gemm, pipeline
from asyncgen.graph.gemm.verification import verify
from asyncgen.graph.operations import Barrier
from asyncgen.toolchain import build
from benchmarks.gemm import instructions
from schedulers import SCHEDULERS
from tests.graph.sampling import REFERENCES, TYPES, errors, oracle_additions, sample
from tools import mca

SMALL = Gemm("gfx942", "f16", tile=(64, 32, 32))


def main_loop(assembly):
    """The instructions of a GEMM's loop over whole tiles."""
    match = re.search(r"^(\.Ltrip_0):.*?\1$", assembly, re.MULTILINE | re.DOTALL)
    assert match is not None
    return instructions(match[0])


@pytest.mark.llvm
@pytest.mark.parametrize("gemm", REFERENCES.values(), ids=REFERENCES)
def test_the_reference_configurations(gemm):
    kernel = generate_gemm(gemm)
    assert trio.run(build, kernel.assembly, gemm.arch).startswith(b"\x7fELF")
    assert errors(kernel) == []
    assert oracle_additions(kernel) == []
    assert verify(kernel, (100, 131, 3 * gemm.tile[2] + 32), padding=1).passed


@pytest.mark.parametrize("seed", range(15, 15 + len(TYPES)))
def test_a_sample_of_configurations_matches_numpy(seed):
    gemm, schedule, size, problem = sample(seed)
    kernel = generate_gemm(gemm, *schedule)
    assert errors(kernel) == []
    assert verify(kernel, size, **problem).passed


@pytest.mark.llvm
@pytest.mark.parametrize("seed", [0, 4, 9, 12])
def test_a_sample_of_configurations_satisfies_llvm(seed):
    gemm, schedule, _, _ = sample(seed)
    kernel = generate_gemm(gemm, *schedule)
    assert trio.run(build, kernel.assembly, gemm.arch).startswith(b"\x7fELF")
    assert oracle_additions(kernel) == []


@pytest.mark.parametrize(("arch", "kind"), TYPES)
def test_every_default_keeps_the_limits_and_can_read_fragments_ahead(arch, kind):
    assert check_limits(Gemm(arch, kind)).steps >= 2


@pytest.mark.llvm
@pytest.mark.parametrize("arch", ["gfx90a", "gfx942"])
def test_the_default_f16_loop_keeps_the_matrix_unit_busy(arch):
    kernel = generate_gemm(Gemm(arch, "f16"))
    assert mca.matrix_busy(kernel.assembly) >= 0.98
    loop = main_loop(kernel.assembly)
    assert not [line for line in loop if re.match(r"v_(?!mfma)|s_nop|.*vmcnt\(0\)", line)]


def test_a_barrier_leaves_later_loads_to_lds_in_flight():
    kernel = generate_gemm(dataclasses.replace(SMALL, load_a="direct", load_b="direct", prefetch=3))
    counts = re.findall(r"vmcnt\((\d+)\)", "\n".join(main_loop(kernel.assembly)))
    assert counts and "0" not in counts


@pytest.fixture(scope="module")
def small():
    return generate_gemm(SMALL)


@pytest.mark.parametrize("k", [0, 1, 31, 32, 33, 64, 96, 135])
def test_any_depth(small, k):
    assert verify(small, (65, 37, k), padding=k % 4).passed


@pytest.mark.parametrize("beta", [0.0, -0.0])
def test_c_is_not_read_if_beta_is_zero(small, beta):
    assert verify(small, (10, 40, 32), beta=beta).passed


def test_transposed_factors_stay_within_their_edges():
    kernel = generate_gemm(dataclasses.replace(SMALL, transpose_a=True, transpose_b=True))
    for m in (3, 64, 72, 77):
        assert verify(kernel, (m, 40, 70), padding=1).passed


@pytest.mark.parametrize(
    ("arch", "kind", "tile", "opcode"),
    [
        ("gfx90a", "bf16", (64, 32, 32), "v_perm_b32"),
        ("gfx942", "fp8", (64, 64, 64), "v_perm_b32"),
        ("gfx950", "f16", (128, 32, 32), "ds_read_b64_tr_b16"),
        ("gfx950", "fp8", (64, 32, 128), "ds_read_b64_tr_b8"),
        ("gfx950", "mxfp4", (64, 32, 128), "ds_read_b64_tr_b4"),
    ],
)
def test_transposed_factors_are_not_gathered_element_by_element(arch, kind, tile, opcode):
    kernel = generate_gemm(Gemm(arch, kind, tile=tile, transpose_a=True, transpose_b=True))
    used = {line.split()[0] for line in main_loop(kernel.assembly)}
    assert opcode in used
    assert kind == "mxfp4" or used.isdisjoint({"ds_read_u16", "ds_read_u8"})  # Scales are bytes.
    assert verify(kernel, (96, 32, 2 * tile[2]), padding=2).passed


def test_accumulators_stay_in_place_if_the_kernel_goes_on_after_its_epilogue():
    gemm = Gemm("gfx942", tile=(32, 16, 16), waves=(1, 1))
    graph = build_graph(gemm)
    graph.add(Barrier(), graph.parent(last := graph.nodes()[-1]), [last])
    for transform in pipeline(gemm):
        graph = transform.apply(graph)
    kernel = generate_gemm(gemm, graph=graph)
    assert "v_accvgpr_mov" not in kernel.assembly
    assert verify(kernel, (31, 15, 16)).passed


@pytest.mark.llvm
def test_the_code_object_gives_the_same_result(small):
    built = small._replace(assembly=trio.run(build, small.assembly, SMALL.arch))
    assert verify(built, (70, 40, 40)) == verify(small, (70, 40, 40))


def test_the_arguments_and_layouts_with_d_in_place_of_c(small):
    draw = np.random.default_rng(0)
    a, b, c = (draw.integers(-3, 4, s).astype(np.float16) for s in ((70, 41), (35, 41), (70, 35)))
    expected = 2 * a @ b.T - c
    sizes = map(np.int32, (70, 35, 41, 41, 41, 35, 35))
    assert small.grid(70, 35) == (2, 2, 1)
    launch(small.assembly, (2, 2, 1), small.block, [a, b, c, c, *sizes, *np.float32([2, -1])])
    assert (c == expected).all()


@pytest.mark.parametrize("transposed", [False, True])
def test_matrices_beyond_4_gib(transposed, tmp_path):
    gemm = Gemm("gfx942", tile=(16, 16, 16), transpose_a=transposed, transpose_b=transposed)
    kernel, size = generate_gemm(gemm), 37
    assert kernel.largest_leading_dimensions() == dict.fromkeys(("lda", "ldb", "ldc", "ldd"), 2**26)
    # The file is sparse. Its rows are as far apart as they may be, and the last start past 4 GiB.
    rows = np.memmap(tmp_path / "rows", np.float16, "w+", shape=(size, 2**26))
    a, b, c, d = (rows[:, at : at + size] for at in range(0, 256, 64))
    a[:], b[:], c[:] = np.random.default_rng(0).integers(-3, 4, (3, size, size))
    arguments = [a, b, c, d, size, size, size, *[2**26] * 4, 2, -1]
    launch(kernel.assembly, kernel.grid(size, size), kernel.block, arguments)
    np.testing.assert_array_equal(d, 2 * (a.T @ b if transposed else a @ b.T) - c)
    (tmp_path / "rows").unlink()


def test_verification_refuses_rows_that_lie_too_far_apart(small):
    with pytest.raises(ConfigurationError, match=r"lda is 16777217, .* at most 16777216"):
        verify(small, (1, 1, 1), padding=2**24)


@pytest.mark.parametrize("arch", ["gfx908", "gfx950"])
def test_the_epilogue_at_the_edge_is_one_loop_over_the_rows_of_blocks(arch):
    gemm = Gemm(arch, tile=(48, 32, 16), mfma=(16, 16, 16), waves=(1, 1), load_a="global")
    kernel = generate_gemm(gemm, "random")
    assert kernel.assembly.count("buffer_store_short") == 2 * 4
    assert verify(kernel, (90, 61, 20), padding=1).passed


@pytest.mark.parametrize(
    ("tile", "waves", "reason"),
    [
        ((16, 16, 1024), (1, 1), "out of VGPRs"),
        ((64, 64, 480), (4, 4), r"a block of 1024 lanes .* AGPRs take \d+"),
    ],
)
def test_registers_can_run_out_although_the_limits_are_kept(tile, waves, reason):
    gemm = Gemm("gfx942", tile=tile, waves=waves, load_a="global", load_b="global", prefetch=1)
    check_limits(gemm)
    message = f"^the tile .* does not fit in registers: {reason}; use a smaller tile, less prefetch"
    with pytest.raises(ConfigurationError, match=message):
        generate_gemm(gemm)


def test_mxfp4_has_even_elements_low_and_dense_scales():
    kernel = generate_gemm(Gemm("gfx950", "mxfp4", tile=(16, 16, 128), transpose_b=True))
    a = np.full((1, 80), 0x42, np.uint8)  # 1, 2, 1, 2, ...
    b = np.tile(np.uint8([[0x52], [0x00]]), (80, 1))  # Even rows are 1, 3.
    scales = np.uint8([[127, 128, 129, 130, 131]]), np.uint8([[127] * 5, [126] * 5])
    d = np.zeros((1, 2), np.float16)
    sizes = map(np.int32, (1, 2, 160, 160, 2, 2, 2))
    launch(kernel.assembly, 1, kernel.block, [a, b, d, d, *sizes, *np.float32([1, 0]), *scales])
    assert d.tolist() == [[16 * 31, 16 * 31 * 3 / 2]]


def test_bf16_rounds_to_even_and_keeps_nans():
    kernel = generate_gemm(Gemm("gfx90a", "f32", output_type="bf16", tile=(16, 16, 4)))
    bits = [0x3F808000, 0x3F818000, 0x3F808001, 0x7F7FFFFF, 0x7FFFFFFF, 0xFF800000]
    a, b = np.uint32(bits).view(np.float32)[:, None], np.ones((17, 1), np.float32)
    d = np.zeros((6, 17), ml_dtypes.bfloat16)
    sizes = map(np.int32, (6, 17, 1, 1, 1, 17, 17))
    launch(kernel.assembly, (2, 1), kernel.block, [a, b, d, d, *sizes, *np.float32([1, 0])])
    expected = [1, 1 + 2**-6, 1 + 2**-7, np.inf, np.nan, -np.inf]
    np.testing.assert_array_equal(d.astype(np.float32).T, [expected] * 17)


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_every_scheduler_gives_a_correct_kernel(scheduler):
    kernel = generate_gemm(dataclasses.replace(SMALL, load_b="direct"), scheduler, seed=5)
    assert verify(kernel, (70, 33, 107)).passed


def test_the_seed_decides_the_bytes():
    graph = lower_gemm(SMALL)
    first, other = (generate_gemm(SMALL, "random", seed=s, graph=graph).assembly for s in (1, 2))
    assert generate_gemm(SMALL, "random", seed=1).assembly == first != other


def test_verification_notices_a_wrong_kernel(small):
    unscaled = re.sub(r"(v_fma_mix.._f16 v\d+), s\d+", r"\1, 1.0", small.assembly)
    result = verify(small._replace(assembly=unscaled), (20, 20, 40))
    assert not result.passed and result.wrong > 390
    with pytest.raises(EmulatorError, match="barrier"):
        verify(small._replace(assembly=small.assembly.replace("s_barrier", "s_nop 0")), (9, 9, 64))


@pytest.mark.parametrize(
    ("settings", "limit"),
    [
        ({"type": "f32", "tile": (64, 64, 8), "mfma": (16, 16, 1)}, "it has 32x32x2, 16x16x4"),
        ({"tile": (100, 64, 32)}, "must be a multiple of 16x16x16"),
        ({"tile": (64, 64, 32), "mfma": (32, 32, 8), "waves": (4, 1)}, "multiple of 128x32x8"),
        ({"tile": (256, 256, 64)}, "131072 bytes of LDS, and gfx942 has 65536"),
        ({"tile": (512, 256, 16)}, "512 AGPRs for accumulators, and a wave has 256"),
        ({"tile": (256, 256, 128), "load_a": "global", "load_b": "global"}, "VGPRs"),
        ({"tile": (512, 256, 16), "waves": (4, 2)}, "2 waves on a SIMD"),
        ({"waves": (8, 4)}, "at most 16 waves"),
        ({"prefetch": 5}, "at most 4"),
        ({"load_scales": "lds"}, "f16 has no scales"),
        ({"arch": "gfx950", "type": "mxfp4", "tile": (64, 64, 64)}, "scale_A is 2 bytes"),
    ],
)
def test_a_broken_limit_is_named_and_the_graph_can_still_be_built(settings, limit):
    gemm = Gemm(**{"arch": "gfx942", **settings})
    assert len(build_graph(gemm)) > 1
    with pytest.raises(ConfigurationError, match=limit):
        generate_gemm(gemm)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"type": "fp16"}, "did you mean f16"),
        ({"type": "fp8"}, "gfx90a has no MFMA for fp8; it has f32, f16, bf16"),
        ({"arch": "gfx1200"}, "it has none"),
        ({"tile": (64, 64)}, "3 positive integers"),
        ({"waves": (0, 1)}, "2 positive integers"),
        ({"load_a": True}, "one of global, lds, direct"),
        ({"prefetch": -1}, "from 0 up"),
    ],
)
def test_a_wrong_setting_is_refused(settings, complaint):
    with pytest.raises(ConfigurationError, match=complaint):
        generate_gemm(Gemm(**{"arch": "gfx90a", **settings}))
