"""Saved forests go on where they were, and damaged ones are refused."""

import copy
import pickle
import zlib
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from forest_oracle import mixed_rows

from rcf_core import RandomCutForest, atomic

ROWS = mixed_rows(np.random.default_rng(0), 10_000, 3)
# Every release must open these files. They are never to be written again.
FORMAT_1 = Path(__file__).with_name("format-1.rcf")
FORMAT_2 = Path(__file__).with_name(
    "format-2.rcf"
)  # the same forest, with the names of its columns
PICKLE = Path(__file__).with_name("format-1.pickle")  # the same, as release 0.1.0 pickled it


def through_a_file(forest, folder):
    forest.save(folder / "forest.rcf")
    return RandomCutForest.load(str(folder / "forest.rcf"))


COPIES = {
    "file": through_a_file,
    "pickle": lambda forest, _: pickle.loads(pickle.dumps(forest)),
    "deepcopy": lambda forest, _: copy.deepcopy(forest),
    "copy": lambda forest, _: copy.copy(forest),
}


@pytest.mark.parametrize("how", COPIES)
@pytest.mark.parametrize(("seen", "seed"), [(0, 5), (1, None), (20, 0), (1024, None), (5000, 1)])
def test_a_copy_goes_on_exactly_as_the_original(tmp_path, how, seen, seed):
    forest = RandomCutForest(n_trees=9, sample_size=32, seed=seed)
    forest.update(ROWS[:seen])
    twin = COPIES[how](forest, tmp_path)
    assert (twin.get_params(), twin.rows_seen) == (forest.get_params(), seen)
    later = ROWS[5000:] + np.arange(5000)[:, None] // 2500 * 1e5
    np.testing.assert_array_equal(twin.score_and_update(later), forest.score_and_update(later))
    np.testing.assert_array_equal(twin.score_codisp(later), forest.score_codisp(later))
    assert twin.__getstate__() == forest.__getstate__()


def test_format_1_still_opens(kernel):
    forest = RandomCutForest.load(FORMAT_1)
    params = {"n_trees": 3, "sample_size": 8, "time_decay": 0.05, "seed": 1, "n_jobs": 1}
    assert (forest.get_params(), forest.rows_seen) == (params, 40)
    rows = [[0, 0], [3, 4], [50, 1]]
    assert forest.score(rows) == pytest.approx([1.0973658, 1.2436828, 2.9076744])
    later = forest.score_and_update(rows * 9)[-3:]
    assert later == pytest.approx([0.7429512, 0.725569, 1.2052319])
    assert RandomCutForest.load(FORMAT_1).__getstate__() == FORMAT_1.read_bytes()


def test_format_2_opens_with_its_names():
    forest = RandomCutForest.load(FORMAT_2)
    assert forest.feature_names_in_.tolist() == ["cpu", "Größe, in %"]
    assert forest.score([[0, 0], [3, 4], [50, 1]]) == pytest.approx(
        [1.0973658, 1.2436828, 2.9076744]
    )
    assert forest.__getstate__() == FORMAT_2.read_bytes()


def test_a_pickle_of_release_0_1_still_loads():
    assert pickle.loads(PICKLE.read_bytes()).__getstate__() == FORMAT_1.read_bytes()
    assert b"_forest" not in pickle.dumps(RandomCutForest())


@pytest.mark.parametrize("names", [b"", b"[", b'["a"]', b'["a", 1]', b'"ab"', b"\xff", b"[" * 2000])
def test_damaged_names_are_refused(tmp_path, names):
    data = FORMAT_2.read_bytes()[: FORMAT_1.stat().st_size - 4] + names
    (tmp_path / "bad.rcf").write_bytes(data + zlib.crc32(data).to_bytes(4, "little"))
    with pytest.raises(ValueError, match=r"one name for each column|length does not match"):
        RandomCutForest.load(tmp_path / "bad.rcf")


@pytest.mark.parametrize("how", COPIES)
def test_a_copy_knows_the_names_of_the_columns(tmp_path, how):
    frame = pd.DataFrame(ROWS[:50], columns=["a", "b\n", "é"])
    twin = COPIES[how](RandomCutForest(n_trees=2).fit(frame), tmp_path)
    assert twin.feature_names_in_.tolist() == frame.columns.tolist()
    with pytest.raises(ValueError, match="another order"):
        twin.score(frame.iloc[:, ::-1])


class Scaled(RandomCutForest):
    __slots__ = ("__private", "unit", "unset")

    def __init__(self, factors):
        super().__init__(n_trees=2)
        self.factors, self.unit, self.__private = factors, "ms", 7


@pytest.mark.parametrize("how", ["pickle", "deepcopy", "copy"])
def test_a_copy_keeps_the_attributes_of_a_subclass(how):
    forest = Scaled([1, 2]).fit(ROWS[:50])
    twin = COPIES[how](forest, None)
    assert (type(twin), twin.factors, twin.unit, twin._Scaled__private) == (Scaled, [1, 2], "ms", 7)
    assert (twin.factors is forest.factors) == (how == "copy")
    assert twin.score(ROWS[0]) == forest.score(ROWS[0])


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "forest.rcf"
    path.write_bytes(b"old")

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match=r"forest\.rcf"):
        RandomCutForest().fit(ROWS).save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize(("refusals", "kept"), [(2, b"new"), (99, b"old")])
def test_windows_waits_for_a_reader_to_close_the_file(tmp_path, monkeypatch, refusals, kept):
    path, replace, tries = tmp_path / "file", Path.replace, []
    path.write_bytes(b"old")

    def in_use(draft, target):
        tries.append(draft)
        if len(tries) <= refusals:
            raise PermissionError(13, "Access is denied", str(draft))
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", in_use)
    monkeypatch.setattr(atomic, "WINDOWS", True)
    monkeypatch.setattr(atomic, "PAUSES", [0] * 8)
    refused = pytest.raises(PermissionError, match="file'") if kept == b"old" else nullcontext()
    with refused, atomic.replacing(path) as file:
        file.write(b"new")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [kept]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "not a saved forest"),
        (lambda data: pickle.dumps(RandomCutForest()), "not a saved forest"),
        (lambda data: data[:20], "cut off"),
        (lambda data: data + b"\0", "checksum"),
        (
            lambda data: data[:8] + b"\3" + data[9:],
            "format 3, and this release of rcf_core reads 1 and 2",
        ),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, damage, message):
    path = tmp_path / "bad.rcf"
    path.write_bytes(damage(FORMAT_1.read_bytes()))
    with pytest.raises(ValueError, match=f"cannot load .*bad.rcf: .*{message}"):
        RandomCutForest.load(path)


def test_every_cut_and_every_changed_byte_is_noticed(tmp_path):
    data, path = FORMAT_1.read_bytes(), tmp_path / "bad.rcf"
    for place in range(len(data)):
        for damaged in (data[:place], data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match="cannot load"):
                RandomCutForest.load(path)


def test_damage_behind_a_right_checksum_is_refused_or_harmless(kernel, tmp_path):
    rng, path, opened = np.random.default_rng(0), tmp_path / "bad.rcf", 0
    patches = [b"\0" * 8, b"\xff" * 8, b"\xff\xff\xff\x7f", b"\xef\x7f", b"\1", b"\x80"]
    for _ in range(1000):
        data = bytearray(FORMAT_1.read_bytes()[:-4])
        for _ in range(rng.integers(1, 4)):
            place = rng.integers(12, 80 if rng.random() < 0.2 else len(data))
            patch = patches[rng.integers(len(patches))] if rng.random() < 0.5 else rng.bytes(1)
            data[place : place + len(patch)] = patch
        path.write_bytes(data + zlib.crc32(data).to_bytes(4, "little"))
        try:
            forest = RandomCutForest.load(path)
        except ValueError:
            continue
        opened += 1
        assert np.isfinite(forest.score_and_update(ROWS[:40, :2])).all()
        assert np.isfinite(forest.score_codisp(ROWS[:40, :2])).all()
    assert 100 < opened < 900
