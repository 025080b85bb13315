#!/usr/bin/env python3
"""The cost of a reading from Python beside psutil's, and the cost and accuracy of `measuring()`.

Usage: pip install ./bindings/python psutil && bench/python_reading.py

Prints Markdown tables. Both libraries read the same process in alternating batches, and each
figure is the median batch. What a reading costs depends on whether the target has used CPU since
the one before, because cpuscope then reads its name and memory too, so there is a row for each.

A block's error is its `cpu_time` less what the process's own clock shows just inside the block.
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
from typing import Any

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


def cost_row(options: dict[str, Any], batches: int, calls: int) -> str:
    """An empty block, beside the two calls of psutil that would tell its total."""
    names = {"cpuscope": cpuscope, "options": options, "process": psutil.Process()}
    timers = [
        timeit.Timer(statement, timer=time.process_time, globals=names)
        for statement in (
            "with cpuscope.measuring(**options): pass",
            "process.cpu_times(); process.cpu_times()",
        )
    ]
    rounds = [[timer.timeit(calls) / calls * 1e6 for timer in timers] for _ in range(batches)]
    ours, theirs = (statistics.median(costs) for costs in zip(*rounds))
    return f"| {call_of(options)} | {ours:.1f} | {theirs:.1f} |"


def call_of(options: dict[str, Any]) -> str:
    return "`measuring(" + ", ".join(f"{key}={value!r}" for key, value in options.items()) + ")`"


def error_of_a_block(options: dict[str, Any], seconds: float) -> float:
    with cpuscope.measuring(**options) as block:
        start = time.process_time()
        while time.process_time() < start + seconds:
            sum(range(100))
        truth = time.process_time() - start
    return abs(block.usage.cpu_time - truth)


def accuracy_row(options: dict[str, Any], seconds: float, blocks: int) -> str:
    errors = [error_of_a_block(options, seconds) * 1e6 for _ in range(blocks)]
    figures = f"{blocks} | {statistics.median(errors):.0f} | {max(errors):.0f}"
    return f"| {call_of(options)} | {seconds * 1000:g} ms | {figures} |"


def print_measuring(batches: int, calls: int, longest: float) -> None:
    watched: list[dict[str, Any]] = [{"by": "thread"}, {"tree": True, "by": "program"}]
    print("\n| entering and leaving | cpuscope, µs | psutil's `cpu_times` twice, µs |")
    print("| --- | ---: | ---: |")
    print(cost_row({}, batches, calls))
    for options in watched:
        print(cost_row(options, batches, max(calls // 100, 1)))

    print("\n| around a busy block | of | blocks | median error, µs | worst, µs |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for seconds in (0.001, 0.01, 0.1, 1):
        if seconds <= longest:
            print(accuracy_row({}, seconds, batches if seconds < 1 else min(batches, 5)))
    for options in watched:
        print(accuracy_row(options, min(0.01, longest), batches))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=21)
    parser.add_argument("--calls", type=int, default=2000, help="calls in a batch")
    parser.add_argument("--longest", type=float, default=1, help="the longest block, in seconds")
    options = parser.parse_args()

    print(f"| Python reading of | cpuscope, µs | psutil {psutil.__version__}, µs | cheaper by |")
    print("| --- | ---: | ---: | ---: |")
    with started(SLEEP) as pid:
        print(row("a sleeping process", pid, options.batches, options.calls))
    with started(SPIN) as pid:
        print(row("a spinning process, back to back", pid, options.batches, options.calls))
    label = "a process that has run since each reading (the caller)"
    print(row(label, os.getpid(), options.batches, options.calls))
    print_measuring(options.batches, options.calls, options.longest)


if __name__ == "__main__":
    main()
