"""A table after reading: arrays over the problem's levels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Evidence:
    """P(columns | do, given), as counts or probabilities.

    `values` has one axis for each of `do`, `given` and `columns`, in that order, running over the
    variable's levels. The axis of a column in `incomplete` has one more position, the last, for
    the units whose value is missing. A group (one cell of `do` and `given`) that is all zero says
    nothing. Exact probabilities add up to one in each other group, unless they are rounded.
    """

    name: str
    do: tuple[str, ...]
    given: tuple[str, ...]
    columns: tuple[str, ...]
    values: NDArray[np.float64]
    sample: bool = False
    incomplete: frozenset[str] = frozenset()
    # How far each true probability may be from its value. Rounding gives one number for all cells,
    # or an array like `values` where rows were added up.
    slack: float | NDArray[np.float64] = 0.0
    # For a sample, `values / design_effect` are counts of independent units. None where the
    # values are not whole and the number of units is unknown.
    design_effect: float | None = 1.0
    # False where the arrays allow more than the file does, so that bounds may not be sharp.
    lossless: bool = True
    # True where the probabilities of a conditional table seem cut off after 6 to 12 digits.
    truncated: bool = False
    ignored: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def variables(self) -> tuple[str, ...]:
        return self.do + self.given + self.columns

    @property
    def rounded(self) -> bool:
        return isinstance(self.slack, np.ndarray) or self.slack > 0

    def by_group(self) -> NDArray[np.float64]:
        """The values with one row for each group."""
        groups = self.values.shape[: len(self.do) + len(self.given)]
        return self.values.reshape(int(np.prod(groups)), -1)

    def frequencies(self) -> NDArray[np.float64]:
        """Like `values`, but as shares of each group, and NaN in groups that say nothing."""
        grouped = self.by_group()
        totals = grouped.sum(axis=1, keepdims=True)
        with np.errstate(invalid="ignore"):
            return (grouped / totals).reshape(self.values.shape)

    def describe(self) -> str:
        conditions = [f"do({', '.join(self.do)})"] * bool(self.do) + list(self.given)
        bar = f" | {', '.join(conditions)}" if conditions else ""
        return f"P({', '.join(self.columns)}{bar})"
