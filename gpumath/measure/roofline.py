"""Lecture 3's measured demo: this machine's own roofline."""

from gpumath.arithmetic.card import Card
from gpumath.arithmetic.gemm import gemm_time
from gpumath.arithmetic.roofline import roof_outline
from gpumath.measure import device as devices
from gpumath.measure import sweeps
from gpumath.measure.machine import NOISY, compare_with_dram, introduce
from gpumath.measure.sweeps import Run
from gpumath.output.blocks import Cell
from gpumath.output.chart import Axis, Chart, Line, Point
from gpumath.output.colours import Colour
from gpumath.output.quantity import amount, percent
from gpumath.output.saying import draw, table
from gpumath.output.words import by
from gpumath.runner.vocabulary import observe, show


def roof(cards: dict[str, Card]) -> None:
    device = devices.find_device()
    card = introduce(device, cards)
    (stream,) = sweeps.stream_sweep(device, only_largest=True)
    gemms = sweeps.gemm_sweep(device)
    runs, best = (
        [stream, *sorted(gemms, key=lambda run: run.intensity)],
        max(gemms, key=lambda run: run.rate),
    )

    headers = [f"Kernel (GEMMs in {device.gemm_format})", "Intensity", "Speed", "Spread"]
    headers += ["Of the peak", "Of the estimate"] if card else []
    slowed = {index: "*" for index, run in enumerate(runs) if run.is_overhead}
    table(headers, [_row(run, card, slowed.get(index, "")) for index, run in enumerate(runs)])
    draw(roof_chart(device.name, runs, best.rate, stream.bandwidth, card))
    slope = amount(stream.bytes, "B") / amount(stream.timing.seconds, "s")
    top = amount(best.flops, "FLOP") / amount(best.timing.seconds, "s")
    show({"The slope": slope, "The flat": top, "The ridge": top / slope})

    if max(stream.timing.spread, best.timing.spread) > NOISY:
        observe("These timings are too noisy to tell where the ridge is. Try a quieter machine.")
    elif card:
        observe(
            f"The parts put the ridge at {amount(card.ridge(), 'FLOP/B')}, and these runs at "
            f"{top / slope}."
        )
    else:
        observe(
            f"On this machine the ridge is at {top / slope}. Below that, a kernel waits for memory."
        )
    if card:
        compare_with_dram(slope, card)
        _explain_any_excess(gemms, card)
    else:
        observe("A GEMM can lie above the slope, by reading from a cache or with more cores.")
    if slowed:
        observe(
            "A * marks a kernel whose time may be Python's as much as the hardware's: even a tiny "
            f"GEMM takes {amount(gemms[0].overhead_seconds, 's')} to call."
        )


def _row(run: Run, card: Card | None, mark: str) -> list[Cell]:
    name = f"{by(*run.shape) if run.shape else 'streaming'} {mark}".strip()
    row: list[Cell] = [name, amount(run.intensity, "FLOP/B"), amount(run.rate, "FLOP/s")]
    row.append(percent(run.timing.spread))
    if card and run.shape:
        estimate = percent(gemm_time(card, *run.shape).seconds / run.timing.seconds)
        return [
            *row,
            percent(run.rate / card.peak_flops()),
            estimate if card.sm.tensor_cores else "",
        ]
    return [*row, "", ""] if card else row


def roof_chart(name: str, runs: list[Run], top: float, slope: float, card: Card | None) -> Chart:
    reach = min(runs[0].intensity, top / slope / 2), 2 * max(runs[-1].intensity, top / slope)
    scale, unit = (1e12, "TFLOP/s") if top > 1e13 else (1e9, "GFLOP/s")

    def outline(label: str, peak: float, dram: float) -> Line:
        return Line(label, [(x, y / scale) for x, y in roof_outline(peak, dram, *reach)])

    def short_name(run: Run) -> str:
        if run.shape is None:
            return "streaming"
        m, n, _ = run.shape
        return f"{m}³" if m == n else f"{m} rows"

    lines = [outline("measured", top, slope)._replace(colour=Colour.FOCUS)]
    if card:
        derived = outline("from the parts", card.peak_flops(), card.dram_bandwidth)
        lines.insert(0, derived._replace(mark=".", dashed=True))
    points = [Point(short_name(run), run.intensity, run.rate / scale) for run in runs]
    axes = Axis("intensity, FLOP per byte"), Axis(f"speed, {unit}")
    figures = (
        f"{amount(top, 'FLOP/s')}, {amount(slope, 'B/s')}, ridge {amount(top / slope, 'FLOP/B')}"
    )
    return Chart("measured roof", f"The roofline of {name}: {figures}", *axes, lines, points)


def _explain_any_excess(gemms: list[Run], card: Card) -> None:
    if any(run.rate > card.peak_flops() for run in gemms):
        observe(
            "A speed is over 100% of the peak. The card is probably running above the table's "
            "clock, as GeForce boards do; otherwise the table has the wrong sm for it."
        )
    elif any(
        gemm_time(card, *run.shape).seconds > run.timing.seconds for run in gemms if run.shape
    ):
        observe(
            "Over 100% of the estimate is no miracle: it is a typical figure, not a bound. These "
            "short runs also reuse their matrices, on a card that is still cool."
        )
