"""Files as a release wrote them, for two generated series. Never regenerate them."""

import json
import shutil
from pathlib import Path

import pytest

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._gate.storage import (
    dump_baseline,
    dump_results,
    encode,
    load_baseline,
    load_results,
)
from pytest_tsbad._gate.verdict import judge
from pytest_tsbad._report import html, markdown

HERE = Path(__file__).parent
FORMATS = ["format1", "format2", "format3"]
KINDS = {
    "baseline": (load_baseline, dump_baseline),
    "results": (load_results, lambda results: dump_results(judge(results))),
}
GATED = """
import os

import pytest

from rcf_core import RandomCutForest

@pytest.mark.tsb_ad(max_dim=3)
@pytest.mark.tsb_ad_baseline(path="baseline.json")
def test_it(tsb_ad_m_series, tsb_ad):
    change = os.environ["CHANGE"]
    forest = RandomCutForest(seed=tsb_ad.seed + 99 * (change == "reseeded"))
    columns = 1 if change == "fault" else None
    tsb_ad.evaluate(lambda train, test: forest.fit(train[:, :columns]).score(test[:, :columns]))
"""


def holds(whole, part):
    """Whether a JSON value has all that another has."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    return whole == part


def stored(folder, kind):
    """The file's JSON, and that of the file that is written after opening it."""
    load, dump = KINDS[kind]
    path = HERE / folder / f"{kind}.json"
    return json.loads(path.read_text()), json.loads(dump(load(path)))


def test_a_baseline_of_format_1_opens_whole():
    old, new = stored("format1", "baseline")
    assert holds(new, old | {"format": 3})
    assert new["setup"]["protocol"]["window_rule"] == "1.5"


def test_results_of_format_1_open_whole():
    old, new = stored("format1", "results")
    ((name, test),) = old["tests"].items()
    evaluation = load_results(HERE / "format1/results.json").tests[name]
    # Format 2 stores no column of the data, but those of an older file are there to be drawn.
    for file, trace in test.pop("traces").items():
        assert holds(json.loads(encode(evaluation.files[file].trace)), trace)
    del test["plan"]["gate"]["baseline"], test["verdict"]["notes"]  # the notes are worded afresh
    assert evaluation.plan.gate.baseline == load_baseline(HERE / "format1/baseline.json")
    assert holds(new, old | {"format": 3})


def test_a_baseline_of_format_2_opens_whole():
    old, new = stored("format2", "baseline")
    assert (old["setup"].pop("fitted_threshold"), new["setup"]["outdated"]) == (False, [])
    assert holds(new, old | {"format": 3})


def test_results_of_format_2_open_whole():
    old, new = stored("format2", "results")
    ((name, test),) = old["tests"].items()
    gate = load_results(HERE / "format2/results.json").tests[name].plan.gate
    assert gate.baseline == load_baseline(HERE / "format2/baseline.json")
    del test["plan"]["gate"]["baseline"], test["plan"]["setup"]["fitted_threshold"]
    del test["verdict"]["notes"], test["verdict"]["headline"]  # they are worded afresh
    assert test["plan"].pop("causal") is False  # which meant that it was not set
    assert holds(new, old | {"format": 3})


@pytest.mark.parametrize("kind", KINDS)
def test_format_3_opens_whole(kind):
    old, new = stored("format3", kind)
    assert new == old
    assert old["kind"] == f"pytest-tsbad {kind}"


@pytest.mark.parametrize("folder", FORMATS)
def test_one_kind_of_file_is_not_taken_for_the_other(folder):
    with pytest.raises(TsbadError, match="is a results file"):
        load_baseline(HERE / folder / "results.json")
    with pytest.raises(TsbadError, match="is a baseline"):
        load_results(HERE / folder / "baseline.json")


def test_the_sentences_of_format_2_become_codes(tmp_path):
    old = json.loads((HERE / "format2/results.json").read_text())
    ((name, test),) = old["tests"].items()
    old["problems"] = [stopped := "the run stopped early"]
    test |= {"withheld": stopped, "files": {}, "failures": {"web": "Skipped: no GPU"}}
    (tmp_path / "results.json").write_text(json.dumps(old))
    results = load_results(tmp_path / "results.json")
    assert (results.tests[name].withheld, results.tests[name].skipped) == ("stopped", "no GPU")
    assert judge(results).codes == ["uncoded", "nothing-judged"]


@pytest.mark.parametrize(("change", "code"), [("none", 0), ("reseeded", 0), ("fault", 1)])
def test_a_baseline_of_format_1_judges_with_no_new_save(pytester, monkeypatch, change, code):
    monkeypatch.setenv("CHANGE", change)
    shutil.copy(HERE / "format1/baseline.json", pytester.path / "baseline.demo.json")
    pytester.makepyfile(GATED)
    result = pytester.runpytest_subprocess("--tsb-ad-demo", "-v")
    assert result.ret == code
    said = {
        "none": "no score changed*",
        "reseeded": "0 files worse*",
        "fault": "2 files worse*",
    }
    result.stdout.fnmatch_lines([said[change], "*window rule 1.5"])


@pytest.mark.parametrize("folder", FORMATS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_file_that_windows_saved_again_is_the_same(folder, kind, tmp_path):
    load, _ = KINDS[kind]
    path = HERE / folder / f"{kind}.json"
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


@pytest.mark.parametrize("folder", FORMATS)
def test_a_damaged_results_file_is_refused_or_still_makes_sense(tmp_path, folder):
    path, refused = tmp_path / "results.json", 0
    for document in damaged(json.loads((HERE / folder / "results.json").read_text())):
        path.write_text(json.dumps(document))
        try:
            results = load_results(path)
        except TsbadError:
            refused += 1
        else:
            verdict = judge(results)
            assert verdict.status in markdown.render(verdict).lower()
            assert html.render(verdict)
    assert refused > 500
