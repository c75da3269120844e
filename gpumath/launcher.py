"""The `gpumath` command."""

import sys
from pathlib import Path

from gpumath.errors import GpuMathError, command_line
from gpumath.places import course_folder, load_specs, specs_origin
from gpumath.scripts import find_lecture, lectures, run_lecture
from gpumath.stream import prepare_stdout, write
from gpumath.version import VERSION

__all__ = ["load_specs", "main", "specs_origin"]  # release 1's console.py takes two from here

USAGE = """
gpumath 3 --card h100       run a lecture, by its number or a word of its name
gpumath 3 --step            one demo at a time; --quiz sets questions
gpumath 3 --help            its flags
gpumath init DIR            copy out the lectures and hw_specs.py, to edit them
gpumath init DIR --update   also replace older copies that you have not edited
gpumath card "RTX 3070"     print an entry to paste into hw_specs.py
gpumath profile script.py   run its CUDA kernels on the simulator, and report on each
gpumath lab                 list the exercises
gpumath lab 1               copy one into this folder; --solution prints ours
gpumath --version"""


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
