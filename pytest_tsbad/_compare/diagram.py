"""The critical-difference diagram (Demšar, 2006). Needs Matplotlib."""

import io

from pytest_tsbad._base.errors import TsbadError, require_choice
from pytest_tsbad._compare.comparison import Comparison
from pytest_tsbad._compare.significance import ranking
from pytest_tsbad.metrics import METRICS

FORMATS = ("svg", "png", "pdf")
LINE = 0.24  # inches between two names, and the unit of the vertical axis
BAR = 0.4  # lines between two bars


def diagram(comparison: Comparison, file_format: str) -> bytes:
    """Mean ranks on an axis. A bar joins methods that cannot be told apart."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    require_choice("the diagram's file type", file_format, FORMATS)
    if len(comparison.names) < 3:
        raise TsbadError("a critical-difference diagram needs three methods or more")
    ranked = ranking(comparison)
    ranks, groups = ranked.ranks, ranked.groups
    count, on_left = len(ranks), (len(ranks) + 1) // 2
    first_name = 1 + BAR * len(groups)
    depth = first_name + on_left

    figure = Figure(figsize=(6, LINE * depth))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(1, count), ylim=(depth, 0), yticks=[])
    axes.spines[["left", "right", "bottom"]].set_visible(False)
    axes.xaxis.tick_top()
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5]))
    axes.set_title(
        f"Mean rank by {METRICS[comparison.metric].title} on {len(comparison.values):,} files; "
        f"critical difference {ranked.critical_difference:.2f}\n({comparison.coverage})",
        fontsize=10,
    )
    for position, (name, rank) in enumerate(ranks.items()):
        left = position < on_left
        y, edge = first_name + (position if left else count - 1 - position), 1 if left else count
        ours = name == comparison.names[0] or comparison.methods["kind"][name] != "table"
        colour = "#0b62d6" if ours else "#59636e"
        axes.plot([rank, rank, edge], [0, y, y], color=colour, linewidth=1, clip_on=False)
        label = f"{name} ({rank:.2f})  " if left else f"  ({rank:.2f}) {name}"
        side = "right" if left else "left"
        axes.text(edge, y, label, color=colour, ha=side, va="center", parse_math=False)
    for position, group in enumerate(groups):
        ends, y = [ranks[group[0]], ranks[group[-1]]], 0.6 + BAR * position
        axes.plot(ends, [y, y], color="black", linewidth=3, marker="s", markersize=2, clip_on=False)

    picture = io.BytesIO()
    figure.savefig(picture, format=file_format, dpi=150, bbox_inches="tight", pad_inches=0.2)
    return picture.getvalue()
