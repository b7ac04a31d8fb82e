"""Intervals in rows: of queries, of subgroups, and with each table or claim left out."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from pocbounds.core.levels import level_text
from pocbounds.errors import InputError, TooLargeError
from pocbounds.plots.canvas import (
    BLUE,
    FAINT,
    GREY,
    INK,
    PALE_BLUE,
    PLAIN,
    WIDTH,
    canvas,
    legend,
    wrapped,
)
from pocbounds.reporting.results import whole_query
from pocbounds.result import Result, confidence_title, interval_text
from pocbounds.sensitivity import Contributions, Trial

MAX_ROWS = 501


class _Row(NamedTuple):
    label: str
    trial: Trial
    remark: str


def bounds_title(estimated: bool, sharp: bool) -> str:
    return ("Estimated bounds" if estimated else "Bounds") + ", not shown to be sharp" * (not sharp)


def _draw_rows(
    rows: Sequence[_Row], title: str, estimated: bool, confidence: float | None, ax: Axes | None
) -> tuple[Figure, Axes, dict[str, Any]]:
    if len(rows) > MAX_ROWS:
        raise TooLargeError(f"A figure holds at most {MAX_ROWS} rows, not {len(rows):,}.")
    longest = max((len(word) for row in rows for word in row.label.split()), default=0)
    across = min(max(longest, 34), 50)
    labels = [wrapped(row.label, across, lines=5) for row in rows]
    lines = max(label.count("\n") + 1 for label in labels)
    figure, ax = canvas(
        ax, WIDTH + 0.08 * (across - 34), 1.1 + len(rows) * max(0.38, 0.1 + 0.16 * lines)
    )
    entries: dict[str, Any] = {}
    whiskers = {}
    for at, (_, trial, _) in enumerate(rows):
        if trial.bounds is None:
            place = ax.get_yaxis_transform()
            ax.text(0.5, at, trial.status, transform=place, ha="center", va="center", color=GREY)
            continue
        shift = 0.14 if trial.confidence_interval else 0
        colours: dict[str, Any] = {
            "facecolor": BLUE if trial.sharp else PALE_BLUE,
            "edgecolor": BLUE,
        }
        # The outline keeps a point estimate visible.
        (bar,) = ax.barh(at - shift, trial.width, 0.3, trial.bounds[0], linewidth=1.5, **colours)
        bar.sticky_edges.x.clear()
        entries[bounds_title(estimated, trial.sharp)] = Patch(**colours)
        if trial.confidence_interval and confidence:
            style: dict[str, Any] = {"color": INK, "linewidth": 1, "marker": "|", "markersize": 6}
            ax.plot(trial.confidence_interval, [at + 0.2] * 2, **style)
            whiskers[confidence_title(confidence)] = Line2D([], [], color=INK, linewidth=1)
    ax.set_yticks(range(len(rows)), labels, **PLAIN)
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.set_xlabel(wrapped(title, 55), **PLAIN)
    ax.grid(axis="x", color=FAINT)
    left, right = ax.get_xlim()
    if right - left < 1e-6:  # One point would be magnified down to its rounding error.
        ax.set_xlim(left - 0.1, right + 0.1)
    elif left < 0 < right:
        ax.axvline(0, color=GREY, linewidth=0.8, zorder=0.8)
    remarks = ax.secondary_yaxis("right")
    remarks.set_yticks(range(len(rows)), [row.remark for row in rows], fontsize=9, **PLAIN)
    for axes in (ax, remarks):
        axes.spines[["left", "right"]].set_visible(False)
        axes.tick_params(axis="y", length=0)
    return figure, ax, entries | whiskers


def plot_intervals(results: Result | Iterable[Result], ax: Axes | None = None) -> Figure:
    """A bar for each result's bounds, and under it a line for its confidence interval."""
    listed = [results] if isinstance(results, Result) else list(results)
    if not listed:
        raise InputError("There are no results to plot.")
    if len({each.confidence for each in listed if each.estimated}) > 1:
        raise InputError("The results of one figure must have the same confidence.")
    queries = {whole_query(each) if each.subgroup else "" for each in listed}
    title = queries.pop() if len(queries) == 1 else ""

    def label(result: Result) -> str:
        levels = (f"{name} = {level_text(level)}" for name, level in result.subgroup.items())
        if not result.subgroup:
            return result.query
        return ("" if title else f"{whole_query(result)} | ") + ", ".join(levels)

    rows = [
        _Row(label(each), Trial.of(each, True), interval_text((each.lower, each.upper)))
        for each in listed
    ]
    confidence = next((each.confidence for each in listed if each.estimated), None)
    figure, drawn, entries = _draw_rows(rows, title or "Value", bool(confidence), confidence, ax)
    legend(drawn, entries, ax is None)
    return figure


def plot_contributions(contributions: Contributions, ax: Axes | None = None) -> Figure:
    """The bounds without each part, the most missed first, against those with everything."""
    sizes = {part: contributions.contribution(part) for part in contributions.parts}
    order = sorted(sizes, key=lambda part: -sizes[part] if part.without.bounds else 1e300)
    rows = [_Row("With everything", contributions.full, "")] + [
        _Row(
            f"Without {'table' if part.kind == 'table' else 'the claim'}: {part.name}",
            part.without,
            f"{sizes[part]:+z.4f}" if part.without.bounds else "",
        )
        for part in order
    ]
    rows[0] = rows[0]._replace(remark=f"width {contributions.full.width:.4f}")
    figure, drawn, entries = _draw_rows(
        rows, contributions.query, contributions.estimated, contributions.confidence, ax
    )
    for end in contributions.full.bounds or ():
        entries["Ends with everything"] = drawn.axvline(
            end, color=GREY, linewidth=0.8, linestyle="--", zorder=0.9
        )
    legend(drawn, entries, ax is None)
    return figure
