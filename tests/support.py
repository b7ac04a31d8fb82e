"""Short ways to write small problems and to compare intervals."""

from itertools import product

import pandas as pd
import pytest

import pocbounds as pb


def table(names, values, sizes=None, **keys):
    """Values in the order of the cells, the last name varying fastest. Whole ones are counts."""
    cells = list(product(*map(range, sizes or [2] * len(names))))
    frame = pd.DataFrame(cells, columns=list(names)).assign(n=values)
    kind = "count" if all(isinstance(each, int) for each in values) else "probability"
    return pb.Table(frame, **{kind: "n"} | keys)


def problem(*tables, assumptions=(), levels=None, **diagram):
    return pb.Problem(
        "X", "Y", tables, diagram=pb.Diagram(**diagram), assumptions=assumptions, levels=levels
    )


def pair(result):
    return result.lower, result.upper


def near(*interval, within=1e-6):
    return pytest.approx(interval, abs=within)


def holds(result, truth):
    return result.lower - 1e-7 <= truth <= result.upper + 1e-7
