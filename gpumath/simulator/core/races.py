"""Finding races, which running in lock-step would hide.

Two threads race if they touch one place with no barrier between, unless both read or both use
atomics. For each place and kind of access we keep the lowest and the highest thread that made one
since it was last ordered. If any thread of a set is unordered with a newcomer, one of those two is.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpumath.simulator.core.lanes import WARP, Batch, Vector

# A peek is a read that expects atomics to change the place under it.
CLASHES = {
    "read": ("write", "atomic"),
    "peek": ("write",),
    "write": ("write", "read", "atomic", "peek"),
    "atomic": ("write", "read"),
}
# A record packs the thread, the barrier clock and the line's number, in that order. 0 is none.
CLOCK_BITS, LINE_BITS = 23, 12
NO_LOWEST = np.iinfo(np.int64).max


class Clash(NamedTuple):
    """The earlier of two accesses."""

    kind: str
    lane: int
    line: int


class History:
    def __init__(self, cells: int) -> None:
        self.cells = cells
        self.records: dict[str, Vector] = {}

    def clashes(
        self, batch: Batch, kind: str, cells: Vector, lanes: Vector
    ) -> Iterator[tuple[str, Vector, Vector]]:
        """An earlier kind of access, the positions of these that race with one, and its records."""
        for earlier in CLASHES[kind]:
            for ends in self.records.get(earlier, ()):
                if (racing := _unordered(batch, old := ends[cells], lanes)).size:
                    yield earlier, racing, old[racing]

    @staticmethod
    def lines(records: Vector) -> Vector:
        lines: Vector = records % 2**LINE_BITS
        return lines

    @staticmethod
    def clash(batch: Batch, kind: str, record: int) -> Clash:
        lane = (record >> CLOCK_BITS + LINE_BITS) - batch.first_lane
        return Clash(kind, lane, record % 2**LINE_BITS)

    def record(self, batch: Batch, kind: str, cells: Vector, lanes: Vector, line: int) -> None:
        if kind not in self.records:
            self.records[kind] = np.zeros((2, self.cells), np.int64)
        new = (batch.first_lane + lanes) << CLOCK_BITS + LINE_BITS | batch.clock << LINE_BITS | line
        lowest, highest = self.records[kind]
        for ends, keep, nobody in ((lowest, np.minimum, NO_LOWEST), (highest, np.maximum, 0)):
            is_past = np.ones(cells.size, bool)
            is_past[_unordered(batch, ends[cells], lanes)] = False
            ends[cells[is_past]] = nobody
            keep.at(ends, cells, new)

    def split_cells(self, parts: int) -> None:
        """For memory that turns out to hold a narrower type as well."""
        self.cells *= parts
        self.records = {kind: np.repeat(ends, parts, axis=1) for kind, ends in self.records.items()}


def _unordered(batch: Batch, records: Vector, lanes: Vector) -> Vector:
    """The positions of those records that nothing orders before what these lanes do now."""
    others = (records >> CLOCK_BITS + LINE_BITS) - batch.first_lane
    at = np.flatnonzero((records != 0) & (others != lanes))
    if not at.size:
        return at
    other, lane, then = others[at], lanes[at], (records[at] >> LINE_BITS) % 2**CLOCK_BITS
    by_block = (other // batch.width == lane // batch.width) & (batch.block_synced[lane] > then)
    both_synced = np.minimum(batch.warp_synced[lane], batch.warp_synced[other % batch.size]) > then
    unordered: Vector = at[~(by_block | ((other // WARP == lane // WARP) & both_synced))]
    return unordered
