import pytest

from asyncgen import AsyncgenError
from asyncgen.asm.checking import check
from asyncgen.asm.findings import describe
from asyncgen.asm.repair import repair
from tests.support import code

LOAD, USE = "global_load_dword v1, v0, s[0:1]", "v_mov_b32 v2, v1"


def checked(*rows, arch="gfx942", **options):
    return check("\n".join(rows), arch, **options)


def test_a_finding_has_its_line_its_cause_and_its_fix():
    (finding,) = checked("; start", LOAD, "s_mov_b32 s4, 0", USE)
    assert (finding.level, finding.rule, finding.source.line) == ("error", "load", 4)
    assert (finding.cause, finding.cause_source.line) == (LOAD, 2)
    assert finding.fix == "s_waitcnt vmcnt(0)"
    assert str(finding).startswith("<text>:4: error: `v_mov_b32 v2, v1` needs a wait for v1 of")


def test_one_missing_wait_is_one_error():
    assert len(checked(LOAD, USE, USE, USE)) == 1


def test_a_warning_hides_no_error():
    rows = [LOAD, "global_load_lds_dword v0, s[0:1]", "ds_read_b32 v3, v0", USE]
    findings = checked(*rows, arch="gfx942:xnack-")
    assert [(f.level, f.source.line) for f in findings] == [("error", 4), ("warning", 3)]


@pytest.mark.parametrize(
    ("on_load", "on_use", "left"),
    [
        ("", "// asyncgen: ignore", [3]),
        ("", "; never taken. asyncgen: ignore[clause, load]", [3]),
        ("", "// asyncgen: ignore[clause]", [2]),
        ("// asyncgen: ignore[load]", "", []),
    ],
)
def test_a_comment_waives_a_finding_at_either_end(on_load, on_use, left):
    assert [f.source.line for f in checked(f"{LOAD} {on_load}", f"{USE} {on_use}", USE)] == left


def test_findings_group_by_rule_and_warnings_are_cut_short():
    carry = ["v_add_co_u32 v4, vcc, v4, v6", "v_addc_co_u32 v5, vcc, v5, v7, vcc"]
    trans = ["v_rcp_f32 v8, v9", "v_mov_b32 v10, v8"]
    findings = checked(*carry * 8, LOAD, USE, *trans, LOAD, USE)
    assert [f.rule for f in findings] == ["load", "load", "trans-use", *["carry-in"] * 8]
    report = list(describe(findings))
    assert report[-2:] == [
        "  and 3 more of [carry-in]; --all lists them",
        "3 errors, 8 warnings. Races between waves were not checked.",
    ]


@pytest.mark.llvm
def test_a_fault_in_a_repeated_macro_is_listed_once_with_its_line_in_the_body():
    findings = checked(".macro m", LOAD, USE, ".endm", ".rept 3", "m", ".endr")
    line, total = describe(findings)
    assert line.startswith("<text>:6: error: ") and total.startswith("3 errors")
    assert line.endswith(", in a macro at <text>:3; insert s_waitcnt vmcnt(0) [load] (3 times)")


def test_notes_name_padding_that_can_all_go_at_once():
    rows = ["v_mov_b32 v0, 0", "s_nop 0", "s_nop 3", "v_mov_b32 v1, v0 row_shr:1"]
    rows += ["s_waitcnt vmcnt(0)", LOAD, "s_waitcnt vmcnt(0)", USE]
    assert checked(*rows) == []
    notes = {f.source.line: f.message for f in checked(*rows, notes=True)}
    assert sorted(notes) == [2, 3, 5]
    assert ("can go" in notes[2], "`s_nop 1`" in notes[3], "nothing" in notes[5]) == (True,) * 3


def test_a_nop_that_the_next_block_needs_is_not_noted():
    rows = ["v_mov_b32 v0, 0", "s_nop 1", "top:", "v_mov_b32 v1, v0 row_shr:1", "s_branch top"]
    assert [f for f in checked(*rows, notes=True) if f.level == "note"] == []


def test_each_kernel_starts_idle():
    assert checked("one:", LOAD, "s_endpgm", "two:", USE, "s_endpgm") == []


def test_a_long_branch_is_followed():
    jump = ["s_getpc_b64 s[4:5]", "here:", "s_add_u32 s4, s4, (far-here)&4294967295"]
    jump += ["s_addc_u32 s5, s5, (far-here)>>32", "s_setpc_b64 s[4:5]"]
    assert [f.source.line for f in checked(LOAD, *jump, "s_endpgm", "far:", USE)] == [9]


def test_a_jump_that_cannot_be_followed_is_said_and_drained():
    rows = ["v_readfirstlane_b32 s0, v0", "ds_read_b32 v1, v0", "s_setpc_b64 s[4:5]"]
    assert [(f.level, f.rule) for f in checked(*rows)] == [("warning", "not-followed")]
    assert code(repair("\n".join(rows), "gfx942"))[2:4] == ["s_waitcnt lgkmcnt(0)", "s_nop 1"]


def test_a_shift_that_gfx90a_gets_wrong():
    shift = "v_lshlrev_b64 v[0:1], v7, v[0:1]"
    assert [f.rule for f in checked(shift, arch="gfx90a")] == ["shift-amount"]
    assert checked(shift, "v_mov_b32 v8, 0", arch="gfx90a") == checked(shift) == []
    with pytest.raises(AsyncgenError, match="no wait helps"):
        repair(shift, "gfx90a")


def test_repair_changes_no_line_that_it_need_not():
    text = b"\xef\xbb\xbf.set x, 1\r\n\tDS_READ_B32  v[x], v0 ; caf\xe9\r\n\tv_mov_b32 v2, v[x]"
    before, inserted, after = repair(text, "gfx942").rsplit(b"\r\n", 2)
    assert before + b"\r\n" + after == text
    assert inserted.startswith(b"\ts_waitcnt lgkmcnt(0) // load: v1 of ds_read_b32")
