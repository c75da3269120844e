"""Where blocks go: straight to the terminal, or into a document that is written at the end."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from gpumath.errors import GpuMathError
from gpumath.names import squash
from gpumath.output import terminal
from gpumath.output.blocks import Block, Figure
from gpumath.stream import prepare_stdout, write

FORMATS = ("terminal", "markdown", "json", "html")
GET_MATPLOTLIB = 'the plot extra: pip install matplotlib (or pip install ".[plot]" in a checkout)'


@dataclass
class Page:
    format: str = "terminal"
    figures: Path | None = None
    figure_prefix: str = ""
    blocks: list[Block] = field(default_factory=list)


_pages = [Page()]  # the first is for scripts that print with no set-up


def emit(block: Block) -> None:
    page = _pages[-1]
    if isinstance(block, Figure) and page.figures:
        from gpumath.output.figure import save

        stem = page.figures / f"{page.figure_prefix}{squash(block.chart.name)}"
        with _writing_into(page.figures):
            save(block.chart, stem)
        block = Figure(block.chart, f"{stem.as_posix()}.svg")
    if page.format == "terminal":
        terminal.show(block)
    else:
        page.blocks.append(block)


@contextmanager
def writing(page: Page) -> Iterator[None]:
    if page.figures:
        if not find_spec("matplotlib"):
            raise GpuMathError(f"--figures needs {GET_MATPLOTLIB}")
        with _writing_into(page.figures):
            page.figures.mkdir(parents=True, exist_ok=True)
    _pages.append(page)
    try:
        yield
    finally:
        _pages.pop()
    if page.format != "terminal":
        prepare_stdout("utf-8")
        write(_document(page) + "\n")


@contextmanager
def _writing_into(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as problem:
        raise GpuMathError(f"cannot write figures into {folder}: {problem.strerror}") from None


def _document(page: Page) -> str:
    if page.format == "markdown":
        from gpumath.output import markdown

        return markdown.render(page.blocks)
    if page.format == "json":
        from gpumath.output import json_page

        return json_page.render(page.blocks)

    from gpumath.output import html_page

    with_matplotlib = find_spec("matplotlib") is not None
    if not with_matplotlib and any(isinstance(block, Figure) for block in page.blocks):
        print(
            f"note: charts are drawn in characters; figures need {GET_MATPLOTLIB}", file=sys.stderr
        )
    return html_page.render(page.blocks, with_matplotlib)
