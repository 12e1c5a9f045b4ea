"""Finding a corpus's files, and the limits on them."""

import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.corpus import KINDS, guess_kind, official_files, open_corpus
from pytest_tsbad.corpus import _files as files

M, U, NAB, UAD = KINDS.values()
M_NAME = "002_MSL_id_1_Sensor_tr_500_1st_900"
U_NAME = "001_NAB_id_1_Facility_tr_1007_1st_2014"
OWN = "900_Plant_id_1_Sensor_tr_2_1st_3"
TEXT = "a,b,Label\n1,2,0\n3,4,0\n5,6,0\n7,8,1\n"


def folder_of(folder, *names, text=TEXT):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, newline="")
    return folder


def zip_of(path, *names, text=TEXT, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name in names:
            archive.writestr(name, text)
    return path


def names(kind, path):
    return [series.name for series in open_corpus(kind, path).series]


def test_names_follow_the_key():
    assert (M.title, M.option, M.variable, M.ini) == (
        "TSB-AD-M",
        "--tsb-ad-m-path",
        "RCF_TSB_AD_M_PATH",
        "tsb_ad_m_path",
    )


def test_official_lists():
    splits = {kind: [file.split for file in official_files(kind).values()] for kind in (M, U, NAB)}
    counts = [(len(split), split.count("eval")) for split in splits.values()]
    assert counts == [(200, 180), (870, 350), (58, 0)]


def test_listing_a_public_corpus_imports_neither_numpy_nor_pandas(tmp_path):
    code = f"""if True:
        import sys
        from pytest_tsbad.corpus import guess_kind, open_corpus
        path = {str(folder_of(tmp_path, M_NAME + ".csv"))!r}
        assert open_corpus(guess_kind(path), path).series[0].dims == 55
        assert not {{"numpy", "pandas"}} & set(sys.modules)
        from pytest_tsbad.corpus import demo_corpus
        assert demo_corpus().series[0].dims == 2
        assert "pandas" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("given", ["folder", "parent", "zip", "zip's parent"])
def test_folder_parent_or_zip(tmp_path, given):
    members = [f"TSB-AD-M/{OWN}.CSV", f"TSB-AD-M/._{OWN}.csv", f"__MACOSX/TSB-AD-M/{OWN}.csv"]
    if "zip" in given:
        path = zip_of(tmp_path / "TSB-AD-M.zip", *members)
    else:
        path = folder_of(tmp_path, *members) / "TSB-AD-M"
    path = tmp_path if "parent" in given else path
    (series,) = pickle.loads(pickle.dumps(open_corpus(M, path))).series
    assert (series.name, series.dataset, series.size, series.dims) == (OWN, "Plant", len(TEXT), 2)
    assert (series.train.tolist(), series.test_labels.tolist()) == ([[1, 2], [3, 4]], [0, 1])
    assert guess_kind(path) == M


def test_series_load_after_a_change_of_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(folder_of(tmp_path, f"here/{OWN}.csv"))
    (series,) = open_corpus(M, "here").series
    monkeypatch.chdir("here")
    assert series.train_end == 2


def test_corpora_side_by_side_stay_apart(tmp_path):
    folder_of(tmp_path, f"TSB-AD-M/{M_NAME}.csv", "File_List/eval.csv", "TSB-UAD/NAB/taxi.out")
    folder_of(tmp_path, f"artificial/{OWN}.csv")
    zip_of(tmp_path / "TSB-AD-M.zip", f"TSB-AD-M/{M_NAME}.csv")
    zip_of(tmp_path / "TSB-AD-U.zip", f"TSB-AD-U/{U_NAME}.csv")
    assert [names(kind, tmp_path) for kind in (M, U, UAD)] == [[M_NAME], [U_NAME], ["taxi"]]
    assert names(UAD, tmp_path / "TSB-UAD") == ["taxi"]
    with pytest.raises(TsbadError, match="holds no NAB series, only TSB-AD-M and TSB-AD-U"):
        open_corpus(NAB, tmp_path)
    with pytest.raises(TsbadError, match="several corpora"):
        guess_kind(tmp_path)


def test_a_subfolder_named_after_another_corpus_is_not_left_out(tmp_path):
    folder_of(tmp_path, f"NAB/{U_NAME}.csv", f"Plant/{OWN}.csv")
    assert names(U, tmp_path) == [U_NAME, OWN]
    assert guess_kind(tmp_path) == U


@pytest.mark.parametrize("others", [[], [f"{M_NAME}.csv"]])
def test_files_of_another_corpus_are_refused(tmp_path, others):
    with pytest.raises(TsbadError, match=r"belongs to TSB-AD-U, not TSB-AD-M.*--tsb-ad-u-path"):
        open_corpus(M, folder_of(tmp_path, f"{U_NAME}.csv", *others))


def test_nab_repository_less_its_results(tmp_path):
    members = ["labels/combined_windows.json", "data/real/a.csv", "results/x/real/x_a.csv"]
    root = folder_of(tmp_path / "NAB-master", *members, "requirements.txt", text="{}")
    for path in tmp_path, root, root / "data", root / "data" / "real":
        assert names(NAB, path) == ["a"]
    (root / members[0]).unlink()
    with pytest.raises(TsbadError, match=r"has no labels/combined_windows.json"):
        open_corpus(NAB, root)


def test_coverage_and_split(tmp_path):
    corpus = open_corpus(M, folder_of(tmp_path, f"{M_NAME}.csv", f"{OWN}.csv"))
    assert corpus.coverage == "1 of 200 official files, and 1 file not on the official list"
    assert [series.split for series in corpus.series] == ["eval", None]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("plant.csv", "its name has no tr_<N>"),
        ("plant_tr_4.csv", "leaves none to test"),
        ("plant_tr_0.csv", "leaves none to train on"),
        (f"{M_NAME}.csv", "has 4 rows, but the official file of that name has 1,827"),
    ],
)
def test_a_bad_name_fails_only_its_own_series(tmp_path, name, message):
    corpus = open_corpus(M, folder_of(tmp_path, name, f"{OWN}.csv"))
    good, bad = sorted(corpus.series, key=lambda series: series.name != OWN)
    assert good.train_end == 2
    with pytest.raises(TsbadError, match=f"{name}.*{message}"):
        bad.load()


def test_an_official_file_has_its_official_columns(tmp_path):
    folder_of(tmp_path, f"{M_NAME}.csv", text="a,Label\n" + "1,0\n" * 1827)
    with pytest.raises(TsbadError, match=r"has 1 columns of values, but the official .* has 55"):
        open_corpus(M, tmp_path).series[0].load()


@pytest.mark.skipif(sys.platform == "win32", reason="makes symbolic links")
def test_what_cannot_be_read_is_still_listed(tmp_path):
    (tmp_path / "packed_tr_1.csv.zst").write_bytes(b"(\xb5/\xfd\0\0")
    (tmp_path / "gone_tr_1.csv").symlink_to("nowhere")
    (tmp_path / "loop").symlink_to(tmp_path)
    gone, packed = open_corpus(M, tmp_path).series
    for series, message in (gone, "cannot be read"), (packed, "unpack it"):
        assert series.dims == 0
        with pytest.raises(TsbadError, match=message):
            series.load()


def test_paths_without_a_corpus(tmp_path):
    with pytest.raises(TsbadError, match="does not exist"):
        open_corpus(M, tmp_path / "absent")
    with pytest.raises(TsbadError, match="holds no TSB-AD-M series"):
        open_corpus(M, folder_of(tmp_path, "README.txt"))
    with pytest.raises(TsbadError, match="no series of a known corpus"):
        guess_kind(tmp_path)
    with pytest.raises(TsbadError, match=f"two series are named {OWN}"):
        open_corpus(M, folder_of(tmp_path, f"a/{OWN}.csv", f"b/{OWN}.csv"))


def test_a_zip_cut_at_any_length_is_refused(tmp_path):
    whole = zip_of(tmp_path / "m.zip", f"{OWN}.csv").read_bytes()
    for length in range(len(whole)):
        (tmp_path / "m.zip").write_bytes(whole[:length])
        with pytest.raises(TsbadError, match="cut off, damaged or not a zip"):
            open_corpus(M, tmp_path / "m.zip")


def test_a_damaged_zip_never_gives_other_numbers(tmp_path):
    whole = zip_of(tmp_path / "m.zip", f"{OWN}.csv", method=zipfile.ZIP_STORED).read_bytes()
    outcomes = set()
    for at in range(len(whole)):
        path = tmp_path / f"{at}.zip"
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        try:
            outcomes.add(open_corpus(M, path).series[0].values.sum())
        except TsbadError:
            outcomes.add("refused")
    assert outcomes == {36, "refused"}


def test_limit_on_expansion(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "SMALL_ZIP_BYTES", 10**5)
    with pytest.raises(TsbadError, match="would unpack to 1,000,000 bytes, over the limit"):
        open_corpus(M, zip_of(tmp_path / "m.zip", f"{OWN}.csv", text="0" * 10**6))


def test_limit_on_files(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILES", 1)
    for path in folder_of(tmp_path, "a.csv", "b.csv"), zip_of(tmp_path / "m.zip", "a.csv", "b.csv"):
        with pytest.raises(TsbadError, match="more than the limit of 1 files"):
            open_corpus(M, path)


def test_limit_on_file_size(tmp_path):
    with (tmp_path / f"{OWN}.csv").open("wb") as file:
        file.truncate(files.MAX_FILE_BYTES + 1)  # sparse, so it takes no room
    with pytest.raises(TsbadError, match="over the limit of 2,000,000,000"):
        open_corpus(M, tmp_path).series[0].load()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a," * 10_000 + "Label\n", "10,001 columns is over the limit of 10,000"),
        ("a" * (10**6 + 1), "row is over the limit of 1,000,000 characters"),
        (TEXT + "1,2,0\n" * 200 + "1," * 10**6 + "0\n", "row is over the limit|expected 3"),
        ("a," * 5000 + "Label\n" + "1," * 5000 + "0\n" + "1\n" * 10**6, "row 3: expected 5001"),
    ],
    ids=["columns", "header length", "row length", "short rows under a wide one"],
)
def test_limits_on_rows(tmp_path, text, message):
    with pytest.raises(TsbadError, match=message):
        open_corpus(M, folder_of(tmp_path, f"{OWN}.csv", text=text)).series[0].load()


def test_real_tsb_ad_m_equals_pandas_and_the_catalog(real_data):
    corpus = open_corpus(M, real_data / "tsb-ad-m-subset.zip")
    catalog = pd.read_csv(real_data / "tsb-ad-m-catalog.csv", index_col="file")
    assert corpus.coverage == "71 of 200 official files"
    with zipfile.ZipFile(real_data / "tsb-ad-m-subset.zip") as archive:
        for series in {series.dataset: series for series in corpus.series}.values():
            expected = pd.read_csv(archive.open(f"TSB-AD-M/{series.name}.csv"))
            assert series.columns == tuple(expected.columns[:-1])
            np.testing.assert_array_equal(series.values, expected.iloc[:, :-1])
            assert series.labels.sum() == catalog.positives[f"{series.name}.csv"]


@pytest.mark.parametrize(
    ("kind", "archive", "coverage"),
    [
        (U, "tsb-ad-u-subset.zip", "23 of 870 official files"),
        (NAB, "nab.zip", "58 of 58 official files"),
        (UAD, "tsb-uad-sample.zip", "3 files"),
    ],
)
def test_every_real_univariate_file_loads(real_data, kind, archive, coverage):
    corpus = open_corpus(guess_kind(real_data / archive), real_data / archive)
    assert (corpus.title, corpus.coverage) == (kind.title, coverage)
    assert {series.values.shape[1] for series in corpus.series} == {1}


def test_real_nab_windows_include_both_ends(real_data):
    (taxi,) = (s for s in open_corpus(NAB, real_data / "nab.zip").series if s.name == "nyc_taxi")
    assert (taxi.dataset, len(taxi.labels), taxi.labels.sum()) == ("realKnownCause", 10320, 5 * 207)
    assert taxi.train_end == 31 + 1543
