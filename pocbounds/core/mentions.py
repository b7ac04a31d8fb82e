"""The names that queries and assumptions use, which decide the columns to read."""

from collections.abc import Iterator

from pocbounds.core.events import And, Comparison, Event, Not, Or, Variable, Word
from pocbounds.core.quantities import Independence, Probability, Quantity, Relation, Statement


def _compared_words(event: Event) -> Iterator[str]:
    if isinstance(event, And | Or):
        for part in event.parts:
            yield from _compared_words(part)
    elif isinstance(event, Not):
        yield from _compared_words(event.part)
    elif isinstance(event, Comparison) and isinstance(event.right, Word):
        yield event.right.text


def names_in(stated: Quantity | Statement) -> list[str]:
    return [name for variable in stated.variables() for name in sorted(variable.names())]


def words_in(stated: Quantity | Statement) -> list[str]:
    """The bare words, each of which may be a level or a variable."""
    variables: list[Variable] = [part for each in stated.variables() for part in each.nested()]
    words = [value.text for each in variables for _, value in each.do if isinstance(value, Word)]
    if isinstance(stated, Independence):
        return words
    for _, term in (stated.left - stated.right if isinstance(stated, Relation) else stated).terms:
        event = term.event & term.given if isinstance(term, Probability) else term.given
        words += _compared_words(event)
    return words
