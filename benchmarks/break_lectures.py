"""Break the course in one place at a time, in a copy, and see that a test fails each time.

The transcripts are left out, as they would fail for any change at all.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ONE, TWO, THREE, FOUR, FIVE, SIX, SEVEN = (path.name for path in sorted(ROOT.glob("0[1-7]_*.py")))
DECODE, DATASHEET = "gpumath/models/inference.py", "gpumath/arithmetic/datasheet.py"
TESTS = ["tests/test_formulas.py", "tests/test_syllabus.py", "tests/test_later_formulas.py"]

# What goes wrong, where, the text that is there, and what takes its place.
BREAKS = [
    ("P = C V f", ONE, "voltage**2", "voltage"),
    ("a token's joules ignore the batch", ONE, 'amount(batch, "tokens")', 'amount(1, "tokens")'),
    ("a key is doubled", ONE, "watts / dram * READ,", "watts / dram * READ * 2,"),
    ("a key is flipped", TWO, 'card.has_tensor("fp8"),', 'not card.has_tensor("fp8"),'),
    ("an FMA is one FLOP", TWO, 'amount(2, "FLOP/FMA")', 'amount(1, "FLOP/FMA")'),
    ("agrees is disagrees", DATASHEET, "fmt)) > TOLERANCE", "fmt)) < TOLERANCE"),
    ("tokens_per_second ignores the batch", DECODE, "self.batch / self.floor", "1 / self.floor"),
    (
        "prefill rereads the weights",
        DECODE,
        "model.bytes_read(tokens, ",
        "tokens * model.bytes_read(1, ",
    ),
    ("the napkin reads every expert", THREE, "(model.active_params, model", "(model.params, model"),
    ("the ridge is upside down", THREE, "show(Ridge=ridge)", "show(Ridge=dram / peak)"),
    ("the napkin's Fits is inverted", THREE, '"yes" if fits else "no"', '"no" if fits else "yes"'),
    ("a batch's Fits is inverted", THREE, '"yes" if step.fits', '"yes" if not step.fits'),
    ("the highest limit binds", THREE, "lowest = min(", "lowest = max("),
    ("the smallest loss is the largest", THREE, "{max(losses,", "{min(losses,"),
    ("a choice is flipped", THREE, "traffic < peak / dram else", "traffic > peak / dram else"),
    ("the time ignores waves", FOUR, "time = float(rounds) * ", "time = "),
    ("waves round down", FOUR, '"tiles/wave")).round_up()', '"tiles/wave")).round_down()'),
    ("B's stride is A's", FOUR, '"B": n * width', '"B": k * width'),
    ("a thread waits for a byte", FIVE, 'amount(FLOAT, "B/thread")).', 'amount(1, "B/thread")).'),
    ("the largest limit decides", FIVE, "blocks = smaller(*", "blocks = max(*"),
    ("the lowest floor binds", FIVE, "return max(floors, key", "return min(floors, key"),
    ("the ladder forgets its blocks", FIVE, "(SIDE / side) ** 2", "(SIDE / side)"),
    ("the cache counts every head", SIX, "numbers_in(m, m.kv_heads)", "numbers_in(m, m.heads)"),
    ("the scores move twice", SIX, "traffic = ends + 4 * scores", "traffic = ends + 2 * scores"),
    ("the mix is never shrunk", SIX, "mix = shrink * mix +", "mix = mix +"),
    ("the mask hides the token itself", SIX, "(len(q), 1)]", "(len(q), 2)]"),
    ("training has no backward pass", SEVEN, 'amount(6, "FLOP/token")', 'amount(2, "FLOP/token")'),
    ("the ring adds on both laps", SEVEN, "if step < n - 1:", "if step < n:"),
    ("it fits when it does not", SEVEN, "if held > room:", "if held < room:"),
    (
        "the bubble counts every stage",
        SEVEN,
        "(amount(gpus) - 1) / pieces",
        "amount(gpus) / pieces",
    ),
]


def is_caught(file: str, old: str, new: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(ROOT, Path(folder, "copy"), ignore=shutil.ignore_patterns(".*"))
        (copy / file).write_text((ROOT / file).read_text("utf-8").replace(old, new), "utf-8")
        command = [sys.executable, "-m", "pytest", "-x", *TESTS]
        return subprocess.run(command, cwd=copy, capture_output=True).returncode == 1


def main() -> None:
    if is_caught(ONE, "", ""):
        sys.exit("the tests fail with nothing broken")
    caught = 0
    for name, *change in BREAKS:
        caught += (found := is_caught(*change))
        print(f"{'caught' if found else 'MISSED'}  {name}", flush=True)
    print(f"{caught} of {len(BREAKS)} caught")
    sys.exit(caught < len(BREAKS))


if __name__ == "__main__":
    main()
