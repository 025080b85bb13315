"""What watching costs: each monitor's own CPU and peak memory, on the same processes."""

import statistics
import subprocess
import time
from collections.abc import Iterator

from common import costs, load, table

SECONDS = 8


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
    with load("repeat 1000 [ child [ sleep 110000 ] ] report wait") as tree:
        ours = f"cpuscope watch {tree.pid} --tree --interval 1s --format csv"
        theirs = f"{psrecord} {tree.pid} --include-children --interval 1"
        yield row("a tree of 1,000 sleeping children, 1 Hz", ours, "psrecord", theirs)
        yield row(
            "`top` to a pipe, 1,000 processes, 1 Hz", "cpuscope top", "`top -b`", "top -b -d 1"
        )


def start_to_exit_ms(pid: int) -> float:
    start = time.perf_counter()
    subprocess.run(
        ["cpuscope", "get", str(pid), "--window", "10ms"], check=True, capture_output=True
    )
    return 1000 * (time.perf_counter() - start)


def main() -> None:
    table(["CPU per second, and peak memory", "cpuscope", "peer", "CPU ratio"], rows())
    with load("report sleep 60000") as idle:
        times = sorted(start_to_exit_ms(idle.pid) for _ in range(100))
    print(
        f"`get --window 10ms` takes {statistics.median(times):.1f} ms from start to exit at the "
        f"median of 100 runs, and {times[94]:.1f} ms at the 95th percentile."
    )


if __name__ == "__main__":
    main()
