"""Lecture 8. Many into one: how do a million threads agree on a sum?

In lecture 5 every thread had a result of its own. But a sum, a maximum or a histogram has many
inputs and few results, so the threads must work together. Boiling many numbers down to one is
called a reduction. There is hardly any arithmetic in it, and yet the obvious ways are either wrong
or hundreds of times too slow.

As in lecture 5, every kernel here is run on the simulator.
"""

import math
from functools import cache

from console import (
    Axis, Bar, Bars, Cell, Chart, Colour, Grid, Line, Quantity, amount, ask, code, draw, observe,
    percent, run, say, show, smaller, table, times,
)
import numpy as np
from numpy.typing import NDArray

from gpumath import Card, cuda, published

Array = NDArray[np.float32]
Integers = NDArray[np.int32]
Row = list[tuple[str, Colour] | None]  # of a Grid

COUNT, BLOCK, WARP, FLOAT = 2**25, 256, 32, 4  # floats to add up; threads; lanes; bytes
ALL_LANES = 0xFFFFFFFF
RESOURCES = {
    "issue slots": Colour.OVERHEAD, "L1 and shared": Colour.SRAM, "barriers": Colour.OVERHEAD,
    "atomics": Colour.FOCUS, "DRAM": Colour.DRAM,
}


def main() -> None:
    run(
        __doc__,
        [a_lost_update, the_cost_of_an_atomic, a_tree, shuffles, more_for_each_thread, the_order],
        remember=[
            "Threads that add to one word need an atomic. A barrier will not do.",
            "Atomics on one word take turns, so combine first: in a thread, then in a warp, then "
            "in a block.",
            "A good reduction waits for DRAM and for nothing else.",
            "Floats give another sum in another order, so compare sums with a tolerance. Labs 6 "
            "and 10 to 12 practise all this.",
        ],
    )


def ones(count: int) -> Array:
    return np.ones(count, np.float32)


@cache
def one_block(kernel: cuda.Kernel, each: int = 1) -> cuda.Report:
    """With so many floats for each thread."""
    return kernel[1, BLOCK](ones(BLOCK * each), np.zeros(1, np.float32))


def floors_of(block: cuda.Report, card: Card, each: int = 1) -> dict[str, Quantity]:
    """For all COUNT elements. Blocks are alike, so we multiply the one that we ran."""
    blocks, floors = COUNT / (BLOCK * each), block.floors(card)
    reading = amount(COUNT * FLOAT, "B") / amount(card.dram_gb_s, "GB/s")
    return {name: amount(blocks * floors[name], "s") for name in RESOURCES} | {"DRAM": reading}


def floor_bar(label: str, floors: dict[str, Quantity]) -> Bar:
    binding = max(floors, key=lambda resource: floors[resource])
    return Bar(label, floors[binding], RESOURCES[binding], f"{floors[binding]}, {binding}")


def yours_or_an_a100(card: Card) -> Card:
    """The simulator's floors are for cards that run CUDA."""
    return published.CARDS["a100"] if card.why_no_cuda else card


@cuda.jit
def plain(x: Array, total: Array) -> None:
    total[0] += x[cuda.grid(1)]


@cuda.jit
def with_a_barrier(x: Array, total: Array) -> None:
    seen = total[0]
    cuda.syncthreads()
    total[0] = seen + x[cuda.grid(1)]


@cuda.jit
def atomic(x: Array, total: Array) -> None:
    cuda.atomic.add(total, 0, x[cuda.grid(1)])


def a_lost_update(card: Card) -> None:
    """Why not total[0] += x[i]?

    That line is three steps: read the total, add to it, and write it back. Another thread can read
    between the first step and the last. Here one thread is to add 3, and another 4.
    """
    draw_two_threads(3, 4)
    say("""
        The 3 is lost. This is a race, as in lecture 5. There a barrier was the cure, so let us try
        one, between the read and the write:
    """)
    one_block(with_a_barrier).show_source()
    say("""
        What we need is for nobody to come between a thread's read and its write. An atomic add
        does all three steps as one. Here it is:
    """)
    one_block(atomic).show_source()
    kernels = {"+=": plain, "+= with a barrier": with_a_barrier, "an atomic": atomic}
    try_them(kernels, BLOCK)

    threads = amount(card.sms, "SMs") * amount(BLOCK, "threads/SM")
    ask(f"Each of {card.sms:,} SMs runs 256 threads, and each thread does total[0] += 1. At worst, "
        "how many threads' updates are lost?", threads - amount(1, "threads"), tolerance=0)
    observe("The barrier only makes it certain that the whole block reads the old total. It keeps "
            "one step apart from the next, and not one thread apart from another.")
    observe("On a GPU a race may give the right answer in a small test, and a wrong one next week. "
            "The simulator reports it whatever the answer.")


def try_them(kernels: dict[str, cuda.Kernel], threads: int) -> None:
    x, rows = np.arange(1, threads + 1, dtype=np.float32), []
    for name, kernel in kernels.items():
        problems = kernel[1, threads](x, total := np.zeros(1, np.float32)).problems
        rows.append([name, f"{total[0]:,g}", f"a {problems[0].kind}" if problems else "no problem"])
    say(f"The numbers from 1 to {threads} add up to {threads * (threads + 1) // 2:,}.")
    table(["With", "The total", "The simulator finds"], rows)


def draw_two_threads(*values: int) -> None:
    total, seen = 0, [0, 0]
    rows: list[Row] = [[], [], []]
    for step, thread in [("read", 0), ("read", 1), ("write", 0), ("write", 1)]:
        if step == "read":
            number = seen[thread] = total
        else:
            number = total = seen[thread] + values[thread]
        rows[thread].append((f"{step} {number}", Colour.FOCUS))
        rows[1 - thread].append(None)
        rows[2].append((str(total), Colour.DRAM))
    labels = [*(f"adding {value}" for value in values), "total[0]"]
    notes = ["", "", f"← should be {sum(values)}"]
    draw(Grid("lost update", "Two threads, with time running to the right", rows, labels, notes))


def the_cost_of_an_atomic(card: Card) -> None:
    """What does an atomic cost?

    An atomic on global memory is done in L2, which all the SMs share. Atomics on one word take
    turns there, and a turn takes 3 ticks for a float, or 1 for an integer. Here is that queue for
    2²⁵ floats, on an RTX A6000, beside the time that it takes just to read them.
    """
    timed_on, measured = published.ATOMIC_SUM
    queue = COUNT * amount(3, "ticks") / amount(timed_on.clock, "ticks/s")
    reading = amount(COUNT * FLOAT, "B") / amount(timed_on.dram_gb_s, "GB/s")
    show({"Taking turns": queue, "Reading": reading})
    observe(f"One study measured {amount(measured, 's')} for that sum on the A6000, which is "
            f"{times(amount(measured, 's') / reading)} the reading. The number of SMs is not in "
            "the formula, so a bigger card is no cure.")

    turn, dram = amount(3, "ticks") / amount(card.clock, "ticks/s"), amount(card.dram_gb_s, "GB/s")
    ask(f"A float atomic takes 3 ticks at {card.clock_mhz:,} MHz, and DRAM gives {dram}. How many "
        "floats of 4 B could be read in the time of one turn?", turn * dram / amount(4, "B/float"))
    a_histogram(yours_or_an_a100(card))


@cuda.jit
def global_bins(shades: Integers, bins: Integers) -> None:
    for i in range(cuda.grid(1), shades.size, cuda.gridsize(1)):
        cuda.atomic.add(bins, shades[i], 1)


@cuda.jit
def own_bins(shades: Integers, bins: Integers) -> None:
    own, t = cuda.shared.array(256, np.int32), cuda.threadIdx.x
    own[t] = 0
    cuda.syncthreads()
    for i in range(cuda.grid(1), shades.size, cuda.gridsize(1)):
        cuda.atomic.add(own, shades[i], 1)
    cuda.syncthreads()
    cuda.atomic.add(bins, t, own[t])


def a_histogram(card: Card) -> None:
    say("""
        A histogram counts how often each value comes up, such as each of 256 shades in a picture.
        Each count is called a bin. If half the picture is black, then half the atomics queue at one
        bin. The way out is to give each block its own bins, in shared memory. It adds them to the
        real ones once, at its end. Here a thread takes 16 pixels of 4 bytes each.
    """)
    shades = np.random.default_rng(0).integers(-256, 256, 16 * BLOCK, np.int32).clip(0)
    kernels = {"one set of bins": global_bins, "a block's own": own_bins}
    blocks = {name: kernel[1, BLOCK](shades, np.zeros(256, np.int32))
              for name, kernel in kernels.items()}
    blocks["a block's own"].show_source()
    bars = [floor_bar(name, floors_of(block, card, 16)) for name, block in blocks.items()]
    draw(Bars("histogram", f"The floor for 2²⁵ pixels on the {card.name}", bars, log=True))
    slow, fast = (amount(seconds, "s") for seconds in published.BLACK_HISTOGRAMS)
    observe("With its own bins, a block takes one turn at each global bin, and its other atomics "
            f"stay in its SM. For a black picture on a GTX 1650, that cut {slow} to {fast}.")


@cuda.jit
def modulo(x: Array, sums: Array) -> None:
    s, t = cuda.shared.array(256, np.float32), cuda.threadIdx.x
    s[t] = x[cuda.grid(1)]
    cuda.syncthreads()
    gap = 1
    while gap < cuda.blockDim.x:
        if t % (2 * gap) == 0:
            s[t] += s[t + gap]
        cuda.syncthreads()
        gap *= 2
    if t == 0:
        sums[cuda.blockIdx.x] = s[0]


@cuda.jit
def strided(x: Array, sums: Array) -> None:
    s, t = cuda.shared.array(256, np.float32), cuda.threadIdx.x
    s[t] = x[cuda.grid(1)]
    cuda.syncthreads()
    gap = 1
    while gap < cuda.blockDim.x:
        i = 2 * gap * t
        if i < cuda.blockDim.x:
            s[i] += s[i + gap]
        cuda.syncthreads()
        gap *= 2
    if t == 0:
        sums[cuda.blockIdx.x] = s[0]


@cuda.jit
def halving(x: Array, sums: Array) -> None:
    s, t = cuda.shared.array(256, np.float32), cuda.threadIdx.x
    s[t] = x[cuda.grid(1)]
    cuda.syncthreads()
    gap = cuda.blockDim.x // 2
    while gap > 0:
        if t < gap:
            s[t] += s[t + gap]
        cuda.syncthreads()
        gap //= 2
    if t == 0:
        sums[cuda.blockIdx.x] = s[0]


TREES = {"modulo": modulo, "strided": strided, "halving": halving}


def a_tree(card: Card) -> None:
    """How does a block add up its numbers?

    As in a knockout tournament. In each round the numbers are added in pairs, all at once, and half
    as many go on. That is called a tree. Eight numbers take 3 rounds, and n take log2(n).
    """
    draw_a_tree([3, 1, 4, 1, 5, 9, 2, 6])
    say("In this kernel a block does so in shared memory, with a barrier after each round. It "
        "leaves one sum for each block, and a second, small launch would add those up.")
    one_block(modulo).show_source()
    say("""
        Which thread should add which pair? There are three well-known ways, all in this script. We
        call the one above modulo: it uses every second thread, then every fourth. The second,
        strided, gives the same pairs to the first threads, so that whole warps can drop out. The
        third, halving, adds the upper half to the lower, so that the words are side by side too.
    """)
    draw_the_pairings(16)
    two_more_floors(card)

    say("Here are all the floors on a V100, where Liu-xiandong timed these three in C++. The "
        "highest in each row is the one that binds.")
    v100, rows = published.CARDS["v100"], list[list[Cell]]()
    shown = ["issue slots", "L1 and shared", "barriers", "DRAM"]
    for name, kernel in TREES.items():
        floors, took = floors_of(one_block(kernel), v100), amount(published.V100_SUMS[name], "s")
        rows.append([name, *(floors[each].to("µs", 3) for each in shown), took.to("µs", 3)])
    table(["Kernel", "Issue slots", "L1 and shared", "Barriers", "DRAM", "Measured"], rows)
    observe("Each cure uncovers the next cost. Modulo spends its issue slots on `%`. Strided has "
            "no `%`, but it has bank conflicts. Halving has neither, and is left with its "
            "barriers.")
    observe("All three take two or three times their floor. A floor supposes that the other costs "
            "hide behind the highest, but a block that waits at a barrier is not reading DRAM.")
    observe("The first kernel is often blamed on divergence. It does diverge, but on today's cards "
            "the `%` costs more.")


def draw_a_tree(numbers: list[int]) -> None:
    rows: list[Row] = [[(str(number), Colour.SRAM) for number in numbers]]
    while len(numbers) > 1:
        numbers = [a + b for a, b in zip(numbers[::2], numbers[1::2], strict=True)]
        gaps = [None] * (2 ** len(rows) - 1)
        rows.append([each for n in numbers for each in [(str(n), Colour.ARITHMETIC), *gaps]])
    labels = ["at first", *(f"round {n}" for n in range(1, len(rows)))]
    draw(Grid("tree", "Each sum takes the place of the left one of its pair", rows, labels))


def draw_the_pairings(threads: int) -> None:
    gaps = [2**n for n in range(int(math.log2(threads)))]
    words = {  # for each round, from a thread to the word that it adds to
        "modulo": [{t: t for t in range(0, threads, 2 * gap)} for gap in gaps],
        "strided": [dict(enumerate(range(0, threads, 2 * gap))) for gap in gaps],
        "halving": [{t: t for t in range(gap)} for gap in reversed(gaps)],
    }
    rows, labels = list[Row](), list[str]()
    for name, rounds in words.items():
        rows += [[(str(word[t]), Colour.ARITHMETIC) if t in word else (".", Colour.PLAIN)
                  for t in range(threads)] for word in rounds]
        rows.append([])
        labels += [name, *[""] * len(rounds)]
    title = f"The word that each of {threads} threads adds to, with a row for each round"
    draw(Grid("pairings", title, rows[:-1], labels[:-1], headings={0: "thread 0", 13: "to 15"}))


def two_more_floors(card: Card) -> None:
    say("""
        So little is added here that two small costs come to matter. An SM's four schedulers each
        start one warp's instruction in a tick, and such a chance is called an issue slot. A `%` by
        a variable takes about 18 of them, as a GPU has no circuit to divide integers. And a barrier
        takes an SM 2 ticks for each warp that waits at it.
    """)
    warps, barriers = COUNT // WARP, one_block(halving).barriers * WARP // BLOCK
    clock = amount(card.clock, "ticks/s")
    waiting = amount(warps * barriers) * amount(2, "ticks") / card.sms / clock
    ask(f"A sum has {warps:,} warps, and each waits at {barriers} barriers. A wait takes its SM 2 "
        f"ticks, and there are {card.sms:,} SMs at {card.clock_mhz:,} MHz. What is the "
        "floor?", waiting)
    say(f"Our 2²⁵ floats have {warps:,} warps, and each waits {barriers} times. On the "
        f"{card.name}, with its {card.sms:,} SMs, that sets a floor:")
    show(Barriers=waiting)


@cuda.jit
def by_shuffles(x: Array, total: Array) -> None:
    mine = x[cuda.laneid]
    for gap in (16, 8, 4, 2, 1):
        mine += cuda.shfl_down_sync(ALL_LANES, mine, gap)
    if cuda.laneid == 0:
        total[0] = mine


@cuda.jit
def in_lock_step(x: Array, total: Array) -> None:
    s, t = cuda.shared.array(32, np.float32), cuda.threadIdx.x
    s[t] = x[t]
    for gap in (16, 8, 4, 2, 1):
        if t < gap:
            s[t] += s[t + gap]
    if t == 0:
        total[0] = s[0]


def shuffles(card: Card) -> None:
    """Can a warp do without memory?

    It can. A shuffle lets each lane of a warp read a variable of another lane, straight from its
    registers. With shfl_down_sync(mask, mine, 4), lane 0 gets lane 4's `mine`, lane 1 gets lane
    5's, and so on. Five shuffles make the halving tree, with no shared memory and no barrier.
    """
    draw_the_shuffles()
    by_shuffles[1, WARP](ones(WARP), ones(1)).show_source()
    say("""
        The first argument, the mask, has a bit for each lane, so ALL_LANES is 0xFFFFFFFF. It is a
        promise that all those lanes will make this call, and the shuffle waits until they have. So
        keep a shuffle out of any `if` that only some lanes take. Give a lane with no element a 0,
        and let it join in.

        Older books do the last five rounds in shared memory with no barrier, since a warp's lanes
        were then always at the same instruction. That is called lock-step.
    """)
    in_lock_step[1, WARP](ones(WARP), ones(1)).show_source()
    try_them({"shuffles": by_shuffles, "lock-step": in_lock_step}, WARP)

    rate = card.sms * amount(card.clock, "shuffles/s")
    ask("A warp adds up 32 floats with 5 shuffles, and an SM does one warp's shuffle a tick. How "
        f"fast can {card.sms:,} SMs add up floats of 4 B, at {card.clock_mhz:,} MHz?",
        rate * amount(4 * WARP, "B") / amount(5, "shuffles"))
    observe("Lock-step gives the right total here, and is still a race. Since Volta, in 2017, each "
            "lane keeps its own place in the program, so one may read before another has written.")
    observe("Use shuffles. Or end every round with cuda.syncwarp(), a barrier for one warp.")


def draw_the_shuffles() -> None:
    gaps = [16, 8, 4, 2, 1]
    key = {"adds": Colour.ARITHMETIC, "is read": Colour.FOCUS, "no longer matters": Colour.PLAIN}
    rows = [[("", [*key.values()][min(lane // gap, 2)]) for lane in range(WARP)] for gap in gaps]
    draw(Grid("shuffles", "Five shuffles bring a warp's sum to lane 0", rows,
              [f"gap {gap}" for gap in gaps], [], {0: "lane 0", 28: "to 31"}, key))


@cuda.jit
def whole_sum(x: Array, total: Array) -> None:
    of_warps, t = cuda.shared.array(8, np.float32), cuda.threadIdx.x
    mine = np.float32(0)
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        mine += x[i]
    for gap in (16, 8, 4, 2, 1):
        mine += cuda.shfl_down_sync(ALL_LANES, mine, gap)
    if cuda.laneid == 0:
        of_warps[t // 32] = mine
    cuda.syncthreads()
    if t == 0:
        for warp in range(1, 8):
            mine += of_warps[warp]
        cuda.atomic.add(total, 0, mine)


def more_for_each_thread(card: Card) -> None:
    """How does a sum get as fast as reading?

    Atomics, barriers and shuffles are all the price of agreeing. A thread that adds in a variable
    of its own need agree with nobody. So launch fewer threads, and let each add up many floats
    first. Then each warp combines its 32 sums, one thread combines those of the block's 8 warps,
    and one atomic adds that to the total.
    """
    one_block(whole_sum, 128).show_source()
    studied = yours_or_an_a100(card)
    floors = {each: floors_of(one_block(whole_sum, each), studied, each) for each in (1, 2, 8, 128)}
    reading = floors[1]["DRAM"]
    bars = [floor_bar(f"{each} a thread", {**floors[each], "DRAM": 0 * reading}) for each in floors]
    title = f"The highest floor but DRAM's, for 2²⁵ floats on the {studied.name}"
    draw(Bars("floats each", title, [*bars, Bar("reading them", reading, Colour.DRAM)]))

    floor = floor_bar("", floors_of(one_block(whole_sum, 128), published.CARDS["v100"], 128)).total
    observe(f"With 128 floats a thread, a V100's floor is DRAM's, {floor}, and "
            f"{amount(published.V100_SUMS['shuffles'], 's')} were measured. Nothing is left to "
            "gain but fewer bytes.")
    say("From the modulo tree to a kernel like this one is a famous ladder. Here is what it "
        "gained.")
    table(["Card", "Timed by", "Modulo", "The last rung", "Gain"],
          [[name, credit, amount(first, "s", 3), amount(last, "s", 3), times(first / last)]
           for name, credit, first, last in published.SUM_LADDERS])
    too_few_blocks(card)


def too_few_blocks(card: Card) -> None:
    say("""
        Why not go all the way, to one block and no atomic? Because a block stays on one SM, and no
        SM has been seen to draw as much as 64 bytes a tick from DRAM. We take that as a ceiling. An
        A100's SM manages a third of it, as the chart will show.
    """)
    dram, each_sm = amount(card.dram_gb_s, "GB/s"), one_sm(card)
    alone = amount(COUNT * FLOAT, "B") / smaller(each_sm, dram)
    show({"One SM": each_sm, "2²⁵ floats, in one block": alone})
    ask(f"An SM draws at most {each_sm.to('GB/s', 6)} from a DRAM of {dram}. How many whole SMs "
        "does it take to use it all?", (dram / each_sm).round_up(), tolerance=0)

    a100, sweep = published.A100_SM_SWEEP
    ceiling = [(sms, min(a100.dram_gb_s, sms * float(one_sm(a100)) / 1e9))
               for sms in range(1, a100.sms + 1)]
    lines = [Line("the ceiling", ceiling, dashed=True),
             Line("measured", sweep, "o", True, Colour.DRAM)]
    axes = Axis("SMs at work", log=False, low=0), Axis("GB/s", log=False, low=0)
    draw(Chart("few SMs", f"An {a100.name} needs most of its SMs to use its DRAM", *axes, lines))
    observe("The ladder was worth far more in 2007 than since, but it ends in the same place: a "
            "few blocks for every SM, and a loop for the rest.")


def one_sm(card: Card) -> Quantity:
    return amount(card.sm.dram_bytes_per_clock or 64, "B/tick") * amount(card.clock, "ticks/s")


def the_order(card: Card) -> None:
    """Why is the sum different every time?

    A float32 has 24 significant bits, so above 2²⁴ it cannot hold odd numbers. Each addition is
    rounded, and so the order matters:
    """
    big, one = np.float32(2**24), np.float32(1)
    code(f"({big:.0f} + 1) + 1 = {(big + one) + one:.0f}\n"
         f"{big:.0f} + (1 + 1) = {big + (one + one):.0f}", "text")
    say("""
        Atomics are done in whatever order the threads arrive. Here are 2²⁰ random floats between 0
        and 1, added one at a time in three such orders, and then as a tree.
    """)
    x = (generator := np.random.default_rng(0)).random(2**20, np.float32)
    exact = x.sum(dtype=np.float64)  # its 53 bits hold all of these sums exactly
    sums = {f"one at a time, order {n}": one_at_a_time(generator.permutation(x)) for n in (1, 2, 3)}
    sums |= {"a tree": as_a_tree(x), "exactly": float(exact)}
    table(["Added", "Sum", "Error"],
          [[name, f"{total:,.3f}", f"{total - exact:+.3f}"] for name, total in sums.items()])

    held = (amount(card.dram_gib, "GiB") / amount(FLOAT, "B/float")).round_down()
    ask(f"A DRAM of {card.dram_gib:g} GiB is full of float32 ones, and atomics add them all to one "
        "float32. What share of the true sum does it reach?",
        percent(smaller(amount(2**24, "floats", 8), held) / held),
        why="The total sticks at 2²⁴, as adding 1 to that rounds back down.")
    observe("One at a time, small numbers meet a large total, and lose their last bits. A tree "
            "adds numbers of like size, so it is more accurate as well as faster.")
    observe("A fixed tree gives the same bits on every run, and float atomics do not. That is one "
            "reason why training a model twice gives two results. Integer atomics are exact in any "
            "order.")
    observe("Lecture 6's softmax is two reductions of each row: its maximum, and then a sum.")


def one_at_a_time(x: Array) -> float:
    return float(np.add.accumulate(x)[-1])


def as_a_tree(x: Array) -> float:
    while x.size > 1:
        x = x[: x.size // 2] + x[x.size // 2 :]
    return float(x[0])


if __name__ == "__main__":
    main()
