"""Marking a file with one answer a line."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from gpumath.basics.errors import GpuMathError
from gpumath.basics.typed import tidy
from gpumath.grading.question import Question

MOST_CHARACTERS = 20_000
LABEL = re.compile(
    r"(?:(?:Q|A|Question|Answer) ?(\d{1,3})\b(?:[.):]| - )?"
    r"|\(?(\d{1,3})(?:[:、]|\)(?! *[-+*/x×^] )|\.(?!\d)))\s*(.*)",
    re.IGNORECASE,
)
LOOSE_LABEL = re.compile(r"(\d{1,2})\s+(?:- )?(.+)")  # a label only if the lines count up from 1


def read_lines(path: Path) -> list[str]:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MOST_CHARACTERS + 1)
    except OSError as problem:
        raise GpuMathError(f"cannot read {path}: {problem.strerror}") from None
    if "\0" in text:
        raise GpuMathError(f"{path} is not plain UTF-8 text; save it as that, one answer a line")
    if len(text) > MOST_CHARACTERS:
        raise GpuMathError(f"{path} has over {MOST_CHARACTERS:,} characters; is it the answers?")
    return [re.sub(r"^[-*•]\s+", "", tidy(line)) for line in text.split("\n")]


def _regular(lines: Sequence[str], count: int) -> list[str]:
    """Other layouts that can mean only one thing, as one answer a line."""
    written = [line for line in lines if line]
    numbers = [int(found[1]) for line in written if (found := LOOSE_LABEL.fullmatch(line))]
    if len(numbers) == len(written) > 1 and numbers == sorted({1, *numbers}):
        return [LOOSE_LABEL.sub(r"\1. \2", line) for line in lines]
    if len(written) == count and not any(map(LABEL.fullmatch, written[1:])):  # double spacing
        return written
    regular = list(lines)
    for place, (line, below) in enumerate(pairwise(lines)):  # an answer under its "Q1."
        label = LABEL.fullmatch(line)
        if label and label[1] and not label[3] and not LABEL.fullmatch(below):
            regular[place : place + 2] = f"{line} {below}", ""
    return regular


def answers_in(lines: Sequence[str], count: int) -> tuple[dict[int, str], list[str]]:
    """By question; and what is wrong with the other lines. A blank line skips a question."""
    lines = _regular(lines, count)
    labels = [LABEL.fullmatch(line) for line in lines]
    if not any(label and (label[1] or label[3]) for label in labels):  # a lone "153." is an answer
        labels = [None] * len(lines)
    claimed = [int(label[1] or label[2]) for label in labels if label]
    answers, faults, number = {}, [], 0
    for place, (line, label) in enumerate(zip(lines, labels, strict=True), 1):
        number, typed = (int(label[1] or label[2]), label[3]) if label else (number + 1, line)
        if not typed:
            continue
        if not 1 <= number <= count:
            cure = "" if label else " If the answers have slipped, start each with its number."
            faults.append(
                f"Line {place} is left out, as the questions run from 1 to {count}.{cure}"
            )
        elif claimed.count(number) > bool(label):
            faults.append(f"Line {place} is left out, as another line is numbered {number}.")
        elif claimed and not label and re.match(rf"{number}\.\d", typed):
            faults.append(f'Line {place} is left out. If "{number}." is its number, add a space.')
        else:
            answers[number] = typed
    return answers, faults


class Mark(NamedTuple):
    question: Question
    typed: str
    verdict: str  # "right", "wrong", "skipped" or "unreadable"
    note: str  # the slip that a wrong answer shows, or why one cannot be read


class Marked(NamedTuple):
    marks: list[Mark]
    faults: list[str]  # of the lines that answer no question

    @property
    def score(self) -> int:
        return sum(each.verdict == "right" for each in self.marks)


def mark(questions: Sequence[Question], lines: Sequence[str]) -> Marked:
    answers, faults = answers_in(lines, len(questions))
    return Marked([_mark(q, answers.get(n, "")) for n, q in enumerate(questions, 1)], faults)


def _mark(question: Question, typed: str) -> Mark:
    if not typed:
        return Mark(question, typed, "skipped", "")
    try:
        is_right, slip = question.mark(typed)
    except GpuMathError as unclear:
        return Mark(question, typed, "unreadable", str(unclear))
    return Mark(question, typed, "right" if is_right else "wrong", slip)
