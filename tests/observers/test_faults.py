"""Small inputs with their right answers. A line that starts with + is what is missing.

`check` must report it (as a warning, if it starts with ?), and generation must supply it (only
generation, if it starts with ~).
"""

import pytest

from asyncgen import Context
from asyncgen.asm.checking import check
from asyncgen.asm.interleave import interleave
from asyncgen.asm.reading import read_text
from asyncgen.asm.repair import repair
from schedulers import Sequential
from tests.support import code, lines

CASES = """
gfx950 a wide store's data, with a scalar offset
    buffer_store_dwordx4 v[4:7], v0, s[0:3], s4 offen
  + s_nop 0
    v_mov_b32 v6, 1

gfx942 a wide store's data
    buffer_store_dwordx3 v[4:6], v0, s[0:3], 0 offen
  + s_nop 1
    v_mov_b32 v6, 1

gfx950 a store's address is not its data
    buffer_store_dwordx4 v[4:7], v0, s[0:3], 0 offen
    v_mov_b32 v0, 1

gfx950 the shortest path to a join
    s_cbranch_execz after
    global_store_dwordx4 v0, v[4:7], s[0:1]
    after:
    s_mov_b32 s9, 0
  + s_nop 0
    v_mov_b32 v5, 1

gfx90a LLVM combines a DGEMM on one path with a write on another
    v_mfma_f64_4x4x4f64 a[0:1], v[2:3], v[2:3], 0
    s_cbranch_execz join
    s_nop 3
    v_mov_b32 v0, 1
    join:
  ~ s_nop 1
    ds_write_b32 v0, v1

gfx942 LLVM trusts no count while a flat access is pending on either counter
    flat_load_dword v9, v[2:3]
    s_waitcnt vmcnt(0)
    global_load_dword v4, v0, s[0:1]
    global_load_dword v5, v0, s[0:1]
    s_waitcnt vmcnt(1)
  ~ s_waitcnt vmcnt(0)
    v_mov_b32 v6, v4

gfx942 LLVM takes adjacent waits as one, so the flat access still counts
    flat_load_dword v9, v[2:3]
    s_waitcnt vmcnt(0)
    global_load_dword v4, v0, s[0:1]
    global_load_dword v5, v0, s[0:1]
    s_waitcnt lgkmcnt(0)
    s_waitcnt vmcnt(1)
  ~ s_waitcnt vmcnt(0)
    v_mov_b32 v6, v4

gfx942 LLVM takes an SDWA class compare to write VCC
    s_load_dwordx2 vcc, s[0:1], 0
  ~ s_waitcnt lgkmcnt(0)
    v_cmp_class_f32 s[4:5], v1, v4 src0_sel:DWORD src1_sel:WORD_1

gfx950 a load to LDS may overtake a read of its buffer
    ds_read_b32 v1, v2 ; @lds a
  ? s_waitcnt lgkmcnt(0)
    global_load_lds_dword v0, s[0:1] ; @lds a

gfx950 the longest hazard of all
    v_mfma_f32_32x32x64_f8f6f4 v[16:31], v[0:7], v[8:15], 0
    s_nop 15
    s_nop 2
  + s_nop 0
    v_mov_b32 v40, v16

gfx950 narrower formats take fewer passes
    v_mfma_f32_32x32x64_f8f6f4 v[16:31], v[0:3], v[8:11], 0 cbsz:4 blgp:4
  + s_nop 11
    v_mov_b32 v40, v16

gfx950 one more than gfx942
    v_mfma_f32_32x32x8_f16 v[16:31], v[0:1], v[2:3], 0
  + s_nop 11
    v_mov_b32 v16, 1

gfx950 a double-precision result
    v_mfma_f64_16x16x4_f64 v[8:15], v[0:1], v[2:3], 0
  + s_nop 15
  + s_nop 2
    v_mov_b32 v40, v8

gfx950 two opcodes on one accumulator
    v_mfma_f32_16x16x32_f16 v[8:11], v[0:3], v[4:7], v[8:11]
  ? s_nop 4
    v_mfma_f32_16x16x16_f16 v[8:11], v[0:1], v[4:5], v[8:11]

gfx942 the margin after one opcode
    v_mfma_f32_16x16x4_f32 v[8:11], v0, v1, 0
    s_nop 9
  ~ s_nop 0
    v_mov_b32 v2, v8

gfx90a a later MFMA takes its registers over
    v_mfma_f32_32x32x2f32 a[0:15], v0, v1, a[0:15]
    v_mfma_f32_16x16x1f32 a[0:15], v0, v1, a[0:15]
  + s_nop 10
    v_accvgpr_read_b32 v2, a0

gfx90a a load over SrcC
    v_mfma_f32_16x16x16f16 v[8:11], v[0:1], v[2:3], v[4:7]
  ? s_nop 6
    ds_read_b32 v4, v20

gfx90a a DGEMM between a write and a store
    v_mov_b32 v20, 0
    v_mfma_f64_4x4x4f64 v[4:5], v[0:1], v[2:3], 0
  ? s_nop 0
    global_store_dword v21, v20, s[0:1]

gfx908 an accumulator move between a write and a store
    v_mov_b32 v20, 0
    v_accvgpr_write_b32 a0, v0
  + s_nop 0
    global_store_dword v21, v20, s[0:1]

gfx950 a transcendental's result
    v_exp_f32 v1, v0
  + s_nop 0
    v_add_f32 v2, v1, v3

gfx942 a result that SDWA shifted
    v_add_f16_sdwa v1, v0, v0 dst_sel:WORD_1
  + s_nop 0
    v_mov_b32 v2, v1

gfx942 a carry chain
    v_add_co_u32 v0, vcc, v0, v2
  ? s_nop 1
    v_addc_co_u32 v1, vcc, v1, v3, vcc

gfx90a DPP
    v_mov_b32 v0, 1
  + s_nop 1
    v_mov_b32 v1, v0 row_shr:1

gfx950 M0 before a load to LDS
    s_mov_b32 m0, s4
  + s_nop 0
    buffer_load_dword v0, s[0:3], 0 offen lds

gfx908 the same hardware register twice
    s_setreg_b32 hwreg(HW_REG_MODE, 0, 4), s0
  + s_nop 1
    s_getreg_b32 s1, hwreg(HW_REG_MODE, 4, 4)

gfx90a EXEC before memory
    v_cmpx_lt_f32 vcc, v0, v1
  + s_nop 4
    global_store_dword v2, v3, s[0:1]
    s_mov_b64 exec, -1

gfx90a a clause that overwrites its own address
    global_load_dword v1, v0, s[0:1]
  ? s_nop 0
    global_load_dword v0, v2, s[0:1]

gfx90a:xnack- clauses do not matter without XNACK
    global_load_dword v1, v0, s[0:1]
    global_load_dword v0, v2, s[0:1]

gfx90a half of VCC, then a branch on it
    top:
    s_mov_b32 vcc_lo, s0
  ? s_mov_b64 vcc, vcc
    s_cbranch_vccnz top

gfx90a a scalar store is written back
    s_store_dword s4, s[0:1], 0
  + s_dcache_wb
    s_endpgm

gfx90a a hazard across a back edge
    again:
  + s_nop 15
  + s_nop 1
    v_mov_b32 v4, v16
    v_mfma_f32_32x32x8f16 v[16:31], v[0:1], v[2:3], v[16:31]
    s_cbranch_scc1 again

gfx950 a pending load's destination overwritten
    s_load_dword s4, s[0:1], 0
  + s_waitcnt lgkmcnt(0)
    s_mov_b32 s4, 1

gfx950 scalar loads return in any order
    s_load_dword s4, s[0:1], 0
    s_load_dword s5, s[0:1], 4
    s_waitcnt lgkmcnt(1)
  + s_waitcnt lgkmcnt(0)
    s_mov_b32 s6, s4

gfx950 a count that is one too high
    ds_read_b32 v1, v0
    ds_read_b32 v2, v0 offset:4
    ds_read_b32 v3, v0 offset:8
    s_waitcnt lgkmcnt(3)
  + s_waitcnt lgkmcnt(2)
    v_mov_b32 v4, v1

gfx942 stores count too, and vector loads overwrite in order
    global_load_dword v1, v0, s[0:1]
    s_nop 0
    global_store_dword v0, v2, s[0:1]
    global_load_dword v3, v0, s[0:1]
    global_load_dword v3, v0, s[0:1] offset:4
  + s_waitcnt vmcnt(3)
    v_mov_b32 v4, v1

gfx942 a flat load may be either kind
    flat_load_dword v2, v[0:1]
    ds_read_b32 v3, v0
  + s_waitcnt vmcnt(0) lgkmcnt(0)
    v_mov_b32 v4, v2

gfx942 LDS stays in order beside a scalar load, though LLVM doubts it
    ds_read_b32 v1, v0
    s_load_dword s4, s[0:1], 0
    ds_read_b32 v2, v0 offset:4
    s_waitcnt lgkmcnt(1)
  ~ s_waitcnt lgkmcnt(0)
    v_mov_b32 v4, v1

gfx950 a load carried round a loop
    again:
  + s_waitcnt lgkmcnt(0)
    v_add_f32 v2, v2, v1
    ds_read_b32 v1, v0
    s_cbranch_scc1 again

gfx942 a prefetch stays in flight across the back edge
    global_load_dword v1, v0, s[0:1]
    again:
    global_load_dword v2, v0, s[0:1]
  + s_waitcnt vmcnt(1)
    v_add_f32 v3, v3, v1
    global_load_dword v1, v0, s[0:1]
  + s_waitcnt vmcnt(1)
    v_add_f32 v3, v3, v2
    s_cbranch_scc1 again

gfx942 a wait on one arm does not cover the join
    global_load_dword v1, v0, s[0:1]
    s_cbranch_scc0 after
    s_waitcnt vmcnt(0)
    v_mov_b32 v2, v1
    after:
  + s_waitcnt vmcnt(0)
    v_mov_b32 v3, v1

gfx942 one condition tested twice
    s_cmp_eq_u32 s4, 0
    s_cbranch_scc1 loaded
    global_load_dword v1, v0, s[0:1]
    loaded:
    s_cmp_lg_u32 s4, 0
    s_cbranch_scc0 waited
    s_waitcnt vmcnt(0)
    waited:
  ? s_waitcnt vmcnt(0)
    v_mov_b32 v3, v1

gfx942 one condition tested twice, and changed in between
    s_cmp_eq_u32 s4, 0
    s_cbranch_scc1 loaded
    global_load_dword v1, v0, s[0:1]
    s_mov_b32 s4, s5
    loaded:
    s_cmp_lg_u32 s4, 0
    s_cbranch_scc0 waited
    s_waitcnt vmcnt(0)
    waited:
  + s_waitcnt vmcnt(0)
    v_mov_b32 v3, v1

gfx950 a load to LDS counts on vmcnt alone
    ds_read_b32 v1, v0
    global_load_lds_dword v2, s[0:1]
    s_waitcnt lgkmcnt(1)
  + s_waitcnt lgkmcnt(0)
    v_mov_b32 v3, v1

gfx950 without tokens, a read may need every load to LDS
    global_load_lds_dword v2, s[0:1]
    global_load_lds_dword v3, s[0:1]
  ? s_waitcnt vmcnt(0)
    ds_read_b32 v1, v0

gfx950 with tokens, it needs its own
    global_load_lds_dword v2, s[0:1] ; @lds a
    global_load_lds_dword v3, s[0:1] ; @lds b
  + s_waitcnt vmcnt(1)
    ds_read_b32 v1, v0 ; @lds a

gfx950 a barrier waits for the buffers that are read before the next
    global_load_lds_dword v2, s[0:1] ; @lds a
    global_load_lds_dword v3, s[0:1] ; @lds b
  + s_waitcnt vmcnt(1)
    s_barrier
    ds_read_b32 v1, v0 ; @lds a
  + s_waitcnt vmcnt(0)
    s_barrier
    ds_read_b32 v4, v0 ; @lds b

gfx950 a ring of three keeps a load in flight round its loop
    global_load_lds_dword v2, s[0:1] ; @lds tiles[0/3]
    global_load_lds_dword v2, s[0:1] ; @lds tiles[1/3]
    again:
  + s_waitcnt vmcnt(1)
    s_barrier
    global_load_lds_dword v2, s[0:1] ; @lds tiles[2/3]
    ds_read_b32 v1, v0 ; @lds tiles[0/3]
    s_waitcnt lgkmcnt(0)
    ; @advance tiles/3
    s_cbranch_scc1 again

gfx950 waves that part ways wait at their barriers for everything
    s_cbranch_scc1 consumer
    global_load_lds_dword v2, s[0:1] ; @lds a
  ? s_waitcnt vmcnt(0)
    s_barrier
    s_branch done
    consumer:
    s_barrier
    ds_read_b32 v1, v0 ; @lds a
    done:

gfx950 waiting for a token
    global_load_lds_dword v2, s[0:1] ; @lds a
    global_load_lds_dword v3, s[0:1] ; @lds b
  + s_waitcnt vmcnt(1)
    ; @wait_for a

gfx942 reads in flight at a barrier
    ds_read_b32 v1, v0
  ? s_waitcnt lgkmcnt(0)
    s_barrier

gfx942 a barrier does not wait for global memory
    global_load_dword v1, v0, s[0:1]
    s_barrier

gfx908 but LLVM has it do so here
    global_load_dword v1, v0, s[0:1]
  ? s_waitcnt vmcnt(0)
    s_barrier
"""
SATURATED = "\n".join(
    [
        "gfx942 a full counter has completed its oldest access",
        "    ds_read_b32 v1, v0",
        *["    ds_write_b32 v0, v2"] * 15,
        "  ~ s_waitcnt lgkmcnt(14)",
        "    v_mov_b32 v3, v1",
    ]
)


def cases():
    for case in [*CASES.strip().split("\n\n"), SATURATED]:
        title, *rows = case.splitlines()
        faulty = "".join(f"{row[4:]}\n" for row in rows if row[2] == " ")
        whole = "".join(f"{row[4:]}\n" for row in rows)
        marks = {row[2] for row in rows} - {" "}
        yield pytest.param(title.split()[0], faulty, whole, marks, id=title)


every_case = pytest.mark.parametrize(("arch", "faulty", "whole", "marks"), list(cases()))


@every_case
def test_check(arch, faulty, whole, marks):
    levels = {{"+": "error", "?": "warning"}.get(mark) for mark in marks} - {None}
    assert {finding.level for finding in check(faulty, arch)} == levels
    assert check(whole, arch) == []


@every_case
def test_repair(arch, faulty, whole, marks):
    assert code(repair(faulty, arch)) == code(whole)
    assert repair(whole, arch).decode() == whole


@every_case
async def test_generation(arch, faulty, whole, marks):
    ctx = Context(arch)
    await interleave(ctx, [read_text(faulty, arch=arch)], Sequential)
    assert code(ctx) == code(whole)
    assert check(ctx.output(), arch) == []


def test_a_count_before_a_barrier_is_trusted_in_a_file_without_tokens():
    text = "\n".join(
        lines("""
        global_load_lds_dword v2, s[0:1]
        global_load_lds_dword v3, s[0:1]
        s_waitcnt vmcnt(1)
        s_barrier
        ds_read_b32 v1, v0
        """)
    )
    assert check(text, "gfx950") == []
    assert repair(text, "gfx950").decode() == text
    untrusted = text.replace("s_waitcnt vmcnt(1)", "s_nop 0")
    assert code(repair(untrusted, "gfx950"))[3] == "s_waitcnt vmcnt(0)"
