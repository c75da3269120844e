"""What is wrong with an answer, going only by what its numbers show."""

import numpy as np

from gpumath.grading.watching import Array

TOLERANCE = 1e-4  # sums of floats may be taken in any order


def wrong_with(got: Array, expected: Array, untouched: Array) -> tuple[str, str]:
    """The fact, and a likely cause. `untouched` marks the elements that are as they began."""
    if got.shape != expected.shape:
        return f"The result has the shape {got.shape}, and should have {expected.shape}.", ""
    is_whole = expected.dtype.kind in "biu" or got.dtype.kind in "biu"
    wrong = got != expected if is_whole else ~np.isclose(got, expected, TOLERANCE, atol=0)
    if not wrong.any():
        return "", ""
    first = tuple(np.argwhere(wrong)[0].tolist())
    some = f"{wrong.sum():,} of {wrong.size:,} elements"
    if untouched.all():
        return "No element has been written yet.", "Store each thread's result."
    if untouched[wrong].all():
        return f"{some} were never written, starting with {[*first]}.", "Which thread should do it?"
    found, wanted = (f"{each[first]:{'' if is_whole else '.6g'}}" for each in (got, expected))
    fact = f"{some} are wrong. {[*first]} is {found}, and not {wanted}."
    if got.size == 1:
        fact = f"The result is {found}, and not {wanted}."
    return fact, _likely_cause(got[wrong], expected[wrong])


def _likely_cause(got: Array, expected: Array) -> str:
    """These are the wrong elements alone."""
    if not np.isfinite(got).all():
        return (
            "A nan or an inf comes from an overflow, from dividing by 0, or from reading an "
            "element that has no number yet, as += on the result does."
        )
    if got.size < 4:
        return ""
    if np.allclose(np.sort(got), np.sort(expected), TOLERANCE, atol=0):
        return "The numbers are all there, in the wrong places: look at the indices."
    if np.allclose(ratios := got / expected, ratios[0], TOLERANCE, atol=0):
        return f"Each of them is {ratios[0]:.3g} times what it should be."
    if (ratios < 1).all() and (ratios >= 0).all():
        return "Each of them falls short. If they are sums, is every term added?"
    return "Each of them is too large. If they are sums, is a term added twice?" * bool(
        (ratios > 1).all()
    )
