"""Populations to draw samples from, for the benchmarks of confidence intervals."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pyomo.core import Constraint

import pocbounds as pb
from pocbounds import simulate
from pocbounds.generators import INSTRUMENT, MEDIATED

Random = np.random.Generator


@dataclass
class Design:
    """Units fall in the cells of `shares`, whose first axis is the arm if there is `do` or `given`.

    `units` is for each arm. The position `missing` on an axis stands for a missing value.
    """

    label: str
    names: str
    shares: np.ndarray
    do: list[str] = field(default_factory=list)
    diagram: pb.Diagram = field(default_factory=pb.Diagram)
    query: str = "PNS"
    assumptions: tuple[Any, ...] = ()
    margins: tuple[str, ...] = ()
    sampler: Callable[["Design", int, Random], pb.Table] | None = None
    given: list[str] = field(default_factory=list)
    missing: int | None = None
    units: int = 0

    def frame(self, values: np.ndarray) -> pd.DataFrame:
        cells = np.indices(self.shares.shape).reshape(len(self.names), -1)
        frame = pd.DataFrame(dict(zip(self.names, cells, strict=True)))
        if self.missing is None:
            return frame.assign(n=values.ravel())
        return frame.mask(frame == self.missing).assign(n=values.ravel())[self.shares.ravel() > 0]

    def counts(self, units: int, random: Random) -> np.ndarray:
        return random.multinomial(units, self.shares.reshape(2 if self.do or self.given else 1, -1))

    def levels(self) -> dict[str, list[int]]:
        sizes = zip(self.names, self.shares.shape, strict=True)
        return {name: list(range(self.missing or size)) for name, size in sizes}

    def problem(self, *tables: pb.Table) -> pb.Problem:
        return pb.Problem(
            "X",
            "Y",
            tables,
            diagram=self.diagram,
            assumptions=self.assumptions,
            levels=self.levels(),
        )

    def tables(self, values: np.ndarray, kind: str) -> list[pb.Table]:
        frame = self.frame(values)
        margins = [frame.groupby(list(each), as_index=False).n.sum() for each in self.margins]
        return [
            pb.Table(each, do=self.do, given=self.given, **{kind: "n"})
            for each in margins or [frame]
        ]

    def sample(self, units: int, random: Random) -> pb.Problem:
        if self.sampler:
            return self.problem(self.sampler(self, units, random))
        return self.problem(*self.tables(self.counts(units, random), "count"))

    def identified(self) -> pb.Result:
        return self.problem(*self.tables(self.shares, "probability")).bound(self.query)


def _trial(label: str, risks: object, **more: object) -> Design:
    """`risks[x][z]`, in strata of equal size."""
    risk = np.array(risks, float).reshape(2, -1)
    shares = np.stack((1 - risk, risk), axis=-1) / risk.shape[1]
    return Design(label, "XZY", shares, ["X"], pb.Diagram(non_descendants=["Z"]), **more)


def _villages(design: Design, units: int, random: Random) -> pb.Table:
    """Villages of ten, each in one arm, whose risks vary around the arm's."""
    arm = np.repeat([0, 1], units // 10)
    risk = design.shares[arm, 0, 1]
    outcomes = random.random((len(arm), 10)) < random.beta(3 * risk, 3 * (1 - risk))[:, None]
    frame = pd.DataFrame({"X": arm.repeat(10), "Z": 0, "Y": outcomes.ravel().astype(int)})
    return pb.Table(
        frame.assign(village=frame.index // 10), records=True, do=["X"], cluster="village"
    )


def _weighted(design: Design, units: int, random: Random) -> pb.Table:
    """Units with the event are five times less likely to be sampled, and weigh five times more."""
    sampled = design.shares.reshape(2, 2) / (1, 5)
    counts = random.multinomial(units, sampled / sampled.sum(axis=1, keepdims=True))
    frame = design.frame(counts)
    return pb.Table(frame.assign(w=1 + 4 * frame.Y), count="n", do=["X"], weight="w")


def _model(
    label: str, graph: str, names: str, do: list[str], diagram: pb.Diagram, **more: object
) -> Design:
    shares = simulate.random_model(graph, seed=3, concentration=2).array(
        [n for n in names if n not in do], do=do
    )
    return Design(label, names, shares, do, diagram, **more)


def hard_designs() -> Iterator[Design]:
    """Kinks, boundaries, small counts and dependent tables."""
    yield _trial("One stratum", [0.3, 0.6])
    yield _trial("A rare outcome", [0.01, 0.05], query="ATE")
    yield _trial(
        "On the boundary of monotone response", [0.4, 0.4], assumptions=("monotone_response",)
    )
    yield _trial("Four strata, all at a kink", [[0.5] * 4] * 2)
    yield _trial("Four strata, near kinks", [[0.45, 0.5, 0.2, 0.48], [0.55, 0.52, 0.8, 0.5]])
    yield _trial("20 sparse strata", [np.linspace(0.1, 0.6, 20), np.linspace(0.9, 0.5, 20)])
    yield _trial("A useless covariate with 100 levels", [[0.5] * 100] * 2)
    yield _model(
        "Three tables cut from one sample", "{A B C} -> Y; X -> Y", "XABCY", ["X"],
        pb.Diagram(non_descendants=list("ABC")), margins=("XAY", "XBY", "XCY"),
    )  # fmt: skip
    yield _trial("Clusters of ten", [0.3, 0.6], sampler=_villages)
    yield _trial("Weights that depend on the outcome", [0.3, 0.6], sampler=_weighted)
    yield _model(
        "A back-door set, PN",
        "Z -> X; Z -> Y; X -> Y",
        "ZXY",
        [],
        pb.Diagram(backdoor=["Z"]),
        query="PN",
    )
    confounded, adjusted = "Z -> X; Z -> Y; X -> Y", pb.Diagram(backdoor=["Z"])
    yield _model("A back-door set, ATE", confounded, "ZXY", [], adjusted, query="ATE")
    yield _model("A complete diagram, PNS", MEDIATED, "ZXWY", [], pb.Diagram(graph=MEDIATED))
    yield _model(
        "A mediator", MEDIATED, "ZXWY", [], pb.Diagram(backdoor=["Z"], unconfounded_mediators=["W"])
    )
    yield _model(
        "An instrument, ATE", INSTRUMENT, "ZXY", [], pb.Diagram(graph=INSTRUMENT), query="ATE"
    )
    # The instrument's inequality holds with equality: no complier is hospitalised with the shot.
    edge = np.array([[[0.7, 0.1], [0.17, 0.03]], [[0.6, 0.07], [0.3, 0.03]]]) / 2
    no_defiers = ("P(X[Z=0] > X[Z=1]) = 0",)
    yield Design(
        "No defiers, on the boundary",
        "ZXY",
        edge,
        [],
        pb.Diagram(graph=INSTRUMENT),
        "ATE",
        no_defiers,
    )
    unconfounded = pb.Diagram(backdoor=[])
    yield Design("A rare outcome, RR", "XY", _binary([0.06, 0.12]), ["X"], query="RR")
    # The lower end is reached as the cases vanish, and noise decides which end that is.
    yield Design(
        "A case-control study near no effect, any prevalence", "YX", _binary([0.3, 0.305]), [],
        unconfounded, "ATE", given=["Y"],
    )  # fmt: skip


class PositivelyCorrelated(pb.ConstraintSet):
    name = "correlated"

    def extend(self, block: Any, probability: Any, study: Any) -> None:
        product = probability("Y[X=0]=1") * probability("Y[X=1]=1")
        block.covariance = Constraint(expr=probability("Y[X=0]=1, Y[X=1]=1") >= product)


def _binary(chance: Any) -> np.ndarray:
    """With a last axis for a variable that is 1 with this chance."""
    return np.stack((1 - np.asarray(chance), chance), axis=-1)


def adjusted(strata: int, units: int, query: str = "ATE") -> Design:
    rising = np.linspace(0, 1, strata)
    risks = np.c_[0.2 + 0.3 * rising, 0.45 + 0.3 * rising]
    shares = _binary(0.3 + 0.4 * rising)[..., None] * _binary(risks) / strata
    label = f"Back-door {query}, {strata:,} strata"
    return Design(label, "ZXY", shares, [], pb.Diagram(backdoor=["Z"]), query, units=units)


def compliers(covariates: str, levels: int, units: int) -> Design:
    """Six in a hundred comply, as with the sexes of a mother's first two children."""
    shape = (levels,) * len(covariates)
    always = np.linspace(0.25, 0.45, np.prod(shape)).reshape(*shape, 1, 1)
    kept = _binary(0.62) * (0.94 - always), _binary(0.48) * always
    moved = np.array([[0.06 * _binary(0.6), [0, 0]], [[0, 0], 0.06 * _binary(0.5)]])
    shares = (np.stack(kept, axis=-2) + moved) / 2 / always.size
    graph = "; ".join((INSTRUMENT, *(f"{name} -> {{Z X Y}}" for name in covariates)))
    return Design(
        f"Complier effect, {always.size} strata", f"{covariates}ZXY", shares, [],
        pb.Diagram(graph=graph), "ATE | X[Z=1] > X[Z=0]", ("P(X[Z=0] > X[Z=1]) = 0",), units=units,
    )  # fmt: skip


def _four_time_points() -> Design:
    """Treatments A, B, C and X. The states K, L and M between them confound the later ones."""
    a, k, b, el, c, m, x = np.indices((2,) * 7)
    chances = (0.5, 0.3 + 0.3 * a, 0.35 + 0.3 * k, 0.25 + 0.2 * b + 0.3 * k, 0.35 + 0.3 * el)
    chances += (0.25 + 0.2 * c + 0.3 * el, 0.35 + 0.3 * m)
    pairs = zip((a, k, b, el, c, m, x), chances, strict=True)
    history = np.prod([np.where(value, chance, 1 - chance) for value, chance in pairs], axis=0)
    shares = history[..., None] * _binary(0.25 + 0.3 * m + 0.144 * x)
    graph = "A -> K -> B -> L -> C -> M -> X -> Y; K -> L -> M -> Y"
    query = "P(Y[A=1, B=1, C=1, X=1]=1) - P(Y[A=0, B=0, C=0, X=0]=1)"
    return Design(
        "Four time points", "AKBLCMXY", shares, [], pb.Diagram(graph=graph), query, units=20_000
    )


def _indirect_effect() -> Design:
    a, b, x, w = np.indices((2,) * 4)
    treated, mediated = 0.35 + 0.15 * a + 0.15 * b, 0.3 + 0.08 * x + 0.1 * a + 0.1 * b
    shares = np.where(x, treated, 1 - treated) * np.where(w, mediated, 1 - mediated) / 4
    shares = shares[..., None] * _binary(0.25 + 0.1 * x + 0.18 * w + 0.1 * a)
    diagram = pb.Diagram(graph="{A B} -> {X W Y}; X -> W -> Y; X -> Y; A -> B")
    query = "P(Y[X=1, W=W[X=1]]=1) - P(Y[X=1, W=W[X=0]]=1)"
    return Design(
        "Indirect effect, two covariates", "ABXWY", shares, [], diagram, query, units=5_000
    )


def _unseen(label: str, names: str, cells: dict[tuple[Any, ...], float], **more: Any) -> Design:
    """A table in which None stands for a missing value."""
    shares = np.zeros((3,) * len(names))
    for cell, share in cells.items():
        shares[tuple(2 if each is None else each for each in cell)] = share
    return Design(label, names, shares[:2] if more.get("do") else shares, missing=2, **more)


def smooth_designs() -> Iterator[Design]:
    """The bounds are smooth in the data, so an ideal limit is 1.96 standard deviations away."""
    yield compliers("W", 10, 200_000)
    yield Design(
        "PN from a trial, 90 against 30 events", "XY", _binary([0.003, 0.009]), ["X"],
        pb.Diagram(backdoor=[]), "PN", units=10_000,
    )  # fmt: skip
    for strata in (30, 40, 200):
        yield adjusted(strata, 400 * strata)
    rare = _binary([1e-5, 3e-5])
    yield Design("150 against 50 events", "XY", rare, ["X"], query="ATE", units=5_000_000)
    yield _indirect_effect()
    yield _four_time_points()
    yield Design(
        "A quadratic constraint set", "XY", _binary([0.3, 0.6]), ["X"],
        assumptions=(PositivelyCorrelated(),), units=5_000_000,
    )  # fmt: skip
    yield adjusted(4, 4_000, "ATT")
    front = "X -> W -> Y; X <-> Y"
    yield _model(
        "A front door", front, "XWY", [], pb.Diagram(graph=front), query="ATE", units=4_000
    )
    selected = {(0, 0, 1): 0.124, (0, 1, 1): 0.084, (1, 0, 1): 0.066, (1, 1, 1): 0.075}
    yield _unseen(
        "Selection on the outcome", "XYS", selected | {(None, None, 0): 0.651},
        diagram=pb.Diagram(graph="X -> Y -> S; X <-> Y"), query="ATE", units=5_000,
    )  # fmt: skip
    stayed = {(0, 1, 0): 0.3, (0, 1, 1): 0.28, (1, 1, 0): 0.17, (1, 1, 1): 0.28}
    yield _unseen(
        "Attrition", "XSY", stayed | {(0, 0, None): 0.42, (1, 0, None): 0.55}, do=["X"],
        query="ATE | S[X=0]=1, S[X=1]=1", assumptions=("P(S[X=1] > S[X=0]) = 0",), units=2_000,
    )  # fmt: skip
    yield Design(
        "A case-control study, PN", "YX", _binary([0.25, 0.5]), [], pb.Diagram(backdoor=[]), "PN",
        ("P(Y=1) >= 0.01", "P(Y=1) <= 0.05"), given=["Y"], units=1_000,
    )  # fmt: skip
    yield Design(
        "A case-control study, OR", "YX", _binary([0.25, 0.5]), [], pb.Diagram(backdoor=[]), "OR",
        given=["Y"], units=1_000,
    )  # fmt: skip
    yield Design(
        "A cohort sampled by exposure, RR", "XY", _binary([0.2, 0.4]), [], pb.Diagram(backdoor=[]),
        "RR", given=["X"], units=1_000,
    )  # fmt: skip
