"""Lecture 3. The roofline: is my kernel waiting for memory or for arithmetic?

A kernel is one function run on the GPU. It has some FLOP to do and some bytes to move. The two can
overlap, so the slower one sets a floor under its time.

That one idea answers a lot. Why does adding two tensors use almost none of the peak? How many
tokens a second can a language model write? And how near to the floor does real code get?
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from types import ModuleType

from console import (
    Axis, Bar, Bars, Cell, Chart, Colour, Grid, Line, Point, Quantity,
    amount, ask, by, draw, larger, listed, observe, percent, run, say, show, smaller, table, times,
)  # fmt: skip
from gpumath import (
    FORMATS,
    Card,
    DecodeStep,
    Model,
    decode_step,
    gemm_time,
    prefill,
    published,
    roofline,
)

Decode = Callable[..., DecodeStep]  # decode_step, with the model and its settings filled in

AXES = Axis("intensity, FLOP per byte"), Axis("speed, TFLOP/s")
BOUND = {"memory": Colour.DRAM, "compute": Colour.ARITHMETIC}
GIB_SLIP = {1e9 / 2**30: "Bandwidth is in GB, not GiB."}
BATCHES = range(1, 10**9 + 1)


def main() -> None:
    run(
        __doc__,
        [the_roof, kernels_on_it, three_slopes, decode_floor, batching, against_real_runs],
        remember=[
            "Time is at least the larger of FLOP / peak and bytes / bandwidth.",
            "Left of the ridge, move fewer bytes: fuse, tile, batch, or use fewer bits. Right of "
            "it, do less arithmetic or use a faster format, which is lecture 4's subject.",
            "A floor is not a forecast. With the data in DRAM it cannot be beaten, so it tells you "
            "when to stop optimising.",
        ],
        measured=[measured_roof],
    )


def rates(card: Card, dtype: str) -> tuple[Quantity, Quantity]:
    """The peak, and DRAM's bandwidth."""
    return amount(card.peak_flops(dtype), "FLOP/s"), amount(card.dram_gb_s, "GB/s")


def gemm_costs(m: int, n: int, k: int, dtype: str) -> tuple[Quantity, Quantity]:
    """The work of M × K times K × N, and its traffic if each matrix moves once."""
    numbers = m * k + k * n + m * n
    return amount(2 * m * n * k, "FLOP"), amount(numbers * FORMATS[dtype].bytes, "B")


def roofs(card: Card, dtype: str) -> dict[str, Quantity]:
    """The lanes' peak, and the tensor cores' after it if they take this format."""
    lanes = {"lanes": amount(card.vector_flops(dtype), "FLOP/s")}
    if not card.has_tensor(dtype):
        return lanes
    return lanes | {"tensor cores": amount(card.tensor_flops(dtype), "FLOP/s")}


def roof_chart(
    name: str,
    title: str,
    slopes: dict[str, Quantity],
    flats: dict[str, Quantity],
    marks: dict[str, tuple[Quantity, Quantity]],
) -> Chart:
    """Each slope rises to the highest flat, and each flat starts at the steepest slope."""
    top, steepest = max(flats.values()), max(slopes.values())
    if len(flats) > 1 and min(flats.values()) > 0.99 * top:
        flats = {" and ".join(flats): top}
    points = [Point(label, float(x), float(y) / 1e12) for label, (x, y) in marks.items()]
    reach = [float(flat / slope) for flat in flats.values() for slope in slopes.values()]
    left = 10 ** math.floor(math.log10(min(1, min(reach) / 3, *[p.x for p in points])))
    right = 10 ** math.ceil(math.log10(max(4 * max(reach), *[p.x for p in points])))

    lines = []
    for level, slope in slopes.items():
        ends = [(x, x * float(slope) / 1e12) for x in (left, float(top / slope))]
        colour = Colour.DRAM if level == "DRAM" else Colour.SRAM
        lines.append(Line(f"{level}, {slope}", ends, colour=colour, dashed=level == "L2"))
    for unit, flat in flats.items():
        ends = [(x, float(flat) / 1e12) for x in (float(flat / steepest), right)]
        lines.append(Line(f"{unit}, {flat}", ends, "=", colour=Colour.ARITHMETIC))
    return Chart(name, title, *AXES, lines, points)


def the_roof(card: Card, cards: list[Card], dtype: str) -> None:
    """How fast can any kernel go?

    Take a kernel that moves 1 GB to or from DRAM and does 10 GFLOP, an intensity of 10 FLOP per
    byte. It cannot finish before the bytes have moved, nor before the arithmetic is done. (A µs is
    a microsecond.)
    """
    peak, dram = rates(card, dtype)
    work, traffic = amount(10, "GFLOP"), amount(1, "GB")
    memory, compute = traffic / dram, work / peak
    floor = larger(memory, compute)
    show({"Memory": memory, "Arithmetic": compute, "Floor": floor, "Best speed": work / floor})

    say("""
        So a floor under the time is a roof over the speed. At any intensity, the speed is at most
        bandwidth × intensity, and at most the peak. On log axes that is a slope and a flat line:
        the roofline. They meet at the ridge.
    """)
    ridge = peak / dram
    ask(f"This card peaks at {peak} in {dtype}, with {dram}. Where is its ridge?", ridge)
    show(Ridge=ridge)
    marks = {f"ridge, {ridge}": (ridge, peak), "our kernel": (work / traffic, work / floor)}
    title = f"The roofline of the {card.name} in {dtype}"
    draw(roof_chart("roof", title, {"DRAM": dram}, {"peak": peak}, marks))

    observe(
        "Left of the ridge a kernel is memory-bound, and right of it compute-bound. To reach it "
        f"here takes {ridge * amount(FORMATS[dtype].bytes, 'B')} for each {dtype} number moved."
    )
    compare_ridges([each for each in cards if each.has(dtype)], dtype)


def compare_ridges(cards: list[Card], dtype: str) -> None:
    figures = {card.name: rates(card, dtype) for card in cards}
    ridge = {name: peak / dram for name, (peak, dram) in figures.items()}
    table(["Card", "Peak", "Bandwidth", "Ridge"], [[n, *figures[n], ridge[n]] for n in figures])
    observe("A ridge is not a score. It rises with a better peak, but also with a worse memory.")
    upsets = [
        (a, b)
        for a in ridge
        for b in ridge
        if ridge[a] > ridge[b] and figures[a][0] < figures[b][0]
    ]
    for slow, fast in upsets[:1]:
        observe(f"The {slow} has a higher ridge than the {fast}, yet is slower at every intensity.")


def everyday_kernels(card: Card, dtype: str) -> dict[str, tuple[Quantity, Quantity, Quantity]]:
    """Each one's work, its traffic, and the peak of the unit that runs it."""
    peak, lanes = rates(card, dtype)[0], roofs(card, dtype)["lanes"]
    numbers, width = 8192 * 8192, FORMATS[dtype].bytes
    # FLOP for each number, by our rough count; and tensors read or written.
    passes = {"add": (1, 3), "SiLU": (4, 2), "softmax": (5, 2), "layer norm": (8, 2)}
    shapes = {"GEMV 8,192": (1, 8192, 8192), "GEMM 128": (128,) * 3, "GEMM 8,192": (8192,) * 3}
    return {
        name: (amount(flop * numbers, "FLOP"), amount(tensors * numbers * width, "B"), lanes)
        for name, (flop, tensors) in passes.items()
    } | {name: (*gemm_costs(*shape, dtype), peak) for name, shape in shapes.items()}


def kernels_on_it(
    card: Card, dtype: str, flops: float | None, bytes: float | None, time: float | None
) -> None:
    """Where do everyday kernels land?

    Add two 8,192 × 8,192 tensors. Each result takes 1 FLOP and moves three numbers: two in and one
    out. SiLU, softmax and layer norm also pass over a tensor once, with a few FLOP for each number.

    A matrix product, or GEMM, is different. M × K times K × N takes 2MNK FLOP, but moves only MK +
    KN + MN numbers. With M = 1 it is a matrix times a vector, or GEMV.
    """
    (peak, dram), kernels = rates(card, dtype), everyday_kernels(card, dtype)
    rows: list[list[Cell]] = []
    marks, floors = {}, {}
    for name, (work, traffic, top) in kernels.items():
        floors[name] = larger(traffic / dram, work / top)
        bound = "memory" if traffic / dram > work / top else "compute"
        rows.append([name, work, traffic, work / traffic, bound, floors[name]])
        marks[name] = work / traffic, work / floors[name]

    work, traffic = gemm_costs(256, 8192, 8192, dtype)
    ask(
        f"A 256 × 8,192 matrix is multiplied by an 8,192 × 8,192 one, in {dtype}, on a card whose "
        f"ridge is {peak / dram}. Which is it?",
        "memory-bound" if work / traffic < peak / dram else "compute-bound",
        choices=["memory-bound", "compute-bound"],
        why=f"Its intensity is {work} / {traffic} = {work / traffic}.",
    )
    table([f"Kernel, in {dtype}", "Work", "Traffic", "Intensity", "Bound", "Floor"], rows)
    if flops and bytes:
        floor = roofline(card, flops, bytes, dtype).floor_seconds
        speeds = {"yours, at best": flops / floor} | (
            {"yours, as timed": flops / time} if time else {}
        )
        marks |= {
            k: (amount(flops / bytes, "FLOP/B"), amount(v, "FLOP/s")) for k, v in speeds.items()
        }
    title = f"Kernels at their best on the {card.name}, in {dtype}"
    draw(roof_chart("kernels", title, {"DRAM": dram}, roofs(card, dtype), marks))

    launch = launch_overhead(card, floors["GEMM 128"])
    if bytes:
        your_kernel(card, dtype, amount(flops or 0, "FLOP"), amount(bytes, "B"), time, launch)
    else:
        an_add_is_slow(card, dtype, marks["add"][1])
        fusion(card, dtype)


def launch_overhead(card: Card, floor: Quantity) -> Quantity:
    launch = amount(gemm_time(card, 1, 1, 1).launch_seconds, "s", digits=2)
    say(
        "The roofline misses a third regime. Going by timings of NVIDIA's cards, it takes about "
        f"{launch} to launch any kernel, however small. Set that beside the GEMM of 128:"
    )
    show({"Its floor": floor, "Launch over floor": times(launch / floor)})
    if launch > floor:
        observe(
            "A kernel that small is overhead-bound, and neither faster memory nor faster "
            "arithmetic helps. Launch fewer and larger ones."
        )
    return launch


def your_kernel(
    card: Card,
    dtype: str,
    work: Quantity,
    traffic: Quantity,
    seconds: float | None,
    launch: Quantity,
) -> None:
    (peak, dram), lanes = rates(card, dtype), roofs(card, dtype)["lanes"]
    memory, compute = traffic / dram, work / peak
    floor = larger(memory, compute)
    say(f"Now your own kernel, which does {work} in {dtype} and moves {traffic}.")
    show(Intensity=work / traffic, Memory=memory, Arithmetic=compute, Floor=floor)
    placed = roofline(card, float(work), float(traffic), dtype, seconds)
    if launch > floor:
        observe(f"Yours is overhead-bound too. On the roofline alone it is {placed.bound}-bound.")
    else:
        cure = (
            "move fewer bytes" if memory > compute else "do less arithmetic, or use a faster format"
        )
        observe(f"Your kernel is {placed.bound}-bound. To beat {floor}, it has to {cure}.")
    if work / lanes > 1.01 * floor:
        observe(
            f"That takes tensor cores. If it is no matrix product, its floor is {work / lanes}."
        )
    if seconds:
        share = percent(floor / amount(seconds, "s"))
        show({"Share of the roof": share})
        if placed.causes:
            observe(
                f"{share} of the roof cannot be. The likely causes: {'; '.join(placed.causes)}."
            )
        elif floor + launch > amount(0.7 * seconds, "s"):
            observe(f"At {share} of the roof, and with its launch, there is little left to gain.")
        else:
            observe(f"At {share} of the roof, it could run up to {times(1 / share)} as fast.")


def an_add_is_slow(card: Card, dtype: str, speed: Quantity) -> None:
    (peak, dram), lanes = rates(card, dtype), roofs(card, dtype)["lanes"]
    if speed < 0.999 * lanes:
        observe(
            f"Even a perfect add reaches only {percent(speed / peak)} of the peak. It is "
            "waiting for DRAM, and faster arithmetic would change nothing."
        )
    else:
        observe("On this card even an add is limited by the lanes, and not by DRAM.")
    if lanes < 0.99 * peak:
        lane_format = "fp64" if dtype == "fp64" else "fp32"
        observe(
            "Only the matrix products can use tensor cores. However high their intensity, the "
            f"others stop at the lanes' {lane_format} peak of {lanes}, whose own ridge is "
            f"{lanes / dram}."
        )


def fusion(card: Card, dtype: str) -> None:
    kernels, dram = everyday_kernels(card, dtype), rates(card, dtype)[1]
    chain = [kernels[name] for name in ("add", "SiLU", "layer norm")]
    apart = sum((larger(b / dram, flop / top) for flop, b, top in chain), amount(0, "s"))
    (_, traffic, lanes), work = chain[0], chain[0][0] + chain[1][0] + chain[2][0]
    fused = larger(traffic / dram, work / lanes)
    if fused < 0.9 * apart:
        observe(
            f"Add, SiLU and layer norm in turn move a tensor 7 times, in {apart}. Fused into one "
            f"kernel they move it 3 times, in {fused}. That is much of what torch.compile does."
        )
    else:
        observe(
            "Fusing add, SiLU and layer norm would move fewer bytes, but the lanes set their time."
        )


def tile_intensity(rows: int, columns: int, dtype: str) -> Quantity:
    """Each step along K fetches a column of A and a row of B, and multiplies every pair."""
    fetched = amount((rows + columns) * FORMATS[dtype].bytes, "B")
    return amount(2 * rows * columns, "FLOP") / fetched


def three_slopes(card: Card, dtype: str) -> None:
    """Why is a naive GEMM slow, when its intensity is so high?

    Because DRAM is not the only memory that a number passes through. To see why that matters,
    multiply matrices A and B, and work on a 2 × 2 tile of the result. Fetch two numbers of A and
    two of B, and you can do 4 FMAs.
    """
    a_tiles_reuse(dtype)
    say("""
        So each level of memory has its own slope, and a kernel has its own intensity there, set by
        the tile that it feeds. Shared memory or L1 feeds a thread's or a warp's tile, and L2 feeds
        an SM's. All the limits hold at once, and the lowest is the one that binds.

        Take a GEMM of side 4,096. A naive kernel gives each thread one result, and we suppose that
        16 × 16 threads share what comes from L2. A tiled kernel gives each warp 64 × 64 results,
        and each SM 256 × 128. For both, suppose that each matrix leaves DRAM only once.
    """)
    slopes, units = memory_slopes(card), roofs(card, dtype)
    (level, slope), *_ = slopes.items()
    ask(
        f"A GEMM does 0.5 FLOP/B with what it reads from {level}, which gives {slope}. The card's "
        f"lanes peak at {units['lanes']}. Going by those two limits, how fast can it run?",
        smaller(amount(0.5, "FLOP/B") * slope, units["lanes"]),
    )
    naive = limits(slopes, dtype, "lanes", units["lanes"], (1, 1), (16, 16))
    best = max(reversed(units), key=lambda unit: units[unit])
    tiled = limits(slopes, dtype, best, units[best], (64, 64), (256, 128))
    marks = {"naive": naive[1:], "tiled": tiled[1:]}
    title = f"Each kernel at its lowest limit, on the {card.name}"
    draw(roof_chart("slopes", title, slopes, units, marks))

    if (gain := times(tiled[2] / naive[2])) > 1.02:
        observe(
            f"The naive kernel is held to {percent(naive[2] / units[best])} of the peak by the "
            f"{naive[0]} limit. With the same DRAM traffic, the tiled one can go {gain} as fast."
        )
    else:
        observe(
            "Tiling gains nothing here, going by these limits: the naive kernel already meets the "
            f"{naive[0]} limit."
        )
    if tiled[0] == "DRAM":
        observe("DRAM binds, although each matrix leaves it only once. No tile can help with that.")
    elif tiled[0] in slopes:
        observe(f"Even with these tiles, {tiled[0]} binds. A library must find more reuse there.")
    else:
        observe(f"With large tiles, memory can feed the {tiled[0]} faster than they can compute.")
    if "L2" not in slopes:
        observe("Nothing is published of this card's L2, so that limit is left out.")
    elif not card.l2_measured_gb_s:
        observe(
            "The spec table has no measured L2 rate for this card, and the one used may be "
            "generous."
        )
    if not card.shared_bandwidth:
        observe(
            "The spec table has no shared_bytes_per_clock for this card, so that limit is left out."
        )


def a_tiles_reuse(dtype: str) -> None:
    def tile(side: int, row: int) -> list[tuple[str, Colour] | None]:
        if row == 0:
            return [None, *[("B", Colour.SRAM)] * side]
        return (
            [("A", Colour.SRAM), *[("×", Colour.ARITHMETIC)] * side] if row <= side else [None] * 3
        )

    rows = [[*tile(2, row), *[None] * 8, *tile(4, row), *[None] * 5] for row in range(5)]
    headings = {0: "4 fetched, 8 FLOP", 11: "8 fetched, 32 FLOP"}
    key = {"a number fetched": Colour.SRAM, "an FMA": Colour.ARITHMETIC}
    draw(Grid("tile", "One step of a 2 × 2 tile, and of a 4 × 4", rows, headings=headings, key=key))
    say(
        "Double the side, and each number is used twice as often. A tile of R rows and C columns "
        f"fetches R + C numbers for 2RC FLOP. In {dtype}:"
    )
    show({f"A {n} × {n} tile": tile_intensity(n, n, dtype) for n in (2, 4, 64)})


def memory_slopes(card: Card) -> dict[str, Quantity]:
    """Lecture 2's bandwidths. L2's is measured if possible, else derived, else guessed."""
    per_tick = card.l2_bytes_per_clock or max(published.L2_BYTES_PER_SM_CLOCK) * card.sms
    l2 = 1e9 * (card.l2_measured_gb_s or 0) or per_tick * card.clock_mhz * 1e6
    levels = {
        "shared/L1": card.shared_bandwidth,
        "L2": card.l2_mib and l2,
        "DRAM": card.dram_gb_s * 1e9,
    }
    return {level: amount(rate, "B/s") for level, rate in levels.items() if rate}


def limits(
    slopes: dict[str, Quantity], dtype: str, unit: str, peak: Quantity, *tiles: tuple[int, int]
) -> tuple[str, Quantity, Quantity]:
    """Tabulate what each limit allows. Returns the lowest, the intensity there, and the speed."""
    work, traffic = gemm_costs(4096, 4096, 4096, dtype)
    tile = dict(zip(["shared/L1", "L2"], tiles, strict=True))
    intensity = {level: tile_intensity(*tile[level], dtype) for level in tile}
    intensity["DRAM"] = work / traffic
    allows = {unit: peak} | {level: intensity[level] * slope for level, slope in slopes.items()}
    lowest = min(allows, key=lambda limit: allows[limit])

    kernel = "naive" if tiles[0] == (1, 1) else "tiled"
    rows: list[list[Cell]] = [[unit, "", "", "", peak]]
    for level, slope in slopes.items():
        size = by(*tile[level]) if level in tile else "whole"
        rows.append([level, size, intensity[level], slope, allows[level]])
    headers = [f"The {kernel} kernel", "Tile", "Intensity", "Bandwidth", "Allows"]
    table(headers, rows, marks={[*allows].index(lowest): "binds"})
    return lowest, intensity.get(lowest, intensity["DRAM"]), allows[lowest]


def decode_floor(
    card: Card, cards: list[Card], model: Model, batch: int, context: int,
    kv_bits: float, dtype: str, weight_bits: float | None = None,
) -> None:  # fmt: skip
    """How fast can a language model write?

    Writing is called decode. It makes one token at a time, and for each token it reads every
    weight that it uses. So as a first guess, on a napkin, divide those bytes by the bandwidth.
    """
    napkin(card, model, weight_bits)
    if not model.layers:
        observe("That is the most speed that one user can get. A KV cache would only lower it.")
        return observe("For the cache, and for a mixture of experts, give --model a config.json.")
    what_the_napkin_missed(model, batch, context, kv_bits)
    if (bits := FORMATS[dtype].bytes * 8) < 16 and not (weight_bits or model.is_quantised):
        say(
            f"--dtype {dtype} sets only the arithmetic, and the weights still have 16 bits. You "
            f"probably meant --weight-bits {bits:g}."
        )

    peak, dram = rates(card, dtype)
    decode = partial(
        decode_step,
        model=model,
        context=context,
        weight_bits=weight_bits,
        kv_bits=kv_bits,
        dtype=dtype,
    )
    weights = amount(model.bytes_read(batch, weight_bits), "B")
    cache = amount(batch * model.cache_bytes(model.kv_elements_read(context), kv_bits), "B")
    attention = amount(decode(card, batch=batch).attention_flops, "FLOP")
    work = amount(batch * 2 * model.params_read_per_token, "FLOP") + attention

    weights_time, cache_time = weights / dram, cache / dram
    memory, compute = weights_time + cache_time, work / peak
    floor = larger(memory, compute)
    speed = amount(batch, "tokens") / floor
    ask(
        f"A step reads {weights} of weights and {cache} of KV cache at {dram}, and does {work} at "
        f"{peak}. It gives {amount(batch, 'tokens')}. How fast can tokens come?",
        speed,
    )
    show(
        {
            "Weights": weights_time,
            "KV cache": cache_time,
            "Memory": memory,
            "Arithmetic": compute,
            "Floor": floor,
            "Speed": speed,
        }
    )

    if memory > compute:
        observe(
            f"This step does {work / (weights + cache)} where the card needs {peak / dram}, so the "
            f"arithmetic idles {percent(1 - compute / floor)} of the time. A faster multiplier "
            "would change nothing. Fewer bits in the "
            f"{'weights' if weights >= cache else 'KV cache'} would."
        )
    else:
        observe("Here arithmetic is the limit, so storing fewer bits would save no time by itself.")
    does_it_fit(card, decode, batch, context)
    which_card([each for each in cards if each.has(dtype)], decode, batch)
    observe(
        "An engine, the program that runs a model, also has to launch kernels and unpack weights. "
        "So real ones are slower."
    )


def napkin(card: Card, model: Model, weight_bits: float | None) -> None:
    say(f"There are {model.params:,} weights, or parameters, in {model.name}.")
    if model.experts > 1:
        say(
            f"It is a mixture of experts. In {model.expert_layers} of its {model.layers} layers it "
            f"stores {model.experts} sets of weights, of which a token uses "
            f"{model.experts_per_token}. With the weights that all tokens share, a token uses "
            f"{model.active_params:,}."
        )
    say(
        "Storing each in fewer bits is called quantisation, which buys room and, on the napkin, "
        "speed:"
    )
    dram, rows = amount(card.dram_gb_s, "GB/s"), list[list[Cell]]()
    for bits in sorted({16, 8, 4, weight_bits or 16}, reverse=True):
        read, stored = (amount(n * bits / 8, "B") for n in (model.active_params, model.params))
        floor, fits = read / dram, stored <= amount(card.usable_bytes, "B")
        rows.append([bits, read, floor, amount(1, "token") / floor, "yes" if fits else "no"])
        if bits == 4:
            ask(
                f"On a napkin, a token of {model.name} reads {model.active_params:,} weights, at "
                f"{dram}. At 4 bits each, how long does that take?",
                floor,
                {**GIB_SLIP, 4: "That is for 16 bits.", 8: "4 bits are half a byte."},
            )
    if model.is_quantised and not weight_bits:
        say(
            "Below the napkin we take this one as it is stored, in "
            f"{amount(model.bytes_stored(), 'B')}."
        )
    table(["Bits a weight", "Read for a token", "Floor", "Speed", "All the weights fit"], rows)


def what_the_napkin_missed(model: Model, batch: int, context: int, kv_bits: float) -> None:
    per_token, state = model.kv_elements(1) - model.kv_elements(0), model.kv_elements(0)
    say(f"""
        The napkin misses the conversation so far, called the context. The model keeps notes on each
        earlier token, {amount(per_token * kv_bits / 8, "B")} of them, in what is called its KV (key
        and value) cache. Its attention layers reread those notes for every new token.
    """)
    if state:
        say(
            "Other layers of this model keep a summary of fixed size instead, called a recurrent "
            f"state. We count its {amount(model.cache_bytes(state, kv_bits), 'B')} with the cache."
        )
    if (held := model.kv_elements(context)) < state + context * per_token:
        say("Some layers of this model look back only a fixed distance, and forget what is older.")
    if (read := model.kv_elements_read(context)) != held:
        why = "picks which to look at" if read < held else "lets several layers use the same notes"
        say(f"A step reads {percent(read / held)} as many notes as are held, as this model {why}.")
    if model.max_positions and context > model.max_positions:
        say(
            f"The model itself stops at {model.max_positions:,} tokens, so this context is a "
            "what-if."
        )
    if skipped := model.active_params - model.params_read_per_token:
        say(f"""
            The napkin also counts a little too much. {skipped:,} of the weights are in a table with
            a row for each possible token or position, and a step reads only the row that it needs.
        """)
    say(
        f"Here is one step for {amount(batch, 'users')}, with {amount(context, 'tokens')} of "
        "context. The arithmetic is 2 FLOP for each weight that a token uses, plus attention's."
    )


def does_it_fit(card: Card, decode: Decode, batch: int, context: int) -> None:
    step, room = decode(card, batch=batch), amount(card.usable_bytes / 2**30, "GiB")
    needed = amount(step.resident_bytes, "B")
    offered = f"{room} that programs can use" if card.usable_is_known else f"nominal {room}"
    sizes = f"Weights and cache take {needed}, which is {needed.to('GiB')} of the {offered}"
    if needed < 0.9 * room:
        observe(f"{sizes}, so they fit.")
    elif step.fits and card.usable_is_known:
        observe(f"{sizes}. That fits on paper, but the program itself needs room too.")
    elif step.fits:
        observe(f"{sizes}. That may not fit, as the driver keeps up to a tenth of it.")
    else:
        cause, cures = what_would_fit(card, decode, batch, context)
        cure = listed(cures, "or") if cures else f"{(needed / room).round_up()} such cards"
        observe(
            f"{sizes}, so these times are a what-if. {cause} Weights and cache would fit with "
            f"{cure}."
        )


def what_would_fit(card: Card, decode: Decode, batch: int, context: int) -> tuple[str, list[str]]:
    """The cause, and each flag that would do by itself: first those that cost no accuracy."""
    step = partial(decode, card, batch=batch)
    weights = amount(step().resident_bytes - step().cache_bytes, "B")
    cause = f"The cache is {amount(step().cache_bytes, 'B').to('GiB')} of that."
    if weights > amount(card.usable_bytes, "B"):
        cause = f"The weights alone are too large, at {weights.to('GiB')}."
    longest = bisect_left(range(1, context + 1), True, key=lambda n: not step(context=n).fits)
    most = {"batch": largest_batch(card, decode), "context": longest}
    for flag in ("kv_bits", "weight_bits"):
        most[flag] = next((bits for bits in (8, 6, 4, 3, 2) if step(**{flag: bits}).fits), 0)
    return cause, [f"--{flag.replace('_', '-')} {value}" for flag, value in most.items() if value]


def which_card(cards: list[Card], decode: Decode, batch: int) -> None:
    steps = {card.name: decode(card, batch=batch) for card in cards}
    bars = []
    for name, step in steps.items():
        speed = amount(step.tokens_per_second, "tokens/s")
        bars.append(
            Bar(name, speed, BOUND[step.bound], "" if step.fits else f"{speed}, if it fitted")
        )
    draw(Bars("decode", "The same step on each card, at its floor", bars))
    if len(steps) > 1 and all(step.bound == "memory" for step in steps.values()):
        observe(
            "To choose among these cards, ask what fits and then compare bandwidths, not peaks."
        )


def batching(
    card: Card, cards: list[Card], model: Model, batch: int, context: int,
    kv_bits: float, dtype: str, weight_bits: float | None = None,
) -> None:  # fmt: skip
    """Can a batch bring decode up to the ridge?

    Serve a batch of users together, and one reading of the weights feeds them all, so the intensity
    rises. But each user brings a KV cache that no other shares, and it has to fit in memory.
    """
    decode = partial(
        decode_step,
        model=model,
        context=context,
        weight_bits=weight_bits,
        kv_bits=kv_bits,
        dtype=dtype,
    )
    if not model.layers:
        return say(
            "That depends on the KV cache, which a bare size does not give. Try a config.json."
        )
    most, ridge_at = largest_batch(card, decode), ridge_batch(card, decode)
    if model.experts > 1:
        say(
            "A larger batch also reads more of the experts. We suppose that tokens pick them "
            "evenly."
        )
    rows: list[list[Cell]] = []
    for users in sorted({1, 4, 16, 64, 256, 1024, batch, ridge_at or 1, most % BATCHES[-1] or 1}):
        step = decode(card, batch=users)
        intensity, time = amount(step.flops / step.bytes, "FLOP/B"), amount(step.floor_seconds, "s")
        held = amount(step.resident_bytes / 2**30, "GiB")
        speed = amount(users, "tokens") / time
        rows.append([users, intensity, step.bound, time, speed, held, "yes" if step.fits else "no"])

    one, room = decode(card), amount(card.usable_bytes, "B").to("GiB")
    cache = amount(one.cache_bytes, "B").to("GiB")
    ask(
        f"The weights take {amount(one.resident_bytes - one.cache_bytes, 'B').to('GiB')}, and each "
        f"user's cache {cache}. Does a batch of 8 fit in {room}?",
        decode(card, batch=8).fits,
        why=f"It needs {amount(decode(card, batch=8).resident_bytes, 'B').to('GiB')}.",
    )
    table(["Batch", "Intensity", "Bound", "Step", "Speed", "Memory", "Fits"], rows)
    draw_batches(card, model, decode, context)
    fullest_batches([each for each in cards if each.has(dtype)], decode)

    if ridge_at == 1:
        observe("Even one user is past the ridge here, so a batch adds no speed.")
    elif ridge_at:
        observe(
            f"Decode reaches the ridge at a batch of {ridge_at:,}. A larger one only waits longer."
        )
    else:
        observe(
            "No batch reaches the ridge. Even with all the weights paid for, a user adds "
            f"{amount(one.kv_seconds, 's')} of cache to read, and only "
            f"{amount(one.compute_seconds, 's')} of arithmetic."
        )
    if most == 0:
        observe("Not even one user fits in this card's memory, so its figures are all a what-if.")
    elif ridge_at and ridge_at <= most:
        observe("That batch fits in memory, so the memory's size is no limit here.")
    elif most < BATCHES[-1]:
        observe(f"Memory is full at a batch of {most:,}, so its size caps this card's total speed.")
    reading_a_prompt(card, model, context or 512, weight_bits, kv_bits, dtype)


def largest_batch(card: Card, decode: Decode) -> int:
    return bisect_left(BATCHES, True, key=lambda batch: not decode(card, batch=batch).fits)


def ridge_batch(card: Card, decode: Decode) -> int | None:
    """The smallest batch that is compute-bound, whether it fits or not."""
    below = bisect_left(BATCHES, True, key=lambda n: decode(card, batch=n).bound == "compute")
    return below + 1 if below < len(BATCHES) else None


def draw_batches(card: Card, model: Model, decode: Decode, context: int) -> None:
    lines = []
    for tokens in sorted({0, context}):
        step = partial(decode, card, context=tokens)
        most = largest_batch(card, partial(decode, context=tokens))
        batches = sorted({round(10 ** (n / 8)) for n in range(33)} | {min(most, 10_000) or 1})
        curve = [(n, step(batch=n).tokens_per_second) for n in batches]
        name, colour = (
            (f"{tokens:,} tokens", Colour.FOCUS) if tokens else ("no context", Colour.PLAIN)
        )
        if most:
            fitting = [xy for xy in curve if xy[0] <= most]
            lines.append(Line(name, fitting, "o" if tokens else "*", colour=colour))
        if most < 10_000:
            beyond = [xy for xy in curve if xy[0] >= most]
            lines.append(
                Line(f"{name}: does not fit", beyond, ".", colour=Colour.OVERHEAD, dashed=True)
            )
    title = f"{model.name} on the {card.name}, at the floor"
    draw(
        Chart("batching", title, Axis("batch, users"), Axis("speed of all users, tokens/s"), lines)
    )


def fullest_batches(cards: list[Card], decode: Decode) -> None:
    rows: list[list[Cell]] = []
    for card in cards:
        most = largest_batch(card, decode)
        speed = amount(decode(card, batch=most).tokens_per_second, "tokens/s") if most else ""
        rows.append([card.name, most if most < BATCHES[-1] else "any", speed])
    table(["Card", "Largest batch that fits", "Speed of all its users"], rows)


def reading_a_prompt(
    card: Card, model: Model, tokens: int, weight_bits: float | None, kv_bits: float, dtype: str
) -> None:
    say(
        "Before it writes, the model reads your prompt. That is called prefill, and it is a batch "
        f"in itself: {amount(tokens, 'tokens')} on one reading of the weights."
    )
    (peak, dram), step = (
        rates(card, dtype),
        prefill(card, model, tokens, weight_bits, kv_bits, dtype),
    )
    work, traffic = amount(step.flops, "FLOP"), amount(step.bytes, "B")
    memory, compute = traffic / dram, work / peak
    floor = larger(memory, compute)
    show(Memory=memory, Arithmetic=compute, Floor=floor)
    writing = decode_step(card, model, 1, tokens, weight_bits, kv_bits, dtype).tokens_per_second
    observe(
        f"At {work / traffic}, prefill is {step.bound}-bound. For one user the model reads "
        f"{amount(tokens, 'tokens') / floor}, and after that prompt writes "
        f"{amount(writing, 'tokens/s')}."
    )


def against_real_runs(card: Card, gemm: tuple[int, int, int], dtype: str) -> None:
    """How near to the floor does real code get?

    A tuned library such as cuBLAS falls short of the floor in four ways, and we can estimate each.
    The few constants that this takes were fitted to published timings.
    """
    (peak, dram), (work, traffic) = rates(card, dtype), gemm_costs(*gemm, dtype)
    memory, compute = traffic / dram, work / peak
    floor = larger(memory, compute)
    ask(f"A GEMM does {work} and moves {traffic}, at {peak} and {dram}. What is its floor?", floor)
    say(f"Take M × N × K = {by(*gemm)}, in {dtype}.")
    show(Memory=memory, Arithmetic=compute, Floor=floor)
    if card.sm.tensor_cores:
        estimate(card, gemm, dtype, memory, compute)
    else:
        observe("Our estimate is for tensor cores. This card has none, so it gets only the floor.")
    if memory > compute and traffic <= amount(card.l2_mib or 0, "MiB"):
        observe(
            "These matrices fit in L2, so a benchmark that reuses them may never wait for DRAM."
        )
    elif fma := card.sm.tensor_fma_block_scaled.get(family := FORMATS[dtype].family):
        unhalved = larger(memory, compute * card.sm.tensor_fma[family] / fma)
        observe(
            f"With a scale for each small group of numbers, {family} escapes this card's halved "
            f"rate. Its floor is then {unhalved}, and a library that uses it can beat the one "
            "above."
        )
    elif compute > memory and card.sm.tensor_fma_fp16_accumulate:
        observe("A GeForce often runs above its listed clock, and can beat this floor by a tenth.")
    real_gemms()
    real_decodes()


def estimate(
    card: Card, gemm: tuple[int, int, int], dtype: str, memory: Quantity, compute: Quantity
) -> None:
    time, floor = gemm_time(card, *gemm, dtype), larger(memory, compute)
    say("First, no kernel sustains the card's full rates:")
    sustained = larger(memory / percent(time.dram_share), compute / percent(time.math_share))
    show({"At sustained rates": sustained})
    if card.watts:
        the_power_limit(amount(card.watts, "W"), amount(time.watts_wanted, "W"), time.busy_sms)
    else:
        say("Second, a board can run short of power. This one's is unknown, so we leave that out.")

    say("""
        Third, the result is cut into tiles, and even with the best size some SMs idle, or wait for
        their data. Fourth comes the launch, which demo 2 met.
    """)
    losses = {
        "lower sustained rates": sustained - floor,
        "the power limit": amount(time.powered_seconds - time.sustained_seconds, "s"),
        "SMs that idle or wait": amount(max(0, time.tiled_seconds - time.powered_seconds), "s"),
        "the launch": amount(time.launch_seconds, "s"),
    }
    total = sum(losses.values(), floor)
    bars = [Bar(cause, lost, Colour.OVERHEAD) for cause, lost in losses.items()]
    bars = [Bar("the floor", floor, BOUND[time.bound]), *bars, Bar("all told", total)]
    draw(Bars("estimate", "From the floor to an estimate", bars))
    observe(
        f"The estimate is {times(total / floor)} the floor, a speed of "
        f"{amount(time.flops, 'FLOP') / total}. The largest loss comes from "
        f"{max(losses, key=lambda cause: losses[cause])}."
    )
    observe(f"Do not lean on it: {time.caveat}." if time.caveat else time.typical_error)


def the_power_limit(board: Quantity, wanted: Quantity, busy: int) -> None:
    say(
        f"Second, power. We guess that at full clock each of the {amount(busy, 'SMs')} at work "
        f"draws {(wanted / busy).to('W', 2)}, or {wanted} in all. The board supplies {board}."
    )
    if wanted > board:
        say(
            "It has to slow down. A slower clock can run at a lower voltage, so by P = C V² f, "
            "power goes as the clock cubed:"
        )
        show({"Share of the clock left": percent((board / wanted) ** (1 / 3))})


def real_gemms() -> None:
    rows: list[list[Cell]] = []
    for key, fmt, shape, measured in published.GEMMS:
        time = gemm_time(published.CARDS[key], *shape, fmt)
        figures = [amount(t, "s", 3) for t in (time.floor_seconds, time.seconds, measured)]
        rows.append([published.CARDS[key].name, by(*shape), *figures])
    say(
        f"Here are some of the 16-bit GEMMs that were fitted, as timed by {published.GEMMS_CREDIT}."
    )
    table(["Card", "M × N × K", "Floor", "Estimate", "Measured"], rows)


def real_decodes() -> None:
    rows, shares = list[list[Cell]](), []
    for key, engine, read, speed in published.DECODES:
        card, traffic, took = published.CARDS[key], amount(read, "B", 3), amount(1 / speed, "s")
        floor = traffic / amount(card.dram_gb_s, "GB/s")
        shares.append(percent(floor / took))
        rows.append([card.name, engine, traffic, floor, took])
    say(
        f"And here is Llama-2-7B writing for one user, from {published.DECODES_CREDIT}. Real "
        "4-bit files are larger than the napkin's, as they keep some numbers wider."
    )
    table(["Card", "Engine", "Read", "Floor", "Measured"], rows)
    observe(
        f"Those engines reach {min(shares)} to {max(shares)} of the speed that the floor allows. "
        "Software decides much of that, so here decode gets a floor and no estimate."
    )


def measured_roof(specs: ModuleType) -> None:
    """What is this machine's own roof?

    A kernel that streams through a large array gives the slope, and the best of several GEMMs gives
    the flat. Each time is the median of several, on random data. The spread is the gap from the
    fastest of them to the slowest.
    """
    from gpumath import measure  # late, as it brings in NumPy

    measure.roof(specs.CARDS)


if __name__ == "__main__":
    main()
