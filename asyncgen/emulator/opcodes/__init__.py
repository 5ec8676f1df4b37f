"""The instruction families. Each module describes its own by table."""

from asyncgen.emulator.decoding import Decoder, Decoding, Run
from asyncgen.emulator.errors import Fault
from asyncgen.emulator.opcodes import (
    control,
    conversions,
    cross_lane,
    data_share,
    floating,
    integer,
    matrix,
    packed,
    scalar,
    scalar_memory,
    vector_memory,
)
from asyncgen.isa.modifiers import spell_modifier

_DECODERS: dict[str, Decoder] = {
    name: decoder
    for family in (
        scalar, control, scalar_memory, integer, floating, conversions, packed, cross_lane,
        data_share, vector_memory,
    )
    for name, decoder in family.DECODERS.items()
}  # fmt: skip

_CACHE_POLICIES = ("glc", "slc", "scc", "nt", "sc0", "sc1")
"""There are no caches. Where one of these makes an atomic return a value, its effects show it."""


def find(name: str) -> Decoder | None:
    return _DECODERS.get(name) or matrix.find(name)


def decode(instruction: Decoding) -> Run:
    """Raises Fault for an opcode or a modifier that the emulator lacks."""
    decoder = find(instruction.name)
    if decoder is None:
        raise Fault(f"the emulator lacks the opcode {instruction.name}")
    run = decoder(instruction)
    for name, value in instruction.modifiers.items():
        does_nothing = value == 0 or (isinstance(value, tuple) and not any(value))
        if name not in _CACHE_POLICIES and not does_nothing:
            raise Fault(f"the emulator lacks the modifier {spell_modifier(name, value)} here")
    return run
