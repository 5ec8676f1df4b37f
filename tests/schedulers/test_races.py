import pytest

from asyncgen import AsyncgenError, Context, Signal, op, reg, token
from asyncgen.errors import RaceError, RegisterError
from schedulers import Cooperative, Pattern, Priority, Random, RoundRobin, Sequential
from tests.support import code

v0, v1, v2, v3 = reg("v[0:3]")
WRITE, READ = op.v_mov_b32(v0, 1), op.v_mov_b32(v1, v0)
concurrent = pytest.mark.parametrize("policy", [RoundRobin, Random, Cooperative, Priority])


@pytest.fixture
def ctx():
    return Context("gfx942")


@concurrent
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "pair",
    [
        (WRITE, READ),
        (WRITE, op.v_mov_b32(v0, 2)),
        (op.s_movreld_b32(reg("s4"), reg("s0")), op.s_mov_b32(reg("s9"), reg("s5"))),
        (op.ds_read_b32(v1, v0), op.s_barrier()),
        (op.ds_read_b32(v1, v0).on(token("a")), op.ds_write_b32(v2, v3).on(token("a"))),
    ],
)
async def test_a_race_is_an_error_under_every_schedule(ctx, policy, order, pair):
    first, second = pair[::order]
    with pytest.raises(RaceError) as caught:
        await ctx.schedule(policy(ctx, [first], Sequential(ctx, [op.s_nop(0)] * 3, [second])))
    assert str(first) in str(caught.value)
    assert str(second) in str(caught.value)


@pytest.mark.parametrize(
    "pair",
    [
        (READ, op.v_mov_b32(v2, v0)),
        (op.s_barrier(), op.s_barrier()),
        (op.ds_read_b32(v1, v0), op.ds_write_b32(v2, v3)),
        (op.ds_read_b32(v1, v0).on(token("a")), op.ds_write_b32(v2, v3).on(token("b"))),
    ],
)
async def test_what_is_no_race(ctx, pair):
    await ctx.schedule(RoundRobin(ctx, *pair))
    assert len(code(ctx)) == 2


async def test_sequence_and_nesting_order_streams(ctx):
    inner = RoundRobin(ctx, READ, op.v_mov_b32(v2, v0))
    await ctx.schedule(RoundRobin(ctx, Sequential(ctx, WRITE, [inner, WRITE]), op.s_nop(0)))
    assert len(code(ctx)) == 5


@concurrent
async def test_a_signal_orders_only_what_came_before_its_post(ctx, policy):
    ready = Signal()
    await ctx.schedule(policy(ctx, [ready.wait(), READ], [WRITE, ready.post()]))
    assert code(ctx) == ["v_mov_b32 v0, 1", "v_mov_b32 v1, v0"]
    with pytest.raises(RaceError):
        await ctx.schedule(policy(ctx, [ready.wait(2), READ], [ready.post(), WRITE]))


@pytest.mark.parametrize("seed", range(5))
async def test_two_signals_make_a_double_buffer(seed):
    ctx = Context("gfx942", seed)
    slots, full, empty = [v0, v1], Signal("full"), Signal("empty")

    async def produce():
        for i in range(6):
            yield [empty.wait(i - 1), op.v_mov_b32(slots[i % 2], i), full.post()]

    async def consume():
        for i in range(6):
            yield [full.wait(i + 1), op.v_add_u32(v2, v2, slots[i % 2]), empty.post()]

    await ctx.schedule(Random(ctx, Random(ctx, consume(), op.s_nop(0)), produce()))
    held, consumed = {}, []
    for words in (line.replace(",", "").split() for line in code(ctx)):
        if words[0] == "v_mov_b32":
            held[words[1]] = int(words[2])
        elif words[0] == "v_add_u32":
            consumed.append(held[words[3]])
    assert consumed == list(range(6))


async def test_an_added_stream_follows_what_its_adder_has_done(ctx):
    async def adder(afterwards):
        yield WRITE
        scheduler.add(READ)
        yield afterwards

    scheduler = RoundRobin(ctx, adder([]))
    await ctx.schedule(scheduler)
    scheduler = RoundRobin(ctx, adder(WRITE))
    with pytest.raises(RaceError):
        await ctx.schedule(scheduler)


async def test_allowed_races_cover_just_the_registers_named(ctx):
    pair = ctx.vgpr(2)
    ctx.reserve(v0, v1)
    ctx.allow_races(v0, pair[0])
    low, high = op.v_mov_b32(pair[0], 0), op.v_mov_b32(pair[1], 0)
    await ctx.schedule(RoundRobin(ctx, [WRITE, low], [READ, low]))
    with pytest.raises(RaceError, match="v3"):
        await ctx.schedule(RoundRobin(ctx, high, high))


async def test_a_register_that_changes_hands_is_no_race(ctx):
    async def temporary():
        with ctx.vgpr() as x:
            yield op.v_mov_b32(x, 1)

    await ctx.schedule(RoundRobin(ctx, temporary(), temporary()))
    assert code(ctx) == ["v_mov_b32 v0, 1"] * 2


async def test_a_race_on_a_reused_register_is_still_found(ctx):
    shared = ctx.vgpr()

    async def reuses():
        with ctx.vgpr() as x:
            ctx.allow_races(x)
            yield op.v_mov_b32(x, 1)
        yield op.v_mov_b32(shared, 1)

    with pytest.raises(RaceError, match="v0"):
        await ctx.schedule(Priority(ctx, reuses(), op.v_mov_b32(shared, 2)))


async def test_a_value_freed_under_a_waiting_instruction_is_an_error(ctx):
    x = ctx.vgpr()

    async def frees():
        yield op.s_nop(0)
        yield op.s_nop(0)
        x.free()

    ctx.emit(x.allocate())
    with pytest.raises(RegisterError, match="after it was freed"):
        await ctx.schedule(RoundRobin(ctx, frees(), [op.v_cmp_eq_u32(reg("s[0:1]"), x, x)] * 3))


async def test_placing_by_hand_orders_streams_and_derives_their_waits(ctx):
    reads = [op.ds_read_b32(v1, v0, offset=offset) for offset in (4, 8)]
    sums = [op.v_add_u32(v2, v2, v1), op.s_nop(1)] * 2
    await ctx.schedule(RoundRobin(ctx, Pattern(ctx, reads, sums, counts=(1, 2)), op.s_sleep(1)))
    names = "ds_read_b32 s_sleep s_waitcnt v_add_u32 s_nop ds_read_b32 s_waitcnt v_add_u32 s_nop"
    assert [line.split()[0] for line in code(ctx)] == names.split()


async def test_an_explicit_order_skips_streams_that_have_ended(ctx):
    streams = ([op.s_sleep(10 * n + i) for i in range(n + 2)] for n in range(3))
    await ctx.schedule(Pattern(ctx, *streams, order=[2, 0, 0, 1]))
    assert [int(line.split()[1]) for line in code(ctx)] == [20, 0, 1, 10, 21, 11, 22, 12, 23]
    with pytest.raises(AsyncgenError, match="order must name"):
        Pattern(ctx, [], [], order=[0, 2])


async def test_placing_by_hand_does_not_order_a_free_schedulers_streams(ctx):
    free = RoundRobin(ctx, WRITE, op.s_nop(0))
    with pytest.raises(RaceError):
        await ctx.schedule(Pattern(ctx, free, READ, counts=(1, 1)))


async def test_placing_by_hand_orders_a_nested_stream_that_has_ended(ctx):
    nested = [Sequential(ctx, WRITE), op.s_nop(0)]
    await ctx.schedule(Pattern(ctx, nested, READ, counts=(1, 1)))
    assert code(ctx)[-1] == "s_nop 0"
