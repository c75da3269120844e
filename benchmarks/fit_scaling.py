"""Score the attention and collective estimates on ../shared/scaling, and refit their constants."""

import csv
import runpy
from collections.abc import Callable, Iterable
from functools import cache
from itertools import product
from pathlib import Path
from typing import TypeVar

import numpy as np
from fit_gemm import KEYS, Floats, score

from gpumath import load_specs, read_model
from gpumath.arithmetic import attention, collectives
from gpumath.arithmetic.card import MIB

ROOT = Path(__file__).resolve().parents[1]
TABLE = load_specs().CARDS
CARDS = {name: TABLE[key] for name, key in KEYS.items()}
SIZES = ["batch", "queries", "keys", "heads", "kv_heads", "head_dim"]

Row = dict[str, str]
Fitted = TypeVar("Fitted")


@cache
def rows(name: str) -> list[Row]:
    with (ROOT.parent / "shared" / "scaling" / f"{name}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def attended(
    row: Row, constants: attention.Constants = attention.FITTED
) -> attention.AttentionTime:
    return attention.estimate(CARDS[row["card"]], constants, *[int(row[n]) for n in SIZES])


def collected(
    row: Row, constants: collectives.Constants = collectives.FITTED
) -> collectives.CollectiveTime:
    card, laps = CARDS[row["card"]], collectives.LAPS[row["op"]]
    return collectives.estimate(card, laps, int(row["gpus"]), int(row["bytes"]), None, constants)


def attention_groups() -> dict[str, list[Row]]:
    """Large means at least 512 keys, and traffic of over twice the L2."""
    groups = {}
    for phase in ("prefill", "decode"):
        groups[phase] = [row for row in rows("attention") if row["phase"] == phase]
        groups[f"large {phase}"] = [
            row
            for row in groups[phase]
            if int(row["keys"]) >= 512 and attended(row).bytes > 2 * CARDS[row["card"]].l2_mib * MIB
        ]
    return groups


def collective_groups() -> dict[str, list[Row]]:
    linked = [row for row in rows("collectives") if CARDS[row["card"]].link_gb_s]
    return {
        "NVLink": linked,
        "NVLink, from 64 MiB": [row for row in linked if int(row["bytes"]) >= 64 * MIB],
        "PCIe, two cards": [r for r in rows("collectives") if r not in linked and r["gpus"] == "2"],
    }


def ratios(group: list[Row], predicted: Iterable[float | None]) -> Floats:
    return np.array(
        [(x or 0) / float(row["seconds"]) for x, row in zip(predicted, group, strict=True)]
    )


def split_decode_ratios() -> Floats:
    """Lecture 7's own formula, on gpt-fast's runs with several GPUs."""
    step = runpy.run_path(str(ROOT / "07_many_gpus.py"))["split_step"]
    runs = [row for row in rows("tensor_parallel_decode") if row["gpus"] != "1"]
    models = [read_model(row["model"].replace("3.1-70B", "3-70B")) for row in runs]  # one shape
    return np.array(
        [
            sum(map(float, step(TABLE["a100"], model, int(row["gpus"])).values()))
            * float(row["tokens_per_s"])
            for model, row in zip(models, runs, strict=True)
        ]
    )


def best(candidates: Iterable[Fitted], errors: Callable[[Fitted], Floats]) -> Fitted:
    return min(candidates, key=lambda each: float(np.abs(np.log(errors(each))).mean()))


def main() -> None:
    print("| Timings | Rows | Floor | Estimate | Under the floor |\n|---|--:|--:|--:|--:|")
    for name, group in (attention_groups() | collective_groups()).items():
        times = [collected(row) if "op" in row else attended(row) for row in group]
        floors = ratios(group, [each.floor_seconds for each in times])
        estimates = score(ratios(group, [each.seconds for each in times]))
        print(f"| {name} | {len(group)} | {score(floors)} | {estimates} | {(floors > 1).sum()} |")
    split = split_decode_ratios()
    print(f"| gpt-fast on several GPUs | {len(split)} | | {score(split)} | |\n")

    group = rows("attention")
    tried = map(
        attention.Constants._make, product(np.arange(1, 6, 0.5).tolist(), [0, 64, 128, 256])
    )
    found = best(tried, lambda c: ratios(group, [attended(row, c).seconds for row in group]))
    print(f"attention: refitted {found}\n  in use {attention.FITTED}")

    group = collective_groups()["NVLink"]
    grid = product(range(4, 14), range(4, 14), range(46, 72, 2))
    rings = (collectives.Constants(a / 1e6, b / 1e7, c / 100) for a, b, c in grid)
    ring = best(rings, lambda c: ratios(group, [collected(row, c).seconds for row in group]))
    print(f"collectives: refitted {ring}\n  in use {collectives.FITTED}")


if __name__ == "__main__":
    main()
