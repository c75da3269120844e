"""A launch's report: the source with its counts, the floors on a card, and what to change."""

import math
import textwrap
from collections.abc import Callable

from gpumath.arithmetic.card import KIB, Card
from gpumath.arithmetic.gemm import gemm_time
from gpumath.kernels.advice import advice, fp64
from gpumath.kernels.floors import floors_of
from gpumath.output import blocks
from gpumath.output.page import current_format, emit
from gpumath.output.quantity import amount, percent
from gpumath.output.saying import code, say, table
from gpumath.output.text.terminal import WIDTH
from gpumath.output.words import by
from gpumath.simulator.core.counts import Counts, Profile


def show_source(profile: Profile) -> None:
    """Counts go in columns on the right; under a line that is too long to have them beside it."""
    columns: dict[str, Callable[[Counts], blocks.Cell]] = {
        "Busy": lambda c: percent(c.active_share),
        "Requests": lambda c: c.global_requests + c.shared_requests,
        "Sectors": lambda c: c.global_sectors,
        "Wavefronts": lambda c: c.shared_wavefronts,
        "Atomics": lambda c: c.atomic_requests,
    }
    columns = {name: of for name, of in columns.items() if of(profile)}
    counted = {at: [of(c) for of in columns.values()] for at, c in profile.by_line.items()}
    if current_format() == "json":
        rows: list[list[blocks.Cell]] = [
            [at.number, at.text, *counted[at]] for at in profile.source if at in counted
        ]
        table(["Line", "Source", *columns], rows)
        return

    widths = [max(len(name), len(blocks.text_of(of(profile)))) + 1 for name, of in columns.items()]
    room, margin = WIDTH - sum(widths), max(len(str(at.number)) for at in profile.source) + 1

    def beside(text: str, cells: list[blocks.Cell]) -> str:
        shown = "".join(
            blocks.text_of(c or "").rjust(w) for c, w in zip(cells, widths, strict=False)
        )
        return ((text.ljust(room) if len(text) < room else f"{text}\n{'':{room}}") + shown).rstrip()

    listing = [beside("", [*columns])]
    for at in profile.source:
        text = "".join(c if c.isprintable() else " " for c in at.text.expandtabs(4))
        hanging = " " * min(margin + len(text) - len(text.lstrip()) + 4, WIDTH // 2)
        *first, last = textwrap.wrap(
            f"{at.number:<{margin}}{text}", WIDTH, subsequent_indent=hanging
        )
        cells = counted.get(at, [])
        is_dull = [str(cell) for cell in cells if cell] == ["100%"]
        listing += [*first, beside(last, [] if is_dull else cells)]
    code(
        "\n".join([*listing, beside("In all", [of(profile) for of in columns.values()])]),
        profile.words.language,
    )


def show_floors(profile: Profile, card: Card) -> None:
    floors = {name: amount(seconds, "s") for name, seconds in floors_of(profile, card).items()}
    fmas = [f"{profile.fmas(fmt):,} {fmt} FMAs" for fmt in ("fp32", "fp64") if profile.fmas(fmt)]
    work = [
        ", ".join(fmas) or "no FMAs",
        *[f"{profile.tensor_fmas.total():,} FMAs"] * bool(profile.tensor_fmas),
        f"{amount(profile.dram_bytes, 'B')}, each sector once",
        f"{round(profile.l1_cycles(card)):,} ticks, over {card.sms:,} SMs",
    ]
    highest = max(floors.values())
    rows: list[list[blocks.Cell]] = [[n, w, floors[n]] for n, w in zip(floors, work, strict=True)]
    marks = {[*floors.values()].index(highest): "binds"} if highest > 0 else {}
    table([f"On the {card.name}", "It has to do", "Floor"], rows, marks)

    notes = ["A floor is a time that the kernel cannot beat, and not a forecast."]
    if profile.merged_wavefronts < profile.shared_wavefronts:
        notes.append(
            "L1's supposes that the compiler joins a thread's neighbouring shared loads, which "
            f"would leave {profile.merged_wavefronts:,} wavefronts."
        )
    if (launch := amount(gemm_time(card, 1, 1, 1).launch_seconds, "s", digits=2)) > highest:
        notes.append(f"At this size the launch itself, about {launch}, takes longer.")
    if profile.shared_bytes > card.block_shared_kib * KIB:
        notes.append(
            f"This card cannot run it: a block may have {card.block_shared_kib:g} KiB of shared "
            "memory."
        )
    say(" ".join(notes))


def _so_many(sizes: tuple[int, int, int], noun: str) -> str:
    sides = by(*sizes[: 3 if sizes[2] > 1 else 2 if sizes[1] > 1 else 1])
    return f"{sides} {noun}{'s' * (math.prod(sizes) > 1)}"


def title(profile: Profile) -> str:
    return (
        f"{profile.name}: {_so_many(profile.grid, 'block')} of {_so_many(profile.block, 'thread')}"
    )


def show_report(profile: Profile, card: Card) -> None:
    show_source(profile)
    show_floors(profile, card)
    if found := [*map(str, profile.problems), *filter(None, [fp64(profile, card)])]:
        emit(blocks.Bullets("Problems", found))
    emit(blocks.Bullets("What to change", [advice(profile, card)]))
