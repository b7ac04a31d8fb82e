"""Variables, events, queries, tables and diagrams. Nothing here knows Pyomo or a solver."""
