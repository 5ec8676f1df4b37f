"""Finding the loops of a file, the path through each and the size of its workgroup."""

import pytest

from asyncgen import AsyncgenError
from asyncgen.asm.estimating import estimate, main_loop
from tests.cycles.helpers import ADD, loop, mfma, trip


def kernel(name):
    return f"{name}:\n" + loop(mfma()).replace("top", f"{name}_top")


def metadata(**fields):
    kernels = "".join(f"  - .symbol: {name}.kd\n    {field}\n" for name, field in fields.items())
    return f".amdgpu_metadata\namdhsa.kernels:\n{kernels}.end_amdgpu_metadata\n"


def test_each_kernel_has_its_own_waves():
    size = ".max_flat_workgroup_size: "
    fields = {"one": size + "64", "two": size + "500", "unbounded": size + "1024"}
    fields["required"] = size + "1024\n    .reqd_workgroup_size: [1024, 1, 1]"
    fields["odd"] = size + "[many]"
    text = "".join(map(kernel, fields)) + metadata(**fields)
    assert [found.waves for found in estimate(text, "gfx942")] == [1, 8, 4, 16, 4]
    assert {found.waves for found in estimate(text, "gfx942", waves=2)} == {2}


@pytest.mark.parametrize("yaml", ["a: [", "- 1", "amdhsa.kernels: 3", "amdhsa.kernels: [3]"])
def test_metadata_that_says_nothing_leaves_the_default(yaml):
    text = f"{kernel('k')}.amdgpu_metadata\n{yaml}\n.end_amdgpu_metadata\n"
    assert estimate(text, "gfx942")[0].waves == 4


def test_a_trip_takes_the_arm_with_the_matrix_work_and_pays_for_the_jump():
    arms = ["s_cbranch_vccz heavy", *[ADD] * 30, "s_branch join", "heavy:", mfma(), "join:"]
    estimated = trip(*arms)
    assert estimated.work["matrix"] == 32
    assert [event.cause for event in estimated.events] == ["taken branch", "", "taken branch"]


def test_a_branch_out_of_the_loop_is_not_taken():
    text = f"s_branch head\nlatch: s_cbranch_scc0 out\nhead: {ADD}\ns_branch latch\nout: s_endpgm"
    [found] = estimate(text, "gfx942")
    assert found.name == "head"
    assert [event.cause for event in found.estimate.events] == ["", "taken branch", ""]


def test_an_outer_loop_counts_its_inner_loop_once_and_is_not_the_main_one():
    inner = ["inner:", mfma(0), mfma(1), "s_cbranch_vccz inner"]
    outer, found = loops = estimate(loop(*[ADD] * 20, *inner), "gfx942")
    assert (outer.name, found.name, found.source.line) == ("top", "inner", 22)
    assert outer.estimate.work["matrix"] == found.estimate.work["matrix"] == 64
    assert main_loop(loops) is found


def test_a_loop_that_starts_at_its_kernels_label_has_that_kernels_waves():
    size = ".max_flat_workgroup_size: "
    text = ".text\n" + kernel("one") + ".p2align 8\n" + kernel("two")
    text += metadata(one=size + "64", two=size + "128")
    assert [found.waves for found in estimate(text, "gfx942")] == [1, 2]


def test_loops_may_nest_256_deep():
    def nest(depth):
        labels = "".join(f"l{n}: s_nop 0\n" for n in range(depth))
        return labels + "".join(f"s_cbranch_scc1 l{n}\n" for n in reversed(range(depth)))

    assert [len(found.estimate.events) for found in estimate(nest(256), "gfx942")] == [
        *range(512, 0, -2)
    ]
    with pytest.raises(AsyncgenError, match="<text>: loops may nest at most 256 deep"):
        estimate(nest(257), "gfx942")


def test_code_without_a_loop_has_none():
    assert estimate(ADD, "gfx942") == []
