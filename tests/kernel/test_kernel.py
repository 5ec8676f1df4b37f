"""Arguments, ids, LDS, limits, and the descriptor and metadata."""

import math
import random
import re

import numpy as np
import pytest

from asyncgen import AsyncgenError, Context, op, reg
from asyncgen.emulator import launch
from asyncgen.errors import RegisterError
from asyncgen.isa.targets import find_target
from asyncgen.kernel import Kernel, build, copy, repeat
from asyncgen.kernel.resources import measure
from tests.kernel.helpers import llc, metadata, probe, results
from tests.support import GFX9, code


def using(kernel, **counts):
    """The whole of a kernel that uses so many registers of each file."""
    return kernel.define(copy(kernel.ctx, reg(f"{file}{n - 1}"), 0) for file, n in counts.items())


async def test_arguments_of_every_size_arrive():
    given = {
        "i8": np.int8(-3),
        "u8": np.uint8(200),
        "i16": np.int16(-300),
        "f64": np.float64(0.1),
        "f16": np.float16(-1.5),
        "u16": np.uint16(60000),
        "i32": np.int32(-7),
        "u64": np.uint64(2**40 + 5),
        "f32": np.float32(2.5),
    }
    kernel = probe("gfx90a", **{f"an_{type}": type for type in given})
    ctx = kernel.ctx
    sgprs = [part for name in list(kernel.args)[1:] for part in kernel.args[name]]
    seen = ctx.vgpr(len(sgprs))
    body = [copy(ctx, vgpr, sgpr) for vgpr, sgpr in zip(seen, sgprs, strict=True)]
    widened = [np.int32(x) if x.dtype in ("i1", "i2") else x for x in given.values()]
    expected = b"".join(x.tobytes().ljust(4, b"\0") for x in widened)
    assert (await results(kernel, body, seen, *given.values()))[:, 0].tobytes() == expected


async def test_more_arguments_than_sgprs_can_be_loaded_late():
    names = [f"x{number}" for number in range(120)]
    kernel = probe("gfx942", **dict.fromkeys(names, "u32"))
    ctx = kernel.ctx
    for name in names:
        kernel.args[name].free()
    late, seen = ctx.sgpr(), ctx.vgpr()
    body = [kernel.load("x117", late), copy(ctx, seen, late)]
    assert (await results(kernel, body, seen, *np.arange(120, dtype=np.uint32)) == 117).all()
    assert kernel.usage.sgprs == 8


@pytest.mark.parametrize("target", GFX9)
@pytest.mark.parametrize("block", [(100,), (16, 5), (5, 6, 3)])
async def test_every_lane_knows_its_place(target, block):
    ctx, grid = Context(target), (2, 3, 2)
    kernel = Kernel(ctx, "places", {"out": "u32*"}, block=block)
    ids = [getattr(kernel.lane_id, axis) for axis in "xyz"[: len(block)]]
    ids += [getattr(kernel.workgroup_id, axis) for axis in "xyz"]
    index, at = ctx.vgpr(), ctx.vgpr()

    async def number_lanes():
        yield copy(ctx, index, 0)
        for position, size in reversed(list(zip(ids, block + grid, strict=True))):
            yield op.v_mul_u32_u24(index, size, index)
            yield op.v_add_u32(index, position, index)
        yield op.v_lshlrev_b32(at, 2, index)
        yield op.global_store_dword(at, index, kernel.args["out"])

    await ctx.schedule(kernel.define(number_lanes()))
    out = np.full(math.prod(block + grid), -1, np.int32)
    launch(ctx.output(), grid, block, [out])
    np.testing.assert_array_equal(out, np.arange(out.size))


async def test_lds_is_laid_out_in_order_and_counted_until_the_end():
    kernel = Kernel(Context("gfx942"), "k")
    first, ring = kernel.lds("first", 10), kernel.lds("ring", 100, slots=3, align=64)
    assert (first.offset, ring.offset, ring.stride) == (0, 64, 128)
    assert [str(token) for token in (first.token, *ring.ring[1:])] == [
        "first",
        "ring[1/3]",
        "ring[2/3]",
    ]

    async def body():
        yield op.s_mov_b32(reg("m0"), kernel.lds("late", 4, align=4).offset)

    await kernel.ctx.schedule(kernel.define(body()))
    assert {"s_mov_b32 m0, 420", ".amdhsa_group_segment_fixed_size 424"} <= set(code(kernel.ctx))
    with pytest.raises(AsyncgenError, match="has ended"):
        kernel.lds("too_late", 4)


@pytest.mark.parametrize(("target", "limit"), [("gfx942", 65536), ("gfx950", 163840)])
def test_lds_runs_out(target, limit):
    kernel = Kernel(Context(target), "k")
    kernel.lds("all", limit // 2, slots=2)
    with pytest.raises(AsyncgenError, match=f"out of LDS: more .* has {limit}; all is at 0"):
        kernel.lds("more", 1)


@pytest.mark.parametrize(
    ("target", "block", "fits", "too_many"),
    [
        ("gfx908", 1024, {"v": 64, "a": 64}, {"v": 8, "a": 65}),
        ("gfx90a", 1024, {"v": 64, "a": 64}, {"v": 61, "a": 65}),
        ("gfx942", 257, {"v": 128, "a": 128}, {"v": 129, "a": 125}),
        ("gfx950", 768, {"v": 168}, {"v": 169}),
    ],
)
async def test_a_block_must_fit_in_the_register_file(target, block, fits, too_many):
    kernel = Kernel(Context(target), "k", block=block)
    await kernel.ctx.schedule(using(kernel, **fits))
    assert kernel.usage.limited_by == "VGPRs"
    kernel = Kernel(Context(target), "k", block=block)
    with pytest.raises(RegisterError, match=f"a block of {block} lanes"):
        await kernel.ctx.schedule(using(kernel, **too_many))


@pytest.mark.llvm
@pytest.mark.parametrize("target", [*GFX9, "gfx90a:xnack-:sramecc+", "gfx942:xnack+"])
async def test_a_kernel_at_every_limit_links(target, tmp_path):
    kernel = Kernel(Context(target), "full", block=256)
    lds = 163840 if target == "gfx950" else 65536
    kernel.lds("all", lds)
    await kernel.ctx.schedule(using(kernel, v=256, a=256, s=102))
    entry = metadata(await build(kernel.ctx), tmp_path)
    keys = (".vgpr_count", ".agpr_count", ".sgpr_count", ".group_segment_fixed_size")
    assert [int(entry[key]) for key in keys] == [256 if target == "gfx908" else 512, 256, 108, lds]
    assert kernel.usage.occupancy == 1


@pytest.mark.llvm
@pytest.mark.parametrize("target", GFX9)
def test_register_totals_and_occupancy_are_llvms(target):
    rng, module, ours = random.Random(target), "", []
    granule = 1280 if target == "gfx950" else 512  # LLVM's figure ignores the rounding of LDS.
    while len(ours) < 40:
        most = rng.choice([24, 64, 256])
        used = {"v": rng.randint(3, most), "a": rng.randint(0, most), "s": rng.randint(20, 96)}
        lds, block = rng.choice([0, granule * rng.randint(1, 60)]), 64 * rng.randint(1, 16)
        try:
            usage = measure(find_target(target), used, lds, block)
        except RegisterError:
            continue
        clobbers = ",".join(f"~{{{file}{n - 1}}}" for file, n in used.items() if n)
        module += (
            f"define amdgpu_kernel void @k{len(ours)}() "
            f'"amdgpu-flat-work-group-size"="{block},{block}" "amdgpu-lds-size"="{lds}" '
            f'{{\n call void asm sideeffect "", "{clobbers},~{{vcc}},~{{flat_scratch}}"()\n'
            " ret void\n}\n"
        )
        ours.append((usage.total_sgprs, usage.total_vgprs, usage.occupancy))
    figures = r"TotalNumSgprs: (\d+).*?TotalNumVgprs: (\d+).*?Occupancy: (\d+)"
    theirs = re.findall(figures, llc(module, target), re.S)
    assert ours == [tuple(map(int, row)) for row in theirs]


@pytest.mark.llvm
@pytest.mark.parametrize("name", ["plain", "true", "nan"])
async def test_names_stay_text_in_the_metadata(name, tmp_path):
    args = {"N": "i8", "y": "const half *", "null": "f16", "Inf": "u64", "off": "u8", "e5": "i32"}
    kernel = Kernel(Context("gfx942"), name, args, block=(8, 4))
    await kernel.ctx.schedule(kernel.define())
    entry = metadata(await build(kernel.ctx), tmp_path)
    assert (entry[".name"], entry[".kernarg_segment_size"]) == (name, "40")
    assert entry[".reqd_workgroup_size"] == ["8", "4", "1"]
    assert {arg[".name"]: arg[".type_name"] for arg in entry[".args"]} == args
    assert [int(arg[".offset"]) for arg in entry[".args"]] == [0, 8, 16, 24, 32, 36]
    assert [arg[".name"] for arg in entry[".args"] if ".is_const" in arg] == ["y"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda ctx: Kernel(Context("gfx1201"), "k"), "Kernel is for .* not for gfx1201"),
        (lambda ctx: Kernel(ctx, "k\n.byte 0"), "cannot name a kernel"),
        (lambda ctx: Kernel(ctx, "v0"), "spelled like an operand"),
        (lambda ctx: Kernel(ctx, "k", {"a: b": "u32"}), "cannot name an argument"),
        (lambda ctx: Kernel(ctx, "k", {"a": "int"}), "unknown type 'int'"),
        (lambda ctx: Kernel(ctx, "k", {"a": "f32*'\n"}), "unknown type"),
        (lambda ctx: Kernel(ctx, "k", ["a"]), "arguments are given like"),
        (lambda ctx: Kernel(ctx, "k", block=(64, 17)), "at most 1024 lanes"),
        (lambda ctx: Kernel(ctx, "k", block=0), "one to three positive"),
        (lambda ctx: Kernel(ctx, "k", block=(1, 1, 1, 1)), "one to three positive"),
        (lambda ctx: [Kernel(ctx, "k"), Kernel(ctx, "other")], "holds one kernel"),
        (lambda ctx: Kernel(ctx, "k").lane_id.y, "no y dimension"),
        (lambda ctx: Kernel(ctx, "k").usage, "once define"),
        (lambda ctx: Kernel(ctx, "k", {"a": "u32"}).load("b", reg("s9")), "it has a"),
        (lambda ctx: Kernel(ctx, "k", {"a": "u64"}).load("a", reg("s9")), r"an sgpr\(2\)"),
        (lambda ctx: Kernel(ctx, "k").lds("a", 0), "size is a positive integer"),
        (lambda ctx: Kernel(ctx, "k").lds("a", 4, align=3), "power of two"),
        (lambda ctx: Kernel(ctx, "k").lds("a b", 4), "cannot name a token"),
        (lambda ctx: [(k := Kernel(ctx, "k")).lds("a", 4), k.lds("a", 4)], "named a already"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(AsyncgenError, match=message):
        make(Context("gfx942"))


async def test_scratch_is_refused_since_the_descriptor_asks_for_none():
    ctx = Context("gfx942")
    kernel = Kernel(ctx, "k")
    with pytest.raises(AsyncgenError, match="has no scratch"):
        await ctx.schedule(kernel.define(op.scratch_store_dword("off", reg("v0"), "off")))


async def test_a_launch_converts_python_numbers_to_the_declared_types():
    kernel = probe("gfx942", n="i16", x="f32", y="bf16", bits="f32")
    seen = kernel.ctx.vgpr(4)
    sgprs = list(kernel.args.values())[1:]
    body = [copy(kernel.ctx, vgpr, sgpr) for vgpr, sgpr in zip(seen, sgprs, strict=True)]
    found = await results(kernel, body, seen, -2, 3, 1.5, np.uint32(7))
    assert found[:, 0].tolist() == [0xFFFFFFFE, 0x40400000, 0x3FC0, 7]


@pytest.mark.parametrize(
    ("type", "value"),
    [("i32", np.float32(5)), ("f32", np.int32(1)), ("i32", 1.5), ("u8", 256), ("f32", "1")],
)
async def test_a_launch_refuses_what_does_not_suit_the_declared_type(type, value):
    kernel = Kernel(Context("gfx942"), "k", {"x": type})
    await kernel.ctx.schedule(kernel.define())
    with pytest.raises(AsyncgenError, match=rf"args\[0\] \(x\) is declared as {type}"):
        launch(kernel.ctx.output(), 1, 64, [value])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda k: k.args["X"], "^k has no argument 'X'; it has x, n$"),
        (lambda k: k.ctx.emit(op.v_mov_b32(k.ctx.vgpr(), k.lane_id)), r"lane_id\.x"),
        (lambda k: repeat(k.args["n"], op.s_nop(0)), "repeat takes the context first, not <n>"),
        (lambda k: repeat(k.ctx, k.args["x"]), "not <x>, which is several registers"),
        (lambda k: Kernel("k", {}), "Kernel takes the context first, not 'k'"),
    ],
)
def test_a_newcomers_mistake_is_explained(mistake, message):
    with pytest.raises(AsyncgenError, match=message):
        mistake(Kernel(Context("gfx942"), "k", {"x": "f32*", "n": "i32"}))
