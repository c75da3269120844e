"""Atomics. Lanes take turns, and each gets the value that it found."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from gpumath.basics.errors import GpuMathError
from gpumath.simulator.core.memory import Memory, Place
from gpumath.simulator.core.run import Run

Update = Callable[..., Any]  # from the old value and the operands to the new value

ON_NUMBERS: dict[str, Update] = {
    "add": operator.add,
    "sub": operator.sub,
    "max": lambda old, x: x if x > old else old,  # so a NaN operand changes nothing
    "min": lambda old, x: x if x < old else old,
    "nanmax": lambda old, x: x if x > old or old != old else old,
    "nanmin": lambda old, x: x if x < old or old != old else old,
}
ON_INTEGERS: dict[str, Update] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "exch": lambda old, x: x,
    "inc": lambda old, x: 0 if old >= x else int(old) + 1,
    "dec": lambda old, x: x if old == 0 or old > x else int(old) - 1,
    "cas": lambda old, expected, x: x if old == expected else old,
}


def atomic(run: Run, name: str, memory: Memory, place: Place, *operands: Any) -> Any:
    """The operands have the place's type."""
    dtype, kinds = place.dtype, "iuf" if name in ON_NUMBERS else "iu"
    if dtype.kind not in kinds or (dtype.itemsize < 4 and dtype.kind != "f"):
        raise GpuMathError(f"CUDA has no such atomic for an array of {dtype}")
    first, at = memory.reach(run, "atomic", place)
    update, data = (ON_NUMBERS | ON_INTEGERS)[name], memory.data.view(dtype)[first:]
    found, before = [], data[at]
    for position, *own in zip(at.tolist(), *map(run.mask.pick, operands), strict=True):
        found.append(old := data[position])
        data[position] = update(old, *own)
    run.stores += not np.array_equal(before, data[at])
    return run.mask.spread(np.array(found, dtype))
