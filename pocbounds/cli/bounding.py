"""The commands that work on a problem file: bound, derive, check and export."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pocbounds.cli.app import (
    File,
    FormulationName,
    Json,
    Queries,
    SolverName,
    TimeLimit,
    command,
    load_with_queries,
    print_json,
    print_table,
)
from pocbounds.errors import ConflictError

if TYPE_CHECKING:
    from pocbounds.result import Result


def _print_results(results: Sequence[Result]) -> None:
    from pocbounds.result import interval_text

    intervals, notes = zip(*(each.interval_or_reason() for each in results), strict=True)
    columns = {
        "Query": [each.query for each in results],
        "Bounds": [interval_text((each.lower, each.upper)) for each in results],
    }
    if any(intervals):
        header = f"{100 * results[0].confidence:g}% confidence interval"
        columns[header] = [interval_text(each) if each else "none" for each in intervals]
    columns["Status"] = [each.status() for each in results]
    print_table(list(columns), zip(*columns.values(), strict=True))
    shared = [note for note in notes[0] if all(note in own for own in notes)]
    sections = {
        "Formulas": [
            f"{each.query} = {each.formula}" for each in results if each.query != each.formula
        ],
        "Assumed": results[0].assumptions or ["nothing beyond the table"],
        "Notes": shared
        + [
            f"{each.query}: {note}"
            for each, own in zip(results, notes, strict=True)
            for note in own
            if note not in shared
        ],
    }
    for title, lines in sections.items():
        if lines:
            print(f"\n{title}", *(f"  {line}" for line in lines), sep="\n")


@command
def bound(
    file: File,
    query: Queries = None,
    solver: SolverName = None,
    formulation: FormulationName = None,
    time_limit: TimeLimit = None,
    confidence: Annotated[float, typer.Option(help="Of the interval for samples.")] = 0.95,
    json: Json = False,
) -> None:
    """Bound every query."""
    problem = load_with_queries(file, query)
    results = [
        problem.bound(
            each,
            solver=solver,
            formulation=formulation,
            time_limit=time_limit,
            confidence=confidence,
        )
        for each in problem.queries
    ]
    if json:
        print_json([each.to_dict() for each in results])
    else:
        _print_results(results)


@command
def derive(
    file: File,
    query: Queries = None,
    steps: Annotated[bool, typer.Option("--steps", help="Show the derivation.")] = False,
    latex: Annotated[bool, typer.Option("--latex", help="Print a LaTeX document.")] = False,
    json: Json = False,
) -> None:
    """Derive bounds as formulas, with their values where there are data."""
    problem = load_with_queries(file, query)
    derivations = [problem.derive(each) for each in problem.queries]
    pairs = list(zip(problem.queries, derivations, strict=True))
    if json:
        print_json(
            [
                {**each.to_dict(), "query": text} | ({"steps": str(each.steps())} if steps else {})
                for text, each in pairs
            ]
        )
    elif latex:
        from pocbounds.logic import latex_document

        print(latex_document(derivations, steps))
    else:
        print(
            *(f"{text}\n{each}" + (f"\n\n{each.steps()}" if steps else "") for text, each in pairs),
            sep="\n\n",
        )


@command
def check(
    file: File,
    list_: Annotated[
        bool, typer.Option("--list", help="Also list the diagram's instrumental inequalities.")
    ] = False,
    time_limit: TimeLimit = None,
    json: Json = False,
) -> None:
    """Test the data against the diagram and the assumptions."""
    from pocbounds.problem import load

    problem = load(file)
    listed = problem.inequalities() if list_ else None
    report = problem.check(time_limit=time_limit)
    if json:
        print_json(report.to_dict() | ({} if listed is None else {"listed": listed.to_dict()}))
    else:
        print(report if listed is None else f"{report}\n\n{listed}")
    if report.refuted:
        raise typer.Exit(ConflictError.exit_status)


@command
def export(
    file: File,
    target: Annotated[Path, typer.Argument(help="A file that ends in .lp, .mps or .nl.")],
    query: Annotated[str | None, typer.Option(help="By default, the file's first.")] = None,
    upper: Annotated[bool, typer.Option("--upper", help="Maximise the query.")] = False,
    formulation: FormulationName = None,
) -> None:
    """Write the model for another solver."""
    problem = load_with_queries(file, [query] if query else None)
    problem.export(
        target, problem.queries[0], end="upper" if upper else "lower", formulation=formulation
    )
