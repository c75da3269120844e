"""Parameter counts against Hugging Face transformers, on random sizes of every family.

Needs torch and transformers. Models are built on the meta device, so nothing is allocated. Each
config is counted twice: as written, with keys left to their defaults, and as transformers saves it.
"""

import random
from typing import Any

import torch
import transformers
from transformers import AutoConfig

from gpumath import read_model
from gpumath.models.families import FAMILIES, Family
from gpumath.models.patterns import never

SIZES_PER_FAMILY = 20


def random_config(model_type: str, family: Family, draw: random.Random) -> dict[str, Any]:
    heads, layers = draw.choice([32, 64]), draw.randint(4, 13)
    values: dict[str, Any] = {
        "hidden_size": heads * draw.choice([16, 40]),
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "intermediate_size": draw.randint(50, 500),
        "vocab_size": draw.randint(300_000, 310_000),
        "max_position_embeddings": draw.randint(4096, 9000),
    }
    flags = ["tie_word_embeddings", family.qkv_bias, family.mlp_bias, family.has_qk_norms]
    flags += [family.final_norm, "attention_bias" if family.is_latent else ""]
    sometimes: dict[str, Any] = {
        key: draw.random() < 0.5 for key in flags if key and key is not True
    }
    # Any size that has a default may be given, or left to it.
    for key, default in family.defaults.items():
        if type(default) is int and key not in values and not key.startswith(("sliding", "vocab")):
            sometimes[key] = draw.choice([2, 4]) * (8 if "dim" in key or "size" in key else 1)
    sometimes.pop("num_local_experts", None)
    if family.has_experts is not never or family.one_block_a_layer:
        values |= {"num_local_experts": 16, "num_experts_per_tok": 2, "n_group": 1, "topk_group": 1}

    if family.is_latent:
        values["num_key_value_heads"] = heads
        sometimes |= {} if family.has_indexer else {"q_lora_rank": draw.choice([None, 24])}
    if family.one_block_a_layer:
        values["hybrid_override_pattern"] = "".join(draw.choices("M*-E", k=layers))
        sometimes |= {"moe_latent_size": 24, "use_bias": True, "use_conv_bias": False}
    if family.has_unlike_layers:
        sometimes |= {"attention_k_eq_v": True, "num_global_key_value_heads": 2}
        sometimes |= {"num_kv_shared_layers": 2, "use_double_wide_mlp": True}
        values["num_hidden_layers"] = layers + 6  # a borrower needs an earlier layer of its kind
        values |= {"enable_moe_block": draw.random() < 0.5, "moe_intermediate_size": 33}
    if model_type == "opt":
        sometimes["word_embed_proj_dim"] = 48
    if model_type in ("gemma4_unified_text", "glm4_moe_lite"):
        sometimes.pop("hidden_size_per_layer_input", sometimes.pop("first_k_dense_replace", None))
    values |= {key: value for key, value in sometimes.items() if draw.random() < 0.6}
    return {family.renamed.get(key, key): value for key, value in values.items()}


def their_count(config: Any) -> int:
    with torch.device("meta"):
        if type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
            built, head = transformers.AutoModelForCausalLM.from_config(config), 0
        else:  # a multimodal model's decoder, which comes without its output matrix
            built = transformers.AutoModel.from_config(config)
            head = 0 if config.tie_word_embeddings else config.vocab_size * config.hidden_size
    return int(sum(parameter.numel() for parameter in built.parameters()) + head)


def main() -> None:
    transformers.logging.set_verbosity_error()
    draw, agreed, tried = random.Random(0), 0, 0
    for model_type, family in FAMILIES.items():
        for _ in range(SIZES_PER_FAMILY if model_type in transformers.CONFIG_MAPPING else 0):
            values = random_config(model_type, family, draw)
            if "_vl_" in model_type:  # only the outer config has a default for this
                values.setdefault("tie_word_embeddings", False)
            config = AutoConfig.for_model(model_type, **values)
            theirs = their_count(config)
            ours = {
                read_model({**v, "model_type": model_type}).params
                for v in (values, config.to_dict())
            }
            agreed, tried = agreed + (ours == {theirs}), tried + 1
            if ours != {theirs}:
                print(f"{model_type}: {ours} against {theirs} for {values}")
    print(f"{agreed} of {tried} agree")


if __name__ == "__main__":
    main()
