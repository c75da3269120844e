"""`gpumath profile`: run a script on the simulator, and report each launch."""

import runpy
import sys
import traceback
from contextlib import redirect_stdout
from pathlib import Path

from gpumath.arithmetic.card import Card
from gpumath.basics.errors import GpuMathError
from gpumath.commands import numba_stand_in
from gpumath.kernels import launching
from gpumath.kernels.floors import check_runs_cuda
from gpumath.kernels.report import show_report, title
from gpumath.output.blocks import Heading
from gpumath.output.page import FORMATS, Page, emit, writing
from gpumath.output.saying import say
from gpumath.runner.flags import Parser, page_format
from gpumath.runner.inputs import STUDIED
from gpumath.specs.naming import card_named

LEGEND = (
    "Busy is the share of a warp's 32 lanes that run a line. A request is one warp's load or "
    "store. Global memory serves it in sectors of 32 bytes, and shared memory in wavefronts, "
    "which are passes over its 32 banks. Lecture 5 explains them."
)


def command(arguments: list[str]) -> None:
    parser = Parser(prog="gpumath profile", description=__doc__, allow_abbrev=False)
    parser.add_argument("script", type=Path, help="after it, -- passes the rest to the script")
    parser.add_argument("--card", default=STUDIED, metavar="NAME", help="for the floors")
    parser.add_argument("--format", default="terminal", help=", ".join(FORMATS))
    end = arguments.index("--") if "--" in arguments else len(arguments)
    flags = parser.parse_args(arguments[:end])
    form, card, script = (
        page_format(flags.format),
        card_named(flags.card),
        flags.script.expanduser(),
    )
    check_runs_cuda(card)
    if not script.is_file() or script.suffix == ".ipynb":
        raise GpuMathError(f"there is no Python script at {script}")

    reports: list[launching.Report] = []
    launching.listeners.append(reports.append)
    try:  # a document has stdout to itself
        with redirect_stdout(sys.stdout if form == "terminal" else sys.stderr):
            _run(script, card, arguments[end + 1 :])
    finally:  # a script that fails its own check is the one that most needs a report
        launching.listeners.pop()
        if reports:
            with writing(Page(form, verbatim=[card.name, script.name])):
                _show(script, reports, card)
    if not reports:
        raise GpuMathError(f"{script} launched no kernel. Add a line like kernel[4, 256](a, b)")


def _run(script: Path, card: Card, arguments: list[str]) -> None:
    sys.modules.update(numba_stand_in.modules(card))
    sys.argv, sys.path[0] = [str(script), *arguments], str(script.resolve().parent)
    try:
        runpy.run_path(str(script), run_name="__main__")
    except SystemExit as stop:
        if stop.code:
            raise
    except (GpuMathError, BrokenPipeError):
        raise
    except Exception as problem:
        if isinstance(problem, ImportError) and (problem.name or "").startswith("numba"):
            raise GpuMathError(f"gpumath's simulator lacks that part of Numba: {problem}") from None
        frames = problem.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != str(script):
            frames = frames.tb_next
        traceback.print_exception(
            type(problem), problem, frames
        )  # the script's own, as Python would
        raise SystemExit(1) from None


def _show(script: Path, reports: list[launching.Report], card: Card) -> None:
    alike: dict[object, list[launching.Report]] = {}
    for report in reports:
        key = (title(report), *report.source, repr(report.lines), report.active_lanes)
        alike.setdefault((*key, *report.problems, *report.fp64_lines), []).append(report)
    emit(Heading(f"The kernels of {script.name}", is_title=True))
    say(LEGEND)
    for number, (report, *repeats) in enumerate(alike.values(), 1):
        emit(Heading(title(report), number=number), typeset=True)
        if repeats:
            say(f"It was launched {len(repeats) + 1:,} times with these counts, which are for one.")
        show_report(report, card)
