"""`gpumath init`: handing out the editable scripts, and replacing copies that nobody has edited."""

import hashlib
import re
from pathlib import Path

from gpumath.basics.errors import GpuMathError
from gpumath.basics.stream import write
from gpumath.specs.places import LECTURES, SPECS, course_folder

CONSOLE = "console.py"
FINGERPRINTS = Path(__file__).with_name("handed_out.txt")  # of every script that init ever wrote


def command(arguments: list[str]) -> None:
    folders = [each for each in arguments if each != "--update"]
    if len(folders) > 1 or any(each.startswith("-") for each in folders):
        raise GpuMathError("init takes one folder and one flag: gpumath init DIR --update")
    write("\n".join(init(Path(*folders).expanduser(), "--update" in arguments)) + "\n")


def scripts() -> list[Path]:
    """console.py first, as the lectures depend on what becomes of it."""
    course = course_folder()
    return [course / CONSOLE, course / SPECS, *sorted(course.glob(LECTURES))]


def fingerprint(name: str, source: bytes) -> str:
    """The same whatever line endings git or an editor has given the file."""
    lines = source.removeprefix(b"\xef\xbb\xbf").splitlines()
    return f"{hashlib.sha256(repr(lines).encode()).hexdigest()[:20]} {name}"


def init(folder: Path, update: bool = False) -> list[str]:
    """Returns a line of report for each script, and then what to do next."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        outcomes = {script.name: _hand_out(script, folder, update) for script in scripts()}
    except OSError as problem:
        raise GpuMathError(f"cannot write into {folder}: {problem.strerror}") from None
    report = [f"{verb:8} {folder / name}{why}" for name, (verb, why) in outcomes.items()]
    if any(verb == "older" for verb, _ in outcomes.values()):
        return [*report, "", "Add --update to replace the older copies. Edited files are kept."]
    return [*report, "", f"Edit {SPECS} there, and run `gpumath 2` in that folder."]


def _hand_out(script: Path, folder: Path, update: bool) -> tuple[str, str]:
    target, source = folder / script.name, script.read_bytes()
    if is_there := target.exists() or target.is_symlink():
        if target.is_symlink() or not target.is_file():
            return "kept", " (not a plain file)"
        found = fingerprint(script.name, target.read_bytes())
        if found == fingerprint(script.name, source):
            return "kept", " (up to date)"
        if found not in FINGERPRINTS.read_text("ascii").splitlines():
            return "kept", " (edited)"
        if not update:
            return "older", " (than the package's, and not edited)"
    if not _runs_beside(source, folder / CONSOLE):
        cure = f"move your {CONSOLE} aside" if update else "add --update"
        return "kept" if is_there else "skipped", f" (the new one needs the new {CONSOLE}; {cure})"
    draft = target.with_suffix(".new-copy")  # so that a full disk cannot leave half a script
    try:
        draft.write_bytes(source)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    return "updated" if is_there else "wrote", ""


def _runs_beside(source: bytes, console: Path) -> bool:
    """0.1.0's console.py lacks today's vocabulary. Every later one hands on the package's."""
    needs_it = re.search(rb"(?m)^from console import", source)
    return not needs_it or (console.is_file() and b"gpumath.teaching" in console.read_bytes())
