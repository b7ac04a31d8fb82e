"""Finds built-in parts, and other packages' entry points, by name."""

from collections.abc import Mapping
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from pocbounds.errors import InputError, unknown


class Registry:
    """Named factories, each written as "module:attribute" and imported when first asked for."""

    def __init__(self, kind: str, group: str, built_in: Mapping[str, str]) -> None:
        self.kind, self.group, self.built_in = kind, group, built_in

    def names(self) -> list[str]:
        return list(dict.fromkeys((*self.built_in, *sorted(entry_points(group=self.group).names))))

    def load(self, name: str) -> Any:
        if name in self.built_in:
            return EntryPoint(name, self.built_in[name], self.group).load()
        for point in entry_points(group=self.group, name=name):
            try:
                return point.load()
            except (ImportError, AttributeError) as error:
                raise InputError(f"The {self.kind} '{name}' cannot be loaded: {error}") from error
        raise unknown(self.kind, name, self.names())
