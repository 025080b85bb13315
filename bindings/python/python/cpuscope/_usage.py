"""`Usage` and its parts. Their values come from `python.rs` in the crate cpuscope-record."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

from ._native import _quantities

By = Literal["thread", "pool", "process", "program"]


class _Value:
    """A read-only view of a `dict` of attributes, or of a native object that acts as one."""

    __slots__ = ("_attributes",)

    def __init__(self, attributes: Any) -> None:
        self._attributes = attributes

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._attributes,)

    def _show(self, *names: str) -> str:
        shown = []
        for name in names:
            value = getattr(self, name)
            shown.append(f"{name}={round(value, 6) if isinstance(value, float) else value!r}")
        return f"<cpuscope.{type(self).__name__} {' '.join(shown)}>"


class _Attribute(property):
    def __init__(self, doc: str, kind: Callable[[Any], object] | None) -> None:
        super().__init__(self._read)
        self.__doc__ = doc
        self._kind = kind

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def _read(self, owner: _Value) -> Any:
        value = owner._attributes[self._name]
        if self._kind is None or value is None:
            return value
        if isinstance(value, list):
            return [self._kind(item) for item in value]
        return self._kind(value)


def _attribute(doc: str, kind: Callable[[Any], object] | None = None) -> Any:
    """Declares an attribute. `kind` makes an object of its value, or of each item if it is a list."""
    return _Attribute(doc, kind)


def _usage(attributes: Any) -> Usage:
    """`Usage` cannot name itself while it is being defined."""
    return Usage(attributes)


class Blocked(_Value):
    """The time for which threads were asleep, summed over threads."""

    __slots__ = ()

    total: float = _attribute(
        "All of it. This is measured, and its division among causes is sampled."
    )
    time: dict[str, float] = _attribute(
        'By cause: "disk", "lock", "input", "output", "child", "timer", "memory", "stopped", "other".'
    )
    idle_time: dict[str, float] = _attribute(
        "The part of each that belongs to threads that never ran in the window."
    )
    unreadable_time: float = _attribute(
        'The part of "other" for which the OS would not tell the cause.'
    )
    state_samples: int = _attribute(
        "At how many moments the states of the threads were read. With few, the causes are rough."
    )
    threads: int = _attribute("How many threads were seen in the window.")
    active_threads: int = _attribute("How many of those ran, or were ready to.")

    def __repr__(self) -> str:
        return self._show("total")


class Row(_Value):
    """The share of a reading that one thread, pool, process or program used."""

    __slots__ = ()

    name: str | None = _attribute(
        'It may hold anything, or be None. Children too brief to see are "(children of make)".'
    )
    pid: int | None = _attribute("The process, in a breakdown by process or by thread.")
    tid: int | None = _attribute("The thread, in a breakdown by thread.")
    cpu_time: float = _attribute("Its share of the reading's CPU time.")
    estimated_time: float = _attribute("How much of `cpu_time` is an estimate.")
    count: int | None = _attribute(
        "How many processes or threads the row stands for. None if none of them was seen."
    )
    is_count_complete: bool = _attribute("False if `count` and `started` may be too low.")
    memory_bytes: int | None = _attribute(
        "What a process or a program held at the end of the window. Shared pages count once."
    )
    peak_rss_bytes: int | None = _attribute(
        "The high-water mark of the resident memory of its largest process."
    )
    is_peak_rss_complete: bool = _attribute("False if `peak_rss_bytes` is only a lower bound.")
    started: int | None = _attribute(
        "For a program or a pool: how many of `count` no earlier reading has counted."
    )
    waiting_time: float | None = _attribute("With `why`: its share of `Usage.waiting_time`.")
    throttled_time: float | None = _attribute("With `why`: its share of `Usage.throttled_time`.")
    blocked: Blocked | None = _attribute("With `why`: its share of `Usage.blocked`.", Blocked)
    thread_time: float | None = _attribute("With `why`: its share of `Usage.thread_time`.")

    def __repr__(self) -> str:
        return self._show("name", "cpu_time")


class Who(_Value):
    """The culprit of a finding, as far as it is known."""

    __slots__ = ()

    name: str | None = _attribute("A program, a thread, a pool or a cgroup. It may hold anything.")
    pid: int | None = _attribute("Its process.")
    address: str | None = _attribute("A peer's address and port, or a terminal.")

    def __repr__(self) -> str:
        return self._show("name", "pid", "address")


class Finding(_Value):
    """Something that limited a target, with its culprit and what to try next."""

    __slots__ = ()

    kind: str = _attribute(
        'What it says, such as "busy", "serial", "peer" or "quota". See docs/why.md.'
    )
    text: str = _attribute("One sentence for people. It holds names that processes chose.")
    share: float = _attribute(
        "The part of the working threads' time that it accounts for, from 0 to 1."
    )
    who: Who | None = _attribute("The culprit, if one is known.", Who)
    next: str | None = _attribute("A command or a step to try.")

    def __repr__(self) -> str:
        return self._show("kind", "text")


class Pool(_Value):
    """Threads that work, and whose names differ only in their numbering."""

    __slots__ = ()

    name: str = _attribute("The name of its threads, or of their program. It may hold anything.")
    threads: int = _attribute("How many threads it has.")
    shares: list[tuple[str, float]] = _attribute(
        "Where their time went, largest first: words for people, and a share from 0 to 1.", tuple
    )

    def __repr__(self) -> str:
        return self._show("name", "threads")


class ProgramRun(_Value):
    """One program's life in one process. An `exec` ends it and starts another with the same PID."""

    __slots__ = ()

    pid: int = _attribute("The process.")
    parent_pid: int = _attribute("Its parent.")
    name: str = _attribute("The name of the program, which may hold anything.")
    command: list[str] | None = _attribute(
        "The arguments, which may hold secrets. None if it ended before they could be read."
    )
    is_command_cut: bool = _attribute(
        'Whether the arguments were so long that "…" stands for their middle.'
    )
    start: float = _attribute("When it began, as `time.time()` would give it.")
    end: float | None = _attribute("When it ended. None if it is still running.")
    own_time: float = _attribute(
        "Its CPU time while it was measured, without that of its children."
    )
    is_own_time_complete: bool = _attribute("False if `own_time` is only a lower bound.")
    peak_rss_bytes: int | None = _attribute(
        "The most resident memory that it is known to have held."
    )
    is_peak_rss_complete: bool = _attribute("False if `peak_rss_bytes` is only a lower bound.")
    estimated_time: float = _attribute("How much of `own_time` is an estimate.")
    unseen_children_time: float = _attribute(
        "The CPU time of children that it reaped, and that were too brief to have runs."
    )
    waiting_time: float | None = _attribute(
        "About how long it waited for a CPU. Known on Linux, if it had only one thread."
    )

    def __repr__(self) -> str:
        return self._show("name", "own_time")


class Usage(_Value):
    """A reading: the CPU time that a target used between two samples."""

    __slots__ = ()

    target: str = _attribute("What was measured: a PID, name, pattern, path or command.")
    percent_of_core: float = _attribute(
        "100 is one busy logical CPU. It is never capped. This is what `top` shows."
    )
    percent_of_machine: float = _attribute("100 is every logical CPU busy.")
    percent_of_limit: float | None = _attribute(
        "100 is all that the target may use: see `limit_cores`."
    )
    cpu_time: float = _attribute("User plus system time.")
    user_time: float = _attribute("The part spent in user mode.")
    system_time: float = _attribute("The part spent in the kernel.")
    elapsed: float = _attribute("The window as measured, less any time that the machine slept.")
    uncertainty: float = _attribute("How far `cpu_time` may be from the truth, either way.")
    time: float = _attribute("The end of the window, as `time.time()` would give it.")
    source: str = _attribute("Where the total came from.")
    is_complete: bool = _attribute("False if the total is known to miss some of the target's time.")
    incomplete_reason: str | None = _attribute(
        "Why the total is not complete. For people: the wording may change."
    )
    remedy: Literal["tree", "follow"] | None = _attribute(
        "The option that would complete it, if there is one."
    )
    left_out_time: float | None = _attribute(
        "Time that is known to be left out of `cpu_time`, and that the remedy would bring in."
    )
    exited_children_time: float | None = _attribute(
        "The time of children that were reaped in this window, as far as `cpu_time` lacks it."
    )
    is_final: bool = _attribute("Whether the target ended within this window.")
    is_restart: bool = _attribute(
        "Whether a followed target came back, as new processes, within this window."
    )
    has_gap: bool = _attribute("Whether the machine slept during this window.")
    pid: int | None = _attribute(
        "The process, or the root of the tree. None if several processes match."
    )
    name: str | None = _attribute(
        "Its name. The process chose it, so escape it before you show it."
    )
    processes: int = _attribute("How many live processes the target had at the end of the window.")
    busiest_pid: int | None = _attribute("The live process that used the most time itself.")
    rss_bytes: int | None = _attribute("Resident memory, summed over the live processes.")
    pss_bytes: int | None = _attribute(
        "The memory of several processes, with each shared page divided among its users."
    )
    peak_rss_bytes: int | None = _attribute(
        "The most resident memory that any one process is known to have held since the start."
    )
    is_peak_rss_complete: bool = _attribute("False if `peak_rss_bytes` is only a lower bound.")
    is_pss_estimate: bool = _attribute(
        "Whether `pss_bytes` is worked out from resident sizes, as the kernel's costs too much."
    )
    joint_peak_bytes: int | None = _attribute(
        "The most that the processes are known to have held together since the start."
    )
    is_joint_peak_complete: bool = _attribute("False if `joint_peak_bytes` is only a lower bound.")
    quantities: dict[str, int] = _attribute(
        "Counts and sizes, by their keys. Each is an attribute too, and None if unknown."
    )
    findings: list[Finding] = _attribute(
        "With `why`: what limited the target, the most important first.", Finding
    )
    pools: list[Pool] = _attribute("With `why`: the threads that work, by pool.", Pool)
    remarks: list[str] = _attribute(
        "With `why`: sentences on what could not be seen, or was seen and shows no cause."
    )
    limit_cores: float | None = _attribute(
        "The CPUs that the target may use: the smallest of its affinity and its quotas."
    )
    quota_cores: float | None = _attribute("The tightest cgroup quota above the target, in CPUs.")
    waiting_time: float | None = _attribute(
        "With `why`: time spent waiting for a CPU, summed over threads."
    )
    is_waiting_complete: bool = _attribute(
        "False if `waiting_time` and the other times of threads are only lower bounds."
    )
    throttled_time: float | None = _attribute(
        "With `why`: time held back by a quota, summed over threads."
    )
    blocked: Blocked | None = _attribute("With `why`: time spent asleep, by cause.", Blocked)
    thread_time: float | None = _attribute(
        "With `why`: the sum of CPU, waiting, throttled and blocked time."
    )
    by: By | None = _attribute("What the rows stand for, if any were asked for.")
    rows: list[Row] = _attribute(
        "With `by`: who used the time, largest first. The rows add up to `cpu_time`.", Row
    )
    ended_runs: list[ProgramRun] = _attribute(
        "With `commands`: the programs whose runs ended within this window.", ProgramRun
    )
    machine_time: float | None = _attribute(
        "With `every_process`: the time for which the CPUs were busy, by the kernel's account."
    )
    each_process: list[Usage] = _attribute(
        "With `every_process`: the reading of each live one.", _usage
    )
    each_tree: list[Usage] = _attribute("The same, but each with its descendants.", _usage)
    user: str | None = _attribute("For one of `each_process`: its effective user.")
    command: list[str] | None = _attribute(
        "For one of `each_process`, with `commands`: its arguments, which may hold secrets."
    )
    is_new: bool = _attribute(
        "For one of `each_process`: whether an earlier reading with its PID was another's."
    )

    # These are in `quantities` too. The end of this file defines them.
    cgroup_memory_bytes: int | None
    memory_limit_bytes: int | None
    wakeups: int | None
    minor_faults: int | None
    major_faults: int | None
    read_bytes: int | None
    written_bytes: int | None

    def percent_of_core_for(self, time: float) -> float:
        """Any time within this reading, such as a row's, as percent of core."""
        return 100 * time / self.elapsed

    def as_dict(self) -> dict[str, Any]:
        """The line that `cpuscope get --format json` prints for such a reading."""
        # This takes longer to import than the whole package does.
        import json

        line: dict[str, Any] = json.loads(self._attributes["_json"])
        return line

    def __repr__(self) -> str:
        times = f"cpu_time={self.cpu_time:.6f} elapsed={self.elapsed:.3f}"
        mark = "" if self.is_complete else " is_complete=False"
        return f"<cpuscope.Usage {times} percent_of_core={self.percent_of_core:.1f}{mark}>"


def _quantity(key: str, description: str) -> property:
    return property(lambda usage: usage.quantities.get(key), doc=description)


for _key, _description in _quantities():
    setattr(Usage, _key, _quantity(_key, _description))
