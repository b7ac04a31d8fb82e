"""Draws performance profiles."""

import itertools

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, NullFormatter

from pocbounds.experiments.scores import INSTANCE, performance_profile

_DASHES = ("-", "--", "-.", ":")


def _plain(text: str) -> str:
    """A researcher's name for something is never read as mathematics."""
    return text.replace("$", r"\$")


def profile_figure(runs: pd.DataFrame, cost: str, title: str) -> Figure:
    """A row of panels for each kind of family, and a column for each formulation.

    The panels of a row are one profile: all ratios are to the best of every method.
    """
    kinds, formulations = runs["kind"].unique(), runs["formulation"].unique()
    size = (max(3.2 * len(formulations), 8), 2.8 * len(kinds) + 1)
    figure = Figure(size, dpi=150, layout="constrained")
    panels = figure.subplots(
        len(kinds), len(formulations), sharex="row", sharey=True, squeeze=False
    )
    solvers = list(zip(runs["solver"].unique(), itertools.cycle(_DASHES)))
    for kind, row in zip(kinds, panels, strict=True):
        own = runs[runs["kind"] == kind]
        profile = performance_profile(own, cost)
        ratios = [*profile.index, 1.5 * profile.index[-1]]
        for formulation, axes in zip(formulations, row, strict=True):
            for solver, dashes in solvers:
                shares = profile[formulation, solver].tolist()
                label = _plain(solver)
                axes.step(ratios, [*shares, shares[-1]], dashes, where="post", label=label)
            axes.set_xscale("log", base=2)
            axes.xaxis.set(major_formatter=LogFormatter(2), minor_formatter=NullFormatter())
            axes.set(title=_plain(formulation), xlim=(1, ratios[-1]), ylim=(-0.03, 1.03))
        count = own.groupby(INSTANCE).ngroups
        row[0].set_ylabel(_plain(f"Share solved\n{kind} families, n = {count}"))
    figure.legend(
        *panels[0, 0].get_legend_handles_labels(), loc="outside right center", title="Chosen solver"
    )
    figure.suptitle(f"Performance profiles: {title}")
    figure.supxlabel(
        "Ratio to the best formulation and solver. HiGHS may do part or all of the work.",
        fontsize="medium",
    )
    return figure
