"""Its lectures took the levels of memory from here."""

from typing import NamedTuple

from gpumath.arithmetic.card import KIB, MIB, Card

# The least a lane needs each clock: the two fp32 operands of an add.
REGISTER_BYTES_PER_LANE = 2 * 4
L2_BYTES_PER_SM_CLOCK = (15, 39)


class OnChip(NamedTuple):
    """Bytes, summed over the whole card."""

    registers: float
    shared: float
    l2: float
    l3: float

    @property
    def total(self) -> float:
        return self.registers + self.shared + self.l2 + self.l3


def on_chip(card: Card) -> OnChip:
    return OnChip(
        registers=card.sms * (card.sm.registers_kib or 0) * KIB,
        shared=card.sms * card.sm.shared_kib * KIB,
        l2=(card.l2_mib or 0) * MIB,
        l3=(card.l3_mib or 0) * MIB,
    )


def register_bandwidth(card: Card) -> float:
    """A lower bound: no vendor publishes the figure."""
    return card.sm.fp32_lanes * REGISTER_BYTES_PER_LANE * card.sms * card.clock


def shared_bandwidth(card: Card) -> float | None:
    return card.shared_bandwidth


def l2_estimate(card: Card) -> tuple[float, float]:
    low, high = L2_BYTES_PER_SM_CLOCK
    return low * card.sms * card.clock, high * card.sms * card.clock


def l2_bandwidth(card: Card) -> tuple[float, str]:
    """The best single figure for L2, and how it is known."""
    if card.l2_measured_gb_s:
        return card.l2_measured_gb_s * 1e9, "measured"
    if card.l2_bytes_per_clock:
        return card.l2_bytes_per_clock * card.clock, "derived"
    return l2_estimate(card)[1], "a generous estimate"
