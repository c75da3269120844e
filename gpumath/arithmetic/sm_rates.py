"""The rates behind a kernel's floors. An SM design may give its own; docs/accuracy.md has ours."""

from typing import NamedTuple

from gpumath.arithmetic.card import Card

LAUNCH_SECONDS = 1.5e-6  # the least for one of many launches, back to back
BOOST = 1.3  # the most that a card has been seen to run above its listed clock
BARRIER_CLOCKS = {"6.0": 1, "6.1": 0.5}  # and 2 since


class Rates(NamedTuple):
    issue_per_clock: float  # instructions of a warp, that one SM starts
    barrier_clocks: float  # for each warp
    dram_bytes_per_clock: float  # the most that one SM can draw
    float_atomic_clocks: float  # for a turn at one global word, where an integer takes 1
    top_clock: float  # atomics follow L2's clock, which need not fall with the SMs'


def rates_of(card: Card) -> Rates:
    sm = card.sm
    dual = 2 if float(sm.compute_capability or "inf") < 7 else 1  # Pascal issues two at a time
    return Rates(
        sm.issue_per_clock or (sm.schedulers or 4) * dual,
        sm.barrier_clocks or BARRIER_CLOCKS.get(sm.compute_capability or "", 2),
        sm.dram_bytes_per_clock or 64,
        sm.float_atomic_clocks or 3,
        max(card.clock, sm.top_clock_mhz * 1e6) if sm.top_clock_mhz else BOOST * card.clock,
    )
