"""Chooses between the estimate from whole tables and the cross-fitted one, and gives the latter."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np

from pocbounds.core.bands import Bands, for_upper_end
from pocbounds.core.evidence import Evidence
from pocbounds.core.quantities import Quantity
from pocbounds.core.study import Study
from pocbounds.errors import ConflictError, InputError, listed
from pocbounds.formulations.constraint_set import ConstraintSet
from pocbounds.inference.analysis import Analysis
from pocbounds.inference.bounds.ends import query_range
from pocbounds.inference.conflicts.explanation import explain
from pocbounds.inference.narration import assumed, table_notes, units_used
from pocbounds.inference.records.balance import (
    group_name,
    require_balance,
    require_true_propensities,
)
from pocbounds.inference.records.composed import lower_ends
from pocbounds.inference.records.designs import covariates_of, designs_for
from pocbounds.inference.records.estimator import Estimator
from pocbounds.inference.records.fits import fits_of
from pocbounds.inference.records.folds import FOLDS
from pocbounds.inference.records.individuals import predicted_ends
from pocbounds.inference.records.leaning import (
    FEW_STRATA,
    has_small_strata,
    leans,
    strata_asked_about,
)
from pocbounds.inference.records.marginal import without_covariates
from pocbounds.inference.records.refutation import require_compatible
from pocbounds.inference.records.unit_program import UnitModel
from pocbounds.inference.tabulated import tabulated_result, tidy
from pocbounds.reporting.views import Pair
from pocbounds.results.result import Individuals, Interval, Result
from pocbounds.solvers.methods.search import Infeasible, Search

_METHOD = (
    "Cross-fitted dual bounds (Ji, Lei and Spector 2023): in each of {folds} folds{splits}, duals "
    "are chosen with {learner}, and scored on the fold's own units by augmented inverse weighting. "
    "Each confidence limit is that of its mean score, by Fieller's method for a ratio, with a "
    "heuristic allowance for rare events."
)


_DISTRICTS = "the graph's claim that some nodes share no hidden cause"


class _Candidate(NamedTuple):
    """Valid bounds, their interval at a given risk, and what they do without.

    `errors` are the ends' standard errors, where they are known.
    """

    bounds: Pair
    interval: Callable[[float], Interval]
    unused: list[str]
    errors: Pair = (0.0, 0.0)


def _models(analysis: Analysis, query: Quantity) -> Iterator[UnitModel]:
    study, constraints = analysis.study, analysis.stated.constraints
    for design in designs_for(study, constraints, query):
        yield UnitModel(study, constraints, design, analysis.compact)


def needs_cross_fitting(analysis: Analysis, query: Quantity, search: Search, learner: Any) -> bool:
    """False where the tables are well filled, so that their own frequencies serve."""
    study = analysis.study
    if not (analysis.sampled and study.covariates()):
        return False
    analysis.read_build(query)
    if not query.terms:
        return False
    if study.untabulated:
        return True
    names = covariates_of(study, analysis.stated.constraints, query)
    if learner == "auto" and math.prod(len(study.levels[name]) for name in names) <= FEW_STRATA:
        return False
    many = strata_asked_about(study, names, query) > FEW_STRATA
    with suppress(InputError):  # The whole tables may yet answer, or give a better reason why not.
        model = next(_models(analysis, query), None)
        return model is not None and (
            learner != "auto"
            or has_small_strata(model)
            or (many and _leans(analysis, model, query, search))
        )
    return False


def _leans(analysis: Analysis, model: UnitModel, query: Quantity, search: Search) -> bool:
    try:
        return leans(model, query, replace(search.helper(), deadline=math.inf, used={}))
    except ConflictError:
        analysis.settle(search)  # Where the fit finds the conflict too, it explains it better.
        raise


def would_lean(analysis: Analysis, query: Quantity, search: Search, one_threshold: bool) -> bool:
    """For a banded outcome and no covariates. Choosing one threshold in one table leans little."""
    model = next(_models(analysis, query), None)
    if model is None or (one_threshold and not model.restricts_tables):
        return False
    return _leans(analysis, model, query, search)


def outward_result(
    analysis: Analysis, query: Quantity, search: Search, confidence: float | None
) -> Result:
    """From whole tables. On bands, each end has a rounding of the query of its own."""
    results = [
        tabulated_result(each, analysis.ends(each, search), analysis, search, confidence)
        for each in dict.fromkeys((query, for_upper_end(query, analysis.study.levels)))
    ]
    if len(results) == 1:
        return results[0]
    low, high = results
    return replace(
        low,
        upper=high.upper,
        sharp=False,
        reached=(None, None),
        _interval=partial(_outer_limits, low, high),
    )


def _outer_limits(low: Result, high: Result, confidence: float) -> Interval:
    return _joined(low._interval(confidence), high._interval(confidence))


def _joined(first: Interval, second: Interval) -> Interval:
    """The lower limit of the first and the upper limit of the second."""
    assert first.ends is not None and second.ends is not None
    notes = tuple(dict.fromkeys((*first.notes, *second.notes)))
    return Interval((first.ends[0], second.ends[1]), notes)


def _unused(
    analysis: Analysis, tables: Iterable[Evidence], left_out: Iterable[ConstraintSet]
) -> list[str]:
    study, names = analysis.study, {table.name for table in tables}
    return [
        *(f"the table {table.name}" for table in study.tables if table.name not in names),
        *(f"the claim '{each.describe(study)}'" for each in left_out),
    ]


def _from_whole_tables(
    analysis: Analysis, marginal: Analysis, query: Quantity, search: Search
) -> _Candidate:
    try:
        result = outward_result(marginal, query, search, None)
    except Infeasible as proof:
        raise explain(marginal, proof) from None
    bounds = result.lower, result.upper

    def interval(risk: float) -> Interval:
        return result._interval(1 - risk) if result.estimated else Interval(bounds)

    kept = {id(getattr(each, "source", each)) for each in marginal.stated.constraints}
    left_out = (each for each in analysis.stated.constraints if id(each) not in kept)
    unused = _unused(analysis, marginal.study.tables, left_out)
    return _Candidate(bounds, interval, unused + [_DISTRICTS] * (analysis.study.graph is not None))


def _from_folds(analysis: Analysis, estimator: Estimator, query: Quantity) -> _Candidate:
    model, fits = estimator.model, fits_of(estimator.model)
    require_true_propensities(fits.pool, model.whole)
    require_balance(fits.pool, fits.basis, model.whole)
    require_compatible(estimator)
    low, high = lower_ends(estimator, query)

    def interval(risk: float) -> Interval:
        return Interval((low.limit(risk / 2), -high.limit(risk / 2)))

    unused = _unused(analysis, model.design.tables, model.claims.left_out)
    return _Candidate(
        (low.estimate, -high.estimate),
        interval,
        unused + [_DISTRICTS] * model.relaxed_graph,
        (low.error, high.error),
    )


def _gains_without_covariates(estimator: Estimator) -> bool:
    """Whether whole tables might do better, although the estimate leaves nothing out."""
    model = estimator.model
    gaps = estimator.splits.pool.has_gaps.any() and not model.arms
    return bool(gaps) or (model.limits is not None and not model.limits.program.linear)


def _best(candidates: Sequence[_Candidate]) -> list[_Candidate]:
    """For each end, the narrowest candidate, unless another's end is better by more than noise."""
    narrowest = min(candidates, key=lambda each: round(each.bounds[1] - each.bounds[0], 9))
    chosen = []
    for end, sign in enumerate((1, -1)):
        best = max(candidates, key=lambda each: sign * each.bounds[end])
        noise = max(each.errors[end] for each in (best, narrowest))
        gain = sign * (best.bounds[end] - narrowest.bounds[end])
        chosen.append(best if gain > noise else narrowest)
    return chosen


def _within(span: Pair, lower: float, upper: float) -> Pair:
    """Estimates of ends that are close can cross. The wider pair then stands."""
    lower, upper = sorted(np.clip([lower, upper], *span).tolist())
    return tidy(lower), tidy(upper)


def _interval(
    chosen: Sequence[_Candidate], bounds: Pair, span: Pair, confidence: float
) -> Interval:
    low, high = chosen
    first = low.interval(1 - confidence)
    ends, notes = _joined(first, first if low is high else high.interval(1 - confidence))
    assert ends is not None
    lower, upper = _within(span, *ends)
    return Interval((min(lower, bounds[0]), max(upper, bounds[1])), notes)


def _overlap_notes(estimator: Estimator) -> Iterator[str]:
    pool, folds = estimator.splits.pool, estimator.splits.folds
    lacking = np.mean([fold.masses @ ~fold.predictions.supported for fold in folds], axis=0)
    for group in np.flatnonzero((lacking >= 5e-4) & (pool.group_shares > 0)).tolist():
        yield (
            f"Poor overlap: {lacking[group]:.1%} of the population have almost no one like them in "
            f"{group_name(pool, group, estimator.model.whole)}. The bounds take that group to say "
            "nothing about them."
        )


def _individuals(estimators: Sequence[Estimator], query: Quantity) -> Individuals | None:
    for estimator in estimators:
        if names := estimator.model.design.covariates:
            return Individuals(names, partial(predicted_ends, estimator, query))
    return None


def _no_distribution(end: str) -> NoReturn:
    raise InputError("A cross-fitted estimate is no optimum, so no distribution attains its ends.")


def _refusal(study: Study) -> InputError:
    return InputError(
        f"The covariates ({listed(study.untabulated)}) are continuous or too many to tabulate. "
        "That needs a sample that holds them and is not `given` anything else, and a table of the "
        "population that is not `given` them. Otherwise cut them into a few levels under [define]."
    )


def cross_fitted_result(
    analysis: Analysis,
    query: Quantity,
    search: Search,
    confidence: float | None,
    learner: Any,
    seed: int,
) -> Result:
    study, unlimited = analysis.study, replace(search, deadline=math.inf)
    estimators, learners, splits = [], [], 1
    for model in _models(analysis, query):
        folds, learnt = fits_of(model).splits(learner, seed)
        estimators.append(Estimator(model, folds, unlimited))
        learners.append(learnt.describe() if model.design.covariates else "the other folds' counts")
        splits = max(splits, folds.count)
    candidates = [_from_folds(analysis, each, query) for each in estimators]
    if not candidates or candidates[0].unused or _gains_without_covariates(estimators[0]):
        marginal = without_covariates(analysis, query)
        candidates += [_from_whole_tables(analysis, marginal, query, search)] if marginal else []
    if not estimators and (study.untabulated or not candidates):
        raise _refusal(study)

    span = query_range(query, study)
    chosen = _best(candidates)
    bounds = _within(span, chosen[0].bounds[0], chosen[1].bounds[1])
    notes = [
        *table_notes(analysis),
        *(note for each in estimators[:1] for note in _overlap_notes(each)),
    ]
    banded = isinstance(study.levels[study.outcome], Bands)
    if not (study.untabulated or banded) and learner == "auto":
        notes.append(
            "The strata are too small for their own frequencies, which would take noise for "
            "evidence. The ends are cross-fitted, and lean outward if anything."
        )
    if len(candidates) > 1:
        notes.append(
            f"Each end is the best of {len(candidates)} estimates that use different covariates."
        )
    notes += [
        f"The estimate does without {each}, which it cannot combine with the rest. The bounds "
        "stay valid, and may be wider."
        for each in dict.fromkeys(chosen[0].unused)
        if each in chosen[1].unused
    ]
    repeats = f" of each of {splits} splits" * (splits > 1)
    return Result(
        query="",
        _quantity=query,
        lower=bounds[0],
        upper=bounds[1],
        reached=(None, None),
        sharp=False,
        estimated=True,
        confidence=confidence,
        assumptions=tuple(assumed(analysis)),
        notes=tuple(notes),
        misfit=None,
        solver=" and ".join(search.used) or "highs",
        formulation=analysis.compact.name,
        method=_METHOD.format(
            folds=FOLDS, splits=repeats, learner=next(iter(learners), "whole tables")
        ),
        units=units_used(study),
        _interval=partial(_interval, chosen, bounds, span),
        _distribution=_no_distribution,
        _individuals=_individuals(estimators, query),
    )
