"""Redraw the README's two pictures. benchmarks/fit_gemm.py draws the accuracy plot."""

import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

ROOT = Path(__file__).resolve().parents[1]
COLOUR_TERMINAL = {"FORCE_COLOR": "1", "TERM": "xterm-256color", "PYTHONUTF8": "1"}


def lecture(*arguments: str) -> str:
    command, env = [sys.executable, *arguments], os.environ | COLOUR_TERMINAL
    env.pop("NO_COLOR", None)
    return subprocess.check_output(command, cwd=ROOT, env=env, encoding="utf-8")


def terminal_picture() -> str:
    screen = Console(file=io.StringIO(), width=80, record=True, legacy_windows=False)
    shown = lecture("02_gpu_anatomy.py", "--demo", "2").partition("\n\n\n")[2]
    screen.print(Text.from_ansi(shown.rstrip()), no_wrap=True)
    svg = screen.export_svg(title="python 02_gpu_anatomy.py --demo 2", unique_id="terminal")
    return re.sub(r"\s*@font-face \{[^}]*\}", "", svg)  # which would fetch a font


def main() -> None:
    (ROOT / "docs/terminal.svg").write_text(terminal_picture(), "utf-8")
    with tempfile.TemporaryDirectory() as folder:
        lecture("03_roofline.py", "--demo", "2", "--figures", folder)
        shutil.copy(Path(folder, "a100-kernels.svg"), ROOT / "docs/roofline.svg")


if __name__ == "__main__":
    main()
