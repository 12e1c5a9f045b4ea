"""The examples in the pages on data run as they are written."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet
from manual import examples

from pytest_tsbad._cli import main
from pytest_tsbad.corpus import KINDS, csv_corpus, frame_corpus, open_corpus

ROWS = 800
LABELS = (np.arange(ROWS) // 40 == 17) * 1
TIMES = pd.date_range("2026-03-13", periods=ROWS, freq="60min")

TEST = """
@pytest.mark.tsb_ad_floor(auc_roc=0.9)
def test_{0}({0}, tsb_ad):
    tsb_ad.evaluate(RandomCutForest())
"""
COUNT_READS = """
import os
from pyarrow.parquet import ParquetFile

def read(self, columns=None, read=ParquetFile.read):
    if columns is None:
        with open("reads", "a") as log:
            print(os.getpid(), file=log)
    return read(self, columns)

ParquetFile.read = read
"""


def sensors(seed=0, **columns):
    values = np.random.default_rng(seed).normal(size=(ROWS, 2)) + 20 * LABELS[:, None]
    return pd.DataFrame(values.round(2), columns=["a", "b"]).assign(**columns)


def save(frame, path, **form):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    frame.to_csv(path, index=False, **form)


def save_hosts():
    Path("data").mkdir(exist_ok=True)
    names = [f"web{number}" for number in range(6)]
    hosts = [sensors(seed, time=TIMES, host=name) for seed, name in enumerate(names)]
    # `to_parquet` imports modules that cannot be imported again once pytester has dropped them.
    pyarrow.parquet.write_table(
        pyarrow.table(pd.concat(hosts, ignore_index=True)), "data/metrics.parquet"
    )
    save(
        pd.DataFrame({"host": names, "start": TIMES[680], "end": TIMES[719]}), "data/incidents.csv"
    )


def test_own_data_under_xdist_with_one_read_for_each_worker(pytester):
    save_hosts()
    save(sensors(measured_at=TIMES, is_fault=LABELS), "data/plant/pump.csv")
    sensors(state=np.where(LABELS, "Fault", "ok")).to_json("data/north.json")
    skab = sensors(datetime=TIMES, anomaly=LABELS * 1.0, changepoint=0.0)
    save(skab, "SKAB/data/valve1/0.csv", sep=";")
    save(sensors(datetime=TIMES), "SKAB/data/anomaly-free/anomaly-free.csv", sep=";")
    flags, states = np.where(LABELS, 1, -999), np.where(LABELS, "Attack", "Normal")
    save(sensors(DATETIME=TIMES.strftime("%d/%m/%y %H"), ATT_FLAG=flags), "BATADAL_dataset04.csv")
    swat = {" Timestamp": TIMES.strftime(" %d/%m/%Y %I:%M:%S %p"), "Normal/Attack": states}
    save(sensors(**swat), "SWaT_Dataset_Attack_v0.csv")
    kpi = {"timestamp": TIMES.as_unit("s").astype("int64"), "label": LABELS, "KPI ID": "da10"}
    save(sensors(**kpi), "phase2_train.csv")
    tests = map(TEST.format, ["hosts", "pumps", "skab", "batadal", "swat", "kpi"])
    pytester.makepyfile(test_page="\n".join([*examples("docs/own-data.md"), *tests]))
    pytester.makeconftest(COUNT_READS)

    result = pytester.runpytest_subprocess("-m", "tsb_ad", "-n2")

    result.assert_outcomes(passed=12 + 7)  # the series, and an aggregate for each test
    readers = Path("reads").read_text().split()
    assert 1 <= len(readers) == len(set(readers))


def test_the_commands_take_the_same_data_options(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    save_hosts()
    path, options = "data/metrics.parquet", ["--by=host", "--events=data/incidents.csv"]
    assert main(["audit", path, *options]) == 0
    assert "6 series in 1 file" in capsys.readouterr().out
    Path("scores").mkdir()
    for series in csv_corpus(path, by="host", events="data/incidents.csv").series:
        np.save(f"scores/{series.name}.npy", series.values[:, 0])
    for command in ["evaluate", "scores"], ["run", "rcf_core:RandomCutForest"]:
        assert main([*command, f"--corpus={path}", *options, "-j1", "--json=out.json"]) == 0
        (test,) = json.loads(Path("out.json").read_text())["tests"].values()
        assert len(test["files"]) == 6
        assert test["aggregate"]["auc_roc"] > 0.99


def test_a_prometheus_export_is_pivoted_and_its_counters_become_rates(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hosts, rates = ["10.0.0.1:9100", "10.0.0.2:9100"], np.random.default_rng(0).integers(1, 9, ROWS)
    total = 3600 * np.concatenate([rates[:300].cumsum(), rates[300:].cumsum()])
    wide = sensors(timestamp=TIMES.as_unit("s").astype("int64"), requests_total=total)
    long = pd.concat(wide.assign(instance=host) for host in hosts)
    save(long.melt(["timestamp", "instance"], var_name="__name__"), "prometheus.csv")
    log = {"host": hosts[1:], "start": TIMES[680], "end": TIMES[719]}
    save(pd.DataFrame(log), "incidents.csv")
    *_, export, example = examples("docs/how-to/own-telemetry.md")
    monkeypatch.setattr("pytest_tsbad.frame_series", frame_corpus)
    exec(example, names := {})
    _, second = names["hosts"].series
    assert (second.name, second.columns) == ("10.0.0.2-9100", ("a", "b", "requests_total"))
    assert np.delete(second.values[:, 2], [0, 300]).tolist() == np.delete(rates, [0, 300]).tolist()
    assert second.labels.tolist() == LABELS.tolist()

    scores = pd.DataFrame({"time": TIMES, "host": hosts[1], "score": LABELS})
    monkeypatch.setattr(pd, "read_parquet", lambda path: scores)
    exec(export, {})
    assert np.load(f"scores/{second.name}.npy").tolist() == LABELS.tolist()


def test_corpora_and_robustness(pytester):
    for name in "901_SMAP", "902_MSL":
        save(sensors(Label=LABELS), f"data/TSB-AD-M/{name}_id_1_Sensor_tr_400_1st_680.csv")
    classes = np.repeat([1, 2], 20)
    waves = np.sin(classes[:, None] * np.linspace(0, 6, 16))
    save(pd.DataFrame(np.c_[classes, waves]), "data/UCR/Symbols/Symbols_TRAIN", header=False)
    (subset,), (noise, artificial) = examples("docs/corpora.md"), examples("docs/robustness.md")
    assert pytester.runpython_c(subset + artificial).ret == 0
    assert [s.dataset for s in open_corpus(KINDS["tsb-ad-m"], "data/smap").series] == ["SMAP"]
    assert len(open_corpus(KINDS["tsb-ad-u"], "data/symbols").series) == 10
    pytester.makepyfile(test_noise=noise)
    pytester.runpytest_subprocess("--tsb-ad-m-path=data/TSB-AD-M").assert_outcomes(passed=6)
