"""A chart, described once. text/ and vector/ both draw it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from numbers import Real
from typing import NamedTuple

from gpumath.basics.errors import GpuMathError, expect_each, expect_pairs
from gpumath.output.colours import Colour
from gpumath.output.quantity import Quantity

XY = tuple[float, float]
# For the lines of a chart that names no colour.
SPARE_COLOURS = [Colour.DRAM, Colour.ARITHMETIC, Colour.SRAM, Colour.OVERHEAD, Colour.FOCUS]


class Axis(NamedTuple):
    label: str  # with its unit
    log: bool = True
    low: float | None = None  # whatever lies below this is cut off

    def position(self, value: float) -> float:
        return math.log10(value) if self.log else value

    def ticks(self, values: Sequence[float]) -> list[float]:
        """Round values that enclose the data: decades on a log axis."""
        low, high = min(values) if self.low is None else self.low, max(values)
        if self.log:
            first = math.floor(math.log10(low) + 1e-9)
            last = max(first + 1, math.ceil(math.log10(high) - 1e-9))
            step = math.ceil((last - first) / 8)
            return [10.0**power for power in range(first, last + step, step)]
        rough = (high - low or 1) / 7
        unit = 10.0 ** math.floor(math.log10(rough))
        gap = next(unit * multiple for multiple in (1, 2, 5, 10) if unit * multiple >= rough)
        first = math.floor(low / gap)
        return [i * gap for i in range(first, max(first + 1, math.ceil(high / gap)) + 1)]

    def tick_text(self, value: float) -> str:
        if not self.log:
            return f"{value:g}"
        if 1e6 <= value < 1e9:
            return f"{value / 1e6:g}M"
        return f"{value:,g}" if 1e-3 <= value < 1e6 else f"1e{round(math.log10(value))}"


class Line(NamedTuple):
    label: str
    points: Sequence[XY]
    mark: str = "*"  # its character in ASCII; if another line has it, the next one free is taken
    dotted: bool = False  # a dot on each point: they are data, and the line only joins them
    colour: Colour = Colour.PLAIN
    dashed: bool = False


class Point(NamedTuple):
    label: str
    x: float
    y: float


@dataclass(frozen=True)
class Chart:
    name: str  # for its files
    title: str
    x: Axis
    y: Axis
    lines: Sequence[Line] = ()
    points: Sequence[Point] = ()

    def __post_init__(self) -> None:
        expect_each([self.x, self.y], Axis, "a Chart takes a name, a title and two of Axis(label)")
        expect_each(self.lines, Line, "a Chart's lines are a list of Line(label, points)")
        expect_each(self.points, Point, "a Chart's points are a list of Point(label, x, y)")
        for line in self.lines:
            expect_pairs(line.points, "a line's points are a list of (x, y)")
            expect_each([line.colour], Colour, "a line's colour is such as Colour.DRAM")
        numbers = [value for place in self.places() for value in place]
        expect_each(numbers, Real | Quantity, "a chart's points are numbers")
        if any(isinstance(value, Quantity) for value in numbers):
            lines = [
                n._replace(points=[(float(x), float(y)) for x, y in n.points]) for n in self.lines
            ]
            points = [Point(label, float(x), float(y)) for label, x, y in self.points]
            vars(self).update(lines=lines, points=points)
        if not self.places():
            raise GpuMathError(f"the chart {self.name!r} has nothing to draw")
        for place in self.places():
            for axis, value in zip((self.x, self.y), place, strict=True):
                if not math.isfinite(value) or (axis.log and value <= 0):
                    raise GpuMathError(f"the axis {axis.label!r} has no place for {value}")

        if len(self.lines) > 1 and {line.colour for line in self.lines} == {Colour.PLAIN}:
            spare = zip(self.lines, cycle(SPARE_COLOURS), strict=False)
            object.__setattr__(self, "lines", [line._replace(colour=c) for line, c in spare])

    def places(self) -> list[XY]:
        return [xy for line in self.lines for xy in line.points] + [(p.x, p.y) for p in self.points]

    def ticks(self) -> tuple[list[float], list[float]]:
        xs, ys = zip(*self.places(), strict=True)
        return self.x.ticks(xs), self.y.ticks(ys)


def letter(index: int) -> str:
    """What a terminal calls a chart's point."""
    return chr(ord("A") + index % 26)
