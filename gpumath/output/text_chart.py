"""A chart on a grid of characters, with lettered points and a key."""

import math
from itertools import pairwise

from gpumath.output.chart import XY, Axis, Chart, letter

COLUMNS, ROWS = 66, 18


def _scale(axis: Axis, ticks: list[float], cells: int, value: float) -> float:
    """A value as a count of cells. Every tick falls on a whole cell, evenly spaced."""
    low, high = axis.position(ticks[0]), axis.position(ticks[-1])
    usable = cells - cells % (len(ticks) - 1)
    return (axis.position(value) - low) / (high - low) * usable


def _cell(position: float) -> int:
    return math.floor(position + 0.5)  # round() sends halves to even cells, leaving gaps


def draw(chart: Chart) -> list[str]:
    x_ticks, y_ticks = chart.ticks()

    def place(x: float, y: float) -> XY:
        return _scale(chart.x, x_ticks, COLUMNS, x), _scale(chart.y, y_ticks, ROWS, y)

    width, height = (round(end) for end in place(x_ticks[-1], y_ticks[-1]))
    grid = {}
    for line in chart.lines:
        corners = [place(*xy) for xy in line.points]
        for (x0, y0), (x1, y1) in pairwise(corners[:1] + corners):
            steps = max(1, math.ceil(max(abs(x1 - x0), abs(y1 - y0))))
            for step in range(steps + 1):
                along = step / steps
                grid[_cell(x0 + (x1 - x0) * along), _cell(y0 + (y1 - y0) * along)] = line.mark

    lettered: dict[tuple[int, int], str] = {}
    for index, point in enumerate(chart.points):
        column, row = map(_cell, place(point.x, point.y))
        while (column, row) in lettered:  # side by side, so that none is hidden
            column += 1
        lettered[column, row] = letter(index)
        width = max(width, column)
    grid |= lettered

    y_labels = {round(place(x_ticks[0], y)[1]): chart.y.tick_text(y) for y in y_ticks}
    margin = max(map(len, y_labels.values()))
    drawing = [chart.y.label]
    for row in range(height, -1, -1):
        cells = "".join(grid.get((column, row), " ") for column in range(width + 1))
        edge = "+" if row in y_labels else "|"
        drawing.append(f"{y_labels.get(row, ''):>{margin}} {edge}{cells}".rstrip())

    x_labels = {round(place(x, y_ticks[0])[0]): chart.x.tick_text(x) for x in x_ticks}
    indent = " " * (margin + 2)
    drawing.append(indent + "".join("+" if c in x_labels else "-" for c in range(width + 1)))
    numbers = ""
    for column, text in x_labels.items():
        numbers = numbers.ljust(len(indent) + column - len(text) // 2) + text
    return [*drawing, numbers, (indent + chart.x.label.center(width)).rstrip()]


def key(chart: Chart) -> list[str]:
    lines = [f"{line.mark * 3} {line.label}" for line in chart.lines]
    return lines + [f"{letter(i)} {point.label}" for i, point in enumerate(chart.points)]
