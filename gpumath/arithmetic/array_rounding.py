"""Format.nearest for whole arrays. Apart from formats.py, so that numpy is imported late."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpumath.arithmetic.formats import Format
from gpumath.basics.errors import GpuMathError

Floats = NDArray[np.float64]


def as_numbers(name: str, x: ArrayLike) -> NDArray[Any]:
    """x as an array of real numbers, without a copy if it is one already."""
    try:
        array = np.asarray(x)
    except (ValueError, TypeError) as problem:
        raise GpuMathError(f"{name} is not an array of numbers: {problem}") from None
    if not np.can_cast(array.dtype, np.float64, "same_kind"):
        raise GpuMathError(f"{name} must hold real numbers; it holds {array.dtype}")
    return array


def exponents(x: Floats, fmt: Format) -> NDArray[np.int32]:
    """floor(log2 |x|). For inf and NaN, C leaves it unspecified."""
    found: NDArray[np.int32] = np.maximum(np.frexp(x)[1] - 1, fmt.min_exponent)
    return found


def nearest(values: NDArray[Any], fmt: Format, saturate: bool = False) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        x = np.asarray(values, dtype=np.float64)
        if fmt.is_integer:
            x = np.rint(x) + 0.0
        else:
            shift = fmt.fraction_bits - exponents(x, fmt)
            x = np.ldexp(np.rint(np.ldexp(x, shift)), -shift)
            x = x + 0.0 if fmt.is_fnuz else x
    if saturate or fmt.overflow is None:
        return np.asarray(np.clip(x, fmt.lowest, fmt.largest))
    return np.where(np.abs(x) > fmt.largest, np.copysign(fmt.overflow, x), x)
