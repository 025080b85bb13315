"""The package beside the real command line, which must tell the same."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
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
        os.mkdir(Path(folder, "bin"))
        for name, source in [
            ("compile", "workload"),
            ("link", "workload"),
            ("bin/cpuscope", "cpuscope"),
        ]:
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

    theirs = output_of("bin/cpuscope", "run", "--format", "json", "--", "sh", "-c", BUILD)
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


def test_as_dict_is_a_reading_of_the_command_line(built, load):
    get = [built / "cpuscope", "get", str(load.pid), "--by", "thread", "--why", "--format", "json"]
    theirs = json.loads(subprocess.check_output(get))
    usage = cpuscope.measure(load.pid, by="thread", why=True)
    ours = usage.as_dict()
    assert list(ours) == list(theirs)
    for key in ("type", "target", "pid", "name", "processes", "limit_cores", "source", "complete"):
        assert ours[key] == theirs[key]
    assert (ours["cpu_s"], ours["window_s"]) == pytest.approx((usage.cpu_time, usage.elapsed))
