"""The arithmetic behind four lectures on GPUs. docs/reference.md lists what is public."""

from gpumath.arithmetic.cards import SM, Adder, Card
from gpumath.arithmetic.gemm import gemm_time
from gpumath.arithmetic.rounding import round_to
from gpumath.errors import GpuMathError
from gpumath.models.decode import decode_step
from gpumath.models.sources import read_model
from gpumath.places import load_specs
from gpumath.tensorcore.matmul import tensor_matmul

__all__ = [
    "SM",
    "Adder",
    "Card",
    "GpuMathError",
    "decode_step",
    "gemm_time",
    "load_specs",
    "read_model",
    "round_to",
    "tensor_matmul",
]
