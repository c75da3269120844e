"""The course's few symbols, spelt out for a place that takes only ASCII."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

from gpumath.output.quantity import Quantity

Node = TypeVar("Node")

SYMBOLS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹×µ", "-0123456789xu") | {ord("←"): "<-"}


def in_ascii(node: Node, verbatim: Sequence[str] = ()) -> Node:
    """A block with 2⁻⁴ × 5 µs as 2^-4 x 5 us. The names in `verbatim` are users', and stay."""
    kept = sorted((name for name in verbatim if not name.isascii()), key=len, reverse=True)
    symbols = re.compile("|".join([*map(re.escape, kept), "([⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+)|([×µ←])"]))

    def spelt(found: re.Match[str]) -> str:
        return "^" * bool(found[1]) + found[0].translate(SYMBOLS) if found.lastindex else found[0]

    result: Node = _each_text(node, lambda text: symbols.sub(spelt, text))
    return result


def _each_text(node: Any, change: Callable[[str], str]) -> Any:
    if isinstance(node, str):
        return node if node.isascii() else change(node)
    if isinstance(node, Quantity):
        return replace(node, text=change(node.text))
    if is_dataclass(node) and not isinstance(node, type):
        parts = {each.name: _each_text(getattr(node, each.name), change) for each in fields(node)}
        return replace(node, **parts)
    if isinstance(node, Mapping):
        return dict(_each_text(list(node.items()), change))
    if isinstance(node, list | tuple):
        return getattr(node, "_make", type(node))(_each_text(item, change) for item in node)
    return node
