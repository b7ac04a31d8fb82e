"""How far a step of a profile may move the columns whose products it has made linear."""

import numpy as np

from pocbounds.solvers.convex.cone_steps import Limits
from pocbounds.solvers.convex.local_model import LocalModel
from pocbounds.solvers.matrix import Floats, Integers, Mask

_FIRST_RADIUS = 0.25
# At the first radius, a positive column may fall and rise by these shares of itself.
_FALL, _RISE = 0.75, 3.0


class TrustRegion:
    """Each column has its own radius.

    A column whose best value lies between its bounds swings around it. With one radius for all,
    damping that swing would stall the others.
    """

    def __init__(self, width: int, factors: Integers) -> None:
        self._factors = factors
        self._radii = np.full(width, _FIRST_RADIUS)
        self._spans, self._last = np.full(width, np.inf), np.zeros(width)

    def limits(self, model: LocalModel) -> Limits:
        program, point, scales = model.program, model.point, model.scales()
        factors, positive = self._factors, model.positive
        self._spans[factors] = np.minimum(4 * scales, np.maximum(np.abs(point), 1))[factors]
        down = np.minimum(point - program.lower, self._radii * self._spans)
        up = np.minimum(program.upper - point, self._radii * self._spans)
        allowed = np.minimum(self._radii / _FIRST_RADIUS, 1.0) * point
        for room, most in ((down, _FALL), (up, _RISE)):
            room[positive] = np.minimum(room, most * allowed)[positive]
        return Limits(scales, down, up)

    def _swings(self, move: Floats, stopped: Mask) -> Mask:
        return stopped & (move * self._last < -0.25 * move**2)

    def openness(self, move: Floats, stopped: Mask) -> float:
        """The least radius, over the first one, that has `stopped` a column on its way."""
        advancing = stopped & ~self._swings(move, stopped)
        return float(self._radii[advancing].min(initial=np.inf)) / _FIRST_RADIUS

    def widen(self) -> None:
        self._radii = np.minimum(4 * self._radii, 1.0)

    def adapt(self, move: Floats, stopped: Mask, unreliability: float) -> None:
        """`unreliability` is the step's error over its gain."""
        radii, swings = self._radii, self._swings(move, stopped)
        if unreliability > 0.5:
            used = np.abs(move / (radii * self._spans).clip(1e-300)).max()
            self._radii = radii * (1.0 if stopped.any() else np.clip(used, 0.5, 1.0)) / 2
        elif unreliability < 0.25:
            self._radii = np.minimum(2 * radii, 1.0)
        self._radii = np.where(swings, np.minimum(self._radii, radii) / 2, self._radii)
        self._last = move
