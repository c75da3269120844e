"""Parameter counts against Hugging Face transformers, on random sizes of every family.

Needs torch and transformers. Models are built on the meta device, so nothing is allocated.
"""

import random
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from gpumath.models.count import count_model
from gpumath.models.families import FAMILIES

SIZES_PER_FAMILY = 20


def random_config(model_type: str, draw: random.Random) -> dict[str, Any]:
    heads, layers = draw.choice([4, 8, 12]), draw.randint(2, 9)
    values: dict[str, Any] = {
        "hidden_size": heads * draw.choice([16, 40]),
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "intermediate_size": draw.randint(50, 500),
        "vocab_size": draw.randint(60_000, 70_000),
        "max_position_embeddings": draw.randint(4096, 9000),
    }
    sometimes: dict[str, Any] = {"tie_word_embeddings": draw.random() < 0.5}
    if model_type not in ("gpt2", "opt"):
        sometimes["attention_bias"] = draw.random() < 0.5
    if model_type == "opt":
        sometimes["word_embed_proj_dim"] = 48
        for flag in ("do_layer_norm_before", "enable_bias"):
            sometimes[flag] = draw.random() < 0.5
    elif model_type.startswith("deepseek"):
        values |= {"q_lora_rank": draw.choice([None, 24]), "kv_lora_rank": 20, "v_head_dim": 12}
        values |= {"qk_nope_head_dim": 10, "qk_rope_head_dim": 8, "num_key_value_heads": heads}
        values |= {
            "first_k_dense_replace": draw.randint(0, 2),
            "n_shared_experts": draw.randint(1, 2),
        }
    elif model_type not in ("gpt2", "gpt_neox"):
        values["num_key_value_heads"] = draw.choice([1, 2, 4])
        sometimes["head_dim"] = draw.choice([16, 64])
    if model_type == "llama":
        sometimes["mlp_bias"] = True
    if model_type == "qwen3_moe":
        sometimes |= {"decoder_sparse_step": 2, "mlp_only_layers": [1]}
    if model_type in ("mixtral", "qwen3_moe", "gpt_oss", "deepseek_v2", "deepseek_v3"):
        values |= {"num_local_experts": 16, "num_experts_per_tok": 2, "moe_intermediate_size": 33}
    values |= {key: value for key, value in sometimes.items() if draw.random() < 0.6}
    renamed = FAMILIES[model_type].renamed
    return {renamed.get(key, key): value for key, value in values.items()}


def main() -> None:
    draw, agreed, tried = random.Random(0), 0, 0
    for model_type in [name for name, family in FAMILIES.items() if not family.nested_in]:
        for _ in range(SIZES_PER_FAMILY):
            values = random_config(model_type, draw)
            with torch.device("meta"):
                built = AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **values))
            theirs = sum(parameter.numel() for parameter in built.parameters())
            ours = count_model(model_type, {"model_type": model_type, **values}).params
            agreed, tried = agreed + (ours == theirs), tried + 1
            if ours != theirs:
                print(f"{model_type}: {ours:,} against {theirs:,} for {values}")
    print(f"{agreed} of {tried} agree")


if __name__ == "__main__":
    main()
