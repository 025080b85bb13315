"""A `Usage` under the keys of a `reading` line, which docs/recordings.md describes.

As there, a mark such as `waiting_complete` is present only when it is false, and most keys of what
was not asked for are left out. Unlike there, nothing is rounded and no rows are merged,
and there is no `evidence`.
"""

from __future__ import annotations

from datetime import datetime, timezone
from typing import Any

from ._native import Finding, Row, Usage


def as_dict(usage: Usage) -> dict[str, Any]:
    always = {
        "type": "reading",
        "time": datetime.fromtimestamp(usage.time, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        "target": usage.target,
        "pid": usage.pid,
        "name": usage.name,
        "processes": usage.processes,
        "window_s": usage.elapsed,
        "cpu_s": usage.cpu_time,
        "user_s": usage.user_time,
        "system_s": usage.system_time,
        "percent_of_core": usage.percent_of_core,
        "percent_of_machine": usage.percent_of_machine,
        "percent_of_limit": usage.percent_of_limit,
        "limit_cores": usage.limit_cores,
        "uncertainty_s": usage.uncertainty,
        "rss_bytes": usage.rss_bytes,
        "source": usage.source,
        "complete": usage.is_complete,
    }
    rows = [row for row in usage.rows if _has_time(row) or row.memory_bytes]
    # Rows of which no process was seen have no count.
    if_known: dict[str, Any] = {
        "quota_cores": usage.quota_cores,
        "pss_bytes": usage.pss_bytes,
        "peak_rss_bytes": usage.peak_rss_bytes,
        "peak_rss_complete": _if_false(usage.is_peak_rss_complete),
        "pss_estimated": usage.is_pss_estimate or None,
        "joint_peak_complete": _if_false(
            usage.is_joint_peak_complete or not usage.is_peak_rss_complete
        ),
        "incomplete_reason": usage.incomplete_reason,
        "waiting_s": usage.waiting_time,
        "waiting_complete": _if_false(usage.is_waiting_complete),
        "throttled_s": usage.throttled_time,
        "exited_children_s": usage.exited_children_time or None,
        "left_out_s": usage.left_out_time or None,
    }
    blocked = usage.blocked
    if blocked is not None:
        if_known.update(
            blocked_s=blocked.time,
            idle_s=blocked.idle_time,
            findings=[_finding_as_dict(finding) for finding in usage.findings],
            unreadable_s=blocked.unreadable_time,
            state_samples=blocked.state_samples,
            busiest_thread_s=next((row.cpu_time for row in rows if row.tid is not None), None),
        )
    if usage.by is not None:
        if_known["by"] = [_row_as_dict(row, usage.by) for row in rows]
    return always | _known(if_known) | usage.quantities


def _has_time(row: Row) -> bool:
    """Whether it ran, or wanted to and could not."""
    blocked = {} if row.blocked is None else row.blocked.time
    stuck = [blocked.get(cause) for cause in ("disk", "memory", "output", "stopped")]
    held_back = [row.waiting_time, row.throttled_time, *stuck]
    return row.cpu_time > 0 or any(held_back)


def _row_as_dict(row: Row, by: str) -> dict[str, Any]:
    if_known = {
        "estimated_s": row.estimated_time or None,
        "count_complete": _if_false(row.is_count_complete or row.count is None),
        "started": row.started,
        "pid": row.pid,
        "tid": row.tid,
        "pool": True if by == "pool" and row.name is not None else None,
        "memory_bytes": row.memory_bytes,
        "peak_rss_bytes": row.peak_rss_bytes,
        "peak_rss_complete": _if_false(row.is_peak_rss_complete),
        "waiting_s": row.waiting_time,
        "throttled_s": row.throttled_time,
        "blocked_s": None if row.blocked is None else row.blocked.time,
    }
    return {"name": row.name, "cpu_s": row.cpu_time, "count": row.count} | _known(if_known)


def _finding_as_dict(finding: Finding) -> dict[str, Any]:
    who = finding.who
    return {
        "kind": finding.kind,
        "text": finding.text,
        "share": finding.share,
        "who": who and _known({"name": who.name, "pid": who.pid, "address": who.address}),
        "next": finding.next,
    }


def _if_false(mark: bool) -> bool | None:
    return None if mark else False


def _known(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}
