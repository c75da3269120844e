"""Release 1 only: its lectures call the measured demos from here, outside any one_demo()."""

from gpumath import measure
from gpumath.runner.vocabulary import one_demo

bandwidth_cliff = one_demo()(measure.bandwidth_cliff)
roof = one_demo()(measure.roof)
same_bits = one_demo()(measure.same_bits)
