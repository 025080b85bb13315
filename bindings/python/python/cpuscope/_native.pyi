from collections.abc import Callable, Coroutine
from os import PathLike
from typing import Any, Final, Literal, final

from typing_extensions import Self, TypeAlias

__all__ = [
    "DEFAULT_MIN_INTERVAL",
    "DEFAULT_WINDOW",
    "Blocked",
    "Counter",
    "Finding",
    "Measuring",
    "Pool",
    "ProgramRun",
    "Row",
    "Sample",
    "Usage",
    "Who",
    "__version__",
    "_launch",
    "_quantities",
    "measure",
    "measuring",
]

_By: TypeAlias = Literal["thread", "pool", "process", "program"]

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
    by: _By | None = None,
    why: bool = False,
    source: str = "auto",
    commands: bool = False,
) -> Usage:
    """Block for `window` seconds and return the usage during them. See `Counter` for the rest."""

def measuring(*, tree: bool = False, by: _By | None = None, why: bool = False) -> Measuring:
    """Measure this process, with all its threads, for the length of a `with` block."""

def _quantities() -> list[tuple[str, str]]: ...
def _launch(
    request: object, should_stop: Callable[[], bool], stop: Callable[[int | None], None]
) -> tuple[int, Usage, list[ProgramRun]]: ...

@final
class Measuring:
    """What `measuring` returns."""

    @property
    def usage(self) -> Usage:
        """The reading of the block, once that has ended."""

    def __enter__(self) -> Self: ...
    def __exit__(self, kind: object = None, /, *_rest: object) -> None: ...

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
        by: _By | None = None,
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
class Usage:
    """A reading: the CPU time that a target used between two samples."""

    @property
    def target(self) -> str:
        """What was measured: a PID, name, pattern, path or command."""

    @property
    def percent_of_core(self) -> float:
        """100 is one busy logical CPU. It is never capped. This is what `top` shows."""

    @property
    def percent_of_machine(self) -> float:
        """100 is every logical CPU busy."""

    @property
    def percent_of_limit(self) -> float | None:
        """100 is all that the target may use: see `limit_cores`."""

    @property
    def cpu_time(self) -> float:
        """User plus system time."""

    @property
    def user_time(self) -> float:
        """The part spent in user mode."""

    @property
    def system_time(self) -> float:
        """The part spent in the kernel."""

    @property
    def elapsed(self) -> float:
        """The window as measured, less any time that the machine slept."""

    @property
    def uncertainty(self) -> float:
        """How far `cpu_time` may be from the truth, either way."""

    @property
    def time(self) -> float:
        """The end of the window, as `time.time()` would give it."""

    @property
    def source(self) -> str:
        """Where the total came from."""

    @property
    def is_complete(self) -> bool:
        """False if the total is known to miss some of the target's time."""

    @property
    def incomplete_reason(self) -> str | None:
        """Why the total is not complete. For people: the wording may change."""

    @property
    def remedy(self) -> Literal["tree", "follow"] | None:
        """The option of `Counter` that would complete it, if there is one: "tree" or "follow"."""

    @property
    def left_out_time(self) -> float | None:
        """Time that is known to be left out of `cpu_time`, and that the remedy would bring in."""

    @property
    def exited_children_time(self) -> float | None:
        """The time of children that the target reaped in this window, as far as `cpu_time` lacks
        it.
        """

    @property
    def is_final(self) -> bool:
        """Whether the target ended within this window."""

    @property
    def is_restart(self) -> bool:
        """Whether a followed target came back, as new processes, within this window."""

    @property
    def has_gap(self) -> bool:
        """Whether the machine slept during this window."""

    @property
    def pid(self) -> int | None:
        """The process, or the root of the tree. None if several processes match."""

    @property
    def name(self) -> str | None:
        """Its name. The process chose it, so escape it before you show it."""

    @property
    def processes(self) -> int:
        """How many live processes the target had at the end of the window."""

    @property
    def busiest_pid(self) -> int | None:
        """The live process that used the most time itself."""

    @property
    def rss_bytes(self) -> int | None:
        """Resident memory, summed over the live processes."""

    @property
    def pss_bytes(self) -> int | None:
        """The memory of several processes, with each shared page divided among its users."""

    @property
    def peak_rss_bytes(self) -> int | None:
        """The most resident memory that any one process is known to have held since the start."""

    @property
    def is_peak_rss_complete(self) -> bool:
        """False if `peak_rss_bytes` is only a lower bound."""

    @property
    def is_pss_estimate(self) -> bool:
        """Whether `pss_bytes` is worked out from resident sizes, as the kernel's costs too much."""

    @property
    def joint_peak_bytes(self) -> int | None:
        """The most that the processes are known to have held together since the start."""

    @property
    def is_joint_peak_complete(self) -> bool:
        """False if `joint_peak_bytes` is only a lower bound."""

    @property
    def quantities(self) -> dict[str, int]:
        """Counts and sizes, by their keys. Each is an attribute too, and None if unknown."""

    @property
    def cgroup_memory_bytes(self) -> int | None:
        """For a cgroup: the memory that the kernel charges it for, with its page cache."""

    @property
    def memory_limit_bytes(self) -> int | None:
        """The lowest limit on `cgroup_memory_bytes`."""

    @property
    def wakeups(self) -> int | None:
        """With `why`: how often its threads woke from sleep."""

    @property
    def minor_faults(self) -> int | None:
        """With `why`: its page faults that needed no storage."""

    @property
    def major_faults(self) -> int | None:
        """With `why`: its page faults that had to wait for storage."""

    @property
    def read_bytes(self) -> int | None:
        """With `why`: the bytes that it read from storage."""

    @property
    def written_bytes(self) -> int | None:
        """With `why`: the bytes that it caused to be written to storage."""

    @property
    def findings(self) -> list[Finding]:
        """With `why`: what limited the target, the most important first."""

    @property
    def pools(self) -> list[Pool]:
        """With `why`: the threads that work, by pool."""

    @property
    def remarks(self) -> list[str]:
        """With `why`: sentences on what could not be seen, or was seen and shows no cause."""

    @property
    def limit_cores(self) -> float | None:
        """The CPUs that the target may use: the smallest of its affinity and its quotas."""

    @property
    def quota_cores(self) -> float | None:
        """The tightest cgroup quota above the target, in CPUs."""

    @property
    def waiting_time(self) -> float | None:
        """With `why`: time spent waiting for a CPU, summed over threads."""

    @property
    def is_waiting_complete(self) -> bool:
        """False if `waiting_time` and the other times of threads are only lower bounds."""

    @property
    def throttled_time(self) -> float | None:
        """With `why`: time held back by a quota, summed over threads."""

    @property
    def blocked(self) -> Blocked | None:
        """With `why`: time spent asleep, by cause."""

    @property
    def thread_time(self) -> float | None:
        """With `why`: the sum of CPU, waiting, throttled and blocked time."""

    @property
    def by(self) -> _By | None:
        """What the rows stand for, if any were asked for."""

    @property
    def rows(self) -> list[Row]:
        """With `by`: who used the time, largest first. The rows add up to `cpu_time`."""

    @property
    def ended_runs(self) -> list[ProgramRun]:
        """With `commands`: the programs whose runs ended within this window."""

    @property
    def machine_time(self) -> float | None:
        """With `every_process`: the time for which the CPUs were busy, by the kernel's own
        account.
        """

    @property
    def each_process(self) -> list[Usage]:
        """With `every_process`: the reading of each live one."""

    @property
    def each_tree(self) -> list[Usage]:
        """The same, but each with its descendants."""

    @property
    def user(self) -> str | None:
        """For one of `each_process`: its effective user."""

    @property
    def command(self) -> list[str] | None:
        """For one of `each_process`, with `commands`: its arguments, which may hold secrets."""

    @property
    def is_new(self) -> bool:
        """For one of `each_process`: whether an earlier reading with its PID was another
        process's.
        """

    def percent_of_core_for(self, time: float) -> float:
        """Any time within this reading, such as a row's, as percent of core."""

    def as_dict(self) -> dict[str, Any]:
        """The keys of a `reading` line in the command line's JSON, ready for `json.dumps`."""

@final
class Row:
    """The share of a reading that one thread, pool, process or program used."""

    @property
    def name(self) -> str | None:
        """The name, which may hold anything. None for time that could not be given one. Children
        too brief to be seen have a row like "(children of make)".
        """

    @property
    def pid(self) -> int | None:
        """The process, in a breakdown by process or by thread."""

    @property
    def tid(self) -> int | None:
        """The thread, in a breakdown by thread."""

    @property
    def cpu_time(self) -> float:
        """Its share of the reading's CPU time."""

    @property
    def estimated_time(self) -> float:
        """How much of `cpu_time` is an estimate."""

    @property
    def count(self) -> int | None:
        """How many processes or threads the row stands for. None if none of them was seen."""

    @property
    def is_count_complete(self) -> bool:
        """False if `count` and `started` may be too low."""

    @property
    def memory_bytes(self) -> int | None:
        """What a process or a program held at the end of the window. Shared pages count once."""

    @property
    def peak_rss_bytes(self) -> int | None:
        """The high-water mark of the resident memory of its largest process."""

    @property
    def is_peak_rss_complete(self) -> bool:
        """False if `peak_rss_bytes` is only a lower bound."""

    @property
    def started(self) -> int | None:
        """For a program or a pool: how many of `count` no earlier reading has counted."""

    @property
    def waiting_time(self) -> float | None:
        """With `why`: its share of `Usage.waiting_time`."""

    @property
    def throttled_time(self) -> float | None:
        """With `why`: its share of `Usage.throttled_time`."""

    @property
    def blocked(self) -> Blocked | None:
        """With `why`: its share of `Usage.blocked`."""

    @property
    def thread_time(self) -> float | None:
        """With `why`: its share of `Usage.thread_time`."""

@final
class Blocked:
    """The time for which threads were asleep, summed over threads."""

    @property
    def total(self) -> float:
        """All of it. This is measured, and its division among causes is sampled."""

    @property
    def time(self) -> dict[str, float]:
        """By cause: "disk", "lock", "input", "child", "timer", "stopped" and "other"."""

    @property
    def idle_time(self) -> dict[str, float]:
        """The part of each that belongs to threads that never ran in the window."""

    @property
    def unreadable_time(self) -> float:
        """The part of "other" for which the OS would not tell the cause."""

    @property
    def state_samples(self) -> int:
        """At how many moments the states of the threads were read. With few, the causes are rough."""

    @property
    def threads(self) -> int:
        """How many threads were seen in the window."""

    @property
    def active_threads(self) -> int:
        """How many of those ran, or were ready to."""

@final
class Finding:
    """Something that limited a target, with its culprit and what to try next."""

    @property
    def kind(self) -> str:
        """What it says, such as "busy", "serial", "peer" or "quota". See docs/why.md."""

    @property
    def text(self) -> str:
        """One sentence for people. It holds names that processes chose."""

    @property
    def share(self) -> float:
        """The part of the working threads' time that it accounts for, from 0 to 1."""

    @property
    def who(self) -> Who | None:
        """The culprit, if one is known."""

    @property
    def next(self) -> str | None:
        """A command or a step to try."""

@final
class Who:
    """The culprit of a finding, as far as it is known."""

    @property
    def name(self) -> str | None:
        """A program, a thread, a pool or a cgroup. It may hold anything."""

    @property
    def pid(self) -> int | None:
        """Its process."""

    @property
    def address(self) -> str | None:
        """A peer's address and port, or a terminal."""

@final
class Pool:
    """Threads that work, and whose names differ only in their numbering."""

    @property
    def name(self) -> str:
        """The name of its threads, or of their program. It may hold anything."""

    @property
    def threads(self) -> int:
        """How many threads it has."""

    @property
    def shares(self) -> list[tuple[str, float]]:
        """Where their time went, largest first: words for people, and a share from 0 to 1."""

@final
class ProgramRun:
    """One program's life in one process. An `exec` ends it and starts another with the same PID."""

    @property
    def pid(self) -> int:
        """The process."""

    @property
    def parent_pid(self) -> int:
        """Its parent."""

    @property
    def name(self) -> str:
        """The name of the program, which may hold anything."""

    @property
    def command(self) -> list[str] | None:
        """The arguments, which may hold secrets. None if it ended before they could be read."""

    @property
    def is_command_cut(self) -> bool:
        """Whether the arguments were so long that "…" stands for their middle."""

    @property
    def start(self) -> float:
        """When it began, as `time.time()` would give it."""

    @property
    def end(self) -> float | None:
        """When it ended. None if it is still running."""

    @property
    def own_time(self) -> float:
        """Its CPU time while it was measured, without that of its children."""

    @property
    def is_own_time_complete(self) -> bool:
        """False if `own_time` is only a lower bound."""

    @property
    def peak_rss_bytes(self) -> int | None:
        """The most resident memory that it is known to have held."""

    @property
    def is_peak_rss_complete(self) -> bool:
        """False if `peak_rss_bytes` is only a lower bound."""

    @property
    def estimated_time(self) -> float:
        """How much of `own_time` is an estimate."""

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
