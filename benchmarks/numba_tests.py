"""Run numba-cuda's own tests on the simulator, from where its wheel put them.

Needs `pip install numba-cuda==0.30.4 pytest filecheck cffi`, and no GPU. Numba's simulator keeps
the host's side, and each launch comes to ours. A test counts only if it launches a kernel.
"""

import builtins
import importlib
import linecache
import os
import sys
import unittest
from collections.abc import Iterator
from typing import Any

from gpumath import cuda

DOC_EXAMPLES = "vecadd matmul reduction"
CUDAPY = """sync sm atomics warp_ops matmul laplace localmem lang idiv minmax slicing freevar
globals powi blackscholes nondet boolean constmem py2_div_issue"""
launches: list[str] = []


def take_over_launches() -> None:
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
    from numba.cuda import testing
    from numba.cuda.simulator.kernel import FakeCUDAKernel

    def launch(kernel: Any, *arguments: Any) -> None:
        launches.append(kernel.fn.__name__)
        cuda.launch(kernel, kernel.grid_dim, kernel.block_dim, arguments, kernel.dynshared_size)

    FakeCUDAKernel.__call__ = launch
    testing.skip_on_cudasim = lambda reason: lambda test: test


def remember_what_is_executed() -> None:
    """Some tests write their kernels as strings."""
    plain_exec = builtins.exec

    def remembering(source: Any, *scopes: Any, **options: Any) -> None:
        if isinstance(source, str) and "cuda" in source:
            name = f"<kernel {len(linecache.cache)}>"
            linecache.cache[name] = (len(source), None, source.splitlines(True), name)
            source = compile(source, name, "exec")
        caller = sys._getframe(1)
        plain_exec(source, *(scopes or (caller.f_globals, caller.f_locals)), **options)

    builtins.exec = remembering


def cases(suite: Any) -> Iterator[unittest.TestCase]:
    for each in suite:
        yield from cases(each) if isinstance(each, unittest.TestSuite) else [each]


def main() -> None:
    take_over_launches()
    remember_what_is_executed()
    names = [f"doc_examples.test_{name}" for name in DOC_EXAMPLES.split()]
    names += [f"cudapy.test_{name}" for name in CUDAPY.split()]
    passed = launched = 0
    for name in names:
        module = importlib.import_module(f"numba.cuda.tests.{name}")
        for case in cases(unittest.defaultTestLoader.loadTestsFromModule(module)):
            launches.clear()
            unittest.TestSuite([case]).run(result := unittest.TestResult())
            launched += bool(launches)
            passed += bool(launches) and result.wasSuccessful()
            for _, why in (result.errors + result.failures)[: bool(launches)]:
                print(
                    f"FAILED {name}.{case.id().rpartition('.')[2]}: "
                    f"{why.strip().splitlines()[-1][:150]}"
                )
    print(f"{passed} of the {launched} tests that launch a kernel pass")


if __name__ == "__main__":
    main()
