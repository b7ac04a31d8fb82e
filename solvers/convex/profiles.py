"""The least value of a query over a program, for a given deviance: its profile.

Each step solves a local model. That finds the true minimum where the program is linear, and
otherwise a local one.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pocbounds.solvers.convex.cone_steps import (
    Limits,
    Step,
    step_to_least_cost,
    step_to_least_deviance,
)
from pocbounds.solvers.convex.local_model import Deviance, LocalModel
from pocbounds.solvers.convex.trust_region import TrustRegion
from pocbounds.solvers.matrix import Floats, Integers, Mask
from pocbounds.solvers.methods.search import Search, Unsolved
from pocbounds.solvers.program import Program

_STEPS = 40
_FAILURES = 5
_UNSETTLED = "the likelihood could not be profiled"
_SMALL_DEVIANCE = 0.05
# A local model may err by this share of the reach. The error's first order is then taken off.
_PRECISION = 0.025
# A denominator that has shrunk by this factor is on its way to zero.
_VANISHED = 1e-7
# So is a positive column that is below this, unless it is growing.
_RARE = 1e-5
# A reach below this share of the query's scale is lost in the conic solver's tolerance.
_NOISE = 1e-6
# A step that gains nothing, and multiplies the error by this, is taken back.
_ASTRAY = 10.0
# A product may be off by this share of its column's range.
_BROKEN = 0.1


@dataclass(frozen=True, eq=False)
class Objective:
    """`constant + numerator @ x`, or `numerator @ x / denominator @ x`. It is at least `floor`.

    An end that is only approached, as a positive column vanishes, is found to within `negligible`.
    """

    numerator: Floats
    denominator: Floats | None
    constant: float
    floor: float
    negligible: float

    def divisor(self, point: Floats) -> float:
        return 1.0 if self.denominator is None else float(self.denominator @ point)

    def __call__(self, point: Floats) -> float:
        return self.constant + float(self.numerator @ point) / self.divisor(point)

    def at_most(self, value: float) -> tuple[Floats, float]:
        """The row and upper side that say so. Dinkelbach's method minimises that row."""
        if self.denominator is None:
            return self.numerator, value - self.constant
        return self.numerator - value * self.denominator, 0.0


@dataclass(frozen=True, eq=False)
class Stop:
    """A point of a profile. `rooms` are the columns' distances to their bounds, zero if one binds.

    The value falls by `price` for each further unit of deviance: by nothing at the bottom. It was
    corrected for an `error` of the step that found it.
    """

    point: Floats
    means: Floats
    deviance: float
    rooms: Floats
    scales: Floats
    value: float = np.nan
    price: float = 0.0
    error: float = 0.0


class _Trial(NamedTuple):
    """Where a step ends. The local model's errors add `correction` to what it minimised.

    `stopped` marks the columns that the trust region held back, and `openness` is the region's.
    """

    stop: Stop
    correction: float
    stopped: Mask
    openness: float


class _Verdict(NamedTuple):
    """`unreliability` is a step's error over its gain."""

    stop: Stop
    final: bool = True
    unreliability: float = 0.0


class Profile:
    """The program has equations alone. Its `positive` columns may tend to zero, but not get there.

    Raises `Unsolved` where the steps do not settle.
    """

    def __init__(
        self, program: Program, deviance: Deviance, positive: Integers, search: Search
    ) -> None:
        self.program, self.deviance, self.search = program, deviance, search
        factors = deviance.means.factors
        multiplied = factors.columns[factors.lengths()[factors.rows] > 1]
        self._factors = np.union1d(program.products[:, 1], multiplied)
        self.convex = not len(program.products)
        self._positive = positive[:0] if self.convex else positive

    def model_at(self, point: Floats, centre: Floats) -> LocalModel:
        return LocalModel.of(self.program, self.deviance, self._positive, point, centre)

    def _trial(self, model: LocalModel, step: Step, scales: Floats, region: TrustRegion) -> _Trial:
        program = self.program
        point = np.clip(model.point + step.move, program.lower, program.upper)
        means = self.deviance.means.at(point)[0]
        terms = self.deviance.terms(means)[0]
        misses = step.budget_price * (terms - model.predicted_terms(step.move))
        # Products that imply one another get huge prices, so only their sum means anything.
        priced = float(step.product_prices @ program.product_excess(point))
        error = np.abs(misses).sum() + abs(priced)
        rooms = np.minimum(np.minimum(point - program.lower, program.upper - point), 1.0)
        rooms[rooms < np.where(step.held, 1e-3, 1e-8) * scales] = 0.0
        stopped = step.held & (rooms > 0)
        stop = Stop(
            point, means, float(terms.sum()), rooms, scales, price=step.budget_price, error=error
        )
        return _Trial(stop, misses.sum() + priced, stopped, region.openness(step.move, stopped))

    def _keeps_products(self, stop: Stop) -> bool:
        sizes = stop.scales[self.program.products[:, 0]]
        return bool(
            (np.abs(self.program.product_excess(stop.point)) <= _BROKEN * sizes + 1e-12).all()
        )

    def _descend(
        self,
        last: Stop,
        anchor: Floats,
        solve: Callable[[LocalModel, Limits, Stop], Step | None],
        judge: Callable[[_Trial, Stop], _Verdict],
    ) -> Stop:
        """The deviance is expanded at the `last` means, and nearer `anchor` on failure."""
        region, centre = TrustRegion(self.program.width, self._factors), last.means
        failures, error = 0, np.inf
        for _ in range(_STEPS):
            self.search.proceed("finding the confidence interval", grace=0.0)
            model = self.model_at(last.point, centre)
            limits = region.limits(model)
            if (step := solve(model, limits, last)) is None:
                if (failures := failures + 1) > _FAILURES:
                    break
                centre = (centre + anchor) / 2
                region.widen()
                continue
            means, least = centre + model.change(step.move), self.deviance.trusted(centre)
            if (means < least).any():
                centre = np.maximum(means, least.clip(0))
                continue
            trial = self._trial(model, step, limits.scales, region)
            stop, final, unreliability = judge(trial, last)
            if final:
                return stop
            if step.slack > _BROKEN:  # The region is too small to mend the products.
                region.widen()
            else:
                region.adapt(step.move, trial.stopped, unreliability)
            if not self.convex and unreliability > 1 and stop.error > _ASTRAY * error:
                error *= _ASTRAY  # The step is tried again in the smaller region.
            else:
                last, centre, error = stop, stop.means, stop.error
        raise Unsolved(_UNSETTLED)

    def fitted(self, point: Floats) -> Stop:
        """The least deviance, from a point of the program. Often that point has none."""
        model = self.model_at(point, self.deviance.observed)
        means = self.deviance.observed + model.offsets
        deviance = float(self.deviance.terms(means)[0].sum())
        if deviance + np.abs(model.residuals).sum() > 1e-4:
            return self.closest(point, self.deviance.observed)
        # No bound holds the fit back, so each column has the room that the rows leave it.
        scales = model.scales()
        return Stop(point, means, deviance, scales, scales)

    def closest(
        self, point: Floats, centre: Floats, limit: tuple[Floats, float] | None = None
    ) -> Stop:
        """The least deviance, from a point near it. `limit` is a further row and its upper side."""

        def judge(trial: _Trial, last: Stop) -> _Verdict:
            gain = abs(last.deviance - trial.stop.deviance)
            exact = self.convex and not trial.stopped.any()
            settled = exact or min(gain, trial.stop.deviance) < _SMALL_DEVIANCE
            final = settled and trial.stop.error < 2 * _SMALL_DEVIANCE
            return _Verdict(trial.stop, final, trial.stop.error / max(gain, 1e-9))

        def solve(model: LocalModel, limits: Limits, last: Stop) -> Step | None:
            return step_to_least_deviance(model, limits, self.search, limit)

        start = Stop(point, centre, np.inf, point, point)
        return self._descend(start, self.deviance.observed, solve, judge)

    def lowest(self, objective: Objective, fit: Stop, spare: float, start: Stop) -> Stop:
        """The least value where the deviance is at most `spare` above the `fit`'s."""
        budget, used = fit.deviance + spare, start.deviance - fit.deviance
        # A profile is nearly straight in the root of the deviance.
        stretch = min(np.sqrt(spare / max(used, 1e-9)), 1.0)
        centre = fit.means + stretch * (start.means - fit.means)
        usual = objective.divisor(start.point)
        linear = self.convex and objective.denominator is None

        def judge(trial: _Trial, last: Stop) -> _Verdict:
            stop, divisor = trial.stop, objective.divisor(trial.stop.point)
            if divisor <= _VANISHED * usual:
                top = float(objective.numerator @ stop.point)
                if stop.error > _PRECISION * max(abs(top), 1e-3 * usual):
                    return _Verdict(replace(last, point=stop.point, means=stop.means), False, 1.0)
                if top < -1e-3 * usual:
                    return _Verdict(replace(stop, value=objective.floor, price=0.0))
                if last.point is start.point:
                    raise Unsolved(_UNSETTLED)
                return _Verdict(last)  # No ratio is below the last one.
            found = objective(stop.point) + float(trial.correction) / divisor
            gain = last.value - found
            price, error = stop.price / divisor, stop.error / divisor
            noise = _NOISE * float(np.abs(objective.numerator * stop.scales).max()) / divisor
            if vanishing := (stop.point < np.minimum(2 * last.point, _RARE))[self._positive].any():
                noise = max(noise, objective.negligible / _PRECISION)
            # The price foretells the reach, unless broken products have inflated it.
            foretold = min(2 * spare * price, max(abs(fit.value), 1.0))
            drop = min(max(foretold, fit.value - found), fit.value - objective.floor)
            reach = float(max(drop, noise, 1e-300))
            at_floor = found - objective.floor <= 1e-3 * reach
            sloping = 2 * spare * price > 1e-2 * reach and not at_floor
            # A small gain says little where the trust region has kept it small.
            small = _PRECISION * reach * min(trial.openness, 1.0) / 2
            steady = abs(gain) <= small and last.error <= 4 * _PRECISION * reach
            settled = (linear and not trial.stopped.any()) or at_floor or steady
            within = sloping or stop.deviance <= budget + 0.1 * spare
            spent = budget if sloping else stop.deviance  # The correction has allowed for the rest.
            value = objective.floor if at_floor else found
            stop = replace(stop, deviance=spent, value=value, price=price * sloping, error=error)
            # At the bottom nothing has a price, so broken products would go unnoticed.
            sound = sloping or self._keeps_products(stop)
            final = settled and within and sound and error <= _PRECISION * reach
            if final and vanishing:  # The further steps' gains would add up to less than this one.
                stop = replace(stop, value=max(value - max(gain, 0.0) - error, objective.floor))
            return _Verdict(stop, final, error / gain if gain > 0 else np.inf)

        def solve(model: LocalModel, limits: Limits, last: Stop) -> Step | None:
            cost = objective.at_most(max(last.value, objective.floor))[0]
            return step_to_least_cost(model, limits, self.search, cost, budget, spare)

        return self._descend(
            replace(start, means=centre, price=0.0, error=0.0), fit.means, solve, judge
        )
