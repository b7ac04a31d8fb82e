"""The bounds as a function of one assumption's parameter."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from numbers import Integral, Real
from typing import Any, Self

import pandas as pd

from pocbounds.errors import InputError, TooLargeError
from pocbounds.formulations.assumptions import as_constraint_set
from pocbounds.formulations.formulation import Formulation
from pocbounds.inference.analysis import Analysis
from pocbounds.inference.narration import assumed, table_notes
from pocbounds.problem import Problem, Query
from pocbounds.progress import status_line
from pocbounds.result import Display, Origin, Report
from pocbounds.sensitivity.parameters import Parameter, find_family
from pocbounds.sensitivity.trials import Settings, Trial, trial_columns, trial_notes
from pocbounds.solvers import Solver

MAX_VALUES = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Report):
    """`trials` holds the outcome at each value, in rising order. `assumptions` are the others."""

    query: str
    formula: str
    parameter: str
    trials: Mapping[float, Trial]
    estimated: bool
    confidence: float | None
    assumptions: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def conflicts(self) -> list[float]:
        """The values at which the data contradict the assumptions."""
        return [value for value, each in self.trials.items() if each.status == "conflict"]

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"query": self.query, "parameter": self.parameter, "value": value, **each.row()}
            for value, each in self.trials.items()
        )

    def display(self) -> Display:
        trials = list(self.trials.values())
        columns = {
            "Value": [f"{value:.8g}" for value in self.trials],
            **trial_columns(trials, self.confidence),
            "Status": [each.describe() for each in trials],
        }
        sections = {
            "Query": [" = ".join(dict.fromkeys((self.query, self.formula)))],
            "Varied": [self.parameter],
            "Also assumed": self.assumptions,
            "Notes": [*self.notes, *trial_notes(trials, self.estimated)],
        }
        return Display(columns, sections)

    def to_dict(self) -> dict[str, Any]:
        return {
            "query": self.query,
            "formula": self.formula,
            "parameter": self.parameter,
            "trials": listed(self.trials),
            "estimated": self.estimated,
            "confidence": self.confidence,
            "assumptions": list(self.assumptions),
            "notes": list(self.notes),
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any], inputs: dict[str, Any], **more: Any) -> Self:
        return cls(
            **{key: saved[key] for key in ("query", "formula", "parameter", "estimated")},
            trials=unlisted(saved["trials"]),
            confidence=saved["confidence"],
            assumptions=tuple(saved["assumptions"]),
            notes=tuple(saved["notes"]),
            origin=inputs,
            **more,
        )

    def __repr__(self) -> str:
        return f"<Sweep of {self.query} over {len(self.trials)} values of {self.parameter}>"


def listed(trials: Mapping[float, Trial]) -> list[dict[str, Any]]:
    return [{"value": value, **each.to_dict()} for value, each in trials.items()]


def unlisted(saved: Iterable[dict[str, Any]]) -> dict[float, Trial]:
    return {each["value"]: Trial.from_dict(each) for each in saved}


def _checked_values(values: Any) -> list[float]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"The values must be a list of numbers, not {values!r:.60}.")
    found = list(islice(values, MAX_VALUES + 1))
    if len(found) > MAX_VALUES:
        raise TooLargeError(f"A sweep takes at most {MAX_VALUES:,} values.")
    if not found:
        raise InputError("A sweep needs at least one value.")
    for value in found:
        number = isinstance(value, Real) and not isinstance(value, bool)
        if not (number and abs(value) < 1e300):
            raise InputError(f"Each value of a sweep must be a finite number, not {value!r:.60}.")
    return sorted({int(each) if isinstance(each, Integral) else float(each) for each in found})


def swept(
    problem: Problem, query: Query, parameter: Parameter, values: Any, settings: Settings
) -> tuple[Sweep, Callable[[float, Settings], Trial]]:
    """The sweep, and a function that tries further values."""
    values = _checked_values(values)
    family = find_family(problem, parameter, values[0])
    for value in values:  # A bad value is refused before any time is spent.
        as_constraint_set(family.make(value))
    others = [each for at, each in enumerate(problem.assumptions) if at not in family.replaces]
    first = problem.replace(assumptions=[*others, family.make(values[0])])
    base, resolved = first.prepare(query, settings.formulation)
    *fixed, varied = base.stated.constraints

    def attempt(value: float, settings: Settings) -> Trial:
        claim = as_constraint_set(family.make(value))
        if set(claim.variables()) == set(varied.variables()):  # Then the tables need no rereading.
            return settings.attempt(
                Analysis(base.study, [*fixed, claim], base.formulation), resolved
            )
        variant = problem.replace(assumptions=[*others, claim])
        return settings.attempt(*variant.prepare(query, settings.formulation))

    trials: dict[float, Trial] = {}
    with status_line(f"Sweeping {family.name:.40}") as report:
        for value in values:
            report(f"{len(trials)} of {len(values)}")
            trials[value] = attempt(value, settings)
    errors = [each.error for each in trials.values() if each.error]
    if len(errors) == len(trials):  # Then the fault lies with no one value.
        raise errors[0]
    rest = Analysis(base.study, fixed, base.formulation)
    notes = [
        f"In place of the assumption: {problem.constraints[at].describe(base.study)}"
        for at in family.replaces
    ]
    options = {**vars(settings), "query": query, "parameter": family.name, "values": values}
    result = Sweep(
        str(query),
        str(resolved),
        family.name,
        trials,
        base.sampled,
        settings.confidence if base.sampled else None,
        tuple(assumed(rest)),
        (*notes, *table_notes(rest)),
        origin=Origin(problem, base.study, options | {"first_assumption": varied}),
    )
    return result, attempt


def sweep(
    problem: Problem,
    query: Query,
    parameter: Parameter,
    values: Iterable[float],
    *,
    solver: str | Solver | None = None,
    formulation: str | Formulation | None = None,
    time_limit: float | None = None,
    confidence: float | None = 0.95,
    gap: float | None = None,
) -> Sweep:
    """The bounds at each value. `time_limit` is for each; `confidence=None` skips the intervals.

    The parameter is a keyword ("gamma", "limited_harm.at_most"), an assumption's text with ? for
    its number, a function from the value to an assumption, or None for the problem's only number.
    """
    settings = Settings(solver, formulation, time_limit, confidence, gap)
    return swept(problem, query, parameter, values, settings)[0]
