"""Seeded schedules give bytes that no Python release, hash seed or event loop may change.

The digests are the same on CPython 3.11, 3.12, 3.13 and 3.15. Only a deliberate change to the
example, a rule or a scheduler should move them.
"""

import functools
import hashlib

import pytest

from asyncgen import Context, generate
from asyncgen.asm.optimizing import optimize
from examples.gemm import gemm
from schedulers import Priority, Random


@pytest.mark.parametrize("backend", ["trio", "asyncio"])
def test_the_bytes_are_those_of_every_python(backend, monkeypatch):
    monkeypatch.delenv("ASYNCGEN_SEED", raising=False)
    texts = []
    for scheduler in (Random, functools.partial(Priority, cost="linear-weighted")):
        ctx = Context("gfx942", seed=5)
        texts.append(generate(ctx, gemm(ctx, scheduler), backend=backend).encode())
    texts.append(optimize(texts[0], seed=2, steps=4)[1].text)
    digests = [hashlib.sha256(text).hexdigest()[:12] for text in texts]
    assert digests == ["d2e2159f0160", "84e329469480", "9ff87d63b99d"]
