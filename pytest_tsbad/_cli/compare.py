"""Compare runs with each other, or with TSB-AD's published results, on the files in common."""

import argparse
from importlib.util import find_spec
from pathlib import Path

from pytest_tsbad._cli.inputs import require_distinct
from pytest_tsbad._cli.outputs import add_output_arguments, user_path
from pytest_tsbad._errors import TsbadError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", nargs="+", type=user_path, metavar="RESULTS.json", help="the reference first")
    add("--metric", metavar="NAME", help="default: vus_pr under leaderboard, else the floor's")
    add(
        "--test",
        action="append",
        default=[],
        metavar="TEXT",
        help="only tests whose id contains TEXT; may be repeated",
    )
    add("--published", type=user_path, metavar="TABLE.csv", help="add the TSB-AD paper's methods")
    add("--diagram", type=user_path, metavar="PATH", help="draw the ranks: .svg, .png or .pdf")
    add_output_arguments(parser, "html", "markdown")


def run(args: argparse.Namespace) -> int:
    if not all(map(find_spec, ["scipy", "matplotlib"])):
        raise TsbadError("this needs SciPy and Matplotlib: pip install 'pytest-tsbad[compare]'")
    from pytest_tsbad._files import write_text, writing
    from pytest_tsbad._report import html, markdown
    from pytest_tsbad._report.comparison import outline, terminal_lines
    from pytest_tsbad._report.diagram import diagram
    from pytest_tsbad._results.comparison import line_up, pair_up
    from pytest_tsbad._results.published import load_published
    from pytest_tsbad._results.storage import load_results

    require_distinct([*args.results, args.published, args.diagram, args.html, args.markdown])
    sources = {name: load_results(path) for name, path in _named(args.results).items()}
    published = load_published(args.published, args.metric) if args.published else None
    groups, unmatched = pair_up(sources, args.test)
    comparisons = {title: line_up(runs, args.metric, published) for title, runs in groups.items()}

    if args.diagram:
        comparison, *others = comparisons.values()
        if others:
            raise TsbadError("--diagram shows one test: pick it with --test")
        picture = diagram(comparison, args.diagram.suffix[1:].lower())
        with writing(args.diagram) as file:
            file.write(picture)
    blocks = list(outline(comparisons, unmatched, pictures=bool(args.html)))
    print(*terminal_lines(blocks), sep="\n")
    for path, output in ((args.html, html), (args.markdown, markdown)):
        if path:
            write_text(path, output.document(blocks))
    return 0


def _named(paths: list[Path]) -> dict[str, Path]:
    """By their stems, where those tell them apart."""
    by_stem = {path.stem: path for path in paths}
    return by_stem if len(by_stem) == len(paths) else {str(path): path for path in paths}
