"""A page as JSON, with numbers unrounded and beside their units. docs/reference.md has the keys."""

import json
import math
from numbers import Integral, Real
from typing import Any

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
)
from gpumath.output.chart import Chart
from gpumath.output.pictures import Bars
from gpumath.output.quantity import Quantity
from gpumath.output.text.terminal import in_characters


def _number(x: Any) -> float | str:
    """JSON has no infinity, so that goes as text."""
    return int(x) if isinstance(x, Integral) else float(x) if math.isfinite(x) else str(x)


def _cell(cell: object) -> Any:
    if isinstance(cell, Quantity) and cell.high is not None:
        return {"low": _number(cell.value), "high": _number(cell.high), "unit": cell.unit}
    if isinstance(cell, Quantity):
        return {"value": _number(cell.value), "unit": cell.unit}
    if isinstance(cell, Real) and not isinstance(cell, bool):
        return {"value": _number(cell), "unit": ""}
    return str(cell)


def _block(block: Block) -> dict[str, Any]:
    match block:
        case Paragraph(text) | Heading(text):
            return {"type": "text", "text": text}
        case Bullets(title, items):
            return {"type": "list", "title": title, "items": items}
        case Table(headers, rows):
            return {"type": "table", "headers": headers, "rows": [[*map(_cell, r)] for r in rows]}
        case Working(steps):
            worked = [{"name": n, "formula": f, "result": _cell(result)} for n, f, result in steps]
            return {"type": "working", "steps": worked}
        case Picture(text, caption, language):
            return {"type": "picture", "text": text, "caption": caption, "language": language or ""}
        case Figure(Chart() as chart):
            return {
                "type": "chart",
                "title": chart.title,
                "x": {"label": chart.x.label, "log": chart.x.log},
                "y": {"label": chart.y.label, "log": chart.y.log},
                "lines": [{"label": line.label, "points": line.points} for line in chart.lines],
                "points": [point._asdict() for point in chart.points],
            }
        case Figure(drawing):
            picture = _block(Picture(in_characters(drawing), drawing.title))
            bars = drawing.bars if isinstance(drawing, Bars) else []
            return picture | {"bars": [{"label": b.label, "size": _cell(b.total)} for b in bars]}
        case Sheet(items, with_key):
            asked = [each._asdict() | {"answer": _cell(each.answer)} for each in items]
            for each in [] if with_key else asked:
                del each["answer"], each["working"]
            return {"type": "quiz", "questions": asked}


def render(blocks: list[Block]) -> str:
    sections: list[dict[str, Any]] = []
    for block in blocks:
        if isinstance(block, Heading):
            sections.append({"demo": block.number or 0, "title": block.text, "blocks": []})
        else:
            sections[-1]["blocks"].append(_block(block))
    page = {"title": sections[0]["title"], "sections": sections}
    return json.dumps(page, indent=1, allow_nan=False, default=float)
