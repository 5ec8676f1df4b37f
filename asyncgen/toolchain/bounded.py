"""Running an LLVM tool to its end on input that may ask for any amount of work."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from subprocess import DEVNULL, Popen, TimeoutExpired
from typing import NamedTuple

SECONDS = 120
MEMORY_BYTES = 1 << 30
_LOOKS_A_SECOND = 5


class Outcome(NamedTuple):
    status: int
    stdout: bytes
    stderr: bytes
    exceeded: bool
    """Whether it died, as it does past its time, its memory or the size of its output."""


def run_bounded(
    command: Sequence[str | Path], output_bytes: int, cpu_seconds: int = SECONDS
) -> Outcome:
    """Run a command that may write `output_bytes` to each file.

    On systems other than Linux, only its wall time is bounded.
    """
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        with Popen(command, stdin=DEVNULL, stdout=stdout, stderr=stderr) as process:
            try:
                _limit(process.pid, output_bytes, cpu_seconds)
                _wait(process, stderr.fileno())
            finally:
                process.kill()
        stdout.seek(0)
        stderr.seek(0)
        output, errors = stdout.read(), stderr.read()
    # Out of memory, LLVM dies of one signal or another, and does not always say why.
    exceeded = len(output) >= output_bytes or (process.returncode < 0 and b"error:" not in errors)
    return Outcome(process.returncode, output, errors, exceeded)


def _wait(process: Popen[bytes], stderr: int) -> None:
    """Wait for its end, its time limit or its first error, after which LLVM would go on."""
    for _ in range(SECONDS * _LOOKS_A_SECOND):
        # One more round gives it time to finish the message.
        failed = b"error:" in os.pread(stderr, 1 << 20, 0)
        with contextlib.suppress(TimeoutExpired):
            process.wait(1 / _LOOKS_A_SECOND)
        if failed or process.returncode is not None:
            return


def _limit(pid: int, output_bytes: int, cpu_seconds: int) -> None:
    if sys.platform == "linux":
        import resource

        for kind, most in (
            (resource.RLIMIT_FSIZE, output_bytes),
            (resource.RLIMIT_DATA, MEMORY_BYTES),
            (resource.RLIMIT_CPU, cpu_seconds),
            (resource.RLIMIT_CORE, 0),
        ):
            # It has ended already, or the user's own limit is lower.
            with contextlib.suppress(ProcessLookupError, PermissionError, ValueError):
                resource.prlimit(pid, kind, (most, most))
