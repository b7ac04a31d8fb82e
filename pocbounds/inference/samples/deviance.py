"""The deviance that a confidence interval spends: that of the samples' expected counts."""

from dataclasses import dataclass, replace

import numpy as np

from pocbounds.core.evidence import overlapping
from pocbounds.formulations.task import Formulated
from pocbounds.inference.samples.multinomials import SampledCells
from pocbounds.solvers.convex.local_model import Means
from pocbounds.solvers.matrix import Floats, Matrix
from pocbounds.solvers.program import Program

# Added to a count and to an expectation above it. It moves no estimate, but gives an empty cell the
# variance of one unit. Limits for a small count then come close to the exact ones.
_PADDING = 1.0
# Below the count, only this share of it is added, since a cell that was seen is not empty.
_LEAST = 1e-3
# An expansion says little where a mean below its count has fallen by this factor.
_FALL = 4.0
_BOX = 3.0


@dataclass(frozen=True, eq=False)
class CountDeviance:
    """Poisson's deviance, which is the multinomial's since each group's total is fixed."""

    means: Means
    observed: Floats

    def terms(self, means: Floats) -> tuple[Floats, Floats, Floats]:
        """The weight keeps the curvature the same on both sides of the count."""
        counts, means = self.observed, means.clip(0)
        padding = np.where(means < counts, _LEAST * counts, _PADDING)
        seen, expected = counts + padding, means + padding
        excess, weights = (means - counts) / seen, seen / (counts + _PADDING)
        terms = 2 * weights * seen * (excess - np.log1p(excess))
        return terms, 2 * weights * (means - counts) / expected, np.sqrt(weights * seen) / expected

    def trusted(self, centre: Floats) -> Floats:
        least = np.minimum(centre, self.observed) / _FALL - _LEAST * self.observed
        return np.where(least > 0, least, -np.inf)

    def clearance(self, means: Floats) -> Floats:
        return np.sqrt(means)


class SampledProgram:
    """The program of a model whose samples constrain nothing, and their deviance.

    A cell of a group of unknown size is the product of that size and its share, a further column.
    """

    def __init__(self, formulated: Formulated) -> None:
        tables, program = formulated.task.study.tables, formulated.program
        cells = SampledCells.of(formulated.samples, tables)
        divided = np.flatnonzero(cells.divisors[cells.factors.rows] >= 0)
        self._cells = cells.factors.columns[divided]
        self.groups = cells.divisors[cells.factors.rows[divided]]
        columns = cells.factors.columns.copy()
        columns[divided] = program.width + np.arange(len(divided))
        products = np.r_[program.products, np.c_[self._cells, columns[divided], self.groups]]
        self.program = replace(program.with_columns(len(divided), 0.0, 1.0), products=products)
        if len(divided):
            _, group = np.unique(self.groups, return_inverse=True)
            sums = Matrix.picking(columns[divided]).grouped(group, group.max() + 1)
            self.program = self.program.with_rows(sums, 1.0, 1.0)

        # Each of k tables that may share units counts for 1/k of its size. By the Cauchy-Schwarz
        # inequality, that allows for any dependence between them.
        samples = np.array(overlapping(tables))
        counts = cells.counts / np.bincount(samples)[samples][cells.tables]
        totals = np.bincount(cells.groups, counts)[cells.groups]
        means = Means(replace(cells.factors, columns=columns), totals * cells.scales)
        self.deviance = CountDeviance(means, counts)

    def with_shares(self, point: Floats) -> Floats:
        """A point of the model's own program, as one of this."""
        return np.r_[point, point[self._cells] / point[self.groups].clip(1e-300)]

    def boxed(self, fitted: Floats) -> Program:
        """The program with each cell that is one column within a few errors of its fit."""
        means, reach = self.deviance.means, _BOX * np.sqrt(fitted + _PADDING)
        single = np.flatnonzero(means.factors.lengths() == 1)
        cells = means.factors.take(single).scaled(means.scales[single])
        return self.program.with_rows(
            cells, (fitted - reach)[single], (fitted + reach + _BOX)[single]
        )
