"""Where a conclusion stops following from the bounds, as an assumption's parameter changes."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import pandas as pd

from pocbounds.answer import checked_number
from pocbounds.core.levels import NUMBER
from pocbounds.errors import InputError
from pocbounds.formulations.formulation import Formulation
from pocbounds.problem import Problem
from pocbounds.progress import status_line
from pocbounds.result import Display, Origin, confidence_title
from pocbounds.sensitivity.parameters import Parameter
from pocbounds.sensitivity.sweeps import Sweep, listed, swept, unlisted
from pocbounds.sensitivity.trials import CONFLICT, Settings, Trial
from pocbounds.solvers import Solver

HOLDS, OPEN = "holds", "not established"
# An end this near the threshold is taken to equal it.
_TIE = 1e-8
# Verdicts that flicker, as under a time limit, must not make the search endless.
_MOST_REFINEMENTS = 200
_CONCLUSION = re.compile(rf"(.*[^<>!=])(>=|<=|!=|>|<)\s*({NUMBER.pattern})\s*", re.DOTALL)


class Conclusion(NamedTuple):
    query: str
    operator: str
    threshold: float

    @classmethod
    def read(cls, text: object) -> Conclusion:
        found = _CONCLUSION.fullmatch(text) if isinstance(text, str) else None
        if found is None or not math.isfinite(float(found[3])):
            raise InputError(
                'A conclusion compares a query with a number by <, <=, >, >= or !=, as in "PN > '
                f'0.5", not {text!r:.80}.'
            )
        return cls(found[1].strip(), found[2], float(found[3]))

    def verdict(self, trial: Trial, by_confidence: bool) -> str:
        """It holds only if it is true of the whole interval."""
        if trial.bounds is None:
            return trial.status
        if by_confidence and trial.confidence_interval is None:
            raise InputError(f"The conclusion cannot be judged by confidence. {trial.note}")
        lower, upper = (by_confidence and trial.confidence_interval) or trial.bounds
        above, below = lower - self.threshold, self.threshold - upper
        margin = {">": above, "<": below, "!": max(above, below)}[self.operator[0]]
        return HOLDS if margin > (-_TIE if self.operator in ("<=", ">=") else _TIE) else OPEN


class Range(NamedTuple):
    """Values over which every trial gave one verdict."""

    start: float
    end: float
    verdict: str


@dataclass(frozen=True, eq=False, repr=False)
class Breakdown(Sweep):
    """A sweep with a conclusion. `edges` are further trials, close to each change of verdict."""

    conclusion: str
    by_confidence: bool
    edges: Mapping[float, Trial]

    @property
    def threshold(self) -> float:
        return Conclusion.read(self.conclusion).threshold

    @property
    def all_trials(self) -> dict[float, Trial]:
        return dict(sorted({**self.trials, **self.edges}.items()))

    def _verdict(self, trial: Trial) -> str:
        return Conclusion.read(self.conclusion).verdict(trial, self.by_confidence)

    @property
    def ranges(self) -> list[Range]:
        runs = itertools.groupby(self.all_trials.items(), lambda each: self._verdict(each[1]))
        values = [(verdict, [value for value, _ in run]) for verdict, run in runs]
        return [Range(own[0], own[-1], verdict) for verdict, own in values]

    @property
    def value(self) -> float | None:
        """The first value at which the conclusion holds, but just beyond which it is not
        established. None if there is no such value among those searched."""
        for before, after in itertools.pairwise(self.ranges):
            if {before.verdict, after.verdict} == {HOLDS, OPEN}:
                return before.end if before.verdict == HOLDS else after.start
        return None

    def summary(self) -> list[str]:
        judge = "bounds"
        if self.by_confidence and self.confidence:
            judge = confidence_title(self.confidence)
        verdicts = {each.verdict for each in self.ranges}
        finding = "holds at none of the values searched"
        if self.value is not None:
            finding = f"breaks down at about {self.value:.4g}"
        elif HOLDS in verdicts:
            finding = "holds at every value searched" + " that has bounds" * (len(verdicts) > 1)
            finding = "holds only at some values" if OPEN in verdicts else finding
        return [
            f"Judged by the {judge}, {self.conclusion} {finding}.",
            *(
                f"From {start:.6g} to {end:.6g}: {CONFLICT if verdict == 'conflict' else verdict}."
                for start, end, verdict in self.ranges
            ),
        ]

    def to_frame(self) -> pd.DataFrame:
        verdicts = list(map(self._verdict, self.trials.values()))
        return super().to_frame().assign(conclusion=self.conclusion, verdict=verdicts)

    def display(self) -> Display:
        columns, sections = super().display()
        verdicts = [self._verdict(each) if each.bounds else "" for each in self.trials.values()]
        return Display({**columns, "Conclusion": verdicts}, {"Finding": self.summary(), **sections})

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "conclusion": self.conclusion,
            "by_confidence": self.by_confidence,
            "breakdown": self.value,
            "ranges": [each._asdict() for each in self.ranges],
            "edges": listed(self.edges),
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any], inputs: dict[str, Any], **more: Any) -> Self:
        more = {key: saved[key] for key in ("conclusion", "by_confidence")}
        return super().from_dict(saved, inputs, edges=unlisted(saved["edges"]), **more)

    def __repr__(self) -> str:
        return f"<Breakdown over {self.parameter}: {self.summary()[0]}>"


def _edges(
    trials: dict[float, Trial],
    attempt: Callable[[float], Trial],
    verdict: Callable[[Trial], str],
    tolerance: float | None,
) -> Iterator[float]:
    """Bisects each change of verdict, adding to `trials`. A third verdict splits the search."""
    pending = [(a, b, tolerance or (b - a) * 1e-4) for a, b in itertools.pairwise(trials)]
    most = len(trials) + _MOST_REFINEMENTS
    while pending:
        low, high, near = pending.pop(0)
        if verdict(trials[low]) == verdict(trials[high]):
            continue
        whole = near >= 1 and isinstance(low, int) and isinstance(high, int) and tolerance
        middle = (low + high) // 2 if whole else (low + high) / 2
        if high - low <= near or middle in trials or len(trials) >= most:
            yield from (low, high)
        else:
            trials[middle] = attempt(middle)
            pending += [(low, middle, near), (middle, high, near)]


def breakdown(
    problem: Problem,
    conclusion: str,
    parameter: Parameter,
    values: Iterable[float],
    *,
    by_confidence: bool = False,
    tolerance: float | None = None,
    solver: str | Solver | None = None,
    formulation: str | Formulation | None = None,
    time_limit: float | None = None,
    confidence: float | None = 0.95,
    gap: float | None = None,
) -> Breakdown:
    """Sweeps the values, then bisects between neighbours whose verdicts differ.

    With `by_confidence`, samples are judged by the confidence interval. `tolerance` is in the
    parameter's units; by default, a ten-thousandth of the step between those neighbours.
    """
    claim = Conclusion.read(conclusion)
    if tolerance is not None:
        checked_number(tolerance, "The tolerance", 0, math.inf, "a positive number")
    if by_confidence and confidence is None:
        raise InputError("by_confidence needs a confidence, such as 0.95.")
    settings = Settings(solver, formulation, time_limit, confidence, gap)
    curve, attempt = swept(problem, claim.query, parameter, values, settings)
    # Exact tables have no noise to allow for.
    by_confidence = bool(by_confidence) and curve.estimated
    trials = dict(curve.trials)
    # Intervals are most of the work, so the search does without those that it does not judge by.
    searching = (
        settings if by_confidence or not curve.estimated else replace(settings, confidence=None)
    )
    verdict = partial(claim.verdict, by_confidence=by_confidence)
    with status_line("Finding where the conclusion breaks down"):
        found = sorted(_edges(trials, lambda value: attempt(value, searching), verdict, tolerance))
        edges = {
            value: trials[value] if searching == settings else attempt(value, settings)
            for value in dict.fromkeys(found)
            if value not in curve.trials
        }
    assert isinstance(curve.origin, Origin)
    asked = {"conclusion": conclusion, "by_confidence": by_confidence, "tolerance": tolerance}
    origin = curve.origin._replace(options={**curve.origin.options, **asked})
    fields: dict[str, Any] = {**vars(curve), "origin": origin}
    return Breakdown(
        **fields, conclusion=conclusion.strip(), by_confidence=by_confidence, edges=edges
    )
