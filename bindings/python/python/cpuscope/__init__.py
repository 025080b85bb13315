"""How much CPU is this process using?

    cpuscope.measure(pid).percent_of_core

    with cpuscope.measuring() as block:
        work()
    block.usage.cpu_time

    cpuscope.run(["make", "-j8"]).usage.rows

    with cpuscope.Counter("postgres", tree=True) as counter:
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
from ._measuring import Measuring, measuring
from ._native import DEFAULT_MIN_INTERVAL, DEFAULT_WINDOW, Counter, Sample, __version__, measure
from ._run import Finished, run
from ._usage import Blocked, Finding, Pool, ProgramRun, Row, Usage, Who

__all__ = [
    "DEFAULT_MIN_INTERVAL",
    "DEFAULT_WINDOW",
    "Blocked",
    "Counter",
    "Error",
    "ExitedError",
    "Finding",
    "Finished",
    "InvalidInputError",
    "Measuring",
    "NotFoundError",
    "PermissionDeniedError",
    "Pool",
    "ProgramRun",
    "Row",
    "Sample",
    "UnsupportedError",
    "Usage",
    "Who",
    "__version__",
    "measure",
    "measuring",
    "run",
]
