"""Confidence intervals for the whole identified interval, by profiling the likelihood.

A value is ruled out if every distribution that gives it has too large a deviance. Each end is
tested at half the risk, by the refined conditional chi-square test of Cox and Shi (2023): its
degrees of freedom are the constraints that bind. Where one binds and no other is near, that gives
Wilks's interval.
"""

import time
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from pocbounds.core.statistics import chi_square_quantile
from pocbounds.errors import InputError, PocboundsError, TimeLimitError
from pocbounds.formulations.formulation import JunctionTree
from pocbounds.formulations.policies import Likelihood, WithinLimits
from pocbounds.formulations.task import Formulated, Task
from pocbounds.inference.bounds.ends import Ends, query_range, solve
from pocbounds.inference.samples.deviance import SampledProgram
from pocbounds.inference.samples.nuisances import with_observed_propensity
from pocbounds.inference.samples.starts import any_start, carried_over, require_best_integers
from pocbounds.precision import TOLERANCE
from pocbounds.reporting.views import Pair
from pocbounds.solvers.convex.faces import face_at
from pocbounds.solvers.convex.local_model import with_slack_values, with_slacks
from pocbounds.solvers.convex.profiles import Objective, Profile, Stop
from pocbounds.solvers.matrix import Floats
from pocbounds.solvers.methods.reductions import relaxation, with_integers_fixed
from pocbounds.solvers.methods.search import End, Infeasible, Search, Unsolved
from pocbounds.solvers.program import Program
from pocbounds.solvers.tolerances import END_GAP

# A constraint that is more standard errors away than this adds more deviance than it would allow.
_NEAR = 2.0
# A ratio that has grown by this factor stands for an infinite one.
_HUGE = 1e3
# A deviance that leaves the tables all but as they were fitted.
_SLIGHT = 0.05
# Where a profile fails, limits on every cell get this share of the risk, and these seconds and gap.
_BOX_RISK, _BOX_SECONDS, _BOX_GAP = 0.1, 3.0, 1e-4


class _Limit(NamedTuple):
    """A lower confidence limit, and the reason if it had to be wider than the method's own."""

    value: float
    reason: str = ""


def _limit(profile: Profile, objective: Objective, fit: Stop, risk: float) -> _Limit:
    """The least value that the test, at half the risk, does not rule out."""
    wilks = chi_square_quantile(risk, 1)
    first = profile.lowest(objective, fit, wilks, fit)
    if not first.price:
        return _Limit(first.value)
    binding, distance = face_at(profile, first, fit)
    refined = chi_square_quantile(risk * NormalDist().cdf(distance), 1)

    def allowed(freedom: int) -> float:
        return chi_square_quantile(risk / 2, freedom) if freedom > 1 else refined

    def beyond(stop: Stop, freedom: int) -> float:
        """A profile is convex in the deviance, so its tangent errs outward."""
        return stop.value - stop.price * max(allowed(freedom) + fit.deviance - stop.deviance, 0.0)

    # More constraints may bind further out, and allow more deviance. So come in from beyond them.
    freedom = 2 * binding + 6 if binding > 1 or distance < _NEAR else 1
    stop, outward, safe = first, True, beyond(first, freedom)
    while freedom > 1:
        try:
            stop = tested = profile.lowest(objective, fit, allowed(freedom), stop)
            if not stop.price:  # The test of the very least value is that of one just above it.
                level = max(0.99 * stop.value + 0.01 * first.value, -_HUGE * (1 + abs(first.value)))
                tested = profile.closest(stop.point, stop.means, objective.at_most(level))
                tested = replace(tested, value=level)
        except Unsolved as error:
            return _Limit(safe, str(error))
        found = face_at(profile, tested, fit).binding
        spent = allowed(freedom) if stop.price else tested.deviance - fit.deviance
        outward = outward and found >= freedom and stop.price > 0
        if not outward and (spent <= allowed(found) or freedom == binding):
            return _Limit(beyond(stop, found))
        freedom = 2 * found if outward else max(min(found, freedom - 1), binding)
        stop, safe = tested, beyond(stop, freedom)
    return _Limit(beyond(first, 1))


class _Likelihood:
    """The model in which samples constrain nothing, and the profiles of its query."""

    def __init__(self, task: Task, ends: Ends, risk: float, search: Search) -> None:
        self.model: Formulated = JunctionTree().build(task)
        self.ends, self.risk, self.search = ends, risk, search
        self.sampled = SampledProgram(self.model)

    def _fitted(self, program: Program, start: Floats) -> tuple[Profile, Stop]:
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
    def _relaxed(self) -> tuple[Profile, Stop]:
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

    def _convex_limit(self, end: End, sign: float, floor: float, risk: float) -> _Limit:
        profile, fit = self._relaxed
        objective = self._objective(profile, sign, floor)
        return _limit(profile, objective, replace(fit, value=end.bound), risk)

    def _local_limit(self, end: End, sign: float, floor: float) -> _Limit:
        """As far beyond the bound as the profile reaches beyond the value that was attained."""
        if end.point is None:
            raise Unsolved("no distribution was found that attains that end")
        program, start = self.sampled.program, self._start(end.point)
        profile, fit = self._fitted(with_integers_fixed(program, start), start)
        objective, fit = self._objective(profile, sign, floor), replace(fit, value=end.value)
        if self.ends.formulated.program.violation(end.point) > TOLERANCE:  # It is a relaxation's.
            near = profile.lowest(objective, fit, _SLIGHT, fit)
            fit = replace(fit, point=near.point, value=near.value + 2 * _SLIGHT * near.price)
        value, reason = _limit(profile, objective, fit, self.risk)
        if len(program.integers) and value > floor:
            cost = objective.at_most(value)[0][: program.width]
            require_best_integers(self.sampled.boxed(fit.means), start, cost, self.search)
        return _Limit(value - max(fit.value - end.bound, 0.0), reason)

    @cached_property
    def _boxed(self) -> Ends:
        """The bounds where each cell lies within simultaneous limits."""
        task, search = self.model.task, self.search
        model = JunctionTree().build(task.with_samples(WithinLimits(_BOX_RISK * self.risk)))
        deadline = min(search.deadline, time.monotonic() + _BOX_SECONDS)
        search = replace(search, deadline=deadline, gap=_BOX_GAP)
        return solve(model, task.query, search, query_range(task.query, task.study))

    def _wider_limit(self, end: End, sign: float, floor: float) -> float:
        """The better of the relaxation's profile and the box, which share this end's risk."""
        limits, failures = [floor], (Unsolved, Infeasible, PocboundsError)
        if not self.sampled.program.linear:
            with suppress(*failures):
                risk = (1 - 2 * _BOX_RISK) * self.risk
                limits.append(self._convex_limit(end, sign, floor, risk).value)
        if self.search.remaining > 0:
            with suppress(*failures):
                limits.append(self._boxed.pair[sign < 0].bound)
        return max(limits)

    def limit(self, end: End, sign: float, floor: float) -> _Limit:
        """Of `sign` times the query."""
        try:
            if self.sampled.program.linear:
                return self._convex_limit(end, sign, floor, self.risk)
            return self._local_limit(end, sign, floor)
        except (Unsolved, TimeLimitError) as error:
            reason = "time ran out" if self.search.remaining <= 0 else str(error)
        return _Limit(self._wider_limit(end, sign, floor), reason)


def confidence_interval(
    stated: Task, ends: Ends, confidence: float, estimate: Pair, search: Search
) -> tuple[Pair, list[str]]:
    """It always holds the `estimate`. The notes say where it fell back on something wider."""
    study, query = stated.study, stated.query
    for table in study.tables:
        if table.sample and table.design_effect is None:
            raise InputError(
                f"There is no confidence interval: the counts of {table.name} are not whole "
                "numbers, so its sample size is unknown. Give the records, with `weight`."
            )
    task = stated.with_tolerance(ends.formulated.task.tolerance).with_samples(Likelihood())
    likelihood = _Likelihood(with_observed_propensity(task), ends, 1 - confidence, search)
    lowest, highest = query_range(query, study)
    limits, notes = [], []
    for name, end, sign, floor, bound in (
        ("lower", ends.low, 1.0, lowest, estimate[0]),
        ("upper", ends.high, -1.0, -highest, -estimate[1]),
    ):
        limit, reason = likelihood.limit(end, sign, floor) if bound > floor else _Limit(floor)
        # Other arguments can prove a bound that the program itself does not.
        if not reason and end.bound - end.value > 0.3 * (bound - limit) > 10 * END_GAP:
            reason = "it rests on a relaxation of the diagram"
        if reason:
            notes.append(f"The {name} confidence limit is wider than it need be: {reason}.")
        limits.append(sign * min(max(limit, floor), bound))
    return (limits[0], limits[1]), notes
