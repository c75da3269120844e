"""Reading a small text file that someone has handed in."""

from json import detect_encoding
from pathlib import Path

from gpumath.basics.errors import GpuMathError


def read_text(path: Path, most_bytes: int, errors: str = "strict") -> str:
    try:
        with path.open("rb") as file:
            data = file.read(most_bytes + 1)
        if len(data) > most_bytes:
            raise GpuMathError(f"{path} has over {most_bytes:,} bytes; is it the right file?")
        text = data.decode(detect_encoding(data), errors)
    except OSError as problem:
        raise GpuMathError(f"cannot read {path}: {problem.strerror}") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text or text.startswith(("%PDF", "{\\rtf")):
        raise GpuMathError(f"{path} is not plain UTF-8 text; save it as that")
    return text
