"""How far along its profile a confidence limit lies.

A value is ruled out if every distribution that gives it has too large a deviance. Each end is
tested at half the risk, by the refined conditional chi-square test of Cox and Shi (2023): its
degrees of freedom are the constraints that bind. Where one binds and no other is near, that gives
Wilks's interval.
"""

from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

from pocbounds.core.statistics import chi_square_quantile
from pocbounds.solvers.convex.faces import face_at
from pocbounds.solvers.convex.profiles import Objective, Profile, Stop
from pocbounds.solvers.methods.search import Unsolved

# A constraint that is more standard errors away than this adds more deviance than it would allow.
_NEAR = 2.0
# A ratio that has grown by this factor stands for an infinite one.
_HUGE = 1e3


class Limit(NamedTuple):
    """A lower confidence limit, and the reason if it had to be wider than the method's own."""

    value: float
    reason: str = ""


def tested_limit(
    profile: Profile, objective: Objective, fit: Stop, first: Stop, risk: float
) -> Limit:
    """The least value that the test, at half the risk, does not rule out. `first` is Wilks's."""
    if not first.price:
        return Limit(first.value)
    binding, distance = face_at(profile, first, fit)
    refined = chi_square_quantile(risk * NormalDist().cdf(distance), 1)

    def allowed(freedom: int) -> float:
        return chi_square_quantile(risk / 2, freedom) if freedom > 1 else refined

    def beyond(stop: Stop, freedom: int) -> float:
        """A profile is convex in the deviance, so its tangent errs outward."""
        return stop.value - stop.price * max(allowed(freedom) + fit.deviance - stop.deviance, 0.0)

    # More constraints may bind further out, and allow more deviance. So come in from beyond them.
    freedom = 2 * binding + 6 if binding > 1 or distance < _NEAR else 1
    stop, outward, safe = first, True, beyond(first, freedom)
    while freedom > 1:
        try:
            stop = tested = profile.lowest(objective, fit, allowed(freedom), stop)
            if not stop.price:  # The test of the very least value is that of one just above it.
                level = max(0.99 * stop.value + 0.01 * first.value, -_HUGE * (1 + abs(first.value)))
                tested = profile.closest(stop.point, stop.means, objective.at_most(level))
                tested = replace(tested, value=level)
        except Unsolved as error:
            return Limit(safe, str(error))
        found = face_at(profile, tested, fit).binding
        spent = allowed(freedom) if stop.price else tested.deviance - fit.deviance
        outward = outward and found >= freedom and stop.price > 0
        if not outward and (spent <= allowed(found) or freedom == binding):
            return Limit(beyond(stop, found))
        freedom = 2 * found if outward else max(min(found, freedom - 1), binding)
        stop, safe = tested, beyond(stop, freedom)
    return Limit(beyond(first, 1))
