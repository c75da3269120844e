"""Marking a lab: its answer, its races and its budget, with a hint from what was seen."""

import traceback
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from gpumath.errors import GpuMathError, command_line
from gpumath.output.blocks import Bullets
from gpumath.output.page import emit
from gpumath.reports import advice
from gpumath.reports.launching import Report
from gpumath.runner.vocabulary import say, table
from gpumath.simulator.source import KernelError

__all__ = ["blank", "check", "random"]

Array = NDArray[Any]
TOLERANCE = 1e-4  # sums may be taken in any order
_random = np.random.default_rng(0)


def random(*shape: int) -> NDArray[np.float32]:
    return _random.random(shape, np.float32)


def blank(*shape: int) -> NDArray[np.float32]:
    """Full of NaN, so that whatever is never written shows."""
    return np.full(shape, np.nan, np.float32)


def check(
    launch: Callable[[], Any],
    result: Array | None,
    expected: Array,
    *,
    sectors: int | None = None,
    wavefronts: int | None = None,
    atomics: int | None = None,
) -> NoReturn:
    """Exits with 0 if all holds, and 1 if not. With no `result`, `launch` returns it."""
    with command_line():
        try:
            report = launch()
        except GpuMathError as mistake:
            say(f"Not yet. It stopped at {_located(mistake)}")
            raise SystemExit(1) from None
        wrong = _what_is_wrong(np.asarray(report if result is None else result), expected)
        checks = [("The answer", "wrong" if wrong else "right", wrong)]
        if isinstance(report, Report):
            report.show_source()
            found = " ".join(map(str, report.problems[:2]))
            checks.append(("Races and other problems", str(len(report.problems) or "none"), found))
            checks += _budgets(report, sectors, wavefronts, atomics)
        table(
            ["Check", "Found", "Holds"], [[n, seen, "no" if h else "yes"] for n, seen, h in checks]
        )
        if hints := [hint for _, _, hint in checks if hint]:
            first = [hint for _, _, hint in checks[:2] if hint]  # be right before being fast
            emit(Bullets("Not yet", first or hints))
        elif isinstance(report, Report) and report.fp64_lines:
            say(
                f"Passed. One thing more: line {report.fp64_lines[0]} is in fp64. "
                f"{advice.WIDE_NUMBERS}"
            )
        else:
            say("Passed.")
        raise SystemExit(1 if hints else 0)


def _located(mistake: GpuMathError) -> str:
    frames = traceback.extract_tb(mistake.__traceback__)[1:]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    return str(mistake) if isinstance(mistake, KernelError) else f"line {own[-1].lineno}: {mistake}"


def _what_is_wrong(got: Array, expected: Array) -> str:
    if got.shape != expected.shape:
        return f"The result has the shape {got.shape}, and should have {expected.shape}."
    if not (wrong := ~np.isclose(got, expected, rtol=TOLERANCE, atol=0)).any():
        return ""
    first = tuple(np.argwhere(wrong)[0].tolist())
    some = f"{wrong.sum():,} of {wrong.size:,} elements"
    if np.isnan(got[wrong]).all():
        if wrong.all():
            return (
                "No element has a number yet. Store each thread's result; and do not add to a NaN."
            )
        return f"{some} were never written, starting with {list(first)}. Which thread should do it?"
    hint = f"{some} are wrong. {list(first)} is {got[first]:.5g}, and not {expected[first]:.5g}."
    if np.allclose(np.sort(got, axis=None), np.sort(expected, axis=None), rtol=TOLERANCE):
        return f"{hint} The numbers are all there, in the wrong places: look at the indices."
    if (got[wrong] < expected[wrong]).all():
        return f"{hint} All that are wrong are too small, as if some terms were left out."
    return hint


def _budgets(
    report: Report, sectors: int | None, wavefronts: int | None, atomics: int | None
) -> list[tuple[str, str, str]]:
    def busiest(count: str) -> int:
        return max(report.lines, key=lambda number: getattr(report.lines[number], count))

    cures = {
        "global_sectors": advice.coalescing(report)
        or "Line {} takes the most sectors. Let the threads of a block share what they fetch, and "
        "let a whole warp fetch at once.",
        "shared_wavefronts": advice.conflicts(report)
        or "Line {} takes the most wavefronts. A warp pays as much for one active lane as for 32, "
        "so keep the working threads side by side, and running totals in variables.",
        "atomic_requests": "Line {} makes the most atomics. Combine the values before you use one.",
    }
    return [
        (
            f"{count.replace('_', ' ').capitalize()}, at most {budget:,}",
            f"{(spent := getattr(report, count)):,}",
            cure.format(busiest(count)) if spent > budget else "",
        )
        for (count, cure), budget in zip(cures.items(), (sectors, wavefronts, atomics), strict=True)
        if budget is not None
    ]
