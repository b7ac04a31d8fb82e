"""Cross-fitted ends of any query: sums as they are, and ratios and products from their parts."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from pocbounds.core.bands import for_upper_end
from pocbounds.core.events import Event
from pocbounds.core.quantities import P, Product, Quantity, Ratio
from pocbounds.core.ranges import Range, product_range, ratio_range, value_range
from pocbounds.formulations.constraints.fractions import ImpossibleCondition
from pocbounds.inference.records.estimator import EstimatedEnd, Estimator, total
from pocbounds.solvers.methods.unbounded_ratios import odds

# The share of its reach by which a part's end is moved, to see how much it counts.
_NUDGE = 1e-4


class LowerEnd(NamedTuple):
    """`limit(tail)` is the confidence limit below the `estimate`. Either may be infinite."""

    estimate: float
    error: float
    limit: Callable[[float], float]


def _of_sum(end: EstimatedEnd) -> LowerEnd:
    return LowerEnd(end.estimate, end.error, lambda tail: end.estimate - end.reach(tail))


def _with_error(estimate: float, limit: Callable[[float], float]) -> LowerEnd:
    error = estimate - limit(0.16)  # About one standard error.
    return LowerEnd(estimate, error if math.isfinite(error) else 0.0, limit)


def _as_one_ratio(estimator: Estimator, query: Quantity, sign: float) -> LowerEnd | None:
    """For N / D under one condition, from the share N / (N + D). It keeps what links the two."""
    levels, (top, bottom) = estimator.model.whole.levels, query.fraction()
    conditions = {term.given for term in query.measures()}
    lowest, highest = value_range(query, levels)
    side, start = (1.0, lowest) if math.isfinite(lowest) else (-1.0, highest)
    simple = top.linear and bottom.linear and len(conditions) == 1 and math.isfinite(start)
    if not simple or value_range(bottom, levels)[0] < 0:
        return None

    given = conditions.pop()
    weights: dict[Event, list[float]] = {}
    for at, part in enumerate((side * (top - start * bottom), bottom)):
        for weight, term in (part - part.constant + part.constant * P(given)).probabilities(levels):
            weights.setdefault(term.event & given, [0.0, 0.0])[at] += weight
    above, below = np.array(list(weights.values())).T
    choosers = estimator.choosers(list(weights))

    turn = sign * side
    share = estimator.ratio(
        choosers, lambda level: turn * above - level * (above + below), *sorted((0.0, turn))
    )
    if share.vanishes:
        raise ImpossibleCondition.of(query)

    def ratio(found: float) -> float:
        return sign * (start + side * odds(turn * found))

    return _with_error(ratio(share.estimate), lambda tail: ratio(share.limit(tail)))


def _span(quantity: Quantity, of_sum: Callable[[Quantity], Range]) -> Range:
    """By interval arithmetic, from the range of each sum of terms that have one condition."""
    sums: dict[Event, Quantity] = {}
    spans = [(quantity.constant, quantity.constant)]
    for weight, term in quantity.terms:
        if isinstance(term, Product | Ratio):
            combined = product_range if isinstance(term, Product) else ratio_range
            sides = combined(_span(term.left, of_sum), _span(term.right, of_sum))
            spans.append(product_range((weight, weight), sides))
        else:
            sums[term.given] = sums.get(term.given, Quantity()) + Quantity(((weight, term),))
    lower, upper = map(sum, zip(*spans, *map(of_sum, sums.values()), strict=True))
    return lower, upper


class _Parts:
    """Bounds each sum in a query by itself, which is valid whatever links them."""

    def __init__(self, estimator: Estimator, query: Quantity) -> None:
        self.query, self._estimator = query, estimator
        self._ends: dict[tuple[Quantity, int], EstimatedEnd] = {}

    def value(self, sign: float, moves: dict[tuple[Quantity, int], float]) -> float:
        """The lower end of `sign` times the query, with some parts' ends moved outward."""

        def of_sum(part: Quantity) -> Range:
            if (part, 0) not in self._ends:
                self._ends[part, 0], self._ends[part, 1] = self._estimator.ends(part)
            low, high = (self._ends[part, at].estimate - moves.get((part, at), 0) for at in (0, 1))
            return min(low, -high), max(low, -high)

        lower, upper = _span(self.query, of_sum)
        return lower if sign > 0 else -upper

    def limit(self, sign: float, tail: float) -> float:
        """All parts move by one share of their reach: the share at which their errors add up."""
        estimate = self.value(sign, {})
        reaches = {key: end.reach(tail) for key, end in self._ends.items()}
        effects = {
            key: (estimate - self.value(sign, {key: _NUDGE * reach})) / _NUDGE
            for key, reach in reaches.items()
        }
        counted = [
            EstimatedEnd(0.0, 0.0, self._ends[key].score, partial(lambda size, _: size, effect))
            for key, effect in effects.items()
            if effect > 0
        ]
        whole, share = sum(each.reach(tail) for each in counted), 1.0
        if counted and math.isfinite(whole):
            share = total(counted, 0.0).reach(tail) / whole
        return min(self.value(sign, {key: share * each for key, each in reaches.items()}), estimate)


def _composed(estimator: Estimator, query: Quantity, sign: float) -> LowerEnd:
    if end := _as_one_ratio(estimator, query, sign):
        return end
    parts = _Parts(estimator, query)
    return _with_error(parts.value(sign, {}), partial(parts.limit, sign))


def lower_ends(estimator: Estimator, query: Quantity) -> list[LowerEnd]:
    """Of the query and of its negative."""
    if query.linear:
        return list(map(_of_sum, estimator.ends(query)))
    upper = for_upper_end(query, estimator.model.whole.levels)
    return [_composed(estimator, query, 1.0), _composed(estimator, upper, -1.0)]
