"""cuda.atomic. Lanes take turns, and each gets the value that it found."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpumath.basics.errors import GpuMathError
from gpumath.simulator.numbers import cast
from gpumath.simulator.run import Run
from gpumath.simulator.views import Subscript, View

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
    "and_": operator.and_,
    "or_": operator.or_,
    "xor": operator.xor,
    "exch": lambda old, x: x,
    "inc": lambda old, x: 0 if old >= x else int(old) + 1,
    "dec": lambda old, x: x if old == 0 or old > x else int(old) - 1,
}


def _in_turns(update: Update, kinds: str, run: Run, array: Any, index: Any, *operands: Any) -> Any:
    if not isinstance(array, View) or (target := Subscript(run, array, index)).shape:
        raise GpuMathError("an atomic takes an array, an index for each dimension, and a value")
    if array.dtype.kind not in kinds or (array.dtype.itemsize < 4 and array.dtype.kind != "f"):
        raise GpuMathError(f"CUDA has no such atomic for an array of {array.dtype}")
    at, data = array.memory.reach(run, "atomic", target.place), array.memory.data.view(array.dtype)
    values = [run.mask.pick(cast(each, array.dtype)) for each in operands]
    found, before = [], data[at]
    for position, *own in zip(at.tolist(), *values, strict=True):
        found.append(old := data[position])
        data[position] = update(old, *own)
    run.stores += not np.array_equal(before, data[at])
    return run.mask.spread(np.array(found, array.dtype))


def _atomic(update: Update, kinds: str, run: Run, ary: Any, idx: Any, val: Any) -> Any:
    return _in_turns(update, kinds, run, ary, idx, val)


def _cas(run: Run, ary: Any, idx: Any, old: Any, val: Any) -> Any:
    return _in_turns(lambda found, x, y: y if found == x else found, "iu", run, ary, idx, old, val)


ATOMICS: dict[str, Callable[..., Any]] = {
    **{name: partial(_atomic, update, "iuf") for name, update in ON_NUMBERS.items()},
    **{name: partial(_atomic, update, "iu") for name, update in ON_INTEGERS.items()},
    "cas": _cas,
    "compare_and_swap": lambda run, ary, old, val: _cas(run, ary, np.int64(0), old, val),
}
