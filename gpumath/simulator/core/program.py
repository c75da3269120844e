"""The seam: what a front end gives the core.

A front end owns control flow and variables. For all else it calls the core, so that each rule is
written once: run.step for a statement, memory.py for loads, stores and allocation, atomics.py,
together.py for barriers and shuffles, and loops.py for each round of a loop.
"""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any, NamedTuple, Protocol

from gpumath.basics.errors import GpuMathError


class Line(NamedTuple):
    file: str
    number: int
    text: str

    def named(self, beside: "Line") -> str:
        """With its file, unless that is the other line's too."""
        file = "" if self.file == beside.file else f" of {PurePath(self.file).name}"
        return f"line {self.number}{file}"


class Words(NamedTuple):
    """How a language writes what the core's messages mention."""

    language: str  # for colouring its source
    launch: str
    round_up: str
    barrier: str
    warp_barrier: str
    shuffle: str
    fence: str
    atomic: str
    counted: str  # what the counts are of
    narrow_numbers: str  # how to keep arithmetic in fp32


class Program(Protocol):
    name: str
    heading: Line  # where the mistakes of the launch itself are reported
    words: Words
    most_threads: int  # in a launch, which is as many as the front end can run in minutes

    def bind(self, run: Any, arguments: Sequence[Any]) -> None:
        """Take the launch's arguments, and give the run their memory. A launch may start again."""

    def run_batch(self, run: Any) -> None:
        """Run all the threads of run.batch to their end."""

    def finish(self, run: Any) -> None:
        """The launch has succeeded: hand back what it wrote, and any counts that were kept."""

    def source(self) -> list[Line]:
        """The kernel's lines, and then those of the functions that it called."""


class KernelError(GpuMathError):
    """A mistake that has been traced to its line."""

    def __init__(self, line: Line, cause: object, kernel: Line | None = None) -> None:
        super().__init__(f"{line.named(kernel or line)}, `{line.text.strip()}`: {cause}")
        self.line = line.number
