"""A launch: checking it, and running its blocks a batch at a time."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from gpumath.basics.errors import GpuMathError
from gpumath.simulator.core.allocation import check_shared
from gpumath.simulator.core.counts import Profile, total
from gpumath.simulator.core.global_memory import StartAgain
from gpumath.simulator.core.lanes import Batch, Shape, lanes_per_block
from gpumath.simulator.core.loops import SMALLER, expect_rounds
from gpumath.simulator.core.program import Program, Words
from gpumath.simulator.core.run import Pace, Run

LARGEST_BLOCK, MOST_IN_A_BLOCK = (1024, 1024, 64), 1024
LARGEST_GRID = (2**31 - 1, 65535, 65535)
GOLDEN = (5**0.5 - 1) / 2
BATCH_LANES, BATCH_BLOCKS = 2**15, 256  # enough to keep NumPy busy, and few enough to stay in cache


class Launch(NamedTuple):
    grid: Shape
    block: Shape
    shared_bytes: int  # dynamic


def simulate(
    program: Program,
    launch: tuple[Any, Any, Any],
    arguments: Sequence[Any],
    pace: Pace,
    sample: bool = False,
) -> Profile:
    """`launch` is the grid, the block and the dynamic shared memory, as the user gave them."""
    run = Run(program, 0, pace)
    try:
        grid, block, dynamic_bytes = checked_launch(*launch, program.words)
        to_run = _blocks_to_run(program, grid, block, sample)
        while True:
            run = Run(program, dynamic_bytes, pace)
            program.bind(run, arguments)
            with suppress(StartAgain):
                _run_batches(run, grid, block, to_run)
                has_raced = any(each.kind == "race" for each in run.problems.values())
                if has_raced or not [each for each in run.arrays if each.next_window()]:
                    break
            for memory in run.arrays:
                memory.reset()
    except GpuMathError as cause:
        raise run.located(cause) from None
    except MemoryError:
        raise GpuMathError(
            f"this computer has too little memory for the launch. {SMALLER}"
        ) from None
    program.finish(run)
    run.count_up()
    profile = _profile(run, grid, block, len(to_run))
    vars(run).clear()  # or its arrays would wait for the garbage collector
    return profile


def _blocks_to_run(program: Program, grid: Shape, block: Shape, sample: bool) -> Sequence[int]:
    blocks, enough = math.prod(grid), 2 * _batch_blocks(block)
    if sample and blocks > enough:  # steps of the golden ratio fall in line with no side of a grid
        between = {int(n * GOLDEN % 1 * blocks) for n in range(enough - 1)}
        return sorted({0, blocks - 1, *between})
    if (threads := blocks * lanes_per_block(block)) > program.most_threads:
        raise GpuMathError(
            f"the launch has {threads:,} threads, in whole warps, and the simulator's limit is "
            f"{program.most_threads:,}. {SMALLER}"
        )
    return range(blocks)


def _batch_blocks(block: Shape) -> int:
    return min(BATCH_BLOCKS, BATCH_LANES // lanes_per_block(block))


def _run_batches(run: Run, grid: Shape, block: Shape, to_run: Sequence[int]) -> None:
    at_once, run.is_alone = _batch_blocks(block), math.prod((*grid, *block)) == 1
    run.batches = -(-len(to_run) // at_once)
    for first in range(0, len(to_run), at_once):
        rounds, run.batches_done, run.foreseen = run.rounds, first // at_once, range(0)
        run.pace.progress(run.batches_done / run.batches)
        run.start(Batch(grid, block, to_run, first, min(at_once, len(to_run) - first)))
        with np.errstate(all="ignore"):  # a GPU overflows in silence, and so do inactive lanes
            run.program.run_batch(run)
        run.end_batch()
        run.line = run.program.heading
        if first == at_once:  # the first batch may have work of its own, so judge by the second
            expect_rounds(run, (run.rounds - rounds) * (len(to_run) // at_once - 2))


def _profile(run: Run, grid: Shape, block: Shape, blocks_run: int) -> Profile:
    scale, by_line = math.prod(grid) / blocks_run, dict(run.by_line)
    if scale > 1:
        by_line = {line: counts.scaled(scale) for line, counts in by_line.items()}
    return Profile(
        **vars(total(by_line.values())),
        name=run.program.name,
        grid=grid,
        block=block,
        shared_bytes=run.static_bytes + run.dynamic_bytes,
        dram_bytes=sum(memory.dram_bytes(scale) for memory in run.arrays),
        source=run.program.source(),
        by_line=by_line,
        problems=list(run.problems.values()),
        warnings=list(run.warnings),
        fp64_lines=[] if run.has_fp64_data else list(run.widened),
        printed=run.printed,
        words=run.words,
        blocks_run=blocks_run,
        shares={
            work: Counter({amount: round(n * scale) for amount, n in blocks.items()})
            for work, blocks in run.shares.blocks.items()
        },
        queues=[each.longest(scale) for each in run.queues.values()],
    )


def checked_launch(grid: Any, block: Any, shared_bytes: Any, words: Words) -> Launch:
    """Would some GPU take it?"""
    grid = _shape("grid", grid, LARGEST_GRID, words)
    block = _shape("block", block, LARGEST_BLOCK, words)
    if math.prod(block) > MOST_IN_A_BLOCK:
        raise GpuMathError(
            f"a block of {block} is {math.prod(block):,} threads, and no GPU takes over "
            f"{MOST_IN_A_BLOCK:,}"
        )
    if not isinstance(shared_bytes, Integral) or int(shared_bytes) < 0:
        raise GpuMathError(
            f"dynamic shared memory is a whole number of bytes; got {shared_bytes!r}"
        )
    check_shared(int(shared_bytes))
    return Launch(grid, block, int(shared_bytes))


def _shape(what: str, given: Any, largest: Shape, words: Words) -> Shape:
    sizes = list(given) if isinstance(given, tuple | list) else [given]
    if not 1 <= len(sizes) <= 3 or not all(isinstance(size, Integral) for size in sizes):
        raise GpuMathError(
            f"a {what} is an integer, or a tuple of up to three; got {given!r}. To round up, "
            f"write {words.round_up}"
        )
    x, y, z = [*map(int, sizes), 1, 1][:3]
    if not all(1 <= size <= most for size, most in zip((x, y, z), largest, strict=True)):
        raise GpuMathError(
            f"no GPU takes a {what} of {given}: its sides run from 1 to {largest}. A launch is "
            f"written {words.launch}"
        )
    return x, y, z
