"""Gives the library the `threading` names of our threads, which the OS does not know."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ._native import _name_thread, _name_threads

_lock = threading.Lock()
_open_blocks = 0
_earlier_hook: Callable[..., Any] | None = None


def publish_names() -> None:
    names = {}
    for thread in threading.enumerate():
        if thread.native_id is not None:
            names[thread.native_id] = _name_of(thread)
    _name_threads(names)


def _name_of(thread: threading.Thread) -> str:
    return thread.name.encode(errors="replace").decode()


@contextmanager
def publishing_names() -> Iterator[None]:
    """Publishes the names now, and that of each thread that starts meanwhile.

    A profile hook is the only code of ours that `threading` will run in a new thread.
    """
    global _open_blocks, _earlier_hook
    with _lock:
        _open_blocks += 1
        if _open_blocks == 1:
            _earlier_hook = _profile_hook()
            threading.setprofile(_on_thread_start)
    try:
        publish_names()
        yield
    finally:
        with _lock:
            _open_blocks -= 1
            if _open_blocks == 0 and _profile_hook() is _on_thread_start:
                threading.setprofile(_earlier_hook)


def _profile_hook() -> Any:
    """This is `threading.getprofile`, which Python 3.9 lacks."""
    return vars(threading)["_profile_hook"]


def _on_thread_start(*event: Any) -> None:
    """Runs once in each new thread, and then hands the thread to the hook that it displaced."""
    hook = _earlier_hook
    sys.setprofile(hook)
    _name_thread(threading.get_native_id(), _name_of(threading.current_thread()))
    if hook is not None:
        hook(*event)
