"""Running a job as an ordinary user, in a cgroup that counts its true CPU time. It needs root."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from common import fields

NOBODY = 65534
CGROUP_ROOTS = [
    Path("/sys/fs/cgroup/cpuacct"),
    Path("/sys/fs/cgroup/unified"),
    Path("/sys/fs/cgroup"),
]
QUOTA_ROOTS = [Path("/sys/fs/cgroup/cpu"), Path("/sys/fs/cgroup")]
CGROUP_NUMBERS = itertools.count()
LONGEST_JOB_SECONDS = 600


@dataclass(frozen=True)
class Cgroup:
    path: Path

    def add(self, pid: int) -> None:
        (self.path / "cgroup.procs").write_text(str(pid))

    def set_quota(self, cores: float) -> None:
        """The cgroup must be below one of `QUOTA_ROOTS`. The period stays at 100 ms."""
        version_1 = self.path / "cpu.cfs_quota_us"
        file = version_1 if version_1.exists() else self.path / "cpu.max"
        file.write_text(str(round(cores * 100_000)))

    def pids(self) -> list[int]:
        return [int(pid) for pid in (self.path / "cgroup.procs").read_text().split()]

    def cpu_seconds(self) -> float:
        version_1 = self.path / "cpuacct.usage"
        if version_1.exists():
            return int(version_1.read_text()) / 1e9
        stat = dict(line.split() for line in (self.path / "cpu.stat").read_text().splitlines())
        return int(stat["usage_usec"]) / 1e6


@contextmanager
def own_cgroup(roots: Sequence[Path] = CGROUP_ROOTS) -> Iterator[Cgroup]:
    """A new cgroup. Afterwards, whatever is still in it is killed, and it is removed."""
    root = next(root for root in roots if (root / "cgroup.procs").exists())
    cgroup = Cgroup(root / f"cpuscope-bench-{os.getpid()}-{next(CGROUP_NUMBERS)}")
    cgroup.path.mkdir()
    try:
        yield cgroup
    finally:
        deadline = time.monotonic() + 10
        while (pids := cgroup.pids()) and time.monotonic() < deadline:
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.01)
        cgroup.path.rmdir()


@dataclass(frozen=True)
class Home:
    """A directory of an ordinary user's, with copies of `cpuscope` and `workload` in its `bin`."""

    path: Path

    def as_user(self) -> list[str]:
        """The words that run the command after them as that user."""
        environment = [f"HOME={self.path}", f"PATH={self.path}/bin:/usr/bin:/bin:/usr/sbin"]
        return ["workload", "user", str(NOBODY), "exec", "env", "-i", *environment]

    def give_files_to_user(self) -> None:
        subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", self.path], check=True)


@contextmanager
def user_home() -> Iterator[Home]:
    """The programs are copied, since the checkout may be where only root can reach it."""
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        (home.path / "bin").mkdir()
        for name in ["cpuscope", "workload"]:
            program = shutil.which(name)
            if program is None:
                raise RuntimeError(f"{name} is not on PATH")
            shutil.copy(program, home.path / "bin")
        yield home


def run_in_cgroup(launcher: Sequence[str], script: Path) -> float:
    """Has `launcher` start a shell script, and returns the CPU seconds of the script's whole tree.

    The launcher stays outside the cgroup. The command that it is given waits to be moved in, and
    reports the little time that it has used until then.
    """
    with (
        own_cgroup() as cgroup,
        subprocess.Popen(
            [*launcher, "workload", "obey"],
            cwd=script.parent,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process,
    ):
        try:
            assert process.stdout is not None
            output = ""
            while not (line := process.stdout.readline()).startswith("done "):
                if not line:
                    raise RuntimeError(f"{launcher} started nothing:\n{output}")
                output += line
            ready = fields(line)
            cgroup.add(ready["pid"])
            output += process.communicate(f"exec sh -e {script.name}\n", LONGEST_JOB_SECONDS)[0]
        finally:
            process.kill()
        if process.returncode != 0:
            raise RuntimeError(f"{script} ended with status {process.returncode}:\n{output}")
        return ready["cpu_ns"] / 1e9 + cgroup.cpu_seconds()
