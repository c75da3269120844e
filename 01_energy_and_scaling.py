"""Lecture 1. Energy and scaling: why is moving data dearer than computing?

A chip can shed only so much heat: so many watts, or joules each second. If every operation costs
some joules, the only way to do more of them in a second is to make each one cheaper.

So this lecture follows the joules. What costs more, multiplying two numbers or fetching them? Why
did clocks stop rising? And why does a GPU multiply whole matrices in one instruction?
"""

from types import ModuleType

from console import (
    Axis, Bar, Bars, Cell, Chart, Colour, Line, Quantity,
    amount, ask, draw, observe, percent, run, say, show, table, times,
)
from gpumath import Card, Model, decode_step, published

READ = amount(8, "B")  # each read in the table of energies fetches this much
FORMATS = ["fp32", "fp16", "int8"]


def main() -> None:
    run(
        __doc__,
        [operation_costs, break_even, end_of_dennard, amortising, whole_bill, today],
        remember=[
            "Cooling limits power, so speed comes from spending less energy on each operation.",
            "Fetching a number from DRAM costs far more than computing with it. Fetch it once "
            "and use it many times.",
            "An instruction costs more than the arithmetic in it, so make one instruction do a "
            "lot. Lecture 2 shows the machine that these rules produce.",
        ],
    )


def picojoules(energies: dict[str, float]) -> dict[str, Quantity]:
    return {operation: amount(cost, "pJ") for operation, cost in energies.items()}


def per_flop(pj: dict[str, Quantity], fmt: str) -> Quantity:
    """A matrix product is half multiplies and half adds."""
    return (pj[f"{fmt}_mult"] + pj[f"{fmt}_add"]) / amount(2, "FLOP")


def top_speed(card: Card, fmt: str = "fp16") -> Quantity:
    return amount(card.peak_flops(fmt), "FLOP/s")


def budget(card: Card) -> Quantity:
    """The watts that a question has to spend: the card's own, or else a round number."""
    return amount(card.watts or 100, "W")


def operation_costs(specs: ModuleType, card: Card) -> None:
    """What does one operation cost?

    To multiply two numbers, a chip first has to fetch them. They may be in SRAM, the small memory
    on the chip itself, or in DRAM, the large memory beside it.

    Mark Horowitz published the cost of each step, for a chip with 45 nm transistors. His unit is
    the picojoule (pJ), a trillionth of a joule. Below, int8 is an 8-bit integer, fp32 is a 32-bit
    float, and each read fetches 8 bytes.
    """
    pj, labels = picojoules(specs.ENERGY_45NM_PJ), specs.ENERGY_LABELS
    dram, multiply, add = pj["dram_read64_low"], pj["fp32_mult"], pj["int8_add"]
    draw_energies(pj, labels)
    ask(f"Suppose that a card spent all its {budget(card)} on reading ordinary DRAM, at {dram} for "
        f"{READ}. How many bytes a second does that buy?",
        budget(card) / dram * READ, {1 / 8: f"Each read brings {READ}."})
    reads = {labels.get(key, key): cost for key, cost in pj.items() if "read64" in key}
    table(["One read", "Per byte", "In fp32 multiplies", "In int8 adds"],
          [[read, cost / READ, cost / multiply, cost / add] for read, cost in reads.items()])

    if dram > 10 * multiply:
        observe(f"Fetching two fp32 numbers from DRAM costs at least {times(dram / multiply)} as "
                "much as multiplying them. The arithmetic is close to free, and the journey is the "
                "bill.")
    if (larger_sram := times(pj["sram_1MB_read64"] / pj["sram_8KB_read64"])) > 1:
        observe(f"The same bytes cost {larger_sram} as much from 1 MB of SRAM as from 8 KB, "
                "because a larger memory has longer wires to charge.")
    observe(f"A 32-bit integer multiply costs {times(pj['int32_mult'] / pj['int8_mult'])} an 8-bit "
            "one. A multiplier pairs every bit with every bit, so 4× the width is about 16× the "
            "circuit. That is the case for narrow numbers.")


def draw_energies(pj: dict[str, Quantity], labels: dict[str, str]) -> None:
    colours = {"sram": Colour.SRAM, "dram": Colour.DRAM, "inst": Colour.OVERHEAD}
    bars = [Bar(labels.get(key, key), pj[key], colours.get(key[:4], Colour.ARITHMETIC))
            for key in sorted(pj, key=lambda key: pj[key])]
    draw(Bars("energies", "The energy of one operation", bars, log=True))


def break_even(specs: ModuleType, card: Card) -> None:
    """How much arithmetic makes a fetch worth its price?

    Call one add or one multiply a FLOP. (It stands for floating-point operation, but we use it for
    integers too.) A program that fetches 100 bytes and then does 500 FLOP has done 5 FLOP per
    byte. That ratio is its arithmetic intensity, or intensity for short.

    At what intensity does the arithmetic cost as much energy as the fetching?
    """
    pj = picojoules(specs.ENERGY_45NM_PJ)
    flop, byte = per_flop(pj, "fp16"), pj["dram_read64_low"] / READ
    even = byte / flop
    show({"An fp16 FLOP": flop, "A byte from DRAM": byte, "Break-even": even})
    reads = ["sram_8KB_read64", "sram_1MB_read64", "dram_read64_low", "dram_read64_high"]
    table(["Break-even from", "8 KB SRAM", "1 MB SRAM", "DRAM, low", "DRAM, high"],
          [[fmt, *[pj[read] / READ / per_flop(pj, fmt) for read in reads]] for fmt in FORMATS])

    observe(f"Below {even}, an fp16 program spends more on DRAM than on arithmetic. From a small "
            f"SRAM, {pj[reads[0]] / READ / flop} is enough. So fast programs copy some data close "
            "by, and use it many times there.")
    observe("The cheaper the arithmetic, the higher the bar, as a byte costs the same either way.")
    the_same_for_time(card, flop, byte)


def the_same_for_time(card: Card, flop: Quantity, byte: Quantity) -> None:
    say(f"We can ask the same about time. A GPU card such as the {card.name} has a top speed for "
        "arithmetic, in TFLOP/s (trillions of FLOP a second), and another for reading its DRAM. "
        "Divide one by the other, and you have the intensity at which both take equally long:")
    dram = amount(card.dram_gb_s, "GB/s")
    balance = {fmt: top_speed(card, fmt) / dram for fmt in FORMATS if card.has(fmt)}
    for_time, for_energy = balance["fp16"], byte / flop
    ask(f"A program does {for_time}, which just keeps this card busy. Suppose that arithmetic "
        f"costs {flop} and DRAM {byte}. What share of its energy goes on the bytes?",
        percent(byte / (byte + flop * for_time)))
    show({f"In {fmt}": intensity for fmt, intensity in balance.items()})

    if for_time < for_energy / 4:
        observe("This card's memory is generous: in fp16, energy asks for more reuse than time.")
    elif for_time > for_energy * 4:
        observe("This card's memory is scarce: in fp16, time asks for more reuse than energy.")
    else:
        observe("In fp16, time and energy ask for reuse of the same order. Lecture 3 is about "
                "time.")


def power(capacitance: Quantity, voltage: Quantity, clock: Quantity) -> Quantity:
    return capacitance * voltage**2 * clock


def end_of_dennard(card: Card) -> None:
    """Why did clocks stop rising?

    A transistor is a switch that charges a tiny capacitor on each tick of the clock. Its power is
    P = C V² f: the capacitance, times the voltage squared, times the clock's frequency.

    Each generation of chips shrinks every length by a factor of 1.4. Then 1.96× as many transistors
    fit, and each has 0.714× the capacitance. What happens to the power of the whole chip depends
    on what we do with the voltage and the clock. Each line below is count × C × V² × f.
    """
    shrink, generations = 1.4, 6
    count, falls, stays, rises = map(amount, [shrink**2, 1 / shrink, 1, shrink])
    futures = {
        "V falls and f rises": times(count * power(falls, falls, rises)),
        "V and f both stay": times(count * power(falls, stays, stays)),
        "V stays and f rises": times(count * power(falls, stays, rises)),
    }
    ask(f"A card draws {budget(card)}. You raise its clock by 20%, which takes 20% more voltage. "
        "By P = C V² f, what does it draw now?",
        power(budget(card), amount(1.2), amount(1.2)),
        {1 / 1.2: "The voltage counts twice.", 1 / 1.44: "The voltage rises too."})
    show(futures)
    say("The first line is Robert Dennard's: more transistors and a faster clock, for no more "
        "power. It ended around 2005, because at a lower voltage transistors leak when they should "
        f"be off. After {generations} generations, with {times(count**generations)} the "
        "transistors:")
    heat = {future: times(growth**generations) for future, growth in futures.items()}
    table(["If", "Power, all switched on", "Share that the old cooling allows"],
          [[future, watts, percent(1 / watts)] for future, watts in heat.items()])
    observe(f"With the voltage stuck, only {percent(1 / heat['V and f both stay'])} of the chip "
            "can run at once, even at the old clock. The rest is called dark silicon. Transistors "
            "are now plentiful, and the watts to use them are scarce.")
    real_cpus()


def real_cpus() -> None:
    years, _, mhz, watts, transistors, cores = zip(*published.CPUS, strict=True)
    series = [
        ("thousands of transistors", [count / 1000 for count in transistors], Colour.PLAIN),
        ("clock, MHz", mhz, Colour.FOCUS),
        ("power, W", watts, Colour.POWER),
        ("cores", cores, Colour.ARITHMETIC),
    ]
    lines = [Line(n, [*zip(years, ys, strict=True)], dotted=True, colour=c) for n, ys, c in series]
    title = "Thirty years of CPUs (data: Patterson and Hennessy; Karl Rupp)"
    draw(Chart("cpus", title, Axis("year", log=False), Axis("count, MHz or W"), lines))

    top = mhz.index(max(mhz))
    observe(f"Among these CPUs the clock rose {times(mhz[top] / mhz[0])} up to {years[top]}, and "
            "then stopped. The number of transistors grew another "
            f"{times(transistors[-1] / transistors[top])}, which went into more cores. A GPU takes "
            "that road much further.")


FLOP_EACH = {
    "half an FMA: one add or multiply": 1,
    "one FMA": 2,
    "16 FMAs, on a CPU": 2 * 16,
    "32 FMAs, on a GPU": 2 * 32,
    "a 16 × 16 matrix times a 16 × 8": 2 * 16 * 16 * 8,
    "a 64 × 16 matrix times a 16 × 256": 2 * 64 * 16 * 256,
}


def amortising(specs: ModuleType, card: Card) -> None:
    """What does it cost to say "multiply"?

    A processor must fetch and decode every instruction, however little it does. Suppose that one
    instruction computes a × b + c. That is a fused multiply-add, or FMA, and it is 2 FLOP.
    """
    pj = picojoules(specs.ENERGY_45NM_PJ)
    useful, instruction = per_flop(pj, "fp16"), pj["instr_total"]

    def cost(flop: int) -> Quantity:
        return useful + instruction / amount(flop, "FLOP")

    ask(f"Suppose that each FMA (2 FLOP, at {useful}) needed an instruction of its own, at "
        f"{instruction}. What speed would {budget(card)} buy?",
        budget(card) / cost(2), {0.5: "An FMA is 2 FLOP."})
    show({"The fp16 arithmetic": useful, "With its instruction": cost(2)})
    say("""
        The cure is to share the instruction. A CPU can apply one to 16 numbers at once. A GPU runs
        many copies of your program, called threads, and gives each instruction to 32 of them.

        A newer GPU also has tensor cores, which multiply two small matrices on one instruction.
    """)
    table(["One instruction does", "FLOP", "Energy", "Times the bare arithmetic"],
          [[work, n, cost(n), times(cost(n) / useful)] for work, n in FLOP_EACH.items()])

    lone, shared, matrix = (percent(1 - useful / cost(2 * n)) for n in (1, 32, 16 * 16 * 8))
    observe(f"A lone FMA spends {lone} of its energy on the instruction, and 32 together {shared}.")
    observe(f"The smaller matrix product spends {matrix}. That is why tensor cores exist: not "
            "cleverer multipliers, but more multiplies for each command.")
    observe(f"The {instruction} is a CPU's. A GPU's figure differs, but is shared in the same way.")


def whole_bill(specs: ModuleType, card: Card) -> None:
    """What is the whole bill for one multiply-add?

    Take an int8 FMA. Besides its arithmetic it needs an instruction, a byte from a 32 KB SRAM and
    a byte from DRAM.
    """
    pj = picojoules(specs.ENERGY_45NM_PJ)
    arithmetic, instruction = pj["int8_mult"] + pj["int8_add"], pj["instr_total"]
    sram, dram = pj["sram_32KB_read64"] / 8, pj["dram_read64_low"] / 8
    show({"Multiply and add": arithmetic, "A byte of SRAM": sram, "A byte of DRAM": dram})

    say("""
        If ten FMAs use the same byte, each pays a tenth of it. So divide the instruction, the SRAM
        and the DRAM by their reuse. Here are our guesses at it for three designs. The last is
        Google's TPU, a systolic array, whose multipliers hand values straight to their neighbours.
    """)
    reuse = {"CPU": (1, 1, 10), "GPU": (1000, 16, 300), "TPU": (10_000, 128, 1000)}
    items = {d: [arithmetic, instruction / i, sram / s, dram / m] for d, (i, s, m) in reuse.items()}
    bills = {design: a + b + c + d for design, (a, b, c, d) in items.items()}
    users = card.sms  # the byte is fetched once, for every SM
    ask(f"A design pays {arithmetic} for an FMA's arithmetic, and shares each byte of DRAM, at "
        f"{dram}, among {users:,} FMAs. Ignore the rest. How many FMAs a second would "
        f"{budget(card)} buy?", budget(card) / ((arithmetic + dram / users) / amount(1, "FMA")))
    show(bills)
    draw_shares(items, bills)

    observe("All three do the same arithmetic, yet the CPU pays "
            f"{times(bills['CPU'] / bills['TPU'])} what the TPU pays. The whole difference is "
            "reuse.")
    observe("The reuse is only guessed here. Lecture 9 works it out: the CPU stays far behind, but "
            "most of the TPU's lead over the GPU goes.")
    observe("Real chips also keep the sum in 32 bits, which makes the arithmetic "
            f"{pj['int8_mult'] + pj['int32_add']}.")


def draw_shares(items: dict[str, list[Quantity]], bills: dict[str, Quantity]) -> None:
    kinds = [("arithmetic", Colour.ARITHMETIC), ("instruction", Colour.OVERHEAD),
             ("SRAM", Colour.SRAM), ("DRAM", Colour.DRAM)]
    bars = []
    for design, bill in bills.items():
        shares = [Bar(kind, percent(cost / bill), colour)
                  for (kind, colour), cost in zip(kinds, items[design], strict=True)]
        bars.append(Bar(design, shares, note=f"of {bill}"))
    draw(Bars("bill", "Where each design's energy goes, as shares of its own bill", bars))


def today(specs: ModuleType, card: Card, cards: list[Card], model: Model,
          weight_bits: float | None = None) -> None:
    """Is it still true today?

    Horowitz's chip is old. We check his lesson three times, zooming out as we go: on a newer
    circuit, on a whole card, and on a language model.
    """
    a_newer_circuit(specs)
    if card.watts:
        a_whole_card(specs, card, [each for each in cards if each.watts])
        a_language_model(card, model, weight_bits)
    else:
        observe(f"The other two checks need the card's power, and the {card.name} has no figure.")


def a_newer_circuit(specs: ModuleType) -> None:
    say("First, the circuit. Norman Jouppi and colleagues redid the table for 7 nm transistors.")
    old, new = picojoules(specs.ENERGY_45NM_PJ), picojoules(specs.ENERGY_7NM_PJ)
    sums = ["int8_add", "int32_mult", "fp16_add", "fp16_mult"]
    pairs = {specs.ENERGY_LABELS[key]: (old[key], new[key]) for key in [*sums, "sram_8KB_read64"]}
    pairs["DRAM read"] = old["dram_read64_low"], new["ddr_read64"]
    rows: list[list[Cell]] = [[name, a, b, times(a / b)] for name, (a, b) in pairs.items()]
    table(["Operation", "At 45 nm", "At 7 nm", "Cheaper by"], rows)

    least = times(min(old[key] / new[key] for key in sums))
    if old["dram_read64_low"] / new["ddr_read64"] < least:
        observe(f"Arithmetic became at least {least} cheaper and ordinary DRAM did not keep up, so "
                "the gap has widened. Large GPUs therefore pay for HBM, DRAM stacked right beside "
                f"the chip, where 8 bytes cost {new['hbm2_read64_low']} to "
                f"{new['hbm2_read64_high']}.")


def a_whole_card(specs: ModuleType, card: Card, cards: list[Card]) -> None:
    say("Second, the card. Divide its power by its top speed in fp16, here beside some others. "
        "These are best cases, as a small board cannot always hold its top speed.")
    costs = {each.name: budget(each) / top_speed(each) for each in cards}
    ask(f"This card draws {budget(card)} at its top speed of {top_speed(card)}. What does one FLOP "
        "cost?",
        costs[card.name], {2: "That is for an FMA, which is 2 FLOP."})
    show(costs)
    if costs[card.name] > 2 * (bare := per_flop(picojoules(specs.ENERGY_7NM_PJ), "fp16")):
        observe(f"The bare arithmetic costs {bare} at 7 nm, and this card pays "
                f"{times(costs[card.name] / bare)} that. Its watts also feed memory and "
                "instructions.")


def a_language_model(card: Card, model: Model, weight_bits: float | None) -> None:
    steps = {n: decode_step(card, model, n, weight_bits=weight_bits) for n in (1, 8, 64, 512, 4096)}
    say(f"""
        Third, the model. {model.name} writes one token, a word or part of one, at each step. To do
        so it reads {amount(steps[1].weight_bytes, "B")} of weights, the numbers that it has
        learned. Several users can share that reading, as a batch. Lecture 3 derives the time of a
        step.
    """)
    if model.expert_layers:
        say("Each token uses only some of this model's weights, so a larger batch reads more.")
    watts, takes = budget(card), {n: amount(steps[n].floor_seconds, "s") for n in steps}
    costs = {batch: watts * time / amount(batch, "tokens") for batch, time in takes.items()}
    ask(f"One step of {model.name} gives 8 users a token each, and takes {takes[8]} at {watts}. "
        "What does a token cost?",
        costs[8], {8: "The 8 users share the step."})
    show({"For one user": costs[1], "For 64": costs[64]})
    doing = {"memory": "waits for DRAM", "compute": "computes"}
    colour = {"memory": Colour.DRAM, "compute": Colour.ARITHMETIC}
    bars = [Bar(f"{n:,}: {doing[s.bound]}", costs[n], colour[s.bound]) for n, s in steps.items()]
    title = "Energy by batch size, at full power and counting only weights"
    draw(Bars("tokens", title, bars, log=True))

    if steps[1].bound == "compute":
        observe("This card's arithmetic is the limit even for one user, so a batch saves nothing.")
    else:
        observe("A batch is the weights' reuse: alone, a user pays "
                f"{times(costs[1] / costs[4096])} as much for a token as in the largest batch. "
                "Only the reading is shared, so the saving ends where the arithmetic takes longer "
                "than the reading.")
    if not steps[1].fits:
        observe("These weights do not fit on this card. The bars are what it would do if they did.")


if __name__ == "__main__":
    main()
