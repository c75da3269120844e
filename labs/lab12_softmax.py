"""Lab 12. A softmax that cannot overflow.

Softmax turns a row of scores into shares: the exponential of each, over the sum of them all. Each
row has one block, of a single warp. This kernel has two faults.

The exponential of a score over 88 is too large for a float32, and that of one under -104 is 0. Take
the row's largest score from each first, which changes no share. Mind that all may be negative.

And every lane reads the whole row. Let each take every 32nd score, and combine what the lanes found
with cuda.shfl_xor_sync(0xFFFFFFFF, value, gap). That swaps values with the lane whose number
differs in the bit `gap`, so after gaps of 16, 8, 4, 2 and 1 every lane has the result.

Lecture 6, demo 4, and lecture 8, demo 4, have the background.
"""

import math

import numpy as np
from numpy.typing import NDArray

from gpumath import cuda, lab

Array = NDArray[np.float32]


@cuda.jit
def softmax(scores: Array, shares: Array) -> None:
    row, lane, n = cuda.blockIdx.x, cuda.threadIdx.x, scores.shape[1]
    total = np.float32(0)
    for j in range(n):
        total += math.exp(scores[row, j])
    for j in range(lane, n, 32):
        shares[row, j] = math.exp(scores[row, j]) / total


if __name__ == "__main__":
    lab.check_lab(12, softmax)
