"""What the benchmarks share. They expect `bench/run` to have put the programs on PATH."""

import os
import signal
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any


@contextmanager
def started(
    command: Sequence[str],
    stdout: int | IO[Any] = subprocess.DEVNULL,
    stderr: int | IO[Any] = subprocess.DEVNULL,
) -> Iterator["subprocess.Popen[str]"]:
    """Runs `command` in a session of its own, all of which is ended afterwards."""
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        stderr=stderr,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def load(steps: str) -> Iterator["subprocess.Popen[str]"]:
    """Starts a workload, and waits until it has run as far as its first `report` step."""
    with started(["workload", *steps.split()], stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        if not process.stdout.readline().startswith("report"):
            raise RuntimeError(f"the load failed: {steps}")
        yield process


def fields(line: str) -> dict[str, int]:
    """The numbers in a line that a workload printed."""
    return {key: int(value) for key, value in (word.split("=") for word in line.split()[1:])}


def cpu_seconds(pid: int) -> float:
    """From the process's CPU clock, so to the nanosecond."""
    return time.clock_gettime((~pid << 3) | 2)


def peak_megabytes(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM:")) * 1024 / 1e6


def costs(commands: Sequence[Sequence[str]], seconds: float) -> list[tuple[float, float]]:
    """Each monitor's own CPU in ms per second after its start-up, and its peak memory in MB."""
    results = []
    for command in commands:
        # One at a time, so that none keeps the kernel's caches warm for another.
        with started(command) as monitor:
            time.sleep(2.5)
            before = cpu_seconds(monitor.pid)
            time.sleep(seconds)
            used = cpu_seconds(monitor.pid) - before
            if monitor.poll() is not None:
                raise RuntimeError(f"{command} ended with status {monitor.returncode}")
            results.append((1000 * used / seconds, peak_megabytes(monitor.pid)))
    return results


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints each row as soon as it is known."""
    print(f"| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print()
