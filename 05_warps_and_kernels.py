"""Lecture 5. Warps and kernels: why is my kernel slow?

So far we have treated a kernel's threads as a crowd. Now we follow them one by one. Two kernels
with the same FLOP and the same bytes can differ fiftyfold in time, because of which thread touches
which byte.

The kernels here are Python, as Numba compiles it for a GPU. A simulator runs them on your CPU, and
counts what a profiler would. You can run your own in the same way, starting with `gpumath lab 1`.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from types import ModuleType
from typing import NamedTuple

from console import (
    Axis, Bar, Bars, Cell, Chart, Colour, Grid, Line, Quantity, amount, ask, draw, listed, needs,
    observe, percent, run, say, show, smaller, stop, table, times,
)
import numpy as np
from numpy.typing import NDArray

from gpumath import Card, GpuMathError, cuda, occupancy, published

Array = NDArray[np.float32]
Floors = dict[str, Quantity]
Row = list[tuple[str, Colour] | None]  # of a Grid

WARP, BANKS, SECTOR, FLOAT = 32, 32, 32, 4  # lanes; banks; bytes; bytes
RESOURCES = {"arithmetic": Colour.ARITHMETIC, "DRAM": Colour.DRAM, "L1 and shared": Colour.SRAM}


def main() -> None:
    run(
        __doc__,
        [threads_and_warps, littles_law, how_many_fit, coalescing, shared_memory, the_ladder],
        remember=[
            "A warp's 32 threads move as one. Keep them on one side of a branch, and let them "
            "touch neighbouring addresses.",
            "Many threads are there to hide the wait for memory. Once it is hidden, more are no "
            "faster.",
            "Shared memory lets a block reuse and rearrange data. It needs barriers, and it has "
            "banks.",
            "Find the resource that sets the floor, and use less of that one. Lecture 6 does so "
            "for attention.",
        ],
        measured=[on_your_gpu],
    )


def floats(*shape: int) -> Array:
    return np.random.default_rng(0).random(shape, np.float32)


def floors_of(report: cuda.Report, card: Card, scale: float) -> Floors:
    """For a problem that is `scale` times the one simulated, and so fills the card."""
    return {name: amount(scale * report.floors(card)[name], "s") for name in RESOURCES}


def binding(floors: Floors) -> str:
    return max(floors, key=lambda resource: floors[resource])


@cuda.jit
def add(a: Array, b: Array, c: Array) -> None:
    i = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    if i < c.size:
        c[i] = a[i] + b[i]


def threads_and_warps(card: Card, threads: int) -> None:
    """Who does which element?

    A kernel is written for one thread, and the GPU runs many copies of it. They come in the thread
    blocks that lecture 4 met, and each block stays on one SM. From its block's number, the size of
    a block and its own number in the block, a thread works out which element is its own.

    We add two vectors of 100 numbers with add[2, 64](a, b, c), which means 2 blocks of 64 threads.
    """
    a, c = floats(100), np.zeros(128, np.float32)
    add[2, 64](a, a, c[:100]).show_source()
    say("""
        Recall that a block runs in warps of 32 threads, and that a thread's place in its warp is
        its lane. Busy, above, is the share of lanes that took part. Its total also counts the lines
        with no figure, where all did. Demo 4 explains the other counts.
    """)
    draw_writers(c)
    blocks = (amount(10**7, "threads") / amount(threads, "threads/block")).round_up()
    ask(f"Ten million elements get a thread each, in blocks of {threads:,}. How many blocks fall "
        f"to each of {card.sms:,} SMs, on average?", blocks / amount(card.sms, "SMs"))
    observe("Blocks come whole, so some threads lie past the end. The `if` keeps them from memory.")
    in_two_dimensions()
    divergence()
    if card.why_no_cuda:
        observe(f"This lecture is about CUDA, and {card.why_no_cuda}.")


def draw_writers(c: Array) -> None:
    key = {"wrote one": Colour.ARITHMETIC, "past the end": Colour.OVERHEAD}
    rows = [[("", Colour.ARITHMETIC if x else Colour.OVERHEAD) for x in warp]
            for warp in c.reshape(-1, WARP)]
    labels = [f"block {warp // 2}" for warp in range(len(rows))]
    headings = {0: "a warp in each row: lane 0", 28: "to 31"}
    draw(Grid("threads", "Which threads wrote an element", rows, labels, [], headings, key))


@cuda.jit
def write_lane(matrix: Array) -> None:
    col = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    row = cuda.blockIdx.y * cuda.blockDim.y + cuda.threadIdx.y
    matrix[row, col] = cuda.laneid


def in_two_dimensions() -> None:
    say("""
        For a matrix, blocks and threads can have a y as well as an x. Here each thread writes its
        lane into its own element. The launch is write_lane[(2, 2), (8, 4)], which means 2 × 2
        blocks, each 8 threads wide and 4 high.
    """)
    matrix = floats(8, 16)
    write_lane[(2, 2), (8, 4)](matrix).show_source()
    lanes = [[(f"{lane:g}", Colour.PLAIN) for lane in row] for row in matrix]
    rows: list[Row] = [[*row[:8], None, *row[8:]] for row in lanes]
    labels = ["blockIdx.y = 0", "", "", "", "", "blockIdx.y = 1", "", "", ""]
    draw(Grid("blocks", "Four blocks on an 8 × 16 matrix, and the lane that has each element",
              [*rows[:4], [], *rows[4:]], labels, [], {0: "blockIdx.x = 0", 9: "blockIdx.x = 1"}))
    say("""
        Lanes count along x first, so x should pick the column: then neighbouring lanes have
        neighbouring elements. Mind the order. A launch gives x first, but an index gives the row
        first. `col, row = cuda.grid(2)` is short for the kernel's first two lines.
    """)


@cuda.jit
def branch(x: Array, group: int) -> None:
    i = cuda.grid(1)  # short for add's first line
    if i // group % 2 == 0:
        x[i] = math.sqrt(x[i])
    else:
        x[i] = math.exp(x[i])


def divergence() -> None:
    say("""
        What if a warp's threads disagree at an `if`? Then the warp runs both sides in turn, each
        with some lanes switched off. That is called divergence. With a group of 1, as here, even
        threads take the `if` and odd ones the `else`. With a group of 32, whole warps do.
    """)
    by_thread, by_warp = (branch[1, 128](floats(128), group) for group in (1, WARP))
    by_thread.show_source()
    sides = {"Odd and even threads": by_thread, "Odd and even warps": by_warp}
    last = {name: report.lines[max(report.lines)] for name, report in sides.items()}
    table(["Who parts", "Warps that run the else", "Busy"],
          [[name, line.warp_steps, percent(line.active_share)] for name, line in last.items()])
    observe("A branch costs little when whole warps take it. Inside a warp, it costs the time of "
            "both sides.")


def littles_law(card: Card) -> None:
    """Why so many threads?

    A load from DRAM takes a long time to come back, which is called its latency. A pipe that
    delivers 2 litres a second, and takes 3 seconds to pass through, must hold 6 litres. Likewise,
    to use its bandwidth a GPU must have bandwidth × latency bytes on their way at every moment.
    That is Little's law.
    """
    known = published.DRAM_LATENCY_NS
    timed_on, ns = known.get(card.sm.compute_capability or "", known["8.0"])
    say(f"We take the latency that gpu-benches measured on {timed_on}.")
    dram, latency = amount(card.dram_gb_s, "GB/s"), amount(ns, "ns")
    in_flight = dram * latency
    each_sm = in_flight / amount(card.sms, "SMs")
    threads = (each_sm / amount(FLOAT, "B/thread")).round_up()
    ask(f"DRAM gives {dram} with a latency of {latency}. How much must be in flight?", in_flight)
    ask(f"Each thread waits {latency} for one float of 4 B. To draw {dram}, how many threads does "
        f"each of {card.sms:,} SMs need?", threads)
    show({"In flight": in_flight, "For each SM": each_sm, "At one float a thread": threads})
    observe("A CPU tries to make one thread wait less. A GPU lets its threads wait, and runs "
            "another warp meanwhile. That is why an SM keeps far more threads than it can run in "
            "one tick.")
    observe("A thread that asks for several numbers before it uses any does the job of several.")
    measured_curve()


def measured_curve() -> None:
    a100, (_, latency) = published.CARDS["a100"], published.DRAM_LATENCY_NS["8.0"]
    turnover, sweep = published.A100_TURNOVER_NS, published.A100_THREAD_SWEEP
    say("Here is an A100 at it, with each thread reading 8 bytes. A thread holds its place in the "
        f"SM for the {latency} ns of the load. Then the place is empty for {turnover} ns, as "
        "gpu-benches found, while one block replaces another.")
    dram, life = amount(a100.dram_gb_s, "GB/s"), amount(latency + turnover, "ns")

    def ceiling(threads: int) -> float:
        return float(smaller(dram, amount(8 * threads, "B") / life)) / 1e9

    lines = [Line("Little's law", [(n / a100.sms, ceiling(n)) for n, _ in sweep], dashed=True),
             Line("measured", [(n / a100.sms, rate) for n, rate in sweep], "o", True, Colour.DRAM)]
    axes = Axis("threads on each SM", log=False, low=0), Axis("GB/s", log=False, low=0)
    draw(Chart("threads in flight", "Bandwidth grows with the threads that wait", *axes, lines))
    observe(f"The law is a ceiling. Even with all {sweep[-1][0] // a100.sms:,} of an SM's threads "
            f"waiting, that A100 reaches {percent(sweep[-1][1] / a100.dram_gb_s)} of its "
            "bandwidth.")


@needs("CUDA")
def how_many_fit(card: Card, threads: int, registers: int, shared: int) -> None:
    """How many threads fit on an SM?

    A block keeps its registers and its shared memory until it ends. An SM also has a fixed number
    of slots for warps, and for blocks. Each of those four has room for so many blocks, and the
    least decides. The share of the warp slots that are then filled is called occupancy.
    """
    try:
        fit = occupancy(card, threads, registers, shared)
    except GpuMathError as unknown:
        stop(f"Here we must stop, as {unknown}.")
    say(f"Take blocks of {threads:,} threads, with {registers} registers for each thread and "
        f"{shared:,} bytes of shared memory for the block. Registers are 4 bytes each, and are "
        "handed out in eights. They are split into a part for each warp scheduler, and all of a "
        "warp's must come from one part.")
    warps, slots = amount(fit.warps_per_block, "warps/block"), amount(fit.max_warps, "warps")
    parts, in_a_part = card.sm.schedulers or 4, warps_in_a_part(card, fit.registers_per_thread)
    limits = {
        "warps": (slots / warps).round_down(),
        "registers": (parts * in_a_part / warps).round_down(),
        **by_shared_memory(card, shared, fit.shared_bytes_per_block),
        "block slots": amount(fit.limits["block slots"], "blocks"),
    }
    blocks = smaller(*limits.values())
    ask(f"An SM has slots for {slots}, and its registers hold {parts * in_a_part} of some kernel. "
        f"Blocks have {threads:,} threads, and nothing else is short. What is the occupancy?",
        percent(smaller(limits["warps"], limits["registers"]) * warps / slots))
    show({"Warps in a part": in_a_part, **{f"By {name}": most for name, most in limits.items()}},
         Blocks_that_fit=blocks, Occupancy=percent(blocks * warps / slots))
    bars = [Bar(name, most, Colour.FOCUS if name in fit.limited_by else Colour.PLAIN)
            for name, most in limits.items() if shared or name != "shared memory"]
    draw(Bars("occupancy", "The blocks that each resource has room for", bars))

    if not fit.blocks:
        observe(f"Not one block fits, for want of {listed(fit.limited_by)}. The launch would fail.")
    elif fit.share < 1:
        observe(f"The limit is {listed(fit.limited_by)}. Using less of anything else would add no "
                "block.")
    else:
        observe("Every warp slot is filled, so no kernel can have more threads waiting.")
    observe("Occupancy is a way to hide latency, and not a score. The fastest kernel of demo 6 has "
            "little, as it spends the registers on reuse.")


def warps_in_a_part(card: Card, registers: int) -> Quantity:
    part = amount((card.sm.registers_kib or 0) / (card.sm.schedulers or 4), "KiB")
    a_warp = amount(registers * FLOAT, "B/thread") * amount(WARP, "threads/warp")
    return (part / a_warp).round_down()


def by_shared_memory(card: Card, asked: int, taken: int) -> dict[str, Quantity]:
    """A block that takes none has no such limit."""
    if not taken:
        return {}
    say(f"An SM has {card.sm.shared_kib:g} KiB of shared memory. With what CUDA adds and rounds, a "
        f"block takes {taken:,} bytes of it.")
    if card.block_shared_kib < min(asked / 1024, card.sm.shared_kib):
        say(f"But on this card no one block may have over {card.block_shared_kib:g} KiB.")
        return {"shared memory": amount(0, "blocks")}
    room, each = amount(card.sm.shared_kib, "KiB"), amount(taken / 1024, "KiB/block", 6)
    return {"shared memory": (room / each).round_down()}


@cuda.jit
def gather(x: Array, out: Array, stride: int, offset: int) -> None:
    i = cuda.grid(1)
    out[i] = x[offset + i * stride]


def sectors_read(stride: int, offset: int) -> int:
    report = gather[1, WARP](floats(WARP * stride + 1), floats(WARP), stride, offset)
    return report.global_sectors - WARP * FLOAT // SECTOR  # less the store's


def coalescing(card: Card, stride: int) -> None:
    """Which addresses should a warp read together?

    When a warp loads from DRAM, which CUDA calls global memory, its 32 addresses go out as one
    request. The answer comes in aligned pieces of 32 bytes, called sectors, and a sector comes
    whole however little of it is wanted. Here are the sectors that 32 floats take. The stride is
    now the step, in floats, from one thread's address to the next one's.
    """
    cases = sorted({(1, 0), (1, 1), (2, 0), (8, 0), (stride, 0)})
    names = {(s, o): f"stride {s:,}" + ", from float 1" * o for s, o in cases}
    sectors = {case: sectors_read(*case) for case in cases}
    used = {case: percent(WARP * FLOAT / (n * SECTOR), 3) for case, n in sectors.items()}
    draw(sector_picture(names))
    table(["Access", "Sectors", "Bytes wanted"], [[names[c], sectors[c], used[c]] for c in cases])

    dram, wanted = amount(card.dram_gb_s, "GB/s"), amount(WARP * FLOAT, "B")
    ask(f"Each thread reads one float of 4 B, at a stride of {stride:,} floats, and nothing else "
        f"uses the rest of a 32 B sector. At {dram}, how fast do the wanted bytes arrive?",
        dram * wanted / (sectors[stride, 0] * amount(SECTOR, "B")))
    rows_or_columns()


@cuda.jit
def row_sums(x: Array, sums: Array) -> None:
    i = cuda.grid(1)
    total = np.float32(0)
    for j in range(x.shape[1]):
        total += x[i, j]
    sums[i] = total


def rows_or_columns() -> None:
    say("""
        A request that wastes nothing is called coalesced. Now let each thread add up one row of a
        64 × 64 matrix, as you would on a CPU. At any moment, a warp's threads are a whole row
        apart.
    """)
    matrix = floats(64, 64)
    by_row, by_column = (row_sums[1, 64](x, floats(64)) for x in (matrix, matrix.T))
    by_row.show_source()
    observe(f"Row sums take {times(by_row.global_sectors / by_column.global_sectors)} the sectors "
            "of column sums, which are the same kernel on x.T. It is neighbouring threads that "
            "should read neighbouring elements, and not one thread's successive loads.")
    if by_row.dram_bytes == by_column.dram_bytes:
        observe(f"Sectors are not time. Both need only {amount(by_row.dram_bytes, 'B')} from DRAM, "
                "if a cache keeps each sector until its other floats are wanted. But L1 still has "
                "to serve every request.")


def sector_picture(names: dict[tuple[int, int], str]) -> Grid:
    per_sector, shown = SECTOR // FLOAT, 40
    rows = []
    for stride, offset in names:
        wanted = {offset + lane * stride for lane in range(WARP)}
        fetched = {i // per_sector for i in wanted}
        rows.append([("", Colour.DRAM if i in wanted else Colour.OVERHEAD)
                     if i // per_sector in fetched else None for i in range(shown)])
    headings = {i: str(i // per_sector) for i in range(0, shown, per_sector)} | {0: "sector 0"}
    key = {"wanted": Colour.DRAM, "fetched for nothing": Colour.OVERHEAD}
    title = f"The first {shown} floats of the array"
    return Grid("sectors", title, rows, [*names.values()], headings=headings, key=key)


@cuda.jit
def first_try(a: Array, t: Array) -> None:
    tile = cuda.shared.array((32, 32), np.float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    left, top = 32 * cuda.blockIdx.x, 32 * cuda.blockIdx.y
    for i in range(y, 32, 8):
        tile[i, x] = a[top + i, left + x]
    for i in range(y, 32, 8):
        t[left + i, top + x] = tile[x, i]


@cuda.jit
def transpose(a: Array, t: Array) -> None:
    tile = cuda.shared.array((32, 32), np.float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    left, top = 32 * cuda.blockIdx.x, 32 * cuda.blockIdx.y
    for i in range(y, 32, 8):
        tile[i, x] = a[top + i, left + x]
    cuda.syncthreads()
    for i in range(y, 32, 8):
        t[left + i, top + x] = tile[x, i]


@cuda.jit
def padded_transpose(a: Array, t: Array) -> None:
    tile = cuda.shared.array((32, 33), np.float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    left, top = 32 * cuda.blockIdx.x, 32 * cuda.blockIdx.y
    for i in range(y, 32, 8):
        tile[i, x] = a[top + i, left + x]
    cuda.syncthreads()
    for i in range(y, 32, 8):
        t[left + i, top + x] = tile[x, i]


def transposed(kernel: cuda.Kernel) -> cuda.Report:
    return kernel[(2, 2), (32, 8)](floats(64, 64), floats(64, 64))


@needs("CUDA")
def shared_memory(card: Card) -> None:
    """What if the reads and the writes cannot both be coalesced?

    A transpose reads rows and writes columns. The way out is to turn each 32 × 32 tile round in
    shared memory, which a block's threads can all reach. They fill it by rows, and empty it by
    columns. A block has 32 × 8 threads, so each moves four numbers. Here is a first try, on a 64 ×
    64 matrix. Half of its requests go to shared memory, and take no sectors.
    """
    racing, narrow, padded = map(transposed, [first_try, transpose, padded_transpose])
    racing.show_source()
    say("A kernel like that often passes its tests. But the simulator "
        f"says:\n\n{racing.problems[0]}")
    say("That call is a barrier: no thread of the block goes on until all have reached it.")
    narrow.show_source()
    bank_conflicts(card, narrow, padded)
    transposes_in_time(card, {"32 wide": narrow, "33 wide": padded})


def bank_conflicts(card: Card, narrow: cuda.Report, padded: cuda.Report) -> None:
    say("""
        Shared memory is 32 banks side by side. Its 4-byte words are dealt out among them in turn,
        and a bank gives one word at a time. One pass over the banks is called a wavefront, and has
        nothing to do with lecture 4's waves. Lanes that want different words of one bank take
        turns, which is a bank conflict.
    """)
    draw(bank_picture())
    emptying = [report.lines[max(report.lines)] for report in (narrow, padded)]
    turns = [line.shared_wavefronts // line.shared_requests for line in emptying]
    observe(f"A column of a tile 32 wide lies in one bank, and takes {turns[0]} wavefronts. Pad "
            f"each row by one word, and it takes {turns[1]}.")

    rate = amount((card.sm.shared_bytes_per_clock or 128) / (BANKS * FLOAT), "wavefronts/tick")
    clock = amount(card.clock, "ticks/s")
    ask(f"An SM serves {rate}, at {card.clock_mhz:,} MHz. How long do a million reads of a column "
        "take, each by one warp, in a tile 32 floats wide?",
        amount(1e6) * amount(turns[0], "wavefronts") / rate / clock,
        {1 / turns[0]: "All 32 words of the column are in one bank."})


def bank_picture() -> Grid:
    def row(width: int, i: int) -> Row:
        return [(str((i * width + j) % BANKS), Colour.PLAIN if j else Colour.FOCUS)
                for j in range(6)]

    rows = [[*row(32, i), None, None, *row(33, i)] for i in range(5)]
    labels, notes = [f"row {i}" for i in range(5)], ["← a warp reads down a column", *[""] * 4]
    title = "The bank of each word, in the tile's top left corner"
    return Grid("banks", title, rows, labels, notes, headings={0: "32 wide", 8: "33 wide"})


def transposes_in_time(card: Card, reports: dict[str, cuda.Report]) -> None:
    say("""
        Does it matter? L1 and shared memory are one unit in each SM, through whose banks every
        request goes. It needs a tick or more for each wavefront, so it sets a floor, as DRAM does.
        Blocks are all alike, so we multiply ours up to a side of 8,192. The times are from two of
        NVIDIA's own profiles of this kernel in C++, whose clocks differed a little.
    """)
    scale, rows = (8192 / 64) ** 2, list[list[Cell]]()
    for name, (timed_on, seconds) in zip(reports, published.TRANSPOSES, strict=True):
        floors = floors_of(reports[name], timed_on, scale)
        both = [floors[resource].to("µs", 3) for resource in ("DRAM", "L1 and shared")]
        rows.append([name, *both, amount(seconds, "s").to("µs", 3)])
    table([f"On an {timed_on.name}", "DRAM's floor", "L1's floor", "Measured"], rows)

    before, after = (max(floors_of(report, card, scale).values()) for report in reports.values())
    if before > after:
        observe(f"On the {card.name}, padding lowers the floor from {before} to {after}.")
    else:
        observe(f"On the {card.name}, DRAM's floor of {after} is the higher one either way, so the "
                "conflicts can hide behind it.")


@cuda.jit
def naive(a: Array, b: Array, c: Array) -> None:
    row, col = cuda.grid(2)  # threadIdx.x runs down a column
    total = np.float32(0)
    for k in range(a.shape[1]):
        total += a[row, k] * b[k, col]
    c[row, col] += total


@cuda.jit
def coalesced(a: Array, b: Array, c: Array) -> None:
    col, row = cuda.grid(2)  # and now along a row
    total = np.float32(0)
    for k in range(a.shape[1]):
        total += a[row, k] * b[k, col]
    c[row, col] += total


@cuda.jit
def tiled(a: Array, b: Array, c: Array) -> None:
    a_tile = cuda.shared.array((32, 32), np.float32)
    b_tile = cuda.shared.array((32, 32), np.float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    col, row = cuda.grid(2)
    total = np.float32(0)
    for start in range(0, a.shape[1], 32):
        a_tile[y, x] = a[row, start + x]
        b_tile[y, x] = b[start + y, col]
        cuda.syncthreads()
        for k in range(32):
            total += a_tile[y, k] * b_tile[k, x]
        cuda.syncthreads()
    c[row, col] += total


@cuda.jit
def strip(a: Array, b: Array, c: Array) -> None:
    a_tile = cuda.shared.array((64, 8), np.float32)
    b_tile = cuda.shared.array((8, 64), np.float32)
    totals = cuda.local.array(8, np.float32)
    totals[:] = 0
    t, top, left = cuda.threadIdx.x, 64 * cuda.blockIdx.y, 64 * cuda.blockIdx.x
    x, y = t % 64, t // 64
    for start in range(0, a.shape[1], 8):
        a_tile[t // 8, t % 8] = a[top + t // 8, start + t % 8]
        b_tile[y, x] = b[start + y, left + x]
        cuda.syncthreads()
        for k in range(8):
            from_b = b_tile[k, x]  # loaded once, and used eight times
            for i in range(8):
                totals[i] += a_tile[8 * y + i, k] * from_b
        cuda.syncthreads()
    for i in range(8):
        c[top + 8 * y + i, left + x] += totals[i]


@cuda.jit
def square(a: Array, b: Array, c: Array) -> None:
    a_tile = cuda.shared.array((128, 8), np.float32)
    b_tile = cuda.shared.array((8, 128), np.float32)
    from_b = cuda.local.array(8, np.float32)
    totals = cuda.local.array((8, 8), np.float32)
    totals[:] = 0
    t, top, left = cuda.threadIdx.x, 128 * cuda.blockIdx.y, 128 * cuda.blockIdx.x
    x, y = 8 * (t % 16), 8 * (t // 16)
    for start in range(0, a.shape[1], 8):
        for i in range(4):
            n = t + 256 * i
            a_tile[n // 8, n % 8] = a[top + n // 8, start + n % 8]
            b_tile[n // 128, n % 128] = b[start + n // 128, left + n % 128]
        cuda.syncthreads()
        for k in range(8):
            for j in range(8):
                from_b[j] = b_tile[k, x + j]
            for i in range(8):
                from_a = a_tile[y + i, k]
                for j in range(8):
                    totals[i, j] += from_a * from_b[j]
        cuda.syncthreads()
    for i in range(8):
        for j in range(8):
            c[top + y + i, left + x + j] += totals[i, j]


class Rung(NamedTuple):
    kernel: cuda.Kernel
    block: tuple[int, ...]
    side: int  # of a block's results
    step: int  # along K
    what_is_new: str


SIDE = 4096
WARP_FMAS = SIDE**3 // WARP
RUNGS = {
    "naive": Rung(naive, (32, 32), 32, 8, "a thread for each result"),
    "coalesced": Rung(coalesced, (32, 32), 32, 8, "a warp's results lie along a row"),
    "tiled": Rung(tiled, (32, 32), 32, 32, "a block shares tiles of A and B"),
    "strip": Rung(strip, (512,), 64, 8, "8 results for each thread"),
    "square": Rung(square, (256,), 128, 8, "8 × 8 results for each thread"),
}


@needs("CUDA")
def the_ladder(card: Card) -> None:
    """How does a GEMM get fifty times faster?

    Here are five kernels for C += A × B, of side 4,096, in fp32 and without tensor cores. All do
    the same arithmetic and need the same bytes from DRAM, so DRAM's roofline cannot tell them
    apart. Their source is in this script. This is the first, on one block, for 8 steps along K:
    """
    one_block("naive", 1).show_source()
    say("""
        A warp's 32 rows of A are 16 KiB apart. So they lie in 32 sectors, and all in one of L1's
        banks. That takes 32 wavefronts, where four sectors side by side would take one. The second
        kernel mends that by swapping row and col.
    """)
    the_tiled_kernel()
    what_an_fma_costs(card)
    floors = {rung: ladder_floors(rung, card) for rung in RUNGS}
    draw_the_ladder(card, floors)

    first, last = binding(floors["naive"]), binding(floors["square"])
    if first == "L1 and shared":
        observe("The naive kernel waits for L1, and not for DRAM, whose floor is "
                f"{floors['naive']['DRAM']}. Of lecture 3's three slopes, this is the one nearest "
                "the lanes, and each rung raises the intensity there.")
    else:
        observe(f"On this card {first} sets the floor even of the naive kernel.")
    if last == "arithmetic":
        observe("On the last rung, arithmetic sets the floor. Only tensor cores can go lower.")
    else:
        observe(f"Even on the last rung, the floor is set by {last}.")
    real_ladder(card)


def the_tiled_kernel() -> None:
    say("""
        Still, the 32 threads of a row all fetch the same row of A. In the third kernel a block
        fetches each number once. It copies a 32 × 32 tile of A and one of B into shared memory, and
        adds their product to its tile of C. Then both tiles move one step along K.
    """)

    def tiles(rows: int, columns: int, marked: dict[tuple[int, int], str],
              colour: Colour) -> list[Row]:
        return [[(marked[i, j], colour) if (i, j) in marked else (".", Colour.PLAIN)
                 for j in range(columns)] if i < rows else [None] * columns for i in range(4)]

    a = tiles(3, 4, {(1, step): str(step + 1) for step in range(4)}, Colour.SRAM)
    b = tiles(4, 3, {(step, 2): str(step + 1) for step in range(4)}, Colour.SRAM)
    c = tiles(3, 3, {(1, 2): "+"}, Colour.ARITHMETIC)
    rows = [[*x, None, None, *y, None, None, None, *z] for x, y, z in zip(a, b, c, strict=True)]
    title = "The tiles that one block holds at steps 1 to 4. It adds each product at the +"
    draw(Grid("steps", title, rows, headings={0: "A: K across", 6: "B: K down", 12: "C"}))
    say("""
        Here it is for one step. The first barrier waits until the tiles are full. The second keeps
        a fast warp from refilling them while a slow one is still reading.
    """)
    one_block("tiled", 1).show_source()


def what_an_fma_costs(card: Card) -> None:
    say("""
        The last two kernels give each thread several results, so that a number from a tile is used
        several times. The five make a ladder, in which each rung removes the largest cost of the
        one before. Here is what one FMA by one warp costs:
    """)

    def per_fma(rung: str, count: Callable[[cuda.Report], float], unit: str = "") -> Quantity:
        return amount(whole_product(rung, count) / WARP_FMAS, unit, digits=2)

    counts: dict[str, Callable[[cuda.Report], float]] = {
        "Sectors": lambda report: report.global_sectors,
        "Shared wavefronts": lambda report: report.shared_wavefronts,
        "L1 ticks": lambda report: report.l1_cycles(card),
    }
    table(["Rung", "What is new", *counts],
          [[name, rung.what_is_new, *[per_fma(name, count) for count in counts.values()]]
           for name, rung in RUNGS.items()])
    ticks = per_fma("naive", counts["L1 ticks"], "ticks")
    ask(f"A GEMM of side 4,096 makes {WARP_FMAS:,} FMAs, counting a warp's as one. Each costs L1 "
        f"{ticks}, and there are {card.sms:,} SMs at {card.clock_mhz:,} MHz. What is its floor?",
        WARP_FMAS * ticks / card.sms / amount(card.clock, "ticks/s"))
    say("""
        A compiler can join a thread's loads of neighbouring shared words into one wide load. A
        floor has to allow for the best case, so the ticks suppose that it does. Times the FMAs, and
        shared among the SMs, they give L1's floor. (The kernel that lecture 3 called naive wasted
        no bytes, so it is the second rung here.)
    """)


@cache
def one_block(rung: str, steps: int) -> cuda.Report:
    """So many steps along K. The rows keep their full length, which decides the banks."""
    kernel, block, side, step, _ = RUNGS[rung]
    a, b, c = np.zeros((3, side, SIDE), np.float32)
    return kernel[1, block](a[:, : steps * step], b[: steps * step, :side], c[:, :side])


def whole_product(rung: str, count: Callable[[cuda.Report], float]) -> float:
    """A block does something once, and something at every step along K. All blocks are alike."""
    _, _, side, step, _ = RUNGS[rung]
    once, with_a_step = count(one_block(rung, 0)), count(one_block(rung, 1))
    return (once + (with_a_step - once) * SIDE / step) * (SIDE / side) ** 2


def ladder_floors(rung: str, card: Card) -> Floors:
    ticks = amount(whole_product(rung, lambda report: report.l1_cycles(card)), "ticks")
    return {
        "arithmetic": amount(2 * SIDE**3, "FLOP") / amount(card.vector_flops("fp32"), "FLOP/s"),
        "DRAM": amount(4 * SIDE**2 * FLOAT, "B") / amount(card.dram_gb_s, "GB/s"),  # A, B, C twice
        "L1 and shared": ticks / card.sms / amount(card.clock, "ticks/s"),
    }


def draw_the_ladder(card: Card, floors: dict[str, Floors]) -> None:
    bars = []
    for rung, each in floors.items():
        resource = binding(each)
        bars.append(Bar(rung, each[resource], RESOURCES[resource], f"{each[resource]}, {resource}"))
    draw(Bars("ladder", f"Each rung's floor on the {card.name}, and what sets it", bars, log=True))


def real_ladder(card: Card) -> None:
    key = "t4" if card.sm.compute_capability == "7.5" else "a100"
    timed_on, (credit, seconds) = published.CARDS[key], published.LADDERS[key]
    say(f"Beside the floors, here are the times that {credit} measured for these five in C++. The "
        "registers are what Numba's compiler gives ours.")
    rows: list[list[Cell]] = []
    for rung, took, registers in zip(RUNGS, seconds, published.LADDER_REGISTERS[key], strict=True):
        threads, shared = math.prod(RUNGS[rung].block), one_block(rung, 0).shared_bytes
        share = percent(occupancy(timed_on, threads, registers, shared).share)
        floor = max(ladder_floors(rung, timed_on).values())
        rows.append([rung, registers, share, floor.to("ms", 3), amount(took, "s").to("ms", 3)])
    table([f"On the {timed_on.name}", "Registers", "Occupancy", "Floor", "Measured"], rows)
    observe("The floors rank the rungs rightly, but are no forecast. They leave out L2, barriers "
            "and the instructions that work out addresses. A card that runs above its listed clock "
            "can just beat one.")


def on_your_gpu(card: Card, specs: ModuleType) -> None:
    """How near do these kernels get to their floors on your GPU?"""
    from gpumath import measure

    def transpose_floor(kernel: cuda.Kernel, card: Card) -> Quantity:
        return max(floors_of(transposed(kernel), card, (SIDE / 64) ** 2).values())

    def gemm_floor(rung: str, card: Card) -> Quantity:
        return max(ladder_floors(rung, card).values())

    a, zeros, launches = floats(SIDE, SIDE), np.zeros((SIDE, SIDE), np.float32), {}
    for width, kernel in {32: transpose, 33: padded_transpose}.items():
        launches[f"transpose, {width} wide"] = measure.Launch(
            kernel, (SIDE // 32,) * 2, (32, 8), [a, zeros], lambda: a.T,
            partial(transpose_floor, kernel))
    product = cache(lambda: a @ a)
    for rung, (kernel, block, side, *_) in RUNGS.items():
        launches[f"GEMM, {rung}"] = measure.Launch(
            kernel, (SIDE // side,) * 2, block, [a, a, zeros], product, partial(gemm_floor, rung))
    measure.kernel_times(card, specs, launches)


if __name__ == "__main__":
    main()
