"""The `pocbounds` command. Nothing heavy is imported until a subcommand runs."""

from pocbounds.cli import bounding, experiments, listing  # noqa: F401  (They register their commands.)
from pocbounds.cli.app import app, main

__all__ = ["app", "main"]
