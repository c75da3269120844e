"""The compiler's messages, less what is about our headers and not about the user's program."""

import re

from gpumath.basics.errors import GpuMathError
from gpumath.simulator.cpp.compiler.toolchain import is_users

MESSAGE = re.compile(r"^(.+?):\d+:\d+: (fatal error|error|warning|note): (.*)")
LIBRARIES = {
    "cublas": "cuBLAS", "thrust/": "Thrust", "curand": "cuRAND", "cufft": "cuFFT", "cudnn": "cuDNN",
    "cusparse": "cuSPARSE", "cusolver": "cuSOLVER", "cub/": "CUB", "cutlass/": "CUTLASS",
    "cute/": "CUTLASS", "nccl": "NCCL", "cuda/": "libcu++", "torch/": "PyTorch", "ATen/": "PyTorch",
    "nvml": "NVML", "nvrtc": "NVRTC", "npp": "NPP", "cuda_fp8": "CUDA's fp8 types",
    "cuda_pipeline": "CUDA's pipelines", "omp.h": "OpenMP", "mpi.h": "MPI",
}  # fmt: skip
UNKNOWN_NAME = re.compile(
    r"(?:identifier|type name|template|member|namespace) (?:named )?"
    r"'((?:cuda|cu|CU|__|atomic|tex|surf)[\w]+)'"
)
MOST_LINES = 40


def about_the_program(text: str) -> str:
    kept, is_keeping = [], False
    for line in text.splitlines():
        if found := MESSAGE.match(line):
            is_keeping = "error" in found[2] or is_users(found[1])
        elif not line.startswith(" "):
            is_keeping = "error" in line and "generated" not in line
        kept += [line] * is_keeping
    return "\n".join(kept[:MOST_LINES])


def failure(file: str, text: str) -> GpuMathError:
    if missing := re.search(r"(?m)^(.+?):(\d+):\d+: fatal error: '(.+)' file not found", text):
        for start, library in LIBRARIES.items():
            if missing[3].startswith(start):
                return GpuMathError(
                    f"{missing[1]}, line {missing[2]}, includes {missing[3]}. The simulator lacks "
                    f"{library}, and runs only the kernels that a program writes for itself."
                )
    shown, lacked = about_the_program(text), UNKNOWN_NAME.search(text)
    is_cudas = lacked and re.match(r"cuda|cu[A-Z]|CU|__|atomic[A-Z]|tex\d|surf\d", lacked[1])
    note = (
        f"\nIf {lacked[1]} is spelt right, it is a part of CUDA that the simulator lacks."
        if lacked and is_cudas
        else ""
    )
    return GpuMathError(f"{file} does not compile.\n{shown}{note}")


def failure_to_link(text: str) -> GpuMathError:
    missing = re.findall(r"undefined symbol: _?(.+)", text)
    if {"main", "WinMain", "wWinMain"} & {*missing}:
        return GpuMathError(
            "this program has no main(). Write one that launches the kernel, or run the bare "
            "kernel from Python with cuda.RawKernel."
        )
    if missing:
        return GpuMathError(
            f"nothing defines {', '.join(missing[:5])}. Give all the program's source files."
        )
    return GpuMathError(f"the program does not link.\n{text[-1500:].strip()}")
