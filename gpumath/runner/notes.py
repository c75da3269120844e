"""What any lecture should say about an input before it uses it."""

from gpumath.models.model import Model
from gpumath.output.words import digits


def quantization_note(model: Model) -> str:
    """Empty unless the model's config has a quantization_config."""
    scheme, matching = model.quantization, model.matching_bits()
    if scheme is None:
        return ""
    note = f"The config says that it is quantised (stored in fewer bits) with {scheme.method}, "
    if matching is None or scheme.packed_bits is None:
        return note + "but not to how many. For --weight-bits, take 8 x file bytes / parameters."
    stored, read = map(digits, matching)
    note += f"at {digits(scheme.packed_bits)} bits for the packed matrices. With the rest at 16, "
    also = f", and --weight-bits {read} the bytes that a token reads" if read != stored else ""
    return f"{note}--weight-bits {stored} matches its size{also}."
