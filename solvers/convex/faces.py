"""How many constraints on the means bind at a point of a profile, and how near the next one is.

The constraints are never listed: they are those of the program's shadow on the means. Instead the
means are pushed in some directions, and the program follows as far as its binding bounds allow.
"""

from typing import NamedTuple

import numpy as np

from pocbounds.lean_imports import scipy_module
from pocbounds.solvers.convex.conic import by_column
from pocbounds.solvers.convex.local_model import LocalModel, in_units, largest_in_rows
from pocbounds.solvers.convex.profiles import Profile, Stop
from pocbounds.solvers.matrix import Floats, Matrix
from pocbounds.solvers.methods.search import Unsolved

# With more means than this, the directions are random, and a large count is an estimate.
_DIRECTIONS = 16
_COUNTABLE = 10
# A bound within about this many standard errors resists as if it were binding.
_TOUCHING = 0.01
# A mean this close to its least value stays there. A count of zero constrains no query.
_EMPTY = 0.3
# A mean is pushed only so far that its own least value stays this many pushes away.
_CLEAR = 4.0
# A room of this many scales resists nothing. A larger one would only cost the system its digits.
_AMPLE = 100.0


class Face(NamedTuple):
    """`binding` counts the query's own constraint. `distance` is in standard errors."""

    binding: int
    distance: float


def _directions(count: int) -> Floats:
    """Columns whose outer products add up to the identity, exactly or on average."""
    if count <= _DIRECTIONS:
        return np.eye(count)
    return np.random.default_rng(0).choice([-1.0, 1.0], (count, _DIRECTIONS)) / _DIRECTIONS**0.5


def _followed(
    model: LocalModel, weights: Floats, rooms: Floats, scales: Floats, pushes: Floats
) -> tuple[Floats, Floats]:
    """By least squares, how each push moves the means, and each column as a share of its room."""
    free, rooms = np.flatnonzero(rooms), np.minimum(rooms, _AMPLE * scales)
    place = np.cumsum(rooms > 0) - 1
    means, equations = (
        in_units(each.where(rooms[each.columns] > 0), rooms).renumbered(place)
        for each in (model.jacobian.scaled(model.precisions), model.equations)
    )
    # An equation may give by a small part of a standard error, as it holds only at a true point.
    sizes = largest_in_rows(in_units(model.equations, np.maximum(rooms, scales)))
    firm = np.abs(means.values).max(initial=1.0) / _TOUCHING / sizes.clip(1e-290)
    rows = Matrix.stack((means.scaled(weights), equations.scaled(firm)))
    size = rows.height + len(free)
    corner = Matrix(rows.rows, rows.columns + rows.height, rows.values, size)
    diagonal = Matrix.picking(
        np.arange(size), np.where(np.arange(size) < rows.height, 1, -1) * _TOUCHING
    )
    system = by_column(corner + corner.transposed(size) + diagonal, size)
    right = np.zeros((size, pushes.shape[1]), order="F")
    right[: len(pushes)] = pushes
    # The system is quasi-definite, so it needs no pivoting, which would fill it in.
    try:
        factors = scipy_module("sparse.linalg").splu(
            system, diag_pivot_thresh=0.0, options={"SymmetricMode": True}
        )
    except RuntimeError:
        raise Unsolved("the constraints that bind could not be counted") from None
    solution = factors.solve(right)
    return pushes - _TOUCHING * solution[: len(pushes)], solution[rows.height :]


def face_at(profile: Profile, stop: Stop, fit: Stop) -> Face:
    """What already binds at the `fit` is taken as part of the model, and is not counted."""
    program, point = profile.program, stop.point
    nearest = np.where(point - program.lower < program.upper - point, program.lower, program.upper)
    point = np.where(stop.rooms > 0, point, nearest)
    model = profile.model_at(point, stop.means)
    clearance = profile.deviance.clearance(stop.means)
    filled = clearance > _EMPTY
    weights = np.where(filled, 1.0, 100.0)
    whole = _directions(len(filled)) * filled[:, None]
    gentle = whole * np.minimum(clearance / _CLEAR, 1.0)[:, None]
    outward = model.slopes / model.precisions * filled
    if not (fit.rooms > 100 * stop.rooms).any():  # Then nothing new binds, and none are counted.
        whole = whole[:, :0]
    count = whole.shape[1]
    moved, shares = _followed(
        model, weights, stop.rooms, stop.scales, np.c_[whole, gentle, outward]
    )

    # A push along the profile changes the query, and so leaves the face.
    along = moved[:, -1] @ gentle / (moved[:, -1] @ moved[:, -1] + 1e-300)
    across = shares[:, count:-1] - np.outer(shares[:, -1], along)
    distance = 1 / max(float(np.sqrt((across**2).sum(axis=1).max(initial=0.0))), 1e-9)

    if not count:
        return Face(1, distance)
    freer = _followed(model, weights, np.maximum(stop.rooms, fit.rooms), stop.scales, whole)[0]
    lost = freer - moved[:, :count]
    sizes = np.linalg.eigvalsh(lost.T @ lost)
    rank = int(np.count_nonzero(sizes > 0.02))
    return Face(1 + (rank if rank <= _COUNTABLE else max(rank, round(sizes.sum()))), distance)
