"""Starting the patients' processes as an ordinary user, and ending them again. It needs root."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

from isolation import NOBODY, QUOTA_ROOTS, Cgroup, own_cgroup

CPUS = len(os.sched_getaffinity(0))
# Debian's own Python has the packages that the loads use.
PYTHON = "/usr/bin/python3"
AS_USER = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
DISK_ROOTS = [Path("/sys/fs/cgroup/blkio"), Path("/sys/fs/cgroup")]
MEMORY_ROOTS = [Path("/sys/fs/cgroup/memory"), Path("/sys/fs/cgroup")]
SLOW_WRITES_PER_SECOND = 200

# Processes are killed after this long, even if the clinic itself has been killed.
PATIENT_SECONDS = 150
SHARED_SERVER_SECONDS = 900
LONGEST_START_SECONDS = 30

Word = str | int | float | Path
T = TypeVar("T")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def children_of(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for file in lists for child in file.read_text().split()]


@contextmanager
def user_folder(parent: Path | str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="clinic-", dir=parent) as folder:
        os.chown(folder, NOBODY, NOBODY)
        yield Path(folder)


@contextmanager
def favoured_cgroup() -> Iterator[Cgroup]:
    """A cgroup with ten times the usual CPU weight, to which a noisy machine looks nearly quiet."""
    with own_cgroup(QUOTA_ROOTS) as cgroup:
        version_1 = cgroup.path / "cpu.shares"
        file = version_1 if version_1.exists() else cgroup.path / "cpu.weight"
        file.write_text(str(10 * int(file.read_text())))
        yield cgroup


class Ward:
    """What the patients share: cpuscope, the loads, and whatever is slow to make."""

    def __init__(self, cleanup: ExitStack, cpuscope: Path) -> None:
        self.cleanup = cleanup
        # Unlike /tmp, /var/tmp is on a disk, which `fsync` and major faults need. The programs are
        # copied there, since the checkout may be where only root can reach it.
        self.folder = cleanup.enter_context(user_folder("/var/tmp"))
        self.cpuscope = Path(shutil.copy(cpuscope, self.folder / "cpuscope"))
        self.loads = Path(shutil.copytree(Path(__file__).with_name("loads"), self.folder / "loads"))
        # Commands that run to their end, cpuscope above all, must not be starved by the patients.
        self.cgroup = cleanup.enter_context(favoured_cgroup())
        self.postgresql_server: tuple[int, int] | None = None

    def built(self, source: str) -> Path:
        """Compiles a load, once. Returns its executable, or the folder of its classes."""
        file = self.loads / source
        output = file.with_suffix("")
        commands: dict[str, list[str | Path]] = {
            ".c": ["gcc", "-O2", "-o", output, file],
            ".go": ["go", "build", "-o", output, file],
            ".java": ["javac", "-d", output, file],
        }
        if not output.exists():
            subprocess.run(commands[file.suffix], check=True)
        return output

    def postgresql(self) -> tuple[int, int]:
        """The PID and port of a server that is started once. Its socket file is in `folder`."""
        if self.postgresql_server is None:
            bed = Bed(self, self.cleanup, SHARED_SERVER_SECONDS)
            programs, port = max(Path("/usr/lib/postgresql").glob("*/bin")), free_port()
            bed.output_of(programs / "initdb", "--no-sync", "--username=clinic", "data")
            options = ["-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", str(self.folder)]
            pid = bed.start(programs / "postgres", *options, limit=bed.slow_disk())
            bed.until("PostgreSQL is up", lambda: "ready to accept" in bed.errors.read_text())
            # After SIGKILL the server would leave its shared memory behind.
            self.cleanup.callback(bed.end_gently, pid, signal.SIGQUIT)
            self.postgresql_server = (pid, port)
        return self.postgresql_server


class Bed:
    """The processes of one patient. They are in cgroups of their own, which `cleanup` empties.

    A load prints a line for each piece of work that it finishes. One that waits for a peer appends
    the start and end of each wait to the file that `WAITS` names, by the monotonic clock.
    """

    def __init__(self, ward: Ward, cleanup: ExitStack, seconds: int = PATIENT_SECONDS) -> None:
        self.ward, self.cleanup, self.seconds = ward, cleanup, seconds
        self.folder = cleanup.enter_context(user_folder(ward.folder))
        # The logs are kept in memory, so that writing them is never a wait for the disk.
        logs = cleanup.enter_context(user_folder("/dev/shm"))
        self.work, self.waits, self.errors = logs / "work", logs / "waits", logs / "errors"
        for log in (self.work, self.waits, self.errors):
            log.touch()
            os.chown(log, NOBODY, NOBODY)
        self.keepers: dict[int, subprocess.Popen[bytes]] = {}
        cleanup.callback(self.reap)
        # In one cgroup the processes compete by their nice values, whatever their sessions.
        self.cgroup = cleanup.enter_context(favoured_cgroup())
        self.quota_cgroup: Cgroup | None = None

    def start(
        self,
        *command: Word,
        limit: Cgroup | None = None,
        env: Mapping[str, str] | None = None,
        stdin: int = subprocess.DEVNULL,
        stdout: int | None = None,
        stderr: int | None = None,
    ) -> int:
        """Returns the command's PID. Its parent is a `timeout`, which bounds its life."""

        def join_cgroups() -> None:
            self.cgroup.add(os.getpid())
            if limit is not None:
                limit.add(os.getpid())

        with self.work.open("ab") as work, self.errors.open("ab") as errors:
            keeper = subprocess.Popen(
                [*AS_USER, "timeout", "--signal=KILL", str(self.seconds), *map(str, command)],
                cwd=self.folder,
                env={**self.environment(), **(env or {})},
                stdin=stdin,
                stdout=work if stdout is None else stdout,
                stderr=errors if stderr is None else stderr,
                preexec_fn=join_cgroups,
                start_new_session=True,
            )
        pid = self.until(f"{command[0]} has started", lambda: children_of(keeper.pid))[0]
        self.keepers[pid] = keeper
        return pid

    def python(self, load: str, *arguments: Word) -> int:
        return self.start(PYTHON, self.ward.loads / load, *arguments)

    def output_of(self, *command: Word) -> str:
        """Runs a command to its end as the user."""
        done = subprocess.run(
            [*AS_USER, *map(str, command)],
            cwd=self.folder,
            env=self.environment(),
            capture_output=True,
            text=True,
            timeout=self.seconds,
            preexec_fn=lambda: self.ward.cgroup.add(os.getpid()),
        )
        if done.returncode != 0:
            raise RuntimeError(f"{command[0]} ended with status {done.returncode}: {done.stderr}")
        return done.stdout

    def environment(self) -> dict[str, str]:
        programs = [shutil.which(name) for name in ("java", "node")]
        folders = ["/usr/bin", "/bin", *(os.path.dirname(path) for path in programs if path)]
        return {
            "PATH": ":".join(folders),
            "HOME": str(self.folder),
            "TMPDIR": str(self.folder),
            "LANG": "C.UTF-8",
            "PYTHONPATH": str(self.ward.loads),
            "WAITS": str(self.waits),
        }

    def quota(self, cores: float) -> Cgroup:
        self.quota_cgroup = self.cleanup.enter_context(favoured_cgroup())
        self.quota_cgroup.set_quota(cores)
        return self.quota_cgroup

    def memory_limit(self, mebibytes: int) -> Cgroup:
        cgroup = self.cleanup.enter_context(own_cgroup(MEMORY_ROOTS))
        version_1 = cgroup.path / "memory.limit_in_bytes"
        file = version_1 if version_1.exists() else cgroup.path / "memory.max"
        file.write_text(str(mebibytes << 20))
        return cgroup

    def slow_disk(self) -> Cgroup:
        """Allows as few writes as a spinning disk does. A fast disk makes `fsync` no complaint."""
        device = self.folder.stat().st_dev
        block = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}").resolve()
        disk = block.parent if (block / "partition").exists() else block
        numbers = (disk / "dev").read_text().strip()
        cgroup = self.cleanup.enter_context(own_cgroup(DISK_ROOTS))
        version_1 = cgroup.path / "blkio.throttle.write_iops_device"
        if version_1.exists():
            version_1.write_text(f"{numbers} {SLOW_WRITES_PER_SECOND}")
        else:
            (cgroup.path / "io.max").write_text(f"{numbers} wiops={SLOW_WRITES_PER_SECOND}")
        return cgroup

    def pipe(self) -> tuple[int, int]:
        """The ends to read and to write."""
        reader, writer = os.pipe()
        os.chown(reader, NOBODY, NOBODY)
        self.cleanup.callback(os.close, reader)
        self.cleanup.callback(os.close, writer)
        return reader, writer

    def neighbours(self, count: int = CPUS) -> tuple[int, ...]:
        """Starts programs called `hog`, each of which wants a whole CPU."""
        return tuple(self.start(self.ward.built("hog.c")) for _ in range(count))

    def until(self, what: str, look: Callable[[], T]) -> T:
        """Returns the first true value that `look` gives."""
        deadline = time.monotonic() + LONGEST_START_SECONDS
        while not (found := look()):
            if time.monotonic() > deadline:
                raise RuntimeError(f"gave up waiting until {what}: {self.errors.read_text()}")
            time.sleep(0.01)
        return found

    def until_listening(self, port: int) -> None:
        def connects() -> bool:
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        self.until(f"port {port} is open", connects)

    def until_working(self) -> None:
        self.until("the load has done some work", lambda: self.work.stat().st_size)

    def check_alive(self) -> None:
        """A patient that has lost a process is no longer what it was declared to be."""
        ended = [it.args for it in self.keepers.values() if it.poll() is not None]
        if ended:
            raise RuntimeError(f"{ended} ended too soon: {self.errors.read_text()}")

    def end_gently(self, pid: int, request: signal.Signals) -> None:
        if self.keepers[pid].poll() is None:
            os.kill(pid, request)
            self.keepers[pid].wait(LONGEST_START_SECONDS)

    def reap(self) -> None:
        for keeper in self.keepers.values():
            keeper.wait()
