"""Thresholds, alarms and healthy hosts, from a detector to the verdict."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from pytest_tsbad import Protocol, Series, TsbadError
from pytest_tsbad._base.series import Data
from pytest_tsbad._engine.detect import accept, detect
from pytest_tsbad._engine.measure import measure
from pytest_tsbad._engine.trace import trace
from pytest_tsbad._gate.average import averages
from pytest_tsbad._gate.baseline import Setup
from pytest_tsbad._gate.floor import Floor
from pytest_tsbad._gate.model import Evaluation, Gate, Plan, Results
from pytest_tsbad._gate.storage import dump_baseline, dump_results, load_baseline, load_results
from pytest_tsbad._gate.tolerance import Tolerance
from pytest_tsbad._gate.verdict import judge
from pytest_tsbad.protocol import FROZEN, LEADERBOARD

ROWS, TRAIN = 2880, 4000  # two days of test rows
INCIDENTS = ((500, 560), (2000, 2030))
RATE = Protocol(metrics=["false_alarm_rate"])
ALERTS = Protocol(
    metrics=["event_recall", "false_alerts_per_day", "time_to_alert", "recall", "false_alarm_rate"]
)


def host(name="web", incidents=INCIDENTS, rows=ROWS, train=TRAIN, seed=0, **changes):
    """Noise with a row a minute. The incidents are counted in test rows."""
    labels = np.zeros(train + rows, np.int8)
    for start, stop in incidents:
        labels[train + start : train + stop] = 1
    values = np.random.default_rng(seed).normal(size=(len(labels), 2)) + 6 * labels[:, None]
    times = np.datetime64("2026-03-01", "ns") + np.arange(len(labels)).astype("timedelta64[m]")
    data = replace(Data(("a", "b"), values, labels, train, times), **changes)
    return Series(name, name.partition("-")[0], lambda: data)


def nearest(train, test):
    return KDTree(train).query(test)[0]


def flags(*spans, rows=ROWS):
    alarms = np.zeros(rows)
    for span in spans:
        alarms[slice(*span) if isinstance(span, tuple) else span] = 1
    return alarms


def result(protocol, series, detector, seed=0):
    return measure(protocol, series, detect(protocol, series, detector, seed), seed)


def judged(scores, protocol=ALERTS, gate=None, on=(), **floors):
    """The verdict on a run, given each series' scores."""
    bounds = tuple(Floor(metric, value, "weighted", on) for metric, value in floors.items())
    datasets = {series.name: series.dataset for series in scores}
    plan = Plan(Setup("hosts", protocol), "some", datasets, bounds, gate)
    files = {
        one.name: measure(
            protocol, one, accept(protocol, one, given), 0, gated=plan.gated_metrics, traced=True
        )
        for one, given in scores.items()
    }
    return judge(Results(0, {"test": Evaluation(plan, files)}))


def problems(*args, **kwargs):
    return "\n".join(judged(*args, **kwargs).tests["test"].problems)


def saved(scores, metrics, folder):
    gate = Gate("baseline.json", Tolerance(metrics), seeds=(0,), mode="save")
    (folder / gate.path).write_text(
        dump_baseline(judged(scores, gate=gate).tests["test"].new_baseline)
    )
    return replace(gate, mode="check", baseline=load_baseline(folder / gate.path))


# Thresholds


@pytest.mark.parametrize("smoothing", [None, 0.02])
def test_the_rate_is_met_by_a_detector_that_knows_its_train_rows_by_heart(smoothing):
    protocol = replace(RATE, smoothing=smoothing)
    found = [result(protocol, host(incidents=(), rows=6000, seed=n), nearest) for n in range(31)]
    assert 5 < np.median([one.metrics["false_alarm_rate"] for one in found]) < 20


@pytest.mark.parametrize(
    "steps",
    [{}, {"fit_on": "all"}, {"lags": 3}, {"max_eval": 1000}, {"score_train": True}],
    ids=str,
)
def test_one_model_gives_the_threshold_and_the_scores_that_meet_it(steps):
    offsets = iter(range(0, 10_000, 100))

    def unseeded(train, test):  # on thinned rows it is called more often, and must repeat itself
        return test[:, 0] + (len(train) if "max_eval" in steps else next(offsets))

    protocol = replace(RATE, smoothing=None, false_alarm_rate=100, **steps)
    assert 70 < result(protocol, host(), unseeded).metrics["false_alarm_rate"] < 130


def test_the_model_never_saw_the_rows_that_set_its_threshold():
    calls = []

    def spy(train, test):
        calls.append((train[:, 0].tolist(), test[:, 0].tolist()))
        return test[:, 0]

    series = host(incidents=(), rows=4, train=7, values=np.arange(22.0).reshape(-1, 2) / 2)
    scores = detect(replace(RATE, standardize=False), series, spy, 0)
    assert calls == [([0, 1, 2, 3, 4, 5, 6], [7, 8, 9, 10]), ([0, 1, 2, 3], [4, 5, 6, 7, 8, 9, 10])]
    assert (scores.train.tolist(), scores.thresholded.tolist()) == ([4, 5, 6], [7, 8, 9, 10])


@pytest.mark.parametrize("protocol", [FROZEN, LEADERBOARD], ids=str)
def test_asking_for_a_threshold_moves_no_other_metric(protocol):
    alone = result(protocol, host(), nearest)
    both = result(replace(protocol, metrics=(*protocol.measured, "recall")), host(), nearest)
    assert {name: both.metrics[name] for name in alone.metrics} == alone.metrics
    assert {name: both.chance[name] for name in alone.chance} == alone.chance


def test_an_incident_among_the_train_rows_does_not_raise_the_threshold():
    series = host(incidents=[(-500, -300), *INCIDENTS])
    assert result(ALERTS, series, nearest).metrics["event_recall"] == 1


def test_recorded_train_scores_may_be_those_of_the_last_rows():
    series, protocol = host(), replace(ALERTS, smoothing=None, false_alarm_rate=0)
    scores = accept(protocol, series, series.test[:, 0], series.train[-100:, 0])
    flagged = series.test[:, 0] > series.train[-100:, 0].max()
    alerts = measure(protocol, series, scores, 0).alerts
    assert (alerts.hits + alerts.false_alarms, alerts.threshold_rows) == (flagged.sum(), 100)
    with pytest.raises(TsbadError, match=r"train_scores: .* 4000 train rows, got 4001"):
        accept(protocol, series, series.test[:, 0], np.ones(TRAIN + 1))


@pytest.mark.parametrize(
    ("train", "steps", "said"),
    [
        (4000, {}, None),
        (500, {}, "takes 1,250 normal rows"),
        (500, {"smoothing": None}, None),
        (500, {"smoothing": None, "false_alarm_rate": 1}, "takes 1,000 normal rows"),
        (500, {"threshold": 3}, None),
    ],
)
def test_too_few_rows_for_the_rate_are_said(train, steps, said):
    protocol = replace(RATE, **steps)
    plan = Plan(Setup("hosts", protocol), "one", {"web": "web"})
    evaluation = Evaluation(plan, {"web": result(protocol, host(train=train), nearest)})
    notes = judge(Results(0, {"test": evaluation})).tests["test"].notes
    assert [said in note and "web (250)" in note for note in notes] == [True] * bool(said)


def test_a_detector_that_cannot_do_with_half_the_train_rows_is_told_why():
    def hungry(train, test):
        return test[:, 0] + train[TRAIN - 1, 0]

    with pytest.raises(TsbadError, match=r"web: to choose a threshold.* 2000 train.*IndexError"):
        result(RATE, host(), hungry)


def test_a_series_without_times_is_refused_before_the_detector_runs():
    with pytest.raises(TsbadError, match="web has no column of dates and times"):
        detect(ALERTS, host(times=None), None, 0)


# Alarms


@pytest.mark.parametrize("kind", [bool, int, float])
def test_alarms_are_judged_as_they_are_given(kind):
    series, calls = host(), []

    def detector(train, test):
        calls.append(test)
        return flags(7, (503, 560), (2001, 2030)).astype(kind)

    figures = result(
        replace(ALERTS, metrics=(*ALERTS.metrics, "auc_roc")), series, detector
    ).metrics
    assert figures == pytest.approx(
        {
            "event_recall": 1,
            "false_alerts_per_day": 1440 / 2790,
            "time_to_alert": 120,
            "recall": 86 / 90,
            "false_alarm_rate": 1000 / 2790,
            "auc_roc": (1 + 86 / 90 - 1 / 2790) / 2,
        }
    )
    assert len(calls) == 1


def test_scores_that_rest_at_one_level_leave_no_tail_of_false_alarms():
    found = result(ALERTS, host(), lambda train, test: np.where(test[:, 0] > 4.5, 7.0, 0.1))
    assert (found.metrics["event_recall"], found.metrics["false_alarm_rate"]) == (1, 0)


# Healthy hosts


def test_false_alarms_are_pooled_over_every_series(tmp_path):
    scores = {
        host(): flags(*INCIDENTS),
        host("db", (), rows=1000): flags(slice(0, 200, 2), rows=1000),
        host("blip", [(9, 11)], rows=500): flags(100, rows=500),
    }
    verdict = judged(scores, false_alarm_rate=5)
    assert "is 23.5541, not below the ceiling of 5" in verdict.tests["test"].problems[0]
    assert "db: 100.0000, with 23% of the weight" in verdict.tests["test"].problems[0]
    (tmp_path / "results.json").write_text(dump_results(verdict))
    files = load_results(tmp_path / "results.json").tests["test"].files
    assert averages(files.values(), "weighted") == pytest.approx(
        {
            "event_recall": 2 / 3,
            "false_alerts_per_day": 101 / (4288 / 1440),
            "time_to_alert": 500 * 60 / 3,
            "recall": 1,
            "false_alarm_rate": 101 / 4.288,
        }
    )


def test_a_baseline_holds_a_healthy_host_to_its_false_alarms(tmp_path):
    web, db = host(), host("db", ())
    good = {web: flags(*INCIDENTS), db: flags()}
    gate = saved(good, ALERTS.metrics, tmp_path)
    assert judged(good, gate=gate).status == "passed"
    changes = judged(good | {db: flags(5, 50, 500)}, gate=gate).tests["test"].changes
    assert {
        (c.level, c.name, round(c.after, 5)) for c in changes if c.worse and "day" in c.metric
    } == {
        ("file", "db", 1.5),
        ("dataset", "db", 1.5),
        ("aggregate", "all files", round(3 / (5670 / 1440), 5)),
    }


# Detectors that a one-sided metric flatters

RNG = np.random.default_rng(0)
QUIET = {
    "flags nothing": flags(),
    "catches no incident": flags(0),
    "no better than chance": flags(slice(1, None, 100)),
}
LOUD = [
    flags(slice(None)),
    1 - flags(0),
    1 - flags((0, 400)),
    flags(slice(None, None, 2)),
    1.0 * (RNG.random(ROWS) < 0.95),
    1.0 * (RNG.random(ROWS) < 0.3),
]


@pytest.mark.parametrize("cause", QUIET)
@pytest.mark.parametrize("metric", ["false_alarm_rate", "false_alerts_per_day"])
def test_a_detector_that_sees_nothing_fails_a_ceiling(metric, cause):
    assert not problems({host(): flags(*INCIDENTS)}, **{metric: 20})
    assert f"{metric} cannot pass" in (found := problems({host(): QUIET[cause]}, **{metric: 20}))
    assert cause in found


@pytest.mark.parametrize("alarms", LOUD)
@pytest.mark.parametrize("floor", [{"recall": 0.2}, {"event_recall": 0.9}, {"time_to_alert": 900}])
def test_a_detector_that_flags_blindly_fails_a_floor(floor, alarms):
    assert not problems({host(): flags(*INCIDENTS, 7)}, **floor)
    assert problems({host(): alarms}, **floor).startswith(f"{next(iter(floor))} cannot pass")


def test_a_threshold_that_nothing_reaches_fails_a_ceiling():
    series = host()
    found = problems({series: series.test[:, 0]}, replace(RATE, threshold=99), false_alarm_rate=5)
    assert "flags nothing" in found


def test_an_alert_that_is_stuck_on_is_not_just_one_false_alert():
    scores = {host(f"web-{n}"): flags(*INCIDENTS) for n in range(5)}
    found = problems(scores | {host("db", ()): flags((1000, None))}, false_alerts_per_day=1)
    assert "stays on counts only once" in found
    assert "db (65%)" in found


def test_many_false_alarms_pass_only_where_the_test_bounds_them():
    drifted = {host(): flags((500, 560), (1000, None))}
    assert "flags 66% of the normal rows" in problems(drifted, recall=0.5)
    assert not problems(drifted, recall=0.5, false_alarm_rate=700)
    assert "chance" in problems({host(): 1 - flags(0)}, recall=0.5, false_alarm_rate=1000)


def test_one_flagged_row_in_each_incident_is_enough():
    assert not problems({host(): flags(505, 2005, 9)}, event_recall=0.9, false_alarm_rate=1)


def test_silence_is_right_on_healthy_hosts_if_the_detector_is_alive_elsewhere():
    scores = {host(): flags(*INCIDENTS), host("db", ()): flags(), host("cache"): flags()}
    assert not problems(scores, on=("db",), false_alarm_rate=1)
    assert "on cache cannot pass" in problems(scores, on=("cache",), false_alarm_rate=1)
    assert "Add a series with an incident" in problems(
        {host("db", ()): flags()}, false_alarm_rate=1
    )


@pytest.mark.parametrize(
    ("metric", "alarms"), [("false_alarm_rate", flags(0)), ("recall", LOUD[1])]
)
def test_nor_does_such_a_detector_improve_on_a_baseline(metric, alarms, tmp_path):
    series = host()
    gate = saved({series: flags((500, 530), (2000, 2010), (0, 20))}, (metric,), tmp_path)
    assert "cannot pass" in problems({series: alarms}, gate=gate)
    assert judged({series: alarms}, gate=replace(gate, mode="accept")).status == "failed"


# What is stored


def test_no_stored_file_tells_the_values_or_their_scale():
    """The detector hands a column on as it is, so its scores and threshold are measurements."""

    def stored(unit):
        series = host(values=host().values * unit + 1000 * unit)
        protocol = replace(ALERTS, smoothing=None, standardize=False)
        file = measure(
            protocol,
            series,
            accept(protocol, series, series.test[:, 0], series.train[:, 0]),
            0,
            traced=True,
        )
        file = replace(file, data=replace(file.data, fingerprint=""))
        file = replace(file, scores=replace(file.scores, digest="hash"))
        gate = Gate("baseline.json", Tolerance(ALERTS.metrics), seeds=(0,), mode="save")
        plan = Plan(Setup("hosts", protocol), "one", {"web": "web"}, gate=gate)
        verdict = judge(Results(0, {"test": Evaluation(plan, {"web": file})}))
        return dump_results(verdict), dump_baseline(verdict.tests["test"].new_baseline), file.trace

    (*small, trace), (*large, other) = stored(1), stored(64)
    assert small == large
    assert other.threshold == 64 * trace.threshold
    assert len(trace.without_values().score.highs) == ROWS // 10


def test_under_a_fixed_threshold_chance_flags_as_many_rows_on_any_scale():
    series = host()

    def chance(scale, threshold):
        protocol = replace(ALERTS, smoothing=None, threshold=threshold)
        return result(protocol, series, lambda train, test: scale * test[:, 0]).chance

    assert chance(1, 1) == chance(100, 100)
    assert chance(1, 1)["false_alarm_rate"] == pytest.approx(185, abs=25)
    assert (chance(1, 99)["recall"], chance(1, -99)["recall"]) == (0, 1)


def test_a_plot_shows_the_column_behind_the_false_alerts():
    values, labels = np.random.default_rng(0).normal(size=(1000, 6)), np.zeros(1000, np.int8)
    labels[300:350] = 1
    values[300:350, :3] += [5, 4, 3]
    values[700:, 5] += 9  # a deploy
    series = Series("web", "hosts", lambda: Data(tuple("abcdef"), values, labels, 100))
    shown = trace(series, slice(100, 1000), values[100:].max(axis=1), threshold=4)
    assert [band.name for band in shown.signals] == ["a", "b", "f"]
