"""A study with its assumptions: settles what its tables say, then bounds queries."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pocbounds.core.quantities import Quantity
from pocbounds.core.study import Study
from pocbounds.errors import SolverError
from pocbounds.formulations.constraint_set import ConstraintSet
from pocbounds.formulations.constraints.fractions import ImpossibleCondition
from pocbounds.formulations.edits import ChangedModel, Edits, built_with_edits
from pocbounds.formulations.formulation import Formulation, JunctionTree
from pocbounds.formulations.task import Formulated, Task
from pocbounds.inference.bounds.ends import Ends, query_range, require_possible, solve
from pocbounds.inference.samples.fitting import around_fit, tested_fit
from pocbounds.inference.samples.nuisances import with_observed_propensity
from pocbounds.precision import TOLERANCE
from pocbounds.reporting.views import distance
from pocbounds.results.misfit import Misfit
from pocbounds.solvers.matrix import Matrix
from pocbounds.solvers.methods.nonconvex import has_nearby_point
from pocbounds.solvers.methods.optimise import minimise
from pocbounds.solvers.methods.reductions import relaxation
from pocbounds.solvers.methods.search import Infeasible, Search


class Analysis:
    """Raises `Infeasible` where the tables and the constraints cannot hold together."""

    def __init__(
        self, study: Study, constraints: Sequence[ConstraintSet], formulation: Formulation
    ) -> None:
        self.unedited = self.stated = self.task = Task(study, tuple(constraints))
        self.formulation = formulation
        self.misfit: Misfit | None = None
        self.sampled = any(table.sample for table in study.tables)
        self._settled = False
        self._unread = formulation.may_edit()
        # Once a user's edits are among the constraints, the formulation that builds without them.
        self._plain: Formulation | None = None
        self._changed: ChangedModel | None = None

    @property
    def study(self) -> Study:
        return self.task.study

    @property
    def compact(self) -> Formulation:
        """The formulation for fits and intervals. A user's edits reach it as constraints."""
        return JunctionTree()

    def adopt(self, formulated: Formulated, edits: Edits | None) -> None:
        """Takes what a user put into a model as part of what is assumed."""
        constraints = (*formulated.task.constraints, *filter(None, [edits]))
        self.stated, self.task = (
            replace(each, constraints=constraints) for each in (self.stated, self.task)
        )
        self._plain, self._unread = formulated.formulation, False
        self._changed = edits if isinstance(edits, ChangedModel) else None

    def read_build(self, query: Quantity) -> None:
        """Adopts what an override of `build` adds, for those who use `stated` before `ends`."""
        for asked in (query, Quantity()):
            if self._unread:
                with suppress(ImpossibleCondition):
                    self.formulate(asked)

    def _build(self, task: Task) -> Formulated:
        self.study.require_tabulated("A model of the whole problem")
        if self._changed is not None:
            if self._changed.formulated.task.query != task.query:
                raise self._changed.refusal()
            return self._changed.formulated
        if self._plain is not None:
            return self._plain.unedited(task)
        formulated, edits = built_with_edits(self.formulation, task)
        self._unread = False
        if edits is None and formulated.task.constraints == task.constraints:
            return formulated
        self.adopt(formulated, edits)
        return self._build(replace(task, constraints=self.task.constraints))

    def _holds(self, task: Task, search: Search, prove: bool) -> None:
        formulated = self.compact.build(task)
        require_possible(formulated, search)
        program = formulated.program
        if program.linear or prove:
            minimise(program, [np.zeros(program.width)], search)
        elif self.sampled:
            # Any frequencies are compatible with a group that is all but empty.
            groups = Matrix.picking(formulated.groups)
            kept = program.with_rows(groups, 0.1 / max(groups.height, 10), np.inf)
            if not has_nearby_point(kept, search):
                raise Infeasible(0.0)  # Not proven, but the fit will tell.

    def settle(self, search: Search, prove: bool = False) -> None:
        """Uses the frequencies where they are compatible, and otherwise the best fit.

        With `prove`, a nonconvex program of exact tables is searched for a conflict too.
        """
        if self._settled:
            return
        self.study.require_tabulated("A model of the whole problem")
        self.read_build(Quantity())
        search, prove = search.apart(), prove and not self.sampled
        try:
            self._holds(self.stated, replace(search, confirm=not self.sampled), prove)
        except Infeasible:
            self._reconcile(search, prove)
        self._settled = True

    def fit_samples(self, query: Quantity) -> None:
        """For a model of the query that is handed out, and not solved."""
        if self.sampled:
            self.read_build(query)
            self.settle(Search())

    def _reconcile(self, search: Search, prove: bool) -> None:
        """For tables that cannot hold as they stand."""
        task, tables = self.stated, self.study.tables
        # The last digits of a conditional table can be enough to empty one of its groups.
        lenient = task.with_tolerance(TOLERANCE)
        if not self.sampled:
            self._holds(lenient, search, prove)
            self.task = lenient
            return
        conditional = any(table.given and not table.sample for table in tables)
        fit = tested_fit(lenient if conditional else task, self.compact, search)
        self.task, self.misfit = fit.task, fit.misfit if fit.misfit.matters else None
        if any(table.given for table in tables):
            try:
                require_possible(self.compact.build(fit.task), search)
            except Infeasible:
                self.task = fit.task.with_tolerance(TOLERANCE)

    def simplified(self, query: Quantity) -> Quantity:
        """A query that equals this one under what is assumed, and is no harder to bound."""
        if query.linear or self._changed is not None:
            return query
        from pocbounds.inference.bounds.case_control import without_prevalence

        self.read_build(query)
        return without_prevalence(self.stated, query)

    def task_for(self, query: Quantity) -> Task:
        task = replace(self.task, query=query)
        return with_observed_propensity(task) if task.fitted else task

    def formulate(self, query: Quantity) -> Formulated:
        return self._build(self.task_for(query))

    def ends(self, query: Quantity, search: Search) -> Ends:
        if not self._settled:
            # Most tables are compatible as they stand, and then one model is all that is needed.
            try:
                formulated = self.formulate(query)
                quick = formulated.program.linear and search.assist
                if quick or not self.sampled or self._changed:
                    return self._solve(formulated, query, replace(search, confirm=not self.sampled))
            except Infeasible:
                if not (self.sampled or any(table.given for table in self.study.tables)):
                    raise
                self._reconcile(search.apart(), prove=False)
                self._settled = True
            except ImpossibleCondition:
                pass  # The fit may yet give the condition some probability.
            self.settle(search)
        try:
            return self._solve(self.formulate(query), query, search)
        except (Infeasible, SolverError):
            if not self.task.fitted:
                raise
        # The fit is compatible, so only its last digits can be at fault.
        return self._solve(self._build(around_fit(self.task_for(query))), query, search)

    def _steadied(self, formulated: Formulated, query: Quantity, search: Search) -> Formulated:
        """The model, or a lenient one if the bounds hang on a conditional table's last digits.

        Tables that disagree ever so slightly within a group of unknown size can be reconciled by
        shrinking the group, which would make the interval too narrow.
        """
        task, known = self.task, query_range(query, self.study)
        truncated = any(table.truncated for table in task.study.tables)
        if task.tolerance or not truncated or not len(formulated.groups):
            return formulated
        lenient = self._build(replace(task, query=query).with_tolerance(TOLERANCE))
        exact, wider = (
            solve(each, query, search.apart(), known, relaxation(each.program))
            for each in (formulated, lenient)
        )
        gain = distance(wider.low.bound, exact.low.bound)
        gain += distance(wider.high.bound, exact.high.bound)
        scale = known[1] - known[0] if np.isfinite(known).all() else 1.0
        return lenient if gain > 100 * TOLERANCE * scale else formulated

    def _solve(self, formulated: Formulated, query: Quantity, search: Search) -> Ends:
        known = query_range(query, self.study)
        if self._changed is not None:
            try:
                return solve(formulated, query, search, known)
            except Infeasible:
                raise self._changed.failure(self.sampled) from None
        formulated = self._steadied(formulated, query, search)
        direct = formulated.program.linear and formulated.exact
        if self.study.graph is not None and search.assist and not direct:
            from pocbounds.inference.bounds.complete_diagrams import diagram_ends

            return diagram_ends(self.task, formulated, search, known)
        # A formulation other than the default was chosen to be tried as it is.
        default = type(formulated.formulation) is JunctionTree and search.solver is None
        if default and search.assist and formulated.exact and not direct:
            from pocbounds.inference.bounds.respelling import in_both_spellings

            return in_both_spellings(formulated, search, known)
        return solve(formulated, query, search, known)
