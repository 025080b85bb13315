#!/usr/bin/env python3
"""The CPU cost of a fresh reading from Python, beside psutil's `cpu_percent` in the same run.

Usage: pip install ./bindings/python psutil && bench/python_reading.py

Prints a Markdown table. Both libraries read the same process in alternating batches, and each
figure is the median batch. What a reading costs depends on whether the target has used CPU since
the one before, because cpuscope then reads its name and memory too, so there is a row for each.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

import cpuscope

SLEEP = "import time; print(flush=True); time.sleep(120)"
SPIN = "import time\nprint(flush=True)\nwhile time.process_time() < 120: sum(range(100000))"


@contextmanager
def started(script: str) -> Iterator[int]:
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as child:
        try:
            assert child.stdout is not None
            child.stdout.readline()
            yield child.pid
        finally:
            child.kill()


def row(label: str, pid: int, batches: int, calls: int) -> str:
    with cpuscope.Counter(pid, min_interval=0) as counter:
        first, second = counter.usage(), counter.usage()
        if first is None or second is None or first.time == second.time:
            sys.exit("the readings are not fresh, so the comparison would be false")
        names = {"counter": counter, "process": psutil.Process(pid)}
        timers = [
            timeit.Timer(statement, timer=time.process_time, globals=names)
            for statement in ("counter.usage().percent_of_core", "process.cpu_percent()")
        ]
        rounds = [[timer.timeit(calls) / calls * 1e6 for timer in timers] for _ in range(batches)]
    ours, theirs = (statistics.median(costs) for costs in zip(*rounds))
    return f"| {label} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.1f}x |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=21)
    parser.add_argument("--calls", type=int, default=2000, help="calls in a batch")
    options = parser.parse_args()

    print(f"| Python reading of | cpuscope, µs | psutil {psutil.__version__}, µs | cheaper by |")
    print("| --- | ---: | ---: | ---: |")
    with started(SLEEP) as pid:
        print(row("a sleeping process", pid, options.batches, options.calls))
    with started(SPIN) as pid:
        print(row("a spinning process, back to back", pid, options.batches, options.calls))
    label = "a process that has run since each reading (the caller)"
    print(row(label, os.getpid(), options.batches, options.calls))


if __name__ == "__main__":
    main()
