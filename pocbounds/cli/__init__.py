"""The `pocbounds` command. Nothing heavy is imported until a subcommand runs."""

# Importing these registers their commands.
from pocbounds.cli import bounding, experiments, exploring, listing  # noqa: F401
from pocbounds.cli.app import app, main

__all__ = ["app", "main"]
