"""The `cpuscope` command, as the process that launches and measures a command for `run`.

To count orphans, whoever launches a command must adopt every orphan below it, and then takes any
child for one. Here that would steal the children of the host's other threads. This way the host
sees only one ordinary subprocess. The other half is `for_python.rs` in the command's source.
"""

from __future__ import annotations

import functools
import importlib.metadata
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

from . import _errors


def launch(
    words: list[str],
    request: dict[str, Any],
    options: dict[str, Any],
    input: Any,
    timeout: float | None,
) -> tuple[Any, Any, Any]:
    """Returns the launcher's reply, and the command's stdout and stderr. `options` are Popen's."""
    reply_reader, reply_writer = _pipe()
    kill_reader, kill_writer = _pipe()
    # We keep the reading end of `kill_pipe` open, so that a write cannot raise SIGPIPE.
    with open(kill_reader, "rb"), open(kill_writer, "wb", buffering=0) as kill_pipe:
        with open(reply_writer, "wb"):
            # The launcher cannot exit until a long reply has been read, so a thread reads it.
            lines: list[bytes] = []
            reader = threading.Thread(target=_read_line, args=(reply_reader, lines), daemon=True)
            reader.start()
            launcher = _start(words, request, reply_writer, kill_reader, options)
        with launcher:
            try:
                stdout, stderr = launcher.communicate(input, timeout)
            except BaseException:
                kill_pipe.write(b"k")
                _wait_until_killed(launcher)
                raise
    reader.join()
    if not lines[0].endswith(b"\n"):
        status = launcher.returncode
        raise _errors.Error(
            f"the process that measured {words[0]} gave no result (status {status})"
        )
    reply = json.loads(lines[0])
    if "error" in reply:
        raise _exception(reply, words[0])
    return reply, stdout, stderr


def _pipe() -> list[int]:
    """If the host has closed a standard stream, a pipe must not take its number."""
    ends = os.pipe()
    if min(ends) > 2:
        return list(ends)
    with open(ends[0], "rb"), open(ends[1], "wb"):
        return _pipe()


def _read_line(pipe: int, lines: list[bytes]) -> None:
    with open(pipe, "rb") as file:
        lines.append(file.readline())


def _start(
    words: list[str],
    request: dict[str, Any],
    reply_pipe: int,
    kill_pipe: int,
    options: dict[str, Any],
) -> subprocess.Popen[Any]:
    if sys.platform == "win32":
        import msvcrt

        reply_pipe, kill_pipe = msvcrt.get_osfhandle(reply_pipe), msvcrt.get_osfhandle(kill_pipe)
        os.set_handle_inheritable(reply_pipe, True)
        os.set_handle_inheritable(kill_pipe, True)
        handles = {"handle_list": [reply_pipe, kill_pipe]}
        options = dict(options, startupinfo=subprocess.STARTUPINFO(lpAttributeList=handles))
    else:
        options = dict(options, pass_fds=[reply_pipe, kill_pipe])
    request = dict(request, reply_pipe=reply_pipe, kill_pipe=kill_pipe)
    launcher = [str(_program()), "--for-python", json.dumps(request)]
    try:
        return subprocess.Popen([*launcher, *words], **options)
    except ValueError as error:
        raise _errors.InvalidInputError(str(error)) from None


@functools.cache
def _program() -> Path:
    """The command that was installed with this package. PATH may lack it, or have another version."""
    name = "cpuscope.exe" if sys.platform == "win32" else "cpuscope"
    # `pip install --target` puts it here, and records another place.
    places = [Path(__file__).parents[1] / "bin" / name]
    for package in importlib.metadata.distributions(name="cpuscope"):
        places += [Path(file.locate()) for file in package.files or [] if file.name == name]
    for place in places:
        if place.is_file():
            return place.resolve()
    raise _errors.UnsupportedError("run() cannot find the cpuscope command; reinstall the package")


def _wait_until_killed(launcher: subprocess.Popen[Any]) -> None:
    """Only the launcher can kill the command, since only it knows whose the PID is by now."""
    while launcher.poll() is None:
        if sys.platform != "win32":
            # It may have been stopped, along with the command.
            launcher.send_signal(signal.SIGCONT)
        time.sleep(0.005)


def _exception(reply: dict[str, Any], program: str) -> Exception:
    message, code = reply["error"], reply["os_code"]
    ours = getattr(_errors, f"{reply['kind']}Error", _errors.Error)
    if not message.startswith("cannot run "):
        error: _errors.Error = ours(message)
    elif sys.platform == "win32":
        # Rust gives no code when its own search of PATH fails, which is ERROR_FILE_NOT_FOUND.
        error = _both(ours, OSError(None, message, program, code or 2))
    else:
        error = _both(ours, OSError(code, os.strerror(code), program))
    error.raw_os_error = code
    return error


def _both(ours: type[_errors.Error], theirs: OSError) -> Any:
    """An exception that is ours, and also the one of `subprocess`, such as `FileNotFoundError`."""
    arguments = (theirs.errno, theirs.strerror, theirs.filename)
    # A class that is made here cannot be pickled by its name.
    methods = {"__module__": "cpuscope", "__reduce__": lambda _: (_both, (ours, theirs))}
    return type(type(theirs).__name__, (ours, type(theirs)), methods)(*arguments)
