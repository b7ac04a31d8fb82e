"""Confidence intervals for the whole identified interval, by profiling the likelihood."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from pocbounds.errors import InputError, PocboundsError, TimeLimitError
from pocbounds.formulations.formulation import JunctionTree
from pocbounds.formulations.policies import Likelihood, WithinLimits
from pocbounds.formulations.task import Task
from pocbounds.inference.bounds.ends import Ends, query_range, solve
from pocbounds.inference.samples.critical_values import Limit
from pocbounds.inference.samples.nuisances import with_observed_propensity
from pocbounds.inference.samples.profiling import Profiles
from pocbounds.reporting.views import Pair
from pocbounds.solvers.methods.search import End, Infeasible, Search, Unsolved
from pocbounds.solvers.tolerances import END_GAP

# Where a profile fails, limits on every cell get this share of the risk, and these seconds and gap.
_BOX_RISK, _BOX_SECONDS, _BOX_GAP = 0.1, 3.0, 1e-4


class _Limits:
    """Lower limits of `sign` times the query, which is at least the `floor`."""

    def __init__(self, task: Task, ends: Ends, risk: float, search: Search) -> None:
        self.task, self.risk, self.search = task, risk, search
        self.profiles = Profiles(task, ends, search)
        self.convex = self.profiles.sampled.program.linear

    @cached_property
    def _boxed(self) -> Ends:
        """The bounds where each cell lies within simultaneous limits."""
        task, search = self.task, self.search
        model = JunctionTree().build(task.with_samples(WithinLimits(_BOX_RISK * self.risk)))
        deadline = min(search.deadline, time.monotonic() + _BOX_SECONDS)
        search = replace(search, deadline=deadline, gap=_BOX_GAP)
        return solve(model, task.query, search, query_range(task.query, task.study))

    def _wider_limit(self, end: End, sign: float, floor: float) -> float:
        """The better of the relaxation's profile and the box, which share this end's risk."""
        limits, failures = [floor], (Unsolved, Infeasible, PocboundsError)
        if not self.convex:
            with suppress(*failures):
                risk = (1 - 2 * _BOX_RISK) * self.risk
                limits.append(self.profiles.convex_limit(end, sign, floor, risk).value)
        if self.search.remaining > 0:
            with suppress(*failures):
                limits.append(self._boxed.pair[sign < 0].bound)
        return max(limits)

    def limit(self, end: End, sign: float, floor: float) -> Limit:
        try:
            if self.convex:
                return self.profiles.convex_limit(end, sign, floor, self.risk)
            return self.profiles.local_limit(end, sign, floor, self.risk)
        except (Unsolved, TimeLimitError) as error:
            reason = "time ran out" if self.search.remaining <= 0 else str(error)
        return Limit(self._wider_limit(end, sign, floor), reason)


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
    finder = _Limits(with_observed_propensity(task), ends, 1 - confidence, search)
    lowest, highest = query_range(query, study)
    limits, notes = [], []
    for name, end, sign, floor, bound in (
        ("lower", ends.low, 1.0, lowest, estimate[0]),
        ("upper", ends.high, -1.0, -highest, -estimate[1]),
    ):
        limit, reason = finder.limit(end, sign, floor) if bound > floor else Limit(floor)
        # Other arguments can prove a bound that the program itself does not.
        if not reason and end.bound - end.value > 0.3 * (bound - limit) > 10 * END_GAP:
            reason = "it rests on a relaxation of the diagram"
        if reason:
            notes.append(f"The {name} confidence limit is wider than it need be: {reason}.")
        limits.append(sign * min(max(limit, floor), bound))
    return (limits[0], limits[1]), notes
