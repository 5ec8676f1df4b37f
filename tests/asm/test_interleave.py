"""Files as streams, with their locks inferred."""

import pytest

from asyncgen import AsyncgenError, Context
from asyncgen.asm.interleave import interleave
from asyncgen.asm.reading import read_text
from schedulers import SCHEDULERS, RoundRobin
from tests.support import code

FILLER = "s_add_u32 s20, s20, 1\nv_add_co_u32 v20, vcc, 1, v20\ns_mov_b32 m0, 7\n" * 3


async def mixed(*texts, policy=RoundRobin):
    ctx = Context("gfx90a", seed=3)
    await interleave(ctx, [read_text(text, arch="gfx90a") for text in texts], policy)
    return code(ctx)


@pytest.mark.parametrize("policy", SCHEDULERS.values())
@pytest.mark.parametrize(
    "text",
    [
        "s_add_u32 s0, s0, 0x40\nv_mov_b32 v0, 0\ns_addc_u32 s1, s1, 0",
        "top:\ns_sub_u32 s0, s0, 1\nv_mov_b32 v0, 0\ns_cbranch_scc0 top",
        "s_and_saveexec_b64 s[0:1], s[2:3]\nv_mov_b32 v0, 0\ns_or_b64 exec, exec, s[0:1]",
        "s_mov_b32 m0, 1\ns_cbranch_execz on\ns_mov_b32 m0, 2\non:\ns_mov_b32 s0, m0",
    ],
)
async def test_what_must_stay_together_does(policy, text):
    output = await mixed(text, FILLER, policy=policy)
    assert text in "\n".join(output)
    assert sorted(output) == sorted(code(f"{text}\n{FILLER}"))


async def test_a_value_in_vcc_lets_others_in_but_no_writer_of_it():
    user = "v_cmp_eq_u32 vcc, v0, v1\nv_mov_b32 v2, 0\nv_cndmask_b32 v3, v0, v1, vcc"
    names = [line.split()[0] for line in await mixed(user, FILLER)][:5]
    assert names == ["v_cmp_eq_u32", "s_add_u32", "v_mov_b32", "v_cndmask_b32", "v_add_co_u32"]


@pytest.mark.parametrize("policy", SCHEDULERS.values())
@pytest.mark.parametrize(
    "tail", ["s_endpgm", "v_cmpx_eq_u32 vcc, v0, v1\ns_endpgm", "s_cbranch_execz on\ns_endpgm\non:"]
)
async def test_whatever_can_end_the_program_comes_last(policy, tail):
    output = await mixed(f"v_mov_b32 v0, 0\n{tail}", FILLER, policy=policy)
    assert output[-len(code(tail)) :] == code(tail)


async def test_a_kernel_may_end_with_exec_changed_and_be_followed_by_its_size():
    kernel = "s_and_saveexec_b64 s[0:1], s[2:3]\ns_cbranch_execz out\nv_mov_b32 v0, 0\nout:"
    kernel += "\ns_endpgm\n.Lend:\n.size k, 16"
    assert await mixed(kernel, "v_mov_b32 v1, 0") == ["v_mov_b32 v1, 0", *code(kernel)]


async def test_symbols_and_local_labels_belong_to_their_file():
    texts = [f".set x, {n}\n1: v_mov_b32 v[x], x\ns_cbranch_execz 1b" for n in (1, 2)]
    output = await mixed(*texts)
    assert {"v_mov_b32 v1, 1", "v_mov_b32 v2, 2"} < set(output)
    assert len({line for line in output if line.endswith(":")}) == 2


@pytest.mark.parametrize(
    ("one", "other", "message"),
    [
        ("v_mov_b32 v0, 0", "v_mov_b32 v1, v0", "race"),
        ("v_cmpx_eq_u32 vcc, v0, v1", "s_nop 0", "never restored"),
        (*["v_cmpx_eq_u32 vcc, v0, v1\ns_endpgm"] * 2, "must both come last"),
        ("s_setpc_b64 s[0:1]", "s_nop 0", "cannot be interleaved"),
    ],
)
async def test_what_cannot_be_mixed_is_refused(one, other, message):
    with pytest.raises(AsyncgenError, match=message):
        await mixed(one, other)
