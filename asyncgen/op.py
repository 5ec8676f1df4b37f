"""A constructor for every mnemonic: `op.v_add_f32(d, a, b, comment="sum")`.

Operands come in assembly order, and modifiers as keywords: `offset=16`, `offen=True`.
"""

import sys
from collections.abc import Callable

from asyncgen.errors import UnknownOpcodeError, suggestion
from asyncgen.ir.instruction import Instruction, Made, ModifierValue, Operand
from asyncgen.isa.opcodes import all_mnemonics

_Constructor = Callable[..., Instruction]


def _constructor(name: str) -> _Constructor:
    caller_frame = sys._getframe
    usual = "vmcnt" if name == "s_waitcnt" else "offset"

    # This is `spelled` written out, since every instruction of every program passes through it.
    def construct(
        *operands: Operand, comment: str = "", value: object = None, **modifiers: ModifierValue
    ) -> Instruction:
        instruction = Made()
        spelling = (name, operands) if value is None else (name, operands, (usual, value))
        instruction._spelling = (*spelling, *modifiers.items()) if modifiers else spelling
        instruction._comment = comment
        caller = caller_frame(1)
        instruction._origin = caller.f_code
        instruction._position = caller.f_lasti
        return instruction

    # The usual modifier takes the place of `value`, which spares filling and unpacking a dict.
    names = tuple(usual if local == "value" else local for local in construct.__code__.co_varnames)
    construct.__code__ = construct.__code__.replace(co_varnames=names)
    construct.__kwdefaults__ = {"comment": "", usual: None}
    construct.__name__ = construct.__qualname__ = name
    return construct


def __getattr__(name: str) -> Callable[..., Instruction]:
    if name.startswith("_"):
        raise AttributeError(name)
    if name not in all_mnemonics():
        raise UnknownOpcodeError(f"no target has {name}{suggestion(name, all_mnemonics())}")
    constructor = globals()[name] = _constructor(name)
    return constructor


def __dir__() -> list[str]:
    return sorted(all_mnemonics())
