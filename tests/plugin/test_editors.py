"""Running under an editor, whose plugin lists the tests first and then listens to a run."""

import pytest


class Editor:
    """Like VS Code's plugin, it knows only the items that pass pytest_runtest_protocol."""

    def __init__(self):
        self.listed, self.paths, self.outcomes = [], {}, {}

    def pytest_sessionfinish(self, session):
        self.listed = [item.nodeid for item in session.items]

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_protocol(self, item):
        self.paths[item.nodeid] = item.path
        return (yield)

    def pytest_report_teststatus(self, report):
        if getattr(report, "when", None) == "call" and report.nodeid in self.paths:
            self.outcomes[report.nodeid] = report.outcome


def listen(repo, *args):
    editor = Editor()
    return repo.pytester.inline_run(*args, plugins=[editor]).ret, editor


def test_the_run_reports_what_was_listed_and_a_failed_floor_shows(repo, monkeypatch):
    monkeypatch.setenv("BREAK", "Beta")
    repo.pytester.makeini("[pytest]\ntsb_ad_m_path = corpus")
    _, discovery = listen(repo, "--collect-only")
    assert len(discovery.listed) == 7
    code, run = listen(repo, *discovery.listed)
    assert code == 1
    expected = dict.fromkeys(discovery.listed, "passed")
    assert run.outcomes == expected | {"test_det.py::test_it[aggregate]": "failed"}


def test_a_missing_corpus_does_not_stop_the_listing(repo):
    repo.pytester.makeini("[pytest]\ntsb_ad_m_path = nowhere")
    code, discovery = listen(repo, "--collect-only")
    assert (code, discovery.listed) == (0, ["test_det.py::test_it"])


@pytest.mark.parametrize("module", ["test_det", "test_other"])
def test_an_ordinary_test_runs_with_the_demo_among_the_arguments(repo, module):
    source = (repo.path / "test_det.py").read_text() if module == "test_det" else ""
    repo.write(source + "\ndef test_plain(): pass", module)
    code, run = listen(repo, "--tsb-ad-demo", f"{module}.py::test_plain")
    assert (code, run.outcomes) == (0, {f"{module}.py::test_plain": "passed"})
