"""The state of a launch that is under way, which every part of the simulator shares."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from gpumath.basics.errors import GpuMathError
from gpumath.simulator.core.counts import Counts, Problem
from gpumath.simulator.core.fences import Fences
from gpumath.simulator.core.lanes import NOBODY, Batch, Mask
from gpumath.simulator.core.ordering import Order
from gpumath.simulator.core.program import KernelError, Line, Program
from gpumath.simulator.core.queues import Queues
from gpumath.simulator.core.races import LINE_BITS
from gpumath.simulator.core.requests import Cost, Patterns
from gpumath.simulator.core.shares import Shares, Work

MOST_PRINTED = 4096  # lines; a GPU's buffer for them overflows too
MOST_UNCOUNTED = 4096
FLOAT32, FLOAT64 = np.dtype("float32"), np.dtype("float64")
NARROW, WIDE = (FLOAT32, np.dtype("complex64")), (FLOAT64, np.dtype("complex128"))
LANE_FORMATS = {FLOAT32: "fp32", FLOAT64: "fp64"}


class Pace:
    """Whoever is waiting for a launch is told how it is going. This one tells nobody."""

    def progress(self, share: float) -> None:
        pass

    def remark(self, sentence: str) -> None:
        pass


class Run:
    def __init__(self, program: Program, dynamic_bytes: int, pace: Pace) -> None:
        self.program, self.words, self.pace = program, program.words, pace
        self.dynamic_bytes, self.static_bytes = dynamic_bytes, 0
        self.patterns = Patterns()
        self.spent: dict[tuple[Line, Cost], int] = defaultdict(int)  # and not yet in the counts
        self.arrays: list[Any] = []  # the global memories that it can reach
        self.is_alone = False  # there is one thread, with nobody to race
        self.has_fp64_data = self.has_tickets = False
        self.fences, self.shares = Fences(), Shares()
        self.queues: dict[object, Queues] = defaultdict(Queues)  # by memory
        self.by_line: dict[Line, Counts] = defaultdict(Counts)
        self.numbered: dict[Line, int] = {}  # from 1, for the records of races.py
        self.problems: dict[object, Problem] = {}
        self.warnings: dict[str, None] = {}  # of what a GPU, or its compiler, would do otherwise
        self.widened: dict[int, None] = {}
        self.printed: list[str] = []
        self.rounds = self.stores = 0
        self.batches, self.batches_done = 1, 0
        self.foreseen = range(0)  # the rounds that this batch's longest loop is known to fill
        self.line = program.heading
        self.site: object = None  # the declaration being run, which tells one array from another

    def start(self, batch: Batch) -> None:
        self.batch, self.mask, self.order = batch, batch.threads, Order(batch)
        self.fences.start(self.order)
        self.shares.start(batch)
        self.shared: dict[object, Any] = {}  # this batch's memories, by where they are declared
        self.local_bytes: dict[object, int] = {}

    def end_batch(self) -> None:
        for memory in self.shared.values():
            memory.settle(self, forget=True)
        self.fences.end()
        self.shares.end()

    def at(self, line: Line) -> None:
        self.line, self.counts = line, self.by_line[line]

    def step(self, line: Line) -> None:
        """The active lanes run a statement."""
        self.at(line)
        self.counts.warp_steps += self.mask.warps
        self.counts.active_lanes += self.mask.count

    def add_steps(self, line: Line, steps: int, warps: int, lanes: int) -> Counts:
        """For a front end that keeps its own tally: so many warps and lanes ran so many steps."""
        counts = self.by_line[line]
        counts.warp_steps += steps * warps
        counts.active_lanes += steps * lanes
        return counts

    def leave(self) -> None:
        """The active lanes return from the kernel. Nobody waits for them after that."""
        alive = self.batch.alive
        self.batch.alive = (
            NOBODY if alive.count == self.mask.count else Mask(alive.on & ~self.mask.on)
        )

    def spend(self, cost: Cost) -> None:
        self.spent[self.line, cost] += 1
        self.shares.add(self.mask, Work.REQUESTS, cost.each)
        if len(self.spent) > MOST_UNCOUNTED:
            self.count_up()

    def count_up(self) -> None:
        for (line, cost), times in self.spent.items():
            self.by_line[line].add(cost, times)
        self.spent.clear()

    @property
    def line_id(self) -> int:
        if len(self.numbered) == 2**LINE_BITS - 1:
            raise GpuMathError("the kernel has more lines than the simulator can watch")
        return self.numbered.setdefault(self.line, len(self.numbered) + 1)

    def located(self, cause: GpuMathError, line: Line | None = None) -> GpuMathError:
        if isinstance(cause, KernelError):
            return cause
        return KernelError(line or self.line, cause, self.program.heading)

    def report(self, kind: str, message: str, other: object = None) -> None:
        """Once for each line, or each pair of lines."""
        problem = Problem(kind, self.line.number, self._about(self.line, message))
        self.problems.setdefault((kind, frozenset([self.line, other])), problem)

    def warn(self, line: Line, message: str) -> None:
        self.warnings[self._about(line, message)] = None

    def _about(self, line: Line, message: str) -> str:
        return f"L{line.named(self.program.heading)[1:]}: {message}"

    def write_lines(self, line_of: Callable[[int], str]) -> None:
        """What each active lane prints."""
        self.printed += map(line_of, self.mask.lanes[: MOST_PRINTED + 1 - len(self.printed)])
        if len(self.printed) > MOST_PRINTED:
            self.printed[MOST_PRINTED:] = [f"(only the first {MOST_PRINTED:,} lines are printed)\n"]

    def computed(self, kind: str, result: Any, *operands: Any) -> Any:
        """Count a "multiply" or an "add". What all lanes share, a compiler works out only once."""
        if isinstance(result, np.ndarray) and (fmt := LANE_FORMATS.get(result.dtype)):
            self._count_floats(fmt, kind, 1)
        elif isinstance(result, np.ndarray) and result.dtype.kind == "c":
            fmt, is_full = LANE_FORMATS[result.real.dtype], all(map(np.iscomplexobj, operands))
            if kind == "multiply":  # (a + bi)(c + di) = (ac - bd) + (ad + bc)i
                self._count_floats(fmt, kind, 4 if is_full else 2)
            self._count_floats(fmt, "add", 2 if is_full else int(kind == "add"))
        return self.widens(result, *operands)

    def _count_floats(self, fmt: str, kind: str, times: int) -> None:
        self.counts.operations[fmt, kind] += times * self.mask.count
        self.counts.float_steps[kind] += times * self.mask.warps
        self.shares.add(self.mask, Work.ARITHMETIC, times, times / 2)

    def count_integers(self, steps: int, division_slots: int) -> None:
        self.counts.integer_steps += steps * self.mask.warps
        self.counts.division_slots += division_slots * self.mask.warps
        self.shares.add(self.mask, Work.INSTRUCTIONS, steps / 2 + division_slots, 0)

    def widens(self, result: Any, *operands: Any) -> Any:
        if result.dtype in WIDE and any(each.dtype in NARROW for each in operands):
            self.widened[self.line.number] = None
        return result
