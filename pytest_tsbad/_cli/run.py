"""`tsbad run` and `tsbad evaluate`, which differ only in where the scores come from."""

from __future__ import annotations

import argparse
import ast
import itertools
import math
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, get_args

from pytest_tsbad._base.choices import FitOn, Split, WindowRule
from pytest_tsbad._base.errors import TsbadError, counted, require_choice, require_count
from pytest_tsbad._base.seeds import DEFAULT_SEED, parse_seed
from pytest_tsbad._cli.data import add_data_arguments, open_data
from pytest_tsbad._cli.outputs import (
    FAILED,
    add_output_arguments,
    finish,
    output_paths,
    require_distinct,
    user_path,
)

if TYPE_CHECKING:
    from pytest_tsbad._gate.model import Evaluation
    from pytest_tsbad._runner.run import Batch, Workers
    from pytest_tsbad._runner.scorers import NamedDetector
    from pytest_tsbad.corpus import Corpus
    from pytest_tsbad.protocol import Protocol

# What is measured when a threshold is set and no metric is named.
ALARM_METRICS = ("f1", "precision", "recall", "false_alarm_rate", "detection_delay")
MAX_GRID_POINTS = 10_000


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "detector",
        metavar="MODULE:NAME",
        help="a detector, or a class or function that makes one; MODULE may be a .py file",
    )
    add(
        "--grid",
        nargs="+",
        action="extend",
        default=[],
        type=_grid_axis,
        metavar="KEY=1,2",
        help="choose among these keyword arguments on the tuning files, then run the winner",
    )
    add("--tune-by", metavar="NAME", help="the metric to choose by (default: the main one)")
    add("--fit-on", choices=get_args(FitOn), help="what the detector learns from")
    _add_shared_arguments(parser)


def add_evaluate_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "scores",
        type=user_path,
        metavar="SCORES_DIR",
        help="holds <file stem>.npy, or .txt or .csv with one number a line, for each series",
    )
    _add_shared_arguments(parser)


def _add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--corpus", type=user_path, required=True, metavar="PATH", help="a folder, a zip or a file")
    add("--split", choices=get_args(Split), help="default: the protocol's")
    add("--dataset", nargs="+", metavar="NAME", help="only these datasets")
    add("--seed", type=parse_seed, default=DEFAULT_SEED, help="of the detector and the chance row")
    add("-j", "--jobs", type=int, help="worker processes (default: one for each core)")
    add(
        "--executor",
        metavar="MODULE:NAME",
        help="a concurrent.futures.Executor, or a function that makes one, in place of --jobs",
    )
    add("--csv", type=user_path, metavar="PATH", help="write the official runner's table")
    add_output_arguments(parser)
    add_data_arguments(parser)

    steps = parser.add_argument_group("the protocol")
    add = steps.add_argument
    add(
        "--protocol",
        choices=("leaderboard", "frozen"),
        default="leaderboard",
        help="leaderboard (default) measures every row; frozen measures the test rows",
    )
    add(
        "--metrics",
        nargs="+",
        metavar="NAME",
        help="default: the protocol's; MODULE:NAME imports one of your own",
    )
    add("--window-rule", choices=get_args(WindowRule), help="1.5 matches the TSB-AD paper's tables")
    add("--max-eval", type=int, metavar="M", help="measure at most M evenly spaced test rows")
    add("--smoothing", type=_alpha, metavar="ALPHA", help="of the scores' moving average, or none")
    add = steps.add_mutually_exclusive_group().add_argument
    add("--threshold", type=float, metavar="X", help="flag scores above X; 0.5 for 0/1 alarms")
    add("--false-alarm-rate", type=float, metavar="N", help="flag N in 1,000 train rows")


def _alpha(text: str) -> float:
    """An alpha of 1 smooths nothing."""
    return 1.0 if text.lower() == "none" else float(text)


def _grid_axis(text: str) -> tuple[str, list[object]]:
    """Python's literals, such as 0.5, None or (8, 4). Any other value is text."""

    def literal(value: str) -> Any:
        try:
            return ast.literal_eval(value)
        except (ValueError, SyntaxError, TypeError):
            return {"true": True, "false": False}.get(value.lower(), value)  # "false" is truthy

    key, _, listed = text.partition("=")
    values = literal(f"[{listed}]")
    if not isinstance(values, list):
        values = [literal(value.strip()) for value in listed.split(",")]
    if not key.isidentifier() or not values:
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUES, such as window=10,50")
    return key, values


def run(args: argparse.Namespace) -> int:
    """Run a detector on a corpus, and tune it first if --grid is given."""
    with _prepared(args) as (corpus, protocol, workers):
        from pytest_tsbad._runner.run import Batch
        from pytest_tsbad._runner.scorers import NamedDetector

        candidates = [NamedDetector(args.detector, point) for point in _grid_points(args.grid)]
        detector, split = candidates[0], args.split
        detector.load()  # to fail once, and not on every file
        if len(candidates) > 1:
            if split not in (None, "eval"):
                raise TsbadError("--grid tunes on one split and runs the other: remove --split")
            if not any(series.split == "tuning" for series in corpus.series):
                raise TsbadError(f"--grid needs official tuning files, and {args.corpus} has none")
            split = "eval"
        elif args.tune_by:
            raise TsbadError("--tune-by needs a --grid with several settings to choose from")
        batch = Batch.pick(corpus, protocol, split, args.dataset)
        if len(candidates) > 1:
            # As on the leaderboard, one setting serves every dataset.
            winner = _tune(candidates, Batch.pick(corpus, protocol, "tuning", None), workers, args)
            if winner is None:
                return FAILED
            detector = winner
        (evaluation,) = batch.evaluate([batch.each(detector)], args.seed, workers, _plots(args))
        return _finish(str(detector), evaluation, args)


def evaluate(args: argparse.Namespace) -> int:
    """Measure score files made in any language against a corpus's labels."""
    with _prepared(args) as (corpus, protocol, workers):
        from pytest_tsbad._runner.run import Batch
        from pytest_tsbad._runner.scorers import score_files

        batch = Batch.pick(corpus, protocol, args.split, args.dataset)
        folder, scorers = score_files(args.scores, batch.series)
        (evaluation,) = batch.evaluate([scorers], args.seed, workers, _plots(args))
        causes = set(evaluation.failures.values())
        if len(evaluation.failures) > len(causes) == 1 and not evaluation.files:
            raise TsbadError(f"{folder}: for every file, {causes.pop()}")  # so the command is wrong
        return _finish(folder.resolve().name, evaluation, args)


@contextmanager
def _prepared(args: argparse.Namespace) -> Iterator[tuple[Corpus, Protocol, Workers]]:
    """Removes the earlier outputs first of all, so that none stands for a run that dies."""
    from pytest_tsbad._report.claims import claimed_output

    outputs = output_paths(args) | ({"entry": args.csv} if args.csv else {})
    require_distinct([args.corpus, getattr(args, "events", None), *outputs.values()])
    with ExitStack() as claims:
        for kind, path in outputs.items():
            claims.enter_context(claimed_output(path, kind))
        if args.jobs not in (None, -1):
            require_count("--jobs", args.jobs)
        if args.executor and args.jobs is not None:
            raise TsbadError("an executor has its own workers: remove --jobs")
        corpus = open_data(args.corpus, args)
        if "detector" in args:
            _imported(args.detector)  # its module may register metrics
        protocol = _protocol(args, corpus)
        workers = claims.enter_context(_executor(args.executor)) if args.executor else args.jobs
        yield corpus, protocol, workers


def _imported(target: str) -> object:
    from pytest_tsbad._runner.scorers import NamedDetector

    return NamedDetector(target, {})._imported()


def _executor(target: str) -> Executor:
    from pytest_tsbad._runner.executors import AN_EXECUTOR
    from pytest_tsbad._runner.run import describe_error

    found = _imported(target)
    if callable(found) and not isinstance(found, Executor):
        try:
            found = found()
        except Exception as error:
            raise TsbadError(f"--executor {target} failed: {describe_error(error)}") from error
    if not isinstance(found, Executor):
        raise TsbadError(f"{target} must give {AN_EXECUTOR}, and not a {type(found).__name__}")
    return found


def _metric_name(given: str) -> str:
    """Importing MODULE:NAME registers it."""
    if ":" in given:
        return str(getattr(_imported(given), "__name__", given))
    return given


def _protocol(args: argparse.Namespace, corpus: Corpus) -> Protocol:
    from pytest_tsbad._report.csv_tables import require_official
    from pytest_tsbad.metrics import METRICS
    from pytest_tsbad.protocol import named_protocol

    names = ("window_rule", "max_eval", "threshold", "false_alarm_rate", "fit_on")
    steps = {name: value for name in names if (value := getattr(args, name, None)) is not None}
    if args.metrics:
        steps["metrics"] = [_metric_name(given) for given in args.metrics]
    alarms = args.threshold is not None or args.false_alarm_rate is not None
    if alarms:
        steps.setdefault("metrics", ALARM_METRICS)
    # A threshold that was set for raw scores would mean something else on smoothed ones.
    if args.smoothing is not None or args.threshold is not None:
        steps["smoothing"] = None if args.smoothing == 1 else args.smoothing
    protocol = replace(named_protocol(args.protocol, corpus.lags), **steps)
    if alarms and not any(METRICS[name].needs_threshold for name in protocol.measured):
        raise TsbadError(
            f"none of {', '.join(protocol.measured)} uses a threshold: add a metric such as f1"
        )
    if args.csv:
        require_official(protocol)
    return protocol


def _grid_points(axes: list[tuple[str, list[object]]]) -> list[dict[str, object]]:
    grid = dict(axes)
    if len(grid) < len(axes):
        raise TsbadError("--grid has a key twice: give its values once, as in window=10,50")
    if (count := math.prod(map(len, grid.values()))) > MAX_GRID_POINTS:
        raise TsbadError(f"--grid has {count:,} settings, over the limit of {MAX_GRID_POINTS:,}")
    return [dict(zip(grid, point, strict=True)) for point in itertools.product(*grid.values())]


def _tune(
    candidates: list[NamedDetector], batch: Batch, workers: Workers, args: argparse.Namespace
) -> NamedDetector | None:
    """Print the table of settings, and return the best. One that failed on a file cannot win."""
    from pytest_tsbad._gate.average import averages, chance_averages, shortfall
    from pytest_tsbad._report.blocks import Table
    from pytest_tsbad._report.terminal import table_lines
    from pytest_tsbad.metrics import METRICS

    protocol, metric = batch.plan.protocol, args.tune_by or batch.plan.main_metric
    require_choice("--tune-by", metric, protocol.measured)
    names = [metric, *(name for name in protocol.measured if name != metric)]
    evaluations = batch.evaluate([batch.each(one) for one in candidates], args.seed, workers)
    scored, failed = [], []
    for candidate, evaluation in zip(candidates, evaluations, strict=True):
        if evaluation.failures:
            (file, cause), *_ = failures = sorted(evaluation.failures.items())
            count = counted(len(failures), "file")
            failed.append(f"{candidate} failed on {count}, first {file}: {cause}")
        elif metric in (figures := averages(evaluation.files.values(), protocol.average)):
            scored.append((candidate, figures))
            chance = chance_averages(evaluation.files.values(), protocol.average)
        else:
            raise TsbadError("no tuning file has enough positives and negatives")
    scored.sort(key=lambda one: shortfall(metric, one[1][metric], 0))  # a tie keeps the first

    print(f"Tuning by {METRICS[metric].title} on {counted(len(batch.series), 'tuning file')}")
    if scored:
        rows = [
            [str(title), *(METRICS[m].show(figures[m]) if m in figures else "-" for m in names)]
            for title, figures in [*scored, ("chance", chance)]
        ]
        headings = ["setting", *(METRICS[name].title for name in names)]
        print(*table_lines(Table(headings, rows[:-1], rows[-1:])), sep="\n")
    outcome = f"The winner is {scored[0][0]}.\n" if scored else "No setting ran on every file."
    print(*failed, outcome, sep="\n", flush=True)
    return scored[0][0] if scored else None


def _plots(args: argparse.Namespace) -> bool:
    return bool(args.json or args.html)


def _finish(name: str, evaluation: Evaluation, args: argparse.Namespace) -> int:
    from pytest_tsbad._base.files import write_text
    from pytest_tsbad._gate.model import Results
    from pytest_tsbad._report.csv_tables import official_csv

    refusal = None
    if args.csv:
        try:
            table = official_csv(evaluation)
        except TsbadError as error:  # the summary and the other outputs say which files failed
            refusal = f"{args.csv} was not written: {error}"
        else:
            write_text(args.csv, table)
    code = finish(Results(args.seed, {name: evaluation}), args)
    if refusal:
        print(refusal)
    return code
