"""Matching names as people type them."""

from collections.abc import Iterable

from gpumath.basics.errors import GpuMathError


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
