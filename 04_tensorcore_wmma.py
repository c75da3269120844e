"""Lecture 4. Tensor cores: what happens inside one matrix instruction?

Lecture 1 argued for narrow numbers and large instructions, and a tensor core is both at once: it
computes D = A x B + C on small matrices of short floats. What does a number lose when it is
squeezed into 16 bits, or 8? Why can one extra row cost so much time? Where does a matrix live
while it is multiplied? And why do two GPUs give different answers to the same sum?
"""

import math
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from console import (
    Axis,
    Cell,
    Chart,
    Line,
    Question,
    print_chart,
    print_observations,
    print_picture,
    print_table,
    print_text,
    print_working,
    run,
)
from gpumath import Card, round_to, tensor_matmul, wmma
from gpumath.arithmetic.formats import FORMATS
from gpumath.arithmetic.tiling import STRIDE_BYTES, Shape, Tile, pad, tile_count, wave_count
from gpumath.measure.kernel import kernel_source
from gpumath.output.drawing import binary, side_by_side
from gpumath.output.units import (
    bare,
    counted,
    digits,
    dimensions,
    exact,
    listed,
    number,
    percent,
    when,
)
from gpumath.tensorcore import lanes, scalar
from gpumath.tensorcore.unit import Unit, accumulators, float_unit

Matrix = NDArray[Any]

TILE = 16
WMMA_DEPTH = {"fp16": 16, "bf16": 16, "tf32": 8}  # the k of one mma_sync
LENGTHS = [32, 128, 512, 2048]  # of the dot products in demo 6
LARGEST_EMULATED = 128  # on each side, in demo 5
FLOATS = [fmt for fmt in FORMATS.values() if not fmt.is_integer]
DOT_A, DOT_B, DOT_C = [0.4, 0.8, -0.1, 0.7], [0.8, 0.7, 0.1, 0.8], 100.0


def main() -> None:
    run(
        __doc__,
        [formats, range_and_precision, tiles, a_warp_holds_a_tile, wmma_step_by_step, inside],
        remember=[
            "Exponent bits buy range, and fraction bits buy precision. Multiply in a narrow "
            "format, and accumulate in a wide one.",
            "The hardware works in whole tiles and whole waves, so keep rows to a multiple of 16 "
            "bytes, and avoid sizes just past a full wave.",
            "A tensor core is exact about products and rough about sums. Its bits repeat from run "
            "to run, but may change with the generation: compare with a tolerance.",
        ],
        quiz=quiz,
        measured=[measured_bits],
    )


def padding_cost(shape: Shape) -> float:
    """The extra work, as a share, when every side is rounded up to whole tiles."""
    return math.prod(pad(side, TILE) for side in shape) / math.prod(shape) - 1


def waves(card: Card, m: int, n: int, tile: Tile) -> int:
    return wave_count(tile_count(m, n, tile), card.sms)


def largest_in_one_wave(card: Card) -> int:
    """The side of the largest square result that one wave of 128 x 128 tiles covers."""
    return 128 * math.isqrt(card.sms)


def random_matrix(rows: int, columns: int, fmt: str, seed: int) -> Matrix:
    return round_to(np.random.default_rng(seed).standard_normal((rows, columns)), fmt)


def relative_error(result: Matrix, truth: Matrix) -> float:
    return float(np.linalg.norm(result - truth) / (np.linalg.norm(truth) or 1))


def with_known_adder(card: Card, cards: dict[str, Card], fmt: str) -> Card | None:
    """The card itself if we know how it adds; else, saying so, the latest that was recorded."""
    family = FORMATS[fmt].family
    if family in card.sm.adders:
        return card
    known = [each for each in cards.values() if family in each.sm.adders and each.has(fmt)]
    if not known:
        print_text(f"The table does not say how any card adds {fmt} products, so we run nothing.")
        return None
    stand_in = max(known, key=lambda c: (c.sm.adders[family].evidence == "recordings", c.year or 0))
    print_text(
        f"We have no evidence of how the {card.name} adds {fmt} products, so the arithmetic shown "
        f"in its place is that of the {stand_in.name}."
    )
    return stand_in


def formats(specs: ModuleType, card: Card, value: float) -> None:
    """What is a number made of?

    A float is a sign, an exponent and a fraction: +/- 1.fraction x 2^exponent, in binary. The
    exponent is stored plus an offset of half its range, 15 in fp16, so 01011 there means 11 - 15
    = -4. Below the smallest normal number the leading 1 is dropped, and these subnormals fade out
    to zero. Epsilon is the gap between 1 and the next number up. e4m3 and e5m2 are both called
    fp8, and e2m1 is fp4. (AMD's MI300X has its own variants of fp8, with other limits.)
    """
    layouts: list[list[Cell]] = []
    for fmt in FORMATS.values():
        fields = "integer" if fmt.is_integer else f"1 + {fmt.exponent_bits} + {fmt.fraction_bits}"
        layouts.append([fmt.name, fmt.storage_bits, fields, fmt.use, owners(specs.CARDS, fmt.name)])
    print_table(
        ["Format", "Bits", "Sign + exponent + fraction", "Used for", "Cards with it"], layouts
    )

    limits: list[list[Cell]] = []
    for fmt in FLOATS:
        figures = (fmt.largest, fmt.smallest_normal, fmt.smallest_subnormal, fmt.epsilon)
        limits.append([fmt.name, *[bare(figure, "") for figure in figures]])
    print_table(["Format", "Largest", "Smallest normal", "Smallest subnormal", "Epsilon"], limits)
    print_picture(draw_bits(value), f"The bits of {exact(value)}, rounded to the nearest")

    fates = listed([f"{fmt} {fate(value, fmt)}" for fmt in ("fp16", "bf16", "e4m3")])
    print_observations(
        [
            f"Rounding {exact(value)}: {fates}. Each fraction bit halves the gaps between numbers.",
            "fp16 and bf16 spend the same 16 bits differently: fp16 on digits, bf16 on fp32's "
            "range." + when(not card.has("bf16"), " This card lacks bf16; PyTorch emulates it."),
            "tf32 has fp16's digits and fp32's range, but still occupies 32 bits. It saves no "
            "memory, and PyTorch leaves it off for matrix products until you ask.",
        ]
    )


def owners(cards: dict[str, Card], fmt: str) -> str:
    have = [key for key, card in cards.items() if card.has(fmt)]
    lack = [key for key in cards if key not in have]
    if len(lack) < min(len(have), 4):
        return f"all but {', '.join(lack)}" if lack else "all"
    return ", ".join(have) or "no card"


def fate(x: float, fmt: str) -> str:
    rounded = round_to(x, fmt)
    if rounded == x:
        return "is exact"
    if not math.isfinite(rounded):
        return "overflows"
    return f"is {percent(abs(rounded / x - 1))} off" if rounded else "gives zero"


def draw_bits(x: float) -> str:
    lines = [f"{'':6}{'s exponent fraction':36}stored as"]
    for fmt in FLOATS[1:]:
        rounded = round_to(x, fmt.name)
        if math.isfinite(rounded):
            sign, exponent, fraction = fmt.bit_fields(rounded)
            clamped = when(abs(x) > fmt.largest == abs(rounded), " (its limit)")
            lines.append(f"{fmt.name:6}{sign} {exponent:>8} {fraction:25}{exact(rounded)}{clamped}")
        else:
            lines.append(f"{fmt.name:42}overflows")
    return "\n".join(lines)


def range_and_precision() -> None:
    """What goes wrong in a narrow format?

    Three things: a number can be too large, be too small, or need more digits than there are.
    Training meets all three: in its sums, its gradients, and its small updates to large weights.
    """
    gradient, scale = 1e-8, 2**16
    cases = {"a large sum": 70_000, "a small gradient": gradient, "1 plus a small update": 1.001}

    def kept(x: float, fmt: str) -> Cell:
        rounded = round_to(x, fmt)
        return bare(rounded, "", 5) if math.isfinite(rounded) else "overflows"

    print_table(
        ["", "Value", "In fp16", "In bf16"],
        [[name, exact(x), kept(x, "fp16"), kept(x, "bf16")] for name, x in cases.items()],
    )

    scaled = round_to(gradient * scale, "fp16")
    weights = np.array([0.02, -0.41, 0.13, 0.5])
    step = np.abs(weights).max() / FORMATS["int8"].largest
    codes = round_to(weights / step, "int8")

    def row(numbers: Matrix) -> str:
        return ", ".join(digits(x) for x in numbers)

    print_text("The cure for range is a scale: multiply before storing, and divide afterwards.")
    print_working(
        [
            ("Gradient, scaled", f"{exact(gradient)} x {scale:,}, in fp16", bare(scaled, "", 4)),
            ("and back", f"/ {scale:,}, in fp32", bare(scaled / scale, "", 4)),
            ("Weights in int8", row(weights), row(round_to(weights, "int8"))),
            ("with a scale", f"x 127 / {np.abs(weights).max()}", row(codes)),
            ("and back", f"x {np.abs(weights).max()} / 127", row(codes * step)),
        ]
    )
    print_observations(
        [
            "fp16 holds neither the large sum nor the small gradient. So sums get an fp32 "
            "accumulator, and training scales up its loss, which lifts small gradients into range. "
            "That is what GradScaler does.",
            "bf16 holds both with no scaling, but drops the small update. That is why optimisers "
            "keep a master copy of the weights in fp32.",
            "int8 holds only the whole numbers from -128 to 127, so it always travels with a "
            "scale. One outlier coarsens the steps for all its neighbours.",
        ]
    )


def tiles(card: Card, dtype: str, gemm: Shape = (1025, 1025, 1025)) -> None:
    """What does an awkward size cost?

    There are three separate costs. Padding: tensor cores multiply whole tiles, which we take to
    be 16 on a side. Alignment: their fast loads need the stride, the step from one row to the
    next, to be a multiple of 16 bytes. Waves: each SM takes one large tile of the result at a
    time, and the last round, or wave, takes as long as the others however few SMs it occupies.
    """
    (m, n, k), width = gemm, FORMATS[dtype].bytes
    padded = dimensions([pad(side, TILE) for side in gemm])
    over = {"A": k * width % STRIDE_BYTES, "B": n * width % STRIDE_BYTES}
    print_text(f"M x N x K = {dimensions(gemm)}, in {dtype}, stored row by row.")
    print_working(
        [
            ("Extra work", f"padded to {padded}", percent(padding_cost(gemm))),
            (
                "A's stride is misaligned by",
                f"{k:,} x {width:g} B, modulo 16",
                number(over["A"], "B"),
            ),
            (
                "B's stride is misaligned by",
                f"{n:,} x {width:g} B, modulo 16",
                number(over["B"], "B"),
            ),
        ]
    )

    square, oblong, cliff = (128, 128), (256, 128), largest_in_one_wave(card)
    cases = [(side, side, square) for side in sorted({1024, 1025, cliff, cliff + 1})]
    cases += [(1792, 1792, oblong), (1793, 1793, oblong), (m, n, square)]
    rows: list[list[Cell]] = []
    for height, breadth, tile in dict.fromkeys(cases):
        count, rounds = tile_count(height, breadth, tile), waves(card, height, breadth, tile)
        busy = percent(count / (rounds * card.sms))
        rows.append([dimensions((height, breadth)), dimensions(tile), count, rounds, busy])
    print_table(["M x N", "Tile", "Tiles", f"Waves on {counted(card.sms, 'SM')}", "SMs busy"], rows)

    def growing(side: int, tile: Tile) -> str:
        before, after = waves(card, side, side, tile), waves(card, side + 1, side + 1, tile)
        cost = (
            f"raises the waves from {before:,} to {after:,}" if after > before else "adds no wave"
        )
        return f"going from {side:,} to {side + 1:,} {cost}"

    misaligned = [name for name in over if over[name]]
    print_observations(
        [
            f"Pad the rows of {listed(misaligned)} to a multiple of {digits(STRIDE_BYTES / width)} "
            "elements, and the fast loads are available again."
            if misaligned
            else "Both strides are aligned, so this product can use the fast loads.",
            f"Time moves in steps, and where they fall depends on the card and the tile. With "
            f"square tiles, {listed([growing(side, square) for side in sorted({1024, cliff})])}. "
            f"With oblong ones, {growing(1792, oblong)}.",
            "These are the costs of one fixed tile. A library copes with any size by choosing "
            "among tiles and kernels; it only gets slower. Hand-written code has to cope itself.",
        ]
    )


def a_warp_holds_a_tile(card: Card, dtype: str) -> None:
    """Where is a matrix while it is multiplied?

    In registers, dealt out among the threads of one warp. (CUDA calls a thread's number within
    its warp its lane, whatever circuit runs it.) No thread sees the whole matrix; the tensor core
    reads from all of them at once. NVIDIA documents the layout for the instruction mma.sync.
    """
    k, bits = card.sm.mma_k.get(FORMATS[dtype].family), FORMATS[dtype].storage_bits
    if card.sm.compute_capability is None:
        print_text(f"The {card.name} does not run CUDA, so it has no such map to draw.")
        return
    if k is None:
        print_text(f"The {card.name} has no {dtype} mma.sync of the 16 x 8 kind that we draw.")
        return

    warp, together = range(lanes.LANES), max(1, k // 16)
    a_map = draw_lanes([lanes.a_elements(lane, k, bits) for lane in warp], together)
    c_map = draw_lanes([lanes.c_elements(lane) for lane in warp])
    a_title = f"A, 16 x {k}" + when(together > 1, f" ({together} columns to an entry)")
    print_picture(
        side_by_side([a_title, *a_map], ["C and D, 16 x 8", *c_map]),
        f"Which lane holds each element, in mma.sync m16n8k{k} on {dtype}",
    )

    held = {
        "A": lanes.a_elements(5, k, bits),
        f"B, {k} x 8": lanes.b_elements(5, k, bits),
        "C": lanes.c_elements(5),
    }
    rows: list[list[Cell]] = [
        [name, len(places), " ".join(f"({row},{column})" for row, column in places)]
        for name, places in held.items()
    ]
    print_table(["Lane 5's part of", "Values", "At (row, column)"], rows)
    print_observations(
        [
            f"A lane holds {len(held['C'])} scattered values of this result, and so "
            f"{2 * len(held['C'])} of a 16 x 16 one: not a neat patch. It has no whole row of A "
            "or column of B, so it could not work out even one of them alone.",
            "So all 32 lanes must reach the instruction together. They are free to pass values to "
            "one another before and after; what they may not do is branch around it.",
        ]
    )


def draw_lanes(holdings: list[list[lanes.Place]], together: int = 1) -> list[str]:
    """A matrix with each element's lane in its place, and lane 5 picked out."""
    owner = {place: lane for lane, places in enumerate(holdings) for place in places}
    height, width = (max(indices) + 1 for indices in zip(*owner, strict=True))
    grid = [[owner[row, column] for column in range(0, width, together)] for row in range(height)]
    return ["".join("[5]" if lane == 5 else f"{lane:2} " for lane in row) for row in grid]


def wmma_gemm(card: Card, a: Matrix, b: Matrix, fmt: str, b_layout: str = wmma.row_major) -> Matrix:
    """The CUDA kernel line for line, with two loops standing in for its many warps."""
    depth = WMMA_DEPTH[fmt]
    m, n, k = pad(len(a), TILE), pad(b.shape[1], TILE), pad(len(b), depth)
    a_memory = wmma.to_device(np.pad(a, [(0, m - len(a)), (0, k - len(b))]), fmt)
    b_memory = wmma.to_device(np.pad(b, [(0, k - len(b)), (0, n - b.shape[1])]), fmt)
    c_memory = wmma.to_device(np.zeros((m, n)), "fp32")

    a_tile = wmma.fragment(wmma.matrix_a, TILE, TILE, depth, fmt, wmma.row_major, card=card)
    b_tile = wmma.fragment(wmma.matrix_b, TILE, TILE, depth, fmt, b_layout, card=card)
    c_tile = wmma.fragment(wmma.accumulator, TILE, TILE, depth, "fp32", card=card)
    for row in range(0, m, TILE):
        for col in range(0, n, TILE):
            wmma.fill_fragment(c_tile, 0)
            for step in range(0, k, depth):
                wmma.load_matrix_sync(a_tile, a_memory + row * k + step, k)
                wmma.load_matrix_sync(b_tile, b_memory + step * n + col, n)
                wmma.mma_sync(c_tile, a_tile, b_tile, c_tile)
            wmma.store_matrix_sync(c_memory + row * n + col, c_tile, n, wmma.mem_row_major)
    return wmma.to_host(c_memory)[: len(a), : b.shape[1]]


def wmma_step_by_step(
    specs: ModuleType, card: Card, dtype: str, gemm: Shape = (40, 24, 50)
) -> None:
    """How do you program a tensor core?

    CUDA's simplest way is WMMA, the warp matrix multiply-accumulate functions. They hide the
    layout inside a fragment, a tile that a warp holds in some unspecified order, and offer four
    verbs: fill, load, mma and store.
    """
    if card.sm.compute_capability is None:
        print_text(
            f"WMMA is part of CUDA, which the {card.name} does not run, so we skip this demo."
        )
        return
    if dtype not in WMMA_DEPTH:
        print_text(
            f"Our kernel takes {listed(list(WMMA_DEPTH), 'or')}, not {dtype}, so we skip this demo."
        )
        return
    print_picture(kernel_source(), "A whole GEMM kernel, for fp16", language="cuda")

    (m, n, k), depth = gemm, WMMA_DEPTH[dtype]
    warps, steps = tile_count(m, n, (TILE, TILE)), pad(k, depth) // depth
    padded = dimensions((pad(m, TILE), pad(n, TILE), pad(k, depth)))
    print_text(
        f"This script's wmma_gemm makes the same calls in Python. For {dimensions(gemm)} in "
        f"{dtype}, padded with zeros to {padded}, that is {counted(warps, 'warp')}, each taking "
        f"{counted(steps, 'step')} along K:"
    )
    print_table(
        ["Call", "What it does", "Calls"],
        [
            ["fill_fragment", "zeroes a warp's accumulator", warps],
            ["load_matrix_sync", "deals a tile of A or B into registers", 2 * warps * steps],
            ["mma_sync", "adds their product to the accumulator", warps * steps],
            ["store_matrix_sync", "writes the finished tile to memory", warps],
        ],
    )
    if source := with_known_adder(card, specs.CARDS, dtype):
        print_checks(source, gemm, dtype)

    native_k = card.sm.mma_k.get("fp16")
    print_observations(
        [
            "Name the wrong layout for B and nothing fails: each of its tiles is silently "
            "transposed. On a GPU, WMMA checks no stride, alignment or bound either. The Python "
            "version checks those three, and explains the rule that you broke.",
            "The accumulator stays in registers for the whole K loop. But every warp fetches its "
            "own tiles, so this kernel is far from the peak; lecture 3 showed what larger tiles "
            "buy.",
            f"One mma_sync is not one instruction: in fp16 this card runs it as "
            f"{TILE**3 // (16 * 8 * native_k)} of shape m16n8k{native_k}."
            if native_k
            else "",
        ]
    )


def print_checks(card: Card, gemm: Shape, fmt: str) -> None:
    """Run the product, and then a single tile with a deliberate mistake."""
    (m, n, k), checks = gemm, []
    if max(gemm) <= LARGEST_EMULATED:
        a, b = random_matrix(m, k, fmt, seed=1), random_matrix(k, n, fmt, seed=2)
        checks.append((dimensions(gemm), wmma_gemm(card, a, b, fmt), "A x B", a @ b))
    else:
        print_text(f"We emulate sides of up to {LARGEST_EMULATED}, so that product is not run.")
    a, b = random_matrix(TILE, TILE, "fp16", seed=3), random_matrix(TILE, TILE, "fp16", seed=4)
    slipped = wmma_gemm(card, a, b, "fp16", b_layout=wmma.col_major)
    checks.append(("one fp16 tile, B loaded as col_major", slipped, "A x B", a @ b))
    checks.append(("the same result", slipped, "A x transpose(B)", a @ b.T))
    print_table(
        ["Run on random numbers", "Against float64's", "Relative error"],
        [[name, of, bare(relative_error(got, truth), "", 2)] for name, got, of, truth in checks],
    )


def inside(specs: ModuleType, card: Card, dtype: str) -> None:
    """What happens inside the instruction?

    Each result is c plus a row times a column. The tensor core takes the products a few at a
    time, in blocks, and multiplies exactly. Then it lines up every term with the largest, cuts
    off the bits that fall too far to the right, adds what is left, and shortens the sum to fit
    the accumulator. NVIDIA does not document this. Fasi and colleagues, and then Khattak and
    Mikaitis, worked it out from recordings of what real cards return.
    """
    if dtype not in ("fp16", "bf16", "tf32", "e4m3", "e5m2"):
        why = (
            "sums are exact, so there is nothing to trace"
            if FORMATS[dtype].is_integer
            else "is not emulated"
        )
        print_text(f"{dtype} {why}; try --dtype fp16.")
        return
    source = with_known_adder(card, specs.CARDS, dtype)
    if source is None:
        return
    unit = float_unit(source, dtype)
    a, b = ([scalar.convert(x, unit.inputs) for x in side] for side in (DOT_A, DOT_B))
    trace = scalar.add_block(unit, a, b, DOT_C)
    print_text(
        f"Take c = {DOT_C:g}, a = {DOT_A} and b = {DOT_B}, with a and b converted to {dtype}. The "
        f"adder of the {source.name} keeps {unit.adder.kept_bits} bits after the largest term's "
        "leading one; those to the right of the bar are lost."
    )
    print_picture(draw_trace(unit, trace), "One block, in binary")

    rows: list[list[Cell]] = []
    for design, each in designs_with(specs.CARDS, dtype).items():
        result = bare(scalar.dot(each, a, b, DOT_C), "", 9)
        rows.append([design, each.adder.block, each.adder.kept_bits, result, each.adder.evidence])
    answers = len({row[3] for row in rows})
    truth: list[Cell] = ["exact", "", "", bare(math.fsum(trace.terms), "", 9), ""]
    print_table(["Design", "Block", "Bits kept", "Result", "Known from"], [*rows, truth])

    errors = error_growth(source, dtype)
    lines = [
        Line(f"{sums} accumulator", [point for point in curve if point[1]], mark, dotted=True)
        for (sums, curve), mark in zip(errors.items(), "*o", strict=False)
    ]
    if all(line.points for line in lines):
        title = f"Error of random {dtype} dot products, as the {source.name} adds them"
        print_chart(
            Chart("error", title, Axis("K, products summed"), Axis("relative error"), lines)
        )

    at_longest = [f"{digits(curve[-1][1], 2)} in {sums}" for sums, curve in errors.items()]
    print_observations(
        [
            f"The same inputs give {answers} different answers on these {len(rows)} designs, "
            "and no GPU is faulty: they keep different numbers of bits."
            if answers > 1
            else "These designs agree on this sum. Those that keep different numbers of bits will "
            "not agree on every one.",
            f"Every block shortens the sum again, so the error grows with K. At {LENGTHS[-1]:,} "
            f"it is {listed(at_longest)}. Over a long sum, the accumulator's width matters far "
            "more than a bit or two in the adder.",
            when(
                unit.adder.result_bits < 23,
                f"For {dtype} this adder keeps only {unit.adder.result_bits} of an fp32 sum's 23 "
                "fraction bits, so careful kernels add up their partial sums outside it.",
            ),
        ]
    )


def designs_with(cards: dict[str, Card], fmt: str) -> dict[str, Unit]:
    """Each generation whose adder is known, under the key of its first card."""
    units: dict[str, tuple[str, Unit]] = {}
    for key, card in cards.items():
        if FORMATS[fmt].family in card.sm.adders and card.has(fmt):
            name = card.sm.architecture
            units.setdefault(name, (f"{name} ({key})", float_unit(card, fmt)))
    return dict(units.values())


def draw_trace(unit: Unit, trace: scalar.Trace) -> str:
    """The terms as a column sum, with a bar where the adder ends."""
    top, bar = trace.exponent + 1, trace.exponent - unit.adder.kept_bits
    last_stored = unit.output.exponent(trace.result) - unit.adder.result_bits

    def line(name: str, x: float, bottom: int) -> str:
        return f"{name:9}{binary(x, top, bottom, bar)}"

    names = ["c"] + [f"a{k} x b{k}" for k in range(len(trace.terms) - 1)]
    terms = [line(name, term, bar - 8) for name, term in zip(names, trace.terms, strict=True)]
    totals = [line("sum", trace.total, bar), line("as fp32", trace.result, max(bar, last_stored))]
    return "\n".join([*terms, " " * 9 + "-" * (len(terms[0]) - 9), *totals])


def error_growth(card: Card, fmt: str) -> dict[str, list[tuple[float, float]]]:
    """Relative error against K, for each accumulator that the format allows."""
    a, b = random_matrix(8, LENGTHS[-1], fmt, seed=5), random_matrix(LENGTHS[-1], 8, fmt, seed=6)

    def error(k: int, sums: str) -> float:
        return relative_error(tensor_matmul(card, a[:, :k], b[:k], 0, fmt, sums), a[:, :k] @ b[:k])

    return {sums: [(k, error(k, sums)) for k in LENGTHS] for sums in accumulators(fmt)}


def measured_bits(specs: ModuleType) -> None:
    """Does this machine's GPU give the same bits?

    We run demo 5's CUDA kernel on random matrices, and compare every result with the emulator's.
    """
    from gpumath.measure import report

    report.same_bits(specs.CARDS)


def quiz(card: Card) -> list[Question]:
    side = largest_in_one_wave(card) + 1
    count, rounds = tile_count(side, side, (128, 128)), waves(card, side, side, (128, 128))
    fp16, odd = FORMATS["fp16"], (1025, 1025, 1025)
    per_clock = card.sm.tensor_fma["fp16"]
    return [
        Question(
            "fp16 has 5 exponent bits and 10 fraction bits. Can it hold 70,000?",
            math.isfinite(round_to(70_000, "fp16")),
            f"Its largest number is (2 - 2^-10) x 2^15 = {digits(fp16.largest)}.",
        ),
        Question(
            "bf16 has 7 fraction bits. What does it make of 256 + 1?",
            bare(round_to(257, "bf16"), ""),
            "From 256 to 512 its numbers are 256 / 2^7 = 2 apart, and a tie goes to the even one.",
            {257 / 256: "257 needs 8 fraction bits."},
            tolerance=0,
        ),
        Question(
            "PyTorch accepts bf16 tensors on this card. Do its tensor cores multiply them?",
            card.has_tensor("bf16"),
            f"This card's tensor cores have {listed([*filter(card.has_tensor, card.formats)])}. "
            "That PyTorch accepts a format proves nothing, since it may emulate it.",
        ),
        Question(
            f"A {dimensions(odd)} product is padded to tiles of 16. How much extra work is that?",
            percent(padding_cost(odd)),
            f"Every side grows to {pad(1025, TILE):,}, and the work by ({pad(1025, TILE):,} / "
            "1,025)^3.",
            {(pad(1025, TILE) / 1025 - 1) / padding_cost(odd): "All three sides are padded."},
        ),
        Question(
            f"A {dimensions((side, side))} result is cut into 128 x 128 tiles, one at a time on "
            f"each of this card's {counted(card.sms, 'SM')}. How many waves does it take?",
            counted(rounds, "wave"),
            f"{pad(side, 128) // 128} tiles a side make {count:,}; divide by {card.sms:,} and "
            "round up.",
            {(rounds - 1) / rounds: "Round up, both times: a part costs as much as a whole."},
            tolerance=0,
        ),
        Question(
            f"One of this card's tensor cores does {digits(per_clock)} fp16 FMA a clock. How many "
            "clocks of its time is a 16 x 16 x 16 product?",
            bare(TILE**3 / per_clock, "clocks"),
            f"16^3 = {TILE**3:,} FMA, over {digits(per_clock)}. A matrix instruction is not one "
            "clock.",
            {2: "That counts FLOP, and the rate is in FMA."},
        ),
        Question(
            "A 16 x 16, row-major B is loaded as column-major. Do you get an error message?",
            False,
            "A tile is just numbers in memory, so you silently get the product with B transposed.",
        ),
    ]


if __name__ == "__main__":
    main()
