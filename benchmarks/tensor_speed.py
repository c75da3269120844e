"""tensor_matmul on one row by a large matrix against a square; and, if torch and mmasim 2.1.1 are
installed, against mmasim on that square. Each pair is timed in one run."""

import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpumath import load_specs, tensor_matmul

LONG = 8192
SIDE, ROUNDS = 256, 3
Matrix = NDArray[Any]


def with_mmasim(architecture: str, a: Matrix, b: Matrix, c: Matrix) -> Matrix:
    """The whole product in one call, which is far quicker for mmasim than a call a tile."""
    import torch
    from mmasim.nv_ptx import MMA

    mma = MMA(architecture, "m16n8k16.f32.f16.f16.f32")
    return np.asarray(mma(*map(torch.from_numpy, (a, b, c))))


def fastest(product: Callable[[], Matrix]) -> tuple[float, Matrix]:
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        result = product()
        times.append(time.perf_counter() - start)
    return min(times), result


def row_against_square() -> None:
    generator, card = np.random.default_rng(0), load_specs().CARDS["a100"]
    large = generator.standard_normal((LONG, LONG), np.float32).astype("f2")
    square = large[:SIDE, :SIDE].copy()
    per_square, _ = fastest(partial(tensor_matmul, card, square, square))
    per_row, _ = fastest(partial(tensor_matmul, card, large[:1], large))
    tracemalloc.start()
    tensor_matmul(card, large[:1], large)
    extra = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(
        f"1 x {LONG:,} by {LONG:,} x {LONG:,}: {per_row / LONG**2 / (per_square / SIDE**3):.1f} "
        f"times a square's cost per product, and {extra / 1e6:.0f} MB on top of "
        f"{large.nbytes / 1e6:.0f} MB of input, or {1 + extra / large.nbytes:.2f} times the input "
        "in all\n"
    )


def main() -> None:
    row_against_square()
    if not find_spec("mmasim"):
        return print("mmasim is not installed")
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
