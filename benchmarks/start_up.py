"""What a fresh process takes, in milliseconds of wall time: python -m benchmarks.start_up"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_FIRST_SCHEDULE = """
import time, trio
async def main():
    start = time.perf_counter()
    from asyncgen import Context, op, reg
    from schedulers import Priority
    ctx = Context("gfx942")
    await ctx.schedule(Priority(ctx, op.ds_read_b32(reg("v1"), reg("v0")), op.s_nop(0)))
    print(time.perf_counter() - start)
trio.run(main)
"""
_RUNS = 15
# An installed package has its bytecode.
_CACHING = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
_TARGET = '.amdgcn_target "amdgcn-amd-amdhsa--gfx942"\n'
_FILES = {
    "small.s": "top:\nds_read_b32 v1, v0\ns_waitcnt lgkmcnt(0)\nv_exp_f32 v2, v1\n"
    "ds_read_b32 v3, v0 offset:4\ns_waitcnt lgkmcnt(0)\nv_exp_f32 v4, v3\ns_cbranch_execnz top\n",
    "other.s": "global_load_dword v5, v0, s[0:1]\nv_mov_b32 v6, v5\n",
}
_SMALL_GEMM = "--arch gfx942 --tile 32x32x16"
_COMMANDS = {
    **{
        f"`asyncgen {command}` on a small file": f"{command} small.s"
        for command in ("schedule", "check", "remarks", "report", "optimize")
    },
    "`asyncgen schedule` on two small files": "schedule small.s other.s",
    "`asyncgen report` on a small file, as a page": "report small.s -o small.html",
    "`asyncgen gemm` at a tile of 32x32x16": f"gemm {_SMALL_GEMM}",
    "`asyncgen tune`, one step at that tile": f"tune {_SMALL_GEMM} --steps 1",
}


def _milliseconds(*arguments: str) -> float:
    times = []
    for _ in range(_RUNS):
        with tempfile.TemporaryDirectory() as folder:  # A new one, so that no sweep resumes.
            for name, text in _FILES.items():
                Path(folder, name).write_text(_TARGET + text)
            start = time.perf_counter()
            command = [sys.executable, *arguments]
            subprocess.run(command, capture_output=True, check=True, cwd=folder, env=_CACHING)
            times.append(time.perf_counter() - start)
    return min(times) * 1000


def main() -> None:
    print("| Job | Milliseconds |\n|---|---|")
    first = [sys.executable, "-c", _FIRST_SCHEDULE]
    added = 1000 * min(float(subprocess.check_output(first, env=_CACHING)) for _ in range(_RUNS))
    print(f"| Importing and a first schedule, beyond starting trio | {added:.0f} |")
    for job, command in _COMMANDS.items():
        print(f"| {job} | {_milliseconds('-m', 'asyncgen', *command.split()):.0f} |", flush=True)


if __name__ == "__main__":
    main()
