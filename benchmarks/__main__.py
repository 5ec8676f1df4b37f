"""Runs every benchmark, each in a fresh process so that none warms another's caches."""

import subprocess
import sys

BENCHMARKS = (
    "scheduling",
    "features",
    "checking",
    "scaling",
    "memory",
    "start_up",
    "gemm",
    "emulator",
    "schedules",
)

for name in BENCHMARKS:
    print(f"\n## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
