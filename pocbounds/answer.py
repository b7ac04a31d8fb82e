"""The one function that solves a prepared query, and its thin fronts."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

from pocbounds.core.levels import Continuum
from pocbounds.core.quantities import Quantity
from pocbounds.errors import ConflictError, InputError, PocboundsError, TimeLimitError
from pocbounds.formulations.constraints.fractions import ImpossibleCondition
from pocbounds.formulations.formulation import Formulation
from pocbounds.inference.analysis import Analysis
from pocbounds.inference.bounds.ends import query_range
from pocbounds.inference.handed_models import take_back
from pocbounds.inference.narration import sources
from pocbounds.inference.published import published_in, with_estimates
from pocbounds.inference.shared_models import SharedModels
from pocbounds.inference.tabulated import tabulated_result
from pocbounds.origin import Computation
from pocbounds.prediction import predicted
from pocbounds.progress import current_deadline, ending_by, status_line
from pocbounds.reporting.views import Pair
from pocbounds.results.result import Interval, Result
from pocbounds.results.variant import CONFLICT, VariantBounds
from pocbounds.solvers.base import Solver
from pocbounds.solvers.methods.search import Infeasible, Search
from pocbounds.solvers.registry import find_solver
from pocbounds.solvers.tolerances import END_GAP
from pocbounds.specification import Query, Specification

_LEARNERS = ("auto", "linear", "boosting")
# Of a time limit, what the bounds leave for their confidence interval.
_INTERVAL_SHARE = 0.25


def _classifies(learner: object) -> bool:
    methods = ("fit", "predict_proba", "get_params")
    return not isinstance(learner, type) and all(hasattr(learner, name) for name in methods)


def checked_number(value: object, name: str, above: float, below: float, example: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not above < value <= below:
        raise InputError(f"{name} must be {example}, not {value!r}.")
    return float(value)


@dataclass(frozen=True)
class BoundOptions:
    """The options of `Problem.bound`, checked."""

    solver: str | Solver | None = None
    formulation: str | Formulation | None = None
    time_limit: float | None = None
    confidence: float | None = 0.95
    gap: float | None = None
    assist: bool = True
    learner: Any = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        for value, name, most, example in (
            (self.confidence, "The confidence", 1 - 1e-9, "between 0 and 1, such as 0.95"),
            (self.time_limit, "The time limit", math.inf, "a positive number of seconds"),
            (self.gap, "The gap", 0.1, "between 0 and 0.1"),
        ):
            if value is not None:
                checked_number(value, name, 0, most, example)
        if not isinstance(self.assist, bool):
            raise InputError(f"assist must be True or False, not {self.assist!r}.")
        if (
            self.learner not in _LEARNERS
            if isinstance(self.learner, str)
            else not _classifies(self.learner)
        ):
            raise InputError(
                f"learner must be {', '.join(_LEARNERS)} or a scikit-learn classifier with "
                f"predict_proba, not {self.learner!r:.60}."
            )
        if (
            isinstance(self.seed, bool)
            or not isinstance(self.seed, Integral)
            or not 0 <= int(self.seed) < 2**32
        ):
            raise InputError(
                f"seed must be a whole number from 0 to 2**32 - 1, not {self.seed!r:.60}."
            )
        if self.solver is not None:
            find_solver(self.solver)

    def deadline(self) -> float:
        return time.monotonic() + min(self.time_limit, 1e9) if self.time_limit else math.inf

    def search(self) -> Search:
        """Starts the clock."""
        solver = None if self.solver is None else find_solver(self.solver)
        each_end = self.gap / 2 if self.gap else END_GAP
        return Search(solver, self.deadline(), each_end, assist=self.assist)


def answer(
    analysis: Analysis,
    query: Quantity,
    options: BoundOptions,
    search: Search | None = None,
    models: SharedModels | None = None,
) -> Result:
    """Every bound is found here. A batch passes on its `search`, and the `models` it has built.

    Raises `Infeasible`, which `explained` puts into words.
    """
    search = search or options.search()
    deadline, published = search.deadline, published_in(analysis)
    if options.confidence and options.time_limit and (analysis.sampled or published):
        search = search.share(1 - _INTERVAL_SHARE)

    def solve(variant: Analysis, confidence: float | None) -> Result:
        own = (
            search if variant is analysis else replace(search, deadline=current_deadline(), used={})
        )
        return _bounded(variant, query, replace(options, confidence=confidence), own)

    with ending_by(deadline):
        if published:
            result = with_estimates(analysis, solve, options.confidence)
        else:
            result = _bounded(analysis, query, options, search, models)
    # The bounds may run over, but the interval keeps its share.
    seconds = max(deadline - time.monotonic(), _INTERVAL_SHARE * (options.time_limit or 0.0))
    interval = partial(
        _timed, result._interval, seconds, partial(query_range, query, analysis.study)
    )
    return replace(result, sources=tuple(sources(analysis)), _interval=interval)


def _timed(
    find: Callable[[float], Interval], seconds: float, widest: Callable[[], Pair], confidence: float
) -> Interval:
    """An interval is found when first read, and then has the `seconds` that its bounds left."""
    try:
        with status_line("Confidence interval"), ending_by(time.monotonic() + seconds):
            return find(confidence)
    except TimeLimitError:
        return Interval(
            widest(), ("The confidence interval is the widest there is: time ran out.",)
        )


def _bounded(
    analysis: Analysis,
    query: Quantity,
    options: BoundOptions,
    search: Search,
    models: SharedModels | None = None,
) -> Result:
    study, settings = analysis.study, (options.confidence, options.learner, int(options.seed))
    if isinstance(study.levels[study.outcome], Continuum):
        from pocbounds.inference.continuous.outcomes import continuous_result

        return continuous_result(analysis, query, search, *settings)
    if analysis.sampled and study.covariates():
        from pocbounds.inference.cross_fitted import cross_fitted_result, needs_cross_fitting

        if needs_cross_fitting(analysis, query, search, options.learner):
            return cross_fitted_result(analysis, query, search, *settings)
    asked = analysis.simplified(query) if search.assist else query
    ends = analysis.ends(asked, search) if models is None else models.ends(analysis, asked, search)
    result = tabulated_result(asked, ends, analysis, search, options.confidence)
    return replace(result, _quantity=query)


@contextmanager
def explained(analysis: Analysis) -> Iterator[None]:
    """Turns a proof of infeasibility into a `ConflictError` that says what conflicts."""
    try:
        yield
    except Infeasible as proof:
        from pocbounds.inference.conflicts.explanation import explain

        raise explain(analysis, proof) from None


def bound_query(
    problem: Specification, query: Query, options: BoundOptions, model: object = None
) -> Result:
    """The answer, with its progress shown and its origin kept. `model` is one handed back."""
    search = options.search()
    with status_line(f"Bounding {query!s:.40}"), ending_by(search.deadline):
        if model is None:
            analysis, resolved = problem.prepare(query, options.formulation)
        else:
            analysis, resolved = take_back(problem.prepare, query, model)
        with explained(analysis):
            result = answer(analysis, resolved, options, search)
    origin = Computation(problem, analysis.study, vars(options))
    solve = partial(answer, analysis, options=options)
    predict = partial(predicted, analysis.study, problem.define, result, solve)
    return replace(result, query=str(query), origin=origin, _predict=predict)


def attempted(analysis: Analysis, query: Quantity, options: BoundOptions) -> VariantBounds:
    """The answer under one variant of a problem, where having none is a finding too."""
    try:
        return VariantBounds.of(answer(analysis, query, options))
    except (Infeasible, ConflictError):
        return VariantBounds("conflict", note=CONFLICT)
    except ImpossibleCondition as error:
        return VariantBounds("undefined", note=str(error))
    except PocboundsError as error:
        return VariantBounds("failed", note=str(error), error=error.with_traceback(None))
