"""One step of a profile: a quadratic or second-order-cone program over a local model."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import clarabel
import numpy as np

from pocbounds.solvers.convex.conic import by_column, solved_by_clarabel
from pocbounds.solvers.convex.local_model import LocalModel, in_units, largest_in_rows
from pocbounds.solvers.matrix import Floats, Mask, Matrix
from pocbounds.solvers.methods.search import Search
from pocbounds.solvers.program import sparse_row

# Bounds this many scales away seldom bind, and they slow an interior-point method down.
_FAR = 50.0
_TOLERANCE = 1e-8
# The price of breaking a product's tangent plane, as a multiple of the largest cost.
_PENALTY = 100.0
_BROKEN, _FLAT = 1e-5, 1e-13


@dataclass(frozen=True, eq=False)
class Limits:
    """Each column's scale, and how far it may move down and up."""

    scales: Floats
    down: Floats
    up: Floats


@dataclass(frozen=True, eq=False)
class Step:
    """`held` marks the columns at a limit that binds. Prices are the objective's rates of change.

    It falls by `budget_price` for each further unit of deviance, and by `product_prices` for each
    unit by which a product's column may exceed the product. `slack` is how far the move breaks the
    products' tangent planes, in their own scales.
    """

    move: Floats
    held: Mask
    budget_price: float
    product_prices: Floats
    slack: float


def _settings(search: Search, careful: bool) -> Any:
    """Where the solver stalls, another path through the interior nearly always gets there."""
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads, settings.presolve_enable = False, 1, False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = _TOLERANCE
    settings.tol_infeas_abs = settings.tol_infeas_rel = 1e-15  # Large prices would fool it.
    settings.direct_solve_method, settings.time_limit = "qdldl", max(search.remaining, 0.0)
    settings.equilibrate_enable, settings.max_step_fraction = careful, 0.9 if careful else 0.99
    return settings


class _Subproblem:
    """Its columns are the moves in their own scales, then each product's excess and shortfall."""

    def __init__(self, model: LocalModel, limits: Limits, search: Search) -> None:
        self.model, self.limits, self.search = model, limits, search
        self.width, self.products = model.program.width, len(model.program.products)
        equations = in_units(model.equations, limits.scales)
        self.norms = np.maximum(largest_in_rows(equations), np.abs(model.residuals)).clip(1e-300)
        self.planes = np.arange(model.program.matrix.height, equations.height)
        # The plane of a product of two zeros says nothing, and any price on it would be noise.
        self.tilted = self.norms[self.planes] > _FLAT
        slack = self.width + np.arange(self.products)
        elastic = Matrix.picking(slack) - Matrix.picking(slack + self.products)
        self.equations = equations.scaled(1 / self.norms) + elastic.grouped(
            self.planes, equations.height
        )
        jacobian = in_units(model.jacobian, limits.scales)
        self.whitened, self.misses = (
            jacobian.scaled(model.precisions),
            model.precisions * model.offsets,
        )
        self.gradient = jacobian.combine(model.slopes, self.width)
        # No column's scale holds more standard errors than the whole sample does.
        self.highest_price = _PENALTY * np.sqrt((model.precisions**-2.0).sum())

    def solve(
        self,
        cost: Floats,
        prices: Floats,
        rows: Matrix,
        sides: Floats,
        hessian: Matrix | None = None,
    ) -> Step | None:
        """`sides - rows @ y` is in a second-order cone or, with a `hessian`, is not negative.

        `prices` are for breaking each product's row. The step's `budget_price` is the sum of
        the multipliers of the first two `rows`.
        """
        limits, width = self.limits, self.width + 2 * self.products
        rooms = np.r_[limits.down, limits.up] / np.tile(limits.scales, 2)
        prices = np.tile(prices, 2)
        quadratic = Matrix.zeros(0) if hessian is None else hessian
        quadratic = Matrix.sum([quadratic.where(quadratic.rows <= quadratic.columns)], width)
        for careful in (False, True):
            near = np.flatnonzero(rooms < (np.inf if careful else _FAR))
            lengths = np.maximum(rooms[near], 1.0)
            bounds = Matrix.picking(near % self.width, np.where(near < self.width, -1, 1) / lengths)
            slacks = Matrix.picking(np.arange(self.width, width), -1.0)
            first, signed = self.equations.height, len(near) + slacks.height
            last = clarabel.SecondOrderConeT if hessian is None else clarabel.NonnegativeConeT
            solution = solved_by_clarabel(
                by_column(quadratic, width),
                np.r_[cost, prices].tolist(),
                by_column(Matrix.stack((self.equations, bounds, slacks, rows)), width),
                np.concatenate(
                    (self.model.residuals / self.norms, rooms[near] / lengths, 0 * prices, sides)
                ).tolist(),
                [clarabel.ZeroConeT(first), clarabel.NonnegativeConeT(signed), last(rows.height)],
                _settings(self.search, careful),
            )
            move = np.array(solution.x[: self.width])
            if "Solved" not in str(solution.status) or (np.r_[-move, move] > rooms + 1e-3).any():
                continue
            duals, held = np.array(solution.z), np.zeros(self.width, bool)
            binding = duals[first : first + len(near)] > solution.s[first : first + len(near)]
            held[near[binding] % self.width] = True
            product_prices = duals[self.planes] / self.norms[self.planes]
            price = duals[first + signed :][:2].sum()
            slack = np.tile(self.tilted, 2) @ solution.x[self.width :]
            return Step(move * limits.scales, held, price, product_prices, slack)
        return None


def step_to_least_deviance(
    model: LocalModel, limits: Limits, search: Search, limit: tuple[Floats, float] | None
) -> Step | None:
    """`limit` is a further row and its upper side."""
    problem = _Subproblem(model, limits, search)
    whitened, width = problem.whitened, problem.width
    cost = problem.gradient + 2 * whitened.combine(problem.misses, width)
    hessian = whitened.transposed(width).substituted(whitened).scaled(2.0)
    rows, sides = Matrix.zeros(0), np.zeros(0)
    if limit is not None:
        row, side = limit[0] * limits.scales, limit[1] - limit[0] @ model.point
        rows, sides = sparse_row(row / np.abs(row).max()), np.array([side / np.abs(row).max()])
    prices = np.full(problem.products, problem.highest_price)
    found = problem.solve(cost, prices, rows, sides, hessian)
    return found and replace(found, budget_price=1.0)


def step_to_least_cost(
    model: LocalModel, limits: Limits, search: Search, cost: Floats, budget: float, spare: float
) -> Step | None:
    """Where the deviance is at most `budget`, which is `spare` more than its least."""
    problem = _Subproblem(model, limits, search)
    size = np.abs(cost * limits.scales).max() or 1.0
    # With t the deviance left for the squares, |u|^2 <= t is |(t - s, 2u sqrt(s))| <= t + s.
    left = (budget - model.terms.sum() - model.slopes @ model.offsets) / spare
    gradient, stretch = sparse_row(problem.gradient / spare), 2 / np.sqrt(spare)
    rows = Matrix.stack((gradient, gradient, problem.whitened.scaled(-stretch)))
    sides = np.r_[left + 1, left - 1, stretch * problem.misses]
    prices = _PENALTY * np.abs(cost).max() / size * problem.norms[problem.planes]
    solve = partial(problem.solve, cost * limits.scales / size, rows=rows, sides=sides)
    found = solve(prices.clip(max=problem.highest_price))
    # Within a rare group, a small break has a large effect, and can be worth its usual price.
    if found and found.slack > _BROKEN:
        firm = solve(np.where(problem.tilted, problem.highest_price, prices))
        found = firm if firm and firm.slack < found.slack / 2 else found
    return found and replace(
        found,
        budget_price=size * found.budget_price / spare,
        product_prices=size * found.product_prices,
    )
