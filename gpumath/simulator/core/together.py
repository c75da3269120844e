"""What threads do together: barriers for a block, and shuffles and votes for a warp."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpumath.simulator.core.lanes import WARP, Vector
from gpumath.simulator.core.run import Run

ALL_LANES = 2**WARP - 1
# From a lane and the call's number to the lane that it reads.
SHUFFLES: dict[str, Callable[[Vector, Any], Any]] = {
    "up": np.subtract,
    "down": np.add,
    "xor": np.bitwise_xor,
}
# From the lanes that say yes, and all that vote.
VOTES: dict[str, Callable[[Vector, Vector], Any]] = {
    "ballot": lambda yes, members: yes.astype(np.uint32),
    "any": lambda yes, members: yes != 0,
    "all": lambda yes, members: yes == members,
    "eq": lambda yes, members: (yes == 0) | (yes == members),
}


def syncthreads(run: Run) -> None:
    batch, here = run.batch, run.mask.on
    is_everyone = run.mask.count == batch.alive.count
    meeting: Any = slice(None) if is_everyone else batch.blocks_with(here)
    if not is_everyone and (absent := meeting & batch.alive.on & ~here).any():
        lane = int(absent.argmax())
        waiter = int((here & (batch.block_of == batch.block_of[lane])).argmax())
        run.report(
            "barrier",
            f"{batch.name(waiter)} waits at this barrier, but {batch.name(lane)} skips it and goes "
            "on. A GPU may let them through too soon, or may hang. Let the whole block reach the "
            "barrier, and put the `if` around the loads and stores alone.",
        )
    for memory in run.shared.values():
        memory.settle(run, forget=is_everyone or bool(np.all(meeting)))
    batch.clock += 1
    batch.block_synced[meeting] = batch.clock


def syncthreads_and_count(run: Run, predicate: Any) -> tuple[Vector, Vector]:
    """In each lane's block: the threads that say yes, and those that came."""
    syncthreads(run)
    votes = np.reshape([run.mask.on & predicate, run.mask.on], (2, run.batch.blocks, -1))
    yes, came = votes.sum(axis=2, dtype=np.int32)[:, run.batch.block_of]
    return yes, came


def lane_ids(run: Run) -> Vector:
    return np.arange(run.batch.size) % WARP


def _words(on: Vector) -> Vector:
    """For each lane, a bit for each lane of its warp."""
    return np.repeat(np.packbits(on, bitorder="little").view("<u4"), WARP).astype(np.int64)


def _members(run: Run, mask: Any) -> Vector:
    """The lanes that each lane meets. All that its mask names have to be here."""
    named, here = mask & ALL_LANES, _words(run.mask.on)
    if (absent := run.mask.pick(named & _words(run.batch.alive.on) & ~here)).any():
        at = int(np.flatnonzero(absent)[0])
        run.report(
            "barrier",
            f"the mask of {run.batch.name(run.mask.lanes[at])} names lane "
            f"{int(absent[at] & -absent[at]).bit_length() - 1} of its warp, which does not come "
            "here. Make the call outside the `if`, or name only the lanes that make it.",
        )
    members: Vector = named & here
    return members


def syncwarp(run: Run, mask: Any = ALL_LANES) -> None:
    _members(run, mask)
    for memory in run.shared.values():
        memory.settle(run)
    run.batch.clock += 1
    run.batch.warp_synced[run.mask.on] = run.batch.clock


def source_lanes(kind: str, own: Vector, by: Any, width: Any) -> tuple[Vector, Vector]:
    """In groups of `width`; and who finds a lane there, as the rest keep their own value."""
    first = own // width * width
    wanted = first + by % width if kind == "index" else SHUFFLES[kind](own, by % WARP)
    is_found = (wanted >= (0 if kind == "xor" else first)) & (wanted < first + width)
    return np.where(is_found, wanted, own), is_found


def shuffle(run: Run, kind: str, mask: Any, value: Any, by: Any, width: Any = WARP) -> Any:
    if (
        type(mask) is type(by) is type(width) is int
        and mask & ALL_LANES == ALL_LANES
        and run.mask.is_whole_warps
    ):
        wanted, _ = source_lanes(kind, np.arange(WARP), by, width)
        return np.broadcast_to(value, run.batch.size).reshape(-1, WARP).take(wanted, axis=1).ravel()
    members, own = _members(run, mask), lane_ids(run)
    wanted, _ = source_lanes(kind, own, by, width)
    is_there = (members >> wanted & 1).astype(bool)
    if not (found := run.mask.pick(is_there)).all():
        lane = run.mask.lanes[found.argmin()]
        run.report(
            "uninitialised",
            f"{run.batch.name(lane)} takes a value from lane {wanted[lane]} of its warp, which is "
            "not taking part. It gets 0 here, but rubbish on a GPU.",
        )
    values = np.broadcast_to(value, own.shape)[np.arange(own.size) - own + wanted]
    return np.where(is_there, values, np.zeros_like(values))


def vote(run: Run, kind: str, mask: Any, predicate: Any) -> Any:
    members = _members(run, mask)
    return VOTES[kind](members & _words(run.mask.on & predicate), members)


def reduce(run: Run, join: np.ufunc, mask: Any, value: Any) -> Vector:
    members, values = _members(run, mask), np.broadcast_to(value, run.batch.size)
    result, own = values, lane_ids(run)
    for lane in range(WARP):
        theirs = np.repeat(values[lane::WARP], WARP)
        result = np.where((members >> lane & 1) * (own != lane), join(result, theirs), result)
    return result


def match_any(run: Run, mask: Any, value: Any) -> Vector:
    values = np.broadcast_to(value, run.batch.size).reshape(-1, WARP)
    alike = values[:, :, None] == values[:, None, :]
    words = np.packbits(alike, bitorder="little").view("<u4")
    matching: Vector = (words & _members(run, mask)).astype(np.uint32)
    return matching


def match_all(run: Run, mask: Any, value: Any) -> tuple[Vector, Vector]:
    agree = (matching := match_any(run, mask, value)) == _members(run, mask)
    return matching * agree, agree


def active_mask(run: Run) -> Vector:
    return _words(run.mask.on).astype(np.uint32)
