"""The emulator as users call it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from gpumath.arithmetic.card import Card
from gpumath.basics.errors import GpuMathError
from gpumath.basics.names import squash
from gpumath.tensorcore import scalar
from gpumath.tensorcore.datapath import check_emulated, float_unit

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


def tensor_matmul(
    card: Card,
    a: "ArrayLike",
    b: "ArrayLike",
    c: "ArrayLike | None" = None,
    fmt: str = "fp16",
    accumulate: str | None = None,
    via: str = "native",
) -> "NDArray[Any]":
    """a @ b + c with the bits that the card's tensor cores give, taking k in rising order.

    Broadcasts like numpy.matmul. `accumulate` is "fp32" (the default) or "fp16", and "int32"
    for int8; the result has that type. `via` is "native", "wmma" or "mma.sync".
    """
    from gpumath.tensorcore import arrays

    if not check_emulated(card, fmt, via).is_integer:
        return arrays.matmul(float_unit(card, fmt, accumulate or "fp32", via), a, b, c)
    if accumulate is not None and not squash(str(accumulate)).endswith("int32"):
        raise GpuMathError(f"int8 accumulates in int32, not {accumulate}")
    return arrays.matmul(None, a, b, c)


def trace_dot(
    card: Card, a: Sequence[float], b: Sequence[float], c: float = 0, fmt: str = "fp16"
) -> scalar.Trace:
    """One step of the card's adder on c + a . b, into fp32, with each of its stages."""
    unit = float_unit(card, fmt)
    if not len(a) == len(b) <= unit.adder.block:
        raise GpuMathError(f"one step takes a and b of one length, up to {unit.adder.block}")
    a, b = ([scalar.convert(float(x), unit.inputs) for x in side] for side in (a, b))
    return scalar.add_block(unit, a, b, unit.output.nearest(float(c)))
