"""Making memory: a block's shared arrays, a thread's own, and copies of a launch's arguments."""

import math

import numpy as np

from gpumath.arithmetic.card import KIB
from gpumath.basics.errors import GpuMathError
from gpumath.simulator.core.lanes import Vector
from gpumath.simulator.core.memory import Global, Local, Memory, Shared, Type
from gpumath.simulator.core.run import FLOAT64, Run

MOST_STATIC, MOST_SHARED = 48 * KIB, 227 * KIB  # for a block, on any GPU so far
MOST_LOCAL = 16 * KIB  # the simulator's own limit
MOST_ELEMENTS = 2**26  # in one array, from its first to its last
ALIGNMENT = 256  # of whatever CUDA allocates


def shared_memory(run: Run, size: int, width: int) -> Shared:
    """What run.site declares. A size of 0 is the dynamic shared memory, as the launch gives it."""
    key = (run.site, size) if size else "dynamic"
    if key not in run.shared:
        static = size + sum(each.size for at, each in run.shared.items() if at != "dynamic")
        run.static_bytes = max(run.static_bytes, static)
        if static > MOST_STATIC:
            raise GpuMathError(
                f"the shared arrays take {static:,} bytes, and no GPU lets a kernel declare over "
                f"{MOST_STATIC:,}"
            )
        check_shared(static + run.dynamic_bytes)
        run.shared[key] = Shared(run.batch, size or run.dynamic_bytes, width)
    memory: Shared = run.shared[key]
    memory.admit(width)
    return memory


def check_shared(size: int) -> None:
    if size > MOST_SHARED:
        raise GpuMathError(
            f"a block wants {size:,} bytes of shared memory, and no GPU gives over {MOST_SHARED:,}"
        )


def local_memory(run: Run, elements: int, dtype: Type) -> Local:
    run.local_bytes[run.site] = elements * dtype.itemsize
    if sum(run.local_bytes.values()) > MOST_LOCAL:
        raise GpuMathError(
            f"the simulator gives a thread at most {MOST_LOCAL:,} bytes of local arrays"
        )
    return Local(run.batch, elements, dtype)


def constant_memory(array: Vector, name: str) -> Memory:
    return Memory(_checked(array.copy(), name).reshape(-1).view(np.uint8))


def borrow(
    run: Run, arrays: dict[str, Vector], only_read: set[str]
) -> dict[str, tuple[Global, int]]:
    """Each array's memory, and the address of its first element there.

    The kernel works on copies, so that a mistake leaves the user's alone. Arrays that overlap share
    one memory, and a slice keeps its distance from its array's start.
    """
    groups: list[dict[str, Vector]] = []
    end = 0
    for name, array in sorted(arrays.items(), key=lambda pair: _bounds(pair[1])):
        first, last = _bounds(_checked(array, name))
        if last - first > MOST_ELEMENTS * array.itemsize:
            raise GpuMathError(f"{name} spans over {MOST_ELEMENTS:,} elements, which is the limit")
        if first >= end:
            groups.append({})
        groups[-1][name], end = array, max(end, last)
        run.has_fp64_data |= array.dtype == FLOAT64
    places = [_copied(run, group, not group.keys() <= only_read) for group in groups]
    return {name: place for group in places for name, place in group.items()}


def _copied(run: Run, group: dict[str, Vector], is_watched: bool) -> dict[str, tuple[Global, int]]:
    arrays, places = list(group.values()), {}
    first, last = _bounds(arrays[0])[0], max(_bounds(each)[1] for each in arrays)
    origin = first - (first - _bounds(_owner(arrays[0]))[0]) % ALIGNMENT
    data = np.zeros(math.ceil((last - origin) / ALIGNMENT) * ALIGNMENT, np.uint8)
    is_writable = any(each.flags.writeable for each in arrays)
    run.arrays.append(
        memory := Global(data, min(a.itemsize for a in arrays), is_watched, is_writable)
    )
    for name, array in group.items():
        start = array.__array_interface__["data"][0] - origin
        if start % array.itemsize:
            raise GpuMathError(f"the elements of {name} are not aligned; pass a copy of it")
        if array.size:
            copy: Vector = np.ndarray(array.shape, array.dtype, data, start, array.strides)
            copy[...] = array
            memory.lent_by.append((array, copy))
        places[name] = memory, start
    return places


def _checked(array: Vector, name: str) -> Vector:
    if array.dtype.kind not in "biufc" or not array.dtype.isnative or array.itemsize > 16:
        raise GpuMathError(f"{name} is an array of {array.dtype}; only plain numbers are supported")
    if any(stride % array.itemsize for stride in array.strides):
        raise GpuMathError(f"the elements of {name} are not aligned; pass a copy of it")
    return array


def _bounds(array: Vector) -> tuple[int, int]:
    """The addresses of its first byte, and of the one after its last."""
    reach = [max(size - 1, 0) * step for size, step in zip(array.shape, array.strides, strict=True)]
    first = array.__array_interface__["data"][0] + sum(min(0, each) for each in reach)
    return first, first + sum(map(abs, reach)) + array.itemsize


def _owner(array: Vector) -> Vector:
    return _owner(array.base) if isinstance(array.base, np.ndarray) else array
