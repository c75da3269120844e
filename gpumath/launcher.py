"""The `gpumath` command."""

import re
import sys
from pathlib import Path

from gpumath.errors import GpuMathError, command_line
from gpumath.names import squash, unknown
from gpumath.places import LECTURES, SPECS, course_folder, load_specs, specs_origin
from gpumath.stream import prepare_stdout, write
from gpumath.version import VERSION

__all__ = ["load_specs", "main", "specs_origin"]  # release 1's console.py takes two from here

USES_CONSOLE = re.compile(rb"(?<!\.)\bconsole import|import console\b")
USAGE = """
gpumath 3 --card h100       run a lecture, by its number or a word of its name
gpumath 3 --help            its flags
gpumath init DIR            copy out the lectures and hw_specs.py, to edit them
gpumath init DIR --update   also replace older copies that you have not edited
gpumath card "RTX 3070"     print an entry to paste into hw_specs.py
gpumath profile script.py   run its CUDA kernels on the simulator, and report on each
gpumath lab                 list the exercises
gpumath lab 1               copy one into this folder; --solution prints ours
gpumath --version"""


def lectures() -> list[Path]:
    """This folder's lectures and the bundled ones. Of two with one number, the first runs."""
    # A folder of numbered scripts is a course only if it has a table, or they use console.
    has_table = Path(SPECS).is_file()
    own = [p for p in Path.cwd().glob(LECTURES) if has_table or USES_CONSOLE.search(p.read_bytes())]
    bundled = list(course_folder().glob(LECTURES))

    def rank(path: Path) -> int:
        """A user's own lecture keeps its number. A stray copy of ours comes after the original."""
        if path not in own:
            return 3
        originals = [each for each in bundled if path.stem.startswith(each.stem)]
        return 0 if not originals else 1 if originals[0].name == path.name else 2

    by_name = {path.name: path for path in [*bundled, *own]}
    return sorted(by_name.values(), key=lambda path: (path.name[:2], rank(path), path.name))


def find_lecture(typed: str) -> Path:
    found, stem = lectures(), typed.removesuffix(".py")
    if (wanted := squash(stem)).isdecimal():
        matches = [path for path in found if int(path.name[:2]) == int(wanted)]
        if len(matches) > 1:
            note = f'running {matches[0].name}; for the other, type: gpumath "{matches[1].stem}"'
            print(f"note: two lectures have that number, so {note}", file=sys.stderr)
        matches = matches[:1]
    else:
        matches = [path for path in found if path.stem == stem]
        matches = matches or [path for path in found if wanted and wanted in squash(path.stem)]
    if len(matches) > 1:
        raise GpuMathError(f"{typed!r} could be {' or '.join(path.stem for path in matches)}")
    if not matches:
        raise unknown("lecture", typed, [path.stem for path in found])
    return matches[0]


def run_init(arguments: list[str]) -> None:
    from gpumath.copies import init

    folders = [each for each in arguments if each != "--update"]
    if len(folders) > 1 or any(each.startswith("-") for each in folders):
        raise GpuMathError("init takes one folder and one flag: gpumath init DIR --update")
    write("\n".join(init(Path(*folders).expanduser(), "--update" in arguments)) + "\n")


def run_card(name: list[str]) -> None:
    from gpumath.table.catalogue import catalogue_entry

    if not name or any(word.startswith("-") for word in name):
        raise GpuMathError('card takes a name and no flags: gpumath card "RTX 3070"')
    write(catalogue_entry(" ".join(name), load_specs().CARDS) + "\n")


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
                    write(f"{int(path.name[:2])}  {path.stem[3:].replace('_', ' ')}{here}\n")
                write(f"{USAGE}\n")
            case ["--version" | "-V"]:
                write(f"gpumath {VERSION}\n")
            case ["card", *name]:
                run_card(name)
            case ["profile", *arguments]:
                from gpumath.profile.script import profile

                profile(arguments)
            case ["lab" | "labs", *arguments]:
                from gpumath.labs import lab_command

                write(lab_command(arguments) + "\n")
            case ["init", *arguments]:
                run_init(arguments)
            case ["--list-cards", *_] as flags:
                run_lecture(next(course_folder().glob("02_*.py")), flags)
            case [flag, *_] if flag.startswith("-"):
                raise GpuMathError(f"name the lecture before its flags, as in: gpumath 3 {flag}")
            case [lecture, *flags]:
                run_lecture(find_lecture(lecture), flags)
