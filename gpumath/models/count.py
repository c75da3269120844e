"""Counting a decoder's parameters from its config, matrix by matrix."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gpumath.checks import check_count
from gpumath.errors import GpuMathError
from gpumath.models.config import Config
from gpumath.models.families import FAMILIES, Family
from gpumath.models.model import Model
from gpumath.models.quantization import read_quantization

MOST_LAYERS = 10_000


class Attention(NamedTuple):
    matrices: int
    vectors: int  # biases, norms and sinks
    kv_elements: int
    decode_flops_per_pair: int
    prefill_flops_per_pair: int


def count_model(name: str, values: Mapping[str, Any]) -> Model:
    family = family_of(values)
    outer = Config(values)
    if family.nested_in:
        if not outer.section(family.nested_in):
            raise GpuMathError(f"the key {family.nested_in!r} is missing")
        values = {**values, **outer.section(family.nested_in)}
    config = Config({**family.defaults, **values}, family.renamed)

    hidden, layers = config.count("hidden_size"), config.count("num_hidden_layers")
    check_count("the number of layers", layers, high=MOST_LAYERS)
    attention = (latent_attention if family.latent_attention else plain_attention)(config, family)
    norm = family.norm_vectors * hidden
    matrices = layers * attention.matrices
    others = layers * (attention.vectors + family.norms_per_layer * norm)
    others += norm * config.flag(family.final_norm)

    expert_layers = sum(family.has_experts(config, layer) for layer in range(layers))
    if dense_layers := layers - expert_layers:
        weights, biases = mlp(config, family, dense_width(config, family))
        matrices += dense_layers * weights
        others += dense_layers * biases

    experts, experts_per_token, expert_matrices, expert_biases = 1, 1, 0, 0
    if expert_layers:
        experts = config.count("num_local_experts")
        experts_per_token = config.count("num_experts_per_tok")
        check_count("num_experts_per_tok", experts_per_token, high=experts)
        weights, biases = mlp(config, family, config.count(family.expert_width))
        expert_matrices = expert_layers * experts * weights
        expert_biases = expert_layers * experts * biases
        matrices += expert_layers * (config.optional("n_shared_experts", low=0) or 0) * weights
        others += expert_layers * experts * (hidden + family.router_bias)

    table_width = config.optional("word_embed_proj_dim") or hidden
    if table_width != hidden:
        others += 2 * table_width * hidden  # projections into and out of the narrower table
    table = config.count("vocab_size") * table_width
    indexed = 0 if config.flag("tie_word_embeddings") else table
    if family.learned_positions is not None:
        indexed += (config.count("max_position_embeddings") + family.learned_positions) * hidden

    return Model(
        name=name,
        params=matrices + others + expert_matrices + expert_biases + table + indexed,
        indexed_params=indexed,
        output_params=table,
        layer_matrix_params=matrices,
        expert_params=expert_matrices + expert_biases,
        expert_matrix_params=expert_matrices,
        expert_layers=expert_layers,
        experts=experts,
        experts_per_token=experts_per_token,
        windows=windows(config, family, layers),
        kv_per_layer=attention.kv_elements,
        is_latent=family.latent_attention,
        decode_flops_per_pair=attention.decode_flops_per_pair,
        prefill_flops_per_pair=attention.prefill_flops_per_pair,
        max_positions=config.optional("max_position_embeddings"),
        quantization=read_quantization(config.section("quantization_config")),
    )


def family_of(values: Mapping[str, Any]) -> Family:
    if "model_type" not in values:
        raise GpuMathError("the key 'model_type' is missing; is this a model's config.json?")
    model_type = values["model_type"]
    if not isinstance(model_type, str) or model_type not in FAMILIES:
        raise GpuMathError(
            f"model_type {model_type!r} is not a decoder family that gpumath can count. "
            f"It knows {', '.join(FAMILIES)}."
        )
    return FAMILIES[model_type]


def plain_attention(config: Config, family: Family) -> Attention:
    hidden, heads = config.count("hidden_size"), config.count("num_attention_heads")
    head_dim, kv_heads = (
        config.optional("head_dim"),
        config.nullable("num_key_value_heads") or heads,
    )
    if head_dim is None and hidden % heads:
        raise GpuMathError(f"a hidden size of {hidden} cannot be split into {heads} heads")
    if heads % kv_heads:
        raise GpuMathError(f"{heads} heads cannot share num_key_value_heads={kv_heads} evenly")
    head_dim = head_dim or hidden // heads
    q_width, kv_width = heads * head_dim, kv_heads * head_dim
    vectors = (
        (q_width + 2 * kv_width) * config.flag(family.qkv_bias)
        + hidden * config.flag(family.out_bias)
        + 2 * head_dim * family.qk_norms
        + heads * family.sinks
    )
    flops = 2 * q_width + 2 * q_width  # the score, and the weighted sum of values
    return Attention(hidden * 2 * (q_width + kv_width), vectors, 2 * kv_width, flops, flops)


def latent_attention(config: Config, family: Family) -> Attention:
    hidden, heads = config.count("hidden_size"), config.count("num_attention_heads")
    plain, rotary = config.count("qk_nope_head_dim"), config.count("qk_rope_head_dim")
    value, latent = config.count("v_head_dim"), config.count("kv_lora_rank")
    q_rank = config.nullable("q_lora_rank") or 0
    cached = latent + rotary

    query = hidden * q_rank + (q_rank or hidden) * heads * (plain + rotary)
    matrices = query + hidden * cached + latent * heads * (plain + value) + heads * value * hidden
    biases = (q_rank + cached) * config.flag(family.qkv_bias) + hidden * config.flag(
        family.out_bias
    )
    # Decode attends to the compressed vectors as they are; prefill expands them first.
    decode_flops, prefill_flops = (
        2 * heads * (cached + latent),
        2 * heads * (plain + rotary + value),
    )
    return Attention(matrices, q_rank + latent + biases, cached, decode_flops, prefill_flops)


def dense_width(config: Config, family: Family) -> int:
    if family.default_mlp_ratio and config.optional("intermediate_size") is None:
        return family.default_mlp_ratio * config.count("hidden_size")
    return config.count("intermediate_size")


def mlp(config: Config, family: Family, width: int) -> tuple[int, int]:
    """The weights and the biases of one MLP, or of one expert."""
    hidden = config.count("hidden_size")
    biases = (family.mlp_matrices - 1) * width + hidden
    return family.mlp_matrices * hidden * width, biases * config.flag(family.mlp_bias)


def windows(config: Config, family: Family, layers: int) -> tuple[int | None, ...]:
    kinds = config.items("layer_types", str)
    if kinds and (len(kinds) != layers or set(kinds) - {"sliding_attention", "full_attention"}):
        raise GpuMathError(
            f"layer_types must say sliding_attention or full_attention for each of {layers} layers"
        )
    slides = [kind == "sliding_attention" for kind in kinds]
    slides = slides or [family.slides(config, layer) for layer in range(layers)]
    window = config.optional("sliding_window") if any(slides) else None
    return tuple(window if sliding else None for sliding in slides)
