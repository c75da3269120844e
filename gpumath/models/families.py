"""What config.json leaves unsaid about each model_type, as differences from Llama.

To add a family, add an entry to FAMILIES. The rules follow the model classes of Hugging Face
transformers, and benchmarks/check_models.py compares the two.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from gpumath.models.config import Config

LayerRule = Callable[[Config, int], bool]  # does it apply to this layer, counted from 0?


def never(config: Config, layer: int) -> bool:
    return False


def always(config: Config, layer: int) -> bool:
    return True


def even_layers(config: Config, layer: int) -> bool:
    return layer % 2 == 0


def all_but_every_nth(config: Config, layer: int) -> bool:
    return (layer + 1) % config.count("sliding_window_pattern") != 0


def if_switched_on(config: Config, layer: int) -> bool:
    return config.flag("use_sliding_window")


def late_layers_if_switched_on(config: Config, layer: int) -> bool:
    return if_switched_on(config, layer) and layer >= config.count("max_window_layers", low=0)


def after_the_dense_layers(config: Config, layer: int) -> bool:
    on_step = layer % (config.optional("moe_layer_freq") or 1) == 0
    return on_step and layer >= config.count("first_k_dense_replace", low=0)


def every_sparse_step(config: Config, layer: int) -> bool:
    on_step = (layer + 1) % config.count("decoder_sparse_step") == 0
    return on_step and layer not in config.items("mlp_only_layers", int)


@dataclass(frozen=True)
class Family:
    """A bias is True, False, or the config key that decides it."""

    defaults: Mapping[str, Any] = field(default_factory=dict)  # for keys that a file may omit
    renamed: Mapping[str, str] = field(default_factory=dict)  # the usual key -> this family's
    nested_in: str | None = None  # the key that holds the decoder of a multimodal model

    latent_attention: bool = False  # MLA: one compressed vector is cached, not K and V
    qkv_bias: bool | str = False
    out_bias: bool | str = False
    qk_norms: bool = False
    sinks: bool = False  # one learned value per query head
    slides: LayerRule = never

    mlp_matrices: int = 3  # gate, up and down
    mlp_bias: bool | str = False
    default_mlp_ratio: int | None = None  # of the MLP's width to hidden, if none is given
    has_experts: LayerRule = never
    expert_width: str = "intermediate_size"
    router_bias: bool = False

    norms_per_layer: int = 2
    norm_vectors: int = 1  # RMSNorm has a weight; LayerNorm has a bias too
    final_norm: bool | str = True
    learned_positions: int | None = None  # rows of the position table beyond the context limit


ONE_KV_HEAD_EACH = {"num_key_value_heads": None}
TIED = {"tie_word_embeddings": True}

OPTIONAL_BIAS = Family(qkv_bias="attention_bias", out_bias="attention_bias")
QWEN3 = replace(
    OPTIONAL_BIAS,
    defaults={"head_dim": 128, "sliding_window": 4096},
    qk_norms=True,
    slides=late_layers_if_switched_on,
)
GEMMA2 = replace(
    OPTIONAL_BIAS,
    defaults={**TIED, "head_dim": 256, "sliding_window": 4096},
    norms_per_layer=4,
    slides=even_layers,
)
GEMMA3 = replace(
    GEMMA2,
    # Its files omit every value that equals the default.
    defaults={
        **GEMMA2.defaults,
        "vocab_size": 262_208,
        "hidden_size": 2304,
        "intermediate_size": 9216,
        "num_hidden_layers": 26,
        "num_attention_heads": 8,
        "num_key_value_heads": 4,
        "max_position_embeddings": 131_072,
        "sliding_window_pattern": 6,
    },
    qk_norms=True,
    slides=all_but_every_nth,
)
DEEPSEEK = replace(
    OPTIONAL_BIAS,
    renamed={"num_local_experts": "n_routed_experts"},
    latent_attention=True,
    has_experts=after_the_dense_layers,
    expert_width="moe_intermediate_size",
)
CLASSIC = Family(qkv_bias=True, out_bias=True, mlp_bias=True, mlp_matrices=2, norm_vectors=2)

FAMILIES = {
    "llama": replace(OPTIONAL_BIAS, defaults=ONE_KV_HEAD_EACH, mlp_bias="mlp_bias"),
    "mistral": Family(defaults={"sliding_window": 4096}, slides=always),
    "mixtral": Family(slides=always, has_experts=always),
    "phi3": Family(defaults=ONE_KV_HEAD_EACH, slides=always),
    "qwen2": Family(
        defaults={"sliding_window": 4096}, qkv_bias=True, slides=late_layers_if_switched_on
    ),
    "qwen3": QWEN3,
    "qwen3_moe": replace(
        QWEN3,
        defaults={"sliding_window": 4096, "decoder_sparse_step": 1},
        renamed={"num_local_experts": "num_experts"},
        slides=if_switched_on,
        has_experts=every_sparse_step,
        expert_width="moe_intermediate_size",
    ),
    "gemma2": GEMMA2,
    "gemma3_text": GEMMA3,
    "gemma3": replace(GEMMA3, nested_in="text_config"),
    "deepseek_v2": DEEPSEEK,
    "deepseek_v3": DEEPSEEK,
    "gpt_oss": replace(
        OPTIONAL_BIAS,
        defaults={"attention_bias": True, "head_dim": 64, "sliding_window": 128},
        sinks=True,
        slides=even_layers,
        has_experts=always,
        mlp_bias=True,
        router_bias=True,
    ),
    "gpt2": replace(
        CLASSIC,
        defaults={**ONE_KV_HEAD_EACH, **TIED},
        renamed={
            "hidden_size": "n_embd",
            "num_hidden_layers": "n_layer",
            "num_attention_heads": "n_head",
            "max_position_embeddings": "n_positions",
            "intermediate_size": "n_inner",
        },
        default_mlp_ratio=4,
        learned_positions=0,
    ),
    "gpt_neox": replace(
        CLASSIC,
        defaults={**ONE_KV_HEAD_EACH, "attention_bias": True},
        qkv_bias="attention_bias",
        out_bias="attention_bias",
    ),
    "opt": replace(
        CLASSIC,
        defaults={**ONE_KV_HEAD_EACH, **TIED, "enable_bias": True, "do_layer_norm_before": True},
        renamed={"intermediate_size": "ffn_dim"},
        qkv_bias="enable_bias",
        out_bias="enable_bias",
        mlp_bias="enable_bias",
        final_norm="do_layer_norm_before",
        learned_positions=2,
    ),
}
