"""Check the simulator's types against Numba's, and compile lecture 5's kernels with Numba.

Needs `pip install "numba-cuda[cu13]==0.30.4"`, and ptxas on the PATH; but no GPU.
"""

import ast
import operator
import re
import runpy
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numba import cuda
from numba.core.errors import TypingError
from numba.cuda.descriptor import cuda_target
from numba.cuda.typing.typeof import typeof

from gpumath import GpuMathError, published
from gpumath.measure.launches import for_numba
from gpumath.simulator.python.numbers import binary

ROOT = Path(__file__).resolve().parents[1]
TYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64"
OPERATORS = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: operator.pow,
    ast.LShift: operator.lshift, ast.RShift: operator.rshift, ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_, ast.BitXor: operator.xor, ast.Lt: operator.lt,
}  # fmt: skip


def compare_types() -> None:
    context, agreed, tried = cuda_target.typing_context, 0, 0
    context.refresh()
    for (node, function), *names in product(OPERATORS.items(), TYPES.split(), TYPES.split()):
        values = [np.dtype(name).type(1) for name in names]
        try:
            theirs = context.resolve_function_type(function, tuple(map(typeof, values)), {})
        except TypingError:
            continue
        try:
            ours = binary(node, *values).dtype.name
        except GpuMathError:
            ours = "refused"
        if theirs is not None:
            tried, agreed = tried + 1, agreed + (is_same := ours == str(theirs.return_type))
            if not is_same:
                print(f"{node.__name__}{tuple(names)}: {ours}, and in Numba {theirs.return_type}")
    print(f"{agreed} of {tried} pairs of types agree")


def registers(kernel: Any, arrays: int, capability: str) -> int:
    signature = f"void({', '.join(['float32[:, ::1]'] * arrays)})"
    major, minor = map(int, capability.split("."))
    ptx, _ = cuda.compile_ptx(for_numba(kernel, cuda), signature, cc=(major, minor))
    assert ".f64" not in ptx
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.ptx").write_text(re.sub(r"\.version \S+", ".version 8.8", ptx), "utf-8")
        command = ["ptxas", "-v", f"-arch=sm_{major}{minor}", "k.ptx"]
        said = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return int(re.findall(r"Used (\d+) registers", said.stderr)[0])


def main() -> None:
    compare_types()
    sys.path.insert(0, str(ROOT))
    lecture = runpy.run_path(str(ROOT / "05_warps_and_kernels.py"))
    for key, recorded in published.LADDER_REGISTERS.items():
        capability = str(published.CARDS[key].sm.compute_capability)
        found = [registers(kernel, 3, capability) for kernel, *_ in lecture["RUNGS"].values()]
        print(f"registers on {capability}: {found}; recorded {recorded}")
        print(f"  the transpose: {registers(lecture['transposer'](33, True), 2, capability)}")


if __name__ == "__main__":
    main()
