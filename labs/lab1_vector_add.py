"""Lab 1. A first kernel: add two vectors.

Every thread runs the function below. Make each one add a single pair: c[i] = a[i] + b[i].

A thread finds its i from cuda.blockIdx.x, cuda.blockDim.x and cuda.threadIdx.x. For 1,000 elements
the launch is add[8, 128](a, b, c): 8 blocks of 128 threads, so 24 threads must do nothing. It is
then tried on another size, which c.size gives.

Run this file with python to have it checked. Lecture 5, demo 1, has the background.
"""

import numpy as np
from numpy.typing import NDArray

from gpumath import cuda, lab

Array = NDArray[np.float32]


@cuda.jit
def add(a: Array, b: Array, c: Array) -> None:
    pass  # your turn


if __name__ == "__main__":
    lab.check_lab(1, add)
