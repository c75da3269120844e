"""Folders that 0.1.0 and 0.2.0 handed out, with a user's own work in them, on today's package."""

import json
import re
import runpy

import pytest
from conftest import MINE, ROOT, handed_out, python

import gpumath
from gpumath.commands import lab

OWN_LECTURE = '''"""Lecture 5. Mine"""
from console import *


def one_pass(card, cards, batch, scale=2, notes=None, format="mine"):
    """How long is one pass?"""
    ms = card.dram_gib * 2**30 / card.dram_gb_s / 1e6
    print_text(f"{format} {scale} {notes} {batch}: 5 µm × 2²")
    print_working([("Pass", "capacity / bandwidth", Quantity(ms / 1e3, "s", f"{ms:.1f} ms"))])
    print_table(["Card", "SMs"], [[each.name, each.sms] for each in cards])
    print_picture("[a] -> [b]", "A sketch")
    line = Line("up", [(1, 1), (10, 100)], "#", True)
    print_chart(Chart("mine", "Rising", Axis("x"), Axis("y", False, 0), [line], [Point("p", 2, 9)]))
    print_observations(["Done.", ""])


def quiz(card):
    return [Question("How many SMs?", Quantity(card.sms, "", str(card.sms)), "Count them.")]


run(__doc__, [one_pass], remember=["Mine."], quiz=quiz)
'''


@pytest.fixture
def folder(release_1):
    (release_1 / "05_mine.py").write_text(OWN_LECTURE, "utf-8")
    with (release_1 / "hw_specs.py").open("a") as table:
        table.write(MINE)
    return release_1


def output(folder, *arguments):
    done = python(*arguments, "--card", "mine", cwd=folder)
    assert done.returncode == 0
    assert done.stderr == "" or "so running 05_mine.py" in done.stderr  # it keeps its number
    return " ".join(done.stdout.split())


# By hand, for 64 SMs of 4 cores x 128 FMA at 1.7 GHz, with 230 W, 24 GiB and 768 GB/s.
@pytest.mark.parametrize(
    ("number", "words"),
    [(1, "2.06 pJ/FLOP"), (2, "111.4 TFLOP/s"), (3, "145.1 FLOP/B"), (4, "4.5%"), (5, "33.6 ms")],
)
def test_every_lecture_runs_in_every_way(folder, number, words):
    (script,) = folder.glob(f"0{number}_*.py")
    shown = output(folder, script)
    assert words in shown and "What to remember" in shown
    assert output(folder, "-m", "gpumath", number) == shown
    assert "Answer key" in output(folder, script, "--quiz")
    assert "<svg" in output(folder, script, "--format", "html")
    assert output(folder, script, "--format", "markdown").startswith(f"# Lecture {number}.")
    assert json.loads(output(folder, script, "--format", "json"))["sections"][1]["demo"] == 1


def test_the_other_flags(folder):
    assert "My card" in output(folder, "02_gpu_anatomy.py", "--list-cards")
    assert "46,702,792,704" in output(folder, "03_roofline.py", "--model", "mixtral-8x7b")
    output(folder, "03_roofline.py", "--demo", 1, "--figures", "out")
    assert {path.name for path in folder.glob("out/*")} == {"mine-roof.svg", "mine-roof.png"}
    assert "mine 2 None 3: 5 µm × 2²" in output(folder, "05_mine.py", "--batch", 3)


@pytest.mark.parametrize("script", ["02_gpu_anatomy", "03_roofline", "04_tensorcore_wmma"])
def test_the_measured_demos(folder, script):
    small = "from gpumath.measure.device import Device; Device.free_bytes = lambda _: 2**26"
    start = f"import runpy; runpy.run_path('{script}.py', run_name='__main__')"
    shown = output(folder, "-c", f"{small}; {start}", "--demo", 7, "--measure")
    assert "Observations" in shown or "needs an NVIDIA GPU" in shown


def test_the_script_of_an_old_editable_install():
    assert "gpumath 0." in python("-c", "from gpumath.launcher import main; main()", "-V").stdout


@pytest.fixture(scope="module")
def second(tmp_path_factory):
    """0.2.0's lectures and labs, the lecture from its guide, and a card."""
    folder = handed_out(
        "0.2.0", tmp_path_factory.mktemp("second"), r"(labs/.*|\w+)\.py|docs/.*\.md"
    )
    guide = (folder / "writing-a-lecture.md").read_text("utf-8")
    (folder / "08_mine.py").write_text(re.search(r"(?s)```python\n(.*?)```", guide)[1], "utf-8")
    with (folder / "hw_specs.py").open("a") as table:
        table.write(MINE)
    return folder


@pytest.mark.parametrize(
    ("number", "words"),
    [(1, "2.06 pJ/FLOP"), (2, "111.4 TFLOP/s"), (3, "145.1 FLOP/B"), (4, "4.5%"), (5, "= 246 kB"),
     (6, "524,288 B"), (7, "108 GB"), (8, "13.48 GB / 31.5 GB/s = 428 ms")],
)  # fmt: skip
def test_the_second_releases_lectures(second, monkeypatch, number, words):
    monkeypatch.chdir(second)
    shown = gpumath.lecture(number, card="mine")
    assert words in " ".join(repr(shown).split())
    assert "<svg" in shown._repr_html_()
    assert "Answer key" in repr(gpumath.lecture(number, card="mine", seed="ada"))


def test_the_second_releases_lecture_5_keeps_its_floors(second, monkeypatch):
    monkeypatch.chdir(second)
    then = handed_out("0.2.0", second, r"tests/transcripts/5-t4.txt") / "5-t4.txt"
    now = " ".join(repr(gpumath.lecture(5, card="t4")).replace("µ", "u").split())
    times = re.findall(r"[\d.]+ [mu]s\b", " ".join(then.read_text().split()))
    assert len(times) > 20 and all(each in now for each in times)


def test_the_second_releases_folder_from_the_command_line(second):
    assert "buy a faster disk" in python("-m", "gpumath", 8, cwd=second).stdout
    assert "What to remember" in output(second, "03_roofline.py")


@pytest.mark.parametrize("number", range(1, 10))
def test_the_second_releases_labs_solved(second, capsys, number):
    (path,) = second.glob(f"lab{number}_*.py")
    kernels = re.compile(lab.KERNELS[".py"])
    ours = {
        each[1]: each[0] for each in kernels.finditer((second / "solved.py").read_text("utf-8"))
    }
    source = kernels.sub(lambda each: ours[each[1]], path.read_text("utf-8"))
    (done := second / f"done{number}.py").write_text(source, "utf-8")
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(str(done), run_name="__main__")
    assert capsys.readouterr().out.strip().endswith("Passed.")


def test_every_name_in_the_second_releases_docs_is_in_todays(second):
    def names(folder):
        pages = ["reference.md", "kernels.md", "writing-a-lecture.md", "cards-and-models.md"]
        return "".join(
            (folder / page).read_text("utf-8").partition("## A map")[0] for page in pages
        )

    promised = set(re.findall(r"`\.?((?:--)?[A-Za-z][\w-]*)[`( ]", names(second)))
    assert len(promised) > 400
    today = set(re.findall(r"(?:--)?[A-Za-z][\w-]*", names(ROOT / "docs")))
    assert promised - today == set()
