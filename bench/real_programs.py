"""The totals that `cpuscope run` gives an ordinary user for real programs, against a cgroup."""

import argparse
import json
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from common import table
from isolation import run_in_cgroup, user_home
from projects import write_cargo_project, write_configure_project, write_make_project
from servers import postgresql_environment, write_nginx_configuration


@dataclass(frozen=True)
class Size:
    c_files: int
    rust_functions: int
    configure_checks: int
    server_seconds: int
    sandboxes: int


FULL = Size(c_files=100, rust_functions=200, configure_checks=12, server_seconds=6, sandboxes=20)
SMALL = Size(c_files=10, rust_functions=5, configure_checks=1, server_seconds=2, sandboxes=20)


@dataclass(frozen=True)
class Job:
    name: str
    script: str
    # Words that run as root, before the ordinary user's command.
    wrapper: list[str] = field(default_factory=list)


def make(folder: Path, size: Size) -> Job:
    write_make_project(folder, size.c_files)
    return Job(f"`make` of {size.c_files} C files", "make -s -j2")


def cargo(folder: Path, size: Size) -> Job:
    write_cargo_project(folder, size.rust_functions)
    # The toolchain may be in root's home, so it is mounted here in a mount namespace of the job's.
    sysroot = subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
    toolchain = folder / "toolchain"
    toolchain.mkdir()
    mount = 'mount --bind -o ro "$1" "$2" && shift 2 && exec "$@"'
    wrapper = ["unshare", "--mount", "sh", "-c", mount, "sh", sysroot, str(toolchain)]
    return Job("`cargo build`", 'PATH="$PWD/toolchain/bin:$PATH" cargo build --offline', wrapper)


def configure(folder: Path, size: Size) -> Job:
    write_configure_project(folder, size.configure_checks)
    return Job("`./configure` and `make`", "./configure\nmake")


def postgresql(folder: Path, size: Size) -> Job:
    script = f"""
        {postgresql_environment(folder)}
        initdb --no-sync
        pg_ctl start --log log --options "-c listen_addresses= -k {folder}"
        trap 'pg_ctl stop' EXIT
        pgbench --initialize
        pgbench --client 4 --time {size.server_seconds // 2}
        pgbench --client 4 --time {size.server_seconds // 2} --connect
    """
    return Job("PostgreSQL under `pgbench`", script)


def nginx(folder: Path, size: Size) -> Job:
    address = write_nginx_configuration(folder)
    script = f"""
        server() {{ nginx -p "$PWD" -c nginx.conf -e error.log "$@"; }}
        server
        trap 'server -s quit' EXIT
        ab -q -r -c 4 -t {size.server_seconds} -n 2000000 http://{address}/ &
        sleep {size.server_seconds / 2}
        server -s reload
        wait $!
    """
    return Job("nginx under `ab`, across a reload", script)


def bubblewrap(folder: Path, size: Size) -> Job:
    sandbox = "bwrap --unshare-all --ro-bind / / workload burn 40"
    script = f"for job in $(seq {size.sandboxes}); do {sandbox}; done"
    return Job(f"{size.sandboxes} bubblewrap jobs", script)


Prepare = Callable[[Path, Size], Job]
PROGRAMS: dict[str, Prepare] = {
    prepare.__name__: prepare for prepare in [make, cargo, configure, postgresql, nginx, bubblewrap]
}


def measure(prepare: Prepare, size: Size) -> list[str]:
    with user_home() as home:
        folder = home.path / "job"
        folder.mkdir()
        job = prepare(folder, size)
        script = folder / "job.sh"
        script.write_text(job.script)
        home.give_files_to_user()

        recording = home.path / "run.jsonl"
        run = ["cpuscope", "run", "--wait-all", "--record", str(recording), "--"]
        truth = run_in_cgroup([*job.wrapper, *home.as_user(), *run], script)
        summary = json.loads(recording.read_text().splitlines()[-1])
    return [
        job.name,
        f"{summary['cpu_s']:.3f} s",
        f"{truth:.3f} s",
        f"{summary['cpu_s'] / truth - 1:+.2%}",
        "yes" if summary["complete"] else "no",
    ]


def rows(names: list[str], size: Size) -> Iterator[list[str]]:
    for name in names:
        yield measure(PROGRAMS[name], size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="run each job at its smallest size")
    parser.add_argument("--only", nargs="+", choices=PROGRAMS, default=list(PROGRAMS))
    arguments = parser.parse_args()
    header = ["launched", "cpuscope", "cgroup", "error", "complete"]
    table(header, rows(arguments.only, SMALL if arguments.small else FULL))


if __name__ == "__main__":
    main()
