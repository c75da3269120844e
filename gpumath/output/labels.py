"""Putting each label of a figure where it covers no other label, no line and no point."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox
from numpy.typing import NDArray

from gpumath.output.blocks import text_of
from gpumath.output.chart import Chart, Line

Pixels = NDArray[np.float64]
GAPS = (7, 14, 26, 40, 58, 80, 110, 150)  # pixels from a label to what it names, nearest first
NEEDS_LEADER = 14
DIRECTIONS = [
    (math.cos(a), math.sin(a)) for a in np.radians([90, 270, 0, 180, *range(15, 360, 30)])
]


def place_labels(axes: Axes, chart: Chart, colours: list[str], ink: str) -> None:
    frame = axes.get_window_extent()
    traces = [_trace(axes, line) for line in chart.lines]
    dots = axes.transData.transform(np.array([(p.x, p.y) for p in chart.points]).reshape(-1, 2))
    rims = [dots + 3 * np.array(direction) for direction in DIRECTIONS[:4]]
    inked = np.vstack([*traces, *rims])
    taken: list[Bbox] = []

    wanted = [(point.label, dot[None], ink) for point, dot in zip(chart.points, dots, strict=True)]
    wanted.sort(key=lambda each: -each[1][0, 0])  # rightmost first: the edge leaves it least room
    for line, trace, colour in zip(chart.lines, traces, colours, strict=True):
        others = np.vstack([dots, *[other for other in traces if other is not trace]])
        wanted.append((line.label, _clear_stretches(trace, others), colour))

    for label, anchors, colour in wanted:
        text = axes.text(0, 0, text_of(label), color=colour, fontsize=11, ha="center", va="center")
        options = list(_options(anchors, text.get_window_extent()))
        free = (option for option in options if _is_free(*option, frame, inked, taken))
        anchor, box, gap = next(free, options[0])
        to_data = axes.transData.inverted().transform
        text.set_position(tuple(to_data(box.get_points().mean(axis=0))))
        taken.append(box.padded(2))
        if gap >= NEEDS_LEADER:
            leader = _leader(anchor, box)
            axes.plot(*to_data(leader[[0, -1]]).T, color=colour, linewidth=0.7, alpha=0.7)
            inked = np.vstack([inked, leader])


def _trace(axes: Axes, line: Line) -> Pixels:
    """The visible part of a line, as a point every two pixels."""
    corners = axes.transData.transform(np.array(line.points, dtype=float))
    pieces = [np.linspace(a, b, 2 + int(math.dist(a, b) / 2)) for a, b in pairwise(corners)]
    points = np.vstack([corners[:1], *pieces])
    visible = points[points[:, 1] >= axes.get_window_extent().y0]
    return visible if len(visible) else points


def _clear_stretches(trace: Pixels, others: Pixels) -> Pixels:
    """Places on a line for its label: far from anything else first, then towards its far end."""
    along = np.linspace(0.05, 0.95, 19)
    places = trace[(along * (len(trace) - 1)).astype(int)]
    room = np.linalg.norm(places[:, None] - others[None], axis=2).min(axis=1, initial=40)
    return np.take(places, np.argsort(10 * np.abs(along - 0.8) - room, kind="stable"), axis=0)


def _options(anchors: Pixels, size: Bbox) -> Iterator[tuple[Pixels, Bbox, int]]:
    for gap in GAPS:
        for anchor in anchors:
            for dx, dy in DIRECTIONS:
                x = anchor[0] + dx * gap + (np.sign(round(dx, 1)) - 1) * size.width / 2
                y = anchor[1] + dy * gap + (np.sign(round(dy, 1)) - 1) * size.height / 2
                yield anchor, Bbox.from_bounds(x, y, size.width, size.height), gap


def _leader(anchor: Pixels, box: Bbox) -> Pixels:
    return np.linspace(anchor, np.clip(anchor, *box.padded(1).get_points()), 40)


def _covers(box: Bbox, points: Pixels) -> bool:
    low, high = box.get_points()
    return bool(((points > low) & (points < high)).all(axis=1).any())


def _is_free(
    anchor: Pixels, box: Bbox, gap: int, frame: Bbox, inked: Pixels, taken: list[Bbox]
) -> bool:
    inside = frame.count_contains(box.padded(2).get_points()) == 2
    if not inside or _covers(box.padded(3), inked) or any(box.overlaps(other) for other in taken):
        return False
    return gap < NEEDS_LEADER or not any(_covers(other, _leader(anchor, box)) for other in taken)
