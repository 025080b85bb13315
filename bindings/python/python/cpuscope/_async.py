"""`async for` over a counter."""

from __future__ import annotations

import asyncio

from ._errors import ExitedError, NotFoundError
from ._native import Counter
from ._usage import Usage


async def next_usage(counter: Counter) -> Usage:
    """All the waiting is the loop's own, so a cancellation is immediate and loses no reading."""
    while True:
        await asyncio.sleep(counter._time_until_due())
        try:
            usage = counter._step()
        except ExitedError:
            raise StopAsyncIteration from None
        except NotFoundError:
            # A followed target is not there at the moment.
            continue
        if usage is not None:
            return usage
