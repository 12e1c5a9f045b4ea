"""A team's data as it comes: clocks, second labels, several hosts, incident logs and DataFrames."""

import pickle
import sys
from datetime import date

import numpy as np
import pandas as pd
import pytest

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._cli import main
from pytest_tsbad.corpus import _files, _own, csv_corpus, frame_corpus

ROWS = 240
ROW = np.arange(ROWS)
NOISE = np.random.default_rng(0).normal(size=(3, ROWS)).round(2)
EARLY, LATE = (ROW >= 100) & (ROW < 120), (ROW >= 200) & (ROW < 220)
LABELS = (EARLY | LATE).astype(int)
TIMES = pd.date_range("2026-03-13 22:00", periods=ROWS, freq="min")
BERLIN = TIMES.tz_localize("Europe/Berlin")


def host(noise=0, **columns):
    frame = pd.DataFrame({"time": TIMES, "cpu": NOISE[noise], "label": LABELS, **columns})
    return frame.drop(columns=[name for name, values in columns.items() if values is None])


def stacked(**columns):
    return pd.concat([host(0, host="a", **columns), host(1, host="b", **columns)])


def interleaved(**columns):
    return stacked(**columns).sort_values("time", kind="stable")


@pytest.fixture(params=["csv", "parquet", "frame"])
def listed(request, tmp_path):
    """Each test that takes this holds for every source."""

    def listed(frame, **options):
        if request.param == "frame":
            return frame_corpus(frame, root=tmp_path, **options).series
        if request.param == "csv":
            frame.to_csv(tmp_path / "t.csv", index=False)
            return csv_corpus("t.csv", root=tmp_path, **options).series
        frame.to_parquet(tmp_path / "t.parquet")
        return frame_corpus("t.parquet", root=tmp_path, **options).series

    yield listed
    _own._tables.clear()


def from_csv(folder, frame, **options):
    frame.to_csv(folder / "t.csv", index=False)
    return csv_corpus(folder / "t.csv", **options).series[0]


def test_every_source_gives_the_same_series(listed):
    (series,) = listed(host(on=ROW % 3 == 0))
    assert (series.columns, series.dims, series.train_end) == (("cpu", "on"), 2, 48)
    assert series.values.T.tolist() == [NOISE[0].tolist(), (ROW % 3 == 0).tolist()]
    assert series.labels.tolist() == LABELS.tolist()
    assert (series.times.dtype, series.timezone) == ("datetime64[ns]", None)
    assert (series.times == TIMES).all()


GIVEAWAYS = {
    "Row": (ROW + 1, "only ever rises"),
    "Time [s]": (np.cumsum(NOISE[1] ** 2 + 0.1), "only ever rises"),
    "Excel": ((46000 + ROW / 1440).round(5), "only ever rises"),
    "day": (ROW // 30, "only ever rises"),
    "left": (ROWS - ROW, "only ever falls"),
    "uptime": (60 * (ROW % 150), "only ever rises"),
    "sent": (np.where(ROW % 7 == 1, np.nan, ROW**2), "only ever rises"),
    "copy": (LABELS, "gives the label away"),
    "healthy": (1 - LABELS, "gives the label away"),
    "attack_P1": (LATE * 1, "gives the label away"),
    "fault_type": (3 * EARLY + 7 * LATE, "gives the label away"),
    "severity": (LABELS * (1 + ROW % 4), "gives the label away"),
    "label_2": (NOISE[1] > 0, "is named like the label"),
    "reviewed": (np.roll(LABELS, 1), "gives the label away"),
    "changepoint": (np.isin(ROW, [100, 120, 200, 220]) * 1, "gives the label away"),
}


@pytest.mark.parametrize("name", GIVEAWAYS)
def test_a_column_that_gives_the_answer_away_is_refused_by_name(listed, name):
    values, cause = GIVEAWAYS[name]
    frame = host(**{name: values})
    with pytest.raises(TsbadError, match=f"{name[-2:].replace(']', '.')}' {cause}.*keep="):
        listed(frame, missing="fill")[0].load()
    assert listed(frame, ignore=name)[0].columns == ("cpu",)
    assert listed(frame, keep=name, missing="fill")[0].columns == ("cpu", name)


def test_drifting_sensors_and_real_switches_are_read(listed):
    real = {
        "drift": ROW / 20 + NOISE[1] / 5,
        "disk": np.cumsum(NOISE[2] ** 2) % 90,
        "switched_once": ROW > 150,
        "stage": ROW // 80,
        "pump": ROW % 50 < 20,
        "backup_pump": (ROW >= 205) & (ROW < 220),
        "errors": LABELS * (1 + ROW % 4) + (ROW == 30),
        "idle": 0,
    }
    assert listed(host(**real))[0].columns == ("cpu", *real)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (stacked(), "(row 242|position 240): column 'time' runs backwards.*by="),
        (stacked().iloc[np.r_[:60, 240:300]], "(row 62|position 60): .*runs backwards"),
        (interleaved(), "(row 3|position 1): .*50% of the rows repeat a time.*by="),
        (host().sample(frac=1, random_state=0), "runs backwards"),
        (stacked(time=TIMES.strftime("%H:%M"), date=TIMES.strftime("%d/%m/%Y")), "backwards"),
        (stacked(time=1_700_000_000 + 60 * ROW), "(row 242|position 240): .*runs backwards"),
        (stacked(time=TIMES.strftime("%H:%M")), "runs backwards"),
        (host(time=TIMES.where(ROW != 9)), "(row 11|position 9): .*not a time"),
        (host(time=[*TIMES[:9].astype(str), *BERLIN[9:].astype(str)]), "all times have a zone"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mixed_series_are_refused_at_their_row(listed, frame, message):
    with pytest.raises(TsbadError, match=message):
        listed(frame)[0].load()


def test_a_clock_change_and_the_odd_repeat_are_ordinary(listed):
    aware = pd.date_range("2026-10-25 00:30", periods=ROWS, freq="min", tz="Europe/Berlin")
    local = aware.tz_localize(None)
    for times in local, TIMES[ROW - (ROW % 50 == 7)]:
        assert (listed(host(time=times))[0].times == times).all()
    (series,) = listed(host(time=aware))
    assert (series.times == aware.tz_convert(None)).all()
    assert series.timezone in ("Europe/Berlin", "UTC")  # a CSV has only the two offsets


@pytest.mark.parametrize(
    ("columns", "zone"),
    [
        ({"time": TIMES.strftime("%d/%m/%Y %H:%M")}, None),
        ({"time": TIMES.strftime("%m/%d/%Y %I:%M:%S %p")}, None),
        ({"time": TIMES.strftime("%d.%m.%Y %H:%M").str.removesuffix(" 00:00")}, None),
        ({"time": TIMES.strftime("%d %b %Y %H:%M")}, None),
        ({"time": TIMES.strftime("%Y%m%d%H%M")}, None),
        ({"time": TIMES.strftime("%Y%m%d%H%M.0")}, None),
        ({"time": TIMES.strftime("%Y-%m-%d_%H-%M-%S")}, None),
        ({"time": TIMES.strftime("%H:%M"), "date": TIMES.strftime("%d/%m/%Y")}, None),
        ({"time": TIMES.strftime("%Y-%m-%dT%H:%M:%SZ")}, "UTC"),
        ({"time": TIMES.strftime("%Y-%m-%d %H:%M:%S UTC")}, "UTC"),
        ({"time": TIMES.as_unit("ms").astype("int64")}, "UTC"),
        ({"time": TIMES.as_unit("s").astype("int64") * 1.0}, "UTC"),
        ({"time": TIMES.tz_localize("UTC").tz_convert("Europe/Berlin")}, "UTC+01:00"),
    ],
)
def test_spellings_of_time(tmp_path, columns, zone):
    series = from_csv(tmp_path, host(**columns))
    assert (series.columns, series.timezone) == (("cpu",), zone)
    assert (series.times == TIMES).all()


def test_of_two_columns_of_times_the_user_names_one(listed):
    frame = host(time=None, date=TIMES.date, ts=TIMES)
    with pytest.raises(TsbadError, match=r"\['date', 'ts'\] all hold times.*time='ts'"):
        listed(frame)[0].load()
    (series,) = listed(frame, time="ts")
    assert (series.columns, (series.times == TIMES).all()) == (("cpu",), True)


def test_dates_that_read_two_ways_are_not_guessed(tmp_path):
    times = TIMES - pd.Timedelta(days=12)
    frame = host(time=times.strftime("%d/%m/%Y %H:%M"))
    with pytest.raises(TsbadError, match="dayfirst="):
        from_csv(tmp_path, frame).load()
    assert (from_csv(tmp_path, frame, dayfirst=True).times == times).all()


@pytest.mark.parametrize("frame", [stacked(), interleaved()], ids=["stacked", "interleaved"])
def test_by(listed, frame):
    a, b = listed(frame, by="HOST")
    assert (a.name, b.name, b.columns, b.dims) == ("a", "b", ("cpu",), 1)
    assert [a.values[:, 0].tolist(), b.values[:, 0].tolist()] == NOISE[:2].tolist()
    assert (b.times == TIMES).all()


def test_by_keeps_names_as_written_and_safe(listed):
    frame = pd.concat([host(host=name, rack=1) for name in ("007", "NA", "../up")])
    assert [s.name for s in listed(frame, by=["host", "rack"])] == ["..-up-1", "007-1", "NA-1"]
    with pytest.raises(TsbadError, match=r"(row 2|position 0): column 'host' is empty"):
        listed(host(host=[None, *"a" * (ROWS - 1)]), by="host")


def test_by_takes_mixed_types_and_unused_categories():
    unused = stacked().astype({"host": pd.CategoricalDtype(["b", "retired", "a"])})
    mixed = pd.concat([host(host=7), host(host="a")])
    for frame, names in (unused, ["a", "b"]), (mixed, ["7", "a"]):
        assert [series.name for series in frame_corpus(frame, by="host").series] == names


def test_a_name_in_two_unicode_spellings_is_one_series(listed):
    (series,) = listed(host(host=["caf\u00e9 1", "cafe\u0301\u00a01"] * 120), by="host")
    assert (series.name, series.values[:, 0].tolist()) == ("caf\u00e9-1", NOISE[0].tolist())


def test_a_first_row_without_a_time_is_the_one_named(tmp_path):
    with pytest.raises(TsbadError, match=r"row 2: column 'time' holds ''"):
        from_csv(tmp_path, host(time=TIMES.where(ROW > 0))).load()


def test_a_bad_cell_fails_its_own_host_at_its_row(listed):
    frame = interleaved().reset_index(drop=True)
    frame.loc[7, "cpu"] = np.nan
    a, b = listed(frame, by="host")
    assert len(a.labels) == ROWS
    with pytest.raises(TsbadError, match=r"(row 9|position 7): column 'cpu' is empty"):
        b.load()
    assert len(listed(frame, by="host", missing="drop")[1].times) == ROWS - 1


@pytest.mark.parametrize(
    ("normal", "anomalous", "option"),
    [
        ("Normal", "Attack", "attack"),
        (1, -1, -1),
        (-999.0, 1.0, "1"),
        ("None", "A ttack", ["Attack"]),
    ],
)
def test_anomalous(listed, normal, anomalous, option):
    frame = host(label=np.where(LABELS, anomalous, normal))
    assert listed(frame, anomalous=option)[0].labels.tolist() == LABELS.tolist()
    with pytest.raises(TsbadError, match="anomalous="):
        listed(frame.replace("None", "ok"))[0].load()


def test_a_misspelt_anomalous_is_refused(listed):
    with pytest.raises(TsbadError, match="misspelt"):
        listed(host(label=np.where(LABELS, "Attack", "Normal")), anomalous="Atack")[0].load()
    states = np.select([EARLY, LATE], ["Attack", "Outage"], "Normal")
    with pytest.raises(TsbadError, match=r"'Outage'.*misspelt"):
        listed(host(label=states), anomalous=["Attack", "Outtage"])[0].load()
    others = host(label=np.where(LABELS, "fault2", "normal"))
    assert not listed(others, anomalous=["fault1", "abnormal"])[0].labels.any()


def incidents(times=TIMES, **changes):
    columns = {"host": "b", "start": times[[100, 200]], "end": times[[119, 219]], "note": "disk"}
    return pd.DataFrame({**columns, **changes})


@pytest.mark.parametrize("times", [TIMES, BERLIN], ids=["naive", "aware"])
def test_events(listed, tmp_path, times):
    log = incidents(times.tz_convert("UTC") if times.tz else times)
    log.to_csv(tmp_path / "log.csv", index=False)
    for events in log, "log.csv":
        a, b = listed(interleaved(label=None, time=times), by="host", events=events)
        assert (a.labels.sum(), b.labels.tolist()) == (0, LABELS.tolist())
    (one,) = listed(host(label=None, time=times), events=log.drop(columns="host"))
    assert one.labels.tolist() == LABELS.tolist()


def test_an_incident_that_ends_on_a_date_takes_in_that_day(listed):
    log = pd.DataFrame({"start": ["2026-03-14"], "end": ["2026-03-14"]})
    assert listed(host(label=None), events=log)[0].labels.tolist() == (ROW >= 120).tolist()


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (incidents(host="c"), "is for 'c', but the series are a, b"),
        (incidents().drop(columns="host"), "no column named 'host'"),
        (incidents(BERLIN), "the incident has a time zone"),
        (incidents(end=TIMES[[99, 219]]), "ends before it starts"),
        (incidents(start=[TIMES[100], None]), "position 1: column 'start'"),
        (incidents(start="soon"), "holds 'soon'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_events(log, message):
    with pytest.raises(TsbadError, match=message):
        frame_corpus(stacked(label=None), by="host", events=log).series[1].load()


def test_events_need_times_and_stand_alone():
    log = incidents().drop(columns="host")
    for frame, message in (host(label=None, time=None), "each row's time"), (host(), "ignore="):
        with pytest.raises(TsbadError, match=message):
            frame_corpus(frame, events=log).series[0].load()
    with pytest.raises(TsbadError, match="not both"):
        frame_corpus(host(), events=log, label="label")


def test_train_by_time(listed):
    for train in "2026-03-14", date(2026, 3, 14), TIMES[120], np.datetime64("2026-03-13T23:59:30"):
        assert listed(host(), train=train)[0].train_end == 120
    (naive,), (aware,) = frame_corpus(host()).series, listed(host(time=BERLIN))
    assert aware.with_train("2026-03-13T22:00Z").train_end == 60
    for series, train, message in [
        (aware, "2026-03-14", "has no zone"),
        (naive, "2026-03-14T00:00Z", "no time zone"),
        (naive, "2027-01-01", "none to test"),
    ]:
        with pytest.raises(TsbadError, match=message):
            series.with_train(train).load()


def test_frames_functions_and_mappings():
    calls = []
    indexed = host(1).set_index("time").rename_axis(None).convert_dtypes()
    a, b = frame_corpus({"a": host(), "b": lambda: calls.append(1) or indexed}).series
    assert (a.name, b.name, calls) == ("a", "b", [])
    assert (b.values[:, 0].tolist(), (b.times == TIMES).all()) == (NOISE[1].tolist(), True)
    assert len(frame_corpus(stacked().set_index(["host", "time"]), by="host").series) == 2
    with pytest.raises(TsbadError, match="is a list, not a pandas DataFrame"):
        frame_corpus([1, 2])
    with pytest.raises(TypeError, match="unexpected keyword argument 'lable'"):
        frame_corpus(host(), lable="x")


def test_a_series_travels_without_the_other_hosts_or_its_data(tmp_path):
    frame = pd.concat([host(host=f"h{i}") for i in range(50)])
    frame.to_parquet(tmp_path / "t.parquet")
    for source, most in (frame, 20_000), (tmp_path / "t.parquet", 2000):
        series = frame_corpus(source, by="host").series[0]
        assert series.values[:, 0].tolist() == NOISE[0].tolist()
        assert len(sent := pickle.dumps(series)) < most
        assert pickle.loads(sent).values.tolist() == series.values.tolist()


def test_a_parquet_file_is_read_once(tmp_path, monkeypatch):
    stacked().to_parquet(tmp_path / "t.parquet")
    corpus, reads, read = frame_corpus(tmp_path / "t.parquet", by="host"), [], _own.read_parquet
    monkeypatch.setattr(_own, "read_parquet", lambda *args: reads.append(1) or read(*args))
    for series in corpus.series * 2:
        pickle.loads(pickle.dumps(series)).load()
    assert (len(reads), corpus.coverage) == (1, "2 series in 1 file")


def test_partitioned_parquet_and_daily_exports(tmp_path):
    frame = interleaved(day=ROW // 20)
    frame.to_parquet(tmp_path / "hive", partition_cols=["host", "day"])
    (tmp_path / "daily").mkdir()
    for day, rows in frame.groupby("day"):
        rows.drop(columns="day").to_csv(tmp_path / "daily" / f"day{day}.csv", index=False)
    for corpus in (
        frame_corpus(tmp_path / "hive", by="host"),
        csv_corpus(tmp_path / "daily", by="host"),
    ):
        assert [series.values[:, 0].tolist() for series in corpus.series] == NOISE[:2].tolist()


def test_bad_parquet(tmp_path, monkeypatch):
    (tmp_path / "t.parquet").write_text("time,cpu\n")
    with pytest.raises(TsbadError, match="cannot be read as Parquet"):
        frame_corpus(tmp_path).series[0].load()
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(TsbadError, match="pip install pyarrow"):
        frame_corpus(tmp_path).series[0].load()


@pytest.mark.parametrize("ending", ["gz", "bz2", "xz", "zip"])
def test_compressed(tmp_path, ending):
    host().to_csv(path := tmp_path / f"pump.csv.{ending}", index=False)
    for given in path, tmp_path:
        (series,) = csv_corpus(given).series
        assert (series.name, series.values[:, 0].tolist()) == ("pump", NOISE[0].tolist())
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(TsbadError, match=r"cannot be (unpacked|read)"):
        series.load()


def test_a_compressed_file_may_not_expand_without_end(tmp_path, monkeypatch):
    monkeypatch.setattr(_files, "SMALL_ZIP_BYTES", 10**5)
    pd.DataFrame({"a": [0] * 10**5, "label": 0}).to_csv(tmp_path / "t.csv.gz", index=False)
    with pytest.raises(TsbadError, match="over the limit"):
        csv_corpus(tmp_path).series[0].load()


def test_no_file_is_passed_over_without_a_word(tmp_path):
    names = "pump.csv", "license_server.txt", "valve.dat", "a/13.csv", "b/13.csv", "fan.json"
    for name in (*names, "LICENSE.txt", "README.md"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    corpus = csv_corpus(tmp_path)
    assert [s.name for s in corpus.series] == ["a-13", "b-13", "license_server", "pump", "valve"]
    assert corpus.coverage == "5 files (not read: fan.json)"


def test_thousands_where_other_cells_show_the_decimal_point(tmp_path):
    series = from_csv(tmp_path, host(requests=["4,956", "987", "1,204,000"] * 80))
    assert series.values[:3, 1].tolist() == [4956, 987, 1_204_000]
    counts = from_csv(tmp_path, host(cpu=["4,956", 987] * 120))
    assert counts.values[:2, 0].tolist() == [4956, 987]
    with pytest.raises(TsbadError, match=r"holds '4,956', which may be a decimal.*no thousands"):
        from_csv(tmp_path, host(cpu=["4,956", "1,987"] * 120)).load()


def test_skab(tmp_path):
    frame = host(time=None, label=None, datetime=TIMES, anomaly=LABELS * 1.0, changepoint=0.0)
    for name in "valve1/1.csv", "other/1.csv", "anomaly-free/anomaly-free.csv":
        (tmp_path / name).parent.mkdir()
        frame.to_csv(tmp_path / name, sep=";", index=False)
    corpus = csv_corpus(tmp_path / "*/[0-9]*.csv", label="anomaly", ignore="changepoint")
    assert [(s.name, s.dataset, s.columns) for s in corpus.series] == [
        ("other-1", "other", ("cpu",)),
        ("valve1-1", "valve1", ("cpu",)),
    ]


def test_batadal(tmp_path):
    times = pd.date_range("2016-07-04", periods=ROWS, freq="60min")
    rows = zip(times.strftime("%d/%m/%y %H"), NOISE[0], np.where(LABELS, 1, -999), strict=True)
    text = "DATETIME, L_T1, ATT_FLAG\n" + "".join("{}, {}, {}\n".format(*row) for row in rows)
    (tmp_path / "t.csv").write_text(text)
    (series,) = csv_corpus(
        tmp_path, label="ATT_FLAG", anomalous=1, time_format="%d/%m/%y %H"
    ).series
    assert (series.labels.tolist(), (series.times == times).all()) == (LABELS.tolist(), True)


def test_swat(tmp_path):
    times = pd.date_range("2015-12-31 10:00", periods=ROWS, freq="10min")
    cells = [f" {t.day}/{t.month}/{t.year} {(t.hour - 1) % 12 + 1}:{t:%M:%S %p}" for t in times]
    states = np.select([EARLY, LATE], ["Attack", "A ttack"], "Normal")
    frame = pd.DataFrame({" Timestamp": cells, "FIT101": NOISE[0], "Normal/Attack": states})
    (tmp_path / "t.csv").write_text(",P1,\n" + frame.to_csv(index=False))
    (series,) = csv_corpus(tmp_path, label="Normal/Attack", anomalous="Attack").series
    assert (series.labels.tolist(), (series.times == times).all()) == (LABELS.tolist(), True)


def test_aiops_kpi(tmp_path):
    frame = stacked(time=1_490_000_000 + 60 * ROW).set_axis(
        ["timestamp", "value", "label", "KPI ID"], axis=1
    )
    series = from_csv(tmp_path, frame, by="KPI ID")
    assert (series.name, series.columns, series.timezone) == ("a", ("value",), "UTC")


def test_audit_reports_gaps_and_too_few_positives(tmp_path, capsys):
    frame = interleaved(label=None)
    frame[~frame.time.between(TIMES[50], TIMES[79])].to_parquet(tmp_path / "t.parquet")
    incidents(end=TIMES[[100, 201]]).to_csv(tmp_path / "log.csv")
    options = ["--by=host", f"--events={tmp_path / 'log.csv'}", "--train=2026-03-13 22:30"]
    assert main(["audit", str(tmp_path), *options]) == 0
    out = capsys.readouterr().out
    assert "2 series in 1 file\n" in out
    assert "b  3 in 180 test rows" in out
    assert "a  1 of over 3 times the usual step of 0:01:00; the longest is 0:31:00, after" in out
    assert "after 2026-03-13 22:49:00" in out


@pytest.mark.parametrize("day", ["2026-03-29 00:00", "2026-10-24 23:00"], ids=["spring", "autumn"])
def test_timezone_is_the_zone_of_all_times_that_name_none(listed, day):
    utc = pd.date_range(day, periods=ROWS, freq="min", tz="UTC")
    local = utc.tz_convert("Europe/Berlin").tz_localize(None)
    for times, logged in (utc, local), (local, utc), (local, local):
        log = pd.DataFrame({"start": logged[[200]], "end": logged[[219]]})
        frame = host(label=None, time=times)
        (one,) = listed(frame, events=log, train=str(local[190]), timezone="Europe/Berlin")
        assert (one.labels.tolist(), one.train_end) == (LATE.tolist(), 190)
        assert (one.timezone, (one.times == utc.tz_localize(None)).all()) == ("Europe/Berlin", True)


def test_timezone_refuses_what_it_cannot_place():
    for start in "2026-03-29 02:30", "2026-10-25 02:30":
        log = pd.DataFrame({"start": [start], "end": ["2026-12-01 00:00"]})
        with pytest.raises(TsbadError, match=f"{start}.*skip or show twice"):
            frame_corpus(host(label=None), events=log, timezone="Europe/Berlin")
    for zone in "Berlin", "", "Europe", 1:
        with pytest.raises(TsbadError, match="is not the name of a zone"):
            frame_corpus(host(), timezone=zone)


def test_one_message_names_all_columns_of_a_kind_and_a_total_that_restarts():
    with pytest.raises(TsbadError, match=r"ignore=\['region', 'version'\]"):
        frame_corpus(host(region="eu", version="1.4.2")).series[0].load()
    total = np.cumsum(np.abs(NOISE[1]) + 1)
    restarted = total - total[150] * (ROW >= 150)
    with pytest.raises(
        TsbadError, match=r"'requests' only ever rises.*ignore=\['requests', 'bytes'\]"
    ):
        frame_corpus(host(requests=restarted, bytes=total)).series[0].load()
    assert frame_corpus(host(level=total % 40)).series[0].columns == ("cpu", "level")


@pytest.mark.parametrize("day", ["2026-03-14", "14.03.2026", "14 March 2026", 20260314])
def test_an_end_that_is_a_date_takes_in_the_day_in_any_spelling(day):
    (one,) = frame_corpus(
        host(label=None), events=pd.DataFrame({"start": [day], "end": [day]})
    ).series
    assert one.labels.tolist() == (ROW >= 120).tolist()


def test_an_end_that_is_a_date_among_times():
    def labels(*last):
        log = pd.DataFrame([("2026-03-13 22:00", "2026-03-13 22:09"), last])
        log.columns = ["start", "end"]
        return frame_corpus(host(label=None), events=log).series[0].labels.tolist()

    assert labels("2026-03-14", "2026-03-14") == ((ROW < 10) | (ROW >= 120)).tolist()
    assert sum(labels("2026-03-13 23:58", "2026-03-14 00:00")) == 13
    with pytest.raises(TsbadError, match="'2026-03-14', which may mean the start or the end"):
        labels("2026-03-13 23:58", "2026-03-14")
