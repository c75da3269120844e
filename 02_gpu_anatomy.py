"""Lecture 2. GPU anatomy: where do a datasheet's numbers come from?

A datasheet boasts of two rates. The peak, or throughput, is the most FLOP that the card can do in
a second. The bandwidth is the most bytes that it can move in one.

Neither is magic. Can you multiply out the peak from a list of parts? Which of a card's many peaks
will your program see? And since a GPU has several memories, whose bandwidth is on the box?
"""

from itertools import pairwise
from types import ModuleType

from console import (
    Axis, Bar, Bars, Box, Boxes, Cell, Chart, Colour, Line, Point, Quantity,
    amount, ask, draw, listed, observe, percent, run, say, show, stop, table, times,
)
from gpumath import FORMATS, Card, check_datasheet, published, read_model

FLOP_PER_FMA = amount(2, "FLOP/FMA")
FMA_SLIPS = {0.5: "An FMA is 2 FLOP.", 2: "That is one factor of 2 too many."}


def main() -> None:
    run(
        __doc__,
        [the_card, peak_from_parts, reading_a_datasheet, pyramid, what_fits, generations],
        remember=[
            "Peak = tensor cores per SM × FMA per core × 2 × SMs × clock.",
            "Before you trust a peak, ask: which format, dense or sparse, which accumulator, "
            "which clock and which board?",
            "The bandwidth on the box is DRAM's. The memories on the chip hold only a piece of "
            "the problem at a time, so the art is to reuse each piece. Lecture 3 asks how much "
            "reuse is enough.",
        ],
        measured=[measured_cliff],
    )


def peak(card: Card, fmt: str = "fp16") -> Quantity:
    return amount(card.peak_flops(fmt), "FLOP/s")


def capacities(card: Card) -> dict[str, Quantity]:
    """What each level of memory holds over the whole card, where the spec table says."""
    in_each_sm = {"Registers": card.sm.registers_kib, "Shared memory": card.sm.shared_kib}
    caches, sms = {"L2": card.l2_mib, "L3": card.l3_mib}, amount(card.sms, "SMs")
    return {
        **{level: amount(kib, "KiB/SM") * sms for level, kib in in_each_sm.items() if kib},
        **{level: amount(mib, "MiB") for level, mib in caches.items() if mib},
        "DRAM": amount(card.dram_gib, "GiB"),
    }


def sized(name: str, size: float | None, unit: str) -> str:
    return f"{name}, {amount(size, unit)}" if size else f"{name}, size unknown"


def links(card: Card) -> dict[str, Quantity]:
    cables = {f"{card.link or 'A link'}, to other GPUs": card.link_gb_s}
    cables["PCIe, to the CPU"] = None if card.unified_memory else card.pcie_gb_s
    return {name: amount(gb_s, "GB/s") for name, gb_s in cables.items() if gb_s}


def the_card(card: Card) -> None:
    """What is on the card?

    A GPU is one small processor, stamped out many times. It is called a streaming multiprocessor,
    or SM (AMD says compute unit).

    All the SMs share the DRAM, which CUDA calls global memory. On the way there is a cache, L2,
    that keeps recently read data without being asked.
    """
    draw_the_card(card)
    one_sm(card)

    sm, sms, holds = card.sm, amount(card.sms, "SMs"), capacities(card)
    units = {"fp32 lanes": amount(sm.fp32_lanes, "lanes/SM"),
             "Tensor cores": amount(sm.tensor_cores, "cores/SM")}
    ask(f"This card has {sms}, each with {amount(sm.shared_kib, 'KiB')} of shared memory. How much "
        "is that in all?", holds["Shared memory"])
    show({name: each * sms for name, each in units.items() if each > 0})
    observe(f"It takes {card.sms * sm.fp32_lanes:,} threads to give every lane one, and several "
            "times that to have work ready while other threads wait for memory.")
    observe("A waiting warp keeps its registers, so a scheduler can switch to another at no cost.")
    if sm.registers_kib:
        observe(f"That is how a GPU hides the wait, and why it needs {holds['Registers']} of them.")


def draw_the_card(card: Card) -> None:
    holds = capacities(card)
    caches = [Box(sized("L2 cache", card.l2_mib, "MiB"), Colour.SRAM)]
    caches += [Box(f"L3 cache, {holds['L3']}", Colour.SRAM)] if card.l3_mib else []
    chip = Box("the chip", inside=[Box(f"{amount(card.sms, 'SMs')}", marks=card.sms), caches])
    dram = Box(f"DRAM, {holds['DRAM']}, read at {amount(card.dram_gb_s, 'GB/s')}", Colour.DRAM)
    cables = [Box(f"{name}: {rate}") for name, rate in links(card).items()]
    draw(Boxes("card", f"The {card.name}", [chip, dram, cables]))
    if card.l3_mib:
        say("This chip has one more cache, L3, between L2 and the DRAM.")
    if card.unified_memory:
        say("This GPU is on one chip with the CPU, and the two use the same DRAM.")


def one_sm(card: Card) -> None:
    sm = card.sm
    say("""
        Now open one SM. Its plain arithmetic is done by lanes, which NVIDIA sells as "CUDA cores".
        A lane does FMAs on single numbers.
    """)
    lanes = f"{sm.fp32_lanes} fp32 lanes, and {sm.fp64_lanes or 'none'} for fp64"
    units = [Box(lanes, Colour.ARITHMETIC, marks=sm.fp32_lanes)]
    if sm.tensor_cores:
        say("Beside the lanes are tensor cores, which multiply small matrices.")
        units += [Box(f"{sm.tensor_cores} tensor cores", Colour.ARITHMETIC, marks=sm.tensor_cores)]
    else:
        say("Many GPUs also have tensor cores, which multiply small matrices. This one has none.")
    say(f"""
        Threads run in groups of {sm.warp}, called warps. A scheduler picks a warp that is ready,
        and hands its next instruction to the arithmetic.

        Each thread keeps its variables in registers. The threads also have a scratchpad in common,
        called shared memory. Beside it is the SM's own small cache, L1.
    """)
    schedulers = [Box(f"{sm.schedulers} schedulers", Colour.OVERHEAD)] if sm.schedulers else []
    memories = [
        Box(sized("registers", sm.registers_kib, "KiB"), Colour.SRAM),
        Box(sized("shared memory and L1", sm.l1_kib, "KiB"), Colour.SRAM),
    ]
    whole = Box("SM", inside=[schedulers, units, memories])
    draw(Boxes("sm", f"One SM ({sm.architecture})", [whole]))


def peak_from_parts(card: Card) -> None:
    """Can we multiply out the peak?

    Count the FMAs that all the hardware can finish in one tick of the clock, call each 2 FLOP, and
    multiply by the ticks in a second. Start with the lanes, on fp32.
    """
    sm, sms, clock = card.sm, amount(card.sms, "SMs"), amount(card.clock_mhz, "MHz")
    lanes, fma = amount(sm.fp32_lanes, "lanes/SM"), amount(sm.fp32_fma_per_lane, "FMA/lane")
    per_sm = lanes * fma * FLOP_PER_FMA
    vector = per_sm * sms * clock
    ask(f"This card has {sms} with {lanes}, which do {fma} a tick, at {clock}. What is their peak?",
        vector, FMA_SLIPS)
    show({"One SM, one tick": per_sm, "fp32 lane peak": vector})

    against_the_datasheet(card)
    if sm.tensor_cores:
        tensor_peak(card, vector)
    else:
        observe("With no tensor cores, that is this card's peak for fp16 matrix products too, as "
                "we keep their sums in fp32. Here fp16 saves bytes, and not arithmetic.")


def against_the_datasheet(card: Card) -> None:
    check = check_datasheet(card, "fp16" if card.sm.tensor_cores else "fp32")
    observe(check.sentence)
    if check.verdict == "agrees" and not check.is_independent:
        observe("We got one of these parts from the published peak, so agreeing is no proof.")


def tensor_peak(card: Card, vector: Quantity) -> None:
    say("Now do the same for the tensor cores, on fp16.")
    cores = amount(card.sm.tensor_cores, "cores/SM")
    fma = amount(card.sm.tensor_fma["fp16"], "FMA/core")
    sms, clock = amount(card.sms, "SMs"), amount(card.peak_clock("fp16"), "Hz")
    per_sm = cores * fma * FLOP_PER_FMA
    per_tick = per_sm * sms
    tensor = per_tick * clock
    ask(f"It has {cores} for matrices, which do {fma} a tick, at {clock}. With {sms}, what is "
        "their peak?",
        tensor, FMA_SLIPS)
    show({"One SM, one tick": per_sm, "All SMs, one tick": per_tick, "fp16 tensor peak": tensor})

    observe(f"In fp16 the tensor cores do {times(tensor / vector)} what the lanes do in fp32, but "
            "only matrix products can use them. A count of CUDA cores tells you the lanes' peak "
            "alone.")
    if clock < (top_clock := amount(card.clock_mhz, "MHz")):
        observe(f"Mind the clock. The tensor peak assumes {clock}, and the card's top clock of "
                f"{top_clock} would give {per_tick * top_clock}.")


def reading_a_datasheet(card: Card) -> None:
    """Which of the datasheet's numbers is yours?

    The same multiplication gives a peak for every number format that the card has. Lecture 4 takes
    the formats apart; for now, the number in a name is its size in bits.
    """
    formats = [*dict.fromkeys(FORMATS[name].family for name in card.formats)]
    table(["Format", "FMA per tensor core per tick", "From the parts", "Datasheet", "Check"],
          [one_format(card, fmt) for fmt in formats])

    taken = [fmt for fmt in card.formats if card.has_tensor(fmt)]
    ask(f"PyTorch can store fp8 tensors on any card. Does the {card.name} have tensor cores that "
        "multiply them?",
        card.has_tensor("fp8"),
        why=f"They take {listed(taken)}." if taken else "It has no tensor cores at all.")
    throttling(card)
    if card.sm.tensor_cores:
        sparse_peaks(card)
        narrow_accumulators(card)
        what_the_table_cannot_show(card, formats)
    else:
        observe("With no tensor cores, and with sums in fp32, a narrower format moves fewer bytes "
                "and gives no higher peak.")
        observe("A doubled fp16 figure for such a card keeps its sums in fp16, which loses digits.")


def one_format(card: Card, fmt: str) -> list[Cell]:
    check = check_datasheet(card, fmt)
    fma = amount(card.sm.tensor_fma[fmt]) if card.has_tensor(fmt) else "uses the lanes"
    printed = amount(check.published, "FLOP/s") if check.published else ""
    return [fmt.replace("e2m1", "fp4"), fma, peak(card, fmt), printed, check.verdict]


def throttling(card: Card) -> None:
    clock = amount(card.peak_clock("fp16"), "Hz")
    slow = amount(card.base_clock_mhz or 0.8 * float(clock) / 1e6, "MHz")
    how_far = "This one promises only" if card.base_clock_mhz else "Suppose that this one falls to"
    say(f"A card that runs short of watts or cooling lowers its clock. {how_far} {slow}:")
    throttled = peak(card) * slow / clock
    a_tick = amount(float(peak(card) / clock), "FLOP")
    ask(f"This card can do {a_tick} in a tick. It overheats and slows to {slow}. What is its peak "
        "now?", a_tick * slow)
    show({"Throttled fp16 peak": throttled})


def sparse_peaks(card: Card) -> None:
    dense = peak(card)
    if card.sm.sparsity:
        observe(f"If you meet {2 * dense} for fp16, it may be the sparse figure, which needs two "
                f"of every four weights to be zero. Ordinary, dense matrices get {dense}.")
    elif card.sm.sparsity is None:
        observe("Many datasheets double their peaks for sparse matrices, in which half the weights "
                "are zero. The spec table does not say whether this card can: its sm has no "
                "sparsity field.")
    else:
        observe("Newer datasheets double their peaks for sparse matrices, in which half the "
                "weights are zero. This card has no such mode, so compare it with their dense "
                "figures.")


def narrow_accumulators(card: Card) -> None:
    narrow = amount(card.tensor_flops("fp16", fp16_accumulate=True), "FLOP/s")
    if narrow > peak(card):
        observe("A matrix product keeps a running sum, called the accumulator. If that is fp16 "
                f"too, this card reaches {narrow}. But PyTorch sums in fp32, and gets the table's "
                "figure.")
    else:
        observe("A matrix product keeps a running sum, called the accumulator. Our peaks keep it "
                "in 32 bits or more. Gaming cards are often quoted with a 16-bit one, which "
                "doubles theirs.")


def what_the_table_cannot_show(card: Card, formats: list[str]) -> None:
    if missing := [fmt for fmt in ("tf32", "bf16", "fp8", "int8") if not card.has(fmt)]:
        observe(f"This card has no tensor cores for {listed(missing, 'or')}. If a library accepts "
                "such a format anyway, you do not get a tensor core's speed for it.")
    checks = {fmt.replace("e2m1", "fp4"): check_datasheet(card, fmt) for fmt in formats}
    if solved := [f for f, c in checks.items() if c.verdict == "agrees" and not c.is_independent]:
        observe(f"For {listed(solved)} we got a part from the datasheet's peak, so they had to "
                "agree.")


def pyramid(card: Card) -> None:
    """Whose bandwidth is the one on the box?

    Memory comes in levels, often drawn as a pyramid. What really sets a level apart is how far it
    is from the arithmetic. Capacities are binary (a GiB is 2³⁰ bytes), and rates are decimal (a GB
    is 10⁹ bytes).
    """
    holds, rates, dram = capacities(card), bandwidths(card), amount(card.dram_gb_s, "GB/s")
    draw_levels(holds)
    say("A level's bandwidth is the bytes that it moves in a tick, times the clock. For registers "
        "we count the least that could do: two 4-byte inputs for each lane.")
    ask(f"How long does it take to read all {holds['DRAM']} of this card's DRAM once, at {dram}?",
        holds["DRAM"] / dram, {1e9 / 2**30: "A GiB is 2³⁰ bytes, 7% more than a GB."})
    show(rates)
    draw_bandwidths(card, rates)

    compare_shared_memory(rates.get("Shared memory"), dram)
    if holds.get("Registers", 0) > holds["Shared memory"]:
        observe("Farther need not mean larger: the registers hold "
                f"{times(holds['Registers'] / holds['Shared memory'])} as much as shared memory.")
    compare_links(card)


def bandwidths(card: Card) -> dict[str, Quantity]:
    """Each level's bytes per tick, times the SMs if each has its own, times the clock."""
    sm, sms, clock = card.sm, amount(card.sms, "SMs"), amount(card.clock_mhz, "MHz")
    rates = {"Registers": amount(sm.fp32_lanes, "lanes/SM") * amount(8, "B/lane") * sms * clock}
    if sm.shared_bytes_per_clock:
        rates["Shared memory"] = amount(sm.shared_bytes_per_clock, "B/SM") * sms * clock
    if card.l2_bytes_per_clock:
        rates["L2"] = amount(card.l2_bytes_per_clock, "B") * clock
    if card.l2_measured_gb_s:
        rates["L2, as measured"] = amount(card.l2_measured_gb_s, "GB/s")
    if card.l2_mib and not (card.l2_bytes_per_clock or card.l2_measured_gb_s):
        rates["L2, a guess"] = amount(max(published.L2_BYTES_PER_SM_CLOCK), "B/SM") * sms * clock
    return rates


def draw_bandwidths(card: Card, rates: dict[str, Quantity]) -> None:
    if "L2, a guess" in rates:
        low, high = published.L2_BYTES_PER_SM_CLOCK
        say(f"The spec table has no L2 rate for this card. Others give an SM {low} to {high} B a "
            "tick.")
    off_the_chip = {"DRAM": amount(card.dram_gb_s, "GB/s"), **links(card)}
    bars = [Bar(level, rate, Colour.SRAM) for level, rate in rates.items()]
    bars += [Bar(level, rate, Colour.DRAM) for level, rate in off_the_chip.items()]
    title = "The bandwidth of each level, and of each link one way"
    draw(Bars("bandwidths", title, bars, log=True))


def compare_shared_memory(shared: Quantity | None, dram: Quantity) -> None:
    if shared is None:
        observe(f"The {dram} on the box is DRAM's. The spec table has no shared_bytes_per_clock to "
                "compare.")
    elif shared > dram:
        observe(f"The {dram} on the box is DRAM's. Shared memory has {times(shared / dram)} that, "
                "so a program gains by copying data there and reusing it.")
    else:
        observe(f"The {dram} on the box is DRAM's, and on this card DRAM is not the slow level.")


def draw_levels(holds: dict[str, Quantity]) -> None:
    def level(name: str, filled_by: str, colour: Colour = Colour.SRAM) -> Box:
        return Box(f"{name}: {holds.get(name, 'size unknown')}, filled by {filled_by}", colour)

    near = [level("Registers", "the compiler"), level("Shared memory", "your code")]
    caches = [level(name, "the hardware") for name in ("L2", "L3") if name in {*holds, "L2"}]
    sms = Box("in the SMs, beside the arithmetic", inside=near)
    chip = Box("on the chip", inside=[sms, *caches])
    whole = Box("on the card", inside=[chip, level("DRAM", "your code", Colour.DRAM)])
    draw(Boxes("pyramid", "The levels of memory, each summed over the whole card", [whole]))


def compare_links(card: Card) -> None:
    if card.unified_memory:
        observe("The CPU shares this DRAM, so no PCIe stands between them and nothing need be "
                "copied.")
    elif card.pcie_gb_s and card.dram_gb_s > card.pcie_gb_s:
        observe(f"DRAM has {times(card.dram_gb_s / card.pcie_gb_s)} the bandwidth of PCIe, so move "
                "your data to the card once, and leave it there.")
    else:
        observe("Data from the CPU has to cross PCIe first, which is usually the slowest step of "
                "all.")
    if card.pcie_gb_s and card.link_gb_s:
        observe(f"The link to other GPUs has {times(card.link_gb_s / card.pcie_gb_s)} PCIe's "
                f"bandwidth. If you see {amount(2 * card.link_gb_s, 'GB/s')} for it, that adds "
                "both directions.")


def what_fits(card: Card) -> None:
    """What fits where?

    A fast level helps only with data that it can hold. Here are four things that you might work
    on, in fp16, at 2 bytes a number. The first is a tile, a small piece cut from a larger matrix.
    """
    tensor, weights = amount(20, "MB"), amount(read_model("Llama-2-7B").params * 2, "B")
    things = {
        "a 128 × 128 tile": amount(128 * 128 * 2, "B"),
        "a tensor for a quick benchmark": tensor,
        "one 4,096 × 11,008 weight matrix": amount(4096 * 11008 * 2, "B"),
        "all the weights of Llama-2-7B": weights,
    }
    table(["Data", "Size", "Nearest level that holds it"],
          [[thing, size, home_of(size, card)] for thing, size in things.items()])
    a_measured_cliff()

    if caches_of(card):
        what_a_benchmark_times(tensor, max(caches_of(card).values()))
        room_on_the_chip(card, weights)
    else:
        observe("This card's caches have no published size, so the table above leaves them out.")


def caches_of(card: Card) -> dict[str, Quantity]:
    return {level: room for level, room in capacities(card).items() if level in ("L2", "L3")}


def home_of(data: Quantity, card: Card) -> str:
    rooms = {"one SM's shared memory": amount(card.sm.shared_kib, "KiB"), **caches_of(card),
             "DRAM": amount(card.sure_bytes, "B")}
    return next((level for level, room in rooms.items() if data <= room), "nowhere")


def what_a_benchmark_times(tensor: Quantity, cache: Quantity) -> None:
    tested = amount(32 if cache > amount(45, "MiB") else 200, "MB")
    ask(f"You time repeated reads of one {tested} tensor. This card's largest cache holds {cache}. "
        "Whose bandwidth do you mostly measure?",
        "the cache" if tested <= cache else "DRAM",
        choices=["the cache", "DRAM"],
        why="After the first pass, the nearest level that can hold the tensor serves it.")
    if tensor <= cache:
        observe(f"Here a {tensor} benchmark would time a cache. To time DRAM, use {4 * cache} or "
                "more.")
    else:
        observe(f"Here a {tensor} tensor is too large for the caches, which end at {cache}.")


def room_on_the_chip(card: Card, weights: Quantity) -> None:
    levels = [room for level, room in capacities(card).items() if level != "DRAM"]
    chip = sum(levels, amount(0, "MiB"))
    if chip < weights:
        observe(f"The levels on the chip in demo 4 come to {chip}, or {percent(chip / weights)} of "
                "those weights. They cannot live there, so they pass through, a tile at a time.")
    else:
        observe(f"With {chip} on the chip, this card could keep all those weights there.")


def a_measured_cliff() -> None:
    say("What happens when data outgrows a cache? Here is a real A100, whose L2 holds 40 MiB.")
    sweep = [(size / 2**20, gb_s) for size, gb_s in published.A100_READ_SWEEP]
    cached, uncached = sweep[2], sweep[-2]
    line = Line("read bandwidth", sweep, dotted=True)
    points = [Point("fits in L2", *cached), Point("comes from DRAM", *uncached)]
    axes = Axis("buffer, MiB"), Axis("bandwidth, GB/s", log=False, low=0)
    title = "Rereading one buffer on an A100 80GB (measured by gpu-benches)"
    draw(Chart("cliff", title, *axes, [line], points))
    observe(f"That A100's memory looks {times(cached[1] / uncached[1])} as fast while the buffer "
            "fits in L2. It starts to slow even before L2 is full.")


def generations(cards: list[Card]) -> None:
    """What changes from one card to the next?

    Here are some cards side by side. Look at the last row: the peak divided by the bandwidth. It
    is the intensity that a program needs to keep the arithmetic busy.
    """
    if len(cards) < 2:
        stop("This demo needs two cards to compare, and the spec table offers one.")
    columns = [summary(card) for card in cards]
    table(["", *[card.name for card in cards]], [[k, *[c[k] for c in columns]] for k in columns[0]])

    say("The peak is a product, so its growth is one too: an SM's FMAs a tick × SMs × clock.")
    show({f"{old.name} to {new.name}": growth(old, new) for old, new in pairwise(cards)})
    arithmetic_against_memory(cards[0], cards[-1])
    lanes_against_the_peak(cards[-2], cards[-1])


def arithmetic_against_memory(first: Card, last: Card) -> None:
    compute, traffic = times(peak(last) / peak(first)), times(last.dram_gb_s / first.dram_gb_s)
    observe(f"The {last.name} has {compute} the fp16 peak of the {first.name}, and {traffic} the "
            "bandwidth.")
    if compute > 1.05 * traffic:
        observe("The arithmetic has gained on the memory, so in fp16 each byte needs more reuse.")
    elif traffic > 1.05 * compute:
        observe("The memory has gained on the arithmetic, so in fp16 each byte needs less reuse.")
    else:
        observe("The balance between arithmetic and memory has hardly moved.")


def lanes_against_the_peak(before: Card, last: Card) -> None:
    lanes = times(last.sms * last.sm.fp32_lanes / (before.sms * before.sm.fp32_lanes))
    if not 0.85 < (peaks := times(peak(last) / peak(before))) / lanes < 1.15:
        observe(f"Against the {before.name} it has {lanes} the lanes, but {peaks} the fp16 peak. "
                "So do not rank cards by their lanes, or CUDA cores.")


def summary(card: Card) -> dict[str, Cell]:
    dram = amount(card.dram_gb_s, "GB/s")
    return {
        "Architecture": card.sm.architecture,
        "SMs": card.sms,
        "fp32 lanes": card.sms * card.sm.fp32_lanes,
        "Tensor formats": " ".join(card.sm.tensor_fma).replace("e2m1", "fp4") or "none",
        "Power": amount(card.watts, "W") if card.watts else "unknown",
        "L2": amount(card.l2_mib, "MiB") if card.l2_mib else "unknown",
        "DRAM": amount(card.dram_gib, "GiB"),
        "fp32 peak": peak(card, "fp32"),
        "fp16 peak": peak(card),
        "Bandwidth": dram,
        "Peak / bandwidth": peak(card) / dram,
    }


def growth(old: Card, new: Card) -> Quantity:
    sms, clock = new.sms / old.sms, new.peak_clock("fp16") / old.peak_clock("fp16")
    return times(amount(fma_per_sm(new) / fma_per_sm(old)) * sms * clock)


def fma_per_sm(card: Card) -> float:
    on_tensor_cores = card.sm.tensor_cores * card.sm.tensor_fma.get("fp16", 0)
    return on_tensor_cores or card.sm.fp32_lanes * card.sm.fp32_fma_per_lane


def measured_cliff(specs: ModuleType) -> None:
    """Where is this machine's cliff?

    We flip the sign of every number in an array, over and over, and count the bytes read plus the
    bytes written. Each figure is the median of several timings. The spread is the gap from the
    fastest of them to the slowest.
    """
    from gpumath import measure  # late, as it brings in NumPy

    measure.bandwidth_cliff(specs.CARDS)


if __name__ == "__main__":
    main()
