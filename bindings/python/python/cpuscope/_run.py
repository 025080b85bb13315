"""`run`: start a command and measure all of it.

To count orphans, whoever launches a command must adopt every orphan below it, and then takes any
child for one. Here that would steal the children of the host's other threads. So the launch is left
to a second interpreter, in `_launcher.py`, and the host sees only one ordinary subprocess.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import IO, TYPE_CHECKING, Any

from ._errors import Error, InvalidInputError, UnsupportedError

if TYPE_CHECKING:
    import subprocess

    from ._native import ProgramRun, Usage, _By

# The package goes last on the path, so that nothing beside it can hide a standard module.
_START_LAUNCHER = """\
import sys
sys.path.append(sys.argv[1])
from cpuscope._launcher import main
main(sys.argv[2])
"""

# The launcher looks for the request to stop ten times a second, unless it cannot take readings.
_STOP_SECONDS = 10


class Finished:
    """A command that `run` has run to its end: a `subprocess.CompletedProcess` with its usage."""

    __module__ = "cpuscope"

    args: Sequence[str | os.PathLike[str]]
    returncode: int
    """The exit status, or -N if signal N ended the command."""
    stdout: Any
    stderr: Any
    usage: Usage
    """One reading of the whole run. Its memory is that at the end, and its peak that of the
    largest process."""
    open_runs: list[ProgramRun]
    """With `commands`: the programs left running. The others are in `usage.ended_runs`."""

    def check_returncode(self) -> None:
        """Raise `subprocess.CalledProcessError` unless the command succeeded."""
        import subprocess

        if self.returncode != 0:
            raise subprocess.CalledProcessError(
                self.returncode, self.args, self.stdout, self.stderr
            )

    def __repr__(self) -> str:
        return f"<cpuscope.Finished returncode={self.returncode} usage={self.usage!r}>"


def run(
    args: Sequence[str | os.PathLike[str]],
    *,
    by: _By | None = "program",
    why: bool = False,
    source: str = "auto",
    commands: bool = False,
    wait_all: bool = False,
    also: Sequence[int | str] = (),
    cwd: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
    stdin: int | IO[Any] | None = None,
    stdout: int | IO[Any] | None = None,
    stderr: int | IO[Any] | None = None,
    input: str | bytes | None = None,
    capture_output: bool = False,
    text: bool = False,
    timeout: float | None = None,
    check: bool = False,
) -> Finished:
    """Run a command, and measure it with all its descendants. No shell reads `args`.

    `by`, `why`, `source` and `commands` are those of `Counter`. `wait_all` also waits for whatever
    the command leaves running. `also` adds running processes, by PID or name, such as a build
    daemon. The rest are those of `subprocess.run`, and as there, the command is killed after a
    timeout or an exception such as `KeyboardInterrupt`.
    """
    # These take longer to import than the rest of the package does.
    import pickle
    import subprocess
    import tempfile

    if isinstance(args, (str, bytes, os.PathLike)) or isinstance(also, str):
        raise TypeError("`args` and `also` are lists; no shell splits a string into words")
    words = [os.fsdecode(word) for word in args]
    if not words:
        raise InvalidInputError("there is no command to run")
    if input is not None:
        if stdin is not None:
            raise InvalidInputError("give `input` or `stdin`, and not both")
        stdin = subprocess.PIPE
    if capture_output:
        if stdout is not None or stderr is not None:
            raise InvalidInputError("give `capture_output`, or `stdout` and `stderr`, and not both")
        stdout = stderr = subprocess.PIPE
    request = SimpleNamespace(
        program=words[0],
        arguments=words[1:],
        env=_environment(os.environ if env is None else env, words),
        # Arguments can hold secrets.
        label=(" ".join(words) if commands else words[0]).encode(errors="replace").decode(),
        by=by,
        why=bool(why),
        source=source,
        commands=bool(commands),
        wait_all=bool(wait_all),
        also=list(also),
    )

    done = Finished()
    done.args = args
    # Only this user can enter the folder, so what is unpickled from it is the launcher's.
    with tempfile.TemporaryDirectory(prefix="cpuscope-") as folder:
        with open(os.path.join(folder, "request"), "wb") as file:
            pickle.dump(request, file)
        with subprocess.Popen(
            _launcher_command(folder), cwd=cwd, stdin=stdin, stdout=stdout, stderr=stderr, text=text
        ) as launcher:
            try:
                done.stdout, done.stderr = launcher.communicate(input, timeout)
            except BaseException as error:
                if isinstance(error, subprocess.TimeoutExpired):
                    error.cmd = args
                _stop(launcher, folder)
                raise
        reply_path = os.path.join(folder, "reply")
        # A host that ignores SIGCHLD sees a status of 0 however the launcher ended.
        if launcher.returncode != 0 or not os.path.exists(reply_path):
            raise Error(
                f"the process that measured {words[0]} gave no result (status {launcher.returncode})"
            )
        with open(reply_path, "rb") as file:
            reply = pickle.load(file)
    if isinstance(reply, Exception):
        raise reply
    done.returncode, done.usage, done.open_runs = reply
    if check:
        done.check_returncode()
    return done


def _environment(env: Mapping[str, str], words: list[str]) -> dict[str, str]:
    """The command's whole environment. It is passed on apart from the launcher's own, which Python
    needs in order to start, and changes as it does."""
    decoded = {os.fsdecode(name): os.fsdecode(value) for name, value in env.items()}
    if any("\0" in text for text in (*words, *decoded, *decoded.values())):
        raise InvalidInputError("an argument or an environment variable has a null byte in it")
    return decoded


def _launcher_command(folder: str) -> list[str]:
    if not sys.executable or getattr(sys, "frozen", False):
        raise UnsupportedError("run() needs sys.executable to be a Python interpreter")
    packages = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    # Both sides must turn text into the same bytes.
    encoding = f"utf8={sys.flags.utf8_mode}"
    arguments = [packages, os.path.abspath(folder)]
    return [sys.executable, "-I", "-S", "-X", encoding, "-c", _START_LAUNCHER, *arguments]


def _stop(launcher: subprocess.Popen[Any], folder: str) -> None:
    """Have the launcher kill the command. Only it knows whether the PID is still the command's."""
    import signal
    import subprocess

    with open(os.path.join(folder, "stop"), "wb"):
        pass
    if sys.platform != "win32":
        launcher.send_signal(signal.SIGCONT)
    try:
        launcher.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        launcher.kill()
        launcher.wait()
