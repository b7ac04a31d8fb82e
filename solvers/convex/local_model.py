"""A program and a deviance near one point: linear equations, a quadratic, and each column's scale.

A large sample leaves its cells a range of 1/sqrt(n), and a rare event a smaller one, while other
columns range freely. A conic solver sees them all only if each is measured from the point, in units
of how far it can move.
"""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from pocbounds.solvers.matrix import Floats, Integers, Matrix
from pocbounds.solvers.methods.reductions import tangent_planes
from pocbounds.solvers.program import Program

_ROUNDS = 20
_SMALLEST_SCALE = 1e-15
# An error that moves no mean by more than this.
_NEGLIGIBLE = 1e-4


@dataclass(frozen=True, eq=False)
class Means:
    """Mean k is `scales[k]` times the columns of row k of `factors`."""

    factors: Matrix
    scales: Floats

    def at(self, point: Floats) -> tuple[Floats, Matrix]:
        """The means and their derivatives."""
        rows, columns, count = self.factors.rows, self.factors.columns, len(self.scales)
        logs = np.log(np.maximum(point[columns], 1e-100))
        sums = np.bincount(rows, logs, count)
        slopes = Matrix(rows, columns, self.scales[rows] * np.exp(sums[rows] - logs), count)
        return self.scales * np.exp(sums), slopes


class Deviance(Protocol):
    """A sum with one term for each mean, which is least at the `observed` ones."""

    @property
    def means(self) -> Means: ...

    @property
    def observed(self) -> Floats: ...

    def terms(self, means: Floats) -> tuple[Floats, Floats, Floats]:
        """Each term, its slope, and one over the standard error that its curvature implies."""

    def trusted(self, centre: Floats) -> Floats:
        """The least means for which the expansion at `centre` is of any use."""

    def clearance(self, means: Floats) -> Floats:
        """How many standard errors each mean is from the least that it can be."""


def with_slacks(program: Program) -> Program:
    """The same program with equations alone: each other row gets a column for its value."""
    ranged = np.flatnonzero(program.row_lower < program.row_upper)
    grown = program.with_columns(len(ranged), program.row_lower[ranged], program.row_upper[ranged])
    slacks = Matrix.picking(program.width + np.arange(len(ranged)))
    sides = np.where(program.row_lower < program.row_upper, 0.0, program.row_lower)
    matrix = (program.matrix - slacks.grouped(ranged, program.matrix.height)).merged()
    return replace(grown, matrix=matrix, row_lower=sides, row_upper=sides)


def with_slack_values(program: Program, point: Floats) -> Floats:
    """A point of the program, as one of `with_slacks(program)`."""
    return np.r_[point, (program.matrix @ point)[program.row_lower < program.row_upper]]


def largest_in_rows(matrix: Matrix) -> Floats:
    largest = np.zeros(matrix.height)
    np.maximum.at(largest, matrix.rows, np.abs(matrix.values))
    return largest


def in_units(matrix: Matrix, scales: Floats) -> Matrix:
    return Matrix(
        matrix.rows, matrix.columns, matrix.values * scales[matrix.columns], matrix.height
    )


def _ranges(equations: Matrix, residuals: Floats, down: Floats, up: Floats) -> Floats:
    """How far each column can move, by interval propagation from its own limits."""
    rows, columns, sizes = equations.rows, equations.columns, np.abs(equations.values)
    width, height = len(down), equations.height
    # The moves down come first, then the moves up. So do a row's falls and rises.
    moves, shortfalls = np.r_[down, up], np.r_[residuals.clip(0), (-residuals).clip(0)]
    rising = equations.values > 0
    lowering, raising = columns + width * ~rising, columns + width * rising
    own, sides, sizes = np.r_[lowering, raising], np.r_[rows, rows + height], np.r_[sizes, sizes]
    opposite = np.r_[raising, lowering]
    for _ in range(_ROUNDS):
        parts, before = sizes * moves[own], moves.copy()
        totals = np.bincount(sides, parts, 2 * height) + shortfalls
        np.minimum.at(moves, opposite, (totals[sides] - parts) / sizes)
        if (4 * (moves[:width] + moves[width:]) >= before[:width] + before[width:]).all():
            break
    return np.maximum(moves[:width] + moves[width:], _SMALLEST_SCALE)


@dataclass(frozen=True, eq=False)
class LocalModel:
    """For a move d from `point`: `equations @ d = residuals`, with the products' rows last.

    The deviance is about the sum of `terms + slopes * change + (precisions * change)**2`, where
    `change = offsets + jacobian @ d` is that of the means.
    """

    program: Program
    positive: Integers
    point: Floats
    equations: Matrix
    residuals: Floats
    jacobian: Matrix
    offsets: Floats
    terms: Floats
    slopes: Floats
    precisions: Floats

    @classmethod
    def of(
        cls, program: Program, deviance: Deviance, positive: Integers, point: Floats, centre: Floats
    ) -> "LocalModel":
        """The deviance is expanded at the means `centre`. The program has equations alone."""
        _, left, right = point[program.products.T]
        planes = tangent_planes(program.products, left, right)
        equations = Matrix.stack((program.matrix, planes.merged()))
        means, jacobian = deviance.means.at(point)
        errors = program.row_lower - program.matrix @ point
        # An earlier step's rounding error could be beyond the repair of columns that cannot move.
        unit = point[positive].min(initial=1.0) / np.abs(jacobian.values).max(initial=1.0)
        errors[np.abs(errors) < _NEGLIGIBLE * unit] = 0.0
        residuals = np.r_[errors, -program.product_excess(point)]
        expansion = deviance.terms(centre)
        return cls(
            program, positive, point, equations, residuals, jacobian, means - centre, *expansion
        )

    def change(self, move: Floats) -> Floats:
        return self.offsets + self.jacobian @ move

    def predicted_terms(self, move: Floats) -> Floats:
        change = self.change(move)
        return self.terms + self.slopes * change + (self.precisions * change) ** 2

    def scales(self) -> Floats:
        """Roughly each column's range, while the means stay within a few standard errors.

        The `positive` columns may be tiny, and then stay so.
        """
        point, program, positive = self.point, self.program, self.positive
        whitened = self.jacobian.scaled(self.precisions)
        information = np.bincount(whitened.columns, whitened.values**2, program.width)
        misses = (self.precisions * self.offsets)[whitened.rows] ** 2
        reach = np.sqrt(4 + np.bincount(whitened.columns, misses, program.width))
        usual = np.maximum(np.abs(point), 1.0)
        reach = np.minimum(reach / np.sqrt(np.maximum(information, 1e-300)), usual)
        reach[positive] = np.minimum(reach, 3 * point)[positive]
        down, up = (
            np.clip(room, 0.0, reach) for room in (point - program.lower, program.upper - point)
        )
        return _ranges(self.equations, self.residuals, down, up)
