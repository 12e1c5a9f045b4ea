"""Before a save records a detector as free of noise, one file has to repeat in a new process.

Seeds that agree do not prove it. A `tf.function` keeps the seed that it was traced under, and
weights that are drawn once keep those of a worker's first file.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import pytest

from pytest_tsbad._engine.result import FileResult
from pytest_tsbad._gate.baseline import same_scores
from pytest_tsbad._gate.findings import Finding, note
from pytest_tsbad._gate.model import Evaluation
from pytest_tsbad._gate.reruns import unchanged_entry
from pytest_tsbad._gate.storage import decode, encode
from pytest_tsbad.plugin._evaluator import FileRun
from pytest_tsbad.plugin._options import REPEAT, Options
from pytest_tsbad.plugin._plan import CorpusTest
from pytest_tsbad.plugin._private import tear_down_for
from pytest_tsbad.plugin._worker import Worker, run_trial

CAUSE = (
    "The detector keeps something from the first file that it sees, such as weights or the seed of "
    "a traced function. Make it afresh for each file, or fix that seed"
)


def check_repeats(
    config: pytest.Config, tests: Mapping[str, Evaluation], first: Collection[tuple[str, str]]
) -> Iterator[Finding]:
    """`first` has the test and file with which each process began. Those would repeat anyway."""
    chosen = {}
    for test_id, test in tests.items():
        entries = test.entries if test.plan.saving and not test.failures else {}
        same = [unchanged_entry(test.plan, name, entry) for name, entry in entries.items()]
        noisy = any(entry and entry.varies for entry in [*same, *entries.values()])
        later = [name for name in entries if (test_id, name) not in first]
        if later and not all(same) and not noisy:
            chosen[test_id] = min(later, key=lambda name: entries[name].data.rows)
    again = _in_new_process(config, chosen) if chosen else {}
    for test_id, name in chosen.items():
        if (result := again.get(test_id)) is None:
            yield note("not-judged", f"{test_id}: {name} could not be run again in a new process")
        elif not same_scores(result, tests[test_id].files[name]):
            text = f"{test_id}: under its own seed, {name} gives other scores in a new process"
            yield Finding("does-not-repeat", f"{text}\n{CAUSE}")


def _in_new_process(config: pytest.Config, files: dict[str, str]) -> dict[str, FileResult | None]:
    """With this run's own options. Under --collect-only, other plugins start no work."""
    started = config.invocation_params
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "results.json")
        # It may not empty this run's folder or log, nor replace its coverage.
        own = {
            "basetemp": f"--basetemp={folder}/temp",
            "log_file": f"--log-file={folder}/log",
            "no_cov": "--no-cov",
        }
        arguments = ["--collect-only", *map(str, started.args)]
        end = arguments.index("--") if "--" in arguments else len(arguments)
        arguments[end:end] = [option for name, option in own.items() if name in config.option]
        subprocess.run(
            [sys.executable, "-m", "pytest", *arguments],
            cwd=started.dir,
            env=os.environ | {REPEAT: json.dumps([str(answer), files])},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if not answer.exists():
            return {}
        return decode(answer.read_text(encoding="utf-8"), dict[str, FileResult | None])


def repeat(options: Options, session: pytest.Session, tests: Sequence[CorpusTest]) -> None:
    """The new process's side, once it has collected the tests."""
    answer, files = json.loads(os.environ[REPEAT])
    runs = [
        FileRun(options, test, test.plan, files[test.id], "repeat")
        for test in tests
        if test.plan and test.id in files
    ]
    options.config.pluginmanager.register(Worker(options, runs))
    results = {}
    for run in runs:
        results[run.test.id] = run_trial(run, "repeat")
        tear_down_for(session, None)
    Path(answer).write_text(encode(results), encoding="utf-8")
