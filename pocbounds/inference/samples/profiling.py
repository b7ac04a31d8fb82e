"""The limits of a query's ends, from the profiles of the samples' likelihood."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from pocbounds.core.statistics import chi_square_quantile
from pocbounds.formulations.formulation import JunctionTree
from pocbounds.formulations.task import Formulated, Task
from pocbounds.inference.bounds.ends import Ends
from pocbounds.inference.samples.critical_values import Limit, tested_limit
from pocbounds.inference.samples.deviance import SampledProgram
from pocbounds.inference.samples.starts import (
    any_start,
    balanced,
    carried_over,
    require_best_integers,
)
from pocbounds.precision import TOLERANCE
from pocbounds.solvers.convex.local_model import with_slack_values, with_slacks
from pocbounds.solvers.convex.profiles import Objective, Profile, Stop
from pocbounds.solvers.matrix import Floats
from pocbounds.solvers.methods.reductions import relaxation, with_integers_fixed
from pocbounds.solvers.methods.search import End, Search, Unsolved
from pocbounds.solvers.program import Program
from pocbounds.solvers.tolerances import END_GAP

# A deviance that leaves the tables all but as they were fitted.
_SLIGHT = 0.05
# Another branch counts if it reaches this much further.
_FURTHER = 0.05
# Where a group is rarer than the first, a start moves some of the way to a balanced one.
_VANISHING, _NUDGES = 1e-4, (1e-3, 0.1)

_Fitted = tuple[Profile, Stop]


class Profiles:
    """Of the model in which samples constrain nothing. A limit is below `sign` times the query."""

    def __init__(self, task: Task, ends: Ends, search: Search) -> None:
        self.model: Formulated = JunctionTree().build(task)
        self.ends, self.search = ends, search
        self.sampled = SampledProgram(self.model)
        self._local_fits: dict[bytes, _Fitted] = {}

    def _fitted(self, program: Program, start: Floats) -> _Fitted:
        sampled, slackened = self.sampled, with_slacks(program)
        profile = Profile(slackened, sampled.deviance, np.unique(sampled.groups), self.search)
        start = with_slack_values(program, start).clip(slackened.lower, slackened.upper)
        fit = profile.fitted(start)
        # A local search must begin where the end is attained.
        return profile, fit if profile.convex else replace(fit, point=start)

    def _start(self, point: Floats) -> Floats:
        found = carried_over(self.ends.formulated, point, self.model, self.search)
        return self.sampled.with_shares(found)

    @cached_property
    def _relaxed(self) -> _Fitted:
        """One fit serves both ends, as the profile is convex."""
        sampled, point = self.sampled, self.ends.low.point
        program = relaxation(sampled.program)
        if point is None or not sampled.program.linear:
            return self._fitted(program, any_start(program, sampled.deviance.means, self.search))
        return self._fitted(program, self._start(point))

    def _objective(self, profile: Profile, sign: float, floor: float) -> Objective:
        model, columns, one = self.model, profile.program.width, np.ones(1)
        top = model.numerator.combine(one, columns)
        bottom = None if model.denominator is None else model.denominator.combine(one, columns)
        width = np.nan_to_num(-self.ends.high.bound - self.ends.low.bound, posinf=0.0)
        return Objective(sign * top, bottom, sign * model.constant, floor, 1e-4 * width)

    def convex_limit(self, end: End, sign: float, floor: float, risk: float) -> Limit:
        """Over the program's linear relaxation."""
        profile, fit = self._relaxed
        objective = self._objective(profile, sign, floor)
        fit = replace(fit, value=end.bound)
        first = profile.lowest(objective, fit, chi_square_quantile(risk, 1), fit)
        return tested_limit(profile, objective, fit, first, risk)

    def _local_fit(self, point: Floats) -> _Fitted:
        """At a point of the bounds' program."""
        if (key := point.tobytes()) not in self._local_fits:
            start = self._start(point)
            program = with_integers_fixed(self.sampled.program, start)
            self._local_fits[key] = self._fitted(program, start)
        return self._local_fits[key]

    @cached_property
    def _balanced(self) -> Floats | None:
        source, points = self.ends.formulated, [end.point for end in self.ends.pair]
        with suppress(Unsolved):
            if len(source.positive):
                return balanced(source, [each for each in points if each is not None], self.search)
        return None

    def _inside(self, fit: Stop) -> Stop:
        """A start that has come back a little from a group that vanishes."""
        groups = self.sampled.groups
        if fit.point[groups].min(initial=1.0) >= _VANISHING or self._balanced is None:
            return fit
        inner = self._local_fit(self._balanced)[1].point
        share = np.clip(_VANISHING / inner[groups].min(), *_NUDGES)
        return replace(fit, point=fit.point + share * (inner - fit.point))

    def _other_starts(self, end: End) -> Iterator[Stop]:
        """An end is the best of several branches, and noise can swap them.

        One that is reached as a group vanishes even stands still, while its rival moves.
        """
        other = self.ends.high if end is self.ends.low else self.ends.low
        for point in (self._balanced, other.point):
            if point is not None and (point != end.point).any():
                with suppress(Unsolved):
                    yield self._inside(self._local_fit(point)[1])

    def _floored(self, profile: Profile, start: Stop) -> Profile:
        """The profile, where groups stay large enough for its steps to be precise."""
        if self._balanced is None:
            return profile
        groups, lower = np.unique(self.sampled.groups), profile.program.lower.copy()
        inner = self._local_fit(self._balanced)[1].point
        lower[groups] = np.minimum(_NUDGES[0] * inner, start.point)[groups]
        return Profile(replace(profile.program, lower=lower), profile.deviance, groups, self.search)

    def _rival_limits(
        self, end: End, profile: Profile, objective: Objective, fit: Stop, first: Stop, risk: float
    ) -> Iterator[Limit]:
        """From the other starts that reach further than the end's own has, which is to `first`."""
        wilks = chi_square_quantile(risk, 1)
        for start in self._other_starts(end):
            if objective.divisor(start.point) <= 0:
                continue
            with suppress(Unsolved):
                floored = self._floored(profile, start)
                own = replace(start, deviance=fit.deviance, value=fit.value)
                start = replace(start, value=objective(start.point))
                rival = floored.lowest(objective, own, wilks, start)
                if rival.value < first.value - _FURTHER * (fit.value - first.value):
                    first = rival
                    yield tested_limit(floored, objective, own, rival, risk)

    def local_limit(self, end: End, sign: float, floor: float, risk: float) -> Limit:
        """As far beyond the bound as the profile reaches beyond the value that was attained."""
        if end.point is None:
            raise Unsolved("no distribution was found that attains that end")
        (profile, fit), program = self._local_fit(end.point), self.sampled.program
        objective, fit = self._objective(profile, sign, floor), replace(fit, value=end.value)
        start, wilks = fit.point[: program.width], chi_square_quantile(risk, 1)
        if self.ends.formulated.program.violation(end.point) > TOLERANCE:  # It is a relaxation's.
            near = profile.lowest(objective, fit, _SLIGHT, fit)
            fit = replace(fit, point=near.point, value=near.value + 2 * _SLIGHT * near.price)
        first = profile.lowest(objective, fit, wilks, self._inside(fit))
        doubt = (
            10 * objective.negligible + END_GAP * max(abs(fit.value), 1) + wilks * first.price / 2
        )
        if first.value > fit.value + doubt:
            raise Unsolved("the profile lost the distribution that attains that end")
        limit = tested_limit(profile, objective, fit, first, risk)
        if limit.value > floor and len(program.integers):
            cost = objective.at_most(limit.value)[0][: program.width]
            require_best_integers(self.sampled.boxed(fit.means), start, cost, self.search)
        elif limit.value > floor:
            limit = min([limit, *self._rival_limits(end, profile, objective, fit, first, risk)])
        return limit._replace(value=limit.value - max(fit.value - end.bound, 0.0))
