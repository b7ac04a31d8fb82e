"""The most violated inequality of Corollary 4, by cutting planes."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pocbounds.logic.cells import Mask
from pocbounds.logic.intervals import Array
from pocbounds.logic.programs import Program
from pocbounds.logic.sources import TOLERANCE
from pocbounds.logic.units import System

CUTS_PER_ROUND = 50
MAX_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Finding:
    """No unit has more than `bound` of the events. `proven` if no set is violated by more."""

    events: Mask
    bound: int
    proven: bool = False

    def excess(self, values: Array) -> float:
        return float(values[self.events].sum()) - self.bound


def most_violated(system: System, values: Array, deadline: float) -> Finding:
    """The set of events S with the largest P(S) - bound(S).

    The program chooses S and a number k that no unit's count of events in S may pass. Units join
    it only when they pass k. Its linear relaxation runs first, and clears most data that pass.
    Every set is scored with its true bound, so what is found by the deadline is still valid.
    """

    def excess(finding: Finding) -> float:
        return round(finding.excess(values), 12)

    best = max(Finding(np.zeros(values.shape, bool), 0), *_pearl(system, values), key=excess)
    if system.too_large or time.monotonic() > deadline:
        return best
    program, count = _program(system, values), values.size
    objective = np.append(values, -1.0)
    whole = False
    while True:
        ceiling, point = program.maximum(objective)
        weights = point[:count].reshape(values.shape).clip(0, 1)
        best = max(best, Finding(weights > 0.5, system.bound(weights > 0.5)), key=excess)
        if ceiling <= excess(best) + TOLERANCE / 10:
            return replace(best, proven=True)
        left = deadline - time.monotonic()
        totals, units = system.best_units(weights, CUTS_PER_ROUND)
        cuts = units[totals > point[count] + 1e-6]
        if left <= 0 or (whole and not len(cuts)):
            return replace(best, proven=left > 0 and ceiling < np.inf)
        for unit in cuts:
            program.add_row(np.append(unit, -1.0), 0.0)
        whole = whole or not len(cuts)
        if whole:
            program.make_whole(left)


def _program(system: System, values: Array) -> Program:
    """Over a weight for each event, and k. With many arms and few kinds, it holds every unit.

    A further variable is then the greatest weight that one kind can have in one arm.
    """
    kinds, arms, count = system.kinds, len(values), values.size
    upper = np.append(values > 0, arms).astype(float)
    if len(kinds) > arms or kinds.sum() > MAX_ROWS:
        return Program(upper)
    program = Program(np.append(upper, np.ones(len(kinds) * arms)))
    greatest = count + 1 + np.arange(len(kinds) * arms).reshape(len(kinds), arms)
    for kind, arm, cell in np.argwhere(kinds):
        program.add_row(
            np.array([1.0, -1.0]), 0.0, columns=[arm * values.shape[1] + cell, greatest[kind, arm]]
        )
    for columns in greatest:
        program.add_row(np.append(np.ones(arms), -1.0), 0.0, columns=[*columns, count])
    return program


def _pearl(system: System, values: Array) -> Iterator[Finding]:
    """For each variable, the likeliest events that give it each level from the same parents."""
    sizes = system.sizes(system.instrument + system.distribution.names)
    names, table = list(sizes), values.reshape(*sizes.values())
    for name in system.distribution.names:
        parents = [each for each in system.graph.parents[name] if each in sizes]
        arms = [each for each in system.instrument if each not in parents]
        axes = [names.index(each) for each in (*parents, name, *arms)]
        margin = np.moveaxis(table, axes, range(len(axes))).sum(tuple(range(len(axes), table.ndim)))
        best = margin.reshape(*margin.shape[: len(parents) + 1], -1).max(axis=-1).sum(axis=-1)
        setting = np.unravel_index(best.argmax(), best.shape)
        events = np.zeros(table.shape, dtype=bool)
        for level, by_arm in enumerate(margin[setting]):
            arm = np.unravel_index(by_arm.argmax(), by_arm.shape)
            np.moveaxis(events, axes, range(len(axes)))[(*setting, level, *arm)] = True
        yield Finding(events.reshape(values.shape), 1)
