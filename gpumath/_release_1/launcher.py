"""For 0.1.0's console.py, and for the `gpumath` script of an editable install made before 0.3.0."""

from gpumath.commands.main import main
from gpumath.specs.places import load_specs, specs_origin

__all__ = ["load_specs", "main", "specs_origin"]
