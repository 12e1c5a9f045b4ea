"""`tsbad fetch`, against a server on the loopback interface."""

import hashlib
import io
import shlex
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from pytest_tsbad._cli import main
from pytest_tsbad._compare.published import published_methods
from pytest_tsbad.corpus import _fetch as fetch

NAME = "900_Plant_id_1_Sensor_tr_2_1st_3.csv"
TEXT = "a,Label\n1,0\n3,0\n5,0\n7,1\n"


def zipped(*names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, TEXT)
    return buffer.getvalue()


GOOD = zipped(f"TSB-AD-U/{NAME}", "__MACOSX/._litter")


class Handler(BaseHTTPRequestHandler):
    """Gives the server's next answer: a status, a body, or a body with a false length."""

    def do_GET(self):
        answers = self.server.answers
        answer = answers[min(self.server.asked, len(answers) - 1)]
        self.server.asked += 1
        if isinstance(answer, int):
            self.send_error(answer)
            return
        body, length = answer if isinstance(answer, tuple) else (answer, len(answer))
        self.send_response(200)
        self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "my data"


@pytest.fixture
def run(server, folder, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)

    def run(*answers, corpus="tsb-ad-u", options=None):
        server.answers, server.asked = answers, 0
        if corpus == "tsb-ad-u" and options is None:  # vouch for the last answer, however bad it is
            body = answers[-1] if isinstance(answers[-1], bytes) else GOOD
            options = ["--sha256", hashlib.sha256(body).hexdigest()]
        url = f"http://127.0.0.1:{server.server_port}/corpus.zip"
        return main(["fetch", corpus, str(folder), "--url", url, *(options or ())])

    return run


def test_unpacks_and_says_what_to_run(run, folder, capsys):
    assert run(GOOD) == 0
    assert sorted(folder.rglob("*")) == [folder / "TSB-AD-U", folder / "TSB-AD-U" / NAME]
    assert (folder / "TSB-AD-U" / NAME).read_text() == TEXT
    out, err = capsys.readouterr()
    option = f"--tsb-ad-u-path={folder / 'TSB-AD-U'}"
    assert shlex.split(out.splitlines()[-1])[:2] == ["pytest", option]
    assert "100%" in err


def test_leaves_an_earlier_download_alone(run, folder, server):
    run(GOOD)
    (folder / "TSB-AD-U" / NAME).write_text("edited")
    assert (run(GOOD), server.asked) == (0, 0)
    assert (folder / "TSB-AD-U" / NAME).read_text() == "edited"


def test_retries(run, server):
    assert (run(503, (GOOD[:50], len(GOOD)), GOOD), server.asked) == (0, 3)


def test_404_says_what_to_do(run, server, capsys):
    assert (run(404), server.asked) == (4, 1)
    err = capsys.readouterr().err
    assert all(part in err for part in ("answered 404", "--url", "--tsb-ad-u-path=ZIP"))


@pytest.mark.parametrize(
    ("corpus", "member", "published"),
    [
        ("tsb-ad-m", NAME, "7de86ac27f30"),
        ("tsb-ad-u", NAME, "0c47020d3423"),
        ("tsb-uad", "ECG/1.out", "ff4aa83a5a11"),
    ],
)
def test_published_checksum_holds_for_a_mirror(
    run, server, folder, capsys, corpus, member, published
):
    body = zipped(f"{corpus.upper()}/{member}")
    digest = hashlib.sha256(body).hexdigest()
    assert (run(body, corpus=corpus, options=[]), server.asked) == (4, 1)
    assert f"is {digest}, and should be {published}" in capsys.readouterr().err
    assert not any(folder.iterdir())
    assert run(body, corpus=corpus, options=["--sha256", digest]) == 0


def test_a_web_page_is_named_and_its_hash_is_not_offered(run, server, capsys):
    assert (run(b"\n<!DOCTYPE html><p>Gone", options=[]), server.asked) == (4, 1)
    err = capsys.readouterr().err
    assert "it is a web page" in err
    assert "--sha256" not in err


def test_leaderboard(run, server, folder, capsys):
    top = "TSB-AD-main/benchmark_exp"
    tables = f"{top}/leaderboard_results/Multi_A.csv", f"{top}/benchmark_eval_results/multi_B.csv"
    others = f"{top}/leaderboard_results/README.md", f"TSB-AD-main/Datasets/TSB-AD-U/{NAME}"
    for members, message in (others, "holds no table"), ([tables[0], f"x/{tables[0]}"], "two"):
        assert run(zipped(*members), corpus="leaderboard") == 4
        assert message in capsys.readouterr().err
        assert not any(folder.iterdir())
    assert run(zipped(*tables, *others), corpus="leaderboard") == 0
    found = {path.name: path.read_text() for path in (folder / "leaderboard").iterdir()}
    assert found == {"Multi_A.csv": TEXT, "multi_B.csv": TEXT}
    assert (run(GOOD, corpus="leaderboard"), server.asked) == (0, 0)


def test_the_real_leaderboard_can_be_compared(run, real_data, folder, capsys):
    assert run((real_data / "leaderboard-results.zip").read_bytes(), corpus="leaderboard") == 0
    assert "leaderboard: 15." in capsys.readouterr().out
    assert len({rows["table"].iloc[0] for rows in published_methods([folder], None)}) == 15


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (500, "500 Server Error"),
        ((GOOD[:50], len(GOOD)), "IncompleteRead"),
        (GOOD[:-30], "cut off, damaged or not a zip"),
        (b"<html>Please sign in</html>", "cut off, damaged or not a zip"),
        (GOOD.replace(b"7,1", b"8,1"), "Bad CRC-32"),
        (zipped("README.md"), "holds no TSB-AD-U series"),
        (zipped(f"a/{NAME}", f"b/{NAME}"), "two series are named"),
        (zipped(f"TSB-AD-U/../../../{NAME}"), "points outside its folder"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_download_leaves_nothing(run, tmp_path, folder, capsys, answer, message):
    assert run(answer) == 4
    assert message in capsys.readouterr().err
    assert list(tmp_path.rglob("*")) == [folder]


@pytest.mark.parametrize(
    ("room", "message"), [([50], "download is over the 50 bytes"), ([10**6, 5], "has room for 5")]
)
def test_never_fills_the_disk(run, folder, capsys, monkeypatch, room, message):
    answers = iter(room)
    monkeypatch.setattr(fetch, "_room", lambda path: next(answers))
    assert run(GOOD) == 4
    assert message in capsys.readouterr().err
    assert not any(folder.iterdir())


def test_ctrl_c_while_unpacking_leaves_nothing(run, folder, monkeypatch):
    def interrupt(archive, path, members):
        archive.extract(next(iter(members)), path)
        raise KeyboardInterrupt

    monkeypatch.setattr(zipfile.ZipFile, "extractall", interrupt)
    assert run(GOOD) == 2
    assert not any(folder.iterdir())


@pytest.mark.parametrize(
    ("corpus", "archive", "coverage"),
    [
        ("tsb-ad-m", "tsb-ad-m-subset.zip", "71 of 200 official files"),
        ("tsb-ad-u", "tsb-ad-u-subset.zip", "23 of 870 official files"),
        ("nab", "nab.zip", "58 of 58 official files"),
        ("tsb-uad", "tsb-uad-sample.zip", "3 files"),
    ],
)
def test_real_zips(run, real_data, capsys, corpus, archive, coverage):
    body = (real_data / archive).read_bytes()
    assert run(body, corpus=corpus, options=["--sha256", hashlib.sha256(body).hexdigest()]) == 0
    assert coverage in capsys.readouterr().out
