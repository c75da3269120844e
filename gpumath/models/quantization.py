"""How many bits a quantization_config spends on each weight that it packs."""

from collections.abc import Mapping
from typing import Any

from gpumath.checks import check_number
from gpumath.models.config import Config
from gpumath.models.model import Quantization

SCALE_BITS = 16


def read_quantization(values: Mapping[str, Any]) -> Quantization | None:
    if not values:
        return None
    config = Config(values)
    method = str(values.get("quant_method", "an unnamed method"))
    if method == "mxfp4":
        return Quantization(method, 4 + 8 / 32, packs_only_experts=True)  # a scale per 32
    if method in ("fp8", "fbgemm_fp8") or config.flag("load_in_8bit"):
        return Quantization(method, 8)  # scales are per row or per large block: next to nothing
    if config.flag("load_in_4bit"):  # an fp32 scale per 64, or an 8-bit one if quantised again
        scale = 8 + 32 / 256 if config.flag("bnb_4bit_use_double_quant") else 32
        return Quantization(method, 4 + scale / 64)

    groups = Config(config.section("config_groups"))
    if len(groups.values) == 1:  # compressed-tensors keeps the figures two levels down
        weights = Config(Config(groups.section(next(iter(groups.values)))).section("weights"))
        if bits := weights.optional("num_bits"):
            return Quantization(method, bits + _per_weight(SCALE_BITS, weights))
    if values.get("bits") is not None:
        check_number("bits", values["bits"], 1, 16)
        zero_point = values["bits"] if method in ("awq", "gptq") else 0
        return Quantization(method, values["bits"] + _per_weight(SCALE_BITS + zero_point, config))
    return Quantization(method)


def _per_weight(bits_per_group: float, config: Config) -> float:
    group = config.optional("group_size", low=-1) or -1  # -1 is one group per row
    return bits_per_group / group if group > 0 else 0.0
