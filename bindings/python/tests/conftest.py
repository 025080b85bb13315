import os
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[3]


class Load:
    """A real process that works only when told to, so a busy machine changes no total."""

    def __init__(self, script=None):
        script = script or Path(__file__).with_name("load.py")
        self.process = subprocess.Popen(
            [sys.executable, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.pid = self.process.pid
        self.cpu_time = 0.0
        self.run("report 0")

    def send(self, command):
        print(command, file=self.process.stdin, flush=True)

    def run(self, command):
        """Returns the CPU time that the command took, by the load's own account."""
        self.send(command)
        before, self.cpu_time = self.cpu_time, float(self.process.stdout.readline())
        return self.cpu_time - before


@pytest.fixture
def load():
    load = Load()
    with load.process:
        yield load
        load.process.kill()


@pytest.fixture
def unique_script(tmp_path):
    """A copy of the load whose name no other process has."""
    copy = tmp_path / f"load-{uuid.uuid4().hex[:8]}.py"
    return Path(shutil.copy(Path(__file__).with_name("load.py"), copy))


@pytest.fixture
def start_load():
    loads = []

    def start(script):
        loads.append(Load(script))
        return loads[-1]

    yield start
    for load in loads:
        with load.process:
            load.process.kill()


@pytest.fixture(scope="session")
def built():
    """The folder that has the command line and the workload: `cargo build --workspace`."""
    folder = Path(os.environ.get("CARGO_TARGET_DIR", CHECKOUT / "target")) / "debug"
    assert shutil.which("cpuscope", path=folder), "run `cargo build --workspace` first"
    return folder
