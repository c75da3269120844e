"""The state of a launch that is under way, which every part of the simulator shares."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from gpumath.basics.errors import GpuMathError
from gpumath.simulator.counts import Counts, Problem
from gpumath.simulator.lanes import Batch
from gpumath.simulator.numbers import FLOAT32, FLOAT64
from gpumath.simulator.races import LINE_BITS
from gpumath.simulator.requests import Patterns
from gpumath.simulator.syntax import Line, Source

MOST_ROUNDS = 1_000_000  # of all loops, in all batches
TOO_LONG = (
    f"the launch needs over {MOST_ROUNDS:,} rounds of its loops, which is the simulator's limit"
)
SMALLER = "Try a smaller problem: the counts for each warp will be much the same."
LANE_FORMATS = {FLOAT32: "fp32", FLOAT64: "fp64"}


class Run:
    def __init__(self, dynamic_bytes: int, progress: Callable[[float], None]) -> None:
        self.dynamic_bytes, self.static_bytes = dynamic_bytes, 0
        self.progress, self.share_done = progress, 0.0
        self.patterns = Patterns()
        self.sources: dict[object, Source] = {}
        self.constants: dict[object, Any] = {}  # the names that kernels take from outside
        self.by_line: dict[Line, Counts] = defaultdict(Counts)
        self.numbered: dict[Line, int] = {}  # from 1, for the records of races.py
        self.problems: dict[object, Problem] = {}
        self.widened: dict[int, None] = {}
        self.printed: list[str] = []
        self.rounds = self.stores = 0
        self.call: object = None  # the syntax of the call being made, which names a shared array

    def start(self, batch: Batch) -> None:
        self.batch, self.mask = batch, batch.threads
        self.shared: dict[object, Any] = {}  # this batch's memories, by where they are declared
        self.local_bytes: dict[object, int] = {}

    def at(self, line: Line) -> None:
        self.line, self.counts = line, self.by_line[line]

    def step(self, line: Line) -> None:
        """The active lanes run a statement."""
        self.at(line)
        self.counts.warp_steps += self.mask.warps
        self.counts.active_lanes += self.mask.count

    @property
    def line_id(self) -> int:
        if len(self.numbered) == 2**LINE_BITS - 1:
            raise GpuMathError("the kernel has more lines than the simulator can watch")
        return self.numbered.setdefault(self.line, len(self.numbered) + 1)

    def report(self, kind: str, message: str, other: object = None) -> None:
        """Once for each line, or each pair of lines."""
        problem = Problem(kind, self.line.number, f"Line {self.line.number}: {message}")
        self.problems.setdefault((kind, frozenset([self.line, other])), problem)

    def computed(self, kind: str, result: Any, *operands: Any) -> Any:
        """Count a "multiply" or an "add". What all lanes share, a compiler works out only once."""
        if isinstance(result, np.ndarray) and (fmt := LANE_FORMATS.get(result.dtype)):
            self.counts.operations[fmt, kind] += self.mask.count
        return self.widens(result, *operands)

    def widens(self, result: Any, *operands: Any) -> Any:
        if result.dtype == FLOAT64 and any(each.dtype == FLOAT32 for each in operands):
            self.widened[self.line.number] = None
        return result

    def expect_rounds(self, more: int) -> None:
        if self.rounds + more > MOST_ROUNDS:
            raise GpuMathError(f"{TOO_LONG}. {SMALLER}")

    def next_round(self) -> None:
        self.rounds += 1
        if self.rounds % 256 == 0:
            self.expect_rounds(0)
            self.progress(self.share_done)
