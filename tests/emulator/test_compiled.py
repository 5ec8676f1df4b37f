"""What clang emits for ordinary code gives the host's results, on every target."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from asyncgen.emulator import launch
from tests.kernels import compile_kernel

pytestmark = pytest.mark.llvm

N = 128
LANES = np.arange(64)


def run(name, arch, *args, grid=N // 64, block=64, **options):
    args = [np.int32(arg) if type(arg) is int else arg for arg in args]
    launch(compile_kernel(name, arch), grid, block, args, **options)


def assert_rows(out, rows):
    assert len(out) == len(rows)
    for index, row in enumerate(rows):
        assert_array_equal(out[index], np.asarray(row).astype(out.dtype), f"row {index}")


def any_bits(rng, dtype, shape):
    return np.frombuffer(rng.bytes(np.prod(shape) * dtype().nbytes), dtype).reshape(shape).copy()


def test_integer_division(arch, rng):
    a, b = any_bits(rng, np.int64, (2, N)) >> rng.integers(0, 60, (2, N)) | 1
    out, uniform = np.zeros((12, N), np.int64), np.int64(-(3**39))
    run("divide_int", arch, a, b, out, N, uniform)
    pairs = [(a.astype(t), b.astype(t)) for t in ("i2", "i4", "u4", "i8", "u8")]
    pairs.append((uniform, N + np.arange(N) // 64))
    assert_rows(out, [r for x, y in pairs for r in ((x - np.fmod(x, y)) // y, np.fmod(x, y))])


def test_float_division_is_correctly_rounded_over_the_whole_range(arch, rng):
    def operands(dtype):
        info = np.finfo(dtype)
        edges = [0, -0.0, 1, -3, np.inf, np.nan, info.max, info.max / 3, info.tiny]
        edges += [info.tiny / 5, info.smallest_subnormal]
        values = any_bits(rng, dtype, (2, 1024))
        values[:, : len(edges) ** 2] = np.reshape(np.meshgrid(edges, edges), (2, -1))
        return values

    d, f, h = map(operands, (np.float64, np.float32, np.float16))
    out = np.zeros((6, 1024))
    run("divide_float", arch, d, f, h, out, 1024, grid=16)
    with np.errstate(all="ignore"):
        assert_rows(out[:5], [d[0] / d[1], f[0] / f[1], h[0] / h[1], np.sqrt(d[0]), np.sqrt(f[0])])
        finite = np.isfinite(d[0] * d[1])
    lost = [float(Fraction(x) * Fraction(y) - Fraction(x * y)) for x, y in d.T[finite]]
    assert_array_equal(out[5, finite], lost)


def test_divergence(arch, rng):
    def chain(x):
        peak = 0
        for length in range(61):
            if x == 1 or length == 60:
                return length if x == 1 else -x, peak
            x, peak = (3 * x + 1, max(peak, 3 * x + 1)) if x % 2 else (x // 2, peak)
        raise AssertionError

    starts, out = rng.integers(1, 200, 100, np.int32), np.zeros((2, 100), np.int32)
    run("divergence", arch, starts, *out, 100)
    assert_array_equal(out.T, list(map(chain, starts)))


def test_atomics(arch, rng):
    x = rng.integers(-999, 999, 256, np.int32)
    bins, stats, tickets = (np.zeros(size, np.int32) for size in (16, 5, 256))
    total, floats, doubles = np.zeros(1, np.int64), np.zeros(4, np.float32), np.zeros(2)
    run("atomics", arch, x, bins, stats, total, floats, doubles, tickets, block=128)
    by_parity = [x[x % 2 == parity] for parity in (0, 1)]
    assert_array_equal(bins, np.bincount(x & 15))
    assert list(stats) == [x.min(), x[x < 0].max(), *map(np.bitwise_xor.reduce, by_parity), 256]
    assert total[0] == x.sum(dtype=np.int64) << 24
    assert_array_equal(floats, np.bincount(x & 3, x))
    assert_array_equal(doubles, list(map(max, by_parity)))
    assert sorted(tickets) == list(range(256))


def test_dpp(arch, rng):
    x, out = rng.integers(0, 999, 64, np.int32), np.zeros((11, 64), np.int32)
    run("dpp", arch, x, out, grid=1)
    rows, masked = x.reshape(4, 16), np.full((4, 16), -1)
    masked[::2, 4:12] = rows[::2, 4:12]
    expected = [
        np.cumsum(x),
        x.reshape(-1, 4)[:, ::-1],
        np.hstack([rows[:, 3:], np.full((4, 3), -1)]),
        np.roll(rows, 3, axis=1),
        [*x[1:], -1],
        np.roll(x, -1),
        [-1, *x[:-1]],
        np.roll(x, 1),
        rows[:, ::-1],
        x.reshape(-1, 8)[:, ::-1],
        masked,
    ]
    assert_rows(out, list(map(np.ravel, expected)))


def test_cross_lane(arch, rng):
    x, out = rng.integers(0, 999, 64, np.int32), np.zeros((9, 64), np.int32)
    odd = x[x % 2 == 1]
    compacted, pushed = np.zeros_like(odd), np.zeros_like(x)
    run("cross_lane", arch, x, out, compacted, 37, grid=1)
    pushed[LANES * 5 % 64] = x
    sources = LANES ^ 16, LANES ^ 3, LANES ^ 7, LANES & ~7 | 3, (LANES & 0x36 | 1) ^ 3
    assert_array_equal(compacted, odd - odd[0])
    assert_rows(out, [len(odd), x[37], x[LANES * 5 % 64], pushed, *(x[s] for s in sources)])


def test_conversions(arch, rng):
    d = np.append(rng.normal(0, 1000, N - 8), np.arange(-4, 4) + 0.5)
    n, out = any_bits(rng, np.int64, N) >> rng.integers(0, 60, N), np.zeros((23, N))
    run("conversions", arch, d, n, out, N)
    f = d.astype("f4")
    from_reals = [
        f, f.astype("f2"), f.astype(ml_dtypes.bfloat16), f.astype("i4"), abs(f).astype("u4"),
        d.astype("i4"), (d * 1e9).astype("i8"), (f * 1e9).astype("i8"), f.astype("f2").astype("i2"),
        np.floor(f), np.ceil(d), np.rint(f), np.trunc(d), np.trunc(d + np.copysign(0.5, d)),
    ]  # fmt: skip
    from_integers = [
        n.astype("f4"), n.astype("f8"), *(n.astype(t).astype("f4") for t in ("u8", "i4", "u4")),
        n >> 8 & 255, (n >> 16).astype("i1"), n.astype("i2").astype("f2"),
    ]  # fmt: skip
    assert_rows(out, [*from_reals, *from_integers, f * 2.0 ** (n & 7)])


def test_packed(arch, rng):
    halves = (rng.integers(1, 30, (2, N, 2)) * rng.choice([-0.5, 0.5], (2, N, 2))).astype("f2")
    shorts, floats = any_bits(rng, np.int16, (2, N, 2)), rng.integers(1, 99, (2, N, 2)).astype("f4")
    out = np.zeros((12, N), np.uint32)
    run("packed", arch, halves, shorts, floats, out, N)
    (a, b), (s, t), f = halves, shorts, floats[0]
    g = f * floats[1, :, ::-1] - f
    expected = [
        a * b[:, ::-1] + 2,
        np.maximum(a, -b),
        np.stack([a[:, 1] - b[:, 0], (a[:, 0] * b[:, 1] + f[:, 0]).astype("f2")], axis=1),
        a[:, 1] * f[:, 1] + 1,
        (a * b).sum(axis=1, dtype="f4") + f[:, 0],
        s * t + (s >> 3),
        np.clip(s.astype(int) + t, -32768, 32767).astype("i2"),
        np.minimum(s, t[:, ::-1]),
        s.view("u1") * t.view("u1")[:, [3, 0, 2, 1]],
        (s.view("i1").astype("i4") * t.view("i1")).sum(axis=1, dtype="i4") + 5,
        *g.T,
    ]
    assert_rows(out, [np.frombuffer(row.tobytes(), np.uint32) for row in expected])


def test_wide_integers_and_bit_fields(arch, rng):
    def signed(value, bits):
        return value % 2**bits - (value >> bits - 1 & 1) * 2**bits

    def mix(a, b):
        x, y, top = a % 2**32, b % 2**32, a | 2**63
        results = [
            a + b, a - b, a * b, a * b >> 64, a << b % 64, signed(a, 64) >> b % 64,
            min(signed(a, 64), signed(b, 64)), 64 - (a | 1).bit_length(),
            (top & -top).bit_length() - 1, a.bit_count(), int(f"{a:064b}"[::-1], 2),
            int.from_bytes(a.to_bytes(8, "big"), "little"), (x << y % 32 | x >> -y % 32) % 2**32,
            signed(x, 32) * signed(y, 32), signed(x << 7, 32) >> 20, x & 0xFF00FF | y & ~0xFF00FF,
            x % 2**24 * (y >> 8) % 2**32, max(x - y, 0), a & ~b ^ 0x80000000, a - 100,
        ]  # fmt: skip
        return [result % 2**64 for result in results]

    a, b = any_bits(rng, np.uint64, (2, 512)) >> rng.choice([0, 0, 20, 40], (2, 512)).astype("u8")
    vectors, scalars = np.zeros((2, 20, 512), np.uint64)
    run("integers", arch, a, b, vectors, scalars, 512, grid=8)
    expected = np.array(list(map(mix, a.tolist(), b.tolist(), strict=True)), np.uint64).T
    assert_rows(vectors, expected)
    assert_rows(scalars[:, ::64], expected[:, :8])


def test_scratch_and_indexed_registers(arch, rng):
    x = rng.choice([0, 7, 100, 199], (12, 128)).astype(np.int32)
    out = np.zeros((2, 128), np.int32)
    run("scratch", arch, x, out, 12, 35 % 16, grid=1, block=128)
    assert_rows(out, [np.arange(12) @ (x == x[0]), x[7]])


def test_flat_addresses_and_three_dimensions(arch):
    spare, out = np.zeros((2, 3, 2, 96), np.int32)
    run("generic", arch, spare, out, grid=(1, 2, 3), block=(8, 3, 4), dynamic_lds=384)
    z, y, x = np.indices((4, 3, 8)).reshape(3, -1)
    ids = x + 100 * y + 10_000 * z
    assert (out == ids + 12_000_000).all()
    assert (spare == ids * (np.arange(96) % 3 == 0)).all()


def test_buffers_are_checked_dword_by_dword(arch, rng):
    x, out = rng.integers(1, 2**30, 101, np.int32), np.full(256, -1, np.int32)
    shorts = np.full(64, -1, np.int16)
    run("buffers", arch, x, out, shorts, x.nbytes, 4 * 203, grid=1)
    assert_array_equal(out, [*x + 1, *[1] * 102, *[-1] * 53])
    assert_array_equal(shorts, [*x.view(np.int16)[1::6], *[0] * 30])


def test_loads_to_lds(arch, rng):
    x, out = rng.integers(1, 999, 200, np.int32), np.zeros(256, np.int32)
    run("load_to_lds", arch, x, out, x.nbytes, grid=1, block=128)
    assert_array_equal(out, [*[0] * 56, *x[::-1]])


def test_recursive_calls(arch):
    values = (LANES % 8).astype(np.int32)
    run("special/calls", arch, values, grid=1)
    assert_array_equal(values, [0, 1, 1, 2, 3, 5, 8, 13] * 8)
