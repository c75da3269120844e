"""A page on a terminal, 80 columns wide. Colour only adds emphasis."""

from functools import cache

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from gpumath.output import layout, text_chart
from gpumath.output.blocks import (
    Block,
    Bullets,
    Figure,
    Heading,
    Paragraph,
    Picture,
    Sheet,
    Table,
    Working,
    text_of,
)
from gpumath.output.stream import leave_closed_pipe, prepare_stdout

WIDTH = 80
INDENT = "  "
INNER = WIDTH - len(INDENT)
BOLD, ACCENT = Style(bold=True), Style(bold=True, color="cyan")


class QuietConsole(Console):
    def on_broken_pipe(self) -> None:
        leave_closed_pipe()


@cache
def _console() -> Console:
    prepare_stdout()
    return QuietConsole(force_jupyter=False)


def _put(lines: list[str], style: Style | None = None, indent: str = "") -> None:
    """Segments reach the screen as they are: C[i][j] is never read as markup."""
    segments = [Segment(f"{indent}{line}".rstrip() + "\n", style) for line in lines]
    _console().print(Segments(segments), crop=False)


def show(block: Block) -> None:
    match block:
        case Heading():
            lines = layout.wrap(text_of(block), WIDTH)
            rule = ("=" if block.is_title else "-") * max(map(cell_len, lines))
            _put([*lines, rule] if block.is_title else ["", *lines, rule], ACCENT)
        case Paragraph(text):
            _put(layout.wrap(text_of(text), WIDTH))
        case Bullets(title, items):
            _put([title] if title else [], BOLD)
            for item in items:
                first, *rest = layout.wrap(text_of(item), INNER)
                _put([f"* {first}", *[INDENT + line for line in rest]])
        case Table():
            for index, (head, body) in enumerate(layout.table_parts(block, INNER)):
                _put([""] * (index > 0) + head, BOLD, INDENT)
                _put(body, indent=INDENT)
        case Working(steps):
            rows = [[name, formula, f"= {text_of(result)}"] for name, formula, result in steps]
            for _, body in layout.table_parts(Table(["", "", ""], [[*row] for row in rows]), INNER):
                _put(body, indent=INDENT)
        case Picture(text, caption):
            if caption:
                _put([*layout.wrap(text_of(caption), INNER), ""], BOLD, INDENT)
            _put(text.splitlines(), indent=INDENT)
        case Figure(chart, saved_as):
            _put(layout.wrap(text_of(chart.title), INNER), BOLD, INDENT)
            entries = [text_of(entry) for entry in text_chart.key(chart)]
            _put([*text_chart.draw(chart), *layout.pack(entries, INNER)], indent=INDENT)
            if saved_as:
                _put(layout.wrap(f"Saved as {saved_as}, and as PNG.", INNER), indent=INDENT)
        case Sheet():
            for part in block.spelt_out():
                show(part)
            return
    _put([""])
