"""The two logs that a load keeps for the clinic."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

WAITS = os.open(os.environ["WAITS"], os.O_WRONLY | os.O_APPEND)


def count_work() -> None:
    os.write(1, b"\n")


@contextmanager
def awaiting_peer() -> Iterator[None]:
    start = time.monotonic()
    yield
    os.write(WAITS, f"{start} {time.monotonic()}\n".encode())
