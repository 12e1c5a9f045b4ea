import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.corpus import guess_kind, open_corpus, write_corpus
from pytest_tsbad.transforms import ClassificationSet, artificial_series, read_ucr
from pytest_tsbad.transforms import _ucr as ucr


def twins(order=(1, 1, 4, 4), each=30):
    """Classes 1 to 4, as noisy waves. Those of one frequency cannot be told apart."""
    waves = np.sin(np.repeat(order, each)[:, None] * np.linspace(0, 2 * np.pi, 32))
    noise = np.random.default_rng(0).normal(0, 0.1, waves.shape)
    return ClassificationSet("Twins", np.repeat([1.0, 2, 3, 4], each), waves + noise)


@pytest.mark.parametrize("order", [(1, 1, 4, 4), (1, 4, 1, 4), (4, 1, 1, 4)])
@pytest.mark.parametrize("compared", [1200, 50])
def test_confused_classes_fall_on_opposite_sides(order, compared, monkeypatch):
    monkeypatch.setattr(ucr, "COMPARED", compared)
    anomalous = twins(order).anomalous_classes
    assert 1 not in anomalous
    assert sorted(order[int(c) - 1] for c in anomalous) == [1, 4]


@pytest.mark.parametrize(("anomalies", "ratio"), [(1, 0.02), (3, 0.02), (10, 0.25)])
def test_a_series_is_whole_instances_labelled_by_their_side(anomalies, ratio):
    source = twins()
    class_of = {row.tobytes(): c for row, c in zip(source.instances, source.classes, strict=True)}
    for seed in range(5):
        series = artificial_series(source, anomalies=anomalies, ratio=ratio, seed=seed)
        classes = [class_of[row.tobytes()] for row in series.values.reshape(-1, 32)]
        assert_array_equal(series.labels, np.isin(classes, source.anomalous_classes).repeat(32))
        assert series.labels.sum() == series.test_labels.sum() == anomalies * 32
        assert series.labels.mean() == pytest.approx(ratio)
        assert series.train_end == round(len(classes) / 4) * 32


def test_a_seed_gives_one_series():
    first, again, other = (artificial_series(twins(), seed=seed) for seed in (1, 1, 2))
    assert_array_equal(first.values, again.values)
    assert not np.array_equal(first.values, other.values)
    assert first.name != other.name


def test_written_series_are_read_back_as_a_corpus(tmp_path):
    made = [artificial_series(twins(), seed=seed) for seed in range(3)]
    write_corpus(made, tmp_path)
    for series, read in zip(made, open_corpus(guess_kind(tmp_path), tmp_path).series, strict=True):
        assert (read.dataset, read.train_end) == ("Twins", series.train_end)
        assert_allclose(read.values, series.values, rtol=1e-9)
        assert_array_equal(read.labels, series.labels)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"anomalies": 0}, "1 or more"),
        ({"anomalies": 61}, "has 60 anomalous instances"),
        ({"ratio": 2}, "fraction"),
        ({"ratio": 0.9}, "no normal instance"),
        ({"ratio": 1e-12}, "takes over"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(TsbadError, match=message):
        artificial_series(twins(), **options)


@pytest.mark.parametrize(
    "text",
    [
        "1,0.5,2\n-1,3,4\n",
        "1\t0.5\t2\r\n-1\t3\t4",
        "  1.0e+00  5.0e-01  2\n\n -1.0e+00  3 4\n",
        '\ufeff"1";0.5;2;\n;;;\n-1;3;4;\n',
        "class,a,b\n1,0.5,2\n-1,3,4\n",
        "1;0,5;2\n-1;3;4\n",
    ],
)
def test_each_edition_of_the_format(tmp_path, text):
    (tmp_path / "Tiny_TRAIN.tsv").write_bytes(text.encode())
    for path in (tmp_path, tmp_path / "Tiny_TRAIN.tsv"):
        found = read_ucr(path)
        assert found.name == "Tiny"
        assert found.classes.tolist() == [1, -1]
        assert found.instances.tolist() == [[0.5, 2], [3, 4]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("1,2,3\n1,4,5", "1 different classes"),
        ("1,2,3\n2,4,5,6", "row 2: expected 3 cells, found 4"),
        ("1,2,3\n2,4,NaN", "row 2: has missing values"),
        ("1,2,3\nclass,a,b", "row 2: .*'class'.*not a finite number"),
        ("1;2,5;3\n2;4.5;5", "'4.5'.*decimal comma"),
        ("NaN,2,3\n2,4,5\n1,4,5", "row 1: has missing values"),
        ("1,2\n2,4", "at least two values"),
    ],
)
def test_bad_files(tmp_path, text, message):
    (tmp_path / "set").write_text(text)
    with pytest.raises(TsbadError, match=message):
        read_ucr(tmp_path / "set")


def test_both_parts_must_have_one_length(tmp_path):
    (tmp_path / "A_TEST").write_text("1,2,3\n")
    (tmp_path / "A_TRAIN").write_text("2,2,3,4\n")
    with pytest.raises(TsbadError, match="has 3 values a line, but A_TEST has 2"):
        read_ucr(tmp_path)


def test_bad_paths(tmp_path):
    with pytest.raises(TsbadError, match="not a file or folder"):
        read_ucr(tmp_path / "absent")
    with pytest.raises(TsbadError, match="holds no file"):
        read_ucr(tmp_path)
    with (tmp_path / "A_TRAIN").open("wb") as file:
        file.truncate(ucr.MAX_BYTES + 1)
    with pytest.raises(TsbadError, match="over the limit"):
        read_ucr(tmp_path)
    (tmp_path / "B_TRAIN").touch()
    with pytest.raises(TsbadError, match="several sets"):
        read_ucr(tmp_path)
    with pytest.raises(TsbadError, match="read_ucr"):
        artificial_series(tmp_path)


def test_symbols_splits_as_in_the_published_series(real_data, tmp_path):
    zipfile.ZipFile(real_data / "tsb-uad-sample.zip").extractall(tmp_path)
    symbols = read_ucr(next(tmp_path.rglob("Symbols_TRAIN")).parent)
    assert symbols.instances.shape == (1020, 398)
    published = np.loadtxt(next(tmp_path.rglob("Symbols_2_0.02_5.out")), delimiter=",")
    for instance in published.reshape(-1, 398, 2):
        source = abs(symbols.instances - instance[:, 0]).sum(axis=1).argmin()
        assert (symbols.classes[source] in symbols.anomalous_classes) == instance[0, 1]
