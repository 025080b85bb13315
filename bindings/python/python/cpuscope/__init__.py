"""How much CPU is this process using?

    cpuscope.measure(pid).percent_of_core

    with cpuscope.Counter(pid, tree=True) as counter:
        for usage in counter:
            print(usage.percent_of_core)

Times are seconds, as floats. What is unknown is None or an exception, never 0.
"""

from ._errors import (
    Error,
    ExitedError,
    InvalidInputError,
    NotFoundError,
    PermissionDeniedError,
    UnsupportedError,
)
from ._native import (
    DEFAULT_MIN_INTERVAL,
    DEFAULT_WINDOW,
    Counter,
    Row,
    Sample,
    Usage,
    __version__,
    measure,
)

__all__ = [
    "DEFAULT_MIN_INTERVAL",
    "DEFAULT_WINDOW",
    "Counter",
    "Error",
    "ExitedError",
    "InvalidInputError",
    "NotFoundError",
    "PermissionDeniedError",
    "Row",
    "Sample",
    "UnsupportedError",
    "Usage",
    "__version__",
    "measure",
]
