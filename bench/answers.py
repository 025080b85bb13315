"""Steps, `report --size` and `report --quota`, each against what a cgroup says. It needs root.

Usage: bench/answers.py [steps] [size] [quota]
"""

import json
import random
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common import started, table
from isolation import QUOTA_ROOTS, Cgroup, own_cgroup
from projects import write_configure_project

SERVER = """
import hashlib
PRELOADED = b"x" * (150 << 20)
def app(environment, start_response):
    page = b"y" * (20 << 20)
    hashlib.md5(memoryview(page)[: 2 << 20])
    start_response("200 OK", [])
    return [b"ok"]
"""
# Each worker holds its memory so briefly that a reading seldom finds all of them at their peaks.
POOL = """
import multiprocessing, time
def work(_):
    block = b"x" * (200 << 20)
    del block
    time.sleep(0.3)
with multiprocessing.Pool(4) as pool:
    for _ in range(4):
        pool.map(work, range(4), 1)
    pool.close()
    pool.join()
"""
# Jobs of a fixed CPU time, which arrive whether or not the earlier ones are done.
SCHEDULED = """
import random, time
chance, due = random.Random(1), time.monotonic() + 0.5
for _ in range(30):
    due += chance.expovariate(1 / 0.35)
    time.sleep(max(0, due - time.monotonic()))
    done = time.process_time() + chance.uniform(0.02, 0.12)
    while time.process_time() < done:
        pass
"""
REQUESTS_SECONDS = 12


def inside(cgroups: Sequence[Cgroup], command: Sequence[str]) -> list[str]:
    """The command, behind a shell that first moves itself into the cgroups."""
    moves = "".join(f"echo $$ > {cgroup.path}/cgroup.procs; " for cgroup in cgroups)
    return ["sh", "-ec", f'{moves}exec "$@"', "sh", *command]


def report(recording: Path, *options: str) -> dict[str, Any]:
    command = ["cpuscope", "report", str(recording), "--format", "json", *options]
    line: dict[str, Any] = json.loads(subprocess.check_output(command))
    return line


def recorded(recording: Path, *options: str) -> list[str]:
    return ["cpuscope", "run", "--record", str(recording), "--force", *options, "--"]


def step_rows(project: str, folder: Path, steps: Sequence[str]) -> Iterator[list[str]]:
    """Each step has a cgroup, and the script leaves a file's time stamp before and after it."""
    with ExitStack() as stack:
        cgroups = [stack.enter_context(own_cgroup()) for _ in steps]
        script = ": > mark0\n"
        for number, (step, cgroup) in enumerate(zip(steps, cgroups), 1):
            script += f"{shlex.join(inside([cgroup], step.split()))}\n: > mark{number}\n"
        (folder / "build.sh").write_text(script)
        run = [*recorded(folder / "build.jsonl", "--commands"), "sh", "-e", "build.sh"]
        subprocess.run(run, cwd=folder, check=True, capture_output=True)
        true_cpu = [cgroup.cpu_seconds() for cgroup in cgroups]
    marks = [(folder / f"mark{number}").stat().st_mtime for number in range(len(steps) + 1)]
    longest_first = sorted(range(len(steps)), key=lambda at: marks[at] - marks[at + 1])
    for at, found in zip(longest_first, report(folder / "build.jsonl")["steps"]):
        is_right = " ".join(found["command"]).endswith(steps[at])
        error = f"{found['cpu_s'] / true_cpu[at] - 1:+.1%}"
        times = [f"{seconds:.2f} s" for seconds in (found["cpu_s"], true_cpu[at])]
        yield [project, f"`{steps[at]}`", "yes" if is_right else "no", *times, error]


def steps(folder: Path) -> None:
    autotools, cmake = folder / "autotools", folder / "cmake"
    autotools.mkdir()
    cmake.mkdir()
    write_configure_project(autotools, 12)
    configure = "cmake -S /usr/src/googletest -B build -DBUILD_GMOCK=OFF"
    rows = [
        *step_rows("googletest", cmake, [configure, "cmake --build build -j2"]),
        *step_rows("autotools", autotools, ["./configure", "make -j2"]),
    ]
    table(["project", "steps, longest first", "in that place", "cpuscope", "cgroup", "off"], rows)


@dataclass(frozen=True)
class Container:
    """With version 2 of cgroups, the two are the same."""

    cpu: Cgroup
    memory: Cgroup

    def command(self, command: Sequence[str]) -> list[str]:
        return inside([self.cpu, self.memory], command)

    def memory_file(self, version_1: str, version_2: str) -> Path:
        path = self.memory.path / version_1
        return path if path.exists() else self.memory.path / version_2

    def limit_memory(self, limit: int) -> None:
        """Swap is refused too, since it would hide a limit that is too low."""
        self.memory_file("memory.limit_in_bytes", "memory.max").write_text(str(limit))
        no_swap = self.memory_file("memory.swappiness", "memory.swap.max")
        if no_swap.exists():
            no_swap.write_text("0")

    def peak_bytes(self) -> int:
        return int(self.memory_file("memory.max_usage_in_bytes", "memory.peak").read_text())

    def kills(self) -> int:
        return counters(self.memory_file("memory.oom_control", "memory.events"))["oom_kill"]

    def periods(self) -> tuple[int, int]:
        """Those that were throttled, and all."""
        stat = counters(self.cpu.path / "cpu.stat")
        return stat["nr_throttled"], stat["nr_periods"]


def counters(path: Path) -> dict[str, int]:
    return {key: int(value) for key, value in map(str.split, path.read_text().splitlines())}


@contextmanager
def container() -> Iterator[Container]:
    with ExitStack() as stack:
        cpu = memory = stack.enter_context(own_cgroup(QUOTA_ROOTS))
        # Other work on the machine would flatten the bursts that a quota throttles.
        for name, highest in [("cpu.shares", "262144"), ("cpu.weight", "10000")]:
            if (cpu.path / name).exists():
                (cpu.path / name).write_text(highest)
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers == "memory":
                # Below our own cgroup, any limit that we are under still applies.
                parent = Path(f"/sys/fs/cgroup/memory{path}")
                memory = stack.enter_context(own_cgroup([parent]))
        yield Container(cpu, memory)


def request(address: Path) -> None:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(20)
        connection.connect(str(address))
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
        if b" 200 " not in connection.recv(1000):
            raise RuntimeError("gunicorn did not answer")


def run_gunicorn(folder: Path, wrap: Callable[[Sequence[str]], list[str]]) -> None:
    """Requests arrive at random, 20 a second, and at the same moments in every run."""
    (folder / "server.py").write_text(SERVER)
    address = folder / "socket"
    command = f"gunicorn --chdir {folder} --bind unix:{address} --preload --workers 4 server:app"
    with started(wrap(command.split())) as server, ThreadPoolExecutor(32) as clients:
        deadline = time.monotonic() + 20
        while not address.exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        chance, requests = random.Random(1), []
        for _ in range(20 * REQUESTS_SECONDS):
            time.sleep(chance.expovariate(20))
            requests.append(clients.submit(request, address))
        for answered in requests:
            answered.result()
        server.terminate()
        server.wait(30)


def run_pool(folder: Path, wrap: Callable[[Sequence[str]], list[str]]) -> None:
    subprocess.run(wrap([sys.executable, "-c", POOL]), check=True, capture_output=True, timeout=60)


Job = Callable[[Path, Callable[[Sequence[str]], list[str]]], None]


def size_row(name: str, folder: Path, job: Job) -> list[str]:
    recording = folder / "size.jsonl"
    with container() as free:
        job(folder, lambda command: [*recorded(recording), *free.command(command)])
        peak = free.peak_bytes()
    sizing = report(recording, "--size")
    cores, limit = sizing["cpu_limit_cores"], sizing["memory_limit_bytes"]
    if limit is None:
        return [name, f"{cores} cores, and no memory advice", "", "", ""]
    with container() as limited:
        limited.cpu.set_quota(cores)
        limited.limit_memory(limit)
        job(folder, limited.command)
        throttled, periods = limited.periods()
        outcome = [str(limited.kills()), f"{throttled} of {periods}"]
    return [name, f"{cores} cores, {limit >> 20} MiB", f"{limit / peak:.2f}×", *outcome]


def size(folder: Path) -> None:
    jobs: dict[str, Job] = {"gunicorn, 4 workers": run_gunicorn, "multiprocessing": run_pool}
    header = ["job", "advised limits", "of the cgroup's peak", "kills", "periods throttled"]
    table(header, (size_row(name, folder, job) for name, job in jobs.items()))


def quota_row(recording: Path, load: Sequence[str], cores: float) -> list[str]:
    foretold = report(recording, "--quota", str(cores))["throttled_periods"]
    with container() as limited:
        limited.cpu.set_quota(cores)
        subprocess.run(limited.command(load), check=True)
        throttled, _ = limited.periods()
    error = f"{foretold / throttled - 1:+.0%}" if throttled else ""
    return [str(cores), str(foretold), str(throttled), error]


def quota(folder: Path) -> None:
    recording, load = folder / "quota.jsonl", [sys.executable, "-c", SCHEDULED]
    with container() as free:
        subprocess.run([*recorded(recording), *free.command(load)], check=True, capture_output=True)
    header = ["quota, cores", "throttled periods foretold", "with the real quota", "off"]
    table(header, (quota_row(recording, load, cores) for cores in (0.25, 0.4, 0.6)))


def main() -> None:
    parts = {"steps": steps, "size": size, "quota": quota}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
