"""What threads do together: barriers for a block, and shuffles and votes for a warp."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpumath.simulator.lanes import WARP, Vector
from gpumath.simulator.numbers import integer, number, truth
from gpumath.simulator.run import Run

ALL_LANES = 2**WARP - 1


def syncthreads(run: Run) -> None:
    batch, here = run.batch, run.mask.on
    arrived = here.reshape(batch.blocks, -1).sum(axis=1) > 0
    meeting = arrived[batch.block_of]
    if (absent := meeting & batch.threads.on & ~here).any():
        lane = int(absent.argmax())
        waiter = int((here & (batch.block_of == batch.block_of[lane])).argmax())
        run.report(
            "barrier",
            f"{batch.name(waiter)} waits at this barrier, but {batch.name(lane)} skips it, or has "
            "returned. A GPU may forgive that, or may hang. Let the whole block reach the barrier, "
            "and put the `if` around the loads and stores alone.",
        )
    for memory in run.shared.values():
        memory.settle(run, forget=bool(arrived.all()))
    batch.clock += 1
    batch.block_synced[meeting] = batch.clock


def _syncthreads_and_count(run: Run, predicate: Any) -> tuple[Vector, Vector]:
    """In each lane's block: the threads that say yes, and those that came."""
    syncthreads(run)
    votes = np.reshape([run.mask.on & truth(predicate), run.mask.on], (2, run.batch.blocks, -1))
    yes, came = votes.sum(axis=2, dtype=np.int32)[:, run.batch.block_of]
    return yes, came


def _lane_ids(run: Run) -> Vector:
    return np.arange(run.batch.size) % WARP


def _words(on: Vector) -> Vector:
    """For each lane, a bit for each lane of its warp."""
    return np.repeat(np.packbits(on, bitorder="little").view("<u4"), WARP).astype(np.int64)


def _members(run: Run, mask: Any) -> Vector:
    """The lanes that each lane meets. All that its mask names have to be here."""
    named, here = integer(mask, "a warp's mask") & ALL_LANES, _words(run.mask.on)
    if (absent := run.mask.pick(named & _words(run.batch.threads.on) & ~here)).any():
        at = int(np.flatnonzero(absent)[0])
        run.report(
            "barrier",
            f"the mask of {run.batch.name(run.mask.lanes[at])} names lane "
            f"{int(absent[at] & -absent[at]).bit_length() - 1} of its warp, which does not come "
            "here. Make the call outside the `if`, or name only the lanes that make it.",
        )
    members: Vector = named & here
    return members


def syncwarp(run: Run, mask: Any = None) -> None:
    _members(run, np.int64(ALL_LANES) if mask is None else mask)
    for memory in run.shared.values():
        memory.settle(run)
    run.batch.clock += 1
    run.batch.warp_synced[run.mask.on] = run.batch.clock


def _shuffle(source: Callable[[Vector, Any], Any], run: Run, mask: Any, value: Any, by: Any) -> Any:
    members, own = _members(run, mask), _lane_ids(run)
    wanted = source(own, integer(by, "a shuffle's lane") % WARP)
    wanted = np.where(
        (wanted >= 0) & (wanted < WARP), wanted, own
    )  # past the end, it keeps its own
    is_there = (members >> wanted & 1).astype(bool)
    if not (found := run.mask.pick(is_there)).all():
        lane = run.mask.lanes[found.argmin()]
        run.report(
            "uninitialised",
            f"{run.batch.name(lane)} takes a value from lane {wanted[lane]} of its warp, which is "
            "not taking part. It gets 0 here, but rubbish on a GPU.",
        )
    values = np.broadcast_to(number(value), own.shape)[np.arange(own.size) - own + wanted]
    return np.where(is_there, values, np.zeros_like(values))


def _vote(verdict: Callable[[Vector, Vector], Any], run: Run, mask: Any, predicate: Any) -> Any:
    members = _members(run, mask)
    return verdict(members & _words(run.mask.on & truth(predicate)), members)


def _match(run: Run, mask: Any, value: Any) -> Vector:
    values = np.broadcast_to(number(value), run.batch.size).reshape(-1, WARP)
    alike = values[:, :, None] == values[:, None, :]
    words = np.packbits(alike, bitorder="little").view("<u4")
    matching: Vector = (words & _members(run, mask)).astype(np.uint32)
    return matching


def _match_all(run: Run, mask: Any, value: Any) -> tuple[Vector, Vector]:
    agree = (matching := _match(run, mask, value)) == _members(run, mask)
    return matching * agree, agree


TOGETHER: dict[str, Callable[..., Any]] = {
    "syncthreads": syncthreads,
    "syncthreads_count": lambda run, p: _syncthreads_and_count(run, p)[0],
    "syncthreads_or": lambda run, p: np.sign(_syncthreads_and_count(run, p)[0]),
    "syncthreads_and": lambda run, p: np.int32(np.equal(*_syncthreads_and_count(run, p))),
    "syncwarp": syncwarp,
    "shfl_sync": partial(_shuffle, lambda own, lane: lane),
    "shfl_up_sync": partial(_shuffle, np.subtract),
    "shfl_down_sync": partial(_shuffle, np.add),
    "shfl_xor_sync": partial(_shuffle, np.bitwise_xor),
    "ballot_sync": partial(_vote, lambda yes, members: yes.astype(np.uint32)),
    "any_sync": partial(_vote, lambda yes, members: yes != 0),
    "all_sync": partial(_vote, lambda yes, members: yes == members),
    "eq_sync": partial(_vote, lambda yes, members: (yes == 0) | (yes == members)),
    "match_any_sync": _match,
    "match_all_sync": _match_all,
    "activemask": lambda run: _words(run.mask.on).astype(np.uint32),
    "lanemask_lt": lambda run: ((1 << _lane_ids(run)) - 1).astype(np.uint32),
}
