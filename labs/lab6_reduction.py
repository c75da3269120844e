"""Lab 6. A reduction: many numbers into one.

Each block of 256 threads is to add up its 256 elements, and store the sum in sums[cuda.blockIdx.x].

Do it as a knockout tournament, in shared memory. In each round, half of the remaining threads add
in a partner's number, and then all meet at cuda.syncthreads(). Eight rounds leave one sum. Which
half stays decides how many warps are still at work, and whether their banks conflict.

Lecture 8, demo 3, has the background, and lab 11 does the same with no memory at all.
"""

import numpy as np
from numpy.typing import NDArray

from gpumath import cuda, lab

Array = NDArray[np.float32]


@cuda.jit
def block_sums(x: Array, sums: Array) -> None:
    partial = cuda.shared.array(256, np.float32)
    t = cuda.threadIdx.x
    partial[t] = x[cuda.grid(1)]
    # your turn


if __name__ == "__main__":
    lab.check_lab(6, block_sums)
