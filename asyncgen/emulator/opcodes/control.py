"""Branches, calls, waits, barriers and the wave's settings."""

from collections.abc import Callable

from asyncgen.emulator.decoding import Decoder, Decoding, Run, scalar_writer
from asyncgen.emulator.errors import Fault
from asyncgen.emulator.values import WORD
from asyncgen.emulator.wave import EXEC, M0, VCC, Pause, Wave

_CONDITIONS: dict[str, Callable[[Wave], object]] = {
    "s_branch": lambda wave: True,
    "s_cbranch_scc0": lambda wave: not wave.scc,
    "s_cbranch_scc1": lambda wave: wave.scc,
    "s_cbranch_vccz": lambda wave: not wave.pair(VCC),
    "s_cbranch_vccnz": lambda wave: wave.pair(VCC),
    "s_cbranch_execz": lambda wave: not wave.pair(EXEC),
    "s_cbranch_execnz": lambda wave: wave.pair(EXEC),
}
_WITHOUT_EFFECT = """
    s_nop v_nop ds_nop s_sleep s_wakeup s_setprio s_incperflevel s_decperflevel s_ttracedata
    v_clrexcp s_icache_inv s_dcache_inv s_dcache_inv_vol s_atc_probe s_atc_probe_buffer
    buffer_wbinvl1 buffer_wbinvl1_vol buffer_invl2 buffer_inv buffer_wbl2
    s_cbranch_cdbgsys s_cbranch_cdbguser s_cbranch_cdbgsys_or_user s_cbranch_cdbgsys_and_user
"""
"""These concern time, caches or a debugger."""
_HW_REG_MODE = 1
_MODELLED_MODE = 0x00FFFFFF
"""The bits above these switch on indexing and skipping."""


def _destination(instruction: Decoding) -> int:
    layout = instruction.layout
    label = layout.statements[instruction.place].jumps_to
    return layout.find(label or str(instruction.role("target")))


def _branch(instruction: Decoding) -> Run:
    taken, place = _CONDITIONS[instruction.name], _destination(instruction)
    return lambda wave: place if taken(wave) else None


def _jump(instruction: Decoding) -> Run:
    """Saves the next address if it has a destination, and jumps if it has a source or a label."""
    layout, source = instruction.layout, instruction.role("src0")
    following = layout.address(instruction.place + 1)
    save = scalar_writer(instruction.role("dst")) if instruction.role("dst") else None
    direct = instruction.role("target") or layout.statements[instruction.place].jumps_to
    known = _destination(instruction) if direct else None
    read = instruction.scalar(source, "b64") if source is not None and not direct else None

    def run(wave: Wave) -> int | None:
        place = layout.place(read(wave)) if read else known
        if save:
            save(wave, following)
        return place

    return run


def _wait(instruction: Decoding) -> Run:
    waits = instruction.effects.waits
    instruction.modifiers.clear()  # They are the counts.

    def run(wave: Wave) -> None:
        for counter, count in waits:
            wave.counters.wait(counter, count)

    return run


def _end(wave: Wave) -> Pause:
    if wave.cached_store:
        raise Fault(f"{wave.cached_store} may be lost, since no s_dcache_wb follows it")
    return Pause.END


def _trap(wave: Wave) -> None:
    raise Fault("the kernel traps")


def _mode_field(immediate: int) -> tuple[int, int]:
    """The shift and mask of a hwreg()."""
    if immediate & 63 != _HW_REG_MODE:
        raise Fault("the emulator lacks every hardware register but HW_REG_MODE")
    shift, size = immediate >> 6 & 31, (immediate >> 11 & 31) + 1
    return shift, (1 << size) - 1 << shift & WORD


def _get_mode(instruction: Decoding) -> Run:
    write = scalar_writer(instruction.operands[0])
    shift, mask = _mode_field(instruction.operands[1])
    return lambda wave: write(wave, (wave.settings.mode & mask) >> shift)


def _set_mode(instruction: Decoding) -> Run:
    shift, mask = _mode_field(instruction.operands[0])
    read = instruction.scalar(instruction.operands[1])

    def run(wave: Wave) -> Pause:
        mode = wave.settings.mode & ~mask | read(wave) << shift & mask
        if mode & ~_MODELLED_MODE:
            raise Fault("the emulator lacks the top eight bits of MODE")
        wave.settings = wave.settings._replace(mode=mode)
        return Pause.NEW_SETTINGS

    return run


def _set_indexing(instruction: Decoding) -> Run:
    """M0 holds the index in its low byte, and which operands take it in bits 12 to 15."""
    action = instruction.name.removeprefix("s_set_gpr_idx_")
    index = instruction.scalar(instruction.operands[0]) if action in ("on", "idx") else None
    operands = instruction.operands[-1] if action in ("on", "mode") else None

    def run(wave: Wave) -> Pause:
        m0 = wave.scalars[M0]
        if index:
            m0 = m0 & ~0xFF | index(wave) & 0xFF
        if operands is not None:
            m0 = m0 & ~0xF000 | (operands & 15) << 12
        wave.scalars[M0] = m0
        on = action == "on" or (action != "off" and wave.settings.indexed != 0)
        wave.settings = wave.settings._replace(
            indexed=on * (m0 >> 12 & 15), displacement=on * (m0 & 0xFF)
        )
        return Pause.NEW_SETTINGS

    return run


def _always(run: Run) -> Decoder:
    return lambda instruction: run


DECODERS: dict[str, Decoder] = {
    **dict.fromkeys(_CONDITIONS, _branch),
    **dict.fromkeys(_WITHOUT_EFFECT.split(), _always(lambda wave: None)),
    **dict.fromkeys(("s_getpc_b64", "s_setpc_b64", "s_swappc_b64", "s_call_b64"), _jump),
    **{f"s_set_gpr_idx_{action}": _set_indexing for action in ("on", "off", "idx", "mode")},
    "s_waitcnt": _wait,
    "s_barrier": _always(lambda wave: Pause.BARRIER),
    "s_endpgm": _always(_end),
    "s_trap": _always(_trap),
    "s_getreg_b32": _get_mode,
    "s_setreg_b32": _set_mode,
    "s_setreg_imm32_b32": _set_mode,
}
