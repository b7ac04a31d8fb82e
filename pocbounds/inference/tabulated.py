"""From the ends of a query over whole tables to a `Result`."""

import math
from dataclasses import replace
from functools import partial

import pandas as pd

from pocbounds.core.quantities import Quantity
from pocbounds.errors import SolverError
from pocbounds.formulations.task import Task
from pocbounds.inference.analysis import Analysis
from pocbounds.inference.bounds.ends import Ends, query_range
from pocbounds.inference.narration import assumed, table_notes, units_used, what_would_help
from pocbounds.precision import TOLERANCE
from pocbounds.progress import current_deadline
from pocbounds.reporting.views import Pair, distance
from pocbounds.results.result import Interval, Result
from pocbounds.solvers.base import Reach
from pocbounds.solvers.methods.search import Search

# Digits past these depend on the order of a solver's pivots.
_DECIMALS = 12
_EXACT = (
    "The least and greatest value over all joint distributions of potential outcomes that agree "
    "with the tables and the assumptions."
)
_SAMPLED = (
    f"{_EXACT} Samples enter at their compatible frequencies of greatest likelihood. Each "
    "confidence limit profiles the likelihood, with the critical value of the refined conditional "
    "chi-square test (Cox and Shi 2023) and a heuristic allowance for small counts. Where the "
    "program is nonconvex, the profile is the furthest of a few local ones."
)


def _interval(stated: Task, ends: Ends, estimate: Pair, confidence: float) -> Interval:
    from pocbounds.inference.samples.intervals import confidence_interval

    search = Search(deadline=current_deadline()).limited()
    (lower, upper), notes = confidence_interval(stated, ends, confidence, estimate, search)
    return Interval((tidy(lower), tidy(upper)), tuple(notes))


def _ratio_interval(
    analysis: Analysis,
    query: Quantity,
    ends: Ends,
    estimate: Pair,
    confidence: float,
) -> Interval:
    from pocbounds.inference.samples.ratio_intervals import ratio_interval

    def profiled(asked: Quantity, confidence: float) -> Interval:
        search = Search(deadline=current_deadline())
        own = ends if asked is query else analysis.ends(asked, search)
        pair = estimate if asked is query else _settled_ends(asked, own, analysis, search)[0]
        task = replace(analysis.stated, query=asked)
        return _interval(task, own, pair, confidence)

    return ratio_interval(query, analysis.study, estimate, profiled, confidence)


def _distribution(ends: Ends, end: str) -> pd.DataFrame:
    from pocbounds.inference.bounds.witness import distribution, district_distribution

    point, found = ends.pair[end == "upper"].point, ends.models[end == "upper"]
    if found is not None:
        return district_distribution(found.models.space.worlds, found.models.responses(found.point))
    if point is None or not ends.formulated.exact:
        raise SolverError(f"No distribution was found that attains the {end} end.")
    return distribution(ends.formulated, point)


def _certificate(ends: Ends, end: str) -> pd.DataFrame:
    from pocbounds.inference.bounds.certificate import certificate

    return certificate(ends.formulated, ends.low if end == "lower" else ends.high, end)


def tidy(number: float) -> float:
    """A rare risk keeps a few more digits."""
    rare = 1e-11 < abs(number) < 1e-7
    return round(float(number), _DECIMALS + 3 * rare) + 0.0


def _settled_ends(
    query: Quantity, ends: Ends, analysis: Analysis, search: Search
) -> tuple[Pair, tuple[float | None, float | None], bool]:
    """The outer pair, the values that were reached, and whether they meet."""
    lowest, highest = query_range(query, analysis.study)
    pairs = zip((1, -1), ends.reached, strict=True)
    found = [min(max(sign * value, lowest), highest) for sign, value in pairs if value is not None]
    # Within tolerance, a point can pass a bound and the bounds can cross. The wider one wins.
    every = [tidy(value) for value in (ends.low.bound, -ends.high.bound, *found)]
    lower, upper = max(min(every), lowest), min(max(every), highest)
    attained = (tidy(min(found)), tidy(max(found))) if len(found) == 2 else None
    alone = tidy(found[0]) if found else None
    one_end = (None, alone) if ends.reached[0] is None else (alone, None)
    linear = ends.formulated.program.linear and ends.formulated.exact
    gaps = (math.inf, math.inf)
    if attained is not None:
        gaps = (distance(lower, attained[0]), distance(attained[1], upper))
    scale, gap = max(highest - lowest, 1e-300), search.gap
    if math.isinf(scale):  # Tolerances are then relative to the ends.
        scale = max([1.0, *(abs(end) for end in (lower, upper) if math.isfinite(end))])
        gap *= scale
    # A search aims at half of the gap for each end, and making its points exact can double that.
    sharp = max(gaps) <= TOLERANCE * scale if linear else sum(gaps) <= 4 * gap
    return (lower, upper), attained or one_end, bool(sharp)


def _why_not_sharp(ends: Ends, search: Search) -> str:
    from pocbounds.inference.bounds.attaining_models import can_search

    formulated, task = ends.formulated, ends.formulated.task
    if not search.assist:
        return "The solver ran unassisted, and the bounds are only what it proved by itself."
    if not formulated.exact and not can_search(task):
        return "The program relaxes the diagram or a table, so it cannot show sharpness."
    if not formulated.exact:
        return (
            "Hidden causes overlap, so the bounds are those of a relaxation of the diagram, and "
            "the search found no causal model that reaches them."
        )
    if search.solver and search.solver.reach is not Reach.GLOBAL and not formulated.program.linear:
        return f"{search.solver.name} proves no bound on a nonconvex program beyond its relaxation."
    if search.deadline < math.inf and not formulated.program.linear:
        return "The time limit ended the search. More time may narrow the bounds."
    if len(formulated.positive) or formulated.denominator is not None:
        return (
            "A condition or a reported group can be all but empty, and the search could not close "
            "the gap there. A lower limit on its probability, or a longer time_limit, may."
        )
    return "The search ended with a gap, at the default time limit or the solver's precision."


def tabulated_result(
    query: Quantity, ends: Ends, analysis: Analysis, search: Search, confidence: float | None
) -> Result:
    (lower, upper), reached, sharp = _settled_ends(query, ends, analysis, search)
    lowest, highest = query_range(query, analysis.study)
    exact = ends.formulated.exact
    notes = list(table_notes(analysis))
    if analysis.misfit is not None:
        from pocbounds.inference.fit_effect import fit_notes

        notes += fit_notes(analysis, query, (lower, upper), search)
    if not sharp:
        notes.append(_why_not_sharp(ends, search))
    spare = distance(lowest, lower) + distance(upper, highest)
    span = highest - lowest
    if spare < TOLERANCE * (span if math.isfinite(span) else 1.0) and (sharp or not exact):
        notes.append(what_would_help(analysis.study, query))
    interval = partial(_interval, replace(analysis.stated, query=query))
    if not query.linear:
        interval = partial(_ratio_interval, analysis, query)
    return Result(
        query="",
        _quantity=query,
        lower=lower,
        upper=upper,
        reached=reached,
        sharp=sharp,
        estimated=analysis.sampled,
        confidence=confidence,
        assumptions=tuple(assumed(analysis)),
        notes=tuple(notes),
        misfit=analysis.misfit,
        solver=" and ".join(search.solvers_used()),
        formulation=analysis.formulation.name,
        method=_SAMPLED if analysis.sampled else _EXACT,
        units=units_used(analysis.study),
        _interval=partial(interval, ends, (lower, upper)),
        _distribution=partial(_distribution, ends),
        _certificate=partial(_certificate, ends),
    )
