"""The options of `csv_corpus`."""

import numpy as np
import pandas as pd
import pytest

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.corpus import csv_corpus

ROWS = 100
CPU = (np.arange(ROWS) * 37 % 11).astype(float)
LABELS = (np.arange(ROWS) // 20 == 3).astype(int)
DATES = pd.date_range("2024-01-01", periods=ROWS)
EPOCH = 1_700_000_000 + 60 * np.arange(ROWS)
SWAPPED = np.roll(np.arange(ROWS), ROWS // 2)


@pytest.fixture
def read(tmp_path):
    def read(columns=(), **options):
        frame = pd.DataFrame({"cpu": CPU, "label": LABELS, **dict(columns)})
        frame.to_csv(tmp_path / "host.csv", index=False)
        return csv_corpus(tmp_path / "host.csv", **options).series[0]

    return read


def with_gaps(*rows):
    cpu = CPU.copy()
    cpu[list(rows)] = np.nan
    return {"cpu": cpu}


def test_folders_are_datasets(tmp_path):
    for name in "web/a.csv", "web/b.CSV", "db/c.tsv", "db/._c.tsv", "README.txt", "plot.png":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("not opened")
    corpus = csv_corpus(tmp_path)
    assert [(s.name, s.dataset) for s in corpus.series] == [("a", "web"), ("b", "web"), ("c", "db")]
    assert corpus.coverage == "3 files"


@pytest.mark.parametrize(("options", "end"), [({}, 20), ({"train": 0.29}, 29), ({"train": 7}, 7)])
def test_train(read, options, end):
    assert read(**options).train_end == end


def test_label_by_name(read):
    series = read({"Attack": 1 - LABELS}, label="attack", ignore="label")
    assert (series.columns, series.labels.tolist()) == (("cpu",), list(1 - LABELS))


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"Timestamp": DATES}, {}),
        ({"Date": DATES.strftime("%d/%m/%Y"), "Time": "12:00"}, {}),
        ({"time": pd.date_range("2024-01-01 22:00", periods=ROWS, freq="5min").time}, {}),
        ({"time_ms": EPOCH * 1000}, {}),
        ({"time": np.arange(ROWS) / 50}, {}),
        ({"seen": DATES}, {"time": "seen"}),
        ({"seen": EPOCH}, {"time": "SEEN"}),
        ({"seen": DATES, "epoch": EPOCH}, {"time": "seen"}),
        ({"seen": DATES, "at": EPOCH}, {"time": ["seen", "at"]}),
        ({"host": "db1", "note": ""}, {"ignore": ["host", "note"]}),
    ],
)
def test_time_is_never_a_feature(read, columns, options):
    series = read(columns, **options)
    assert (series.dims, series.columns) == (1, ("cpu",))
    assert series.values[:, 0].tolist() == CPU.tolist()


def test_a_column_that_only_looks_like_time_can_be_kept(read):
    counter = 1e9 + np.cumsum(CPU + 1) ** 2
    columns = {"time": CPU, "sent": counter}
    assert read(columns, time=[], keep="sent").columns == ("cpu", "time", "sent")
    assert read(columns, keep=["time", "sent"]).columns == ("cpu", "time", "sent")
    assert read({"at": DATES, **columns}, time="at", keep="sent").dims == 3


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"seen": DATES}, {}, "row 2: column 'seen' holds '2024-01-01'.*time="),
        ({"seen": EPOCH}, {}, "'seen' looks like epoch timestamps; name it in time="),
        ({"date": DATES, "seen": EPOCH}, {"time": "date"}, "'seen' looks like epoch"),
        ({"date": DATES[SWAPPED]}, {}, "'date' runs backwards"),
        ({"date": DATES[SWAPPED].strftime("%d.%m.%Y")}, {}, "'date' runs backwards"),
        ({"seen": EPOCH[SWAPPED]}, {"time": "seen"}, "'seen' runs backwards"),
        ({}, {"time": "seen"}, "no column named 'seen'; row 1 holds 'cpu', 'label'"),
        ({}, {"ignore": "cpu"}, "no column of values"),
        ({}, {"train": 100}, "leaves none to test"),
        (with_gaps(3), {}, "host.csv, row 5: column 'cpu' is empty or NaN; pass missing="),
        (with_gaps(*range(20)), {"missing": "fill"}, "empty throughout the train split"),
        (with_gaps(*range(20)), {"missing": "drop"}, "leave no train rows"),
        (with_gaps(60, 61, 62), {"missing": "drop"}, "row 62: .* 3 of the 20 anomalous"),
        ({"label": [*LABELS[:-1], None]}, {"missing": "fill"}, "row 101: column 'label' is empty"),
    ],
)
def test_refused_when_loaded(read, columns, options, message):
    series = read(columns, **options)
    with pytest.raises(TsbadError, match=message):
        series.load()


@pytest.mark.parametrize(
    "options",
    [
        {"missing": "zero"},
        {"train": 1.0},
        {"train": 0},
        {"train": "20%"},
        {"time": 0},
        {"label": 2},
    ],
)
def test_bad_option_is_refused_at_once(read, options):
    with pytest.raises(TsbadError, match=next(iter(options))):
        read(**options)


def test_fill_carries_the_last_value_forward(read):
    series = read(with_gaps(0, 50, 51), missing="fill")
    assert series.values[[0, 50, 51, 52], 0].tolist() == CPU[[1, 49, 49, 52]].tolist()


def test_drop_keeps_labels_and_split_in_step(read):
    series = read(with_gaps(3, 4, 50, 60), missing="drop")
    assert series.test[:, 0].tolist() == np.delete(CPU, [50, 60])[20:].tolist()
    assert series.test_labels.tolist() == np.delete(LABELS, [50, 60])[20:].tolist()
