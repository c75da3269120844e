"""The measured demos: run an experiment, and set its results beside the theory."""

import numpy as np

from gpumath.arithmetic.cards import MIB, Card
from gpumath.arithmetic.gemm import gemm_time
from gpumath.arithmetic.roofline import roof_outline
from gpumath.errors import GpuMathError
from gpumath.measure import identify, sweeps
from gpumath.measure.device import Device, find_device
from gpumath.measure.kernel import run_kernel
from gpumath.measure.sweeps import Run
from gpumath.output.blocks import Bullets, Cell, Figure, Paragraph, Picture, Table
from gpumath.output.chart import Axis, Chart, Line, Point, letter
from gpumath.output.page import emit
from gpumath.output.units import (
    bandwidth,
    capacity,
    dimensions,
    intensity,
    percent,
    rate,
    seconds,
    times,
)
from gpumath.tensorcore.matmul import tensor_matmul

A_CLIFF = 1.25  # a smaller step than this may be noise
BITS_SHAPE = (128, 96, 512)


def introduce(device: Device, cards: dict[str, Card]) -> Card | None:
    """Say what is being measured, and find it in the table."""
    if device.parts is None:
        emit(Paragraph(f"Measuring this CPU with NumPy, not a GPU: {device.note}."))
        return None
    card = identify.matching_card(device.parts, cards)
    if card:
        emit(
            Paragraph(f"Measuring {device.name} with CuPy. Its parts are the table's {card.name}.")
        )
    else:
        emit(Paragraph(f"Measuring {device.name} with CuPy. No card in the table has its parts."))
        entry = identify.card_entry(device.parts, cards)
        emit(Picture(entry, "To add it, paste this at the end of hw_specs.py", "python"))
    return card


def observe(*lines: str) -> None:
    emit(Bullets("Observations", [line for line in lines if line]))


def share_of_dram(measured: float, card: Card | None) -> str:
    if card is None:
        return ""
    share = measured / card.dram_bandwidth
    text = f" It reaches {percent(share)} of the table's {bandwidth(card.dram_bandwidth)}."
    if share > 1:
        text += (
            " Over 100% means that a cache served part of it, or that the memory is overclocked."
        )
    return text


def bandwidth_cliff(cards: dict[str, Card]) -> None:
    device = find_device()
    card = introduce(device, cards)
    runs = sweeps.stream_sweep(device)
    settled, best = sweeps.settled_bandwidth(runs), max(runs, key=lambda run: run.bandwidth)

    rows: list[list[Cell]] = [
        [
            capacity(run.working_set),
            bandwidth(run.bandwidth),
            percent(run.timing.spread),
            ("much of it is call overhead" if run.is_overhead else ""),
        ]
        for index, run in enumerate(runs)
        if index % 4 == 0 or run in (best, runs[-1])
    ]
    emit(Table(["Array", "Bandwidth", "Spread", "Note"], rows))
    curve = [(run.working_set / MIB, run.bandwidth / 1e9) for run in runs]
    points = [
        Point("fastest", *curve[runs.index(best)]),
        Point("settled", curve[-1][0], settled / 1e9),
    ]
    axes = Axis("array, MiB"), Axis("bandwidth, GB/s", log=False, low=0)
    line = Line("read + written", curve, dotted=True)
    emit(Figure(Chart("measured cliff", f"Measured on {device.name}", *axes, [line], points)))

    cached = [run for run in runs if run.bandwidth > (best.bandwidth + settled) / 2]
    slowed = [run for run in runs if run.is_overhead]
    unsettled = runs[-1].working_set < 4 * (device.parts.l2_mib if device.parts else 64) * MIB
    observe(
        f"The largest arrays settle at {bandwidth(settled)}."
        + (
            " They may be too small to have left the caches."
            if unsettled
            else " That is DRAM's rate."
        )
        + share_of_dram(settled, card)
        + ("" if device.parts else " NumPy streams on one core; several together can draw more."),
        f"From a cache the same loop runs up to {times(best.bandwidth / settled)} as fast, and "
        f"half of that lead is gone past {capacity(cached[-1].working_set)}."
        + (f" The L2 holds {capacity(device.parts.l2_mib * MIB)}." if device.parts else "")
        if best.bandwidth > A_CLIFF * settled
        else "No clear cliff appears: this loop runs little faster from a cache than from DRAM.",
        f"Up to {capacity(slowed[-1].working_set)} the curve is not the memory's doing: a call "
        f"costs {seconds(best.overhead_seconds)} even with nothing to move."
        if slowed
        else "",
    )


def roof(cards: dict[str, Card]) -> None:
    device = find_device()
    card = introduce(device, cards)
    (stream,) = sweeps.stream_sweep(device, only_largest=True)
    gemms = sweeps.gemm_sweep(device)
    runs = [stream, *sorted(gemms, key=lambda run: run.intensity)]
    top, slope = max(run.rate for run in gemms), stream.bandwidth
    names = [dimensions(run.shape) if run.shape else "streaming" for run in runs]

    headers = [f"Kernel (GEMMs in {device.gemm_format})", "FLOP/B", "Speed", "Spread"]
    rows: list[list[Cell]] = [
        [
            f"{letter(index)}: {name}" + (" *" if run.is_overhead else ""),
            intensity(run.intensity),
            rate(run.rate),
            percent(run.timing.spread),
            *(shares_of_theory(run, card) if card else []),
        ]
        for index, (name, run) in enumerate(zip(names, runs, strict=True))
    ]
    emit(Table(headers + (["Of the peak", "Of the estimate"] if card else []), rows))

    emit(Figure(roof_chart(device.name, runs, top, slope, card)))

    observe(
        f"The measured roof is {rate(top)} and the slope {bandwidth(slope)}, so the ridge is at "
        f"{intensity(top / slope)} FLOP per byte."
        + (f" The parts put it at {intensity(card.ridge())}." if card else ""),
        f"The slope was measured on {capacity(stream.working_set)}."
        + share_of_dram(slope, card)
        + (
            ""
            if card
            else " A GEMM can beat it from a cache"
            + ("." if device.parts else ", or with more cores.")
        ),
        over_theory(gemms, card) if card else "",
        "A * marks a GEMM whose time may be Python's as much as the hardware's: even a tiny one "
        f"takes {seconds(gemms[0].overhead_seconds)} to call."
        if any(run.is_overhead for run in gemms)
        else "",
    )


def roof_chart(name: str, runs: list[Run], top: float, slope: float, card: Card | None) -> Chart:
    reach = min(runs[0].intensity, top / slope / 2), 2 * max(runs[-1].intensity, top / slope)
    scale, unit = (1e12, "TFLOP/s") if top > 1e13 else (1e9, "GFLOP/s")

    def outline(label: str, peak: float, dram: float, mark: str) -> Line:
        return Line(label, [(x, y / scale) for x, y in roof_outline(peak, dram, *reach)], mark)

    def short_name(run: Run) -> str:
        if run.shape is None:
            return "streaming"
        m, n, _ = run.shape
        return f"{m}^3" if m == n else f"{m} rows"

    lines = [outline("derived", card.peak_flops(), card.dram_bandwidth, ".")] if card else []
    lines.append(outline("measured", top, slope, "*"))
    points = [Point(short_name(run), run.intensity, run.rate / scale) for run in runs]
    axes = Axis("intensity, FLOP per byte"), Axis(f"speed, {unit}")
    return Chart("measured roof", f"The roofline of {name}", *axes, lines, points)


def shares_of_theory(run: Run, card: Card) -> list[Cell]:
    """Measured speed over the derived peak, and over the estimated speed."""
    if run.shape is None:
        return ["", ""]
    estimate = gemm_time(card, *run.shape).seconds
    return [percent(run.rate / card.peak_flops()), percent(estimate / run.timing.seconds)]


def over_theory(gemms: list[Run], card: Card) -> str:
    if any(run.rate > card.peak_flops() for run in gemms):
        return (
            "A speed is over 100% of the peak. The card is probably running above the table's "
            "clock, as GeForce boards do; otherwise the table has the wrong sm for it."
        )
    if any(gemm_time(card, *run.shape).seconds > run.timing.seconds for run in gemms if run.shape):
        return (
            "Over 100% of the estimate is no miracle: it is a typical figure, not a bound. The "
            "likely cause is that these short runs reuse their matrices, on a card that is still "
            "cool."
        )
    return ""


def same_bits(cards: dict[str, Card]) -> None:
    device = find_device()
    if device.parts is None:
        emit(
            Paragraph(
                f"This needs an NVIDIA GPU with tensor cores, through CuPy; here, {device.note}."
            )
        )
        return
    if float(device.parts.compute_capability) < 7:
        emit(Paragraph(f"This needs tensor cores, and {device.name} has none."))
        return
    card = introduce(device, cards)
    known = {key: each for key, each in cards.items() if "fp16" in each.sm.adders}
    if not known:
        emit(Paragraph("The table does not say how any card adds, so there is nothing to compare."))
        return
    own = (
        card
        if card and "fp16" in card.sm.adders
        else known[identify.nearest_design(device.parts, known)]
    )

    m, n, k = BITS_SHAPE
    generator = np.random.default_rng(0)
    a, b = (generator.standard_normal(shape).astype(np.float16) for shape in [(m, k), (k, n)])
    try:
        on_gpu = run_kernel(device.xp, a, b)
    except GpuMathError as problem:
        emit(Paragraph(str(problem)))
        return

    others = {each.sm.adders["fp16"].kept_bits: each for each in [*reversed(known.values()), own]}
    predictions = [
        ("float64, rounded once", (a.astype(float) @ b.astype(float)).astype(np.float32))
    ]
    predictions += [
        (f"emulated {each.sm.architecture}", tensor_matmul(each, a, b, via="wmma"))
        for _, each in sorted(others.items())
    ]
    equal = {
        name: int((d.view(np.uint32) == on_gpu.view(np.uint32)).sum()) for name, d in predictions
    }
    rows: list[list[Cell]] = [
        [name, count, percent(count / (m * n))] for name, count in equal.items()
    ]
    emit(Paragraph(f"M x N x K = {dimensions(BITS_SHAPE)}, fp16 into fp32: {m * n:,} results."))
    emit(Table(["Prediction", "Equal bit for bit", "Share"], rows))

    matched = equal[f"emulated {own.sm.architecture}"]
    is_stand_in = own.sm.compute_capability != device.parts.compute_capability
    observe(
        (
            f"The table does not say how this GPU adds, so the {own.name} stands in."
            if is_stand_in
            else ""
        ),
        f"All {matched:,} results are what the emulator predicts for the {own.name}."
        if matched == m * n
        else f"{m * n - matched:,} results differ from the emulator's for the {own.name}, so that "
        "design's adder in hw_specs.py does not describe this GPU.",
        (
            "Being more accurate does not make a better prediction: to get a GPU's bits, you "
            "have to lose the same ones."
            if equal["float64, rounded once"] < matched
            else ""
        ),
    )
