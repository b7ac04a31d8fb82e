"""The lower end of a ratio N / D: the largest t for which N - t D is bounded below by zero.

A mixture of duals is feasible for the same mixture of costs, so scores between two values of t
are valid too. A confidence limit is where their own limit crosses zero, as in Fieller's method.
"""

from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise

from pocbounds.inference.records.scores import Score

_REFINEMENTS = 4
_TINY = 1e-13


class RatioEnd:
    """`score(t)` estimates a lower bound on N - t D. The ratio lies from `lowest` to `highest`.

    A limit near t amounts to `tests(t)` tests.
    """

    def __init__(
        self,
        score: Callable[[float], Score],
        tests: Callable[[float], float],
        lowest: float,
        highest: float,
    ) -> None:
        self._score, self.lowest, self.highest = score, lowest, highest
        self._tests = cache(tests)
        self._known = {at: score(at) for at in (lowest, highest)}
        for _ in range(_REFINEMENTS):
            if not self._refine():
                break
        self.estimate = self._crossing(lambda each: each.estimate)

    @property
    def vanishes(self) -> bool:
        """Whether D is zero for every unit."""
        return not any(each.values.any() for each in self._known.values())

    @property
    def error(self) -> float:
        """By the delta method."""
        near = min(self.estimate, self.highest - (step := 1e-3 * (self.highest - self.lowest)))
        slope = (self.at(near).estimate - self.at(near + step).estimate) / step
        return self.at(near).error / slope if slope > _TINY else self.highest - self.lowest

    def at(self, value: float) -> Score:
        low, high = next(
            each for each in pairwise(sorted(self._known)) if min(value, self.highest) <= each[1]
        )
        part = (value - low) / (high - low)
        return self._known[low] * (1 - part) + self._known[high] * part

    def _crossing(self, measure: Callable[[Score], float]) -> float:
        """The first t at which the measure falls below zero."""
        before = None
        for value in sorted(self._known):
            if (below := measure(self._known[value])) < -_TINY:
                return value if before is None else self._root(measure, *before, value, below)
            before = value, max(below, 0.0)
        return self.highest

    def _root(
        self, measure: Callable[[Score], float], low: float, above: float, high: float, below: float
    ) -> float:
        """By false position, with the Illinois rule against a stuck end."""
        middle, side = low, 0
        for _ in range(40):
            previous, middle = middle, low + (high - low) * above / (above - below)
            found = measure(self.at(middle))
            if abs(middle - previous) < 1e-10 or abs(found) <= _TINY:
                break
            if found > 0:
                low, above, below, side = middle, found, below / (1 + (side > 0)), 1
            else:
                high, below, above, side = middle, found, above / (1 + (side < 0)), -1
        return middle

    def _refine(self) -> bool:
        """Solves where the end seems to be. False once that gains next to nothing."""
        value = self._crossing(lambda each: each.estimate)
        later = [each for each in self._known if each > value]
        if value in self._known:
            if not later or self._known[value].estimate < -_TINY:
                return False
            value = (value + min(later)) / 2  # Where D can vanish, the bound stays at zero a while.
        guess = self.at(value)
        self._known[value] = self._score(value)
        return self._known[value].estimate - guess.estimate > 0.05 * guess.error + _TINY

    def limit(self, tail: float) -> float:
        tail /= self._tests(self.estimate)
        return min(self._crossing(partial(Score.limit, tail=tail)), self.estimate)
