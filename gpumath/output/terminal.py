"""A page on a terminal, 80 columns wide. Colour only adds emphasis."""

import sys

from gpumath.output import layout, text_chart
from gpumath.output.blocks import (
    Block,
    Bullets,
    Cell,
    Figure,
    Heading,
    Paragraph,
    Picture,
    Sheet,
    Table,
    Working,
    text_of,
)
from gpumath.stream import prepare_stdout, write

WIDTH = 80
INDENT = "  "
INNER = WIDTH - len(INDENT)
BOLD, ACCENT = "bold", "bold cyan"
Piece = tuple[str, str]  # text, and its style


def show(block: Block) -> None:
    prepare_stdout()
    if sys.stdout.isatty():
        _show_styled(_pieces(block))
    else:
        write("".join(text for text, _ in _pieces(block)))


def _show_styled(pieces: list[Piece]) -> None:
    """Segments reach the screen as they are: C[i][j] is never read as markup."""
    from rich import get_console  # late, since a pipe or a file needs none of this
    from rich.segment import Segment, Segments
    from rich.style import Style

    segments = [Segment(text, Style.parse(style)) for text, style in pieces]
    get_console().print(Segments(segments), crop=False)


def _lines(lines: list[str], style: str = "", indent: str = "") -> list[Piece]:
    return [("".join(f"{indent}{line}".rstrip() + "\n" for line in lines), style)]


def _pieces(block: Block) -> list[Piece]:
    drawn: list[Piece] = []
    match block:
        case Heading():
            lines = layout.wrap(text_of(block), WIDTH)
            rule = ("=" if block.is_title else "-") * max(map(layout.width_of, lines))
            drawn = _lines([*lines, rule] if block.is_title else ["", *lines, rule], ACCENT)
        case Paragraph(text):
            drawn = _lines(layout.wrap(text_of(text), WIDTH))
        case Bullets(title, items):
            drawn = _lines([title] if title else [], BOLD)
            for item in items:
                first, *rest = layout.wrap(text_of(item), INNER)
                drawn += _lines([f"* {first}"]) + _lines(rest, indent=INDENT)
        case Table():
            for head, body in layout.table_parts(block, INNER):
                drawn += _lines(["", *head] if drawn else head, BOLD, INDENT)
                drawn += _lines(body, indent=INDENT)
        case Working(steps):
            rows: list[list[Cell]] = [[name, how, f"= {text_of(got)}"] for name, how, got in steps]
            for _, body in layout.table_parts(Table(["", "", ""], rows), INNER):
                drawn += _lines(body, indent=INDENT)
        case Picture(text, caption):
            if caption:
                drawn = _lines([*layout.wrap(text_of(caption), INNER), ""], BOLD, INDENT)
            drawn += _lines(text.splitlines(), indent=INDENT)
        case Figure(chart, saved_as):
            key = layout.pack([text_of(entry) for entry in text_chart.key(chart)], INNER)
            saved = layout.wrap(f"Saved as {saved_as}, and as PNG.", INNER) if saved_as else []
            drawn = _lines(layout.wrap(text_of(chart.title), INNER), BOLD, INDENT)
            drawn += _lines([*text_chart.draw(chart), *key, *saved], indent=INDENT)
        case Sheet():
            return [piece for part in block.spelt_out() for piece in _pieces(part)]
    return drawn + _lines([""])
