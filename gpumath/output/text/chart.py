"""A chart on a grid of characters: in Braille dots where they can be shown, or else in marks."""

import math
from itertools import groupby, pairwise
from operator import itemgetter

from rich.text import Text

from gpumath.output.blocks import text_of
from gpumath.output.chart import XY, Axis, Chart, Line, letter

WIDTH, COLUMNS, ROWS = 78, 66, 16
MARKS = "*o+#=~%@"
BRAILLE = [[0x40, 0x04, 0x02, 0x01], [0x80, 0x20, 0x10, 0x08]]  # by half across, quarter up

Cells = dict[tuple[int, int], tuple[str, str]]  # by column and row: a character and its style


def _scale(axis: Axis, ticks: list[float], cells: int, value: float) -> float:
    """A value as a count of cells. Every tick falls on a whole cell, evenly spaced."""
    low, high = axis.position(ticks[0]), axis.position(ticks[-1])
    usable = cells - cells % (len(ticks) - 1)
    return (axis.position(value) - low) / (high - low) * usable


def _cell(x: float, y: float) -> tuple[int, int]:
    return math.floor(x + 0.5), math.floor(y + 0.5)  # round() would send halves to even cells


def draw(chart: Chart, fine: bool) -> tuple[list[Text], list[Text]]:
    """The chart, and a key to whatever is not named on it."""
    x_ticks, y_ticks = chart.ticks()

    # Leave room for the numbers on the left, the last on the right, and letters that spill over.
    numbers = max(len(chart.y.tick_text(y)) for y in y_ticks) + 3
    columns = min(
        COLUMNS,
        WIDTH
        - numbers
        - max(len(chart.x.tick_text(x_ticks[-1])) // 2, min(9, len(chart.points)) - 1),
    )

    def place(x: float, y: float) -> XY:
        return _scale(chart.x, x_ticks, columns, x), _scale(chart.y, y_ticks, ROWS, y)

    width, height = _cell(*place(x_ticks[-1], y_ticks[-1]))
    cells: Cells = {}
    marks, key = _distinct_marks(chart), []
    paths = [
        _trace(cells, line, [place(*xy) for xy in line.points], "" if fine else mark)
        for line, mark in zip(chart.lines, marks, strict=True)
    ]

    for index, point in enumerate(chart.points):
        column, row = _cell(*place(point.x, point.y))
        while cells.get((column, row), ("", ""))[1] == "bold":  # so that none is hidden
            column += 1
        cells[column, row] = letter(index), "bold"
        width = max(width, column)
        key.append(Text.assemble((letter(index), "bold"), f": {text_of(point.label)}"))

    for line, mark, path in zip(chart.lines, marks, paths, strict=True):
        label, style = text_of(line.label), line.colour.style
        if not (fine and _name(cells, label, style, path, width, height)):
            for spot in path[len(path) // 6 :: max(1, len(path) // 3)] if fine else []:
                cells[spot] = cells[spot] if cells[spot][1] == "bold" else (mark, style)
            key.insert(len(key) - len(chart.points), Text(f"{mark * 3} {label}", style))

    y_labels = {_cell(*place(x_ticks[0], y))[1]: chart.y.tick_text(y) for y in y_ticks}
    x_labels = {_cell(*place(x, y_ticks[0]))[0]: chart.x.tick_text(x) for x in x_ticks}
    return _framed(chart, cells, (width, height), x_labels, y_labels, fine), key


def _distinct_marks(chart: Chart) -> list[str]:
    marks: list[str] = []
    for line in chart.lines:
        marks.append(next((mark for mark in line.mark[:1] + MARKS if mark not in marks), "*"))
    return marks


def _trace(cells: Cells, line: Line, corners: list[XY], mark: str) -> list[tuple[int, int]]:
    """Draw a line with a mark, or without one in Braille. Returns the cells that it crosses."""
    path: dict[tuple[int, int], None] = {}
    for (x0, y0), (x1, y1) in pairwise(corners[:1] + corners):
        steps = max(1, math.ceil(max(abs(x1 - x0), 2 * abs(y1 - y0))) * 2)
        for step in range(steps + 1):
            x, y = x0 + (x1 - x0) * step / steps, y0 + (y1 - y0) * step / steps
            spot = _cell(x, y)
            if spot[1] < 0 or (line.dashed and spot[0] % 2 and step):
                continue
            dots = ord(cells.get(spot, "\u2800")[0])
            dots |= BRAILLE[int((x + 0.5) % 1 * 2)][int((y + 0.5) % 1 * 4)]
            cells[spot], path[spot] = (mark or chr(dots), line.colour.style), None
    return list(path)


def _name(
    cells: Cells, label: str, style: str, path: list[tuple[int, int]], width: int, height: int
) -> bool:
    """Write a line's name against it, if there is a place that touches nothing else."""
    own, size = {spot for spot in path if cells[spot][1] == style}, len(label)
    if Text(label).cell_len != size:
        return False
    for index in sorted(range(len(path)), key=lambda index: abs(index - len(path) * 0.6)):
        x, y = path[index]
        for left, row in [
            (x - size // 2, y + 1),
            (x - size - 1, y),
            (x + 2, y),
            (x - size // 2, y - 1),
        ]:
            span = [(column, row) for column in range(left - 1, left + size + 1)]
            around = {(left - 2, row), (left + size + 1, row), (x, y)}
            inside = left > 0 and left + size <= width + 1 and 0 <= row <= height
            if inside and not cells.keys() & {*span, *(around - own)}:
                cells |= {
                    spot: (sign, style) for spot, sign in zip(span, f" {label} ", strict=True)
                }
                return True
    return False


def _framed(
    chart: Chart,
    cells: Cells,
    size: tuple[int, int],
    x_labels: dict[int, str],
    y_labels: dict[int, str],
    fine: bool,
) -> list[Text]:
    (width, height), margin = size, max(map(len, y_labels.values()))
    edge, y_tick, corner, floor, x_tick = "│┤└─┬" if fine else "|+ -+"
    drawn = [Text(text_of(chart.y.label))]
    for row in range(height, -1, -1):
        start = f"{y_labels.get(row, ''):>{margin}} {y_tick if row in y_labels else edge}"
        runs = groupby((cells.get((x, row), (" ", "")) for x in range(width + 1)), itemgetter(1))
        drawn.append(Text.assemble(start, *[("".join(c for c, _ in run), s) for s, run in runs]))

    rule = "".join(x_tick if column in x_labels else floor for column in range(width + 1))
    indent, numbers = " " * (margin + 1), ""
    for column, text in x_labels.items():
        numbers = numbers.ljust(margin + 2 + column - len(text) // 2) + text
    caption = indent + text_of(chart.x.label).center(width)
    return [*drawn, *map(Text, [indent + corner + rule, numbers, caption])]
