"""Files of format 1, as the first release wrote them for two demo series. Never regenerate them."""

import json
from pathlib import Path

import pytest

from pytest_tsbad._errors import TsbadError
from pytest_tsbad._report import html, markdown
from pytest_tsbad._results.baseline import dump_baseline, load_baseline
from pytest_tsbad._results.storage import dump_results, load_results
from pytest_tsbad._results.verdict import overall

STORED = Path(__file__).with_name("format1")
KINDS = {"baseline": (load_baseline, dump_baseline), "results": (load_results, dump_results)}


@pytest.mark.parametrize("kind", KINDS)
def test_format_1_opens_whole(kind):
    load, dump = KINDS[kind]
    path = STORED / f"{kind}.json"
    assert json.loads(dump(load(path))) == json.loads(path.read_text())


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_that_windows_saved_again_is_the_same(kind, tmp_path):
    load, _ = KINDS[kind]
    path = STORED / f"{kind}.json"
    (tmp_path / "copy.json").write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    assert load(tmp_path / "copy.json") == load(path)


def damaged(value):
    """The JSON value with each one of its parts in turn removed or replaced."""
    yield from (None, "text", -1, [], {})
    if isinstance(value, dict):
        for key in value:
            yield {name: part for name, part in value.items() if name != key}
            yield from (value | {key: part} for part in damaged(value[key]))
    elif isinstance(value, list) and value:
        yield from ([part, *value[1:]] for part in damaged(value[0]))


def test_a_damaged_results_file_is_refused_or_still_makes_sense(tmp_path):
    path, refused = tmp_path / "results.json", 0
    for document in damaged(json.loads((STORED / "results.json").read_text())):
        path.write_text(json.dumps(document))
        try:
            results = load_results(path)
        except TsbadError:
            refused += 1
        else:
            assert overall(results) in markdown.render(results).lower()
            assert html.render(results)
    assert refused > 500
