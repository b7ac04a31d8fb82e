"""Did the treatment cause this outcome? The tightest bounds that data and a diagram allow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pocbounds.api import *  # noqa: F403

__version__ = "0.1.0"

_SUBMODULES = ("baselines", "conformance", "formulations", "logic", "plots", "simulate", "solvers")


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `pocbounds --help` loads neither pandas nor Pyomo."""
    if name in _SUBMODULES:
        return import_module(f"pocbounds.{name}")
    if name == "__all__" or not name.startswith("_"):
        api = import_module("pocbounds.api")
        if name == "__all__" or name in api.__all__:
            return getattr(api, name)
    raise AttributeError(f"module 'pocbounds' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*import_module("pocbounds.api").__all__, *_SUBMODULES, "__version__"]
