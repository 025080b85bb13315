"""`measuring()`, held to this process's own clock."""

import os
import subprocess
import sys
import threading
import time

import pytest

import cpuscope

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs an exact CPU clock")


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


@pytest.mark.parametrize("by", [None, "thread"])
@pytest.mark.parametrize("seconds", [0, 0.001, 0.025, 0.25])
def test_a_block_is_between_our_own_clock_inside_it_and_outside_it(seconds, by):
    outside = time.process_time()
    with cpuscope.measuring(by=by) as block:
        inside = time.thread_time()
        burn(seconds)
        inside = time.thread_time() - inside
    outside = time.process_time() - outside
    assert inside <= block.usage.cpu_time <= outside
    assert block.usage.elapsed >= inside * 0.99
    assert (block.usage.pid, block.usage.is_complete) == (os.getpid(), True)


def test_blocks_nest_and_each_has_its_own_time():
    with cpuscope.measuring() as outer:
        burn(0.02)
        with cpuscope.measuring() as inner:
            burn(0.01)
    assert 0.01 <= inner.usage.cpu_time <= outer.usage.cpu_time - 0.02


def test_there_is_no_usage_within_the_block_and_there_is_after_an_exception():
    with pytest.raises(KeyError), cpuscope.measuring() as block:
        with pytest.raises(cpuscope.InvalidInputError, match="has ended"):
            _ = block.usage
        with pytest.raises(cpuscope.InvalidInputError, match="being measured"), block:
            pass
        burn(0.005)
        raise KeyError
    assert block.usage.cpu_time >= 0.005


def test_a_thread_that_ended_within_the_block_has_a_row():
    worker = threading.Thread(target=burn, args=(0.35,))
    with cpuscope.measuring(by="thread") as block:
        worker.start()
        worker.join()
    rows = block.usage.rows
    # What it used after the last reading that saw it has no name.
    assert rows[0].tid == worker.native_id
    assert sum(row.cpu_time for row in rows) == pytest.approx(block.usage.cpu_time)
    assert block.usage.cpu_time >= 0.35


def test_a_tree_names_the_children_that_came_and_went(built):
    command = [built / "workload", "burn", "60"]
    before = os.times()
    with cpuscope.measuring(tree=True, by="program") as block:
        for _ in range(4):
            subprocess.run(command, check=True)
    truth = sum(os.times()[:4]) - sum(before[:4])
    assert 0.24 - 0.02 <= block.usage.cpu_time <= truth + 0.04
    children = block.usage.rows[0]
    assert (children.name, children.count) == ("workload", 4)


@pytest.mark.parametrize("tree", [False, True])
def test_a_forked_child_can_leave_the_block_and_measure_its_own(tree):
    script = f"""
import os, sys, time, cpuscope
with cpuscope.measuring(tree={tree}) as block:
    if os.fork() == 0:
        with cpuscope.measuring() as own:
            pass
        sys.exit(7 if own.usage.pid == os.getpid() else 1)
    print(os.waitstatus_to_exitcode(os.wait()[1]))
print(block.usage.pid == os.getpid())
"""
    output = subprocess.check_output([sys.executable, "-Wignore", "-c", script], timeout=60)
    assert output == b"7\nTrue\n"
