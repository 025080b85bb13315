"""Whether `--why` is right, on a load that logs its states and on real programs, and what it costs.

The programs and cpuscope run as an ordinary user. It needs root.
"""

import json
import os
import shutil
import signal
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from common import costs, load, started, table
from isolation import QUOTA_ROOTS, Home, own_cgroup, user_home
from servers import running_postgresql, write_nginx_configuration

SECONDS = 5
THREADED_PYTHON = """
import threading, time
def spin():
    end = time.monotonic() + 30
    while time.monotonic() < end: pass
for _ in range(8): threading.Thread(target=spin).start()
"""
# A process that does a fixed amount of work among sleeping threads, and prints how long that took.
TIMED_PYTHON = """
import sys, threading, time
for _ in range(199): threading.Thread(target=time.sleep, args=[200], daemon=True).start()
for line in sys.stdin:
    start = time.perf_counter()
    sum(range(30_000_000))
    print(time.perf_counter() - start, flush=True)
"""


def output_of(home: Home, command: str) -> str:
    words = home.as_user() + command.split()
    return subprocess.run(words, cwd=home.path, check=True, capture_output=True, text=True).stdout


def split_load(home: Home) -> None:
    shutil.copy(Path(__file__).with_name("split_load.py"), home.path)
    run = "cpuscope run --why --format json --output summary.json"
    truth = json.loads(output_of(home, f"{run} -- python3 split_load.py {SECONDS}"))
    summary = json.loads((home.path / "summary.json").read_text())
    measured = {
        "running": summary["cpu_s"],
        "waiting": summary["waiting_s"],
        **summary["blocked_s"],
    }
    whole, true_whole = summary["duration_s"], sum(truth.values())
    table(
        ["share of the time", *truth, "sum"],
        [
            ["the load's log", *(f"{part / true_whole:.1%}" for part in truth.values()), "100%"],
            [
                "cpuscope",
                *(f"{measured.get(state, 0) / whole:.1%}" for state in truth),
                f"{sum(measured.values()) / whole:.1%}",
            ],
        ],
    )


def sentence(home: Home, pid: int) -> str:
    text = output_of(home, f"cpuscope why {pid} --window {SECONDS}s")
    return text.splitlines()[1].strip()


def postgresql(home: Home) -> list[str]:
    """The server's own view of its backends stands beside the sentence."""
    waits = "select coalesce(wait_event_type, 'running') from pg_stat_activity"
    watch = f"{waits} where application_name = 'pgbench' \\watch 0.05"
    with (
        running_postgresql(home) as server,
        started(server.command(f"pgbench --client 8 --time {SECONDS + 3}")),
        (home.path / "waits").open("w+") as log,
    ):
        time.sleep(1)
        with started(server.command(f'printf "%s\\n" "{watch}" | psql -At'), stdout=log):
            said = sentence(home, server.pid())
        log.seek(0)
        seen = Counter(log.read().split())
    shares = ", ".join(f"{name} {count / seen.total():.0%}" for name, count in seen.most_common(4))
    return [f"`pgbench`, 8 clients; `pg_stat_activity` has {shares}", said]


def real_programs(home: Home) -> Iterator[list[str]]:
    user = home.as_user()
    yield postgresql(home)
    with started([*user, "python3", "-c", THREADED_PYTHON]) as python:
        time.sleep(1)
        yield ["Python, 8 busy threads", sentence(home, python.pid)]
    write_nginx_configuration(home.path)
    nginx = ["nginx", "-p", str(home.path), "-c", "nginx.conf", "-e", "log", "-g", "daemon off;"]
    with started([*user, *nginx]) as server:
        time.sleep(1)
        yield ["nginx, idle", sentence(home, server.pid)]
    with own_cgroup(QUOTA_ROOTS) as cgroup, started([*user, "timeout", "60", "yes"]) as worker:
        time.sleep(0.5)
        cgroup.set_quota(0.3)
        [child] = Path(f"/proc/{worker.pid}/task/{worker.pid}/children").read_text().split()
        cgroup.add(int(child))
        yield ["`yes`, with a quota of 0.3 cores", sentence(home, int(child))]
        os.kill(int(child), signal.SIGSTOP)
        time.sleep(0.5)
        yield ["the same after `kill -STOP`", sentence(home, int(child))]


def cost_rows() -> Iterator[list[str]]:
    active = "repeat 10 [ thread active [ repeat 9000 [ burn 0.5 sleep 10 ] ] ]"
    for threads in [200, 5000]:
        idle = f"repeat {threads - 11} [ thread idle [ sleep 110000 ] ]"
        with load(f"{active} {idle} report join") as target:
            ours = f"cpuscope watch {target.pid} --why --interval 1s --format csv"
            theirs = f"pidstat -t -d -w -p {target.pid} 1"
            used = costs([ours.split(), theirs.split()], 10)
        yield [f"{threads:,} threads, 10 active", *(f"{ms / 10:.2f}%" for ms, _ in used)]


def slowdown() -> str:
    with subprocess.Popen(
        ["python3", "-c", TIMED_PYTHON], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as target:

        def work() -> float:
            assert target.stdout is not None
            print(file=target.stdin, flush=True)
            return float(target.stdout.readline())

        ratios = []
        for _ in range(21):
            alone = work()
            with started(["cpuscope", "watch", str(target.pid), "--why", "--format", "csv"]):
                time.sleep(0.1)
                ratios.append(work() / alone - 1)
    low, median, high = statistics.quantiles(ratios)
    return f"Work among 200 threads takes {median:+.1%} longer (quartiles {low:+.1%}, {high:+.1%})."


def main() -> None:
    with user_home() as home:
        home.give_files_to_user()
        split_load(home)
        table(["program", "the sentence"], real_programs(home))
    table(["part of a core, at 1 Hz", "`--why`", "`pidstat -t -d -w`"], cost_rows())
    print(slowdown())


if __name__ == "__main__":
    main()
