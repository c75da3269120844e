"""Each working, table and question's key, against a value worked out here from the raw parts.

Nothing below calls the package's arithmetic.
"""

from math import ceil

import pytest
from conftest import CARDS, write_specs
from worked import KV, LLAMA, LLAMA_READ, MIXTRAL_ACTIVE, PARTS, close, each_card


def test_energies_and_break_even(demo):
    assert demo(1, 1).rows["DRAM read, low"] == close([1300 / 8, 1300 / 3.7, 1300 / 0.03])
    even = demo(1, 2)
    assert even.steps["Break-even"] == close(162.5 / 0.75)
    assert even.rows["int8"] == close([pj / 8 / 0.115 for pj in (10, 100, 1300, 2600)])
    assert even.steps["In fp32"] == close(19.49e12 / 2039e9)


def test_dennard(demo):
    shown = demo(1, 3)
    assert list(shown.steps.values()) == close([1, 1.4, 1.96])
    assert shown.rows["V and f both stay"] == close([7.53, 13.28])
    assert shown.rows["V stays and f rises"] == close([56.69, 1.764])


def test_instructions_and_the_whole_bill(demo):
    rows = demo(1, 4).tables[0]
    assert [row[1] for row in rows] == [1, 2, 32, 64, 4096, 524_288]
    assert [row[3] for row in rows] == close([1 + 70 / 0.75 / row[1] for row in rows])
    bill = demo(1, 5).steps
    assert [bill[name] for name in ("CPU", "GPU", "TPU")] == close([88.98, 0.9979, 0.4190])


@each_card
def test_energy_of_a_card_and_a_token(demo, key, p):
    shown, read = demo(1, 6, "--card", key), 2 * LLAMA_READ / p.dram
    assert shown.steps[CARDS[key].name] == close(p.watts / p.peak * 1e12)
    assert shown.steps["For one user"] == close(p.watts * read)
    assert shown.bars["64: waits for DRAM"] == close(p.watts * read / 64)
    assert shown.bars["4,096: computes"] == close(p.watts * 2 * LLAMA_READ / p.peak)


@each_card
def test_peaks_and_levels(demo, key, p):
    peaks = demo(2, 2, "--card", key).steps
    assert [peaks["fp16 tensor peak"], peaks["fp32 lane peak"]] == close([p.peak, p.vector])
    levels = demo(2, 4, "--card", key).bars
    assert levels["Registers"] == close(p.lanes * 8 * p.sms * p.hz)
    assert [levels["Shared memory"], levels["DRAM"]] == close([p.shared * p.sms * p.hz, p.dram])
    assert demo(2, 1, "--card", key).pictures[0].count("#") == p.sms


def test_datasheet_verdicts(demo, lecture, tmp_path):
    write_specs(tmp_path, old='{"fp32": 8.1, "fp16": 65,', new='{"fp32": 8.1, "fp16": 130,')
    verdicts = {fmt: row[-1] for fmt, row in demo(2, 3, "--card", "t4").rows.items()}
    assert verdicts == {"fp64": "not given", "fp16": "disagrees"} | dict.fromkeys(
        ["fp32", "int8", "int4"], "agrees"
    )
    assert "so they disagree" in demo(2, 2, "--card", "t4").said
    assert "so they agree" in demo(2, 2).said
    listed = lecture(2, "--list-cards").text
    assert "70 disagrees" in listed and listed.count("disagrees") == 1


def test_homes_and_generations(demo):
    homes = [row[-1] for row in demo(2, 5, "--card", "l40s").tables[0]]
    assert homes == ["one SM's shared memory", "L2", "L2", "DRAM"]
    assert demo(2, 6).formulas["A100 SXM4 80GB to H100 SXM5 80GB"] == "2 × 1.22 × 1.30"


@each_card
def test_the_roof_and_its_kernels(demo, key, p):
    roof = demo(3, 1, "--card", key)
    assert [roof.steps["Ridge"], roof.steps["Best speed"]] == close([p.peak / p.dram, 10 * p.dram])
    assert roof.formulas["Ridge"].partition(" / ")[0].endswith("TFLOP/s")
    slope, flat = (line["points"] for line in roof.charts[0]["lines"])
    assert slope[1] == close([p.peak / p.dram, p.peak / 1e12]) and flat[0] == close(slope[1])

    rows, n = demo(3, 2, "--card", key).rows, 8192
    assert rows["add"] == close([n * n, 6 * n * n, 1 / 6, "memory", 6 * n * n / p.dram])
    assert rows["GEMM 8,192"] == close([2 * n**3, 6 * n * n, n / 3, "compute", 2 * n**3 / p.peak])


@each_card
def test_three_slopes(demo, key, p):
    shared = p.shared * p.sms * p.hz
    naive = [p.vector, shared / 2, p.l2 * 8, p.dram * 4096 / 3]
    tiled = [p.peak, shared * 32, p.l2 * 256 / 3, p.dram * 4096 / 3]
    for rows, allowed in zip(demo(3, 3, "--card", key).tables, (naive, tiled), strict=True):
        assert [row[4] for row in rows] == close(allowed)
        assert [row[4] for row in rows if row[5]] == close([min(allowed)])


@each_card
@pytest.mark.parametrize("batch", [1, 8])
def test_the_decode_ledger(demo, key, p, batch):
    shown = demo(3, 4, "--card", key, "--batch", batch, "--context", 1000, "--kv-bits", 8)
    memory = (2 * LLAMA_READ + batch * 1000 * KV / 2) / p.dram
    compute = batch * (2 * LLAMA_READ + 4 * 4096 * 32 * 1000) / p.peak
    found = [shown.steps[name] for name in ("Memory", "Arithmetic", "Floor", "Speed")]
    assert found == close([memory, compute, memory, batch / memory])
    assert shown.bars[CARDS[key].name] == close(batch / memory)
    assert shown.rows[4][:3] == close([LLAMA / 2, LLAMA / 2 / p.dram, 2 * p.dram / LLAMA])


def test_the_napkin_reads_two_experts_and_stores_eight(demo):
    rows = demo(3, 4, "--model", "mixtral-8x7b").rows
    assert [rows[bits][0] for bits in (16, 8)] == close([2 * MIXTRAL_ACTIVE, MIXTRAL_ACTIVE])
    assert [rows[bits][-1] for bits in (16, 8)] == ["no", "yes"]  # 87 GiB, and 43.5


def test_batches_and_prefill(demo):
    shown, p = demo(3, 5), PARTS["a100"]
    step = (2 * LLAMA_READ + 16 * 4096 * KV) / p.dram
    assert shown.rows[16][1:] == close(["memory", step, 16 / step, 2 * LLAMA + 16 * 2**31, "yes"])
    assert shown.rows[64][-1] == "no" and shown.rows["A100 SXM4 80GB"][0] == 33
    layers = LLAMA_READ - 32_000 * 4096
    flop = 2 * 4096 * layers + 2 * 32_000 * 4096 + 4 * 4096 * 32 * 4096 * 4097 / 2
    expected = [(2 * LLAMA_READ + 4096 * KV) / p.dram, flop / p.peak]
    assert [shown.steps["Memory"], shown.steps["Arithmetic"]] == close(expected)


def test_batches_that_do_not_fit_are_drawn_apart(demo):
    lines = {line["label"]: line["points"] for line in demo(3, 5).charts[0]["lines"]}
    assert lines["4,096 tokens"][-1][0] == 33 == lines["4,096 tokens: does not fit"][0][0]


@pytest.mark.parametrize(
    ("key", "gemm", "cause"),
    [
        ("a100", "4096x4096x4096", "lower sustained rates"),
        ("l4", "4096x4096x4096", "the power limit"),
        ("a100", "64x64x64", "the launch"),
    ],
)
def test_the_largest_loss_is_named(demo, key, gemm, cause):
    shown = demo(3, 6, "--card", key, "--gemm", gemm)
    floor, *losses, total = shown.bars.values()
    assert shown.bars[cause] == max(losses) and f"comes from {cause}" in shown.said
    assert total == close(floor + sum(losses))


def test_the_steps_of_the_estimate(demo):
    shown, floor = demo(3, 6, "--card", "t4"), 2 * 4096**3 / PARTS["t4"].peak
    clock = (70 / (40 * 1.59 * 2.4)) ** (1 / 3)
    names = ["Floor", "At sustained rates", "Share of the clock left"]
    assert [shown.steps[name] for name in names] == close([floor, floor / 0.75, 100 * clock])
    assert shown.bars["the power limit"] == close(floor / 0.75 * (1 / clock - 1))


def test_formats_and_scales(demo):
    assert demo(4, 1, "--value", 6.5).steps["Its size"] == 6.5
    assert "fp16  0    10001 1010000000" in demo(4, 1, "--value", 6.5).pictures[0]
    shown = demo(4, 2)
    assert [shown.steps[f"A weight in {name}"] for name in ("MXFP4", "NVFP4")] == [4.25, 4.5]
    assert shown.rows["int4, one scale"] == [0, 0, 0, 0, 0, 0, 9, 0]
    assert shown.rows["int4, a scale for each 4"][:4] == [round(n / 14, 2) for n in (0, -6, 2, 7)]


@each_card
def test_waves(demo, key, p):
    shown = demo(4, 3, "--card", key, "--gemm", "1025x2052x1025")
    assert shown.steps["Extra work"] == close(100 * (1040**2 * 2064 / (1025**2 * 2052) - 1))
    assert [shown.steps[f"{name}'s stride, in fp16"] for name in "AB"] == [2, 8]
    pairs = shown.tables[0][:-1]
    assert (
        all(b[3] > a[3] for a, b in zip(pairs[::2], pairs[1::2], strict=True)) and len(pairs) >= 4
    )
    for size, tile, *found, _ in pairs:
        side, height = int(size.split()[0].replace(",", "")), int(tile.split()[0])
        area, tiles = height * 128, ceil(side / height) * ceil(side / 128)
        waves = ceil(tiles / p.sms)
        time = waves * 2 * area * 1025 / (p.peak / p.sms)
        busy = 100 * side**2 / (waves * p.sms * area)
        assert found == close([tiles, waves, time, busy])
    *squares, _ = shown.pictures[0].splitlines()
    tiles = (int(p.sms**0.5) + 1) ** 2
    assert [str(squares).count(mark) for mark in "#."] == [tiles, 2 * p.sms - tiles]


def test_a_wrong_layout_gives_the_transposed_product(demo):
    calls, checks = demo(4, 5).tables
    assert [row[-1] for row in calls] == [6, 48, 24, 6]
    right, wrong, transposed = (row[-1] for row in checks)
    assert right < 1e-6 and wrong > 0.5 and transposed < 1e-6


def test_the_adders_picture_adds_up(demo):
    def number(line):
        whole, fraction = line[10:].replace(" ", "").partition("|")[0].split(".")
        return int(whole + fraction, 2) / 2 ** len(fraction)

    shown = demo(4, 6)
    *terms, _, total, stored = shown.pictures[0].splitlines()
    assert sum(map(number, terms)) == number(total) == pytest.approx(101.43, abs=1e-3)
    assert number(stored) == shown.rows["Ampere"][2]
    assert terms[0].index("|") - terms[0].index("1") == 1 + 24 + 1  # the 1, the bits, the point


@each_card
def test_the_keys_of_lecture_1(keys, key, p):
    assert keys(1, key) == close(
        [
            p.watts / 1300e-12 * 8,
            100 * 162.5 / (162.5 + 0.75 * p.peak / p.dram),
            p.watts * 1.728,
            p.watts / 35.75e-12,
            p.watts / ((0.23 + 162.5 / p.sms) * 1e-12),
            p.watts / p.peak * 1e12,
            p.watts * 2 * LLAMA_READ / p.dram / 8,
        ]
    )


@each_card
def test_the_keys_of_lecture_2(keys, key, p):
    assert keys(2, key) == close(
        [
            p.sms * {"t4": 64, "a100": 164, "h100": 228}[key] * 1024,
            p.vector,
            p.peak,
            "Yes" if key == "h100" else "No",
            p.peak * (585 / 1590 if key == "t4" else 0.8),
            p.gib * 2**30 / p.dram,
            "the cache" if key == "h100" else "DRAM",  # only its L2 holds the tensor
        ]
    )


@each_card
def test_the_keys_of_lecture_3(keys, key, p):
    assert keys(3, key) == close(
        [
            p.peak / p.dram,
            "memory-bound" if key == "h100" else "compute-bound",  # 241 against 204, 153 and 295
            min(p.shared * p.sms * p.hz / 2, p.vector),
            LLAMA / 2 / p.dram,
            p.dram / (2 * LLAMA_READ + 4096 * KV),
            "No" if key == "t4" else "Yes",  # 28.6 GiB
            2 * 4096**3 / p.peak,
        ]
    )


@each_card
def test_the_keys_of_lecture_4(keys, key, p):
    assert keys(4, key) == close(
        [
            {"t4": 1592, "a100": 1408, "h100": 1984}[key],  # multiples of 8; 1,980 is a tie
            p.gib * 2**30 * 8 / 4.5 / 1e9,
            ceil(33 * 33 / p.sms),
            16 * 8 * p.k / p.fma,
            8 * p.dram,
            2 ** (30 - p.kept_bits),
        ]
    )


@pytest.mark.parametrize(
    "typed",
    [
        "2T 4GB 9ms",
        "2e12 4e9 0.009",
        "2TFLOP 4gb 9000us",
        "2000B 4,000MB 9000µs",
        "2*10^12 4G 9e-3s",
    ],
)
def test_the_users_own_kernel(demo, typed):
    flops, traffic, time = typed.split()
    shown = demo(3, 2, "--flops", flops, "--bytes", traffic, "--time", time)
    floor = 2e12 / PARTS["a100"].peak
    names = ["Intensity", "Memory", "Floor", "Share of the roof"]
    assert [shown.steps[name] for name in names] == close(
        [500, 4 / 2039, floor, 100 * floor / 9e-3]
    )
    assert "Your kernel is compute-bound" in shown.said and "its floor is 103 ms" in shown.said
    timed = shown.charts[0]["points"][-1]
    assert [timed["x"], timed["y"]] == close([500, 2 / 9e-3])


@pytest.mark.parametrize(
    ("flags", "said", "not_said"),
    [
        ("--flops 0 --bytes 4GiB", "memory-bound. To beat 2.11 ms", "of the roof"),
        ("--flops 1M --bytes 20MB --time 5us", "stayed in a cache", "listed clock"),
        ("--flops 1M --bytes 20GB --time 5us", "synchronize", "stayed in a cache"),
        ("--flops 1T --bytes 1GB --time 3ms", "above its listed clock", "stayed in a cache"),
        ("--flops 1k --bytes 1kB --time 5us", "Yours is overhead-bound", "could run up to"),
        ("--flops 1G --bytes 1GB --time 5ms", "up to 10.2× as fast", "cannot be"),
    ],
)
def test_verdicts_on_the_users_kernel(demo, flags, said, not_said):
    shown = demo(3, 2, *flags.split())
    assert said in shown.said and not_said not in shown.said


def test_a_small_gemm_is_overhead_bound(demo):
    steps = demo(3, 2).steps
    assert [steps["Its floor"], steps["Launch over floor"]] == close(
        [48.21e-9, 5400 / 1.41 / 48.21]
    )
