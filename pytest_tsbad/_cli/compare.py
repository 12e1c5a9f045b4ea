"""Compare runs and baselines with each other, or with TSB-AD's published results."""

import argparse
from importlib.util import find_spec
from pathlib import Path

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._cli.outputs import (
    add_output_arguments,
    expand_patterns,
    require_distinct,
    user_path,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "results",
        nargs="*",
        type=user_path,
        metavar="FILE",
        help="results files, baselines or leaderboard entries (.csv), the reference first",
    )
    add("--metric", metavar="NAME", help="default: vus_pr under leaderboard, else the floor's")
    add(
        "--test",
        action="append",
        default=[],
        metavar="TEXT",
        help="only tests whose id contains TEXT; may be repeated",
    )
    add(
        "--published",
        nargs="+",
        action="extend",
        default=[],
        type=user_path,
        metavar="PATH",
        help="add the methods of these tables, or of every table in a folder or zip",
    )
    add("--diagram", type=user_path, metavar="PATH", help="draw the ranks: .svg, .png or .pdf")
    add("--csv", type=user_path, metavar="PATH", help="write the tables' figures, unrounded")
    add("--latex", type=user_path, metavar="PATH", help="write the tables for a paper")
    add_output_arguments(parser, "html", "markdown")


def run(args: argparse.Namespace) -> int:
    if not all(map(find_spec, ["scipy", "matplotlib"])):
        raise TsbadError("this needs SciPy and Matplotlib: pip install 'pytest-tsbad[compare]'")
    from pytest_tsbad._compare import latex
    from pytest_tsbad._compare.diagram import diagram
    from pytest_tsbad._compare.line_up import line_up
    from pytest_tsbad._compare.outline import outline
    from pytest_tsbad._compare.published import published_methods
    from pytest_tsbad._compare.runs import gate_verdicts, pair_up, stored_runs
    from pytest_tsbad._compare.tables import csv_rows
    from pytest_tsbad._report import html, markdown
    from pytest_tsbad._report.blocks import Heading
    from pytest_tsbad._report.claims import write_output
    from pytest_tsbad._report.csv_tables import csv_text
    from pytest_tsbad._report.terminal import lines

    args.results, args.published = expand_patterns(args.results), expand_patterns(args.published)
    inputs = [*args.results, *args.published]
    outputs = [args.diagram, args.html, args.markdown, args.csv, args.latex]
    require_distinct([*inputs, *outputs])
    for folder in filter(Path.is_dir, args.published):
        if args.csv and args.csv.resolve().is_relative_to(folder.resolve()):
            raise TsbadError(f"{args.csv} lies among the tables in {folder}: write it elsewhere")

    # `--published` also takes the results files that follow it on the command line.
    tables = [path for path in args.published if path.suffix.lower() != ".json"]
    sources, published = {}, []
    named = _named([path for path in inputs if path not in tables])
    for name, path in named.items():
        if path.suffix.lower() != ".csv":
            sources[name] = stored_runs(path)
        elif len(methods := published_methods([path], args.metric)) == 1:
            sources[name] = {"": methods[0]}  # an entry, which keeps its place among the runs
        else:
            published += methods
    published += published_methods(tables, args.metric)
    groups, unmatched = pair_up(sources, args.test)
    comparisons = {title: line_up(runs, args.metric, published) for title, runs in groups.items()}

    if args.diagram:
        comparison, *others = comparisons.values()
        if others:
            raise TsbadError("--diagram shows one test: pick it with --test")
        picture = diagram(comparison, args.diagram.suffix[1:].lower())
        write_output(args.diagram, "diagram", picture)
    blocks = list(outline(comparisons, unmatched, gate_verdicts(named), pictures=bool(args.html)))
    page = [Heading(1, "Comparison"), *blocks]
    if args.html:
        write_output(args.html, "html", html.document(page))
    if args.markdown:
        write_output(args.markdown, "markdown", markdown.document(page))
    if args.csv:
        write_output(args.csv, "csv", csv_text(list(csv_rows(comparisons))))
    if args.latex:
        write_output(args.latex, "latex", latex.document(comparisons.values()))
    for line, _ in lines(blocks):
        print(line)
    return 0


def _named(paths: list[Path]) -> dict[str, Path]:
    """By their stems, where those tell them apart."""
    by_stem = {path.stem: path for path in paths}
    return by_stem if len(by_stem) == len(paths) else {str(path): path for path in paths}
