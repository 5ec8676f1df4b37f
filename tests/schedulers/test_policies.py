"""The order in which each scheduler emits. The expected orders are those of rocRoller's tests."""

import itertools
import random

import pytest

from asyncgen import (
    AsyncgenError,
    Context,
    Instruction,
    Lock,
    comment,
    directive,
    label,
    lock,
    op,
    reg,
    unlock,
)
from schedulers import (
    SCHEDULERS,
    Cooperative,
    Priority,
    Random,
    RoundRobin,
    Sequential,
    scheduler_named,
)
from schedulers.costs import LinearWeighted, cost_named, min_nops, uniform, waitcnt_nops
from tests.support import allocated, code, lines, named, stream


@pytest.fixture
def ctx():
    return Context("gfx90a", strict=False)


def big_mfma(v, first):
    return Instruction("v_mfma_f32_32x32x1f32", [v[first]], v[first + 1 : first + 4])


def small_mfma(acc, a, b):
    return Instruction("v_mfma_f32_16x16x4f32", [acc], [a, b, acc])


def or_(result, a, b):
    return Instruction("v_or_b32", [result], [a, b])


async def commented(ctx, with_comments=True):
    """One of everything that a stream can yield, with comments in between."""

    def notes(*numbers):
        return [comment(f"note {number}") for number in numbers if with_comments]

    with ctx.vgpr() as value:
        yield Instruction("s_sub_u32", comment="on an instruction")
        yield notes(1, 2)
        yield Instruction("s_add_u32", comment="on an instruction")
        yield notes(3)
        yield op.s_nop(0, comment="a nop")
        yield lock(Lock.SCC, "taking")
        yield unlock("releasing")
        yield notes(4, 5)
        yield value.allocate()
        yield notes(6)
        yield directive(".set .amdgcn.next_free_vgpr, 0")
        yield label("FooLabel")
        yield notes(7)
        yield op.s_waitcnt(vmcnt=0, lgkmcnt=0, expcnt=0)
        yield notes(8)


@pytest.mark.parametrize("policy", [Sequential, RoundRobin, Random, Cooperative, Priority])
def test_schedulers_are_found_by_name(policy):
    assert scheduler_named(policy.__name__) is policy
    assert [scheduler_named(name) for name in SCHEDULERS] == list(SCHEDULERS.values())


@pytest.mark.parametrize("name", ["Count", "fjdksl", ""])
def test_an_unknown_name_lists_the_choices(name):
    with pytest.raises(AsyncgenError, match="round-robin"):
        scheduler_named(name)
    with pytest.raises(AsyncgenError, match="min-nops"):
        cost_named(name)


async def test_comments_follow_the_instruction_before_them_and_all_else_takes_a_turn(ctx):
    await ctx.schedule(RoundRobin(ctx, commented(ctx), named(*["other"] * 8)))
    assert ctx.output().splitlines() == lines("""
        s_sub_u32 // on an instruction
        // note 1
        // note 2
        other
        s_add_u32 // on an instruction
        // note 3
        other
        s_nop 0 // a nop
        other
        // taking
        // releasing
        // note 4
        // note 5
        other
        // note 6
        other
        .set .amdgcn.next_free_vgpr, 0
        other
        FooLabel:
        // note 7
        other
        s_waitcnt vmcnt(0) lgkmcnt(0) expcnt(0)
        // note 8
        other
    """)


async def test_leading_comments_travel_with_the_first_instruction(ctx):
    inner = RoundRobin(ctx, stream(comment("inner"), Instruction("b")))
    await ctx.schedule(RoundRobin(ctx, named("a"), stream(comment("outer"), inner)))
    assert ctx.output().splitlines() == ["a", "// outer", "// inner", "b"]


async def test_a_stream_of_comments_alone_is_not_lost(ctx):
    await ctx.schedule(Sequential(ctx, named("a"), stream(comment("alone")), named("b")))
    assert ctx.output().splitlines() == ["a", "// alone", "b"]


@pytest.mark.parametrize(
    ("policy", "order"),
    [(Sequential, "a1 a2 a3 b1 b2 b3 b4"), (RoundRobin, "a1 b1 a2 b2 a3 b3 b4")],
)
async def test_plain_orders(ctx, policy, order):
    await ctx.schedule(policy(ctx, named("a1", "a2", "a3"), named("b1", "b2", "b3", "b4")))
    assert code(ctx) == order.split()


async def test_round_robin_keeps_its_place_when_a_stream_ends(ctx):
    await ctx.schedule(RoundRobin(ctx, named("a1", "a2"), named("b1"), named("c1", "c2")))
    assert code(ctx) == ["a1", "b1", "c1", "a2", "c2"]


async def shuffled(seed, with_comments=True):
    ctx = Context("gfx90a", seed, strict=False)
    fillers = (named(*(f"s_add_u32 {i}" for i in range(100))) for _ in range(2))
    await ctx.schedule(Random(ctx, commented(ctx, with_comments), *fillers))
    return ctx.output()


@pytest.mark.parametrize("seed", [0, 1, 4, 8, 15, 16, 23, 42])
async def test_random_follows_the_seed_alone(seed, monkeypatch):
    first, other = await shuffled(seed), await shuffled(seed + 1)
    assert await shuffled(seed) == first
    assert code(await shuffled(seed, with_comments=False)) == code(first)
    assert other != first
    monkeypatch.setenv("ASYNCGEN_SEED", str(seed))
    assert await shuffled(seed + 1) == first
    for output in (first, other):
        assert "// note 1\n// note 2\n" in output
        assert "// taking\n// releasing\n// note 4\n// note 5\n" in output


@pytest.mark.parametrize(
    ("policy", "order"),
    [(Cooperative, "v_or_b32 b1 b2 b3 b4 mfma"), (Priority, "v_or_b32 b1 b2 mfma b3 b4")],
)
async def test_another_stream_fills_the_wait_states(ctx, policy, order):
    v, (a,) = allocated(ctx, "v", 6), allocated(ctx, "a", 1)
    first = stream(or_(v[2], v[0], v[1]), small_mfma(a, v[0], v[2]))
    await ctx.schedule(policy(ctx, first, named("b1", "b2", "b3", "b4"), cost=min_nops))
    whole = {"v_or_b32": "v_or_b32 v2, v0, v1", "mfma": "v_mfma_f32_16x16x4f32 a0, v0, v2, a0"}
    assert code(ctx) == [whole.get(word, word) for word in order.split()]


async def test_cooperative_has_momentum(ctx):
    v, a = allocated(ctx, "v", 6), allocated(ctx, "a", 2)
    streams = [
        stream(or_(v[2], v[0], v[1])),
        stream(Instruction("two"), small_mfma(a[0], v[0], v[2])),
        stream(Instruction("three"), small_mfma(a[1], v[0], v[2])),
    ]
    await ctx.schedule(Cooperative(ctx, *streams, cost=min_nops))
    assert code(ctx) == lines("""
        v_or_b32 v2, v0, v1
        two
        three
        v_mfma_f32_16x16x4f32 a1, v0, v2, a1
        v_mfma_f32_16x16x4f32 a0, v0, v2, a0
    """)


async def test_cooperative_takes_the_cheapest_when_all_cost(ctx):
    v, out = allocated(ctx, "v", 16), allocated(ctx, "v", 4)
    x2, x3, x4, x5 = map(Instruction, ["x2", "x3", "x4", "x5"])
    streams = [
        stream(big_mfma(v, 0), big_mfma(v, 4), big_mfma(v, 8)),
        stream(x2, or_(out[0], v[0], v[1]), x3, or_(out[1], v[8], v[9])),
        stream(x4, big_mfma(v, 12), or_(out[2], v[4], v[5]), x5, or_(out[3], v[12], v[13])),
    ]
    await ctx.schedule(Cooperative(ctx, *streams, cost=min_nops))
    assert code(ctx) == lines("""
        v_mfma_f32_32x32x1f32 v0, v1, v2, v3
        v_mfma_f32_32x32x1f32 v4, v5, v6, v7
        v_mfma_f32_32x32x1f32 v8, v9, v10, v11
        x2
        x4
        v_mfma_f32_32x32x1f32 v12, v13, v14, v15
        s_nop 13
        v_or_b32 v16, v0, v1
        x3
        v_or_b32 v17, v8, v9
        v_or_b32 v18, v4, v5
        x5
        v_or_b32 v19, v12, v13
    """)


async def test_priority_returns_to_the_earliest_stream(ctx):
    v, out = allocated(ctx, "v", 16), allocated(ctx, "v", 4)
    x2, x3, x4, x5, x6 = map(Instruction, ["x2", "x3", "x4", "x5", "x6"])
    streams = [
        stream(
            [big_mfma(v, 0), x2, or_(out[0], v[0], v[1])],
            [big_mfma(v, 4), x3, or_(out[1], v[4], v[5])],
            [big_mfma(v, 8), x4, or_(out[2], v[8], v[9])],
        ),
        stream(x5, big_mfma(v, 12), or_(out[2], v[4], v[5]), x6, or_(out[3], v[12], v[13])),
        named("x7", "x8", "x9", "x10"),
    ]
    await ctx.schedule(Priority(ctx, *streams, cost=min_nops))
    assert code(ctx) == lines("""
        v_mfma_f32_32x32x1f32 v0, v1, v2, v3
        x2
        x5
        v_mfma_f32_32x32x1f32 v12, v13, v14, v15
        v_or_b32 v18, v4, v5
        x6
        x7
        x8
        x9
        x10
        s_nop 9
        v_or_b32 v16, v0, v1
        v_mfma_f32_32x32x1f32 v4, v5, v6, v7
        x3
        v_or_b32 v19, v12, v13
        s_nop 15
        s_nop 0
        v_or_b32 v17, v4, v5
        v_mfma_f32_32x32x1f32 v8, v9, v10, v11
        x4
        s_nop 15
        s_nop 1
        v_or_b32 v18, v8, v9
    """)


@pytest.mark.parametrize("policy", [Cooperative, Priority])
async def test_a_uniform_cost_gives_the_sequential_order(policy):
    async def run(make):
        ctx = Context("gfx90a", strict=False)
        v, (a,) = allocated(ctx, "v", 6), allocated(ctx, "a", 1)
        streams = [
            stream(or_(v[2], v[0], v[1]), small_mfma(a, v[0], v[2])),
            named("b1", "b2", "b3", "b4"),
            stream(big_mfma(v, 0)),
            stream(Instruction("x2"), or_(v[4], v[0], v[1])),
            stream(Instruction("x3"), or_(v[4], v[0], v[1])),
        ]
        await ctx.schedule(make(ctx, *streams))
        return ctx.output()

    assert await run(lambda *given: policy(*given, cost=uniform)) == await run(Sequential)


def load_and_use():
    return stream(op.ds_read_b32(reg("v1"), reg("v0")), op.v_mov_b32(reg("v2"), reg("v1")))


@pytest.mark.parametrize(
    ("cost", "place"),
    [(min_nops, 3), (waitcnt_nops, 1), ("waitcnt-nops", 1), (LinearWeighted(), 1)],
)
async def test_costs_that_count_waits_put_other_work_first(cost, place):
    ctx = Context("gfx90a")
    await ctx.schedule(Priority(ctx, load_and_use(), [op.s_mov_b32(reg("s0"), 1)], cost=cost))
    assert code(ctx).index("s_mov_b32 s0, 1") == place


@pytest.mark.parametrize(
    ("weights", "first"),
    [
        ({}, "ds_read_b32"),
        ({"queue_depth": 1}, "v_mfma_f32_4x4x1f32"),
        ({"queue_depth": 1, "stall_cycles": 1}, "ds_read_b32"),
        ({"classes": {"ds": 1, "mfma": 1}}, "v_mov_b32"),
        ({"classes": {"ds": 2, "mfma": 2}, "registers": 3}, "ds_read_b32"),
    ],
)
async def test_each_weight_sways_the_choice_as_the_plain_function_does(weights, first):
    zero = dict.fromkeys(["nops", "waits", "stall_cycles", "queue_depth", "registers"], 0)
    weighted = LinearWeighted(**{**zero, "classes": {}, **weights})
    for cost in (weighted, lambda forecast: weighted(forecast)):
        ctx = Context("gfx90a")
        v0 = reg("v0")
        ctx.reserve(reg("v[0:7]"))
        ctx.emit(op.ds_read_b32(reg("v1"), v0))
        ctx.emit(op.v_mfma_f32_32x32x1f32(reg("a[0:31]"), v0, v0, 0))
        candidates = [
            op.ds_read_b32(reg("v2"), v0),
            op.v_mfma_f32_4x4x1f32(reg("a[32:35]"), v0, v0, 0),
            op.v_mov_b32(ctx.vgpr(), 0),
        ]
        if "registers" not in weights and "classes" not in weights:
            del candidates[2]
        await ctx.schedule(Priority(ctx, *candidates, cost=cost))
        assert code(ctx)[2].split()[0] == first


@pytest.mark.parametrize("price", [-1, float("nan")])
async def test_a_cost_is_never_negative(ctx, price):
    with pytest.raises(AsyncgenError, match="never negative"):
        await ctx.schedule(Priority(ctx, named("a"), named("b"), cost=lambda _: price))
    with pytest.raises(AsyncgenError, match="not negative"):
        LinearWeighted(nops=price)


async def test_an_infinite_cost_still_goes_in_the_end(ctx):
    await ctx.schedule(Priority(ctx, named("a"), named("b"), cost=lambda _: float("inf")))
    assert code(ctx) == ["a", "b"]


async def test_a_cost_sees_what_a_nested_scheduler_would_emit(ctx):
    nested = RoundRobin(ctx, named("dear"), named("cheap"))
    prices = {"dear": 3, "cheap": 1, "middle": 2}
    await ctx.schedule(
        Priority(ctx, nested, named("middle"), cost=lambda f: prices[f.effects.text])
    )
    assert code(ctx) == ["middle", "dear", "cheap"]


@pytest.mark.parametrize("policy", SCHEDULERS.values())
async def test_streams_can_be_added_while_it_runs(ctx, policy):
    async def spawn(depth):
        yield Instruction(f"before{depth}")
        if depth < 3:
            scheduler.add(spawn(depth + 1))
        yield Instruction(f"after{depth}")

    scheduler = policy(ctx, spawn(0))
    await ctx.schedule(scheduler)
    order = code(ctx)
    assert sorted(order) == sorted(f"{when}{n}" for when in ("before", "after") for n in range(4))
    assert [name for name in order if "before" in name] == [f"before{n}" for n in range(4)]
    with pytest.raises(AsyncgenError, match="finished"):
        scheduler.add([])


@pytest.mark.parametrize("policy", SCHEDULERS.values())
async def test_no_depth_of_nesting_meets_the_recursion_limit(ctx, policy):
    async def generators(depth):
        yield generators(depth - 1) if depth else Instruction("deep")

    nested = generators(3000)
    for _ in range(1100):
        nested = policy(ctx, nested, named("beside"))
    await ctx.schedule(nested)
    assert sorted(code(ctx)) == ["beside"] * 1100 + ["deep"]


@pytest.mark.parametrize("policy", [Priority, Cooperative])
@pytest.mark.parametrize("weighted", [LinearWeighted(), min_nops, waitcnt_nops])
async def test_the_shortcuts_for_weights_choose_as_the_plain_function_does(policy, weighted):
    def body(first):
        draw, v = random.Random(first), reg(f"v[{first}:{first + 7}]")
        for _ in range(150):
            a, b = draw.sample(list(v), 2)
            yield draw.choice(
                [
                    op.v_mfma_f32_16x16x16f16(v[4:], v[:2], v[2:4], v[4:]),
                    op.ds_read_b32(a, b),
                    op.global_load_dword(a, b, reg("s[0:1]")),
                    op.v_add_u32(a, a, b),
                ]
            )

    outputs = []
    for cost in (weighted, lambda forecast: weighted(forecast)):
        ctx = Context("gfx90a")
        await ctx.schedule(policy(ctx, *map(body, range(0, 40, 8)), cost=cost))
        outputs.append(ctx.output())
    assert outputs[0] == outputs[1]


async def test_an_outer_schedulers_weights_do_not_sway_an_inner_one():
    ctx, v0 = Context("gfx90a"), reg("v0")
    zero = {"nops": 0, "waits": 0, "stall_cycles": 0, "queue_depth": 0, "registers": 0}
    dear, cheap = op.s_sleep(1), op.v_mov_b32(v0, 1)
    inner = Priority(ctx, dear, cheap, cost=LinearWeighted(**zero, classes={"salu": 2, "valu": 1}))
    outer = LinearWeighted(**zero, classes={"salu": 3, "valu": 9})
    await ctx.schedule(Priority(ctx, inner, op.s_sleep(2), cost=outer))
    assert code(ctx) == ["s_sleep 2", "v_mov_b32 v0, 1", "s_sleep 1"]


@pytest.mark.parametrize("seed", range(30))
async def test_nested_costs_choose_as_if_every_level_were_asked(seed):
    def tree(ctx, draw, policies, costs, depth):
        if not depth or draw.random() < 0.2:
            v = [reg(f"v{draw.randrange(6)}") for _ in range(12)]
            makers = (op.v_mov_b32, op.v_mov_b32, op.v_rcp_f32, op.ds_read_b32)
            return [draw.choice(makers)(a, b) for a, b in itertools.pairwise(v)]
        children = [tree(ctx, draw, policies, costs, depth - 1) for _ in range(draw.randint(1, 3))]
        return draw.choice(policies)(ctx, *children, cost=draw.choice(costs))

    async def text(policies):
        ctx, draw = Context("gfx942"), random.Random(seed)
        ctx.allow_races(reg("v[0:5]"))
        names = ["min-nops", "waitcnt-nops", "linear-weighted", "uniform"]
        await ctx.schedule(tree(ctx, draw, policies, draw.sample(names, draw.randint(1, 2)), 4))
        return ctx.output()

    subclasses = [type("Asked", (policy,), {}) for policy in (Priority, Cooperative)]
    assert await text([Priority, Cooperative]) == await text(subclasses)


@pytest.mark.parametrize("policy", [Priority, Cooperative])
@pytest.mark.parametrize("seed", range(5))
async def test_deep_nests_choose_as_if_every_level_were_asked(policy, seed):
    async def text(policy):
        rng, ctx, numbers = random.Random(seed), Context("gfx942"), itertools.count()
        ctx.allow_races(reg("v[0:3]"))

        def items():
            for _ in range(rng.randint(0, 3)):
                register = reg(f"v{rng.randrange(4)}")
                yield op.v_mov_b32(register, next(numbers))
                yield op.v_mov_b32_dpp(register, register, row_shr=1) if rng.random() < 0.3 else ()

        nested = ()
        for _ in range(80):
            streams = [[list(items()), nested, list(items())], list(items())]
            nested = policy(ctx, *(streams if rng.random() < 0.9 else streams[::-1]))
        await ctx.schedule(nested)
        return ctx.output()

    assert await text(policy) == await text(type("Asked", (policy,), {}))
