"""Files as people save them read as the clean file does, and bad files name their fault."""

import json
import random

import numpy as np
import pandas as pd
import pytest

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.corpus import KINDS, csv_corpus, open_corpus
from pytest_tsbad.corpus._table import read_numbers

ROWS = 60
NAME = "001_Plant_id_1_Sensor_tr_12_1st_30"
A = [round(1.25 * (i * 37 % ROWS) - 20.5, 2) for i in range(ROWS)]
B = [round(1000.5 + (i * 7919) % 613, 1) for i in range(ROWS)]
LABELS = [int(30 <= i < 35) for i in range(ROWS)]
FRAME = pd.DataFrame({"a": A, "b": B, "Label": LABELS})
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")


def german(text):
    return text.replace(",", ";").replace(".", ",")


def with_row(row, line, text=CLEAN):
    lines = text.split("\n")
    lines[row - 1] = line
    return "\n".join(lines)


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def tsb_ad(folder, text):
    save(folder / f"{NAME}.csv", text)
    return open_corpus(KINDS["tsb-ad-m"], folder).series[0]


def own(folder, text):
    return csv_corpus(save(folder / f"{NAME}.csv", text)).series[0]


ANY_TABLE = {
    "clean": lambda text: text,
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "doubled line ends": lambda text: text.replace("\n", "\r\r\n"),
    "no last newline": lambda text: text.rstrip(),
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": german,
    "tabs": lambda text: text.replace(",", "\t"),
    "tabs and decimal commas": lambda text: german(text).replace(";", "\t"),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n,,\n \n", 3) + "\n\n",
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "title": lambda text: "Pump 7: label and value, exported on Monday\n\n" + text,
    "all quoted": lambda text: '"' + text.strip().replace(",", '","').replace("\n", '"\n"') + '"',
}
LABELLED = {
    **{name: form(CLEAN) for name, form in ANY_TABLE.items()},
    "upper case": CLEAN.replace("Label", " LABEL "),
    "label first": FRAME[["Label", "a", "b"]].to_csv(index=False),
    "label between": FRAME[["a", "Label", "b"]].to_csv(index=False),
    "float labels": FRAME.astype({"Label": float}).to_csv(index=False),
    "boolean labels": FRAME.astype({"Label": bool}).to_csv(index=False),
    "boolean labels, blank row": FRAME.astype({"Label": bool}).to_csv(index=False).upper() + "\n",
    "pandas' index": FRAME.to_csv(),
    "pandas' index, saved twice": FRAME.reset_index(names="Unnamed: 0").to_csv(),
    "dates as index": FRAME.set_index(pd.date_range("2024-01-01", periods=ROWS)).to_csv(),
    "epoch column": FRAME.assign(timestamp=1_700_000_000 + np.arange(ROWS)).to_csv(index=False),
    "odd names": with_row(1, '"temp; °C, ""in""","two\nlines",Label'),
    "Windows-1252 names": with_row(1, "température,µ,Label").encode("cp1252"),
    "title that names the label": "Sorted by,label\n" + CLEAN,
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "thousands": FRAME.to_csv(index=False, float_format="{:,.2f}".format),
    "German thousands": german(FRAME.to_csv(index=False, sep="|", float_format="{:_.2f}".format))
    .replace("|", ";")
    .replace("_", "."),
}


@pytest.mark.parametrize("read", [tsb_ad, own])
@pytest.mark.parametrize("form", LABELLED)
def test_labelled_table(tmp_path, read, form):
    series = read(tmp_path, LABELLED[form])
    assert series.values.T.tolist() == [A, B]
    assert series.labels.tolist() == LABELS
    assert (series.train_end, series.dims) == (12, 2)


@pytest.mark.parametrize("header", ["", "value,label\n"])
@pytest.mark.parametrize("form", ANY_TABLE)
def test_tsb_uad(tmp_path, form, header):
    text = header + FRAME[["a", "Label"]].to_csv(index=False, header=False, lineterminator="\n")
    save(tmp_path / "ECG" / "one.out", ANY_TABLE[form](text))
    (series,) = open_corpus(KINDS["tsb-uad"], tmp_path).series
    assert (series.values[:, 0].tolist(), series.labels.tolist()) == (A, LABELS)
    assert (series.dataset, series.train_end) == ("ECG", 6)


def test_tsb_uad_goes_by_a_header(tmp_path):
    save(tmp_path / "one.out", FRAME[["Label", "a"]].rename(columns={"a": "value"}).to_csv())
    (series,) = open_corpus(KINDS["tsb-uad"], tmp_path).series
    assert (series.values[:, 0].tolist(), series.labels.tolist()) == (A, LABELS)


def nab(folder, form=str, dates="%Y-%m-%d %H:%M:%S", step="D"):
    times = pd.date_range("2014-07-01", periods=ROWS, freq=step)
    text = pd.DataFrame({"timestamp": times.strftime(dates), "value": A}).to_csv(index=False)
    save(folder / "data" / "real" / "one.csv", form(text))
    windows = {"real/one.csv": [[str(times[30]), str(times[34])]]}
    save(folder / "labels" / "combined_windows.json", json.dumps(windows))
    return open_corpus(KINDS["nab"], folder).series[0]


@pytest.mark.parametrize("form", ANY_TABLE)
def test_nab(tmp_path, form):
    series = nab(tmp_path, ANY_TABLE[form])
    assert (series.values[:, 0].tolist(), series.labels.tolist()) == (A, LABELS)
    assert series.train_end == 31 + 4  # 15 % of the 29 embedded rows


@pytest.mark.parametrize("dates", ["%d.%m.%Y %H:%M", "%m/%d/%Y %H:%M", "%Y-%m-%dT%H:%M:%SZ"])
def test_nab_dates(tmp_path, dates):
    assert nab(tmp_path, dates=dates).labels.tolist() == LABELS


def test_nab_dates_that_read_two_ways(tmp_path):
    with pytest.raises(TsbadError, match="day or the month first"):
        nab(tmp_path, dates="%d/%m/%Y %H:%M", step="60min").load()


BAD = {
    "": "is empty",
    "\n \n": "is empty",
    "a,b,Label\n": "has no rows below its header",
    CLEAN.replace("\n", "\nkW,kW,-\n", 1): "row 2: column 'a' holds 'kW'",
    "Label\n0\n1\n": "'[Ll]abel' is the only column",
    CLEAN.replace("Label", "class"): "no column named '[Ll]abel'; row 1 holds 'a', 'b', 'class'",
    CLEAN.replace("a,", "label,", 1): "has 2 columns named",
    with_row(2, "1,2,0,7"): "row 2: expected 3 cells, found 4",
    with_row(40, "1,2,0,7"): "row 40: expected 3 cells, found 4",
    with_row(40, "1,0"): "row 40: expected 3 cells, found 2",
    CLEAN[:-4]: "row 61: expected 3 cells, found 2",
    with_row(40, "1,high,0"): "row 40: column 'b' holds 'high'",
    with_row(40, "1,inf,0"): "row 40: column 'b' holds 'inf'",
    with_row(40, "1,1e999,0"): "row 40: column 'b' holds '1e999'",
    with_row(40, "1,2\0003,0"): "not plain UTF-8 text",
    with_row(40, "1,NaN,0"): "row 40: column 'b' is empty or NaN",
    with_row(5, "NA,NA,NA") + ",,\n": "row 5: column '(a|Label)' is empty or NaN",
    with_row(5, ",2,0"): "row 5: column 'a' is empty or NaN",
    "Title\n\n" + with_row(5, "\n\n,2,0"): "row 9: column 'a' is empty or NaN",
    with_row(40, '1,"2,0'): "row 40: .*is a quote open",
    with_row(40, "1,2,"): "row 40: column 'Label' is empty",
    with_row(40, "1,2,2"): "row 40: column 'Label' holds 2; a label is 0",
    with_row(40, "1,2,0.5"): "row 40: column 'Label' holds 0.5",
    CLEAN.replace(",0\n", ",-1\n"): "row 2: column 'Label' holds -1",
    with_row(40, "1.5;2;0", german(CLEAN)): "row 40: column 'a' holds '1.5'.* decimal comma",
    "a;Label\n" + "1.234;0\n987;1\n" * 20: "row 2: '1.234' may be a decimal or a group",
    "a\tLabel\n" + "987\t1\n1,234\t0\n" * 20: "row 3: '1,234' may be a decimal or a group",
    FRAME.assign(at=1.7e12 + np.arange(ROWS)).to_csv(index=False): "'at' looks like epoch",
    FRAME.assign(time=np.arange(ROWS) % 3).to_csv(index=False): "'time' is named like a time",
    FRAME.assign(ts=-np.arange(ROWS)).to_csv(index=False): "'ts' runs backwards",
    CLEAN.encode("utf-16"): "not plain UTF-8 text",
}


@pytest.mark.parametrize("read", [tsb_ad, own])
@pytest.mark.parametrize("text", BAD, ids=list(BAD.values()))
def test_bad_file_is_listed_and_fails_when_loaded(tmp_path, read, text):
    series = read(tmp_path, text)
    with pytest.raises(TsbadError, match=f"{NAME}.csv.*{BAD[text]}"):
        series.load()


def test_any_damaged_row_is_named(tmp_path):
    """Wherever it falls: pandas by itself lets an overlong row pass at the start of a chunk."""
    rng = random.Random(0)
    for row in range(3, ROWS + 2):
        line = rng.choice(["1,2,0,1", "1,2,0,1,1", "1,0", "1,x,0", "1,,0"])
        with pytest.raises(TsbadError, match=f", row {row}:"):
            tsb_ad(tmp_path, with_row(row, line)).load()


def test_an_overlong_row_is_named_where_pandas_begins_a_chunk(tmp_path):
    row = 2**17 + 2
    text = with_row(row, "1,2,0,7,8", "a,b,Label\n" + "1,2,0\n" * (2**17 + 9))
    with pytest.raises(TsbadError, match=f"row {row}: expected 3 cells, found 5"):
        tsb_ad(tmp_path, text).load()


def test_zero_bytes_far_down_a_file_do_not_shorten_a_number(tmp_path):
    with pytest.raises(TsbadError, match=r"row 302: column 'b'|not plain UTF-8"):
        tsb_ad(tmp_path, "a,b,Label\n" + "1,2,0\n" * 300 + "1,2\0003,0\n1,2,0\n").load()


def test_long_numbers_read_the_same_in_an_irregular_file(tmp_path):
    text = FRAME.assign(a=np.random.default_rng(0).normal(size=ROWS)).to_csv(index=False)
    clean = own(tmp_path, text).values
    np.testing.assert_array_equal(own(tmp_path, german(text).replace("\n", "\n\n")).values, clean)


def test_a_decimal_comma_is_found_below_whole_numbers(tmp_path):
    series = own(tmp_path, "a\tlabel\n" + "1\t0\n" * 300 + "2,5\t1\n")
    assert series.values[-1, 0] == 2.5


def test_an_open_quote_in_a_note_loses_no_rows(tmp_path):
    text = with_row(40, '1,2,0,"see below', FRAME.assign(note="ok").to_csv(index=False))
    (series,) = csv_corpus(save(tmp_path / "a.csv", text), ignore="note").series
    with pytest.raises(TsbadError, match=r"row 40: .*is a quote open"):
        series.load()


def test_a_quoted_cell_may_span_lines(tmp_path):
    text = FRAME.assign(note="one,\n2,3,0\nthree").to_csv(index=False)
    (series,) = csv_corpus(save(tmp_path / "a.csv", text), ignore="note").series
    assert series.values.T.tolist() == [A, B]


@pytest.mark.parametrize(
    "text",
    [
        "0.5\n-2\n3e2\n",
        "\ufeffscore\r\n0.5\r\n-2\r\n300\r\n\r\n",
        "My run\n\nanomaly score\n0.5\n-2\n300",
        "score\n0,5\n-2\n300\n",
        "score,\n0.5,\n-2,\n300,\n",
        ",0\n0,0.5\n1,-2\n2,300\n",
        " 0.5\n-2\n 300\n",
        "0.5\n\n-2\n300\n",
        "score\n\n0.5\n-2\n300\n",
    ],
)
def test_score_file(tmp_path, text):
    assert read_numbers(save(tmp_path / "s.txt", text)).tolist() == [0.5, -2, 300]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\nnan\n2\n", "row 2: the number is missing"),
        ("NA\n1\n2\n", "row 1: the number is missing"),
        ("score\n#DIV/0!\n2\n", "row 2: .*'#DIV/0!'"),
        ("1\n2\ninf\n", "row 3: .*'inf'"),
        ("0,5\n1,5\n", "several numbers, or has a decimal comma"),
        ("score\n", "has no numbers"),
    ],
)
def test_bad_score_file(tmp_path, text, message):
    with pytest.raises(TsbadError, match=message):
        read_numbers(save(tmp_path / "s.txt", text))
