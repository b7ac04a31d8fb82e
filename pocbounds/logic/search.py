"""The most violated inequality of Corollary 4, by cutting planes."""

import time

import numpy as np

from pocbounds.logic.cells import Mask
from pocbounds.logic.intervals import Array
from pocbounds.logic.programs import Program
from pocbounds.logic.sources import TOLERANCE
from pocbounds.logic.units import System

CUTS_PER_ROUND = 50


def most_violated(system: System, values: Array, deadline: float) -> tuple[Mask, float, bool]:
    """The set of events S with the largest P(S) - bound(S), that excess, and whether it is proven.

    The program chooses S and a number k that no unit's count of events in S may pass. Units join
    it only when they pass k. Its linear relaxation runs first, and clears most data that pass.
    Every set is scored with its true bound, so what is found by the deadline is still valid.
    """
    program = Program(np.append(values > 0, len(values)).astype(float))
    objective = np.append(values, -1.0)
    best, excess = np.zeros(values.shape, dtype=bool), 0.0
    whole = False
    while True:
        ceiling, point = program.maximum(objective)
        weights = point[:-1].reshape(values.shape).clip(0, 1)
        events = weights > 0.5
        found = float(values[events].sum()) - system.bound(events)
        if found > excess + 1e-12:
            best, excess = events, found
        if ceiling <= excess + TOLERANCE / 10:
            return best, excess, True
        left = deadline - time.monotonic()
        totals, units = system.best_units(weights, CUTS_PER_ROUND)
        cuts = units[totals > point[-1] + 1e-6]
        if left <= 0 or (whole and not len(cuts)):
            return best, excess, left > 0 and ceiling < np.inf
        for unit in cuts:
            program.add_row(np.append(unit, -1.0), 0.0)
        whole = whole or not len(cuts)
        if whole:
            program.make_whole(left)
