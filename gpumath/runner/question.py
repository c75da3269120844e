"""A self-test question, and the marking of an answer as a person types it."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from gpumath.errors import GpuMathError
from gpumath.names import squash
from gpumath.output.units import BINARY, DECIMAL, SMALL, Quantity
from gpumath.runner.typed import NUMBER, read_number, tidy

NAPKIN = 0.05  # under the 7% by which a GiB differs from a GB, so that the slip can be told

_RESPELLINGS = [
    (r"\bper\b", "/"),
    (r"\s|\.$", ""),
    ("(?<=[js])/(token|flop|step)$", ""),
    ("cycle", "clock"),
    ("^tf$", "tflops"),
    ("\N{GREEK SMALL LETTER MU}|micro", "u"),
    ("milli|mega", "m"),
    ("pico|peta", "p"),
    ("nano", "n"),
    ("giga", "g"),
    ("tera", "t"),
    ("sec(ond)?s?$", "s"),
    ("bytes?", "b"),
    ("joules?", "j"),
    ("bps$", "b/s"),
    ("(fl)?ops?(/s)?$", "flop/s"),
    ("(fl)?ops?/b$", "flop/b"),
    ("^(tok(en)?s?/s|t/s|tps)$", "tokens/s"),
    ("^(times|\N{MULTIPLICATION SIGN})$", "x"),
    ("^percent$", "%"),
]
_YES_NO = {"y": "yes", "true": "yes", "yeah": "yes", "n": "no", "false": "no", "nope": "no"}


@dataclass(frozen=True)
class Question:
    """The answer is a Quantity, True or False, or one of `choices`."""

    prompt: str
    answer: Quantity | bool | str
    working: str
    slips: Mapping[float, str] = field(default_factory=dict)  # by typed answer / right answer
    choices: Sequence[str] = ()
    tolerance: float = NAPKIN

    @property
    def key(self) -> Quantity | str:
        return ("Yes" if self.answer else "No") if isinstance(self.answer, bool) else self.answer

    @property
    def options(self) -> Sequence[str]:
        return ("yes", "no") if isinstance(self.answer, bool) else self.choices

    @property
    def unit(self) -> str:
        """The unit that the answer is shown in, and so is asked for in."""
        return re.sub(f"^{NUMBER}", "", str(self.answer)).strip()

    def __str__(self) -> str:
        if not isinstance(self.answer, Quantity):
            return f"{self.prompt} ({' / '.join(self.options)})"
        is_plain = self.unit in ("", "x") or self.tolerance == 0  # "1 wave" would tell
        return self.prompt if is_plain else f"{self.prompt} (in {self.unit})"

    def mark(self, typed: str) -> tuple[bool, str]:
        """Is it right, and if not, which slip is it? Raises GpuMathError if it is no answer."""
        if not isinstance(self.answer, Quantity):
            return squash(self._choice(typed)) == squash(str(self.key)), ""
        readings, right = self._readings(typed, self.answer.unit), self.answer.value

        def near(value: float) -> bool:
            return any(math.isclose(x, value, rel_tol=self.tolerance + 1e-9) for x in readings)

        if near(right):
            return True, ""
        return False, next(
            (slip for factor, slip in self.slips.items() if near(right * factor)), ""
        )

    def _choice(self, typed: str) -> str:
        words = re.findall(r"\w+", tidy(typed).casefold())
        if isinstance(self.answer, bool):
            words = [_YES_NO.get(word, word) for word in words[:1]]
        matches = [option for option in self.options if option.casefold().split()[0] in words]
        if len(matches) != 1 or "not" in words:
            raise GpuMathError(f"Please answer {' or '.join(self.options)}.")
        return matches[0]

    def _readings(self, typed: str, base: str) -> list[float]:
        """What the typed number may mean in the base unit. A bare one may be in either unit."""
        text = re.sub(r"^(?i:about|[~=\u2248])\s*", "", tidy(typed))
        text = re.sub(r"\s*[x*\u00d7]\s*10\^", "e", text)
        found = re.fullmatch(f"({NUMBER})([^\\d,].*|)", text)
        if not found:
            raise GpuMathError("Please type one number, with a point for decimals.")
        value = read_number("the answer", found[1])
        if not found[2]:
            return [value * (_scale(self.unit, base) or 1), value * (100 if base == "%" else 1)]
        scale = _scale(found[2], base)
        if scale is None:
            raise GpuMathError(f"Please answer in {self.unit or base or 'figures alone'}.")
        return [value * scale]


def _respelt(unit: str) -> str:
    unit = unit.casefold()
    for pattern, replacement in _RESPELLINGS:
        unit = re.sub(pattern, replacement, unit)
    return unit


def _scale(typed_unit: str, base: str) -> float | None:
    """How many of the base unit one typed unit is; None if it measures something else."""
    typed, base = _respelt(typed_unit), _respelt(base)
    prefixes = SMALL if base in ("s", "j") else {**DECIMAL, **BINARY, "P": 1e15}
    for prefix, scale in prefixes.items():
        singular = base.removesuffix("s") if base.isalpha() else base
        if typed in [prefix.casefold() + ending for ending in (base, singular, "")]:
            return scale
    return None
