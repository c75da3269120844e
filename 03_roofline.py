"""Lecture 3. The roofline: is my kernel waiting for memory or for arithmetic?

A kernel is one function run on the GPU. It has some FLOP to do and some bytes to move, the two
can overlap, and the slower one sets a floor under its time. That one idea answers a lot. Why does
adding two tensors use almost none of the peak? How many tokens a second can a language model
write? And how near to the floor does real code get?
"""

import math
from dataclasses import replace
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
    print_table,
    print_text,
    print_working,
    run,
)
from gpumath import Card, decode_step, gemm_time, published
from gpumath.arithmetic import memory
from gpumath.arithmetic.cards import GIB
from gpumath.arithmetic.formats import FORMATS
from gpumath.arithmetic.gemm import FITTED, TYPICAL_ERROR, gemm_kernel
from gpumath.arithmetic.roofline import Kernel, attainable, roof_outline
from gpumath.arithmetic.tiling import Shape, tile_intensity
from gpumath.models.decode import DecodeStep, Serving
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
    work,
)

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

    The first four pass once over an 8,192 x 8,192 tensor, with a few FLOP for each element. They
    are not matrix products, so they run on the lanes, under a roof of their own. A GEMM is a
    matrix product: M x K by K x N takes 2MNK FLOP and moves MK + KN + MN numbers. A GEMV is a
    GEMM with M = 1. All data starts and ends in DRAM. A us is a microsecond.
    """
    kernels = {name: elementwise(card, dtype, *counts) for name, counts in ELEMENTWISE.items()}
    kernels["GEMV 8,192"] = gemm_kernel(card, 1, 8192, 8192, dtype)
    kernels["GEMM 128"] = gemm_kernel(card, 128, 128, 128, dtype)
    kernels["GEMM 8,192"] = large = gemm_kernel(card, 8192, 8192, 8192, dtype)
    rows: list[list[Cell]] = [
        [
            f"{letter(i)} {name}",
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
            "However much an elementwise kernel does per byte, it stops at the lanes' "
            f"{rate(lanes)}, whose ridge is {intensity(lanes / dram)}. It never touches a tensor "
            "core.",
            f"Run add, SiLU and layer norm in turn, and tensors cross the bus 7 times in "
            f"{seconds(apart)}. Fused into one kernel they cross 3 times, in "
            f"{seconds(fused.floor_seconds)}."
            + (
                " That is much of what torch.compile does."
                if fused.floor_seconds < 0.9 * apart
                else ""
            ),
            f"A square GEMM's intensity grows with its side, since each number is used N times. At "
            f"8,192 that is {'past' if large.bound == 'compute' else 'still short of'} the ridge.",
        ]
    )


def three_slopes(card: Card, dtype: str) -> None:
    """Why is a naive GEMM slow, when its intensity is so high?

    Because DRAM is not the only memory. Each level has its own slope, and a kernel has its own
    intensity at each: FLOP over the bytes drawn from that level. Whoever keeps an R x C tile of
    the result fetches R + C numbers for every 2RC FLOP, so larger tiles mean more reuse. All the
    limits hold at once, and the lowest wins.

    Take one 4,096-cubed GEMM. In the naive kernel each thread works out one result on a lane, and
    we assume that L1 lets 16 x 16 threads share their reads. In the tiled one an SM keeps a
    256 x 128 tile and each warp a 64 x 64 piece. Both are granted a perfect L2.
    """
    width, lanes, peak = FORMATS[dtype].bytes, card.vector_flops(dtype), card.peak_flops(dtype)
    l2, how_known = memory.l2_bandwidth(card)
    slopes = {"shared/L1": memory.shared_bandwidth(card), "L2": l2, "DRAM": card.dram_bandwidth}
    known = {level: slope for level, slope in slopes.items() if slope}
    at_dram = gemm_kernel(card, 4096, 4096, 4096, dtype).intensity
    designs = {"naive": (lanes, (1, 1), (16, 16)), "tiled": (peak, (64, 64), (256, 128))}

    rows: list[list[Cell]] = []
    points, speed, limit = [], {}, {}
    for name, (top, inner, outer) in designs.items():
        reuse = {
            "shared/L1": tile_intensity(inner, width),
            "L2": tile_intensity(outer, width),
            "DRAM": at_dram,
        }
        unit = "lanes" if top == lanes else "tensor cores"
        caps = {unit: top} | {level: slope * reuse[level] for level, slope in known.items()}
        limit[name] = min(caps, key=lambda level: caps[level])
        speed[name] = caps[limit[name]]
        for level, cap in caps.items():
            working = (
                f"{intensity(reuse[level])} FLOP/B x {bandwidth(known[level])}"
                if level in known
                else "peak"
            )
            rows.append(
                [
                    name if level == unit else "",
                    level,
                    working,
                    rate(cap),
                    ("<- lowest" if level == limit[name] else ""),
                ]
            )
        points += [Point(f"{name}, {level}", reuse[level], speed[name] / TERA) for level in known]
    print_table(["Kernel", "Limit", "Working", "Allows", ""], rows)

    top = max(peak, lanes)
    reach = decades_around(
        *[p.x for p in points], *[top / s for s in known.values()], lanes / max(known.values())
    )
    marks = {"shared/L1": "#", "L2": "+", "DRAM": "*"}
    lines = [
        roof(level, top, slope, [reach[0], top / slope], marks[level])
        for level, slope in known.items()
    ]
    flats = {"tensor cores": (peak, "=")} if peak != lanes else {}
    for unit, (flat, mark) in (flats | {"lanes": (lanes, "-")}).items():
        fastest = max(known.values())
        lines.append(roof(unit, flat, fastest, [flat / fastest, reach[1]], mark))
    title = f"One GEMM, seen from each level of the {card.name}"
    print_chart(Chart("slopes", title, INTENSITY, SPEED, lines, points))

    print_observations(
        [
            "Both kernels move the same DRAM bytes, yet the tiled one can go "
            f"{times(speed['tiled'] / speed['naive'])} as fast. The {limit['naive']} limit holds "
            f"the naive one to {percent(speed['naive'] / peak)} of the peak. In the chart each "
            "kernel appears once for each level, all at the speed that its lowest limit allows.",
            "These tiles lift every memory limit above the roof, so only the arithmetic is left."
            if limit["tiled"] not in known
            else f"Even with these tiles, {limit['tiled']} limits this card. A library has to find "
            "more reuse there, with larger tiles or by sharing fetches between SMs.",
            f"The L2 rate used here is {how_known} (see lecture 2)."
            + (
                ""
                if "shared/L1" in known
                else " Shared memory's is not published, so it is left out."
            ),
        ]
    )


def decode_floor(
    card: Card,
    model: Model,
    weight_bits: float,
    kv_bits: float,
    batch: int,
    context: int,
    dtype: str,
) -> None:
    """How fast can a language model write?

    Writing, or decode, makes one token at a time, and each token takes a GEMV through every
    weight that it uses. So on a napkin, the floor is those weights' bytes over the bandwidth.
    """
    experts = (
        f" It is a mixture of experts: a token uses {model.experts_per_token} of each layer's "
        f"{model.experts} blocks of weights, and so {model.active_params:,} parameters."
    )
    print_text(f"{model.name} has {model.params:,} parameters." + experts * (model.experts > 1))
    print_text(quantization_note(model))
    rows: list[list[Cell]] = []
    for bits in sorted({16, 8, 4, weight_bits}, reverse=True):
        floor = napkin_decode(card, model, bits)
        fits = model.params * bits / 8 <= card.usable_bytes
        read = size(model.active_params * bits / 8)
        rows.append(
            [bits, read, seconds(floor), bare(1 / floor, "tokens/s"), "yes" if fits else "no"]
        )
    print_table(["Bits per weight", "Read", "Floor", "Tokens/s", "Weights fit"], rows)

    serving = Serving(card, model, context, weight_bits, kv_bits, dtype)
    step, dram = serving.step(batch), bandwidth(card.dram_bandwidth)
    print_text(
        f"Now the ledger, for a batch of {counted(batch, 'sequence')} with "
        f"{counted(context, 'token')} of context. "
        + (
            f"{model.indexed_params:,} parameters are in tables of which a token looks up one "
            "row, so they drop out. "
            if model.indexed_params
            else ""
        )
        + "Attention must reread a key and a value for each earlier token, from the KV cache: "
        f"{size(model.kv_elements(1) * kv_bits / 8)} a token at {kv_bits} bits"
        + (", but only as far back as each layer's window." if any(model.windows) else ".")
        + (" The KV cache of this model is compressed." if model.is_latent else "")
    )
    attention = (
        f"({work(step.flops - step.attention_flops)} + {work(step.attention_flops)} attention)"
    )
    print_working(
        [
            (
                f"Weights, {weight_bits}-bit",
                f"{size(step.weight_bytes)} / {dram}",
                seconds(step.weight_seconds),
            ),
            ("KV cache", f"{size(step.kv_bytes)} / {dram}", seconds(step.kv_seconds)),
            ("Memory", "weights + KV cache", seconds(step.memory_seconds)),
            (
                f"Arithmetic, {dtype}",
                f"{attention} / {rate(step.peak)}",
                seconds(step.compute_seconds),
            ),
            ("Floor", f"the larger: {step.bound}", seconds(step.floor_seconds)),
            ("Speed", f"{batch:,} / floor", number(step.tokens_per_second, "tokens/s")),
        ]
    )

    if step.bound == "memory":
        largest = "weights" if step.weight_bytes >= step.kv_bytes else "KV cache"
        idle = percent(1 - step.compute_seconds / step.floor_seconds)
        verdict = f"the arithmetic idles {idle} of the time. A faster multiplier would change "
        verdict += f"nothing; fewer bits in the {largest} would."
    else:
        verdict = "arithmetic is the limit. Fewer bits would save room, but no time."
    too_long = model.max_positions is not None and context > model.max_positions
    print_observations(
        [
            f"This step does {intensity(step.intensity)} FLOP per byte where the card needs "
            f"{intensity(card.ridge(dtype))}, so {verdict}",
            fit_verdict(serving, step),
            f"The model itself stops at {model.max_positions:,} tokens of context."
            if too_long
            else "",
            "Not modelled: activations, kernel launches, unpacking weights, sampling, and traffic "
            "between cards. Each only adds time.",
        ]
    )


def quantization_note(model: Model) -> str:
    if model.quantization is None:
        return ""
    note = "Its config says that it is quantised (stored in fewer bits) with "
    note += model.quantization.method
    if matching := model.matching_bits():
        stored, read = map(digits, matching)
        note += f", at {digits(model.quantization.packed_bits or 0)} bits for the packed matrices. "
        return note + (
            f"With the rest at 16, --weight-bits {stored} matches its size"
            + (
                f", and --weight-bits {read} the bytes that a token reads."
                if read != stored
                else "."
            )
        )
    return note + ", but not to how many. For --weight-bits, take 8 x file bytes / parameters."


def fit_verdict(serving: Serving, step: DecodeStep) -> str:
    room = serving.card.usable_bytes
    needs = f"Weights and cache need {capacity(step.resident_bytes)} of the card's {capacity(room)}"
    if step.fits and step.resident_bytes < 0.9 * room:
        return f"{needs}, so they fit."
    if step.fits:
        return f"{needs}. That fits on paper, but the runtime needs room too, and may not find it."
    fewer = [
        bits for bits in (8, 6, 4, 3, 2) if replace(serving, weight_bits=bits).step(step.batch).fits
    ]
    other_way = f"so would {fewer[0]}-bit weights" if fewer else "even 2-bit weights would not"
    return (
        f"{needs}: the model does not fit, and the times above are what it would do if it did. At "
        f"least {math.ceil(step.resident_bytes / room):,} such cards would hold it; {other_way}."
    )


def batching(
    card: Card,
    model: Model,
    weight_bits: float,
    kv_bits: float,
    batch: int,
    context: int,
    dtype: str,
) -> None:
    """Can a batch bring decode up to the ridge?

    Serve a batch of sequences together, and one reading of the weights feeds them all, so the
    intensity rises. But each sequence brings a KV cache of its own, which no other shares, and
    which has to fit in memory.
    """
    serving = Serving(card, model, context, weight_bits, kv_bits, dtype)
    fresh = replace(serving, context=0)
    ridge_at, most = serving.ridge_batch(), serving.largest_batch()
    batches = sorted({1, 4, 16, 64, 256, 1024, batch, ridge_at or 1, most or 1})
    rows: list[list[Cell]] = [
        [
            step.batch,
            *([bare(model.experts_touched(step.batch), "experts")] if model.experts > 1 else []),
            intensity(step.intensity),
            step.bound,
            seconds(step.floor_seconds),
            bare(step.tokens_per_second, "tokens/s"),
            capacity(step.resident_bytes),
            "yes" if step.fits else "no",
        ]
        for step in map(serving.step, batches)
    ]
    print_text(
        f"{model.name}, with {counted(context, 'token')} of context in each sequence."
        + (
            " A larger batch touches more of the experts; we assume that tokens pick them evenly."
            if model.experts > 1
            else ""
        )
    )
    experts = ["Experts read"] if model.experts > 1 else []
    print_table(["Batch", *experts, "FLOP/B", "Bound", "Step", "Tokens/s", "Memory", "Fits"], rows)

    sweep = sorted({round(10 ** (power / 16)) for power in range(65)})
    curves = {"no context": (fresh, "*"), f"{counted(context, 'token')} of context": (serving, "o")}
    lines = [
        Line(label, [(b, each.step(b).tokens_per_second) for b in sweep], mark)
        for label, (each, mark) in list(curves.items())[: 2 if context else 1]
    ]
    ends = (
        [Point("memory is full", most, serving.step(most).tokens_per_second)]
        if most and most <= sweep[-1]
        else []
    )
    title = f"{model.name} on the {card.name}, at the floor"
    print_chart(
        Chart("batching", title, Axis("batch, sequences"), Axis("speed, tokens/s"), lines, ends)
    )

    prompt = context or 512
    prefill = serving.prefill(prompt)
    print_text(
        f"Reading a prompt, or prefill, does all its tokens in one pass. For {prompt:,} of them:"
    )
    print_working(
        [
            (
                "Memory",
                f"{size(prefill.bytes)} / {bandwidth(prefill.bandwidth)}",
                seconds(prefill.memory_seconds),
            ),
            (
                "Arithmetic",
                f"{work(prefill.flops)} / {rate(prefill.peak)}",
                seconds(prefill.compute_seconds),
            ),
            ("Floor", f"the larger: {prefill.bound}", seconds(prefill.floor_seconds)),
        ]
    )

    one, bare_ridge = serving.step(1), fresh.ridge_batch()
    if ridge_at:
        ridge = (
            f"Decode reaches the ridge at a batch of {ridge_at:,}. Past it, a larger batch adds "
        )
        ridge += "no speed, only waiting."
    else:
        ridge = (
            f"With no context, a batch of {bare_ridge:,} would reach the ridge. "
            if bare_ridge and context
            else ""
        )
        ridge += f"Here no batch does: each extra sequence adds {seconds(one.kv_seconds)} of cache "
        ridge += f"reading, and only {seconds(one.compute_seconds)} of arithmetic."
    if most == 0:
        room = "Not even one sequence fits in this card's memory, so no row above can be run."
    elif most:
        room = f"Memory is full at a batch of {most:,}" + (
            ", before the ridge" if most < (ridge_at or 0) else ""
        )
        best = number(serving.step(most).tokens_per_second, "tokens/s")
        room += f". That caps this card at {best}, all users together."
    else:
        room = "No batch fills the memory, because there is next to no cache to hold."
    print_observations(
        [
            ridge,
            room,
            f"A prompt is a batch in itself, at {intensity(prefill.intensity)} FLOP per byte. The "
            f"model can read {times(prompt / prefill.floor_seconds / one.tokens_per_second)} as "
            "fast as it writes for one user.",
        ]
    )


def against_real_runs(specs: ModuleType, card: Card, gemm: Shape, dtype: str) -> None:
    """How near to the floor does real code get?

    A tuned library such as cuBLAS loses time in four ways, and we can estimate each. The few
    constants below were fitted to published timings, and are the same for every card.
    """
    time = gemm_time(card, *gemm, dtype)
    wanted = number(card.sms * card.peak_clock(dtype) / 1e9 * FITTED.watts_per_sm_ghz, "W")
    power = f"at {FITTED.watts_per_sm_ghz} W per SM per GHz the chip wants {wanted}, "
    power += f"and it has {digits(card.watts)} W"
    if time.power_share < 1:
        power += (
            f"; power goes as the clock cubed, so the clock falls to {percent(time.power_share)}"
        )
    split = f" and K split {time.splits} ways" if time.splits > 1 else ""
    steps = [
        (
            "Floor",
            f"{work(time.flops)} at the peak, or {size(time.bytes)} from DRAM: {time.bound}-bound",
            time.floor_seconds,
        ),
        (
            "Sustained",
            f"good kernels hold {FITTED.math_share:.0%} of the peak, {FITTED.dram_share:.0%} of "
            "the bandwidth",
            time.sustained_seconds,
        ),
        ("Power", power, time.powered_seconds),
        (
            "Tiles",
            f"even with the best tile{split}, some SMs idle or wait for data",
            time.tiled_seconds,
        ),
        (
            "Launch",
            f"starting and draining{' two kernels' if split else ' a kernel'} takes "
            f"{seconds(time.seconds - time.tiled_seconds)}",
            time.seconds,
        ),
    ]
    print_text(f"M x N x K = {dimensions(gemm)}, in {dtype}. The last row is the estimate.")
    print_table(["Step", "Why", "Time so far"], [[name, why, seconds(t)] for name, why, t in steps])

    cards: dict[str, Card] = specs.CARDS
    gemms: list[list[Cell]] = []
    for key, fmt, shape, measured in published.GEMMS:
        if key in cards and cards[key].has(fmt):
            then = gemm_time(cards[key], *shape, fmt)
            figures = [then.floor_seconds, then.seconds, measured]
            gemms.append([cards[key].name, dimensions(shape), *map(seconds, figures)])
    decodes: list[list[Cell]] = []
    shares = []
    for key, engine, weight_bytes, speed in published.DECODES:
        if key in cards:
            floor = weight_bytes / cards[key].dram_bandwidth
            shares.append(floor * speed)
            decodes.append(
                [cards[key].name, engine, seconds(floor), seconds(1 / speed), percent(shares[-1])]
            )
    if gemms and decodes:
        print_text(
            f"Real 16-bit GEMMs, timed by {published.GEMMS_CREDIT}. They are among those fitted."
        )
        print_table(["Card", "M x N x K", "Floor", "Estimate", "Measured"], gemms)
        print_text(f"Real decode of Llama-2-7B for one user, from {published.DECODES_CREDIT}.")
        print_table(["Card", "Engine", "Floor", "Measured", "Share of best speed"], decodes)

    added = {name: after - before for (_, _, before), (name, _, after) in pairwise(steps)}
    median, ninetieth = TYPICAL_ERROR
    print_observations(
        [
            f"Expect about {seconds(time.seconds)}: {times(time.seconds / time.floor_seconds)} the "
            f"floor, or {rate(time.flops / time.seconds)}. The costliest step is "
            f"the one called {max(added, key=lambda name: added[name])}.",
            f"On a card that it was not fitted to, the estimate is typically {median:.0%} off, and "
            f"one time in ten more than {ninetieth:.0%}."
            + (f" Trust it less here: {time.caveat}." if time.caveat else ""),
            "These matrices fit in L2, so a benchmark that reuses them may beat even the floor."
            if time.bytes <= memory.on_chip(card).l2 and time.bound == "memory"
            else "",
            f"Those engines reach {span(percent(min(shares)), percent(max(shares)))} of what the "
            "floor allows. Software decides too much of that for us to offer an estimate."
            if gemms and decodes
            else "",
        ]
    )


def measured_roof(specs: ModuleType) -> None:
    """What is this machine's own roof?

    A kernel that streams through a large array gives the slope, and the best of a sweep of GEMMs
    gives the flat. Each time is the median of several, on random data; the spread is the gap from
    the fastest to the slowest.
    """
    from gpumath.measure import report

    report.roof(specs.CARDS)


def quiz(
    card: Card, cards: list[Card], model: Model, kv_bits: float, context: int, dtype: str
) -> list[Question]:
    peak, dram, ridge = card.peak_flops(dtype), card.dram_bandwidth, card.ridge(dtype)
    skinny = gemm_kernel(card, 64, 8192, 8192, dtype)
    floor, lanes = napkin_decode(card, model, 4), card.vector_flops("fp32")
    tokens = context or 4096
    cache = decode_step(card, model, context=tokens, kv_bits=kv_bits).kv_bytes
    by_ridge = sorted(cards, key=lambda each: each.ridge())
    rivals = [
        (high, low)
        for high in by_ridge
        for low in by_ridge
        if high.ridge() > low.ridge() and card in (high, low)
    ]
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
            f"Its {intensity(skinny.intensity)} FLOP per byte, against a ridge of "
            f"{intensity(ridge)}.",
            choices=["memory", "compute"],
        ),
        Question(
            f"An elementwise kernel does {digits(2 * card.ridge())} FLOP per byte, well past the "
            f"fp16 ridge. Can it reach {rate(card.peak_flops())}?",
            lanes >= card.peak_flops(),
            f"It runs on the lanes, which stop at {rate(lanes)}.",
        ),
        Question(
            f"A token of {model.name} uses {model.active_params:,} weights. At 4 bits each, what "
            "is the napkin floor under one token?",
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
