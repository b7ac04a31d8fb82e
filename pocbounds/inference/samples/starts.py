"""Where a profile starts: the distribution that attains an end, in the likelihood's program."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from pocbounds.core.events import Variable
from pocbounds.formulations.task import Formulated
from pocbounds.solvers.convex.local_model import Means
from pocbounds.solvers.matrix import Floats, Integers, Matrix
from pocbounds.solvers.methods.local_search import linearised, local_minimum
from pocbounds.solvers.methods.reductions import relaxation, with_common_floor, with_integers_fixed
from pocbounds.solvers.methods.scaling import Scaling
from pocbounds.solvers.methods.search import Search, Unsolved
from pocbounds.solvers.program import Program
from pocbounds.solvers.tolerances import FEASIBILITY, PRODUCT_ERROR

_NEWTON_STEPS = 6
# Of the greatest floor that the relaxation allows.
_CLEARLY = 0.25
_NO_START = "the likelihood's profile found no start"


def _marginals(formulated: Formulated) -> dict[frozenset[Variable], Integers]:
    """The symbols of each joint table that the model uses, in an order that all models share."""
    symbols, found = formulated.layout.symbols, {}
    for scope, table in symbols.marginals.items():
        variables = [symbols.worlds.variable(each) for each in scope]
        order = sorted(range(len(scope)), key=lambda at: str(variables[at]))
        found[frozenset(variables)] = table.transpose(order).ravel()
    return found


def _solved(program: Program, search: Search) -> Floats:
    point = search.highs.solve(program, search.options()).point
    if point is None:
        raise Unsolved(_NO_START)
    return point


def _completed(program: Program, positive: Integers, search: Search) -> Floats:
    """A point of a program whose rows leave its products little choice, by Newton's method.

    It starts where the `positive` columns are so: a zero factor would hide the other from it.
    """
    relaxed = relaxation(program).with_integers(program.integers)
    if len(positive) and not program.linear:
        relaxed = with_common_floor(relaxed, Matrix.picking(positive))
    point = _solved(relaxed, search)[: program.width]
    program = with_integers_fixed(program, point)
    for _ in range(_NEWTON_STEPS):
        if np.abs(program.product_excess(point)).max(initial=0.0) <= PRODUCT_ERROR:
            break
        point = _solved(linearised(program, point, np.inf, 1.0), search)[: program.width]
    return point


def carried_over(source: Formulated, point: Floats, target: Formulated, search: Search) -> Floats:
    """A point of `target` with the same marginal tables as a point of `source`."""
    theirs, ours = _marginals(source), _marginals(target)
    shared = [key for key in ours if key and key in theirs and len(theirs[key]) == len(ours[key])]
    forms, known = (
        each.layout.meanings.take(np.concatenate([np.zeros(0, np.int64), *map(own.get, shared)]))
        for each, own in ((target, ours), (source, theirs))
    )
    values, program = known @ point, target.program
    for room in (0.0, 10 * FEASIBILITY):
        # Groups and cells may be far smaller than the solver's tolerance.
        scaling = Scaling.of(program.with_rows(forms, values - room, values + room))
        with suppress(Unsolved):
            return _completed(scaling.program, target.positive, search) * scaling.columns
    raise Unsolved(_NO_START)


def balanced(source: Formulated, points: Sequence[Floats], search: Search) -> Floats:
    """A point of `source`, near the mean of some, whose positive columns are clearly so."""
    positive = Matrix.picking(source.positive)
    even = _solved(with_common_floor(relaxation(source.program), positive), search)
    floored = source.program.with_rows(positive, even[-1] * _CLEARLY, np.inf)
    start = np.mean([even[:-1], *points], axis=0)
    point = local_minimum(floored.minimising(np.zeros(floored.width)), start, search).point
    if point is None:
        raise Unsolved(_NO_START)
    return point


def any_start(program: Program, means: Means, search: Search) -> Floats:
    """A point of a linear program at which the means are positive, if they can be."""
    columns = Matrix.picking(np.unique(means.factors.columns))
    return _solved(with_common_floor(program, columns), search)[:-1]


def require_best_integers(program: Program, start: Floats, cost: Floats, search: Search) -> None:
    """A profile keeps its start's whole numbers, so no others may give a lower cost."""
    relaxed = relaxation(program).minimising(cost).with_integers(program.integers)
    own, best = (_solved(each, search) for each in (with_integers_fixed(relaxed, start), relaxed))
    if cost @ best < cost @ own - 2 * search.gap:
        raise Unsolved("the samples leave open which case of an assumption holds")
