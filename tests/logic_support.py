"""The paper's graphs, and short ways to build studies and read formulas."""

import numpy as np

from pocbounds.core.evidence import Evidence
from pocbounds.core.graph import CausalGraph
from pocbounds.core.levels import Levels
from pocbounds.core.parser import parse_query
from pocbounds.core.resolution import resolve_query
from pocbounds.core.study import Study
from pocbounds.logic import derive

INSTRUMENT = "Z -> X; X -> Y; X <-> Y"
SEQUENTIAL = "A1 -> Y1 -> A2 -> Y2; A1 -> Y2; A1 <-> Y1 <-> Y2 <-> A1"
COVARIATE = "Z -> X -> Y; C -> {Z X Y}; X <-> Y"
FRONT_DOOR = "Z -> X -> M -> Y; X <-> Y; M <-> Y"
INCLUSIVE = "A1 -> A2 -> Y; A1 -> Y; A1 <-> Y"

# Sommer and Zeger 1991, by assignment Z, vitamin A taken X, and survival Y.
VITAMIN_A = np.array([[[74, 11514], [0, 0]], [[34, 2385], [12, 9663]]])


def table(values, columns, given="", do="", **more):
    """Names are separated by spaces."""
    names = (tuple(each.split()) for each in (do, given, columns))
    return Evidence("table", *names, np.asarray(values, dtype=float), **more)


def study(graph, *tables, **sizes):
    """Every variable is binary unless `sizes` says otherwise."""
    graph = graph and CausalGraph.read(graph)
    names = graph.nodes if graph else ("X", "Y", *sizes)
    levels = {name: Levels(name, tuple(range(sizes.get(name, 2)))) for name in names}
    return Study("X", "Y", levels, tables, graph=graph)


def observed(graph, model):
    """The study with the model's exact joint distribution."""
    names = list(model.levels)
    sizes = {name: len(levels) for name, levels in model.levels.items()}
    return study(graph, table(model.array(names), " ".join(names)), **sizes)


def derived(problem, query, **options):
    return derive(problem, resolve_query(parse_query(query), problem), **options)


def ends(problem, query, **options):
    result = derived(problem, query, **options)
    return result.lower, result.upper
