"""What a launch gives back, and the object that `@cuda.jit` makes."""

import functools
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpumath.arithmetic.card import Card
from gpumath.basics.errors import GpuMathError
from gpumath.kernels.floors import floors_of
from gpumath.simulator.core.counts import Profile
from gpumath.simulator.core.launch import simulate
from gpumath.simulator.python.front_end import PythonProgram
from gpumath.simulator.python.outside import function_of

QUIET_SECONDS = 1.5  # before progress is shown
listeners: list[Callable[["Report"], None]] = []


@dataclass(kw_only=True, repr=False)
class Report(Profile):
    """The counts, with ways to show them. Only those ways need more than NumPy."""

    def floors(self, card: Card) -> dict[str, float]:
        return floors_of(self, card)

    def show(self, card: Card | str = "a100") -> None:
        from gpumath.kernels.report import show_report, title
        from gpumath.output.blocks import Heading
        from gpumath.output.page import emit
        from gpumath.specs.naming import card_named

        chosen = card_named(card)
        self.floors(chosen)  # so that a card without CUDA is refused before anything is shown
        emit(Heading(title(self), is_title=True), typeset=True)
        show_report(self, chosen)

    def show_source(self) -> None:
        from gpumath.kernels.report import show_source

        show_source(self)

    def __str__(self) -> str:
        from gpumath.output.page import as_text, gathered

        return as_text(gathered(self.show))

    def _repr_html_(self) -> str:
        from gpumath.output.html_page import fragment
        from gpumath.output.page import gathered

        return fragment(gathered(self.show))

    def __repr__(self) -> str:
        return f"<Report of {self.name}: {super().__repr__()}, {len(self.problems)} problems>"


def launch(
    function: Any, grid: Any, block: Any, args: Sequence[Any], shared_bytes: int = 0
) -> Report:
    """Run a plain function, or one of Numba's, as a kernel. Arrays are changed in place."""
    if not (kernel := function_of(function)):
        raise GpuMathError(f"a kernel must be a function; got a {type(function).__name__}")
    if not isinstance(args, tuple | list):
        raise GpuMathError("give the kernel's arguments as a tuple, such as (a, b, c) or (a,)")
    program = PythonProgram(kernel)
    with _progress(program.name) as progress:
        profile = simulate(program, grid, block, [*map(_unwrapped, args)], shared_bytes, progress)
    report = Report(**vars(profile))
    for line in report.printed:
        print(line)
    for listener in listeners:
        listener(report)
    return report


def _unwrapped(argument: Any) -> Any:
    """Numba's simulator and PyTorch both lend their memory to NumPy."""
    if isinstance(argument, np.ndarray | np.generic) or not hasattr(argument, "__array__"):
        return argument
    try:
        return np.asarray(argument)
    except (TypeError, RuntimeError) as problem:
        raise GpuMathError(f"the simulator needs arrays that NumPy can read: {problem}") from None


@contextmanager
def _progress(name: str) -> Iterator[Callable[[float], None]]:
    start, shown = time.monotonic(), ""
    is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules

    def progress(share: float) -> None:
        nonlocal shown
        seconds = time.monotonic() - start
        text = f"simulating {name}: {share:.0%} of the blocks, {seconds:.0f} s"
        if is_watched and seconds > QUIET_SECONDS and text != shown:
            print(f"\r{(shown := text)}", end="", file=sys.stderr, flush=True)

    try:
        yield progress
    finally:
        if shown:
            print(f"\r{' ' * len(shown)}\r", end="", file=sys.stderr, flush=True)


class Kernel:
    """`kernel[blocks, threads](arguments)` runs it, and gives a Report."""

    def __init__(self, function: Callable[..., Any], signature: str = "") -> None:
        functools.update_wrapper(self, function)
        self.py_func, self.signature = getattr(function, "py_func", function), signature

    def __getitem__(self, configuration: Any) -> Callable[..., Report]:
        if not isinstance(configuration, tuple) or not 2 <= len(configuration) <= 4:
            raise GpuMathError(
                "a launch is written kernel[blocks, threads], or kernel[blocks, threads, stream, "
                "bytes of dynamic shared memory]"
            )
        grid, block, _, shared_bytes = (*configuration, 0, 0)[:4]
        return lambda *arguments: launch(self, grid, block, arguments, shared_bytes)

    def forall(self, threads: int, tpb: int = 0) -> Callable[..., Report]:
        return self[-(-threads // (tpb or 256)), tpb or 256]

    def __call__(self, *_: Any, **__: Any) -> Any:
        name = self.py_func.__name__
        raise GpuMathError(f"{name} runs on the GPU, so launch it: {name}[blocks, threads](...)")
