"""What watching costs: each monitor's own CPU and peak memory, on the same processes."""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from common import costs, cpu_seconds, fields, load, peak_megabytes, started, table

SECONDS = 8
THOUSAND_SLEEPERS = "repeat 1000 [ child [ sleep 110000 ] ] report wait"
CHURN_CHILDREN = 500


def row(job: str, ours: str, peer: str, theirs: str) -> list[str]:
    (our_ms, our_mb), (their_ms, their_mb) = costs([ours.split(), theirs.split()], SECONDS)
    return [
        job,
        f"{our_ms:.2f} ms, {our_mb:.1f} MB",
        f"{peer}: {their_ms:.1f} ms, {their_mb:.1f} MB",
        f"{their_ms / our_ms:.1f}×",
    ]


def rows() -> Iterator[list[str]]:
    psrecord = "psrecord --log /dev/stdout --log-format csv"
    with load("report spin 100000") as busy:
        watch = f"cpuscope watch {busy.pid} --format csv --interval"
        theirs = f"{psrecord} {busy.pid} --interval 0.01"
        yield row("one busy process, 100 Hz, CSV", f"{watch} 10ms", "psrecord", theirs)
        yield row("one busy process, 1 Hz", f"{watch} 1s", "pidstat", f"pidstat -p {busy.pid} 1")
    with load(THOUSAND_SLEEPERS) as tree:
        ours = f"cpuscope watch {tree.pid} --tree --interval 1s --format csv"
        theirs = f"{psrecord} {tree.pid} --include-children --interval 1"
        yield row("a tree of 1,000 sleeping children, 1 Hz", ours, "psrecord", theirs)
        yield row(
            "`top` to a pipe, 1,000 processes, 1 Hz", "cpuscope top", "`top -b`", "top -b -d 1"
        )


def recording_of_machine(folder: Path) -> str:
    """Forty programs that each run now and then make every reading as long as it can be."""
    programs = [
        f"child [ name program-{number} repeat 200 [ burn 0.2 sleep 500 ] ]" for number in range(40)
    ]
    path = folder / "machine.jsonl"
    command = ["cpuscope", "top", "--record", str(path)]
    with load(" ".join([*programs, THOUSAND_SLEEPERS])), started(command) as top:
        time.sleep(2.5)
        cpu_before, size_before = cpu_seconds(top.pid), path.stat().st_size
        memory_before = peak_megabytes(top.pid)
        time.sleep(3 * SECONDS)
        percent = 100 * (cpu_seconds(top.pid) - cpu_before) / (3 * SECONDS)
        memory_after = peak_megabytes(top.pid)
        lines = path.read_bytes()[size_before:].splitlines(keepends=True)
    megabytes_a_day = 86_400 * statistics.mean(map(len, lines)) / 1e6
    return (
        f"`top --record` of 1,000 processes at 1 Hz takes {percent:.2f}% of a core, and writes "
        f"{megabytes_a_day:.0f} MB a day. Its peak memory was {memory_before:.1f} MB, and "
        f"{memory_after:.1f} MB {3 * SECONDS} s later."
    )


def churn_shown(folder: Path) -> str:
    """Compares what `top` lists for a parent's children with what the kernel credits it."""
    steps = f"report sleep 2000 repeat {CHURN_CHILDREN} [ child [ name churned burn 8 ] wait ]"
    command = ["cpuscope", "top", "--format", "json"]
    with (folder / "lists.jsonl").open("w+") as lists:
        with load(f"{steps} report sleep 60000") as parent, started(command, stdout=lists):
            assert parent.stdout is not None
            truth = fields(parent.stdout.readline())["children_ns"] / 1e9
            time.sleep(2.5)
        lists.seek(0)
        readings = [json.loads(line) for line in lists if line.endswith("\n")]
    exited = sum(it.get("exited_children_s", 0) for it in readings if it["pid"] == parent.pid)
    alive = sum(it["cpu_s"] for it in readings if it["name"] == "churned")
    return (
        f"`top` shows {100 * (exited + alive) / truth:.1f}% of the {truth:.2f} s "
        f"that {CHURN_CHILDREN} children of 8 ms used."
    )


def start_to_exit_ms(pid: int) -> float:
    start = time.perf_counter()
    subprocess.run(
        ["cpuscope", "get", str(pid), "--window", "10ms"], check=True, capture_output=True
    )
    return 1000 * (time.perf_counter() - start)


def evict_from_page_cache(program: str) -> None:
    """A file that has just been written is cached in pieces of up to 2 MB. The kernel maps each
    piece whole, so a fresh build would show more resident memory than an installed program."""
    with open(shutil.which(program) or program, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def main() -> None:
    evict_from_page_cache("cpuscope")
    table(["CPU per second, and peak memory", "cpuscope", "peer", "CPU ratio"], rows())
    with tempfile.TemporaryDirectory() as folder:
        print(recording_of_machine(Path(folder)), churn_shown(Path(folder)), sep="\n\n", end="\n\n")
    with load("report sleep 60000") as idle:
        times = sorted(start_to_exit_ms(idle.pid) for _ in range(100))
    print(
        f"`get --window 10ms` takes {statistics.median(times):.1f} ms from start to exit at the "
        f"median of 100 runs, and {times[94]:.1f} ms at the 95th percentile."
    )


if __name__ == "__main__":
    main()
