"""`gpumath lab`: listing the labs, handing one out, and printing its solution."""

import ast
from pathlib import Path

from gpumath.basics.errors import GpuMathError
from gpumath.basics.names import squash
from gpumath.basics.stream import write
from gpumath.specs.places import course_folder

FOLDER = course_folder() / "labs"


def labs() -> dict[int, Path]:
    """By number."""
    found = {int(path.name[3:].partition("_")[0]): path for path in FOLDER.glob("lab*_*.py")}
    return dict(sorted(found.items()))


def command(arguments: list[str]) -> None:
    if arguments in ([], ["-h"], ["--help"]):
        titles = [path.read_text("utf-8").splitlines()[0].strip('"') for path in labs().values()]
        usage = "`gpumath lab 1` copies the first into this folder. Add --solution to print ours."
        return write("\n".join([*titles, "", usage, ""]))
    typed = [each for each in arguments if each != "--solution"]
    number = squash(typed[0].partition("_")[0]).removeprefix("lab") if len(typed) == 1 else ""
    if not (lab := number.isdecimal() and labs().get(int(number))):
        raise GpuMathError(f"lab takes a number from 1 to {len(labs())}, and perhaps --solution")
    write((solved(lab) if "--solution" in arguments else _hand_out(lab)) + "\n")


def _hand_out(lab: Path) -> str:
    try:
        with open(lab.name, "xb") as copy:
            copy.write(lab.read_bytes())
    except FileExistsError:
        raise GpuMathError(f"{lab.name} is here already; for a fresh copy, rename yours") from None
    except OSError as problem:
        raise GpuMathError(f"cannot write {lab.name}: {problem.strerror}") from None
    return f"Wrote {lab.name}. Read it and edit it, and check it with: python {lab.name}"


def _functions(source: str) -> dict[str, str]:
    """Each one's text, from its def to the last comment under it."""
    names = [node.name for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)]
    return {
        n: f"def {n}(" + source.split(f"def {n}(")[1].split("\n\n\n")[0].rstrip() for n in names
    }


def solved(lab: Path) -> str:
    source = lab.read_text("utf-8")
    ours = _functions((FOLDER / "solutions/solved.py").read_text("utf-8"))
    for name, text in _functions(source).items():
        source = source.replace(text, ours[name])
    return source.rstrip()
