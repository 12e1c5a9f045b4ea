"""The verdict on a change: from the figures that moved, and from what the detector reads."""

from collections.abc import Iterable, Sequence

from pytest_tsbad._base.choices import Average
from pytest_tsbad._base.errors import counted, some
from pytest_tsbad._engine.lookahead import LookAhead
from pytest_tsbad._gate.baseline import Entries, File, same_scores
from pytest_tsbad._gate.cost import judge_cost
from pytest_tsbad._gate.findings import Finding, note
from pytest_tsbad._gate.limits import Change, Limits, scale
from pytest_tsbad._gate.model import Plan, Verdict
from pytest_tsbad.metrics import METRICS

WORSE = "detection got worse than its baseline"


def find_changes(
    plan: Plan, limits: Limits, files: Entries, passed: Entries, *, whole: bool
) -> list[Change]:
    """Largest drop first. A dataset needs all its files to have `passed`."""
    changes = [change for name in files for change in limits.file_changes(name, files[name])]
    for dataset, group in plan.complete_datasets(passed).items():
        changes += limits.group_changes("dataset", dataset, group)
    if whole:
        title = f"these {len(files)} files" if plan.quick else "all files"
        changes += limits.group_changes("aggregate", title, files)
    return sorted(changes, key=lambda change: -change.drop)


def judge_change(
    plan: Plan, limits: Limits, files: Entries, passed: Entries, verdict: Verdict, *, whole: bool
) -> list[Finding]:
    """Put the changes and their outcome into the verdict. Return what fails, the gravest first."""
    if not files:
        return []
    verdict.changes = find_changes(plan, limits, files, passed, whole=whole)
    unchanged = sum(limits.unchanged(name, new) for name, new in files.items())
    verdict.headline = _headline(verdict, len(files), unchanged, plan.main_metric)
    collapse = None if plan.quick else _collapse(verdict.changes)  # a few files cannot tell
    found = [
        *filter(None, [collapse, _losses(verdict, limits, files)]),
        *judge_cost(limits.baseline.files, files, limits.tolerance, whole=whole),
    ]
    verdict.outcome = "better" if any(one.better for one in verdict.changes) else "unchanged"
    for finding in reversed(found):
        if finding.code in ("collapse", "regression", "trade-off"):
            verdict.outcome = finding.code
    if verdict.outcome != "collapse" and any(one.fails for one in found):
        verdict.outcome = "regression"  # over its budget
    faults = [finding for finding in found if finding.fails]
    verdict.findings += [f for f in found if not f.fails and not (faults and f.code == "trade-off")]
    return faults


def _losses(verdict: Verdict, limits: Limits, files: Entries) -> Finding | None:
    worse = [change for change in verdict.changes if change.worse]
    if not worse:
        return None
    counts = {level: len(verdict.moved(level, worse=True)) for level in ("file", "dataset")}
    places = [f"in {counted(count, level)}" for level, count in counts.items() if count]
    suspects = max((change.suspects for change in worse), key=len)
    as_a_whole = any(change.level == "aggregate" and not change.suspects for change in worse)
    if as_a_whole:
        places.append("as a whole")
    if suspects:
        places.append(f"under nearly every seed in {some(suspects, 3)}")
    where = ", ".join(places)

    if broken := [change.name for change in worse if change.broke]:
        why = f". It broke on {some(list(dict.fromkeys(broken)), 1)}"
    elif as_a_whole:
        why = ""
    elif not _made_up_for(verdict.changes, files, limits.baseline.setup.protocol.average):
        why = ". The files that got better do not make up for it"
    elif not limits.tolerance.trade_offs:
        why = ". The marker allows no trade-off"
    else:
        return note("trade-off", f"trade-off: other files gained more than was lost {where}")
    return Finding("regression", f"regression: {WORSE} {where}{why}")


def _made_up_for(changes: Sequence[Change], files: Entries, how: Average) -> bool:
    """Whether the files that moved raise the aggregates, taken together."""
    if any(change.suspects for change in changes):
        # Those fell within their limits, so gains within theirs count too, but in every metric.
        return max((one.drop for one in changes if one.level == "aggregate"), default=0) < 0
    metrics = {change.metric for change in changes}
    totals = {m: sum(file.data.weight(m, how) for file in files.values()) for m in metrics}
    gain = 0.0
    for change in changes:
        if change.level == "file" and (change.worse or change.better):
            share = files[change.name].data.weight(change.metric, how) / (
                totals[change.metric] or 1
            )
            gain -= share * change.drop / scale(change.metric, max(change.before, change.after))
    return gain > 0


def _collapse(changes: Iterable[Change]) -> Finding | None:
    for change in changes:
        if change.collapsed and change.chance:
            before, after, chance = map(
                METRICS[change.metric].show, (change.before, change.after, change.chance[0])
            )
            text = f"{change.metric} went from {before} to {after}, and random scores get {chance}"
            return Finding("collapse", f"collapse: the detector no longer beats chance: {text}")
    return None


def one_look_ahead(files: Iterable[File]) -> LookAhead | None:
    """A test's answer. A file that shows a leak counts most, and one that cannot tell least."""
    weight = ("unknown", "none", "rows", "whole")
    answers = [file.look_ahead for file in files if file.look_ahead]
    return max(answers, key=lambda one: (weight.index(one.kind), one.rows), default=None)


def judge_leak(plan: Plan, old: Entries, files: Entries, verdict: Verdict) -> list[Finding]:
    """Unlike a figure, this needs no file or metric that both have."""
    if plan.causal is False or not (leak := _leak(old, files)):
        return []
    verdict.outcome = "leak"
    verdict.findings[:] = [one for one in verdict.findings if one.code != "trade-off"]
    return [leak]


def _leak(old: Entries, files: Entries) -> Finding | None:
    known = [name for name in files if name in old]
    tried = [name for name in known if files[name].look_ahead]
    now = one_look_ahead(files.values())
    before = one_look_ahead(old[name] for name in tried) or one_look_ahead(old.values())
    if now is None or now.kind == "none":
        return None
    if not now.found:
        if before is None or before.kind in ("unknown", "whole"):
            return None
        text = f"it can no longer be told how far the detector looks ahead: {now.explanation}"
        return Finding("leak", f"leak: {text}")
    if known and all(same_scores(old[name], files[name]) for name in tried or known):
        return None  # the same scores read no further, whatever the experiment finds today
    if before and before.kind != "unknown" and not now.further_than(before):
        return None
    earlier = f", where the baseline's {before}" if before and before.kind != "unknown" else ""
    return Finding(
        "leak",
        "leak: the detector reads later rows, which flatters every metric. "
        f"It {now}{earlier}: {now.explanation}",
    )


def _headline(verdict: Verdict, files: int, unchanged: int, main_metric: str) -> str:
    if unchanged == files and not any(change.worse for change in verdict.changes):
        return f"no score changed in {counted(files, 'file')}"
    moved = [{c.name for c in verdict.moved("file", worse=worse)} for worse in (True, False)]
    worse, better = map(len, moved)
    tally = f"{counted(worse, 'file')} worse, {better} better"
    if (rest := files - unchanged - worse - better) > 0:
        tally += f", {rest} within noise"
    headline = f"{tally}, {unchanged} unchanged"
    if change := _main_aggregate(verdict.changes, main_metric):
        show = METRICS[change.metric].show
        headline += f"; {change.metric} {show(change.before, 4)} -> {show(change.after, 4)}"
    return headline


def _main_aggregate(changes: Sequence[Change], main_metric: str) -> Change | None:
    whole = [change for change in changes if change.level == "aggregate"]
    return min(whole, key=lambda change: change.metric != main_metric, default=None)
