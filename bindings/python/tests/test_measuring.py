"""`measuring()`, held to this process's own clock."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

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
    worker = threading.Thread(target=burn, args=(0.35,), name="a worker with a long name")
    with cpuscope.measuring(by="thread") as block:
        worker.start()
        worker.join()
    rows = block.usage.rows
    # What it used after the last reading that saw it has no name.
    assert (rows[0].tid, rows[0].name) == (worker.native_id, worker.name)
    assert sum(row.cpu_time for row in rows) == pytest.approx(block.usage.cpu_time)
    assert block.usage.cpu_time >= 0.35


def test_a_pool_has_its_threading_name_and_a_profiler_keeps_its_hook():
    profiled = set()

    def profiler(*_event):
        profiled.add(threading.get_ident())

    threading.setprofile(profiler)
    try:
        with cpuscope.measuring(by="pool") as block, ThreadPoolExecutor(2, "hasher") as pool:
            list(pool.map(burn, [0.3, 0.3]))
        assert threading._profile_hook is profiler
    finally:
        threading.setprofile(None)
    assert (block.usage.rows[0].name, block.usage.rows[0].count) == ("hasher_*", 2)
    assert len(profiled) == 2


def test_a_name_of_the_length_at_which_the_kernel_cuts_is_whole():
    worker = threading.Thread(target=burn, args=(0.3,), name="Thread-1 (work)")
    with cpuscope.measuring(by="pool", why=True) as block:
        worker.start()
        worker.join()
    assert block.usage.rows[0].name == "Thread-* (work)"
    assert "Thread-* (work)" in [pool.name for pool in block.usage.pools]


def test_a_counter_of_this_process_names_its_threads():
    with cpuscope.Counter(os.getpid(), by="thread", min_interval=0) as counter:
        with ThreadPoolExecutor(1, "hasher") as pool:
            burn(0.05)
            pool.submit(burn, 0.1).result()
            usage = counter.usage()
    assert [row.name for row in usage.rows[:2]] == ["hasher_0", "MainThread"]
    assert usage.name != "MainThread"


def test_a_subprocess_that_is_waited_for_is_counted(built):
    before = os.times()
    with cpuscope.measuring() as block:
        subprocess.run([built / "workload", "burn", "200"], check=True)
    assert 0.2 <= block.usage.cpu_time <= sum(os.times()[:4]) - sum(before[:4]) + 0.04
    assert (block.usage.is_complete, block.usage.exited_children_time) == (True, None)


def test_an_older_child_is_left_out_and_the_reading_says_so(built, load):
    load.run("burn 0.3")
    with cpuscope.measuring() as beside_it:
        subprocess.run([built / "workload", "burn", "100"], check=True)
    with cpuscope.measuring() as reaping_it:
        load.send("exit 0")
        load.process.wait()
    assert 0.1 <= beside_it.usage.cpu_time < 0.3
    assert reaping_it.usage.cpu_time < 0.1 and reaping_it.usage.exited_children_time >= 0.3
    for block in (beside_it, reaping_it):
        assert (block.usage.is_complete, block.usage.remedy) == (False, "tree")


def test_a_host_that_discards_its_children_is_told_so(built):
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        with cpuscope.measuring() as block:
            subprocess.run([built / "workload", "burn", "50"])
    finally:
        signal.signal(signal.SIGCHLD, before)
    assert not block.usage.is_complete


def test_watching_a_tree_is_not_charged_to_it():
    outside = time.process_time()
    with cpuscope.measuring(tree=True) as block:
        time.sleep(1)
    assert block.usage.cpu_time < (time.process_time() - outside) / 4


def test_a_block_with_rows_says_that_it_leaves_a_subprocess_out(built):
    with cpuscope.measuring(by="thread") as block:
        subprocess.run([built / "workload", "burn", "100"], check=True)
    assert block.usage.exited_children_time >= 0.1
    assert "child processes" in block.usage.incomplete_reason


def test_a_peak_of_memory_is_exact_or_is_marked(built):
    script = f"""
import subprocess, cpuscope
def report(work):
    with cpuscope.measuring() as block:
        work()
    print(block.usage.peak_rss_bytes // (50 << 20), block.usage.is_peak_rss_complete)
report(lambda: len(b"x" * (100 << 20)))
report(lambda: len(b"x" * (50 << 20)))
report(lambda: subprocess.run(["{built}/workload", "hold", "160"]))
"""
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    # The second peak is hidden below the first.
    assert lines == ["2 True", "0 False", "3 True"]


def test_a_decorator_measures_each_call():
    @cpuscope.measuring()
    def work(depth):
        burn(0.01)
        return 1 + work(depth - 1) if depth else 1

    assert (work.usage, work.__name__) == (None, "work")
    assert work(4) == 5
    assert work.usage.cpu_time >= 0.05
    with pytest.raises(TypeError):
        work("deep")
    assert 0.01 <= work.usage.cpu_time < 0.05


def test_a_decorator_awaits_a_coroutine_and_refuses_a_generator():
    @cpuscope.measuring()
    async def work():
        await asyncio.sleep(0)
        burn(0.02)

    asyncio.run(work())
    assert work.usage.cpu_time >= 0.02
    with pytest.raises(TypeError, match="generator"):
        cpuscope.measuring()(lambda: (yield))


def test_a_tree_names_the_children_that_came_and_went(built):
    command = [built / "workload", "burn", "60"]
    before = os.times()
    with cpuscope.measuring(tree=True, by="program") as block:
        for _ in range(4):
            subprocess.run(command, check=True)
    truth = sum(os.times()[:4]) - sum(before[:4])
    assert 0.24 - block.usage.uncertainty <= block.usage.cpu_time <= truth + 0.04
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
