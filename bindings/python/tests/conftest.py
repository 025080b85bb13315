import subprocess
import sys
from pathlib import Path

import pytest


class Load:
    """A real process that works only when told to, so a busy machine changes no total."""

    def __init__(self):
        script = Path(__file__).with_name("load.py")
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
