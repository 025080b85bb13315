"""The exceptions. They are in Python because most have two bases."""

from __future__ import annotations


class Error(Exception):
    """Why there is no reading. The message names the cause and, if there is one, the remedy."""

    __module__ = "cpuscope"

    raw_os_error: int | None = None
    """The errno or Windows error code behind this error, if there is one."""


class NotFoundError(Error, ProcessLookupError):
    """There is no such process."""

    __module__ = "cpuscope"


class ExitedError(Error, ProcessLookupError):
    """The process or tree has ended."""

    __module__ = "cpuscope"


class PermissionDeniedError(Error, PermissionError):
    """The OS refuses to tell."""

    __module__ = "cpuscope"


class UnsupportedError(Error):
    """This OS or machine cannot do what was asked."""

    __module__ = "cpuscope"


class InvalidInputError(Error, ValueError):
    """An argument makes no sense, such as PID 0 or a negative window."""

    __module__ = "cpuscope"
