"""Lecture 9. Reuse and arrays: where does reuse come from, and what is a TPU?

Lecture 1 drew up a bill, in which we guessed how often each byte is used again. Now we work that
out. Reuse turns out to be set by the loops of a program, and one short rule counts it.

Throughout, C[m, n] is the sum over k of A[m, k] × B[k, n]. A is the inputs, and B the weights. The
rule leads from loops to tiles, and from tiles to the array of multipliers that is a TPU's heart.
"""

import math
from collections.abc import Iterator
from functools import cache
from itertools import pairwise, permutations, product
from statistics import median
from types import ModuleType
from typing import NamedTuple

from console import (
    Bar, Bars, Cell, Colour, Grid, Quantity,
    amount, ask, by, draw, observe, percent, roof_chart, run, say, show, stop, table, times,
)
from gpumath import FORMATS, ArrayChip, Card, loop_traffic, published, systolic

Shape = tuple[int, int, int]  # m, n and k
Matrix = list[list[int]]
Square = tuple[str, Colour] | None

WORD = 2  # bytes, in demos 1 to 3
INDICES = {"A": ("m", "k"), "B": ("k", "n"), "C": ("m", "n")}
STAYED, IDLE = ("-", Colour.PLAIN), (".", Colour.PLAIN)
LONGEST_SIDE, MOST_TILINGS = 2**20, 50_000  # the limits of our two searches


def main() -> None:
    run(
        __doc__,
        [loop_order, tiles, what_stays_put, an_array, a_tpu, the_bill_again],
        remember=[
            "A matrix is fetched again on every trip of a loop over the index that it lacks, "
            "unless that loop is innermost.",
            "Tiles save far more than the order of loops does. Four times the memory halves the "
            "traffic, and no cleverness does much better.",
            "A systolic array is a tile built in silicon. It needs many rows of input to fill it.",
            "From a wire on the chip to a link between cards, the course has had one lesson: "
            "moving data costs more than computing with it. So move it once, and use it well.",
        ],
    )


def nest(order: str | tuple[str, ...], trips: Shape) -> str:
    """Loops as we write them, such as "k8 m4 n2"."""
    return " ".join(f"{index}{trips['mnk'.index(index)]}" for index in order)


def trips_for(gemm: Shape, tile: Shape) -> Shape:
    m, n, k = (math.ceil(size / side) for size, side in zip(gemm, tile, strict=True))
    return m, n, k


def room_for(tile: Shape) -> int:
    """A piece of A, one of B and one of C."""
    m, n, k = tile
    return m * k + k * n + m * n


def fits(gemm: Shape, loops: str, memory: int) -> bool:
    return room_for(loop_traffic(*gemm, loops).tile) * WORD <= memory


def words_each(gemm: Shape, loops: str) -> Quantity:
    return amount(loop_traffic(*gemm, loops).words / math.prod(gemm), digits=4)


def budget(card: Card) -> Quantity:
    return amount(card.watts or 100, "W")


def loop_order(card: Card, gemm: Shape, memory: int, loops: str | None) -> None:
    """Does the order of the loops matter?

    A product is three loops, over m, n and k, and any order gives the same answer. Take a tiny one,
    2 × 2 × 2, on a multiplier that holds just one number from each matrix. Call a number a word.
    Each column below is one FMA, and shows the row and column of the three words that it uses.
    """
    for order in ("mnk", "mkn"):
        draw_trace(order)
    say("""
        A has no n. So while n alone changes, as in the second picture, A's word stays put. But if
        an n loop has another loop inside it, each of its trips fetches A again. That is the rule:

        A whole matrix moves once for each trip of the loops over the index that it lacks, or just
        once if those loops are innermost. B lacks m, so above, its 4 words move twice. C lacks k. A
        sum that leaves unfinished has to come back, so C is read too, every time but the first.

        We write such a loop nest outermost first, with each loop's trips. Here is the rule's count:
    """)
    table(["Loops", "A read", "B read", "C written", "C read back"],
          [[each, *counts((2, 2, 2), each)] for each in ("m2 n2 k2", "m2 k2 n2")])
    dram = amount(card.dram_gb_s, "GB/s")
    ask(f"A long product has k innermost, and takes every word of 2 B straight from DRAM, at "
        f"{dram}. How fast can it go?", dram / amount(2 * WORD, "B/FMA") * amount(2, "FLOP/FMA"),
        {0.5: "An FMA is 2 FLOP."})
    every_order(gemm, memory)
    if loops is not None:
        your_loops(gemm, memory, loops)
    observe("We count words, but a CPU fetches whole lines of 64 bytes. So if you time these "
            "orders, those that walk down columns lose by much more than this.")


def draw_trace(order: str) -> None:
    steps = [dict(zip(order, at, strict=True)) for at in product(range(2), repeat=3)]
    rows: list[list[Square]] = []
    for row, column in INDICES.values():
        words = ["", *(f"{at[row]},{at[column]}" for at in steps)]
        rows.append([STAYED if word == last else (word, Colour.DRAM)
                     for last, word in pairwise(words)])
    moves = [f"{len(row) - row.count(STAYED)} moves" for row in rows]
    title = f"With {order[0]} outermost and {order[-1]} innermost. A dash is a word that stays put"
    draw(Grid(f"trace-{order}", title, rows, [*INDICES], moves))


def counts(gemm: Shape, loops: str) -> list[Cell]:
    moved = loop_traffic(*gemm, loops)
    return [moved.a_reads, moved.b_reads, moved.c_writes, moved.c_reads]


def every_order(gemm: Shape, memory: int) -> None:
    say(f"The rule holds for any memory, if we list just the loops outside it. Take a product of "
        f"{by(*gemm)}, with words of {WORD} B. Give it no SRAM; or an SRAM of {size_of(memory)} "
        "that holds all that the innermost loop touches. Here are the words to and from DRAM, for "
        "each FMA.")
    orders = [*permutations("mnk")]
    bare = {order: float(words_each(gemm, nest(order, gemm))) for order in orders}
    held = {order: float(words_each(gemm, nest(order[:2], gemm))) for order in orders
            if fits(gemm, nest(order[:2], gemm), memory)}
    table(["Order", "With no SRAM", "With the SRAM"],
          [[" ".join(order), round(bare[order], 2),
            round(held[order], 2) if order in held else "does not fit"] for order in orders])
    spread = max(max(each.values()) / min(each.values()) for each in (bare, held) if each)
    observe(f"The order is worth at most {times(spread)}. "
            + ("But even the best fetches about a word for every FMA, which is almost no reuse."
               if min([*bare.values(), *held.values()]) > 0.9 else
               "Here a whole side is so short that it acts as a tile, which is the next idea."))


def size_of(memory: int) -> Quantity:
    return amount(memory, "B").to("MiB" if memory >= 2**20 else "KiB" if memory >= 2**10 else "B")


def your_loops(gemm: Shape, memory: int, loops: str) -> None:
    tile = loop_traffic(*gemm, loops).tile
    say("Now for your own loops, in words moved:")
    table(["A read", "B read", "C written", "C read back"], [counts(gemm, loops)])
    observe(f"Your loops move {words_each(gemm, loops)} words for each FMA. They leave a tile of "
            f"{by(*tile)}, whose {room_for(tile):,} words "
            f"{'fit' if fits(gemm, loops, memory) else 'do not fit'} in {size_of(memory)}.")


class Prices(NamedTuple):
    """In pJ: of an FMA, and of a word read or written."""

    fma: float
    sram: float
    dram: float

    def bill(self, gemm: Shape, outer: str, inner: str) -> float:
        """For each FMA. A word from DRAM is also written into the SRAM."""
        far, near = (loop_traffic(*gemm, loops).words for loops in (outer, f"{outer} {inner}"))
        return self.fma + ((self.dram + self.sram) * far + self.sram * near) / math.prod(gemm)


def prices_for(specs: ModuleType, memory: int) -> Prices:
    """Lecture 1's, with the SRAM that is nearest in size."""
    pj, sizes = specs.ENERGY_45NM_PJ, {"8KB": 2**13, "32KB": 2**15, "1MB": 2**20}
    nearest = min(sizes, key=lambda name: abs(math.log(sizes[name] / memory)))
    sram, dram = (pj[key] * WORD / 8 for key in (f"sram_{nearest}_read64", "dram_read64_low"))
    return Prices(pj["fp16_mult"] + pj["fp16_add"], sram, dram)


def tiles(card: Card, gemm: Shape, memory: int) -> None:
    """What does a tile save, and could anything save more?

    In lecture 3, a tile of side t did t² FMAs for 2t words. To make a tile, split a loop in two:
    the outer part steps from tile to tile, and the inner part works in SRAM. Here a 4 × 4 × 4
    product has the outer loops "m2 n2 k4". A tile of C stays put, while k walks along A and down B.
    """
    draw_a_tile()
    say("So we want the largest tile of sums that leaves room for one step of A and B. It need not "
        "divide the matrix, as the last tile can be short. For now, a sum too is a word of 2 B.")
    shared = amount(card.sm.shared_kib, "KiB")
    ask(f"A square tile of sums, at 2 B each, fills an SM's {shared}. How many FMAs does each "
        "word that is fetched then serve?", (shared / amount(WORD, "B")) ** 0.5 / 2,
        {2: "Each step fetches from both A and B."})
    if max(gemm) > LONGEST_SIDE:
        stop(f"Our search for the best tile takes sides of up to {LONGEST_SIDE:,}.")

    words = memory // WORD
    cube = 2 ** int(math.log2(words / 3) / 2)
    untiled = nest("mn" if fits(gemm, nest("mn", gemm), memory) else "mnk", gemm)
    ways = {"demo 1's": untiled, "a cube": nest("mnk", trips_for(gemm, (cube,) * 3)),
            "the best": best_loops(gemm, words)}
    say(f"We search for it, for {by(*gemm)} and an SRAM of {size_of(memory)}, or {words:,} words.")
    table(["Way", "Outer loops", "Tile", "DRAM words an FMA"],
          [[name, loops, by(*loop_traffic(*gemm, loops).tile), words_each(gemm, loops)]
           for name, loops in ways.items()])
    saving = words_each(gemm, untiled) / words_each(gemm, ways["the best"])
    observe(f"With the same SRAM, demo 1's loops move {times(saving)} as much as the best tile.")
    the_bound(gemm, words, loop_traffic(*gemm, ways["the best"]).words)


def draw_a_tile() -> None:
    def square(matrix: str, row: int, column: int) -> Square:
        is_held = {"A": row < 2 and column == 1, "B": row == 1 and column < 2,
                   "C": row < 2 and column < 2}[matrix]
        return ("", Colour.SRAM if matrix == "C" else Colour.DRAM) if is_held else IDLE

    rows = [[each for matrix in "ABC" for each in [*(square(matrix, r, c) for c in range(4)), None]]
            for r in range(4)]
    key = {"fetched for this step": Colour.DRAM, "sums that stay put": Colour.SRAM}
    draw(Grid("tile", "The second step of the first tile", rows, headings={0: "A", 5: "B", 10: "C"},
              key=key))


@cache
def best_loops(gemm: Shape, words: int) -> str:
    """Any one matrix may be the one that stays. Its tile is as large as fits, and one step deep."""
    def candidates() -> Iterator[str]:
        size = dict(zip("mnk", gemm, strict=True))
        for first, second, thin in permutations("mnk"):
            few = range(1, math.isqrt(size[first]) + 2)  # other sides would save no trip
            for side in sorted({*few, *(math.ceil(size[first] / trips) for trips in few)}):
                if other := max(0, words - side) // (side + 1):
                    tile = {first: side, second: other, thin: 1}
                    trips = trips_for(gemm, (tile["m"], tile["n"], tile["k"]))
                    yield nest((first, second, thin), trips)

    return min(candidates(), key=lambda loops: loop_traffic(*gemm, loops).words)


def the_bound(gemm: Shape, words: int, best: int) -> None:
    say("""
        Could a cleverer scheme beat it? Say that the SRAM holds S words, and cut any run into
        stretches of 2S fetches. One stretch sees at most 3S words: the S already there, and the 2S
        fetched. The most that those can do is to form three square tiles of S words each, whose
        product takes S^1.5 FMAs.

        So mnk FMAs need mnk / S^1.5 stretches, and all but the last have their 2S fetches. That is
        one bound. Another is that each matrix must move at least once.
    """)
    fmas, s = amount(math.prod(gemm)), amount(words)
    by_stretches, once = 2 * fmas / s**0.5 - 2 * s, amount(room_for(gemm))
    show({"Words, by stretches": by_stretches.to(digits=10), "Each matrix once": once,
          "Our best tile": amount(best)})
    if (above := best / float(max(by_stretches, once)) - 1) < 0.25:
        observe(f"That tile is {percent(above)} above what no order of these FMAs can beat."
                + " To halve the traffic you need four times the memory." * (by_stretches > once))
    else:
        observe(f"That tile moves {times(1 + above)} the larger bound. The bounds are loose at "
                "this size, so the gap may be theirs and not the tile's.")
    observe("This is for a memory that the program manages. A cache chooses for itself, and a "
            "tile that nearly fills one can miss many times as often.")


SIDE = 16  # of demo 3's array
STAYS = {"the sums": "k", "the weights": "m", "the inputs": "n"}  # and the index that it lacks


def what_stays_put(specs: ModuleType, card: Card, gemm: Shape, memory: int) -> None:
    """Which matters more: the tiles, or what stays put?

    With DRAM tamed, the SRAM is the next bill: a lone multiplier reads two words of it for every
    FMA. So use a square of multipliers, and send each word along a whole row or column of them.

    Each multiplier keeps one word, while the other two matrices stream past. Which matrix it keeps
    is called the dataflow. Here is one step of each kind, on a square of 2 × 2. A sum that passes
    through has to be both read and written.
    """
    draw_dataflows()
    prices = prices_for(specs, memory)
    fma, sram, dram = (amount(price, "pJ") for price in prices)
    ask(f"An FMA costs {fma}, and takes 0.125 words from SRAM at {sram} each, and 0.02 from DRAM "
        f"at {dram} each. How many FMAs a second would {budget(card)} buy?",
        budget(card) / ((fma + 0.125 * sram + 0.02 * dram) / amount(1, "FMA")))

    m, n, k = (SIDE * math.ceil(size / SIDE) for size in gemm)
    bills = {stays: every_tiling((m, n, k), memory // WORD, lacking, prices)
             for stays, lacking in STAYS.items()}
    say(f"We feed {by(SIDE, SIDE)} multipliers from the {size_of(memory)}, for a product of "
        f"{by(m, n, k)}{'' if (m, n, k) == gemm else ', padded to fill them'}. At lecture 1's "
        f"prices an FMA costs {fma}, and a word {sram} in SRAM and {dram} in DRAM. A word that "
        "goes from one to the other pays for both. Then we price every tile that divides the "
        "product and fits, in every order.")
    names = ["output-stationary", "weight-stationary", "input-stationary"]
    table(["What stays put", "Also called", "Tilings", "Best", "Median", "Worst"],
          [[stays, name, len(pj), *(amount(x, "pJ", 4) for x in (min(pj), median(pj), max(pj)))]
           for (stays, pj), name in zip(bills.items(), names, strict=True)])

    bests = [min(each) for each in bills.values()]
    dataflow, tiling = max(bests) / min(bests), min(median(e) / min(e) for e in bills.values())
    observe(f"At their best, the three dataflows differ by {percent(dataflow - 1)}. A middling "
            f"tiling costs {times(tiling)} the best, or more. "
            + ("So choose the tiles with care. With sums so narrow, the dataflow hardly matters."
               if tiling - 1 > 3 * (dataflow - 1) else "So here the dataflow matters too."))
    observe("In a study by Yang and colleagues, tiles mattered most. Our median "
            "depends on which tilings we let in, and we take steps between multipliers as free.")


def draw_dataflows() -> None:
    """Which matrix comes from the left, which from the top, and which is kept."""
    rows: list[list[Square]] = [[], [], []]
    for left, top, kept in ("ABC", "ACB", "BCA"):
        rows[0] += [None, *[(top, Colour.SRAM)] * 2, None]
        for row in rows[1:]:
            row += [(left, Colour.SRAM), *[(kept, Colour.ARITHMETIC)] * 2, None]
    draw(Grid("dataflows", "Four FMAs, for four words that pass along rows and columns", rows,
              headings={0: "sums", 4: "weights", 8: "inputs"}))


def divisors(size: int) -> list[int]:
    small = [each for each in range(1, math.isqrt(size) + 1) if size % each == 0]
    return sorted({*small, *(size // each for each in small)})


@cache
def every_tiling(gemm: Shape, words: int, lacking: str, prices: Prices) -> list[float]:
    """The multipliers span the two indices of the matrix that stays, and its third is innermost."""
    m, n, k = (1 if index == lacking else SIDE for index in "mnk")
    sides = [[unit * each for each in divisors(size // unit)]
             for size, unit in zip(gemm, (m, n, k), strict=True)]
    if max(gemm) > LONGEST_SIDE or math.prod(map(len, sides)) > 10 * MOST_TILINGS:
        stop(f"This search takes sides of up to {LONGEST_SIDE:,}, with fewer divisors than these.")
    fitting = [(a, b, c) for a, b, c in product(*sides) if room_for((a, b, c)) <= words]
    if not fitting:
        stop(f"No tile for {by(SIDE, SIDE)} multipliers fits in this memory. Try a larger one.")
    inners = [order for order in permutations("mnk") if order[-1] == lacking]
    if 3 * len(fitting) * 6 * len(inners) > MOST_TILINGS:
        stop(f"That makes over {MOST_TILINGS:,} tilings, our limit. Try a smaller --memory.")
    trips = [(trips_for(gemm, tile), trips_for(tile, (m, n, k))) for tile in fitting]
    return [prices.bill(gemm, nest(outer, outside), nest(inner, inside))
            for (outside, inside), outer, inner in product(trips, permutations("mnk"), inners)]


def an_array(card: Card, gemm: Shape, array: tuple[int, int]) -> None:
    """What does a systolic array do on each tick?

    A wire along a whole row is long and slow. So let each multiplier, or cell, hand its words only
    to its neighbours, once a tick. The words pulse through like blood, hence the name: systolic.

    Take 3 × 3 cells, each of which keeps one weight of B. Each column of A queues at the left of
    one row of cells, a tick behind the row above. A cell multiplies the word by its weight, adds
    the sum from above, and passes the word right and the sum down. C drops out of the bottom.
    """
    a, b = [[1, 2, 3], [4, 5, 6], [7, 8, 9]], [[1, 0, 2], [0, 1, 1], [2, 1, 0]]
    c, frames = stepped(a, b)
    draw_matrices({"A": a, "B": b, "C": c})
    draw_queues(a, b)
    say("The first 3 ticks shift the weights in. Here is the sum that each busy cell makes, on "
        "each tick after that. Follow the first column down: tick 4 makes 1 × 1, tick 5 adds "
        "2 × 0, and tick 6 adds 3 × 2, which gives C its 7.")
    draw_frames(frames, range(3, 7))
    draw_frames(frames, range(7, len(frames)))
    right = [[sum(a[i][k] * b[k][j] for k in range(3)) for j in range(3)] for i in range(3)]
    busy = percent(amount(27) / (amount(9) * len(frames)))
    observe(f"The 3 × 3 product is {'right' if c == right else 'wrong'}, and took {len(frames)} "
            f"ticks. Its cells were busy for {busy} of that, as the pulse has to come in and go "
            f"out. Cells that kept the sums would take {systolic(3, 3, 3, 3, 3, 'os').clocks}, and "
            "then have to unload them.")

    ask(f"An array of 128 × 128 cells loads its weights, and {card.sms:,} rows of A go through it. "
        "How many ticks does that take in all?",
        amount(128, "ticks") + amount(card.sms, "ticks") + amount(128 + 128 - 2, "ticks"),
        tolerance=0)
    larger_arrays(gemm, *array)


Frame = dict[tuple[int, int], int]  # the sums made on one tick, by the cell's row and column


def stepped(a: Matrix, b: Matrix) -> tuple[Matrix, list[Frame]]:
    """A cell sees only its own weight, and what its neighbours held on the tick before."""
    rows, columns = len(b), len(b[0])
    weights: Matrix = []
    frames: list[Frame] = []
    for row in reversed(b):
        weights.insert(0, row)
        frames.append({})
    words: Frame = {}
    sums: Frame = {}
    out: Matrix = [[] for _ in range(columns)]
    while len(out[-1]) < len(a):
        tick = len(frames) - rows
        entering = {(r, 0): a[tick - r][r] for r in range(rows) if 0 <= tick - r < len(a)}
        words = entering | {(r, c + 1): word for (r, c), word in words.items() if c + 1 < columns}
        sums = {(r, c): sums.get((r - 1, c), 0) + word * weights[r][c]
                for (r, c), word in words.items()}
        for (r, c), total in sums.items():
            if r == rows - 1:
                out[c].append(total)
        frames.append(sums)
    return [[*row] for row in zip(*out, strict=True)], frames


def draw_matrices(matrices: dict[str, Matrix]) -> None:
    colours = [Colour.SRAM, Colour.SRAM, Colour.ARITHMETIC]
    rows = [[square for matrix, colour in zip(matrices.values(), colours, strict=True)
             for square in [*((str(x), colour) for x in matrix[r]), None]] for r in range(3)]
    headings = {4 * place: name for place, name in enumerate(matrices)}
    draw(Grid("matrices", "A times B, and the C that came out", rows, headings=headings))


def draw_queues(a: Matrix, b: Matrix) -> None:
    rows: list[list[Square]] = [
        [*[None] * (2 - r), *((str(row[r]), Colour.SRAM) for row in reversed(a)), *[None] * (r + 1),
         *((str(weight), Colour.ARITHMETIC) for weight in b[r])] for r in range(3)]
    draw(Grid("queues", "A's columns, about to move right into the cells", rows,
              headings={2: "A", 6: "cells"}))


def draw_frames(frames: list[Frame], ticks: range) -> None:
    def square(frame: Frame, cell: tuple[int, int]) -> Square:
        return (str(frame[cell]), Colour.ARITHMETIC) if cell in frame else IDLE

    rows = [[each for tick in ticks
             for each in [*(square(frames[tick], (r, c)) for c in range(3)), None]]
            for r in range(3)]
    headings = {4 * place: f"tick {tick + 1}" for place, tick in enumerate(ticks)}
    draw(Grid(f"ticks-{ticks[0] + 1}", f"Ticks {ticks[0] + 1} to {ticks[-1] + 1}", rows,
              headings=headings))


def larger_arrays(gemm: Shape, rows: int, columns: int) -> None:
    say(f"""
        So with R rows and W columns of cells, a pass takes R ticks to load, m to feed A, and
        R + W - 2 for the pulse to cross. A B that is larger than the array takes a pass for each
        tile. A real TPU loads the next weights behind the current ones, so that passes overlap.
        In a long run, each then takes about m ticks, or R if that is more.

        Here is an array of {by(rows, columns)}.
    """)
    shapes = [(1, columns, rows), (rows, columns, rows), (8 * rows, columns, rows),
              (rows, columns + 1, rows + 1), gemm]
    runs = {shape: systolic(*shape, rows, columns, "ws") for shape in shapes if max(shape) <= 1e9}
    overlapped = {shape: math.prod(shape) / (rows * columns * each.passes * max(shape[0], rows))
                  for shape, each in runs.items()}
    table(["m × n × k", "Passes", "Ticks", "Busy", "Busy, if overlapped"],
          [[by(*shape), each.passes, each.clocks, percent(each.utilisation, 3),
            percent(overlapped[shape], 3)] for shape, each in runs.items()])
    if rows > 1:
        observe(f"One row of A, as when a model writes for one user, keeps it "
                f"{percent(runs[shapes[0]].utilisation)} busy. An array needs a large batch.")
    observe("A B that is one too large each way takes four passes. As with lecture 4's tiles, a "
            "part-filled pass costs as much as a full one.")


def cells_of(chip: ArrayChip) -> Quantity:
    return amount(chip.cores * chip.arrays_per_core * math.prod(chip.array), "cells")


def peak_of(chip: ArrayChip) -> Quantity:
    peak = cells_of(chip) * amount(2, "FLOP/cell") * amount(chip.clock_mhz or 0, "MHz")
    return peak.to("TFLOP/s", 4)


def a_tpu(specs: ModuleType, card: Card) -> None:
    """Can we multiply out a TPU, and does real work fit under its roof?

    Google's first TPU is little more than one such array, of 256 × 256 cells, for int8. On every
    tick each cell does an FMA. So its peak comes from its parts, as a GPU's did in lecture 2.
    """
    tpu = published.FIRST_TPU
    peak, dram = peak_of(tpu), amount(tpu.dram_gb_s or 0, "GB/s")
    show(Peak=peak, Ridge=peak / dram)
    say(f"Its paper says {tpu.datasheet_tflops} TOP/s, where an OP is what we call a FLOP. It also "
        "times six neural networks. MLPs and LSTMs use a weight once for each input, and CNNs use "
        "it all across a picture. The intensities count only the bytes of weights, and we have "
        "doubled them, since the paper's are in FMAs.")
    ours, clock = amount(card.peak_flops("fp16"), "FLOP/s"), amount(card.clock_mhz, "MHz")
    ask(f"This card peaks at {ours}. How many arrays of 128 × 128 cells would match that, at "
        f"{clock}? Keep the fraction.", ours / (amount(128 * 128 * 2, "FLOP") * clock),
        {2: "A cell does 2 FLOP a tick."})

    marks = {name: (amount(2 * fmas, "FLOP/B"), amount(speed, "TFLOP/s"))
             for name, fmas, speed, *_ in published.FIRST_TPU_RUNS}
    draw(roof_chart("tpu", "Six networks on the first TPU", {"DRAM": dram}, {"array": peak}, marks))
    roofs = {name: min(peak, intensity * dram) for name, (intensity, _) in marks.items()}
    table(["Network", "Intensity", "Its roof", "Measured", "Share"],
          [[name, intensity, roofs[name], speed, percent(speed / roofs[name])]
           for name, (intensity, speed) in marks.items()])
    under = sum(speed <= roofs[name] for name, (_, speed) in marks.items())
    observe(f"The roof holds for {under} of the {len(marks)}, but is no forecast: part-filled "
            "passes are one reason why some fall far short. The MLPs and LSTMs wait for DRAM, and "
            "so later TPUs have HBM.")
    its_counters(tpu, dram)
    other_chips(getattr(specs, "ARRAY_CHIPS", None))


def its_counters(tpu: ArrayChip, dram: Quantity) -> None:
    say("We can look closer. A memory-bound network gets a new tile of weights as fast as DRAM can "
        "send one, and each tile takes 256 ticks to shift into the array:")
    fetch = amount(math.prod(tpu.array), "B") / dram * amount((tpu.clock_mhz or 0) * 1e6, "ticks/s")
    shifting = percent(amount(tpu.array[0], "ticks") / fetch, 3)
    show({"To fetch a tile": fetch, "Shifting it in": shifting})
    seen = [shift / (work + wait + shift)
            for _, fmas, _, work, wait, shift in published.FIRST_TPU_RUNS if fmas < float(fetch)]
    observe(f"A memory-bound network should spend {shifting} of its time shifting weights. The "
            f"chip's own counters give {percent(min(seen), 3)} to {percent(max(seen), 3)}.")


def other_chips(chips: dict[str, ArrayChip] | None) -> None:
    if not chips:
        stop("For later TPUs and Huawei's Ascends, your hw_specs.py needs the table ARRAY_CHIPS. "
             "`gpumath init NEW_FOLDER` writes a file to copy it from.")
    say("Here are more such chips, from hw_specs.py. Huawei's Ascends have cubes of cells. Peaks "
        "are in TFLOP/s, for 16-bit numbers unless it says, and ridges are in FLOP/B.")
    table(["Chip", "Arrays", "MHz", "From parts", "Stated peak", "Ridge", "A real check?"],
          [[chip.name + f", {chip.format}" * (FORMATS[chip.format].bytes != 2),
            f"{chip.cores * chip.arrays_per_core} of {'×'.join(map(str, chip.array))}",
            chip.clock_mhz or "",
            amount(float(peak_of(chip)) / 1e12, digits=4) if chip.clock_mhz else "",
            chip.datasheet_tflops or "", ridge_of(chip), is_a_check(chip)]
           for chip in chips.values()])
    observe("A check is weak if its clock is in no specification, and so may come from the peak. "
            "With no clock, we can only say what it would have to be. Over 3,000 MHz is not "
            "believable, so there some part is missing from what is public.")


def ridge_of(chip: ArrayChip) -> Cell:
    peak = (chip.datasheet_tflops or 0) * 1e12 if not chip.clock_mhz else float(peak_of(chip))
    return round(peak / chip.dram_gb_s / 1e9) if peak and chip.dram_gb_s else ""


def is_a_check(chip: ArrayChip) -> str:
    if not chip.datasheet_tflops:
        return "no peak given"
    stated = amount(chip.datasheet_tflops, "TFLOP/s")
    if not chip.clock_mhz:
        return f"needs {float(stated) / 2e6 / float(cells_of(chip)):,.0f} MHz"
    if abs(float(peak_of(chip) / stated) - 1) > 0.03:
        return "they disagree"
    return "weak" if chip.clock_is_informal else "yes"


GUESSED = {"CPU": (1, 1, 10), "GPU": (1000, 16, 300), "TPU": (10_000, 128, 1000)}  # in lecture 1


def bytes_moved(gemm: Shape, tile: Shape) -> int:
    """To feed that tile, with k innermost. An input is 1 byte, and a sum is 4."""
    moved = loop_traffic(*gemm, nest("mnk", trips_for(gemm, tile)))
    return moved.a_reads + moved.b_reads + 4 * (moved.c_reads + moved.c_writes)


def the_bill_again(specs: ModuleType, card: Card, gemm: Shape) -> None:
    """What is the whole bill, with the reuse worked out?

    Back to lecture 1's bill for an int8 FMA, with sums of 4 bytes. Reuse is the FMAs for each
    instruction, or for each byte, and now we can count it.

    The CPU does one FMA an instruction, on a tile of 64 × 64 × 128 that fills 32 KiB. A GPU
    instruction does 16 × 8 × 32, and a warp keeps 64 × 64 sums. A TPU instruction sends all of A
    through 256 × 256 weights, which come straight from DRAM. We suppose that the GPU and the TPU
    have room on the chip to move each matrix just once.
    """
    side = 32 * card.sms
    ask(f"A product has sides of {side:,}, inputs of 1 B and sums of 4 B. If each matrix moves "
        "once, how many FMAs are there for each byte?",
        amount(side) / (amount(1) + 1 + 4), {2: "A sum takes 4 B."})
    reuse = count_the_reuse(gemm)

    pj = {name: amount(cost, "pJ") for name, cost in specs.ENERGY_45NM_PJ.items()}
    arithmetic, instruction = pj["int8_mult"] + pj["int8_add"], pj["instr_total"]
    sram, dram = pj["sram_32KB_read64"] / 8, pj["dram_read64_low"] / 8
    show({"Multiply and add": arithmetic, "A byte of SRAM": sram, "A byte of DRAM": dram})
    bills, before = ({design: arithmetic + instruction / i + sram / s + dram / d
                      for design, (i, s, d) in each.items()} for each in (reuse, GUESSED))
    show(bills)
    observe(f"In lecture 1 the GPU paid {times(before['GPU'] / before['TPU'])} what the TPU paid, "
            f"and now it pays {times(bills['GPU'] / bills['TPU'])}. We had guessed that the TPU "
            "reuses DRAM better, but no design can beat moving each matrix once."
            + " And with k over 256, the array writes its 4-byte sums out, to read them back on a "
            "later pass." * (gemm[2] > 256))
    fuller = what_it_left_out(gemm, pj, sram, reuse, bills)
    draw_bills({"guessed": before, "worked out": bills, "in all": fuller})
    observe("The counts are derived, but the joules are a model. Its prices are stand-ins, steps "
            "between cells are free, and nothing here was checked against a chip's power.")


def count_the_reuse(gemm: Shape) -> dict[str, list[Quantity]]:
    (m, n, k), fmas, array = gemm, math.prod(gemm), systolic(*gemm, 256, 256, "ws")
    once, mmas = bytes_moved(gemm, gemm), math.prod(trips_for(gemm, (16, 8, 32)))
    spent = {  # instructions, bytes of SRAM, and bytes of DRAM
        "CPU": (fmas, bytes_moved(gemm, (1, 1, 1)) + 8 * m * n * (math.ceil(k / 128) - 1),
                bytes_moved(gemm, (64, 64, 128))),
        "GPU": (mmas, bytes_moved(gemm, (64, 64, 1)), once),
        "TPU": (array.passes, array.a_reads + 4 * (array.c_reads + array.c_writes), once),
    }
    reuse = {design: [amount(fmas / x, digits=3) for x in each] for design, each in spent.items()}
    say(f"The rule counts what each spends on the {fmas:,} FMAs of {by(*gemm)}:")
    table(["Design", "Instructions", "SRAM", "DRAM"],
          [[design, i, amount(s, "B"), amount(d, "B")] for design, (i, s, d) in spent.items()])
    say("Divide the FMAs by those, and you have the reuse. Lecture 1's guess is in brackets. We "
        "keep its prices, so as to compare.")
    table(["Design", "Instruction", "SRAM", "DRAM"],
          [[design, *map("{} ({:,})".format, each, GUESSED[design])]
           for design, each in reuse.items()])
    return reuse


def what_it_left_out(gemm: Shape, pj: dict[str, Quantity], sram: Quantity,
                     reuse: dict[str, list[Quantity]],
                     bills: dict[str, Quantity]) -> dict[str, Quantity]:
    say("Lecture 1's bill also leaves things out. The GPU's instruction moves 1,792 B of "
        "registers, which we price as the 8 KB SRAM. Its SMs fetch tiles of 128 × 256 from L2, and "
        "the TPU's buffers are large too, so we price both as the 1 MB SRAM.")
    small, large = pj["sram_8KB_read64"] / 8, pj["sram_1MB_read64"] / 8
    in_l2 = amount(math.prod(gemm)) / bytes_moved(gemm, (128, 256, 1))
    fuller = {"GPU": bills["GPU"] + small * 1792 / reuse["GPU"][0] + large / in_l2,
              "TPU": bills["TPU"] + (large - sram) / reuse["TPU"][1]}
    show({"Reuse of L2": in_l2} | {f"{design}, in all": bill for design, bill in fuller.items()})
    observe(f"In all, the GPU pays {times(fuller['GPU'] / fuller['TPU'])} what the TPU pays. What "
            "an array saves is the registers, since its words go straight from cell to cell.")
    return fuller


def draw_bills(versions: dict[str, dict[str, Quantity]]) -> None:
    bars = [Bar(f"{design}, {version}", bills[design], Colour.POWER)
            for version, bills in versions.items() for design in ("GPU", "TPU")]
    draw(Bars("bills", "The energy of one FMA", bars))


if __name__ == "__main__":
    main()
