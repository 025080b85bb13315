from typing import Final, Literal, final

from typing_extensions import Self, TypeAlias

__all__ = [
    "DEFAULT_MIN_INTERVAL",
    "DEFAULT_WINDOW",
    "Counter",
    "Row",
    "Sample",
    "Usage",
    "__version__",
    "measure",
]

_By: TypeAlias = Literal["thread", "process", "program"]

__version__: Final[str]
DEFAULT_WINDOW: Final[float]
DEFAULT_MIN_INTERVAL: Final[float]

def measure(
    pid: int,
    window: float = 0.75,
    *,
    tree: bool = False,
    by: _By | None = None,
    why: bool = False,
    source: str = "auto",
) -> Usage:
    """Block for `window` seconds and return the usage during them."""

@final
class Counter:
    """Reads one process or tree again and again. Iterate for a reading every `interval`."""

    def __new__(
        cls,
        pid: int,
        *,
        tree: bool = False,
        by: _By | None = None,
        why: bool = False,
        source: str = "auto",
        interval: float = 0.5,
        min_interval: float = 0.25,
        tag: int = 0,
    ) -> Self: ...
    def usage(self) -> Usage | None:
        """The usage since the last fresh reading, repeated (or None) within `min_interval`."""

    def next_usage(self, interval: float | None = None) -> Usage:
        """Block until the next deadline of a drift-free schedule, or until the target exits."""

    def sample(self) -> Sample:
        """The cumulative times, always fresh. Leaves the baseline alone."""

    def close(self) -> None:
        """Release all that the counter holds."""

    @property
    def pid(self) -> int: ...
    @property
    def name(self) -> str | None: ...
    @property
    def source(self) -> str: ...
    @property
    def warnings(self) -> list[str]: ...
    @property
    def tag(self) -> int: ...
    @tag.setter
    def tag(self, tag: int) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *_exception: object) -> None: ...
    def __iter__(self) -> Self: ...
    def __next__(self) -> Usage: ...

@final
class Usage:
    """A reading: the CPU time that a target used between two samples."""

    @property
    def percent_of_core(self) -> float:
        """100 is one busy logical CPU. It is never capped."""

    @property
    def percent_of_machine(self) -> float:
        """100 is every logical CPU busy."""

    @property
    def percent_of_limit(self) -> float | None:
        """100 is all that the target's affinity and quotas allow."""

    def percent_of_core_for(self, time: float) -> float:
        """Any time within this reading, such as a row's, as percent of core."""

    @property
    def cpu_time(self) -> float: ...
    @property
    def user_time(self) -> float: ...
    @property
    def system_time(self) -> float: ...
    @property
    def elapsed(self) -> float: ...
    @property
    def uncertainty(self) -> float: ...
    @property
    def time(self) -> float: ...
    @property
    def source(self) -> str: ...
    @property
    def is_complete(self) -> bool: ...
    @property
    def incomplete_reason(self) -> str | None: ...
    @property
    def is_final(self) -> bool: ...
    @property
    def has_gap(self) -> bool: ...
    @property
    def pid(self) -> int | None: ...
    @property
    def name(self) -> str | None: ...
    @property
    def processes(self) -> int: ...
    @property
    def rss_bytes(self) -> int | None: ...
    @property
    def limit_cores(self) -> float | None: ...
    @property
    def waiting_time(self) -> float | None: ...
    @property
    def is_waiting_complete(self) -> bool: ...
    @property
    def throttled_time(self) -> float | None: ...
    @property
    def rows(self) -> list[Row]: ...

@final
class Row:
    """The share of a reading that one thread, process or program used."""

    @property
    def name(self) -> str | None: ...
    @property
    def pid(self) -> int | None: ...
    @property
    def tid(self) -> int | None: ...
    @property
    def cpu_time(self) -> float: ...
    @property
    def count(self) -> int | None: ...

@final
class Sample:
    """The cumulative CPU time of a target at one instant."""

    @property
    def cpu_time(self) -> float: ...
    @property
    def user_time(self) -> float: ...
    @property
    def system_time(self) -> float: ...
    @property
    def time(self) -> float: ...
    @property
    def is_final(self) -> bool: ...
    def usage_since(self, earlier: Sample) -> Usage:
        """The reading between an earlier sample of the same counter and this one."""
