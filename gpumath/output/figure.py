"""A chart drawn by matplotlib, fit for a slide or a web page."""

import html
import io
import re
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from gpumath.output.blocks import text_of
from gpumath.output.chart import Chart
from gpumath.output.labels import place_labels

INK = "#1c1f23"
# Okabe and Ito's colours, which the colour-blind can tell apart, less the two palest.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"]
FONTS = ["DejaVu Sans", "Noto Sans CJK SC", "Noto Sans CJK JP", "Microsoft YaHei", "PingFang SC"]
HEADROOM = 0.06  # of an axis, beyond its last tick


@contextmanager
def drawn(chart: Chart, **settings: Any) -> Iterator[Figure]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    style: Any = {
        "font.family": [name for name in FONTS if name in installed] + ["sans-serif"],
        "font.size": 12,
        "text.parse_math": False,  # a name with dollar signs in it is still a name
        "svg.hashsalt": chart.name,  # the same bytes on every run
        **dict.fromkeys(["text.color", "axes.labelcolor", "axes.edgecolor"], INK),
        **dict.fromkeys(["xtick.color", "ytick.color", "grid.color"], INK),
        **settings,
    }
    with matplotlib.rc_context(style):
        yield _draw(chart)


def _draw(chart: Chart) -> Figure:
    figure = Figure(figsize=(8, 5), dpi=100)
    FigureCanvasAgg(figure)
    axes = figure.add_axes((0.14, 0.12, 0.835, 0.77))
    axes.set_title(textwrap.fill(text_of(chart.title), 68), fontsize=13, loc="left")
    axes.set(xlabel=chart.x.label, ylabel=chart.y.label)
    axes.spines[["top", "right"]].set_visible(False)

    for name, axis, ticks in zip("xy", (chart.x, chart.y), chart.ticks(), strict=True):
        low, high = axis.position(ticks[0]), axis.position(ticks[-1])
        ends = [low - (high - low) * 0.02, high + (high - low) * HEADROOM]
        axes.set(**{f"{name}scale": "log" if axis.log else "linear"})
        getattr(axes, f"set_{name}ticks")(ticks, [axis.tick_text(tick) for tick in ticks])
        axes.set(**{f"{name}lim": [10**end for end in ends] if axis.log else ends})
    axes.minorticks_off()
    axes.grid(alpha=0.12)

    colours = [COLOURS[index % len(COLOURS)] for index in range(len(chart.lines))]
    for line, colour in zip(chart.lines, colours, strict=True):
        xs, ys = zip(*line.points, strict=True)
        axes.plot(xs, ys, color=colour, linewidth=2.2, marker="o" * line.dotted, markersize=4)
    for point in chart.points:
        axes.plot(point.x, point.y, "o", color=INK, markersize=6)
    place_labels(axes, chart, colours, INK)
    return figure


def save(chart: Chart, stem: Path) -> None:
    with drawn(chart) as figure:
        figure.savefig(f"{stem}.svg", metadata={"Date": None})
        figure.savefig(f"{stem}.png", dpi=200)


def inline_svg(chart: Chart, unique: str) -> str:
    """An <svg> element whose text stays text, and whose ink follows the page into dark mode."""
    written = io.StringIO()
    with drawn(chart, **{"svg.fonttype": "none", "svg.hashsalt": unique}) as figure:
        figure.savefig(written, format="svg", transparent=True)
    svg = written.getvalue()
    view_box = re.findall(r'viewBox="[^"]*"', svg)[0]
    body = svg[svg.index("</metadata>") + len("</metadata>") :]
    body = re.sub(r'<g id="[^"]*"', "<g", body).replace(f": {INK}", ": currentColor")
    body = body.replace(f": {COLOURS[0]}", ": var(--accent)")  # too dark for a dark page
    return f'<svg role="img" aria-label="{html.escape(text_of(chart.title))}" {view_box}>{body}'
