"""A pytest plugin that prints how long each xdist worker spent in tests."""

from collections import Counter

seconds = Counter()


def pytest_runtest_logreport(report):
    if hasattr(report, "node"):
        seconds[report.node.gateway.id] += report.duration


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"busy: {' '.join(map(str, seconds.values()))}")
