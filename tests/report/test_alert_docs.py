"""The examples in the pages on metrics, protocols and telemetry run as they are written."""

import re
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
from manual import commands, examples, run_examples

from pytest_tsbad._cli import main


def write_telemetry(folder, incidents):
    """Ten days of three hosts, of which one is healthy, and the scores of a production system."""
    rng, tables = np.random.default_rng(0), []
    times = pd.date_range("2026-03-01", "2026-03-11", freq="min", inclusive="left")
    for host in ("db-1", "web-1", "web-2"):
        z = rng.normal(size=(len(times), 3))
        for start, end in incidents.loc[incidents.host == host, ["start", "end"]].to_numpy():
            z[(times >= start) & (times <= end), : 2 if host == "db-1" else 1] += 6
        table = pd.DataFrame([40, 12, 0.3] + z * [3, 1, 0.02], columns=["cpu", "latency", "errors"])
        score = z[:, 0] * (host != "db-1")
        tables.append(table.assign(time=times, host=host, score=score))
    table = pd.concat(tables).sort_values("time", kind="stable")
    table.drop(columns="score").to_parquet(folder / "metrics.parquet", index=False)
    table[["time", "host", "score"]].to_parquet(folder / "production.parquet", index=False)


def test_from_telemetry_to_a_gate(pytester, capsys):
    page = "docs/how-to/own-telemetry.md"
    gate, baseline, export, _ = examples(page)
    lines = commands("".join(examples(page, "sh")))
    audit, first, save, check, evaluate = (shlex.split(line)[1:] for line, _ in lines)
    incidents = pytester.makefile(".csv", incidents=examples(page, "csv")[0])
    write_telemetry(pytester.path, pd.read_csv(incidents))
    assert main(audit) == 0

    def run(arguments):
        return pytester.runpytest_subprocess(*arguments, "-p", "no:randomly")

    pytester.makepyfile(test_alerts=gate)
    result = run([*first, "-v"])
    assert result.ret == 0
    result.stdout.fnmatch_lines(
        ["*time_to_alert is * below the ceiling of 10 min", "caught 3 of 3*"]
    )
    assert "false alert" in (pytester.path / "report.html").read_text("utf-8")

    pytester.makepyfile(test_alerts=gate + baseline)
    assert run(save).ret == 0
    blind = "lambda train, test: abs(test[:, 1])"  # to the incidents of web-1
    pytester.makepyfile(test_alerts=(gate + baseline).replace("RandomCutForest()", blind))
    result = run(check)
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*test_alerts: FAILED", "web-1 *2026-03-06 09:30*2026-03-06 10:*"])
    result.stdout.fnmatch_lines(["*test_no_worse: FAILED", "web-1 * worse"])

    subprocess.run([sys.executable, "-c", export], check=True)
    capsys.readouterr()
    assert main(evaluate) == 0
    output = capsys.readouterr().out
    assert "caught 2 of 3 incidents" in output
    assert re.search(r"db-1 +2026-03-08 14:10", output)


def test_the_metrics_example(catalog):
    names = {}
    run_examples("docs/metrics.md", python=lambda code: exec(code, names))
    assert names["nine"]["auc_roc"] > 0.9
    assert names["alerts"]["event_recall"] == 1
    assert names["alerts"]["time_to_alert"] == 0
    assert names["own"] == {"top_ten": 1, "wasted_rows": 0}


def test_the_protocols_example(pytester):
    (example,) = examples("docs/protocols.md")
    pytester.makepyfile(example)
    result = pytester.runpytest_subprocess("--tsb-ad-demo", "-mslow", "-pno:randomly")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["*PASSED, * weighted event_recall is * above the floor of *"])
