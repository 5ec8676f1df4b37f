"""gfx12's counters, barriers and hazards, each as a small program with its answer.

Lines that start with "+" are what is missing, those with "?" what `check` only warns of, and
those with "~" what only generation adds.
"""

import re

import pytest

from asyncgen import Context, Lock, advance, generate, label, op, reg, ring, token
from asyncgen.asm.checking import check
from asyncgen.asm.interleave import interleave
from asyncgen.asm.reading import read_text
from asyncgen.asm.repair import repair
from asyncgen.errors import InstructionError
from schedulers import RoundRobin
from tests.support import code, stream

WMMA = "v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], v[0:7]"
CASES = f"""
== gfx1250: scalar loads return in any order
  s_load_b32 s8, s[2:3], 0
  s_load_b32 s9, s[2:3], 16
  s_wait_kmcnt 1
+ s_wait_kmcnt 0
  s_lshl_b32 s10, s8, 2

== gfx1200: stores and scalar loads do not count toward loads or LDS
  global_load_b32 v0, v9, s[0:1]
  ds_load_b32 v1, v9
  global_store_b32 v9, v8, s[0:1]
  s_load_b32 s4, s[0:1], 0
  global_load_b32 v2, v9, s[0:1]
  ds_load_b32 v3, v9
  ds_load_b32 v4, v9
+ s_wait_loadcnt_dscnt 258
  v_add_f32 v5, v0, v1

== gfx1201: loads do not write their registers in order
  global_load_b32 v0, v9, s[0:1]
+ s_wait_loadcnt 0
  global_load_b32 v0, v8, s[0:1]

== gfx1200: both halves of a dual instruction count
  ds_load_b32 v6, v9
+ s_wait_dscnt 0
  v_dual_mov_b32 v0, v1 :: v_dual_add_f32 v3, v6, v7

== gfx1200: a prefetch stays in flight round a loop
  global_load_b32 v0, v9, s[0:1]
  top:
  global_load_b32 v1, v9, s[0:1]
+ s_wait_loadcnt 1
  v_mov_b32 v2, v0
  global_load_b32 v0, v9, s[0:1]
+ s_wait_loadcnt 1
  v_mov_b32 v3, v1
  s_cbranch_scc1 top

== gfx1200: a store to system scope comes after all else
  global_store_b32 v9, v8, s[0:1]
? s_wait_storecnt 0
  global_store_b32 v9, v7, s[0:1] scope:SCOPE_SYS

== gfx1200: a barrier's signal waits for LDS, and its wait for nothing
  ds_store_b32 v0, v1
? s_wait_dscnt 0
  s_barrier_signal -1
  ds_store_b32 v2, v1
  s_barrier_wait -1

== gfx1250: a barrier's SCC arrives on kmcnt
  s_barrier_signal_isfirst -1
+ s_wait_kmcnt 0
  s_cselect_b32 s0, 1, 0

== gfx1250: copies to LDS complete before the signal
  global_load_async_to_lds_b32 v0, v1, s[0:1]
? s_wait_asynccnt 0
  s_barrier_signal -1
  s_barrier_wait -1
  tensor_load_to_lds s[0:3], s[4:11]
? s_wait_tensorcnt 0
  ds_load_b32 v2, v0

== gfx1250: without tokens, a count before a barrier is trusted
  tensor_load_to_lds s[0:3], s[4:11]
  tensor_load_to_lds s[12:15], s[4:11]
  s_wait_tensorcnt 1
  s_barrier_signal -1
  s_barrier_wait -1
  ds_load_b32 v2, v0

== gfx1250: a buffer is copied out once written, and refilled once copied out
  ds_store_b32 v0, v1 ; @lds a
+ s_wait_dscnt 0
  global_store_async_from_lds_b32 v1, v0, s[0:1] ; @lds a
  global_load_async_to_lds_b32 v2, v1, s[0:1] ; @lds b
+ s_wait_asynccnt 0
  global_load_async_to_lds_b32 v0, v1, s[0:1] ; @lds a

== gfx1250: sources stay until they are translated
  global_load_b32 v0, v8, s[0:1]
  global_load_b32 v1, v9, s[0:1]
? s_wait_xcnt 1
  v_mov_b32 v8, 0

== gfx1250: a completed load has been translated
  global_load_b32 v0, v8, s[0:1]
+ s_wait_loadcnt 0
  v_mov_b32 v8, v0

== gfx1250: an atomic starts a group of its own
  global_load_b32 v0, v8, s[0:1]
? s_wait_xcnt 0
  global_atomic_add_u32 v8, v9, s[0:1]

== gfx1201: a WMMA's result as the next one's A, but not as its C
  v_wmma_f32_16x16x16_f16 v[0:7], v[8:11], v[12:15], v[0:7]
  v_wmma_f32_16x16x16_f16 v[0:7], v[8:11], v[12:15], v[0:7]
+ v_nop
  v_wmma_f32_16x16x16_f16 v[16:23], v[0:3], v[12:15], v[16:23]

== gfx1250: only VALU instructions count after a WMMA, round a loop too
  top:
  s_nop 15
  v_mov_b32 v40, 0
+ v_nop
+ v_nop
+ v_nop
  v_mov_b32 v8, 0
  {WMMA}
  s_cbranch_scc1 top

== gfx1250: a dual instruction overwrites a WMMA's input
  {WMMA}
? v_nop
? v_nop
? v_nop
? v_nop
  v_dual_mov_b32 v40, 0 :: v_dual_mov_b32 v9, 0

== gfx1250: a transcendental runs beside what follows
  v_rcp_f32 v0, v1
  s_nop 3
+ v_nop
  v_mov_b32 v1, 0

== gfx1200: v_nop does not part v_cmpx from a permlane
  v_cmpx_eq_u32 v0, v1
  v_nop
+ v_mov_b32 v3, v3
  v_permlane16_b32 v2, v3, s0, s1

== gfx1200: a plain compare that writes EXEC is a v_cmpx to a permlane
  v_cmp_eq_u32 exec_lo, v0, v1
+ v_mov_b32 v3, v3
  v_permlane16_b32 v2, v3, s0, s1

== gfx1200: an SGPR pair that a VALU has read, on a later trip
  top:
  s_add_co_u32 s1, s8, 1
+ s_wait_alu depctr_sa_sdst(0)
  s_mov_b32 s9, s1
  v_mov_b32 v0, s0
  s_cbranch_scc1 top

== gfx1200: one s_wait_alu serves several writes
  v_cndmask_b32 v0, s0, v1, vcc_lo
  v_cmp_eq_u32 vcc_lo, v0, v1
  s_mov_b32 s0, 1
+ s_wait_alu depctr_sa_sdst(0) depctr_va_vcc(0)
  v_cndmask_b32 v0, s0, v1, vcc_lo

== gfx1250: its SGPRs are interlocked
  v_mov_b32 v0, s0
  s_mov_b32 s0, 1
  v_mov_b32 v0, s0

== gfx1250: s102 just before the scratch base is read
  s_mov_b32 s102, 0
+ s_wait_alu depctr_sa_sdst(0) depctr_va_sdst(0)
  s_mov_b32 s0, src_flat_scratch_base_lo

== gfx1250: a scalar load may read the scratch base too
  s_mov_b32 s102, 0
+ s_wait_alu depctr_sa_sdst(0) depctr_va_sdst(0)
  s_load_b64 s[2:3], s[0:1], src_flat_scratch_base_lo

== gfx1250: a WMMA's scale comes from a transcendental
  v_s_rsq_f32 s0, 2.0
+ v_nop
  v_wmma_scale_f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:39], v[0:7], s0, s1

== gfx1200: LLVM takes ds_nop to read M0
  s_get_barrier_state m0, -1
~ s_wait_kmcnt 0
  ds_nop

== gfx1250: a wait on each side of an asynchronous arrival
+ s_wait_alu depctr_vm_vsrc(0)
  ds_atomic_async_barrier_arrive_b64 v0
+ s_wait_alu depctr_vm_vsrc(0)
  top:
  s_cbranch_scc1 top

== gfx1250: two v_nop before MODE is set
  v_nop
+ v_nop
  s_setreg_b32 hwreg(HW_REG_MODE, 0, 1), s0

== gfx1200: a nop before the VGPRs are given back
+ s_nop 0
  s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)

== gfx1200: a wait for a clause's member goes before the clause
  ds_load_b32 v1, v9
+ s_wait_dscnt 0
  s_clause 1
  global_store_b32 v9, v0, s[0:1]
  global_store_b32 v9, v1, s[0:1] offset:4
"""


def cases():
    for case in CASES.split("\n== ")[1:]:
        title, body = case.split("\n", 1)
        yield pytest.param(title.split(":")[0], body, id=title)


@pytest.mark.parametrize(("arch", "body"), list(cases()))
def test_what_is_missing_is_found_and_supplied(arch, body):
    lacking, whole = re.sub(r"(?m)^[+?~].*\n", "", body), re.sub(r"(?m)^[+?~]", " ", body)
    levels = {"+": "error", "?": "warning"}
    expected = {levels[mark] for mark in re.findall(r"(?m)^[+?]", body)}
    assert {finding.level for finding in check(lacking, arch)} == expected
    assert code(repair(lacking, arch)) == code(whole)
    assert check(whole, arch) == []
    assert repair(whole, arch).decode() == whole


@pytest.mark.parametrize(
    ("arch", "text"),
    [
        ("gfx1200", "global_load_b32 v0, v1, s[0:1]\ns_wait_idle\nv_mov_b32 v2, v0"),
        ("gfx1200", "s_barrier_signal_isfirst -1\ns_barrier_wait -1\ns_cselect_b32 s0, 1, 0"),
        ("gfx1250", "v_rcp_f32 v0, v1\ntensor_load_to_lds s[0:3], s[4:11]\nv_mov_b32 v2, v0"),
    ],
)
def test_check_accepts_what_generation_does_not_rely_on(arch, text):
    assert check(text, arch) == []
    assert len(code(repair(text, arch))) == len(code(text)) + 1


def test_only_the_same_barrier_delivers_scc():
    text = "s_barrier_signal_isfirst -1\ns_barrier_wait -3\ns_cselect_b32 s0, 1, 0"
    assert [finding.level for finding in check(text, "gfx1250")] == ["error"]


def test_a_test_of_vcc_hi_says_nothing_of_a_wave32_branch():
    text = """
        s_and_b32 vcc_hi, s0, s1
        s_cbranch_vccz skip
        global_load_b32 v0, v1, s[4:5]
        skip:
        s_mov_b32 vcc_lo, s2
        s_and_b32 vcc_hi, s0, s1
        s_cbranch_vccnz done
        v_mov_b32 v2, v0
        done:
    """
    assert [finding.level for finding in check(text, "gfx1250")] == ["error"]


@pytest.mark.parametrize(
    ("arch", "text", "why"),
    [
        ("gfx1250", "s_set_vgpr_msb 1", "above v255"),
        ("gfx1250", "s_setreg_b32 hwreg(HW_REG_MODE), s0", "above v255"),
        ("gfx1250", "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 4), 0x1000", "above v255"),
        ("gfx1200", "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2", "expert"),
        ("gfx1250", "s_setreg_b32 hwreg(HW_REG_WAVE_SCHED_MODE), s0", "expert"),
    ],
)
def test_what_cannot_be_judged_is_refused_by_name(arch, text, why):
    [statement] = read_text(text, arch=arch).statements
    for judge in (check, repair, lambda *_: Context(arch).emit(statement.instruction)):
        with pytest.raises(InstructionError, match=f"{text.split()[0]}.*{arch}.*{why}"):
            judge(text, arch)


@pytest.mark.parametrize(
    "text",
    [
        "s_set_vgpr_msb 0",
        "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 0",
        "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 2, 1), 1",
        "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1",
    ],
)
def test_harmless_settings_pass(text):
    assert code(repair(text, "gfx1250")) == [text]


def test_nothing_is_inserted_where_an_offset_counts_bytes():
    address = "s_getpc_b64 s[0:1]\n{}s_add_co_u32 s0, s0, table@rel32@lo+{}\n"
    assert len(code(repair(address.format("", 4), "gfx1200"))) == 2
    exposed = f"v_mov_b32 v0, s0\n{address}"
    with pytest.raises(InstructionError, match="counts the bytes since its s_getpc"):
        repair(exposed.format("", 4), "gfx1200")
    mended = exposed.format("s_wait_alu depctr_sa_sdst(0)\n", 8)
    assert repair(mended, "gfx1200").decode() == mended


def test_a_clause_that_needs_a_wait_within_is_refused():
    text = "s_clause 1\nglobal_load_b32 v0, v9, s[0:1]\nglobal_load_b32 v1, v0, s[0:1]"
    with pytest.raises(InstructionError, match="needs s_wait_loadcnt inside it"):
        repair(text, "gfx1200")


async def test_other_streams_stay_out_of_a_clause():
    clause = "s_clause 1\nglobal_load_b32 v0, v9, s[0:1]\nglobal_load_b32 v1, v9, s[0:1]"
    listings = [read_text(text, arch="gfx1200") for text in (clause, "v_nop\n" * 3)]
    ctx = Context("gfx1200")
    await interleave(ctx, listings, RoundRobin)
    assert code(ctx) == [*code(clause), *["v_nop"] * 3]
    ctx = Context("gfx1200")
    unlocked = [stream(*(s.instruction for s in listing.statements)) for listing in listings]
    with pytest.raises(InstructionError, match="holds one kind of instruction"):
        await ctx.schedule(RoundRobin(ctx, *unlocked))


V0, V1, V2, BASE = reg("v0"), reg("v1"), reg("v2"), reg("s[0:1]")
SIGNAL, WAIT = op.s_barrier_signal(-1), op.s_barrier_wait(-1)
COPIES = {
    "asynccnt": op.global_load_async_to_lds_b32(V0, V1, BASE),
    "tensorcnt": op.tensor_load_to_lds(reg("s[0:3]"), reg("s[4:11]")),
}


def waits_on(counter, *items):
    """Each count, with the opcode that follows it."""
    text = code(generate(Context("gfx1250"), stream(*items)))
    found = [(n, line) for n, line in enumerate(text) if line.startswith(f"s_wait_{counter}")]
    return [(int(line.split()[1]), text[n + 1].split()[0]) for n, line in found]


@pytest.mark.parametrize("counter", COPIES)
def test_a_signal_waits_for_the_buffers_read_before_the_next_barrier_is_passed(counter):
    copy, read, a, b = COPIES[counter], op.ds_load_b32(V2, V0), token("a"), token("b")
    start = (copy.on(a), copy.on(b), SIGNAL, WAIT)
    assert waits_on(counter, *start, read.on(a)) == [(1, "s_barrier_signal")]
    assert waits_on(counter, *start, read) == [(0, "s_barrier_signal")]
    after_second = waits_on(counter, *start, SIGNAL, WAIT, read.on(a))
    within_second = generate(Context("gfx1250"), stream(*start, SIGNAL, read.on(a), WAIT))
    assert after_second == [(1, "s_barrier_signal")]
    assert code(within_second)[2] == f"s_wait_{counter} 1"


def test_a_named_barrier_waits_for_every_buffer():
    copy, a, b = COPIES["tensorcnt"], token("a"), token("b")
    items = (copy.on(a), copy.on(b), op.s_barrier_signal(-3), op.s_barrier_wait(-3))
    assert waits_on("tensorcnt", *items) == [(0, "s_barrier_signal")]


@pytest.mark.parametrize("counter", COPIES)
def test_a_ring_keeps_a_copy_in_flight_round_a_loop(counter):
    copy, tiles = COPIES[counter], ring("tiles", 3)
    loop = (
        label("top").lock(Lock.Branch),
        SIGNAL,
        WAIT,
        copy.on(tiles[2]),
        op.ds_load_b32(V2, V0).on(tiles[0]),
        op.v_mov_b32(reg("v3"), V2),
        advance(tiles),
        op.s_cbranch_scc1("top").unlock(),
    )
    found = waits_on(counter, copy.on(tiles[0]), copy.on(tiles[1]), *loop)
    assert found == [(1, "s_barrier_signal")]


@pytest.mark.parametrize("arch", ["gfx1200", "gfx1250"])
def test_exec_and_vcc_in_wave32(arch):
    vcc, exec_lo, saved = reg("vcc_lo"), reg("exec_lo"), reg("s8")
    masked = [
        op.v_cmp_eq_u32(vcc, V0, V1).lock(Lock.Branch),
        op.s_and_saveexec_b32(saved, vcc),
        op.v_mov_b32(V2, 0),
        op.s_mov_b32(exec_lo, saved).unlock(),
    ]
    ctx = Context(arch)
    text = code(generate(ctx, RoundRobin(ctx, stream(*masked), stream(op.v_nop()))))
    assert [line.split()[0] for line in text] == [*(item.name for item in masked), "v_nop"]


def test_peek_prices_split_waits_and_v_nop():
    ctx = Context("gfx1250")
    ctx.emit(op.global_load_b32(V2, V1, BASE))
    ctx.emit(op.v_rcp_f32(V0, V1))
    forecast = ctx.peek(op.v_add_f32(reg("v3"), V0, V2))
    assert (forecast.nops, forecast.waits) == (1, {"loadcnt": 0})
    assert forecast.stall_cycles > 0
