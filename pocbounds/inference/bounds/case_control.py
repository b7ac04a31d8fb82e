"""The odds ratio of a case-control study, which is that of the exposure (Cornfield 1951).

It does not depend on how common the outcome is, and a global search would have to prove as much
for every prevalence.
"""

from collections.abc import Sequence

from pocbounds.core.events import And, Comparison, Event
from pocbounds.core.evidence import Evidence
from pocbounds.core.levels import Level
from pocbounds.core.named import exposure_odds_ratio, spelled_out
from pocbounds.core.quantities import Named, Product, Quantity, Ratio
from pocbounds.core.study import Study
from pocbounds.errors import InputError
from pocbounds.formulations.roles import Backdoor
from pocbounds.formulations.task import Task
from pocbounds.inference.bounds.outer_bounds import implied_roles


def _stratum(condition: Event) -> dict[str, Level] | None:
    """None unless the condition only gives some variables a level each."""
    stratum = {}
    for part in condition.parts if isinstance(condition, And) else (condition,):
        if not isinstance(part, Comparison) or not isinstance(part.right, Level):
            return None
        if part.operator != "=" or part.left.do or part.left.name in stratum:
            return None
        stratum[part.left.name] = part.right
    return stratum


def _backdoor_set(task: Task) -> Sequence[str] | None:
    if task.study.graph is not None:
        return implied_roles(task.study).backdoor
    claimed = any(type(each) is Backdoor for each in task.constraints)
    return task.study.diagram.backdoor if claimed else None


def _has_every_margin(table: Evidence, stratum: dict[str, Level], study: Study) -> bool:
    """Whether the stratum has cases and controls, and units in both arms."""
    names = {study.treatment, study.outcome, *stratum}
    if table.do or table.rounded or not names <= set(table.variables):
        return False

    def seen(cell: dict[str, Level]) -> float:
        at = (
            study.levels[name].index(cell[name]) if name in cell else slice(None)
            for name in table.variables
        )
        return float(table.values[tuple(at)].sum())

    arms = [stratum | {study.treatment: arm} for arm in study.arms()]
    cases, controls = (
        sum(
            seen(arm | {study.outcome: level})
            for arm in arms
            for level in study.levels[study.outcome]
            if (level == study.event_level()) == is_case
        )
        for is_case in (True, False)
    )
    return min(cases, controls, *map(seen, arms)) > 0


def _exposure_odds(task: Task, ratio: Quantity) -> Quantity | None:
    """None unless the ratio is `OR` within one stratum of a back-door set."""
    study, condition = task.study, next(ratio.measures()).given
    try:
        same = ratio == spelled_out(Named("OR", given=condition), study)
    except InputError:  # The problem names no arms or event, so the ratio is not `OR`.
        return None
    if not same:
        return None
    stratum, backdoor = _stratum(condition), _backdoor_set(task)
    if stratum is None or backdoor is None or stratum.keys() != set(backdoor):
        return None
    if any(_has_every_margin(table, stratum, study) for table in study.tables):
        return exposure_odds_ratio(study, condition)
    return None


def without_prevalence(task: Task, query: Quantity) -> Quantity:
    """The same query, with the exposure's odds ratio wherever that is the treatment's."""
    if not any(task.study.outcome in table.given for table in task.study.tables):
        return query
    terms = []
    for weight, term in query.terms:
        if isinstance(term, Ratio) and (odds := _exposure_odds(task, Quantity(((1.0, term),)))):
            ((_, term),) = odds.terms
        elif isinstance(term, Product | Ratio):
            term = type(term)(*(without_prevalence(task, each) for each in (term.left, term.right)))
        terms.append((weight, term))
    return Quantity(tuple(terms), query.constant)
