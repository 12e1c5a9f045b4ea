"""What the reports show of alerts, of healthy hosts, and of a trade-off."""

import re
from dataclasses import replace

import numpy as np
import pytest

from pytest_tsbad import Protocol, Series
from pytest_tsbad._base.series import Data
from pytest_tsbad._engine.detect import Scores
from pytest_tsbad._engine.measure import measure
from pytest_tsbad._engine.result import ScoreFacts
from pytest_tsbad._gate.baseline import Entry, Setup
from pytest_tsbad._gate.floor import Floor
from pytest_tsbad._gate.limits import Change
from pytest_tsbad._gate.model import Evaluation, Plan, Results, Verdict
from pytest_tsbad._gate.storage import dump_results, load_results
from pytest_tsbad._gate.verdict import judge
from pytest_tsbad._report import html, markdown, terminal

METRICS = ("event_recall", "false_alerts_per_day", "time_to_alert")
PROTOCOL = Protocol(metrics=METRICS, smoothing=None, threshold=4)


def words(text):
    return " ".join(re.sub(r"<[^>]*>|[|*]", " ", text.replace("\\", "")).split())


@pytest.fixture(params=["terminal", "markdown", "html"])
def shown(request):
    """The words of a report, in each format."""

    def lines(verdict):
        return "\n".join(line for line, _ in terminal.summary(verdict))

    render = {"terminal": lines, "markdown": markdown.render, "html": html.render}[request.param]
    return lambda results: words(render(judge(results)))


def hosts(incidents=((1000, 1100), (3000, 3050))):
    """4,000 minutes of two hosts. `web` alerts in its first incident only, and `db` is healthy."""
    times = np.datetime64("2026-03-01", "ns") + np.arange(-1, 4000).astype("timedelta64[m]")
    files = {}
    for name, spans, peaks in (("web", incidents, [1003, 2000]), ("db", (), [10, 20, 30])):
        labels, scores = np.zeros(4001, np.int8), np.zeros(4000)
        for start, stop in spans:
            labels[1 + start : 1 + stop] = 1
        scores[peaks] = 10
        data = Data(("cpu",), np.zeros((4001, 1)), labels, 1, times, "Europe/Berlin")
        series = Series(name, "hosts", lambda data=data: data)
        files[name] = measure(PROTOCOL, series, Scores(scores), 0, traced=True)
    floors = (Floor("event_recall", 0.9, "weighted"), Floor("false_alerts_per_day", 1, "weighted"))
    plan = Plan(Setup("hosts", PROTOCOL), "2 series", dict.fromkeys(files, "hosts"), floors)
    return Results(0, {"test": Evaluation(plan, files)})


def test_a_report_lists_the_missed_incidents_and_counts_healthy_hosts(shown):
    text = shown(hosts())
    assert "caught 1 of 2 incidents, and flagged 4 of 7,850 normal rows" in text
    assert "web 2026-03-03 03:00:00+01:00 2026-03-03 03:49:00+01:00" in text
    assert "weighted 2 150 0.500 0.734 33.4 h" in text
    assert "counted only for false_alerts_per_day: db (no positives)" in text
    assert "left out" not in text


def test_a_long_list_of_missed_incidents_is_cut_and_says_so(shown):
    text = shown(hosts([(row, row + 1) for row in range(2100, 4000, 10)]))
    listed, more = text.count("web 2026-03-0"), re.search(r"and (\d+) more", text)[1]
    assert listed <= 21  # the page's plot has one too
    assert 190 <= listed + int(more) <= 191


def test_a_plot_shows_times_the_threshold_and_the_alerts(tmp_path):
    path = tmp_path / "results.json"
    path.write_text(dump_results(judge(hosts())))
    for results, values in ((hosts(), True), (load_results(path), False)):
        web, db = html.render(judge(results)).split("<figure>")[1:]
        assert "2026-03-01 01:00+01:00 2026-03-01 17:40+01:00" in words(web)
        assert f'class="threshold" d="M0 {255 - 102}H400"' in web  # 4, on a scale from 0 to 10
        assert re.findall(r'class="(true|false)" d="M(\d+) ', web) == [
            ("false", "200"),
            ("true", "100"),
        ]
        assert ("threshold 4" in web) is ("cpu" in web) is values
        assert "db False alerts/day 1.080" in words(db)


def test_a_trade_off_shows_its_gains_beside_its_losses(shown, regression):
    results = regression()
    evaluation = results.tests["test_it"]
    evaluation.plan.gate.baseline.files["fine"] = Entry.of(evaluation.files["broken"], "set")
    assert re.search(
        r"broken AUC-ROC 0.998 0.002 \S+ -0.997 worse fine AUC-ROC 0.002 0.998 \S+ \+0.997 better",
        shown(results),
    )


def test_a_regressed_plot_draws_the_baselines_score_under_the_new_one(regression):
    def peak(lane):
        steps = re.search(r'class="curve" d="m(.*?)z"', lane)[1]
        x, y = np.array(steps.split(), float).reshape(-1, 2).cumsum(axis=0).T
        return x[y.argmin()]

    results = regression()
    plot = html.render(judge(results)).split("<figure>")[1]
    _, signal, score, before = plot.split('<div class="lane ')
    assert [lane.partition('"')[0] for lane in (score, before)] == ["score", "before"]
    assert 176 <= peak(before) <= 192  # the event, which the broken detector scores lowest
    assert not 176 <= peak(score) <= 192
    assert peak(signal) == 288.5
    files = results.tests["test_it"].plan.gate.baseline.files
    files["broken"] = replace(files["broken"], scores=ScoreFacts())  # as in format 1
    assert 'class="lane before"' not in html.render(judge(results))


def test_a_file_that_lost_by_one_metric_is_not_also_listed_as_better():
    def change(name, metric, gain):
        return Change("file", name, metric, 0.5, 0.5 + gain, 0.02, gain < 0, gain > 0)

    changes = [change("a", "auc_pr", -0.1), change("b", "auc_pr", 0.1), change("a", "recall", 0.2)]
    verdict = Verdict(changes=changes)
    assert [verdict.moved("file", worse=worse) for worse in (True, False)] == [
        changes[:1],
        changes[1:2],
    ]
