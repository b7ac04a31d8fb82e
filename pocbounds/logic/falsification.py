"""Generalized instrumental inequalities: listing them, and testing data against them."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from pocbounds.core.graph import CausalGraph
from pocbounds.core.levels import Levels, as_level
from pocbounds.core.quantities import Relation
from pocbounds.core.study import Study
from pocbounds.errors import InputError, TooLargeError
from pocbounds.logic.identification import Distribution
from pocbounds.logic.implication import known_nodes
from pocbounds.logic.listing import Listing
from pocbounds.logic.search import most_violated
from pocbounds.logic.sources import TOLERANCE, Masses, Sources
from pocbounds.logic.units import System, systems
from pocbounds.logic.views import views

MAX_LIMIT = 10_000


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


@dataclass(frozen=True)
class Inequalities(Sequence[Relation]):
    """A list of inequalities. `complete` is false where a limit cut it short."""

    relations: tuple[Relation, ...]
    complete: bool
    definitions: tuple[Distribution, ...] = ()
    notes: tuple[str, ...] = ()

    @overload
    def __getitem__(self, index: int) -> Relation: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Relation]: ...
    def __getitem__(self, index: int | slice) -> Relation | Sequence[Relation]:
        return self.relations[index]

    def __len__(self) -> int:
        return len(self.relations)

    def __str__(self) -> str:
        lines = [*map(str, self.relations), *(f"where {each}" for each in self.definitions)]
        return "\n".join([*lines, *self.notes]) or "The diagram has no instrumental inequality."

    def to_dict(self) -> dict[str, Any]:
        return {
            "inequalities": [str(relation) for relation in self.relations],
            "latex": [relation.latex() for relation in self.relations],
            "definitions": [str(each) for each in self.definitions],
            "complete": self.complete,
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
        try:
            violation, proven = _violation(system, sources, noisy, deadline)
        except TooLargeError as error:
            notes.append(f"{error} They were not tested.")
            continue
        tested.append(system.describe())
        if not proven:
            notes.append(f"The search for the instrument {system.describe()} ran out of time.")
        if violation is not None:
            key = frozenset(system.instrument)
            worst[key] = min(worst.get(key, violation), violation, key=_rank)
    return Refutation(tuple(sorted(worst.values(), key=_rank)), tuple(tested), tuple(notes))


def inequalities(
    source: Study | Any, levels: Mapping[str, Iterable[object]] | None = None, limit: int = 200
) -> Inequalities:
    """The non-trivial inequalities of a study, or of a graph and levels (0 and 1 by default)."""
    if isinstance(limit, bool) or not isinstance(limit, int) or not 1 <= limit <= MAX_LIMIT:
        raise InputError(f"limit must be a whole number from 1 to {MAX_LIMIT:,}, not {limit!r}.")
    study = source if isinstance(source, Study) else _bare_study(source, levels or {})
    if study.graph is None:
        raise InputError("Instrumental inequalities need a complete diagram: give a graph.")
    relations: dict[Relation, None] = {}
    listed: list[System] = []
    notes = []
    for view in views(study, study.graph):
        for system in systems(view.graph, study.levels):
            if any(_is_margin(system, larger) for larger in listed):
                continue
            try:
                listing = Listing(system, limit)
            except TooLargeError as error:
                notes.append(str(error))
                continue
            listed += [system] * bool(listing.sets)
            if not listing.complete:
                notes.append(f"The instrument {system.describe()} may have more inequalities.")
            for relation in _instances(listing):
                if len(relations) == limit and relation not in relations:
                    return _listed(relations, listed, [*notes, f"The list stops at {limit}."])
                relations[relation] = None
    return _listed(relations, listed, notes)


def _instances(listing: Listing) -> Iterator[Relation]:
    for stratum in listing.system.settings(listing.system.strata) if listing.sets else ():
        yield from (listing.system.inequality(events, stratum) for events in listing.sets)


def _listed(relations: Iterable[Relation], listed: list[System], notes: list[str]) -> Inequalities:
    needed = (each.distribution for each in listed if not each.distribution.conditional)
    return Inequalities(tuple(relations), not notes, tuple(dict.fromkeys(needed)), tuple(notes))


def _is_margin(system: System, larger: System) -> bool:
    """Whether the larger system only adds effects, or nodes beside, so that it says no less."""
    names, more = set(system.distribution.names), set(larger.distribution.names)
    return names < more and not more.intersection(system.distribution.do)


def _bare_study(source: Any, levels: Mapping[str, Iterable[object]]) -> Study:
    graph = CausalGraph.read(source)
    known_nodes(graph, levels)
    declared = {n: Levels(n, tuple(map(as_level, levels.get(n, (0, 1))))) for n in graph.nodes}
    for name in graph.nodes:
        if not declared[name]:
            raise InputError(f"[levels] {name} is empty.")
    return Study(graph.nodes[0], graph.nodes[-1], declared, graph=graph)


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
        events, size, finished = most_violated(system, values, deadline)
        proven &= finished
        if size <= TOLERANCE:
            continue
        significant = bool(floor[events].sum() > system.bound(events) + TOLERANCE)
        if not significant:
            # A smaller violation, among larger groups, may still be beyond noise.
            firm, margin, finished = most_violated(system, floor, deadline)
            proven &= finished
            if margin > TOLERANCE:
                events, significant = firm, True
                size = float(np.sum(values[events])) - system.bound(events)
        names = tuple(table.name for table in tables)
        inequality = system.inequality(events, stratum)
        found.append(
            Violation(inequality, size, significant, system.instrument, system.distribution, names)
        )
    return min(found, key=_rank, default=None), proven
