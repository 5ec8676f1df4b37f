"""Where llvm-mca can tell, the model agrees with it; where it is blind, the model is not."""

import itertools
import random
import re

import pytest

from asyncgen.asm.estimating import estimate, main_loop
from asyncgen.errors import InstructionError
from asyncgen.ir.binding import Binder
from asyncgen.isa.opcodes import table
from observers.cycles import CYCLES_PER_STATE, CycleModel
from tests.cycles.helpers import ADD, READ, loop, mfma, trip
from tests.kernels import compile_kernel
from tests.support import GFX9
from tools import mca
from tools.compare_binding import plausible
from tools.llvm_tools import TRIPLE, llvm_tool, run

pytestmark = pytest.mark.llvm


def multiplies(arch):
    return [mfma(n % 4, arch) for n in range(8)]


@pytest.mark.parametrize("arch", GFX9)
def test_orders_of_one_loop_are_ranked_alike(arch):
    fillers = [f"v_add_u32 v{20 + n}, v10, v11" for n in range(24)]
    fillers += [f"s_mov_b32 s{4 + n}, 0" for n in range(12)] + ["s_nop 3"] * 3
    random.Random(0).shuffle(fillers)

    def spread(gaps):
        shares = [fillers[n::gaps] if n < gaps else [] for n in range(8)]
        return [x for m, share in zip(multiplies(arch), shares, strict=True) for x in (m, *share)]

    orders = [spread(gaps) for gaps in (1, 2, 3, 5, 7)]
    for seed in range(3):
        orders.append(random.Random(seed).sample(orders[0], len(orders[0])))
    shares = [
        (mca.matrix_busy(loop(*o), arch, 100), trip(*o, arch=arch).matrix_busy) for o in orders
    ]
    told_apart = [
        (a, b) for a, b in itertools.combinations(sorted(shares), 2) if b[0] > a[0] + 0.04
    ]
    assert len(told_apart) >= 10
    assert all(slower[1] < faster[1] for slower, faster in told_apart)


@pytest.mark.parametrize("arch", GFX9)
def test_a_barrier_after_every_mfma_is_slow(arch):
    body = [line for multiply in multiplies(arch) for line in (multiply, "s_barrier")]
    assert mca.matrix_busy(loop(*body), arch) > 0.99
    assert trip(*body, arch=arch).matrix_busy <= 0.8
    assert trip(*multiplies(arch), arch=arch).matrix_busy > 0.98


@pytest.mark.parametrize("arch", GFX9)
def test_an_lds_read_waited_for_at_once_is_slow(arch):
    at_once = [READ, "s_waitcnt lgkmcnt(0)", mfma(0, arch, "v[0:1]")] * 8
    ahead = []
    for n in range(8):
        now, later = (f"v[{20 + slot % 8 * 2}:{21 + slot % 8 * 2}]" for slot in (n, n + 4))
        ahead += [f"ds_read_b64 {later}, v9", "s_waitcnt lgkmcnt(4)", mfma(0, arch, now)]
    if arch == "gfx90a":
        assert mca.matrix_busy(loop(*at_once), arch) > 0.99
    assert trip(*at_once, arch=arch).matrix_busy < 0.75
    assert trip(*ahead, arch=arch).matrix_busy > 0.95


@pytest.mark.parametrize(("arch", "share"), [("gfx90a", 0.70), ("gfx942", 0.55)])
def test_both_find_clangs_gemm_far_from_busy(arch, share):
    text = compile_kernel("gemm_f16_lds", arch)
    assert mca.matrix_busy(text) == pytest.approx(share, abs=0.01)
    assert main_loop(estimate(text)).matrix_busy == pytest.approx(share, abs=0.1)


def test_mca_is_shown_the_length_of_a_nop():
    short, long = (mca.opinion(f"{ADD}\ns_nop {n}", "gfx942", 100).passes for n in (0, 7))
    assert long - short == pytest.approx(7, abs=0.1)


@pytest.mark.parametrize("arch", GFX9)
def test_every_valu_opcode_has_llvms_rate(arch):
    model, opcodes, rng = CycleModel(arch), table(arch), random.Random(0)
    binder, code = Binder(model.target), []
    for name in sorted(opcodes.mnemonics()):
        encoding = opcodes.encodings(name)[0]
        if encoding.name == name and "valu" in encoding.traits and not encoding.passes:
            for _ in range(30):
                try:
                    code.append(binder.bind(*plausible(name, encoding, rng)[:3]))
                except InstructionError:
                    continue
                break
    command = [llvm_tool("llvm-mca"), f"-mtriple={TRIPLE}", f"-mcpu={arch}", "-iterations=1"]
    views = ["-all-views=false", "-instruction-info"]
    listed = run(command + views, "\n".join(effects.text for effects in code))
    turns = map(int, re.findall(r"^ \d+ +(\d+) +\d+\.\d+", listed, re.M))
    expected = {e.form.name: n * CYCLES_PER_STATE for e, n in zip(code, turns, strict=True)}
    assert len(expected) > 400
    assert {e.form.name: model.demands[e.form].valu for e in code} == expected


def test_llvm_mca_is_not_asked_about_fp8_in_an_f8f6f4_mfma():
    name = "v_mfma_f32_32x32x64_f8f6f4 a[0:15]"
    fp4 = f"{name}, v[0:3], v[8:11], a[0:15] cbsz:4 blgp:4"
    assert mca.matrix_busy(fp4, "gfx950") == pytest.approx(1, abs=0.01)
    with pytest.raises(mca.OracleError, match="FP8"):
        mca.matrix_busy(f"{name}, v[0:3], v[8:15], a[0:15] cbsz:4", "gfx950")
