"""The Python examples of docs/libraries.md, run as they are printed."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the examples use a shell")
MANUAL = Path(__file__).parents[3] / "docs/libraries.md"


@pytest.fixture
def run_example(tmp_path):
    """Runs the example under a heading, and returns the lines that it prints."""

    def run(heading, *runner):
        pattern = rf"(?s)### {heading}\n.*?```py\n(.*?)```"
        code = re.search(pattern, MANUAL.read_text(encoding="utf-8"))[1]
        (tmp_path / "example.py").write_text(code)
        command = [sys.executable, *runner, "example.py"]
        return subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()

    return run


def test_a_budget(run_example):
    assert "1 passed" in run_example("Hold a test to a CPU budget", "-m", "pytest")[-1]


def test_a_block(run_example):
    [line] = run_example("Measure your own code")
    assert re.fullmatch(r"<cpuscope.Usage cpu_time=.*> \d{8,}", line)


def test_a_subprocess(run_example):
    _, total, largest, *_ = run_example("Measure a subprocess")
    assert total.endswith(" s in all")
    assert largest.endswith(" s gzip")


def test_a_service(run_example):
    lines = run_example("Watch an asyncio service")
    assert {json.loads(line)["type"] for line in lines} == {"reading"}


def test_pandas_counts_the_time_once(run_example, built, tmp_path):
    recording = tmp_path / "build.jsonl"
    command = [built / "workload", "burn", "250"]
    subprocess.run([built / "cpuscope", "run", "--record", recording, "--", *command], check=True)
    summary = json.loads(recording.read_text().splitlines()[-1])
    total, *table = run_example("Load a recording into pandas")
    assert float(total) == pytest.approx(summary["cpu_s"])
    [row] = [line for line in table if line.startswith("workload")]
    assert float(row.split()[1]) == pytest.approx(0.25, abs=0.03)
