"""A time is read rightly or refused, in a series, in a log and in `train=` alike."""

import random
import zlib
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.corpus import csv_corpus, frame_corpus

ROWS = 40
CPU = np.random.default_rng(0).normal(size=ROWS).round(2)
ZONES = ("Europe/Berlin", "America/Los_Angeles", "Asia/Kolkata", "America/St_Johns", "Etc/GMT+3")
# Just before the clocks change in Berlin and in America, and before a month ends.
STARTS = ("2026-03-28", "2026-10-24", "2026-03-07", "2026-10-31", "2026-05-30", "2026-09-29")


def short_offset(time):
    return f"{time:%z}"[0] + f"{int(f'{time:%z}'[1:3])}:{f'{time:%z}'[3:]}".removesuffix(":00")


def trimmed(time):
    return f"{time:%Y-%m-%d %H:%M:%S.%f}".rstrip("0").rstrip(".")


def utc(form):
    return lambda time: time.astimezone(timezone.utc).strftime(form)


WITH_ZONE = {
    "ISO": datetime.isoformat,
    "ISO, basic": "%Y%m%dT%H%M%S%z",
    "Z": utc("%Y-%m-%dT%H:%M:%SZ"),
    "z": utc("%Y-%m-%dt%H:%M:%Sz"),
    "UTC": utc("%Y-%m-%d %H:%M:%S UTC"),
    "HTTP": utc("%a, %d %b %Y %H:%M:%S GMT"),
    "date -u": utc("%a %b %d %H:%M:%S UTC %Y"),
    "mail": "%a, %d %b %Y %H:%M:%S %z",
    "Apache": "%d/%b/%Y:%H:%M:%S %z",
    "GMT+2": lambda time: f"{time:%Y-%m-%d %H:%M:%S} GMT{short_offset(time)}",
    "UTC+2": lambda time: f"{time:%d.%m.%Y %H:%M:%S} UTC{short_offset(time)}",
    "PM GMT+2": lambda time: f"{time:%b %d, %Y, %I:%M:%S %p} GMT{short_offset(time)}",
    "Go": lambda time: f"{trimmed(time)} {time:%z %Z} m=+0.000012",
    "JavaScript": "%a %b %d %Y %H:%M:%S GMT%z (Some Standard Time)",
    "Java": lambda time: f"{time.isoformat()}[{time.tzinfo}]",
    "Unix": lambda time: f"{time.timestamp():.0f}",
    "Unix, fraction": lambda time: f"{time.timestamp():.3f}",
    "Unix, ms": lambda time: f"{time.timestamp() * 1000:.0f}",
    "Unix, ns": lambda time: f"{time.timestamp() * 1000:.0f}000000",
}
LOCAL = {
    "plain": "%Y-%m-%d %H:%M:%S",
    "slashes": "%Y/%m/%d %H:%M:%S",
    "comma": lambda time: f"{time:%Y-%m-%d %H:%M:%S,%f}"[:-3],
    "underscore": "%Y-%m-%d_%H-%M-%S",
    "comma after the day": "%Y-%m-%d, %H:%M:%S",
    "two spaces": "%Y-%m-%d  %H:%M:%S",
    "Hungarian": "%Y.%m.%d. %H:%M:%S",
    "file name": "%Y%m%d-%H%M%S",
    "day first, T": "%d/%m/%YT%H:%M:%S",
    "digits": "%Y%m%d%H%M%S",
    "dots": "%d.%m.%Y %H:%M:%S",
    "day first": "%d/%m/%Y, %H:%M:%S",
    "month first": lambda t: f"{t.month}/{t.day}/{t.year} {t.hour}:{t:%M:%S}",
    "PM": lambda t: f"{t.month}/{t.day}/{t.year}, {int(f'{t:%I}')}:{t:%M:%S}\u202f{t:%p}",
    "pm": lambda time: f"{time:%Y/%m/%d %I:%M:%S%p}".lower(),
    "short month": "%d-%b-%Y %H:%M:%S",
    "long month": lambda time: f"{time:%A}, {time.day} {time:%B %Y at %H:%M:%S}",
    "asctime": datetime.ctime,
    "Kibana": lambda time: f"{time:%b} {time.day}, {time:%Y @ %H:%M:%S.%f}"[:-3],
    "old Kibana": lambda time: f"{time:%B} {time.day}th {time:%Y, %H:%M:%S.%f}"[:-3],
}
FRACTIONS = {"ISO", "Go", "Java", "Unix, fraction", "Unix, ms", "Unix, ns", "comma", "Kibana"}


def instants(times):
    return np.array([t.astimezone(timezone.utc).replace(tzinfo=None) for t in times], "M8[ns]")


@pytest.mark.parametrize("name", [*WITH_ZONE, *LOCAL])
def test_times_read_back_as_the_same_instants(tmp_path, name):
    rng, form = random.Random(zlib.crc32(name.encode())), (WITH_ZONE | LOCAL)[name]
    for zone, start in zip(rng.sample(ZONES, 4), rng.sample(STARTS, 4), strict=True):
        first = datetime.fromisoformat(f"{start}T00:00+00:00")
        step = timedelta(seconds=rng.randrange(4000, 9000), milliseconds=250 * (name in FRACTIONS))
        times = [(first + row * step).astimezone(ZoneInfo(zone)) for row in range(ROWS)]
        if name in LOCAL:  # the hour that repeats has a test of its own
            times = [
                t for t in times if t.replace(fold=0).utcoffset() == t.replace(fold=1).utcoffset()
            ]
        cells = [form(time) if callable(form) else time.strftime(form) for time in times]
        frame = pd.DataFrame({"time": cells, "cpu": CPU[: len(cells)]})
        log = pd.DataFrame({"start": [cells[20], cells[30]], "end": [cells[22], cells[34]]})
        frame[:: rng.choice([1, -1])].to_csv(tmp_path / "t.csv", index=False)
        log.to_csv(tmp_path / "log.csv", index=False)
        options = {"train": cells[10], "dayfirst": name not in ("month first", "PM")}
        options["timezone"] = zone if name in LOCAL else None
        for corpus in (
            csv_corpus(tmp_path / "t.csv", events=tmp_path / "log.csv", **options),
            frame_corpus(frame, events=log, **options),
        ):
            (series,) = corpus.series
            np.testing.assert_array_equal(series.times, instants(times), err_msg=cells[0])
            assert series.values[:, 0].tolist() == frame.cpu.tolist()
            assert np.flatnonzero(series.labels).tolist() == [20, 21, 22, 30, 31, 32, 33, 34]
            assert (series.train_end, series.with_train(cells[12]).train_end) == (10, 12)


TIMES = pd.date_range("2026-03-07 20:00", periods=ROWS, freq="60min", tz="UTC")
PACIFIC = TIMES.tz_convert("America/Los_Angeles")


def read(times, **options):
    return frame_corpus(pd.DataFrame({"time": times, "cpu": CPU, "label": 0}), **options).series[0]


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (TIMES.strftime("%y/%m/%d %H:%M"), {"time_format": "%y/%m/%d %H:%M"}),
        (TIMES.strftime("%d-%b-%y %H:%M"), {"time_format": "%d-%b-%y %H:%M"}),
        (TIMES.strftime("day %j of %Y, %Hh"), {"time_format": "day %j of %Y, %Hh"}),
        (TIMES.strftime("%d/%m/%Y %H:%M"), {"dayfirst": True}),
        (TIMES.strftime("%m/%d/%Y %H:%M"), {"time_format": "%m/%d/%Y %H:%M"}),
        (TIMES.strftime("%Y-%m-%d %H:%M CST"), {"time_format": "%Y-%m-%d %H:%M CST"}),
        (PACIFIC.strftime("%Y-%m-%d %H:%M %Z"), {"timezone": "America/Los_Angeles"}),
        (PACIFIC.strftime("%b %d, %Y %I:%M %p %Z"), {"timezone": "America/Los_Angeles"}),
    ],
)
def test_an_unsure_time_is_refused_and_each_advice_helps(cells, options):
    with pytest.raises(TsbadError, match=r"position 0.*time_format=.*ignore=") as refusal:
        read(cells).load()
    assert f"{next(iter(options))}=" in str(refusal.value)
    assert (read(cells, **options).times == TIMES.tz_localize(None)).all()
    assert read(cells, ignore="time").times is None


def test_a_zones_name_is_not_taken_for_another_zones():
    with pytest.raises(TsbadError, match="PST', whose zone may mean several"):
        read(PACIFIC.strftime("%Y-%m-%d %H:%M %Z"), timezone="Europe/Berlin").load()


@pytest.mark.parametrize("cell", ["now", "soon", "", "9999-12-31 00:00", "2026-02-30 00:00"])
def test_one_bad_time_is_named(cell):
    cells = [*TIMES.strftime("%Y-%m-%d %H:%M")[:-1], cell]
    with pytest.raises(TsbadError, match=f"position 39: column 'time' holds '{cell}'"):
        read(cells).load()


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d %H:%M (CEST)", "%Y-%m-%d %H:%M[Europe/Berlin]", "%Y-%m-%d GMT+2", "%Y-%m-%dZ"],
)
def test_a_zone_is_never_dropped(form):
    with pytest.raises(TsbadError, match="position 0: column 'time'"):
        read(pd.date_range("2026-03-01", periods=ROWS).strftime(form)).load()


def test_a_format_that_does_not_fit_is_not_replaced_by_a_guess():
    for cells in TIMES.strftime("%m.%d.%Y %H:%M"), np.arange(ROWS):
        with pytest.raises(TsbadError, match="time_format="):
            read(cells, time_format="%m.%d.%Y").load()


@pytest.mark.parametrize("row", [0, 7, ROWS - 1])
def test_a_zero_among_unix_times_is_named(row):
    seconds = np.where(np.arange(ROWS) == row, 0, 1_780_000_000 + 60 * np.arange(ROWS))
    with pytest.raises(TsbadError, match=f"position {row}: column 'time' holds '0'"):
        read(seconds, time="time").load()


def test_a_format_spans_the_columns_in_time_and_keeps_leading_zeros(tmp_path):
    frame = pd.DataFrame({"day": TIMES.strftime("%d%m%y"), "hour": TIMES.hour, "cpu": CPU})
    frame.assign(label=0).to_csv(tmp_path / "t.csv", index=False)
    options = {"time": ["day", "hour"], "time_format": "%d%m%y %H", "train": "2026-03-08"}
    (series,) = csv_corpus(tmp_path, **options).series
    assert (series.times == TIMES.tz_localize(None)).all()
    assert series.train_end == 4


@pytest.mark.parametrize("form", ["mixed", "%Q", "%d %d", 7])
def test_a_bad_format_is_refused_at_once(form):
    with pytest.raises(TsbadError, match="is no format for strptime"):
        read(TIMES, time_format=form)


def test_a_format_without_a_year_cannot_place_a_log(tmp_path):
    (tmp_path / "a.csv").write_text("time,x\n07 Mar 10:00,1\n07 Mar 11:00,2\n")
    log = pd.DataFrame({"start": ["2026-03-07 10:30"], "end": ["2026-03-07 11:30"]})
    with pytest.raises(TsbadError, match="has no year"):
        csv_corpus(tmp_path, time_format="%d %b %H:%M", events=log)


def test_train_takes_the_zone_of_the_fixture():
    with pytest.raises(TsbadError, match=r"has no zone.*timezone="):
        read(TIMES).with_train("2026-03-08 03:00").load()
    assert read(TIMES, timezone="Europe/Berlin").with_train("2026-03-08 03:00").train_end == 6
    with pytest.raises(TsbadError, match=r"train= is '08/03/2026'.*dayfirst="):
        read(TIMES, train="08/03/2026")


def test_a_fault_in_a_file_that_runs_newest_first_is_named_at_its_own_row(tmp_path):
    frame = pd.DataFrame({"time": TIMES[::-1], "cpu": CPU, "label": 0})
    frame.loc[3, "cpu"] = np.nan
    frame.to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(TsbadError, match="row 5: column 'cpu' is empty"):
        csv_corpus(tmp_path).series[0].load()


@pytest.mark.parametrize("zone", ["Z", ".%fZ", " UTC", " GMT", "+00:00", " GMT+0000"])
def test_a_zone_that_the_format_spells_out_is_read(zone):
    form = f"%d/%m/%y %H:%M:%S{zone}"
    series = read(TIMES.strftime(form), time_format=form, timezone="Europe/Berlin")
    assert (series.times == TIMES.tz_localize(None)).all()


@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M:%SZ", "%b %d, %Y @ %H:%M:%S.000", None])
def test_times_under_another_name_are_not_dropped(form):
    cells = TIMES.strftime(form) if form else [time.timestamp() for time in TIMES]
    frame = pd.DataFrame({"at": cells, "cpu": CPU, "label": 0})[::-1]
    for columns in ("cpu", None) if form else ("cpu",):
        with pytest.raises(TsbadError, match="pass time='at', or ignore="):
            frame_corpus(frame, columns=columns).series[0].load()
        (series,) = frame_corpus(frame, columns=columns, time="at").series
        assert (series.times == TIMES.tz_localize(None)).all()
        assert frame_corpus(frame, columns=columns, ignore="at").series[0].times is None


def test_a_pattern_does_not_keep_the_clock():
    assert read(1_780_000_000 + 60 * np.arange(ROWS), keep="*").columns == ("cpu",)


@pytest.mark.parametrize("form", ["%Y%m%d", "%d %b %Y", "%b %d, %Y"])
def test_any_day_joins_a_time_of_day(form):
    frame = pd.DataFrame({"date": TIMES.strftime(form), "time": TIMES.strftime("%H:%M")})
    (series,) = frame_corpus(frame.assign(cpu=CPU, label=0)).series
    assert (series.times == TIMES.tz_localize(None)).all()


def test_names_and_counts_are_not_taken_for_damaged_times():
    frame = pd.DataFrame({"time": TIMES, "index": "main", "cpu": CPU, "label": 0})
    (series,) = frame_corpus(frame.rename("row{}".format)).series
    assert (series.columns, series.times[0]) == (("cpu",), TIMES[0].tz_localize(None))
    assert read(np.arange(ROWS) * 10**8).times is None
