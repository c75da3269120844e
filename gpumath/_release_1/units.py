"""Its lectures' numbers with units. Today's use quantity.py."""

from collections.abc import Sequence

from gpumath.output.dimensions import BINARY, DECIMAL
from gpumath.output.quantity import Quantity, percent
from gpumath.output.words import digits, every_digit, listed

__all__ = ["BINARY", "DECIMAL", "Quantity", "digits", "listed", "percent"]

SMALL = {"p": 1e-12, "n": 1e-9, "u": 1e-6, "m": 1e-3, "": 1.0}


def number(x: float, unit: str = "", significant: int = 3) -> Quantity:
    """A number that is shown with its unit."""
    return Quantity(x, unit, f"{digits(x, significant)} {unit}".strip())


def bare(x: float, unit: str, significant: int = 3) -> Quantity:
    """A number whose unit the column or the sentence already gives."""
    return Quantity(x, unit, digits(x, significant))


def counted(n: int, noun: str) -> Quantity:
    return Quantity(n, f"{noun}s", f"{n:,} {noun}{'' if n == 1 else 's'}")


def exact(x: float) -> Quantity:
    return Quantity(x, "", every_digit(x))


def times(x: float) -> Quantity:
    return Quantity(x, "x", f"{digits(x)}x")


def span(low: Quantity, high: Quantity) -> Quantity:
    """A range, with its unit said once where both ends share it."""
    if high.value < low.value:
        low, high = high, low
    if low.text == high.text:
        return low
    suffix = high.text.lstrip("0123456789.,")
    start = low.text.removesuffix(suffix) if low.text.lstrip("0123456789.,") == suffix else low.text
    return Quantity(low.value, low.unit, f"{start}-{high.text}", high.value)


def _prefixed(x: float, unit: str, scales: dict[str, float], significant: int = 3) -> Quantity:
    """x under the largest prefix that leaves it at least 1."""
    fitting = [prefix for prefix, scale in scales.items() if abs(x) >= scale * 0.9995]
    prefix = (fitting[-1] if fitting else next(iter(scales))) if x else ""
    return Quantity(x, unit, f"{digits(x / scales[prefix], significant)} {prefix}{unit}")


def seconds(x: float) -> Quantity:
    return _prefixed(x, "s", SMALL)


def joules(x: float) -> Quantity:
    return _prefixed(x, "J", SMALL)


def size(x: float) -> Quantity:
    """Bytes that are moved, in decimal units."""
    return _prefixed(x, "B", DECIMAL, 4 if 1e10 <= x < 1e11 else 3)


def capacity(x: float) -> Quantity:
    """Bytes that are held, in binary units."""
    return _prefixed(x, "B", BINARY, 4 if 10 * 2**30 <= x < 100 * 2**30 else 3)


def bandwidth(x: float) -> Quantity:
    """In GB/s up to 5 TB/s, as datasheets print it."""
    return (
        Quantity(x, "B/s", f"{digits(x / 1e9)} GB/s") if x < 5e12 else _prefixed(x, "B/s", DECIMAL)
    )


def work(x: float) -> Quantity:
    return _prefixed(x, "FLOP", DECIMAL)


def rate(x: float, unit: str = "FLOP/s") -> Quantity:
    return _prefixed(x, unit, DECIMAL, 4 if x >= 1e14 else 3)


def intensity(x: float) -> Quantity:
    return bare(x, "FLOP/B", 4 if x >= 100 else 3)


def gigahertz(x: float) -> Quantity:
    return Quantity(x, "Hz", f"{digits(x / 1e9, 4)} GHz")


def dimensions(sizes: Sequence[int]) -> str:
    return " x ".join(f"{side:,}" for side in sizes)


def when(condition: bool, text: str) -> str:
    """Words that are said only where they are true."""
    return text if condition else ""
