"""The answer to one query."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal

import pandas as pd

from pocbounds.core.quantities import Quantity
from pocbounds.errors import InputError
from pocbounds.inference.fitting import Misfit

Pair = tuple[float, float]


def interval_text(pair: Pair) -> str:
    """Rounded outward, so that the printed interval is never the narrower one."""
    size = max(map(abs, pair))
    digits = 4 if size >= 0.01 or size == 0 else min(2 - math.floor(math.log10(size)), 12)
    # The last digits of a solver are noise, and would push a round number to its neighbour.
    lower = math.floor(round(pair[0] * 10**digits, 3)) / 10**digits
    upper = math.ceil(round(pair[1] * 10**digits, 3)) / 10**digits
    return f"[{lower:.{digits}f}, {upper:.{digits}f}]"


@dataclass(frozen=True, eq=False)
class Result:
    """`lower` and `upper` are outer bounds: nothing compatible with the tables lies outside.

    `attained` is the pair that distributions were found to reach, or None if none was found for
    an end. `sharp` says that the two pairs meet. Where a table is a sample, the ends are
    `estimated`, and `confidence_interval` allows for the noise.
    """

    query: str
    quantity: Quantity
    lower: float
    upper: float
    attained: Pair | None
    sharp: bool
    estimated: bool
    confidence: float
    assumptions: tuple[str, ...]
    notes: tuple[str, ...]
    misfit: Misfit | None
    solver: str
    formulation: str
    _interval: Callable[[], Pair] = field(repr=False)
    _distribution: Callable[[str], pd.DataFrame] = field(repr=False)

    @property
    def formula(self) -> str:
        """What was bounded, with named queries spelled out."""
        return str(self.quantity)

    @property
    def width(self) -> float:
        return self.upper - self.lower

    @property
    def gap(self) -> float | None:
        """How much wider than the sharp interval this one may be."""
        if self.attained is None:
            return None
        return (self.attained[0] - self.lower) + (self.upper - self.attained[1])

    @cached_property
    def confidence_interval(self) -> Pair | None:
        """Holds the whole identified interval with probability `confidence`. None for exact tables.

        It is computed when first read. Counts that are not whole numbers raise `InputError`.
        """
        return self._interval() if self.estimated else None

    def distribution(self, end: Literal["lower", "upper"]) -> pd.DataFrame:
        """A joint distribution of potential outcomes that attains one end."""
        if end not in ("lower", "upper"):
            raise InputError(f"The end must be 'lower' or 'upper', not {end!r}.")
        return self._distribution(end)

    def interval_or_reason(self) -> tuple[Pair | None, tuple[str, ...]]:
        """The confidence interval, and the notes, which say why if it was refused."""
        try:
            return self.confidence_interval, self.notes
        except InputError as refusal:
            return None, (*self.notes, str(refusal))

    def to_dict(self) -> dict[str, Any]:
        """Everything, the confidence interval included, as JSON can hold it."""
        interval, notes = self.interval_or_reason()
        return {
            "query": self.query,
            "formula": self.formula,
            "lower": self.lower,
            "upper": self.upper,
            "attained": self.attained and list(self.attained),
            "sharp": self.sharp,
            "gap": self.gap,
            "estimated": self.estimated,
            "confidence": self.confidence if interval else None,
            "confidence_interval": interval and list(interval),
            "assumptions": list(self.assumptions),
            "notes": list(notes),
            "misfit": self.misfit and asdict(self.misfit),
            "solver": self.solver,
            "formulation": self.formulation,
        }

    def status(self) -> str:
        kind = "sharp" if self.sharp else "valid, not shown to be sharp"
        if not self.sharp and self.attained is not None:
            kind += f"; attained [{self.attained[0]:.4f}, {self.attained[1]:.4f}]"
        return f"estimated; {kind}" if self.estimated else kind

    def __str__(self) -> str:
        interval, notes = self.interval_or_reason()
        lines = [f"{self.query}: {interval_text((self.lower, self.upper))} ({self.status()})"]
        if interval is not None:
            lines.append(
                f"  {100 * self.confidence:g}% confidence interval: {interval_text(interval)}"
            )
        lines.append(f"  Formula: {self.formula}")
        lines += [
            f"  Assumed: {each}" for each in self.assumptions or ("nothing beyond the tables",)
        ]
        return "\n".join([*lines, *(f"  Note: {each}" for each in notes)])

    def __repr__(self) -> str:
        return f"<Result {self.query}: {interval_text((self.lower, self.upper))} ({self.status()})>"
