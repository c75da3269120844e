"""What a demo needs of a card, and the sentence that takes its place on a card without it."""

from collections.abc import Callable
from typing import TypeVar

from gpumath.arithmetic.card import Card
from gpumath.basics.names import unknown

Demo = TypeVar("Demo", bound=Callable[..., None])


def _no_tensor_cores(card: Card, dtype: str) -> str | None:
    if not card.sm.tensor_cores:
        return f"the {card.name} has none"
    return None if card.has_tensor(dtype) else f"the {card.name} has none for {dtype}"


def _no_cuda(card: Card, dtype: str) -> str | None:
    return card.why_no_cuda


def _no_link(card: Card, dtype: str) -> str | None:
    return None if card.link_gb_s else f"the spec table gives the {card.name} no link_gb_s"


LACKS = {"tensor cores": _no_tensor_cores, "CUDA": _no_cuda, "a link": _no_link}


def needs(*parts: str) -> Callable[[Demo], Demo]:
    """Marks a demo that applies only to a card with "tensor cores", "CUDA" or "a link"."""
    for part in parts:
        if part not in LACKS:
            raise unknown("need", part, LACKS)

    def mark(demo: Demo) -> Demo:
        vars(demo)["needs"] = (*parts, *getattr(demo, "needs", ()))
        return demo

    return mark


def why_not(demo: Callable[..., None], card: Card, dtype: str) -> str | None:
    for part in getattr(demo, "needs", ()):
        if lack := LACKS[part](card, dtype):
            return f"This demo needs {part}, and {lack}."
    return None
