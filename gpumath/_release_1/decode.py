"""Its lectures count every weight at --weight-bits, and ask a Model for two more figures."""

from dataclasses import dataclass

from gpumath.models import serving
from gpumath.models.inference import DecodeStep, Prefill
from gpumath.models.model import Model

__all__ = ["DecodeStep", "Prefill", "Serving"]


@dataclass(frozen=True)
class Serving(serving.Serving):
    weight_bits: float = 16


def _windows(model: Model) -> tuple[int | None, ...]:
    return tuple(memory.window for memory in model.memories)


def _is_latent(model: Model) -> bool:
    return any(memory.is_latent for memory in model.memories)


Model.windows = property(_windows)  # type: ignore[attr-defined]
Model.is_latent = property(_is_latent)  # type: ignore[attr-defined]


def quantization_note(model: Model) -> str:
    if not model.is_quantised:
        return ""
    stored, read = (
        8 * model.bytes_stored() / model.params,
        8 * model.bytes_read() / model.params_read(1),
    )
    return (
        f"This checkpoint is quantised: --weight-bits {stored:.3g} matches its size, and "
        f"--weight-bits {read:.3g} the bytes that a token reads."
    )
