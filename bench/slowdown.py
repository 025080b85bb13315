"""How much longer a command that forks or switches a lot takes under `cpuscope run`, and under its peers."""

import math
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

from common import REFUSE_PERF, table
from projects import write_make_project
from trees import BUILD, C_FILES

TOOLS = {
    "cpuscope": "cpuscope run --",
    "cpuscope, perf refused": " ".join([*REFUSE_PERF, "cpuscope run --"]),
    "buildprof": "buildprof --no-open --no-file-events --output trace.buildprof --",
    "`perf stat`": "perf stat -e task-clock",
    "GNU time": "time",
}
# Each with its number of rounds: the noisier the command, the more.
JOBS = [
    (f"`make -j2` of {C_FILES} C files", BUILD.split(), 41),
    ("400 children of 5 ms", "workload repeat 400 [ child [ burn 5 ] wait ]".split(), 9),
    ("4,000 runs of `/bin/true`", ["sh", "-c", "for i in $(seq 4000); do /bin/true; done"], 25),
    ("200,000 context switches", "taskset -c 0 perf bench sched pipe -l 100000".split(), 15),
]


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def median_with_interval(ratios: tuple[float, ...]) -> str:
    """The interval holds the true median 95 times in 100, whatever the shape of the noise."""
    percents = sorted(100 * (ratio - 1) for ratio in ratios)
    outside = max(0, math.floor(len(percents) / 2 - 0.98 * math.sqrt(len(percents))))
    low, high = percents[outside], percents[-1 - outside]
    return f"{statistics.median(percents):+.1f}% ({low:+.1f} to {high:+.1f})"


def rows() -> Iterator[list[str]]:
    prefixes = [[], *(prefix.split() for prefix in TOOLS.values())]
    for name, job, count in JOBS:
        rounds = []
        for number in range(count):
            # All run back to back, so that they meet the same machine, and take turns to be first.
            order = [(number + step) % len(prefixes) for step in range(len(prefixes))]
            taken = {index: seconds(prefixes[index] + job) for index in order}
            rounds.append([taken[index] / taken[0] for index in range(1, len(prefixes))])
        yield [name, *map(median_with_interval, zip(*rounds))]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_make_project(Path(), C_FILES)
        table(["slowdown", *TOOLS], rows())


if __name__ == "__main__":
    main()
