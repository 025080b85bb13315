"""Lets readings be pickled and copied. They are plain values, so their attributes are all."""

from __future__ import annotations

import copyreg
from types import GetSetDescriptorType, SimpleNamespace
from typing import Any

from ._native import Blocked, Finding, Pool, ProgramRun, Row, Usage, Who


def _restore(kind: Any, attributes: dict[str, Any]) -> Any:
    return kind._restore(SimpleNamespace(**attributes))


def _reduce(value: object) -> tuple[Any, ...]:
    kind = type(value)
    names = [name for name, member in vars(kind).items() if type(member) is GetSetDescriptorType]
    return _restore, (kind, {name: getattr(value, name) for name in names})


for _kind in (Blocked, Finding, Pool, ProgramRun, Row, Usage, Who):
    copyreg.pickle(_kind, _reduce)
