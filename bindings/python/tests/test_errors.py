import errno
import inspect
import math
import os
import pickle
import subprocess
import sys

import pytest

import cpuscope


def test_a_missing_process_is_a_process_lookup_error():
    with pytest.raises(ProcessLookupError, match="4194300") as caught:
        cpuscope.measure(4194300)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy)) == (cpuscope.NotFoundError, str(caught.value))


def test_an_exit_within_the_window_is_no_reading(load):
    load.send("exit 0.3")
    with pytest.raises(ProcessLookupError, match="exited") as caught:
        cpuscope.measure(load.pid, window=60)
    assert caught.type is cpuscope.ExitedError


@pytest.mark.parametrize("pid", [0, -1, 2**32, 2**32 + os.getpid(), 10**30])
@pytest.mark.parametrize("call", [cpuscope.measure, cpuscope.Counter])
def test_a_number_that_is_no_pid_is_a_value_error(call, pid):
    with pytest.raises(ValueError, match=f"{pid} is not the PID") as caught:
        call(pid)
    assert caught.type is cpuscope.InvalidInputError


@pytest.mark.parametrize("pid", ["1", 1.0, None])
def test_a_pid_must_be_an_integer(pid):
    with pytest.raises(TypeError):
        cpuscope.Counter(pid)


@pytest.mark.parametrize("seconds", [0, -1, math.nan, math.inf, 1e300])
def test_a_bad_time_is_a_value_error(seconds):
    with pytest.raises(cpuscope.InvalidInputError):
        cpuscope.measure(os.getpid(), seconds)
    with pytest.raises(cpuscope.InvalidInputError):
        cpuscope.Counter(os.getpid()).next_usage(seconds)
    with pytest.raises(cpuscope.InvalidInputError):
        next(cpuscope.Counter(os.getpid(), interval=seconds))


def test_a_bad_choice_lists_the_good_ones():
    with pytest.raises(ValueError, match="thread, pool, process, program"):
        cpuscope.Counter(os.getpid(), by="colour")
    with pytest.raises(ValueError, match="auto, clock"):
        cpuscope.Counter(os.getpid(), source="guess")


def test_a_source_of_another_system_is_unsupported():
    with pytest.raises(cpuscope.UnsupportedError):
        cpuscope.Counter(os.getpid(), source="clock" if sys.platform == "win32" else "times")


def test_a_closed_counter_says_so():
    with cpuscope.Counter(os.getpid()) as counter:
        pass
    counter.close()
    for call in (counter.usage, counter.sample, counter.next_usage, counter.__next__):
        with pytest.raises(ValueError, match="closed"):
            call()


@pytest.mark.skipif(sys.platform != "linux", reason="needs pidfds")
def test_an_os_failure_keeps_its_code():
    script = """
import os, resource, cpuscope
cpuscope.Counter(os.getpid())
resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
try:
    cpuscope.Counter(os.getpid())
except cpuscope.Error as error:
    print(error.raw_os_error)
"""
    assert int(subprocess.check_output([sys.executable, "-c", script])) == errno.EMFILE


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="needs root on Linux")
def test_a_refusal_is_a_permission_error(load):
    script = f"""
import os, cpuscope
os.setuid(65534)
try:
    cpuscope.Counter({load.pid}, source="perf")
except PermissionError as error:
    print(type(error).__name__)
"""
    assert subprocess.check_output([sys.executable, "-c", script]) == b"PermissionDeniedError\n"


def test_the_defaults_are_the_library_s():
    window = inspect.signature(cpuscope.measure).parameters["window"]
    assert window.default == cpuscope.DEFAULT_WINDOW
    if sys.version_info >= (3, 10):
        min_interval = inspect.signature(cpuscope.Counter).parameters["min_interval"]
        assert min_interval.default == cpuscope.DEFAULT_MIN_INTERVAL
