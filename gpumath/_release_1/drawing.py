"""Its lectures drew their pictures in characters, with these."""

from itertools import zip_longest


def boxed(*compartments: list[str], width: int) -> list[str]:
    """One box, with a rule between its compartments."""
    width = max(width, *[len(line) for lines in compartments for line in lines])
    rule = f"+{'-' * (width + 2)}+"
    drawn = [rule]
    for lines in compartments:
        drawn += [*[f"| {line:<{width}} |" for line in lines], rule]
    return drawn


def grid(mark: str, count: int, per_row: int, most_rows: int) -> list[str]:
    """A mark for each thing counted, as far as there is room."""
    shown = min(count, per_row * most_rows)
    rows = [" ".join([mark] * min(per_row, shown - done)) for done in range(0, shown, per_row)]
    return rows + [f"and {count - shown:,} more"] * (count > shown)


def side_by_side(left: list[str], right: list[str]) -> str:
    width = max(map(len, left)) + 3
    return "\n".join(f"{a:<{width}}{b}".rstrip() for a, b in zip_longest(left, right, fillvalue=""))


def stacked(levels: list[str]) -> str:
    """A pyramid, its first level on top."""
    top, growth = max(map(len, levels)) + 2, 8
    base = top + growth * len(levels)
    lines = ["_" * top]
    for depth, label in enumerate(levels):
        inner = top + growth * depth
        lines += [f"/{label:^{inner + 2}}\\", f"/{'_' * (inner + 6)}\\"]
    return "\n".join(line.center(base).rstrip() for line in lines)


def binary(x: float, top: int, bottom: int, bar: int) -> str:
    """The bits of x from 2**top down to 2**bottom, with a bar after that of 2**bar."""
    top, bottom = max(top, 0), min(bottom, 0)
    bits = f"{int(abs(x) / 2.0**bottom):0{top - bottom + 1}b}"
    bits = bits[:top].lstrip("0").rjust(top) + bits[top:]
    marked = [
        bit + "." * (power == 0) + "|" * (power == bar)
        for power, bit in zip(range(top, bottom - 1, -1), bits, strict=True)
    ]
    return ("- " if x < 0 else "+ ") + "".join(marked)
