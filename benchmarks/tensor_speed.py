"""tensor_matmul against mmasim 2.1.1 on one 256-cubed fp16 product. Needs torch and mmasim."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from mmasim.nv_ptx import MMA
from numpy.typing import NDArray

from gpumath import load_specs, tensor_matmul

SIDE, ROUNDS = 256, 3
Matrix = NDArray[Any]


def with_mmasim(architecture: str, a: Matrix, b: Matrix, c: Matrix) -> Matrix:
    """The whole product in one call, which is far quicker for mmasim than a call a tile."""
    mma = MMA(architecture, "m16n8k16.f32.f16.f16.f32")
    return np.asarray(mma(*map(torch.from_numpy, (a, b, c))))


def fastest(product: Callable[[], Matrix]) -> tuple[float, Matrix]:
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        result = product()
        times.append(time.perf_counter() - start)
    return min(times), result


def main() -> None:
    generator = np.random.default_rng(0)
    a, b, c = (generator.standard_normal((SIDE, SIDE)).astype(t) for t in ("f2", "f2", "f4"))
    print("| Arithmetic | gpumath | mmasim | Ratio | Equal bits |\n|---|--:|--:|--:|--:|")
    for key in ("a100", "h100"):
        card = load_specs().CARDS[key]
        ours, d = fastest(partial(tensor_matmul, card, a, b, c, "fp16"))
        theirs, e = fastest(partial(with_mmasim, card.sm.architecture, a, b, c))
        equal = (d.view(np.uint32) == e.view(np.uint32)).sum()
        print(
            f"| {card.name} | {ours:.3f} s | {theirs:.2f} s | {theirs / ours:.1f} "
            f"| {equal:,} of {d.size:,} |"
        )


if __name__ == "__main__":
    main()
