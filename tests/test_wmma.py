"""The Python WMMA's results and rules, and the CUDA kernel that it mirrors."""

import os
import runpy
import shutil
import subprocess

import numpy as np
import pytest
from conftest import CARDS, LECTURES, ROOT

from gpumath import GpuMathError, round_to, tensor_matmul, wmma

A100 = CARDS["a100"]


def piece(use, fmt="fp16", shape=(16, 16, 16), layout="row_major", card=A100):
    made = wmma.fragment(use, *shape, fmt, None if use == "accumulator" else layout, card=card)
    wmma.fill_fragment(made, 1)
    return made


@pytest.mark.parametrize("fmt", ["fp16", "bf16", "tf32", "int8"])
@pytest.mark.parametrize("key", ["a100", "h100"])
def test_the_lectures_tiled_gemm_has_the_bits_of_one_long_product(key, fmt):
    generator = np.random.default_rng(0)
    a, b = (round_to(20 * generator.standard_normal(size), fmt) for size in [(19, 45), (45, 33)])
    tiled = runpy.run_path(str(LECTURES[4]))["wmma_gemm"](CARDS[key], a, b, fmt)
    np.testing.assert_array_equal(tiled, tensor_matmul(CARDS[key], a, b, 0, fmt, via="wmma"))
    np.testing.assert_allclose(tiled, a @ b, atol=0.02)


def test_oblong_shapes_column_major_and_a_loaded_accumulator():
    generator, shape = np.random.default_rng(1), (32, 8, 16)
    a, b, c = (generator.integers(-5, 5, size) for size in [(32, 16), (16, 8), (32, 8)])
    x, y = piece("matrix_a", shape=shape, layout="col_major"), piece("matrix_b", shape=shape)
    z, out = piece("accumulator", shape=shape), wmma.to_device(np.zeros((8, 32)), "fp16")
    wmma.load_matrix_sync(x, wmma.to_device(a.T, "half"), 32)
    wmma.load_matrix_sync(y, wmma.to_device(b, "fp16"), 8)
    wmma.load_matrix_sync(z, wmma.to_device(c, "fp16"), 8, wmma.mem_row_major)
    wmma.mma_sync(z, x, y, z)
    wmma.store_matrix_sync(out, z, 32, wmma.mem_col_major)
    assert (wmma.to_host(out) == (a @ b + c).T).all()


def test_int8_tiles_are_exact():
    a, b = np.random.default_rng(2).integers(-128, 128, (2, 16, 16))
    x, y, z = piece("matrix_a", "int8"), piece("matrix_b", "int8"), piece("accumulator", "int32")
    memory, out = wmma.to_device([a, b], "int8"), wmma.to_device(np.zeros((16, 16)), "int32")
    wmma.load_matrix_sync(x, memory, 16)
    wmma.load_matrix_sync(y, 256 + memory, 16.0)
    wmma.mma_sync(z, x, y, z)
    wmma.store_matrix_sync(out, z, 16, wmma.mem_row_major)
    assert (wmma.to_host(out) == a @ b + 1).all()


@pytest.mark.parametrize("memory", ["tf32", "fp32"])
def test_tf32_is_loaded_as_fp32_and_truncated_unless_rounded_first(memory):
    shape, value = (16, 16, 8), 1 + 3 * 2**-12
    x, y = piece("matrix_a", "tf32", shape), piece("matrix_b", "tf32", shape)
    z, zero = piece("accumulator", "fp32", shape), piece("accumulator", "fp32", shape)
    zero.x[:] = 0
    wmma.load_matrix_sync(x, wmma.to_device(np.full((16, 8), value), memory), 8)
    wmma.mma_sync(z, x, y, zero)
    assert set(z.x) == {8}
    for i in range(x.num_elements):  # as NVIDIA's sample does
        x.x[i] = wmma.float_to_tf32(x.x[i])
    wmma.mma_sync(z, x, y, zero)
    assert set(z.x) == {8 * (1 + 2**-10)}
    assert wmma.float_to_tf32(-1 - 2**-11) == -1 - 2**-10  # halfway, and away from zero


def test_an_epilogue_through_x():
    product, c = (
        piece("accumulator", "fp32"),
        wmma.fragment("accumulator", 16, 16, 16, "fp16", card=A100),
    )
    with pytest.raises(GpuMathError, match="never filled"):
        c.x[0]
    for i in range(c.num_elements):
        c.x[i] = 0.1 * product.x[i]
    out = wmma.to_device(np.zeros((16, 16)), "fp16")
    wmma.store_matrix_sync(out, c, 16, wmma.mem_row_major)
    assert c.x[255] == 0.0999755859375 and (wmma.to_host(out) == np.float16(0.1)).all()
    with pytest.raises(GpuMathError, match="from 0 to 255"):
        c.x[256]


HALVES, FLOATS = (wmma.to_device(np.zeros((32, 32)), fmt) for fmt in ("fp16", "fp32"))
A, B, C = piece("matrix_a"), piece("matrix_b"), piece("accumulator", "fp32")
BROKEN_RULES = {
    "no 16x16x8 shape for fp16": lambda: piece("matrix_a", shape=(16, 16, 8)),
    "no 16x16x16 shape for tf32": lambda: piece("matrix_a", "tf32"),
    "no fp8": lambda: piece("matrix_a", "e4m3", card=CARDS["h100"]),
    "has no bf16": lambda: piece("matrix_a", "bf16", card=CARDS["t4"]),
    "does not run": lambda: piece("matrix_a", card=CARDS["mi300x"]),
    "needs row_major or col_major": lambda: piece("matrix_b", layout=None),
    "no layout of its own": lambda: wmma.fragment(
        "accumulator", 16, 16, 16, "fp32", "row_major", card=A100
    ),
    "multiple of 8 elements": lambda: wmma.load_matrix_sync(A, HALVES, 20),
    "multiple of 4 elements": lambda: wmma.store_matrix_sync(FLOATS, C, 18, "row_major"),
    "less than the tile's 16": lambda: wmma.load_matrix_sync(A, HALVES, 8),
    "aligned to 32 bytes": lambda: wmma.load_matrix_sync(A, HALVES + 8, 32),
    "out of bounds.*544 to 1039": lambda: wmma.load_matrix_sync(A, HALVES + 17 * 32, 32),
    "out of bounds.*-16 to": lambda: wmma.load_matrix_sync(A, HALVES + -16, 32),
    "do not convert": lambda: wmma.load_matrix_sync(A, FLOATS, 32),
    "expected a pointer": lambda: wmma.load_matrix_sync(A, np.zeros((16, 16)), 16),
    "expected a fragment": lambda: wmma.store_matrix_sync(C, FLOATS, 32, "row_major"),
    "holds -128 to 127.*200": lambda: wmma.to_device(np.uint8([200]), "int8"),
    "aligned to 16 bytes": lambda: wmma.load_matrix_sync(
        piece("matrix_a", "int8"), wmma.to_device(np.zeros((32, 32)), "int8") + 8, 32
    ),
    "has no NaN": lambda: wmma.to_device([np.nan], "int8"),
    "must name mem_row_major": lambda: wmma.store_matrix_sync(FLOATS, C, 32),
    "layout in its type": lambda: wmma.load_matrix_sync(A, HALVES, 32, "col_major"),
    "only an accumulator": lambda: wmma.store_matrix_sync(HALVES, A, 32),
    "takes an accumulator, a matrix_a": lambda: wmma.mma_sync(C, B, A, C),
    "same shape": lambda: wmma.mma_sync(C, A, piece("matrix_b", shape=(32, 8, 16)), C),
    "same type": lambda: wmma.mma_sync(C, A, piece("matrix_b", "bf16"), C),
    "accumulate in int32": lambda: wmma.mma_sync(
        C, piece("matrix_a", "int8"), piece("matrix_b", "int8"), C
    ),
    "between architectures": lambda: wmma.mma_sync(C, piece("matrix_a", card=CARDS["t4"]), B, C),
    "never filled": lambda: wmma.mma_sync(
        C, A, B, wmma.fragment("accumulator", 16, 16, 16, "float", card=A100)
    ),
}


@pytest.mark.parametrize("words", BROKEN_RULES)
def test_each_broken_rule_is_explained(words):
    with pytest.raises(GpuMathError, match=words):
        BROKEN_RULES[words]()
    assert not wmma.to_host(FLOATS).any()


@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_90"])
def test_the_kernel_compiles_to_wmma(arch, tmp_path):
    if not shutil.which("nvcc"):
        assert not os.environ.get("GPUMATH_REQUIRE_NVCC"), "CI found nvcc, so this must not skip"
        pytest.skip("nvcc is not on the PATH")
    ptx = tmp_path / "kernel.ptx"
    subprocess.run(
        ["nvcc", "-ptx", f"-arch={arch}", "-o", ptx, ROOT / "gpumath/tensorcore/wmma_gemm.cu"],
        check=True,
    )
    assert "wmma.mma.sync.aligned.row.row.m16n16k16.f32.f32" in ptx.read_text()
