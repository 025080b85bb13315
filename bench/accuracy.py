"""The error of `cpuscope watch` and of psutil, against a load's own record of when it ran.

The load is pinned to one CPU and both monitors, at the same time, to another.
"""

import bisect
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate, pairwise
from pathlib import Path

import psutil
from common import fields, started, table

SECONDS = 12
# Unrelated to the scheduler tick and to the intervals, so that bursts fall anywhere in a window.
PERIOD_MS = 31


@dataclass(frozen=True)
class Reading:
    """Times are seconds on the monotonic clock."""

    start: float
    end: float
    percent: float
    uncertainty: float = 0.0


class Truth:
    """The load's CPU time at any moment. That of a burst is spread over it, but for its pauses."""

    def __init__(self, log: str) -> None:
        lines = log.splitlines()
        pauses = [ns for line in lines if line.startswith("paused") for ns in fields(line).values()]
        self.times: list[float] = []
        self.cpu: list[float] = []
        for burst in (fields(line) for line in lines if line.startswith("ran")):
            start, end = burst["start_ns"], burst["end_ns"]
            edges = [start, *(ns for ns in pauses if start <= ns <= end), end]
            # Stretches of running and of pausing take turns.
            lengths = [(b - a) * (1 - n % 2) for n, (a, b) in enumerate(pairwise(edges))]
            rate = (burst["cpu_end_ns"] - burst["cpu_start_ns"]) / max(sum(lengths), 1)
            self.times += [ns / 1e9 for ns in edges]
            self.cpu += [
                (burst["cpu_start_ns"] + rate * ran) / 1e9 for ran in accumulate(lengths, initial=0)
            ]

    def at(self, moment: float) -> float:
        after = bisect.bisect(self.times, moment)
        part = (moment - self.times[after - 1]) / (self.times[after] - self.times[after - 1])
        return self.cpu[after - 1] + part * (self.cpu[after] - self.cpu[after - 1])

    def error(self, reading: Reading) -> float:
        used = self.at(reading.end) - self.at(reading.start)
        return abs(reading.percent - 100 * used / (reading.end - reading.start))


def psutil_readings(pid: int, interval: float) -> Iterator[Reading]:
    process = psutil.Process(pid)
    process.cpu_percent()
    start = time.monotonic()
    for _ in range(round(SECONDS / interval)):
        time.sleep(interval)
        end = time.monotonic()
        yield Reading(start, end, process.cpu_percent())
        start = end


def our_readings(recording: str) -> Iterator[Reading]:
    offset = time.time() - time.monotonic()
    for line in map(json.loads, recording.splitlines()):
        if line["type"] == "reading":
            end = datetime.fromisoformat(line["time"]).timestamp() - offset
            uncertainty = 100 * line["uncertainty_s"] / line["window_s"]
            yield Reading(end - line["window_s"], end, line["percent_of_core"], uncertainty)


def stolen_seconds(cpu: int) -> float:
    """Time for which a hypervisor had the CPU. It makes ticks late, and so blunts the alignment."""
    line = next(line for line in Path("/proc/stat").open() if line.startswith(f"cpu{cpu} "))
    return int(line.split()[8]) / os.sysconf("SC_CLK_TCK")


def compare(cpu: int, interval: float) -> list[str]:
    stolen = stolen_seconds(cpu)
    steps = f"pin {cpu} duty 37 {PERIOD_MS} {(SECONDS + 3) * 1000}"
    with (
        started(["workload", *steps.split()], stdout=subprocess.PIPE) as load,
        tempfile.TemporaryFile("w+") as recording,
    ):
        time.sleep(0.3)
        watch = (
            f"cpuscope watch {load.pid} --interval {interval} --duration {SECONDS} --format json"
        )
        with started(watch.split(), stdout=recording) as monitor:
            theirs = list(psutil_readings(load.pid, interval))
            monitor.wait()
        truth = Truth(load.communicate()[0])
        recording.seek(0)
        ours = list(our_readings(recording.read()))
    our_error, their_error = (statistics.mean(map(truth.error, side)) for side in (ours, theirs))
    within = statistics.mean(truth.error(reading) <= reading.uncertainty for reading in ours)
    return [
        f"{interval * 1000:.0f} ms",
        f"{our_error:.2f}",
        f"{their_error:.2f}",
        f"{their_error / our_error:.0f}×",
        f"{100 * within:.1f}% of {len(ours)}",
        f"{100 * (stolen_seconds(cpu) - stolen) / (SECONDS + 3):.1f}%",
    ]


def main() -> None:
    monitor_cpu, load_cpu = sorted(os.sched_getaffinity(0))[:2]
    os.sched_setaffinity(0, {monitor_cpu})
    header = ["interval", "cpuscope", "psutil", "ratio", "within the stated uncertainty", "stolen"]
    table(header, (compare(load_cpu, interval) for interval in (0.1, 0.02)))


if __name__ == "__main__":
    main()
