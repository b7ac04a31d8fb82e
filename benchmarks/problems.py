"""The problems that several benchmarks share."""

import pocbounds as pb
from pocbounds import simulate

ARMS = {"event": 1, "treated": 1, "control": 0}
MEDIATED = "Z -> X; Z -> W; Z -> Y; X -> W; W -> Y; X -> Y"
INSTRUMENT = "Z -> X; X -> Y; X <-> Y"


def separate_covariates(count: int, seed: int, units: int | None = None) -> pb.Problem:
    if count <= 14:
        model = simulate.random_model(simulate.confounder_graph(count), seed=seed)
    else:
        model = simulate.many_covariates(count, seed=seed)
    diagram = pb.Diagram(non_descendants=[f"Z{k + 1}" for k in range(count)])
    tables = simulate.covariate_tables(model, units=units, seed=seed if units else None)
    return pb.Problem("X", "Y", tables, diagram=diagram)


def strata(count: int, seed: int) -> pb.Problem:
    model = simulate.random_model("Z -> X; Z -> Y; X -> Y; X <-> Y", {"Z": count}, seed=seed)
    tables = [model.table(["Z", "Y"], do=["X"]), model.table(["Z", "X", "Y"])]
    return pb.Problem("X", "Y", tables, diagram=pb.Diagram(non_descendants=["Z"]))


def mediator(seed: int, split: bool = False, **levels: int) -> pb.Problem:
    model = simulate.random_model(MEDIATED, levels, seed=seed)
    columns = [["X", "Y", "W"], ["X", "Y", "Z"]] if split else [["Z", "X", "W", "Y"]]
    diagram = pb.Diagram(backdoor=["Z"], unconfounded_mediators=["W"])
    return pb.Problem("X", "Y", list(map(model.table, columns)), diagram=diagram, **ARMS)


def complete(graph: str, seed: int, **levels: int) -> pb.Problem:
    model = simulate.random_model(graph, levels, seed=seed)
    columns = sorted({name for name in graph if name.isalpha()})
    return pb.Problem("X", "Y", [model.table(columns)], diagram=pb.Diagram(graph=graph), **ARMS)
