"""The floors that a launch's counts set on a card."""

from gpumath.arithmetic.card import FLOP_PER_FMA, Card, check_card
from gpumath.basics.errors import GpuMathError
from gpumath.simulator.core.counts import Profile
from gpumath.tensorcore.wmma_rules import check_has_wmma


def check_runs_cuda(card: Card) -> None:
    check_card(card)
    if card.why_no_cuda:
        raise GpuMathError(f"floors are for a card that runs CUDA, and {card.why_no_cuda}")


def floors_of(profile: Profile, card: Card) -> dict[str, float]:
    """The seconds that each resource needs at least, with all the card's SMs sharing it."""
    check_runs_cuda(card)
    formats = [fmt for fmt in ("fp32", "fp64") if profile.fmas(fmt)]
    for fmt in formats:
        card.require(fmt)
    for fmt, _ in profile.tensor_fmas:
        check_has_wmma(card, fmt)
    arithmetic = [FLOP_PER_FMA * profile.fmas(fmt) / card.vector_flops(fmt) for fmt in formats]
    tensor = [
        FLOP_PER_FMA * fmas / card.tensor_flops(fmt, fp16_accumulate=into == "fp16")
        for (fmt, into), fmas in profile.tensor_fmas.items()
    ]
    return {
        "arithmetic": max(arithmetic, default=0.0),
        **({"tensor cores": sum(tensor)} if tensor else {}),
        "DRAM": profile.dram_bytes / card.dram_bandwidth,
        "L1 and shared": profile.l1_cycles(card) / (card.sms * card.clock),
    }
