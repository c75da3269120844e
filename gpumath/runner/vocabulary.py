"""What a demo says things with. console.py hands these on, and teaches them."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from gpumath.errors import GpuMathError
from gpumath.output import blocks
from gpumath.output.blocks import Cell
from gpumath.output.page import emit
from gpumath.output.pictures import Drawing
from gpumath.output.quantity import Number, Quantity, as_quantity
from gpumath.runner.question import NAPKIN, Question


@dataclass
class Demo:
    """What the demo that is running has said so far."""

    shown: list[Quantity] = field(default_factory=list)
    observations: list[str] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)


_running: list[Demo] = []


@contextmanager
def one_demo() -> Iterator[Demo]:
    """Observations are gathered, and come together at the end."""
    _running.append(demo := Demo())
    try:
        yield demo
    finally:
        _running.pop()
    if demo.observations:
        emit(blocks.Bullets("Observations", demo.observations), typeset=True)


def paragraphs(text: str) -> list[blocks.Paragraph]:
    pieces = re.split(r"\n\s*\n", str(text))
    return [blocks.Paragraph(" ".join(piece.split())) for piece in pieces if piece.strip()]


def checked_table(headers: Iterable[str], rows: Iterable[Iterable[Cell]]) -> blocks.Table:
    made = blocks.Table([str(header) for header in headers], [list(row) for row in rows])
    for number, row in enumerate(made.rows, 1):
        if len(row) != len(made.headers):
            raise GpuMathError(f"row {number} has {len(row)} cells for {len(made.headers)} headers")
    return made


def say(text: str) -> None:
    """Prose. A blank line starts a new paragraph."""
    for paragraph in paragraphs(text):
        emit(paragraph, typeset=True)


def show(steps: Mapping[str, Number] | None = None, /, **named: Number) -> None:
    """Each quantity, with the arithmetic that made it. One shown already stands for its result."""
    shown = _running[-1].shown if _running else []
    spaced = {name.replace("_", " "): step for name, step in named.items()}
    rows = []
    for name, step in {**(steps or {}), **spaced}.items():
        quantity = as_quantity(step)
        formula = quantity.formula(lambda part: any(part is each for each in shown))
        rows.append((name, formula if quantity.made else "", quantity))
        shown.append(quantity)
    emit(blocks.Working(rows), typeset=True)


def table(
    headers: Iterable[str], rows: Iterable[Iterable[Cell]], marks: Mapping[int, str] | None = None
) -> None:
    """`marks` makes rows stand out, by their index, each with a word or two at its end."""
    made = checked_table(headers, rows)
    if marks:
        ends = {index: f"← {words}" for index, words in marks.items()}
        marked = [[*row, ends.get(index, "")] for index, row in enumerate(made.rows)]
        made = blocks.Table([*made.headers, ""], marked, list(marks))
    if made.headers:
        emit(made, typeset=True)


def draw(picture: Drawing) -> None:
    if not isinstance(picture, Drawing):
        raise GpuMathError("draw takes a Chart, Bars, a Grid or Boxes")
    emit(blocks.Figure(picture), typeset=True)


def code(source: str, language: str, caption: str = "") -> None:
    emit(blocks.Picture(source.strip("\n"), caption, language))


def observe(sentence: str) -> None:
    """What the numbers mean. Call it under an `if`, so that it is said only where it is true."""
    if _running:
        _running[-1].observations.append(str(sentence))
    else:
        emit(blocks.Bullets("", [str(sentence)]), typeset=True)


def ask(
    question: str,
    answer: Number | bool | str,
    slips: Mapping[float, str] | None = None,
    *,
    why: str = "",
    choices: Sequence[str] = (),
    tolerance: float = NAPKIN,
) -> None:
    """A question for --quiz, which an ordinary run passes over. Its key shows the working."""
    if isinstance(answer, str) and answer not in choices:
        raise GpuMathError(f"the answer {answer!r} must be one of the question's choices")
    if not isinstance(answer, bool | str):
        answer = as_quantity(answer)
        if not math.isclose(answer.as_read(), float(answer), rel_tol=tolerance + 1e-9):
            answer = answer.to(answer.unit, 12)  # so that the key is itself a right answer
        formula = answer.formula(lambda part: bool(part.unit) and f" {part}" in question)
        why = f"Work it out as {formula}. {why}".strip() if answer.made else why
    if _running:
        _running[-1].questions.append(
            Question(question, answer, why, slips or {}, choices, tolerance)
        )
