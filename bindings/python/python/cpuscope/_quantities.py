"""Makes each quantity in the library's table an attribute of `Usage`."""

from __future__ import annotations

from ._native import Usage, _quantities


def _attribute(key: str, description: str) -> property:
    def value(usage: Usage) -> int | None:
        return usage.quantities.get(key)

    return property(value, doc=description)


for _key, _description in _quantities():
    setattr(Usage, _key, _attribute(_key, _description))
