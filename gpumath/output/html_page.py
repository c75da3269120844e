"""A page as one self-contained HTML file: no script, and nothing fetched."""

import html
from importlib.resources import files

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
    is_number,
    text_of,
)

CHARACTER_WIDTH, LINE_HEIGHT = 8.4, 17  # of the 14 px monospace that drawings use


def escape(cell: object) -> str:
    return html.escape(text_of(cell))


def _drawing(lines: list[str], label: str) -> str:
    """Characters as SVG, which shrinks to a phone's width where a <pre> would scroll."""
    width, height = max(map(len, lines), default=1) * CHARACTER_WIDTH + 4, len(lines) * LINE_HEIGHT
    rows = "".join(
        f'<text y="{(row + 0.8) * LINE_HEIGHT:.0f}">{html.escape(line)}</text>'
        for row, line in enumerate(lines)
    )
    return (
        f'<svg class="drawing" role="img" aria-label="{escape(label)}" width="{width:.0f}" '
        f'viewBox="0 0 {width:.0f} {height}">{rows}</svg>'
    )


def _table(table: Table) -> str:
    def row(tag: str, cells: list[Cell]) -> str:
        written = []
        for column, cell in enumerate(cells):
            classes = ["right"] * table.is_numeric(column) + ["whole"] * is_number(cell)
            written.append(f'<{tag} class="{" ".join(classes)}">{escape(cell)}</{tag}>')
        return f"<tr>{''.join(written)}</tr>".replace(' class=""', "")

    body = "\n".join(row("td", cells) for cells in table.rows)
    head = row("th", [*table.headers])
    return f'<div class="scroll"><table><thead>{head}</thead>\n<tbody>{body}</tbody></table></div>'


def _render(block: Block, index: int, with_matplotlib: bool) -> str:
    match block:
        case Heading():
            tag = "h1" if block.is_title else "h2"
            return f'<{tag} id="part-{index}">{escape(block)}</{tag}>'
        case Paragraph(text):
            return f"<p>{escape(text)}</p>"
        case Bullets(title, items):
            points = "".join(f"<li>{escape(item)}</li>" for item in items)
            heading = f"<h3>{escape(title)}</h3>" if title else ""
            return f"<aside>{heading}<ul>{points}</ul></aside>"
        case Table():
            return _table(block)
        case Working():
            return f'<div class="working">{_table(block.as_table())}</div>'
        case Picture(text, caption, language):
            code = f'<pre class="scroll"><code>{html.escape(text)}</code></pre>'
            body = code if language else _drawing(text.splitlines(), caption)
            return f"<figure><figcaption>{escape(caption)}</figcaption>{body}</figure>"
        case Figure(chart) if with_matplotlib:
            from gpumath.output.figure import inline_svg

            return f'<figure class="chart">{inline_svg(chart, f"chart-{index}")}</figure>'
        case Figure(chart):
            key = layout.pack([text_of(entry) for entry in text_chart.key(chart)], 76)
            return _render(
                Picture("\n".join(text_chart.draw(chart) + key), chart.title), index, False
            )
        case Sheet(items):
            asked = [
                f"<li><p>{escape(question)}</p><details><summary>Answer</summary>"
                f"<p><b>{escape(answer)}.</b> {escape(working)}</p></details></li>"
                for question, answer, working in items
            ]
            return '<ol class="quiz">' + "\n".join(asked) + "</ol>"


def render(blocks: list[Block], with_matplotlib: bool) -> str:
    body = [_render(block, index, with_matplotlib) for index, block in enumerate(blocks)]
    (_, title), *parts = [
        (i, block) for i, block in enumerate(blocks) if isinstance(block, Heading)
    ]
    if len(parts) > 1:
        links = "".join(f'<li><a href="#part-{i}">{escape(part)}</a></li>' for i, part in parts)
        body.insert(parts[0][0], f"<nav><h3>Contents</h3><ul>{links}</ul></nav>")
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(title)}</title>\n<style>\n{style}</style>\n</head>\n<body><main>",
            *body,
            "</main></body>\n</html>",
        ]
    )
