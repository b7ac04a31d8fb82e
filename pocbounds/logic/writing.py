"""Formulas and derivations as text and as LaTeX."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pocbounds.core.events import CERTAIN
from pocbounds.core.notation import latex_text
from pocbounds.core.quantities import Probability
from pocbounds.logic.cells import settings_event
from pocbounds.logic.formulas import Formula, Known, Linear, Maximum, Ratio, Sentence
from pocbounds.logic.identification import Distribution

Line = tuple[int, Sentence]


@dataclass(frozen=True)
class Mathematics:
    text: str
    markup: str

    def __str__(self) -> str:
        return self.text

    def latex(self) -> str:
        return self.markup


@dataclass(frozen=True)
class Passage:
    """Indented lines of words and mathematics. In LaTeX they break at the edge of the page."""

    lines: tuple[Line, ...]

    def __str__(self) -> str:
        return "\n".join("  " * depth + "".join(map(str, parts)) for depth, parts in self.lines)

    def latex(self) -> str:
        return "\n".join(
            rf"{{\raggedright\leftskip={1.5 * depth}em\hangindent=3em\noindent "
            + "".join(map(_inline, parts))
            + r"\par\smallskip}"
            for depth, parts in self.lines
        )


def document(sections: Iterable[Passage]) -> str:
    body = "\n".join(
        f"\\section*{{Query {number}}}\n{section.latex()}"
        for number, section in enumerate(sections, start=1)
    )
    body = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", body)
    # pdflatex stops at a character that its fonts lack, so those print as their code points.
    foreign = sorted(f"{ord(each):04X}" for each in set(body) if ord(each) > 255)
    lines = [
        r"\documentclass{article}",
        r"\usepackage[T1]{fontenc}",
        r"\usepackage[margin=2cm]{geometry}",
        r"\usepackage{amsmath}",
        *(rf"\DeclareUnicodeCharacter{{{code}}}{{(U+{code})}}" for code in foreign),
        r"\begin{document}",
        body,
        r"\end{document}",
    ]
    return "\n".join(lines) + "\n"


def _inline(part: Any) -> str:
    if isinstance(part, str):
        return latex_text(part)
    return "$" + part.latex().replace(", ", r",\allowbreak{} ") + "$"


def _unwrapped(formula: Formula) -> Iterator[tuple[float, Formula]]:
    """The formula and all that it adds up, with weights. A maximum of one is that one."""
    yield 1.0, formula
    if isinstance(formula, Linear):
        for weight, part in formula.terms:
            yield from ((weight * inner, each) for inner, each in _unwrapped(part))
    elif isinstance(formula, Maximum) and len(formula.options) == 1:
        yield from _unwrapped(formula.options[0])


class Writer:
    """Writes maxima in place, or by a name if `names` is given, which it adds to."""

    def __init__(self, latex: bool, names: dict[Maximum, int] | None = None) -> None:
        self.latex, self.names = latex, names
        self._written: dict[Known, list[str]] = {}

    def formula(self, formula: Formula) -> str:
        weights: dict[str, float] = {}
        constant = 0.0
        for weight, part in _unwrapped(formula):
            if isinstance(part, Linear):
                constant += weight * part.constant
            for text in self._atoms(part):
                weights[text] = weights.get(text, 0.0) + weight
        terms = [(weight, text) for text, weight in weights.items() if weight]
        if constant or not terms:
            terms.insert(0 if constant > 0 else len(terms), (constant, ""))
        text = ""
        for weight, atom in terms:
            number = f"{abs(weight):.12g}" + (r"\," if self.latex else "*") * bool(atom)
            text += f" {'-' if weight < 0 else '+'} {'' if atom and abs(weight) == 1 else number}"
            text += atom
        return "-" * (terms[0][0] < 0) + text[3:]

    def _atoms(self, part: Formula) -> list[str]:
        if isinstance(part, Known):
            if part not in self._written:
                self._written[part] = self._probabilities(part)
            return self._written[part]
        if isinstance(part, Ratio):
            above, below = map(self.formula, part.parts())
            fraction = self.latex and self.names is None
            return [rf"\frac{{{above}}}{{{below}}}" if fraction else f"({above}) / ({below})"]
        if not isinstance(part, Maximum) or len(part.options) == 1:
            return []
        if self.names is not None:
            return [self.name(self.names.setdefault(part, len(self.names) + 1))]
        options = dict.fromkeys(map(self.formula, part.options))
        if self.latex:
            rows = " \\\\\n".join(options)
            return [f"\\max\\left\\{{\\begin{{array}}{{l}}\n{rows}\n\\end{{array}}\\right\\}}"]
        return ["max(\n" + textwrap.indent(",\n".join(options), "  ") + "\n)"]

    def name(self, number: int) -> str:
        return f"m_{{{number}}}" if self.latex else f"m{number}"

    def _probabilities(self, known: Known) -> list[str]:
        arm = settings_event(known.happening.do, known.happening.levels)
        pieces = known.happening.pieces(labelled=False)
        if known.distribution.conditional or arm == CERTAIN:
            terms = (Probability(piece, arm) for piece in pieces)
            return [term.latex() if self.latex else str(term) for term in terms]
        if self.latex:
            return [rf"P({piece.latex()} \mid \mathrm{{do}}({arm.latex()}))" for piece in pieces]
        return [f"P({piece} | do({arm}))" for piece in pieces]


def definitions(formulas: Sequence[Formula]) -> list[Distribution]:
    """The interventional distributions that the printed formulas use."""
    found: dict[Distribution, None] = {}
    seen = set(formulas)
    waiting = list(formulas)
    for formula in waiting:
        if isinstance(formula, Known) and not formula.distribution.conditional:
            found[formula.distribution] = None
        parts = formula.options if isinstance(formula, Maximum) else formula.parts()
        waiting += [part for part in dict.fromkeys(parts) if part not in seen]
        seen.update(parts)
    return list(found)


def outline(headed: Sequence[tuple[Sentence, Formula]], reasons: bool) -> Iterator[Line]:
    """Each formula after its heading, then each maximum in them, a line for each option."""
    names: dict[Maximum, int] = {}
    writers = Writer(False, names), Writer(True, names)

    def explained(depth: int, heading: Sentence, formula: Formula) -> Iterator[Line]:
        yield depth, (*heading, Mathematics(*(writer.formula(formula) for writer in writers)))
        for reason in _reasons(formula) if reasons else ():
            yield depth + 1, reason

    for heading, formula in headed:
        yield from explained(0, heading, formula)
    done = 0
    while done < len(names):
        for maximum, number in list(names.items())[done:]:
            done += 1
            name = Mathematics(*(writer.name(number) for writer in writers))
            why = (" ", *maximum.reason) if reasons and maximum.reason else ()
            yield 0, (name, " is the largest of the following", "." if why else ":", *why)
            for option in maximum.options:
                yield from explained(1, (), option)
    for distribution in definitions([formula for _, formula in headed]):
        measured = bool(getattr(distribution.expression, "do", ()))
        yield 0, ("An experiment gives " if measured else "The diagram identifies ", distribution)


def _reasons(formula: Formula) -> Iterator[Sentence]:
    for _, part in _unwrapped(formula):
        if isinstance(part, Linear) and part.reason:
            yield part.reason
        elif isinstance(part, Ratio):
            yield from _reasons(part.numerator)
