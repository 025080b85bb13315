"""The package beside the real command line, which must tell the same."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from datetime import datetime
from pathlib import Path

import pytest

import cpuscope

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

BUILD = "for n in 1 2 3; do ./compile burn 80 & done; wait; ./link burn 120; exit 2"
RUN_FROM_PYTHON = f"""
import json, cpuscope
done = cpuscope.run(["sh", "-c", {BUILD!r}])
print(json.dumps(dict(done.usage.as_dict(), exit_code=done.returncode)))
"""


@pytest.fixture
def project(built):
    """A folder that any user may read, with the programs of the build and both ways to run it."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        for name, source in [("compile", "workload"), ("link", "workload"), ("cli", "cpuscope")]:
            shutil.copy(built / source, Path(folder, name))
        shutil.copytree(Path(cpuscope.__file__).parent, Path(folder, "cpuscope"))
        yield folder


@pytest.mark.parametrize("is_restricted", [False, True])
def test_run_gives_the_total_and_the_rows_of_the_command_line(built, project, is_restricted):
    prefix, python = [], sys.executable
    if is_restricted:
        # Our own interpreter may be in a home folder.
        python = "/usr/bin/python3"
        user = ["user", "65534"] if os.geteuid() == 0 else []
        prefix = [built / "workload", "refuse", "perf", *user, "exec", "/usr/bin/env"]

    def output_of(*command):
        options = {"cwd": project, "env": {"PATH": os.defpath}, "capture_output": True}
        done = subprocess.run([*prefix, *command], **options)
        assert done.returncode in (0, 2), done.stderr
        return json.loads((done.stdout or done.stderr).splitlines()[-1])

    theirs = output_of("./cli", "run", "--format", "json", "--", "sh", "-c", BUILD)
    ours = output_of(python, "-c", RUN_FROM_PYTHON)
    for result in (theirs, ours):
        assert (result["exit_code"], result["complete"]) == (2, True)
        assert 0.36 <= result["cpu_s"] <= 0.42
        assert sum(row["cpu_s"] for row in result["by"]) == pytest.approx(result["cpu_s"])
        rows = [(row["name"], row["count"], row["cpu_s"]) for row in result["by"][:2]]
        assert rows == [
            ("compile", 3, pytest.approx(0.24, abs=0.05)),
            ("link", 1, pytest.approx(0.12, abs=0.05)),
        ]
    assert ours["cpu_s"] == pytest.approx(theirs["cpu_s"], abs=0.04)


def shape(value):
    """The keys at every depth, and the type of each value."""
    if isinstance(value, dict):
        return {key: shape(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [shape(inner) for inner in value]
    return type(value)


@pytest.mark.parametrize(
    "by, why", [(None, False), ("program", False), ("thread", True), ("pool", True)]
)
def test_as_dict_is_a_reading_of_the_command_line(built, load, by, why):
    flags = (["--by", by] if by else []) + (["--why"] if why else [])
    watch = [built / "cpuscope", "watch", str(load.pid), "--format", "json", "--interval", "1s"]
    with subprocess.Popen([*watch, "--count", "1", *flags], stdout=subprocess.PIPE) as cli:
        assert json.loads(cli.stdout.readline())["type"] == "start"
        with cpuscope.Counter(load.pid, by=by, why=why) as counter:
            load.run("burn 0.05")
            ours = json.loads(json.dumps(counter.next_usage(1).as_dict()))
        theirs = json.loads(cli.stdout.readline())

    # Whether this appears depends on when the load last had a page fault.
    for reading in (ours, theirs):
        reading.pop("peak_rss_complete", None)
    # `watch` records the evidence of each reading, and leaves findings to the summary.
    if why:
        del ours["findings"], theirs["evidence"]
    assert shape(ours) == shape(theirs)
    for key in ("type", "target", "pid", "name", "processes", "limit_cores", "source", "complete"):
        assert ours[key] == theirs[key]
    for key in ("cpu_s", "busiest_thread_s", "throttled_s"):
        assert ours.get(key) == pytest.approx(theirs.get(key), abs=0.015)
    assert ours["rss_bytes"] == pytest.approx(theirs["rss_bytes"], rel=0.2)
    times = [datetime.strptime(it["time"], "%Y-%m-%dT%H:%M:%S.%fZ") for it in (ours, theirs)]
    assert abs(times[0] - times[1]).total_seconds() < 60
    for mine, other in zip(ours.get("by", []), theirs.get("by", [])):
        for key in ("name", "count", "pid", "tid", "pool", "started"):
            assert mine.get(key) == other.get(key)
        assert mine["cpu_s"] == pytest.approx(other["cpu_s"], abs=0.015)
