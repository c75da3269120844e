"""Refit the GEMM estimate's constants to ../shared/timings/gemm.csv, and score them.

python benchmarks/fit_gemm.py [--plot docs/gemm-accuracy.png]
"""

import argparse
import csv
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumath import Card, load_specs
from gpumath.arithmetic.gemm import FITTED, Constants, estimate
from gpumath.arithmetic.tiles import Shape

TIMINGS = Path(__file__).resolve().parents[2] / "shared" / "timings" / "gemm.csv"
GEFORCE = TIMINGS.parents[1] / "scaling" / "gemm_geforce.csv"  # scored, and never fitted
KEYS = {"T4": "t4", "A100-SXM-80GB": "a100", "H100-SXM": "h100", "L40S": "l40s"}
KEYS["RTX-4090"] = "rtx4090"

# Round guesses, so that the fit owes nothing to the constants in use. The feed rate and the
# overlap are held: only one of the four cards constrains the first, and none the second.
START = {
    "math_share": 0.8,
    "dram_share": 0.8,
    "watts_per_sm_ghz": 2.0,
    "launch_clocks": 5000.0,
    "split_clocks": 5000.0,
}
OUTLIER = 0.05  # errors beyond this count in proportion, not squared

Floats = NDArray[np.float64]


class Timing(NamedTuple):
    card: Card
    dtype: str
    shape: Shape
    seconds: float


def read_timings(path: Path = TIMINGS) -> list[Timing]:
    cards = load_specs().CARDS
    with path.open(newline="") as file:
        return [
            Timing(
                cards[KEYS[row["card"]]],
                row["dtype"],
                (int(row["m"]), int(row["n"]), int(row["k"])),
                float(row["seconds"]),
            )
            for row in csv.DictReader(file)
        ]


def ratios(timings: list[Timing], constants: Constants, field: str = "seconds") -> Floats:
    """Predicted over measured time."""
    return np.array(
        [getattr(estimate(t.card, t.shape, t.dtype, constants), field) / t.seconds for t in timings]
    )


def score(predicted_over_measured: Floats) -> str:
    median, ninetieth = np.percentile(100 * np.abs(predicted_over_measured - 1), [50, 90])
    return f"{median:.1f} / {ninetieth:.1f}"


def fit(
    timings: list[Timing], rounds: int = 12, start: Sequence[float] = (*START.values(),)
) -> Constants:
    """Gauss-Newton on the logs of the constants, reweighted so that outliers do not lead."""

    def constants(logs: Floats) -> Constants:
        return FITTED._replace(**dict(zip(START, np.exp(logs).tolist(), strict=True)))

    def errors(logs: Floats) -> Floats:
        return np.log(ratios(timings, constants(logs)))

    logs = np.log(start)
    for _ in range(rounds):
        now = errors(logs)
        slopes = np.array(
            [(errors(logs + nudge) - now) / 0.01 for nudge in 0.01 * np.eye(len(logs))]
        )
        weights = (1 + (now / OUTLIER) ** 2) ** -0.25
        step = np.linalg.lstsq((slopes * weights).T, -now * weights, rcond=None)[0]
        logs += np.clip(step, -0.3, 0.3)
    return constants(logs)


def plot(timings: dict[str, list[Timing]], left_out: dict[str, Floats], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.5, 6), layout="constrained")
    axes = figure.subplots()
    for (name, rows), marker in zip(timings.items(), "os^Dv<", strict=False):
        measured = np.array([row.seconds for row in rows]) * 1e6
        axes.loglog(measured, measured * left_out[name], marker, ms=3, alpha=0.55, label=name)
    axes.axline((1, 1), (10, 10), color="black", linewidth=0.8)
    axes.set(xlabel="measured time, microseconds", ylabel="estimated time, microseconds")
    axes.set_title("16-bit GEMMs, each card left out of its own fit")
    axes.legend(markerscale=2.5)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", metavar="FILE")
    picture = parser.parse_args().plot

    everything = read_timings()
    timings = [row for row in everything if row.dtype != "fp32"]
    by_card: dict[str, list[Timing]] = {}
    for row in timings:
        by_card.setdefault(row.card.name, []).append(row)
    left_out = {
        name: ratios(rows, fit([row for row in timings if row.card.name != name]))
        for name, rows in by_card.items()
    }

    print("Median / 90th percentile of |predicted / measured - 1|, in percent\n")
    print("| Card | GEMMs | Floor | Estimate, card left out | Estimate, as shipped |")
    print("|---|--:|--:|--:|--:|")
    results = {**left_out, "All": np.concatenate(list(left_out.values()))}
    for name, rows in {**by_card, "All": timings}.items():
        floor, shipped = ratios(rows, FITTED, "floor_seconds"), ratios(rows, FITTED)
        print(
            f"| {name} | {len(rows)} | {score(floor)} | {score(results[name])} | {score(shipped)} |"
        )
    print(
        "\nfp32, never fitted:", score(ratios([r for r in everything if r.dtype == "fp32"], FITTED))
    )
    print("RTX 4090, never fitted:", score(ratios(read_timings(GEFORCE), FITTED)))
    print("Refitted:", {name: round(value, 2) for name, value in fit(timings)._asdict().items()})
    print("Shipped: ", FITTED._asdict())
    if picture:
        plot(by_card, left_out, picture)


if __name__ == "__main__":
    main()
