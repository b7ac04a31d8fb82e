"""How far a bound's duals are tied with rivals that have noise of their own.

Cross-fitting hides a fold from its own choice. But where noise makes one of two tied duals look far
better, all folds choose it, and so a limit fails up to twice as often as it should.
"""

from collections.abc import Callable

import numpy as np

from pocbounds.inference.records.duals import Choice, Chooser
from pocbounds.solvers.matrix import Floats

# A rival counts if it takes over within this many standard errors.
_NEAR = 3.5


def contested(chooser: Chooser, choose: Callable[[Chooser], Choice]) -> float:
    """From zero to one: the new noise that duals take on as the predictions move against them."""
    pool, shares, masses = chooser.blocks.pool, chooser.predictions.shares, chooser.masses
    _, first, group = np.unique(pool.group_of_cell, return_index=True, return_inverse=True)
    sizes = np.maximum(pool.group_sizes[pool.group_of_cell], 1.0)
    spreads = shares / sizes

    def centred(choice: Choice) -> Floats:
        return choice.duals - np.add.reduceat(choice.duals * shares, first, axis=1)[:, group]

    own = centred(choose(chooser))
    variances = (spreads * own**2).sum(axis=1)
    if (variance := masses @ variances) < 1e-24:
        return 0.0
    moved = shares * np.exp((-_NEAR * own / sizes / np.sqrt(variance)).clip(-9, 9))
    moved /= np.add.reduceat(moved, first, axis=1)[:, group]
    rival = centred(choose(chooser.predicting(moved)))
    shared = (spreads * own * rival).sum(axis=1) ** 2 / np.maximum(variances, 1e-300)
    return float(np.clip(masses @ ((spreads * rival**2).sum(axis=1) - shared) / variance, 0, 1))
