"""Divides its time among five states for some seconds, and prints its own account of them as JSON."""

import json
import os
import random
import socket
import struct
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def run_queue_seconds() -> float:
    return int(Path("/proc/thread-self/schedstat").read_text().split()[1]) / 1e9


def spin(seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def sync_a_file(seconds: float) -> None:
    end = time.monotonic() + seconds
    with tempfile.TemporaryFile(dir=".") as file:
        while time.monotonic() < end:
            os.pwrite(file.fileno(), bytes(4096), 0)
            os.fsync(file.fileno())


def wait_for_a_mutex(seconds: float) -> None:
    mutex = threading.Lock()
    with mutex:
        mutex.acquire(timeout=seconds)


def read_a_socket(seconds: float) -> None:
    ours, theirs = socket.socketpair()
    with ours, theirs, suppress(BlockingIOError):
        timeout = struct.pack("ll", 0, int(seconds * 1e6))
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, timeout)
        ours.recv(1)


# Each step, under the cause that it sleeps for. Spinning has none.
STEPS: dict[str, Callable[[float], None]] = {
    "other": spin,
    "disk": sync_a_file,
    "lock": wait_for_a_mutex,
    "input": read_a_socket,
    "timer": time.sleep,
}


def main() -> None:
    account: defaultdict[str, float] = defaultdict(float)
    end = time.monotonic() + float(sys.argv[1])
    while time.monotonic() < end:
        for cause, step in STEPS.items():
            before = time.monotonic(), time.thread_time(), run_queue_seconds()
            step(random.uniform(0.005, 0.05))
            running = time.thread_time() - before[1]
            waiting = run_queue_seconds() - before[2]
            account["running"] += running
            account["waiting"] += waiting
            account[cause] += time.monotonic() - before[0] - running - waiting
    print(json.dumps(account))


if __name__ == "__main__":
    main()
