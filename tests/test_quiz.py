"""Marking answers, and the quiz on a real terminal."""

import json
import os
import subprocess
import sys

import pytest
from conftest import CARDS, LECTURES, ROOT

from console import Question
from gpumath import GpuMathError
from gpumath.output.units import capacity, counted, joules, number, percent, rate, seconds
from gpumath.runner import quiz

PEAK = Question("", rate(311.9e12), "", {0.5: "two", 2: "sparse"})
FLOOR = Question("", seconds(6.61e-3), "", {1e9 / 2**30: "GiB"})
YES = Question("", True, "")
WAVES = Question("", counted(1024, "wave"), "", tolerance=0)
LEVEL = Question("", "L2 cache", "", choices=["L2 cache", "DRAM"])
RIGHT = [
    (
        PEAK,
        [
            "312",
            "312 TFLOPS",
            "3.12e14",
            "312T",
            "~300 tflop/s",
            "0.312 PFLOPS",
            "３１２",
            "312 teraflops",
        ],
    ),
    (FLOOR, ["6.6", "6.61ms", "0.0066", "0.0066 s", "6,610 µs", "6.6 milliseconds", "about 6.5"]),
    (Question("", joules(1.28e-12), ""), ["1.28", "1.28e-12", "1.28 picojoules", "1.28 pJ/FLOP"]),
    (PEAK, ["3.12 x 10^14", "≈312", "312 TF"]),
    (YES, ["yes, it can", "y", "Yes", " YES. ", "true"]),
    (WAVES, ["1,024", "1024 waves", "1_024", "1024."]),
    (LEVEL, ["l2", "L2 cache", "the L2 cache"]),
    (Question("", percent(0.133), ""), ["13", "13%", "0.13", "13 percent"]),
    (Question("", capacity(27 * 2**20), ""), ["27", "27 MiB", "28.3 MB", "27648 KiB"]),
    (Question("", number(153, "FLOP/B"), ""), ["153 FLOPs per byte", "150 flop/B"]),
]


@pytest.mark.parametrize(("question", "typed"), [(q, t) for q, answers in RIGHT for t in answers])
def test_right_answers_as_typed(question, typed):
    assert question.mark(typed) == (True, "")


@pytest.mark.parametrize(
    ("question", "typed", "slip"),
    [
        (PEAK, "156", "two"),
        (PEAK, "624 TFLOPS", "sparse"),
        (PEAK, "312 GFLOPS", ""),
        (FLOOR, "6.16", "GiB"),
        (FLOOR, "6.61 s", ""),
        (YES, "no", ""),
        (WAVES, "1023", ""),
        (LEVEL, "dram", ""),
    ],
)
def test_wrong_answers_and_their_slips(question, typed, slip):
    assert question.mark(typed) == (False, slip)


@pytest.mark.parametrize(
    ("question", "typed"),
    [(FLOOR, "6,61"), (PEAK, "lots"), (PEAK, "312 ms"), (YES, "not sure"), (LEVEL, "not DRAM")],
)
def test_an_unclear_answer_is_asked_for_again(question, typed):
    with pytest.raises(GpuMathError, match="Please"):
        question.mark(typed)


@pytest.mark.parametrize("key", CARDS)
def test_every_key_is_marked_right_and_no_slip_is(lecture, monkeypatch, key):
    asked = []
    monkeypatch.setattr(
        "gpumath.runner.quiz.give_quiz", lambda questions, **_: asked.extend(questions)
    )
    for number_ in LECTURES:
        lecture(number_, "--quiz", "--card", key)
    assert len(asked) >= 24
    for question in asked:
        assert question.mark(str(question.key)) == (True, ""), question
        for factor in question.slips.keys() - {1}:
            typed = f"{question.answer.value * factor:.9g} {question.answer.unit}"
            assert question.mark(typed) == (False, question.slips[factor]), question


def test_another_card_is_another_sheet(lecture):
    def answers(key):
        page = json.loads(lecture(2, "--quiz", "--card", key, "--format", "json").out)
        return [question["answer"] for question in page["sections"][0]["blocks"][-1]["questions"]]

    a100, t4 = answers("a100"), answers("t4")
    assert (a100[0]["value"], t4[0]["value"]) == pytest.approx((311.9e12, 65.1e12), rel=1e-3)
    assert (a100[4], t4[4]) == ("L2 cache", "DRAM")


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_on_a_terminal():
    ours, theirs = os.openpty()
    command = [sys.executable, LECTURES[2], "--quiz"]
    with subprocess.Popen(command, cwd=ROOT, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.write(ours, b"312 TFLOPS\nhm\n9.7\n\n\x04")
        screen = ""
        while "answered" not in screen and "Traceback" not in screen:
            screen += os.read(ours, 4096).decode()
    os.close(ours), os.close(theirs)
    assert process.returncode == 0
    for words in [
        "Right: 311.9",
        "Please type one number",
        "An FMA is 2 FLOP",
        "Skipped",
        "1 of 7 right, 1 wrong",
    ]:
        assert words in screen


def test_ctrl_c_still_gives_the_score(monkeypatch, capsys):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setattr("builtins.input", interrupt)
    quiz.give_quiz([YES], on_terminal=True)
    assert "0 of 1 right" in capsys.readouterr().out
