"""Global, shared, local and constant memory: each holds data, and counts and checks its use."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpumath.basics.errors import GpuMathError
from gpumath.simulator.core.lanes import WARP, Batch, Vector
from gpumath.simulator.core.races import Clash, History
from gpumath.simulator.core.requests import APART, SECTOR, Pattern, distinct, joined
from gpumath.simulator.core.run import Run

MOST_WAITING = 1024  # shared loads that are put off until the next barrier
VERBS = {"read": "reads", "write": "writes", "atomic": "updates"}
PAST = {"read": "read", "write": "wrote", "atomic": "updated atomically"}

Type = np.dtype[Any]


class Place(NamedTuple):
    """One element for each lane, at base + shift bytes into a memory."""

    dtype: Type
    base: Any  # a vector, or 0 if all lanes want the same
    shift: int
    name: Callable[[int], str]  # as one lane would write it, such as tile[3, 4]


def is_within(run: Run, index: Any, size: Any) -> bool:
    """Is it from 0 up to the size, in every active lane?"""
    if type(size) is not int:
        return not run.mask.pick((index < 0) | (index >= size)).any()
    return bool(
        0 <= (index if type(index) is int else run.mask.pick(index).view("u8").max()) < size
    )


def check_bounds(
    run: Run, index: Any, size: Any, name: Callable[[int], str], extent: Callable[[int], str]
) -> None:
    """`name` and `extent` put what one lane wants, and what there is, in the front end's words."""
    if not is_within(run, index, size):
        lane = run.mask.lanes[run.mask.pick((index < 0) | (index >= size)).argmax()]
        raise GpuMathError(
            f"{run.batch.name(lane)} wants {name(lane)}, which is out of bounds: {extent(lane)}. "
            "A GPU would not check, and would use what lies there."
        )


class Memory:
    """Constant memory, which is neither counted nor written. The other kinds build on it."""

    def __init__(self, data: Vector) -> None:
        self.data = data  # bytes

    def reach(
        self, run: Run, kind: str, place: Place, values: Vector | None = None
    ) -> tuple[int, Vector]:
        """Count and check an access. Gives an element, and each active lane's distance from it."""
        if kind != "read":
            raise GpuMathError("this array is a constant; to write one, pass it as an argument")
        pattern, start = _pattern_of(run, place)
        return start // pattern.width, pattern.elements

    def load(self, run: Run, place: Place) -> Vector:
        first, at = self.reach(run, "read", place)
        return run.mask.spread(self.data.view(place.dtype)[first:].take(at))

    def store(self, run: Run, place: Place, value: Any) -> None:
        run.stores += 1
        first, at = self.reach(run, "write", place, values := run.mask.pick(value))
        self.data.view(place.dtype)[first:][at] = values


def _pattern_of(run: Run, place: Place) -> tuple[Pattern, int]:
    pattern, lowest = run.patterns.of(run.mask, place.base, place.dtype.itemsize)
    return pattern, lowest + place.shift


class Watched(Memory):
    """Memory that several threads can reach. A cell is its narrowest element."""

    def __init__(self, data: Vector, cell_bytes: int) -> None:
        super().__init__(data)
        self.cell_bytes, self.history = cell_bytes, History(data.size // cell_bytes)

    def cells(self, positions: Vector, width: int) -> Vector:
        if (parts := width // self.cell_bytes) == 1:
            return positions
        return np.ravel(np.add.outer(positions * parts, np.arange(parts)))

    def check(self, run: Run, kind: str, place: Place, at: Vector, values: Vector | None) -> None:
        cells, lanes = self.cells(at, place.dtype.itemsize), run.mask.lanes
        parts, idle = cells.size // at.size, None
        if values is not None:
            idle = np.repeat(_same(self.data.view(place.dtype)[at], values), parts)
        every = np.repeat(lanes, parts)
        for clash in self.history.clashes(run.batch, kind, cells, every, run.line_id, idle):
            _report_race(run, kind, place, every[clash.at], clash)
        if values is not None:
            self._check_one_store(run, place, at, values)

    def _check_one_store(self, run: Run, place: Place, at: Vector, values: Vector) -> None:
        """Lanes of one statement may race with each other. Store, and see whose value is lost."""
        data, lanes = self.data.view(place.dtype), run.mask.lanes
        data[at] = values
        if (lost := np.flatnonzero(~_same(data[at], values))).size:
            winner = np.flatnonzero(at == at[lost[0]])[-1]
            clash = Clash(0, "write", int(lanes[lost[0]]), run.line_id)
            _report_race(run, "write", place, lanes[winner], clash)

    def record(self, batch: Batch, kind: str, cells: Vector, lanes: Vector, line: int) -> None:
        self.history.record(batch, kind, cells, np.repeat(lanes, cells.size // lanes.size), line)


class Global(Watched):
    def __init__(self, data: Vector, cell_bytes: int, is_watched: bool, is_writable: bool) -> None:
        super().__init__(data, cell_bytes)
        self.is_watched, self.is_writable = is_watched, is_writable
        self.fetched, self.written = np.zeros((2, data.size // SECTOR + 1), bool)
        self.lent_by: list[tuple[Vector, Vector]] = []  # a user's array, and its copy in the data

    def reach(
        self, run: Run, kind: str, place: Place, values: Vector | None = None
    ) -> tuple[int, Vector]:
        pattern, start = _pattern_of(run, place)
        sectors, first = pattern.sectors(start) + start // SECTOR, start // pattern.width
        if kind != "write":
            self.fetched[sectors[~self.written[sectors]] if self.is_watched else sectors] = True
        if kind != "read":
            if not self.is_writable:
                raise GpuMathError("this array is read-only; pass a copy of it")
            self.written[sectors] = True
        if kind == "atomic":
            _count_atomic(run, pattern.elements)
        else:
            cost, counts = pattern.in_global(start), run.counts
            counts.global_requests += run.mask.warps
            counts.global_sectors += cost.sectors
            counts.fewest_sectors += cost.fewest_sectors
            counts.as_written.update(cost.requests)
            counts.merged.update(cost.requests)
        if self.is_watched:
            self.check(run, kind, place, at := pattern.elements + first, values)
            self.record(run.batch, kind, self.cells(at, pattern.width), run.mask.lanes, run.line_id)
        return first, pattern.elements

    def give_back(self) -> None:
        for array, copy in self.lent_by:
            if array.flags.writeable and self.written.any():
                array[...] = copy

    @property
    def dram_bytes(self) -> int:
        return SECTOR * int(np.count_nonzero(self.fetched) + np.count_nonzero(self.written))


class Shared(Watched):
    """One array, with a copy for each block.

    Loads wait in a list until the next store or barrier. That is where a compiler could join them;
    and at a barrier they can race no more, so most are never recorded.
    """

    def __init__(self, batch: Batch, size: int, cell_bytes: int) -> None:
        self.size, self.block_bytes = size, -(-size // 16) * 16
        super().__init__(np.zeros(batch.blocks * self.block_bytes, np.uint8), cell_bytes)
        self.filled, self.is_all_filled = np.zeros(self.history.cells, bool), False
        self.waiting: dict[tuple[Pattern, int], int] = {}  # the line that made each load

    def admit(self, width: int) -> None:
        """Dynamic shared memory may be seen as several types."""
        if (parts := self.cell_bytes // width) > 1:
            self.history.split_cells(parts)
            self.cell_bytes, self.filled = width, np.repeat(self.filled, parts)

    def reach(
        self, run: Run, kind: str, place: Place, values: Vector | None = None
    ) -> tuple[int, Vector]:
        pattern, start = _pattern_of(run, place)
        first, elements = (
            start // pattern.width,
            pattern.in_blocks(run.batch.width, self.block_bytes),
        )
        if kind != "read" or len(self.waiting) >= MOST_WAITING:
            self.settle(run)
        if kind != "read" or self.history.records or not self.is_all_filled:
            self._watch(run, kind, place, elements + first, values)
        if kind == "atomic":
            _count_atomic(run, elements)
        else:
            self._count(run, pattern, start, is_load=kind == "read")
        return first, elements

    def _watch(self, run: Run, kind: str, place: Place, at: Vector, values: Vector | None) -> None:
        cells = self.cells(at, place.dtype.itemsize)
        if kind != "write" and not self.is_all_filled and not self.filled[cells].all():
            unfilled = int(np.argmin(self.filled[cells])) * at.size // cells.size
            report_unwritten(run, place, run.mask.lanes[unfilled], "Shared memory")
        self.check(run, kind, place, at, values)
        if kind != "read":
            self.filled[cells] = True
            self.record(run.batch, kind, cells, run.mask.lanes, run.line_id)

    def _count(self, run: Run, pattern: Pattern, start: int, is_load: bool) -> None:
        cost, counts = pattern.in_shared(start, pattern.width, is_load), run.counts
        counts.shared_requests += run.mask.warps
        counts.shared_wavefronts += cost.wavefronts
        counts.bank_conflicts += cost.conflicts
        counts.as_written.update(cost.requests)
        if is_load:
            self.waiting.setdefault((pattern, start), run.line_id)
        else:
            counts.merged.update(cost.requests)

    def settle(self, run: Run, forget: bool = False) -> None:
        """Deal with the loads that wait. `forget` says that every block has met at a barrier."""
        by_pattern: dict[Pattern, dict[int, int]] = {}
        for (pattern, start), line in self.waiting.items():
            by_pattern.setdefault(pattern, {})[start] = line
            if not forget:
                at = pattern.in_blocks(run.batch.width, self.block_bytes) + start // pattern.width
                self.record(
                    run.batch, "read", self.cells(at, pattern.width), pattern.mask.lanes, line
                )
        lines = list(run.numbered) if by_pattern else []
        for pattern, loads in by_pattern.items():
            run.by_line[lines[min(loads.values()) - 1]].merged.update(joined(pattern, set(loads)))
        self.waiting.clear()
        if forget:
            self.history.records.clear()
            used = self.filled.reshape(run.batch.blocks, -1)[:, : self.size // self.cell_bytes]
            self.is_all_filled = bool(used.all())


class Local(Memory):
    """Each thread's own array. It is taken to live in registers, and so costs nothing."""

    def __init__(self, batch: Batch, size: int, dtype: Type) -> None:
        super().__init__(np.zeros((size, batch.size), dtype))
        self.filled = np.zeros(self.data.shape, bool)

    def reach(self, run: Run, kind: str, place: Place, values: Vector | None = None) -> Any:
        raise GpuMathError("atomics work on global and shared arrays, and not on local ones")

    def _at(self, run: Run, place: Place) -> Any:
        element = (place.base + place.shift) // place.dtype.itemsize
        if run.mask.is_full and isinstance(element, int):
            return element
        return run.mask.pick(element), run.mask.lanes

    def load(self, run: Run, place: Place) -> Vector:
        if not (filled := self.filled[at := self._at(run, place)]).all():
            report_unwritten(run, place, run.mask.lanes[np.argmin(filled)], "A local array")
        return run.mask.spread(self.data[at].copy())

    def store(self, run: Run, place: Place, value: Any) -> None:
        at, run.stores = self._at(run, place), run.stores + 1
        self.data[at], self.filled[at] = run.mask.pick(value), True


def _same(a: Vector, b: Vector) -> Vector:
    alike: Vector = (a == b) | ((a != a) & (b != b))  # NaN equals nothing, not even itself
    return alike


def _count_atomic(run: Run, at: Vector) -> None:
    run.counts.atomic_requests += run.mask.warps
    run.counts.atomic_collisions += at.size - distinct(run.mask.lanes // WARP << APART | at).size


def report_unwritten(run: Run, place: Place, lane: int, what: str) -> None:
    run.report(
        "uninitialised",
        f"{run.batch.name(lane)} reads {place.name(lane)} before anything has written it. {what} "
        "starts as zeros here, but as rubbish on a GPU.",
    )


def _report_race(run: Run, kind: str, place: Place, lane: int, earlier: Clash) -> None:
    batch, line = run.batch, list(run.numbered)[earlier.line - 1]
    if earlier.lane // batch.width != lane // batch.width:
        cure = "No barrier can order two blocks: use an atomic, or a second launch."
    elif line == run.line and kind == earlier.kind:
        cure = "Give each thread a place of its own, or use an atomic."
    elif line == run.line:
        cure = f"Read into a variable, call {run.words.barrier} and then write; or use an atomic."
    else:
        cure = f"Put {run.words.barrier} between the two."
    run.report(
        "race",
        f"{batch.name(lane)} {VERBS[kind]} {place.name(lane)}, which {batch.name(earlier.lane)} "
        f"{PAST[earlier.kind]} on {line.named(run.program.heading)}. That is a race: on a GPU "
        f"either may come first. {cure}",
        other=line,
    )
