"""What a run says: little when all is well, and how to find the cause when it is red."""

import re
import shlex

import pytest

MODELS = """
from sklearn.ensemble import IsolationForest
from sklearn.mixture import GaussianMixture

@pytest.mark.tsb_ad_baseline(seeds=1)
@pytest.mark.parametrize("model", [{}])
def test_it(tsb_ad_m_series, tsb_ad, model):
    tsb_ad.evaluate(model)
"""
NOISY = """
@pytest.mark.tsb_ad_floor(auc_roc=0.1)
@pytest.mark.tsb_ad_baseline(seeds=3)
@pytest.mark.parametrize("number", range({}))
def test_it(tsb_ad_m_series, tsb_ad, number):
    note(tsb_ad_m_series.name[:3], tsb_ad.seed)
    sign = -1 if breaks(tsb_ad_m_series) else 1
    note("figure", round(tsb_ad.evaluate(lambda *rows: sign * noisy(*rows))["auc_pr"], 3))
"""
SAVE = "--tsb-ad-save-baseline"


def section(result):
    text = result.stdout.str().partition("= tsb-ad =")[2]
    return re.split(r"\n=|\n\d+ passed", text)[0].lstrip("=\n").splitlines()


def test_eight_unchanged_detectors_get_a_line_each_and_more_on_request(repo):
    repo.write(NOISY.format(8))
    assert repo.run(SAVE).ret == 0
    lines = [f"test_det.py::test_it[{n}]: PASSED, no score changed in 6 files" for n in range(8)]
    assert section(repo.run()) == section(repo.run("-q")) == lines
    tables, every_file = ("\n".join(section(repo.run(flag))) for flag in ("-v", "-vv"))
    assert tables.count("chance (weighted)") == 8
    assert [(tables.count(name), every_file.count(name)) for name in repo.names] == [(0, 8)] * 6


def test_a_red_test_leads_with_verdict_and_command_and_vv_hides_no_file(repo, monkeypatch):
    names = [repo.add_file(number, f"Set{number}") for number in range(7, 30)]
    repo.write(NOISY.format(1))
    monkeypatch.setenv("BREAK", "901 902 903")
    assert repo.run(SAVE).ret == 0
    monkeypatch.setenv("BREAK", "Set")
    lines = section(repo.run())
    assert len(lines) <= 30
    assert lines[0].endswith("FAILED")
    assert lines[1].startswith("collapse: ")
    assert "delete test_det.test_it" in lines[2]
    rows = [line.split()[0] for line in section(repo.run("-vv")) if "(broke)" in line]
    assert sorted(rows) == names


def test_the_printed_command_replays_the_worst_seed(repo, monkeypatch, workers):
    repo.write(NOISY.format(1))
    assert repo.run(SAVE).ret == 0
    monkeypatch.setenv("BREAK", "905")
    repo.calls()
    assert repo.codes(workers, "--junitxml=out.xml") == {"regression"}
    seeds = [call for call in repo.calls() if call.startswith("905")]
    by_seed, command = repo.said("worst-seed").splitlines()
    assert len(by_seed.partition(" -> ")[2].split(", ")) == 3
    assert "--tsb-ad-replay" in (repo.path / "out.xml").read_text().partition("aggregate")[0]
    arguments = shlex.split(command.partition(": pytest ")[2])
    assert not repo.failures(*arguments, "--pdb")
    assert repo.calls()[:-1] in ([seed] for seed in seeds)
    assert repo.read("out.json")["status"] == "not judged"
    assert repo.said("replay")


def test_a_replay_cannot_be_left_on_or_save(repo):
    assert repo.run("--tsb-ad-replay=0", SAVE).ret == pytest.ExitCode.USAGE_ERROR
    repo.pytester.makeini("[pytest]\naddopts = --tsb-ad-replay=0")
    assert repo.run().ret == pytest.ExitCode.USAGE_ERROR


def test_a_model_that_took_anothers_place_in_a_list_is_named(repo):
    repo.write(MODELS.format("GaussianMixture()"))
    assert not repo.codes(SAVE)
    repo.write(MODELS.format("IsolationForest(n_estimators=1), GaussianMixture()"))
    assert "no-baseline" in repo.codes()
    assert "saved by GaussianMixture, now IsolationForest" in repo.said("other-detector")


def test_a_test_that_moved_to_another_folder_gets_its_command(repo):
    repo.write(NOISY.format(2))
    assert repo.run(SAVE).ret == 0
    (repo.path / "test_det.py").rename(repo.pytester.mkdir("gates") / "test_moved.py")
    assert repo.codes() == {"no-baseline", "orphan-baseline"}
    moves = re.findall(r"git mv (\S+) (\S+)", repo.said("no-baseline"))
    assert [(old.split("_")[3][0], new.split("_")[3][0]) for old, new in moves] == [
        ("0", "0"),
        ("1", "1"),
    ]
    for old, new in moves:
        (repo.path / old).rename(repo.path / new)
    assert not repo.codes()
