"""The labs' solutions. `gpumath lab N --solution` puts each in place of its namesake."""

import math

import numpy as np
from numpy.typing import NDArray

from gpumath import cuda, load_specs, wmma

Array = NDArray[np.float32]
Integers = NDArray[np.int32]
CARD = load_specs().CARDS["a100"]


def add(a: Array, b: Array, c: Array) -> None:
    i = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    if i < c.size:
        c[i] = a[i] + b[i]


def triple(x: Array, y: Array) -> None:
    # In each round, the whole grid covers one stretch of neighbouring elements.
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        y[i] = np.float32(3) * x[i]


def add_bias(x: Array, bias: Array, y: Array) -> None:
    col, row = cuda.grid(2)  # so that a warp lies along a row
    y[row, col] = x[row, col] + bias[col]


def transpose(a: Array, t: Array) -> None:
    tile = cuda.shared.array((32, 33), np.float32)  # lab 5 is about the 33
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    left, top = 32 * cuda.blockIdx.x, 32 * cuda.blockIdx.y
    tile[y, x] = a[top + y, left + x]
    cuda.syncthreads()
    t[left + y, top + x] = tile[x, y]


def row_maxima(x: Array, maxima: Array) -> None:
    # Each row now starts one bank later. Or keep the 64, and read rows[t, (j + t) % 64].
    rows = cuda.shared.array((32, 65), np.float32)
    t, top = cuda.threadIdx.x, 32 * cuda.blockIdx.x
    for i in range(32):
        for j in range(t, 64, 32):
            rows[i, j] = x[top + i, j]
    cuda.syncthreads()
    largest = rows[t, 0]
    for j in range(1, 64):
        largest = max(largest, rows[t, j])
    maxima[top + t] = largest


def block_sums(x: Array, sums: Array) -> None:
    partial = cuda.shared.array(256, np.float32)
    t = cuda.threadIdx.x
    partial[t] = x[cuda.grid(1)]
    half = 128
    while half > 0:
        cuda.syncthreads()
        if t < half:  # the lower half stays, so whole warps drop out
            partial[t] += partial[t + half]
        half //= 2
    if t == 0:
        sums[cuda.blockIdx.x] = partial[0]


def smooth(x: Array, y: Array) -> None:
    ring = cuda.shared.array(128, np.float32)
    t = cuda.threadIdx.x
    ring[t] = x[t]
    for _ in range(4):
        cuda.syncthreads()
        mean = (ring[t - 1] + ring[t] + ring[(t + 1) % 128]) / np.float32(3)
        cuda.syncthreads()  # nobody writes until everybody has read
        ring[t] = mean
    y[t] = ring[t]


def gemm(a: Array, b: Array, c: Array) -> None:
    a_tile = cuda.shared.array((16, 16), np.float32)
    b_tile = cuda.shared.array((16, 16), np.float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    col, row = cuda.grid(2)
    (m, depth), n = a.shape, b.shape[1]
    zero = total = np.float32(0)
    for start in range(0, depth, 16):
        a_tile[y, x] = a[row, start + x] if row < m and start + x < depth else zero
        b_tile[y, x] = b[start + y, col] if start + y < depth and col < n else zero
        cuda.syncthreads()
        for k in range(16):
            total += a_tile[y, k] * b_tile[k, x]
        cuda.syncthreads()  # or a fast warp would refill tiles that a slow one is still reading
    if row < m and col < n:
        c[row, col] = total


def gemm_on_tensor_cores(x: Array, y: Array) -> Array:
    wide_x, wide_y = (np.pad(each, [(0, -side % 16) for side in each.shape]) for each in (x, y))
    (m, k), n = wide_x.shape, wide_y.shape[1]
    a, b = wmma.to_device(wide_x, "fp16"), wmma.to_device(wide_y, "fp16")
    c = wmma.to_device(np.zeros((m, n)), "fp32")
    a_tile = wmma.fragment(wmma.matrix_a, 16, 16, 16, "fp16", wmma.row_major, card=CARD)
    b_tile = wmma.fragment(wmma.matrix_b, 16, 16, 16, "fp16", wmma.row_major, card=CARD)
    c_tile = wmma.fragment(wmma.accumulator, 16, 16, 16, "fp32", card=CARD)

    for row in range(0, m, 16):  # on a GPU, each tile of c would have a warp of its own
        for col in range(0, n, 16):
            wmma.fill_fragment(c_tile, 0)
            for step in range(0, k, 16):
                wmma.load_matrix_sync(a_tile, a + row * k + step, k)
                wmma.load_matrix_sync(b_tile, b + step * n + col, n)
                wmma.mma_sync(c_tile, a_tile, b_tile, c_tile)
            wmma.store_matrix_sync(c + row * n + col, c_tile, n, wmma.mem_row_major)
    return wmma.to_host(c)[: x.shape[0], : y.shape[1]]


def histogram(values: Integers, bins: Integers) -> None:
    own, t = cuda.shared.array(300, np.int32), cuda.threadIdx.x
    for b in range(t, 300, cuda.blockDim.x):
        own[b] = 0  # shared memory starts with whatever was left in it
    cuda.syncthreads()
    for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        cuda.atomic.add(own, values[i], 1)
    cuda.syncthreads()  # the counts are whole only when every thread is done
    for b in range(t, 300, cuda.blockDim.x):
        cuda.atomic.add(bins, b, own[b])


def warp_sums(x: Array, total: Array) -> None:
    i = cuda.grid(1)
    mine = x[i] if i < x.size else np.float32(0)  # a thread past the end still joins in
    for gap in (16, 8, 4, 2, 1):
        mine += cuda.shfl_down_sync(0xFFFFFFFF, mine, gap)
    if cuda.laneid == 0:
        cuda.atomic.add(total, 0, mine)


def softmax(scores: Array, shares: Array) -> None:
    row, lane, n = cuda.blockIdx.x, cuda.threadIdx.x, scores.shape[1]
    largest, total = np.float32(-math.inf), np.float32(0)
    for j in range(lane, n, 32):
        largest = max(largest, scores[row, j])
    for gap in (16, 8, 4, 2, 1):
        largest = max(largest, cuda.shfl_xor_sync(0xFFFFFFFF, largest, gap))
    for j in range(lane, n, 32):
        total += math.exp(scores[row, j] - largest)
    for gap in (16, 8, 4, 2, 1):
        total += cuda.shfl_xor_sync(0xFFFFFFFF, total, gap)
    for j in range(lane, n, 32):
        shares[row, j] = math.exp(scores[row, j] - largest) / total
