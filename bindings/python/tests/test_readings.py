"""Readings of real processes, held to what those processes say that they used."""

import itertools
import os
import sys
import time

import pytest

import cpuscope

# A few ticks of the OS's clock. Reaped children are counted in whole ticks.
SLACK = 0.07 if sys.platform == "win32" else 0.015
TREE_SLACK = SLACK + 0.04
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def test_a_reading_is_the_time_that_was_used(load):
    start = time.monotonic()
    with cpuscope.Counter(load.pid, min_interval=0) as counter:
        used = load.run("burn 0.2")
        usage = counter.usage()
    assert usage.cpu_time == pytest.approx(used, abs=SLACK)
    assert usage.cpu_time == pytest.approx(usage.user_time + usage.system_time)
    assert 0.2 - SLACK <= usage.elapsed <= time.monotonic() - start + SLACK
    assert usage.percent_of_core == pytest.approx(100 * usage.cpu_time / usage.elapsed)
    assert usage.percent_of_core_for(usage.elapsed / 2) == pytest.approx(50)
    assert usage.percent_of_machine == pytest.approx(usage.percent_of_core / os.cpu_count())
    assert usage.percent_of_limit == pytest.approx(usage.percent_of_core / usage.limit_cores)
    assert 0 < usage.uncertainty < usage.elapsed
    assert 0 <= time.time() - usage.time < 60
    assert (usage.pid, usage.processes, usage.rows) == (load.pid, 1, [])
    assert usage.name == "load.py"
    assert usage.rss_bytes > 1_000_000
    assert usage.is_complete
    assert not (usage.is_final or usage.has_gap)
    assert usage.incomplete_reason is usage.waiting_time is usage.throttled_time is None


def test_measure_gives_the_window_and_not_the_lifetime(load):
    load.run("burn 0.2")
    usage = cpuscope.measure(load.pid, 0.25)
    assert usage.cpu_time < SLACK
    assert usage.elapsed > 0.2


def test_measure_of_a_spinner_is_within_what_it_used(load):
    before = load.cpu_time
    load.send("burn 0.5")
    usage = cpuscope.measure(load.pid, window=0.3)
    assert 0 < usage.cpu_time <= float(load.process.stdout.readline()) - before


def test_usage_is_none_at_first_and_then_repeats(load):
    with cpuscope.Counter(load.pid, min_interval=3600) as counter:
        assert counter.usage() is None
        first = counter.next_usage(0.02)
        load.run("burn 0.05")
        again = counter.usage()
    assert (again.time, again.cpu_time) == (first.time, first.cpu_time)


def test_samples_are_cumulative_and_leave_the_baseline_alone(load):
    with cpuscope.Counter(load.pid, min_interval=0) as counter:
        before = counter.sample()
        used = load.run("burn 0.1")
        after = counter.sample()
        assert counter.usage().cpu_time == pytest.approx(used, abs=SLACK)
    assert after.cpu_time == pytest.approx(load.cpu_time, abs=SLACK)
    assert after.cpu_time == pytest.approx(after.user_time + after.system_time)
    assert after.time > before.time
    assert not after.is_final
    assert after.usage_since(before).cpu_time == pytest.approx(used, abs=SLACK)
    with pytest.raises(ValueError, match="no time has passed"):
        before.usage_since(after)


def test_iterating_waits_for_deadlines_that_outlast_a_slice(load):
    start = time.monotonic()
    with cpuscope.Counter(load.pid, interval=0.25) as counter:
        readings = list(itertools.islice(counter, 3))
    assert 0.7 <= sum(usage.elapsed for usage in readings) <= time.monotonic() - start + SLACK


def test_iterating_ends_with_the_target_and_loses_nothing(load):
    with cpuscope.Counter(load.pid, interval=0.05) as counter:
        used = load.run("burn 0.1")
        load.send("exit 0.2")
        readings = list(counter)
        assert [usage.is_final for usage in readings] == [False] * (len(readings) - 1) + [True]
        # Exiting takes a little time too.
        assert used - SLACK <= sum(usage.cpu_time for usage in readings) <= used + TREE_SLACK
        assert list(counter) == []
        with pytest.raises(cpuscope.ExitedError):
            counter.usage()


@pytest.mark.skipif(sys.platform == "win32", reason="os.times() has no children there")
def test_a_tree_has_children_that_came_and_went(load):
    tree = cpuscope.Counter(load.pid, tree=True, by="program", min_interval=0)
    with tree, cpuscope.Counter(load.pid, min_interval=0) as alone:
        used = load.run("child 0.1") + load.run("child 0.1")
        usage = tree.usage()
        assert alone.usage().cpu_time < used - 0.15
    assert usage.cpu_time == pytest.approx(used, abs=TREE_SLACK)
    assert sum(row.cpu_time for row in usage.rows) == pytest.approx(usage.cpu_time)


def test_rows_name_the_threads_that_worked(load):
    with cpuscope.Counter(load.pid, by="thread", min_interval=0) as counter:
        load.run("thread 0.25")
        load.run("burn 0.1")
        worker, main, *_ = counter.usage().rows
    assert (worker.cpu_time, main.cpu_time) == pytest.approx((0.25, 0.1), abs=SLACK)
    assert worker.pid == main.pid == load.pid
    assert worker.tid != main.tid
    assert worker.count == 1
    assert repr(worker).startswith(f"<cpuscope.Row name={worker.name!r} cpu_time=0.")


@linux_only
def test_why_and_source_reach_the_library(load):
    with cpuscope.Counter(load.pid, why=True, source="procfs", min_interval=0) as counter:
        load.run("burn 0.05")
        usage = counter.usage()
        assert counter.source == usage.source == "procfs"
    assert 0 <= usage.waiting_time <= usage.elapsed


def test_a_counter_tells_what_it_is(load):
    with cpuscope.Counter(load.pid, tag=2**64 - 1) as counter:
        assert (counter.pid, counter.name, counter.warnings) == (load.pid, "load.py", [])
        assert counter.tag == 2**64 - 1
        counter.tag = 7
        assert counter.tag == 7


@linux_only
def test_closing_releases_the_descriptors(load):
    before = os.listdir("/proc/self/fd")
    with cpuscope.Counter(load.pid) as counter:
        counter.next_usage(0.01)
        assert os.listdir("/proc/self/fd") != before
    assert os.listdir("/proc/self/fd") == before
