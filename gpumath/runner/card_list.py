"""--list-cards: the spec table at a glance."""

from gpumath.arithmetic import datasheet
from gpumath.arithmetic.cards import Card
from gpumath.output import units
from gpumath.output.blocks import Block, Cell, Paragraph, Table


def card_list(cards: dict[str, Card]) -> list[Block]:
    headers = ["--card", "Name", "fp16 TFLOP/s", "DRAM GB/s", "DRAM GiB", "Watts", "Datasheet"]
    rows: list[list[Cell]] = [
        [
            key,
            card.name,
            units.bare(card.peak_flops("fp16") / 1e12, "TFLOP/s", 4),
            units.bare(card.dram_gb_s, "GB/s"),
            units.bare(card.dram_gib, "GiB"),
            units.bare(card.watts, "W"),
            _check(card),
        ]
        for key, card in cards.items()
    ]
    note = (
        "Peaks are derived from the parts. Datasheet is the largest gap between a derived peak and "
        "the published one, over the formats given. A * means that a part behind the fp16 peak was "
        "itself worked back from a published peak, so agreement is no proof."
    )
    return [Table(headers, rows), Paragraph(note)]


def _check(card: Card) -> Cell:
    if not card.datasheet_tflops:
        return "not given"
    gap = 100 * max(abs(datasheet.miss(card, fmt)) for fmt in card.datasheet_tflops)
    return units.Quantity(
        gap, "%", f"{'*' if datasheet.is_circular(card, 'fp16') else ''}{gap:.1f}%"
    )
