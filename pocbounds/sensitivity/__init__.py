"""How much the bounds owe to each assumption, and to each table."""

from pocbounds.sensitivity.breakdowns import Breakdown, breakdown
from pocbounds.sensitivity.leave_one_out import Contributions, contributions
from pocbounds.sensitivity.parameters import Parameter
from pocbounds.sensitivity.sweeps import Sweep, sweep
from pocbounds.sensitivity.trials import Trial

__all__ = [
    "Breakdown",
    "Contributions",
    "Parameter",
    "Sweep",
    "Trial",
    "breakdown",
    "contributions",
    "sweep",
]
