"""The tables of `tsbad compare` for a paper. They need the booktabs and graphicx packages."""

import re
from collections.abc import Iterable, Iterator

import pandas as pd

from pytest_tsbad._compare.comparison import CHANCE, Comparison
from pytest_tsbad._compare.tables import as_text, cell, dataset_table, metric_table, scope
from pytest_tsbad.metrics import METRICS

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi mathit{o} pi rho "
    "varsigma sigma tau upsilon phi chi psi omega"
)
_GREEK_CAPITALS = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        # In braces, so that none is taken for an argument of the command that ends a row.
        **{character: f"{{{character}}}" for character in "[]*"},
        # pdfLaTeX refuses Greek letters, as in β-VAE.
        **{
            chr(alpha + offset): f"$\\{spelt}$"
            for offset, name in enumerate(_GREEK.split())
            for alpha, spelt in ((0x3B1, name), (0x391, name.title()))
            if spelt in f"{_GREEK} {_GREEK_CAPITALS}"
        },
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
    }
)


def document(comparisons: Iterable[Comparison]) -> str:
    lines = [r"% Needs \usepackage{booktabs} and \usepackage{graphicx}."]
    for comparison in comparisons:
        lines += [f"% {' '.join(note.split())}" for note in comparison.notes]
        for title, figures in dataset_table(comparison), metric_table(comparison):
            lines += ["", *_table(f"{title}. {scope(comparison)}", figures)]
    return "\n".join(lines) + "\n"


def _table(caption: str, figures: pd.DataFrame) -> Iterator[str]:
    table = as_text(figures)
    rows = [[_text(name), *cells] for name, *cells in table.rows]
    for index, metric in enumerate(figures.columns.get_level_values(0)):
        values, sign = figures.iloc[:, index].drop(CHANCE), METRICS[metric].sign
        # As printed, so that figures which look equal are both bold.
        best = cell(metric, sign * (sign * values).max())
        for row in rows:
            if row[index + 1] == best and values.notna().any():
                row[index + 1] = rf"\textbf{{{best}}}"

    yield from (r"\begin{table}", r"\centering", rf"\caption{{{_text(caption)}}}")
    yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    yield rf"\begin{{tabular}}{{l{'r' * len(figures.columns)}}}"
    yield r"\toprule"
    yield _row(map(_text, table.headings))
    for part in filter(None, [rows, table.totals]):
        yield r"\midrule"
        yield from map(_row, part)
    yield from (r"\bottomrule", r"\end{tabular}}", r"\end{table}")


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _text(text: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    # Two hyphens, commas or apostrophes would join into a dash or a quotation mark.
    return re.sub(r"([-,'])(?=\1)", r"\1{}", printable.translate(_ESCAPES))
