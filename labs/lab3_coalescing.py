"""Lab 3. Coalescing: the right answer, at five times the cost.

This kernel adds a bias to each row of a matrix, as a neural network's layer does. Its answer is
right. Run it, and read how many sectors its last line takes. Then mend it.

A warp is 32 threads with neighbouring threadIdx.x, and cuda.grid(2) gives x first. In memory, the
neighbour of x[row, col] is x[row, col + 1].

Lecture 5, demos 1 and 4, has the background.
"""

import numpy as np
from numpy.typing import NDArray

from gpumath import cuda, lab

Array = NDArray[np.float32]


@cuda.jit
def add_bias(x: Array, bias: Array, y: Array) -> None:
    row, col = cuda.grid(2)
    y[row, col] = x[row, col] + bias[col]


if __name__ == "__main__":
    x, bias, y = lab.random(128, 128), lab.random(128), lab.blank(128, 128)
    lab.check(lambda: add_bias[(4, 4), (32, 32)](x, bias, y), y, x + bias, sectors=6144)
