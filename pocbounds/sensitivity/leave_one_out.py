"""What each table, assumption and claim of the diagram takes off the width of the bounds."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import pandas as pd

from pocbounds.core.diagram import name_list
from pocbounds.core.study import Study
from pocbounds.errors import TooLargeError, unknown
from pocbounds.formulations.constraint_set import ConstraintSet
from pocbounds.formulations.formulation import Formulation
from pocbounds.inference.analysis import Analysis
from pocbounds.problem import Problem, Query
from pocbounds.progress import status_line
from pocbounds.result import Display, Origin, Report
from pocbounds.sensitivity.claims import diagram_claims
from pocbounds.sensitivity.trials import Settings, Trial, trial_columns, trial_notes
from pocbounds.solvers import Solver

KINDS = ("table", "assumption", "diagram")
MAX_PARTS = 500

Variant = tuple[Study, Sequence[ConstraintSet]]


class Part(NamedTuple):
    """A table, an assumption or a claim of the diagram, and the bounds without it."""

    kind: str
    name: str
    without: Trial


@dataclass(frozen=True, eq=False, repr=False)
class Contributions(Report):
    """`full` is the trial with everything. Each of `parts` leaves one thing out."""

    query: str
    formula: str
    full: Trial
    parts: tuple[Part, ...]
    estimated: bool
    confidence: float | None

    def contribution(self, part: Part) -> float:
        """How much wider the bounds are without the part. NaN if there are none without it."""
        return round(part.without.width - self.full.width, 9) + 0.0

    @property
    def rows(self) -> tuple[Part, ...]:
        return (Part("nothing", "nothing", self.full), *self.parts)

    def to_frame(self) -> pd.DataFrame:
        """The first row leaves nothing out."""
        return pd.DataFrame(
            {"query": self.query, "kind": each.kind, "left_out": each.name}
            | {"contribution": self.contribution(each), **each.without.row()}
            for each in self.rows
        )

    def display(self) -> Display:
        trials = [each.without for each in self.rows]
        sizes = map(self.contribution, self.parts)
        columns = {
            "Left out": ["nothing", *(f"{each.kind}: {each.name}" for each in self.parts)],
            **trial_columns(trials, self.confidence),
            "Wider by": ["", *("" if math.isnan(size) else f"{size:z.4f}" for size in sizes)],
            "Status": [each.describe() for each in trials],
        }
        notes = [
            "Each row leaves one thing out. The amounts need not add up: of two things that "
            "say the same, neither is missed.",
            *trial_notes(trials, self.estimated),
        ]
        if any(each.moved for each in trials):
            notes.append("Each row has its own fit, so the bounds can also shift, or narrow.")
        if any(each.bounds and not each.sharp for each in trials):
            notes.append("Bounds that are not sharp may be too wide, so the amounts are inexact.")
        query = " = ".join(dict.fromkeys((self.query, self.formula)))
        return Display(columns, {"Query": [query], "Notes": notes})

    def to_dict(self) -> dict[str, Any]:
        return {
            "query": self.query,
            "formula": self.formula,
            "full": self.full.to_dict(),
            "parts": [
                {"kind": each.kind, "name": each.name, **each.without.to_dict()}
                | {"contribution": each.without.bounds and self.contribution(each)}
                for each in self.parts
            ],
            "estimated": self.estimated,
            "confidence": self.confidence,
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any], inputs: dict[str, Any]) -> Contributions:
        parts = (Part(each["kind"], each["name"], Trial.from_dict(each)) for each in saved["parts"])
        return cls(
            saved["query"],
            saved["formula"],
            Trial.from_dict(saved["full"]),
            tuple(parts),
            saved["estimated"],
            saved["confidence"],
            origin=inputs,
        )

    def __repr__(self) -> str:
        return f"<Contributions of {len(self.parts)} tables and claims to {self.query}>"


class _Pinned(ConstraintSet):
    """A constraint set that keeps the meaning it has in one study, such as its default strata."""

    def __init__(self, constraints: ConstraintSet, study: Study) -> None:
        self.name, self._own, self._study = constraints.name, constraints, study

    def statements(self, study: Study) -> Iterable[Any]:
        return self._own.statements(self._study)

    def extend(self, block: Any, probability: Callable[[Any], Any], study: Study) -> None:
        self._own.extend(block, probability, self._study)

    def intervened(self) -> Iterable[str]:
        return self._own.intervened()


def _variants(
    study: Study, constraints: Sequence[ConstraintSet]
) -> Iterator[tuple[str, str, Callable[[], Variant]]]:
    """Each keeps the study's levels, though the table that showed one may be gone."""

    def without_table(at: int) -> Variant:
        return replace(study, tables=study.tables[:at] + study.tables[at + 1 :]), constraints

    def without_assumption(at: int) -> Variant:
        return study, [*constraints[:at], *constraints[at + 1 :]]

    def without_claim(weakened: Callable[[], Study]) -> Variant:
        weaker = weakened()
        return weaker, [
            each
            if [*each.statements(weaker)] == [*each.statements(study)]
            else _Pinned(each, study)
            for each in constraints
        ]

    for at, table in enumerate(study.tables):
        yield "table", table.name, partial(without_table, at)
    for at, each in enumerate(constraints):
        yield "assumption", each.describe(study), partial(without_assumption, at)
    for text, weakened in diagram_claims(study):
        yield "diagram", text, partial(without_claim, weakened)


def contributions(
    problem: Problem,
    query: Query = "PNS",
    *,
    kinds: str | Sequence[str] = KINDS,
    solver: str | Solver | None = None,
    formulation: str | Formulation | None = None,
    time_limit: float | None = 10.0,
    confidence: float | None = None,
    gap: float | None = None,
) -> Contributions:
    """Bounds the query without each part of the given `kinds`, in turn.

    `time_limit` is for each row. Confidence intervals are computed if `confidence` is set.
    """
    settings = Settings(solver, formulation, time_limit, confidence, gap)
    kinds = name_list(kinds, "kinds")
    for kind in sorted(set(kinds) - set(KINDS)):
        raise unknown("kind", kind, KINDS)
    base, resolved = problem.prepare(query, formulation)
    chosen = (each for each in _variants(base.study, problem.constraints) if each[0] in kinds)
    variants = list(islice(chosen, MAX_PARTS + 1))
    if len(variants) > MAX_PARTS:
        raise TooLargeError(
            f"There are more than {MAX_PARTS} things to leave out. Ask for fewer kinds."
        )
    options: dict[str, Any] = {**vars(settings), "confidence": confidence or 0.95}
    result = problem.bound(query, **options)
    parts: list[Part] = []
    with status_line("Leaving out each table and claim") as report:
        for kind, name, variant in variants:
            report(f"{len(parts)} of {len(variants)}")
            study, constraints = variant()
            claims = [*base.formulation.diagram_constraints(study), *constraints]
            trial = settings.attempt(Analysis(study, claims, base.formulation), resolved)
            parts.append(Part(kind, name, trial))
    return Contributions(
        str(query),
        result.formula,
        Trial.of(result, confidence is not None),
        tuple(parts),
        result.estimated,
        confidence if result.estimated else None,
        origin=Origin(problem, base.study, {**vars(settings), "query": query, "kinds": kinds}),
    )
