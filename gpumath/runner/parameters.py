"""What a demo's parameter can be, and how the flag that fills it is read."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from gpumath.arithmetic.formats import format_named
from gpumath.checks import LARGEST_SIZE, check_number
from gpumath.models.builtin import BUILT_IN, DEFAULT_MODEL
from gpumath.models.sources import read_model
from gpumath.runner.typed import read_count, read_number, read_shape, read_sum

USUAL_CONTEXT = 4096
FROM_THE_TABLE = ("card", "cards", "specs")
COMMON_FLAGS = ("demo", "list", "list_cards", "format", "figures", "quiz", "measure", "help")


class Flag(NamedTuple):
    metavar: str  # empty for a switch
    read: Callable[[str, Any], Any]  # from the flag's name and what was typed after it
    usual: Any  # the value without the flag, unless the demo has a default of its own
    help: str = ""


def _read_bits(what: str, text: str) -> float:
    bits = read_number(what, text)
    check_number(what, bits, 1, 64)
    return int(bits) if bits.is_integer() else bits


def _count_from(low: int, high: int = LARGEST_SIZE) -> Callable[[str, str], int]:
    return lambda what, text: read_count(what, text, low, high)


# The course's own words, which mean the same in every lecture and need no default.
KNOWN = {
    "model": Flag("NAME", lambda _, text: read_model(text), DEFAULT_MODEL,
                  f"a config.json, its folder, a hub id, or one of {', '.join(BUILT_IN)}"),
    "weight_bits": Flag("BITS", _read_bits, 16, "bits per weight; 4.5 is allowed"),
    "kv_bits": Flag("BITS", _read_bits, 16, "bits per element of the KV cache"),
    "batch": Flag("N", read_count, 1, "sequences decoded together"),
    "context": Flag("N", _count_from(0), USUAL_CONTEXT,
                    "tokens in each sequence; by default no more than the model's limit"),
    "dtype": Flag("FORMAT", lambda _, text: format_named(text).name, "fp16",
                  "the format of the arithmetic"),
    "gemm": Flag("MxNxK", read_shape, (4096, 4096, 4096), "a matrix product, M x K by K x N"),
    "value": Flag("X", read_sum, 0.1, "a number to store in each format"),
}  # fmt: skip


def flag_for(parameter: inspect.Parameter) -> Flag | None:
    """Any other parameter is read as its annotation says, or else as its default's type does."""
    name, default = parameter.name, parameter.default
    has_default = default is not parameter.empty
    if name in KNOWN:
        return KNOWN[name]._replace(usual=default) if has_default else KNOWN[name]
    if name in (*FROM_THE_TABLE, *COMMON_FLAGS) or name.startswith("_") or not has_default:
        return None
    kind = type(default) if parameter.annotation is parameter.empty else parameter.annotation
    match str(getattr(kind, "__name__", kind)).removesuffix(" | None"):
        case "bool":
            return Flag("", lambda _, switch: switch, default)
        case "int":
            low = 1 if default is None or default > 0 else 0 if default == 0 else -LARGEST_SIZE
            return Flag("N", _count_from(low, LARGEST_SIZE**2), default)
        case "float":
            return Flag("X", read_sum, default)
        case "str":
            return Flag("TEXT", lambda _, text: text, default)
    return None


def option(name: str) -> str:
    return f"--{name.replace('_', '-')}"
