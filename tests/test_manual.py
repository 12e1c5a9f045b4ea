"""The pages that teach pytest's side are followed here as a reader would follow them.

A `python` block is saved, a `diff` block is applied, and a `console` block's commands are run and
must print the lines below them, in which `...` stands for anything.
"""

import glob
import re
import shlex
import shutil
import subprocess
import sys
from functools import partial

import pytest
from manual import MANUAL, commands, run_examples

from pytest_tsbad.corpus import demo_corpus, write_corpus

PAGES = [
    "README.md",
    "docs/tutorial.md",
    "docs/how-to/noisy-detector.md",
    "docs/plugin.md",
    "docs/baselines.md",
    "docs/ci.md",
]
TSBAD = "import sys; from pytest_tsbad._cli import main; sys.exit(main())"


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    """The demo's series as files, in the place of the download."""
    folder = tmp_path_factory.mktemp("corpus")
    write_corpus((one for one in demo_corpus().series if len(one.columns) < 100), folder)
    return folder


def save(folder, source):
    named = re.match(r"# (\w+\.py)\n", source)
    (folder / (named[1] if named else "test_detector.py")).write_text(source)


def apply(folder, diff):
    old, new = (
        "".join(line[1:] for line in diff.splitlines(keepends=True) if line[0] in kept)
        for kept in (" -", " +")
    )
    (path,) = (path for path in folder.glob("*.py") if old in path.read_text())
    path.write_text(path.read_text().replace(old, new))


def run(folder, session):
    for command, expected in commands(session):
        program, *args = shlex.split(command.replace(" -n auto", ""), comments=True)
        if program == "cp":
            shutil.copy(*(folder / name for name in args))
        elif args[0] != "fetch":
            start = {"pytest": ["-m", "pytest"], "tsbad": ["-c", TSBAD]}[program]
            done = subprocess.run(
                [sys.executable, *start, *args], cwd=folder, capture_output=True, text=True
            )
            assert done.returncode == ("FAILED" in expected), done.stdout + done.stderr
            lines = [glob.escape(line).replace("...", "*") for line in expected.splitlines()]
            pytest.LineMatcher(done.stdout.splitlines()).fnmatch_lines(lines)
    return "ran"


@pytest.mark.parametrize("page", PAGES)
def test_a_reader_sees_what_the_page_says(page, stand_in, pytester, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # a file is edited within a second
    shutil.copytree(stand_in, pytester.path / "data" / "TSB-AD-M")
    steps = {"python": save, "diff": apply, "console": run}
    done = run_examples(page, **{kind: partial(one, pytester.path) for kind, one in steps.items()})
    assert done[-1] == "ran", "the page ends with code that no command runs"


def test_every_link_leads_to_a_file_and_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
        return {"", *(re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings)}

    broken = []
    for page in [*MANUAL.glob("*.md"), *MANUAL.glob("docs/**/*.md")]:
        for name, anchor in re.findall(r"]\(([^):#]*)#?([^):]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []
