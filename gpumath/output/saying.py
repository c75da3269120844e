"""Prose, tables, pictures and code, for lectures and reports alike."""

import re
from collections.abc import Iterable, Mapping

from gpumath.basics.errors import GpuMathError
from gpumath.output import blocks
from gpumath.output.blocks import Cell
from gpumath.output.page import emit
from gpumath.output.pictures import Drawing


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
