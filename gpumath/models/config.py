"""A config.json as typed values, so that a missing or mistyped key is named."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gpumath.checks import check_count
from gpumath.errors import GpuMathError


@dataclass(frozen=True)
class Config:
    values: Mapping[str, Any]
    renamed: Mapping[str, str] = field(default_factory=dict)  # the usual key -> this family's

    def _key(self, usual: str) -> str:
        return usual if usual in self.values else self.renamed.get(usual, usual)

    def count(self, usual: str, low: int = 1) -> int:
        key = self._key(usual)
        if key not in self.values:
            raise GpuMathError(f"the key {key!r} is missing")
        check_count(key, self.values[key], low)
        return int(self.values[key])

    def optional(self, usual: str, low: int = 1) -> int | None:
        """None where the key is absent or null."""
        return None if self.values.get(self._key(usual)) is None else self.count(usual, low)

    def nullable(self, usual: str) -> int | None:
        """None where the key is null. It may not be absent: that would mean something else."""
        return self.optional(usual) if self._key(usual) in self.values else self.count(usual)

    def flag(self, key: str | bool) -> bool:
        """A key that holds true or false; or the answer itself, where a family has no such key."""
        value = key if isinstance(key, bool) else self.values.get(key, False)
        if not isinstance(value, bool) and (value is not None or key == "tie_word_embeddings"):
            raise GpuMathError(f"{key} must be true or false; got {value!r}")
        return bool(value)

    def items(self, key: str, kind: type) -> list[Any]:
        value = self.values.get(key)
        if value is None:
            return []
        if not isinstance(value, list) or not all(isinstance(item, kind) for item in value):
            raise GpuMathError(f"{key} must be a list of {kind.__name__}")
        return value

    def section(self, key: str) -> dict[str, Any]:
        value = self.values.get(key)
        if value is not None and not isinstance(value, dict):
            raise GpuMathError(f"{key} must be a JSON object; got {value!r}")
        return value or {}
