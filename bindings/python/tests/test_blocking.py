"""A blocking call lets the rest of the program run. Each would take a minute if it did not."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import cpuscope

unix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs Unix signals")
BLOCKING_CALLS = [
    "cpuscope.measure(os.getpid(), 60)",
    "cpuscope.measure(os.getpid(), 1e19, tree=True)",
    "cpuscope.Counter(os.getpid()).next_usage(60)",
    "next(cpuscope.Counter(os.getpid(), interval=60))",
]


@unix_only
@pytest.mark.parametrize("call", BLOCKING_CALLS)
def test_ctrl_c_interrupts(call):
    script = f"""
import os, signal, cpuscope
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    print("waiting", flush=True)
    {call}
except KeyboardInterrupt:
    print("interrupted")
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            time.sleep(0.2)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=20)[0] == b"interrupted\n"
        finally:
            child.kill()


def test_other_threads_run_while_one_waits(load):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(cpuscope.measure, load.pid, 60)
        start = time.monotonic()
        # Each sleep gives the GIL away. Were it kept for whole slices, these would take 30 s.
        for _ in range(300):
            time.sleep(0.0005)
        assert time.monotonic() - start < 15
        assert not waiting.done()
        load.send("exit 0")
        assert isinstance(waiting.exception(), cpuscope.ExitedError)


def test_closing_ends_the_wait_of_another_thread():
    with ThreadPoolExecutor() as pool, cpuscope.Counter(os.getpid()) as counter:
        waiting = pool.submit(counter.next_usage, 60)
        time.sleep(0.1)
        counter.close()
        assert "closed" in str(waiting.exception(timeout=20))


@unix_only
def test_a_signal_handler_may_use_the_counter_and_the_wait_goes_on():
    samples = []
    with cpuscope.Counter(os.getpid()) as counter:
        previous = signal.signal(signal.SIGUSR1, lambda *_: samples.append(counter.sample()))
        timer = threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGUSR1))
        timer.start()
        usage = counter.next_usage(0.4)
        timer.join()
        signal.signal(signal.SIGUSR1, previous)
    assert len(samples) == 1
    assert usage.elapsed > 0.39
