"""Numbers that know their unit, and the small words that put them in a sentence."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Quantity:
    value: float
    unit: str
    text: str
    high: float | None = None  # makes it a range, from value to high

    def __str__(self) -> str:
        return self.text

    def __format__(self, spec: str) -> str:
        return format(self.text, spec)


def digits(x: float, significant: int = 3) -> str:
    """x to a few digits. Whole numbers are never rounded, and an exact 0.5 is not 0.500."""
    if x == 0 or not math.isfinite(x):
        return f"{x:g}"
    if not 1e-4 <= abs(x) < 1e15:
        mantissa, exponent = f"{x:.{significant - 1}e}".split("e")
        return f"{float(mantissa):g}e{int(exponent)}"
    magnitude = int(f"{x:.{significant - 1}e}".split("e")[1])
    decimals = max(0, significant - 1 - magnitude)
    text = f"{x:,.{decimals}f}"
    is_exact = math.isclose(round(x, decimals), x, rel_tol=1e-9)
    return text.rstrip("0").rstrip(".") if is_exact and decimals else text


def number(x: float, unit: str = "", significant: int = 3) -> Quantity:
    """A number that is shown with its unit."""
    return Quantity(x, unit, f"{digits(x, significant)} {unit}".strip())


def bare(x: float, unit: str, significant: int = 3) -> Quantity:
    """A number whose unit the column or the sentence already gives."""
    return Quantity(x, unit, digits(x, significant))


def counted(n: int, noun: str) -> Quantity:
    return Quantity(n, f"{noun}s", f"{n:,} {noun}{'' if n == 1 else 's'}")


def exact(x: float) -> Quantity:
    """Every digit that tells x from its neighbours."""
    return Quantity(x, "", f"{x:,}".removesuffix(".0").replace("e-0", "e-").replace("e+", "e"))


def times(x: float) -> Quantity:
    return Quantity(x, "x", f"{digits(x)}x")


def percent(share: float, significant: int = 2) -> Quantity:
    value = 100 * share
    while digits(value, significant) == "100" and not math.isclose(value, 100) and significant < 5:
        significant += 1  # 99.7% is not 100%
    return Quantity(value, "%", f"{digits(value, significant)}%")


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


SMALL = {"p": 1e-12, "n": 1e-9, "u": 1e-6, "m": 1e-3, "": 1.0}
DECIMAL = {"": 1.0, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
BINARY = {"": 1.0, "Ki": 2.0**10, "Mi": 2.0**20, "Gi": 2.0**30, "Ti": 2.0**40}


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


def listed(names: list[str], last: str = "and") -> str:
    """a, b and c"""
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else "".join(names)


def when(condition: bool, text: str) -> str:
    """Words that are said only where they are true."""
    return text if condition else ""
