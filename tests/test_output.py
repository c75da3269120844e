"""Tables, pages and figures: numbers stay whole, and users' text stays text."""

import html.parser
import json
import os
import random
import re
import shutil
import subprocess
from itertools import combinations

import pytest
from conftest import CARDS, LECTURES, python
from markdown_it import MarkdownIt
from rich.cells import cell_len

import console
from console import Axis, Chart, Point
from gpumath import GpuMathError
from gpumath.measure.report import roof_chart
from gpumath.measure.sweeps import Run
from gpumath.measure.timing import Timing
from gpumath.output import blocks, figure, markdown, page, text_chart, units

NAME = "[bold]x[/] <script>a</script> | *b* $1 $2 & `c`"


class Parsed(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


def test_a_script_needs_no_set_up():
    script = """from console import *
print_header("Mine")
print_table(["a", "b"], [["C[i][j]", 1234567], ["1.50", 0.1 + 0.2]])
print_observations(["[red]as typed[/red]"])"""
    shown = python("-c", script).stdout
    assert all(
        text in shown for text in ["Mine", "C[i][j]", "1,234,567", "1.50", " 0.3\n", "[red]as"]
    )


def test_no_table_overflows_or_cuts_a_number(capsys):
    draw = random.Random(0)
    makers = [
        lambda: draw.randrange(10 ** draw.randint(1, 18)),
        lambda: units.seconds(draw.random()),
        lambda: " ".join("w" * draw.randint(1, 40) for _ in range(draw.randint(0, 6))),
        lambda: "图" * draw.randint(1, 50),
    ]
    for _ in range(150):
        columns = [draw.choice(makers) for _ in range(draw.randint(1, 12))]
        rows = [[make() for make in columns] for _ in range(3)]
        console.print_table([makers[2]() for _ in columns], rows)
        shown = capsys.readouterr().out
        assert max(map(cell_len, shown.splitlines())) <= 80
        numbers = [cell for row in rows for cell in row if not isinstance(cell, str)]
        assert all((f"{n:,}" if isinstance(n, int) else n.text) in shown for n in numbers)


def test_a_ragged_table_is_a_mistake():
    with pytest.raises(GpuMathError, match="row 2 has 1 cells for 2"):
        console.print_table("ab", [[1, 2], [3]])


@pytest.mark.parametrize(
    ("quantity", "text"),
    [
        (units.seconds(0.0009999), "1.00 ms"),
        (units.seconds(0), "0 s"),
        (units.size(13_476_831_232), "13.48 GB"),
        (units.capacity(17.296875 * 2**20), "17.3 MiB"),
        (units.percent(0.9968), "99.7%"),
        (units.bare(86666.7, ""), "86,667"),
        (units.span(units.bandwidth(3.9e12), units.bandwidth(1.02e13)), "3,900 GB/s-10.2 TB/s"),
    ],
)
def test_rounding_for_people(quantity, text):
    assert str(quantity) == text


def test_markdown_keeps_cells_as_typed():
    source = markdown.render([blocks.Table(["a|b", "n"], [[NAME, "1.50"], ["_x_", "007"]])])
    rendered = Parsed(MarkdownIt("commonmark").enable("table").render(source))
    assert [line for line in rendered.text.splitlines() if line] == [
        "a|b",
        "n",
        NAME,
        "1.50",
        "_x_",
        "007",
    ]


@pytest.mark.parametrize("number", LECTURES)
def test_a_name_stays_text_in_every_format(lecture, extreme, number):
    def output(output_format):
        return lecture(number, "--card", "markup", "--format", output_format)

    assert NAME in output("terminal").text
    assert NAME in json.loads(output("json").out)["sections"][0]["blocks"][0]["text"]
    as_markdown = Parsed(MarkdownIt("commonmark").enable("table").render(output("markdown").out))
    as_html = Parsed(output("html").out)
    for parsed in (as_markdown, as_html):
        assert NAME in parsed.text and not {"script", "em"} & set(parsed.tags)
    assert "svg" in as_html.tags and "nav" in as_html.tags
    assert all(link.startswith("#") for link in as_html.links)


def test_html_folds_the_answers(lecture):
    source = lecture(2, "--quiz", "--format", "html").out
    assert source.count("<details>") == 7
    assert "311.9 TFLOP/s" not in re.sub("<details>.*?</details>", "", source)


def test_figures_are_saved_and_linked(lecture, tmp_path):
    source = lecture(3, "--demo", 1, "--format", "markdown", "--figures", "my figures").out
    assert "(my%20figures/a100-roof.svg)" in source
    assert (tmp_path / "my figures/a100-roof.png").read_bytes().startswith(b"\x89PNG")
    assert "<svg" in (tmp_path / "my figures/a100-roof.svg").read_text()


def test_another_setting_does_not_overwrite_a_figure(lecture, tmp_path):
    for flags in ([], ["--dtype", "int8", "--model", "gpt2", "--context", "64"]):
        lecture(3, "--demo", 1, "--figures", ".", *flags)
    saved = {path.name for path in tmp_path.glob("*.svg")}
    assert saved == {"a100-roof.svg", "a100-gpt-2-context64-int8-roof.svg"}


def test_figures_never_replace_a_file_with_a_folder(lecture, tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert "cannot write figures" in lecture(1, "--figures", "notes", status=2).err
    assert (tmp_path / "notes").read_text() == "mine"


def test_without_matplotlib(lecture, monkeypatch, tmp_path):
    monkeypatch.setattr(page, "find_spec", lambda _: None)
    assert "pip install matplotlib" in lecture(1, "--figures", "out", status=2).err
    assert not (tmp_path / "out").exists()
    output = lecture(1, "--format", "html")
    assert "<svg" in output.out and "pip install matplotlib" in output.err


def test_points_in_one_place_are_all_lettered():
    chart = Chart("c", "", Axis("x"), Axis("y"), points=[Point(name, 10, 10) for name in "pqr"])
    assert "ABC" in "\n".join(text_chart.draw(chart))


@pytest.mark.parametrize("key", CARDS)
def test_no_label_overlaps_or_leaves_its_figure(lecture, monkeypatch, key):
    charts = []
    monkeypatch.setattr(console, "print_chart", charts.append)
    for number in LECTURES if key == "a100" else (3, 4):
        lecture(number, "--card", key)
    assert len(charts) >= 5
    assert_labels_are_clear(charts)


def test_the_labels_of_a_crowded_measured_roof():
    """Intensities and TFLOP/s as an H200 gave them."""
    measured = [(8, 8, 27.5), (32, 32, 123), (256, 85, 1), (128, 124, 459), (1024, 341, 66)]
    measured += [(2048, 683, 522), (4096, 1365, 661), (8192, 2731, 664)]
    second = Timing(1, 0)
    runs = [Run(266e9, 4255e9, second, 0)] + [
        Run(tera * 1e12, tera * 1e12 / x, second, 0, (m, 8192 if m < 256 else m, 1))
        for m, x, tera in measured
    ]
    assert_labels_are_clear([roof_chart("an H200", runs, 664e12, 4255e9, CARDS["h200"])])


def assert_labels_are_clear(charts):
    for chart in charts:
        with figure.drawn(chart) as drawing:
            (axes,) = drawing.axes
            boxes = [text.get_window_extent() for text in axes.texts]
            assert len(boxes) == len(chart.lines) + len(chart.points)
            assert not any(a.overlaps(b) for a, b in combinations(boxes, 2)), chart.name
            for line in axes.lines[: len(chart.lines)]:
                path = line.get_transform().transform_path(line.get_path())
                assert not any(path.intersects_bbox(box, filled=False) for box in boxes), chart.name
            whole = axes.get_tightbbox()
            assert drawing.bbox.count_contains(whole.get_points()) == 2, chart.name


def test_a_page_in_a_real_browser(lecture, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("chromium is not on the PATH")
    (tmp_path / "page.html").write_text(lecture(3, "--format", "html").out, encoding="utf-8")
    (tmp_path / "phone.html").write_text("""<body><iframe src="page.html" width="375" onload="
        const page = this.contentDocument, root = page.documentElement;
        const all = selector => [...page.querySelectorAll(selector)];
        document.body.textContent = JSON.stringify({
            sideways: root.scrollWidth > root.clientWidth,
            charts: all('.chart svg').filter(svg => svg.clientHeight > 150).length,
            contents: all('nav a').filter(link => page.querySelector(link.hash)).length,
        })"></iframe>""")
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    )
    flags += "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    flags += " --no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    command = [
        browser,
        *flags.split(),
        f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "phone.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert json.loads(Parsed(dom).text) == {"sideways": False, "charts": 4, "contents": 7}
