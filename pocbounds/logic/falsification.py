"""Tests of data against the generalized instrumental inequalities."""

import time
from dataclasses import dataclass
from typing import Any

from pocbounds.core.graph import CausalGraph
from pocbounds.core.quantities import Relation
from pocbounds.core.study import Study
from pocbounds.logic.identification import Distribution
from pocbounds.logic.search import most_violated
from pocbounds.logic.sources import TOLERANCE, Masses, Sources
from pocbounds.logic.units import System, systems
from pocbounds.logic.views import views


@dataclass(frozen=True)
class Violation:
    """An inequality that the tables break by `size`, whatever their gaps and rounding hide."""

    inequality: Relation
    size: float
    # For samples, whether noise cannot explain it. Always true for exact tables.
    significant: bool
    instrument: tuple[str, ...]
    distribution: Distribution
    tables: tuple[str, ...]

    def __str__(self) -> str:
        where = "" if self.distribution.conditional else f", where {self.distribution}"
        noise = "" if self.significant else ", which sampling noise can explain"
        return f"{self.inequality} is violated by {self.size:.4g}{noise}{where}"

    def to_dict(self) -> dict[str, Any]:
        return {
            "inequality": str(self.inequality),
            "latex": self.inequality.latex(),
            "size": self.size,
            "significant": self.significant,
            "instrument": list(self.instrument),
            "definition": None if self.distribution.conditional else str(self.distribution),
            "tables": list(self.tables),
        }


@dataclass(frozen=True)
class Refutation:
    """The worst violation for each instrument that has one, significant and large ones first."""

    violations: tuple[Violation, ...] = ()
    tested: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def refuted(self) -> bool:
        return any(violation.significant for violation in self.violations)

    @property
    def worst(self) -> Violation | None:
        return self.violations[0] if self.violations else None

    def __str__(self) -> str:
        verdict = "refuted" if self.refuted else "not refuted"
        lines = [f"The diagram is {verdict} by its instrumental inequalities."]
        return "\n".join([*lines, *(f"  {each}." for each in self.violations), *self.notes])

    def to_dict(self) -> dict[str, Any]:
        return {
            "refuted": self.refuted,
            "violations": [violation.to_dict() for violation in self.violations],
            "tested": list(self.tested),
            "notes": list(self.notes),
        }


def violations(study: Study, time_limit: float = 20.0) -> Refutation:
    """Tests the tables against the inequalities of a complete diagram, without listing them."""
    if study.graph is None or not study.tables:
        return Refutation()
    deadline = time.monotonic() + time_limit
    sources = Sources(study.graph, study.levels, map(Masses.of, study.tables))
    found = [each for each in _systems(study, study.graph) if sources.used([each.distribution])]
    noisy = sources.with_noise(system.distribution for system in found)
    worst: dict[frozenset[str], Violation] = {}
    tested, notes = [], []
    for system in found:
        violation, proven = _violation(system, sources, noisy, deadline)
        if proven:
            tested.append(system.describe())
        else:
            why = system.too_large or f"Time ran out for the inequalities of {system.describe()}."
            notes.append(f"{why} Only some were tested, among them all of Pearl's.")
        if violation is not None:
            key = frozenset(system.instrument)
            worst[key] = min(worst.get(key, violation), violation, key=_rank)
    return Refutation(tuple(sorted(worst.values(), key=_rank)), tuple(tested), tuple(notes))


def _systems(study: Study, graph: CausalGraph) -> list[System]:
    """Those of each view, and of each instrument with the treatment and the outcome alone."""
    graphs = []
    for view in views(study, graph):
        graphs.append(view.graph)
        pair = (study.treatment, study.outcome)
        if len(set(pair).intersection(view.graph.nodes)) == 2:
            for instrument in view.instruments(pair[:1], pair[1:]):
                graphs.append(view.graph.projected((*instrument, *pair)))
    found = (system for each in dict.fromkeys(graphs) for system in systems(each, study.levels))
    return list({system.distribution: system for system in found}.values())


def _rank(violation: Violation) -> tuple[bool, float]:
    return not violation.significant, -round(violation.size, 9)


def _violation(
    system: System, sources: Sources, noisy: Sources, deadline: float
) -> tuple[Violation | None, bool]:
    """The worst violation in any stratum, and whether the search proved it the worst."""
    tables = sources.used([system.distribution])
    sample = any(table.sample for table in tables)
    seen, least = (
        each.distribution(system.distribution).low.reshape(-1, *system.shape)
        for each in (sources, noisy if sample else sources)
    )
    found, proven = [], True
    for stratum, values, floor in zip(system.settings(system.strata), seen, least, strict=True):
        finding = most_violated(system, values, deadline)
        proven &= finding.proven
        if finding.excess(values) <= TOLERANCE:
            continue
        if finding.excess(floor) <= TOLERANCE:
            # A smaller violation, among larger groups, may still be beyond noise.
            firm = most_violated(system, floor, deadline)
            proven &= firm.proven
            finding = firm if firm.excess(floor) > TOLERANCE else finding
        violation = Violation(
            inequality=system.inequality(finding.events, finding.bound, stratum),
            size=finding.excess(values),
            significant=finding.excess(floor) > TOLERANCE,
            instrument=system.instrument,
            distribution=system.distribution,
            tables=tuple(table.name for table in tables),
        )
        found.append(violation)
    return min(found, key=_rank, default=None), proven
