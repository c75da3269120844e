"""Formulas that today's lectures work out for themselves."""

from gpumath.arithmetic.tiles import STRIDE_BYTES, Shape, Tile, ceil_div, tile_count, wave_count

__all__ = ["STRIDE_BYTES", "Shape", "Tile", "tile_count", "wave_count"]


def pad(size: int, multiple: int) -> int:
    return ceil_div(size, multiple) * multiple


def tile_intensity(tile: Tile, element_bytes: float) -> float:
    """FLOP per byte fetched: each step along k brings a column and a row, and uses every pair."""
    rows, columns = tile
    return 2 * rows * columns / ((rows + columns) * element_bytes)
