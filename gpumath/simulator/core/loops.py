"""The limits on loops, and the watch for one that never ends."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gpumath.basics.errors import GpuMathError
from gpumath.simulator.core.run import Run

MOST_ROUNDS = 1_000_000  # of all loops, in all batches
MOST_OPEN_ROUNDS = 100_000  # of a loop with no known end, with those of the loops inside it
SMALLER = "Try a smaller problem: the counts for each warp will be much the same."
WAITING = (
    "If a thread waits here for another, that is the cause: the simulator runs a warp in "
    "lock-step, and blocks one batch after another"
)


def expect_rounds(run: Run, more: int) -> None:
    if run.rounds + more > MOST_ROUNDS:
        raise GpuMathError(
            f"the launch needs over {MOST_ROUNDS:,} rounds of its loops, which is the simulator's "
            f"limit. {SMALLER}"
        )


def next_round(run: Run) -> None:
    run.rounds += 1
    if run.rounds % 256 == 0:
        expect_rounds(run, 0)
        run.progress(run.share_done)


class Watch:
    """Over a loop with no known end. A round that changes nothing is followed by its like."""

    def __init__(self, run: Run) -> None:
        self.run, self.first_round = run, run.rounds
        self.last: list[Any] = []

    def round(self, number: int, variables: Iterable[Any]) -> None:
        run = self.run
        if number % 64 >= 62:
            now = [np.int64(run.mask.count), np.int64(run.stores), *variables]
            if number % 2 and len(now) == len(self.last) and all(map(_are_equal, now, self.last)):
                raise GpuMathError(
                    f"this loop never ends for {self._who}: a round changes nothing. {WAITING}"
                )
            self.last = now
        if run.rounds - self.first_round > MOST_OPEN_ROUNDS:
            raise GpuMathError(
                f"this loop seems endless: {self._who} is still in it after {MOST_OPEN_ROUNDS:,} "
                "rounds, counting any loops inside it, and that is the simulator's limit"
            )

    @property
    def _who(self) -> str:
        return self.run.batch.name(self.run.mask.lanes[0])


def _are_equal(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray | np.generic) and isinstance(b, np.ndarray | np.generic):
        return bool(np.all(a == b))
    return a is b
