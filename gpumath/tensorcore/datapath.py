"""Which adder a card uses for a format and an instruction."""

from dataclasses import dataclass, replace

from gpumath.arithmetic.card import Adder, Card, check_card
from gpumath.arithmetic.formats import FORMATS, Format, format_named
from gpumath.basics.errors import GpuMathError
from gpumath.basics.names import squash, unknown

EMULATED = ("fp16", "bf16", "tf32", "e4m3", "e5m2", "int8")
ROUTES = {"native": "native", "wmma": "wmma", "mmasync": "mma.sync"}

# fp8 through the fp16 adder takes 32 products as two blocks of alternating pairs.
FP8_GROUP = 32
FP8_HALVES = [[k for k in range(FP8_GROUP) if k % 4 // 2 == half] for half in (0, 1)]


@dataclass(frozen=True)
class Unit:
    """One float datapath: what goes in, how it is added, and what comes out."""

    inputs: Format
    output: Format
    adder: Adder
    through_fp16: bool = False

    @property
    def factors(self) -> Format:
        """The format in which the multiplier sees its inputs."""
        return FORMATS["fp16"] if self.through_fp16 else self.inputs

    @property
    def floor(self) -> int:
        return self.adder.floor_fp16 if self.output.name == "fp16" else self.adder.floor_fp32


def check_emulated(card: Card, fmt: str, via: str = "native") -> Format:
    check_card(card)
    inputs = format_named(fmt)
    card.require(fmt)
    if inputs.name not in EMULATED:
        raise GpuMathError(f"{inputs.name} is not emulated; these are: {', '.join(EMULATED)}")
    if not (card.sm.adders if inputs.is_integer else inputs.family in card.sm.adders):
        raise GpuMathError(
            f"there is no evidence here of how the {card.name} adds {inputs.name} products, so "
            "its bits would be a guess. Use a card whose sm has adders in hw_specs.py."
        )
    if squash(str(via)) not in ROUTES:
        raise unknown("via", via, ROUTES.values())
    if squash(via) == "wmma" and inputs.family == "fp8":
        raise GpuMathError('WMMA has no fp8 type; use via="mma.sync" or via="native"')
    return inputs


def accumulators(fmt: str) -> list[str]:
    inputs = format_named(fmt)
    if inputs.is_integer:
        return ["int32"]
    return ["fp32", "fp16"] if inputs.family in ("fp16", "fp8") else ["fp32"]


def float_unit(card: Card, fmt: str, accumulate: str = "fp32", via: str = "native") -> Unit:
    inputs = check_emulated(card, fmt, via)
    allowed = accumulators(fmt)
    if accumulate == "int32" or format_named(accumulate).name not in allowed:
        raise GpuMathError(f"{inputs.name} accumulates in {' or '.join(allowed)}, not {accumulate}")
    output, adder = format_named(accumulate), card.sm.adders[inputs.family]
    route = ROUTES[squash(via)]
    if route == "mma.sync" and adder.mma_sync_uses_fp16:
        return replace(float_unit(card, "fp16", accumulate), inputs=inputs, through_fp16=True)
    if route == "wmma" and adder.wmma_block:
        adder = replace(adder, block=adder.wmma_block)
    return Unit(inputs, output, adder)
