"""Every value that the course must arrive at, worked out by hand and looked for in its output."""

import json

import pytest
from conftest import CARDS

from gpumath import read_model


def numbers_in(node):
    if isinstance(node, dict):
        node = list(node.values())
    if isinstance(node, list):
        return [number for item in node for number in numbers_in(item)]
    return [node] if isinstance(node, int | float) else []


def rounds_to(number, written):
    """Does number round to `written`, such as 311.9e12, at the digits that it is written with?"""
    mantissa, _, exponent = written.partition("e")
    last_digit = 10.0 ** (int(exponent or 0) - len(mantissa.partition(".")[2]))
    return abs(number - float(written)) <= last_digit * 0.5001


VALUES = [
    (1, 1, "", "351 703 43333 86667 162.5 325"),
    (1, 2, "", "71 141 217 433 1413 2826 153 9.6"),
    (1, 3, "", "7.53 13 56.7"),
    (1, 4, "", "94 48 4096 1.02 524288"),
    (1, 5, "", "89.0 1.00 0.419"),
    (1, 6, "", "1.07 1.28 0.71 2.59"),
    (2, 2, "", "2048 221184 311.9e12 19.5e12"),
    (2, 2, "--card t4", "65.1e12 8.1e12"),
    (2, 2, "--card h100", "989.4e12 66.9e12"),
    (2, 3, "--card t4", "24.0e12"),
    (2, 4, "", "78e12 19.5e12 7.2e12 5.4e12 2039e9 300e9 31.5e9"),
    (2, 5, "", "20e6 90e6 13.5e9 5415.1 1739.4"),
    (2, 6, "", "3.17 4.79"),
    (3, 1, "", "203.5 153 295"),
    (3, 2, "", "0.167 1.00 42.7 2731 19.5"),
    (3, 3, "", "19.5e12 9.75e12 311.9e12 43.2e12"),
    (3, 4, "", "13.48e9 6.61e-3 151 6.74e9 303 3.37e9 605 6.48e-3 7.53e-3"),
    (3, 5, "", "33 0.184"),
    (4, 1, "", "65504 57344 448 5.96e-8 6.10e-5 0.000977"),
    (4, 3, "", "4.5"),
]


@pytest.mark.parametrize(("number", "demo", "flags", "expected"), VALUES)
def test_values(lecture, number, demo, flags, expected):
    page = json.loads(lecture(number, "--demo", demo, "--format", "json", *flags.split()).out)
    found = numbers_in(page["sections"][1]["blocks"])
    assert [text for text in expected.split() if not any(rounds_to(x, text) for x in found)] == []


SAID = [
    (1, 1, "", ["at least 351x", "15.5x an 8-bit", "10x as much"]),
    (1, 3, "", ["56.7x the transistors", "only 13% of the chip"]),
    (1, 4, "", ["spends 98%", "together 59%", "spends 2.2%"]),
    (1, 5, "", ["0.2 pJ + 0.03 pJ = 0.23 pJ", "212x", "0.3 pJ", "proves nothing"]),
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
    (4, 3, "", ["1,024 128 x 128 64 1", "1,025 128 x 128 81 1", "1,281 takes 2x as long"]),
    (4, 3, "", ["1,792 256 x 128 98 1", "1,793 256 x 128 120 2"]),
    (4, 3, "--card t4", ["1,024 128 x 128 64 2", "1,025 128 x 128 81 3"]),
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
