"""The pieces that a page is made of. Each format has one way to write each piece."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real

from gpumath.output.chart import Chart
from gpumath.output.units import Quantity, exact

Cell = str | float | Quantity


@dataclass
class Heading:
    text: str
    is_title: bool = False
    number: int | None = None

    def __str__(self) -> str:
        return f"{self.number}. {self.text}" if self.number else self.text


@dataclass
class Paragraph:
    text: str


@dataclass
class Bullets:
    title: str
    items: list[str]


@dataclass
class Table:
    headers: list[str]
    rows: list[list[Cell]]

    def is_numeric(self, column: int) -> bool:
        cells = [row[column] for row in self.rows]
        return 2 * sum(map(is_number, cells)) >= max(1, sum(cell != "" for cell in cells))


@dataclass
class Working:
    """A calculation: each step has a name, a formula with its numbers filled in, and a result."""

    steps: Sequence[tuple[str, str, Cell]]

    def as_table(self) -> Table:
        return Table(["Step", "Working", "Result"], [list(step) for step in self.steps])


@dataclass
class Picture:
    """A drawing in characters, or source code if it has a language."""

    text: str
    caption: str = ""
    language: str | None = None


@dataclass
class Figure:
    chart: Chart
    saved_as: str | None = None


@dataclass
class Sheet:
    """Questions, each with its answer and how that is worked."""

    items: list[tuple[str, Cell, str]]

    def spelt_out(self) -> list["Block"]:
        """For formats that cannot fold an answer away: the questions, and then the key."""
        asked = [f"Q{n}. {question}" for n, (question, _, _) in enumerate(self.items, 1)]
        key = [f"A{n}. {text_of(a)}. {how}" for n, (_, a, how) in enumerate(self.items, 1)]
        return [*map(Paragraph, asked), Heading("Answer key"), *map(Paragraph, key)]


Block = Heading | Paragraph | Bullets | Table | Working | Picture | Figure | Sheet


def is_number(cell: object) -> bool:
    if isinstance(cell, str):
        return re.fullmatch(r"[-+]?\d[\d,]*(\.\d+)?(e[-+]?\d+)?%?", cell) is not None
    return isinstance(cell, Real | Quantity) and not isinstance(cell, bool)


def text_of(cell: object) -> str:
    """One line of text, without the control characters that could steer a terminal."""
    if isinstance(cell, Real) and not isinstance(cell, bool):
        return f"{cell:,}" if isinstance(cell, Integral) else exact(float(f"{cell:.15g}")).text
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", str(cell)).strip()
