"""The cross-fitted estimate of a query's ends, under one design."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial, reduce
from operator import add

import numpy as np

from pocbounds.core.bands import for_upper_end
from pocbounds.core.events import CERTAIN, Event
from pocbounds.core.quantities import Quantity
from pocbounds.formulations.constraints.fractions import ImpossibleCondition
from pocbounds.inference.bounds.ends import query_range
from pocbounds.inference.records.blocks import Blocks
from pocbounds.inference.records.duals import Choice, Chooser
from pocbounds.inference.records.folds import Predictions
from pocbounds.inference.records.kinds import Kinds
from pocbounds.inference.records.pooling import Profiles
from pocbounds.inference.records.ratios import RatioEnd
from pocbounds.inference.records.scores import Score, Splits, scored
from pocbounds.inference.records.ties import contested
from pocbounds.inference.records.unit_program import UnitModel
from pocbounds.solvers.matrix import Floats, Integers
from pocbounds.solvers.methods.search import Search

# How many typical profiles of a fold are solved for: for each cell of the tables, and at least.
_TYPICAL_BY_CELL, _FEWEST_TYPICAL = 8, 16
# The columns of one fold's programs: for each profile, and the limits on their total.
_COLUMNS_BY_PROFILE, _COLUMNS = 32, (8_192, 65_536)


@dataclass(frozen=True)
class Conditioned:
    """The terms of a query that have one condition, and the values that their sum can take."""

    given: Event
    events: tuple[Event, ...]
    weights: tuple[float, ...]
    lowest: float
    highest: float

    def cost(self, sign: float, level: float) -> Floats:
        """Of the events and then the condition, in sign * N - level * D."""
        return np.r_[sign * np.array(self.weights), -level]

    def span(self, sign: float) -> tuple[float, float]:
        return (self.lowest, self.highest) if sign > 0 else (-self.highest, -self.lowest)


def parts_of(query: Quantity, model: UnitModel) -> Iterator[Conditioned]:
    for given in dict.fromkeys(term.given for _, term in query.linear_terms()):
        own = Quantity(tuple(each for each in query.linear_terms() if each[1].given == given))
        weights, terms = zip(*own.probabilities(model.whole.levels), strict=True)
        events = tuple(term.event & given for term in terms)
        yield Conditioned(given, events, weights, *query_range(own, model.whole))


class EventBounds:
    """Chooses duals that bound sums of some events' probabilities, for some profiles."""

    def __init__(
        self,
        model: UnitModel,
        splits: Splits,
        events: Sequence[Event],
        profiles: Profiles,
        search: Search,
    ) -> None:
        values = dict(zip(model.design.covariates, profiles.values.T, strict=True))
        self.kinds = Kinds.sort(events, values, model.whole.levels, len(profiles))
        self.blocks = Blocks(
            model.program(self.kinds.events), splits.pool, search, model.restricts_tables
        )

    def chooser(
        self, predictions: Predictions, masses: Floats, profiles: Integers, typical: int = 0
    ) -> Chooser:
        columns = int(np.clip(_COLUMNS_BY_PROFILE * len(profiles), *_COLUMNS))
        affordable = max(columns // self.blocks.unit.program.width, _FEWEST_TYPICAL)
        typical = min(typical or _TYPICAL_BY_CELL * predictions.shares.shape[1], affordable)
        kinds = self.kinds.of[profiles]
        return Chooser(self.blocks, predictions, masses, kinds, self.kinds.index, typical)


@dataclass(frozen=True, eq=False)
class EstimatedEnd:
    """A lower end. `reach(tail)` is how far below it the confidence limit lies."""

    estimate: float
    error: float
    score: Score
    reach: Callable[[float], float]


def total(ends: Sequence[EstimatedEnd], constant: float) -> EstimatedEnd:
    """The reaches of the parts add up as their errors do."""

    def reach(tail: float) -> float:
        reaches = [(each.reach(tail), each.score) for each in ends]
        noisy = [score * (size / score.error) for size, score in reaches if score.error > 1e-14]
        steady = sum(size for size, score in reaches if score.error <= 1e-14)
        joint = reduce(add, noisy).error if noisy else 0.0
        return max(joint + steady, *(size for size, _ in reaches))

    error = sum(each.error for each in ends)
    return EstimatedEnd(constant + sum(each.estimate for each in ends), error, ends[0].score, reach)


class Estimator:
    def __init__(self, model: UnitModel, splits: Splits, search: Search) -> None:
        self.model, self.splits, self.search = model, splits, search

    def choosers(self, events: Sequence[Event]) -> list[Chooser]:
        """For the population's events and then these, in each fold."""
        limits, pool = self.model.limits, self.splits.pool
        every = (*(limits.events if limits else ()), *events)
        bounds = EventBounds(self.model, self.splits, every, pool.profiles, self.search)
        return [
            bounds.chooser(each.predictions, each.masses, each.profiles)
            for each in self.splits.folds
        ]

    def _choice(self, weights: Floats, chooser: Chooser) -> Choice:
        limits = self.model.limits
        if limits is None:
            return chooser.lower_bound(weights)
        return chooser.under_limits(np.r_[np.zeros(len(limits.events)), weights], limits)

    def score(self, choosers: Sequence[Chooser], weights: Floats) -> Score:
        return scored(self.splits, (self._choice(weights, each) for each in choosers))

    def _tests(self, choosers: Sequence[Chooser], weights: Floats) -> float:
        """How many tests a confidence limit amounts to."""
        return 1 + contested(choosers[0], partial(self._choice, weights))

    def ratio(
        self,
        choosers: Sequence[Chooser],
        cost: Callable[[float], Floats],
        lowest: float,
        highest: float,
    ) -> RatioEnd:
        """`cost(t)` weighs the events in N - t D."""
        return RatioEnd(
            lambda level: self.score(choosers, cost(level)),
            lambda level: self._tests(choosers, cost(level)),
            lowest,
            highest,
        )

    def _end(self, part: Conditioned, choosers: Sequence[Chooser], sign: float) -> EstimatedEnd:
        lowest, highest = part.span(sign)
        if part.given == CERTAIN or lowest == highest:
            score = self.score(choosers, part.cost(sign, 0.0))
            tests = cache(partial(self._tests, choosers, part.cost(sign, 0.0)))
            estimate = min(max(score.estimate, lowest), highest)
            # An estimate past the range is drawn back to it, and its limit goes with it.
            return EstimatedEnd(
                estimate,
                score.error,
                score,
                lambda tail: min(score.estimate - score.limit(tail / tests()), estimate - lowest),
            )
        ratio = self.ratio(choosers, partial(part.cost, sign), lowest, highest)
        if ratio.vanishes:
            raise ImpossibleCondition(part.given)
        return EstimatedEnd(
            ratio.estimate,
            ratio.error,
            ratio.at(ratio.estimate),
            lambda tail: ratio.estimate - ratio.limit(tail),
        )

    def ends(self, query: Quantity) -> list[EstimatedEnd]:
        """The lower ends of the query and of its negative."""
        queries = query, for_upper_end(query, self.model.whole.levels)
        parts = {
            own: [
                (each, self.choosers((*each.events, each.given)))
                for each in parts_of(own, self.model)
            ]
            for own in dict.fromkeys(queries)
        }
        return [
            total([self._end(*each, sign) for each in parts[own]], sign * query.constant)
            for own, sign in zip(queries, (1.0, -1.0), strict=True)
        ]
