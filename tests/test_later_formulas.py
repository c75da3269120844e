"""As test_formulas.py, for lecture 5 onwards."""

from math import ceil

import pytest
from worked import close, each_card

LATENCY = {"t4": 392e-9, "a100": 392e-9, "h100": 348e-9}
WARP_SLOTS = {"t4": 32, "a100": 64, "h100": 64}


def test_divergence(demo):
    rows = demo(5, 1).rows
    assert (rows["Odd and even threads"], rows["Odd and even warps"]) == ([4, 50], [2, 100])


@each_card
def test_littles_law(demo, key, p):
    in_flight = p.dram * LATENCY[key]
    steps = list(demo(5, 2, "--card", key).steps.values())
    assert steps == close([in_flight, in_flight / p.sms, ceil(in_flight / p.sms / 4)])


def test_the_measured_curve_stays_under_its_ceiling(demo):
    ceiling, measured = (line["points"] for line in demo(5, 2).charts[0]["lines"])
    assert ceiling[0] == close([32, 3456 * 8 / (392 + 261)]) and ceiling[-1][1] == close(2039)
    assert all(got <= most for (_, got), (_, most) in zip(measured, ceiling, strict=True))


@pytest.mark.parametrize(
    ("flags", "blocks", "share"),
    [
        ("", 2, 0.25),
        ("--threads 32 --registers 32", 32, 0.5),
        ("--threads 96 --registers 65", 9, 27 / 64),  # 72 registers: 7 warps in each quarter
        ("--registers 32 --shared 49152", 3, 0.375),
        ("--card t4", 2, 0.5),
    ],
)
def test_occupancy(demo, flags, blocks, share):
    steps = demo(5, 3, *flags.split()).steps
    assert [steps["Blocks that fit"], steps["Occupancy"]] == close([blocks, 100 * share])


def test_sectors(demo):
    shown = demo(5, 4, "--stride", 3)
    assert [row[1:] for row in shown.tables[0]] == close(
        [[4, 100], [5, 80], [8, 50], [12, 100 / 3], [32, 12.5]]
    )
    assert f"{(128 * 32 + 8) / (128 * 4 + 8):.2f}" in shown.said


def test_the_transposes(demo):
    shown, warps = demo(5, 5), 8192**2 / 32
    assert shown.rows["32 wide"][:2] == close([2**29 / 607e9, warps * 38 / 56 / 1.05e9])
    assert shown.rows["33 wide"][0] == close(2**29 / 604e9)
    assert "takes 32 wavefronts. Pad each row by one word, and it takes 1." in shown.said


def test_the_ladder(demo):
    shown = demo(5, 6)
    floors = pytest.approx([466e-3, 28.2e-3, 22.9e-3, 10.4e-3, 7.05e-3], rel=5e-3)
    assert list(shown.bars.values()) == floors and [row[3] for row in shown.tables[-1]] == floors
    assert "waits for L1" in shown.said and "At the top, arithmetic" in shown.said


@each_card
def test_the_keys_of_lecture_5(keys, key, p):
    in_flight = p.dram * LATENCY[key]
    assert keys(5, key) == close(
        [
            ceil(1e7 / 256) / p.sms,
            in_flight,
            ceil(in_flight / p.sms / 4),
            100 * 16 / WARP_SLOTS[key],
            p.dram / 4,
            1e6 * 32 * 128 / p.shared / p.hz,
            4096**3 / 32 * 33 / p.sms / p.hz,
        ]
    )
