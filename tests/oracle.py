"""Brute-force bounds that share nothing with the package: one variable for each kind of unit.

An event is a function of a unit. `unit("Y")` is the value that Y takes, and `unit("Y", X=1)` the
value that it would take under that intervention; calls nest, as in `unit("Y", X=1, M=unit("M"))`.

    program = full_joint({"X": [0, 1], "Y": [0, 1], "Z": [0, 1]})
    program.observe(trial_frame, do=["X"])
    program.constrain(lambda unit: unit("Y", X=1) < unit("Y", X=0), at_most=0.05)
    lower, upper = program.bound(pns)
"""

from itertools import product

import numpy as np
from scipy.optimize import linprog


class Infeasible(Exception):
    """No distribution over the units meets the constraints."""


def certain(unit):
    return True


def pns(unit):
    return unit("Y", X=1) == 1 and unit("Y", X=0) == 0


def ate(unit):
    return unit("Y", X=1) - unit("Y", X=0)


# Keywords for `Program.bound`.
PN = {"score": lambda u: u("Y", X=0) == 0, "given": lambda u: u("X") == 1 and u("Y") == 1}
PS = {"score": lambda u: u("Y", X=1) == 1, "given": lambda u: u("X") == 0 and u("Y") == 0}


class Program:
    """A linear program over the shares of some kinds of unit.

    A kind is a list of (probability, unit): it is spread over the values of the instruments.
    Every constraint is homogeneous, which makes the Charnes-Cooper substitution one row.
    """

    def __init__(self, levels, kinds):
        self.levels, self.kinds = levels, kinds
        self.zero, self.nonpositive = [], []

    def means(self, score, given=certain):
        """For each kind of unit, the mean of `score` where `given` holds and of 0 elsewhere."""
        return np.array(
            [sum(p * score(unit) for p, unit in kind if given(unit)) for kind in self.kinds], float
        )

    def observe(self, frame, do=(), given=(), weight="p"):
        """Take P(other columns | do, given) as exact. Counts become shares of their group."""
        do, given = list(do), list(given)
        columns = [name for name in frame.columns if name not in (*do, *given, weight)]
        groups = {}
        for row in frame.to_dict("records"):
            group = groups.setdefault(tuple(row[name] for name in do + given), {})
            cell = tuple(row[name] for name in columns)
            group[cell] = group.get(cell, 0) + row[weight]
        cells = list(product(*(self.levels[name] for name in columns)))
        for key, group in groups.items():
            total = sum(group.values())
            if total == 0:
                continue
            settings = dict(zip(do, key, strict=False))
            rows = {cell: np.zeros(len(self.kinds)) for cell in cells}
            assert set(group) <= set(rows), "the table has a level that was not declared"
            for index, kind in enumerate(self.kinds):
                for p, unit in kind:
                    if tuple(unit(name, **settings) for name in given) == key[len(do) :]:
                        rows[tuple(unit(name, **settings) for name in columns)][index] += p
            whole = sum(rows.values())
            self.zero += [row - group.get(cell, 0) / total * whole for cell, row in rows.items()]
        return self

    def constrain(self, score, given=certain, *, equals=None, at_least=None, at_most=None):
        """Limit the mean of `score`, which for an event is its probability, among `given`."""
        part, whole = self.means(score, given), self.means(certain, given)
        if equals is not None:
            self.zero.append(part - equals * whole)
        if at_least is not None:
            self.nonpositive.append(at_least * whole - part)
        if at_most is not None:
            self.nonpositive.append(part - at_most * whole)
        return self

    def bound(self, score, given=certain):
        """The least and the greatest mean of `score` among the units for which `given` holds."""
        objective = self.means(score, given)
        ends = []
        for sign in (1, -1):
            result = linprog(
                sign * objective,
                A_ub=np.array(self.nonpositive) if self.nonpositive else None,
                b_ub=np.zeros(len(self.nonpositive)) if self.nonpositive else None,
                A_eq=np.array([*self.zero, self.means(certain, given)]),
                b_eq=[0] * len(self.zero) + [1],
                options={"presolve": False, "primal_feasibility_tolerance": 1e-9},
            )
            if result.status == 2:
                raise Infeasible(result.message)
            assert result.success, result.message
            ends.append(sign * result.fun)
        return tuple(ends)


def full_joint(levels, treatment="X", affected=("Y",)):
    """All joint values of the treatment, the covariates, and each affected variable in each arm.

    `affected` holds the outcome and any mediators. Every other name in `levels` is a covariate
    that the treatment does not affect. Only the treatment can be set.
    """
    slots = [(name, None) for name in levels if name not in affected]
    slots += [(name, arm) for name in affected for arm in levels[treatment]]

    def unit_with(values):
        def unit(name, /, **do):
            assert set(do) <= {treatment}, "only the treatment can be set"
            arm = do.get(treatment, values[treatment, None])
            return arm if name == treatment else values[name, arm if name in affected else None]

        return unit

    joint = product(*(levels[name] for name, _ in slots))
    return Program(levels, [[(1, unit_with(dict(zip(slots, row, strict=True))))] for row in joint])


def response_functions(levels, parents, instruments=None):
    """All response functions of one district whose members share a hidden cause.

    `parents` maps each member to its parents. `instruments` maps each unconfounded root to its
    known distribution, as {level: probability}; the roots are independent of one another.
    """
    instruments = instruments or {}

    def functions(name):
        inputs = list(product(*(levels[parent] for parent in parents[name])))
        outputs = product(levels[name], repeat=len(inputs))
        return [dict(zip(inputs, output, strict=True)) for output in outputs]

    def unit_with(responses, roots):
        def unit(name, /, **do):
            if name in do:
                return do[name]
            if name in roots:
                return roots[name]
            return responses[name][tuple(unit(parent, **do) for parent in parents[name])]

        return unit

    draws = [
        dict(zip(instruments, values, strict=True)) for values in product(*instruments.values())
    ]
    chances = [np.prod([instruments[name][draw[name]] for name in draw]) for draw in draws]
    kinds = []
    for choice in product(*map(functions, parents)):
        responses = dict(zip(parents, choice, strict=True))
        kinds.append(
            [(p, unit_with(responses, draw)) for p, draw in zip(chances, draws, strict=True)]
        )
    return Program(levels, kinds)
