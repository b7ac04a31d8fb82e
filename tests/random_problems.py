"""Seeded random problems whose generating model meets their claims."""

from dataclasses import dataclass

import numpy as np

import pocbounds as pb
from pocbounds import simulate
from pocbounds.core.graph import CausalGraph

ARMS = {"event": 1, "treated": 1, "control": 0}


@dataclass
class Draw:
    model: object
    levels: dict
    designs: list
    diagram: pb.Diagram
    queries: list

    def problem(self, units=None, seed=0, **changes):
        tables = [
            self.model.table(*design, units=units, seed=[seed, at] if units else None)
            for at, design in enumerate(self.designs)
        ]
        keywords = {"data": tables, "diagram": self.diagram, "levels": self.levels, **ARMS}
        return pb.Problem("X", "Y", **keywords | changes)

    def truth(self, query):
        return self.model.value(query, **ARMS)


def _draw(graph, sizes, seed, designs, diagram, queries, **options):
    levels = {name: list(range(size)) for name, size in sizes.items()}
    model = simulate.random_model(graph, sizes, seed=seed, **options)
    return Draw(model, levels, designs, diagram, queries)


def _design(random, covariates, kinds=("trial", "survey", "by stratum", "case-control")):
    """The (columns, do, given) of one table."""
    kind = random.choice(kinds)
    if kind == "trial":
        return [*covariates, "Y"], ["X"], []
    if kind == "by stratum":
        return ["Y"], ["X"], covariates
    if kind == "case-control":
        return [*covariates, "X"], [], ["Y"]
    return [*covariates, "X", "Y"], [], []


def covariates(seed):
    """Unequal levels, and tables over covariates that overlap in any way, cycles included."""
    random = np.random.default_rng(seed)
    names = ["A", "B", "C"]
    sizes = {name: int(random.choice([2, 2, 3])) for name in ["X", "Y", *names]}
    graph = "{A B C} -> X; {A B C} -> Y; A -> B; B <-> C; X -> Y; X <-> Y"
    subsets = [["A", "B"], ["B", "C"], ["A", "C"], ["A"], ["C"], []]
    chosen = random.permutation(6)[: random.integers(1, 5)] if seed % 3 else [0, 1, 2, 0, 1, 2]
    designs = [_design(random, subsets[at]) for at in chosen]
    queries = [
        "PNS",
        "PN",
        "PS | A=1",
        "PNS(2) | B=0, C=1",
        "E(Y[X=1]) - 2*P(Y[X=1] > Y[X=0] or not A=0)",
    ]
    return _draw(graph, sizes, seed, designs, pb.Diagram(non_descendants=names), queries)


def backdoor(seed):
    """A back-door set whose propensity the tables may or may not identify, and a collider."""
    random = np.random.default_rng(seed)
    sizes = {"X": 2, "Y": int(random.choice([2, 2, 3])), "Z": int(random.choice([2, 3])), "V": 2}
    graph = "Z -> X; Z -> Y; X -> Y; V <-> X; V <-> Y"
    subsets = [["Z"], ["Z"], ["V"], [], ["Z", "V"]]
    designs = [
        _design(random, subsets[at]) for at in random.permutation(5)[: random.integers(1, 4)]
    ]
    diagram = pb.Diagram(backdoor=["Z"], non_descendants=["V"])
    return _draw(graph, sizes, seed, designs, diagram, ["PNS", "PN", "ATE | Z=0", "PN - PS"])


def mediators(seed, split=False, **sizes):
    sizes = {"X": 2, "Y": 2, "W": 2, "Z": 2} | sizes
    graph = "Z -> X; Z -> W; Z -> Y; X -> W; W -> Y; X -> Y"
    tables = [["X", "Y", "W"], ["X", "Y", "Z"]] if split else [["Z", "X", "W", "Y"]]
    diagram = pb.Diagram(backdoor=["Z"], unconfounded_mediators=["W"])
    return _draw(graph, sizes, seed, [(each, [], []) for each in tables], diagram, ["PNS", "PN"])


def complete(seed, nodes=None):
    """A random complete diagram, mostly with its whole joint table."""
    random = np.random.default_rng(seed)
    graph = simulate.random_graph(nodes or int(random.integers(3, 6)), seed)
    names = list(CausalGraph.read(graph).nodes)
    others = [name for name in names if name not in ("X", "Y")]
    designs = [(names, [], [])]
    if random.random() < 0.3:
        designs = [(["X", "Y", *others[:-1]], [], []), (["Y", others[-1]], ["X"], [])]
    queries = ["ATE", "PNS", "PN"]
    return _draw(graph, dict.fromkeys(names, 2), seed, designs, pb.Diagram(graph=graph), queries)


def random_event(random, variables, depth):
    """`variables` pairs the text of each with its number of levels."""
    if depth == 0 or random.random() < 0.2:
        (left, size), (right, _) = (variables[at] for at in random.integers(len(variables), size=2))
        other = right if random.random() < 0.25 and right != left else random.integers(size)
        return f"{left} {random.choice(['=', '!=', '<=', '>='])} {other}"
    parts = [random_event(random, variables, depth - 1) for _ in range(random.integers(2, 4))]
    joined = random.choice([", ", " or "]).join(parts)
    return f"{'not ' * (random.random() < 0.2)}({joined})"


def wild_queries(seed):
    """Long, nested events that mix actual and potential outcomes, under each kind of diagram."""
    random = np.random.default_rng(seed)
    sizes = {"X": 4, "Y": 5, "Z": 2} if seed % 4 < 3 else {"X": 2, "Y": 2, "Z": 2, "W": 2}
    graph, diagram = [
        ("Z -> X; Z -> Y; X -> Y; X <-> Y", pb.Diagram(non_descendants=["Z"])),
        ("Z -> X; Z -> Y; X -> Y", pb.Diagram(backdoor=["Z"])),
        ("Z -> X; X -> Y; X <-> Y", pb.Diagram(graph="Z -> X; X -> Y; X <-> Y")),
        (
            "Z -> {X W Y}; X -> {W Y}; W -> Y",
            pb.Diagram(backdoor=["Z"], unconfounded_mediators=["W"]),
        ),
    ][seed % 4]
    variables = [*sizes.items(), *[(f"Y[X={arm}]", sizes["Y"]) for arm in range(sizes["X"])] * 3]
    if "W" in sizes:
        variables += [("W[X=0]", 2), ("W[X=1]", 2), ("Y[X=1, W=W[X=0]]", 2), ("Y[W=1]", 2)]
    event, condition = random_event(random, variables, 2), random_event(random, variables[:4], 0)
    queries = [f"P({event})", f"P({event} | {condition} or Z=1)"]
    return _draw(graph, sizes, seed, [(list(sizes), [], [])], diagram, queries)
