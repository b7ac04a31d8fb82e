"""From a query to its formulas, by complements, conditioning and Proposition 6."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pocbounds.core.events import CERTAIN, Event, Variable
from pocbounds.core.quantities import Probability, Quantity
from pocbounds.errors import InputError, TooLargeError
from pocbounds.logic.cells import Mask, Settings
from pocbounds.logic.formulas import (
    ONE,
    ZERO,
    Formula,
    Happening,
    Linear,
    Maximum,
    Ratio,
    added,
)
from pocbounds.logic.implication import compatible_cells, known_nodes, relevant
from pocbounds.logic.intervals import Array
from pocbounds.logic.single_world import SingleWorld

MAX_CELLS = 4_096
MAX_TREATMENT_CELLS = 100_000

# An intervention, and the variables that are read under it.
Frame = tuple[Settings, tuple[str, ...]]


@dataclass(frozen=True)
class Ends:
    """The formulas for a query, or for some of its terms. One formula twice means identified."""

    lower: Formula
    upper: Formula
    # The size of the weights, against which rounding error is judged.
    scale: float


def out_of_reach(what: str) -> InputError:
    return InputError(f"`derive` has no formula for {what}. Use `bound`, which takes any query.")


def query_parts(query: Quantity, single: SingleWorld) -> list[Ends]:
    """Bounds on each group of terms about the same variables. With the constant, they add up."""
    groups: dict[object, list[tuple[float, Probability]]] = {}
    for weight, term in query.probabilities(single.study.levels):
        key = (frozenset(term.event.variables()), term.given)
        groups.setdefault(key, []).append((weight, term))
    return [_Group(terms, single).ends() for terms in groups.values()]


class _Group:
    """A payoff for each cell of some variables in one or two worlds, given one condition."""

    def __init__(self, terms: Sequence[tuple[float, Probability]], single: SingleWorld) -> None:
        self.single, self.levels, self.term = single, single.study.levels, terms[0][1]
        self.frames, self.homes = self._worlds(self.term.variables())
        self.shape = tuple(len(self.levels[name]) for _, names in self.frames for name in names)
        treatments = tuple({name for do, _ in self.frames for name, _ in do})
        cells = math.prod(self.shape)
        if cells > MAX_CELLS or cells * single.size(treatments) > MAX_TREATMENT_CELLS:
            raise TooLargeError(
                f"{self.term} has too many cells for `derive`: the limits are {MAX_CELLS:,}, and "
                f"{MAX_TREATMENT_CELLS:,} with the treatments. Use `bound`."
            )
        self.given = self._mask(self.term.given)
        self.payoff = np.zeros(self.shape)
        for weight, term in terms:
            self.payoff += weight * self._mask(term.event)

    def ends(self) -> Ends:
        exact, scale = self._exact(), float(np.abs(self.payoff).max())
        if exact is not None:
            return Ends(exact, exact, scale)
        reason = ("An upper bound is a lower bound on the complement, subtracted.",)
        upper = Linear(((-1.0, self._least(-self.payoff)),), reason=reason)
        return Ends(self._least(self.payoff), upper, scale)

    def _label(self, name: str, do: Settings) -> Settings:
        settings = dict(do)
        return tuple((n, settings[n]) for n in relevant(self.single.graph, settings, [name]))

    def _worlds(
        self, variables: Sequence[Variable]
    ) -> tuple[list[Frame], dict[Variable, tuple[int, str] | int]]:
        """As few worlds as hold the variables, and for each its world and name, or its level."""
        graph = self.single.graph
        labels: dict[Variable, Settings] = {}
        homes: dict[Variable, tuple[int, str] | int] = {}
        for variable in variables:
            if any(isinstance(value, Variable) for _, value in variable.do):
                raise out_of_reach(f"the nested counterfactual {variable}")
            known_nodes(graph, variable.names())
            do = {name: self.levels[name].index(level) for name, level in variable.do}
            if variable.name in do:
                homes[variable] = do[variable.name]
            else:
                labels[variable] = self._label(variable.name, tuple(do.items()))

        def fits(variable: Variable, do: Settings) -> bool:
            return self._label(variable.name, do) == labels[variable]

        worlds: list[tuple[Settings, list[Variable]]] = []
        for variable in sorted(labels, key=lambda each: -len(labels[each])):
            for k, (settings, members) in enumerate(worlds):
                merged = tuple(dict(settings + labels[variable]).items())
                if all(fits(each, merged) for each in (*members, variable)):
                    worlds[k] = (merged, [*members, variable])
                    break
            else:
                worlds.append((labels[variable], [variable]))
        if len(worlds) > 2:
            raise out_of_reach(f"{self.term}, which joins more than two worlds")
        homes |= {each: (k, each.name) for k, (_, own) in enumerate(worlds) for each in own}
        frames = [
            (do, graph.ordered(each.name for each in labels if fits(each, do))) for do, _ in worlds
        ]
        return frames or [((), ())], homes

    def _mask(self, event: Event) -> Mask:
        axes = [(k, name) for k, (_, names) in enumerate(self.frames) for name in names]
        grid = dict(zip(axes, np.indices(self.shape, sparse=True), strict=True))

        def positions(variable: Variable) -> object:
            home = self.homes[variable]
            return home if isinstance(home, int) else grid[home]

        return np.broadcast_to(event.holds(positions, self.levels), self.shape)

    def _exact(self) -> Formula | None:
        if len(self.frames) > 1:
            return None
        weights = [weight for weight in np.unique(self.payoff[self.given]) if weight]
        masks = [self.given, *((self.payoff == weight) & self.given for weight in weights)]
        found = [self.single.exact(*self.frames[0], mask) for mask in masks]
        condition, *parts = [each for each in found if each is not None] or [ZERO]
        if None in found or condition is ZERO:
            return None
        if condition is not ONE:
            parts = [Ratio(part, condition) for part in parts]
        terms = tuple(zip(map(float, weights), parts, strict=True))
        return Linear(terms, reason=("This is identified.",))

    def _least(self, payoff: Array) -> Formula:
        """The mean payoff is its least value, and each step up times the chance to reach it."""
        if not self.given.any():
            raise InputError(f"The condition of {self.term} is impossible.")
        steps = np.unique(payoff[self.given])
        parts = [self._lower((payoff >= step) & self.given) for step in steps[1:]]
        if self.term.given != CERTAIN:
            most = self._most(self.given)
            parts = [Ratio(part, most) for part in parts]
        return Linear(tuple(zip(map(float, np.diff(steps)), parts, strict=True)), float(steps[0]))

    def _most(self, mask: Mask) -> Formula:
        for frame, own in self._alone(mask):
            if exact := self.single.exact(*frame, own):
                return exact
        return Linear(((-1.0, self._lower(~mask)),), 1.0)

    def _alone(self, mask: Mask) -> Iterator[tuple[Frame, Mask]]:
        """The worlds that decide the event without the other, each with its own cells."""
        table = mask.reshape(self.single.size(self.frames[0][1]), -1)
        for frame, cells in zip(self.frames, (table, table.T), strict=False):
            if (cells == cells[:, :1]).all():
                yield frame, self._shaped(frame, cells[:, 0])

    def _shaped(self, frame: Frame, cells: Mask) -> Mask:
        return cells.reshape([len(self.levels[name]) for name in frame[1]])

    def _sizes(self, names: Sequence[str]) -> dict[str, int]:
        return {name: len(self.levels[name]) for name in names}

    def _lower(self, mask: Mask) -> Formula:
        for frame, own in self._alone(mask):
            return self.single.lower(*frame, own)
        first, second = self.frames
        table = mask.reshape(self.single.size(first[1]), -1)
        options = self._two_worlds(first, second, table)
        if first[0] and dict(first[0]).keys() == dict(second[0]).keys():
            parts = (self._taken(first, second, table), self._taken(second, first, table.T))
            reason = ("Split the event by the treatment taken, whose outcome is the one seen.",)
            options.append(added(parts, reason=reason))
        return Maximum(tuple(options), reason=("The event joins two worlds (Proposition 6).",))

    def _taken(self, own: Frame, other: Frame, table: Mask) -> Formula:
        """The part of the event among units whose treatment is anyway that of `own`."""
        do, names = own
        factual = ((), (*dict(do), *names))
        wider = np.zeros((*self._sizes(list(dict(do))).values(), *table.shape), dtype=bool)
        wider[tuple(dict(do).values())] = table
        return Maximum(tuple(self._two_worlds(factual, other, wider.reshape(-1, table.shape[1]))))

    def _two_worlds(self, first: Frame, second: Frame, table: Mask) -> list[Formula]:
        """Proposition 6, with each probability that is not identified replaced by its bound."""
        worlds = ((dict(do), self._sizes(names)) for do, names in (first, second))
        compatible = compatible_cells(self.single.graph, *worlds)
        failing = compatible & ~table
        pairs: dict[tuple[bytes, bytes], tuple[Mask, Mask]] = {}
        for order, fails in ((1, failing), (-1, failing.T)):
            for escape in np.unique(fails, axis=0):
                # Propositions 10 and 11: take the largest events that leave the bound valid.
                event = ~(fails & ~escape).any(axis=1)
                rows, columns = (event, ~fails[event].any(axis=0))[::order]
                if compatible[np.ix_(rows, columns)].any():
                    pairs[rows.tobytes(), columns.tobytes()] = rows, columns
        return [ZERO, *(self._overlap((first, second), pair) for pair in pairs.values())]

    def _overlap(self, frames: Sequence[Frame], cells: Sequence[Mask]) -> Formula:
        """The least share of units that are in these cells of both worlds."""
        sides = [(*each, self._shaped(each, own)) for each, own in zip(frames, cells, strict=True)]
        said = [Happening(do, (), n, mask, self.levels) for do, n, mask in sides if not mask.all()]
        words = [word for each in said for word in (" and with ", each)][1:] or ["any values"]
        reason = ("The event holds for all units with ", *words, ".")
        return added((self.single.lower(*side) for side in sides), -1.0, reason)
