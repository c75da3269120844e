"""Lecture 1. Energy and scaling: why is moving data dearer than computing?

A chip can shed only so many watts, and a watt is a joule each second. So its speed is its watts
divided by the joules that one operation costs, and the way to go faster is to spend fewer. This
lecture follows the joules. What costs more, multiplying two numbers or fetching them? Why did
clocks stop rising? And why does a GPU multiply whole matrices in one instruction?
"""

from types import ModuleType

from console import (
    Axis,
    Cell,
    Chart,
    Line,
    Quantity,
    Question,
    print_chart,
    print_observations,
    print_table,
    print_text,
    print_working,
    run,
)
from gpumath import Card, decode_step
from gpumath.models.model import Model
from gpumath.output.units import (
    bare,
    capacity,
    digits,
    intensity,
    joules,
    number,
    percent,
    rate,
    seconds,
    size,
    span,
    times,
    when,
)
from gpumath.published import CPUS
from gpumath.runner.notes import quantization_note

Energies = dict[str, float]  # picojoules, by operation

BYTES_PER_READ = 8
SHRINK = 1.4  # of every length on a chip, in one generation
GENERATIONS = 6
MMA_FLOP = 2 * 16 * 8 * 16


def main() -> None:
    run(
        __doc__,
        [operation_costs, break_even, end_of_dennard, amortising, whole_bill, today],
        remember=[
            "Power is fixed, so speed comes from spending less energy on each operation.",
            "Fetching a number from DRAM costs far more than computing with it. Fetch it once "
            "and use it many times.",
            "An instruction costs more than the arithmetic in it, so make one instruction do a "
            "lot. Lecture 2 shows the machine that these rules produce.",
        ],
        quiz=quiz,
    )


def per_byte(pj: Energies, read: str) -> float:
    return pj[read] / BYTES_PER_READ


def per_flop(pj: Energies, fmt: str) -> float:
    """A matrix product is half multiplies and half adds."""
    return (pj[f"{fmt}_mult"] + pj[f"{fmt}_add"]) / 2


def break_even_intensity(pj: Energies, fmt: str, read: str) -> float:
    return per_byte(pj, read) / per_flop(pj, fmt)


def with_instruction(pj: Energies, flop: int) -> float:
    """The pJ per fp16 FLOP, when one instruction does this many."""
    return per_flop(pj, "fp16") + pj["instr_total"] / flop


def power_density(voltage: float, clock: float) -> float:
    """Watts per area after GENERATIONS, if each one multiplies V and f by these factors."""
    transistors, capacitance = SHRINK**2, 1 / SHRINK
    return (transistors * capacitance * voltage**2 * clock) ** GENERATIONS


def board_pj_per_flop(card: Card) -> float:
    return card.watts / card.peak_flops("fp16") * 1e12


def joules_per_token(card: Card, model: Model, batch: int, weight_bits: float) -> float:
    step = decode_step(card, model, batch, weight_bits=weight_bits)
    return card.watts * step.floor_seconds / batch


def operation_costs(specs: ModuleType) -> None:
    """What does one operation cost?

    These are Mark Horowitz's published figures for a chip with 45 nm transistors, in picojoules
    (pJ, 1e-12 J). int8 is an 8-bit integer; fp16 and fp32 are 16-bit and 32-bit floats. SRAM is
    the small memory on the chip, and DRAM the large one beside it. Each read fetches 8 bytes.
    """
    pj: Energies = specs.ENERGY_45NM_PJ
    rows: list[list[Cell]] = [
        [
            specs.ENERGY_LABELS.get(key, key),
            bare(cost, "pJ"),
            bare(per_byte(pj, key), "pJ/B", 4) if "read64" in key else "",
            bare(cost / pj["int8_add"], "int8 adds"),
            bare(cost / pj["fp32_mult"], "fp32 multiplies", 2),
        ]
        for key, cost in pj.items()
    ]
    print_table(["Operation", "pJ", "pJ per byte", "In int8 adds", "In fp32 multiplies"], rows)

    low, high = (pj[f"dram_read64_{end}"] / pj["fp32_mult"] for end in ("low", "high"))
    larger_sram = pj["sram_1MB_read64"] / pj["sram_8KB_read64"]
    print_observations(
        [
            f"Fetch two fp32 numbers from DRAM and multiply them, and the fetch costs as much as "
            f"{span(bare(low, ''), bare(high, ''))} such multiplies."
            + when(low > 10, " The arithmetic is close to free; the journey is the bill."),
            f"The same 8 bytes cost {times(larger_sram)} as much from 1 MB of SRAM as from 8 KB."
            + when(larger_sram > 1, " A larger memory has longer wires to charge."),
            f"A 32-bit integer multiply costs {times(pj['int32_mult'] / pj['int8_mult'])} an "
            "8-bit one. A multiplier pairs every bit with every bit, so 4x the width is about 16x "
            "the circuit. That is the case for narrow numbers.",
        ]
    )


def break_even(specs: ModuleType, card: Card) -> None:
    """How much arithmetic makes a fetch worth its price?

    A FLOP is one add or one multiply; here the word covers integers too. A program's intensity
    is the FLOP that it does for each byte that it moves. At the break-even intensity, its
    arithmetic and its memory traffic cost the same energy.
    """
    pj: Energies = specs.ENERGY_45NM_PJ
    flop, byte = per_flop(pj, "fp16"), per_byte(pj, "dram_read64_low")
    dram = break_even_intensity(pj, "fp16", "dram_read64_low")
    print_working(
        [
            ("One fp16 FLOP", f"({pj['fp16_mult']} + {pj['fp16_add']}) / 2", number(flop, "pJ")),
            ("One DRAM byte, low", f"{pj['dram_read64_low']:,} / 8", number(byte, "pJ", 4)),
            ("Break-even", f"{digits(byte, 4)} / {digits(flop)}", number(dram, "FLOP/B")),
        ]
    )
    print_text(
        "The table's last column asks the same about time. A card's ridge is its top FLOP per "
        "second over its DRAM bytes per second: the intensity at which the two take equally long."
    )

    def even(fmt: str, read: str) -> Quantity:
        return bare(break_even_intensity(pj, fmt, read), "FLOP/B")

    rows: list[list[Cell]] = [
        [
            fmt,
            even(fmt, "sram_8KB_read64"),
            even(fmt, "sram_1MB_read64"),
            span(even(fmt, "dram_read64_low"), even(fmt, "dram_read64_high")),
            intensity(card.ridge(fmt)) if card.has(fmt) else f"has no {fmt}",
        ]
        for fmt in ("fp32", "fp16", "int8")
    ]
    print_table(["FLOP per byte", "8 KB SRAM", "1 MB SRAM", "DRAM", "This card's ridge"], rows)

    ridge = card.ridge("fp16")
    if dram / 4 <= ridge <= dram * 4:
        verdict = "So in fp16, energy and time ask for much the same reuse. Other formats need "
        verdict += "not agree: break-even is for a 45 nm chip, and the ridge for this card."
    elif ridge < dram:
        verdict = "Its memory is generous: a program can keep the arithmetic busy while spending "
        verdict += "most of its joules on DRAM."
    else:
        verdict = "Its memory is scarce: a program can pass break-even and still wait for DRAM."
    print_observations(
        [
            f"An fp16 byte from DRAM must feed {digits(dram)} FLOP before the arithmetic is even "
            f"half of the bill. From a small SRAM, {even('fp16', 'sram_8KB_read64')} will do. "
            "So fast programs copy a block of data close by, and work on it there.",
            "The cheaper the arithmetic, the higher the bar: a byte costs the same to move, "
            "whatever is done with it.",
            f"This card's fp16 ridge is {intensity(ridge)}. {verdict}",
        ]
    )


def end_of_dennard() -> None:
    """Why did clocks stop rising?

    A transistor draws the power P = C V^2 f: its capacitance, times its voltage squared, times
    the clock. Each generation shrinks lengths by S = 1.4, so S^2 as many transistors fit, each
    with 1/S the capacitance. Robert Dennard saw that if the voltage fell by S as well, the clock
    could rise by S for free. Around 2005 the voltage stopped falling: lower it further, and
    transistors leak when they should be off.
    """
    transistors = SHRINK ** (2 * GENERATIONS)
    futures = [
        ("Voltage falls, clock rises", "S^2 x 1/S x 1/S^2 x S", power_density(1 / SHRINK, SHRINK)),
        ("Both stay", "S^2 x 1/S x 1 x 1", power_density(1, 1)),
        ("Only the clock rises", "S^2 x 1/S x 1 x S", power_density(1, SHRINK)),
    ]
    print_text(f"After {GENERATIONS} generations a chip has {times(transistors)} the transistors:")
    print_table(
        ["If", "Each generation: count x C x V^2 x f", "Watts per area", "Share that can run"],
        [[name, working, times(heat), percent(1 / heat)] for name, working, heat in futures],
    )

    years, _, mhz, watts, counts, cores = zip(*CPUS, strict=True)
    series = [
        ("transistors, in thousands", [count / 1000 for count in counts], "#"),
        ("clock, MHz", mhz, "*"),
        ("power, W", watts, "o"),
        ("cores", cores, "+"),
    ]
    lines = [Line(name, list(zip(years, ys, strict=True)), mark, True) for name, ys, mark in series]
    title = "Thirty years of CPUs (data: Patterson and Hennessy; Karl Rupp)"
    print_chart(Chart("cpus", title, Axis("year", log=False), Axis("count, MHz or W"), lines))

    top = mhz.index(max(mhz))
    print_observations(
        [
            f"With the voltage stuck, the same cooling can run only "
            f"{percent(1 / power_density(1, 1))} of the chip, even at the old clock. The rest is "
            "called dark silicon. Transistors are now plentiful, and the watts to use them scarce.",
            f"Among these CPUs the clock rose {times(mhz[top] / mhz[0])} up to {years[top]}, and "
            f"then stopped. Transistors went on to grow {times(counts[-1] / counts[top])}, and "
            "were spent on more cores. A GPU takes that road much further.",
        ]
    )


def amortising(specs: ModuleType) -> None:
    """What does it cost to say "multiply"?

    An instruction must be fetched, decoded and scheduled, however little it does. The cure is to
    make it do more. A fused multiply-add (FMA) does 2 FLOP. A lane is a circuit that does one
    FMA at a time, and a CPU's vector (SIMD) instruction drives several. A GPU gives each
    instruction to a warp: 32 threads, or copies of your program, each with its own data. And
    a tensor core multiplies two small matrices on one instruction.
    """
    pj: Energies = specs.ENERGY_45NM_PJ
    useful, overhead = per_flop(pj, "fp16"), pj["instr_total"]
    print_text(f"One fp16 FLOP costs {digits(useful)} pJ, plus its share of {overhead} pJ.")
    instructions = [
        ("one add or multiply", 1),
        ("one FMA", 2),
        ("FMA on 16 SIMD lanes", 2 * 16),
        ("FMA on a warp", 2 * 32),
        ("16x16 by 16x8 matrices (mma.m16n8k16)", MMA_FLOP),
        ("64x16 by 16x256 (wgmma.m64n256k16)", 2 * 64 * 256 * 16),
    ]
    rows: list[list[Cell]] = [
        [name, bare(flop, "FLOP"), bare(cost, "pJ/FLOP"), times(cost / useful)]
        for name, flop in instructions
        for cost in [with_instruction(pj, flop)]
    ]
    print_table(["Instruction", "FLOP", "pJ per FLOP", "Over the arithmetic alone"], rows)

    def wasted(flop: int) -> Quantity:
        return percent(1 - useful / with_instruction(pj, flop))

    print_observations(
        [
            f"A lone FMA spends {wasted(2)} of its energy on being an instruction. Sharing the "
            f"instruction among a warp brings that to {wasted(64)}.",
            f"A matrix instruction brings it to {wasted(MMA_FLOP)}. That is why tensor cores "
            "exist: not cleverer multipliers, but more multiplies for each command.",
            f"The {overhead} pJ was measured on a CPU. A GPU's figure differs, but is divided in "
            "just the same way.",
        ]
    )


def whole_bill(specs: ModuleType) -> None:
    """What is the whole bill for one multiply-add?

    Take an int8 FMA, and charge it for its instruction, one byte of 32 KB SRAM and one byte of
    DRAM. Divide each charge by its reuse: the number of FMAs that share it. The third design is
    a systolic array, as in Google's TPU, in which multipliers hand values straight to their
    neighbours.
    """
    pj: Energies = specs.ENERGY_45NM_PJ
    arithmetic = pj["int8_mult"] + pj["int8_add"]
    charges = {
        "instruction": pj["instr_total"],
        "SRAM": per_byte(pj, "sram_32KB_read64"),
        "DRAM": per_byte(pj, "dram_read64_low"),
    }
    assumed_reuse = {
        "CPU": (1, 1, 10),
        "GPU": (1000, 16, 300),
        "Systolic array": (10_000, 128, 1000),
    }
    bills: dict[str, dict[str, float]] = {}
    steps = []
    for design, reuse in assumed_reuse.items():
        shared = list(zip(charges.items(), reuse, strict=True))
        bills[design] = {"arithmetic": arithmetic} | {name: cost / n for (name, cost), n in shared}
        terms = [digits(arithmetic)] + [f"{digits(cost, 4)}/{n:,}" for (_, cost), n in shared]
        steps.append((design, " + ".join(terms), number(sum(bills[design].values()), "pJ")))
    print_text("Arithmetic + instruction / reuse + SRAM / reuse + DRAM / reuse:")
    print_working(steps)
    print_table(
        ["Share of the bill", *bills["CPU"]],
        [
            [design, *[percent(cost / sum(bill.values())) for cost in bill.values()]]
            for design, bill in bills.items()
        ],
    )

    saving = sum(bills["CPU"].values()) / sum(bills["Systolic array"].values())
    wide_sum = number(pj["int8_mult"] + pj["int32_add"], "pJ")
    print_observations(
        [
            f"All three do the same arithmetic, yet the CPU pays {times(saving)} what the "
            "systolic array pays. The whole difference is reuse.",
            "The reuse figures are assumed, so this illustrates the argument and proves nothing. "
            f"Real chips also keep the sum in 32 bits, which makes the arithmetic {wide_sum}.",
        ]
    )


def today(
    specs: ModuleType, card: Card, cards: list[Card], model: Model, weight_bits: float
) -> None:
    """Is it still true today?

    Norman Jouppi and colleagues redid the table for 7 nm transistors. DDR is a CPU's kind of
    DRAM. HBM is DRAM stacked right beside the chip, on much shorter wires.
    """
    old, new = specs.ENERGY_45NM_PJ, specs.ENERGY_7NM_PJ
    arithmetic = ["int8_add", "int32_mult", "fp16_add", "fp16_mult"]
    shown = [*arithmetic, "sram_8KB_read64", "sram_1MB_read64"]
    pairs = [(specs.ENERGY_LABELS[key], old[key], new[key]) for key in shown]
    pairs.append(("DDR read", old["dram_read64_low"], new["ddr_read64"]))
    rows: list[list[Cell]] = [
        [name, bare(before, "pJ"), bare(after, "pJ"), times(before / after)]
        for name, before, after in pairs
    ]
    hbm = span(bare(new["hbm2_read64_low"], "pJ"), bare(new["hbm2_read64_high"], "pJ"))
    print_table(["pJ", "45 nm", "7 nm", "Cheaper by"], [*rows, ["HBM2 read", "", hbm, ""]])

    print_text("For a real card, divide the board's power by its top fp16 speed (T is 1e12):")
    print_working(
        (
            each.name,
            f"{digits(each.watts)} W / {rate(each.peak_flops('fp16'))}",
            number(board_pj_per_flop(each), "pJ/FLOP"),
        )
        for each in cards
    )

    batches = (1, 8, 64, 512, 4096)
    steps = [decode_step(card, model, batch, weight_bits=weight_bits) for batch in batches]
    costs = [joules_per_token(card, model, batch, weight_bits) for batch in batches]
    print_text(
        "A language model writes one token (a word, or part of one) per step. For one user, each "
        f"step of {model.name} reads {size(steps[0].weight_bytes)} of {weight_bits}-bit weights, "
        "the numbers that it has learned. "
        f"A batch of users shares the reading. With this card at its full {digits(card.watts)} W, "
        "and counting only the weights (lecture 3 adds each user's conversation, which cuts the "
        "saving):"
    )
    print_text(quantization_note(model))
    print_table(
        ["Batch", "Step", "Limited by", "Energy per token"],
        [
            [step.batch, seconds(step.floor_seconds), step.bound, joules(cost)]
            for step, cost in zip(steps, costs, strict=True)
        ],
    )

    gains = [old[key] / new[key] for key in arithmetic]
    ddr_gain = old["dram_read64_low"] / new["ddr_read64"]
    if steps[0].bound == "compute":
        batching = (
            "This card's arithmetic is the limit even for one user, so a batch saves nothing."
        )
    else:
        batching = f"The batch is the weights' reuse: one user pays {times(costs[0] / costs[-1])} "
        batching += f"as much for a token as each of {batches[-1]:,} would."
        if steps[-1].bound == "compute":
            batching += " The saving stops once arithmetic is the limit."
    print_observations(
        [
            f"Arithmetic became {span(times(min(gains)), times(max(gains)))} cheaper, and DDR "
            + ("not at all." if ddr_gain == 1 else f"{times(ddr_gain)}.")
            + when(ddr_gain < min(gains), " The gap has widened, which is why GPUs pay for HBM."),
            f"The whole board costs {times(board_pj_per_flop(card) / per_flop(new, 'fp16'))} what "
            f"a bare fp16 FLOP does at 7 nm ({digits(per_flop(new, 'fp16'))} pJ, the mean of an "
            "add and a multiply), because its watts also pay for memory, instructions and "
            "leakage."
            if board_pj_per_flop(card) > per_flop(new, "fp16")
            else "This whole board costs less than a bare fp16 FLOP at 7 nm; check its watts.",
            batching,
            ""
            if steps[0].fits
            else f"These weights do not fit in this card's {capacity(card.usable_bytes)}, so the "
            "last table is what it would do if they did.",
        ]
    )


def quiz(specs: ModuleType, card: Card, model: Model, weight_bits: float) -> list[Question]:
    pj: Energies = specs.ENERGY_45NM_PJ
    peak, fetch = card.peak_flops("fp16"), pj["dram_read64_low"]
    even = break_even_intensity(pj, "fp16", "dram_read64_low")
    step = decode_step(card, model, weight_bits=weight_bits)
    affordable = card.watts / (with_instruction(pj, 2) * 1e-12)
    density = power_density(1, 1)
    return [
        Question(
            f"This card draws {digits(card.watts)} W and peaks at {rate(peak)} in fp16. What does "
            "one FLOP cost?",
            joules(board_pj_per_flop(card) * 1e-12),
            f"{digits(card.watts)} W / {rate(peak)}; a watt per TFLOP/s is a pJ per FLOP.",
            {2: "That is per FMA, which is 2 FLOP.", 0.5: "That uses a doubled peak."},
        ),
        Question(
            f"An 8-byte DRAM read costs {fetch:,} pJ, and an fp16 FLOP "
            f"{digits(per_flop(pj, 'fp16'))} pJ. At what intensity do the two bills match?",
            number(even, "FLOP/B"),
            f"{fetch:,} / 8 = {digits(fetch / 8, 4)} pJ a byte, over the cost of one FLOP.",
            {8: "That is per 8-byte read, not per byte.", 0.5: "That counts FMAs, of 2 FLOP each."},
        ),
        Question(
            f"A program runs at this card's fp16 ridge, {intensity(card.ridge())} FLOP per byte. "
            "At those prices, does it spend more on DRAM than on arithmetic?",
            card.ridge() < even,
            f"DRAM is the larger bill at any intensity under {digits(even)}.",
        ),
        Question(
            f"Suppose each fp16 FMA ({digits(2 * per_flop(pj, 'fp16'))} pJ) needed an instruction "
            f"of its own ({pj['instr_total']} pJ). What speed would {digits(card.watts)} W buy?",
            rate(affordable),
            f"A FLOP would cost {number(with_instruction(pj, 2), 'pJ')}, and speed is watts over "
            f"that. It is {percent(affordable / peak)} of the card's real peak.",
            {0.5: "An FMA is 2 FLOP."},
        ),
        Question(
            f"Lengths shrink by {SHRINK} a generation, at a fixed voltage and clock. After "
            f"{GENERATIONS} generations, what share of a chip can run on the same watts?",
            percent(1 / density),
            f"Watts per area grow by S^2 x 1/S = S each time, and {SHRINK}^{GENERATIONS} = "
            f"{digits(density)}. One over that can run.",
            {1 / density: "Each transistor also has less capacitance, by a factor of S."},
        ),
        Question(
            f"One user's step of {model.name} takes at least {seconds(step.floor_seconds)} on this "
            f"card. At {digits(card.watts)} W, what does a token cost?",
            joules(joules_per_token(card, model, 1, weight_bits)),
            f"Watts x seconds: {digits(card.watts)} W x {seconds(step.floor_seconds)}.",
        ),
        Question(
            "Does the energy per token keep falling, however large the batch?",
            False,
            "A batch shares the reading of the weights, but every token needs its own arithmetic. "
            "Once that is the limit, the step grows with the batch.",
        ),
    ]


if __name__ == "__main__":
    main()
