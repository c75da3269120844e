"""Finding a model's config: by built-in name, in a file or a folder, or on the hub."""

import json
import os
import re
from pathlib import Path

from gpumath.errors import GpuMathError
from gpumath.models.builtin import BUILT_IN
from gpumath.models.count import count_model
from gpumath.models.model import Model
from gpumath.names import squash, unknown

LARGEST_CONFIG_BYTES = 10_000_000
HUB_ID = r"\w[\w.-]*/[\w.-]+"


def read_model(source: str | os.PathLike[str]) -> Model:
    """A decoder from a config.json, a folder that holds one, a built-in name or a hub id."""
    if not isinstance(source, str | os.PathLike):
        raise GpuMathError(f"read_model takes a name or a path; got a {type(source).__name__}")
    typed = os.fspath(source)
    path = Path(os.path.expanduser(typed))
    file = path / "config.json" if os.path.isdir(path) else path
    if typed and os.path.exists(file):
        name = file.absolute().parent.name if file.name == "config.json" else file.stem
        return _read_file(file, name or "the model", str(file))
    for name, config in BUILT_IN.items():
        same_numbers = re.findall(r"[\d.]+", name) == re.findall(
            r"[\d.]+", typed
        )  # 2-7B is not 27B
        if squash(name) == squash(typed) and same_numbers and "/" not in typed:
            return count_model(name, config)
    if typed and os.path.isdir(path):
        raise GpuMathError(f"the folder {typed} holds no config.json")
    if re.fullmatch(HUB_ID, typed) and not typed.endswith(".json"):
        return _read_file(_download_config(typed), typed, typed)
    if typed.endswith(".json") or os.sep in typed:
        raise GpuMathError(f"there is no file or folder {typed}")
    raise unknown("model", typed, BUILT_IN, "Or give a config.json, its folder, or a hub id.")


def _read_file(file: Path, name: str, shown_as: str) -> Model:
    try:
        with file.open("rb") as stream:
            data = stream.read(LARGEST_CONFIG_BYTES + 1)
        if len(data) > LARGEST_CONFIG_BYTES:
            raise GpuMathError("it is over 10 MB; give the model's config.json, not its weights")
        values = json.loads(data)  # given bytes, json itself copes with a BOM and with UTF-16
        if not isinstance(values, dict):
            raise GpuMathError("a config.json must hold one JSON object, in { }")
        return count_model(name, values)
    except OSError as problem:
        raise GpuMathError(f"{shown_as}: {problem.strerror}") from None
    except UnicodeDecodeError:
        raise GpuMathError(f"{shown_as}: this is not JSON text in UTF-8 or UTF-16") from None
    except (ValueError, RecursionError) as problem:
        raise GpuMathError(f"{shown_as}: broken JSON: {problem}") from None
    except GpuMathError as mistake:
        raise GpuMathError(f"{shown_as}: {mistake}") from None


def _download_config(hub_id: str) -> Path:
    try:
        from huggingface_hub import hf_hub_download
    except ImportError:
        raise GpuMathError(
            f"there is no folder {hub_id}, and a hub id needs the hub extra: "
            "pip install huggingface_hub"
        ) from None
    try:
        return Path(hf_hub_download(hub_id, "config.json"))
    except Exception as problem:  # the client's errors share no base class across its versions
        raise GpuMathError(
            f"there is no folder {hub_id}, and the hub gave no config.json for it "
            f"({type(problem).__name__}). Check the id and the network; a gated model needs "
            "`hf auth login`."
        ) from None
