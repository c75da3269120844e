"""The docs' commands and examples run, and what they list is what there is."""

import doctest
import re
import runpy
import shlex
import shutil

import pytest
from conftest import ROOT, python, write_specs

import console
import gpumath
from gpumath import wmma
from gpumath.models.builtin import BUILT_IN
from gpumath.models.families import FAMILIES

PAGES = {
    path: path.read_text("utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
EVERYTHING = "\n".join(PAGES.values())


def fenced(language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", EVERYTHING)


# The two set-up commands build environments; .ci/run runs the one that contains the other.
COMMANDS = [
    line.removeprefix("!")
    for block in fenced("sh") + fenced("ipython")
    for line in block.splitlines()
    if re.match(r"python 0|!?gpumath\b", line)
]


@pytest.mark.parametrize("command", COMMANDS)
def test_commands(command, tmp_path):
    for script in ROOT.glob("*.py"):
        shutil.copy(script, tmp_path)
    program, *arguments = shlex.split(command.partition(" > ")[0])
    done = python(*(["-m", "gpumath"] if program == "gpumath" else []), *arguments, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "") and done.stdout


@pytest.mark.parametrize("example", fenced("python"), ids=lambda text: text[:30])
def test_python_examples(example, tmp_path, lecture):
    if example.startswith("# in hw_specs.py"):
        write_specs(tmp_path, example)
        for number in (1, 2, 3, 4):
            assert lecture(number, "--card", re.search(r'CARDS\["(.*?)"\] =', example)[1]).err == ""
    else:
        done = python("-c", example, cwd=tmp_path)
        assert (done.returncode, done.stderr) == (0, "")


def test_the_interactive_example():
    failed, tried = doctest.testfile(
        str(ROOT / "docs/reference.md"), module_relative=False, encoding="utf-8"
    )
    assert failed == 0 and tried > 5


def test_the_readme_shows_todays_output():
    readme = PAGES[ROOT / "README.md"]
    assert runpy.run_path(str(ROOT / "docs/regenerate.py"))["with_fresh_sample"](readme) == readme


def test_links_lead_somewhere():
    for path, text in PAGES.items():
        for target in re.findall(r"\]\((?!http)([^)#]+)", text):
            assert (path.parent / target).exists(), target


def test_the_public_surface_is_listed(lecture):
    names = [*gpumath.__all__, *console.__all__, *wmma.__all__, *FAMILIES, *BUILT_IN]
    for part in (gpumath.Card, gpumath.SM, gpumath.Adder):
        names += [f"`{field}`" for field in part.__dataclass_fields__]
    for number in (3, 4):
        names += set(re.findall(r"--[a-z]+(?:-[a-z]+)*", lecture(number, "--help").out)) - {
            "--help"
        }
    assert [name for name in names if name not in EVERYTHING] == []
