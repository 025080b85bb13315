"""What `cpuscope run` and its peers cost a command that forks or switches a lot: time, and own CPU."""

import math
import os
import statistics
import subprocess
import tempfile
import time
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

from common import cpu_seconds, table
from projects import write_make_project
from trees import BUILD, C_FILES

TOOLS = {
    "cpuscope": "cpuscope run --",
    "a lean poller": "./lean_poller",
    "buildprof": "buildprof --no-open --no-file-events --output trace.buildprof --",
    "GNU time": "time",
}
# Each with its number of rounds: the noisier the command, the more.
JOBS = [
    (f"`make -j2` of {C_FILES} C files", BUILD.split(), 41),
    ("4,000 runs of `/bin/true`", ["sh", "-c", "for i in $(seq 4000); do /bin/true; done"], 9),
    ("200,000 context switches", "taskset -c 0 perf bench sched pipe -l 100000".split(), 41),
    ("`true`", ["true"], 301),
]


@dataclass(frozen=True)
class Run:
    wall_seconds: float
    # The CPU time of the process that was started, and that of all which it waited for.
    own_seconds: float
    children_seconds: float


def run(command: list[str]) -> Run:
    start = time.perf_counter()
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]
    pid = os.posix_spawnp(command[0], command, os.environ, file_actions=quiet)
    # The clock of a zombie still shows its own time, apart from that of its children.
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    wall, own = time.perf_counter() - start, cpu_seconds(pid)
    _, status, usage = os.wait4(pid, 0)
    if status != 0:
        raise RuntimeError(f"{command} ended with status {status}")
    return Run(wall, own, usage.ru_utime + usage.ru_stime - own)


def median_with_interval(ratios: list[float]) -> str:
    """The interval holds the true median 95 times in 100, whatever the shape of the noise."""
    percents = sorted(100 * (ratio - 1) for ratio in ratios)
    outside = max(0, math.floor(len(percents) / 2 - 0.98 * math.sqrt(len(percents))))
    low, high = percents[outside], percents[-1 - outside]
    return f"{statistics.median(percents):+.1f}% ({low:+.1f} to {high:+.1f})"


def rounds_of(job: list[str], count: int) -> list[list[Run]]:
    """The runs of the bare job, and then those under each tool."""
    prefixes = [[], *(prefix.split() for prefix in TOOLS.values())]
    runs: list[list[Run]] = [[] for _ in prefixes]
    for number in range(count):
        # All run back to back, so that they meet the same machine, and take turns to be first.
        for step in range(len(prefixes)):
            index = (number + step) % len(prefixes)
            runs[index].append(run(prefixes[index] + job))
    return runs


def slowdown(bare: list[Run], measured: list[Run]) -> str:
    ratios = [ours.wall_seconds / its.wall_seconds for its, ours in zip(bare, measured)]
    return median_with_interval(ratios)


def own_cpu(runs: list[Run]) -> str:
    milliseconds = 1000 * statistics.median(run.own_seconds for run in runs)
    percent = 100 * statistics.median(run.own_seconds / run.children_seconds for run in runs)
    return f"{milliseconds:.1f} ms, {percent:.2f}%"


def wall_time(runs: list[Run]) -> str:
    return f"{1000 * statistics.median(run.wall_seconds for run in runs):.2f} ms"


def main() -> None:
    poller = Path(__file__).resolve().with_name("lean_poller.c")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        subprocess.run(["cc", "-O2", "-Wall", "-Werror", "-o", "lean_poller", poller], check=True)
        write_make_project(Path(), C_FILES)
        rows = []
        for name, job, count in JOBS:
            bare, *measured = rounds_of(job, count)
            if job == ["true"]:
                rows.append([f"{name}, start to exit", *map(wall_time, measured)])
                continue
            rows.append([f"{name}, slowdown", *(slowdown(bare, runs) for runs in measured)])
            rows.append([f"{name}, own CPU", *map(own_cpu, measured)])
        table(["", *TOOLS], rows)


if __name__ == "__main__":
    main()
