"""How a launch's work is shared among its blocks. A block stays on one SM, so that matters."""

from collections import Counter
from enum import IntEnum

import numpy as np

from gpumath.simulator.core.lanes import Batch, Mask

MOST_OWED = 32  # masks, which are kept alive until they are settled


class Work(IntEnum):
    ARITHMETIC = 0
    REQUESTS = 1
    BARRIERS = 2
    TENSOR = 3
    INSTRUCTIONS = 4


class Shares:
    def __init__(self) -> None:
        self.blocks = {work: Counter[float]() for work in Work}  # how many did so much of it

    def start(self, batch: Batch) -> None:
        self.done, self.owed = np.zeros((len(Work), batch.blocks)), dict[Mask, list[float]]()

    def add(self, mask: Mask, work: Work, amount: float, instructions: float = 1) -> None:
        """Each warp with an active lane does so much of it."""
        if not (owed := self.owed.get(mask)):
            if len(self.owed) == MOST_OWED:
                self._settle()
            owed = self.owed[mask] = [0.0] * len(Work)
        owed[work] += amount
        owed[Work.INSTRUCTIONS] += instructions

    def _settle(self) -> None:
        if self.owed:
            bits = np.stack([mask.bits for mask in self.owed])
            warps = np.count_nonzero(bits.reshape(len(bits), self.done.shape[1], -1), axis=2)
            self.done += np.einsum("mw,mb->wb", [*self.owed.values()], warps)
            self.owed.clear()

    def end(self) -> None:
        self._settle()
        for work in Work:
            self.blocks[work].update(self.done[work].round().tolist())


def busiest_share(blocks: Counter[float], sms: int) -> float:
    """The least share of the work that some SM must get, however the blocks are dealt out."""
    so_far, most = 0, 0.0
    for amount in sorted(blocks, reverse=True):
        so_far += blocks[amount]
        most = max(most, amount * -(-so_far // sms))
    return max(1 / sms, most / (sum(amount * n for amount, n in blocks.items()) or 1))
