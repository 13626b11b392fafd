"""GPU kernel fusion for JAX programs. `enable` puts hlofuse's kernels in them, and `analyze` says why they are slow.

Importing this imports no JAX, and HLO text is analysed without it.
"""

from ._analyze import analyze
from ._compare import Comparison, compare
from ._hook import disable, enable, enabled, outcomes
from ._programs import Error
from ._report import Answer, Report
from ._rewrite import Outcome

__all__ = [
    "Answer",
    "Comparison",
    "Error",
    "Outcome",
    "Report",
    "analyze",
    "compare",
    "disable",
    "enable",
    "enabled",
    "outcomes",
]
