"""How long a matrix product takes: the roofline's floor, and what a tuned library achieves."""

from dataclasses import dataclass
from typing import NamedTuple

from gpumath.arithmetic.cards import Card, check_card
from gpumath.arithmetic.formats import format_named
from gpumath.arithmetic.roofline import Kernel
from gpumath.arithmetic.tiling import Shape, Tile, ceil_div, tile_count, wave_count
from gpumath.checks import check_count


class Constants(NamedTuple):
    """All that the estimate knows beyond the card. benchmarks/fit_gemm.py refits them."""

    math_share: float = 0.75  # of the peak, that a good kernel sustains
    dram_share: float = 0.79  # of the DRAM bandwidth, likewise
    watts_per_sm_ghz: float = 2.4  # what a busy SM draws; a board with less slows down
    launch_clocks: float = 5400  # to start a kernel, fill its pipeline and drain it
    split_clocks: float = 3800  # for the second pass that adds up a split sum
    feed_bytes_per_clock: float = 64  # what one SM can pull from L2
    overlap: float = 3  # the norm that blends chip time with DRAM time; infinity would be max()


FITTED = Constants()
POWER_LAW = 3  # power grows as V^2 f, and V with f
# Median and 90th percentile of |estimate / measured - 1|, each card left out of the fit in turn.
TYPICAL_ERROR = (0.11, 0.31)

_UPRIGHT = [(16, 64), (32, 64), (64, 64), (64, 128), (128, 128), (128, 256)]
TILES = sorted({*_UPRIGHT, *[(columns, rows) for rows, columns in _UPRIGHT]})
SPLITS = (1, 2, 4, 8, 16)
PARTIAL_SUM_BYTES = 4


@dataclass(frozen=True)
class GemmTime(Kernel):
    """The floor, and the time after each of four steps towards a real run. None is a gain."""

    sustained_seconds: float
    powered_seconds: float
    tiled_seconds: float
    seconds: float  # with the launch: the estimate
    watts_wanted: float  # to hold the full clock
    power_share: float  # of its clock, that the board can afford
    math_share: float
    dram_share: float
    typical_error: tuple[float, float]
    caveat: str | None  # why this lies outside what the estimate was checked against


def gemm_kernel(card: Card, m: int, n: int, k: int, dtype: str) -> Kernel:
    """A and B read once and C written once, all in one format."""
    traffic = (m * k + k * n + m * n) * format_named(dtype).bytes
    return Kernel(2 * m * n * k, traffic, card.peak_flops(dtype), card.dram_bandwidth)


def gemm_time(card: Card, m: int, n: int, k: int, dtype: str = "fp16") -> GemmTime:
    """The time of C[m, n] = A[m, k] B[k, n]: `.floor_seconds`, and the estimate `.seconds`."""
    check_card(card)
    for name, size in zip("mnk", (m, n, k), strict=True):
        check_count(name, size)
    return estimate(card, (int(m), int(n), int(k)), dtype, FITTED)


def estimate(card: Card, shape: Shape, dtype: str, constants: Constants) -> GemmTime:
    """Do as a library does: try each tile and each split of k, and keep the fastest."""
    m, n, k = shape
    kernel = gemm_kernel(card, m, n, k, dtype)
    element_bytes, clock = format_named(dtype).bytes, card.peak_clock(dtype)

    watts_wanted = card.sms * clock / 1e9 * constants.watts_per_sm_ghz
    power_share = min(1.0, (card.watts / watts_wanted) ** (1 / POWER_LAW))
    math = kernel.compute_seconds / constants.math_share
    dram = kernel.memory_seconds / constants.dram_share
    sm_rate = kernel.peak / card.sms * constants.math_share * power_share
    sm_feed = constants.feed_bytes_per_clock * clock

    def plan(tile: Tile, splits: int) -> tuple[float, float]:
        (rows, columns), depth = tile, ceil_div(k, splits)
        waves = wave_count(tile_count(m, n, tile) * splits, card.sms)
        stored = rows * columns * (PARTIAL_SUM_BYTES if splits > 1 else element_bytes)
        fetched = (rows + columns) * depth * element_bytes
        chip = waves * max(2 * rows * columns * depth / sm_rate, (fetched + stored) / sm_feed)
        tiled = (chip**constants.overlap + dram**constants.overlap) ** (1 / constants.overlap)
        launch = (constants.launch_clocks + (constants.split_clocks if splits > 1 else 0)) / clock
        return tiled + launch, tiled

    seconds, tiled = min(plan(t, s) for t in TILES for s in SPLITS)
    return GemmTime(
        **vars(kernel),
        sustained_seconds=max(math, dram),
        powered_seconds=max(math / power_share, dram),
        tiled_seconds=tiled,
        seconds=seconds,
        watts_wanted=watts_wanted,
        power_share=power_share,
        math_share=constants.math_share,
        dram_share=constants.dram_share,
        typical_error=TYPICAL_ERROR,
        caveat=_caveat(card, dtype),
    )


def _caveat(card: Card, dtype: str) -> str | None:
    name = format_named(dtype).name
    reasons = [] if name in ("fp16", "bf16") else [f"this product is in {name}"]
    if (card.sm.vendor or "NVIDIA").upper() != "NVIDIA":
        reasons.append("this is not an NVIDIA card")
    elif card.why_no_cuda:
        reasons.append("the spec table does not say that this is one")
    if card.sm.tensor_fma_fp16_accumulate:
        reasons.append("a GeForce, with its halved rate, may run much nearer its peak")
    checked = "it was checked only on 16-bit products on NVIDIA's data-centre cards, and "
    return checked + " and ".join(reasons) if reasons else None
