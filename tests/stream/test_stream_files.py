"""A saved stream detector goes on exactly, and a bad file is refused."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest

from rcf_core import RandomCutForest, StreamDetector, _stream_file


def assert_go_on_alike(one, other, rows):
    first, second = one.process(rows), other.process(rows)
    assert np.array_equal(first, second)
    assert np.array_equal(first.attribution, second.attribution)


@pytest.mark.parametrize("rows", [1, 32, 33, 850, 1105])
def test_a_saved_detector_goes_on_exactly(rough, tmp_path, rows):
    detector = StreamDetector(sensitivity=2)
    detector.process(rough[:rows])
    detector.save(tmp_path / "saved")
    loaded = StreamDetector.load(tmp_path / "saved")
    assert (loaded.seed, loaded.sensitivity, loaded.rows_seen) == (None, 2, rows)
    assert_go_on_alike(loaded, detector, rough[rows:])


def test_an_empty_detector_and_the_names_of_columns_are_saved(waves):
    detector = StreamDetector(2**64 - 1)
    assert_go_on_alike(pickle.loads(pickle.dumps(detector)), detector, waves[:100])
    detector.learn_one({"température": 0, 7: 1, "7": 2})
    assert pickle.loads(pickle.dumps(detector)).columns == ("température", 7, "7")


def test_a_copy_shares_nothing_and_keeps_added_attributes(waves):
    detector = StreamDetector()
    detector.site = "north"
    detector.process(waves[:300])
    twin = copy.copy(detector)
    assert twin.site == "north"
    assert_go_on_alike(twin, detector, waves[300:600])


@pytest.fixture
def saved(waves, tmp_path):
    detector = StreamDetector(0)
    detector.process(waves[:100, :1])
    detector.save(tmp_path / "saved")
    return tmp_path / "saved"


def test_damage_is_refused_or_harmless(saved, waves):
    data, rng = saved.read_bytes(), np.random.default_rng(0)
    expected, refusals = StreamDetector.load(saved).process(waves[100:110, :1]), []
    # The archive's own tables lie at its ends, and the arrays between them.
    places = [*range(0, 200, 3), *range(-600, 0, 2), *rng.integers(0, len(data), 20)]
    for place in places:
        damaged = bytearray(data)
        damaged[place] ^= 1 << rng.integers(8)
        saved.write_bytes(damaged)
        try:
            assert np.array_equal(StreamDetector.load(saved).process(waves[100:110, :1]), expected)
        except ValueError as error:
            refusals.append(str(error))
    assert len(refusals) > len(places) / 2
    assert all(message.startswith(f"cannot load {saved}") for message in refusals)


def test_other_files_are_refused(saved, tmp_path):
    (tmp_path / "cut").write_bytes(saved.read_bytes()[:-30])
    (tmp_path / "empty").touch()
    RandomCutForest().save(tmp_path / "forest")
    np.savez(tmp_path / "other.npz", rows=np.zeros(3))
    with pytest.raises(ValueError, match="damaged or cut off"):
        StreamDetector.load(tmp_path / "cut")
    for name in "empty", "forest", "other.npz":
        with pytest.raises(ValueError, match="not a saved stream detector"):
            StreamDetector.load(tmp_path / name)


def test_a_later_format_is_refused(saved, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_stream_file, "FORMAT", 2)
        StreamDetector().save(saved)
    with pytest.raises(ValueError, match="it has format 2, and this release of rcf_core reads 1"):
        StreamDetector.load(saved)


def stored_rows(start, stop):
    """The stored detector saw these up to row 600. Whole numbers are the same on any machine."""
    rows = np.arange(start, stop)
    values = np.column_stack([rows % 23 + rows**2 % 7, rows % 23 - rows**3 % 5]).astype(float)
    values[rows % 50 == 49, 1] = np.nan
    values[rows == 603, 0] += 30
    return values


def test_format_1_goes_on_as_it_did_when_it_was_written():
    detector = StreamDetector.load(Path(__file__).with_name("format-1.npz"))
    assert (detector.seed, detector.sensitivity) == (1, 0.5)
    assert (detector.columns, detector.rows_seen) == (("flow", "pressure"), 600)
    score, threshold, alarm = detector.process(stored_rows(600, 605))
    assert score == pytest.approx([0.49513, 0.64258, 0.53607, 5.50919, 3.1291], abs=1e-5)
    assert threshold == pytest.approx([1.60668, 1.60699, 1.60344, 1.60236, 1.821], abs=1e-5)
    assert alarm.tolist() == [False, False, False, True, True]
