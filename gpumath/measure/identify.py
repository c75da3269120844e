"""Which card in the table a GPU is, judged by its parts; and an entry for one that is not there."""

import json
import math
import re
from difflib import SequenceMatcher

from gpumath.arithmetic.cards import Card
from gpumath.measure.device import GpuParts
from gpumath.names import squash


def is_same_board(parts: GpuParts, card: Card) -> bool:
    """Clocks are left out: boards of one model differ in them."""
    if parts.watts is not None:
        same_power = math.isclose(parts.watts, card.watts, rel_tol=0.1)
    else:  # with no power figure, only the name can tell an SXM board from its PCIe twin
        same_power = len(set(re.findall("sxm|pcie", f"{parts.name} {card.name}".lower()))) < 2
    return (
        parts.compute_capability == card.sm.compute_capability
        and parts.sms == card.sms
        and math.isclose(parts.memory_mib, card.dram_gib * 1024, rel_tol=0.12)
        and math.isclose(parts.dram_gb_s, card.dram_gb_s, rel_tol=0.03)
        and same_power
    )


def matching_card(parts: GpuParts, cards: dict[str, Card]) -> Card | None:
    matches = [card for card in cards.values() if is_same_board(parts, card)]
    return min(matches, key=lambda card: abs(card.clock_mhz - parts.clock_mhz), default=None)


def nearest_design(parts: GpuParts, cards: dict[str, Card]) -> str:
    """The key of the card whose SM is likeliest: by compute capability, and then by name."""

    def unlikeness(key: str) -> tuple[float, float]:
        gap = abs(
            float(cards[key].sm.compute_capability or "inf") - float(parts.compute_capability)
        )
        return gap, -SequenceMatcher(None, cards[key].name, parts.name).ratio()

    return min(cards, key=unlikeness)


def card_entry(parts: GpuParts, cards: dict[str, Card]) -> str:
    key = nearest_design(parts, cards)
    like = cards[key]
    if like.sm.compute_capability == parts.compute_capability:
        design = "CHECK: a GeForce needs a GeForce's sm"
    else:
        design = f"LOOK UP: no sm here is {parts.compute_capability}"
    new_key = squash(parts.name.replace("NVIDIA", ""))
    new_key += "-mine" if new_key in map(squash, cards) else ""
    watts = (
        f"{parts.watts:g}," if parts.watts else f"{like.watts:g},  # LOOK UP: this is a stand-in"
    )
    return f"""CARDS["{new_key}"] = Card(
    name={json.dumps(parts.name)},
    sm=CARDS[{json.dumps(key)}].sm,  # {design}
    sms={parts.sms},
    clock_mhz={parts.clock_mhz:.0f},  # CHECK: the device's own; a datasheet's may be lower
    l2_mib={parts.l2_mib:g},
    dram_gib={parts.memory_mib / 1024:.1f},
    dram_gb_s={parts.dram_gb_s:.0f},
    watts={watts}
    # LOOK UP: datasheet_tflops={{"fp16": ...}}, dense, to check the parts
)"""
