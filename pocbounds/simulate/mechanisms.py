"""One structural equation: how a variable responds to its parents and to its own noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pocbounds.errors import TooLargeError

COUPLINGS = ("random", "comonotone", "independent")
MAX_CELLS = 2**22
MAX_AXES = 50
_LAYOUTS = 3

Array = NDArray[np.float64]


def require_small(sizes: Sequence[int], what: str) -> None:
    cells = 1
    for size in sizes:
        cells = min(cells * size, MAX_CELLS + 1)
    if cells > MAX_CELLS or len(sizes) > MAX_AXES:
        raise TooLargeError(
            f"{what} needs a table past the simulator's limit of {MAX_CELLS:,} cells and "
            f"{MAX_AXES} variables. Use fewer variables, levels or hidden states."
        )


@dataclass(frozen=True, eq=False)
class Mechanism:
    """`table` is P(variable | parents), with an axis for each parent and the last for the variable.

    Each row of the table is laid out along [0, 1], as one interval for each level. A unit keeps
    one uniform point in all worlds, and takes the level that covers it. With the coupling
    "comonotone" the levels lie in order; with "random" each unit has one of a few shuffled
    layouts; with "independent" it has a point of its own for each row.
    """

    parents: tuple[str, ...]
    table: Array
    coupling: str = "comonotone"
    seed: int = 0

    @cached_property
    def layouts(self) -> list[tuple[float, Array]]:
        """The share of units with each layout, and where each level's interval starts in it."""
        if self.coupling != "random":
            return [(1.0, self.table.cumsum(axis=-1) - self.table)]
        random = np.random.default_rng(self.seed)
        layouts = []
        for share in random.dirichlet(np.full(_LAYOUTS, 0.4)):
            # A shuffle that ignores some parents does not average out over their levels, which
            # lets true values reach the ends of their bounds.
            shape = [size if random.random() < 0.5 else 1 for size in self.table.shape[:-1]]
            order = random.random((*shape, self.table.shape[-1])).argsort(axis=-1)
            widths = np.take_along_axis(self.table, order, axis=-1)
            starts = widths.cumsum(axis=-1) - widths
            layouts.append((share, np.take_along_axis(starts, order.argsort(axis=-1), axis=-1)))
        return layouts

    def together(self, cells: Sequence[tuple[Any, ...]]) -> Array:
        """The probability that one unit gives all these responses.

        Each cell indexes `table`, by the parents' values and the response. The indices broadcast.
        """
        widths = [self.table[cell] for cell in cells]
        if len(cells) == 1:
            return np.asarray(widths[0])
        if self.coupling == "independent":
            return self._independently(cells, widths)
        total: Any = 0.0
        for share, layout in self.layouts:
            starts = [layout[cell] for cell in cells]
            end = reduce(np.minimum, map(np.add, starts, widths))
            overlap = end - reduce(np.maximum, starts)
            # Intervals that only touch must not overlap by a rounding error.
            total = total + share * np.where(overlap > 1e-15, overlap, 0)
        return np.asarray(total)

    def _independently(self, cells: Sequence[tuple[Any, ...]], widths: Sequence[Array]) -> Array:
        total = np.ones(())
        for count, (cell, width) in enumerate(zip(cells, widths, strict=True)):
            for earlier in cells[:count]:
                same_row = reduce(np.logical_and, map(np.equal, cell[:-1], earlier[:-1]), np.True_)
                width = np.where(same_row, cell[-1] == earlier[-1], width)
            total = total * width
        return total

    def sample(
        self, parents: Sequence[NDArray[np.intp]], units: int, random: np.random.Generator
    ) -> NDArray[np.intp]:
        """A response for each unit in one world, as positions in the variable's levels."""
        ends = self.table.cumsum(axis=-1)
        points = random.random(units)
        low, high = np.zeros(units, np.intp), np.full(units, self.table.shape[-1] - 1)
        # Bisection, so that memory does not grow with the number of levels.
        while (low < high).any():
            middle = (low + high) // 2
            beyond = (ends[(*parents, middle)] <= points) & (low < high)
            low, high = np.where(beyond, middle + 1, low), np.where(beyond, high, middle)
        return low
