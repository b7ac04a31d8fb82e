"""Chooses a dual for each profile of a fold, from the predictions of the other folds."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pocbounds.inference.records.blocks import Blocks, solved, with_slack
from pocbounds.inference.records.folds import Predictions
from pocbounds.inference.records.population import PopulationLimits
from pocbounds.solvers.matrix import Floats, Integers, Matrix
from pocbounds.solvers.methods.optimise import minimise
from pocbounds.solvers.methods.reductions import relaxation, tangent_planes
from pocbounds.solvers.program import Program

# A probability is identified if its bounds are this close.
_IDENTIFIED = 1e-5


@dataclass(frozen=True, eq=False)
class Choice:
    """For each profile, a bound's `value` at the predicted tables, and its `duals` on their cells.

    Where the bound depends on the arms' chances, `by_arm` holds its value for each arm.
    """

    value: Floats
    duals: Floats
    by_arm: Floats | None = None


def _means(groups: Integers, masses: Floats, values: Floats) -> Floats:
    count, width = groups.max() + 1, values.shape[1]
    places = (groups[:, None] * width + np.arange(width)).ravel()
    sums = np.bincount(places, (values * masses[:, None]).ravel(), count * width)
    return sums.reshape(count, width) / np.bincount(groups, masses)[:, None]


def _regions(classes: Integers, masses: Floats, values: Floats, most: int) -> Integers:
    """Halves each class again and again, along the axis on which it spreads most."""
    regions, everyone = classes, np.arange(len(classes))
    for _ in range(max(int(np.log2(most / (classes.max() + 1))), 1)):
        offsets = values - _means(regions, masses, values)[regions]
        axis = _means(regions, masses, offsets**2).argmax(axis=1)[regions]
        halves = 2 * regions + (offsets[everyone, axis] > 1e-9)
        finer = (np.cumsum(np.bincount(halves) > 0) - 1)[halves]
        if finer.max() == regions.max():
            break
        regions = finer
    return regions


class Chooser:
    """Solves the program for a few typical profiles. Each profile then takes the best of the duals.

    Profiles of one class are of one kind and have the same groups, so they can share duals.
    `index` gives, for each kind, the unit's event that each of the caller's events stands for.
    """

    def __init__(
        self,
        blocks: Blocks,
        predictions: Predictions,
        masses: Floats,
        kinds: Integers,
        index: Integers,
        typical: int,
    ) -> None:
        self.blocks, self.predictions, self.masses = blocks, predictions, masses
        self._layout = kinds, index, typical
        keys = kinds.astype(np.uint64)
        for known in predictions.supported.T[~predictions.supported.all(axis=0)]:
            keys = keys * np.uint64(0x9E3779B97F4A7C15) + known + np.uint64(1)
        self.classes = np.unique(keys, return_inverse=True)[1]
        shares, arms = predictions.shares, predictions.arms
        arms = np.ones((len(shares), 1)) if arms is None else arms
        regions = _regions(self.classes, masses, np.hstack([shares, arms]), typical)
        member = np.zeros(regions.max() + 1, np.int64)
        member[regions] = np.arange(len(regions))
        self._class, self._index = self.classes[member], index[kinds[member]]
        self._supported, self._masses = predictions.supported[member], np.bincount(regions, masses)
        self._predicted, self._arms = _means(regions, masses, shares), _means(regions, masses, arms)
        self._usual_arms = _means(self.classes, masses, arms)

    def predicting(self, shares: Floats) -> "Chooser":
        return Chooser(
            self.blocks, replace(self.predictions, shares=shares), self.masses, *self._layout
        )

    @cached_property
    def _tables(self) -> Floats:
        return self.blocks.compatible(self._predicted, self._supported)

    @cached_property
    def _program(self) -> Program:
        return self.blocks.holding(self._tables, self._supported)

    def _costs(self, weights: Floats) -> Floats:
        """With axes block, arm and column. If the arms' chances are unknown, the least of all."""
        forms, count = self.blocks.unit.forms, len(self._index)
        places = (np.arange(count)[:, None] * len(forms) + self._index).ravel()
        own = np.bincount(places, np.tile(weights, count), count * len(forms))
        costs = np.tensordot(own.reshape(count, -1), forms, 1)
        return costs.min(axis=1, keepdims=True) if self.predictions.arms is None else costs

    def _best(self, duals: Floats, constants: Floats) -> Choice:
        """Each profile's best among the duals of its class."""
        rows = np.c_[self._class, constants, duals]
        distinct = list(
            {each.tobytes(): at for at, each in enumerate(rows.round(9) + 0.0)}.values()
        )
        order = np.array(distinct)[np.argsort(self._class[distinct], kind="stable")]
        counts = np.bincount(self._class[order])
        first, last = (
            (np.cumsum(counts) - counts)[self.classes],
            (np.cumsum(counts) - 1)[self.classes],
        )
        best, chosen = np.full(len(first), -np.inf), order[first]
        for turn in range(counts.max()):
            at = order[np.minimum(first + turn, last)]
            values = np.einsum("ij,ij->i", duals[at], self.predictions.shares) + constants[at]
            chosen, best = np.where(values > best, at, chosen), np.maximum(values, best)
        return Choice(best, duals[chosen])

    def _for_costs(self, costs: Floats) -> Choice:
        if not costs.any():
            return Choice(np.zeros(len(self.classes)), np.zeros_like(self.predictions.shares))
        found = self.blocks.bounds(self._program, self._tables, costs)
        return self._best(*self.blocks.steadied(*found, self._supported))

    def lower_bound(self, weights: Floats) -> Choice:
        """On the weighted sum of the events' probabilities, for each profile by itself."""
        costs, arms = self._costs(weights), self.predictions.arms
        usual = self._for_costs(np.einsum("ba,bac->bc", self._usual_arms[self._class], costs))
        if arms is None or (costs == costs[:, :1]).all():
            return usual
        # A profile's chances are a mixture of the usual ones and of single arms, and the same
        # mixture of their duals is feasible for it.
        single = [self._for_costs(costs[:, arm]) for arm in range(arms.shape[1])]
        typical, everyone = self._usual_arms[self.classes], np.arange(len(arms))
        rarest = (arms / typical).argmin(axis=1)
        part = (arms / typical)[everyone, rarest]
        rest = arms - part[:, None] * typical
        duals = part[:, None] * usual.duals
        duals += sum(rest[:, [arm]] * each.duals for arm, each in enumerate(single))
        by_arm = np.stack([each.value for each in single], axis=1)
        gain = usual.value - (typical * by_arm).sum(axis=1)
        by_arm[everyone, rarest] += gain / typical[everyone, rarest]
        return Choice((arms * by_arm).sum(axis=1), duals, by_arm)

    def broken_inequality(self) -> Choice:
        """A sum that is at most zero in the model, and as large as can be at the predictions."""
        pool, tables = self.blocks.pool, self._predicted
        errors = np.sqrt(tables * (1 - tables) / (pool.group_sizes[pool.group_of_cell] + 1))
        room = errors * np.sqrt(np.log(tables.shape[1]) / 2)
        best = self._best(*self.blocks.inequalities(tables, self._supported, room))
        return Choice(best.value.clip(0), best.duals * (best.value[:, None] > 0))

    def _shares(self, count: int) -> Matrix:
        """The population's probabilities of the first `count` events, over the blocks' columns."""
        forms = self.blocks.unit.forms
        weights = self._arms * self._masses[:, None]
        if self.predictions.arms is None:
            forms = forms[:, :1]
        by_event = np.einsum("ba,eac->ebc", weights, forms)
        parts = []
        for event in range(count):
            own = by_event[self._index[:, event], np.arange(len(weights))].ravel()
            parts.append(Matrix.picking(np.flatnonzero(own), own[own != 0]).total())
        return Matrix.stack(parts)

    def _linked(self, limits: Program, shares: Matrix) -> tuple[Program, Integers]:
        """The blocks and the limits together, and the rows that tie them to each other."""
        blocks, limits = self._program, relaxation(limits)
        moved = limits.matrix.renumbered(blocks.width + np.arange(limits.width))
        joint = blocks.with_columns(limits.width, limits.lower, limits.upper)
        joint = joint.with_rows(moved, limits.row_lower, limits.row_upper)
        links = Matrix.picking(blocks.width + np.arange(shares.height)) - shares
        return joint.with_rows(links, 0.0, 0.0), joint.matrix.height + np.arange(shares.height)

    def _priced(
        self, limits: Program, shares: Matrix, cost: Floats | None
    ) -> tuple[Floats, Floats]:
        """The multipliers of the events, and a point of the limits. No cost prices a conflict."""
        joint, links = self._linked(limits, shares)
        point, duals = solved(with_slack(joint, links), self.blocks.search)
        if cost is not None:
            # Predictions may break the limits. They then give just enough.
            missed = (joint.matrix @ point[: joint.width])[links]
            room = np.zeros(joint.matrix.height)
            room[links] = np.abs(missed) + 1e-7 * missed.any()
            widened = joint.with_room(room).minimising(np.r_[cost, np.zeros(limits.width)])
            point, duals = solved(widened, self.blocks.search)
        return duals[links], point[self._program.width : joint.width]

    def _linearised(self, limits: Program, shares: Matrix, cost: Floats | None) -> Program:
        """A product with an identified factor becomes its tangent plane."""
        lower, upper, search = limits.lower.copy(), limits.upper.copy(), self.blocks.search
        for column in (each for each in np.unique(limits.products[:, 1:]) if each < shares.height):
            share = shares.take([column]).combine(np.ones(1), self._program.width)
            least, most = minimise(self._program, [share, -share], search)
            if -most.bound - least.bound < _IDENTIFIED:
                lower[column] = upper[column] = np.clip(least.bound, lower[column], upper[column])
        flat = (lower == upper)[limits.products[:, 1:]].any(axis=1)
        point = self._priced(replace(limits, lower=lower, upper=upper), shares, cost)[1]
        _, left, right = point[limits.products[flat].T]
        planes = tangent_planes(limits.products[flat], left, right)
        rest = replace(limits, products=limits.products[~flat])
        return rest.with_rows(planes, -left * right, -left * right)

    def under_limits(self, weights: Floats | None, population: PopulationLimits) -> Choice:
        """The bound where the first events meet the population's limits, by a multiplier for each.

        With no `weights`, a bound on zero, which is positive only if the limits cannot hold.
        """
        limits, count = population.program, len(population.events)
        shares, cost = self._shares(count), None
        if weights is not None:
            cost = np.einsum("b,ba,bac->bc", self._masses, self._arms, self._costs(weights)).ravel()
        if len(limits.products):
            limits = self._linearised(limits, shares, cost)
        multipliers = self._priced(limits, shares, cost)[0].round(9)
        priced = np.r_[-multipliers, np.zeros(limits.width - count)]
        constant = minimise(limits, [priced], self.blocks.search.helper())[0].bound
        total = np.zeros(self._index.shape[1]) if weights is None else weights.copy()
        total[:count] += multipliers
        found = self.lower_bound(total)
        by_arm = None if found.by_arm is None else found.by_arm + constant
        return Choice(found.value + constant, found.duals, by_arm)
