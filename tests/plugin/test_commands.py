"""`tsbad merge` and `tsbad report`, on what pytest runs wrote."""

import subprocess
import sys

import pytest

from pytest_tsbad._cli import main
from pytest_tsbad._gate.shards import shard_of

JUDGED = """
@pytest.mark.tsb_ad_baseline(seeds=2)
@pytest.mark.tsb_ad_floor(auc_roc=0.8)
def test_it(tsb_ad_m_series, tsb_ad):
    tsb_ad.evaluate(bad if breaks(tsb_ad_m_series) else noisy)
"""


def shards(repo, count, *args):
    names = [f"{index}.json" for index in range(1, count + 1)]
    for index, name in enumerate(names, 1):
        repo.run(f"--tsb-ad-shard={index}/{count}", f"--tsb-ad-json={name}", *args)
    return names


def untimed(results):
    del results["stamp"]  # each run has imported a little more
    for test in results["tests"].values():
        for file in test["files"].values():
            del file["seconds"]
    return results


@pytest.mark.parametrize(("broken", "count", "code"), [("", 4, 0), ("Beta", 4, 1), ("", 7, 0)])
def test_merged_shards_are_exactly_one_run(repo, monkeypatch, broken, count, code):
    repo.write(JUDGED)
    assert repo.run("--tsb-ad-save-baseline").ret == 0
    monkeypatch.setenv("BREAK", broken)
    assert repo.run("--tsb-ad-json=whole.json").ret == code
    parts = shards(repo, count)
    (repo.path / "test_det.test_it.baseline.json").unlink()  # merge needs no checkout
    assert main(["merge", *reversed(parts), "--json=merged.json"]) == code
    assert untimed(repo.read("merged.json")) == untimed(repo.read("whole.json"))


def test_a_save_in_shards_is_the_save_of_one_run(repo, monkeypatch, capsys):
    def saved():
        return path.read_bytes()

    path = repo.path / "test_det.test_it.baseline.json"
    repo.write(JUDGED.replace("0.8", "0.1"))
    assert repo.run("--tsb-ad-save-baseline").ret == 0
    expected = saved()
    path.unlink()
    parts = shards(repo, 3, "--tsb-ad-save-baseline")
    assert not path.exists()
    assert main(["merge", *parts]) == 0
    assert saved() == expected
    assert main(["merge", *parts]) == 4  # those shards never saw the baseline that is there now

    monkeypatch.setenv("BREAK", "905")
    parts = shards(repo, 2, "--tsb-ad-save-baseline")
    assert main(["merge", *parts]) == 1
    assert saved() == expected
    assert main(["merge", *parts, "--accept"]) == 0
    assert repo.run().ret == 0


def test_only_the_merge_can_fail_a_floor(repo, monkeypatch, capsys):
    monkeypatch.setenv("BREAK", "Beta")
    result = repo.run("--tsb-ad-shard=1/2", "--tsb-ad-json=1.json")
    result.assert_outcomes(passed=3, skipped=1)
    result.stdout.fnmatch_lines(["floors not judged: only 3 of 6 files were selected*tsbad merge*"])
    parts = shards(repo, 2)
    capsys.readouterr()
    assert main(["merge", *parts]) == 1
    assert "not above the floor of 0.8" in capsys.readouterr().out


@pytest.mark.parametrize("other", ["@pytest.mark.slow\ndef test_other(): 1 / 0", "import nothing"])
def test_another_failure_in_a_shard_fails_the_merge(repo, other, workers):
    repo.write(other, "test_other")
    assert main(["merge", *shards(repo, 1, workers)]) == 1


def test_merge_refuses_shards_that_are_not_one_run(repo, capsys):
    def refusal(*names):
        capsys.readouterr()
        assert main(["merge", *names]) == 4
        return capsys.readouterr().err

    def second(*args):
        repo.run("--tsb-ad-shard=2/2", "--tsb-ad-json=other.json", *args)
        return refusal("1.json", "other.json")

    shards(repo, 2)
    assert "missing shards: 2/2" in refusal("1.json")
    assert "shard 1/2 is repeated" in refusal("1.json", "1.json", "2.json")
    assert "given twice" in refusal("1.json", "2.json", "--json=1.json")
    assert "cannot read" in refusal("1.json", "nowhere.json")
    assert "seeds are 2026 and 1" in second("--tsb-ad-seed=1")
    assert "no shard ran these files" in second("-k", "not Beta")
    assert "one of 3 shards" in second("--tsb-ad-shard=2/3")
    repo.run("--tsb-ad-json=whole.json")
    assert "is not a shard" in refusal("whole.json")
    repo.add_file(7, "Beta")
    assert "differs in its corpus" in second()
    (repo.path / "2.json").write_text((repo.path / "2.json").read_text()[:-50])
    assert "2.json is damaged" in refusal("1.json", "2.json")


@pytest.mark.parametrize("changed", ["detector.py", "late.py", "sub/conftest.py", "model.json"])
def test_merge_refuses_shards_of_different_code(repo, git, capsys, changed):
    repo.write("import detector\n" + JUDGED.split("\n", 2)[2] + "    import late")
    repo.pytester.makepyfile(detector="", late="", **{"sub/conftest": "", "top/conftest": ""})
    repo.pytester.makefile(".json", model="{}")
    git("add", "model.json")
    assert main(["merge", *shards(repo, 2)]) == 0
    (repo.path / changed).write_text("[]")
    assert repo.run("--tsb-ad-shard=2/2", "--tsb-ad-json=2.json", "-n2").ret == 0
    assert main(["merge", "1.json", "2.json"]) == 4
    assert changed in capsys.readouterr().err.partition("different code")[2]


def test_what_a_workers_first_seed_imports_is_in_the_stamp(repo):
    repo.write(JUDGED + "    import late")
    repo.pytester.makepyfile(late="")
    assert not repo.codes("--tsb-ad-save-baseline", "--tsb-ad-shard=1/2", "-n2")
    assert "late.py" in repo.read("out.json")["stamp"]["modules"]


def test_shards_of_one_commit_merge_from_different_machines(repo, git, tmp_path):
    """The second has another path, Windows's line ends, no file of ours, and a newer package."""
    repo.pytester.makeconftest("import package")
    repo.pytester.makeini("[pytest]\npythonpath = site-packages")
    git("add", "test_det.py", "conftest.py", "tox.ini")
    git("commit", "-m", "Add the gate")
    git("clone", "--config=core.autocrlf=true", ".", str(tmp_path))
    assert b"\r\n" in (tmp_path / "test_det.py").read_bytes()
    for index, folder in enumerate([repo.path, tmp_path], 1):
        (folder / "site-packages").mkdir()
        (folder / "site-packages/package.py").write_text(f"__version__ = '{index}.0'")
        args = [repo.flag, f"--tsb-ad-shard={index}/2", f"--tsb-ad-json={repo.path}/{index}.json"]
        subprocess.run([sys.executable, "-m", "pytest", *args], cwd=folder, check=True)
    assert main(["merge", "1.json", "2.json", "--json=out.json"]) == 0
    assert "package (1.0, 2.0)" in repo.said("versions-differ")


def test_shards_are_balanced_by_size():
    sizes = {f"file{size}": size for size in range(1000, 100_000, 997)}
    loads = [0] * 4
    for name, shard in shard_of(sizes, 4).items():
        loads[shard - 1] += sizes[name]
    assert max(loads) < 1.01 * min(loads)


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from pytest_tsbad._cli import main\n"
        "try: main(['--help'])\n"
        "finally: assert not {'numpy', 'pandas', 'pytest'} & set(sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "merge" in shown.stdout


def test_pa_f1_is_never_shown_without_its_chance_value(repo, scored, capsys):
    file = scored[1]["files"][repo.names[0]]
    assert main(["report", "out.json", "--html=page.html"]) == 0
    cell = f"{file['pa_f1']:.3f} (chance {file['chance']['pa_f1']:.3f})"
    assert cell in (repo.path / "page.html").read_text()
    (repo.path / "again.json").write_text((repo.path / "out.json").read_text())
    assert main(["compare", "out.json", "again.json", "--metric=pa_f1"]) == 0
    assert (
        f"random scores get a mean of {scored[1]['chance']['pa_f1']:.3f}" in capsys.readouterr().out
    )
