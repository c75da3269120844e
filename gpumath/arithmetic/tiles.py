"""Cutting a matrix product into tiles, and dealing the tiles out to SMs."""

Shape = tuple[int, int, int]  # m, n, k of C[m, n] = A[m, k] B[k, n]
Tile = tuple[int, int]

STRIDE_BYTES = 16  # tensor-core loads want every row to start on a multiple of this


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def tile_count(m: int, n: int, tile: Tile) -> int:
    return ceil_div(m, tile[0]) * ceil_div(n, tile[1])


def wave_count(tiles: int, sms: int) -> int:
    """Rounds needed when each SM works on one tile at a time."""
    return ceil_div(tiles, sms)
