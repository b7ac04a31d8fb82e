"""Turns a task into a Pyomo model, with one named block for each constraint set."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from pyomo.core import Block, ConcreteModel, ConstraintList, VarList

from pocbounds.core.events import Event, Variable
from pocbounds.core.parser import parse_event
from pocbounds.core.quantities import Independence, Quantity, Relation, Statement
from pocbounds.core.resolution import resolve_event
from pocbounds.errors import InputError
from pocbounds.formulations.constraint_set import ConstraintSet, Stated
from pocbounds.formulations.decomposition import decomposed
from pocbounds.formulations.districts import DistrictSpace
from pocbounds.formulations.hidden_causes import within_districts
from pocbounds.formulations.independence import cross_products, independence_rows
from pocbounds.formulations.known import Known, KnownAtoms
from pocbounds.formulations.layout import Layout
from pocbounds.formulations.space import Space
from pocbounds.formulations.symbols import constant_value, constants
from pocbounds.formulations.table_rows import TableRows
from pocbounds.formulations.task import Formulated, Quotient, Task
from pocbounds.formulations.worlds import GraphWorlds, RoleWorlds
from pocbounds.solvers.matrix import Matrix
from pocbounds.solvers.pyomo_models import Products, Rows, add_columns

if TYPE_CHECKING:
    from pocbounds.formulations.formulation import Formulation

# Each long event doubles the cliques that its flag passes through.
_MOST_CHAINS = 4
# An independence is cut up where its left side has more cells than this.
_WIDE = 64
_RESERVED = ("x", "data", "distribution", "objective", "ratio")


class ImpossibleCondition(InputError):
    def __init__(self, condition: Event | str) -> None:
        super().__init__(
            f"The condition {condition} has probability zero, so nothing can be conditional on it."
        )


@dataclass
class _Section:
    """The forms of one block, each under the name of the table or assumption that states it."""

    block: Any
    zero: list[tuple[str, Matrix]] = field(default_factory=list)
    positive: list[tuple[str, Matrix]] = field(default_factory=list)


class Builder:
    def __init__(self, formulation: "Formulation", task: Task) -> None:
        self.formulation, self.task, study = formulation, task, task.study
        self.sets = [(each, each.resolved(study)) for each in task.constraints]
        self.statements = [statement for _, statements in self.sets for statement in statements]
        self.space = self._space()
        self.symbols = self.space.symbols
        self.exact_tables = [
            (table, shares) for table in study.tables if (shares := task.shares(table)) is not None
        ]
        # These levels grow as flags are made.
        self.flagged = replace(study, levels=self.space.worlds.levels)
        readable = [] if task.blind else list(self.exact_tables)
        if task.propensity is not None:
            readable.insert(0, (task.propensity, task.propensity.frequencies()))
        self.known = Known(self.flagged, readable)
        if isinstance(self.space, DistrictSpace):
            self.known = KnownAtoms(study, self.space)
        self.model = ConcreteModel(name=formulation.name)
        self.conditions: dict[Event, int] = {}
        self.quotients: dict[object, Quotient] = {}
        self.denominators: dict[Event, int] = {}
        self.links: list[tuple[Any, Any, int]] = []
        self.independences: list[tuple[Independence, str, _Section]] = []
        self.boxed = False

    def _space(self) -> Space:
        task, study = self.task, self.task.study
        named = {each for part in (task.query, *self.statements) for each in part.variables()}
        space: Space
        if study.graph is None:
            intervened = {name for each in named for part in each.nested() for name, _ in part.do}
            intervened.update(name for table in study.tables for name in table.do)
            intervened.update(name for each in task.constraints for name in each.intervened())
            space = Space(RoleWorlds(study, intervened))
        else:
            used = {study.treatment, *(name for each in named for name in each.names())}
            used.update(name for table in study.tables for name in table.variables)
            raw = any(each.is_raw() for each in task.constraints)
            graph = study.graph if raw else study.graph.projected(study.graph.ancestors(used))
            space = DistrictSpace(GraphWorlds(study), graph)
        quantities = [
            each.left - each.right for each in self.statements if isinstance(each, Relation)
        ]
        long = {
            term.event
            for quantity in (task.query, *quantities)
            for _, term in quantity.probabilities(study.levels)
            if space.is_long(term.event & term.given)
        }
        space.chains = self.formulation.chains and len(long) <= _MOST_CHAINS
        return space

    def _section(self, name: str) -> _Section:
        stem = re.sub(r"\W", "_", name, flags=re.ASCII)
        name, copies = stem, 1
        while hasattr(self.model, name) or name in _RESERVED:
            copies += 1
            name = f"{stem}_{copies}"
        self.model.add_component(name, Block(concrete=True))
        return _Section(self.model.component(name))

    def build(self) -> Formulated:
        task, space, study = self.task, self.space, self.task.study
        for variable in self.formulation.always(study):
            space.joint([variable])
        tables = TableRows(task, space, self.known)
        self.model.data = Block(concrete=True)
        sections = [_Section(self.model.data, tables.zero, tables.positive)]
        self._add_tables(tables)
        numerator, denominator = self._fraction(task.query, asserted=True)
        ratios = denominator is not None or bool(self.quotients)
        for constraints, statements in self.sets:
            sections.append(self._section(constraints.name))
            self._add_set(constraints, statements, sections[-1])
        self._add_independences(ratios)
        exact = all(table.lossless for table in study.tables)
        if isinstance(space, DistrictSpace):
            independences, complete = within_districts(space)
            exact &= complete
            sections.append(self._section("hidden_causes"))
            for each in independences:
                self._add_independence(each, "the diagram", sections[-1], ratios, 0.0)
        groups = self.symbols.named(Matrix.stack(tables.groups))

        if not any(self.symbols.marginals):
            space.probability(Variable(study.treatment).equals(study.levels[study.treatment][0]))
        scopes = [scope for scope in self.symbols.marginals if scope]
        parts = [space.part_of(each) for each in range(len(space.worlds.sizes))]
        cliques = self.formulation.cliques(scopes, space.worlds.sizes, parts)
        layout = Layout(self.symbols, cliques, self.formulation.advice)
        rows = self._write(layout, sections, tables)
        column = layout.column_of

        def over_columns(form: Matrix) -> Matrix:
            return form.substituted(layout.meanings).merged()

        constant = 0.0
        if denominator is None:
            numerator = over_columns(numerator)
            constant = float(numerator.values[numerator.columns == layout.width].sum())
            numerator = numerator.where(numerator.columns < layout.width)
        else:
            # A ratio has no place for a constant, so one is written as the mass of a table.
            mass = layout.cell_columns(0).ravel()
            one = Matrix.picking(mass[mass >= 0]).total()
            meanings = Matrix.stack((Matrix.picking(np.arange(layout.width)), one))
            numerator, denominator = (
                over_columns(form).substituted(meanings).merged()
                for form in (numerator, denominator)
            )
        return Formulated(
            model=self.model,
            layout=layout,
            parts=parts,
            numerator=numerator,
            denominator=denominator,
            constant=constant,
            rows=rows,
            samples=[
                replace(
                    each,
                    factors=each.factors.renumbered(column),
                    divisors=np.where(each.divisors < 0, -1, column[each.divisors]),
                )
                for each in tables.samples
            ],
            atoms={
                int(column[symbol]): frozenset((space.worlds.variable(one), at) for one, at in atom)
                for symbol, atom in tables.atoms.items()
            },
            groups=column[groups],
            conditions={event: int(column[symbol]) for event, symbol in self.conditions.items()},
            quotients=[
                replace(
                    each,
                    value=int(column[each.value]),
                    numerator=int(column[each.numerator]),
                    denominator=int(column[each.denominator]),
                )
                for each in self.quotients.values()
            ],
            exact=exact,
            boxed=self.boxed,
        )

    def _add_tables(self, tables: TableRows) -> None:
        space, shares = self.space, {id(table): values for table, values in self.exact_tables}
        if isinstance(space, DistrictSpace):
            for named, value in self.task.atoms.items():
                space.values[tuple(sorted((space.touch(one), at) for one, at in named))] = value
            # One table can supply the factor that another needs, in either order.
            for _ in range(2 if len(self.exact_tables) > 1 else 1):
                for table, values in self.exact_tables:
                    tables.learn(table, values)
        for table in self.task.study.tables:
            tables.add(table, shares.get(id(table)))
        if isinstance(space, DistrictSpace):
            identified = Matrix.picking([space.symbol(atom) for atom in space.values])
            tables.zero.append(("the diagram", identified - constants(list(space.values.values()))))

    def _fraction(self, quantity: Quantity, asserted: bool) -> tuple[Matrix, Matrix | None]:
        """A form, or two whose ratio is the quantity. Further unknown ratios get a column each."""
        by_condition: dict[Event, list[tuple[float, Event]]] = {}
        for weight, term in quantity.probabilities(self.task.study.levels):
            by_condition.setdefault(term.given, []).append((weight, term.event))
        linear, ratios = constants(quantity.constant), []
        for given, terms in by_condition.items():
            top, bottom = self.space.ratio(terms, given)
            divisor = constant_value(bottom)
            divisor = self.known.probability(given) if divisor is None else divisor
            if divisor == 0:
                raise ImpossibleCondition(given)
            if divisor is None:
                ratios.append((given, terms, top, bottom))
            else:
                linear += top.scaled(1 / divisor)
        constant = constant_value(linear)
        if len(ratios) == 1 and constant is not None:
            given, _, top, bottom = ratios[0]
            if asserted and quantity is not self.task.query:
                self.conditions[given] = int(self.symbols.named(bottom)[0])
            return top + bottom.scaled(constant), bottom
        for given, terms, top, bottom in ratios:
            scale = max((weight for weight, _ in terms), key=abs) or 1.0
            unit = tuple((weight / scale, event) for weight, event in terms)
            if (given, unit, asserted) not in self.quotients:
                lower = sum(min(weight, 0.0) for weight, _ in unit)
                upper = sum(max(weight, 0.0) for weight, _ in unit)
                if given not in self.denominators:
                    self.denominators[given] = int(self.symbols.named(bottom)[0])
                value, divided = (
                    int(self.symbols.auxiliary(1, lower, upper)[0]),
                    self.denominators[given],
                )
                product = self.symbols.product(value, divided, lower, upper)
                self.symbols.definitions.append(top.scaled(1 / scale) - Matrix.picking(product))
                self.quotients[given, unit, asserted] = Quotient(
                    given, value, int(product[0]), divided, asserted
                )
            if asserted:
                self.conditions[given] = self.denominators[given]
            linear += Matrix.picking([self.quotients[given, unit, asserted].value], scale)
        return linear, None

    def _add_set(
        self,
        constraints: ConstraintSet,
        statements: Sequence[Statement],
        section: _Section,
    ) -> None:
        name, asserted = constraints.describe(self.task.study), isinstance(constraints, Stated)
        for statement in statements:
            if isinstance(statement, Independence):
                self.independences.append((statement, name, section))
                continue
            difference = statement.left - statement.right
            try:
                form, _ = self._fraction(
                    -difference if statement.operator == "<=" else difference, asserted
                )
            except ImpossibleCondition:
                if asserted:
                    raise
                continue
            (section.zero if statement.operator == "=" else section.positive).append((name, form))
        constraints.extend(section.block, self._pyomo_probability(section.block), self.task.study)

    def _add_independences(self, ratios: bool) -> None:
        """They come last, so that the widest can be cut along what the rest links."""
        pending = sorted(self.independences, key=lambda each: self.space.cells(each[0].left))
        for statement, name, section in pending:
            parts = [statement]
            wide = self.space.cells(statement.left) > _WIDE
            if (
                wide
                and self.formulation.chains
                and statement is pending[-1][0]
                and not self.task.study.graph
            ):
                parts = decomposed(statement, self.space)
            for part in parts:
                self._add_independence(
                    part, name, section, ratios, self.task.theta_risk / len(pending) / len(parts)
                )

    def _add_independence(
        self, statement: Independence, name: str, section: _Section, ratios: bool, risk: float
    ) -> None:
        study = self.task.study
        if self.formulation.as_printed(statement, study):
            section.zero.append((name, cross_products(statement, self.space)))
            return
        counts = [
            (table, table.values / table.design_effect)
            for table in study.tables
            if risk and table.sample and table.design_effect and study.graph is None
        ]
        known = self.known if self.formulation.linearise else Known(self.flagged, [])
        counted = Known(self.flagged, counts, counts=True)
        zero, positive = independence_rows(statement, self.space, known, counted, risk, ratios)
        self.boxed |= positive.height > 0
        section.zero.append((name, zero))
        section.positive.append((name, positive))

    def _pyomo_probability(self, block: Any) -> Callable[[Event | str], Any]:
        def probability(event: Event | str) -> Any:
            parsed = parse_event(event) if isinstance(event, str) else event
            form = self.space.probability(resolve_event(parsed, self.task.study))
            if not hasattr(block, "probabilities"):
                block.probabilities, block.probability_links = (
                    VarList(bounds=(0, 1)),
                    ConstraintList(),
                )
            variable = block.probabilities.add()
            self.links.append((block, variable, int(self.symbols.named(form)[0])))
            return variable

        return probability

    def _write(
        self, layout: Layout, sections: Sequence[_Section], tables: TableRows
    ) -> list[tuple[str, int]]:
        model, width = self.model, layout.width
        add_columns(model, layout.lower, layout.upper)

        def rows(forms: Matrix, upper: float, soft: bool) -> Rows:
            """From forms over columns, which lie between zero and `upper`."""
            constant = forms.columns == width
            sides = -(forms.where(constant) @ np.ones(width + 1))
            return Rows(forms.where(~constant).merged(), sides, sides + upper, soft)

        def stated(forms: Sequence[Matrix], upper: float, soft: bool) -> Rows:
            return rows(Matrix.stack(forms).substituted(layout.meanings), upper, soft)

        owners = []
        for section in sections:
            for name, named, upper in (
                ("equal", section.zero, 0),
                ("at_least", section.positive, np.inf),
            ):
                if any(forms.height for _, forms in named):
                    section.block.add_component(
                        name, stated([forms for _, forms in named], upper, True)
                    )
                    owners += [(owner, forms.height) for owner, forms in named]
        model.distribution = block = Block(concrete=True)
        # A table makes a single tree add up to one. Saying so again would tie strata together.
        totals = layout.totals()
        if tables.normalised and totals.height == 1 and not isinstance(self.space, DistrictSpace):
            totals = Matrix.zeros(0)
        block.total = rows(totals - Matrix.picking(np.full(totals.height, width)), 0, False)
        block.agreement = rows(layout.agreement(), 0, False)
        if self.symbols.definitions:
            block.definitions = stated(self.symbols.definitions, 0, False)
        if tables.remainders:
            block.remainders = stated(tables.remainders, np.inf, False)
        if self.symbols.products:
            block.products = Products(layout.column_of[np.concatenate(self.symbols.products)])
        for owner, variable, symbol in self.links:
            owner.probability_links.add(variable == model.x[int(layout.column_of[symbol])])
        return owners
