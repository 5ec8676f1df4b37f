"""`s_wait_alu`, which waits for results and reads that the ALUs and memory units have pending."""

import functools
from typing import Any

from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction
from asyncgen.isa.immediates import FIELDS

NAME = "s_wait_alu"
EVERY_FIELD = tuple(FIELDS[12, NAME])
SALU_SGPR, VALU_SGPR, VALU_VCC = "depctr_sa_sdst", "depctr_va_sdst", "depctr_va_vcc"
MEMORY_SOURCES = "depctr_vm_vsrc"


@functools.cache
def alu_wait(*fields: str) -> Instruction:
    """The one instruction that waits for zero on just these fields."""
    modifiers: dict[str, Any] = dict.fromkeys(fields, 0)
    return Instruction(NAME, **modifiers)


def drained(wait: Effects) -> frozenset[str]:
    """The fields on which an `s_wait_alu` waits for zero."""
    immediate = wait.operands[0] if wait.operands else None
    return _drained(immediate) if isinstance(immediate, int) else frozenset()


@functools.lru_cache(maxsize=256)
def _drained(immediate: int) -> frozenset[str]:
    return frozenset(name for name, field in FIELDS[12, NAME].items() if not field.read(immediate))
