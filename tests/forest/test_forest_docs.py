"""The examples of docs/forest.md run as they are written."""

from manual import run_examples


def test_every_example_runs_and_its_assertions_hold(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(run_examples("docs/forest.md", python=lambda code: exec(code, {}))) == 2
