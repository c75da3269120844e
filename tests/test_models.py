"""Reading configs, counting parameters, and the decode ledger."""

import csv
import json
import random
import sys

import huggingface_hub
import pytest
from conftest import CARDS, shared

from gpumath import GpuMathError, decode_step, read_model
from gpumath.models.builtin import BUILT_IN
from gpumath.models.count import count_model
from gpumath.models.decode import Serving

A100, LLAMA = CARDS["a100"], read_model("Llama-2-7B")
CONFIG = BUILT_IN["Llama-2-7B"]


def expected(kind):
    rows = csv.DictReader(shared("model-configs/expected.csv").read_text().splitlines())
    return [
        (shared(f"model-configs/{row['name']}.json"), row) for row in rows if row["expect"] == kind
    ]


def test_every_real_decoder_is_exact(lecture):
    assert len(expected("ok")) == 16
    for path, row in expected("ok"):
        model = read_model(path)
        ours = {
            "total_params": model.params,
            "active_params": model.active_params,
            "params_read_per_token": model.params_read_per_token,
            "routed_expert_params": model.expert_params,
            "kv_elements_per_token": model.kv_elements(1),
            "kv_elements_32768": model.kv_elements(32768),
            "max_positions": model.max_positions,
        }
        assert ours == {name: int(row[name]) for name in ours}, path.name
        if row["checkpoint_bytes"]:
            stored = model.matching_bits()[0] * model.params / 8
            assert stored == pytest.approx(int(row["checkpoint_bytes"]), abs=1)
        text = lecture(3, "--demo", 4, 5, "--model", path).text
        assert f"{model.params:,}" in text
        assert (f"with {row['quant_method']}," in text) == bool(row["quant_method"])


def test_other_architectures_are_refused_by_name():
    assert len(expected("refuse")) == 3
    for path, row in expected("refuse"):
        with pytest.raises(GpuMathError, match=f"model_type '{row['model_type']}'"):
            read_model(path)


def test_built_in_models_match_the_real_files():
    files = {"Llama-2-7B": "llama-2-7b-awq", "Mistral-7B": "mistral-7b-v0.1", "GPT-2": "gpt2"}
    for name in BUILT_IN.keys() - {"Llama-3-70B"}:
        ours, real = (
            read_model(name),
            read_model(shared(f"model-configs/{files.get(name, name.lower())}.json")),
        )
        for field in (
            "params",
            "params_read_per_token",
            "windows",
            "kv_per_layer",
            "max_positions",
        ):
            assert getattr(ours, field) == getattr(real, field)


def test_llama_3_70b_by_hand():
    layer = 2 * 8192 * 8192 + 2 * 8192 * 1024 + 3 * 8192 * 28672 + 2 * 8192
    assert read_model("llama 3 70b").params == 80 * layer + 2 * 128256 * 8192 + 8192


@pytest.mark.parametrize(
    ("changes", "windows"),
    [
        ({"model_type": "mistral"}, (4096,) * 3),
        ({"model_type": "mistral", "sliding_window": None}, (None,) * 3),
        ({"model_type": "qwen2", "sliding_window": 9}, (None,) * 3),
        (
            {
                "model_type": "qwen2",
                "sliding_window": 9,
                "use_sliding_window": True,
                "max_window_layers": 1,
            },
            (None, 9, 9),
        ),
        ({"model_type": "gemma3_text", "sliding_window_pattern": 2}, (4096, None, 4096)),
        (
            {"model_type": "gemma2", "layer_types": ["full_attention"] * 2 + ["sliding_attention"]},
            (None, None, 4096),
        ),
    ],
)
def test_which_layers_slide(changes, windows):
    assert count_model("m", {**CONFIG, "num_hidden_layers": 3, **changes}).windows == windows


@pytest.mark.parametrize(
    ("scheme", "bits"),
    [
        ({"quant_method": "gptq", "bits": 4, "group_size": -1}, 4),
        ({"quant_method": "awq", "bits": 4, "group_size": 32}, 4.625),
        ({"quant_method": "bitsandbytes", "load_in_4bit": True}, 4.5),
        (
            {
                "quant_method": "compressed-tensors",
                "config_groups": {"g": {"weights": {"num_bits": 8}}},
            },
            8,
        ),
        ({"quant_method": "new"}, None),
    ],
)
def test_quantisation_schemes(scheme, bits):
    assert (
        count_model("m", {**CONFIG, "quantization_config": scheme}).quantization.packed_bits == bits
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_files_as_people_save_them(tmp_path, encoding):
    (tmp_path / "config.json").write_text(json.dumps(CONFIG, indent=1), encoding, newline="\r\n")
    assert (
        read_model(tmp_path).params == read_model(tmp_path / "config.json").params == 6_738_415_616
    )


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (
            json.dumps({k: v for k, v in CONFIG.items() if k != "hidden_size"}),
            "'hidden_size' is missing",
        ),
        (json.dumps({**CONFIG, "vocab_size": "32000"}), "vocab_size must be a number"),
        (json.dumps({**CONFIG, "hidden_size": None}), "hidden_size must be a number"),
        (json.dumps({**CONFIG, "num_hidden_layers": 10**8}), "number of layers"),
        (json.dumps({**CONFIG, "tie_word_embeddings": "no"}), "true or false"),
        (json.dumps({**CONFIG, "layer_types": ["mamba"]}), "layer_types"),
        (json.dumps({**CONFIG, "quantization_config": 4}), "quantization_config must be"),
        (json.dumps({**CONFIG, "model_type": ["llama"]}), "model_type"),
        (json.dumps({**CONFIG, "num_key_value_heads": 5}), "cannot share"),
        (json.dumps({**CONFIG, "tie_word_embeddings": None}), "true or false"),
        ("{}", "'model_type' is missing"),
        ("[]", "one JSON object"),
        ('{"a": 1,\n}', "broken JSON.*line"),
        ("", "broken JSON"),
        (" " * 10_000_001, "over 10 MB"),
    ],
    ids=range(15),
)
def test_broken_files_name_the_cause(tmp_path, content, words):
    (tmp_path / "config.json").write_text(content)
    with pytest.raises(GpuMathError, match=f"config.json: .*{words}"):
        read_model(tmp_path)


def test_missing_files_are_not_taken_for_hub_ids(tmp_path):
    with pytest.raises(GpuMathError, match="no file or folder"):
        read_model("models/config.json")
    with pytest.raises(GpuMathError, match="holds no config"):
        read_model(tmp_path)


def test_the_hub_is_asked_for_the_config_alone(monkeypatch, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    files = {("some/model", "config.json"): str(tmp_path / "config.json")}
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *asked: files[asked])
    assert read_model("some/model").params == 6_738_415_616
    with pytest.raises(GpuMathError, match="the hub gave no config"):
        read_model("some/other")
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(GpuMathError, match="hub extra"):
        read_model("some/model")


def test_the_ledger_by_hand():
    step = decode_step(CARDS["h100"], LLAMA, 8, 1000, weight_bits=4.5, kv_bits=8, dtype="fp8")
    assert step.weight_bytes == 6_607_343_616 * 4.5 / 8
    assert step.kv_bytes == 8 * 1000 * 32 * 2 * 4096
    assert step.flops == 8 * (2 * 6_607_343_616 + 4 * 4096 * 32 * 1000)
    assert step.compute_seconds == pytest.approx(step.flops / 1978.9e12, rel=1e-4)
    assert step.floor_seconds == pytest.approx((step.weight_bytes + step.kv_bytes) / 3350e9)


def test_experts_touched_against_a_simulation():
    draw, mixtral = random.Random(0), read_model("mixtral-8x7b")
    trials = [len({e for _ in range(4) for e in draw.sample(range(8), 2)}) for _ in range(4000)]
    assert mixtral.experts_touched(4) == pytest.approx(sum(trials) / 4000, rel=0.01)
    assert decode_step(A100, mixtral).weight_bytes == 2 * 12_748_853_248
    assert decode_step(A100, mixtral, 10**6).weight_bytes == 2 * (46_702_792_704 - 131_072_000)


def test_the_ridge_and_the_end_of_memory_are_first_crossings():
    draw = random.Random(3)
    for _ in range(40):
        model, card = read_model(draw.choice(list(BUILT_IN))), draw.choice(list(CARDS.values()))
        serving = Serving(card, model, draw.choice([1, 30, 4096]), draw.choice([4, 16]))
        ridge, most = serving.ridge_batch(), serving.largest_batch()
        assert serving.step(ridge or 10**9).bound == ("compute" if ridge else "memory")
        assert ridge in (None, 1) or serving.step(ridge - 1).bound == "memory"
        assert not serving.step(most + 1).fits and (most == 0 or serving.step(most).fits)


def test_prefill_counts_each_pair_within_the_window():
    model = count_model("m", {**CONFIG, "model_type": "mistral", "sliding_window": 5})
    pairs, head = sum(min(token, 5) for token in range(1, 13)), 32000 * 4096
    flops = 2 * 12 * (6_607_343_616 - head) + 2 * head + 32 * pairs * 4 * 4096
    assert Serving(A100, model, 0).prefill(12).flops == flops


@pytest.mark.parametrize(
    "bad", [{"batch": 0}, {"context": -1}, {"weight_bits": 0}, {"kv_bits": "8"}]
)
def test_bad_arguments(bad):
    with pytest.raises(GpuMathError, match=next(iter(bad))):
        decode_step(A100, LLAMA, **bad)
