"""Pyomo models to programs, and back."""

from typing import Any

import numpy as np
from pyomo.core import ConcreteModel, Constraint, Objective, Var, value
from pyomo.core.base.component import Component
from pyomo.core.expr import LinearExpression

from pocbounds.errors import InputError
from pocbounds.solvers.matrix import Floats, Integers, Matrix
from pocbounds.solvers.program import Program


class Rows(Component):
    """Linear constraints kept as a sparse matrix, whose columns are `model.x`.

    They compile without Pyomo's expression system, which would take longer than the solve.
    `expand` turns them into ordinary constraints, for people and for Pyomo's own solvers.
    """

    def __init__(self, matrix: Matrix, lower: Floats, upper: Floats, soft: bool = True) -> None:
        super().__init__(ctype=Rows)
        self.matrix, self.lower, self.upper, self.soft = matrix, lower, upper, soft

    def construct(self, data: object = None) -> None:
        self._constructed = True


class Products(Component):
    """Constraints `x[w] = x[a] * x[b]`, one for each row (w, a, b) of an array."""

    def __init__(self, triples: Integers) -> None:
        super().__init__(ctype=Products)
        self.triples = triples

    def construct(self, data: object = None) -> None:
        self._constructed = True


def add_columns(model: Any, lower: Floats, upper: Floats) -> None:
    """Declares `model.x`. Its bounds are kept as arrays too, until `expand`."""
    model.x = Var(range(len(lower)), dense=False)
    model.column_bounds = (lower, upper)


def _finite(number: float) -> float | None:
    return number if abs(number) < np.inf else None


def linear_expression(model: Any, columns: Integers, values: Floats) -> Any:
    return LinearExpression(
        linear_coefs=values.tolist(), linear_vars=[model.x[each] for each in columns.tolist()]
    )


def expand(model: Any) -> Any:
    """Rewrites a model, in place, with ordinary Pyomo components only."""
    lower, upper = model.column_bounds
    del model.column_bounds
    for column, bounds in enumerate(zip(lower.tolist(), upper.tolist(), strict=True)):
        model.x[column].bounds = tuple(map(_finite, bounds))
    for component in list(model.component_objects((Rows, Products))):
        block, name = component.parent_block(), component.local_name
        relations = (_products if isinstance(component, Products) else _rows)(model, component)
        block.del_component(component)
        block.add_component(
            name, Constraint(range(len(relations)), rule=dict(enumerate(relations)))
        )
    return model


def _products(model: Any, products: Products) -> list[Any]:
    x = model.x
    return [x[result] == x[left] * x[right] for result, left, right in products.triples.tolist()]


def _rows(model: Any, rows: Rows) -> list[Any]:
    matrix, starts = rows.matrix, rows.matrix.starts.tolist()
    relations = []
    for row, (lower, upper) in enumerate(
        zip(rows.lower.tolist(), rows.upper.tolist(), strict=True)
    ):
        entries = slice(starts[row], starts[row + 1])
        body = linear_expression(model, matrix.columns[entries], matrix.values[entries])
        if starts[row] == starts[row + 1]:  # Pyomo refuses a constraint with no variable.
            body = linear_expression(model, np.zeros(1, np.int64), np.zeros(1))
        relations.append(
            body == lower if lower == upper else (_finite(lower), body, _finite(upper))
        )
    return relations


def to_pyomo(program: Program) -> Any:
    """An ordinary Pyomo model of a program: variables `x`, constraints `rows` and `products`."""
    model = ConcreteModel(name="program")
    add_columns(model, program.lower, program.upper)
    model.rows = Rows(program.matrix, program.row_lower, program.row_upper)
    model.products = Products(program.products)
    used = np.flatnonzero(program.cost) if program.cost.any() else np.zeros(1, np.int64)
    model.objective = Objective(expr=linear_expression(model, used, program.cost[used]))
    return expand(model)


class _Compiler:
    """Numbers the variables of ordinary constraints, and gives each product a column."""

    def __init__(self, model: Any) -> None:
        lower, upper = getattr(model, "column_bounds", (np.zeros(0), np.zeros(0)))
        self.known = model.x if len(lower) else None
        self.lower, self.upper = lower, upper
        self.added: list[tuple[float, float]] = []
        self.columns: dict[object, int] = {}
        self.products: list[tuple[int, int, int]] = []

    def _new(self, key: object, lower: float, upper: float) -> int:
        self.columns[key] = len(self.lower) + len(self.added)
        self.added.append((lower, upper))
        return self.columns[key]

    def column(self, variable: Any) -> int:
        if variable.parent_component() is self.known:
            return variable.index()
        if id(variable) in self.columns:
            return self.columns[id(variable)]
        if not variable.is_continuous():
            raise InputError(f"The variable {variable.name} must be continuous.")
        lower, upper = variable.bounds
        return self._new(
            id(variable), -np.inf if lower is None else lower, np.inf if upper is None else upper
        )

    def product(self, left: Any, right: Any) -> int:
        pair = (self.column(left), self.column(right))
        if pair not in self.columns:
            self.products.append((self._new(pair, -np.inf, np.inf), *pair))
        return self.columns[pair]

    def row(self, expression: Any, name: str) -> tuple[Matrix, float]:
        from pyomo.repn import generate_standard_repn

        terms = generate_standard_repn(expression)
        if terms.nonlinear_expr is not None:
            raise InputError(f"{name} must be linear, or use only products of two variables.")
        columns = [self.column(each) for each in terms.linear_vars]
        columns += [self.product(*pair) for pair in terms.quadratic_vars]
        values = [*terms.linear_coefs, *terms.quadratic_coefs]
        return Matrix.picking(columns, values).total().merged(), value(terms.constant)


def compile_model(model: Any, objective: bool = True) -> Program:
    """The program of a model whose active constraints are linear or quadratic.

    The columns of `add_columns` come first, in their order. A maximised objective is negated, and
    its constant is left out.
    """
    compiler = _Compiler(model)
    parts, triples = [Rows(Matrix.zeros(0), np.zeros(0), np.zeros(0))], []
    for component in model.component_objects((Rows, Products, Constraint), active=True):
        if isinstance(component, Rows):
            parts.append(component)
        elif isinstance(component, Products):
            triples.append(component.triples)
        else:
            for each in (each for each in component.values() if each.active):
                row, constant = compiler.row(each.body, component.name)
                lower = -np.inf if each.lb is None else each.lb - constant
                upper = np.inf if each.ub is None else each.ub - constant
                parts.append(Rows(row, np.array([lower]), np.array([upper])))
    cost = Matrix.zeros(1)
    for each in model.component_data_objects(Objective, active=True) if objective else ():
        cost = compiler.row(each.expr, each.name)[0].scaled(float(each.sense))
    added = np.array(compiler.added).reshape(-1, 2)
    return Program(
        lower=np.concatenate((compiler.lower, added[:, 0])),
        upper=np.concatenate((compiler.upper, added[:, 1])),
        matrix=Matrix.stack([part.matrix for part in parts]),
        row_lower=np.concatenate([part.lower for part in parts]),
        row_upper=np.concatenate([part.upper for part in parts]),
        soft=np.concatenate([np.full(len(part.lower), part.soft) for part in parts]),
        cost=cost.combine(np.ones(1), len(compiler.lower) + len(added)),
        products=np.concatenate([*triples, np.array(compiler.products, np.int64).reshape(-1, 3)]),
    )
