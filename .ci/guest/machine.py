"""What checks.py does in the guest: running commands, and reading the truth from cgroups."""

import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Line = dict[str, Any]

CGROUPS = Path("/sys/fs/cgroup")
# Put this before a command to run it as the user `ordinary`, who is in no special group.
ORDINARY = (
    "setpriv --reuid=1000 --regid=1000 --clear-groups "
    "env -C / HOME=/home/ordinary USER=ordinary XDG_RUNTIME_DIR=/run/user/1000"
)
# Every load ends with the guest, if not before.
SPIN = "/bin/busybox sh -c 'while :; do :; done'"
# A busy host slows the guest many times over, and only a fault should outlast this.
PATIENCE_S = 180

failures: list[str] = []


def check(holds: bool, claim: str, evidence: object) -> None:
    print(f"ok      {claim}" if holds else f"FAILED  {claim}\n{evidence}", flush=True)
    if not holds:
        failures.append(claim)


def attempt(command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, shell=True, text=True, capture_output=True, timeout=PATIENCE_S)


def run(command: str) -> str:
    result = attempt(command)
    if result.returncode != 0:
        raise RuntimeError(result)
    return result.stdout.strip()


def lines_of(output: str, kind: str) -> list[Line]:
    """The JSON lines of one type, without a last one that is still being written."""
    lines = [json.loads(line) for line in output.splitlines() if line.endswith("}")]
    return [line for line in lines if line["type"] == kind]


def by_target(output: str, kind: str = "reading") -> dict[str, Line]:
    return {line["target"]: line for line in lines_of(output, kind)}


def until(what: str, has_happened: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not has_happened():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain until {what}")
        time.sleep(0.25)


class Cgroup:
    def __init__(self, pattern: str) -> None:
        until(f"{pattern} exists", lambda: list(CGROUPS.glob(pattern)))
        [self.directory] = CGROUPS.glob(pattern)

    def files(self, name: str) -> list[Path]:
        """The files of that name in this cgroup and in those below it."""
        return list(self.directory.glob(f"**/{name}"))

    def value(self, file: str, key: str) -> int:
        values = dict(line.split() for line in (self.directory / file).read_text().splitlines())
        return int(values[key])

    def cpu_s(self) -> float:
        return self.value("cpu.stat", "usage_usec") / 1e6

    def freeze(self) -> None:
        (self.directory / "cgroup.freeze").write_text("1")
        until(f"{self.directory} is frozen", lambda: self.value("cgroup.events", "frozen"))

    def thaw(self) -> None:
        (self.directory / "cgroup.freeze").write_text("0")


class Monitor:
    """A cpuscope that prints JSON until it is stopped."""

    def __init__(self, name: str, command: str) -> None:
        self.name = name
        self.file = Path("/tmp", name)
        with self.file.open("w") as output:
            self.process = subprocess.Popen(
                f"exec {command} --format json", shell=True, stdout=output, stderr=subprocess.PIPE
            )

    def count_readings(self, target: str) -> int:
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.name} has ended: {self.process.communicate()}")
        # Parsing all the lines at each call would take much of the guest's time.
        lines = self.file.read_text().splitlines()
        return sum('"type":"reading"' in it and f'"target":"{target}"' in it for it in lines)

    def catch_up(self, target: str) -> None:
        """Waits for a reading that was taken wholly after this call."""
        before = self.count_readings(target)
        until(f"{self.name} reads {target}", lambda: self.count_readings(target) >= before + 2)

    def stop(self) -> str:
        self.process.terminate()
        self.process.communicate(timeout=PATIENCE_S)
        return self.file.read_text()
