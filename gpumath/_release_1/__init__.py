"""What only the copies that 0.1.0 handed out need. They import modules that have since moved."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "gpumath.arithmetic.cards": "gpumath.arithmetic.card",
    "gpumath.arithmetic.memory": "gpumath._release_1.memory",
    "gpumath.arithmetic.tiling": "gpumath._release_1.tiling",
    "gpumath.errors": "gpumath.basics.errors",
    "gpumath.launcher": "gpumath._release_1.launcher",
    "gpumath.measure.kernel": "gpumath._release_1.measured",
    "gpumath.measure.report": "gpumath._release_1.measured",
    "gpumath.models.decode": "gpumath._release_1.decode",
    "gpumath.output.drawing": "gpumath._release_1.drawing",
    "gpumath.output.units": "gpumath._release_1.units",
    "gpumath.runner.card_list": "gpumath.runner.listing",
    "gpumath.runner.notes": "gpumath._release_1.decode",
    "gpumath.runner.question": "gpumath.grading.question",
    "gpumath.tensorcore.unit": "gpumath.tensorcore.datapath",
}


class OldNames:
    """Python asks it only for a module that it has failed to find."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])


def answer_to_old_names() -> None:
    sys.meta_path.append(OldNames())
