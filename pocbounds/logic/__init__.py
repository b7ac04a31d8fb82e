"""Bounds as formulas, and tests of a diagram, from logical relations among counterfactuals.

Numbered results are those of the paper "Deriving Bounds and Inequality Constraints Using Logical
Relations Among Counterfactuals".
"""

from pocbounds.logic.catalogue import Inequalities, inequalities
from pocbounds.logic.derivation import Derivation, derive, latex_document
from pocbounds.logic.effects import Identification, identify, instruments
from pocbounds.logic.falsification import Refutation, Violation, violations
from pocbounds.logic.formulas import Formula
from pocbounds.logic.implication import contradictory, implies, irrelevant

__all__ = [
    "Derivation",
    "Formula",
    "Identification",
    "Inequalities",
    "Refutation",
    "Violation",
    "contradictory",
    "derive",
    "identify",
    "implies",
    "inequalities",
    "instruments",
    "irrelevant",
    "latex_document",
    "violations",
]
