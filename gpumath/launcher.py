"""The `gpumath` command."""

import re
import sys
from pathlib import Path

from gpumath.errors import GpuMathError, command_line
from gpumath.names import squash, unknown
from gpumath.places import LECTURES, SPECS, course_folder, load_specs, specs_origin
from gpumath.stream import prepare_stdout

__all__ = ["load_specs", "main", "specs_origin"]  # release 1's console.py takes two from here

USES_CONSOLE = re.compile(rb"(?<!\.)\bconsole import|import console\b")
USAGE = """
gpumath 3 --card h100   run a lecture, by its number or a word of its name
gpumath 3 --help        its flags
gpumath init DIR        copy out the lectures and hw_specs.py, to edit them"""


def lectures() -> list[Path]:
    """The current folder's lectures, and the bundled ones that they do not replace."""
    # A folder of numbered scripts is a course only if it has a table, or they use console.
    has_table = Path(SPECS).is_file()
    own = [p for p in Path.cwd().glob(LECTURES) if has_table or USES_CONSOLE.search(p.read_bytes())]
    by_name = {path.name: path for path in [*course_folder().glob(LECTURES), *own]}
    return sorted(by_name.values(), key=lambda p: (p.name[:2], p.parent != Path.cwd(), p.name))


def find_lecture(typed: str) -> Path:
    found = lectures()
    wanted = squash(typed.removesuffix(".py"))
    if wanted.isdecimal():
        matches = [path for path in found if int(path.name[:2]) == int(wanted)][:1]
    else:
        matches = [path for path in found if wanted and wanted in squash(path.stem)]
    if len(matches) > 1:
        raise GpuMathError(f"{typed!r} could be {' or '.join(path.stem for path in matches)}")
    if not matches:
        raise unknown("lecture", typed, [path.stem for path in found])
    return matches[0]


def init(folder: Path) -> None:
    """Copy out the editable scripts, overwriting nothing."""
    course, report = course_folder(), []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for script in [*sorted(course.glob(LECTURES)), course / "console.py", course / SPECS]:
            target = folder / script.name
            if target.exists() or target.is_symlink():
                report.append(f"kept   {target} (already there)")
            else:
                target.write_bytes(script.read_bytes())
                report.append(f"wrote  {target}")
    except OSError as problem:
        raise GpuMathError(f"cannot write into {folder}: {problem.strerror}") from None
    print(*report, f"\nEdit {SPECS} there, and run `gpumath 2` in that folder.", sep="\n")


def run_lecture(script: Path, flags: list[str]) -> None:
    import runpy

    sys.path[:0] = [str(script.parent), str(course_folder())]
    if script.parent != course_folder():  # a user's lecture may import the table by name
        sys.modules["hw_specs"] = load_specs()
    sys.argv = [str(script), *flags]
    runpy.run_path(str(script), run_name="__main__")


def main() -> None:
    prepare_stdout()
    with command_line():
        match sys.argv[1:]:
            case [] | ["-h" | "--help"]:
                for path in lectures():
                    here = "  (in this folder)" if path.parent == Path.cwd() else ""
                    print(f"{int(path.name[:2])}  {path.stem[3:].replace('_', ' ')}{here}")
                print(USAGE)
            case ["init"]:
                init(Path())
            case ["init", folder] if not folder.startswith("-"):
                init(Path(folder).expanduser())
            case ["init", *_]:
                raise GpuMathError("init takes one folder and no flags: gpumath init DIR")
            case ["--list-cards", *_] as flags:
                run_lecture(next(course_folder().glob("02_*.py")), flags)
            case [flag, *_] if flag.startswith("-"):
                raise GpuMathError(f"name the lecture before its flags, as in: gpumath 3 {flag}")
            case [lecture, *flags]:
                run_lecture(find_lecture(lecture), flags)
