"""A program may fork while it holds counters, as multiprocessing does."""

import multiprocessing
import os
import sys
import threading
import time

import pytest

import cpuscope

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning"),
]


def exit_code_in_child(function):
    """None if the child hangs."""
    child = multiprocessing.get_context("fork").Process(target=function)
    child.start()
    child.join(30)
    code = child.exitcode
    child.kill()
    child.join()
    return code


def replace(inherited):
    with cpuscope.Counter(os.getpid(), tree=True) as own:
        for call in [inherited.usage, inherited.sample, inherited.next_usage, inherited.__next__]:
            with pytest.raises(cpuscope.InvalidInputError, match="before a fork"):
                call()
        inherited.close()
        assert own.next_usage(0.005).elapsed > 0


@pytest.mark.parametrize("tree", [False, True])
def test_an_inherited_counter_is_refused_and_goes_on_working_in_the_parent(load, tree):
    with cpuscope.Counter(load.pid, tree=tree, min_interval=0) as counter:
        truth = load.run("burn 0.1")
        assert exit_code_in_child(lambda: replace(counter)) == 0
        assert counter.usage().cpu_time == pytest.approx(truth, abs=0.03)


@pytest.mark.parametrize("tree", [False, True])
def test_another_thread_may_be_using_the_counter_at_the_fork(tree):
    done = threading.Event()

    def monitor():
        while not done.is_set():
            counter.next_usage(0.01)

    with cpuscope.Counter(os.getpid(), tree=tree) as counter:
        thread = threading.Thread(target=monitor)
        thread.start()
        try:
            for _ in range(5):
                time.sleep(0.005)
                assert exit_code_in_child(lambda: replace(counter)) == 0
        finally:
            done.set()
            thread.join()
