"""The plugin, in a pytest of its own."""

import re
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs an exact CPU clock")

SUITE = """
import pathlib, subprocess, sys, time, unittest
import pytest

def child(seconds):
    spin = f"import time\\nwhile time.process_time() < {seconds}: pass"
    subprocess.run([sys.executable, "-c", spin], check=True)

@pytest.fixture
def costly():
    child(0.3)

@pytest.mark.cpu_budget(0.2)
def test_over():
    child(0.6)

@pytest.mark.cpu_budget(0.2)
def test_within(costly):
    time.sleep(0.3)

@pytest.mark.xfail(strict=True)
@pytest.mark.cpu_budget(0.01)
def test_known_to_be_over():
    child(0.1)

@pytest.mark.cpu_budget(0.01)
class Unit(unittest.TestCase):
    def test_over_too(self):
        child(0.3)

    def test_wrong(self):
        child(0.1)
        self.fail("its own fault")

@pytest.mark.cpu_budget(0.25)
def test_brief_orphans():
    spin = f"{sys.executable} -Sc 'import time\\nwhile time.process_time() < 0.015: pass' &"
    for _ in range(20):
        subprocess.run(spin, shell=True, capture_output=True)

@pytest.mark.cpu_budget("soon")
def test_bad_marker():
    pass

def test_unwatched():
    names = [task.read_text() for task in pathlib.Path("/proc/self/task").glob("*/comm")]
    assert "cpuscope\\n" not in names
"""


@pytest.fixture
def run_suite(tmp_path):
    def run(*options):
        (tmp_path / "test_it.py").write_text(SUITE)
        command = [sys.executable, "-m", "pytest", "--strict-markers", *options]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    return run


def test_only_marked_tests_are_measured_and_those_over_budget_fail(run_suite):
    output = run_suite()
    assert "4 failed, 2 passed, 1 xfailed, 1 error" in output
    used = re.search(r"used (\S+) s of CPU, over its budget of 0.2 s", output)[1]
    assert float(used) == pytest.approx(0.62, abs=0.06)
    assert "AssertionError: its own fault" in output
    assert "cpu_budget takes a positive number" in output
    assert "most CPU time" not in output


def test_budgets_and_durations_come_back_from_xdist_workers(run_suite):
    output = run_suite("-n2", "--cpu-durations=2", "-k", "over or within")
    assert "2 failed, 1 passed, 1 xfailed" in output
    listed = re.findall(r"(?m)^ +(0\.\d+)s test_it.py::(\S+)$", output)
    assert [name for _, name in listed] == ["test_over", "Unit::test_over_too"]
    assert [float(time) for time, _ in listed] == pytest.approx([0.62, 0.32], abs=0.06)
