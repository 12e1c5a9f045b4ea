"""Whoever does what a reader's message advises gets the right series."""

import numpy as np
import pandas as pd
import pytest

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.corpus import csv_corpus, frame_corpus

ROW = np.arange(100)
TIMES = pd.date_range("2026-03-28", periods=100, freq="30min")  # Berlin's clocks change
CPU, OTHER = np.random.default_rng(0).normal(size=(2, 100)).round(2)
LABELS = ((ROW >= 80) & (ROW < 90)) * 1
BASE = pd.DataFrame({"time": TIMES, "cpu": CPU, "label": LABELS})
FLEET = pd.concat([BASE.assign(host=1), BASE.assign(host=2)])
UNIX = (TIMES - pd.Timestamp(0)).total_seconds()
UTC = {"timezone": "UTC"}


def table(**columns):
    return {"source": BASE.assign(**columns)}


def logged(start=TIMES[80], end=TIMES[89], **columns):
    log = pd.DataFrame({"start": [start], "end": [end]})
    return {"source": BASE.drop(columns="label").assign(**columns), "events": log}


def file(frame=BASE, encoding="utf-8", **options):
    return {"source": frame.to_csv(index=False, **options).encode(encoding)}


# What the message says, the arguments that bring it about, and the change that it asks for.
CASES = [
    ("as in time='time'", table(date=TIMES.normalize()), {"time": "time"}),
    ("backwards.* by=", {"source": FLEET}, {"by": "host"}),
    ("sort the rows oldest first", {"source": BASE.sample(frac=1, random_state=0)}, table()),
    ("repeat a time.* by=", {"source": FLEET.sort_values("time")}, {"by": "host"}),
    ("only coarse.* ignore=", table(time=TIMES.normalize()), {"ignore": "time"}),
    ("correct timezone=", table() | {"timezone": "Europe/Berlin"}, UTC),
    ("add offsets", table() | {"timezone": "Europe/Berlin"}, table(time=TIMES.tz_localize("UTC"))),
    ("name it in time=, ignore=", table(ts=OTHER), {"time": "time"}),
    ("name it in time=, ignore=", table(ts=OTHER), {"ignore": "ts"}),
    ("ignore= or keep=", table(ts=OTHER), {"keep": "ts"}),
    ("epoch timestamps; name it in time=", table(at=UNIX), {"time": "at"}),
    (r"as in ignore=\['a', 'b'\]", table(a="x", b="y"), {"ignore": ["a", "b"]}),
    ("by= makes a series", table(host="web"), {"by": "host"}),
    ("unless anomalous= lists", table(label=1 - 2 * LABELS), {"anomalous": -1}),
    ("or missing='drop'", table(mem=np.where(ROW == 95, np.nan, OTHER)), {"missing": "drop"}),
    (
        "use missing='fill'",
        table(mem=np.where(ROW // 2 == 42, np.nan, OTHER)) | {"missing": "drop"},
        {"missing": "fill"},
    ),
    ("events= gives the labels; name it in ignore=", logged(label=0), {"ignore": "label"}),
    ("events= needs.* time=", logged(time=ROW, at=UNIX) | UTC, {"time": "at"}),
    ("the incident has none.* timezone=", logged(time=UNIX), UTC),
    ("pass the other's in timezone=", logged(end=TIMES[89].tz_localize("UTC")), UTC),
    (
        "open, as an empty cell",
        logged(end="0001-01-01") | {"source": logged()["source"][:90]},
        {"events": logged(end="")["events"]},
    ),
    (
        "no times; name their column in time=",
        table(time=ROW, at=UNIX) | {"train": "2026-03-29T00:00Z", "columns": "cpu", "time": []},
        {"time": "at"},
    ),
    ("pass theirs in timezone=", table() | {"train": "2026-03-29T00:00Z"}, UTC),
    ("write it as in", table(time=UNIX) | {"train": "2026-03-29"}, {"train": "2026-03-29T00:00Z"}),
    ("save it as CSV UTF-8", file(encoding="utf-16"), file(encoding="utf-8-sig")),
    ("with commas between cells", file(BASE.assign(cpu="1,234"), sep="\t"), file()),
    ("no thousands separator", file(BASE.assign(cpu="1,234")), file()),
]


@pytest.mark.parametrize(("advice", "given", "change"), CASES, ids=[case[0] for case in CASES])
def test_the_advice_helps(tmp_path, advice, given, change):
    def read(source, **options):
        if isinstance(source, bytes):
            (tmp_path / "t.csv").write_bytes(source)
            return csv_corpus(tmp_path, **options).series[0].data
        return frame_corpus(source, **options).series[0].data

    with pytest.raises(TsbadError, match=advice):
        read(**given)
    data = read(**given | change)
    assert np.flatnonzero(data.labels).tolist() == list(range(80, 90))
    assert data.values[:90, 0].tolist() == CPU[:90].tolist()
