"""Inputs to `launch`, and the state in which a kernel starts."""

import contextlib
import itertools
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from asyncgen import AsyncgenError
from asyncgen.emulator import EmulatorError, launch
from asyncgen.emulator.errors import Fault
from asyncgen.emulator.memory import GlobalMemory
from tests.emulator.helpers import kernel, result, run
from tests.kernels import compile_kernel

STORE = "global_store_dword v1, v0, s[8:9]"
DATA = np.zeros(64, np.uint32)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"grid": 0}, "grid is 0, but must be one to three positive integers"),
        ({"grid": (1, 1, 1, 1)}, "one to three"),
        ({"grid": 2**30}, r"2\*\*32 lanes"),
        ({"block": 64.0}, "block is 64.0"),
        ({"block": (64, 32)}, "at most 1024 lanes"),
        ({"args": []}, r"takes 1 arguments \(array\), but got 0"),
        ({"args": DATA}, "must be a list or tuple"),
        ({"args": [[1, 2]]}, r"args\[0\] is a pointer, so it must be a NumPy array, not list"),
        ({"args": [None]}, "address 0x0, outside any argument"),
        ({"args": [DATA[:0]]}, "outside the 0 bytes"),
        ({"args": [DATA[::-1]]}, "negative stride"),
        ({"args": [DATA.astype(">u4")]}, "a GPU cannot read"),
        ({"args": [DATA.astype(object)]}, "a GPU cannot read"),
        ({"args": [np.frombuffer(bytes(256))]}, "read-only"),
        ({"args": [np.zeros((4, 32), np.uint32)[:, :16]]}, "offset 64, outside the elements"),
        ({"kernel": "other"}, "has no kernel other; it has k"),
        ({"dynamic_lds": 65536}, "67584 bytes of LDS, but gfx942 has 65536"),
        ({"dynamic_lds": -1}, "not negative"),
        ({"assembly": 5}, "text, bytes or a path"),
        ({"assembly": "missing.s"}, "missing.s"),
        ({"assembly": kernel("s_nop 0").split(".rodata")[0]}, "no .amdhsa_kernel descriptor"),
        ({"assembly": kernel("s_nop 0").split(".amdgpu_meta")[0]}, "no kernel with .symbol k.kd"),
        ({"assembly": kernel("s_nop 0").replace("k:\n", "j:\n")}, "no code after a label k"),
        ({"assembly": kernel("s_nop 0").replace(".size: 8", ".size: x")}, "integer for .size"),
        ({"assembly": kernel("s_nop 0").replace("]}", "}")}, "not YAML"),
        ({"assembly": '.amdgcn_target "amdgcn-amd-amdhsa--gfx1200"\n'}, "runs gfx9"),
    ],
)
def test_a_bad_launch_says_what_is_wrong(change, message):
    good = {"assembly": kernel(STORE), "grid": 1, "block": 64, "args": [DATA.copy()]}
    with pytest.raises(AsyncgenError, match=message):
        launch(**good | change)


@pytest.mark.llvm
@pytest.mark.parametrize("alpha", [2.0, np.float64(2), np.ones(1, np.float32)])
def test_a_scalar_needs_its_exact_size(alpha):
    with pytest.raises(EmulatorError, match=r"args\[2\] must be a NumPy scalar of 4 bytes"):
        launch(compile_kernel("saxpy", "gfx942"), 1, 256, [DATA, DATA, alpha, np.int32(1)])


@pytest.mark.llvm
def test_several_kernels_need_a_choice():
    with pytest.raises(EmulatorError, match="choose one with kernel="):
        launch(compile_kernel("mfma", "gfx908"), 1, 64, [])


def test_a_view_is_updated_in_place_with_its_strides():
    whole = np.zeros((64, 3), np.uint32)
    run(f"v_mul_u32_u24 v1, 12, v0 / {STORE}", whole[:, 1])
    assert_array_equal(whole, np.outer(np.arange(64), [0, 1, 0]))


@pytest.mark.parametrize(
    "key", [np.s_[:, 1:4, 2:], np.s_[::2, :, ::3], np.s_[1:, ::2], np.s_[:, :, ::5], np.s_[..., 0]]
)
def test_a_view_has_exactly_its_elements(key):
    whole = np.zeros((3, 5, 6), np.uint16)
    view = whole[key].T
    view[...] = 1
    inside = np.trim_zeros(whole.ravel()).repeat(2)
    memory = GlobalMemory()
    base = memory.map("view", view)
    for size, offset in itertools.product((2, 4), range(len(inside))):
        is_allowed = inside[offset : offset + size].sum() == size
        with contextlib.nullcontext() if is_allowed else pytest.raises(Fault, match="outside"):
            memory.read(None, np.array([base + offset]), size)


def test_a_transposed_array_is_seen_in_its_memory_order():
    assert_array_equal(run(STORE, np.zeros((4, 16), np.uint32).T).T.ravel(), np.arange(64))


def test_one_array_can_be_two_arguments():
    body = f"{STORE} / global_load_dword v2, v1, s[10:11] / s_waitcnt 0"
    body += " / global_atomic_add v1, v2, s[8:9]"
    data = DATA.copy()
    launch(kernel(body, pointers=2), 1, 64, [data, data])
    assert_array_equal(data, 2 * np.arange(64))


def test_a_partial_wave_has_only_its_own_lanes():
    assert_array_equal(run(STORE, np.zeros(70, np.uint32), block=70), np.arange(70))


def test_arguments_can_be_preloaded():
    preload = {"user_sgpr_kernarg_preload_length": 2, "user_sgpr_count": 4}
    body = "v_add_u32 v2, s4, v0 / global_store_dword v1, v2, s[2:3]"
    data = DATA.copy()
    launch(kernel(body, **preload), 3, 64, [data])
    assert_array_equal(data, np.arange(64) + 2)


def test_the_dispatch_packet_gives_the_sizes():
    text = kernel("s_load_dwordx4 s[20:23], s[0:1], 4 / s_waitcnt 0", user_sgpr_dispatch_ptr=1)
    stores = "".join(f"s_store_dword s{20 + n}, s[8:9], {4 * n}\n" for n in range(4))
    text = text.replace("s[0:1], 0", "s[2:3], 0").replace(
        "s_endpgm", f"{stores}s_dcache_wb\ns_endpgm"
    )
    data = np.zeros(4, np.uint32)
    launch(text, (2, 3), (16, 4), [data])
    assert list(data) == [16 | 4 << 16, 1, 32, 12]


def test_the_descriptor_sets_the_denormal_mode():
    body = "v_add_f32 v2, 1, v0"
    assert_array_equal(result(body, float_denorm_mode_32=3), np.arange(64) + 1)
    assert not result(body, float_denorm_mode_32=0).any()


@pytest.mark.llvm
def test_a_path_to_text_or_to_a_code_object(tmp_path, arch):
    text, built = tmp_path / "k.s", tmp_path / "k.hsaco"
    text.write_text(compile_kernel("row_sum", arch))
    command = ["clang-22", "-target", "amdgcn-amd-amdhsa", f"-mcpu={arch}", text, "-o", built]
    subprocess.run(command, check=True)
    for assembly in (text, str(built), built.read_bytes()):
        sums = np.zeros(1, np.float32)
        launch(assembly, 1, 256, [np.ones(300, np.float32), sums, np.int32(300)])
        assert sums[0] == 300


@pytest.mark.parametrize(
    ("module", "absent"), [("asyncgen", "numpy"), ("asyncgen.emulator", "observers")]
)
def test_imports_stay_apart(module, absent):
    code = f"import sys, {module}; sys.exit({absent!r} in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
