"""Numbers as people type them."""

import math
import re
import unicodedata

from gpumath.checks import LARGEST_SIZE, check_count
from gpumath.errors import GpuMathError

# Digits may be grouped in threes. Any other comma might be a decimal one, and is refused.
NUMBER = r"[-+]?(?:(?:[1-9]\d{0,2}(?:[, ]\d{3})+|\d+(?:_\d+)*)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"


def tidy(text: str) -> str:
    """Full-width digits, odd spaces and the minus sign, as their plain selves."""
    return unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").strip()


def read_number(what: str, text: str) -> float:
    plain = tidy(text)
    if not re.fullmatch(NUMBER, plain):
        hint = "; write a decimal point, not a comma" if re.fullmatch(r"-?\d+,\d+", plain) else ""
        raise GpuMathError(f"{what} must be a number; got {text!r}{hint}")
    value = float(re.sub("[, ]", "", plain))
    if math.isinf(value) or (value == 0 and re.match("[^eE]*[1-9]", plain)):
        raise GpuMathError(f"{what} {text} is beyond what even fp64 can hold")
    return value


def read_count(what: str, text: str, low: int = 1) -> int:
    if re.fullmatch(r"\d{1,3}(\.\d{3})+", tidy(text)):
        raise GpuMathError(f"{what} must be a whole number; write {text!r} without the dot")
    value = read_number(what, text)
    check_count(what, int(value) if value.is_integer() else value, low, LARGEST_SIZE)
    return int(value)


def read_fraction(what: str, text: str) -> float:
    """A number, or one number over another."""
    top, slash, bottom = tidy(text).partition("/")
    divisor = read_number(what, bottom) if slash else 1
    value = read_number(what, top) / divisor if divisor else math.inf
    if math.isinf(value):
        raise GpuMathError(f"{what} must be finite; got {text!r}")
    return value


def read_shape(what: str, text: str) -> tuple[int, int, int]:
    sizes = re.split("[xX*\N{MULTIPLICATION SIGN}]", tidy(text))
    if len(sizes) != 3:
        raise GpuMathError(f"{what} takes three sizes, as in 4096x4096x4096; got {text!r}")
    m, n, k = (
        read_count(f"{what}'s {name}", size) for name, size in zip("MNK", sizes, strict=True)
    )
    return m, n, k
