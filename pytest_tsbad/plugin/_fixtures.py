"""The series fixtures and `tsb_ad`. Other repositories may import them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

from pytest_tsbad import corpus
from pytest_tsbad.corpus import KINDS
from pytest_tsbad.corpus._options import DEFAULT_TRAIN, Options

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Series, Train
    from pytest_tsbad.corpus._options import Frame, Frames, Missing, Names, PathLike
    from pytest_tsbad.plugin._evaluator import Evaluator, FileRun
    from pytest_tsbad.plugin._options import Source

FILE_RUN: pytest.StashKey[FileRun] = pytest.StashKey()
OWN_DATA: list[Source] = []  # behind each fixture that `csv_series` or `frame_series` has made

NOT_LOADED = (
    "the fixtures of pytest-tsbad are imported, but its plugin is not loaded. Pass "
    '-p pytest_tsbad.plugin, or put pytest_plugins = ["pytest_tsbad.plugin"] in the top conftest'
)


def _file_run(request: pytest.FixtureRequest) -> FileRun:
    if not request.config.pluginmanager.has_plugin("tsbad-collection"):
        pytest.fail(NOT_LOADED, pytrace=False)
    if FILE_RUN not in request.node.stash:
        pytest.fail(
            f"{request.fixturename} needs a plain pytest test that has a series fixture, such as "
            "tsb_ad_m_series, among its arguments",
            pytrace=False,
        )
    run: FileRun = request.node.stash[FILE_RUN]
    return run


def _series_fixture(source: Source, what: object) -> Any:
    def series(request: pytest.FixtureRequest) -> Iterator[Series]:
        with _file_run(request).opened() as opened:
            yield opened

    if callable(source):
        OWN_DATA.append(source)
    series.__doc__ = f"Each series of {what}, one test item for each."
    series.tsb_ad_source = source  # type: ignore[attr-defined]  # how the collection knows it
    return pytest.fixture(series)


tsb_ad_m_series, tsb_ad_u_series, nab_series, tsb_uad_series = (
    _series_fixture(KINDS[key], KINDS[key].title)
    for key in ("tsb-ad-m", "tsb-ad-u", "nab", "tsb-uad")
)


def csv_series(
    path: PathLike,
    *,
    label: str | None = None,
    anomalous: object = None,
    events: Frame | PathLike | None = None,
    time: Names | None = None,
    time_format: str | None = None,
    dayfirst: bool | None = None,
    timezone: str | None = None,
    by: Names | None = None,
    columns: Names | None = None,
    ignore: Names | None = None,
    keep: Names | None = None,
    train: Train = DEFAULT_TRAIN,
    missing: Missing | None = None,
) -> Any:
    """A series fixture for your own CSV files. Assign it to a name in a conftest.py.

    Args:
        path: A file, a folder, a zip or a pattern. A relative one starts at pytest's rootdir.
        label: The column of 0 for normal and 1 for anomalous. By default, the one named "label".
        anomalous: The label values that mean anomalous, where they are not 0 and 1.
        events: A table of incidents with a `start` and an `end`, in place of a label column.
        time: The time column or columns. By default they are found by name.
        time_format: A `strptime` format, for times in a spelling that is not known or not sure.
        dayfirst: Whether 01/03/2026 is the first of March. By default the dates tell.
        timezone: The zone of the times that name none, such as "Europe/Berlin".
        by: The columns that say which series a row belongs to.
        columns: The only features, as names or patterns such as "cpu_*". By default, all.
        ignore: Columns to leave out, as names or patterns.
        keep: Columns or patterns that are features, even if they look like a clock or a label.
        train: The train split: a number of rows, a fraction, or the time of the first test row.
        missing: Whether to "fill" empty cells or "drop" their rows. By default they are refused.
    """
    options = Options.among(locals())._asdict()
    return _series_fixture(lambda root: corpus.csv_corpus(path, root=root, **options), path)


def frame_series(
    source: Frames,
    *,
    label: str | None = None,
    anomalous: object = None,
    events: Frame | PathLike | None = None,
    time: Names | None = None,
    time_format: str | None = None,
    dayfirst: bool | None = None,
    timezone: str | None = None,
    by: Names | None = None,
    columns: Names | None = None,
    ignore: Names | None = None,
    keep: Names | None = None,
    train: Train = DEFAULT_TRAIN,
    missing: Missing | None = None,
) -> Any:
    """A series fixture for data that pandas holds.

    `source` is a DataFrame, a function that returns one, a mapping of names to either, or a
    Parquet file or folder.

    `label`, `anomalous`, `events`, `time`, `time_format`, `dayfirst`, `timezone`, `by`, `columns`,
    `ignore`, `keep`, `train` and `missing` are as for `csv_series`.
    """
    options = Options.among(locals())._asdict()
    return _series_fixture(
        lambda root: corpus.frame_corpus(source, root=root, **options), "a table"
    )


@pytest.fixture
def tsb_ad(request: pytest.FixtureRequest) -> Evaluator:
    """Measures a detector on the test's series: `evaluate(detector)`, `record(scores)`, `seed`."""
    run = _file_run(request)
    return run.evaluator(request.getfixturevalue(run.test.fixture))
