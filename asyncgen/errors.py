"""The errors that asyncgen raises for a mistake in its input."""

from collections.abc import Iterable
lazy import difflib


class AsyncgenError(Exception):
    """The job cannot be done, or cannot be shown to be safe."""


class InstructionError(AsyncgenError):
    """The assembler would refuse this instruction, or its effects cannot be judged."""


class UnknownOpcodeError(InstructionError, AttributeError):
    """No such mnemonic. Also an AttributeError, so that `hasattr(op, name)` works."""


class RegisterError(AsyncgenError):
    """A register ran out, or was used while it held nothing or something else."""


class LockError(AsyncgenError):
    """A lock was misused or forgotten."""


class DeadlockError(LockError):
    """Every stream is waiting for another."""


class RaceError(AsyncgenError):
    """The result would depend on the order of streams that nothing orders."""


class ReadError(AsyncgenError):
    """Assembly text or an object file could not be read."""


class ToolchainError(AsyncgenError):
    """LLVM is missing, or refused its input."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return "; did you mean ...?" with the nearest known word, or nothing if none is near."""
    nearest = difflib.get_close_matches(word, known, n=1)
    return f"; did you mean {nearest[0]}?" if nearest else ""
