"""The bounds of Tian and Pearl (2000) and of Mueller, Li and Pearl (2022), for comparison.

They take frequencies as exact and ignore a problem's assumptions, so they may not be sharp.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from pocbounds.baselines.closed_forms import (
    TOLERANCE,
    Array,
    Bounds,
    averaged,
    backdoor_bounds,
    bounds_from_ranges,
    mueller_li_pearl_bounds,
    tian_pearl_bounds,
    tightest,
)
from pocbounds.baselines.table_lookup import Names, TableLookup
from pocbounds.core.diagram import name_list
from pocbounds.core.study import Study
from pocbounds.errors import InputError, unknown

__all__ = [
    "Bounds",
    "backdoor_bounds",
    "best_single_covariate",
    "mueller_li_pearl",
    "mueller_li_pearl_bounds",
    "tian_pearl",
    "tian_pearl_bounds",
    "tightest",
]


class HasStudy(Protocol):
    @property
    def study(self) -> Study: ...


def tian_pearl(problem: HasStudy, query: str = "PNS") -> Bounds:
    """Bounds on PNS, PN or PS from the distributions of the treatment and the outcome alone."""
    reader = _Reader(problem.study)
    if not reader.covers(()):
        raise InputError("No table holds both the treatment and the outcome.")
    return reader.within((), query)


def mueller_li_pearl(problem: HasStudy, covariates: Sequence[str] | None = None) -> Bounds:
    """Bounds on PNS, stratum by stratum. By default the strata are of all non-descendants."""
    reader = _Reader(problem.study)
    names = reader.covariates() if covariates is None else name_list(covariates, "covariates")
    for name in names:
        if name not in problem.study.levels:
            raise unknown("covariate", name, problem.study.levels)
        if name not in reader.unaffected:
            raise InputError(
                f"The treatment may affect {name}, so it cannot define strata. "
                "If it does not, list it under [diagram] non_descendants."
            )
    if not reader.covers(names):
        raise InputError(
            f"No table holds {', '.join(names):.200} together with the treatment and the outcome. "
            "Name fewer covariates, or use best_single_covariate."
        )
    return reader.stratified(names)


def best_single_covariate(problem: HasStudy) -> Bounds:
    """The tightest lower and upper bounds on PNS that any one non-descendant gives."""
    reader = _Reader(problem.study)
    ends = np.array([reader.stratified((name,)) for name in reader.covariates()])
    return tightest(Bounds(*ends.T))


class _Reader:
    """Finds the inputs of the closed forms in a study."""

    def __init__(self, study: Study) -> None:
        self.study, self.tables = study, TableLookup(study)
        self.treatment, self.outcome = study.treatment, study.outcome
        for name in (self.treatment, self.outcome):
            if len(study.levels[name]) != 2:
                raise InputError(
                    f"The closed forms need two levels, and {name} has {len(study.levels[name])}."
                )
        treated, control = map(study.levels[self.treatment].index, study.arms())
        event = study.levels[self.outcome].index(study.event_level())
        self.oriented: Any = (..., *np.ix_([control, treated], [1 - event, event]))
        unaffected = study.diagram.unaffected
        if study.graph is not None:
            unaffected = frozenset(study.graph.nodes) - study.graph.descendants([self.treatment])
        self.unaffected = unaffected - {self.treatment, self.outcome}

    def covers(self, strata: Names) -> bool:
        tables = self.tables.holding((*strata, self.treatment, self.outcome))
        return any(set(table.do) <= {self.treatment} for table in tables)

    def covariates(self) -> Names:
        levels = self.study.levels
        names = tuple(name for name in levels if name in self.unaffected and self.covers((name,)))
        if not names:
            raise InputError(
                "No covariate is both a known non-descendant of the treatment and in a table with "
                "the treatment and the outcome. See [diagram] non_descendants, or use tian_pearl."
            )
        return names

    def stratified(self, strata: Names) -> Bounds:
        within = Bounds(*map(np.ravel, self.within(strata, "PNS")))
        shares = self._shares(strata, ()).ravel()
        return averaged(shares if shares.any() else np.nan, within)

    def within(self, strata: Names, query: str) -> Bounds:
        outcomes = _fullest(self._outcomes(strata))[self.oriented]
        joint = _fullest(self._joints(strata), axes=2)[self.oriented]
        if not strata and self.study.diagram.backdoor == () and not joint.any():
            joint = outcomes / 2  # With no confounding, the share treated does not matter.
        complete = joint.sum(axis=(-2, -1), keepdims=True) > 1 - 1e-12
        joint = np.where(complete, joint, np.nan)
        return bounds_from_ranges(outcomes[..., 1], 1 - outcomes[..., 0], joint, query)

    def _shares(self, names: Names, strata: Names) -> Array:
        """P(names | strata) for non-descendants, which is the same in a trial as outside it."""
        if not names:
            return np.ones([len(self.study.levels[name]) for name in strata])
        return self.tables.conditional(names, strata, ignoring=self.treatment)

    def _finer(self, strata: Names) -> list[Names]:
        """Further covariates, by which some table is reported."""
        tables = self.tables.holding((*strata, self.treatment, self.outcome))
        extras = (
            tuple(name for name in table.given if name in self.unaffected and name not in strata)
            for table in tables
        )
        return list(dict.fromkeys([(), *extras]))

    def _standardised(self, within: Array, strata: Names, extra: Names) -> Array:
        summed = tuple(range(len(strata), len(strata) + len(extra)))
        return (within * self._shares(extra, strata)[..., None, None]).sum(axis=summed)

    def _outcomes(self, strata: Names) -> Iterator[Array]:
        """Lower limits on P(Y_x = y | strata). They fall short where an arm is empty."""
        treatment, outcome = (self.treatment,), (self.outcome,)
        for extra in self._finer(strata):
            trial = self.tables.conditional(outcome, (*strata, *extra, *treatment), do=treatment)
            yield self._standardised(trial, strata, extra)
        backdoor = self.study.diagram.backdoor
        # Within strata of any other covariate, such as a collider, adjustment may be wrong.
        if backdoor is not None and set(strata) <= set(backdoor):
            extra = tuple(name for name in backdoor if name not in strata)
            if self.covers((*strata, *extra)):
                survey = self.tables.conditional(outcome, (*strata, *extra, *treatment))
                yield self._standardised(survey, strata, extra)

    def _joints(self, strata: Names) -> Iterator[Array]:
        """Lower limits on P(X = x, Y = y | strata)."""
        pair = (self.treatment, self.outcome)
        for extra in self._finer(strata):
            survey = self.tables.conditional(pair, (*strata, *extra))
            yield self._standardised(survey, strata, extra)
        for first, second in (pair, pair[::-1]):  # Cohort and case-control sampling.
            margin = self.tables.conditional((first,), strata)[..., None]
            joint = margin * self.tables.conditional((second,), (*strata, first))
            yield joint if first == self.treatment else joint.swapaxes(-2, -1)


def _fullest(candidates: Iterator[Array], axes: int = 1) -> Array:
    """For each distribution over the last axes, the first candidate that leaves least unknown."""
    best, last = next(candidates), tuple(range(-axes, 0))
    for other in candidates:
        better = (other - best).sum(axis=last, keepdims=True) > TOLERANCE
        best = np.where(better, other, best)
    return best
