"""From flags to the values that demos take as parameters."""

import argparse
import inspect
import re
from collections.abc import Callable
from dataclasses import fields, replace
from types import ModuleType
from typing import Any, TypeVar

from gpumath.arithmetic.cards import Card
from gpumath.arithmetic.formats import format_named
from gpumath.checks import check_number
from gpumath.errors import GpuMathError
from gpumath.models.builtin import DEFAULT_MODEL
from gpumath.models.decode import Serving
from gpumath.models.sources import read_model
from gpumath.runner.flags import OPTIONAL
from gpumath.runner.typed import read_count, read_fraction, read_number, read_shape
from gpumath.specs import find_card

Result = TypeVar("Result")

STUDIED = "a100"
COMPARED = ("t4", "a100", "h100")
USUAL_CONTEXT = 4096
DEFAULTS = {
    "weight_bits": 16,
    "kv_bits": 16,
    "batch": 1,
    "context": USUAL_CONTEXT,
    "dtype": "fp16",
    "gemm": (4096, 4096, 4096),
    "value": 0.1,
}
PARAMETERS = ("card", "cards", "specs", "serving", *OPTIONAL)
SERVING = [field.name for field in fields(Serving)]  # `serving` is these, bundled


def parameters_of(functions: list[Callable[..., Any]]) -> set[str]:
    wanted = set()
    for function in functions:
        for name, parameter in inspect.signature(function).parameters.items():
            if name not in PARAMETERS and parameter.default is parameter.empty:
                raise GpuMathError(
                    f"{function.__name__} asks for {name!r}; a demo can ask for "
                    + ", ".join(PARAMETERS)
                )
            wanted.update(SERVING if name == "serving" else [name])
    return wanted


def read_bits(what: str, text: str) -> float:
    bits = read_number(what, text)
    check_number(what, bits, 1, 64)
    return int(bits) if bits.is_integer() else bits


READERS: dict[str, Callable[[str, str], Any]] = {
    "model": lambda what, text: read_model(text),
    "weight_bits": read_bits,
    "kv_bits": read_bits,
    "batch": read_count,
    "context": lambda what, text: read_count(what, text, low=0),
    "dtype": lambda what, text: format_named(text).name,
    "gemm": read_shape,
    "value": read_fraction,
}


class Inputs:
    """Everything is read and checked here, before the lecture prints its first line."""

    def __init__(self, flags: argparse.Namespace, specs: ModuleType) -> None:
        self.key, self.card, self.cards = choose_cards(specs, flags.card)
        self.given: dict[str, Any] = {"card": self.card, "cards": self.cards, "specs": specs}
        for name, read in READERS.items():
            if (text := getattr(flags, name, None)) is not None:
                self.given[name] = read(f"--{name.replace('_', '-')}", text)
        self.defaults: dict[str, Any] = dict(DEFAULTS)
        if hasattr(flags, "model"):
            model: Any = self.given.get("model") or read_model(DEFAULT_MODEL)
            limit = model.max_positions or USUAL_CONTEXT
            self.defaults |= {"model": model, "context": min(USUAL_CONTEXT, limit)}
        self.card.require(str(self.given.get("dtype", DEFAULTS["dtype"])))

    @property
    def file_prefix(self) -> str:
        """Names the card and each setting that changes a chart, so that handouts share a folder."""
        parts = [self.key]
        for name in SERVING[1:]:
            if name in self.given:
                value = getattr(self.given[name], "name", self.given[name])
                parts.append(value if isinstance(value, str) else f"{name}{value}")
        return re.sub(r"[^\w.]+", "-", "-".join(parts).casefold()) + "-"

    def call(self, function: Callable[..., Result]) -> Result:
        """A flag beats the function's own default, which beats the usual one."""
        values = {}
        for name, parameter in inspect.signature(function).parameters.items():
            if name == "serving":
                settings = self.defaults | self.given
                values[name] = Serving(**{field: settings[field] for field in SERVING})
            elif name in self.given:
                values[name] = self.given[name]
            elif parameter.default is parameter.empty:
                values[name] = self.defaults[name]
        return function(**values)


def choose_cards(specs: ModuleType, typed: list[str]) -> tuple[str, Card, list[Card]]:
    """The key of the card studied, that card, and the cards compared, which include it."""
    if not typed and STUDIED not in specs.CARDS:
        raise GpuMathError(
            f"{specs.__file__} has no CARDS[{STUDIED!r}], the default card. "
            f"Choose one with --card: {', '.join(specs.CARDS)}."
        )
    cards = list(dict.fromkeys(find_card(specs, name) for name in typed or [STUDIED]))
    studied = cards[0]
    if len(cards) == 1:
        usual = [specs.CARDS[key] for key in COMPARED if key in specs.CARDS]
        cards = sorted(dict.fromkeys(usual + cards), key=lambda card: card.year or float("inf"))

    # A variant made with replace() keeps its parent's name; tell the two apart by their keys.
    names, keys = [card.name for card in cards], {card: key for key, card in specs.CARDS.items()}
    shown = {
        card: replace(card, name=f"{card.name} ({keys[card]})")
        if names.count(card.name) > 1
        else card
        for card in cards
    }
    return keys[studied], shown[studied], list(shown.values())
