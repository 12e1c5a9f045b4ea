"""Time each reader beside pandas.read_csv, and `tsbad audit` and `tsbad fetch` as whole processes.

    python benchmarks/readers_speed.py [ZIP ...] [--only readers|hosts|commands|limits]

Each ZIP is a corpus as downloaded. Generated files of other sizes and forms are timed as well.
"""

import argparse
import hashlib
import tempfile
import threading
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import processes

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.corpus import KINDS, csv_corpus, frame_corpus, guess_kind, open_corpus
from pytest_tsbad.corpus._files import MAX_FILE_BYTES
from pytest_tsbad.corpus._listing import locate

M = KINDS["tsb-ad-m"]
REPEATS = 2
UNIQUE_ROWS = 5000  # longer files repeat these, which costs a parser the same


def generate(folder, rows, dims, files=1, change=None, **form):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(50, 20, (min(rows, UNIQUE_ROWS), dims)).round(4))
    frame = (change(frame) if change else frame).assign(Label=(frame.index % 500 > 489) * 1)
    header, _, body = frame.to_csv(index=False, **form).partition("\n")
    folder.mkdir()
    for number in range(files):
        with (folder / f"{number}_Made_id_{number}_Sensor_tr_400_1st_490.csv").open("w") as file:
            file.writelines([header + "\n", *[body] * (rows // len(frame))])
    return folder


def pack(folder):
    with zipfile.ZipFile(folder.with_suffix(".zip"), "w", zipfile.ZIP_DEFLATED) as archive:
        for path in folder.iterdir():
            archive.write(path, path.name)
    return folder.with_suffix(".zip")


def in_new_process(function, *args):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def timed(function):
    """In CPU time, which other work on the machine disturbs least."""
    start = time.process_time()
    function()
    return time.process_time() - start


def peak_megabytes():
    """On Linux. Unlike getrusage, this does not start from the parent's peak."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1000


def time_reader(kind, path, own):
    """A corpus's size, the seconds to list it and to load it, and the peak memory."""
    listing = partial(csv_corpus, path, **own) if own else partial(open_corpus, kind, path)
    to_list, series = timed(listing), listing().series

    def load():
        for one in series:
            one.load()

    to_load = min(timed(load) for _ in range(REPEATS))
    return sum(one.size for one in series) / 1e6, to_list, to_load, peak_megabytes()


def time_pandas(kind, path, form):
    """The seconds for pandas to make arrays of the same files, unchecked, and the peak memory."""
    files, _ = locate(kind, path)
    archive = zipfile.ZipFile(path) if path.is_file() else None

    def load():
        for file in files:
            # Given an open file and not a path, pandas uses one thread, as the readers do.
            with archive.open(file.member) if archive else file.path.open("rb") as source:
                pd.read_csv(source, **form).select_dtypes("number").to_numpy(np.float64)

    return min(timed(load) for _ in range(REPEATS)), peak_megabytes()


def readers(work, corpora, generated):
    def make(name, **options):
        return generate(work / name, 500_000, 8, **options)

    def dated(name, form):
        (path,) = make(name).iterdir()
        times = pd.date_range("2024-01-01", periods=500_000, freq="s").strftime(form)
        lines = zip(["time", *times], path.read_text().splitlines(keepends=True), strict=True)
        path.write_text("".join(map(",".join, lines)))
        return path.parent

    def gappy(frame):
        return frame.mask(np.random.default_rng(1).random(frame.shape) < 0.01)

    german = {"sep": ";", "decimal": ","}
    cases = []
    for kind, archive, folder in corpora:
        cases += [(f"{kind.title}, folder", kind, folder, {}, {})]
        cases += [(f"{kind.title}, zip", kind, archive, {}, {})]
    cases += [(name, M, path, {}, {}) for name, path in generated.items()]
    cases += [
        ("own CSV, ISO dates", M, dated("iso", "%Y-%m-%d %H:%M:%S"), {"time": "time"}, {}),
        ("own CSV, day first", M, dated("dmy", "%d.%m.%Y %H:%M:%S"), {"time": "time"}, {}),
        ("own CSV, 1 % gaps filled", M, make("gaps", change=gappy), {"missing": "fill"}, {}),
        ("semicolons, decimal commas", M, make("german", **german), {}, german),
        ("every other row blank", M, make("blank", lineterminator="\n\n"), {}, {}),
    ]
    print("| Input | MB | List, s | Load, s | pandas, s | Load / pandas | Peak MB | pandas, MB |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name, kind, path, own, form in cases:
        size, to_list, ours, peak = in_new_process(time_reader, kind, path, own)
        pandas, pandas_peak = in_new_process(time_pandas, kind, path, form)
        print(
            f"| {name} | {size:.0f} | {to_list:.3f} | {ours:.2f} | {pandas:.2f} "
            f"| {ours / pandas:.2f} | {peak:.0f} | {pandas_peak:.0f} |",
            flush=True,
        )


def write_hosts(path, count, interleaved, rows=50_000):
    """A Parquet table of a time, a host and ten measurements, and two incidents for each host."""
    rng, times = np.random.default_rng(0), pd.date_range("2026-03-01", periods=rows, freq="min")
    names = pd.Index([f"host{number:03}" for number in range(count)])
    row, host = np.indices((rows, count)).reshape(2, -1, order="C" if interleaved else "F")
    values = {f"metric{i}": rng.integers(10_000, size=len(row)) / 100 for i in range(10)}
    pd.DataFrame({"time": times[row], "host": names[host], **values}).to_parquet(path)
    starts = times[rng.integers(rows // 2, rows - 100, 2 * count)]
    log = {"host": names.repeat(2), "start": starts, "end": starts + pd.Timedelta("30min")}
    pd.DataFrame(log).to_csv(path.with_suffix(".csv"), index=False)


def time_hosts(path):
    listing = partial(frame_corpus, path, by="host", events=path.with_suffix(".csv"))
    return timed(lambda: sum(len(one.load().labels) for one in listing().series)), peak_megabytes()


def time_groupby(path):
    def load():
        for _, rows in pd.read_parquet(path).groupby("host"):
            rows.drop(columns=["time", "host"]).to_numpy(np.float64)

    return timed(load), peak_megabytes()


def hosts(work, corpora, generated):
    print("| Hosts | Rows | MB | Load, s | pandas, s | Load / pandas | Peak MB | pandas, MB |")
    print("|--:|---|--:|--:|--:|--:|--:|--:|")
    for count, order in product((20, 200), ("stacked", "interleaved")):
        in_new_process(write_hosts, path := work / "hosts.parquet", count, order == "interleaved")
        (ours, peak), (pandas, pandas_peak) = (
            min(in_new_process(side, path) for _ in range(REPEATS))
            for side in (time_hosts, time_groupby)
        )
        print(
            f"| {count} | {order} | {path.stat().st_size / 1e6:.0f} | {ours:.2f} | {pandas:.2f} "
            f"| {ours / pandas:.2f} | {peak:.0f} | {pandas_peak:.0f} |",
            flush=True,
        )


def tsbad(*args):
    """A row of the table: the command's seconds and peak memory, as a whole process."""
    seconds, megabytes, _ = processes.timed([processes.TSBAD, *args], cwd=None)
    return f"{seconds:.2f} | {megabytes:.0f} |"


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


def fetch(kind, archive, folder):
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    with HTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=archive.parent)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{archive.name}"
        row = tsbad("fetch", kind.key, folder, "--url", url, "--sha256", digest)
        server.shutdown()
    return row


def commands(work, corpora, generated):
    print("| Command | Input | Seconds | Peak MB |\n|---|---|--:|--:|")
    folders = {kind.title: folder for kind, _, folder in corpora} | generated
    for name, folder in folders.items():
        if folder.is_dir():
            print(f"| `tsbad audit` | {name} | {tsbad('audit', folder)}", flush=True)
    archives = [(kind.title, kind, archive) for kind, archive, _ in corpora]
    archives.append(("2,000 files", KINDS["tsb-ad-u"], generated["2,000 files, zip"]))
    for name, kind, archive in archives:
        print(f"| `tsbad fetch` | {name} | {fetch(kind, archive, work / 'fetched' / name)}")


def time_refusal(path):
    from pytest_tsbad.corpus import _readers  # noqa: F401  (so that the import is not timed)

    start = time.perf_counter()
    try:
        open_corpus(M, path).series[0].load()
    except TsbadError:
        return time.perf_counter() - start, peak_megabytes()
    raise SystemExit(f"{path} was not refused")


def limits(work, corpora, generated):
    large, wide, long = (work / f"{name}_tr_1.csv" for name in ("large", "wide", "long"))
    with large.open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    wide.write_text("a," * 100_000 + "Label\n")
    with long.open("w") as file:
        file.writelines(["1," * 10**6] * 50)
    bomb = work / "bomb.zip"
    with zipfile.ZipFile(bomb, "w", zipfile.ZIP_DEFLATED) as z, z.open("a_tr_1.csv", "w") as file:
        file.writelines([b"0" * 10**6] * 300)
    cases = {
        "a file of 2 GB": large,
        "100,000 columns": wide,
        "one row of 100 MB": long,
        "a zip that expands 1,000 times": bomb,
    }
    print("| Refused | Seconds | Peak MB |\n|---|--:|--:|")
    for name, path in cases.items():
        print("| {} | {:.3f} | {:.0f} |".format(name, *in_new_process(time_refusal, path)))


def generate_all(work):
    return {
        "600,000 x 3": generate(work / "tall", 600_000, 3),
        "6,000,000 x 3": generate(work / "taller", 6_000_000, 3),
        "400,000 x 51": generate(work / "largest", 400_000, 51),
        "25,000 x 248": generate(work / "widest", 25_000, 248),
        "200 files": generate(work / "many", 1000, 3, files=200),
        "2,000 files": generate(work / "more", 1000, 3, files=2000),
        "2,000 files, zip": pack(work / "more"),
    }


def main():
    parts = {part.__name__: part for part in (readers, hosts, commands, limits)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("zips", nargs="*", type=Path, metavar="ZIP")
    parser.add_argument("--only", choices=parts)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work, corpora = Path(temporary), []
        for archive in args.zips:
            with zipfile.ZipFile(archive) as source:
                source.extractall(work / archive.stem)
            corpora.append((guess_kind(archive), archive.resolve(), work / archive.stem))
        generated = {} if args.only in ("hosts", "limits") else generate_all(work)
        for name in [args.only] if args.only else parts:
            parts[name](work, corpora, generated)
            print()


if __name__ == "__main__":
    main()
