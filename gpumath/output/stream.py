"""Standard output that survives an old code page and a closed pipe."""

import io
import os
import sys
from typing import NoReturn


def prepare_stdout(encoding: str | None = None) -> None:
    """The course's own text is ASCII; a name that the code page lacks prints as question marks."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=encoding, errors="replace")


def leave_closed_pipe() -> NoReturn:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes on exit
    raise SystemExit(0)


def write(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        leave_closed_pipe()
