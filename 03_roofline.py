"""Lecture 3. The roofline: is my kernel waiting for memory or for arithmetic?

A kernel is one function run on the GPU. It has some FLOP to do and some bytes to move, the two
can overlap, and the slower one sets a floor under its time. That one idea answers a lot. Why does
adding two tensors use almost none of the peak? How many tokens a second can a language model
write? And how near to the floor does real code get?
"""

import math
from dataclasses import replace
from itertools import pairwise, permutations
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
    print_table,
    print_text,
    print_working,
    run,
)
from gpumath import Card, decode_step, gemm_time, published
from gpumath.arithmetic import memory
from gpumath.arithmetic.cards import GIB
from gpumath.arithmetic.formats import FORMATS
from gpumath.arithmetic.gemm import FITTED, TYPICAL_ERROR, GemmTime, gemm_kernel
from gpumath.arithmetic.roofline import Kernel, attainable, roof_outline
from gpumath.arithmetic.tiling import Shape, tile_intensity
from gpumath.models.decode import DecodeStep, Prefill, Serving
from gpumath.models.model import Model
from gpumath.output.chart import letter
from gpumath.output.units import (
    bandwidth,
    bare,
    capacity,
    counted,
    digits,
    dimensions,
    intensity,
    number,
    percent,
    rate,
    seconds,
    size,
    span,
    times,
    when,
    work,
)
from gpumath.runner.notes import quantization_note

TERA = 1e12
INTENSITY, SPEED = Axis("intensity, FLOP per byte"), Axis("speed, TFLOP/s")
ELEMENTS = 8192 * 8192
# FLOP for each element (an exp counts as one), and tensors read or written.
ELEMENTWISE = {"add": (1, 3), "SiLU": (4, 2), "softmax": (5, 2), "layer norm": (8, 2)}


def main() -> None:
    run(
        __doc__,
        [the_roof, kernels_on_it, three_slopes, decode_floor, batching, against_real_runs],
        remember=[
            "Time is at least the larger of FLOP / peak and bytes / bandwidth.",
            "Left of the ridge, move fewer bytes: fuse, tile, batch, or use fewer bits. Right of "
            "it, do less arithmetic or use a faster format, which is lecture 4's subject.",
            "A floor is not a forecast. It tells you what cannot be beaten, and so when to stop "
            "optimising.",
        ],
        quiz=quiz,
        measured=[measured_roof],
    )


def elementwise(card: Card, dtype: str, flop_each: int, tensors: int) -> Kernel:
    traffic = tensors * ELEMENTS * FORMATS[dtype].bytes
    return Kernel(flop_each * ELEMENTS, traffic, card.vector_flops(dtype), card.dram_bandwidth)


def napkin_decode(card: Card, model: Model, bits: float) -> float:
    """Seconds to read, once, every weight that a token uses."""
    return model.active_params * bits / 8 / card.dram_bandwidth


def roof(label: str, peak: float, slope: float, reach: list[float], mark: str) -> Line:
    """A roof that runs from the first of the intensities in `reach` to the last."""
    corners = roof_outline(peak, slope, min(reach), max(reach))
    return Line(label, [(x, y / TERA) for x, y in corners], mark)


def decades_around(*intensities: float) -> list[float]:
    powers = math.floor(math.log10(min(intensities))), math.ceil(math.log10(max(intensities) * 2))
    return [10.0**power for power in powers]


def the_roof(card: Card, cards: list[Card], dtype: str) -> None:
    """How fast can any kernel go?

    Count a kernel's FLOP for each byte that it moves to or from DRAM: that is its intensity. DRAM
    can feed it at most bandwidth x intensity FLOP a second, and the arithmetic can do at most
    the peak. So speed <= min(peak, bandwidth x intensity). Drawn on log axes, that is a slope
    and a flat roof, which meet at the ridge. A kernel to the left of it is memory-bound, and one
    to the right is compute-bound.
    """
    peak, dram, ridge = card.peak_flops(dtype), card.dram_bandwidth, card.ridge(dtype)
    print_working([(f"Ridge in {dtype}", f"{rate(peak)} / {bandwidth(dram)}", per_byte(ridge))])
    left, right = decades_around(min(1, ridge / 10), ridge * 2)
    lines = [
        roof("memory-bound", peak, dram, [left, ridge], "*"),
        roof("compute-bound", peak, dram, [ridge, right], "="),
    ]
    title = f"The roofline of the {card.name} in {dtype}"
    print_chart(Chart("roof", title, INTENSITY, SPEED, lines, [Point("ridge", ridge, peak / TERA)]))

    able = [each for each in cards if each.has(dtype)]
    rows: list[list[Cell]] = [
        [
            each.name,
            rate(each.peak_flops(dtype)),
            bandwidth(each.dram_bandwidth),
            intensity(each.ridge(dtype)),
        ]
        if each in able
        else [each.name, f"has no {dtype}", bandwidth(each.dram_bandwidth), ""]
        for each in cards
    ]
    print_table(["Card", "Peak", "Bandwidth", "Ridge, FLOP per byte"], rows)

    outranked = [
        f" The {low.name} has a higher ridge than the {high.name}, yet is the slower at every "
        "intensity."
        for low in able
        for high in able
        if low.ridge(dtype) > high.ridge(dtype) and low.peak_flops(dtype) < high.peak_flops(dtype)
    ]
    print_observations(
        [
            "To keep its arithmetic busy, this card must do "
            f"{digits(ridge * FORMATS[dtype].bytes)} FLOP with every {dtype} number that it "
            "moves. A kernel that does 1 FLOP per byte can reach "
            f"{percent(attainable(peak, dram, 1) / peak)} of the peak.",
            "The ridge is a card's character, not its score: it rises with a better peak, and "
            "also with a worse memory." + "".join(outranked[:1]),
        ]
    )


def per_byte(flop: float) -> Quantity:
    return replace(intensity(flop), text=f"{intensity(flop)} FLOP/B")


def kernels_on_it(card: Card, dtype: str) -> None:
    """Where do everyday kernels land?

    The first four pass once over an 8,192 x 8,192 tensor, with 1 to 8 FLOP for each element, by
    our rough count. They are not matrix products, so they run on the lanes, under a roof of their
    own. A GEMM is a matrix product: M x K by K x N takes 2MNK FLOP and moves MK + KN + MN numbers.
    A GEMV is a GEMM with M = 1. All data starts and ends in DRAM. In times, "us" is microseconds.
    """
    kernels = {name: elementwise(card, dtype, *counts) for name, counts in ELEMENTWISE.items()}
    kernels["GEMV 8,192"] = gemm_kernel(card, 1, 8192, 8192, dtype)
    kernels["GEMM 128"] = gemm_kernel(card, 128, 128, 128, dtype)
    kernels["GEMM 8,192"] = large = gemm_kernel(card, 8192, 8192, 8192, dtype)
    rows: list[list[Cell]] = [
        [
            f"{letter(i)}: {name}",
            work(k.flops),
            size(k.bytes),
            intensity(k.intensity),
            k.bound,
            seconds(k.floor_seconds),
        ]
        for i, (name, k) in enumerate(kernels.items())
    ]
    print_table([f"Kernel, in {dtype}", "Work", "Traffic", "FLOP/B", "Bound", "Floor"], rows)

    peak, lanes, dram = card.peak_flops(dtype), card.vector_flops(dtype), card.dram_bandwidth
    reach = decades_around(*[k.intensity for k in kernels.values()], peak / dram, lanes / dram)
    lines = [roof("tensor cores" if peak != lanes else "the roof", peak, dram, reach, "*")]
    if peak != lanes:
        start = min(peak, lanes) / dram
        lines.append(roof("lanes", lanes, dram, [start, reach[1]], "-"))
    points = [Point(name, k.intensity, k.rate / TERA) for name, k in kernels.items()]
    title = f"Kernels at their best on the {card.name}, in {dtype}"
    print_chart(Chart("kernels", title, INTENSITY, SPEED, lines, points))

    lane_format = "fp64" if dtype == "fp64" else "fp32"
    add, chain = kernels["add"], ["add", "SiLU", "layer norm"]
    apart = sum(kernels[name].floor_seconds for name in chain)
    fused = elementwise(card, dtype, sum(ELEMENTWISE[name][0] for name in chain), tensors=3)
    print_observations(
        [
            f"The add reaches {percent(add.rate / peak)} of the peak even when written perfectly. "
            + (
                "It is waiting for DRAM, and faster arithmetic would change nothing."
                if add.bound == "memory"
                else "On this card even an add is limited by the lanes, not by DRAM."
            ),
            f"An elementwise kernel never touches a tensor core. Computing in {lane_format}, as "
            f"PyTorch does even on narrower data, it stops at the lanes' {rate(lanes)}, whose "
            f"ridge is {intensity(lanes / dram)}.",
            f"Run add, SiLU and layer norm in turn, and a tensor is read or written 7 times, in "
            f"{seconds(apart)}. Fused into one kernel that is 3 times, in "
            f"{seconds(fused.floor_seconds)}."
            + when(fused.floor_seconds < 0.9 * apart, " That is much of what torch.compile does."),
            f"A square GEMM's intensity grows with its side, since each number is used N times. At "
            f"8,192 that is {'past' if large.bound == 'compute' else 'still short of'} the ridge.",
        ]
    )


def three_slopes(card: Card, dtype: str) -> None:
    """Why is a naive GEMM slow, when its intensity is so high?

    Because DRAM is not the only memory. Each level has its own slope, and a kernel has its own
    intensity at each. Whoever keeps an R x C tile of the result fetches R + C numbers for every
    2RC FLOP, so the intensity is 2RC / ((R + C) x bytes per number). All the limits hold at once,
    and the lowest wins.

    Take one 4,096-cubed GEMM. In the naive kernel each thread draws on L1 for a single result,
    and we assume that 16 x 16 threads share what comes from L2. In the tiled one, each warp draws
    on shared memory for a 64 x 64 tile, and each SM on L2 for 256 x 128. In both, we assume that
    L2 keeps what it has fetched, so that each matrix crosses from DRAM once.
    """
    width, lanes, peak = FORMATS[dtype].bytes, card.vector_flops(dtype), card.peak_flops(dtype)
    l2, how_known = memory.l2_bandwidth(card)
    levels = {"shared/L1": memory.shared_bandwidth(card), "L2": l2, "DRAM": card.dram_bandwidth}
    slopes = {level: slope for level, slope in levels.items() if slope}
    at_dram = gemm_kernel(card, 4096, 4096, 4096, dtype).intensity
    kernels = {
        "naive": (lanes, {"shared/L1": (1, 1), "L2": (16, 16)}),
        "tiled": (peak, {"shared/L1": (64, 64), "L2": (256, 128)}),
    }

    rows: list[list[Cell]] = []
    points, speed, limit = [], {}, {}
    for name, (top, tiles) in kernels.items():
        reuse = {level: tile_intensity(tile, width) for level, tile in tiles.items()}
        reuse["DRAM"] = at_dram
        unit = "lanes" if top == lanes else "tensor cores"
        allowed = {unit: top} | {level: slope * reuse[level] for level, slope in slopes.items()}
        limit[name] = min(allowed, key=lambda level: allowed[level])
        speed[name] = allowed[limit[name]]

        rows.append([name, unit, "", "", "", rate(top)])
        for level, slope in slopes.items():
            tile = dimensions(tiles[level]) if level in tiles else "all"
            rows.append(
                ["", level, tile, intensity(reuse[level]), bandwidth(slope), rate(allowed[level])]
            )
            points.append(Point(f"{name}, {level}", reuse[level], speed[name] / TERA))
    print_table(["Kernel", "Limit", "Tile", "FLOP/B", "x bandwidth", "Allows"], rows)
    print_text(
        "In the chart, each kernel appears once for each level, at the speed of its lowest limit."
    )
    print_chart(slopes_chart(card, slopes, lanes, peak, points))

    if limit["tiled"] in slopes:
        tiled = (
            f"Even with large tiles, {limit['tiled']} is this card's lowest limit. A library has "
        )
        tiled += (
            "to find more reuse there, with larger tiles still or by sharing fetches between SMs."
        )
    else:
        tiled = (
            "Large tiles lift every memory limit above the roof, so only the arithmetic is left."
        )
    print_observations(
        [
            f"The {limit['naive']} limit holds the naive kernel to "
            f"{percent(speed['naive'] / peak)} of the peak. With the same DRAM traffic, the tiled "
            f"one can go {times(speed['tiled'] / speed['naive'])} as fast.",
            tiled,
            when(
                how_known != "measured", f"The L2 rate used here is {how_known}, not a measurement."
            ),
            when(
                "shared/L1" not in slopes,
                "Shared memory's rate is not published, so that limit is left out.",
            ),
        ]
    )


def slopes_chart(
    card: Card, slopes: dict[str, float], lanes: float, peak: float, points: list[Point]
) -> Chart:
    top, fastest = max(peak, lanes), max(slopes.values())
    left, right = decades_around(
        *[p.x for p in points], lanes / fastest, top / min(slopes.values())
    )
    marks = {"shared/L1": "#", "L2": "+", "DRAM": "*"}
    lines = [roof(level, top, s, [left, top / s], marks[level]) for level, s in slopes.items()]
    if peak != lanes:
        lines.append(roof("tensor cores", peak, fastest, [peak / fastest, right], "="))
    lines.append(roof("lanes", lanes, fastest, [lanes / fastest, right], "-"))
    title = f"One GEMM, seen from each level of the {card.name}"
    return Chart("slopes", title, INTENSITY, SPEED, lines, points)


def decode_floor(serving: Serving, batch: int) -> None:
    """How fast can a language model write?

    Writing, or decode, makes one token at a time, and each token takes a GEMV through every weight
    matrix. So as a first guess, on a napkin, divide the weights' bytes by the bandwidth. Storing
    them in fewer bits is called quantisation.
    """
    card, model = serving.card, serving.model
    mixture = (
        f" It is a mixture of experts: each layer stores {model.experts} sets of weights, of "
        f"which a token uses {model.experts_per_token}. With the weights that all tokens share, "
        f"that makes {model.active_params:,}."
    )
    print_text(f"{model.name} has {model.params:,} parameters." + when(model.experts > 1, mixture))
    print_text(quantization_note(model))
    rows: list[list[Cell]] = []
    for bits in sorted({16, 8, 4, serving.weight_bits}, reverse=True):
        floor, stored = napkin_decode(card, model, bits), model.params * bits / 8
        read, speed = size(model.active_params * bits / 8), bare(1 / floor, "tokens/s")
        fits = "yes" if stored <= card.usable_bytes else "no"
        rows.append([bits, read, seconds(floor), speed, capacity(stored), fits])
    print_table(["Bits per weight", "Read", "Floor", "Tokens/s", "Stored", "Fits"], rows)

    step = serving.step(batch)
    print_ledger(serving, step)

    if step.bound == "memory":
        largest = "weights" if step.weight_bytes >= step.kv_bytes else "KV cache"
        idle = percent(1 - step.compute_seconds / step.floor_seconds)
        verdict = f"the arithmetic idles {idle} of the time. A faster multiplier would change "
        verdict += f"nothing; fewer bits in the {largest} would."
    else:
        verdict = "arithmetic is the limit. Storing fewer bits would save no time, unless the "
        verdict += "arithmetic used a faster format too."
    limit = model.max_positions or serving.context
    print_observations(
        [
            f"This step does {intensity(step.intensity)} FLOP per byte where the card needs "
            f"{intensity(card.ridge(serving.dtype))}, so {verdict}",
            fit_verdict(serving, step),
            when(
                serving.context > limit, f"The model itself stops at {limit:,} tokens of context."
            ),
            "Not modelled: activations, kernel launches, unpacking weights, sampling, and traffic "
            "between cards. Each only adds time.",
        ]
    )


def print_ledger(serving: Serving, step: DecodeStep) -> None:
    model, dram = serving.model, bandwidth(step.bandwidth)
    looked_up = f"{model.indexed_params:,} parameters drop out, being in lookup tables of which "
    looked_up += "a token reads one row. "
    cached = "one compressed vector" if model.is_latent else "a key and a value"
    print_text(
        f"Now the ledger, for a batch of {counted(step.batch, 'sequence')} with "
        f"{counted(serving.context, 'earlier token')} as context. "
        + when(model.indexed_params > 0, looked_up)
        + f"Attention rereads {cached} for each earlier token, from the KV cache: "
        f"{size(model.kv_elements(1) * serving.kv_bits / 8)} a token at {serving.kv_bits} bits"
        + when(any(model.windows), ", but only as far back as each layer's window")
        + ". Each weight that a token uses costs 2 FLOP."
    )
    steps = [
        (
            "Weights",
            f"{size(step.weight_bytes)} at {serving.weight_bits} bits / {dram}",
            step.weight_seconds,
        ),
        ("KV cache", f"{size(step.kv_bytes)} / {dram}", step.kv_seconds),
        ("Memory", "weights + KV cache", step.memory_seconds),
        ("Arithmetic", f"{itemised(step)} / {serving.dtype} peak", step.compute_seconds),
        ("Floor", f"the larger: {step.bound}", step.floor_seconds),
    ]
    speed = ("Speed", f"{step.batch:,} / floor", number(step.tokens_per_second, "tokens/s"))
    print_working([*[(name, working, seconds(time)) for name, working, time in steps], speed])


def itemised(step: DecodeStep | Prefill) -> str:
    return f"({work(step.flops - step.attention_flops)} + {work(step.attention_flops)} attention)"


def fit_verdict(serving: Serving, step: DecodeStep) -> str:
    room = serving.card.usable_bytes
    needs = f"Weights and cache need {capacity(step.resident_bytes)} of the {capacity(room)} that "
    needs += "programs can use on this card"
    if step.fits and step.resident_bytes < 0.9 * room:
        return f"{needs}, so they fit."
    if step.fits:
        return f"{needs}. That fits on paper, but the runtime needs room too, and may not find it."
    fewer = [
        bits for bits in (8, 6, 4, 3, 2) if replace(serving, weight_bits=bits).step(step.batch).fits
    ]
    other_way = (
        f"one would do with {fewer[0]}-bit weights"
        if fewer
        else "2-bit weights would not be enough"
    )
    return (
        f"{needs}: the model does not fit, and the times above are what it would do if it did. It "
        f"takes at least {math.ceil(step.resident_bytes / room):,} such cards; {other_way}."
    )


def batching(serving: Serving, batch: int) -> None:
    """Can a batch bring decode up to the ridge?

    Serve a batch of sequences together, and one reading of the weights feeds them all, so the
    intensity rises. But each sequence brings a KV cache of its own, which no other shares, and
    which has to fit in memory.
    """
    model, ridge_at, most = serving.model, serving.ridge_batch(), serving.largest_batch()
    touched = span(bare(model.experts_per_token, ""), bare(model.experts_touched(1024), ""))
    print_text(
        f"{model.name} in {serving.weight_bits} bits, with {counted(serving.context, 'token')} of "
        "context in each sequence."
        + when(
            model.experts > 1,
            f" A larger batch also reads more of each layer's experts: {touched} from a batch of "
            "1 to 1,024, if tokens pick them evenly.",
        )
    )
    rows: list[list[Cell]] = []
    for each in sorted({1, 4, 16, 64, 256, 1024, batch, ridge_at or 1, most or 1}):
        step = serving.step(each)
        timing = [seconds(step.floor_seconds), bare(step.tokens_per_second, "tokens/s")]
        room: list[Cell] = [capacity(step.resident_bytes), "yes" if step.fits else "no"]
        rows.append([each, intensity(step.intensity), step.bound, *timing, *room])
    print_table(["Batch", "FLOP/B", "Bound", "Step", "Tokens/s", "Memory", "Fits"], rows)
    print_chart(batching_chart(serving, most))

    prompt = serving.context or 512
    prefill = serving.prefill(prompt)
    print_text(
        f"Reading a prompt, or prefill, is a batch in itself: all {counted(prompt, 'token')} in "
        "one pass. Each attends only to those before it, and only the last is turned into scores "
        "for the next token."
    )
    steps = [
        (
            "Memory",
            f"{size(prefill.bytes)} / {bandwidth(prefill.bandwidth)}",
            prefill.memory_seconds,
        ),
        ("Arithmetic", f"{itemised(prefill)} / {serving.dtype} peak", prefill.compute_seconds),
        ("Floor", f"the larger: {prefill.bound}", prefill.floor_seconds),
    ]
    print_working((name, working, seconds(time)) for name, working, time in steps)

    reading, writing = prompt / prefill.floor_seconds, serving.step(1).tokens_per_second
    print_observations(
        [
            ridge_verdict(serving, ridge_at),
            memory_verdict(serving, ridge_at, most),
            f"For one user the model can read {number(reading, 'tokens/s')} and write "
            f"{digits(writing)}: prefill is {prefill.bound}-bound, at "
            f"{intensity(prefill.intensity)} FLOP per byte.",
        ]
    )


def batching_chart(serving: Serving, most: int | None) -> Chart:
    batches = sorted({round(10 ** (power / 10)) for power in range(41)})

    def curve(label: str, context: int, mark: str) -> Line:
        step = replace(serving, context=context).step
        return Line(label, [(batch, step(batch).tokens_per_second) for batch in batches], mark)

    lines, points = [curve("no context", 0, "*")], []
    if serving.context:
        lines.append(curve(f"{counted(serving.context, 'token')} of context", serving.context, "o"))
    if most and most <= batches[-1]:
        points.append(Point("memory is full", most, serving.step(most).tokens_per_second))
    title = f"{serving.model.name} on the {serving.card.name}, at the floor"
    return Chart(
        "batching", title, Axis("batch, sequences"), Axis("speed, tokens/s"), lines, points
    )


def ridge_verdict(serving: Serving, ridge_at: int | None) -> str:
    if ridge_at:
        return (
            f"Decode reaches the ridge at a batch of {ridge_at:,}. A larger one adds only waiting."
        )
    one, without = serving.step(1), replace(serving, context=0).ridge_batch()
    return when(
        without is not None, f"With no context, a batch of {without or 0:,} would reach the ridge. "
    ) + (
        f"Here no batch does: each extra sequence adds {seconds(one.kv_seconds)} of cache reading, "
        f"and only {seconds(one.compute_seconds)} of arithmetic."
    )


def memory_verdict(serving: Serving, ridge_at: int | None, most: int | None) -> str:
    if most is None:
        return "No batch fills the memory, because there is next to no cache to hold."
    if most == 0:
        return "Not even one sequence fits in this card's memory, so no row above can be run."
    if ridge_at and ridge_at <= most:
        return f"Memory would hold {counted(most, 'sequence')}, so its size is no limit here."
    best = number(serving.step(most).tokens_per_second, "tokens/s")
    return (
        f"Memory is full at a batch of {most:,}. That caps this card at {best}, all users together."
    )


def against_real_runs(specs: ModuleType, card: Card, gemm: Shape, dtype: str) -> None:
    """How near to the floor does real code get?

    A tuned library such as cuBLAS loses time in four ways, and we can estimate each. The few
    constants below were fitted to published timings, and are the same for every card.
    """
    time = gemm_time(card, *gemm, dtype)
    steps = from_floor_to_estimate(card, time)
    print_text(f"M x N x K = {dimensions(gemm)}, in {dtype}. The last row is the estimate.")
    print_table(["Step", "Why", "Time so far"], [[name, why, seconds(t)] for name, why, t in steps])
    print_published_gemms(specs.CARDS)
    shares = print_published_decodes(specs.CARDS)

    causes = ["the rates that kernels sustain", "the power limit", "uneven tiles", "the launch"]
    added = [after[2] - before[2] for before, after in pairwise(steps)]
    median, ninetieth = TYPICAL_ERROR
    in_l2 = time.bound == "memory" and time.bytes <= memory.on_chip(card).l2
    engines = span(percent(min(shares, default=0)), percent(max(shares, default=0)))
    print_observations(
        [
            f"The estimate is {seconds(time.seconds)}: {times(time.seconds / time.floor_seconds)} "
            f"the floor, or {rate(time.flops / time.seconds)}. The largest part of the gap is due "
            f"to {causes[added.index(max(added))]}.",
            f"On a card that it was not fitted to, the estimate is typically {median:.0%} off, and "
            f"one time in ten more than {ninetieth:.0%}."
            + when(time.caveat is not None, f" Trust it less here: {time.caveat}."),
            when(
                in_l2,
                "These matrices fit in L2, so a benchmark that reuses them may not wait for DRAM "
                "at all.",
            ),
            when(
                bool(shares),
                f"Those engines reach {engines} of what the floor allows. Software decides too "
                "much of that for us to offer an estimate.",
            ),
        ]
    )


def from_floor_to_estimate(card: Card, time: GemmTime) -> list[tuple[str, str, float]]:
    wanted, watts = digits(time.watts_wanted), digits(card.watts)
    power = f"a busy SM wants {FITTED.watts_per_sm_ghz} W per GHz, so the chip wants {wanted} W, "
    power += f"and has {watts}"
    if time.power_share < 1:
        power += ". A lower clock allows a lower voltage, so power goes as the clock cubed, "
        power += f"and the clock falls to ({watts} / {wanted})^(1/3) = {percent(time.power_share)}"
    tiles = "the library picks the best size of tile, and splits long sums among SMs where that "
    tiles += "helps; even so, SMs sometimes idle or wait for data"
    launch = f"starting and finishing take {seconds(time.seconds - time.tiled_seconds)}"
    floor = f"the slower of {work(time.flops)} at the peak and {size(time.bytes)} from DRAM: "
    sustained = (
        f"good kernels hold {FITTED.math_share:.0%} of the peak, {FITTED.dram_share:.0%} of "
    )
    return [
        ("Floor", f"{floor}{time.bound}-bound", time.floor_seconds),
        ("Sustained", sustained + "the bandwidth", time.sustained_seconds),
        ("Power", power, time.powered_seconds),
        ("Tiles", tiles, time.tiled_seconds),
        ("Launch", launch, time.seconds),
    ]


def print_published_gemms(cards: dict[str, Card]) -> None:
    rows: list[list[Cell]] = []
    for key, fmt, shape, measured in published.GEMMS:
        if key in cards and cards[key].has(fmt):
            time = gemm_time(cards[key], *shape, fmt)
            figures = map(seconds, [time.floor_seconds, time.seconds, measured])
            rows.append([cards[key].name, dimensions(shape), *figures])
    if rows:
        print_text(
            f"Real 16-bit GEMMs, timed by {published.GEMMS_CREDIT}. They are among those fitted."
        )
        print_table(["Card", "M x N x K", "Floor", "Estimate", "Measured"], rows)


def print_published_decodes(cards: dict[str, Card]) -> list[float]:
    """Returns each engine's speed, as a share of what its floor allows."""
    rows: list[list[Cell]] = []
    shares = []
    for key, engine, read, speed in published.DECODES:
        if key in cards:
            floor = read / cards[key].dram_bandwidth
            shares.append(floor * speed)
            rows.append([cards[key].name, engine, size(read), seconds(floor), seconds(1 / speed)])
    if rows:
        print_text(
            "Real decode of Llama-2-7B for one user with a short context, from "
            f"{published.DECODES_CREDIT}. Real 4-bit files are larger than the napkin's, as they "
            "also hold scales and some wider weights."
        )
        print_table(["Card", "Engine", "Read", "Floor", "Measured"], rows)
    return shares


def measured_roof(specs: ModuleType) -> None:
    """What is this machine's own roof?

    A kernel that streams through a large array gives the slope, and the best of a sweep of GEMMs
    gives the flat. Each time is the median of several, on random data; the spread is the gap from
    the fastest to the slowest.
    """
    from gpumath.measure import report

    report.roof(specs.CARDS)


def quiz(cards: list[Card], serving: Serving) -> list[Question]:
    card, model, dtype, kv_bits = serving.card, serving.model, serving.dtype, serving.kv_bits
    peak, dram, ridge = card.peak_flops(dtype), card.dram_bandwidth, card.ridge(dtype)
    skinny = gemm_kernel(card, 64, 8192, 8192, dtype)
    floor, lanes = napkin_decode(card, model, 4), card.vector_flops("fp32")
    tokens = serving.context or 4096
    cache = decode_step(card, model, context=tokens, kv_bits=kv_bits).kv_bytes
    # Pairs in which the higher ridge comes with the lower bandwidth, this card's first.
    rivals = [
        (high, low)
        for high, low in permutations(cards, 2)
        if high.ridge() > low.ridge() and high.dram_gb_s < low.dram_gb_s
    ]
    rivals.sort(key=lambda pair: card not in pair)
    questions = [
        Question(
            f"This card peaks at {rate(peak)} in {dtype}, with {bandwidth(dram)}. Where is its "
            "ridge?",
            per_byte(ridge),
            f"{rate(peak)} / {bandwidth(dram)}.",
            {2: "That uses the sparse peak.", 0.5: "The peak is dense already; do not halve it."},
        ),
        Question(
            f"A 64 x 8,192 matrix is multiplied by an 8,192 x 8,192 one, in {dtype}. What is the "
            "intensity?",
            per_byte(skinny.intensity),
            f"2MNK = {work(skinny.flops)}, over MK + KN + MN numbers = {size(skinny.bytes)}.",
            {0.5: "A multiply-add is 2 FLOP.", FORMATS[dtype].bytes: "Count bytes, not numbers."},
        ),
        Question(
            "What bounds that product on this card?",
            skinny.bound,
            f"Its intensity of {intensity(skinny.intensity)} FLOP per byte is "
            f"{'below' if skinny.bound == 'memory' else 'past'} the ridge of {intensity(ridge)}.",
            choices=["memory", "compute"],
        ),
        Question(
            f"An elementwise kernel does {digits(2 * card.ridge())} FLOP per byte, well past the "
            f"fp16 ridge. Can it reach {rate(card.peak_flops())}?",
            lanes >= card.peak_flops(),
            f"It runs on the lanes, which in fp32 stop at {rate(lanes)}.",
        ),
        Question(
            f"On a napkin, a token of {model.name} reads {model.active_params:,} weights. At 4 "
            "bits each, how long does that take?",
            seconds(floor),
            f"{size(model.active_params / 2)} / {bandwidth(dram)}, or "
            f"{number(1 / floor, 'tokens/s')}.",
            {
                1e9 / GIB: "Bandwidth is in GB, not GiB.",
                4: "That is for 16 bits.",
                8: "4 bits are half a byte.",
            },
        ),
        Question(
            f"One sequence of {tokens:,} tokens keeps {model.kv_elements(tokens):,} numbers in its "
            f"KV cache, at {kv_bits} bits. How long does reading them add to each step?",
            seconds(cache / dram),
            f"{size(cache)} / {bandwidth(dram)}.",
            {
                1e9 / GIB: "Bandwidth is in GB, not GiB.",
                2: "The count has both keys and values already.",
            },
        ),
    ]
    for high, low in rivals[:1]:
        speeds = [decode_step(each, model).floor_seconds for each in (high, low)]
        questions.append(
            Question(
                f"The {high.name} has a higher fp16 ridge than the {low.name}: "
                f"{intensity(high.ridge())} against {intensity(low.ridge())}. Does that ridge "
                "make it faster at decode for one user?",
                False,
                "A ridge is a ratio, not a speed. Their bandwidths are "
                f"{bandwidth(high.dram_bandwidth)} and {bandwidth(low.dram_bandwidth)}, and their "
                f"floors {seconds(speeds[0])} and {seconds(speeds[1])}.",
            )
        )
    return questions


if __name__ == "__main__":
    main()
