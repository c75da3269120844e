"""Memory that several threads can reach: checking an access for races, and reporting one."""

import numpy as np

from gpumath.simulator.core.lanes import WARP, Vector
from gpumath.simulator.core.memory import Memory, Place
from gpumath.simulator.core.races import Clash, History
from gpumath.simulator.core.run import Run

VERBS = {"read": "reads", "peek": "reads", "write": "writes", "atomic": "updates"}
PAST = {"read": "read", "peek": "read", "write": "wrote", "atomic": "updated atomically"}


class Watched(Memory):
    """A cell is its narrowest element."""

    cell_bytes: int
    history: History

    def cells(self, elements: Vector, width: int) -> Vector:
        if (parts := width // self.cell_bytes) == 1:
            return elements
        return np.ravel(np.add.outer(elements * parts, np.arange(parts)))

    def check(self, run: Run, kind: str, place: Place, at: Vector, values: Vector | None) -> bool:
        """Would these lanes be safe at these elements, whatever the values?"""
        cells, is_safe = self.cells(at, place.pattern.width), True
        lanes = np.repeat(run.mask.lanes, parts := cells.size // at.size)
        for earlier, racing, records in self.history.clashes(run.batch, kind, cells, lanes):
            is_safe = False
            if values is not None and earlier == "write":  # one line may store one value twice
                is_idle = _same(self.typed(place.dtype)[at], values)[racing // parts]
                keep = ~is_idle | (self.history.lines(records) != run.line_id)
                racing, records = racing[keep], records[keep]
            if racing.size:
                clash = self.history.clash(run.batch, earlier, int(records[0]))
                _report_race(run, kind, place, lanes[racing[0]], clash)
        return (values is None or self._check_one_store(run, place, at, values)) and is_safe

    def _check_one_store(self, run: Run, place: Place, at: Vector, values: Vector) -> bool:
        """Lanes of one statement may race with each other. Store, and see whose value is lost."""
        if self.are_apart(run, place):
            return True
        data, lanes = self.typed(place.dtype), run.mask.lanes
        data[at] = values
        if (lost := np.flatnonzero(~_same(data[at], values))).size:
            winner = np.flatnonzero(at == at[lost[0]])[-1]
            clash = Clash("write", int(lanes[lost[0]]), run.line_id)
            _report_race(run, "write", place, lanes[winner], clash)
        return False

    def are_apart(self, run: Run, place: Place) -> bool:
        """Has each lane an element of its own?"""
        return place.pattern.is_apart

    def record(self, run: Run, kind: str, cells: Vector, lanes: Vector, line: int) -> None:
        self.history.record(
            run.batch, kind, cells, np.repeat(lanes, cells.size // lanes.size), line
        )


def _same(a: Vector, b: Vector) -> Vector:
    alike: Vector = (a == b) | ((a != a) & (b != b))  # NaN equals nothing, not even itself
    return alike


def _report_race(run: Run, kind: str, place: Place, lane: int, earlier: Clash) -> None:
    batch, words, line = run.batch, run.words, list(run.numbered)[earlier.line - 1]
    if earlier.lane // batch.width != lane // batch.width:
        cure = "No barrier can order two blocks: use an atomic, or a second launch."
    elif place.manner == "volatile" and earlier.lane // WARP == lane // WARP:
        cure = (
            "Since Volta a warp's lanes need not keep in step, and volatile does not make them. "
            f"Use {words.shuffle}, or put {words.warp_barrier} between each read and write."
        )
    elif line == run.line and kind == earlier.kind:
        cure = "Give each thread a place of its own, or use an atomic."
    elif line == run.line:
        cure = f"Read into a variable, call {words.barrier} and then write; or use an atomic."
    else:
        cure = f"Put {words.barrier} between the two."
    run.report(
        "race",
        f"{batch.name(lane)} {VERBS[kind]} {place.name(lane)}, which {batch.name(earlier.lane)} "
        f"{PAST[earlier.kind]} on {line.named(run.program.heading)}. That is a race: on a GPU "
        f"either may come first. {cure}",
        other=line,
    )
