"""Cutting a matrix product into tiles, and dealing the tiles out to SMs."""

Shape = tuple[int, int, int]  # m, n, k of C[m, n] = A[m, k] B[k, n]
Tile = tuple[int, int]

STRIDE_BYTES = 16  # tensor-core loads want every row to start on a multiple of this


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def pad(size: int, multiple: int) -> int:
    return ceil_div(size, multiple) * multiple


def tile_count(m: int, n: int, tile: Tile) -> int:
    return ceil_div(m, tile[0]) * ceil_div(n, tile[1])


def wave_count(tiles: int, sms: int) -> int:
    """Rounds needed when each SM works on one tile at a time."""
    return ceil_div(tiles, sms)


def tile_intensity(tile: Tile, element_bytes: float) -> float:
    """FLOP per byte fetched: each step along k brings a column and a row, and uses every pair."""
    rows, columns = tile
    return 2 * rows * columns / ((rows + columns) * element_bytes)
