"""out = softmax(Q times K transposed / 8) times V, for one head of depth 64, in one pass.

Q, K and V are f16 and `out` is f32, each with rows of 64 and smaller than 4 GiB. Launch one
workgroup of 64 lanes for every 32 queries. K and V have 16 rows for each of `blocks`, from 1 up.

Both products are taken transposed. A lane then keeps to one query, and the scores come out of the
first MFMA just as the second takes them. Lane l has query l % 16, and belongs to group l // 16.

Usage: python examples/attention.py [TARGET]
"""

import math
import sys
from collections.abc import AsyncIterator, Callable

from asyncgen import Context, Instruction, Register, Signal, generate, op
from asyncgen.kernel import Kernel, copy, repeat
from schedulers import Priority, Producer, Scheduler

ARGS = {"Q": "const f16*", "K": "const f16*", "V": "const f16*", "out": "f32*", "blocks": "i32"}
DEPTH = 64
ROW = 2 * DEPTH  # In bytes, as is BLOCK.
BLOCK = 16 * ROW
SCALE = math.log2(math.e) / math.sqrt(DEPTH)  # v_exp_f32 raises 2, not e.
HALVES = (0x05040100, 0x07060302)  # For v_perm_b32: the low halves of two words, and the high.


def pairs(value: Register) -> list[Register]:
    """Each holds the four f16 that a lane gives to one MFMA."""
    return [value[at : at + 2] for at in range(0, value.width, 2)]


class Queries:
    """Sixteen of them, with the state of their online softmax."""

    def __init__(self, ctx: Context) -> None:
        self.rows, self.peak, self.total = ctx.vgpr(8), ctx.vgpr(), ctx.vgpr()
        # Register i of sums[j] is column 16 * group + 4 * i + j of the result.
        self.sums = [ctx.agpr(4) for _ in range(4)]


async def attention(ctx: Context, scheduler: type[Scheduler] = Priority) -> AsyncIterator[Producer]:
    kernel = Kernel(ctx, "attention", ARGS, block=64)
    q, k, v, out, blocks = kernel.args.values()
    lane, tiles = kernel.lane_id.x, [Queries(ctx), Queries(ctx)]
    query_at, key_at, value_at, partners = ctx.vgpr(), ctx.vgpr(), ctx.vgpr(), ctx.vgpr(2)
    keys, values, halves = ctx.vgpr(8), ctx.vgpr(8), ctx.sgpr(2)
    values_ready = Signal("the values are ready")

    async def find_addresses() -> AsyncIterator[Producer]:
        with ctx.vgpr() as member, ctx.vgpr() as group:
            yield op.v_and_b32(member, 15, lane)
            yield op.v_lshrrev_b32(group, 4, lane)
            # A lane takes a quarter of a row of Q or K.
            yield op.v_mul_u32_u24(key_at, ROW, member)
            yield op.v_lshl_add_u32(key_at, group, 5, key_at)
            yield op.v_lshl_add_u32(query_at, kernel.workgroup_id.x, 12, key_at)
            # Of V, it takes four columns of four rows.
            yield op.v_mul_u32_u24(value_at, 4 * ROW, group)
            yield op.v_lshl_add_u32(value_at, member, 3, value_at)
        for partner, distance in zip(partners, (16, 32), strict=True):
            yield op.v_xor_b32(partner, distance, lane)
            yield op.v_lshlrev_b32(partner, 2, partner)

    def load_rows(into: Register, at: Register, matrix: Register, offset: int = 0) -> Producer:
        return [
            op.global_load_dwordx4(into[:4], at, matrix, offset=offset),
            op.global_load_dwordx4(into[4:], at, matrix, offset=offset + 16),
        ]

    async def start(number: int, tile: Queries) -> AsyncIterator[Producer]:
        yield load_rows(tile.rows, query_at, q, number * BLOCK)
        yield copy(ctx, tile.peak, -math.inf)
        yield [copy(ctx, value, 0.0) for value in (tile.total, *tile.sums)]

    async def load_values() -> AsyncIterator[Producer]:
        """Transposes the lane's four rows, so that each pair of `values` is a column."""
        with ctx.vgpr(8) as loaded:
            rows = pairs(loaded)
            for number, row in enumerate(rows):
                yield op.global_load_dwordx2(row, value_at, v, offset=number * ROW)
            for j, column in enumerate(pairs(values)):
                word, half = divmod(j, 2)
                yield op.v_perm_b32(column[0], rows[1][word], rows[0][word], halves[half])
                yield op.v_perm_b32(column[1], rows[3][word], rows[2][word], halves[half])
        yield values_ready.post()

    async def across_groups(
        combine: Callable[..., Instruction], x: Register
    ) -> AsyncIterator[Producer]:
        """Combines the four lanes of each query, and leaves the result in all of them."""
        with ctx.vgpr() as other:
            for partner in partners:
                yield op.ds_bpermute_b32(other, partner, x)
                yield combine(x, x, other)

    async def score(tile: Queries, scores: Register) -> AsyncIterator[Producer]:
        with ctx.agpr(4) as products:
            yield copy(ctx, products, 0.0)
            for key, query in zip(pairs(keys), pairs(tile.rows), strict=True):
                yield op.v_mfma_f32_16x16x16f16(products, key, query, products)
            yield copy(ctx, scores, products)
        yield [op.v_mul_f32(x, SCALE, x) for x in scores]

    async def raise_peak(tile: Queries, scores: Register) -> AsyncIterator[Producer]:
        """What has been summed so far shrinks by as much as the peak rises."""
        with ctx.vgpr() as peak, ctx.vgpr() as decay, ctx.vgpr(4) as held:
            yield op.v_max3_f32(peak, tile.peak, scores[0], scores[1])
            yield op.v_max3_f32(peak, peak, scores[2], scores[3])
            yield across_groups(op.v_max_f32, peak)
            yield op.v_sub_f32(decay, tile.peak, peak)
            yield op.v_exp_f32(decay, decay)
            yield copy(ctx, tile.peak, peak)
            yield op.v_mul_f32(tile.total, tile.total, decay)
            for sums in tile.sums:
                yield copy(ctx, held, sums)
                yield [op.v_mul_f32(x, x, decay) for x in held]
                yield copy(ctx, sums, held)

    async def attend(tile: Queries) -> AsyncIterator[Producer]:
        with ctx.vgpr(4) as scores, ctx.vgpr(2) as weights:
            yield score(tile, scores)
            yield raise_peak(tile, scores)
            yield [op.v_sub_f32(x, x, tile.peak) for x in scores]
            yield [op.v_exp_f32(x, x) for x in scores]
            yield [op.v_add_f32(tile.total, tile.total, x) for x in scores]
            for weight, pair in zip(weights, pairs(scores), strict=True):
                yield op.v_cvt_pkrtz_f16_f32(weight, *pair)
            yield values_ready.wait()
            for sums, column in zip(tile.sums, pairs(values), strict=True):
                yield op.v_mfma_f32_16x16x16f16(sums, column, weights, sums)

    async def finish(number: int, tile: Queries) -> AsyncIterator[Producer]:
        yield across_groups(op.v_add_f32, tile.total)
        yield op.v_rcp_f32(tile.total, tile.total)
        with ctx.vgpr() as at, ctx.vgpr(4) as result:
            yield op.v_add_u32(at, number * BLOCK, query_at)
            yield op.v_lshlrev_b32(at, 1, at, comment="f32 is twice as wide")
            for i in range(4):
                for x, sums in zip(result, tile.sums, strict=True):
                    yield [copy(ctx, x, sums[i]), op.v_mul_f32(x, x, tile.total)]
                yield op.global_store_dwordx4(at, result, out, offset=16 * i)

    yield kernel.define(
        find_addresses(),
        (copy(ctx, to, selector) for to, selector in zip(halves, HALVES, strict=True)),
        scheduler(ctx, *(start(*each) for each in enumerate(tiles))),
        repeat(
            ctx,
            blocks,
            load_rows(keys, key_at, k),
            scheduler(ctx, load_values(), *map(attend, tiles)),
            [op.v_add_u32(at, BLOCK, at) for at in (key_at, value_at)],
        ),
        scheduler(ctx, *(finish(*each) for each in enumerate(tiles))),
    )


if __name__ == "__main__":
    context = Context(sys.argv[1] if len(sys.argv) > 1 else "gfx942")
    print(generate(context, attention(context)), end="")
