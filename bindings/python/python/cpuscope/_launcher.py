"""The process in which `run` launches and measures a command. `_run.py` says why there is one.

It talks to the host through a folder, and leaves its standard streams to the command. It reads the
file "request" and writes the file "reply". If a file "stop" appears, it kills the command instead.
"""

from __future__ import annotations

import os
import pickle
import signal
import sys

from ._native import _launch

# A terminal or a supervisor sends these to the whole process group. The command and the host each
# get their own, and decide for themselves.
GROUP_SIGNALS = ["SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGBREAK"]


def main(folder: str) -> None:
    outlive_signals()
    request_path = os.path.join(folder, "request")
    with open(request_path, "rb") as file:
        request = pickle.load(file)
    # It holds the environment, which must not stay on disk if the host is killed.
    os.remove(request_path)

    stop_path = os.path.join(folder, "stop")
    reply: object
    try:
        reply = _launch(request, lambda: os.path.exists(stop_path), stop)
    except Exception as error:
        reply = error
    try:
        with open(os.path.join(folder, "reply"), "wb") as file:
            pickle.dump(reply, file)
    except FileNotFoundError:
        # The folder has gone, so nobody waits for the reply.
        sys.exit(1)


def outlive_signals() -> None:
    """The command does not inherit a handler. It does inherit what the host ignores, as it should,
    but not SIGXFSZ, which every Python ignores."""
    for name in [*GROUP_SIGNALS, "SIGXFSZ"]:
        number = getattr(signal, name, None)
        if number is None:
            continue
        if name == "SIGXFSZ" or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def stop(pid: int | None) -> None:
    if pid is not None:
        if sys.platform == "win32":
            os.kill(pid, signal.SIGTERM)
        else:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    os._exit(1)
