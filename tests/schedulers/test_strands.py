"""The race check against plain reachability, on random streams that signal one another."""

import itertools
import random

import pytest

from asyncgen import Context, Signal, op, reg
from asyncgen.errors import RaceError
from schedulers import SCHEDULERS, Priority, Sequential
from tests.support import code

SHARED = reg("v0")


class Program:
    """Each signal has one post, made before any wait for it, so nothing can deadlock."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.ctx = Context("gfx942", seed)
        self.numbers = itertools.count()
        self.posts, self.accesses = [], []
        self.root, _ = self.scheduler(frozenset(), 0)

    def scheduler(self, before, depth):
        policy, streams, after = self.rng.choice(list(SCHEDULERS.values())), [], before
        for _ in range(self.rng.randint(1, 3)):
            items, end = self.stream(after if policy is Sequential else before, depth)
            streams.append(items)
            after |= end
        return policy(self.ctx, *streams), after

    def stream(self, before, depth):
        items = []
        for _ in range(self.rng.randint(1, 5)):
            shape = self.rng.random()
            if shape < 0.2 and depth < 2:
                item, before = self.scheduler(before, depth + 1)
            elif shape < 0.35:
                number, writes = next(self.numbers), self.rng.random() < 0.4
                item = op.v_mov_b32(SHARED, 1) if writes else op.ds_write_b32(SHARED, SHARED)
                self.accesses.append((number, writes, before))
                before |= {number}
            elif shape < 0.65 or not self.posts:
                self.posts.append((Signal(), before))
                item = self.posts[-1][0].post()
            else:
                signal, posted = self.rng.choice(self.posts[-3:])
                item, before = signal.wait(), before | posted
            items.append(item)
        return items, before

    def races(self):
        return any(
            (writes or also_writes) and number not in before
            for (number, writes, _), (_, also_writes, before) in itertools.combinations(
                self.accesses, 2
            )
        )


async def test_a_race_is_found_just_where_no_path_orders_two_accesses():
    racing = ordered = 0
    for seed in range(600):
        program = Program(seed)
        if program.races():
            racing += 1
            with pytest.raises(RaceError):
                await program.ctx.schedule(program.root)
        else:
            await program.ctx.schedule(program.root)
            ordered += sum(writes for _, writes, _ in program.accesses) > 1
    assert min(racing, ordered) > 20


async def test_a_wait_can_count_posts_from_before_and_within_a_scheduler():
    ctx, ready = Context("gfx942"), Signal()
    await ctx.schedule([ready.post(), Priority(ctx, ready.post())])
    reader = [ready.wait(3), op.ds_write_b32(SHARED, SHARED)]
    await ctx.schedule(Priority(ctx, reader, [op.v_mov_b32(SHARED, 1), ready.post()]))
    assert code(ctx) == ["v_mov_b32 v0, 1", "ds_write_b32 v0, v0"]
    with pytest.raises(RaceError):
        await ctx.schedule(Priority(ctx, [op.v_mov_b32(SHARED, 1), ready.post()], reader))
