"""Tables and logs of a fleet as they are exported. Each message's advice is followed."""

import ast
import json
import re
from datetime import date, datetime

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest

import pytest_tsbad
from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._cli import main
from pytest_tsbad._engine.digests import fingerprint
from pytest_tsbad.corpus import csv_corpus, frame_corpus

ROWS = 144
ROW = np.arange(ROWS)
TIMES = pd.date_range("2026-05-30", periods=ROWS, freq="30min")
NOISE = np.random.default_rng(0).normal(size=(3, ROWS)).round(2)
LABELS = ((ROW >= 80) & (ROW < 90)) * 1


def host(**columns):
    return pd.DataFrame({"time": TIMES, "cpu": NOISE[0], **columns})


def fleet():
    return pd.concat([host(host="a"), host(host="b")], ignore_index=True)


def log_of(*rows, columns=("start", "end")):
    return pd.DataFrame(rows, columns=list(columns))


def labelled(events, frame=None, **options):
    corpus = frame_corpus(host() if frame is None else frame, events=events, **options)
    return [np.flatnonzero(series.labels).tolist() for series in corpus.series]


def write_parquet(frame, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pyarrow.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    pyarrow.parquet.write_table(table, path, **options)
    return path


# Columns


def test_columns_are_the_only_features_in_the_order_given():
    frame = host(label=LABELS, note="x", index=NOISE[1], **{"rx [B]": NOISE[1], "tx [B]": NOISE[2]})
    (series,) = frame_corpus(frame, columns=["?X [b]", "cpu"]).series
    assert series.columns == ("rx [B]", "tx [B]", "cpu")
    assert (series.values[:, 2].tolist(), series.times[0]) == (NOISE[0].tolist(), TIMES[0])
    for option in "columns", "ignore", "keep":
        with pytest.raises(TsbadError, match=r"no column named 'mem_\*'"):
            frame_corpus(frame, **{option: "mem_*"}).series[0].load()


def test_all_counters_are_listed_ready_to_paste():
    frame = host(label=LABELS, **{f"c{i}_total": ROW * (i + 1) for i in range(75)})
    with pytest.raises(TsbadError) as refusal:
        frame_corpus(frame).series[0].load()
    names = ast.literal_eval(re.search(r"ignore=(\[.*\])", str(refusal.value))[1])
    for ignore in names, "*_total":
        assert frame_corpus(frame, ignore=ignore).series[0].columns == ("cpu",)
    assert frame_corpus(frame, keep="*_total").series[0].dims == 76


@pytest.mark.parametrize(
    ("label", "sibling", "other"),
    [
        ("is_anomaly_channel_0", "is_anomaly_channel_1", "channel_0"),
        ("label_cpu", "label_mem", "labelled_bytes"),
        ("y1", "y2", "yaw"),
        ("Label", "LabelOld", "Labelled"),
        ("is_bad_a", "is_bad_b", "is_busy"),
        ("target_v2", "target", "targeted"),
        ("is_fault", "is_fault_old", "is_open"),
    ],
)
def test_a_sibling_of_the_label_is_refused(label, sibling, other):
    frame = host(**{label: LABELS, sibling: np.roll(LABELS, 7), other: NOISE[1]})
    with pytest.raises(TsbadError, match=rf"named like the label.*ignore=\['{sibling}'\]"):
        frame_corpus(frame, label=label).series[0].load()
    assert frame_corpus(frame, label=label, ignore=sibling).series[0].columns == ("cpu", other)


def test_a_near_miss_is_refused_beside_the_right_spelling():
    frame = host(label=np.select([ROW < 80, ROW < 86, ROW < 90], ["ok", "Attack", "Atack"], "ok"))
    with pytest.raises(TsbadError, match=r"'Atack'.*list both"):
        frame_corpus(frame, anomalous="Attack").series[0].load()
    assert (frame_corpus(frame, anomalous=["Attack", "Atack"]).series[0].labels == LABELS).all()
    mostly = host(label=np.where(LABELS, "normal", "abnormal"))
    assert (frame_corpus(mostly, anomalous="abnormal").series[0].labels != LABELS).all()


@pytest.mark.parametrize("word", ["undefined", "unavailable"])
def test_words_for_a_missing_cell(tmp_path, word):
    host(cpu=[*NOISE[0, :-1], word], label=LABELS).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(TsbadError, match="missing='fill'"):
        csv_corpus(tmp_path).series[0].load()
    assert csv_corpus(tmp_path, missing="fill").series[0].values[-1, 0] == NOISE[0, -2]


def test_a_column_without_train_values_is_named_ready_to_paste():
    frame = host(label=LABELS, new=np.where(ROW < 50, np.nan, NOISE[1]))
    with pytest.raises(TsbadError, match=r"ignore=\['new'\]"):
        frame_corpus(frame, missing="fill").series[0].load()
    assert frame_corpus(frame, missing="fill", ignore=["new"]).series[0].columns == ("cpu",)


def test_a_long_table_is_named_as_such():
    wide = host(mem=NOISE[1])
    long, log = wide.melt("time", var_name="__name__"), log_of()
    with pytest.raises(TsbadError, match=r"long table.*pivot.*add '__name__' to by="):
        labelled(log, long)
    assert len(labelled(log, long, by="__name__")) == 2
    pivoted = frame_corpus(
        lambda: long.pivot(index="time", columns="__name__", values="value"), events=log
    )
    assert pivoted.series[0].values.T.tolist() == NOISE[:2].tolist()


def test_an_old_label_beside_a_log_is_refused():
    frame, log = host(is_anomaly=np.roll(LABELS, 6)), log_of(TIMES[[80, 89]])
    with pytest.raises(TsbadError, match=r"named like the label.*ignore=\['is_anomaly'\]"):
        labelled(log, frame)
    assert labelled(log, frame, ignore="is_anomaly") == [list(range(80, 90))]


def test_a_column_that_is_filled_only_in_anomalies_is_refused():
    frame = host(label=LABELS, severity=np.where(LABELS, ROW % 3, np.nan))
    with pytest.raises(TsbadError, match="'severity' gives the label away"):
        frame_corpus(frame, missing="fill", train=83).series[0].load()


@pytest.mark.parametrize(("word", "opposite"), [("abnormal", "normal"), ("fault", "no fault")])
def test_an_opposite_is_no_near_miss(word, opposite):
    frame = host(label=np.select([LABELS == 1, ROW < 9], [word, opposite], "idle"))
    assert (frame_corpus(frame, anomalous=word).series[0].labels == LABELS).all()


# Parquet


def test_a_dataset_as_spark_leaves_it(tmp_path):
    frame, top = host(label=LABELS), tmp_path / "metrics.parquet"
    write_parquet(frame[:70], top / "Host=a" / "part-1.snappy.parquet")
    write_parquet(frame[70:], top / "Host=a" / "part-2.parquet.gzip", compression="gzip")
    write_parquet(frame[:0], top / "Host=a" / "part-0.parquet")
    write_parquet(frame, top / "_temporary" / "Host=a" / "part-3.parquet")
    (top / "Host=a" / "part-4.parquet").touch()
    for by in None, "host":
        (series,) = frame_corpus(top, by=by).series
        assert series.values[:, 0].tolist() == NOISE[0].tolist()
    with pytest.raises(TsbadError, match="has no rows"):
        frame_corpus(top / "Host=a" / "part-0.parquet").series[0].load()


def test_int96_times_are_utc(tmp_path):
    int96 = {"use_deprecated_int96_timestamps": True}
    ends = np.array(["9999-12-31"], "datetime64[us]")
    log = write_parquet(
        pd.DataFrame({"start": TIMES[[140]], "end": ends}), tmp_path / "l.pq", **int96
    )
    path = write_parquet(host(), tmp_path / "t.parquet", **int96)
    (series,) = frame_corpus(path, events=log, timezone="Europe/Berlin").series
    assert (series.times == TIMES).all()
    assert np.flatnonzero(series.labels).tolist() == [140, 141, 142, 143]


# Logs


def test_a_log_of_days_gives_the_same_labels_in_every_form(tmp_path):
    text = log_of(("2026-05-31", "2026-05-31"))
    text.to_csv(tmp_path / "log.csv", index=False)
    days = log_of((date(2026, 5, 31),) * 2)
    for events in (
        tmp_path / "log.csv",
        pd.read_csv(tmp_path / "log.csv", parse_dates=["start", "end"]),
        days,
        days.astype("date32[pyarrow]"),
        write_parquet(days, tmp_path / "log.parquet"),
    ):
        assert labelled(events) == [list(range(48, 96))]


def test_an_incident_from_midnight_to_midnight_is_not_guessed():
    for end in "2026-05-31 00:00", "2026-06-01 00:00":
        with pytest.raises(TsbadError, match=r"start or the end of that day.*23:59:59.*as dates"):
            labelled(log_of(("2026-05-31 00:00", end)))
    with pytest.raises(TsbadError, match=r"position 1: .*start or the end of that day"):
        labelled(log_of(TIMES[[5, 6]], TIMES[[48, 48]]))
    assert labelled(log_of(("2026-05-31 00:00", "2026-05-31 00:00:01"))) == [[48]]
    for row in ("2026-05-31 00:00", "2026-05-31 23:59:59"), ("2026-05-31", "2026-05-31"):
        assert labelled(log_of(row)) == [list(range(48, 96))]


@pytest.mark.parametrize(
    "end", [None, "", "9999-12-31", "31.12.9999 23:59", datetime(9999, 12, 31), date.max]
)
def test_an_open_incident_lasts_to_the_end(tmp_path, end):
    log = log_of((TIMES[50], str(TIMES[51])), (TIMES[142], end))
    log.to_csv(tmp_path / "log.csv", index=False)
    for events in log, tmp_path / "log.csv":
        assert labelled(events) == [[50, 51, 142, 143]]
    assert labelled(log[1:]) == [[142, 143]]


def test_an_incident_for_no_host_is_for_all(tmp_path):
    rows = ("b", TIMES[50], TIMES[51]), (None, TIMES[60], TIMES[60])
    log = log_of(*rows, columns=("host", "start", "end"))
    log.to_csv(tmp_path / "log.csv", index=False)
    for events in log, tmp_path / "log.csv":
        assert labelled(events, fleet(), by="host") == [[60], [50, 51, 60]]
    assert labelled(log[1:].drop(columns="host"), fleet(), by="host") == [[60], [60]]
    numbered = fleet().assign(host=np.repeat([7, 8], ROWS))
    assert labelled(log.assign(host=[8, None]), numbered, by="host") == [[60], [50, 51, 60]]


def test_a_log_may_be_empty_or_reach_beyond_the_export(tmp_path):
    (tmp_path / "log.csv").write_text("host,start,end\n")
    outside = log_of(("2025-01-01", "2025-01-02"), ("2027-01-01", None))
    for events in tmp_path / "log.csv", pd.DataFrame(), outside:
        assert labelled(events, fleet(), by="host") == [[], []]


def test_hosts_that_match_no_series_are_refused():
    rows = ("web-1", TIMES[50], TIMES[51]), ("db-1", TIMES[60], TIMES[60])
    log = log_of(*rows, columns=("host", "start", "end"))
    with pytest.raises(TsbadError, match=r"column 'host'.*other hosts' incidents out"):
        labelled(log)
    assert labelled(log[:1].assign(host="frame")) == labelled(log[:1].assign(host="")) == [[50, 51]]
    unknown = log.rename(columns={"host": "box"})
    with pytest.raises(TsbadError, match=r"no column named 'host'.*Add it"):
        labelled(unknown, fleet(), by="host")
    assert labelled(unknown.assign(host=["a", ""]), fleet(), by="host") == [[50, 51, 60], [60]]


def test_an_empty_column_does_not_hide_the_one_that_names_the_hosts():
    log = log_of(TIMES[[50, 51]])
    assert labelled(log.assign(series="", host="b"), fleet(), by="host") == [[], [50, 51]]
    hosts = {"a": host(), "b": host()}
    assert labelled(log.assign(service=None, affected_host="b"), hosts) == [[], [50, 51]]
    with pytest.raises(TsbadError, match="column 'Affected Host'"):
        labelled(log.assign(**{"Affected Host": "b"}))


def test_a_fraction_of_a_second_is_not_the_year_9999():
    log = log_of(("31.05.26 01.00.00.0000", "31.05.26 01.59.59.9999"))
    assert labelled(log, time_format="%d.%m.%y %H.%M.%S.%f") == [[50, 51]]


def test_incidents_are_counted_as_the_log_has_them():
    spans = [(50, 53), (54, 57), (54, 57), (101, 105), (10, 12)]  # the last is among the train rows
    log = log_of(*((TIMES[a], TIMES[b]) for a, b in spans), ("2027-01-01 10:00", None))
    frame = host(cpu=(ROW == 55) * 1.0)[(ROW < 100) | (ROW > 110)]
    protocol = pytest_tsbad.Protocol(standardize=False, metrics=("event_recall",))

    def run(events):
        corpus = frame_corpus(frame, events=events)
        return pytest_tsbad.run(lambda train, test: test[:, 0], corpus, protocol, n_jobs=1)

    found = run(log)
    assert found.aggregate["event_recall"] == pytest.approx(1 / 3)
    assert "no data after 2026-06-01 01:30" in repr(found)
    assert run(log[3:4]).aggregate["event_recall"] == 0


@pytest.mark.parametrize("by", ["host", None])
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_host_that_never_comes_back_misses_its_own_incident(n_jobs, by):
    frame = fleet().assign(cpu=np.tile(ROW == 55, 2) * 1.0)[: ROWS + 100]
    later = TIMES[-1] + pd.Timedelta(hours=1)
    rows = [("b", TIMES[i], TIMES[i + 3]) for i in (54, 101)] + [("b", later, later)]
    source = (
        frame if by else {name: own.drop(columns="host") for name, own in frame.groupby("host")}
    )
    corpus = frame_corpus(source, by=by, events=log_of(*rows, columns=("host", "start", "end")))
    protocol = pytest_tsbad.Protocol(standardize=False, metrics=("event_recall", "time_to_alert"))
    found = pytest_tsbad.run(lambda train, test: test[:, 0], corpus, protocol, n_jobs=n_jobs)
    assert found.aggregate["event_recall"] == 0.5
    assert re.search("no data after 2026-06-01 01:30:00 +the end", repr(found))


def test_the_audit_says_when_a_series_has_no_times(tmp_path, capsys):
    host(time=46000 + ROW / 48, label=LABELS).to_csv(tmp_path / "serial.csv", index=False)
    assert main(["audit", str(tmp_path)]) == 0
    assert "so gaps cannot be found: 1\n  serial" in capsys.readouterr().out


def test_the_fingerprint_knows_the_incidents_that_labels_cannot_show():
    def of(*spans):
        log = log_of(*((TIMES[a], TIMES[b]) for a, b in spans))
        return fingerprint(frame_corpus(host(), events=log).series[0])

    assert of((80, 89)) == fingerprint(frame_corpus(host(label=LABELS)).series[0])
    assert of((80, 89)) != of((80, 84), (85, 89))


# Hosts that come and go

GATE = """
import pytest
from pytest_tsbad import csv_series

hosts = csv_series("fleet.csv", by="host", timezone="Europe/Berlin", {fixture})

@pytest.mark.tsb_ad({marker})
@pytest.mark.tsb_ad_baseline
def test_hosts(hosts, tsb_ad):
    tsb_ad.evaluate(lambda train, test: test[:, 0])
"""


def save_fleet(path, **rows):
    frame = host(cpu=NOISE[0] + 9 * LABELS, label=LABELS)
    pd.concat(frame[own].assign(host=name) for name, own in rows.items()).to_csv(path, index=False)


@pytest.mark.parametrize("place", ["fixture", "marker"])
def test_a_host_on_one_side_of_the_split_fails_only_a_baseline_that_had_it(pytester, place):
    places = {"fixture": "", "marker": "", place: "train='2026-05-31'"}
    pytester.makepyfile(test_fleet=GATE.format(**places))
    save_fleet("fleet.csv", a=ROW >= 0, b=ROW >= 0, new=ROW >= 60, old=ROW < 40)

    def run(*options):
        outputs = ["--tsb-ad-json=out.json", "--tsb-ad-html=out.html"]
        result = pytester.runpytest_subprocess("-mslow", *outputs, *options)
        (test,) = json.loads((pytester.path / "out.json").read_text())["tests"].values()
        return result, {finding["code"] for finding in test["verdict"]["findings"]}

    assert run("--tsb-ad-save-baseline")[0].ret == 0
    result, codes = run()
    assert (result.ret, "series-not-judged" in codes) == (0, True)
    result.stdout.fnmatch_lines(["*2 series not judged*", "*new: *later", "*old: *earlier"])
    assert "2 series not judged" in (pytester.path / "out.html").read_text("utf-8")

    save_fleet("fleet.csv", a=ROW >= 0, b=ROW < 40)
    result, codes = run()
    assert (result.ret, "files-gone" in codes) == (1, True)
    save_fleet("fleet.csv", a=ROW < 40)
    assert pytester.runpytest_subprocess("-mslow").ret != 0


def test_the_commands_name_such_a_host_and_find_scores_by_a_hosts_name(tmp_path, capsys):
    save_fleet(
        tmp_path / "fleet.csv", **{"10.0.0.1:9100": ROW >= 0, "a b": ROW >= 0, "new": ROW > 60}
    )
    options = ["--by=host", "--train=2026-05-31"]
    assert main(["audit", str(tmp_path / "fleet.csv"), *options]) == 0
    assert re.search(r"Not judged.*: 1\n  new ", capsys.readouterr().out)
    for name in "10.0.0.1-9100", "a b":
        np.save(tmp_path / f"{name}.npy", LABELS * 2.0)
    assert (
        main(["evaluate", str(tmp_path), f"--corpus={tmp_path / 'fleet.csv'}", *options, "-j1"])
        == 0
    )
    assert "1 series not judged" in capsys.readouterr().out
