"""Score the GEMM estimate on the GPU at hand, with shapes that no fit has seen.

Needs PyTorch and CuPy, and a GPU that is in the table. Times bf16 linear layers on random data,
replayed from a CUDA graph, with operands taking turns so that large ones come from DRAM.
"""

import random
import statistics

import numpy as np
import torch
from fit_gemm import score

from gpumath import gemm_time, load_specs
from gpumath.measure.device import find_device
from gpumath.measure.identify import matching_card

SHAPES, TURNS, SAMPLES = 300, 6, 7


def measure(m: int, n: int, k: int) -> float:
    def matrix(rows: int, columns: int) -> torch.Tensor:
        return torch.randn(rows, columns, device="cuda", dtype=torch.bfloat16)

    operands = [(matrix(m, k), matrix(n, k)) for _ in range(TURNS)]
    torch.nn.functional.linear(*operands[0])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for pair in operands * 3:
            torch.nn.functional.linear(*pair)
    samples = []
    for _ in range(SAMPLES):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        graph.replay()  # keeps the GPU busy while the timed replay is queued
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        samples.append(float(start.elapsed_time(end)) / 1e3 / (3 * TURNS))
    return statistics.median(samples)


def main() -> None:
    parts = find_device().parts
    card = matching_card(parts, load_specs().CARDS) if parts else None
    if card is None:
        raise SystemExit("this needs CuPy and a GPU that is in hw_specs.py")
    draw = random.Random(0)
    floors, estimates = [], []
    for _ in range(SHAPES):
        m = round(2 ** draw.uniform(0, 14))
        n, k = (64 * round(2 ** draw.uniform(0, 8)) for _ in range(2))
        time, measured = gemm_time(card, m, n, k, "bf16"), measure(m, n, k)
        floors.append(time.floor_seconds / measured)
        estimates.append(time.seconds / measured)
    print(f"{card.name}, {SHAPES} GEMMs, median / 90th percentile error in percent")
    print(f"floor {score(np.array(floors))}, estimate {score(np.array(estimates))}")
    print(f"median of estimate / measured: {statistics.median(estimates):.2f}")


if __name__ == "__main__":
    main()
