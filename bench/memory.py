"""The memory of real servers against the kernel's PSS, and what reading it costs. It needs root."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from common import costs, load, started, table
from isolation import Home, user_home
from servers import running_postgresql

APPLICATION = """
PRELOADED = b"x" * (200 << 20)
def app(environment, start_response): return []
"""


def true_pss_bytes(root: int) -> int:
    """Of a process and its children."""
    children = Path(f"/proc/{root}/task/{root}/children").read_text().split()
    total = 0
    for pid in [root, *children]:
        # A worker may have exited since it was listed.
        with suppress(FileNotFoundError, ProcessLookupError):
            for line in Path(f"/proc/{pid}/smaps").read_text().splitlines():
                if line.startswith("Pss:"):
                    total += 1024 * int(line.split()[1])
    return total


def row(name: str, home: Home, root: int) -> list[str]:
    get = [*home.as_user(), *f"cpuscope get {root} --tree --format json".split()]
    reading = json.loads(subprocess.check_output(get))
    sizes = [reading["pss_bytes"], true_pss_bytes(root), reading["rss_bytes"]]
    return [name, *(f"{size / 2**20:,.0f} MiB" for size in sizes)]


def rows(home: Home) -> Iterator[list[str]]:
    with (
        running_postgresql(home) as server,
        started(server.command("pgbench --select-only --client 32 --rate 3000 --time 40")),
    ):
        time.sleep(15)
        yield row("PostgreSQL, 32 clients", home, server.pid())
    (home.path / "preloaded.py").write_text(APPLICATION)
    gunicorn = f"gunicorn --chdir {home.path} --bind unix:{home.path}/socket --preload --workers 8"
    with started([*home.as_user(), *gunicorn.split(), "preloaded:app"]) as master:
        time.sleep(4)
        yield row("gunicorn, preloaded, 8 workers", home, master.pid)


def cost() -> str:
    """The children keep running, so their PSS is never known to have stayed the same."""
    child = "child [ hold 1074 repeat 900 [ burn 0.1 sleep 100 ] ]"
    with load(f"repeat 10 [ {child} ] sleep 20000 report wait") as tree:
        watch = f"cpuscope watch {tree.pid} --tree --interval 1s --format csv"
        [(milliseconds, _)] = costs([watch.split()], 60)
    return f"Watching a tree of 10 GiB at 1 Hz takes {milliseconds / 10:.2f}% of a core."


def main() -> None:
    with user_home() as home:
        home.give_files_to_user()
        table(["memory", "cpuscope", "the kernel's PSS", "summed RSS"], rows(home))
    print(cost())


if __name__ == "__main__":
    main()
