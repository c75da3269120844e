"""The parts that a layer is made of: a mixer, which looks at earlier tokens, and an MLP."""

from typing import NamedTuple

from gpumath.basics.checks import check_count
from gpumath.basics.errors import GpuMathError
from gpumath.models.config import Config
from gpumath.models.families import Family
from gpumath.models.model import Memory, Weights


class Block(NamedTuple):
    weights: list[Weights]
    memory: Memory | None = None


def _matrices(module: str, routed: bool = False, **sizes: int) -> list[Weights]:
    return [Weights(f"{module}.{name}", n, True, routed) for name, n in sizes.items() if n]


def vectors(count: int, routed: bool = False) -> list[Weights]:
    """Norms, biases, convolutions and routers, which no quantiser narrows."""
    return [Weights("", count, False, routed)]


def attention(config: Config, family: Family, kind: str) -> Block:
    hidden, heads = config.count("hidden_size"), config.count("num_attention_heads")
    head_dim, kv_heads = (
        config.optional("head_dim"),
        config.optional("num_key_value_heads") or heads,
    )
    if head_dim is None and hidden % heads:
        raise GpuMathError(f"a hidden size of {hidden} cannot be split into {heads} heads")
    if heads % kv_heads:
        raise GpuMathError(f"{heads} heads cannot share num_key_value_heads={kv_heads} evenly")
    head_dim = head_dim or hidden // heads
    q, kv = heads * head_dim, kv_heads * head_dim
    gated = q * (2 if family.output_gate else 1)
    k = 0 if config.flag("borrows_cache") else kv
    v = 0 if config.flag("keys_are_values") else k

    norms = {"": 0, "per head": head_dim * (2 if k else 1), "full width": q + kv}[family.qk_norms]
    others = norms * config.flag(family.has_qk_norms) + heads * family.sinks
    others += (gated + k + v) * config.flag(family.qkv_bias) + hidden * config.flag(family.out_bias)
    sizes = {"q_proj": gated, "k_proj": k, "v_proj": v, "o_proj": q}
    weights = _matrices(family.attention_name, False, **{n: hidden * w for n, w in sizes.items()})

    key = {"sliding_attention": "sliding_window", "chunked_attention": "attention_chunk_size"}
    window = config.optional(key[kind]) if kind in key else None
    flops = 2 * q + 2 * q  # the score, and the weighted sum of values
    memory = Memory(2 * k, 2 * kv, flops, flops, window, is_chunked=kind == "chunked_attention")
    memory = memory._replace(heads=heads, kv_heads=kv_heads, head_dim=head_dim)
    return Block(weights + vectors(others), memory)


def latent_attention(config: Config, family: Family, layer: int) -> Block:
    """MLA caches one compressed vector a token. With an indexer, it reads only the best few."""
    hidden, heads = config.count("hidden_size"), config.count("num_attention_heads")
    plain, rotary = config.count("qk_nope_head_dim"), config.count("qk_rope_head_dim")
    value, latent = config.count("v_head_dim"), config.count("kv_lora_rank")
    q_rank, cached, q = (
        config.optional("q_lora_rank") or 0,
        latent + rotary,
        heads * (plain + rotary),
    )

    query = (
        {"q_a_proj": hidden * q_rank, "q_b_proj": q_rank * q} if q_rank else {"q_proj": hidden * q}
    )
    rest = {"kv_a_proj_with_mqa": hidden * cached, "kv_b_proj": latent * heads * (plain + value)}
    weights = _matrices("self_attn", False, **query, **rest, o_proj=heads * value * hidden)
    weights += vectors(q_rank + latent + (q_rank + cached + hidden) * config.flag("attention_bias"))
    # Decode attends to the compressed vectors as they are; prefill expands them first.
    memory = Memory(cached, cached, 2 * heads * (cached + latent), 2 * (q + heads * value))
    mean_size = (plain + rotary + value) // 2  # of a key and a value, which costs the same
    memory = memory._replace(is_latent=True, heads=heads, kv_heads=heads, head_dim=mean_size)
    if family.has_indexer is None:
        return Block(weights, memory)

    memory = memory._replace(top_k=config.count("index_topk"))
    if family.has_indexer(config, layer):
        size, count = config.count("index_head_dim"), config.count("index_n_heads")
        sizes = {"wq_b": config.count("q_lora_rank") * count * size, "wk": hidden * size}
        weights += _matrices("self_attn.indexer", False, **sizes, weights_proj=hidden * count)
        weights += vectors(2 * size)
        memory = memory._replace(index_keys=size, index_flops=2 * count * size)
    return Block(weights, memory)


def linear_attention(config: Config) -> Block:
    """The gated delta rule keeps a matrix for each head, however long the context."""
    hidden, kernel = config.count("hidden_size"), config.count("linear_conv_kernel_dim")
    key_dim, value_dim = config.count("linear_key_head_dim"), config.count("linear_value_head_dim")
    heads = config.count("linear_num_value_heads")
    values = heads * value_dim
    mixed = 2 * config.count("linear_num_key_heads") * key_dim + values
    widths = {"in_proj_qkv": mixed, "in_proj_z": values, "out_proj": values}
    widths |= {"in_proj_a": heads, "in_proj_b": heads}
    weights = _matrices("linear_attn", False, **{name: hidden * n for name, n in widths.items()})
    memory = Memory(state=values * key_dim, recent=mixed * kernel)
    return Block(weights + vectors(mixed * kernel + 2 * heads + value_dim), memory)


def state_space(config: Config) -> Block:
    """Mamba-2, whose state does not grow either."""
    hidden, kernel = config.count("hidden_size"), config.count("conv_kernel")
    heads, size = config.count("mamba_num_heads"), config.count("ssm_state_size")
    inner = heads * config.count("mamba_head_dim")
    mixed = inner + 2 * config.count("n_groups") * size
    weights = _matrices("mixer", in_proj=hidden * (inner + mixed + heads), out_proj=inner * hidden)
    others = mixed * (kernel + config.flag("use_conv_bias")) + 3 * heads + inner
    others += (inner + mixed + heads + hidden) * config.flag("use_bias")
    return Block(weights + vectors(others), Memory(state=inner * size, recent=mixed * kernel))


def mlp(config: Config, family: Family, width: int, module: str = "") -> list[Weights]:
    hidden, names = config.count("hidden_size"), family.mlp_matrices
    biases = ((len(names) - 1) * width + hidden) * config.flag(family.mlp_bias)
    sizes = dict.fromkeys(names, hidden * width)
    return _matrices(module or family.mlp_name, False, **sizes) + vectors(biases)


def dense_mlp(config: Config, family: Family) -> list[Weights]:
    if family.default_mlp_ratio and config.optional("intermediate_size") is None:
        return mlp(config, family, family.default_mlp_ratio * config.count("hidden_size"))
    return mlp(config, family, config.count(family.dense_width))


def experts(config: Config, family: Family) -> list[Weights]:
    """Routed experts with their router, and perhaps a shared MLP that every token reads."""
    hidden, count = config.count("hidden_size"), config.count("num_local_experts")
    check_count("num_experts_per_tok", config.count("num_experts_per_tok"), high=count)
    width, names = config.count(family.expert_width), family.mlp_matrices
    narrow = config.optional("moe_latent_size")
    module = "experts" if family.experts_beside_mlp else f"{family.mlp_name}.experts"

    sizes = dict.fromkeys(names, count * (narrow or hidden) * width)
    weights = _matrices(f"{module}.0", True, **sizes) + vectors(count * hidden)
    if family.expert_bias:
        weights += vectors(count * ((len(names) - 1) * width + hidden), True) + vectors(count)
    if narrow:
        both = dict.fromkeys(["fc1_latent_proj", "fc2_latent_proj"], hidden * narrow)
        weights += _matrices(family.mlp_name, False, **both)
        weights += vectors((hidden + narrow) * config.flag(family.mlp_bias))
    if shared := family.shared_width(config):
        weights += mlp(config, family, shared, f"{family.mlp_name}.shared_experts")
    return weights + vectors(hidden * family.shared_gate)
