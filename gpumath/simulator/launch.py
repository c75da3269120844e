"""A launch: checking it, and running its blocks a batch at a time."""

import math
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from gpumath.basics.errors import GpuMathError
from gpumath.simulator.counts import Profile, total
from gpumath.simulator.intrinsics import check_shared
from gpumath.simulator.lanes import Batch, Shape, Vector, lanes_per_block
from gpumath.simulator.numbers import FLOAT64
from gpumath.simulator.outside import Arrays, Function, adopt
from gpumath.simulator.run import SMALLER, Run
from gpumath.simulator.syntax import KernelError, only_reads, source_of
from gpumath.simulator.walk import Walk, bind

LARGEST_BLOCK, MOST_IN_A_BLOCK = (1024, 1024, 64), 1024
LARGEST_GRID = (2**31 - 1, 65535, 65535)
MOST_THREADS = 2**24  # the simulator's own limit, with each block rounded up to whole warps
BATCH_LANES, BATCH_BLOCKS = 2**14, 256  # enough to keep NumPy busy, and few enough to stay in cache


def simulate(
    function: Function,
    grid: Any,
    block: Any,
    arguments: Sequence[Any],
    shared_bytes: Any,
    progress: Callable[[float], None],
) -> Profile:
    source = source_of(function.python)
    try:
        grid, block = _checked_launch(grid, block, shared_bytes)
        arrays, values = _arguments(function, arguments)
        names = bind(function, values, {})
    except GpuMathError as cause:
        raise KernelError(source.lines[source.tree.lineno], cause) from None

    run, blocks = Run(int(shared_bytes), progress), math.prod(grid)
    at_once = min(BATCH_BLOCKS, BATCH_LANES // lanes_per_block(block))
    for first in range(0, blocks, at_once):
        rounds, run.share_done = run.rounds, first / blocks
        progress(run.share_done)
        run.start(Batch(grid, block, first, min(at_once, blocks - first)))
        with np.errstate(all="ignore"):  # a GPU overflows in silence, and so do inactive lanes
            Walk(run, function, dict(names)).body()
        for memory in run.shared.values():
            memory.settle(run, forget=True)
        if first == at_once:  # the first batch may have work of its own, so judge by the second
            try:
                run.expect_rounds((run.rounds - rounds) * (blocks // at_once - 2))
            except GpuMathError as cause:
                raise KernelError(source.lines[source.tree.lineno], cause) from None
    arrays.copy_back()

    has_fp64 = any(view.dtype == FLOAT64 for view in arrays.views.values())
    return Profile(
        **vars(total(run.by_line.values())),
        name=function.python.__name__,
        grid=grid,
        block=block,
        shared_bytes=run.static_bytes + run.dynamic_bytes,
        dram_bytes=sum(memory.dram_bytes for memory in arrays.memories),
        source=[line for each in run.sources.values() for line in each.lines.values()],
        by_line=dict(run.by_line),
        problems=list(run.problems.values()),
        fp64_lines=[] if has_fp64 else list(run.widened),
        printed=run.printed,
    )


def _checked_launch(grid: Any, block: Any, shared_bytes: Any) -> tuple[Shape, Shape]:
    grid, block = _shape("grid", grid, LARGEST_GRID), _shape("block", block, LARGEST_BLOCK)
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


def _shape(what: str, given: Any, largest: Shape) -> Shape:
    sizes = list(given) if isinstance(given, tuple | list) else [given]
    if not 1 <= len(sizes) <= 3 or not all(isinstance(size, Integral) for size in sizes):
        raise GpuMathError(
            f"a {what} is an integer, or a tuple of up to three; got {given!r}. To round up, "
            "write (n + 255) // 256"
        )
    x, y, z = [*map(int, sizes), 1, 1][:3]
    if not all(1 <= size <= most for size, most in zip((x, y, z), largest, strict=True)):
        raise GpuMathError(
            f"no GPU takes a {what} of {given}: its sides run from 1 to {largest}. A launch is "
            "written kernel[blocks, threads]"
        )
    return x, y, z


def _arguments(function: Function, arguments: Sequence[Any]) -> tuple[Arrays, list[Any]]:
    source, code = source_of(function.python), function.python.__code__
    names = dict(enumerate(code.co_varnames[: code.co_argcount]))
    found: dict[str, Vector] = {}

    def gather(thing: Any, name: str) -> Callable[[Arrays], Any]:
        """Note the arrays in it. Its value can be made once they all have their memory."""
        if isinstance(thing, tuple):
            parts = [gather(each, f"{name}[{i}]") for i, each in enumerate(thing)]
            make = getattr(type(thing), "_make", tuple)
            return lambda arrays: make(part(arrays) for part in parts)
        if isinstance(thing, np.ndarray):
            found[name] = thing
            return lambda arrays: arrays.views[name]
        return lambda _: adopt(thing, name)

    makers = [gather(each, names.get(i, f"argument {i + 1}")) for i, each in enumerate(arguments)]
    plain = found.keys() & names.values()
    arrays = Arrays(found, {name for name in plain if only_reads(source, name, found[name].ndim)})
    return arrays, [make(arrays) for make in makers]
