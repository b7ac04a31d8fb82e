"""The figures that the papers print, as text, which keeps the precision that they were given to."""

# Both papers' sampling error is taken to be that of this many draws; only the first states it.
DRAWS = 1000

_COLUMNS = (
    "lower gain over TP",
    "upper gain over TP",
    "lower gain over MLP",
    "upper gain over MLP",
    "width of TP",
    "width of MLP",
    "width",
    "improved on TP",
    "improved on MLP",
)

# "Bounding Probabilities of Causation with Partial Causal Diagrams", Tables 1 and 2.
_ROWS = {
    ("table1", 1): "0.0263 0.0251 0.0000 0.0000 0.2136 0.1622 0.1622 634 0",
    ("table1", 2): "0.0407 0.0421 0.0007 0.0009 0.2690 0.1878 0.1862 848 565",
    ("table1", 3): "0.0453 0.0447 0.0020 0.0020 0.3101 0.2242 0.2201 927 673",
    ("table1", 4): "0.0478 0.0478 0.0033 0.0033 0.3469 0.2578 0.2512 965 727",
    ("table1", 5): "0.0436 0.0422 0.0037 0.0035 0.3693 0.2907 0.2835 991 787",
    ("table1", 6): "0.0402 0.0398 0.0043 0.0039 0.3965 0.3247 0.3165 996 818",
    ("table2", 1): "0.0268 0.0258 0.0057 0.0051 0.2833 0.2417 0.2308 782 245",
}

PUBLISHED = {key: dict(zip(_COLUMNS, row.split(), strict=True)) for key, row in _ROWS.items()}

# "Deriving Bounds and Inequality Constraints Using Logical Relations Among Counterfactuals",
# Appendix D.
PUBLISHED["figure5", 1] = {
    "width of formulas": "0.77",
    "standard deviation of that width": "0.12",
    "share of formulas that exclude 0": "0.04",
}
