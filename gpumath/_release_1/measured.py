"""The measured demos, which its lectures call outside any one_demo()."""

from gpumath import measure, wmma
from gpumath.runner.vocabulary import one_demo

bandwidth_cliff = one_demo()(measure.bandwidth_cliff)
roof = one_demo()(measure.roof)
same_bits = one_demo()(measure.same_bits)


def kernel_source() -> str:
    return wmma.KERNEL
