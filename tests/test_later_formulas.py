"""As test_formulas.py, for lecture 5 onwards."""

import re
from math import ceil, exp, sqrt

import pytest
from conftest import CARDS
from worked import KV, LLAMA, LLAMA_READ, MIXTRAL_ACTIVE, close, each_card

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
    assert "waits for L1" in shown.said and "On the last rung, arithmetic" in shown.said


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
            4096**3 / 32 * 33 * 128 / p.shared / p.sms / p.hz,
        ]
    )


def test_attention_on_four_tokens(demo):
    shown = demo(6, 1)
    weights = [1, exp(sqrt(2)), exp(-sqrt(2))]  # "saw" scores 0, 2 and -2
    mixed = [(weights[0] + 2 * weights[2]), (4 * weights[1] + 2 * weights[2])]
    output = "[{:.3g}, {:.3g}]".format(*[x / sum(weights) for x in mixed])
    assert shown.rows["in all"][-1] == output and f"gives {output}" in shown.pictures[1]
    assert list(shown.steps.values()) == close([2 * LLAMA_READ, 524_288, 2**32, 25_205])


def test_the_cache(demo):
    shown = demo(6, 2)
    assert list(shown.steps.values()) == close([524_288, 131_072, 70_272, 2**32, 2**32 / 2039e9])
    assert shown.rows["Mistral-7B"] == close([131_072 * n for n in (1000, 4096, 4096)])
    assert f"{(CARDS['a100'].usable_mib * 2**20 - 2 * LLAMA) // KV:,} tokens" in shown.said


@each_card
def test_the_scores(demo, key, p):
    shown, work, ends, scores = demo(6, 3, "--card", key), 2**40, 2**28, 2**32
    plain, fused = (ends + 4 * scores) / p.dram, work / p.peak
    assert list(shown.steps.values()) == close(
        [
            work,
            ends,
            scores,
            17.448e9,
            (ends / 2 + scores) / p.dram,
            2 * scores / p.dram,
            plain,
            fused,
        ]
    )
    rest = 2 * 8192 * (4 * 4096**2 + 3 * 4096 * 11008) / p.peak
    assert shown.rows[8192] == close([rest, plain, fused, 100 * (plain - fused) / (rest + plain)])


def test_softmax_cannot_hide_behind_slow_products(demo):
    steps = demo(6, 3, "--card", "gtx1650").steps
    assert steps["Plain"] == close(2**40 / (896 * 2 * 1.665e9) + 2**33 / 128e9)


def test_softmax_in_tiles(demo, lecture):
    shown = demo(6, 4)  # "it" scores 1, 2, -1 and 3, over the root of 2
    assert shown.rows["saw, it"][:3] == close(
        [3 / sqrt(2), exp(-1 / sqrt(2)), sum(exp((x - 3) / sqrt(2)) for x in (1, 2, -1, 3))]
    )
    assert shown.steps["Room for"] == 164 * 1024 // 768 and "Tiles of 128" in shown.said
    assert "512 of 512 numbers agree" in lecture(6, "--demo", 4).text


def test_real_attention(demo):
    shown, pairs = demo(6, 5), 32 * 8192 * (4096.5 + 64)
    assert shown.steps["Floor"] == close(512 * 32 * 8192 * 4096.5 / 311.87e12)
    *parts, total = shown.bars.values()
    assert parts[:2] == close([512 * pairs / (0.75 * 311.87e12), pairs / (16 * 108 * 1.41e9)])
    assert parts[4:] == close([2**28 / (0.79 * 2039e9), 4 * 5400 / 1.41e9])
    assert sum(parts) == close(total)
    assert [row[1:3] for row in shown.tables[-1]] == [[4, 1], [2, 1], [1, 1]]


@each_card
def test_the_keys_of_lecture_6(keys, key, p):
    shared = {"t4": 64, "a100": 164, "h100": 228}[key] * 1024
    assert keys(6, key) == close(
        [
            (2 * LLAMA_READ + 2**32) / p.peak,
            131_072 * 8192 / p.dram,
            2**34 / p.dram,
            2**40 / p.peak,
            shared // 768,
            32 * 8192 * 4096.5 / (16 * p.sms * p.tensor_hz),
        ]
    )


def test_the_cost_of_training(demo):
    steps = demo(7, 1, "--gpus", "1M", "--tokens", "15T", "--mfu", "50%").steps
    speed = 1e6 * 0.5 * 311.87e12 / (6 * LLAMA_READ + 12 * 32 * 4096**2)
    assert [steps["Speed"], steps["Time"]] == close([speed, 15e12 / speed / 86400])
    weights = demo(7, 1, "--model", "mixtral-8x7b").steps["Weights"]
    assert weights == close(6 * (MIXTRAL_ACTIVE - 32_000 * 4096))


def test_what_training_keeps(demo):
    shown = demo(7, 2)
    assert [row[3] for row in shown.tables[0]] == close([120e9, 31.4e9, 16.64e9, 1.875e9])
    kept, logits = 186_504 * 32 * 4096, 4 * 32_000 * 4096  # PyTorch's own, for each layer and token
    assert list(shown.steps.values()) == close([16 * LLAMA, kept, logits])
    beyond = kept + 3 * logits + 10 * 4096**2
    bars = [16 * LLAMA + beyond, 5.5 * LLAMA + beyond, CARDS["a100"].usable_mib * 2**20]
    assert list(shown.bars.values()) == close(bars) and shown.rows["in all"] == close(bars[:2])
    assert "The cheapest way to make it fit is to shard at stage 1." in shown.said


def test_the_ring(demo, lecture):
    steps, ring = demo(7, 3).steps, 1.75 * 2 * LLAMA / 300e9
    assert list(steps.values()) == close([2 * LLAMA / 300e9, ring, 22e-6 + ring / 0.6])
    assert "the sum is [4, 5, 8, 3]. 4 of the 4" in lecture(7, "--demo", 3).text


def test_the_link_bound_line(demo):
    shown = demo(7, 4, "--card", "a100", "--card", "h100", "--card", "4090")
    assert [row[-1] for row in shown.tables[0]] == [1040, 2199, 5243]
    sent = LLAMA / LLAMA_READ  # the first table has a gradient to send, and costs no FLOP
    assert shown.steps["Equal at"] == close(7 / 8 * 1039.6 * sent)
    over_network = demo(7, 4, "--gpus", 64, "--network", "400Gb/s").steps["Equal at"]
    assert over_network == close(63 / 64 * 311.87e12 / 50e9 * sent)


def test_a_split_decode(demo):
    shown, table = demo(7, 5, "--gpus", 4), 2 * 32_000 * 4096
    cache = 4096 * KV / 4
    reading = (2 * LLAMA_READ - table) / 4 + table + cache
    parts = [reading / (0.79 * 2039e9), 128 * 5400 / 1.41e9]
    parts.append(64 * (14e-6 + 1.5 * 8192 / 300e9 / 0.6))
    held, floor = LLAMA / 2 + cache, (LLAMA_READ / 2 + cache) / 2039e9
    assert list(shown.steps.values()) == close([held, floor, *parts, sum(parts), 1 / sum(parts)])
    assert "so this fits" in shown.said


def test_the_bubble(demo):
    assert list(demo(7, 6, "--micro-batches", 14).steps.values()) == close(
        [50, 50, 50, 311.87e12 / 1.5]
    )


@each_card
def test_the_keys_of_lecture_7(keys, key, p):
    link = {"t4": 15.75e9, "a100": 300e9, "h100": 450e9}[key]
    room = CARDS[key].usable_mib * 2**20
    assert keys(7, key) == close(
        [
            0.4 * p.peak / (6 * LLAMA_READ),
            16 * LLAMA / room,
            1.75 * 2 * LLAMA / link,
            p.peak / link,
            (2 * LLAMA_READ + 4096 * KV) / 8 / p.dram,
            p.peak * 32 / 39,
            100 * (0.5 * LLAMA + 16 * 39_976_960) / room,
            (0.9 * 8 * room - 2 * LLAMA) // (4096 * KV),
        ]
    )


def test_the_longest_context_that_fits(demo):
    longest = (CARDS["t4"].usable_mib * 2**20 - 2 * LLAMA) // KV
    assert f"room for {longest:,} tokens" in demo(6, 2, "--card", "t4").said
    longest = int(CARDS["t4"].usable_mib * 2**20 - 2 * 596_049_920) // (2 * 2 * 28 * 8 * 128)
    assert (
        f"room for {longest:,} tokens" in demo(6, 2, "--card", "t4", "--model", "qwen3-0.6b").said
    )
    longest = (CARDS["rtx4090"].usable_mib * 2**20 - 2 * 8_030_261_248) // 131_072
    said = demo(6, 2, "--card", "4090", "--model", "llama-3.1-8b").said
    assert f"one sequence of {longest:,} tokens" in said


def test_the_ladder_moves_a_and_b_once_and_c_twice(demo):
    assert (
        demo(5, 6, "--card", "t4").said.count("whose floor is 839 µs") == 1
    )  # 4 x 2^26 B / 320 GB/s


def test_the_naive_gemms_key_is_the_lectures_own_floor(demo, keys):
    floor = demo(5, 6, "--card", "gtx1650").bars["naive"]
    assert keys(5, "gtx1650")[-1] == pytest.approx(floor, rel=0.01) and floor == pytest.approx(
        6.08, rel=0.01
    )


def test_blocks_on_a_matrix(demo):
    lanes = [int(n) for n in re.findall(r"(?<!= )\b\d+", demo(5, 1).pictures[1])]
    assert lanes == [row % 4 * 8 + col % 8 for row in range(8) for col in range(16)]
