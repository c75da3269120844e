"""Every value that the course must arrive at, worked out by hand and looked for in its output."""

import pytest
from conftest import CARDS

from gpumath import read_model


def rounds_to(number, written):
    """Does number round to `written`, such as 311.9e12, at the digits that it is written with?"""
    mantissa, _, exponent = written.partition("e")
    last_digit = 10.0 ** (int(exponent or 0) - len(mantissa.partition(".")[2]))
    return abs(number - float(written)) <= last_digit * 0.5001


# A lecture, a demo and its flags; then each step, bar or row, with its cells. _ is any cell.
VALUES = [
    ("1 1", {"DRAM read, low": "162.5 351 43333", "DRAM read, high": "325 703 86667"}),
    ("1 2", {"fp32": "_ _ 71 141", "fp16": "_ _ 217 433", "int8": "_ _ 1413 2826", "Break-even": "217",
             "In fp16": "153", "In fp32": "9.6"}),
    ("1 3", {"V and f both stay": "7.53 13", "V stays and f rises": "56.7"}),
    ("1 4", {"half an FMA: one add or multiply": "1 _ 94", "one FMA": "2 _ 48",
             "a 16 × 16 matrix times a 16 × 8": "4096 _ 1.02", "a 64 × 16 matrix times a 16 × 256": "524288"}),
    ("1 5", {"CPU": "89.0", "GPU": "1.00", "TPU": "0.419"}),
    ("1 6", {"Tesla T4": "1.07", "A100 SXM4 80GB": "1.28", "H100 SXM5 80GB": "0.71", "For one user": "2.59"}),
    ("2 2", {"One SM, one tick": "2048", "All SMs, one tick": "221184", "fp16 tensor peak": "311.9e12",
             "fp32 lane peak": "19.5e12"}),
    ("2 2 --card t4", {"fp16 tensor peak": "65.1e12", "fp32 lane peak": "8.1e12"}),
    ("2 2 --card h100", {"fp16 tensor peak": "989.4e12", "fp32 lane peak": "66.9e12"}),
    ("2 3 --card t4", {"Throttled fp16 peak": "24.0e12"}),
    ("2 4", {"Registers": "78e12", "Shared memory": "19.5e12", "L2": "7.2e12", "L2, as measured": "5.4e12",
             "DRAM": "2039e9", "NVLink 3, to other GPUs": "300e9", "PCIe, to the CPU": "31.5e9"}),
    ("2 5", {"a tensor for a quick benchmark": "20e6", "one 4,096 × 11,008 weight matrix": "90e6",
             "all the weights of Llama-2-7B": "13.5e9", "fits in L2": "_ 5417.9", "comes from DRAM": "_ 1829.4"}),
    ("2 6", {"Tesla T4 to A100 SXM4 80GB": "4.79", "A100 SXM4 80GB to H100 SXM5 80GB": "3.17"}),
    ("3 1", {"Ridge": "153", "Tesla T4": "_ _ 203.5", "A100 SXM4 80GB": "_ _ 153", "H100 SXM5 80GB": "_ _ 295"}),
    ("3 2", {"add": "_ _ 0.167", "GEMV 8,192": "_ _ 1.00", "GEMM 128": "_ _ 42.7", "GEMM 8,192": "_ _ 2731"}),
    ("3 3", {"lanes": "_ _ _ 19.5e12", "tensor cores": "_ _ _ 311.9e12", "naive": "0.5 9.75"}),
    ("3 4", {16: "13.48e9 6.61e-3 151", 8: "6.74e9 _ 303", 4: "3.37e9 _ 605", "Weights": "6.48e-3", "Floor": "7.53e-3"}),
    ("3 5", {"A100 SXM4 80GB": "33", "Floor": "0.184"}),
    ("4 3", {"Extra work": "4.5", "1,280 × 1,280": "_ 100 1", "1,281 × 1,281": "_ 121 2", "1,025 × 1,025": "_ 81 1",
             "1,792 × 1,792": "_ 98 1", "1,793 × 1,793": "_ 120 2"}),
    ("4 3 --card t4", {"1,024 × 1,024": "_ 64 2", "1,025 × 1,025": "_ 81 3"}),
]  # fmt: skip


@pytest.mark.parametrize(("asked", "expected"), VALUES)
def test_values(demo, asked, expected):
    number, *rest = asked.split()
    shown = demo(int(number), *rest)
    points = {p["label"]: [p["x"], p["y"]] for chart in shown.charts for p in chart["points"]}
    named = points | {name: [x] for name, x in (shown.bars | shown.steps).items()} | shown.rows
    for name, cells in expected.items():
        assert len(named[name]) >= len(cells.split()), name
        for found, written in zip(named[name], cells.split(), strict=False):
            assert written == "_" or rounds_to(found, written), (name, found, written)


def test_the_limits_of_the_formats(demo):
    rows = {row[0]: row[2:] for row in demo(4, 1).tables[0]}
    assert rows["fp16"] == [65504, 2**-14, 2**-24, 2**-10]
    assert (rows["e5m2"][0], rows["e4m3"][0]) == (57344, 448)


SAID = [
    (1, 1, "", ["at least 351x", "15.5x an 8-bit", "10x as much"]),
    (1, 3, "", ["56.7x the transistors", "only 13% of the chip"]),
    (1, 4, "", ["spends 98%", "together 59%", "spends 2.2%"]),
    (1, 5, "", ["0.2 pJ + 0.03 pJ = 0.23 pJ", "212x", "0.3 pJ", "Lecture 9 works it out"]),
    (1, 6, "", ["at least 2.09x cheaper", "1,300 pJ 1,300 pJ 1x", "pays 153x"]),
    (
        2,
        2,
        "",
        ["16x what the lanes do", "says 312 TFLOP/s and the parts give 311.9, so they agree"],
    ),
    (2, 2, "--card h100", ["1.83 GHz", "1,071 TFLOP/s", "no proof", "H100 SXM5"]),
    (2, 2, "--card h100-pcie", ["H100 PCIe", "756.4 TFLOP/s"]),
    (2, 3, "", ["fp64 16 19.5 TFLOP/s 19.5", "dense matrices get 311.9", "For tf32 we got a part"]),
    (2, 3, "--card h100", ["1,979 TFLOP/s for fp16, it may be the sparse", "get 989.4"]),
    (2, 3, "--card rtx4090", ["330.3 TFLOP/s", "fp16 64 165.2"]),
    (2, 3, "--card t4", ["no tensor cores for tf32, bf16 or fp8", "585"]),
    (2, 4, "", ["27 MiB", "17.3 MiB", "40 MiB", "80 GiB", "9.52x", "600 GB/s for it, that adds"]),
    (2, 4, "--card t4", ["Shared memory 64 B/SM x 40"]),
    (2, 5, "", ["0.66% of those weights", "would time a cache"]),  # 88.4 MB / 13.48 GB = 0.656%
    (2, 5, "--card t4", ["too large for the caches"]),
    (2, 6, "", ["15.2x the fp16 peak", "10.5x the bandwidth", "2.44x the lanes", "more reuse"]),
    (3, 1, "", ["Tesla T4 has a higher ridge than the A100", "306 FLOP for each fp16"]),
    (3, 2, "", ["19.5 TFLOP/s, whose own ridge is 9.56", "in 461 us", "in 197 us"]),
    (3, 3, "", ["3.1% of the peak by the shared/L1", "32x as fast"]),
    (3, 4, "", ["6,738,415,616", "idles 99%", "524 kB"]),
    (3, 4, "--card t4", ["15.62 GB, which is 14.55 GiB", "fits on paper"]),
    (3, 4, "--model llama-3-8b", ["131 kB"]),
    (3, 4, "--model llama-3-70b", ["too large", "--weight-bits 8"]),
    (3, 5, "", ["No batch reaches the ridge", "full at a batch of 33"]),
    (3, 5, "--context 0", ["reaches the ridge at a batch of 153"]),
    (3, 6, "", ["30% to 69%"]),
    (4, 1, "", ["0.0999755859375", "0.10009765625", "0.1015625", "0.09375", "0 01011 1001100110"]),
    (4, 1, "", ["tf32 1 + 8 + 10", "bf16 training no yes yes"]),
    (4, 2, "", ["70,000 overflows 70,144", "1e-8 0 1.0012e-8", "9.997e-9"]),
    (4, 3, "", ["1,281 takes 2x as long", "from 64 to 81, and here both take 1 wave"]),
    (4, 3, "--card t4", ["that takes 3 waves in place of 2"]),
    (4, 4, "", ["A, 16 x 16", "8 scattered numbers of A, 4 of B and 4 of C"]),
    (4, 4, "--card t4", ["A, 16 x 8"]),
    (4, 5, "", ["as 2 mma.sync instructions, each 16 x 8 x 16"]),
    (4, 5, "--card t4", ["as 4 mma.sync instructions, each 16 x 8 x 8"]),
    (4, 6, "", ["3 different answers", "Khattak", "Fasi", "published models only"]),
]


@pytest.mark.parametrize(("number", "demo", "flags", "phrases"), SAID)
def test_statements(lecture, number, demo, flags, phrases):
    text = lecture(number, "--demo", demo, *flags.split()).text
    assert [phrase for phrase in phrases if phrase not in text] == []


def test_mistakes_that_circulate():
    assert read_model("llama-3-8b").kv_elements(1) * 2 == 131_072
    assert CARDS["a100"].peak_flops("fp64") == pytest.approx(19.5e12, rel=1e-3)
    assert CARDS["t4"].shared_bandwidth == 64 * 40 * 1590e6
    assert not any(CARDS["t4"].has(fmt) for fmt in ("bf16", "tf32"))
