"""Figures of answers and diagrams. They need no display, and pyplot does not track them."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pocbounds.errors import InputError
from pocbounds.plots.canvas import image_bytes, save_figure
from pocbounds.plots.curves import plot_sweep
from pocbounds.plots.diagrams import plot_diagram
from pocbounds.plots.intervals import plot_contributions, plot_intervals
from pocbounds.reporting.results import Results
from pocbounds.result import Report, Result
from pocbounds.sensitivity import Contributions, Sweep

__all__ = [
    "image_bytes",
    "plot",
    "plot_contributions",
    "plot_diagram",
    "plot_intervals",
    "plot_sweep",
    "save_figure",
]


def plot(report: Report, ax: Axes | None = None) -> Figure:
    """The figure that suits the answer."""
    if isinstance(report, Result | Results):
        return plot_intervals(report, ax)
    if isinstance(report, Sweep):
        return plot_sweep(report, ax)
    if isinstance(report, Contributions):
        return plot_contributions(report, ax)
    raise InputError(f"There is no plot of {report!r:.60}.")
