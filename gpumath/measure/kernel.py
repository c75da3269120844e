"""Running the package's WMMA kernel on a GPU."""

from importlib.resources import files
from typing import Any

from numpy.typing import NDArray

from gpumath.errors import GpuMathError

TILE, WARP = 16, 32


def kernel_source() -> str:
    return files("gpumath").joinpath("wmma_gemm.cu").read_text(encoding="utf-8")


def compile_kernel(cupy: Any) -> Any:
    """With NVRTC, or else nvcc: pip's CUDA wheels have mma.h but not the crt/mma.h it needs."""
    options: list[dict[str, Any]] = [{}]
    if cupy.cuda.get_nvcc_path():
        options.append({"backend": "nvcc"})
    for option in options:
        try:
            return cupy.RawModule(code=kernel_source(), **option).get_function("wmma_gemm")
        except cupy.cuda.compiler.CompileException as problem:
            reason = str(problem).strip().splitlines()[0].split(": ", 1)[-1]
    raise GpuMathError(
        f"CuPy could not compile the kernel ({reason}). It needs the CUDA toolkit's headers; "
        "with CUDA 13 from pip, install nvidia-cuda-crt."
    )


def run_kernel(cupy: Any, a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    """a @ b, for matrices whose sizes are multiples of 16."""
    (m, k), n = a.shape, b.shape[1]
    c = cupy.full((m, n), cupy.nan, "float32")  # so that an output never written cannot match
    operands = [cupy.ascontiguousarray(cupy.asarray(x, "float16")) for x in (a, b)]
    compile_kernel(cupy)(
        (n // TILE, m // TILE), (WARP,), (*operands, c, cupy.int32(n), cupy.int32(k))
    )
    result: NDArray[Any] = c.get()
    return result
