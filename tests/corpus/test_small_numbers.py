"""Numbers written without an exponent, as Rust and Go print them, keep their digits."""

import numpy as np
import pytest

from pytest_tsbad.corpus import csv_corpus
from pytest_tsbad.corpus._table import read_numbers

NUMBERS = np.random.default_rng(0).random(200) * np.logspace(-30, 0, 200)
LINES = [np.format_float_positional(number) for number in NUMBERS]


def test_scores_are_read_to_the_last_bit(tmp_path):
    (tmp_path / "scores.txt").write_text("\n".join(LINES))
    assert read_numbers(tmp_path / "scores.txt").tolist() == NUMBERS.tolist()


@pytest.mark.parametrize("first_label", ["0", "False"])  # a mixed column is read cell by cell
def test_tiny_values_do_not_become_zero(tmp_path, first_label):
    labels = [first_label, *"0" * 198, "1"]
    rows = map(",".join, zip(LINES, labels, strict=True))
    (tmp_path / "tiny.csv").write_text("\n".join(["value,label", *rows]))
    (series,) = csv_corpus(tmp_path / "tiny.csv").series
    np.testing.assert_allclose(series.values[:, 0], NUMBERS, rtol=1e-7)
