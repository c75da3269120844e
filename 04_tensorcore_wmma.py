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
from gpumath.output.drawing import binary
from gpumath.output.units import (
    bare,
    counted,
    digits,
    dimensions,
    exact,
    listed,
    percent,
    times,
)
from gpumath.tensorcore import lanes, scalar
from gpumath.tensorcore.unit import Unit, float_unit

Matrix = NDArray[Any]

TILE = 16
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
            "The hardware works in whole tiles and whole waves, so choose sizes that are "
            "multiples of large powers of two.",
            "A tensor core is exact about products and rough about sums. Its bits repeat from run "
            "to run, but not from one generation to the next: compare with a tolerance.",
        ],
        quiz=quiz,
        measured=[measured_bits],
    )


def stored_as(x: float, fmt: str) -> Cell:
    rounded = round_to(x, fmt)
    return exact(rounded) if math.isfinite(rounded) else "overflows"


def padding_cost(shape: Shape) -> float:
    """The extra work, as a share, when every side is rounded up to whole tiles."""
    return math.prod(pad(side, TILE) for side in shape) / math.prod(shape) - 1


def waves(card: Card, m: int, n: int, tile: Tile) -> int:
    return wave_count(tile_count(m, n, tile), card.sms)


def random_matrix(rows: int, columns: int, fmt: str, seed: int) -> Matrix:
    spread = 30 if FORMATS[fmt].is_integer else 1
    return round_to(spread * np.random.default_rng(seed).standard_normal((rows, columns)), fmt)


def relative_error(result: Matrix, truth: Matrix) -> float:
    return float(np.linalg.norm(result - truth) / (np.linalg.norm(truth) or 1))


def with_known_adder(card: Card, others: list[Card], fmt: str) -> Card | None:
    """The card itself if we know how it adds; else, saying so, the first other card that we do."""
    family = "fp16" if fmt == "int8" else FORMATS[fmt].family
    known = next(
        (each for each in [card, *others] if family in each.sm.adders and each.has(fmt)), None
    )
    if known is None:
        print_text(f"The table does not say how any card adds {fmt} products, so we stop here.")
    elif known != card:
        print_text(
            f"We have no evidence of how the {card.name} adds {fmt} products, so the arithmetic "
            f"shown in its place is that of the {known.name}."
        )
    return known


def formats(specs: ModuleType, card: Card, value: float) -> None:
    """What is a number made of?

    A float is a sign, an exponent and a fraction: +/- 1.fraction x 2^exponent, in binary, with
    the exponent stored plus an offset. Below the smallest normal number the leading 1 is dropped,
    and these subnormals fade out to zero. Epsilon is the gap between 1 and the next number up.
    An integer has neither exponent nor fraction. e4m3 and e5m2 are both called fp8, and e2m1 fp4.
    """

    def owners(fmt: str) -> str:
        have = [key for key, each in specs.CARDS.items() if each.has(fmt)]
        lack = [key for key in specs.CARDS if key not in have]
        if len(lack) < min(len(have), 4):
            return f"all but {', '.join(lack)}" if lack else "all"
        return ", ".join(have) or "no card"

    print_table(
        ["Format", "Bits", "Sign + exponent + fraction", "Used for", "Cards with it"],
        [
            [
                fmt.name,
                fmt.storage_bits,
                "integer" if fmt.is_integer else f"1 + {fmt.exponent_bits} + {fmt.fraction_bits}",
                fmt.use,
                owners(fmt.name),
            ]
            for fmt in FORMATS.values()
        ],
    )
    print_table(
        ["Format", "Largest", "Smallest normal", "Smallest subnormal", "Epsilon"],
        [
            [
                fmt.name,
                *[
                    bare(x, "")
                    for x in (fmt.largest, fmt.smallest_normal, fmt.smallest_subnormal, fmt.epsilon)
                ],
            ]
            for fmt in FLOATS
        ],
    )

    drawn = [f"{'':6}{'s exponent fraction':36}stored as"]
    for fmt in FLOATS[1:]:
        rounded = round_to(value, fmt.name)
        sign, exponent, fraction = (
            fmt.bit_fields(rounded) if math.isfinite(rounded) else ("", "", "")
        )
        clamped = " (its largest)" if abs(value) > fmt.largest == abs(rounded) else ""
        drawn.append(
            f"{fmt.name:6}{sign:1} {exponent:>8} {fraction:25}{stored_as(value, fmt.name)}{clamped}"
        )
    print_picture("\n".join(drawn), f"The bits of {exact(value)}")

    def fate(fmt: str) -> str:
        rounded = round_to(value, fmt)
        if not math.isfinite(rounded) or rounded == value:
            return f"{'is exact' if rounded == value else 'overflows'} in {fmt}"
        return (
            f"moves by {percent(abs(rounded / value - 1))} in {fmt}"
            if rounded
            else f"vanishes in {fmt}"
        )

    print_observations(
        [
            f"{exact(value)} {listed([fate(fmt) for fmt in ('fp16', 'bf16', 'e4m3')])}. Each "
            "fraction bit halves the gaps between numbers.",
            "fp16 and bf16 spend the same 16 bits differently: fp16 on digits, bf16 on fp32's "
            "range."
            + (
                "" if card.has("bf16") else " This card has only fp16; PyTorch emulates bf16 on it."
            ),
            "tf32 is an fp32 whose last 13 bits the tensor core ignores. It saves no memory, and "
            "PyTorch leaves it off for matrix products until you ask.",
        ]
    )


def range_and_precision() -> None:
    """What goes wrong in a narrow format?

    Three things: a number can be too large, too small, or too finely drawn. Training meets all
    three, in its sums, its gradients and its small updates to large weights.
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
            "fp16 loses both the large sum and the small gradient. Scaling the loss scales every "
            "gradient, which brings them back into range; that is what GradScaler is for.",
            "bf16 keeps both with no scaling, but loses the small update. That is why optimisers "
            "keep their master weights in fp32.",
            "int8 is 256 evenly spaced steps and has no range of its own, so it always travels "
            "with a scale. One outlier coarsens the steps for all its neighbours.",
        ]
    )


def tiles(card: Card, dtype: str, gemm: Shape = (1025, 1025, 1025)) -> None:
    """What does an awkward size cost?

    There are three separate costs. Padding: tensor cores multiply whole tiles, here 16 on a side.
    Alignment: their fast loads need the stride, the step from one row to the next, to be a
    multiple of 16 bytes. Waves: each SM takes one large tile of the result at a time, and the
    last round, or wave, takes as long as the others however few SMs it occupies.
    """
    m, n, k = gemm
    padded, width = tuple(pad(side, TILE) for side in gemm), FORMATS[dtype].bytes
    strides = {"A": k * width, "B": n * width}
    misaligned = [name for name, stride in strides.items() if stride % STRIDE_BYTES]
    print_text(f"M x N x K = {dimensions(gemm)}, in {dtype}, stored row by row.")
    print_working(
        [
            ("Extra work", f"padded to {dimensions(padded)}", percent(padding_cost(gemm))),
            *[
                (
                    f"Stride of {name}",
                    f"{exact(stride)} B / 16 leaves {exact(stride % STRIDE_BYTES)}",
                    "misaligned" if name in misaligned else "aligned",
                )
                for name, stride in strides.items()
            ],
        ]
    )

    cliff = 128 * math.isqrt(card.sms)  # the largest square that one wave covers
    square, wide = (128, 128), (256, 128)
    cases = [(side, side, square) for side in sorted({1024, 1025, cliff, cliff + 1})]
    cases += [(1792, 1792, wide), (1793, 1793, wide)]
    cases += [(m, n, square)] if (m, n, square) not in cases else []
    rows: list[list[Cell]] = []
    for height, breadth, tile in cases:
        count, rounds = tile_count(height, breadth, tile), waves(card, height, breadth, tile)
        busy = percent(count / (rounds * card.sms))
        rows.append([dimensions((height, breadth)), dimensions(tile), count, rounds, busy])
    print_table(["M x N", "Tile", "Tiles", f"Waves on {counted(card.sms, 'SM')}", "SMs busy"], rows)

    before, after = waves(card, 1024, 1024, square), waves(card, 1025, 1025, square)
    own_cliff = waves(card, cliff + 1, cliff + 1, square)
    print_observations(
        [
            "From 1,024 to 1,025 the tiles spill into a new row and column, and this card "
            + (
                f"goes from {before} to {after} waves."
                if after > before
                else f"still needs {counted(before, 'wave')}."
            )
            + f" Its first cliff is from {cliff:,} to {cliff + 1:,}, which takes "
            f"{times(own_cliff)} as long.",
            f"Pad the rows of {listed(misaligned)} to a multiple of {digits(STRIDE_BYTES / width)} "
            "elements, and the fast loads are available again."
            if misaligned
            else "Both strides are aligned, so this product can use the fast loads.",
            "These are the costs of one fixed tile. A library copes with any size by choosing "
            "among tiles and kernels; it only gets slower. Hand-written code has to cope itself.",
        ]
    )


def a_warp_holds_a_tile(card: Card, dtype: str) -> None:
    """Where is a matrix while it is multiplied?

    In registers, dealt out among the threads of one warp. (A thread's place in its warp is also
    called its lane.) No thread sees the whole matrix; the tensor core reads from all of them at
    once. NVIDIA documents the deal for the instruction mma.sync.
    """
    k, bits = card.sm.mma_k.get(FORMATS[dtype].family), FORMATS[dtype].storage_bits
    if card.sm.compute_capability is None:
        print_text(
            f"The {card.name} does not run CUDA and has no mma.sync, so there is no map to draw."
        )
        return
    if k is None:
        print_text(
            f"The {card.name} has no {dtype} mma.sync of the 16 x 8 kind that this demo draws."
        )
        return

    def lane_map(holdings: list[list[lanes.Place]], run: int = 1) -> list[str]:
        owner = {place: lane for lane, places in enumerate(holdings) for place in places}
        height, width = (max(indices) + 1 for indices in zip(*owner, strict=True))
        return [
            "".join(f"[{lane}]" if lane == 5 else f"{lane:2} " for lane in row)
            for row in ([owner[r, c] for c in range(0, width, run)] for r in range(height))
        ]

    warp, run = range(lanes.LANES), max(1, k // 16)
    a_map = lane_map([lanes.a_elements(lane, k, bits) for lane in warp], run)
    c_map = lane_map([lanes.c_elements(lane) for lane in warp])
    a_title = f"A, 16 x {k}" + (f" ({run} columns to an entry)" if run > 1 else "")
    drawn = [
        f"{a:{len(a_map[0]) + 4}}{c}"
        for a, c in [(a_title, "C and D, 16 x 8"), *zip(a_map, c_map, strict=True)]
    ]
    print_picture(
        "\n".join(drawn), f"Which lane holds each element, in mma.sync m16n8k{k} on {dtype}"
    )

    held = {
        "A": lanes.a_elements(5, k, bits),
        f"B, {k} x 8": lanes.b_elements(5, k, bits),
        "C": lanes.c_elements(5),
    }
    print_table(
        ["Lane 5's part of", "Values", "At (row, column)"],
        [
            [name, len(places), " ".join(f"({r},{c})" for r, c in places)]
            for name, places in held.items()
        ],
    )
    print_observations(
        [
            f"A lane holds scattered pieces, not a neat block, and {2 * len(held['C'])} values of "
            "a 16 x 16 result. It holds no whole row of A or column of B, so it could not work "
            "out even one of them alone.",
            "So all 32 lanes must reach the instruction together. They are free to swap values "
            "before and after, with shuffles; what they may not do is branch around it.",
        ]
    )


def wmma_gemm(card: Card, a: Matrix, b: Matrix, fmt: str, b_layout: str = wmma.row_major) -> Matrix:
    """The CUDA kernel line for line, with two loops standing in for the grid of warps."""
    depth, sums = wmma_depth(fmt), "int32" if fmt == "int8" else "fp32"
    m, n, k = pad(len(a), TILE), pad(b.shape[1], TILE), pad(len(b), depth)
    a_memory = wmma.to_device(np.pad(a, [(0, m - len(a)), (0, k - len(b))]), fmt)
    b_memory = wmma.to_device(np.pad(b, [(0, k - len(b)), (0, n - b.shape[1])]), fmt)
    c_memory = wmma.to_device(np.zeros((m, n)), sums)

    a_tile = wmma.fragment(wmma.matrix_a, TILE, TILE, depth, fmt, wmma.row_major, card=card)
    b_tile = wmma.fragment(wmma.matrix_b, TILE, TILE, depth, fmt, b_layout, card=card)
    c_tile = wmma.fragment(wmma.accumulator, TILE, TILE, depth, sums, card=card)
    for row in range(0, m, TILE):
        for col in range(0, n, TILE):
            wmma.fill_fragment(c_tile, 0)
            for step in range(0, k, depth):
                wmma.load_matrix_sync(a_tile, a_memory + row * k + step, k)
                wmma.load_matrix_sync(b_tile, b_memory + step * n + col, n)
                wmma.mma_sync(c_tile, a_tile, b_tile, c_tile)
            wmma.store_matrix_sync(c_memory + row * n + col, c_tile, n, wmma.mem_row_major)
    return wmma.to_host(c_memory)[: len(a), : b.shape[1]]


def wmma_depth(fmt: str) -> int:
    return wmma.INPUT_SHAPES[fmt][0][2]


def wmma_step_by_step(
    specs: ModuleType, card: Card, cards: list[Card], dtype: str, gemm: Shape = (40, 24, 50)
) -> None:
    """How do you program a tensor core?

    CUDA's simplest way is WMMA, the warp matrix multiply-accumulate functions. They hide the deal
    inside a fragment, a tile whose layout is left unspecified, and offer four verbs: fill, load,
    mma and store.
    """
    if card.sm.compute_capability is None:
        print_text(
            f"WMMA is part of CUDA, which the {card.name} does not run, so we skip this demo."
        )
        return
    if dtype not in wmma.INPUT_SHAPES:
        print_text(
            f"Our WMMA takes {listed(list(wmma.INPUT_SHAPES))}, not {dtype}, so we skip this demo."
        )
        return
    print_picture(kernel_source(), "A whole GEMM kernel, for fp16", language="cuda")

    (m, n, k), depth = gemm, wmma_depth(dtype)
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

    source = with_known_adder(card, [*cards, *specs.CARDS.values()], dtype)
    if source is None:
        return
    checks: list[list[Cell]] = []
    if max(gemm) <= LARGEST_EMULATED:
        a, b = random_matrix(m, k, dtype, seed=1), random_matrix(k, n, dtype, seed=2)
        checks.append(
            [
                dimensions(gemm),
                "A x B",
                bare(relative_error(wmma_gemm(source, a, b, dtype), a @ b), "", 2),
            ]
        )
    else:
        print_text(
            f"The lecture emulates sides of up to {LARGEST_EMULATED}, so this product is counted "
            "but not run."
        )
    a, b = random_matrix(TILE, TILE, "fp16", seed=3), random_matrix(TILE, TILE, "fp16", seed=4)
    slipped = wmma_gemm(source, a, b, "fp16", b_layout=wmma.col_major)
    slip = "one fp16 tile, B loaded as col_major"
    checks.append([slip, "A x B", bare(relative_error(slipped, a @ b), "", 2)])
    checks.append(
        ["the same result", "A x transpose(B)", bare(relative_error(slipped, a @ b.T), "", 2)]
    )
    print_table(["Run on random numbers", "Against float64's", "Relative error"], checks)

    native_k = card.sm.mma_k.get("fp16")
    print_observations(
        [
            "Name the wrong layout for B and nothing fails: you get an accurate product with B "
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


def inside(specs: ModuleType, card: Card, cards: list[Card], dtype: str) -> None:
    """What happens inside the instruction?

    Each result is c plus a row times a column. The tensor core takes the products a block at a
    time, and multiplies exactly. Then it lines up every term with the largest, cuts off the bits
    that fall too far to the right, adds what is left, and shortens the sum to fit the
    accumulator. NVIDIA does not document this; Fasi and colleagues, and then Khattak and
    Mikaitis, worked it out by experiment.
    """
    if FORMATS[dtype].family not in ("fp16", "bf16", "tf32", "fp8"):
        why = (
            "sums are exact, so there is nothing to trace"
            if FORMATS[dtype].is_integer
            else "is not emulated"
        )
        print_text(f"{dtype} {why}; try --dtype fp16.")
        return
    source = with_known_adder(card, [*cards, *specs.CARDS.values()], dtype)
    if source is None:
        return
    unit = float_unit(source, dtype)
    a, b = ([scalar.convert(x, unit.inputs) for x in side] for side in (DOT_A, DOT_B))
    trace = scalar.add_block(unit, a, b, DOT_C)
    products = " + ".join(f"{x} x {y}" for x, y in zip(DOT_A, DOT_B, strict=True)).replace(
        "+ -", "- "
    )
    print_text(
        f"Take {DOT_C:g} + {products}, with the factors rounded to {dtype}. The adder of the "
        f"{source.name} keeps {unit.adder.kept_bits} bits after the largest term's leading one; "
        "those to the right of the bar are lost."
    )
    print_picture(draw_trace(unit, trace), "One block, in binary")

    designs = {
        each.sm.architecture: each
        for each in specs.CARDS.values()
        if unit.inputs.family in each.sm.adders
    }
    designs[source.sm.architecture] = source
    units = {name: float_unit(each, dtype) for name, each in designs.items()}
    results = {name: scalar.dot(each, a, b, DOT_C) for name, each in units.items()}
    print_table(
        ["Design", "Block", "Bits kept", "Result", "Known from"],
        [
            [name, u.adder.block, u.adder.kept_bits, bare(results[name], "", 9), u.adder.evidence]
            for name, u in units.items()
        ]
        + [["exact", "", "", bare(math.fsum(trace.terms), "", 9), ""]],
    )

    errors = error_growth(source, dtype)
    lines = [
        Line(f"{sums} accumulator", [point for point in curve if point[1]], mark, dotted=True)
        for (sums, curve), mark in zip(errors.items(), "*o", strict=False)
    ]
    if all(line.points for line in lines):
        title = f"Error of long {dtype} dot products, as the {source.name} adds them"
        print_chart(
            Chart("error", title, Axis("K, products summed"), Axis("relative error"), lines)
        )

    answers, (longest, wide) = len(set(results.values())), errors["fp32"][-1]
    print_observations(
        [
            f"The same inputs give {answers} different answers on these {len(results)} designs, "
            "and no GPU is faulty: they keep different numbers of bits."
            if answers > 1
            else "These designs happen to agree on this sum. Those that keep different numbers of "
            "bits will not agree on every one.",
            "Every block shortens the sum again, so the error grows with K. At "
            f"{longest:,.0f} it is {digits(wide, 2)} with an fp32 accumulator"
            + (
                f", and {digits(errors['fp16'][-1][1], 2)} with an fp16 one."
                if "fp16" in errors
                else "."
            ),
            f"For {dtype} this card keeps only {unit.adder.result_bits} of an fp32 sum's 23 "
            "fraction bits, so careful kernels move their partial sums to the lanes every so "
            "often."
            if unit.adder.result_bits < 23
            else "",
        ]
    )


def draw_trace(unit: Unit, trace: scalar.Trace) -> str:
    """The terms as a column sum, with a bar where the adder ends."""
    top, bar = trace.exponent + 1, trace.exponent - unit.adder.kept_bits
    last_kept = unit.output.exponent(trace.result) - unit.adder.result_bits
    rows = [("c", trace.terms[0], bar - 8)]
    rows += [(f"a{k} x b{k}", term, bar - 8) for k, term in enumerate(trace.terms[1:])]
    totals = [("sum", trace.total, bar), ("as fp32", trace.result, max(bar, last_kept))]
    terms, sums = (
        [f"{name:9}{binary(x, top, end, bar)}" for name, x, end in part] for part in (rows, totals)
    )
    return "\n".join([*terms, " " * 9 + "-" * (len(terms[0]) - 9), *sums])


def error_growth(card: Card, fmt: str) -> dict[str, list[tuple[float, float]]]:
    """Relative error against K, for each accumulator that the format allows."""
    lengths = [32, 128, 512, 2048]
    a, b = random_matrix(8, lengths[-1], fmt, seed=5), random_matrix(lengths[-1], 8, fmt, seed=6)
    curves = {}
    for sums in ["fp32", "fp16"] if FORMATS[fmt].family in ("fp16", "fp8") else ["fp32"]:
        curves[sums] = [
            (
                float(k),
                relative_error(
                    tensor_matmul(card, a[:, :k], b[:k], 0, fmt, sums), a[:, :k] @ b[:k]
                ),
            )
            for k in lengths
        ]
    return curves


def measured_bits(specs: ModuleType) -> None:
    """Does this machine's GPU give the same bits?

    We run demo 5's CUDA kernel on random matrices, and compare every result with the emulator's.
    """
    from gpumath.measure import report

    report.same_bits(specs.CARDS)


def quiz(card: Card) -> list[Question]:
    side = 128 * math.isqrt(card.sms) + 1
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
            "Accepting a format proves nothing, as it may be emulated. This card has "
            f"{listed(card.formats)}.",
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
