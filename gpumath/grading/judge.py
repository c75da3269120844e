"""Judging a lab: its answer, its races and its budget, with a hint from what was seen."""

import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumath.basics.errors import GpuMathError
from gpumath.kernels import advice
from gpumath.kernels.launching import Report
from gpumath.simulator.core.program import KernelError

Array = NDArray[Any]
TOLERANCE = 1e-4  # sums may be taken in any order


class Budget(NamedTuple):
    sectors: int | None = None
    wavefronts: int | None = None
    atomics: int | None = None


class Check(NamedTuple):
    name: str
    found: str
    hint: str  # empty if it holds


class Verdict(NamedTuple):
    checks: list[Check]
    report: Report | None = None
    stopped_at: str = ""  # the mistake that ended the run, if one did

    @property
    def passed(self) -> bool:
        return not (self.stopped_at or self.hints)

    @property
    def hints(self) -> list[str]:
        """Be right before being fast: the budgets wait for the answer and the races."""
        first, later = ([c.hint for c in some if c.hint] for some in (self.checks[:2], self.checks))
        return first or later


def judge(
    launch: Callable[[], Any], result: Array | None, expected: Array, budget: Budget
) -> Verdict:
    try:
        report = launch()
    except GpuMathError as mistake:
        return Verdict([], stopped_at=_located(mistake))
    wrong = _what_is_wrong(np.asarray(report if result is None else result), expected)
    answer = Check("The answer", "wrong" if wrong else "right", wrong)
    if not isinstance(report, Report):
        return Verdict([answer])
    found = " ".join(map(str, report.problems[:2]))
    problems = Check("Races and other problems", str(len(report.problems) or "none"), found)
    return Verdict([answer, problems, *_budgets(report, budget)], report)


def _located(mistake: GpuMathError) -> str:
    frames, ours = traceback.extract_tb(mistake.__traceback__), Path(__file__).parents[1]
    own = [frame for frame in frames if not Path(frame.filename).is_relative_to(ours)]
    if isinstance(mistake, KernelError):
        return str(mistake)
    return f"line {own[-1].lineno}: {mistake}" if own else f"the launch: {mistake}"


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


def _budgets(report: Report, budgets: Budget) -> list[Check]:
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
        Check(
            f"{count.replace('_', ' ').capitalize()}, at most {budget:,}",
            f"{(spent := getattr(report, count)):,}",
            cure.format(busiest(count)) if spent > budget else "",
        )
        for (count, cure), budget in zip(cures.items(), budgets, strict=True)
        if budget is not None
    ]
