import os
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from markdown_it import MarkdownIt
from matplotlib.image import imread

from pytest_tsbad._cli import main
from pytest_tsbad._gate.findings import Finding
from pytest_tsbad._gate.model import Results
from pytest_tsbad._gate.storage import dump_results
from pytest_tsbad._gate.verdict import judge
from pytest_tsbad._report import html, markdown
from pytest_tsbad._report.blocks import Heading, Table

NAMES = [
    "<script>document.title=1</script>",
    '"><img src=x> &amp; </pre></svg>',
    "a|b\\|c *d* _e_ __f__ `g` ~~h~~ [i](j) ![k](l) <http://m.example>",
    "``` # $x$ \\",
]


def as_page(results):
    return html.render(judge(results))


def as_markdown(results):
    return markdown.render(judge(results))


def as_json(results):
    return dump_results(judge(results))


class Page(HTMLParser):
    """The elements of a page, and its pieces of text."""

    def __init__(self, source):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(re.sub(r"<style>.*?</style>", "", source, count=1, flags=re.DOTALL))
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, *(name for name, _ in attrs)))

    def handle_data(self, data):
        self.texts += filter(None, [data.strip()])


def from_markdown(text):
    return Page(MarkdownIt().enable(["table", "strikethrough"]).render(text))


@pytest.fixture
def chromium(tmp_path):
    program = shutil.which("chromium")
    if not program:
        pytest.skip("needs chromium on PATH")
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        f"--user-data-dir={tmp_path / 'profile'}",
        *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
    ]

    def show(source, *options):
        page = tmp_path / "page.html"
        page.write_text(source, encoding="utf-8")
        command = [program, *flags, *options, page.as_uri()]
        return subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()

    return show


def test_the_page_has_the_verdict_first_and_then_the_reasons(regression):
    page = Page(as_page(regression()))
    assert page.texts[:3] == ["FAILED: Anomaly detection", "failed", "Anomaly detection"]
    titles = ["Losses and gains", "Most regressed files", "Datasets", "Worst files", "Files"]
    assert [text for text in page.texts if text in titles] == titles
    assert "broken AUC-ROC 0.998 0.002 0.978 -0.997 worse" in page.text
    assert "Most regressed files broken AUC-ROC 0.998 → 0.002" in page.text
    assert "Worst files broken" in page.text
    assert "empty 18,000 1 0 - - - - 0.250 left out" in page.text


def test_the_summary_has_the_verdict_first_and_then_the_reasons(regression):
    page = from_markdown(as_markdown(regression()))
    assert page.texts[0] == "❌ FAILED: Anomaly detection"
    assert page.texts[3].startswith("regression: ")
    assert "1 file worse, 0 better, 2 unchanged; auc_roc 0.9" in page.texts[4]
    assert "broken AUC-ROC 0.998 0.002 0.978 -0.997 worse" in page.text
    assert "set AUC-ROC 0.998 0.500" in page.text
    assert "left out: empty (no positives)" in page.text


def test_failed_tests_come_first_and_a_file_without_scores_is_listed(make_run):
    crashed = make_run([0.9, 0.8])
    del crashed.files["f1"]
    crashed.failures["f1"] = "crashed its worker"
    text = Page(as_page(Results(0, {"a": make_run([0.9]), "z": crashed}))).text
    assert text.index("failed z") < text.index("measured a")
    assert "f1: crashed its worker" in text
    assert "f1 - - - - - - - - failed" in text


@pytest.mark.parametrize("render", [as_page, as_markdown])
def test_what_was_not_judged_never_looks_passed(render, regression):
    partial = regression()
    del partial.tests["test_it"].files["broken"]
    partial.tests["test_it"].withheld = "deselected"
    for results in (partial, Results(0)):
        assert "NOT JUDGED" in render(results)
        assert "passed" not in render(results).lower()
    assert "FAILED" in render(Results(0, findings=[Finding("stopped", "interrupted")]))


def test_a_plot_keeps_a_peak_of_one_row_and_shades_the_event(regression):
    source = as_page(regression(rows=200_000))
    steps = re.search(r'class="curve" d="m(.*?)z"', source)[1]
    x, y = np.array(steps.split(), float).reshape(-1, 2).cumsum(axis=0).T
    assert x[y == 0].tolist() == [288.5]  # row 150,000, in bins of 450 from row 20,000
    assert re.search(r'class="events" d="M177 -20H187V', source)


def test_200_files_stay_under_5_mb(regression):
    (evaluation,) = regression().tests.values()
    names = [f"file {index}" for index in range(200)]
    baseline = evaluation.plan.gate.baseline
    baseline = replace(
        baseline,
        files=dict.fromkeys(names, baseline.files["broken"]),
    )
    gate = replace(evaluation.plan.gate, baseline=baseline)
    evaluation.plan = replace(evaluation.plan, files=dict.fromkeys(names, "set"), gate=gate)
    evaluation.files = dict.fromkeys(names, evaluation.files["broken"])
    results = Results(0, {f"test {index}": evaluation for index in range(5)})
    assert len(as_page(results).encode()) < 5e6
    assert len(as_markdown(results)) < 65_536  # the most that a GitHub comment takes


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text(name, regression):
    plain, odd = regression(), regression(name, name, name, name)
    for show in (lambda r: Page(as_page(r)), lambda r: from_markdown(as_markdown(r))):
        assert sorted(show(odd).elements) == sorted(show(plain).elements)
        assert name in show(odd).texts


@pytest.mark.parametrize(
    "text", [*NAMES, "- a", "1. a", "2) a", "+", "---", "> a", "a #", "a\n# b"]
)
def test_any_text_stays_text_in_markdown(text):
    page = from_markdown(markdown.document([text, Heading(1, text), Table([text, text], [])]))
    assert page.texts == [text.replace("\n", " ")] * 4


def test_chromium_draws_the_page_in_light_and_dark(chromium, regression, tmp_path):
    source, shot = as_page(regression(*[NAMES[0]] * 4)), tmp_path / "shot.png"
    assert not re.search(r"\b(href|src)=|url\(|@import", source)
    for scheme, paper, score in ((1, "ffffff", "0b62d6"), (0, "0d1117", "58a6ff")):
        options = [f"--blink-settings=preferredColorScheme={scheme}", "--window-size=900,1000"]
        dom = chromium(source, *options, f"--screenshot={shot}", "--dump-dom")
        assert Page(dom).texts == Page(source).texts
        pixels = np.rint(imread(shot)[:, :, :3] * 255)
        assert pixels[0, 0].tolist() == list(bytes.fromhex(paper))
        # The score's curve runs across the right half, where no label has its colour.
        drawn = abs(pixels[:, 450:] - list(bytes.fromhex(score))).max(axis=2) < 90
        drawn &= pixels[:, 450:, 2] - pixels[:, 450:, 0] > 80
        assert drawn.any(axis=0).mean() > 0.8


def test_the_command_writes_what_the_run_would_have(regression, tmp_path, capsys):
    results, path = regression(), tmp_path / "results.json"
    path.write_text(as_json(results))
    page, summary = tmp_path / "new" / "page.html", tmp_path / "summary.md"
    assert main(["report", str(path), f"--html={page}", f"--markdown={summary}"]) == 1
    assert "test_it: FAILED" in capsys.readouterr().out
    files = results.tests["test_it"].files  # less the data's values, which the file does not hold
    files |= {n: replace(f, trace=f.trace.without_values()) for n, f in files.items() if f.trace}
    assert page.read_text(encoding="utf-8") == as_page(results)
    assert summary.read_text(encoding="utf-8") == as_markdown(results)


def test_the_command_never_replaces_its_input(make_run, tmp_path, capsys):
    path = tmp_path / "results.json"
    path.write_text(stored := as_json(Results(0, {"test": make_run([0.9])})))
    assert main(["report", str(path)]) == 0
    assert main(["report", str(path), f"--html={tmp_path}/./results.json"]) == 4
    assert "given twice" in capsys.readouterr().err
    assert path.read_text() == stored


def test_a_plot_tells_a_narrow_range_apart_and_leaves_out_flat_columns(regression):
    results = regression()
    files = results.tests["test_it"].files
    trace = files["broken"].trace
    flat = replace(trace.signals[0], name="idle", bottom=0.0, top=0.0)
    score = replace(trace.score, bottom=0.21301, top=0.21304)
    trace = replace(trace, signals=(*trace.signals, flat), score=score)
    files["broken"] = replace(files["broken"], trace=trace)
    texts = Page(as_page(results)).texts
    assert "0.21301 to 0.21304" in texts
    assert "idle" not in texts


def test_a_noisy_detector_s_report_says_which_figures_are_means_over_seeds(regression):
    results = regression()
    assert "means over the seeds" not in as_markdown(results)
    files = results.tests["test_it"].files
    files["broken"] = files["broken"].with_rerun(files["fine"])
    assert "means over the seeds" in as_markdown(results)
