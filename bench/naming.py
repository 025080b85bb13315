"""How much of a build is put down to its programs, and how true each 100 ms reading is.

Everything runs as an ordinary user, in a cgroup that has the truth. It needs root.
"""

import argparse
import bisect
import json
import os
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from common import fields, table
from isolation import Cgroup, Home, own_cgroup, user_home
from projects import write_configure_project, write_make_project

CLOCK_MONOTONIC_COARSE = 6
AFTER_THE_TICK = 0.0002
LONG_ENOUGH_SECONDS = 0.010

JOBS = [
    ("`make -j1` of 100 C files", "make", "make -s -B -j1"),
    ("`make -j2` of 100 C files", "make", "make -s -B -j2"),
    ("`make -j8` of 100 C files", "make", "make -s -B -j8"),
    ("`./configure && make`", "configure", "./configure -q && make -s -B"),
]


@dataclass(frozen=True)
class Outcome:
    lines: list[dict[str, Any]]
    # The cgroup's total after each scheduler tick, with the wall clock.
    truth: list[tuple[float, float]]

    def of_type(self, kind: str) -> list[dict[str, Any]]:
        return [line for line in self.lines if line.get("type") == kind]

    def true_total_at(self, moment: float) -> float:
        after = min(max(1, bisect.bisect(self.truth, (moment, 0.0))), len(self.truth) - 1)
        (start, first), (end, last) = self.truth[after - 1 : after + 1]
        return first + (last - first) * (moment - start) / (end - start)


def follow(cgroup: Cgroup, truth: list[tuple[float, float]], done: threading.Event) -> None:
    # Beside a parallel build an ordinary thread wakes late, which would pass for cpuscope's error.
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    tick = time.clock_getres(CLOCK_MONOTONIC_COARSE)
    while not done.is_set():
        time.sleep(tick - time.monotonic() % tick + AFTER_THE_TICK)
        truth.append((time.time(), cgroup.cpu_seconds()))


def record(home: Home, folder: Path, script: str) -> Outcome:
    (folder / "job.sh").write_text(f"({script}) >/dev/null 2>&1\n")
    run = "cpuscope run --commands --force --record run.jsonl -- workload obey".split()
    truth: list[tuple[float, float]] = []
    done = threading.Event()
    with (
        own_cgroup() as cgroup,
        subprocess.Popen(
            home.as_user() + run,
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as process,
    ):
        assert process.stdout is not None
        cgroup.add(fields(process.stdout.readline())["pid"])
        follower = threading.Thread(target=follow, args=(cgroup, truth, done))
        follower.start()
        try:
            process.communicate("exec sh -e job.sh\n", timeout=600)
        finally:
            done.set()
            follower.join()
    if process.returncode != 0:
        raise RuntimeError(f"{script} ended with status {process.returncode}")
    lines = (folder / "run.jsonl").read_text().splitlines()
    return Outcome([json.loads(line) for line in lines], truth)


def figures(outcome: Outcome) -> list[str]:
    [summary] = outcome.of_type("summary")
    named = [row for row in summary["by"] if row["name"] is not None]
    programs = [row for row in named if not row["name"].startswith("(children of ")]
    read = sum(row["cpu_s"] - row.get("estimated_s", 0) for row in programs)
    placed = sum(row["cpu_s"] for row in named)

    long_runs = [run for run in outcome.of_type("process") if run["own_s"] > LONG_ENOUGH_SECONDS]
    with_arguments = sum(run["command"] is not None for run in long_runs)

    errors = []
    # The first and last readings hold time from outside the cgroup, or are cut short.
    readings = outcome.of_type("reading")[1:-1]
    for reading in readings:
        end = datetime.fromisoformat(reading["time"]).timestamp()
        start = end - reading["window_s"]
        truth = outcome.true_total_at(end) - outcome.true_total_at(start)
        errors.append(100 * abs(reading["cpu_s"] - truth) / reading["window_s"])
    return [
        f"{100 * read / summary['cpu_s']:.1f}%",
        f"{100 * placed / summary['cpu_s']:.1f}%",
        f"{with_arguments} of {len(long_runs)}",
        f"{statistics.mean(errors):.1f}",
        f"{max(reading['percent_of_core'] for reading in readings):.0f}%",
    ]


def rows(home: Home, only: str) -> Iterator[list[str]]:
    for name, folder, script in JOBS:
        if only in name:
            yield [name, *figures(record(home, home.path / folder, script))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a part of the name of the jobs to run")
    only = parser.parse_args().only
    with user_home() as home:
        for folder in ["make", "configure"]:
            (home.path / folder).mkdir()
        write_make_project(home.path / "make", 100)
        write_configure_project(home.path / "configure", 12)
        home.give_files_to_user()
        header = ["job", "read under a name", "with estimates and children"]
        header += ["runs over 10 ms with arguments", "mean error, points", "highest reading"]
        table(header, rows(home, only))


if __name__ == "__main__":
    main()
