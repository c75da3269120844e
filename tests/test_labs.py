"""Each lab fails untouched, fails when it is right but wasteful, and passes solved."""

import re
import runpy

import pytest
from conftest import ROOT, in_this_process, python

from gpumath.commands.lab import solved

LABS = {int(re.match(r"lab(\d+)", path.name)[1]): path for path in ROOT.glob("labs/lab*.py")}
UNTOUCHED = ["No element has", "never written, starting with [256]", "sectors a request", "in shared memory",
             "32 wavefronts", "No element has", "That is a race", "share what they fetch", "shape (16, 16)",
             "take turns at one word", "take turns at one word", "from an overflow"]  # fmt: skip


@pytest.fixture
def attempt(tmp_path, capsys):
    def run(source):
        (tmp_path / "attempt.py").write_text(source, "utf-8")
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(str(tmp_path / "attempt.py"), run_name="__main__")
        return stop.value.code, " ".join(capsys.readouterr().out.split())

    return run


@pytest.mark.parametrize("number", LABS)
def test_untouched_and_solved(attempt, number):
    status, text = attempt(LABS[number].read_text("utf-8"))
    assert status == 1 and UNTOUCHED[number - 1] in text
    status, text = attempt(solved(LABS[number]))
    assert status == 0 and text.endswith("Passed.")


UNTOUCHED_CPP = [*UNTOUCHED[:8], "out of bounds", *UNTOUCHED[9:]]


@pytest.mark.parametrize("number", LABS)
def test_the_cpp_form(number, tmp_path, monkeypatch, capsys):
    def lab(*arguments, status=0):
        return in_this_process(monkeypatch, capsys, "lab", *arguments, status=status)

    monkeypatch.chdir(tmp_path)
    copy = LABS[number].with_suffix(".cu").name
    assert f"gpumath lab {copy}" in lab(number, "--cpp").out
    assert UNTOUCHED_CPP[number - 1] in (text := lab(copy, status=1).text) and "cuda." not in text
    (tmp_path / "mine.cu").write_text(lab(number, "--cpp", "--solution").out, "utf-8")
    assert lab("mine.cu").text.endswith("Passed.")


# The lab; what to change in its solution; whether the answer is still right; and the hint.
ATTEMPTS = [
    (1, "blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x", "blockIdx.x + 8 * cuda.threadIdx.x", True, "neighbouring"),
    (2, "cuda.grid(1), x.size, cuda.gridsize(1)", "40 * cuda.grid(1), min(x.size, 40 * cuda.grid(1) + 40)", True, "neighbouring"),
    (3, "col, row = cuda", "row, col = cuda", True, "neighbouring"),
    (4, "t[left + y, top + x] = tile[x, y]", "t[left + x, top + y] = tile[y, x]", True, "neighbouring"),
    (5, "(32, 65)", "(32, 68)", True, "one bank"),
    (6, "t < half:  # the lower half stays, so whole warps drop out\n            partial[t] += partial[t + half]",
     "t % (256 // half) == 0:\n            partial[t] += partial[t + 128 // half]", True, "side by side"),
    (8, "a_tile[y, k] * b_tile[k, x]", "a_tile[y, k] * b_tile[k, x] + zero * a_tile[x, k]", True, "one bank"),
    (8, "cuda.syncthreads()  # or", "pass  # or", True, "That is a race"),
    (8, "        cuda.syncthreads()\n", "        if row < m:\n            cuda.syncthreads()\n", True, "skips it"),
    (1, "i < c.size", "i <= c.size", False, "wants a[1000], which is out of bounds"),
    (4, "tile[x, y]", "tile[y, x]", False, "in the wrong places"),
    (6, "half > 0", "half > 1", False, "is every term added?"),
    (9, "-side % 16", "-side % 8", False, "It stopped at line 3"),
]  # fmt: skip


@pytest.mark.parametrize(("number", "old", "new", "is_right", "hint"), ATTEMPTS)
def test_attempts_that_fall_short(attempt, number, old, new, is_right, hint):
    assert old in solved(LABS[number])
    status, text = attempt(solved(LABS[number]).replace(old, new))
    assert (status, "The answer right yes" in text) == (1, is_right) and hint in text


def test_the_command(tmp_path):
    def lab(*arguments):
        return python("-m", "gpumath", "lab", *arguments, cwd=tmp_path)

    assert re.findall(r"(?m)^Lab (\d+)", lab().stdout) == [str(n + 1) for n in range(len(LABS))]
    assert lab(3).returncode == 0 and python(LABS[3].name, cwd=tmp_path).returncode == 1
    (tmp_path / LABS[3].name).write_text("mine")
    assert lab("03").returncode == lab(99).returncode == 2
    (tmp_path / "solved.py").write_text(lab(3, "--solution").stdout)
    assert python("solved.py", cwd=tmp_path).returncode == 0
    assert (tmp_path / LABS[3].name).read_text() == "mine"
