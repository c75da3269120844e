"""What threads do together: barriers and fences, and shuffles and votes for a warp."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpumath.simulator.core.fences import warp_groups
from gpumath.simulator.core.lanes import WARP, Vector
from gpumath.simulator.core.ordering import ALL_LANES
from gpumath.simulator.core.run import Run
from gpumath.simulator.core.shares import Work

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
    run.order.block_meets(meeting)
    run.by_line[run.line].barriers += run.mask.warps
    run.shares.add(run.mask, Work.BARRIERS, 1)
    if run.fences.is_used:
        run.fences.meet(np.where(batch.blocks_with(here), batch.block_of, -1))


def fence(run: Run, is_far: bool) -> None:
    """`is_far` says that it holds for other blocks too."""
    for memory in run.shared.values():
        memory.settle(run)
    run.fences.fence(run.mask, is_far)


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
    """The lanes that each lane meets. All that its mask names have to be here, or have returned."""
    named, here = np.broadcast_to(mask & ALL_LANES, run.batch.size), _words(run.mask.on)
    if (outside := run.mask.on & (named >> lane_ids(run) & 1 == 0)).any():
        lane = int(outside.argmax())
        strays = np.flatnonzero(outside[lane - lane % WARP :][:WARP])
        run.report(
            "mask",
            f"{_lanes_are(strays)} not in the mask {int(named[lane]):#x}, and yet "
            f"{run.batch.name(lane)} makes this call with it. What a GPU then does is undefined. "
            "The mask must name every lane that makes the call: 0xffffffff for a whole warp.",
        )
        return here
    if (absent := run.mask.pick(named & _words(run.batch.alive.on) & ~here)).any():
        at = int(np.flatnonzero(absent)[0])
        run.report(
            "barrier",
            f"the mask of {run.batch.name(run.mask.lanes[at])} names lane "
            f"{int(absent[at] & -absent[at]).bit_length() - 1} of its warp, which does not come "
            "here. Make the call outside the `if`, or name only the lanes that make it.",
        )
    members: Vector = named & here
    if isinstance(mask, np.ndarray):
        _check_masks_agree(run, members)
    return members


def _check_masks_agree(run: Run, members: Vector) -> None:
    """A lane waits for those that it names to come with the same mask."""
    lanes, own = run.mask.lanes, run.mask.pick(members)
    if (at := np.flatnonzero(own != _alike(members, run.mask.on)[lanes])).size:
        lane, first = int(lanes[at[0]]), int(lanes[at[0]]) // WARP * WARP
        others = [n for n in range(WARP) if members[lane] >> n & 1]
        other = next(n for n in others if members[first + n] != members[lane])
        run.report(
            "mask",
            f"the mask of {run.batch.name(lane)} names lane {other} of its warp, which comes with "
            "a different mask. They would not meet, and a GPU may hang. Give them the same one.",
        )


def _alike(values: Vector, on: Any = True) -> Vector:
    """For each lane, the lanes of its warp that are on, and have the same value."""
    by_warp, on = values.reshape(-1, WARP), np.broadcast_to(on, values.size).reshape(-1, 1, WARP)
    alike = (by_warp[:, :, None] == by_warp[:, None, :]) & on
    return np.packbits(alike, bitorder="little").view("<u4")


def _lanes_are(lanes: Vector) -> str:
    if lanes.size == 1:
        return f"lane {lanes[0]} is"
    if lanes[-1] - lanes[0] == lanes.size - 1:
        return f"lanes {lanes[0]} to {lanes[-1]} are"
    return f"lanes {', '.join(map(str, lanes[:4]))}{' and others' * (lanes.size > 4)} are"


def syncwarp(run: Run, mask: Any = ALL_LANES) -> None:
    if type(mask) is int and mask & ALL_LANES == ALL_LANES and run.mask.is_whole_warps:
        members = np.full(run.mask.count, ALL_LANES)
    else:
        members = run.mask.pick(_members(run, mask) | mask & _words(~run.batch.alive.on))
    for memory in run.shared.values():
        memory.settle(run)
    run.order.warps_meet(run.mask, members)
    if run.fences.is_used:
        run.fences.meet(warp_groups(run.mask, members))


def source_lanes(kind: str, own: Vector, by: Any, width: Any) -> tuple[Vector, Vector]:
    """In groups of `width`; and who finds a lane there, as the rest keep their own value."""
    first = own // width * width
    wanted = first + by % width if kind == "index" else SHUFFLES[kind](own, by % WARP)
    is_found = (wanted >= (0 if kind == "xor" else first)) & (wanted < first + width)
    return np.where(is_found, wanted, own), is_found


def shuffle(run: Run, kind: str, mask: Any, value: Any, by: Any, width: Any = WARP) -> Any:
    run.by_line[run.line].shuffles += run.mask.warps
    run.shares.add(run.mask, Work.REQUESTS, 1)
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
            "not taking part. It gets 0 here, but rubbish on a GPU. Let the whole warp take part, "
            "with 0 in the lanes that have no data.",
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
    words = _alike(np.broadcast_to(value, run.batch.size))
    matching: Vector = (words & _members(run, mask)).astype(np.uint32)
    return matching


def match_all(run: Run, mask: Any, value: Any) -> tuple[Vector, Vector]:
    agree = (matching := match_any(run, mask, value)) == _members(run, mask)
    return matching * agree, agree


def active_mask(run: Run) -> Vector:
    return _words(run.mask.on).astype(np.uint32)
