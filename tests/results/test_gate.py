"""The gate's rules, on figures small enough to work out by hand."""

import itertools
import math
from dataclasses import replace
from functools import reduce
from statistics import fmean

import numpy as np
import pytest

from pytest_tsbad._engine.result import DataFacts, FileResult, ScoreFacts
from pytest_tsbad._gate.baseline import Baseline, Entry, Setup
from pytest_tsbad._gate.model import Evaluation, Gate, Plan, Results
from pytest_tsbad._gate.paired import Paired
from pytest_tsbad._gate.reruns import needs_another_seed
from pytest_tsbad._gate.sensitivity import quick_files, sensitivity
from pytest_tsbad._gate.tolerance import Tolerance
from pytest_tsbad._gate.verdict import file_problem, judge
from pytest_tsbad.protocol import FROZEN

FLAT = "constant scores"  # stands for a run with those, and an AUC of 0.5
WILD = np.array([0.7, 0.95, 0.75, 0.9, 0.8])


def result(values, metric="auc_roc", **facts):
    """A file's result, from its value under each seed. Random scores get 0.5, give or take 0.01."""

    def run(value):
        figures = {metric: 0.5 if value is FLAT else float(value)}
        data = replace(DataFacts(1000, 2, 50, "same"), **facts)
        scores = ScoreFacts(str(value), constant=value is FLAT)
        return FileResult(data, scores, figures, {metric: 0.5}, chance_spread={metric: (0.5, 0.01)})

    listed = values if isinstance(values, list | np.ndarray) else [values]
    return reduce(FileResult.with_rerun, map(run, listed))


def plan_of(saved, metric="auc_roc", format_1=False, facts=(), **settings):
    """`saved` has each file's value for each seed. A file's dataset is its first letter."""
    setup = Setup("Test", replace(FROZEN, metrics=(metric,)))
    files = {
        name: Entry.of(result(values, metric, **dict(facts)), name[0])
        for name, values in saved.items()
    }
    if format_1:
        lacking = {"scores": ScoreFacts(), "chance_spread": {}}
        files = {name: replace(file, **lacking) for name, file in files.items()}
    datasets = {name: name[0] for name in saved}
    seeds = tuple(range(max(map(len, saved.values()))))
    baseline = Baseline(setup, seeds, files, format_1)
    gate = Gate("b.json", Tolerance((metric,), **settings), baseline, None, seeds, format_1)
    return Plan(setup, "", datasets, gate=gate)


def verdict_of(saved, now, metric="auc_roc", facts=(), **settings):
    results = {name: result(values, metric, **dict(facts)) for name, values in now.items()}
    evaluation = Evaluation(plan_of(saved, metric, facts=facts, **settings), results)
    return judge(Results(0, {"test": evaluation})).tests["test"]


def limits(verdict):
    return {change.name: change.limit for change in verdict.changes}


def worse(verdict):
    return [change.name for change in verdict.changes if change.worse]


def run_item(plan, name, values):
    """As a file's item does: how many of the values it takes, and why it then fails."""
    runs = [result(values[0])]
    while needs_another_seed(plan, name, runs):
        runs.append(result(values[len(runs)]))
    return len(runs), file_problem(plan, name, reduce(FileResult.with_rerun, runs))


@pytest.mark.parametrize("seeds", [1, 2, 5])
@pytest.mark.parametrize(("now", "status"), [(0.781, "passed"), (0.779, "failed")])
def test_a_detector_without_noise_gets_the_minimum(now, status, seeds):
    verdict = verdict_of({"a1": [0.8] * seeds}, {"a1": now})
    assert verdict.status == status
    assert limits(verdict) == pytest.approx({"a1": 0.78, "a": 0.78, "all files": 0.78})


def test_noise_that_a_change_brings_in_is_no_excuse():
    assert "a1" in worse(verdict_of({"a1": [0.9, 0.9]}, {"a1": [0.89, 0.6]}))


def test_a_save_with_another_number_of_seeds_takes_the_noise_from_either_side():
    for saved, now in (([0.95], WILD), (WILD[1:], [0.7])):
        assert not worse(verdict_of({"a1": saved}, {"a1": now}))


def test_a_limit_follows_the_noise_of_the_file_and_of_its_dataset():
    saved = {"a1": [0.79, 0.8, 0.81], "a2": [0.8] * 3, "b1": [0.8] * 3}
    found = limits(verdict_of(saved, {"a1": [0.8] * 3, "a2": [0.801] * 3, "b1": [0.801] * 3}))
    assert found["a1"] == pytest.approx(0.8 - 7 * 0.01 * math.sqrt(2 / 3))
    assert found["a2"] == pytest.approx(0.8 - 7 * 0.01 * math.sqrt(1 / 3))
    assert found["b1"] == pytest.approx(0.78)


def test_a_files_limit_does_not_depend_on_the_other_files_of_the_run():
    saved, now = {"a1": [0.79, 0.8, 0.81], "a2": [0.8] * 3}, {"a1": [0.78, 0.8, 0.79]}
    calm, wild = (verdict_of(saved, now | {"a2": a2}) for a2 in ([0.8] * 3, [0.1, 0.9, 0.5]))
    assert limits(calm)["a1"] == limits(wild)["a1"]


def test_small_drops_in_every_file_fail_the_dataset_and_the_whole():
    saved = {f"a{number}": [0.8] * 5 for number in range(25)}
    verdict = verdict_of(saved, dict.fromkeys(saved, 0.785))
    assert worse(verdict) == ["a", "all files"]
    assert "all files: auc_roc before 0.8000, after 0.7850, limit 0.7950" in map(
        str, verdict.changes
    )
    assert "in 1 dataset, as a whole" in verdict.problems[0]


def test_paired_seeds_show_a_drop_far_below_the_noise():
    saved = {f"a{number}": WILD for number in range(4)}
    assert worse(verdict_of(saved, dict.fromkeys(saved, WILD - 0.015))) == ["a", "all files"]
    assert not worse(verdict_of(saved, dict.fromkeys(saved, WILD[::-1] - 0.015)))


def test_files_that_fall_under_every_seed_fail_the_run_though_others_gain():
    saved = {f"{dataset}{number}": WILD for dataset in "abc" for number in (1, 2)}
    now = {name: WILD + (-0.04 if "1" in name else 0.04) for name in saved}
    verdict = verdict_of(saved, now)
    assert worse(verdict) == ["all files"]
    assert verdict.codes == ["regression"]
    assert "under nearly every seed in a1, b1, c1" in verdict.problems[0]
    assert not worse(verdict_of(saved, now | {"b1": WILD, "c1": WILD}))
    assert not worse(verdict_of(saved, now, min_file_drop=0.05))


def test_luck_has_odds_of_one_on_average():
    sizes = np.array([0.3, 0.02, 0, 0.1, 0.05])
    flips = itertools.product((-1, 1), repeat=5)
    assert fmean(Paired(sizes * flip, [0] * 5, 0).odds(0.02) for flip in flips) == pytest.approx(1)


@pytest.mark.parametrize(("format_1", "shared"), [(False, 0), (True, 0.1)])
def test_reshuffled_draws_rarely_fail(format_1, shared):
    generator = np.random.default_rng(0)

    def draw():
        values = generator.beta(8, 2, (12, 5)) * (1 - shared * generator.random(5) * 4)
        return {f"{'ab'[number % 2]}{number}": row for number, row in enumerate(values)}

    alarms = sum(bool(worse(verdict_of(draw(), draw(), format_1=format_1))) for _ in range(100))
    assert alarms <= 1


def test_files_that_share_their_seeds_are_no_independent_evidence():
    saved = {f"a{number}": WILD for number in range(20)}
    now = dict.fromkeys(saved, WILD - [0.01, 0.2, 0.02, 0.01, 0.1])
    assert worse(verdict_of(saved, now))
    assert not worse(verdict_of(saved, now, format_1=True))


def test_an_unchanged_file_takes_one_run_and_a_changed_one_every_seed():
    plan = plan_of({"a1": WILD})
    assert run_item(plan, "a1", WILD) == (1, None)
    assert run_item(plan, "a1", WILD[::-1]) == (5, None)
    assert verdict_of({"a1": WILD}, {"a1": WILD[0]}).headline == "no score changed in 1 file"


def test_an_entry_that_stopped_by_luck_takes_the_noise_of_its_dataset():
    plan = plan_of({"a1": [0.9, 0.9], "a2": WILD})
    assert run_item(plan, "a1", [0.7, 0.7, 0.9, 0.7, 0.7]) == (5, None)


def test_a_file_with_two_outcomes_gets_seeds_until_it_shows_both():
    plan = plan_of({"a1": [0.9, 0.9], "b1": WILD})
    assert run_item(plan, "a1", [0.7] * 12 + [0.9]) == (13, None)
    strict = plan_of({"a1": [0.9, 0.9], "b1": WILD}, trade_offs=False)
    assert "a1: auc_roc before 0.9000, after 0.7000" in run_item(strict, "a1", [0.7] * 15)[1].text


@pytest.mark.parametrize("format_1", [False, True])
@pytest.mark.parametrize("saved", [[0.2] * 5, [0.1, 0.9, 0.5, 0.2, 0.7], [FLAT, 0.9] * 2 + [0.8]])
def test_a_collapse_to_constant_scores_always_fails(saved, format_1):
    plan = plan_of({"a1": saved}, format_1=format_1)
    assert "(constant scores)" in run_item(plan, "a1", [FLAT] * 15)[1].text


def test_constant_scores_by_luck_get_more_seeds_and_pass():
    plan = plan_of({"a1": [0.9, FLAT, 0.9, 0.8, FLAT]})
    assert run_item(plan, "a1", [FLAT] * 7 + [0.9]) == (8, None)


@pytest.mark.parametrize("format_1", [False, True])
def test_a_file_that_was_constant_may_stay_so(format_1):
    plan = plan_of({"a1": [FLAT] * 5, "a2": WILD}, format_1=format_1)
    assert run_item(plan, "a1", [FLAT]) == (1, None)


def test_a_healthy_series_may_stop_raising_alarms():
    healthy = {"positives": 0, "left_out": "no positives", "weights": {"false_alarm_rate": 1000}}
    saved, metric = {"a1": [3.0] * 2}, "false_alarm_rate"
    verdict = verdict_of(saved, {"a1": FLAT}, metric, healthy)
    assert (verdict.status, verdict.changes[0].better) == ("passed", True)
    assert worse(verdict_of(saved, {"a1": 5.0}, metric, healthy)) == ["a1", "a", "all files"]


@pytest.mark.parametrize("format_1", [False, True])
def test_no_limit_lies_below_chance(format_1):
    guesses = [0.5, 0.51, 0.49, 0.52, 0.5] * 3
    verdict = verdict_of({"a1": WILD}, {"a1": guesses}, format_1=format_1)
    assert limits(verdict) == pytest.approx({"a1": 0.53, "a": 0.53, "all files": 0.53})
    assert worse(verdict) == ["a1", "a", "all files"]
    plan = plan_of({"a1": WILD}, format_1=format_1)
    assert "(broke)" in run_item(plan, "a1", guesses)[1].text
    assert run_item(plan, "a1", [*guesses[:6], 0.9]) == (7, None)


def test_limits_that_nothing_can_fall_below_are_no_pass():
    wild = [0.1, 0.9, 0.5]
    assert verdict_of({"a1": wild}, {"a1": 0.0}).codes == ["blind"]
    saved = {"a1": wild, "b1": [0.8] * 3}
    assert verdict_of(saved, {"a1": 0.0, "b1": 0.8}).status == "passed"
    (blind,) = (
        one.text for one in sensitivity(plan_of(saved).gate.limits) if one.code == "blind-files"
    )
    assert blind.startswith("the gate is blind on 1 file")
    assert blind.endswith(": a1")


def test_the_smallest_drop_that_a_save_names_is_the_one_that_fails():
    calm = 0.8 + (WILD - WILD.mean()) / 10
    saved = {f"a{number}": calm for number in range(10)}
    notes = sensitivity(plan_of(saved).gate.limits)
    whole, file = (float(note.text.split()[-1]) for note in notes)
    assert whole < file
    for name, drop in (("all files", whole), ("a1", file)):
        for margin in (-0.002, 0.002):
            now = dict.fromkeys(saved, np.roll(calm, -1) - drop - margin)
            assert (name in worse(verdict_of(saved, now))) == (margin > 0)


def test_a_save_says_when_random_scores_would_pass():
    assert sensitivity(plan_of({"a1": [0.5] * 2}).gate.limits)[-1].code == "chance-may-pass"


@pytest.mark.parametrize(("mode", "status"), [("save", "failed"), ("accept", "passed")])
def test_a_save_cannot_get_round_the_baseline_by_other_metrics(mode, status):
    old, new = plan_of({"a1": [0.9] * 2}).gate.baseline, plan_of({"a1": [0.1] * 2}, "auc_pr")
    plan = replace(new, gate=replace(new.gate, baseline=old, mode=mode))
    evaluation = Evaluation(plan, {"a1": result([0.1] * 2, "auc_pr")})
    verdict = judge(Results(0, {"test": evaluation})).tests["test"]
    assert (verdict.status, bool(verdict.new_baseline)) == (status, mode == "accept")
    assert "other-metrics" in verdict.codes


def test_a_quick_run_takes_small_clear_files_from_each_dataset():
    saved = dict.fromkeys(["a1", "a2", "a3", "b1"], (0.9,) * 3) | {"c1": (0.1, 0.9, 0.5)}
    found = plan_of({name: list(values) for name, values in saved.items()}).gate.limits
    sizes = {"a1": 30, "a2": 10, "a3": 20, "b1": 1000, "c1": 1}
    assert quick_files(found, 5, sizes) == ["a2", "b1", "a3", "a1", "c1"]
    assert quick_files(found, 2, sizes) == ["a2", "b1"]


def test_a_tolerance_of_zero_survives_the_rounding_of_the_baseline():
    zero = {"sigmas": 0, "min_file_drop": 0, "min_dataset_drop": 0, "min_aggregate_drop": 0}
    assert verdict_of({"a1": [0.799996]}, {"a1": 0.799996}, **zero).status == "passed"
    assert verdict_of({"a1": [0.799996]}, {"a1": 0.799997}, **zero).status == "passed"
    assert verdict_of({"a1": [0.799996]}, {"a1": 0.7999}, **zero).status == "failed"


@pytest.mark.parametrize(("now", "status"), [(10, "passed"), (101, "passed"), (103, "failed")])
def test_a_delay_may_grow_by_a_share_of_itself(now, status):
    assert verdict_of({"a1": [100.0] * 5}, {"a1": now}, "detection_delay").status == status


def saving(plan, now, mode="save"):
    """The plan for the next run, or None if the save is refused."""
    files = {name: result(values) for name, values in now.items()}
    evaluation = Evaluation(replace(plan, gate=replace(plan.gate, mode=mode)), files)
    baseline = judge(Results(0, {"test": evaluation})).tests["test"].new_baseline
    return baseline and replace(plan, gate=replace(plan.gate, baseline=baseline))


def judged(plan, now):
    files = {name: result(values) for name, values in now.items()}
    return judge(Results(0, {"test": Evaluation(plan, files)})).tests["test"]


def test_the_aggregate_cannot_creep_through_trade_offs_that_move_the_files_limits():
    start = {f"{dataset}{number}": 0.7 for dataset in "abcde" for number in range(5)}
    plan, saves = plan_of({name: [value] * 2 for name, value in start.items()}), 0
    while plan and saves < 10:
        saves += 1
        now = {name: value - 0.004 * saves for name, value in start.items()}
        now |= {"a0": 0.7 + 0.03 * saves, "a1": 0.7 - 0.025 * saves}
        plan = saving(plan, {name: [value] * 2 for name, value in now.items()})
    assert saves == 2


def test_a_lucky_save_tightens_no_limit_and_a_clear_gain_does():
    plan = plan_of({"a1": WILD})
    probe = {"a1": WILD[::-1] - 0.05}
    lucky = saving(plan, {"a1": [0.9, 0.901, 0.9, 0.899, 0.9]})
    assert lucky.gate.baseline.files["a1"].figures["auc_roc"][1] == 0.901
    assert limits(judged(lucky, probe)) == limits(judged(plan, probe))
    better = saving(plan_of({"a1": [0.8] * 2}), {"a1": [0.9] * 2})
    assert limits(judged(better, {"a1": [0.89] * 2}))["a1"] == pytest.approx(0.88)


@pytest.mark.parametrize("seed", range(10))
def test_what_was_saved_passes_and_no_chain_of_saves_ends_far_below_its_start(seed):
    random = np.random.default_rng(seed)
    means = dict.fromkeys(["a1", "a2", "b1", "b2"], 0.75)

    def draw(means):
        return {name: mean + random.normal(0, 0.005, 5) for name, mean in means.items()}

    first = plan = plan_of(draw(means))
    for _ in range(15):
        proposed = {name: mean + random.normal(-0.005, 0.015) for name, mean in means.items()}
        if following := saving(plan, now := draw(proposed)):
            plan, means = following, proposed
            assert judged(plan, now).outcome == "unchanged"
            assert "all files" not in worse(judged(first, now))


def test_no_figure_that_a_save_names_is_impossible():
    wild = {"a1": [0.1, 0.9, 0.5], "b1": [0.1, 0.8, 0.6], "c1": [0.8] * 3}
    notes = sensitivity(plan_of(wild).gate.limits)
    assert notes[1].text == "and in a typical file: auc_roc none"
