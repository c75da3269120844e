"""A number that knows its unit, does arithmetic, and remembers how it was made."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gpumath.errors import GpuMathError
from gpumath.output import words
from gpumath.output.dimensions import (
    PREFIXES,
    Powers,
    best_prefix,
    combined,
    figure,
    read_unit,
    unit_name,
)

BINDING = {"+": 1, "-": 1, "×": 2, "/": 2, "mod": 0.5, "^": 3}


class Made(NamedTuple):
    operation: str  # a key of BINDING, or the name of a function
    operands: tuple["Quantity", ...]


@dataclass(frozen=True)
class Quantity:
    value: float
    unit: str
    text: str
    high: float | None = None  # makes it a range, from value to high
    made: Made | None = field(default=None, compare=False, repr=False)

    __array_ufunc__ = None  # so that a NumPy scalar times this is this class's business

    def __str__(self) -> str:
        return self.text

    def __format__(self, spec: str) -> str:
        return format(self.text, spec)

    def __float__(self) -> float:
        """In seconds, bytes, joules and FLOP; a percentage as a share."""
        scale = read_unit(self.unit)[0]
        return self.value / 100 if self.unit == "%" else float(self.value * scale)

    @property
    def powers(self) -> Powers:
        return read_unit(self.unit)[1]

    def to(self, unit: str = "", digits: int | None = None) -> "Quantity":
        """The same quantity, shown in this unit."""
        one = self._alike("convert", amount(1, unit))
        return replace(
            self, text=f"{figure(float(self) / float(one), unit, digits)} {unit}".strip()
        )

    def formula(self, known: Callable[["Quantity"], bool] = lambda _: False) -> str:
        """The arithmetic that made this, as far back as the quantities already known."""
        if self.made is None:
            return self.text
        operation, operands = self.made

        def written(place: int, operand: Quantity) -> str:
            if operand.made is None or known(operand):
                is_raised = operation == "^" and not operand.text[-1].isdigit()
                return f"({operand})" if is_raised else operand.text
            inner, outer = BINDING.get(operand.made.operation, 4), BINDING.get(operation, 0)
            keeps_order = operation in ("+", "×") or (place == 0 and operation in ("-", "/"))
            is_loose = inner < outer or (inner == outer and not keeps_order)
            is_loose |= operation == "mod" and (place > 0 or inner < 2)
            return f"({operand.formula(known)})" if is_loose else operand.formula(known)

        parts = [written(*each) for each in enumerate(operands)]
        if operation == "^":
            return parts[0] + _exponent(float(operands[1]))
        if operation in BINDING:
            return f" {operation} ".join(parts)
        return f"{operation}({', '.join(parts)})"

    def _alike(self, verb: str, other: "Quantity | float") -> "Quantity":
        if not isinstance(other, Quantity):  # zero is zero in any unit
            other = _shown(0, self.powers) if other == 0 else amount(other)
        if other.powers != self.powers:
            raise GpuMathError(f"cannot {verb} {self} and {other}: their units differ")
        return other

    def _sum(self, sign: str, by: Callable[[float, float], float], other: "Number") -> "Quantity":
        other = self._alike({"+": "add", "-": "subtract", "mod": "divide"}[sign], other)
        return _result(by(float(self), float(other)), self.powers, sign, self, other)

    def __add__(self, other: "Number") -> "Quantity":
        return self._sum("+", operator.add, other)

    def __radd__(self, other: float) -> "Quantity":
        return self if other == 0 else amount(other) + self  # sum() starts from 0

    def __sub__(self, other: "Number") -> "Quantity":
        return self._sum("-", operator.sub, other)

    def __rsub__(self, other: float) -> "Quantity":
        return self._alike("subtract", other) - self

    def __mod__(self, other: "Number") -> "Quantity":
        return self._sum("mod", operator.mod, other)

    def __mul__(self, other: "Number") -> "Quantity":
        other = as_quantity(other)
        powers = combined(self.powers, other.powers, 1)
        return _result(float(self) * float(other), powers, "×", self, other)

    def __rmul__(self, other: float) -> "Quantity":
        return amount(other) * self

    def __truediv__(self, other: "Number") -> "Quantity":
        other = as_quantity(other)
        powers = combined(self.powers, other.powers, -1)
        return _result(float(self) / float(other), powers, "/", self, other)

    def __rtruediv__(self, other: float) -> "Quantity":
        return amount(other) / self

    def __pow__(self, exponent: float) -> "Quantity":
        if any(power * exponent % 1 for _, power in self.powers):
            raise GpuMathError(f"{self} to the power {exponent:g} has no unit")
        powers = frozenset((base, round(n * exponent)) for base, n in self.powers if exponent)
        return _result(float(self) ** exponent, powers, "^", self, amount(exponent))

    def round_up(self) -> "Quantity":
        return _result(math.ceil(round(float(self), 9)), self.powers, "round up", self)

    def round_down(self) -> "Quantity":
        return _result(math.floor(round(float(self), 9)), self.powers, "round down", self)

    def __lt__(self, other: "Number") -> bool:
        return float(self) < float(self._alike("compare", other))

    def __le__(self, other: "Number") -> bool:
        return float(self) <= float(self._alike("compare", other))

    def __gt__(self, other: "Number") -> bool:
        return float(self) > float(self._alike("compare", other))

    def __ge__(self, other: "Number") -> bool:
        return float(self) >= float(self._alike("compare", other))


Number = Quantity | float


def amount(value: float, unit: str = "", digits: int | None = None) -> Quantity:
    """A quantity, such as amount(2039, "GB/s") or amount(108, "SMs"). It chooses its display."""
    scale, powers = read_unit(unit)
    base = value if scale == 1 else value * scale
    return _shown(base, powers, binary="iB" in unit, significant=digits)


def as_quantity(x: Number) -> Quantity:
    return x if isinstance(x, Quantity) else amount(x)


def larger(first: Quantity, *others: Number) -> Quantity:
    """max(), in a way that shows in the working."""
    operands = first, *[first._alike("compare", other) for other in others]
    return replace(max(operands), made=Made("max", operands))


def smaller(first: Quantity, *others: Number) -> Quantity:
    """min(), in a way that shows in the working."""
    operands = first, *[first._alike("compare", other) for other in others]
    return replace(min(operands), made=Made("min", operands))


def times(ratio: Number) -> Quantity:
    """A ratio, shown as 16×."""
    ratio = amount(1)._alike("compare", ratio)
    return Quantity(float(ratio), "x", f"{words.digits(float(ratio))}×", made=ratio.made)


def percent(share: Number, significant: int = 2) -> Quantity:
    """A share, shown as 13%."""
    share = amount(1)._alike("compare", share)
    value = 100 * float(share)
    while significant < 5 and words.digits(value, significant) == "100":
        significant += 1  # 99.7% is not 100%
    return Quantity(value, "%", f"{words.digits(value, significant)}%", made=share.made)


def _result(value: float, powers: Powers, operation: str, *operands: Quantity) -> Quantity:
    sizes = [each for each in operands if ("B", 1) in each.powers]
    binary = bool(sizes) and "iB" in sizes[0].text and ("s", -1) not in powers
    return replace(_shown(value, powers, binary), made=Made(operation, operands))


def _shown(
    x: float, powers: Powers, binary: bool = False, significant: int | None = None
) -> Quantity:
    unit = unit_name(powers)
    prefix = best_prefix(x, unit, binary)
    scaled = x / PREFIXES[prefix]
    number = figure(scaled, prefix + unit, significant)
    text = f"{number} {prefix}{unit_name(powers, plural=number != '1')}".strip()
    if prefix == "p" and unit.startswith("J"):  # JSON gives small energies in pJ, as papers do
        return Quantity(float(f"{scaled:.15g}"), prefix + unit, text)
    return Quantity(x, unit, text)


def _exponent(power: float) -> str:
    if power.is_integer():
        return str(int(power)).translate(words.SUPERSCRIPTS)
    return f"^(1/{round(1 / power)})" if round(1 / power, 9).is_integer() else f"^{power:g}"
