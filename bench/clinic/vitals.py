"""How a patient is doing, from its own logs and the kernel's files. cpuscope has no part in it."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .patient import Case
from .ward import Bed, children_of

HEADER = [
    *["patient", "truth", "work/s", "CPU", "in the kernel", "waiting for a CPU", "in disk wait"],
    *["awaiting a peer", "throttled periods/s", "wakeups/s", "faults/s", "major/s"],
]


def share_awaiting_peer(bed: Bed, case: Case, start: float, end: float) -> float | None:
    """The share of the time from `start` to `end` that the load has logged as waits."""
    if case.logging_threads == 0:
        return None
    # A wait is logged when it ends.
    bed.until("a later wait is logged", lambda: any(wait[1] > end for wait in logged_waits(bed)))
    waited = sum(max(0, min(until, end) - max(since, start)) for since, until in logged_waits(bed))
    return waited / (end - start) / case.logging_threads


def logged_waits(bed: Bed) -> Iterator[tuple[float, float]]:
    # The last line may be unfinished.
    for line in bed.waits.read_text().split("\n")[:-1]:
        since, until = line.split()
        yield float(since), float(until)


def tree_of(pid: int) -> list[int]:
    with suppress(OSError):
        return [pid, *(member for child in children_of(pid) for member in tree_of(child))]
    return []


def threads_of_tree(root: int) -> Iterator[Path]:
    for pid in tree_of(root):
        with suppress(OSError):
            yield from Path(f"/proc/{pid}/task").iterdir()


def stat_fields(folder: Path) -> dict[int, str]:
    """The fields after the name, by their numbers in proc_pid_stat(5)."""
    return dict(enumerate((folder / "stat").read_text().rpartition(") ")[2].split(), start=3))


def totals(bed: Bed, root: int) -> Counter[str]:
    """The counts so far. Those of a process include the children that it has reaped."""
    counts = Counter(work=bed.work.read_bytes().count(b"\n"))
    names = {"faults": (10, 11), "major": (12, 13), "user": (14, 16), "system": (15, 17)}
    for pid in tree_of(root):
        with suppress(OSError):
            fields = stat_fields(Path(f"/proc/{pid}"))
            for name, numbers in names.items():
                counts[name] += sum(int(fields[number]) for number in numbers)
    for thread in threads_of_tree(root):
        with suppress(OSError):
            status = (thread / "status").read_text()
            counts["wakeups"] += int(status.partition("\nvoluntary_ctxt_switches:")[2].split()[0])
    if bed.quota_cgroup is not None:
        stat = (bed.quota_cgroup.path / "cpu.stat").read_text()
        counts["throttled"] = int(stat.partition("nr_throttled")[2].split()[0])
    return counts


def measure(bed: Bed, case: Case, seconds: float) -> list[str]:
    """The columns of `HEADER` after the first two. Times are in percent of one thread's."""
    before, start = totals(bed, case.target), time.monotonic()
    states: Counter[str] = Counter()
    samples = 0
    while time.monotonic() < start + seconds:
        samples += 1
        for thread in threads_of_tree(case.target):
            with suppress(OSError):
                states[stat_fields(thread)[3]] += 1
        time.sleep(0.017)
    counts, end = totals(bed, case.target) - before, time.monotonic()

    def rate(name: str) -> float:
        return counts[name] / (end - start)

    user, system = (rate(name) / os.sysconf("SC_CLK_TCK") for name in ("user", "system"))
    queued = max(0, states["R"] / samples - user - system)
    peer = share_awaiting_peer(bed, case, start, end)
    return [
        f"{rate('work'):.0f}",
        *(f"{share:.0%}" for share in (user + system, system, queued, states["D"] / samples)),
        "" if peer is None else f"{peer:.0%}",
        *(f"{rate(name):.0f}" for name in ("throttled", "wakeups", "faults", "major")),
    ]
