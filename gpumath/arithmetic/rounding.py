"""Rounding one number, or an array of them, to a format."""

from typing import TYPE_CHECKING, Any, overload

from gpumath.arithmetic.formats import format_named
from gpumath.basics.errors import GpuMathError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


@overload
def round_to(x: float, fmt: str, saturate: bool = False) -> float: ...
@overload
def round_to(x: "ArrayLike", fmt: str, saturate: bool = False) -> "NDArray[Any]": ...
def round_to(x: Any, fmt: str, saturate: bool = False) -> Any:
    """x rounded to the nearest value of a format, ties to even: a float, or a float64 array.

    Overflow gives infinity, or NaN in e4m3 and the fnuz formats. It clamps if `saturate` is set,
    and always in e2m1, int8 and int4, which have no code for it. A NaN stays a NaN.
    """
    target = format_named(fmt)
    if isinstance(x, int | float):
        try:
            return target.nearest(float(x), saturate)
        except OverflowError:
            raise GpuMathError("x is too large to be held even in fp64") from None

    from gpumath.arithmetic.array_rounding import as_numbers, nearest

    rounded = nearest(as_numbers("x", x), target, saturate)
    return rounded if rounded.ndim else float(rounded)
