"""Global, flat, scratch and buffer instructions."""

from asyncgen.emulator.decoding import Decoder, Decoding, Run
from asyncgen.emulator.opcodes import transfers
from asyncgen.emulator.opcodes.addressing import LOCATORS
from asyncgen.emulator.opcodes.transfers import MEMORY_ATOMICS, Locate, Width, data_reader
from asyncgen.emulator.values import LANES, WORD
from asyncgen.emulator.wave import M0, Wave

_WIDTHS = transfers.with_halves(
    {
        **{f"{sign}byte": Width(1, sign == "s") for sign in ("", "u", "s")},
        **{f"{sign}short": Width(2, sign == "s") for sign in ("", "u", "s")},
        "dword": Width(4),
        **{f"dwordx{count}": Width(4 * count) for count in (2, 3, 4)},
    }
)


def _load_to_lds(instruction: Decoding, locate: Locate, width: Width, offset: int) -> Run:
    """Lanes land side by side from M0 on. The instruction's offset applies at both ends."""
    instruction.take("lds")
    places = LANES * (16 if width.size > 4 else 4) + offset
    m0_bits = 0x3FFFF if instruction.target.name == "gfx950" else 0xFFFF

    def run(wave: Wave) -> None:
        data = width.extend(transfers.gather(wave, locate(wave), width.size))
        starts = places + (wave.scalars[M0] & m0_bits) & WORD
        transfers.scatter(wave, transfers.piece(wave.lds, wave.active, starts, data.shape[1]), data)

    return run


def _move(instruction: Decoding) -> Run:
    space, action, name = instruction.name.replace("_lds", "").split("_", 2)
    width, offset = _WIDTHS[name], instruction.take("offset", 0)
    locate = LOCATORS[space](instruction, width.size, offset)
    if "to_lds" in instruction.traits:
        return _load_to_lds(instruction, locate, width, offset)
    if action == "load":
        return transfers.load(instruction, locate, width)
    return transfers.store(data_reader(instruction.role("data")), locate, width)


def _atomic(instruction: Decoding) -> Run:
    space, _, name = instruction.name.split("_", 2)
    atomic, data = MEMORY_ATOMICS[name], instruction.role("data")
    locate = LOCATORS[space](instruction, atomic.size, instruction.take("offset", 0))
    destination = instruction.role("dst")
    if space == "buffer" and instruction.effects.writes:
        destination = data[: atomic.size // 4]
    return transfers.update(atomic, data_reader(data), locate, destination)


DECODERS: dict[str, Decoder] = {
    **{
        f"{space}_{action}_{name}": _move
        for space in LOCATORS
        for action in ("load", "load_lds", "store")
        for name in _WIDTHS
    },
    **{f"{space}_atomic_{name}": _atomic for space in LOCATORS for name in MEMORY_ATOMICS},
}
