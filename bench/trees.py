"""How much of a tree's CPU time each tool sees."""

import csv
import json
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir
from dataclasses import dataclass
from pathlib import Path

import psutil
from common import cpu_seconds, fields, started, table
from projects import write_make_project

C_FILES = 100
BUILD = "make -s -B -j2"
CHURN = "workload repeat 1000 [ child [ burn 5 ] wait ]"


@dataclass(frozen=True)
class Seen:
    seconds: float
    complete: bool = True


def read_summary(log: str) -> Seen:
    summary = json.loads(log.splitlines()[-1])
    return Seen(summary["cpu_s"], summary["complete"])


def read_psrecord(log: str) -> Seen:
    rows = [
        (float(row["elapsed_time"]), float(row["cpu"])) for row in csv.DictReader(log.splitlines())
    ]
    return Seen(sum((now - then) * cpu / 100 for (then, _), (now, cpu) in zip(rows, rows[1:])))


def read_perf(log: str) -> Seen:
    count, unit = next(line for line in log.splitlines() if "task-clock" in line).split(",")[:2]
    return Seen(0.0 if count.startswith("<") else float(count) / (1e3 if unit == "msec" else 1e9))


def read_time(log: str) -> Seen:
    return Seen(sum(map(float, log.split())))


@dataclass(frozen=True)
class Tool:
    """In the commands, LOG stands for the tool's log file and PID for the target."""

    name: str
    launch: str
    attach: str | None
    read: Callable[[str], Seen]

    def command(self, template: str, pid: int = 0) -> list[str]:
        words = {"LOG": self.log().name, "PID": str(pid)}
        return [words.get(word, word) for word in shlex.split(template)]

    def log(self) -> Path:
        return Path(re.sub(r"\W", "", self.name) + ".log")

    def seen(self) -> Seen:
        return self.read(self.log().read_text())


RUN = "cpuscope run --wait-all --force --record LOG -- bash job.sh"
WATCH = "cpuscope watch PID --tree --by program --force --record LOG"
PSRECORD = "psrecord --include-children --interval 0.1 --log LOG --log-format csv"
PERF = "perf stat -x, -e task-clock -o LOG"
TOOLS = [
    Tool("cpuscope", RUN, WATCH, read_summary),
    Tool("psrecord", f"{PSRECORD} 'bash job.sh'", f"{PSRECORD} PID", read_psrecord),
    Tool("`perf stat`", f"{PERF} bash job.sh", f"{PERF} -p PID", read_perf),
    Tool("GNU time", "time -f '%U %S' -o LOG bash job.sh", None, read_time),
]


def launch(tool: Tool, job: str) -> tuple[Seen, float]:
    """The truth is the shell's `wait4` total, plus what escaped it by the loads' own reports."""
    Path("job.sh").write_text(f"{job} >reports\ntimes >times\n")
    # The pipe stays open until whatever the job left behind has ended too.
    subprocess.run(tool.command(tool.launch), check=True, capture_output=True)
    waited = sum(
        60 * int(m) + float(s) for m, s in re.findall(r"(\d+)m([\d.]+)s", Path("times").read_text())
    )
    escaped = sum(fields(line)["cpu_ns"] for line in Path("reports").read_text().splitlines())
    return tool.seen(), waited + escaped / 1e9


def attach(job: str) -> list[tuple[Seen, float] | None]:
    """All tools attach to one job, which is held still meanwhile so that the truth is known."""
    with started(job.split()) as root, ExitStack() as stack:
        time.sleep(0.7)
        os.killpg(root.pid, signal.SIGSTOP)
        able = [(tool, tool.attach) for tool in TOOLS if tool.attach]
        monitors = [stack.enter_context(started(t.command(how, pid=root.pid))) for t, how in able]
        time.sleep(1.5)
        members = [psutil.Process(root.pid), *psutil.Process(root.pid).children(recursive=True)]
        before = sum(cpu_seconds(p.pid) + sum(p.cpu_times()[2:4]) for p in members)
        os.killpg(root.pid, signal.SIGCONT)
        _, root.returncode, usage = os.wait4(root.pid, 0)
        time.sleep(1)
        for monitor in monitors:
            monitor.send_signal(signal.SIGINT)
            monitor.wait()
    truth = usage.ru_utime + usage.ru_stime - before
    return [(tool.seen(), truth) if tool.attach else None for tool in TOOLS]


def share(result: tuple[Seen, float] | None) -> str:
    if result is None:
        return "cannot attach"
    seen, truth = result
    return f"{100 * seen.seconds / truth:.1f}%" + ("" if seen.complete else ", flagged")


def totals() -> Iterator[list[str]]:
    for name, job in [
        (f"`make` of {C_FILES} C files", BUILD),
        ("1,000 children of 5 ms", CHURN),
        ("a double-forked daemon", "workload daemon [ burn 1000 report ] burn 100"),
        (
            "100 children, SIGCHLD ignored",
            "workload ignore-sigchld repeat 100 [ child [ burn 10 report ] sleep 20 ] sleep 200",
        ),
    ]:
        results = [launch(tool, job) for tool in TOOLS]
        yield [f"{name}, launched", *map(share, results)]
        if job in (BUILD, CHURN):
            yield [f"{name}, attached midway", *map(share, attach(job))]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_make_project(Path(), C_FILES)
        table(["part of the true total", *(tool.name for tool in TOOLS)], totals())


if __name__ == "__main__":
    main()
