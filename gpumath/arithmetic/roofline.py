"""The roofline: work and bytes each take time, and the longer of the two is a floor."""

from dataclasses import dataclass


def attainable(peak: float, bandwidth: float, intensity: float) -> float:
    return min(peak, bandwidth * intensity)


@dataclass(frozen=True)
class Kernel:
    """Some work, on a machine with one peak and one bandwidth."""

    flops: float
    bytes: float
    peak: float
    bandwidth: float

    @property
    def intensity(self) -> float:
        return self.flops / self.bytes

    @property
    def compute_seconds(self) -> float:
        return self.flops / self.peak

    @property
    def memory_seconds(self) -> float:
        return self.bytes / self.bandwidth

    @property
    def floor_seconds(self) -> float:
        return max(self.compute_seconds, self.memory_seconds)

    @property
    def bound(self) -> str:
        return "memory" if self.memory_seconds > self.compute_seconds else "compute"

    @property
    def rate(self) -> float:
        return attainable(self.peak, self.bandwidth, self.intensity)


def roof_outline(
    peak: float, bandwidth: float, low: float, high: float
) -> list[tuple[float, float]]:
    """The corners of a roof between two intensities, as (intensity, rate)."""
    ridge = peak / bandwidth
    corners = [low, ridge, high] if low < ridge < high else [low, high]
    return [(intensity, attainable(peak, bandwidth, intensity)) for intensity in corners]
