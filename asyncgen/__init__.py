"""Write AMD GPU assembly from async generators."""

from asyncgen import op
from asyncgen.errors import AsyncgenError
from asyncgen.ir.instruction import Expression, Instruction
from asyncgen.ir.locks import Lock
from asyncgen.ir.pseudo import advance, comment, directive, label, lock, unlock, wait_for
from asyncgen.ir.registers import Register, reg, sext
from asyncgen.ir.signals import Signal
from asyncgen.ir.tokens import ring, token

# The runtime imports `observers` and `schedulers`, which import this package.
lazy from asyncgen.runtime.ahead import run_ahead
lazy from asyncgen.runtime.blocking import generate
lazy from asyncgen.runtime.context import Context
lazy from asyncgen.runtime.values import Value

__all__ = [
    "AsyncgenError",
    "Context",
    "Expression",
    "Instruction",
    "Lock",
    "Register",
    "Signal",
    "Value",
    "advance",
    "comment",
    "directive",
    "generate",
    "label",
    "lock",
    "op",
    "reg",
    "ring",
    "run_ahead",
    "sext",
    "token",
    "unlock",
    "wait_for",
]
