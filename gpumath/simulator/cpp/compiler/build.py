"""From source files to PTX, and to a host program that calls us in place of CUDA. Both are kept."""

import hashlib
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from gpumath.basics.errors import GpuMathError
from gpumath.simulator.cpp.compiler import llvm_ir, messages
from gpumath.simulator.cpp.compiler.toolchain import (
    HERE,
    cache_folder,
    library_flags,
    run_together,
    target,
    zig,
)
from gpumath.simulator.cpp.device.image import Unit

KEPT_BUILDS = 200
PROGRAM = "program.exe" if sys.platform == "win32" else "program"
WARNINGS = "-Wno-everything -Wuninitialized -Warray-bounds -Wreturn-type -ferror-limit=4"
FOR_BOTH = (
    f"{WARNINGS} -nostdinc -fdebug-compilation-dir=. -gline-tables-only -fno-strict-aliasing "
    "-fno-finite-loops -S -emit-llvm"
)
NO_TOOLKIT = "-nocudalib --cuda-path=/nonexistent --cuda-feature=+ptx80"
# The instructions are always Ampere's. Our header sets __CUDA_ARCH__ to the card's own.
AS_CUDA = (
    f"-x cuda -nocudainc {NO_TOOLKIT} --cuda-gpu-arch=sm_80 -Xclang -target-sdk-version=12.0 "
    "-fdeclspec -include cuda_runtime.h"
)
AS_CPP = "-std=gnu++17 -fno-strict-return -D_LIBCPP_ENABLE_CXX17_REMOVED_UNARY_BINARY_FUNCTION"
FOR_HOST = "-O2 -fPIC -fwrapv -ffp-contract=off -fno-delete-null-pointer-checks"
FOR_DEVICE = (
    "--cuda-device-only -O3 -gline-directives-only -fno-discard-value-names -fno-jump-tables "
    "-Xclang -disable-llvm-passes"
)
# No two branches' instructions are merged, so each keeps its line, and its own lanes.
TO_PTX = (
    f"--target=nvptx64-nvidia-cuda -march=sm_80 {NO_TOOLKIT} -w -O3 -fno-slp-vectorize -S -mllvm "
    "-inline-threshold=100000 -mllvm -sink-common-insts=false -mllvm -enable-tail-merge=false"
)
FIRST_LINK = {
    "cc": "building the C library, once for this user. That takes some seconds.",
    "c++": "building the C++ library, once for this user. That takes a minute or two.",
}


class Request(NamedTuple):
    files: Sequence[Path]
    options: Sequence[str]  # such as -I and -D
    capability: str  # of the card, such as "8.0"
    with_host: bool = True
    source: str = ""  # if given, there is one file, and it is only a name for this


class Built(NamedTuple):
    units: list[Unit]
    places: list[tuple[str, int]]  # the lines that the host's code notes, from 1
    texts: dict[str, str]
    warnings: str
    program: Path


def is_users(file: str) -> bool:
    ours = (HERE, Path(zig()).parent, cache_folder())
    return (
        bool(file) and file[0] != "<" and not any(map(Path(file).absolute().is_relative_to, ours))
    )


def _text(file: str | Path) -> str:
    return Path(file).read_text("utf-8-sig", "replace")


@cache
def _our_version() -> str:
    ours = [*sorted(HERE.rglob("*.[hc]")), *sorted(HERE.glob("*.py"))]
    return str(Path(zig()).stat().st_size) + "".join(map(_text, ours))


def build(request: Request, tell: Callable[[str], None]) -> Built:
    """Unless it has been built already, from files that have not changed since."""
    try:
        sources = request.source or [_text(file) for file in request.files]
        described = repr([request, sources, os.getcwd(), target(), _our_version()])
        home = (
            cache_folder()
            / "built"
            / hashlib.sha256(described.encode(errors="replace")).hexdigest()[:32]
        )
        if not (kept := _kept(home)):
            home.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(
                dir=cache_folder(), ignore_cleanup_errors=True
            ) as scratch:
                kept = _Building(request, Path(scratch), tell).all_of_it()
                _keep(Path(scratch), home, kept)
        os.utime(home)
    except OSError as problem:
        raise GpuMathError(
            f"cannot use {problem.filename or cache_folder()}: {problem.strerror}"
        ) from None
    texts = ({str(request.files[0]): request.source} if request.source else {}) | kept["texts"]
    units = [Unit(**unit, texts=texts) for unit in kept["units"]]
    return Built(units, kept["places"], texts, kept["warnings"], home / PROGRAM)


def _kept(home: Path) -> dict[str, Any] | None:
    try:
        kept: dict[str, Any] = json.loads(_text(home / "built.json"))
        return kept if all(_text(file) == text for file, text in kept["texts"].items()) else None
    except (OSError, ValueError):
        return None


def _keep(scratch: Path, home: Path, built: dict[str, Any]) -> None:
    """A file at a time, and the record last, as another run may be building the same."""
    (scratch / "built.json").write_text(json.dumps(built), "utf-8")
    home.mkdir(exist_ok=True)
    for name in (PROGRAM, "built.json"):
        if (scratch / name).exists():
            (scratch / name).replace(home / name)
    for old in sorted(home.parent.iterdir(), key=os.path.getmtime)[:-KEPT_BUILDS]:
        shutil.rmtree(old, ignore_errors=True)


class _Building:
    def __init__(self, request: Request, scratch: Path, tell: Callable[[str], None]) -> None:
        self.request, self.scratch, self.tell = request, scratch, tell
        arch = int(request.capability.replace(".", "")) * 10
        self.flags = [*FOR_BOTH.split(), "-isystem", HERE / "include", *library_flags(scratch)]
        self.flags += [f"-DGPUMATH_ARCH={arch}", *request.options]
        self.texts: dict[str, str] = {}
        self.places: list[tuple[str, int]] = []
        self.warnings: dict[str, None] = {}
        self.needs_cpp = False

    def all_of_it(self) -> dict[str, Any]:
        units = [self._unit(number, file) for number, file in enumerate(self.request.files)]
        if self.request.with_host:
            self._link()
        return {
            "units": units,
            "places": self.places,
            "texts": self.texts,
            "warnings": "\n".join(self.warnings),
        }

    def _clang(self, file: Path, commands: Sequence[Sequence[object]]) -> None:
        outcomes = run_together([["clang", *command] for command in commands], self.scratch)
        for outcome in outcomes:
            if outcome.has_failed:
                raise messages.failure(str(file), outcome.messages, is_users)
        for outcome in outcomes:
            shown = messages.about_the_program(outcome.messages, is_users)
            self.warnings |= dict.fromkeys(filter(None, re.split(r"\n(?=\S.*: warning: )", shown)))

    def _unit(self, number: int, file: Path) -> dict[str, Any]:
        host, device, ptx = (
            self.scratch / f"{number}.{end}" for end in ("host.ll", "device.ll", "ptx")
        )
        has_device, has_host = file.suffix.lower() != ".c", self.request.with_host
        (tag := self.scratch / "unit").write_text(
            f"{number} "
        )  # clang embeds it, as the GPU's code
        given: list[object] = [file]
        if self.request.source:
            given = ["-iquote", ".", unsaved := self.scratch / file.name]
            unsaved.write_text(
                f'#line 1 "{file}"\n{self.request.source.lstrip(chr(0xFEFF))}', "utf-8"
            )
        common = [
            *self.flags,
            *(f"{AS_CUDA} {AS_CPP}".split() if has_device else ["-x", "c"]),
            *given,
            "-MMD",
        ]
        as_host = "--cuda-host-only -Xclang -fcuda-include-gpubinary -Xclang"
        first_halves = [
            [*common, *FOR_HOST.split(), *[*as_host.split(), tag] * has_device, "-o", host]
        ] * has_host
        self._clang(
            file, first_halves + [[*common, *FOR_DEVICE.split(), "-o", device]] * has_device
        )
        for listing in self.scratch.glob(f"{number}.*.d"):
            named = re.findall(
                r"(?:\\ |\S)+", _text(listing).partition(": ")[2].replace("\\\n", " ")
            )
            used = [re.sub(r"\\([ #])|\$(\$)", r"\1\2", each) for each in named]
            self.texts |= {each: _text(each) for each in [str(given[-1]), *used] if is_users(each)}

        unit, second_halves = {"ptx": "", "functions": {}, "variables": {}}, list[list[object]]()
        if has_device:
            ir, functions = llvm_ir.for_the_simulator(_text(device), is_users)
            unit |= {"functions": functions, "variables": llvm_ir.variables_in(ir)}
            device.write_text(ir, "utf-8")
            second_halves.append([*TO_PTX.split(), device, "-o", ptx])
        if has_host:
            host.write_text(
                ir := llvm_ir.with_line_marks(_text(host), is_users, self.places), "utf-8"
            )
            self.needs_cpp |= bool(
                re.search(
                    r"(?m)^(declare .*|@\S+ = external .*)?@(_Z[NSTdn]|__cxa_(?!atexit)|__gxx)", ir
                )
            )
            lowering = [
                library_flags(self.scratch)[0],
                "-w",
                "-O1",
                "-fPIC",
                "-Xclang",
                "-disable-llvm-passes",
            ]
            second_halves.append([*lowering, "-c", host, "-o", host.with_suffix(".o")])
        self._clang(file, second_halves)
        return unit | {"ptx": _text(ptx) if has_device else ""}

    def _link(self) -> None:
        driver = "c++" if self.needs_cpp else "cc"
        if not (done_before := cache_folder() / "zig" / f"linked with {driver}").exists():
            self.tell(FIRST_LINK[driver])
        objects, stub = sorted(self.scratch.glob("*.host.o")), self.scratch / "stub.o"
        self._clang(
            HERE / "stub.c",
            [
                [
                    *library_flags(self.scratch),
                    "-nostdinc",
                    "-w",
                    "-O1",
                    "-fPIC",
                    "-c",
                    HERE / "stub.c",
                    "-o",
                    stub,
                ]
            ],
        )
        command = [
            driver,
            *target(),
            "-O2",
            "-s",
            "-w",
            *objects,
            stub,
            "-o",
            self.scratch / PROGRAM,
        ]
        (outcome,) = run_together([command], self.scratch)
        if outcome.has_failed:
            raise messages.failure_to_link(outcome.messages)
        done_before.touch()
