"""What training costs, in time and in memory, with Adam in mixed precision."""

from dataclasses import dataclass

from gpumath.arithmetic.card import Card, check_card
from gpumath.arithmetic.collectives import MOST_GPUS
from gpumath.arithmetic.roofline import LARGEST_COUNT
from gpumath.basics.checks import check_count, check_number
from gpumath.basics.names import unknown
from gpumath.basics.notebook_table import Tabled
from gpumath.models.model import Model, check_model

FLOP_PER_WEIGHT = 6  # 2 forward, and 4 backward
# Bytes a parameter, in the order in which ZeRO's stages 1, 2 and 3 share them out.
OPTIMISER, GRADIENT, WEIGHT = 12, 2, 2
# Bytes that a layer keeps for each token: per unit of width, and per score. These are
# Korthikanti et al.'s, for GPT's block.
KEPT = {"plain": (34, 5), "fused": (34, 0), "recomputed": (2, 0)}


@dataclass(frozen=True)
class TrainingTime(Tabled):
    SHOWN = "flops_per_token tokens_per_second seconds gpu_hours"

    flops_per_token: float
    attention_flops: float  # part of that
    tokens_per_second: float  # of all the GPUs
    seconds: float
    gpu_hours: float


def training_time(
    card: Card, model: Model, tokens: float, gpus: int = 1, mfu: float = 0.4, context: int = 0
) -> TrainingTime:
    """At a given share of the 16-bit peak. With no `context`, attention is left out."""
    check_card(card)
    check_model(model, context)
    check_number("tokens", tokens, 1, LARGEST_COUNT)
    check_count("gpus", gpus, high=MOST_GPUS)
    check_number("mfu", mfu, high=1)
    attention = model.training_attention_flops(int(context))
    flops = FLOP_PER_WEIGHT * model.active_params + attention
    speed = float(mfu) * int(gpus) * card.peak_flops("fp16") / flops
    seconds = float(tokens) / speed
    return TrainingTime(flops, attention, speed, seconds, int(gpus) * seconds / 3600)


@dataclass(frozen=True)
class TrainingMemory(Tabled):
    """On one GPU."""

    SHOWN = "weight_bytes gradient_bytes optimiser_bytes activation_bytes bytes"

    weight_bytes: float
    gradient_bytes: float
    optimiser_bytes: float
    activation_bytes: float
    working_bytes: float  # the one layer that is being gathered or recomputed

    @property
    def state_bytes(self) -> float:
        return self.weight_bytes + self.gradient_bytes + self.optimiser_bytes

    @property
    def bytes(self) -> float:
        return self.state_bytes + self.activation_bytes + self.working_bytes


def training_memory(
    model: Model,
    gpus: int = 1,
    stage: int = 0,
    batch: int = 1,
    context: int = 0,
    activations: str = "fused",
) -> TrainingMemory:
    """With `batch` sequences on each GPU. Activations are those of a GPT of the model's size."""
    check_model(model, context)
    check_count("gpus", gpus, high=MOST_GPUS)
    check_count("stage", stage, low=0, high=3)
    check_count("batch", batch)
    if activations not in KEPT:
        raise unknown("kind of activations", str(activations), KEPT)
    optimiser, gradients, weights = (
        size * model.params / (int(gpus) if stage >= shared_from else 1)
        for shared_from, size in enumerate([OPTIMISER, GRADIENT, WEIGHT], 1)
    )
    per_width, per_score = KEPT[activations]
    tokens, scores = int(batch) * int(context), model.attention_layers * model.heads * int(context)
    kept = tokens * (per_width * model.width * model.layers + per_score * scores)
    working = tokens * KEPT["fused"][0] * model.width if activations == "recomputed" else 0.0
    if stage == 3 and gpus > 1 and model.layers:
        working += (WEIGHT + GRADIENT) * model.params / model.layers
    return TrainingMemory(weights, gradients, optimiser, kept, working)
