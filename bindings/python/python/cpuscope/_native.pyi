from collections.abc import Coroutine
from os import PathLike
from typing import Any, Final, final

from typing_extensions import Self

from ._usage import By, ProgramRun, Usage

__all__ = [
    "DEFAULT_MIN_INTERVAL",
    "DEFAULT_WINDOW",
    "Counter",
    "Sample",
    "_Block",
    "__version__",
    "_name_thread",
    "_name_threads",
    "_quantities",
    "measure",
]

__version__: Final[str]
DEFAULT_WINDOW: Final[float]
DEFAULT_MIN_INTERVAL: Final[float]

def measure(
    pid: int | str | None = None,
    window: float = 0.75,
    *,
    pid_file: str | PathLike[str] | None = None,
    cgroup: str | PathLike[str] | None = None,
    unit: str | None = None,
    container: str | None = None,
    user: str | int | None = None,
    match: str | None = None,
    every_process: bool = False,
    tree: bool = False,
    by: By | None = None,
    why: bool = False,
    source: str = "auto",
    commands: bool = False,
) -> Usage:
    """Block for `window` seconds and return the usage during them. See `Counter` for the rest."""

def _quantities() -> list[tuple[str, str]]: ...
def _name_thread(tid: int, name: str) -> None: ...
def _name_threads(names: dict[int, str]) -> None: ...

@final
class _Block:
    def __new__(cls, tree: bool, by: By | None, why: bool) -> Self: ...
    def stop(self) -> Usage: ...

@final
class Counter:
    """Reads one target again and again. Use `for` or `async for` for a reading every `interval`.

    The target is a PID or a program's name, or one of `pid_file`, `cgroup`, `unit`, `container`,
    `user`, `match` (a regular expression for the command line) and `every_process`.

    `tree` includes all descendants.
    `follow` waits for a target that is not there, and finds it again after a restart.
    `by` fills `Usage.rows`. `why` adds findings, and the time spent waiting, throttled and blocked.
    `commands` keeps each program's arguments.
    """

    def __new__(
        cls,
        pid: int | str | None = None,
        *,
        pid_file: str | PathLike[str] | None = None,
        cgroup: str | PathLike[str] | None = None,
        unit: str | None = None,
        container: str | None = None,
        user: str | int | None = None,
        match: str | None = None,
        every_process: bool = False,
        tree: bool = False,
        by: By | None = None,
        why: bool = False,
        source: str = "auto",
        commands: bool = False,
        follow: bool = False,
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
    def pid(self) -> int | Any:
        """None unless the target is a PID."""

    @property
    def open_runs(self) -> list[ProgramRun]: ...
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
    def __aiter__(self) -> Self: ...
    def __anext__(self) -> Coroutine[Any, Any, Usage]: ...
    def _time_until_due(self) -> float: ...
    def _step(self) -> Usage | None: ...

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
        """The reading between an earlier sample of the same counter and this one.

        It cannot tell who used the time, so one row without a name has all of it.
        """
