"""Fitting prose and tables into a fixed width without ever cutting a number."""

import re

from rich.cells import cell_len, chop_cells

from gpumath.output.blocks import Cell, Table, is_number, text_of

GAP = 2
LONGEST_WHOLE_WORD = 24  # in a table; anything longer that is not a number may be folded
_UNIT = r"([kKMGT]?i?B|[kMGT]?(FL)?OP|[num]?[sJ]|pJ|W|[MG]Hz|nm)\b"
_BREAK = re.compile(rf"(?<!\d) | (?!{_UNIT})")  # any space but one between a number and its unit


def width_of(text: str) -> int:
    """Columns on a screen, where a Chinese character takes two."""
    return len(text) if text.isascii() else cell_len(text)


def words(text: str) -> list[str]:
    pieces, start = [], 0
    for space in _BREAK.finditer(text):
        pieces.append(text[start : space.start()])
        start = space.end()
    return [*pieces, text[start:]]


def wrap(text: str, width: int) -> list[str]:
    if width_of(text) <= width:
        return [text]
    lines = [""]
    for word in words(text):
        if width_of(lines[-1]) + bool(lines[-1]) + width_of(word) <= width:
            lines[-1] += f" {word}" if lines[-1] else word
        else:
            lines += [word] if is_number(word) else chop_cells(word, width)
    return lines[1:] if len(lines) > 1 and not lines[0] else lines


def pack(items: list[str], width: int) -> list[str]:
    """Short items side by side, as many to a line as fit."""
    lines: list[str] = []
    for item in items:
        if lines and width_of(lines[-1]) + 3 + width_of(item) <= width:
            lines[-1] += f"   {item}"
        else:
            lines += wrap(item, width)
    return lines


def _least_width(cell: Cell) -> int:
    if is_number(cell):
        return width_of(text_of(cell))
    lengths = [(width_of(word), word[:1].isdigit()) for word in words(text_of(cell))]
    return max(n if numeric else min(n, LONGEST_WHOLE_WORD) for n, numeric in lengths)


def table_parts(table: Table, width: int) -> list[tuple[list[str], list[str]]]:
    """Header lines and body lines. A table too wide to fit comes in parts, side by side no more."""
    columns = list(zip(table.headers, *table.rows, strict=True))
    least = [max(2, *map(_least_width, column)) for column in columns]
    groups = [[0]]
    for index in range(1, len(columns)):
        needed = sum(least[i] + GAP for i in groups[-1]) + least[index]
        if needed > width and len(groups[-1]) > 1:
            groups.append([0])  # each part repeats the first column, which names the rows
        groups[-1].append(index)

    parts = []
    for group in groups:
        widths = _share_out([columns[i] for i in group], [least[i] for i in group], width)
        right = [table.is_numeric(i) for i in group]
        head = _row([table.headers[i] for i in group], widths, right, at_bottom=True)
        body = [line for row in table.rows for line in _row([row[i] for i in group], widths, right)]
        parts.append(([*head, (" " * GAP).join("-" * w for w in widths)], body))
    return parts


def _share_out(columns: list[tuple[Cell, ...]], least: list[int], width: int) -> list[int]:
    """Column widths: wrap the headers first, and only then the widest text."""
    lengths = [[width_of(text_of(cell)) for cell in column] for column in columns]
    widths = [max(floor, *column) for floor, column in zip(least, lengths, strict=True)]
    bodies = [max([floor, *column[1:]]) for floor, column in zip(least, lengths, strict=True)]
    for floors in (bodies, least):
        while sum(widths) + GAP * (len(widths) - 1) > width:
            slack = [have - floor for have, floor in zip(widths, floors, strict=True)]
            if max(slack) <= 0:
                break
            widths[slack.index(max(slack))] -= 1
    return [
        max(width_of(line) for cell in column for line in wrap(text_of(cell), allowed))
        for column, allowed in zip(columns, widths, strict=True)
    ]


def _row(
    cells: list[Cell], widths: list[int], right: list[bool], at_bottom: bool = False
) -> list[str]:
    wrapped = [wrap(text_of(cell), max(2, w)) for cell, w in zip(cells, widths, strict=True)]
    height = max(map(len, wrapped))
    columns = []
    for lines, width, on_right in zip(wrapped, widths, right, strict=True):
        blanks = [""] * (height - len(lines))
        padded = []
        for line in blanks + lines if at_bottom else lines + blanks:
            space = " " * (width - width_of(line))
            padded.append(space + line if on_right else line + space)
        columns.append(padded)
    return [(" " * GAP).join(line).rstrip() for line in zip(*columns, strict=True)]
