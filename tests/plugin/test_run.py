"""`pytest_tsbad.run`, `tsbad run` and `tsbad evaluate`, beside the pytest runs that they match."""

import csv
import math
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
import time
import types
from dataclasses import replace
from functools import partial
from pathlib import Path

import matplotlib.backends.backend_agg
import matplotlib.backends.backend_pdf  # noqa: F401  # or pytester would unload it after a test
import numpy as np
import pandas as pd
import psutil
import pytest
from manual import commands, examples

import pytest_tsbad
from pytest_tsbad import TsbadError
from pytest_tsbad._cli import main
from pytest_tsbad._runner.workers import in_workers
from pytest_tsbad.corpus import demo_corpus
from pytest_tsbad.protocol import FROZEN

DETECTORS = """
import os
import time
from pathlib import Path

import numpy as np


def good(train, test):
    return np.abs(test).sum(axis=1)


def noisy(train, test):
    return good(train, test) + np.random.normal(0, 0.3, len(test))


class Projection:
    def __init__(self):
        self.weights = np.random.normal(size=2)

    def __call__(self, train, test):
        return test[:, :2] @ self.weights


def split_brain(good_on):
    '''Finds the anomalies of the demo's tuning files, or those of its evaluation files.'''

    def detector(train, test):
        is_tuning = test.shape[1] in (38, 55)
        if good_on == "some" and test.shape[1] == 38:
            raise RuntimeError("too wide")
        sign = 1 if is_tuning == (good_on != "eval") else -1
        return sign * np.linalg.norm((test - train.mean(axis=0)) / train.std(axis=0), axis=1)

    return detector


def signed(train, test, flip):
    return good(train, test) * (-1 if flip else 1)


def hangs(train, test):
    Path(f"{os.getpid()}.pid").touch()
    time.sleep(60)


instance = Projection()
"""


@pytest.fixture
def tsbad(repo, monkeypatch, capsys):
    """Runs a command beside `dets.py`, checks its exit code, and returns what it printed."""
    (repo.path / "dets.py").write_text(DETECTORS)
    monkeypatch.setattr("sys.path", list(sys.path))

    def run(command, code=0):
        capsys.readouterr()
        assert main(shlex.split(command)) == code
        printed = capsys.readouterr()
        return printed.err if code == 4 else printed.out

    yield run
    sys.modules.pop("dets", None)


def only_test(repo, name):
    (test,) = repo.read(name)["tests"].values()
    for file in test["files"].values():
        del file["seconds"], file["detector"]
    return test


@pytest.mark.parametrize(("protocol", "jobs"), [("frozen", 2), ("leaderboard", 1)])
def test_every_door_gives_the_figures_of_the_pytest_run(repo, tsbad, protocol, jobs):
    repo.write(f"""
        @pytest.mark.tsb_ad(protocol="{protocol}")
        def test_it(tsb_ad_m_series, tsb_ad):
            tsb_ad.evaluate(noisy)
    """)
    repo.results("--tsb-ad-seed=7")
    expected = only_test(repo, "out.json")
    tsbad(f"run dets:noisy --corpus corpus --protocol {protocol} --seed 7 -j{jobs} --json cli.json")
    found = pytest_tsbad.run(
        lambda train, test: np.abs(test).sum(axis=1) + np.random.normal(0, 0.3, len(test)),
        "corpus",
        protocol=protocol,
        seed=7,
        n_jobs=jobs,
    )
    found.save("saved.json")
    for test in only_test(repo, "cli.json"), only_test(repo, "saved.json"):
        assert (test["files"], test["chance"]) == (expected["files"], expected["chance"])
    assert found.aggregate == expected["aggregate"]
    frame = found.to_frame()
    assert dict(frame["vus_pr"]) == {name: f["vus_pr"] for name, f in expected["files"].items()}
    assert list(frame["dataset"]) == ["Alpha"] * 4 + ["Beta"] * 2
    assert "Alpha" in repr(found)


def test_a_failed_file_or_a_dead_worker_loses_no_other(repo):
    def detector(train, test):
        if len(test) in (1000, 950):  # both workers' first files
            os._exit(9)
        if len(test) == 900:
            sys.exit("enough")
        return np.abs(test).sum(axis=1) / {750: 1, 800: 1}[len(test)]

    with pytest.warns(UserWarning, match="4 of 6 files failed"):
        found = pytest_tsbad.run(detector, "corpus", n_jobs=2)
    frame = found.to_frame()
    assert list(frame["auc_roc"] > 0.9) == [True] * 2 + [False] * 4
    assert re.match(r"KeyError: 850 \(in detector, line \d+", frame["error"].iloc[2])
    assert frame["error"].iloc[3].startswith("SystemExit: enough")
    assert all("worker process died" in error for error in frame["error"].iloc[4:])
    assert math.isnan(found.aggregate["vus_pr"])
    with pytest.raises(TsbadError, match="no leaderboard entry"):
        found.save("entry.csv")


def test_a_detector_that_calls_pytest_fail_loses_no_other_file(repo):
    def detector(train, test):
        return pytest.fail("no") if len(test) == 750 else test[:, 0]

    with pytest.warns(UserWarning, match="1 of 6 files failed.*Failed: no"):
        pytest_tsbad.run(detector, "corpus", n_jobs=1)


def test_a_detector_that_a_worker_cannot_import_is_no_crash(repo, monkeypatch):
    module = types.ModuleType("only_here")
    exec("def detector(train, test): return test[:, 0]", vars(module))
    monkeypatch.setitem(sys.modules, "only_here", module)
    with pytest.raises(TsbadError, match=r"No module named 'only_here'.*n_jobs=1"):
        pytest_tsbad.run(module.detector, "corpus", n_jobs=2)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_there_is_a_worker_for_each_core_that_the_process_may_use():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        workers = dict(in_workers(dict.fromkeys(range(4), os.getpid), None))
    finally:
        os.sched_setaffinity(0, allowed)
    assert len(set(workers.values())) == 1


def test_the_arguments_of_run(repo):
    lock = threading.Lock()

    def detector(train, test):
        with lock:
            return test[:, 0]

    def files(**options):
        found = pytest_tsbad.run(detector, demo_corpus(), n_jobs=1, dataset="Spikes", **options)
        return [name[:3] for name in found.to_frame().index]

    assert (files(), files(split="tuning")) == (["007"], ["008"])
    assert files(protocol=replace(FROZEN, metrics=("auc_pr",))) == ["007", "008"]
    for options, cause in [
        ({"n_jobs": 2}, "cannot be sent to a worker process .*lock.*n_jobs=1"),
        ({"n_jobs": 0}, "n_jobs=0"),
        ({"seed": 2**32}, "seed=4294967296"),
        ({"protocol": "official"}, "unknown protocol"),
        ({"split": "test"}, "unknown split"),
        ({"dataset": "Gamma"}, "Alpha, Beta"),
    ]:
        with pytest.raises(TsbadError, match=cause):
            pytest_tsbad.run(detector, "corpus", **options)


def test_a_factory_is_called_under_the_seed_and_its_time_is_in_the_entry(repo, tsbad):
    def entry(seed):
        tsbad(f"run dets.py:Projection --corpus corpus -j1 --seed {seed} --csv entry.csv")
        return pd.read_csv("entry.csv")

    first = entry(1)
    assert (first["Time"] > 0).all()
    assert list(first["AUC-PR"]) == list(entry(1)["AUC-PR"]) != list(entry(2)["AUC-PR"])


def test_a_grid_chooses_by_the_tuning_files_alone(repo, tsbad):
    command = "run dets:split_brain --corpus demo -j1 --metrics auc_roc --protocol frozen"
    printed = tsbad(f"{command} --grid good_on=some,eval,tuning --json out.json")
    tuning, evaluation = printed.split("The winner is dets:split_brain(good_on='tuning')")
    assert tuning.index("(good_on='tuning')") < tuning.index("(good_on='eval')")
    assert "(good_on='some') failed on 1 file, first 008_Spikes" in tuning
    assert re.search(r"RuntimeError: too wide \(in detector, line \d+ of dets.py\)", tuning)
    assert "Decouple" in evaluation
    test = only_test(repo, "out.json")
    assert set(test["files"]) == {one.name for one in demo_corpus().series if one.split == "eval"}
    assert test["aggregate"]["auc_roc"] < 0.5  # the winner of the tuning is the worst here
    assert "No setting ran on every file" in tsbad(f"{command} --grid good_on=some,some", code=1)


def test_false_in_a_grid_is_no_text(repo, tsbad):
    tsbad("run dets:signed --corpus corpus -j1 --metrics auc_roc --grid flip=false --json o.json")
    assert only_test(repo, "o.json")["aggregate"]["auc_roc"] > 0.9


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("dets", "is not MODULE:NAME"),
        ("nowhere:good", "No module named 'nowhere'"),
        ("dets:absent", "no attribute 'absent'"),
        ("dets:good --grid width=1,2", "unexpected keyword argument 'width'"),
        ("dets:instance --grid width=1,2", "an instance of Projection"),
        ("dets:split_brain --grid good_on=a,b", "needs official tuning files"),
        ("dets:split_brain --grid good_on=a,b --split all", "remove --split"),
        ("dets:split_brain --grid good_on=a good_on=b", "a key twice"),
        ("dets:good --tune-by auc_pr", "needs a --grid"),
        ("dets:good --threshold 1 --metrics auc_pr", "none of auc_pr uses a threshold"),
        ("dets:good --protocol frozen --csv entry.csv", "it needs that protocol"),
        ("dets:good -j0", "--jobs=0"),
    ],
)
def test_a_wrong_command_names_its_cause_and_leaves_no_earlier_output(repo, tsbad, options, cause):
    (repo.path / "out.md").write_text("## ✅ PASSED: Anomaly detection\n", "utf-8")
    assert cause in tsbad(f"run {options} --corpus corpus --markdown out.md", code=4)
    assert not (repo.path / "out.md").exists()


@pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_a_run_that_dies_leaves_no_worker_and_no_earlier_output(repo, tsbad, name):
    outputs = [repo.path / "entry.csv", repo.path / "out.json"]
    tsbad("run dets:good --corpus corpus -j1 --csv entry.csv --json out.json")
    code = (
        "from signal import *; signal(SIGINT, default_int_handler)\n"  # CI may ignore it
        "from pytest_tsbad._cli import main; raise SystemExit(main())"
    )
    command = "run dets:hangs --corpus corpus -j2 --csv entry.csv --json out.json"
    with subprocess.Popen([sys.executable, "-c", code, *command.split()]) as process:
        while process.poll() is None and len(started := list(repo.path.glob("*.pid"))) < 2:
            time.sleep(0.05)
        workers = [psutil.Process(int(path.stem)) for path in started]
        process.send_signal(getattr(signal, name))
        assert process.wait(30) == {"SIGKILL": -9, "SIGINT": 2}[name]
    while alive := psutil.wait_procs(workers, timeout=0.1)[1]:
        if all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive):
            break
        assert time.time() - workers[0].create_time() < 50, "a worker outlived the run"
    assert not any(path.exists() for path in outputs)


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_evaluate_gives_the_figures_of_the_pytest_run(repo, scored, jobs):
    folder, expected = scored
    as_text = folder / f"{repo.names[0]}.npy"
    np.savetxt(as_text.with_suffix(".txt"), np.load(as_text))
    as_text.unlink()
    outputs = ["--json=offline.json", "--csv=entry.csv"]
    assert main(["evaluate", str(folder), "--corpus=corpus", "-j", jobs, *outputs]) == 0
    test = repo.read("offline.json")["tests"][folder.name]
    assert (test["aggregate"], test["chance"]) == (expected["aggregate"], expected["chance"])
    header, first, *_ = csv.reader((repo.path / "entry.csv").read_text().splitlines())
    assert header[:6] == ["file", "Time", "AUC-PR", "AUC-ROC", "VUS-PR", "VUS-ROC"]
    assert header[6:] == ["Standard-F1", "PA-F1", "Event-based-F1", "R-based-F1", "Affiliation-F"]
    assert first[0] == f"{repo.names[0]}.csv"
    assert float(first[4]) == expected["files"][repo.names[0]]["vus_pr"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.unlink(), "it has no score file"),
        (lambda path: path.write_bytes(path.read_bytes()[:200]), "is not a NumPy array"),
        (lambda path: path.write_bytes(b""), "is not a NumPy array"),
        (lambda path: np.save(path, np.array([{}], dtype=object)), "is not a NumPy array"),
        (lambda path: np.save(path, np.zeros(5)), "750"),
        (lambda path: path.with_suffix(".csv").write_text("1\n"), "two score files"),
    ],
)
def test_evaluate_names_a_bad_score_file_and_writes_no_entry(repo, scored, capsys, spoil, cause):
    spoil(scored[0] / f"{repo.names[0]}.npy")
    capsys.readouterr()
    assert main(["evaluate", str(scored[0]), "--corpus=corpus", "-j1", "--csv=entry.csv"]) == 1
    (line,) = (line for line in capsys.readouterr().out.splitlines() if repo.names[0] in line)
    assert cause in line
    assert not (repo.path / "entry.csv").exists()


def test_evaluate_on_the_folder_that_pytest_has_just_written(repo, tsbad):
    expected = repo.results("--tsb-ad-scores=scores")
    command = "evaluate scores --corpus corpus -j1"
    assert "give --protocol frozen" in tsbad(command, code=4)
    tsbad(f"{command} --protocol frozen --json again.json")
    assert only_test(repo, "again.json")["aggregate"] == expected["aggregate"]
    assert "with --threshold" in tsbad(f"{command} --protocol frozen --metrics recall", code=4)
    repo.write("def test_two(tsb_ad_m_series, tsb_ad): tsb_ad.evaluate(bad)", "test_other")
    repo.run("--tsb-ad-scores=scores")
    assert "several tests: give one of" in tsbad(command, code=4)


def test_a_production_system_is_judged_on_own_data(repo, tsbad):
    rows = np.arange(1000)
    labels = (rows >= 600) & (rows < 620)
    pd.DataFrame({"load": np.sin(rows), "label": labels.astype(int)}).to_csv("web.csv", index=False)
    Path("scores").mkdir()

    def figures(scores, options):
        np.savetxt("scores/web.txt", scores)
        tsbad(f"evaluate scores --corpus web.csv --protocol frozen -j1 --json o.json {options}")
        return only_test(repo, "o.json")["aggregate"]

    alarms = (rows >= 605) & (rows < 625)
    found = figures(alarms, "--threshold 0.5")
    assert (found["precision"], found["recall"], found["detection_delay"]) == (0.75, 0.75, 5)
    assert figures(2 * alarms, "--threshold 1 --smoothing 0.25")["detection_delay"] == 7
    # The 200 train rows score 0 to 199, so 50 in 1,000 of them lie above 189.
    scores = np.where(rows < 200, rows, np.where(labels, rows - 420, 0))
    assert figures(scores, "--false-alarm-rate 50 --smoothing none")["recall"] == 0.5


def run_commands(tsbad, page, language="plain"):
    """What each of the page's commands prints, with the demo for its corpus and no download."""
    Path("detector.py").write_text("".join(examples("docs/how-to/leaderboard.md")))
    lines = [line for block in examples(page, language) for line, _ in commands(block)]
    return [
        tsbad(found[1].replace("data/TSB-AD-M", "demo").replace("--corpus", "-j1 --corpus"))
        for line in lines
        if (found := re.match(r"tsbad (?!fetch)(.*)", line))
    ]


def test_the_examples_of_running(repo, tsbad, monkeypatch):
    monkeypatch.setattr("pytest_tsbad.run", partial(pytest_tsbad.run, n_jobs=1))
    exec("".join(examples("docs/run.md")), {})
    assert list(only_test(repo, "results.json")["datasets"]) == ["Spikes"]
    for folder in "scores", "alarms", "telemetry":
        Path(folder).mkdir()
    for series in demo_corpus().series:
        np.save(f"scores/{series.name}.npy", series.labels)
    fault = np.arange(100) // 10 == 7
    pd.DataFrame({"load": np.arange(100) % 7, "fault": fault}).to_csv(
        "telemetry/a.csv", index=False
    )
    np.savetxt("alarms/a.txt", fault)
    plain, tuned, _, alarms = run_commands(tsbad, "docs/run.md")
    assert "detector:distance: MEASURED" in plain
    assert "The winner is pytest_tsbad.detectors:rcf(n_trees=" in tuned
    assert list(pd.read_csv("entry.csv")["AUC-ROC"]) == [1] * 10
    assert re.search(r"mean +1 +10 +1.000 +1.000 +1.000 +0.000", alarms)


def test_the_examples_of_comparing(repo, tsbad):
    repo.write("""
        @pytest.mark.tsb_ad_baseline
        def test_it(tsb_ad_m_series, tsb_ad):
            tsb_ad.evaluate(good)
    """)
    repo.results("--tsb-ad-save-baseline")
    Path("tests").mkdir()
    Path("test_det.test_it.baseline.json").rename("tests/test_detector.test_it.baseline.json")
    Path("out.json").rename("before.json")
    for options in (
        "dets:noisy --protocol frozen --json after.json",
        "dets:noisy --json mine.json --csv data/leaderboard/Multi_Noisy.csv",
        "dets:instance --csv data/leaderboard/Multi_Projection.csv",
        "dets:good --json forest.json",
    ):
        tsbad(f"run {options} --corpus corpus -j1")
    runs, baselines, _, published = run_commands(tsbad, "docs/compare.md")
    assert "after wins" in runs
    assert "They tie on every file" in baselines
    assert "against forest" in published
    assert all(map(os.path.getsize, ["tables.tex", "tables.csv", "tables.md", "ranks.png"]))


def test_a_parquet_table_of_several_hosts_with_a_table_of_incidents(repo, tsbad):
    pytest.importorskip("pyarrow")
    times, load = pd.date_range("2026-03-01", periods=500, freq="min"), np.arange(500) % 7.0
    load[400:420] = 50
    hosts = [pd.DataFrame({"time": times, "host": host, "load": load}) for host in ("a", "b")]
    pd.concat(hosts).to_parquet("hosts.parquet")
    Path("events.csv").write_text(f"host,start,end\na,{times[400]},{times[419]}\n")
    Path("scores").mkdir()
    for host in "a", "b":
        np.save(f"scores/{host}.npy", load[:, None])
    options = "--corpus hosts.parquet --by host --events events.csv --threshold 10 --json o.json"
    for command in "run dets:good -j2", "evaluate scores -j1":
        tsbad(f"{command} {options}")
        files = only_test(repo, "o.json")["files"]
        assert (files["a"]["f1"], files["b"]["false_alarm_rate"]) == (1, 40)


def test_the_leaderboard_how_to(repo, tsbad):
    printed = run_commands(tsbad, "docs/how-to/leaderboard.md", "sh")
    assert "The winner is detector:distance(window=" in printed[0]
    entry = pd.read_csv("entry.csv")
    assert entry.shape == (10, 11)
    assert entry.notna().all(axis=None)
    tables = Path("tables.tex").read_text(encoding="utf-8")
    assert re.search(rf"\ndistance & (\\textbf{{)?{entry['VUS-PR'].mean():.3f}", tables)
    assert Path("ranks.pdf").read_bytes().startswith(b"%PDF")
