"""`tsbad audit`."""

import numpy as np
import pandas as pd
import pytest

from pytest_tsbad._cli import main
from pytest_tsbad.corpus import KINDS, open_corpus
from pytest_tsbad.corpus import _audit as audit

ROWS = 1000


def write(folder, number, *, anomalies=slice(600, 620), first=600, seed=None, change=None):
    frame = pd.DataFrame(np.random.default_rng(seed or number).normal(size=(ROWS, 2)))
    labels = np.zeros(ROWS, int)
    labels[anomalies] = 1
    frame = change(frame, labels) if change else frame
    name = f"{number}_Plant_id_{number}_Sensor_tr_200_1st_{first}"
    frame.assign(Label=labels).to_csv(folder / f"{name}.csv", index=False)
    return name


def test_each_check_finds_its_own_file_and_no_other(tmp_path):
    sound = write(tmp_path, 901)
    expected = {
        audit.TRAIN_ANOMALIES: [write(tmp_path, 902, anomalies=np.r_[199, 600:620], first=199)],
        audit.FEW_POSITIVES: [write(tmp_path, 910, anomalies=slice(600, 604))],
        audit.ONE_SIDED: [],
        audit.NO_TIMES: [],
        audit.GAPS: [],
        audit.DUPLICATES: [write(tmp_path, 903, seed=901)],
        audit.CONSTANT: [
            write(tmp_path, 904, change=lambda f, y: f.assign(c=0.1, d=f.index > 300))
        ],
        audit.WRONG_FIRST: [write(tmp_path, 905, first=601)],
        audit.EASY: [write(tmp_path, 906, change=lambda f, y: f.assign(c=f[0] - 9 * y))],
        audit.DENSE: [write(tmp_path, 907, anomalies=slice(200, None, 3), first=200)],
        audit.NO_POSITIVES: [early := write(tmp_path, 908, anomalies=[5], first=5)],
        audit.UNREADABLE: [write(tmp_path, 909, change=lambda f, y: f.assign(c="text"))],
    }
    expected[audit.TRAIN_ANOMALIES].append(early)
    corpus = open_corpus(KINDS["tsb-ad-m"], tmp_path)
    result = audit.audit(corpus)
    assert len(result.findings.pop(audit.MISSING)) == 200
    assert {check: list(found) for check, found in result.findings.items()} == expected
    assert [*result.findings[audit.DUPLICATES].values()] == [f"the same values as {sound}"]
    assert [*result.findings[audit.CONSTANT].values()] == [
        "2 of 4 in the train split, 1 throughout"
    ]
    assert result.by_dataset["SMAP"] == audit.Share(files=0, official=27, rows=0, positives=0)
    assert result.by_dims[4] == audit.Share(files=1, official=0, rows=ROWS, positives=20)
    assert not any("data" in vars(series) for series in corpus.series)


def test_an_unreadable_file_sets_the_exit_code(tmp_path, capsys):
    write(tmp_path, 901)
    assert main(["audit", str(tmp_path)]) == 0
    assert "and 190 more, which --all lists" in capsys.readouterr().out
    (tmp_path / "cut_tr_5.csv").touch()
    assert main(["audit", str(tmp_path), "--all"]) == 1
    out = capsys.readouterr().out
    assert "cut_tr_5.csv: is empty" in out
    assert "200_Exathlon" in out


def test_own_csvs_with_difficulty(tmp_path, capsys):
    pytest.importorskip("scipy")
    name = write(tmp_path, 901, change=lambda frame, labels: frame.assign(host="db1"))
    assert main(["audit", str(tmp_path), "--ignore=host", "--train=610", "--difficulty"]) == 0
    out = capsys.readouterr().out
    assert "10 of 610 train rows" in out
    assert "official" not in out
    listed, *measures = out.splitlines()[-1].split()
    assert (listed, len(measures)) == (name, 3)


def test_real_files(real_data, capsys):
    assert main(["audit", str(real_data / "tsb-ad-u-subset.zip")]) == 0
    out = capsys.readouterr().out
    assert out.startswith("TSB-AD-U: 23 of 870 official files\n")
    assert "Missing official files: 847" in out
    assert "009_NAB_id_9_Traffic_tr_500_1st_438  62 of 500 train rows" in out


def test_no_check_reads_as_passed_when_no_file_could_be_read(tmp_path, capsys):
    (tmp_path / "host.csv").write_text("cpu,label\nidle,0\n1,1\n")
    assert main(["audit", str(tmp_path)]) == 1
    assert "none" not in capsys.readouterr().out.replace(str(tmp_path), "")
