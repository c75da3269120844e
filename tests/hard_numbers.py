"""Seeded inputs that reach the corners of a format, and a comparison by bits."""

import numpy as np

from gpumath import round_to
from gpumath.arithmetic.formats import FORMATS


def hard_numbers(generator, shape, fmt, specials=0.002):
    """Each slice along the first axis clusters about one exponent, anywhere in the range."""
    spec = FORMATS[fmt]
    lowest, highest = spec.min_exponent - spec.fraction_bits - 1, spec.bias + 1
    per_slice = (shape[0],) + (1,) * (len(shape) - 1)
    centre = generator.uniform(lowest, highest, per_slice) * generator.choice(
        [1, 0.55, 0.1], per_slice
    )
    spread = generator.choice([0.5, 3, 12, 40], per_slice)
    exponents = np.clip(centre + spread * generator.standard_normal(shape), lowest, highest)
    values = round_to(generator.choice([-1, 1], shape) * 2.0**exponents, fmt, saturate=True)
    luck = generator.random(shape)
    values[luck < 0.1] *= 0
    strange = [np.nan, np.inf, -np.inf] if spec.has_infinity else [np.nan]
    return np.where(luck > 1 - specials, generator.choice(strange, shape), values)


def bits(values):
    values = np.asarray(values)
    return values.view(f"u{values.itemsize}")
