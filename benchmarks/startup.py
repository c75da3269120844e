"""Each lecture as a whole process, against the cost of importing its libraries. Linux or macOS."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ROUNDS = 21
RICH = "import rich.console, rich.table"


def run(arguments: list[str]) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], cwd=ROOT, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    print("| Lecture | Time | Imports alone | Ratio | Memory |\n|---|--:|--:|--:|--:|")
    for lecture in sorted(ROOT.glob("0*.py")):
        imports = RICH + (", numpy" if lecture.name.startswith("04") else "")
        run([lecture.name])
        pairs = [(run([lecture.name]), run(["-c", imports])) for _ in range(ROUNDS)]
        ours, base = (statistics.median(pair[side][0] for pair in pairs) for side in (0, 1))
        memory = max(pair[0][1] for pair in pairs)
        print(
            f"| {lecture.name[1]} | {ours * 1e3:.0f} ms | {base * 1e3:.0f} ms "
            f"| {ours / base:.2f} | {memory:.0f} MB |"
        )


if __name__ == "__main__":
    main()
