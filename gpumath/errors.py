"""Users' mistakes: the one exception, and the checks that raise it."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Real

from gpumath.output.stream import leave_closed_pipe

LARGEST_SIZE = 10**9


class GpuMathError(Exception):
    """A user's mistake. The message names the cause and the way out."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field  # lets the spec loader point at the line of one keyword


@contextmanager
def command_line() -> Iterator[None]:
    """End a command as users expect: a mistake is a line on stderr, a bug keeps its traceback."""
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        leave_closed_pipe()
    except GpuMathError as mistake:
        print(f"error: {mistake}", file=sys.stderr)
        raise SystemExit(2) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None


def squash(name: str) -> str:
    """A name without the case, spaces and punctuation that people vary."""
    return "".join(letter for letter in name.casefold() if letter.isalnum())


def unknown(kind: str, name: object, known: Iterable[str], way_out: str = "") -> GpuMathError:
    """The error for a name that is not known, with the nearest that are."""
    from difflib import get_close_matches

    by_squashed = {squash(option): option for option in known}
    typed = squash(str(name))
    nearest = get_close_matches(typed, by_squashed, cutoff=0.6)
    nearest += [key for key in by_squashed if key in typed and key not in nearest]
    lead = "Nearest" if nearest else "Known"
    names = ", ".join(by_squashed[key] for key in nearest or by_squashed)
    return GpuMathError(f"unknown {kind} {name!r}. {lead}: {names}. {way_out}".strip())


def check_number(field: str, value: object, low: float = 1e-6, high: float = LARGEST_SIZE) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float | Real):
        hint = ", without quotes" if isinstance(value, str) else ""
        raise GpuMathError(f"{field} must be a number{hint}; got {value!r}", field)
    if not low <= value <= high:  # type: ignore[operator]  # also false for NaN
        wanted = (
            "above zero" if 0 < low < 1 and not float(value) > 0 else f"from {low:g} to {high:,}"
        )
        raise GpuMathError(f"{field} must be {wanted}; got {value!r}", field)


def check_count(field: str, value: object, low: int = 1, high: int = LARGEST_SIZE) -> None:
    check_number(field, value, low, high)
    if value % 1:  # type: ignore[operator]
        raise GpuMathError(f"{field} must be a whole number; got {value!r}", field)
