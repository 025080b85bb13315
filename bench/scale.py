"""How cost grows with the number of processes and threads, and a big tree with few descriptors."""

import json
import subprocess
from collections.abc import Iterator

from common import costs, load, table

SECONDS = 10


def cells(command: str, count: int) -> list[str]:
    ((ms, megabytes),) = costs([command.split()], SECONDS)
    return [f"{count:,}", f"{ms:.2f} ms", f"{1000 * ms / count:.2f} µs", f"{megabytes:.1f} MB"]


def with_few_descriptors(pid: int) -> str:
    get = f"ulimit -n 64 && exec cpuscope get {pid} --tree --format json"
    reading = json.loads(subprocess.run(["sh", "-c", get], check=True, capture_output=True).stdout)
    return f"{reading['processes']:,} processes, complete: {str(reading['complete']).lower()}"


def rows(notes: list[str]) -> Iterator[list[str]]:
    for count in (1000, 5000, 10_000):
        with load(f"limit 200000 repeat {count} [ child [ sleep 190000 ] ] report wait") as tree:
            yield [
                "`watch --tree`",
                *cells(f"cpuscope watch {tree.pid} --tree --interval 1s", count),
            ]
            yield ["`top`", *cells("cpuscope top", count)]
            if count == 5000:
                found = with_few_descriptors(tree.pid)
                notes.append(f"A root with 5,000 children, read under `ulimit -n 64`: {found}.")
    for count in (500, 5000):
        with load(f"repeat {count} [ thread idle [ sleep 100000 ] ] report spin 60000") as process:
            watch = f"cpuscope watch {process.pid} --interval 1s"
            yield ["`watch`, threads", *cells(watch, count)]
            yield ["`watch --by thread`", *cells(f"{watch} --by thread", count)]


def main() -> None:
    notes: list[str] = []
    table(["at 1 Hz", "number", "CPU per second", "for each", "peak memory"], rows(notes))
    print(*notes, sep="\n")


if __name__ == "__main__":
    main()
