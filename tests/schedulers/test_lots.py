"""Among many streams, parking those that are held back changes no choice."""

import random

import pytest

from asyncgen import Context, Lock, Signal, op, reg
from schedulers import Cooperative, Priority, Random, RoundRobin

VCC, M0, S0, V0 = map(reg, ("vcc", "m0", "s0", "v0"))


def streams(rng, count):
    signals = []
    for number in range(count):
        sections = [
            [op.v_cmp_eq_u32(VCC, number, V0), op.v_cndmask_b32(V0, 0, V0, VCC)],
            [op.s_cmp_eq_u32(S0, number), op.s_cselect_b32(S0, S0, number)],
            [op.s_mov_b32(M0, number).lock(Lock.M0), op.s_sleep(1), op.s_sleep(2).unlock()],
            [op.s_sleep(number).lock(Lock.Branch), op.s_sleep(3).unlock()],
            [op.ds_read_b32(V0, V0, offset=number)],
            [signal.wait() for signal in rng.sample(signals, min(2, number))],
        ]
        signals.append(Signal())
        items = rng.choices(sections, k=rng.randint(0, 4))
        items.insert(rng.randint(0, len(items)), signals[-1].post())
        yield items


@pytest.mark.parametrize("policy", [RoundRobin, Random, Priority, Cooperative])
@pytest.mark.parametrize("seed", range(8))
async def test_the_order_is_that_of_asking_each(policy, seed, monkeypatch):
    async def text():
        rng, ctx = random.Random(seed), Context("gfx942", seed)
        ctx.allow_races(S0, V0)
        given = list(streams(rng, 40))
        rng.shuffle(given)
        priced = policy in (Priority, Cooperative) and seed % 2
        await ctx.schedule(policy(ctx, *given, **({"cost": "linear-weighted"} if priced else {})))
        return ctx.output()

    parked = await text()
    monkeypatch.setattr("schedulers.choosing.FEWEST_STREAMS", 1000)
    assert parked == await text()
