"""Release 1 only: its lectures count every weight at --weight-bits, and say what to give it."""

from gpumath.models.model import Model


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
