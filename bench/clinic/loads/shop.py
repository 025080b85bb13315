"""A WSGI application. The path `/ACTION/N` says what a request does, for about N milliseconds."""

import hashlib
import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from logs import awaiting_peer

BLOCK = bytes(1 << 20)
mutex = threading.Lock()
connections = threading.local()


def repeat_for(milliseconds: int, step: Callable[[], object]) -> None:
    end = time.thread_time() + milliseconds / 1000
    while time.thread_time() < end:
        step()


def compute(milliseconds: int) -> None:
    repeat_for(milliseconds, lambda: sum(range(10_000)))


def hash_blocks(milliseconds: int) -> None:
    """`hashlib` lets go of the GIL, so threads can do this side by side."""
    repeat_for(milliseconds, lambda: hashlib.sha512(BLOCK))


def hash_under_mutex(milliseconds: int) -> None:
    with mutex:
        hash_blocks(milliseconds)


def ask_backend(milliseconds: int) -> None:
    if not hasattr(connections, "backend"):
        port = int(os.environ["BACKEND_PORT"])
        connections.backend = socket.create_connection(("127.0.0.1", port))
    with awaiting_peer():
        connections.backend.sendall(f"GET /{milliseconds} HTTP/1.1\r\n\r\n".encode())
        connections.backend.recv(4096)


def log(milliseconds: int) -> None:
    compute(milliseconds)
    print("x" * 4000, file=sys.stderr)


ACTIONS: dict[str, Callable[[int], None]] = {
    "compute": compute,
    "hash": hash_blocks,
    "locked-hash": hash_under_mutex,
    "backend": ask_backend,
    "log": log,
}


def app(request: dict[str, Any], respond: Callable[..., object]) -> list[bytes]:
    _, action, milliseconds = request["PATH_INFO"].split("/")
    ACTIONS[action](int(milliseconds))
    respond("200 OK", [("Content-Length", "2")])
    return [b"ok"]
