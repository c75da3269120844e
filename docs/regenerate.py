"""Rewrite the README's sample output and figure. benchmarks/fit_gemm.py draws the accuracy plot."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def lecture(*arguments: str) -> str:
    return subprocess.check_output([sys.executable, *arguments], cwd=ROOT, text=True)


def with_fresh_sample(readme: str) -> str:
    shown = lecture("02_gpu_anatomy.py", "--demo", "2")
    sample = shown[shown.index("  One SM") :].rstrip()
    between_markers = r"(?s)(?<=<!-- sample -->\n).*(?=<!-- end of sample -->)"
    return re.sub(between_markers, lambda _: f"```text\n{sample}\n```\n", readme)


def main() -> None:
    readme = ROOT / "README.md"
    readme.write_text(with_fresh_sample(readme.read_text("utf-8")), "utf-8")
    with tempfile.TemporaryDirectory() as folder:
        lecture("03_roofline.py", "--demo", "2", "--figures", folder)
        shutil.copy(Path(folder, "a100-kernels.png"), ROOT / "docs" / "roofline.png")


if __name__ == "__main__":
    main()
