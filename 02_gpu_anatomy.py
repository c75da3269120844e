"""Lecture 2. GPU anatomy: where do a datasheet's numbers come from?

A datasheet boasts of two rates: the peak, in FLOP (adds and multiplies) per second, and the
bandwidth, in bytes per second. Neither is magic. Can you multiply out the peak from a list of
parts? Which of a card's many peaks will your program see? And since a GPU has several memories,
whose bandwidth is the one on the box?
"""

from itertools import pairwise
from types import ModuleType

from console import (
    Axis,
    Cell,
    Chart,
    Line,
    Point,
    Quantity,
    Question,
    print_chart,
    print_observations,
    print_picture,
    print_table,
    print_text,
    print_working,
    run,
)
from gpumath import Card, read_model
from gpumath.arithmetic import datasheet, memory
from gpumath.arithmetic.cards import GIB, KIB, MIB
from gpumath.arithmetic.formats import FORMATS
from gpumath.output.drawing import boxed, grid, side_by_side, stacked
from gpumath.output.units import (
    bandwidth,
    bare,
    capacity,
    counted,
    digits,
    gigahertz,
    intensity,
    listed,
    number,
    percent,
    rate,
    seconds,
    size,
    span,
    times,
    when,
)
from gpumath.published import A100_READ_SWEEP

Step = tuple[str, str, Cell]

UNKNOWN = "not published"
BENCHMARK_BYTES = 20e6
THROTTLED = 0.8  # an assumed share of the clock, for a card with no base clock in the table


def main() -> None:
    run(
        __doc__,
        [the_card, peak_from_parts, reading_a_datasheet, pyramid, what_fits, generations],
        remember=[
            "Peak = tensor cores per SM x FMA per core x 2 x SMs x clock.",
            "Before you trust a peak, ask: which format, dense or sparse, which accumulator, "
            "which clock and which board?",
            "The bandwidth on the box is DRAM's. The memories on the chip hold only a piece of "
            "the problem at a time, so the art is to reuse each piece. Lecture 3 asks how much "
            "reuse is enough.",
        ],
        quiz=quiz,
        measured=[measured_cliff],
    )


def tensor_flop_per_sm_clock(card: Card) -> float:
    return card.sm.tensor_cores * card.sm.tensor_fma["fp16"] * 2


def smallest_home(card: Card, data: float) -> str:
    """The nearest level that can hold this many bytes. No SM can use another's shared memory."""
    chip = memory.on_chip(card)
    homes = {"shared memory": card.sm.shared_kib * KIB, "L2": chip.l2, "L3": chip.l3}
    homes["DRAM"] = card.usable_bytes
    return next((level for level, room in homes.items() if data <= room), "nowhere")


def the_card(card: Card) -> None:
    """What is on the card?

    A GPU is one small processor, stamped out many times: the streaming multiprocessor, or SM (AMD
    says compute unit). Inside an SM, schedulers hand instructions to two kinds of arithmetic. A
    lane, which NVIDIA sells as a "CUDA core", does multiply-adds (FMAs) on single numbers. A
    tensor core multiplies small matrices.

    Registers hold each thread's variables. Shared memory is a scratchpad for the threads of one
    SM. Caches keep recently read data without being asked: an L1 in each SM, and one L2 for all
    of them. Everything else is in DRAM.
    """
    sm, chip = card.sm, memory.on_chip(card)
    whole = boxed(
        [f"{counted(card.sms, 'SM')}, a # each", *grid("#", card.sms, per_row=16, most_rows=20)],
        [f"L2 cache, {capacity(chip.l2)}"],
        *([[f"L3 cache, {capacity(chip.l3)}"]] if chip.l3 else []),
        width=31,
    )
    dram = boxed([f"DRAM, {capacity(card.dram_gib * GIB)}"], width=31)
    links = {"PCIe to the CPU": card.pcie_gb_s, "link to other GPUs": card.link_gb_s}
    cables = [f"<-> {name}, {known(gb_s, 1e9)}" for name, gb_s in links.items() if gb_s]
    one = boxed(
        [f"One SM, with {counted(sm.schedulers, 'scheduler')}" if sm.schedulers else "One SM"],
        [f"{counted(sm.fp32_lanes, 'fp32 lane')}", *grid(".", sm.fp32_lanes, 16, 8)],
        [f"{counted(sm.tensor_cores, 'tensor core')}", *grid("[TC]", sm.tensor_cores, 4, 4)],
        [f"registers, {capacity(sm.registers_kib * KIB)}"],
        [f"L1 and shared memory, {capacity(sm.l1_kib * KIB)}"],
        width=31,
    )
    bus = [f"{'|':>12} {bandwidth(card.dram_bandwidth)}"]
    print_picture(
        side_by_side(whole + bus + dram + cables, one), f"The {card.name} ({sm.architecture})"
    )

    def both(name: str, each: int) -> list[Cell]:
        return [name, each, each * card.sms]

    print_table(
        ["Part", "In one SM", "On the card"],
        [
            both("fp32 lanes", sm.fp32_lanes),
            both("fp64 lanes", sm.fp64_lanes),
            both("Tensor cores", sm.tensor_cores),
            ["Registers", capacity(sm.registers_kib * KIB), capacity(chip.registers)],
            ["Shared memory, at most", capacity(sm.shared_kib * KIB), capacity(chip.shared)],
        ],
    )

    print_observations(
        [
            f"Threads run in groups of {sm.warp}, called warps, that share each instruction. It "
            f"takes {card.sms * sm.fp32_lanes:,} threads to give every lane one, and several times "
            "that to have work ready while others wait for memory.",
            "Every waiting warp keeps its own registers, so a scheduler can switch between warps "
            "at no cost. That is how a GPU hides the wait, and why it has so many registers.",
        ]
    )


def peak_from_parts(card: Card) -> None:
    """Can we multiply out the peak?

    Count the FMAs that all the hardware can finish in one tick of the clock, call each 2 FLOP,
    and multiply by the ticks in a second. A TFLOP is 1e12 FLOP. First the tensor cores, on
    16-bit floats (fp16), and then the lanes, on 32-bit ones (fp32).
    """
    sm, clock = card.sm, card.peak_clock("fp16")
    per_sm = tensor_flop_per_sm_clock(card)
    tensor, vector = per_sm * card.sms * clock, card.vector_flops("fp32")
    cores = f"{sm.tensor_cores} cores x {digits(sm.tensor_fma['fp16'])} FMA x 2"
    lanes = f"{sm.fp32_lanes} lanes" + (
        f" x {sm.fp32_fma_per_lane} FMA" if sm.fp32_fma_per_lane > 1 else ""
    )
    print_working(
        [
            ("One SM, one clock", cores, number(per_sm, "FLOP")),
            ("All SMs", f"x {card.sms:,}", number(per_sm * card.sms, "FLOP")),
            ("fp16 tensor peak", f"x {gigahertz(clock)}", rate(tensor)),
            (
                "fp32 lane peak",
                f"{lanes} x 2 x {card.sms:,} x {gigahertz(card.clock)}",
                rate(vector),
            ),
        ]
    )

    published = datasheet.published_peak(card, "fp16")
    if published is None:
        verdict = (
            "The table has no datasheet figure to check this against; datasheet_tflops adds one."
        )
    else:
        gap = abs(datasheet.miss(card, "fp16"))
        verdict = f"The datasheet says {rate(published)}, and the parts are "
        verdict += "within 0.1% of it" if gap < 0.001 else f"{percent(gap)} from it"
        if gap > datasheet.TOLERANCE:
            verdict += f". Something is off: {datasheet.likely_cause(card, 'fp16')}."
        elif datasheet.is_circular(card, "fp16"):
            part = "the tensor clock" if card.tensor_clock_back_solved else "the FMA per core"
            verdict += (
                f". This is no proof, as {part} was itself worked back from a published peak."
            )
        else:
            verdict += ". The headline is nothing more than this multiplication."
    print_observations(
        [
            verdict,
            f"The tensor cores do {times(tensor / vector)} the FLOP of the lanes, but only matrix "
            "products can use them. A count of CUDA cores tells you the second peak alone.",
            f"Mind the clock. The tensor peak assumes {gigahertz(clock)}; the card's top clock, "
            f"{gigahertz(card.clock)}, would give {rate(per_sm * card.sms * card.clock)}."
            if clock != card.clock
            else "",
        ]
    )


def reading_a_datasheet(card: Card, cards: list[Card]) -> None:
    """Which of the datasheet's numbers is yours?

    There is a peak for every number format; lecture 4 takes the formats apart. These peaks are
    dense, meaning that every product is computed, and their running sums (the accumulators) are
    at least 32 bits wide. The integer rows count integer operations.
    """
    rows: list[list[Cell]] = []
    for fmt in dict.fromkeys(FORMATS[name].family for name in card.formats):
        on_tensor, published = card.has_tensor(fmt), datasheet.published_peak(card, fmt)
        rows.append(
            [
                {"e2m1": "fp4"}.get(fmt, fmt),
                bare(card.sm.tensor_fma[fmt], "FMA") if on_tensor else "lanes only",
                bare(card.peak_flops(fmt) / 1e12, "TFLOP/s", 4),
                "not given" if published is None else bare(published / 1e12, "TFLOP/s", 5),
                check(card, fmt),
            ]
        )
    headers = ["Format", "FMA per core per clock", "Derived TFLOP/s", "Datasheet TFLOP/s", "Check"]
    print_table(headers, rows)
    if any(row[-1] == "no proof *" for row in rows):
        print_text("* A part was worked back from a published peak, so the two are bound to agree.")

    print_text("A card that runs short of watts or cooling lowers its clock, and its peak with it:")
    slowed = [each for each in cards if each.base_clock_mhz or each == card]
    steps = []
    for each in slowed:
        full, clock = each.peak_flops("fp16"), each.peak_clock("fp16") / 1e6
        mhz = each.base_clock_mhz or THROTTLED * clock
        why = "base clock" if each.base_clock_mhz else f"an assumed {THROTTLED:.0%}"
        working = f"{digits(full / 1e12, 4)} x {digits(mhz)} / {digits(clock)} MHz"
        steps.append((f"{each.name}, {why}", working, rate(full * mhz / clock)))
    print_working(steps)

    dense, narrow_sums = card.peak_flops("fp16"), card.tensor_flops("fp16", fp16_accumulate=True)
    missing = [fmt for fmt in ("tf32", "bf16", "fp8", "int8") if not card.has(fmt)]
    print_observations(
        [
            f"If you meet {rate(2 * dense)} for fp16, it may be the sparse figure, which needs "
            f"two of every four weights to be zero. Ordinary matrices get {rate(dense)}, the "
            "dense figure."
            if card.sm.sparsity
            else "Many datasheets double their peaks for sparse matrices, in which two of every "
            "four weights are zero. This card has no such mode.",
            f"With an fp16 accumulator this card reaches {rate(narrow_sums)}, but PyTorch "
            "accumulates in fp32 by default. Compare cards by the figure in the table."
            if narrow_sums != dense
            else "NVIDIA's gaming cards (GeForce) halve their fp16 rate when they accumulate in "
            "fp32, so ask which rate is quoted. This card has just one.",
            f"This card's tensor cores have no {listed(missing, 'or')}. A library that accepts "
            "such a format anyway is emulating it, without the speed."
            if missing
            else "",
        ]
    )


def check(card: Card, fmt: str) -> str:
    if datasheet.published_peak(card, fmt) is None:
        return ""
    if abs(datasheet.miss(card, fmt)) > datasheet.TOLERANCE:
        return "disagrees"
    return "no proof *" if datasheet.is_circular(card, fmt) else "agrees"


def pyramid(card: Card) -> None:
    """Whose bandwidth is the one on the box?

    Memory comes in levels, from the registers beside the arithmetic out to the cables. Each rate
    below is bytes per clock, times the SMs if each has its own, times the clock. Capacities are
    binary (a GiB is 2^30 bytes) and rates are decimal (a GB is 1e9).
    """
    chip = memory.on_chip(card)
    registers, shared = memory.register_bandwidth(card), memory.shared_bandwidth(card)
    l2_steps = l2_working(card)
    print_working(per_sm_working(card) + l2_steps)

    levels: list[list[Cell]] = [
        ["Registers", "in each SM", "the compiler", capacity(chip.registers), bandwidth(registers)],
        ["Shared memory", "in each SM", "your code", capacity(chip.shared), known(shared)],
        ["L2", "on the chip", "hardware", capacity(chip.l2), l2_steps[0][2]],
    ]
    if chip.l3:
        levels.append(["L3", "in the package", "hardware", capacity(chip.l3), "unknown"])
    dram = f"DRAM ({card.dram_type})" if card.dram_type else "DRAM"
    room = capacity(card.dram_gib * GIB)
    levels.append([dram, "beside the chip", "your code", room, bandwidth(card.dram_bandwidth)])
    print_picture(
        stacked([f"{level[0]}: {level[3]}" for level in levels]),
        "From the nearest level to the farthest",
    )
    if card.link_gb_s:
        link = known(card.link_gb_s, 1e9)
        levels.append([card.link or "Link", "to other GPUs", "your code", "", link])
    levels.append(["PCIe", "to the CPU", "your code", "", known(card.pcie_gb_s, 1e9)])
    print_table(["Level", "Where", "Filled by", "Capacity", "Bandwidth"], levels)

    near, near_rate = ("Shared memory", shared) if shared else ("The register level", registers)
    lead = near_rate / card.dram_bandwidth
    links = ""
    if card.pcie_gb_s:
        links = f"DRAM has {times(card.dram_gb_s / card.pcie_gb_s)} the bandwidth of PCIe"
        links += ", so move data to the card once." if card.dram_gb_s > card.pcie_gb_s else "."
    if card.pcie_gb_s and card.link_gb_s:
        links += f" {card.link or 'The link'} has {times(card.link_gb_s / card.pcie_gb_s)} "
        links += f"PCIe's; its advertised {bandwidth(2e9 * card.link_gb_s)} adds both directions."
    print_observations(
        [
            f"The {bandwidth(card.dram_bandwidth)} on the box is DRAM's. {near} has {times(lead)} "
            + (
                "that, so a program gains by reusing data there."
                if lead > 1
                else "that: on this card, unusually, DRAM is not the slow level."
            ),
            when(chip.registers > chip.shared, "Farther need not mean larger. ")
            + f"The registers hold {times(chip.registers / chip.shared)} as much as shared memory, "
            f"and DRAM {times(card.dram_gib * GIB / chip.l2)} as much as L2.",
            links,
        ]
    )


def known(speed: float | None, unit: float = 1) -> Cell:
    return bandwidth(speed * unit) if speed else UNKNOWN


def per_sm_working(card: Card) -> list[Step]:
    sm, every_sm = card.sm, f"x {card.sms:,} x {gigahertz(card.clock)}"
    operands = f"{sm.fp32_lanes} lanes x 2 operands x 4 B {every_sm}"
    steps: list[Step] = [("Registers, at least", operands, known(memory.register_bandwidth(card)))]
    if shared := memory.shared_bandwidth(card):
        steps.append(("Shared memory", f"{sm.shared_bytes_per_clock} B {every_sm}", known(shared)))
    return steps


def l2_working(card: Card) -> list[Step]:
    """What is published or measured of L2; failing both, the range that other cards span."""
    steps: list[Step] = []
    if width := card.l2_bytes_per_clock:
        steps.append(("L2", f"{width:,} B x {gigahertz(card.clock)}", known(width * card.clock)))
    if card.l2_measured_gb_s:
        steps.append(
            (
                "L2 in practice",
                "measured; hw_specs.py says by whom",
                known(card.l2_measured_gb_s, 1e9),
            )
        )
    low, high = memory.L2_BYTES_PER_SM_CLOCK
    working = f"{low}-{high} B as on other cards x {card.sms:,} x {gigahertz(card.clock)}"
    if min(memory.l2_estimate(card)) < card.dram_bandwidth:
        working += " (doubtful: no real L2 is slower than its DRAM)"
    ends = [
        Quantity(end, "B/s", f"{digits(end / 1e12, 2)} TB/s") for end in memory.l2_estimate(card)
    ]
    return steps or [("L2, an estimate", working, span(*ends))]


def what_fits(card: Card) -> None:
    """What fits where?

    A fast level helps only with data that it can hold. Here are four things that you might work
    on, in fp16, at 2 bytes a number. A tile is a block cut from a larger matrix. Registers
    are private to each thread, so we leave them out, and shared memory means one SM's.
    """
    chip, weights = memory.on_chip(card), read_model("Llama-2-7B").params * 2
    things = [
        ("a 128 x 128 tile", 128 * 128 * 2),
        ("a tensor for a quick benchmark", BENCHMARK_BYTES),
        ("one 4,096 x 11,008 weight matrix", 4096 * 11008 * 2),
        ("all the weights of Llama-2-7B", weights),
    ]
    print_table(
        ["Data", "Size", "Nearest level that holds it"],
        [[name, size(data), smallest_home(card, data)] for name, data in things],
    )

    sweep = [(data / MIB, gb_s) for data, gb_s in A100_READ_SWEEP]
    (_, fast), (_, slow) = sweep[0], sweep[-1]
    in_cache = min(sweep, key=lambda point: abs(point[0] * MIB - BENCHMARK_BYTES))
    print_chart(
        Chart(
            "cliff",
            "Rereading a buffer on a real A100 80GB (measured by gpu-benches)",
            Axis("buffer, MiB"),
            Axis("bandwidth, GB/s", log=False, low=0),
            [Line("read bandwidth", sweep, dotted=True)],
            [Point("fits in L2", *in_cache), Point("comes from DRAM", *sweep[-2])],
        )
    )

    cache, home = max(chip.l2, chip.l3), smallest_home(card, BENCHMARK_BYTES)
    verdicts = {"DRAM": "is too large for its caches", "nowhere": "does not fit at all"}
    verdict = verdicts.get(home, f"would time {home}, not DRAM")
    print_observations(
        [
            f"The A100 looks {times(fast / slow)} as fast while the buffer fits in its 40 MiB L2, "
            "and starts to slow even before that is full.",
            f"On this card a {size(BENCHMARK_BYTES)} benchmark {verdict}. To time DRAM, use "
            f"several times the largest cache: {capacity(4 * cache)} or more.",
            f"Registers, shared memory and caches together hold {capacity(chip.total)}, which is "
            + (
                f"{percent(chip.total / weights)} of those weights. The weights cannot live on the "
                "chip; they pass through it, a tile at a time, for every token."
                if chip.total < weights
                else "more than those weights: unlike any real GPU, it could keep them on the chip."
            ),
        ]
    )


def generations(cards: list[Card]) -> None:
    """What changes from one card to the next?

    The peak is a product, so its growth is a product too, and we can see which factor did the
    work. The ridge is the peak over the DRAM bandwidth: the FLOP that a program must do with
    each byte to keep the tensor cores busy.
    """
    if len(cards) < 2:
        print_text("This demo needs two cards to compare, and the table offers one.")
        return
    columns: list[dict[str, Cell]] = [
        {
            "Architecture": card.sm.architecture,
            "SMs": card.sms,
            "fp32 lanes": card.sms * card.sm.fp32_lanes,
            "fp32 peak": rate(card.vector_flops("fp32")),
            "fp16 peak": rate(card.peak_flops("fp16")),
            "L2": capacity(card.l2_mib * MIB),
            "DRAM": capacity(card.dram_gib * GIB),
            "Bandwidth": bandwidth(card.dram_bandwidth),
            "Power": number(card.watts, "W"),
            "fp16 ridge": intensity(card.ridge("fp16")),
            "Tensor formats": " ".join(card.sm.tensor_fma).replace("e2m1", "fp4"),
        }
        for card in cards
    ]
    print_table(
        ["", *[card.name for card in cards]],
        [[row, *[column[row] for column in columns]] for row in columns[0]],
    )

    def factors(old: Card, new: Card) -> dict[str, float]:
        return {
            "Tensor cores per SM": new.sm.tensor_cores / old.sm.tensor_cores,
            "FMA per core": new.sm.tensor_fma["fp16"] / old.sm.tensor_fma["fp16"],
            "SMs": new.sms / old.sms,
            "Clock": new.peak_clock("fp16") / old.peak_clock("fp16"),
            "= fp16 peak": new.peak_flops("fp16") / old.peak_flops("fp16"),
        }

    print_table(
        ["From one to the next", *factors(cards[0], cards[1])],
        [
            [f"{old.name} to {new.name}", *map(times, factors(old, new).values())]
            for old, new in pairwise(cards)
        ],
    )

    first, before, last = cards[0], cards[-2], cards[-1]
    compute = last.peak_flops("fp16") / first.peak_flops("fp16")
    traffic = last.dram_gb_s / first.dram_gb_s
    if 0.95 < compute / traffic < 1.05:
        balance = "The balance between them has hardly moved."
    else:
        reuse = "more" if compute > traffic else "less"
        balance = f"So each byte needs {reuse} reuse to keep the tensor cores busy."
    lanes = last.sms * last.sm.fp32_lanes / (before.sms * before.sm.fp32_lanes)
    peaks = factors(before, last)["= fp16 peak"]
    print_observations(
        [
            f"The {last.name} has {times(compute)} the fp16 peak of the {first.name}, and "
            f"{times(traffic)} the bandwidth. {balance}",
            f"Against the {before.name}, it has {times(lanes)} the lanes and {times(peaks)} the "
            "fp16 peak. Lanes are not in that peak's formula, so do not rank cards by CUDA cores.",
        ]
    )


def measured_cliff(specs: ModuleType) -> None:
    """Where is this machine's cliff?

    We flip the sign of every number in an array, over and over, and count the bytes read plus
    the bytes written. Each figure is the median of several timings; the spread is the gap from
    the fastest to the slowest.
    """
    from gpumath.measure import report

    report.bandwidth_cliff(specs.CARDS)


def quiz(card: Card) -> list[Question]:
    sm, clock, peak = card.sm, gigahertz(card.peak_clock("fp16")), card.peak_flops("fp16")
    fma, per_sm = digits(sm.tensor_fma["fp16"]), tensor_flop_per_sm_clock(card)
    lane_fma = sm.fp32_lanes * sm.fp32_fma_per_lane
    two_flop = {0.5: "An FMA is 2 FLOP.", 2: "That is the sparse figure, or one 2 too many."}
    full = card.dram_gib * GIB
    home = smallest_home(card, BENCHMARK_BYTES)
    registers = memory.on_chip(card).registers
    return [
        Question(
            f"This card has {counted(card.sms, 'SM')}, each with {sm.tensor_cores} tensor cores "
            f"that do {fma} fp16 FMA a clock, at {clock}. What is its peak?",
            rate(peak),
            f"{sm.tensor_cores} x {fma} x 2 = {digits(per_sm)} FLOP a clock in each SM, x "
            f"{card.sms:,} x {clock}.",
            two_flop,
        ),
        Question(
            f"Each SM's lanes do {lane_fma} fp32 FMA a clock, at {gigahertz(card.clock)}. What is "
            "the fp32 peak?",
            rate(card.vector_flops("fp32")),
            f"{lane_fma} x 2 x {card.sms:,} x {gigahertz(card.clock)}.",
            {0.5: two_flop[0.5]},
        ),
        Question(
            f"An advertisement gives this card {rate(2 * peak)} in fp16. Can a product of ordinary "
            "matrices, accumulated in fp32, reach that?",
            False,
            f"The parts give {rate(peak)}. A doubled figure assumes sparse matrices, or on a "
            "GeForce an fp16 accumulator.",
        ),
        Question(
            f"How long does it take to read all {capacity(full)} of DRAM once, at "
            f"{bandwidth(card.dram_bandwidth)}?",
            seconds(full / card.dram_bandwidth),
            f"{capacity(full)} is {size(full)}; divide by the bandwidth.",
            {1e9 / GIB: "A GiB is 2^30 bytes, 7% more than a GB."},
        ),
        Question(
            f"You time repeated reads of one {size(BENCHMARK_BYTES)} tensor. This card's L2 holds "
            f"{capacity(card.l2_mib * MIB)}"
            + (f" and its L3 {capacity(card.l3_mib * MIB)}" if card.l3_mib else "")
            + ". Whose bandwidth do you measure?",
            "DRAM" if home in ("DRAM", "nowhere") else "L2 cache" if home != "L3" else "L3 cache",
            f"{size(BENCHMARK_BYTES)} is {capacity(BENCHMARK_BYTES)}, and after the first pass it "
            "is served by the nearest level that can hold it.",
            choices=["L2 cache", *(["L3 cache"] if card.l3_mib else []), "DRAM"],
        ),
        Question(
            f"Each SM has {capacity(sm.registers_kib * KIB)} of registers. How much is that on the "
            "whole card?",
            capacity(registers),
            f"{capacity(sm.registers_kib * KIB)} x {card.sms:,}, which is "
            f"{times(registers / (card.l2_mib * MIB))} the size of L2.",
        ),
        Question(
            "Another card has twice the CUDA cores. Must it be faster at fp16 matrix products?",
            False,
            f"CUDA cores set the lanes' peak, here {rate(card.vector_flops())}. Those products run "
            "on tensor cores, which are counted separately.",
        ),
    ]


if __name__ == "__main__":
    main()
