"""A user's mistake, and how it ends a command."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from gpumath.stream import leave_closed_pipe, write


class GpuMathError(Exception):
    """A user's mistake. The message names the cause and the way out."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field  # lets the spec loader point at the line of one keyword


@contextmanager
def command_line() -> Iterator[None]:
    """End a command as users expect: a mistake is a line on stderr, a bug keeps its traceback."""
    try:
        try:
            yield
        finally:
            write("")
    except BrokenPipeError:
        leave_closed_pipe()
    except GpuMathError as mistake:
        print(f"error: {mistake}", file=sys.stderr)
        raise SystemExit(2) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
