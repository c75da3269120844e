"""A decoder reduced to what decides its speed."""

from dataclasses import dataclass
from typing import NamedTuple

from gpumath.checks import check_count


class Quantization(NamedTuple):
    """What a quantization_config says. Bits are None where it does not settle them."""

    method: str
    packed_bits: float | None = None  # per packed weight, with its share of the scales
    packs_only_experts: bool = False


@dataclass(frozen=True)
class Model:
    name: str
    params: int
    indexed_params: int  # tables of which a token reads one row: positions, untied inputs
    output_params: int  # the matrix that scores the next token
    layer_matrix_params: int  # what quantisers pack, routed experts apart
    expert_params: int  # all routed experts
    expert_matrix_params: int  # the same without their biases
    expert_layers: int
    experts: int  # per layer; 1 for a dense model
    experts_per_token: int
    windows: tuple[int | None, ...]  # per layer, the most tokens that it attends to
    kv_per_layer: int  # elements that one token adds to one layer's cache
    is_latent: bool  # the cache holds one compressed vector a token, not a key and a value
    decode_flops_per_pair: int  # for one new token to attend to one cached token in one layer
    prefill_flops_per_pair: int
    max_positions: int | None
    quantization: Quantization | None

    @property
    def layers(self) -> int:
        return len(self.windows)

    @property
    def active_params(self) -> int:
        """All but the experts that one token does not use."""
        unused = self.experts - self.experts_per_token
        return self.params - self.expert_params * unused // self.experts

    @property
    def params_read_per_token(self) -> int:
        return self.active_params - self.indexed_params

    def experts_touched(self, tokens: int) -> float:
        """Per layer, on average, if each token picks its experts evenly at random."""
        passed_over = (1 - self.experts_per_token / self.experts) ** tokens
        return self.experts * (1 - passed_over)

    def params_read(self, tokens: int) -> float:
        """Parameters that a step must read to serve this many tokens together."""
        extra = self.experts_touched(tokens) - self.experts_per_token if tokens > 1 else 0
        return self.params_read_per_token + self.expert_params * extra / self.experts

    def attended(self, context: int) -> list[int]:
        """Per layer, the cached tokens that a new one looks at."""
        return [window if window and window < context else context for window in self.windows]

    def kv_elements(self, context: int) -> int:
        """Elements in one sequence's KV cache, all layers together."""
        check_count("context", context, low=0)
        return self.kv_per_layer * sum(self.attended(int(context)))

    def matching_bits(self) -> tuple[float, float] | None:
        """Average bits per weight of the quantised checkpoint: as stored, and as a token reads.

        What is not packed is taken to be 16-bit.
        """
        scheme = self.quantization
        if scheme is None or scheme.packed_bits is None:
            return None
        saved = 16 - scheme.packed_bits
        dense = 0 if scheme.packs_only_experts else self.layer_matrix_params
        stored = dense + self.expert_matrix_params
        read = dense + self.expert_matrix_params * self.experts_per_token / self.experts
        return 16 - saved * stored / self.params, 16 - saved * read / self.params_read_per_token
