#!/usr/bin/env python3
"""Time and peak memory of `cpuscope report` on very long recordings, and on one of many processes.

Usage: bench/report.py target/release/cpuscope [--readings N]...

The recordings are made up, in a temporary folder: about 0.6 GB for each million readings. Each
reading has four `by` rows, as those of `cpuscope run` do. Unix only.
"""

import argparse
import json
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

EPOCH = 1_767_225_600
PER_SECOND = 10
PROGRAMS = ["cc1", "as", "ld", "sh", "make", "sed", "python3", "ar", "gzip", "cp", "awk", "grep"]
SPIKE_PERCENT = 777.0
PEER_SAMPLE = 200_000
PROCESSES = 100_000


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float
    output: str


def reading_tail(percent: float, rng: random.Random) -> str:
    """A reading's line from just after its time."""
    cpu_s = percent / 100 / PER_SECOND
    rows = [
        {"name": name, "cpu_s": round(cpu_s * share, 9), "count": 1, "started": 1}
        for name, share in zip(rng.sample(PROGRAMS, 4), [0.6, 0.25, 0.1, 0.05])
    ]
    fields = {
        "target": "make", "pid": 4242, "name": "make", "processes": 5, "window_s": 1 / PER_SECOND,
        "cpu_s": round(cpu_s, 9), "user_s": round(cpu_s * 0.8, 9), "system_s": round(cpu_s * 0.2, 9),
        "percent_of_core": round(percent, 3), "percent_of_machine": round(percent / 8, 3),
        "percent_of_limit": round(percent / 8, 3), "limit_cores": 8.0, "uncertainty_s": 0.0003,
        "rss_bytes": rng.randrange(200 << 20, 300 << 20), "source": "clock", "complete": True, "by": rows,
    }  # fmt: skip
    return json.dumps(fields, separators=(",", ":"))[1:] + "\n"


def write_recording(path: Path, readings: int) -> None:
    """A wave with noise, and one spike that the report must find."""
    rng = random.Random(1)
    tails = [
        reading_tail(200 + 150 * math.sin(n / 800) + rng.uniform(-40, 40), rng) for n in range(5027)
    ]
    spike = reading_tail(SPIKE_PERCENT, rng)
    start = {"type": "start", "version": 1, "time": stamp(EPOCH) + "Z", "os": "linux", "cpus": 8,
             "interval_s": 1 / PER_SECOND, "targets": ["make"]}  # fmt: skip
    second = stamp(EPOCH)
    with path.open("w") as out:
        print(json.dumps(start), file=out)
        for n in range(1, readings + 1):
            whole, part = divmod(n, PER_SECOND)
            if part == 0:
                second = stamp(EPOCH + whole)
            tail = spike if n == readings // 2 else tails[n % len(tails)]
            out.write(f'{{"type":"reading","time":"{second}.{part}00000Z",{tail}')
        # Otherwise the first run would compete with the write-back.
        out.flush()
        os.fsync(out.fileno())


def write_build(path: Path, seed: int) -> None:
    """A recording of `run --commands`, in which 80 compilers run in each second."""
    rng = random.Random(seed)
    write_recording(path, PROCESSES // 80 * PER_SECOND)
    options = ["-quiet", "-O2", "-g", "-Wall", "-Wextra", "-I", "include", "-D", "NDEBUG"]
    with path.open("a") as out:
        for n in range(PROCESSES):
            output = f"/tmp/cc{rng.getrandbits(32):x}.s"
            process = {
                "type": "process", "target": "make", "pid": 100 + n % 30_000, "parent_pid": 42,
                "name": "cc1", "command": ["cc1", *options, f"src/file{n}.c", "-o", output],
                "start": stamp(EPOCH + n // 80) + "Z", "end": stamp(EPOCH + n // 80) + ".9Z",
                "own_s": round(rng.uniform(0.1, 0.9), 6), "estimated_s": 0.002,
            }  # fmt: skip
            print(json.dumps(process, separators=(",", ":")), file=out)


def time_builds(binary: Path) -> None:
    print(f"\n| {PROCESSES:,} processes | time | peak memory |\n| --- | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        base, new = Path(folder, "base.jsonl"), Path(folder, "new.jsonl")
        write_build(base, 1)
        write_build(new, 2)
        for what, more in [
            ("summary", []),
            ("html", ["-o", f"{folder}/report.html"]),
            ("trace", ["-o", f"{folder}/trace.json"]),
            ("compared with another", [str(new)]),
        ]:
            cost = measure([str(binary.resolve()), "report", str(base), *more])
            print(f"| {what} | {cost.seconds:.2f} s | {cost.peak_mb:.0f} MB |", flush=True)


def stamp(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def measure(command: list[str]) -> Cost:
    """The peak is an upper bound: the OS counts from the fork, when the child is a copy of us."""
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout is not None
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        sys.exit(f"{' '.join(command)} failed with status {child.returncode}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(time.perf_counter() - began, usage.ru_maxrss * unit / 1e6, output)


def python_seconds_per_line(path: Path) -> float:
    """The peer: what any script pays just to parse the same lines."""
    began = time.perf_counter()
    with path.open() as lines:
        parsed = sum(1 for _, line in zip(range(PEER_SAMPLE), lines) if json.loads(line))
    return (time.perf_counter() - began) / parsed


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("binary", type=Path, help="a release build of cpuscope")
    parser.add_argument(
        "--readings", type=int, action="append", help="default: one million and ten million"
    )
    args = parser.parse_args()

    print(
        "| readings | recording | output | time | against `json.loads` alone | peak memory | output size |"
    )
    print("| ---: | ---: | --- | ---: | ---: | ---: | ---: |")
    for readings in args.readings or [1_000_000, 10_000_000]:
        with tempfile.TemporaryDirectory() as folder:
            recording = Path(folder, "recording.jsonl")
            write_recording(recording, readings)
            peer_s = python_seconds_per_line(recording) * readings
            for kind in ["summary", "html", "png"]:
                picture = Path(folder, f"report.{kind}")
                draw = [] if kind == "summary" else ["-o", str(picture)]
                cost = measure(
                    [
                        str(args.binary.resolve()),
                        "report",
                        str(recording),
                        "--format",
                        "json",
                        *draw,
                    ]
                )
                summary = json.loads(cost.output)
                if (summary["readings"], summary["peak_percent_of_core"]) != (
                    readings,
                    SPIKE_PERCENT,
                ):
                    sys.exit(f"wrong summary: {cost.output}")
                size = f"{picture.stat().st_size / 1e6:.2f} MB" if draw else ""
                print(
                    f"| {readings:,} | {recording.stat().st_size / 1e6:,.0f} MB | {kind} | {cost.seconds:.2f} s "
                    f"| {cost.seconds / peer_s:.2f}× | {cost.peak_mb:.0f} MB | {size} |",
                    flush=True,
                )
    time_builds(args.binary)


if __name__ == "__main__":
    main()
