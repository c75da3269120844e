"""What --measure reports for the CPU, against plain loops that time the same operations."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from gpumath.measure import sweeps
from gpumath.measure.device import Device

ROUNDS = 3


def plain_loop(operation: Callable[[], object]) -> float:
    operation()
    calls, start = 0, time.perf_counter()
    while calls < 3 or time.perf_counter() - start < 1:
        operation()
        calls += 1
    return (time.perf_counter() - start) / calls


def gemm_ratio() -> float:
    best = max(sweeps.gemm_sweep(Device()), key=lambda run: run.rate)
    m, n, k = best.shape or (0, 0, 0)
    a, b = (np.random.default_rng(1).random(size, np.float32) for size in [(m, k), (k, n)])
    return best.rate / (2 * m * n * k / plain_loop(partial(np.matmul, a, b)))


def bandwidth_ratio() -> float:
    settled = sweeps.settled_run(sweeps.stream_sweep(Device())).bandwidth
    x = np.random.default_rng(1).random(2**26)
    return settled / (2 * x.nbytes / plain_loop(partial(np.negative, x, out=x)))


def main() -> None:
    for name, ratio in [("GEMM rate", gemm_ratio), ("Settled bandwidth", bandwidth_ratio)]:
        found = [ratio() for _ in range(ROUNDS)]
        each = ", ".join(f"{x:.2f}" for x in found)
        print(f"{name}, --measure / plain loop: median {statistics.median(found):.2f} of {each}")


if __name__ == "__main__":
    main()
