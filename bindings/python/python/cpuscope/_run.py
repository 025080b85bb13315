"""`run`: start a command and measure all of it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import IO, Any

from ._errors import InvalidInputError
from ._usage import By, ProgramRun, Usage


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
    by: By | None = "program",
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
    daemon. The rest are those of `subprocess.run`, and so are the exceptions. As there, the command
    is killed after a timeout or an exception such as `KeyboardInterrupt`, and its descendants are
    not, even with `wait_all`.
    """
    # These take longer to import than the rest of the package does.
    import subprocess

    from ._command import launch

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
    request = {
        "by": str(by or "none"),
        "why": bool(why),
        "source": str(source),
        "commands": bool(commands),
        "wait_all": bool(wait_all),
        "also": [str(daemon) for daemon in also],
    }
    options = dict(cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr, text=text)

    done = Finished()
    try:
        reply, done.stdout, done.stderr = launch(words, request, options, input, timeout)
    except subprocess.TimeoutExpired as error:
        raise subprocess.TimeoutExpired(args, error.timeout, error.stdout, error.stderr) from None
    done.args = args
    done.returncode = reply["returncode"]
    done.usage = Usage(reply["usage"])
    done.open_runs = [ProgramRun(attributes) for attributes in reply["open_runs"]]
    if check:
        done.check_returncode()
    return done
