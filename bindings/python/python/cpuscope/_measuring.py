"""`measuring`, for a block or a function of the caller's own code."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, TypeVar, cast

from ._errors import Error, InvalidInputError
from ._native import _Block
from ._threads import publishing_names

if TYPE_CHECKING:
    from ._usage import By, Usage

Function = TypeVar("Function", bound=Callable[..., Any])


def measuring(*, tree: bool = False, by: By | None = None, why: bool = False) -> Measuring:
    """Measure this process, with all its threads, in a `with` block or a decorated function.

    The total includes the subprocesses that the block both starts and waits for, unless `by` or
    `why` is given. A reading that leaves one of our children out is not `is_complete`. Only `tree`
    sees what a child leaves running in the background, or any child at all on Windows.

    `tree` includes all descendants, `by` fills `Usage.rows`, and `why` fills `Usage.findings`. With
    any of them, a thread named "cpuscope" watches meanwhile. Its own time is part of the total,
    except on Linux with `tree` alone.
    """
    return Measuring(tree, by, why)


class Measuring:
    """What `measuring` returns."""

    __module__ = "cpuscope"

    def __init__(self, tree: bool, by: By | None, why: bool) -> None:
        self._options = (tree, by, why)
        self._reads_threads = why or by in ("thread", "pool")
        self._block: _Block | None = None
        self._usage: Usage | None = None
        self._names: AbstractContextManager[None] = nullcontext()

    @property
    def usage(self) -> Usage:
        """The reading of the block, or of the latest call to end, even if that raised."""
        if self._usage is None:
            raise InvalidInputError("there is no usage until the block has ended")
        return self._usage

    def __enter__(self) -> Measuring:
        if self._block is not None:
            raise InvalidInputError("this block is being measured; call measuring() again")
        self._usage = None
        if self._reads_threads:
            self._names = publishing_names()
        self._names.__enter__()
        try:
            self._block = _Block(*self._options)
        except BaseException:
            self._names.__exit__(None, None, None)
            raise
        return self

    def __exit__(self, kind: object = None, /, *_rest: object) -> None:
        block, self._block = self._block, None
        if block is None:
            return
        try:
            self._usage = block.stop()
        except Error:
            # The block's own exception matters more, such as the `SystemExit` of a forked child.
            if kind is None:
                raise
        finally:
            self._names.__exit__(None, None, None)

    def __call__(self, function: Function) -> Function:
        """Measure each call of `function`. The reading of the latest is its attribute `usage`."""
        # This takes longer to import than the whole package does.
        import inspect

        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("a generator works after its call; put `with measuring()` inside it")

        def keep(call: Measuring) -> None:
            self._usage = measured.usage = call._usage

        # Calls may overlap or recurse, so each has a measurement of its own.
        def call_function(*args: Any, **kwargs: Any) -> Any:
            call = Measuring(*self._options)
            try:
                with call:
                    return function(*args, **kwargs)
            finally:
                keep(call)

        async def await_function(*args: Any, **kwargs: Any) -> Any:
            call = Measuring(*self._options)
            try:
                with call:
                    return await function(*args, **kwargs)
            finally:
                keep(call)

        wrapper = await_function if inspect.iscoroutinefunction(function) else call_function
        measured: Any = functools.wraps(function)(wrapper)
        measured.usage = None
        return cast(Function, measured)
