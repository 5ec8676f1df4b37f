"""Global variables and constant tables."""

import subprocess

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from asyncgen.emulator import EmulatorError, launch
from tests.emulator.helpers import kernel

SOURCE = r"""
#define GLOBAL __attribute__((device))
__attribute__((constant)) float weights[3] = {1, -2, 3};
GLOBAL short table[4] = {1, -2, 3, 4};
GLOBAL int count;
static GLOBAL int sums[64];
static GLOBAL const struct { char c; double d; } pairs[2] = {{1, 25}, {3, 45}};
extern "C" __attribute__((global)) void tables(int *out) {
  int lane = __builtin_amdgcn_workitem_id_x();
  const unsigned char bytes[16] = {3, 1, 4, 9, 10, 8, 92, 34, 200, 0, 48, 59, 12, 13, 7, 255};
  out[lane] = weights[lane % 3];
  out[64 + lane] = table[lane % 4];
  out[128 + lane] = pairs[lane % 2].d;
  out[192 + lane] = bytes[lane % 16];
  out[256 + lane] = "a; // b\n"[lane % 9];
  out[320 + lane] = sums[lane] += lane;
  out[384 + lane] = __atomic_fetch_add(&count, 1, __ATOMIC_RELAXED);
}
"""
FIND = (
    "s_getpc_b64 s[20:21] / s_add_u32 s20, s20, x@rel32@lo+4 / s_addc_u32 s21, s21, x@rel32@hi+12"
)
COPY = "global_load_dword v2, v1, s[20:21] / s_waitcnt 0 / global_store_dword v1, v2, s[8:9]"


@pytest.mark.llvm
def test_clangs_variables_last_from_one_workgroup_to_the_next(arch):
    out, lanes = np.zeros((7, 64), np.int32), np.arange(64)
    command = f"clang-22 -x hip --cuda-device-only --offload-arch={arch} -nogpuinc -nogpulib -O3"
    text = subprocess.check_output(
        [*command.split(), "-S", "-", "-o", "-"], input=SOURCE, text=True
    )
    launch(text, 2, 64, [out])
    octets = [3, 1, 4, 9, 10, 8, 92, 34, 200, 0, 48, 59, 12, 13, 7, 255]
    tables = [1, -2, 3], [1, -2, 3, 4], [25, 45], octets, list(b"a; // b\n\0")
    assert_array_equal(out, [*(np.resize(each, 64) for each in tables), 2 * lanes, 64 + lanes])


def run(body, data):
    out = np.zeros(2, np.uint32)
    launch(kernel(f"{FIND} / {body}") + data.replace(" / ", "\n") + "\n", 1, 2, [out])
    return out.tolist()


def test_a_table_written_by_hand():
    assert run(COPY, ".data / x: .float 1.5 / .short 2*3 / .space 2, 1") == [0x3FC00000, 0x1010006]


@pytest.mark.parametrize(
    ("body", "data", "message"),
    [
        (COPY, ".data / x: .long 1 / y: .long 2", "outside the 4 bytes of the variable x"),
        ("global_store_dword v1, v1, s[20:21]", ".rodata / x: .quad 0", "x, which is read-only"),
        (COPY, ".data / y: .quad 0", "x is not defined in this file"),
        (COPY, ".data / x: .quad y", "cannot work out `.quad y` in x"),
        (COPY, ".data / x: .zero 1<<40", "cannot work out `.zero 1<<40`"),
    ],
)
def test_a_mistake_names_the_variable(body, data, message):
    with pytest.raises(EmulatorError, match=message):
        run(body, data)
