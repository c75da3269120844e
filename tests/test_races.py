"""Races, unwritten memory and skipped barriers."""

import random
from itertools import combinations

import numpy as np
import pytest
from conftest import function_from

from gpumath import cuda

STATEMENTS = {
    "read": "v = {array}[{index}]",
    "write": "{array}[{index}] = cuda.grid(1) + {step}000",
    "atomic": "cuda.atomic.add({array}, {index}, 0)",
}
INDICES = ["t", "t", "t", "t ^ 1", "t ^ 32", "t // 2", "(t + 1) % 64", "0", "t + 64 * b"]
GUARDS = ["True", "True", "t < 32", "t == 3", "t % 2 == 0", "b == 1 and t > 40"]


def races_by_brute_force(program, array):
    """Every pair of accesses to each element."""
    accesses, block_epoch, warp_epoch = {}, 0, 0
    for kind, guard, index in program:
        block_epoch, warp_epoch = block_epoch + (kind == "block"), warp_epoch + (kind == "warp")
        for b, t in np.ndindex(2, 64) if kind in STATEMENTS else ():
            if eval(guard, {"t": t, "b": b}):
                element = eval(index, {"t": t, "b": b}), b * (array == "s")
                accesses.setdefault(element, []).append((kind, b, t, block_epoch, warp_epoch))
    return any(
        (x[0] != y[0] or x[0] == "write")
        and x[1:3] != y[1:3]
        and not (x[1] == y[1] and (x[3] != y[3] or (x[2] // 32 == y[2] // 32 and x[4] != y[4])))
        for same in accesses.values()
        for x, y in combinations(same, 2)
    )


@pytest.mark.parametrize("blocks_at_once", [1, 2])
def test_against_brute_force(blocks_at_once, monkeypatch):
    monkeypatch.setattr("gpumath.simulator.core.launch.BATCH_BLOCKS", blocks_at_once)
    rng, racy = random.Random(blocks_at_once), 0
    for _ in range(400):
        array, kinds = rng.choice("ssg"), [*STATEMENTS, "read", "block", "warp"]
        program = [
            (rng.choice(kinds), rng.choice(GUARDS), rng.choice(INDICES))
            for _ in range(rng.randint(2, 6))
        ]
        lines = [
            "def k(g):",
            "s = cuda.shared.array(128, np.int32)",
            "t, b = cuda.threadIdx.x, cuda.blockIdx.x",
        ]
        for step, (kind, guard, index) in enumerate(program, 1):
            access = STATEMENTS.get(kind, "").format(array=array, index=index, step=step)
            sync = "cuda.syncthreads()" if kind == "block" else "cuda.syncwarp()"
            lines.append(f"if {guard}: {access}" if access else sync)
        report = cuda.launch(function_from("\n ".join(lines)), 2, 64, [np.zeros(128, np.int32)])
        racy += (expected := races_by_brute_force(program, array))
        assert any(each.kind == "race" for each in report.problems) == expected, "\n".join(lines)
    assert 120 < racy < 280


PROBLEMS = [
    ("s[t] = t; x[t] = s[63 - t]", "race", "thread 0 of block 0 reads s[63], which thread 63 of block 0 wrote on line 4"),
    ("x[0] += 1", "race", "use an atomic"),
    ("s[0] = t", "race", "a place of its own"),
    ("x[t] = s[t]", "uninitialised", "thread 0 of block 0 reads s[0] before"),
    ("cuda.atomic.add(s, t, 1)", "uninitialised", "rubbish"),
    ("x[t] = cuda.local.array(2, np.int32)[1]", "uninitialised", "A local array"),
    ("if t < 9: v = 1; x[t] = v", "uninitialised", "thread 9 of block 0 uses v"),
    ("if t < 40: cuda.syncthreads()", "barrier", "thread 40 of block 0 skips it"),
    ("for i in range(t % 2 + 1): cuda.syncthreads()", "barrier", "thread 0 of block 0 skips"),
    ("if t % 32 < 16: cuda.shfl_xor_sync(0xFFFFFFFF, t, 1)", "barrier", "names lane 16"),
    ("if t < 16: x[t] = cuda.shfl_down_sync(0xFFFF, t, 8)", "uninitialised", "thread 8 of block 0 takes a value from lane 16"),
]  # fmt: skip


def launched(body, blocks=1, shared_bytes=0):
    lines = [
        "def k(x):",
        "s = cuda.shared.array(64, np.int32)",
        "t = cuda.threadIdx.x",
        *body.split("; "),
    ]
    kernel = function_from("\n ".join(lines))
    return cuda.launch(kernel, blocks, 64, [np.zeros(64, np.int32)], shared_bytes), len(lines)


@pytest.mark.parametrize(("body", "kind", "words"), PROBLEMS)
def test_each_problem_is_explained(body, kind, words):
    report, last_line = launched(body)
    assert (report.problems[0].kind, report.problems[0].line) == (kind, last_line)
    assert words in report.problems[0].message


@pytest.mark.parametrize(
    "body",
    [
        "x[0] = 1",
        "cuda.atomic.add(x, 0, 1)",
        "if cuda.blockIdx.x == 1: cuda.syncthreads()",
        "s[t] = t; cuda.syncwarp(); v = s[t ^ 31]",
        "if t < 32: cuda.syncwarp()",
        "s[t] = t; if t > 50: return; cuda.syncthreads(); v = s[63 - t]",
        "if t >= 20: return; v = cuda.shfl_xor_sync(0xFFFFFFFF, t, 1)",
    ],
)
def test_what_is_no_problem(body):
    assert launched(body, blocks=300)[0].problems == []


def test_blocks_race_across_batches():
    report, _ = launched("b = cuda.blockIdx.x; if b == 0: x[t] = 1; if b == 299: v = x[t]", 300)
    assert "block 299 reads x[0], which thread 0 of block 0" in report.problems[0].message
    assert "No barrier can order two blocks" in report.problems[0].message


def test_dynamic_shared_memory_seen_as_two_types():
    views = "w = cuda.shared.array(0, np.int64); w[t] = 258; b = cuda.shared.array(0, np.uint8); "
    assert launched(views + "assert b[8 * t + 1] == 1", shared_bytes=512)[0].problems == []
    assert launched(views + "v = b[t]", shared_bytes=512)[0].problems[0].kind == "race"


def test_overlapping_arguments_are_one_memory():
    def shift(source, target):
        target[cuda.threadIdx.x] = source[cuda.threadIdx.x]

    x = np.arange(65.0)
    assert cuda.launch(shift, 1, 32, (x[1:], x[:-1])).problems[0].kind == "race"
    assert cuda.launch(shift, 1, 32, (x[1::2], x[::2])).problems == []
