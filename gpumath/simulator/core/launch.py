"""A launch: checking it, and running its blocks a batch at a time."""

import math
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from gpumath.basics.errors import GpuMathError
from gpumath.simulator.core.allocation import check_shared
from gpumath.simulator.core.counts import Profile, total
from gpumath.simulator.core.lanes import Batch, Shape, lanes_per_block
from gpumath.simulator.core.loops import SMALLER, expect_rounds
from gpumath.simulator.core.program import Program, Words
from gpumath.simulator.core.run import Run

LARGEST_BLOCK, MOST_IN_A_BLOCK = (1024, 1024, 64), 1024
LARGEST_GRID = (2**31 - 1, 65535, 65535)
MOST_THREADS = 2**24  # the simulator's own limit, with each block rounded up to whole warps
BATCH_LANES, BATCH_BLOCKS = 2**14, 256  # enough to keep NumPy busy, and few enough to stay in cache


def simulate(
    program: Program,
    grid: Any,
    block: Any,
    arguments: Sequence[Any],
    shared_bytes: Any,
    progress: Callable[[float], None],
) -> Profile:
    run = Run(program, shared_bytes, progress)
    try:
        grid, block = _checked_launch(grid, block, shared_bytes, program.words)
        run.dynamic_bytes = int(shared_bytes)
        program.bind(run, arguments)
        _run_batches(run, grid, block)
    except GpuMathError as cause:
        raise run.located(cause) from None
    for memory in run.arrays:
        memory.give_back()
    return Profile(
        **vars(total(run.by_line.values())),
        name=program.name,
        grid=grid,
        block=block,
        shared_bytes=run.static_bytes + run.dynamic_bytes,
        dram_bytes=sum(memory.dram_bytes for memory in run.arrays),
        source=program.source(),
        by_line=dict(run.by_line),
        problems=list(run.problems.values()),
        fp64_lines=[] if run.has_fp64_data else list(run.widened),
        printed=run.printed,
        words=program.words,
    )


def _run_batches(run: Run, grid: Shape, block: Shape) -> None:
    blocks, at_once = math.prod(grid), min(BATCH_BLOCKS, BATCH_LANES // lanes_per_block(block))
    for first in range(0, blocks, at_once):
        rounds, run.share_done = run.rounds, first / blocks
        run.progress(run.share_done)
        run.start(Batch(grid, block, first, min(at_once, blocks - first)))
        with np.errstate(all="ignore"):  # a GPU overflows in silence, and so do inactive lanes
            run.program.run_batch(run)
        for memory in run.shared.values():
            memory.settle(run, forget=True)
        run.line = run.program.heading
        if first == at_once:  # the first batch may have work of its own, so judge by the second
            expect_rounds(run, (run.rounds - rounds) * (blocks // at_once - 2))


def _checked_launch(grid: Any, block: Any, shared_bytes: Any, words: Words) -> tuple[Shape, Shape]:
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
    if (threads := math.prod(grid) * lanes_per_block(block)) > MOST_THREADS:
        raise GpuMathError(
            f"the launch has {threads:,} threads, in whole warps, and the simulator's limit is "
            f"{MOST_THREADS:,}. {SMALLER}"
        )
    return grid, block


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
