"""Bounds on a query about a continuous outcome."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import numpy as np

from pocbounds.core.bands import Rounding
from pocbounds.core.events import Variable
from pocbounds.core.levels import Continuum, Levels
from pocbounds.core.quantities import Independence, Quantity, Relation, Statement
from pocbounds.core.study import Study
from pocbounds.errors import InputError
from pocbounds.formulations.constraint_set import Stated
from pocbounds.inference.analysis import Analysis
from pocbounds.inference.conflicts.explanation import explain
from pocbounds.inference.continuous.banding import (
    banded_study,
    require_bandable,
    rounded_constraints,
)
from pocbounds.inference.continuous.centring import centred
from pocbounds.inference.continuous.grids import Needs, Outcomes
from pocbounds.inference.cross_fitted import cross_fitted_result, outward_result, would_lean
from pocbounds.inference.records.designs import covariates_of
from pocbounds.precision import TOLERANCE
from pocbounds.reporting.views import Pair
from pocbounds.results.result import Interval, Result
from pocbounds.solvers.methods.search import Infeasible, Search

# Ends depend on the outcome's range if they move when it grows by this many times the data's. They
# must move by this share of their scale, and by more than a learner's own noise.
_FAR, _SAME = 5_000, 1e-3
# Levels that no user's threshold equals.
_STAND_INS = (math.e / 1e30, math.pi / 1e30, math.tau / 1e30)


def _statements(analysis: Analysis) -> Iterator[Statement]:
    """A set is asked about a few levels of the outcome, which it may go through."""
    study, name = analysis.study, analysis.study.outcome
    few = {
        each: Levels(each, (0,))
        for one in analysis.stated.constraints
        for each in one.strata(study)
    }
    stand_in = Levels(name, _STAND_INS)
    trial = replace(study, levels={**study.levels, **few, name: stand_in})
    for each in analysis.stated.constraints:
        yield from each.resolved(study if isinstance(each, Stated) else trial)


def _centred(analysis: Analysis, query: Quantity, needs: Needs, seed: int) -> Analysis:
    """Only by covariates that every claim of independence is conditional on."""
    study, constraints = analysis.study, analysis.stated.constraints
    if not needs.differences or any(each.is_raw() for each in constraints):
        return analysis
    names = covariates_of(study, constraints, query)
    for each in _statements(analysis):
        if isinstance(each, Independence):
            names = tuple(name for name in names if Variable(name) in each.given)
    moved = centred(study, names, needs.pairs == {(0.0, 1.0)}, seed)
    return analysis if moved is study else Analysis(moved, constraints, analysis.formulation)


def _require_childless(study: Study) -> None:
    if study.graph is not None and (children := study.graph.children[study.outcome]):
        raise InputError(
            f"{study.outcome} is continuous and a cause of {children[0]}, which a grid cannot "
            "hold. Cut it into levels under [define], or give roles in place of a graph."
        )


def _no_proof(end: str) -> NoReturn:
    raise InputError(
        "The outcome is continuous, so there is no distribution or certificate to list."
    )


class _Attempt:
    """The query, where the outcome lies within a span."""

    def __init__(
        self, analysis: Analysis, query: Quantity, needs: Needs, outcomes: Outcomes, span: Pair
    ) -> None:
        self.analysis, self.query = analysis, query
        self._one_threshold = needs.one_threshold
        self._bands = partial(outcomes.bands, needs, span)

    def _on_bands(self, fitted: bool) -> tuple[Analysis, Quantity]:
        whole = self.analysis.study
        study = banded_study(whole, self._bands(fitted))
        constraints = rounded_constraints(self.analysis.stated.constraints, whole, study)
        analysis = Analysis(study, tuple(constraints), self.analysis.formulation)
        return analysis, Rounding(study.levels).below(self.query)

    def _cross_fitted(
        self, search: Search, confidence: float | None, learner: Any, seed: int
    ) -> Result:
        return cross_fitted_result(*self._on_bands(False), search, confidence, learner, seed)

    def _interval(self, bounds: Pair, search: Search, seed: int, confidence: float) -> Interval:
        ends, notes = self._cross_fitted(search, confidence, "auto", seed)._interval(confidence)
        assert ends is not None
        return Interval((min(ends[0], bounds[0]), max(ends[1], bounds[1])), notes)

    def result(self, search: Search, confidence: float | None, learner: Any, seed: int) -> Result:
        study = self.analysis.study
        covariates = set(study.untabulated) - {study.outcome}
        if covariates or would_lean(*self._on_bands(False), search, self._one_threshold):
            return self._cross_fitted(search, confidence, learner, seed)
        analysis, query = self._on_bands(True)
        try:
            result = outward_result(analysis, query, search, confidence)
        except Infeasible as proof:
            raise explain(analysis, proof) from None
        method = (
            "The bounds at the samples' own frequencies. The confidence interval is that of "
            "cross-fitted dual bounds (Ji, Lei and Spector 2023)."
        )
        interval = partial(self._interval, (result.lower, result.upper), search, seed)
        return replace(result, method=method, _interval=interval)


def continuous_result(
    analysis: Analysis,
    query: Quantity,
    search: Search,
    confidence: float | None,
    learner: Any,
    seed: int,
) -> Result:
    study = analysis.study
    _require_childless(study)
    require_bandable(query <= 0, study)
    outcomes, levels = Outcomes(study), study.levels[study.outcome]
    assert isinstance(levels, Continuum)
    if not len(outcomes.values):
        raise InputError(f"{study.outcome} is continuous, and no sample holds a value of it.")
    assumed = [
        each.left - each.right for each in _statements(analysis) if isinstance(each, Relation)
    ]
    ratios = [each for each in assumed if not each.linear]
    if levels.span[0] == -math.inf and Needs.of(ratios, study.outcome).means:
        raise InputError(
            f"An assumption or estimate multiplies or divides means of {study.outcome}, so their "
            f"sign matters. Give its limits under [range], as in {study.outcome} = [0, inf]."
        )
    needs = Needs.of([query, *assumed], study.outcome)
    needs = replace(needs, thresholds=needs.thresholds.difference(_STAND_INS))

    def within(span: Pair) -> Result:
        attempt = _Attempt(analysis, query, needs, outcomes, span)
        return attempt.result(search, confidence, learner, seed)

    if (moved := _centred(analysis, query, needs, seed)) is not analysis:
        attempt = _Attempt(moved, query, needs, Outcomes(moved.study), (-math.inf, math.inf))
        result = attempt.result(search, confidence, learner, seed)
    elif not needs.means or np.isfinite(levels.span).all():
        result = within(levels.span)
    else:
        seen = outcomes.values[[0, -1]]
        spread = float(np.ptp(seen)) or 1.0
        result, wider = (
            within(tuple(np.where(np.isinf(levels.span), ends, levels.span).tolist()))
            for ends in (seen, seen + _FAR * np.array([-spread, spread]))
        )
        pairs = (result.lower, wider.lower), (result.upper, wider.upper)
        size = spread if query.linear and Needs.of([query], study.outcome).means else 1.0
        size *= max(_SAME, 0.5 / math.sqrt(outcomes.units))
        if not all(math.isclose(*pair, abs_tol=size) for pair in pairs):
            raise InputError(
                f"These bounds depend on how small or large {study.outcome} can be, since some "
                f"units' values are never seen. Give its limits under [range], as in "
                f"{study.outcome} = [lowest, highest]. Seen: {seen[0]:g} to {seen[1]:g}."
            )
    # Bands widen a bound on a mean a little, unless it is a point.
    sharp = result.sharp and (
        not needs.means or result.width <= TOLERANCE * np.ptp(outcomes.values)
    )
    return replace(
        result,
        _quantity=query,
        sharp=bool(sharp),
        reached=result.reached if sharp else (None, None),
        assumptions=tuple(dict.fromkeys(result.assumptions)) + _range_claim(levels),
        method=f"{result.method} The outcome's grid keeps means, and rounds events outward.",
        _distribution=_no_proof,
        _certificate=_no_proof,
    )


def _range_claim(levels: Continuum) -> tuple[str, ...]:
    lower, upper = levels.span
    return (f"{levels.variable} lies from {lower:g} to {upper:g}",) * bool(
        np.isfinite(levels.span).any()
    )
