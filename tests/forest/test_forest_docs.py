"""The examples of docs/forest.md run as they are written."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "forest.md"


def test_every_example_runs_and_its_assertions_hold(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    assert len(examples) == 2
    for example in examples:
        exec(example, {})
