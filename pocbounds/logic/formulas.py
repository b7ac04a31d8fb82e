"""Bounds as formulas: sums, maxima and ratios of identified probabilities."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from pocbounds.core.events import Event, all_of, any_of
from pocbounds.core.levels import Levels
from pocbounds.logic.cells import Mask, Settings, conjunctions, settings_event, under
from pocbounds.logic.identification import Distribution
from pocbounds.logic.intervals import Array, share
from pocbounds.logic.sources import Sources

# Words, and objects that print as text and as LaTeX.
Sentence = tuple[object, ...]
# Keeps rounding error in 1 - P(the other cells) from turning an exact zero into a positive limit.
_ROUNDING = 1e-12


class Formula:
    """Prints as text with `str`, and as mathematics with `latex`."""

    def parts(self) -> tuple[Formula, ...]:
        return ()

    def __str__(self) -> str:
        from pocbounds.logic.writing import Writer

        return Writer(latex=False).formula(self)

    def latex(self) -> str:
        from pocbounds.logic.writing import Writer

        return Writer(latex=True).formula(self)


@dataclass(frozen=True, eq=False)
class Happening:
    """Some cells of a table of `names`, within a stratum, under an intervention."""

    do: Settings
    stratum: Settings
    names: tuple[str, ...]
    mask: Mask
    levels: Mapping[str, Levels]

    def pieces(self, labelled: bool) -> list[Event]:
        """Disjoint conjunctions, of potential outcomes if `labelled`, else of plain variables."""
        variables = under(self.names, self.do if labelled else (), self.levels)
        stratum = settings_event(self.stratum, self.levels)
        return [all_of(stratum, each) for each in conjunctions(variables, self.mask, self.levels)]

    def __str__(self) -> str:
        return str(any_of(*self.pieces(labelled=True))) or "nothing"

    def latex(self) -> str:
        return any_of(*self.pieces(labelled=True)).latex() or r"\emptyset"


@dataclass(frozen=True, eq=False)
class Known(Formula):
    """The probability of a happening. The distribution has the same variables, in order."""

    distribution: Distribution
    happening: Happening


@dataclass(frozen=True, eq=False)
class Linear(Formula):
    terms: tuple[tuple[float, Formula], ...] = ()
    constant: float = 0.0
    reason: Sentence = ()

    def parts(self) -> tuple[Formula, ...]:
        return tuple(part for _, part in self.terms)


@dataclass(frozen=True, eq=False)
class Maximum(Formula):
    """`spare` options are not printed: they can win only where tables have gaps."""

    options: tuple[Formula, ...]
    spare: tuple[Formula, ...] = ()
    reason: Sentence = ()

    def parts(self) -> tuple[Formula, ...]:
        return self.options + self.spare


@dataclass(frozen=True, eq=False)
class Ratio(Formula):
    """Stands for a conditional probability, so it is kept in [0, 1]."""

    numerator: Formula
    denominator: Formula

    def parts(self) -> tuple[Formula, ...]:
        return self.numerator, self.denominator


ZERO, ONE = Linear(), Linear(constant=1.0)


def added(parts: Iterable[Formula], constant: float = 0.0, reason: Sentence = ()) -> Linear:
    return Linear(tuple((1.0, part) for part in parts), constant, reason)


def nodes(*formulas: Formula) -> Iterator[Formula]:
    """Every part of the formulas, once."""
    seen, waiting = set(formulas), list(dict.fromkeys(formulas))
    while waiting:
        formula = waiting.pop()
        yield formula
        fresh = [part for part in dict.fromkeys(formula.parts()) if part not in seen]
        seen.update(fresh)
        waiting += fresh


class Evaluation:
    """The least and the greatest value of formulas, for each member of a batch."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self._values: dict[Formula, tuple[Array, Array]] = {}
        self._totals: dict[Distribution, tuple[Array, Array]] = {}

    def __call__(self, formula: Formula) -> tuple[Array, Array]:
        if isinstance(formula, Linear):
            low = high = np.array([formula.constant])
            for weight, part in formula.terms:
                least, most = self(part)[:: 1 if weight > 0 else -1]
                low, high = low + weight * least, high + weight * most
            return low, high
        if formula not in self._values:
            self._values[formula] = self._computed(formula)
        return self._values[formula]

    def _computed(self, formula: Formula) -> tuple[Array, Array]:
        if isinstance(formula, Known):
            return self._probability(formula)
        values = map(self, formula.parts())
        low, high = next(values)
        if isinstance(formula, Ratio):
            least, most = next(values)
            # Dividing by rounding error would turn a zero numerator into anything.
            low = share(low, np.where(most > _ROUNDING, most, 0), 0.0)
            high = share(high, np.where(least > _ROUNDING, least, 0), 1.0)
            return low.clip(0, 1), high.clip(0, 1)
        for least, most in values:
            low, high = np.maximum(low, least), np.maximum(high, most)
        return low, high

    def _probability(self, known: Known) -> tuple[Array, Array]:
        happening, distribution = known.happening, known.distribution
        box = self.sources.distribution(distribution)
        if distribution not in self._totals:
            axes = box.axes(distribution.names)
            self._totals[distribution] = box.low.sum(axes), box.high.sum(axes)
        arm = tuple(position for _, position in happening.do)
        index = arm + tuple(position for _, position in happening.stratum)
        low, high = (end[index][happening.mask].sum(0) for end in (box.low, box.high))
        all_low, all_high = (total[arm] for total in self._totals[distribution])
        return (
            np.maximum(low, 1 - (all_high - high) - _ROUNDING),
            np.minimum(high, 1 - (all_low - low) + _ROUNDING).clip(low, None),
        )
