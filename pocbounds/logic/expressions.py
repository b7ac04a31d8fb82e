"""Functionals of the observed distribution, as the ID algorithm builds them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import permutations

from pocbounds.core.notation import latex_symbol, quoted_name


@dataclass(frozen=True)
class Factor:
    """P(head | do, tail), which a table can state."""

    head: frozenset[str]
    tail: frozenset[str] = frozenset()
    do: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Product:
    parts: tuple[Expression, ...]


@dataclass(frozen=True)
class Sum:
    over: frozenset[str]
    body: Expression


@dataclass(frozen=True)
class Average:
    """The body is the same at each level of `over`, so any average of those levels will do."""

    over: frozenset[str]
    body: Expression


@dataclass(frozen=True)
class Normalised:
    """The body, divided by its sum over the levels of `name`."""

    name: str
    body: Expression


Expression = Factor | Product | Sum | Average | Normalised


def free(expression: Expression) -> frozenset[str]:
    """The variables that the value depends on."""
    if isinstance(expression, Factor):
        return expression.head | expression.tail | expression.do
    if isinstance(expression, Product):
        return frozenset().union(*map(free, expression.parts))
    if isinstance(expression, Normalised):
        return free(expression.body)
    return free(expression.body) - expression.over


def factors(expression: Expression) -> Iterator[Factor]:
    if isinstance(expression, Factor):
        yield expression
    else:
        for part in expression.parts if isinstance(expression, Product) else (expression.body,):
            yield from factors(part)


def _parts(expression: Expression) -> tuple[Expression, ...]:
    return expression.parts if isinstance(expression, Product) else (expression,)


def product(expressions: Iterable[Expression]) -> Expression:
    """The product, with P(A | C) P(B | A, C) joined into P(A, B | C)."""
    parts = [part for expression in expressions for part in _parts(expression)]
    for first, second in permutations([part for part in parts if isinstance(part, Factor)], 2):
        if second.tail == first.head | first.tail:
            parts[parts.index(first)] = Factor(first.head | second.head, first.tail)
            parts.remove(second)
            return product(parts)
    return parts[0] if len(parts) == 1 else Product(tuple(parts))


def summed(over: Iterable[str], body: Expression) -> Expression:
    """The sum, less the factors that add up to one, and with constant factors taken out."""
    over, parts = frozenset(over), list(_parts(body))
    for name in sorted(over):
        using = [part for part in parts if name in free(part)]
        only = using[0] if len(using) == 1 else None
        if isinstance(only, Factor) and name in only.head:
            rest = [Factor(only.head - {name}, only.tail)] if len(only.head) > 1 else []
        elif isinstance(only, Normalised) and name == only.name:
            rest = []
        else:
            continue
        return summed(over - {name}, product([*(p for p in parts if p is not only), *rest]))
    inside = [part for part in parts if free(part) & over]
    if not inside:
        return body
    return product([*(part for part in parts if part not in inside), Sum(over, product(inside))])


def normalised(name: str, body: Expression) -> Expression:
    body = product(part for part in _parts(body) if name in free(part))
    if isinstance(body, Factor) and name in body.head:
        return Factor(frozenset([name]), body.tail | body.head - {name})
    return Normalised(name, body)


def written(expression: Expression, latex: bool, primes: Mapping[str, int]) -> str:
    """As text or LaTeX. `primes` holds the names in use: a sum over one of them adds a prime."""

    def listed(names: Iterable[str], marks: Mapping[str, int] = primes) -> str:
        symbol = latex_symbol if latex else quoted_name
        return ", ".join(symbol(name) + "'" * marks.get(name, 0) for name in sorted(names))

    if isinstance(expression, Factor):
        do = r"\mathrm{do}" if latex else "do"
        given = [f"{do}({listed(expression.do)})"] * bool(expression.do)
        given += [listed(expression.tail)] * bool(expression.tail)
        bar = (r" \mid " if latex else " | ") * bool(given)
        return f"P({listed(expression.head)}{bar}{', '.join(given)})"
    if isinstance(expression, Product):
        parts = (written(part, latex, primes) for part in expression.parts)
        return (r" \cdot " if latex else " ").join(parts) or "1"
    if isinstance(expression, Normalised):
        total = Sum(frozenset([expression.name]), expression.body)
        return f"({written(expression.body, latex, primes)} / {written(total, latex, primes)})"
    inner = {**primes, **{name: primes.get(name, -1) + 1 for name in expression.over}}
    words = ("sum", r"\sum") if isinstance(expression, Sum) else ("mean", r"\mathrm{mean}")
    body = written(expression.body, latex, inner)
    return f"{words[latex]}_{{{listed(expression.over, inner)}}} [{body}]"
