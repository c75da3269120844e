"""One sentence on what to change, from what a launch counted."""

from collections.abc import Callable

from gpumath.arithmetic.card import Card
from gpumath.kernels.floors import floors_of
from gpumath.output.words import digits
from gpumath.simulator.core.counts import Counts, Profile

WASTEFUL = 1.5  # times the least that would do


def _worst(profile: Profile, by: Callable[[Counts], float]) -> tuple[int, Counts]:
    return max(profile.lines.items(), key=lambda pair: by(pair[1]))


def coalescing(profile: Profile) -> str | None:
    if profile.global_sectors <= WASTEFUL * profile.fewest_sectors:
        return None
    number, line = _worst(profile, lambda c: c.global_sectors - c.fewest_sectors)
    each, least = (
        digits(n / line.global_requests) for n in (line.global_sectors, line.fewest_sectors)
    )
    return (
        f"Line {number} takes {each} sectors a request where {least} would do, so give "
        "neighbouring threads neighbouring elements: let threadIdx.x run along the last index, "
        "or, where that spoils another access, turn the data round in shared memory."
    )


def conflicts(profile: Profile) -> str | None:
    if profile.shared_wavefronts <= WASTEFUL * (profile.shared_wavefronts - profile.bank_conflicts):
        return None
    number, line = _worst(profile, lambda c: c.bank_conflicts)
    return (
        f"Line {number} takes {digits(line.shared_wavefronts / line.shared_requests)} wavefronts a "
        "request, as a warp's lanes want different words from one bank, so give neighbouring "
        "threads neighbouring words, or pad each row of the tile by one."
    )


def collisions(profile: Profile) -> str | None:
    number, line = _worst(profile, lambda c: c.atomic_collisions)
    if line.atomic_collisions <= 8 * line.atomic_requests or line.atomic_requests < profile.warps:
        return None
    return (
        f"On line {number} a warp's lanes queue for the same atomic, which no floor counts, so "
        "combine their values first, with shuffles or in shared memory."
    )


def fp64(profile: Profile, card: Card) -> str | None:
    if not profile.fp64_lines:
        return None
    slower = card.vector_flops("fp32") / (card.vector_flops("fp64") or 1)
    speed = (
        f", at 1/{slower:.0f} of this card's fp32 rate" if card.has("fp64") and slower > 1.5 else ""
    )
    cure = profile.words.narrow_numbers
    return f"Line {profile.fp64_lines[0]} widens fp32 data to fp64{speed}. {cure}"


def advice(profile: Profile, card: Card) -> str:
    if profile.problems:
        return f"Mend line {profile.problems[0].line} first: until then a GPU's answer may differ."
    floors = floors_of(profile, card)
    binding = max(floors, key=lambda name: floors[name])
    if not floors[binding]:
        return "This launch moved no data and did no floating-point arithmetic."
    if binding == "arithmetic" and profile.fp64_lines:
        return f"Keep line {profile.fp64_lines[0]} in fp32, as fp64 arithmetic sets the floor."
    wastes = {
        coalescing(profile): (profile.global_sectors - profile.fewest_sectors) / 4,
        conflicts(profile): profile.bank_conflicts,
    }
    waste = max(filter(None, wastes), key=lambda sentence: wastes[sentence], default=None)
    if binding == "L1 and shared" and waste:
        return waste
    if queue := collisions(profile):
        return queue
    if binding == "arithmetic":
        return (
            "Arithmetic sets the floor, so do less of it, or move a matrix product to tensor cores."
        )
    if binding == "tensor cores":
        return (
            "The tensor cores set the floor, so only a narrower format or less work can lower it."
        )
    if binding == "DRAM":
        return coalescing(profile) or (
            "DRAM sets the floor, so only fewer bytes can lower it: use a narrower type, or fuse "
            "this kernel with the next."
        )
    number, line = _worst(profile, lambda c: c.l1_cycles(card))
    if line.active_share < 1 / WASTEFUL:
        return (
            f"Line {number} makes its requests with {line.active_share:.0%} of the lanes active, "
            "so fill the warps: give the work to neighbouring threads, in blocks of a multiple "
            "of 32."
        )
    return (
        f"The number of requests sets the floor, and line {number} costs most, so do more with "
        "each value loaded: keep it in a variable, and let one thread work out several results."
    )
