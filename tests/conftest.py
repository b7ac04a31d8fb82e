import os
from pathlib import Path

import pytest

from pocbounds.solvers.registry import named_solver

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def examples():
    return EXAMPLES


@pytest.fixture
def solver(request):
    """A solver's name. A missing one is a visible skip, except in CI, where it is a failure."""
    found = named_solver(request.param)
    if not found.available():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{found.name}: {found.install}")
    return request.param
