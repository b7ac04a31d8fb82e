"""What each named query means in a study."""

from collections.abc import Callable, Iterable

from pocbounds.core.events import Event, Variable, all_of
from pocbounds.core.levels import Continuum
from pocbounds.core.quantities import E, Named, P, Quantity
from pocbounds.core.study import Study
from pocbounds.errors import InputError, listed


class _Meanings:
    """One method for each name. `argument` is what stands in brackets after it."""

    def __init__(self, term: Named, study: Study) -> None:
        self.name, self.argument, self.study = term.name, term.argument, study
        self.levels = study.levels[study.outcome]
        self.treatment, self.outcome = Variable(study.treatment), Variable(study.outcome)

    def _in_arms(self, name: str) -> tuple[Variable, Variable]:
        """A variable if treated, and if not."""
        treated, control = (Variable(name, ((self.study.treatment, x),)) for x in self.study.arms())
        return treated, control

    def _event(self, outcome: Variable) -> Event:
        return outcome.equals(self.study.event_level())

    def _no_event(self, outcome: Variable) -> Event:
        event = self.study.event_level()
        if len(self.levels) == 2:
            return outcome.equals(self.levels[1 - self.levels.index(event)])
        return outcome.differs(event)

    def _risk(self, outcome: Variable) -> Quantity:
        """The chance of the event, or the mean of a continuous outcome."""
        return E(outcome) if isinstance(self.levels, Continuum) else P(self._event(outcome))

    def _matched(self, least: int) -> list[Event]:
        """That each of the first k treatments gives the outcome of its own rank."""
        count, label = self.argument, f"{self.name}({self.argument})"
        assert isinstance(count, int)
        for each in (self.study.levels[self.study.treatment], self.levels):
            if not least <= count <= len(each):
                raise InputError(
                    f"{label} needs a count from {least} to {len(each)}, "
                    f"the number of levels of {each.variable}."
                )
            each.require_order(label)
        outcomes = self.study.potential(self.study.outcome)
        return [outcomes[k].equals(self.levels[k]) for k in range(count)]

    def _chosen(self, role: str, example: str, candidates: Iterable[str]) -> str:
        """The variable in the brackets, or else the only one that the diagram offers."""
        names = [self.argument] if isinstance(self.argument, str) else sorted(candidates)
        if len(names) != 1:
            found = f"several ({listed(names)})" if names else "none"
            raise InputError(
                f"{self.name} needs {role}, and the diagram shows {found}. Name it, as in "
                f"{self.name}({names[0] if names else example})."
            )
        if names[0] in (self.study.treatment, self.study.outcome):
            raise InputError(f"{self.name} needs {role}, which {names[0]} cannot be.")
        return names[0]

    def _instruments(self) -> list[str]:
        """Causes of the treatment that reach the outcome only through it."""
        graph, treatment = self.study.graph, self.study.treatment
        if graph is None:
            return []
        others = graph.ancestors([self.study.outcome], [treatment]) - {treatment}
        sharing = (cause for cause in graph.hidden_causes if cause & others)
        tainted = graph.descendants(
            others.difference(self.study.diagram.covariates).union(*sharing)
        )
        return [name for name in graph.parents[treatment] if name not in others | tainted]

    def _crossed(self) -> Variable:
        """The outcome if treated, with the mediator as it would be without treatment."""
        graph, ends = self.study.graph, {self.study.treatment, self.study.outcome}
        between = self.study.diagram.between
        if graph is not None:
            affected = graph.descendants([self.study.treatment])
            between = (affected & graph.ancestors([self.study.outcome])) - ends
        mediator = self._chosen("a mediator", "M", between)
        return self._in_arms(self.study.outcome)[0].under({mediator: self._in_arms(mediator)[1]})

    def pns(self) -> Quantity:
        if self.argument is not None:
            return P(all_of(*self._matched(1)))
        treated, control = self._in_arms(self.study.outcome)
        if isinstance(self.levels, Continuum):
            return P(treated > control)
        return P(self._event(treated) & self._no_event(control))

    def pn(self) -> Quantity:
        if isinstance(self.argument, int):
            *earlier, _ = self._matched(2)
            dose = self.study.levels[self.study.treatment][len(earlier)]
            seen = self.treatment.equals(dose) & self.outcome.equals(self.levels[len(earlier)])
            return P(all_of(*earlier), seen)
        seen = self.treatment.equals(self.study.arms()[0]) & self._event(self.outcome)
        return P(self._no_event(self._in_arms(self.study.outcome)[1]), seen)

    def ps(self) -> Quantity:
        seen = self.treatment.equals(self.study.arms()[1]) & self._no_event(self.outcome)
        return P(self._event(self._in_arms(self.study.outcome)[0]), seen)

    def harm(self) -> Quantity:
        treated, control = self._in_arms(self.study.outcome)
        if self.study.event is None and (
            isinstance(self.levels, Continuum) or len(self.levels) > 2
        ):
            return P(treated < control)
        return P(self._no_event(treated) & self._event(control))

    def ate(self) -> Quantity:
        treated, control = map(self._risk, self._in_arms(self.study.outcome))
        return treated - control

    def att(self) -> Quantity:
        return self.ate().among(self.treatment.equals(self.study.arms()[0]))

    def late(self) -> Quantity:
        name = self._chosen("an instrument", "Z", self._instruments())
        levels = self.study.levels[name]
        if len(levels) != 2:
            raise InputError(
                f"LATE needs an instrument with two levels, and {name} has {len(levels)}. Name "
                f"the compliers, as in ATE | X[Z=2]=1, X[Z=0]=0."
            )
        levels.require_order("LATE")
        treated, control = self.study.arms()
        without, encouraged = (self.treatment.under({name: level}) for level in levels)
        return self.ate().among(encouraged.equals(treated) & without.equals(control))

    def nde(self) -> Quantity:
        return self._risk(self._crossed()) - self._risk(self._in_arms(self.study.outcome)[1])

    def nie(self) -> Quantity:
        return self._risk(self._in_arms(self.study.outcome)[0]) - self._risk(self._crossed())

    def rr(self) -> Quantity:
        treated, control = map(self._risk, self._in_arms(self.study.outcome))
        return treated / control

    def odds_ratio(self) -> Quantity:
        treated, control = self._in_arms(self.study.outcome)
        top = P(self._event(treated)) * P(self._no_event(control))
        return top / (P(self._no_event(treated)) * P(self._event(control)))

    def exposure_odds_ratio(self) -> Quantity:
        treated, control = map(self.treatment.equals, self.study.arms())
        cases, controls = self._event(self.outcome), self._no_event(self.outcome)
        top = P(treated, cases) * P(control, controls)
        return top / (P(control, cases) * P(treated, controls))

    def paf(self) -> Quantity:
        return 1 - self._risk(self._in_arms(self.study.outcome)[1]) / self._risk(self.outcome)


NAMED_QUERIES: dict[str, Callable[[_Meanings], Quantity]] = {
    "PNS": _Meanings.pns,
    "PN": _Meanings.pn,
    "PS": _Meanings.ps,
    "HARM": _Meanings.harm,
    "ATE": _Meanings.ate,
    "RD": _Meanings.ate,
    "ATT": _Meanings.att,
    "LATE": _Meanings.late,
    "NDE": _Meanings.nde,
    "NIE": _Meanings.nie,
    "RR": _Meanings.rr,
    "OR": _Meanings.odds_ratio,
    "PAF": _Meanings.paf,
}
TAKE_A_COUNT = ("PNS", "PN")
TAKE_A_VARIABLE = ("LATE", "NDE", "NIE")


def spelled_out(term: Named, study: Study) -> Quantity:
    return NAMED_QUERIES[term.name](_Meanings(term, study)).among(term.given)


def exposure_odds_ratio(study: Study, given: Event) -> Quantity:
    """The odds of treatment among those with the event, over its odds among the others."""
    return _Meanings(Named("OR"), study).exposure_odds_ratio().among(given)
