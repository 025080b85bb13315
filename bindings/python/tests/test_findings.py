import os
import pickle
import subprocess
import sys
import time
from pathlib import Path

import pytest

import cpuscope

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows the evidence")
fcntl = pytest.importorskip("fcntl")

WAIT_FOR_LOCK = "import fcntl, sys; fcntl.flock(open(sys.argv[1]), fcntl.LOCK_EX)"


def test_a_counter_names_the_holder_of_a_file_lock(tmp_path):
    with open(tmp_path / "lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        with subprocess.Popen([sys.executable, "-c", WAIT_FOR_LOCK, file.name]) as waiter:
            deadline = time.monotonic() + 30
            while f" {waiter.pid} " not in Path("/proc/locks").read_text():
                assert time.monotonic() < deadline
                time.sleep(0.05)
            usage = cpuscope.measure(waiter.pid, 0.3, why=True)
            waiter.kill()
    finding = pickle.loads(pickle.dumps(usage)).findings[0]
    assert (finding.kind, finding.next) == ("lock", f"cpuscope why {finding.who.pid}")
    assert finding.who.pid == os.getpid()
    assert usage.pools[0].shares == [("waiting for a file lock", 1.0)]
    assert usage.as_dict()["findings"][0]["who"]["pid"] == finding.who.pid


def test_run_counts_the_page_faults_of_a_command():
    done = cpuscope.run([sys.executable, "-c", "bytearray(b'x') * (40 << 20)"], why=True)
    assert done.usage.minor_faults > 10 and done.usage.major_faults is not None
    assert cpuscope.run([sys.executable, "-c", ""]).usage.minor_faults is None


def test_a_block_that_computes_is_busy_and_the_watching_thread_is_no_part_of_it():
    with cpuscope.measuring(why=True) as block:
        end = time.monotonic() + 1.5
        while time.monotonic() < end:
            pass
    assert "busy" in [finding.kind for finding in block.usage.findings]
    assert "cpuscope" not in [pool.name for pool in block.usage.pools]
