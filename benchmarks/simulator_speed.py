"""The simulator against Numba's, and against itself on more threads. Needs numba-cuda; no GPU."""

import os
import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from runpy import run_path
from typing import Any

import numpy as np

from gpumath.measure.launches import for_numba

ROOT = Path(__file__).resolve().parents[1]


def best(action: Callable[[], object], tries: int) -> float:
    def timed() -> float:
        start = time.process_time()
        action()
        return time.process_time() - start

    return min(timed() for _ in range(tries))


def against_numba(lecture: dict[str, Any]) -> None:
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
    from numba import cuda

    print("| GEMM of 64 | Times as fast as Numba's simulator |\n|---|--:|")
    for name in ("naive", "tiled"):
        a, ours, theirs = lecture["floats"](64, 64), *np.zeros((2, 64, 64), np.float32)
        kernel, shape = lecture[name], ((2, 2), (32, 32))
        slow = best(partial(cuda.jit(for_numba(kernel, cuda))[shape], a, a, theirs), 3)
        kernel[shape](a, a, ours)
        assert np.allclose(ours, a @ a) and np.allclose(theirs, 3 * ours)
        print(f"| {name} | {slow / best(partial(kernel[shape], a, a, ours), 9):.0f} |")


def growth(lecture: dict[str, Any]) -> None:
    print("\n| Threads of a vector add | Time, over the last row's | Memory, over the arrays' |")
    print("|--:|--:|--:|")
    last = None
    for threads in (10**5, 10**6, 10**7):
        arrays = [np.ones(threads, np.float32) for _ in range(3)]
        launch = partial(lecture["add"][-(-threads // 256), 256], *arrays)
        seconds = best(launch, 3)
        tracemalloc.start()
        launch()
        memory = tracemalloc.get_traced_memory()[1] / sum(each.nbytes for each in arrays)
        tracemalloc.stop()
        print(f"| {threads:,} | {f'{seconds / last:.1f}' if last else ''} | {memory:.1f} |")
        last = seconds


if __name__ == "__main__":
    sys.path.insert(0, str(ROOT))
    kernels = run_path(str(ROOT / "05_warps_and_kernels.py"))
    against_numba(kernels)
    growth(kernels)
