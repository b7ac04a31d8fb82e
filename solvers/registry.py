"""Solvers by name."""

from pocbounds.errors import InputError, SolverUnavailableError
from pocbounds.plugins import Registry
from pocbounds.solvers.base import Reach, Solver
from pocbounds.solvers.multistart import Multistart

SOLVERS = Registry(
    "solver",
    "pocbounds.solvers",
    {
        "highs": "pocbounds.solvers.highs:Highs",
        "glpk": "pocbounds.solvers.glpk:Glpk",
        "scip": "pocbounds.solvers.scip:Scip",
        "ipopt": "pocbounds.solvers.ipopt:Ipopt",
    },
)


def named_solver(name: str) -> Solver:
    """A new adapter, installed or not. A local solver comes with multistart."""
    if name.startswith("pyomo:"):
        from pocbounds.solvers.pyomo_driven import PyomoSolver

        solver: Solver = PyomoSolver(name.removeprefix("pyomo:"))
    else:
        solver = SOLVERS.load(name)()
    return Multistart(solver) if solver.reach is Reach.LOCAL else solver


def find_solver(solver: str | Solver) -> Solver:
    """An adapter that is ready to solve."""
    found = named_solver(solver) if isinstance(solver, str) else solver
    if not isinstance(found, Solver):
        raise InputError(f"solver must be a name or a Solver object, not {solver!r}.")
    if not found.available():
        raise SolverUnavailableError(
            f"The solver '{found.name}' is not installed. To get it: {found.install}."
        )
    return found


def known_solvers() -> list[Solver]:
    """Every named adapter, and the one that Pyomo drives most often."""
    return [named_solver(name) for name in (*SOLVERS.names(), "pyomo:ipopt")]
