"""What barriers put in order: which of another thread's accesses are sure to be over by now.

A clock ticks at each barrier and fence, and every access is stamped with it. A lane knows of the
accesses that another made before they last met. A barrier does not wait for a thread that has
returned, as all that it did is over, so such a thread counts as having come.
"""

import numpy as np

from gpumath.simulator.core.lanes import WARP, Batch, Mask, Vector

ALL_LANES = 2**WARP - 1


class Order:
    def __init__(self, batch: Batch) -> None:
        self.batch, self.clock = batch, 0
        self.block_met, self.warp_met = np.zeros((2, batch.size), np.int64)
        # Once parts of a warp have met: by warp and lane, when it last heard of each other lane.
        self.heard: Vector | None = None

    def block_meets(self, lanes: Vector | slice) -> None:
        self.clock += 1
        self.block_met[lanes] = self.clock

    def warps_meet(self, here: Mask, members: Vector) -> None:
        """Each lane here has a word of `members`, with a bit for each lane that it meets."""
        self.clock += 1
        if (is_whole := members == ALL_LANES).all():
            self.warp_met[here.on] = self.clock
            return
        self.warp_met[here.lanes[is_whole]] = self.clock
        if self.heard is None:
            self.heard = np.zeros((self.batch.size // WARP, WARP, WARP), np.int32)
        for word in np.unique(members[~is_whole & (members > 0)]).tolist():
            warps = np.unique(here.lanes[members == word] // WARP)[:, None]
            group = np.flatnonzero(word >> np.arange(WARP) & 1)
            news = self.heard[warps, group].max(axis=1, keepdims=True)  # each tells all it knows
            news[..., group] = self.clock
            self.heard[warps, group] = news

    def known(self, lane: Vector, other: Vector) -> Vector:
        """The time before which the other's accesses are over. An earlier batch's is negative."""
        width, in_warp = self.batch.width, self.warp_met[lane]
        if self.heard is not None:
            in_warp = np.maximum(in_warp, self.heard[lane // WARP, lane % WARP, other % WARP])
        in_block = self.block_met[lane] * (other // width == lane // width)
        time: Vector = np.maximum(in_block, in_warp * (other // WARP == lane // WARP))
        return time

    def known_to_any(self, on: Vector) -> Vector:
        """The same for every lane, as the best informed of these lanes knows it."""
        by_warp = on.reshape(-1, WARP)
        in_warp = (self.warp_met.reshape(-1, WARP) * by_warp).max(axis=1).repeat(WARP)
        if self.heard is not None:
            in_warp = np.maximum(in_warp, (self.heard * by_warp[..., None]).max(axis=1).ravel())
        time: Vector = np.maximum(self.block_met * self.batch.blocks_with(on), in_warp)
        return time
