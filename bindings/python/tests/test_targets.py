"""Targets other than a PID, and what readings of them hold."""

import copy
import os
import pickle
import sys
import threading

import pytest

import cpuscope

SLACK = 0.07 if sys.platform == "win32" else 0.015
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def test_a_name_a_pattern_and_a_pid_file_find_the_same_processes(unique_script, start_load):
    loads = [start_load(unique_script), start_load(unique_script)]
    pid_file = unique_script.with_suffix(".pid")
    pid_file.write_text("".join(f"{load.pid}\n" for load in loads))
    counters = [
        cpuscope.Counter(unique_script.name, min_interval=0),
        cpuscope.Counter(match=rf"{unique_script.stem}\.py$", min_interval=0),
        cpuscope.Counter(pid_file=pid_file, min_interval=0),
    ]
    used = sum(load.run("burn 0.05") for load in loads)
    for counter in counters:
        usage = counter.usage()
        assert (counter.pid, usage.pid, usage.processes) == (None, None, 2)
        assert usage.cpu_time == pytest.approx(used, abs=SLACK)
        if sys.platform == "linux":
            assert 0 < usage.pss_bytes < usage.rss_bytes
    assert cpuscope.measure(unique_script.name, 0.01).target == unique_script.name


@linux_only
def test_children_that_a_name_leaves_out_come_with_their_remedy(unique_script, start_load):
    load = start_load(unique_script)
    with cpuscope.Counter(unique_script.name, min_interval=0) as counter:
        used = load.run("child 0.2")
        usage = counter.usage()
    assert (usage.is_complete, usage.remedy) == (False, "tree")
    assert usage.cpu_time + usage.left_out_time == pytest.approx(used, abs=0.05)


def test_iterating_waits_for_a_followed_target(unique_script, start_load):
    with cpuscope.Counter(unique_script.name, follow=True, interval=0.02) as counter:
        with pytest.raises(cpuscope.NotFoundError):
            counter.next_usage()
        later = threading.Timer(0.1, start_load, [unique_script])
        later.start()
        assert next(counter).processes == 1
        later.join()


@linux_only
def test_a_user_and_every_process_include_the_load(load):
    of_user = cpuscope.Counter(user=os.geteuid(), by="process", min_interval=0)
    of_all = cpuscope.Counter(every_process=True, commands=True, min_interval=0)
    used = load.run("burn 0.1")
    usage = of_user.usage()
    [row] = [row for row in usage.rows if row.pid == load.pid]
    [part] = [part for part in of_all.usage().each_process if part.pid == load.pid]
    assert (row.cpu_time, part.cpu_time) == pytest.approx((used, used), abs=SLACK)
    assert part.command[-1].endswith("load.py")
    assert usage.target == f"user:{os.geteuid()}"


@linux_only
@pytest.mark.parametrize(
    "kind, name", [("cgroup", "/no/such"), ("unit", "no-such"), ("container", "0123456789abcdef")]
)
def test_a_missing_cgroup_of_any_kind_is_named(kind, name):
    with pytest.raises(cpuscope.Error, match=name):
        cpuscope.Counter(**{kind: name})


def test_a_bad_target_is_refused():
    with pytest.raises(TypeError, match="exactly one"):
        cpuscope.Counter(os.getpid(), unit="nginx")
    with pytest.raises(TypeError, match="as an int"):
        cpuscope.measure(f"{os.getpid()}\n")
    with pytest.raises(cpuscope.InvalidInputError, match="regular expression"):
        cpuscope.Counter(match="(")
    with pytest.raises(cpuscope.InvalidInputError, match="empty"):
        cpuscope.Counter(match="")


@linux_only
def test_why_tells_what_each_pool_slept_on(load):
    load.run("thread 0")
    usage = cpuscope.measure(load.pid, 0.2, why=True, by="pool")
    # One thread reads its input, and the other sleeps.
    for cause in ("input", "timer"):
        assert usage.blocked.time[cause] == pytest.approx(usage.elapsed, abs=0.05)
    assert usage.blocked.threads == 2
    assert usage.blocked.total == pytest.approx(sum(usage.blocked.time.values()))
    assert usage.thread_time == pytest.approx(2 * usage.elapsed, abs=0.05)


def test_a_difference_of_samples_names_nobody(load):
    with cpuscope.Counter(load.pid, by="thread") as counter:
        before = counter.sample()
        load.run("burn 0.05")
        usage = counter.sample().usage_since(before)
    assert [(row.name, row.cpu_time) for row in usage.rows] == [(None, usage.cpu_time)]


def test_a_reading_can_be_pickled_and_copied(load):
    with cpuscope.Counter(load.pid, by="thread", why=True, min_interval=0) as counter:
        load.run("burn 0.05")
        usage = counter.usage()
    assert usage.rows
    for twin in (pickle.loads(pickle.dumps(usage)), copy.deepcopy(usage)):
        assert twin.as_dict() == usage.as_dict()
