"""A baseline as a team lives with it: through the commits of a real git repository."""

import json
import re
import shlex
import subprocess

import pytest

from pytest_tsbad._cli import main

# A file's strength, in strengths/<its number>, says how far its anomaly stands out of fixed noise.
DETECTOR = """
from pathlib import Path

import package

def detector(name):
    def score(train, test):
        noise = np.random.RandomState(0).normal(size=len(test))
        strength = float(Path("strengths", name[:3]).read_text()) + package.SHIFT
        scores = noise + strength * (test.sum(axis=1) > 3)
        return np.roll(scores, -3) if Path("leak").exists() else scores

    return score

@pytest.mark.tsb_ad(protocol=Protocol(smoothing=None, metrics=["auc_roc"]){})
@pytest.mark.tsb_ad_baseline({})
def test_it(tsb_ad_m_series, tsb_ad):
    tsb_ad.evaluate(detector(tsb_ad_m_series.name))
"""
NAME = "test_det.test_it.baseline.json"
SAVE, ACCEPT = "--tsb-ad-save-baseline", "--tsb-ad-accept"


class Team:
    def __init__(self, repo, git):
        self.repo, self.git = repo, git
        repo.pytester.makeini("[pytest]\npythonpath = site-packages")
        repo.pytester.makefile("", **{".gitignore": "*\n!*/\n!*.py\n!9*[0-9]\n!*.baseline.json"})
        (repo.path / "strengths").mkdir()
        self.install("1.0", 0)
        self.mark()
        self.set(**{f"f{number}": 1.5 for number in range(1, 7)})
        assert not repo.codes(SAVE)
        self.commit()

    def mark(self, marker="", baseline=""):
        self.repo.write("from pytest_tsbad import Protocol\n" + DETECTOR.format(marker, baseline))

    def install(self, version, shift):
        source = f"__version__, SHIFT = {version!r}, {shift}"
        self.repo.pytester.makepyfile(**{"site-packages/package": source})

    def set(self, **strengths):
        for name, strength in strengths.items():
            (self.repo.path / "strengths" / f"90{name[1]}").write_text(str(strength))

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-m", "Change the detector")

    def outcome(self, *args):
        codes = self.repo.codes(*args)
        (test,) = self.repo.read("out.json")["tests"].values()
        return test["verdict"]["outcome"], codes - {"not-saved"}


@pytest.fixture
def team(repo, git):
    return Team(repo, git)


def test_a_history(team, repo, git, capsys):
    def diff(*args):
        capsys.readouterr()
        return main(["diff", *args]), capsys.readouterr().out

    def last_save():
        first, record = next(iter(repo.read(NAME).items()))
        assert first == "last_save"
        return record

    team.set(f1=2.5)  # an improvement
    assert team.outcome() == team.outcome(SAVE) == ("better", set())
    team.commit()

    team.set(f2=1.2, f3=2.5)  # a trade-off
    repo.run().assert_outcomes(passed=7)
    assert team.outcome(SAVE) == ("trade-off", set())
    assert [loss[:3] for loss in last_save()["losses"]] == ["902"]
    code, text = diff("--markdown")
    assert code == 0
    assert re.search(r"verdict: trade-off.*\| 902.* worse", text, re.DOTALL)
    team.commit()

    team.set(f1=1.5)  # a regression, which is accepted
    assert team.outcome() == team.outcome(SAVE) == ("regression", {"regression"})
    assert team.outcome(ACCEPT, "--tsb-ad-reason=It was overfitted") == ("regression", set())
    assert (last_save()["verdict"], last_save()["reason"]) == ("regression", "It was overfitted")
    code, text = diff()
    assert (code, "It was overfitted" in text) == (1, True)
    team.commit()
    assert (diff()[0], diff("HEAD~1")[0]) == (0, 1)

    outcomes = []  # creep
    for step in range(1, 11):
        team.set(f4=1.5 - 0.04 * step)
        outcomes.append(team.outcome(SAVE)[0])
        if outcomes[-1] != "unchanged":
            break
    assert outcomes[:2] == ["unchanged"] * 2
    assert outcomes[-1] == "regression"
    git("checkout", ".")

    source = (repo.path / "test_det.py").read_text()  # a rename, and back
    for old, new in (("test_it", "test_renamed"), ("test_renamed", "test_it")):
        source = source.replace(old, new)
        (repo.path / "test_det.py").write_text(source)
        assert (
            repo.codes() == repo.codes(SAVE) - {"not-saved"} == {"no-baseline", "orphan-baseline"}
        )
        subprocess.run(shlex.split(repo.said("no-baseline").rpartition(": ")[2]), check=True)
        assert team.outcome() == ("unchanged", set())
        assert re.search(f"verdict: unchanged.*{old}.baseline.json, renamed", diff()[1], re.DOTALL)
        team.commit()

    git("checkout", "-b", "faster")  # a merge
    team.set(f5=1.0)
    assert not repo.codes(ACCEPT, "--tsb-ad-reason=Twice as fast")
    team.commit()
    git("checkout", "-")
    team.set(f6=2.5)
    assert not repo.codes(SAVE)
    team.commit()
    for side in ("--theirs", "--ours"):
        git("reset", "--hard")
        with pytest.raises(subprocess.CalledProcessError):
            git("merge", "faster")
        git("checkout", side, NAME)
        if side == "--ours":
            team.commit()
        for lost in ({"f6": 1.5}, {"f5": 0.6}):  # a bad merge gets nothing through
            team.set(**lost)
            assert team.outcome(SAVE) == ("regression", {"regression"})
            team.set(f5=1.0, f6=2.5)
        assert team.outcome(SAVE) == team.outcome() == ("unchanged", set())
        assert last_save()["reason"] == "Twice as fast"
        # The record is of what the file's own diff shows.
        assert last_save()["verdict"] == {"--theirs": "better", "--ours": "regression"}[side]
    team.commit()

    team.install("2.0", -0.4)  # an upgrade
    assert team.outcome() == ("regression", {"regression"})
    assert "package 1.0 -> 2.0" in repo.said("other-packages")
    team.install("1.0", 0)

    (repo.path / "leak").touch()  # a leak
    assert {team.outcome(*args)[0] for args in ([], [SAVE], [ACCEPT])} == {"leak"}
    team.mark(", causal=False")
    assert not repo.codes(ACCEPT)
    assert "causal was None and is False" in diff()[1]


def conflict(team, theirs, ours):
    """Both sides accept a loss, and ours is taken."""
    for checkout, strengths in ((["-b", "other"], theirs), (["-"], ours)):
        team.git("checkout", *checkout)
        team.set(**strengths)
        assert not team.repo.codes(ACCEPT)
        team.commit()
    with pytest.raises(subprocess.CalledProcessError):
        team.git("merge", "other")
    team.git("checkout", "--ours", ".")


def test_a_merge_accepts_the_worse_loss_and_not_their_sum(team):
    conflict(team, {"f1": 1.1}, {"f1": 1.2})
    team.set(f1=0.8)
    assert team.outcome(SAVE) == ("regression", {"regression"})
    team.set(f1=1.1)
    assert team.outcome(SAVE) == ("unchanged", set())


def test_the_other_side_of_an_old_merge_accepts_nothing(team):
    conflict(team, {"f1": 1.0}, {"f2": 1.2})
    team.set(f1=1.5)
    team.commit()
    team.mark(baseline="sigmas=7")
    team.commit()
    team.set(f1=1.0)
    assert team.outcome(SAVE) == ("regression", {"regression"})


@pytest.mark.parametrize("setting", ["seeds={}", "protocol"])
def test_small_losses_add_up_across_changes_of_the_settings(team, repo, setting):
    outcomes = []
    for step in range(1, 7):
        team.mark(baseline=setting.format(2 + step) if "{" in setting else "")
        if setting == "protocol":
            test = repo.path / "test_det.py"
            test.write_text(test.read_text().replace("(smooth", f"(min_positives={step}, smooth"))
        team.set(f4=1.5 - 0.04 * step)
        outcomes.append(team.outcome(SAVE)[0])
    assert (outcomes[0], outcomes[-1]) == ("unchanged", "regression")


def test_a_file_cannot_break_in_two_trade_offs(team, repo):
    team.set(f1=0.7, f2=4, f3=4)
    assert team.outcome(SAVE) == ("trade-off", set())
    team.set(f1=0.1, f4=4, f5=4, f6=4)
    assert team.outcome() == team.outcome(SAVE) == ("regression", {"regression"})
    assert not repo.codes(ACCEPT)
    assert '"best"' not in (repo.path / NAME).read_text()


def test_a_leak_is_not_accepted_under_other_metrics(team, repo):
    test = repo.path / "test_det.py"
    test.write_text(test.read_text().replace("auc_roc", "auc_pr"))
    (repo.path / "leak").touch()
    assert team.outcome(ACCEPT) == ("leak", {"leak", "other-metrics"})


def test_a_quick_run_has_too_few_files_for_a_collapse(team):
    team.set(**{f"f{number}": -1.5 for number in range(1, 7)})
    assert team.outcome("--tsb-ad-quick=1") == ("regression", {"regression"})


def run_in_shards(repo, *args):
    for index in (1, 2, 3):
        repo.run(f"--tsb-ad-shard={index}/3", f"--tsb-ad-json={index}.json", *args)
    return main(["merge", "1.json", "2.json", "3.json", "--json=merged.json"])


@pytest.mark.parametrize(
    ("strengths", "outcome"),
    [
        ({"f1": 1.2, "f2": 2.5}, "trade-off"),
        ({"f1": 1.2, "f2": 1.65}, "regression"),
        ({"f1": 0.1, "f2": 4, "f3": 4, "f4": 4, "f5": 4}, "regression"),
        ({f"f{number}": -1.5 for number in range(1, 7)}, "collapse"),
    ],
    ids=["trade-off", "too little gain", "a file broke", "collapse"],
)
def test_every_way_of_running_gives_one_verdict(team, repo, strengths, outcome):
    team.set(**strengths)
    fails = outcome != "trade-off"
    expected = outcome, {outcome, "regression"} if fails else set()
    assert team.outcome() == team.outcome("-n2") == expected
    assert run_in_shards(repo) == fails
    (test,) = repo.read("merged.json")["tests"].values()
    assert test["verdict"]["outcome"] == outcome
    if not fails:
        assert [repo.read(f"{index}.json")["status"] for index in (1, 2, 3)] == ["not judged"] * 3
    before = repo.read(NAME)
    assert bool(repo.codes(ACCEPT)) == (repo.read(NAME) == before) == (outcome == "collapse")


def test_the_files_at_hand_decide_and_the_marker_may_forbid_trade_offs(team, repo):
    team.set(f1=1.2, f2=2.5)
    assert team.outcome("-k", "901 or 902") == ("trade-off", set())
    assert team.outcome("-k", "901") == ("regression", {"regression"})
    team.mark(baseline="trade_offs=False")
    repo.run().assert_outcomes(passed=5, failed=2)


def test_room_for_single_files_does_not_blind_the_aggregate(team):
    team.mark(baseline="min_file_drop=1")
    team.set(f1=0.8)
    assert team.outcome() == ("regression", {"regression"})


def test_compare_does_not_contradict_the_gate(team, repo, capsys):
    (repo.path / "old.json").write_text((repo.path / NAME).read_text())
    for strengths, leak, outcome in (({"f1": 1.0}, False, "regression"), ({"f1": 4}, True, "leak")):
        (repo.path / NAME).unlink()
        team.set(**strengths)
        if leak:
            (repo.path / "leak").touch()
        assert not repo.codes(SAVE)
        capsys.readouterr()
        assert main(["compare", "old.json", NAME]) == 0
        text = capsys.readouterr().out
        assert f"against old: {outcome}." in text
        assert not re.search("No clear difference|is better than", text)
        assert main(["diff"]) == 1


def test_diff_names_what_it_cannot_judge(team, repo, git, capsys):
    (repo.path / NAME).rename(repo.path / "other.baseline.json")
    assert main(["diff", "--markdown=diff.md"]) == main(["diff", "--markdown=diff.md"]) == 0
    assert re.search("it was deleted.*it is new", capsys.readouterr().out, re.DOTALL)
    assert main(["diff", "nonesuch"]) == 4
    (repo.path / NAME).write_text(json.dumps({"format": 3}))
    assert main(["diff"]) == 4
